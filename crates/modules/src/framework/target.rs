//! The file whose attributes are read or set. A link is never followed.

use std::fs::{self, File, Metadata, Permissions};
use std::io;
use std::os::unix::fs::{PermissionsExt, fchown, lchown};
use std::path::Path;

use nix::errno::Errno;
use nix::fcntl::AT_FDCWD;
use nix::sys::stat::{FchmodatFlags, Mode, fchmodat};

use super::selinux;

#[derive(Clone, Copy)]
pub enum Target<'a> {
    Named(&'a Path),
    Open(&'a File),
}

impl Target<'_> {
    pub fn metadata(self) -> io::Result<Metadata> {
        match self {
            Self::Named(path) => path.symlink_metadata(),
            Self::Open(file) => file.metadata(),
        }
    }

    pub fn set_owner(self, uid: Option<u32>, gid: Option<u32>) -> io::Result<()> {
        match self {
            Self::Named(path) => lchown(path, uid, gid),
            Self::Open(file) => fchown(file, uid, gid),
        }
    }

    /// Fails on a link, which another user may have put in the file's place since it was looked at.
    pub fn set_mode(self, bits: u32) -> io::Result<()> {
        let path = match self {
            Self::Named(path) => path,
            Self::Open(file) => return file.set_permissions(Permissions::from_mode(bits)),
        };
        match fchmodat(AT_FDCWD, path, Mode::from_bits_retain(bits), FchmodatFlags::NoFollowSymlink)
        {
            // glibc does this through /proc, which a chroot may lack.
            Err(Errno::EOPNOTSUPP) if !Path::new("/proc/self/fd").exists() => {
                fs::set_permissions(path, Permissions::from_mode(bits))
            }
            other => Ok(other?),
        }
    }

    pub fn label(self) -> Option<String> {
        match self {
            Self::Named(path) => selinux::label(path),
            Self::Open(file) => selinux::label_of_open(file),
        }
    }

    pub fn set_label(self, label: &str) -> io::Result<()> {
        match self {
            Self::Named(path) => selinux::set_label(path, label),
            Self::Open(file) => selinux::set_label_of_open(file, label),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_mode_is_not_set_through_a_link() {
        let folder = tempfile::tempdir().unwrap();
        let (file, link) = (folder.path().join("file"), folder.path().join("link"));
        fs::write(&file, "").unwrap();
        std::os::unix::fs::symlink(&file, &link).unwrap();
        Target::Named(&file).set_mode(0o600).unwrap();
        Target::Named(&link).set_mode(0o666).unwrap_err();
        assert_eq!(file.metadata().unwrap().permissions().mode() & 0o777, 0o600);
    }
}
