//! New content that is not yet in place.

use std::fs::{File, TryLockError};
use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::thread;
use std::time::{Duration, Instant};

use nix::fcntl::{AT_FDCWD, AtFlags};
use tempfile::NamedTempFile;

/// Asks for a file with no name, where the system has them.
#[cfg(target_os = "linux")]
const NAMELESS: i32 = libc::O_TMPFILE;
#[cfg(not(target_os = "linux"))]
const NAMELESS: i32 = libc::O_DIRECTORY;

/// How long another thread's child may take from its fork to its exec.
const FORK_PATIENCE: Duration = Duration::from_secs(5);

/// A private file in the destination's folder. Where the file system allows, it has no name until
/// it is complete, so that not even a kill leaves it behind.
pub enum Staged {
    Nameless { file: File, folder: PathBuf },
    Named(NamedTempFile),
}

impl Staged {
    pub fn within(folder: &Path) -> io::Result<Self> {
        match File::options().read(true).write(true).mode(0o600).custom_flags(NAMELESS).open(folder)
        {
            Ok(file) if handle(&file).exists() => {
                Ok(Self::Nameless { file, folder: folder.to_owned() })
            }
            _ => hidden_names().tempfile_in(folder).map(Self::Named),
        }
    }

    pub fn file(&mut self) -> &mut File {
        match self {
            Self::Nameless { file, .. } => file,
            Self::Named(named) => named.as_file_mut(),
        }
    }

    pub fn named(self) -> io::Result<NamedTempFile> {
        match self {
            Self::Named(named) => Ok(named),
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
    use std::fs::Permissions;
    use std::io::Write;
    use std::os::unix::fs::PermissionsExt;
    use std::process::Command;

    use super::*;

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
