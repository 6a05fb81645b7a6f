//! Actions that send the controller's files to a module, or take a node's files from one.

pub mod assemble;
pub mod copy;
pub mod fetch;
pub mod script;
pub mod synchronize;
pub mod template;
pub mod unarchive;
pub mod uri;

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use super::{Call, Result};
use crate::sys::Failure;
use crate::transport::Payload;
use crate::value::Map;

const VAULT_MARK: &[u8] = b"$ANSIBLE_VAULT";

/// A file's content, which is read into memory only if it must be decrypted.
fn payload(call: &Call<'_>, path: &Path, decrypt: bool) -> Result<Payload> {
    let mut start = Vec::new();
    File::open(path)
        .and_then(|file| file.take(VAULT_MARK.len() as u64).read_to_end(&mut start))
        .map_err(|error| Failure::at("read", path, error))?;
    if decrypt && start == VAULT_MARK {
        return Ok(Payload::Bytes(call.loader.bytes(path)?.into()));
    }
    Ok(Payload::File(path.to_owned()))
}

fn require_src_and_dest(call: &Call<'_>) -> Result<()> {
    if !call.has("src") || !call.has("dest") {
        return Err(Failure::new("src and dest are required").into());
    }
    Ok(())
}

/// Finds the task's `src` on the controller.
fn find_source(call: &Call<'_>, folder: &str) -> Result<PathBuf> {
    let name = call.args.get("src").map(ToString::to_string).unwrap_or_default();
    Ok(call.renderer.find_file(folder, &name)?)
}

/// Runs a module that takes one of the controller's files, unless `creates` or `removes` skips it.
async fn run_with_file(call: &Call<'_>, args: Map, name: &str, decrypt: bool) -> Result<Map> {
    match call.renderer.find_file("files", name) {
        Ok(file) => call.run_with(call.name, args, vec![payload(call, &file, decrypt)?]).await,
        // A task that is skipped needs no file, and a later task may have deleted it.
        Err(missing) if call.has("creates") || call.has("removes") => {
            let result = call.run_module(call.name, args).await?;
            if result.flag("skipped") { Ok(result) } else { Err(missing.into()) }
        }
        Err(missing) => Err(missing.into()),
    }
}
