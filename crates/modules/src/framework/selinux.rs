//! SELinux labels, kept in an extended attribute.

use std::fs::{self, File};
use std::io;
use std::path::Path;

use xattr::FileExt;

use super::Node;
use crate::sys::path;

const ATTRIBUTE: &str = "security.selinux";

/// File systems on which every file has the label of the mount.
const UNLABELLED: [&str; 6] = ["nfs", "vboxsf", "fuse", "ramfs", "9p", "vfat"];

pub fn is_enabled() -> bool {
    Path::new("/sys/fs/selinux/enforce").exists() && Path::new("/etc/selinux/config").exists()
}

/// The label of a file, or of a link itself; `None` where SELinux is off.
pub fn label(file: &Path) -> Option<String> {
    read_label(|| xattr::get(file, ATTRIBUTE))
}

pub fn label_of_open(file: &File) -> Option<String> {
    read_label(|| file.get_xattr(ATTRIBUTE))
}

fn read_label(read: impl FnOnce() -> io::Result<Option<Vec<u8>>>) -> Option<String> {
    if !is_enabled() {
        return None;
    }
    let bytes = read().ok()??;
    Some(String::from_utf8_lossy(&bytes).trim_end_matches('\0').to_owned())
}

pub fn set_label(file: &Path, label: &str) -> io::Result<()> {
    xattr::set(file, ATTRIBUTE, format!("{label}\0").as_bytes())
}

pub fn set_label_of_open(file: &File, label: &str) -> io::Result<()> {
    file.set_xattr(ATTRIBUTE, format!("{label}\0").as_bytes())
}

/// The label that the policy gives a file at this path.
pub fn default_label(node: &Node, file: &Path) -> Option<String> {
    if !is_enabled() {
        return None;
    }
    let program = node.program("matchpathcon").ok()?;
    let answer = program.arg("-n").arg(path::resolve(file)).run().ok()?;
    let label = answer.stdout.trim();
    if label.contains(':') { Some(label.to_owned()) } else { None }
}

pub fn can_be_labelled(file: &Path) -> bool {
    let file = path::resolve(file);
    let mounts = fs::read_to_string("/proc/mounts").unwrap_or_default();
    let mounts = mounts.lines().filter_map(|line| {
        let mut fields = line.split(' ');
        Some((fields.nth(1)?, fields.next()?))
    });
    let nearest = mounts.filter(|(at, _)| file.starts_with(at)).max_by_key(|(at, _)| at.len());
    !nearest.is_some_and(|(_, kind)| UNLABELLED.iter().any(|name| kind.contains(name)))
}

/// `current` with the wanted user, role, type and level. `_default` takes the policy's.
pub fn merge(current: &str, wanted: [Option<&str>; 4], default: Option<&str>) -> String {
    let parts = current.splitn(4, ':').zip(wanted).enumerate();
    let parts = parts.map(|(index, (current, wanted))| match wanted {
        Some("_default") => {
            default.and_then(|all| all.splitn(4, ':').nth(index)).unwrap_or(current)
        }
        other => other.unwrap_or(current),
    });
    parts.collect::<Vec<_>>().join(":")
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_label_changes_only_in_the_parts_asked_for() {
        let wanted = [Some("_default"), None, Some("etc_t"), None];
        let merged = super::merge("user_u:object_r:tmp_t:s0:c1", wanted, Some("system_u:r:t:s0"));
        assert_eq!(merged, "system_u:object_r:etc_t:s0:c1");
    }
}
