use crate::action::{Call, Result};
use crate::template::Dialect;
use crate::value::Map;

/// Ansible 2.19 made booleans of `started` and `finished`.
pub async fn run(call: &Call<'_>) -> Result<Map> {
    let mut result = call.run_module("async_status", call.args.clone()).await?;
    for field in ["started", "finished"] {
        if call.dialect >= Dialect::V219 && result.contains(field) {
            result.insert(field, result.flag(field));
        }
    }
    Ok(result)
}
