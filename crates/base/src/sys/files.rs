//! Reading and creating files, and scratch space.

use std::fs::{self, File, Permissions};
use std::io::{self, ErrorKind};
use std::os::unix::fs::{OpenOptionsExt, PermissionsExt};
use std::path::Path;
use std::sync::LazyLock;

use super::path::folder_of;
use super::{Failure, Result};
use crate::value::Repr;
use crate::value::bytes;

/// A file's bytes, or `None` if there is no such file.
pub fn read_if_present(path: impl AsRef<Path>) -> Result<Option<Vec<u8>>> {
    match fs::read(&path) {
        Ok(bytes) => Ok(Some(bytes)),
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => {
            Ok(None)
        }
        Err(error) => Err(Failure::at("read", path, error)),
    }
}

/// As [`read_if_present`], with any stray bytes, which [`bytes::from_text`] gives back.
pub fn read_text_if_present(path: impl AsRef<Path>) -> Result<Option<String>> {
    Ok(read_if_present(&path)?.map(bytes::to_text))
}

/// Opens a file for appending. If it is new, only its owner can use it.
pub fn open_private(path: &Path) -> io::Result<File> {
    File::options().append(true).create(true).mode(0o600).open(path)
}

/// Makes the missing folders above `path`.
pub fn create_parents(path: &Path) -> Result<()> {
    let folder = folder_of(path);
    fs::create_dir_all(folder).map_err(|error| Failure::at("create", folder, error))
}

/// Puts on disk the names that were just made in a folder. Syncing a file does not do that.
pub fn sync_folder(folder: &Path) -> io::Result<()> {
    match File::open(folder).and_then(|folder| folder.sync_all()) {
        // A user may write a folder without reading it, and not every file system syncs folders.
        Err(error) if matches!(error.raw_os_error(), Some(libc::EACCES | libc::EINVAL)) => Ok(()),
        other => other,
    }
}

/// Of a plain file that root owns and anyone may read.
pub fn tar_header(name: &str, size: u64) -> io::Result<tar::Header> {
    let mut header = tar::Header::new_gnu();
    header.set_path(name)?;
    header.set_entry_type(tar::EntryType::Regular);
    header.set_size(size);
    header.set_mode(0o644);
    header.set_uid(0);
    header.set_gid(0);
    header.set_cksum();
    Ok(header)
}

/// A folder that only this user can enter, removed when it is dropped.
pub fn private_folder() -> io::Result<tempfile::TempDir> {
    private_folder_in(&std::env::temp_dir())
}

pub fn private_folder_in(parent: &Path) -> io::Result<tempfile::TempDir> {
    let mut builder = tempfile::Builder::new();
    builder.prefix(folder_prefix()).permissions(Permissions::from_mode(0o700)).tempdir_in(parent)
}

/// Starts the names of this process's private folders, so that a job's supervisor can find those
/// of a worker that it forked and then had to kill.
pub fn folder_prefix() -> &'static str {
    static PREFIX: LazyLock<String> = LazyLock::new(|| {
        format!(".muster-{:08x}-", getrandom::u32().unwrap_or(std::process::id()))
    });
    &PREFIX
}

/// The system's words for an error, without Rust's `(os error 2)`.
pub fn error_text(error: &io::Error) -> String {
    let text = error.to_string();
    text.split(" (os error ").next().unwrap_or_default().to_owned()
}

/// An error as Python words it, which is what playbooks match on.
pub fn os_error(error: &io::Error, path: &Path) -> String {
    let (text, path) = (error_text(error), path.into());
    match error.raw_os_error() {
        Some(number) => format!("[Errno {number}] {text}: {}", Repr(&path)),
        None => format!("{text}: {}", Repr(&path)),
    }
}
