//! Vault files on disk: replaced whole or not at all, and edited without leaving plaintext behind.

use std::fs::{self, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::{MetadataExt, PermissionsExt, fchown};
use std::path::Path;
use std::process::Command;

use crate::diagnostic::{Diagnostic, Result};
use crate::loader;

/// Who may read a file that is written.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Access {
    OwnerOnly,
    /// As the file that it replaces.
    Unchanged,
}

/// Follows links, and writes straight to a device or a pipe.
pub fn replace(path: &Path, content: &[u8], access: Access) -> Result<()> {
    let write = || -> io::Result<()> {
        let previous = fs::metadata(path).ok();
        if previous.as_ref().is_some_and(|previous| !previous.is_file()) {
            return fs::write(path, content);
        }
        let target = fs::canonicalize(path).or_else(|_| std::path::absolute(path))?;
        let mut draft = tempfile::NamedTempFile::new_in(target.parent().unwrap_or(&target))?;
        draft.write_all(content)?;
        if let Some(previous) = previous {
            let has_owner = fchown(&draft, Some(previous.uid()), Some(previous.gid())).is_ok();
            if has_owner && access == Access::Unchanged {
                draft.as_file().set_permissions(previous.permissions())?;
            }
        }
        draft.as_file().sync_all()?;
        draft.persist(target)?;
        Ok(())
    };
    write().map_err(|error| loader::cannot("write", path, &error))
}

/// Lets the user change `content` in a private folder, which also takes the editor's swap files.
/// The copy has the name of `path`, so that the editor knows its syntax.
pub fn edit(editor: &str, path: &Path, content: &[u8]) -> Result<Vec<u8>> {
    let in_memory = std::env::var_os("XDG_RUNTIME_DIR").filter(|it| Path::new(it).is_dir());
    let parent = in_memory.map_or_else(std::env::temp_dir, Into::into);
    let folder = tempfile::Builder::new()
        .permissions(Permissions::from_mode(0o700))
        .tempdir_in(&parent)
        .map_err(|error| loader::cannot("create a folder in", &parent, &error))?;
    let copy = folder.path().join(path.file_name().unwrap_or("vault".as_ref()));
    replace(&copy, content, Access::OwnerOnly)?;
    let status = command(editor)?
        .arg(&copy)
        .status()
        .map_err(|error| loader::cannot("run the editor", Path::new(editor), &error))?;
    if !status.success() {
        let message = format!("the editor ended with {status}, so {} is unchanged", path.display());
        return Err(Diagnostic::new(message));
    }
    loader::read(&copy)
}

/// A setting such as `code --wait`, ready to run.
pub fn command(line: &str) -> Result<Command> {
    let words = shlex::split(line).unwrap_or_default();
    let (program, arguments) = words
        .split_first()
        .ok_or_else(|| Diagnostic::options(format!("'{line}' is not a command")))?;
    let mut command = Command::new(program);
    command.args(arguments);
    Ok(command)
}
