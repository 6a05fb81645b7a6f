//! Who the task runs as, and in what surroundings.

use std::os::unix::fs::MetadataExt;

use nix::sys::statfs::{BTRFS_SUPER_MAGIC, XFS_SUPER_MAGIC, statfs};
use nix::unistd::{geteuid, getgid, getuid};

use super::probe::Probe;
use crate::Node;
use crate::sys::accounts;
use crate::value::Map;

pub fn environment(probe: &Probe) -> Map {
    let text = |text: std::ffi::OsString| text.to_string_lossy().into_owned();
    let mut variables: Map =
        std::env::vars_os().map(|(name, value)| (text(name), text(value))).collect();
    variables.extend(probe.node.job().environment.iter().cloned());
    Map::new().with("env", variables)
}

pub fn user(probe: &Probe) -> Map {
    let login = ["LOGNAME", "USER", "LNAME", "USERNAME"]
        .into_iter()
        .find_map(|name| probe.node.variable(name).filter(|value| !value.is_empty()));
    let account = login.as_deref().and_then(accounts::user);
    let Some(account) = account.or_else(|| accounts::user_by_id(getuid().as_raw())) else {
        return Map::new();
    };
    Map::new()
        .with("user_id", login.unwrap_or(account.name))
        .with("user_uid", account.uid)
        .with("user_gid", account.gid)
        .with("user_gecos", account.comment)
        .with("user_dir", account.home)
        .with("user_shell", account.shell)
        .with("real_user_id", getuid().as_raw())
        .with("effective_user_id", geteuid().as_raw())
        .with("real_group_id", getgid().as_raw())
        .with("effective_group_id", getgid().as_raw())
}

pub fn chroot(probe: &Probe) -> Map {
    Map::new().with("is_chroot", is_chroot(probe.node))
}

pub fn is_chroot(node: &Node) -> bool {
    let identity = |path| std::fs::metadata(path).ok().map(|root| (root.dev(), root.ino()));
    let is_declared = node.variable("debian_chroot").is_some_and(|name| !name.is_empty());
    let is_elsewhere = match (identity("/"), identity("/proc/1/root/.")) {
        (ours, Some(inits)) => ours != Some(inits),
        (ours, None) => ours.is_some_and(|(_, inode)| inode != file_system_root_inode()),
    };
    is_declared || is_elsewhere
}

fn file_system_root_inode() -> u64 {
    match statfs("/").map(|root| root.filesystem_type()) {
        Ok(BTRFS_SUPER_MAGIC) => 256,
        Ok(XFS_SUPER_MAGIC) => 128,
        _ => 2,
    }
}
