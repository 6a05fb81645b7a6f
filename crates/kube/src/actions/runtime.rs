use serde::Deserialize;

use crate::action::{Call, Result};
use crate::module::Report;
use crate::rules::{self, runtime};
use crate::value::{Map, Value};

/// Upgrade this node's containerd, runc and CNI plugins from staged programs. Drain it first.
///
/// It returns the parts that are `due`, and the `changes` as lines. A part is never taken back to an
/// earlier version. containerd's configuration stays as it is, and the task fails, changing nothing, if
/// the new version would drop some of it. If the new runtime cannot start a pod, the old one is put back.
///
/// ```yaml
/// - kube_runtime:
///     containerd: {version: 2.3.4, src: /opt/muster/containerd/v2.3.4/unpacked/bin}
///     runc: {version: 1.5.1, src: /opt/muster/runc/v1.5.1/runc}
/// ```
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Runtime {
    /// Its `version`, and as `src` the folder of its programs on the node.
    containerd: Option<Map>,
    /// Likewise, with the program as `src`.
    runc: Option<Map>,
    /// Likewise, with the plugins' folder.
    cni: Option<Map>,
    /// The names of findings that the operator accepts.
    #[serde(default)]
    waive: Vec<String>,
}

pub async fn run(call: &Call<'_>) -> Result<Map> {
    let Runtime { containerd, runc, cni, waive } = call.parameters()?;
    let target = containerd.as_ref().and_then(|it| it.get("version")).map(Value::to_string);
    let parts = Map::new().with("containerd", containerd).with("runc", runc).with("cni", cni);
    let mut seen = call.run_module(call.name, parts.clone().with("ask", true)).await?;
    // The configuration may hold a password, so it stays out of the result.
    let (Some(config), Some(present)) = (seen.remove("config"), seen.remove("version")) else {
        return Ok(seen);
    };
    let findings =
        target.map(|target| runtime::findings(&config.to_string(), &present.to_string(), &target));
    let findings = findings.unwrap_or_default();
    rules::enforce(&findings, &waive, &mut Report::new())?;
    if !call.check_mode {
        return call.run_module(call.name, parts).await;
    }
    let earlier = seen.remove("warnings").unwrap_or(Value::from(Vec::<Value>::new()));
    let warnings = earlier
        .one_or_many()
        .iter()
        .cloned()
        .chain(findings.iter().map(|it| it.to_string().into()));
    let is_due = seen.get("due").is_some_and(Value::is_truthy);
    Ok(seen.with("changed", is_due).with("warnings", Value::from_iter(warnings)))
}
