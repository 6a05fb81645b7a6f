//! Making, listing and linking in the file tree.

use std::fs::{self, Metadata};
use std::io::{self, ErrorKind};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use crate::sys::{os_error, path};
use crate::{Failure, Result};

/// Creates a folder and those above it. Each new one is given to `settle` before it is filled.
pub fn make_folders(folder: &Path, settle: &mut dyn FnMut(&Path) -> Result<()>) -> Result<()> {
    let is_missing =
        |path: &&Path| !path.exists() && (*path == folder || !path.as_os_str().is_empty());
    let missing: Vec<_> = folder.ancestors().take_while(is_missing).collect();
    for new in missing.into_iter().rev() {
        match fs::create_dir(new) {
            Ok(()) => settle(new)?,
            // Another job was quicker.
            Err(error) if error.kind() == ErrorKind::AlreadyExists && new.is_dir() => {}
            Err(error) => {
                let what = format!("There was an issue creating {} as requested", new.display());
                return Err(Failure::because(what, os_error(&error, new)).with("path", folder));
            }
        }
    }
    Ok(())
}

/// Puts the link that `create` makes at `path`, in one step unless an empty folder is in the way.
pub fn place_link(path: &Path, create: &dyn Fn(&Path) -> io::Result<()>) -> Result<()> {
    let failed = |what, error| Failure::because(what, os_error(&error, path)).with("path", path);
    let Ok(old) = path.symlink_metadata() else {
        return create(path).map_err(|error| failed("Error while linking", error));
    };
    let replace = || {
        let link =
            tempfile::Builder::new().prefix(".muster-").make_in(path::folder_of(path), create)?;
        if old.is_dir() {
            fs::remove_dir(path)?;
        }
        // Dropping `link` tidies up too when both names were one file, which `rename` leaves alone.
        fs::rename(link.path(), path)
    };
    replace().map_err(|error| failed("Error while replacing", error))
}

/// A folder's entries, sorted by name.
pub fn entries(folder: &Path) -> io::Result<Vec<PathBuf>> {
    let entries = folder.read_dir()?.map(|entry| Ok(entry?.path()));
    let mut paths = entries.collect::<io::Result<Vec<_>>>()?;
    paths.sort();
    Ok(paths)
}

/// Everything below a folder, each folder before its entries. Links are not followed.
pub fn descendants(folder: &Path) -> Vec<PathBuf> {
    let below = |entry: PathBuf| {
        let nested = if entry.is_symlink() { Vec::new() } else { descendants(&entry) };
        std::iter::once(entry).chain(nested)
    };
    entries(folder).unwrap_or_default().into_iter().flat_map(below).collect()
}

/// What tells one file from every other, whatever its names.
pub fn identity(file: &Metadata) -> (u64, u64) {
    (file.dev(), file.ino())
}
