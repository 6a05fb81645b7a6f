use serde::Deserialize;

use crate::action::{Call, Result, flags};
use crate::module::Traits;
use crate::module::facts::Setup;
use crate::value::{Map, Value};
use crate::vars::GATHERED;

pub const TRAITS: Traits =
    Traits { gathers_facts: true, defaults_of: Some("setup"), ..Traits::NONE };

/// Gather facts about a host, as a play does before its first task.
///
/// It is `setup`, and also marks the facts as gathered, for `gathering = smart`.
///
/// ```yaml
/// - gather_facts: {gather_subset: min}
/// ```
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct GatherFacts {
    /// Whether several fact modules run at once. There is only one.
    #[serde(rename = "parallel")]
    _parallel: Option<bool>,
    #[serde(rename = "*setup")]
    _setup: Setup,
}

/// Serves `setup` too, whose facts are as bulky.
pub async fn run(call: &Call<'_>) -> Result<Map> {
    let mut args = call.args.clone();
    if call.name == "gather_facts" {
        args.remove("parallel");
    }
    let mut result = call.run_module("setup", args).await?;
    if call.name == "gather_facts"
        && let Some(Value::Map(facts)) = result.get_mut("ansible_facts")
    {
        std::sync::Arc::make_mut(facts).insert(GATHERED, true);
    }
    Ok(result.with(flags::BULKY, true))
}
