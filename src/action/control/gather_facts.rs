use crate::action::{Call, Result, flags};
use crate::value::{Map, Value};
use crate::vars::GATHERED;

/// Serves `setup` too, whose facts are as bulky.
pub async fn run(call: &Call<'_>) -> Result<Map> {
    let mut args = call.args.clone();
    // It concerns running several fact modules, and there is only one.
    if call.name == "gather_facts" {
        args.remove("parallel");
    }
    let mut result = call.run_module("setup", args).await?;
    if let Some(Value::Map(facts)) =
        result.get_mut("ansible_facts").filter(|_| call.name == "gather_facts")
    {
        std::sync::Arc::make_mut(facts).insert(GATHERED, true);
    }
    Ok(result.with(flags::BULKY, true))
}
