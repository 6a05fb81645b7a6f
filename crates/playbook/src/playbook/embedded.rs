//! The playbooks and roles that the binary carries. They are unpacked into the user's cache, so
//! that everything reads them as ordinary files.

use std::collections::BTreeSet;
use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use sha2::{Digest, Sha256};

use crate::diagnostic::{Diagnostic, Result};
use crate::sys::xdg;

/// Only a role whose name starts so is looked for here, so a missing role never finds one by luck.
pub const ROLE_PREFIX: &str = "muster_";
/// It has a folder of roles for each release, to compare a site's copies with. They never run.
pub const RELEASED: &str = "released-roles";

/// Below the cache. Each build of muster has a folder there.
const UNPACKED: &str = "muster/embedded/";

/// Each file's path in the project, and its content.
pub type Files = &'static [(&'static str, &'static [u8])];

static CARRIED: OnceLock<Files> = OnceLock::new();
static FOLDER: OnceLock<Result<PathBuf>> = OnceLock::new();

/// Called once, at the start. They are handed in so that editing a role does not recompile this crate.
pub fn provide(files: Files) {
    CARRIED.get_or_init(|| files);
}

fn carried() -> Files {
    CARRIED.get().copied().unwrap_or_default()
}

/// The folder that holds `playbooks` and `roles`.
pub fn folder() -> Result<&'static Path> {
    FOLDER.get_or_init(unpack).as_deref().map_err(Diagnostic::clone)
}

pub fn holds(path: &Path) -> bool {
    matches!(FOLDER.get(), Some(Ok(folder)) if path.starts_with(folder))
}

/// The path of an unpacked file among the embedded ones, whichever muster unpacked it.
pub fn inner_path(path: &str) -> Option<&str> {
    let (digest, inner) = path.rsplit_once(UNPACKED)?.1.split_once('/')?;
    digest.bytes().all(|byte| byte.is_ascii_hexdigit()).then_some(inner)
}

pub fn files() -> impl Iterator<Item = (&'static str, &'static [u8])> {
    carried().iter().copied()
}

pub fn playbook_names() -> impl Iterator<Item = &'static str> {
    carried().iter().filter_map(|(path, _)| path.strip_prefix("playbooks/"))
}

pub fn role_names() -> BTreeSet<&'static str> {
    folders_in("roles")
}

pub fn release_names() -> BTreeSet<&'static str> {
    folders_in(RELEASED)
}

fn folders_in(parent: &str) -> BTreeSet<&'static str> {
    let inside = files().filter_map(|(path, _)| path.strip_prefix(parent)?.strip_prefix('/'));
    inside.filter_map(|path| Some(path.split_once('/')?.0)).collect()
}

fn unpack() -> Result<PathBuf> {
    let mut digest = Sha256::new();
    for (path, content) in carried() {
        digest.update(format!("{path}\0{}\0", content.len()));
        digest.update(content);
    }
    let cache = xdg::cache_home().unwrap_or_default();
    let folder = cache.join(UNPACKED).join(hex::encode(&digest.finalize()[..8]));
    carried()
        .iter()
        .filter(|(path, _)| !path.starts_with(RELEASED))
        .try_for_each(|(path, content)| restore(&folder.join(path), content))
        .and_then(|()| folder.canonicalize())
        .map_err(|error| {
            Diagnostic::new(format!(
                "cannot unpack the embedded roles into {}: {error}",
                folder.display()
            ))
            .hint("set XDG_CACHE_HOME to a folder that you can write")
        })
}

/// Every file is compared on every run: what runs must be what the binary carries.
fn restore(path: &Path, content: &[u8]) -> io::Result<()> {
    if fs::read(path).is_ok_and(|present| present == content) {
        return Ok(());
    }
    let parent = path.parent().unwrap_or(path);
    fs::create_dir_all(parent)?;
    let mut file = tempfile::NamedTempFile::new_in(parent)?;
    file.write_all(content)?;
    file.persist(path)?;
    Ok(())
}
