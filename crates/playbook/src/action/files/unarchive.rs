use crate::action::{Call, Result};
use crate::module::files::unarchive::Unarchive;
use crate::value::Map;

pub async fn run(call: &Call<'_>) -> Result<Map> {
    let task: Unarchive = call.parameters()?;
    if task.is_remote()? {
        return crate::action::run_module(call).await;
    }
    super::run_with_file(call, call.args.clone(), task.src.as_str(), task.decrypt).await
}
