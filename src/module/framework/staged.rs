//! New content that is not yet in place.

use std::fs::File;
use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use nix::fcntl::{AT_FDCWD, AtFlags};
use tempfile::NamedTempFile;

/// Asks for a file with no name, where the system has them.
#[cfg(target_os = "linux")]
const NAMELESS: i32 = libc::O_TMPFILE;
#[cfg(not(target_os = "linux"))]
const NAMELESS: i32 = libc::O_DIRECTORY;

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

fn handle(file: &File) -> PathBuf {
    format!("/proc/self/fd/{}", file.as_raw_fd()).into()
}

/// Hidden, and without the destination's extension, so that no program reading the folder takes it.
fn hidden_names() -> tempfile::Builder<'static, 'static> {
    let mut builder = tempfile::Builder::new();
    builder.prefix(".muster-").suffix(".tmp");
    builder
}
