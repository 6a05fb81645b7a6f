//! New content that is not yet in place.

use std::fs::{self, File, OpenOptions, Permissions, TryLockError};
use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::fs::{OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::thread;
use std::time::{Duration, Instant};

use nix::fcntl::{AT_FDCWD, AtFlags};
use tempfile::{NamedTempFile, TempDir};

use super::path::folder_of;

/// The name of a file within its enclosure.
const ENCLOSED: &str = ".new";

/// How long another thread's child may take from its fork to its exec.
const FORK_PATIENCE: Duration = Duration::from_secs(5);

/// A file for the destination's folder that nobody else can open, whatever its owner and mode,
/// until it is [named](Staged::named).
pub enum Staged {
    /// Not even a kill leaves it behind.
    Nameless { file: File, folder: PathBuf },
    /// In a private folder, where the file system has no nameless files.
    Enclosed { file: File, enclosure: TempDir },
}

impl Staged {
    pub fn within(folder: &Path) -> io::Result<Self> {
        match private_file().custom_flags(libc::O_TMPFILE).open(folder) {
            Ok(file) if handle(&file).exists() => {
                Ok(Self::Nameless { file, folder: folder.to_owned() })
            }
            _ => Self::enclosed(folder),
        }
    }

    fn enclosed(folder: &Path) -> io::Result<Self> {
        let enclosure =
            hidden_names().permissions(Permissions::from_mode(0o700)).tempdir_in(folder)?;
        let file = private_file().create_new(true).open(enclosure.path().join(ENCLOSED))?;
        Ok(Self::Enclosed { file, enclosure })
    }

    pub fn file(&mut self) -> &mut File {
        let (Self::Nameless { file, .. } | Self::Enclosed { file, .. }) = self;
        file
    }

    /// Gives it a hidden name in the folder.
    pub fn named(self) -> io::Result<NamedTempFile> {
        match self {
            Self::Enclosed { file, enclosure } => {
                let bring_out = |name: &Path| fs::rename(enclosure.path().join(ENCLOSED), name);
                let name = hidden_names().make_in(folder_of(enclosure.path()), bring_out)?;
                Ok(NamedTempFile::from_parts(file, name.into_temp_path()))
            }
            Self::Nameless { file, folder } => {
                let link = |name: &Path| {
                    Ok(nix::unistd::linkat(
                        AT_FDCWD,
                        &handle(&file),
                        AT_FDCWD,
                        name,
                        AtFlags::AT_SYMLINK_FOLLOW,
                    )?)
                };
                let name = hidden_names().make_in(folder, link)?.into_temp_path();
                Ok(NamedTempFile::from_parts(file, name))
            }
        }
    }
}

/// The same file, open for reading alone, so that it can be run. Closing it would not be enough: a
/// child that another thread has just forked holds it too, and until then it is "Text file busy".
pub fn finish_writing(staged: NamedTempFile) -> NamedTempFile {
    // Not by name where that can be helped: another user may be able to write the folder.
    let same_file = Some(handle(staged.as_file())).filter(|handle| handle.exists());
    let Ok(reader) = File::open(same_file.as_deref().unwrap_or(staged.path())) else {
        return staged;
    };
    let (writer, name) = staged.into_parts();
    // The lock lasts until the last copy of the descriptor is closed.
    let _ = writer.try_lock();
    drop(writer);
    let start = Instant::now();
    while matches!(reader.try_lock_shared(), Err(TryLockError::WouldBlock))
        && start.elapsed() < FORK_PATIENCE
    {
        thread::sleep(Duration::from_millis(1));
    }
    let _ = reader.unlock();
    NamedTempFile::from_parts(reader, name)
}

fn private_file() -> OpenOptions {
    let mut options = File::options();
    options.read(true).write(true).mode(0o600);
    options
}

fn handle(file: &File) -> PathBuf {
    format!("/proc/self/fd/{}", file.as_raw_fd()).into()
}

/// Hidden, and without the destination's extension, so that no program reading the folder takes it.
fn hidden_names() -> tempfile::Builder<'static, 'static> {
    let mut builder = tempfile::Builder::new();
    builder.prefix(".muster-").suffix(".tmp");
    builder
}

#[cfg(test)]
mod tests {
    use std::io::Write;
    use std::process::Command;

    use super::*;

    #[test]
    fn an_enclosed_file_is_out_of_reach_until_it_is_named() {
        let folder = tempfile::tempdir().unwrap();
        let listing =
            || Vec::from_iter(folder.path().read_dir().unwrap().map(|it| it.unwrap().path()));
        let mut staged = Staged::enclosed(folder.path()).unwrap();
        staged.file().write_all(b"secret").unwrap();
        let modes: Vec<_> =
            listing().iter().map(|it| it.metadata().unwrap().permissions().mode()).collect();
        assert_eq!(modes, [libc::S_IFDIR | 0o700]);

        let named = staged.named().unwrap();
        assert_eq!(listing(), [named.path()]);
        assert_eq!(fs::read(&named).unwrap(), b"secret");
    }

    #[test]
    fn a_program_runs_although_a_child_held_it_open() {
        let folder = tempfile::tempdir().unwrap();
        let mut staged = Staged::within(folder.path()).unwrap().named().unwrap();
        staged.write_all(b"#!/bin/sh\necho ran\n").unwrap();
        staged.as_file().set_permissions(Permissions::from_mode(0o700)).unwrap();
        let inherited = staged.as_file().try_clone().unwrap();
        let mut child = Command::new("sleep").arg("0.2").stdin(inherited).spawn().unwrap();

        let program = finish_writing(staged);
        assert_eq!(Command::new(program.path()).output().unwrap().stdout, b"ran\n");
        child.wait().unwrap();
    }
}
