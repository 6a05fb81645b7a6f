use serde::Deserialize;

use crate::action::{Call, Result, flags};
use crate::config::{NATIVE_FACT_MODULES, short_name};
use crate::diagnostic::Diagnostic;
use crate::module::Traits;
use crate::module::facts::Setup;
use crate::value::{Map, Value};
use crate::vars::GATHERED;

pub const TRAITS: Traits =
    Traits { gathers_facts: true, defaults_of: Some("setup"), ..Traits::NONE };

/// Gather facts about a host, as a play does before its first task.
///
/// It is `setup`, and also marks the facts as gathered, for `gathering = smart`. The setting
/// `facts_modules` or the variable `ansible_facts_modules` can add `package_facts` and `service_facts`.
///
/// ```yaml
/// - gather_facts: {gather_subset: min}
/// ```
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct GatherFacts {
    /// Whether several fact modules run at once. They run one after another.
    #[serde(rename = "parallel")]
    _parallel: Option<bool>,
    #[serde(rename = "*setup")]
    _setup: Setup,
}

/// Serves `setup` too, whose facts are as bulky.
pub async fn run(call: &Call<'_>) -> Result<Map> {
    if call.name != "gather_facts" {
        return Ok(call.run_module("setup", call.args.clone()).await?.with(flags::BULKY, true));
    }
    let (mut result, mut facts) = (Map::new(), Map::new());
    for module in fact_modules(call)? {
        let mut args = call.args.clone();
        args.remove("parallel");
        if module != "setup" {
            args = call.remote.defaults_for(&module)?;
        }
        let mut own = call.run_module(&module, args).await?;
        if own.flag("failed") {
            return Ok(own.with(flags::BULKY, true));
        }
        if let Some(Value::Map(found)) = own.remove("ansible_facts") {
            facts.extend(&*found);
        }
        // A module that has nothing to tell of this node skips only itself.
        if !own.flag("skipped") {
            result.extend(&own);
        }
    }
    Ok(result.with("ansible_facts", facts.with(GATHERED, true)).with(flags::BULKY, true))
}

/// From the variable `ansible_facts_modules`, or else the setting `facts_modules`.
fn fact_modules(call: &Call<'_>) -> Result<Vec<String>> {
    let variable = call.renderer.variable("ansible_facts_modules").map_err(Diagnostic::from)?;
    let listed = variable.as_ref().or(call.config.settings.get("FACTS_MODULES"));
    let listed = listed.map(Value::one_or_many).unwrap_or_default();
    let names = listed.iter().map(Value::to_string).collect::<Vec<_>>().join(",");
    let native = |name: &str| match short_name(name.trim()) {
        "smart" => Ok("setup".to_owned()),
        name if NATIVE_FACT_MODULES.contains(&name) => Ok(name.to_owned()),
        _ => Err(Diagnostic::new(format!("muster cannot gather facts with '{name}'"))
            .hint("take it out of facts_modules, and run it as a task")
            .into()),
    };
    names.split(',').filter(|name| !name.is_empty()).map(native).collect()
}
