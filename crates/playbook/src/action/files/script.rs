use crate::action::{Call, Result, shell};
use crate::module::commands::script::Script;
use crate::value::Map;

pub async fn run(call: &Call<'_>) -> Result<Map> {
    let task: Script = call.parameters()?;
    let args = call.args.clone().with("_shell", shell::chosen(call)?);
    super::run_with_file(call, args, &task.name()?, task.decrypt).await
}
