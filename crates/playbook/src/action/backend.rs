//! `package` and `service`, which take after the module that does their work.

use super::{Call, Result};
use crate::value::{Map, Value};

struct Family {
    /// The fact that names the node's own, without `ansible_`.
    fact: &'static str,
    modules: &'static [&'static str],
}

pub async fn package(call: &Call<'_>) -> Result<Map> {
    let chosen = call.renderer.variable("ansible_package_use")?;
    run(call, chosen, &Family { fact: "pkg_mgr", modules: &["apt", "dnf", "dnf5", "yum"] }).await
}

pub async fn service(call: &Call<'_>) -> Result<Map> {
    run(call, None, &Family { fact: "service_mgr", modules: &["systemd", "sysvinit"] }).await
}

async fn run(call: &Call<'_>, by_variable: Option<Value>, family: &Family) -> Result<Map> {
    let given = call.args.get("use").cloned().filter(|name| name.as_str() != Some("auto"));
    let mut backend = given.or(by_variable).filter(Value::is_truthy).map(|name| name.to_string());
    if backend.is_none() {
        backend = by_fact(call, family).await?;
    }
    let Some(backend) = backend else { return call.run_module(call.name, call.args.clone()).await };
    let mut args = call.remote.defaults_for(backend.rsplit('.').next().unwrap_or_default())?;
    args.extend(&call.args);
    call.run_module(call.name, args.with("use", backend)).await
}

/// `None` leaves it to the module, which spares a round trip.
async fn by_fact(call: &Call<'_>, Family { fact, modules }: &Family) -> Result<Option<String>> {
    let facts =
        call.renderer.variable("ansible_facts")?.filter(|_| call.remote.delegate().is_none());
    let mut found = facts.and_then(|facts| facts.get(fact).cloned());
    let has_defaults =
        |module: &&str| !call.remote.defaults_for(module).is_ok_and(|it| it.is_empty());
    if found.is_none() && modules.iter().any(has_defaults) {
        let subset = Map::new().with("gather_subset", vec!["!all", "!min", fact]);
        let gathered = call.run_module("setup", subset).await?;
        found = gathered
            .get("ansible_facts")
            .and_then(|it| it.get(&format!("ansible_{fact}")))
            .cloned();
    }
    Ok(found.map(|name| name.to_string()).filter(|name| modules.contains(&name.as_str())))
}
