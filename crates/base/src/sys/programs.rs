//! Finding a program by its name.

use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use super::path;

const SYSTEM_FOLDERS: &str = "/sbin:/usr/sbin:/usr/local/sbin";
const FALLBACK_PATH: &str = "/usr/local/bin:/usr/bin:/bin";

pub fn search_path(environment: &[(String, String)]) -> String {
    let path = path::variable("PATH", environment).unwrap_or(FALLBACK_PATH.into());
    format!("{path}:{SYSTEM_FOLDERS}")
}

pub fn is_executable(path: &Path) -> bool {
    path.metadata().is_ok_and(|file| file.is_file() && file.permissions().mode() & 0o111 != 0)
}

pub fn locate(name: &str, environment: &[(String, String)]) -> Option<PathBuf> {
    if name.contains('/') {
        return if is_executable(name.as_ref()) { Some(name.into()) } else { None };
    }
    let folders = search_path(environment);
    let folders = folders.split(':').filter(|folder| !folder.is_empty());
    folders.map(|folder| Path::new(folder).join(name)).find(|path| is_executable(path))
}

/// What `getent` prints for one key. It reaches the name services that a static program cannot load.
pub(super) fn getent(database: &str, key: &str) -> Option<String> {
    let mut getent = Command::new(locate("getent", &[])?);
    let answer = getent.args([database, "--", key]).stdin(Stdio::null()).output().ok()?;
    Some(String::from_utf8_lossy(&answer.stdout).into_owned())
}
