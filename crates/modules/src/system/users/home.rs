//! Folders that belong to a user, made and written to by root.

use std::fs::{self, DirBuilder, Permissions};
use std::io;
use std::os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt, lchown, symlink};
use std::path::Path;

use crate::sys::accounts::User;
use crate::sys::{create_parents, path};
use crate::{Attributes, Failure, Node, Result, selinux};

/// Makes the missing home of a user who exists.
pub fn create(user: &User, skeleton: Option<&str>) -> Result<()> {
    let home = Path::new(&user.home);
    create_parents(home)?;
    let mode = home_mode(&fs::read_to_string("/etc/login.defs").unwrap_or_default());
    let fill = || {
        DirBuilder::new().mode(0o700).create(home)?;
        copy_into(Path::new(skeleton.unwrap_or("/etc/skel")), home, user)?;
        fs::set_permissions(home, Permissions::from_mode(mode))?;
        lchown(home, Some(user.uid), Some(user.gid))
    };
    fill().map_err(|error| Failure::at("create", home, error))
}

/// Each folder is handed over only once it is full, so the user cannot redirect the copy.
fn copy_into(from: &Path, to: &Path, user: &User) -> io::Result<()> {
    if !from.is_dir() {
        return Ok(());
    }
    for entry in fs::read_dir(from)? {
        let entry = entry?;
        let (source, copy, kind) = (entry.path(), to.join(entry.file_name()), entry.file_type()?);
        if kind.is_symlink() {
            symlink(fs::read_link(&source)?, &copy)?;
        } else if kind.is_dir() {
            fs::create_dir(&copy)?;
            copy_into(&source, &copy, user)?;
            fs::set_permissions(&copy, entry.metadata()?.permissions())?;
        } else if kind.is_file() {
            fs::copy(&source, &copy)?;
        } else {
            continue;
        }
        lchown(&copy, Some(user.uid), Some(user.gid))?;
    }
    Ok(())
}

fn home_mode(login_defs: &str) -> u32 {
    let setting = |name: &str| {
        let value = login_defs.lines().find_map(|line| line.strip_prefix(name))?;
        u32::from_str_radix(value.trim(), 8).ok()
    };
    setting("HOME_MODE").or(setting("UMASK").map(|mask| 0o777 & !mask)).unwrap_or(0o755)
}

pub fn owned_by(user: &User, mode: u32) -> Attributes {
    Attributes {
        owner: Some(user.uid.to_string()),
        group: Some(user.gid.to_string()),
        ..Attributes::with_mode(mode)
    }
}

/// Makes a folder such as `.ssh` if it is missing, and leaves it the user's alone.
pub fn ensure_private_folder(node: &Node, folder: &Path, user: &User) -> Result<()> {
    if folder.symlink_metadata().is_err() {
        DirBuilder::new().mode(0o700).create(folder).map_err(|error| {
            Failure::new(format!("Failed to create directory {} : {error}", folder.display()))
        })?;
        if let Some(label) = selinux::default_label(node, folder) {
            selinux::set_label(folder, &label)
                .map_err(|error| Failure::at("label", folder, error))?;
        }
    }
    owned_by(user, 0o700).enforce(node, folder).map(drop)
}

/// Fails if a user's link on the way to `file` leads to something of another's. Following it as
/// root would hand that user the file, or its content.
pub fn refuse_foreign_links(file: &Path) -> Result<()> {
    for step in file.ancestors() {
        let Some(link) =
            step.symlink_metadata().ok().filter(|link| link.is_symlink() && link.uid() != 0)
        else {
            continue;
        };
        let target = path::resolve(step);
        if target
            .ancestors()
            .find_map(|nearest| nearest.metadata().ok())
            .is_some_and(|found| found.uid() != link.uid())
        {
            let (step, target) = (step.display(), target.display());
            return Err(Failure::new(format!(
                "{step} is a user's link to {target}, which that user does not own"
            )));
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn login_defs_decides_a_homes_mode() {
        assert_eq!(home_mode("UMASK\t077\nHOME_MODE 0750\n"), 0o750);
        assert_eq!(home_mode("#HOME_MODE 0750\nUMASK\t077\n"), 0o700);
        assert_eq!(home_mode(""), 0o755);
    }
}
