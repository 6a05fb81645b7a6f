use crate::action::{Call, Result};
use crate::module::files::unarchive::Unarchive;
use crate::value::Map;

pub async fn run(call: &Call<'_>) -> Result<Map> {
    let task: Unarchive = call.parameters()?;
    if task.is_remote()? {
        return call.run_module("unarchive", call.args.clone()).await;
    }
    super::run_with_file(call, "unarchive", task.src.as_str(), task.decrypt).await
}
