use crate::action::{Call, Result};
use crate::module::files::unarchive::Unarchive;
use crate::value::Map;

pub async fn run(call: &Call<'_>) -> Result<Map> {
    let task: Unarchive = call.parameters()?;
    let mut payloads = Vec::new();
    if !task.is_remote()? {
        match super::find_source(call, "files") {
            Ok(archive) => payloads.push(super::payload(call, &archive, task.decrypt)?),
            // A task that `creates` settles needs no archive, and may have deleted it.
            Err(error) if super::has(call, "creates") => {
                let result = call.run_module("unarchive", call.args.clone()).await?;
                return if result.flag("skipped") { Ok(result) } else { Err(error) };
            }
            Err(error) => return Err(error),
        }
    }
    super::run_with(call, "unarchive", call.args.clone(), payloads).await
}
