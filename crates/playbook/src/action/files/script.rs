use crate::action::{Call, Result};
use crate::module::commands::script::Script;
use crate::value::Map;

pub async fn run(call: &Call<'_>) -> Result<Map> {
    let task: Script = call.parameters()?;
    super::run_with_file(call, "script", &task.name()?, task.decrypt).await
}
