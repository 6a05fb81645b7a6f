use std::path::Path;

use super::{copy, find_source, require_src_and_dest};
use crate::action::{Call, Result};
use crate::module::files::assemble::Assemble;
use crate::module::files::copy::{Item, Shape};
use crate::sys::Failure;
use crate::value::Map;

pub async fn run(call: &Call<'_>) -> Result<Map> {
    require_src_and_dest(call)?;
    let task: Assemble = call.parameters()?;
    if call.check_mode {
        let reason = "This action (assemble) does not support check mode.";
        return Ok(Map::new().with("changed", false).with("skipped", true).with("msg", reason));
    }
    if task.remote_src {
        return call.run_module("assemble", call.args.clone()).await;
    }
    let read = |path: &Path| {
        if task.decrypt {
            call.loader.bytes(path).map_err(|error| Failure::new(error.to_string()))
        } else {
            std::fs::read(path).map_err(|error| Failure::at("read", path, error))
        }
    };
    let folder = find_source(call, "files")?;
    let content = task.join(&folder, &read)?;
    let mut result = copy::send_bytes(call, Shape::Text, Item::file(&folder)?, content).await?;
    // Where `copy` gives a list of one diff, this gives the diff.
    result.extend(
        result
            .get("diff")
            .and_then(|all| all.as_list()?.first().cloned())
            .map(|diff| ("diff", diff)),
    );
    Ok(result)
}
