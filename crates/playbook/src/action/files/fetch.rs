use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use crate::action::{Call, Result};
use crate::module::files::fetch::Fetch;
use crate::module::umask;
use crate::sys::{Algorithm, Failure, path};
use crate::transport::{Attachments, Endpoint};
use crate::value::{Map, Value};

pub async fn run(call: &Call<'_>) -> Result<Map> {
    super::require_src_and_dest(call)?;
    for (name, noun) in [("src", "source"), ("dest", "dest")] {
        if call.args.get(name).and_then(Value::as_str).is_none() {
            return Err(Failure::new(format!(
                "Invalid type supplied for {noun} option, it must be a string"
            ))
            .into());
        }
    }
    let task: Fetch = call.parameters()?;
    if call.check_mode {
        return Ok(Map::new()
            .with("changed", false)
            .with("skipped", true)
            .with("msg", "check mode not (yet) supported for this module"));
    }
    let dest = destination(call, &task)?;
    let failed = |error| Failure::at("write", &dest, error);
    let target = path::resolve(&dest);
    let known = digests(&target).await;
    // Folders are created only once there is something to put in them.
    let nearest = target.ancestors().skip(1).find(|folder| folder.is_dir()).unwrap_or(&target);
    let staged =
        tempfile::Builder::new().prefix(".muster-").tempfile_in(nearest).map_err(failed)?;
    let attachments =
        Attachments { download: Some(staged.reopen().map_err(failed)?), ..Attachments::default() };
    let args = call.args.clone().with("_known", known.as_ref().map(|[sha1, _]| sha1));
    let mut result = call.remote.run("fetch", args, attachments).await?;

    let Some(remote) = result.get("checksum").map(ToString::to_string) else { return Ok(result) };
    let permissions =
        result.remove("permissions").and_then(|mode| mode.as_int()).unwrap_or(0o600) as u32;
    result.insert("dest", &dest);
    if let Some([_, md5]) = known.filter(|[sha1, _]| *sha1 == remote) {
        return Ok(result.with("md5sum", md5));
    }
    let [sha1, md5] = digests(staged.path()).await.unwrap_or_default();
    let result = result
        .with("md5sum", md5)
        .with("remote_md5sum", Value::Null)
        .with("checksum", &sha1)
        .with("remote_checksum", &remote);
    if task.validate_checksum && sha1 != remote {
        return Ok(result.with("failed", true).with("msg", "checksum mismatch"));
    }
    let permissions =
        target.metadata().map_or(new_permissions(call, permissions)?, |old| old.permissions());
    staged
        .as_file()
        .set_permissions(permissions)
        .and_then(|()| fs::create_dir_all(path::folder_of(&target)))
        .map_err(failed)?;
    staged.persist(&target).map_err(|refusal| failed(refusal.error))?;
    Ok(result.with("changed", true))
}

/// Ansible's plain transfers, over SFTP, keep the file's permissions; its others do not.
fn new_permissions(call: &Call<'_>, on_node: u32) -> Result<Permissions> {
    let target = call.remote.target()?;
    let is_plain =
        target.escalation.is_none() && !matches!(target.endpoint, Endpoint::Local { .. });
    Ok(Permissions::from_mode(if is_plain { on_node & 0o777 | 0o200 } else { 0o666 } & !umask()))
}

fn destination(call: &Call<'_>, task: &Fetch) -> Result<PathBuf> {
    let base = call.renderer.variable("playbook_dir")?.unwrap_or_default();
    let root = path::normalise(&Path::new(base.as_str().unwrap_or(".")).join(&task.dest));
    let source = call.args.get("src").map(ToString::to_string).unwrap_or_default();
    let dest = match (task.flat, task.dest.as_str().ends_with('/')) {
        (false, _) => path::normalise(&root.join(call.host).join(source.trim_start_matches('/'))),
        (true, true) => root.join(Path::new(&source).file_name().unwrap_or_default()),
        (true, false) => root.clone(),
    };
    let complaint = if !dest.starts_with(&root) {
        format!(
            "Detected directory traversal, expected to be contained in '{}' but got '{}'",
            root.display(),
            dest.display()
        )
    } else if !task.flat || !dest.is_dir() {
        return Ok(dest);
    } else if dest == root {
        "dest is an existing directory, use a trailing slash if you want to fetch src into that directory".into()
    } else {
        format!(
            "calculated dest '{}' is an existing directory, use another path that does not point to an existing directory",
            dest.display()
        )
    };
    Err(Failure::new(complaint).into())
}

/// A file's SHA-1 and MD5.
async fn digests(path: &Path) -> Option<[String; 2]> {
    let path = path.to_owned();
    let compute =
        move || Some([Algorithm::Sha1.of_file(&path).ok()?, Algorithm::Md5.of_file(&path).ok()?]);
    tokio::task::spawn_blocking(compute).await.ok()?
}
