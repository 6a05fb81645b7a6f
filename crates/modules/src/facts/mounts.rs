//! Mounted file systems and their free space.

use std::time::Instant;

use indexmap::IndexMap;
use nix::sys::statvfs::statvfs;

use super::devices::names_in;
use super::probe::Probe;
use super::tree::Tree;
use crate::patience::start;
use crate::value::{Map, Value};

/// Undoes the octal escapes of fstab and the kernel's mount tables.
pub fn unescape(field: &str) -> String {
    let mut parts = field.split('\\');
    let mut text = parts.next().unwrap_or_default().to_owned();
    for part in parts {
        match part.get(..3).and_then(|digits| u8::from_str_radix(digits, 8).ok()) {
            Some(byte) => text.extend(std::iter::once(char::from(byte)).chain(part[3..].chars())),
            None => text.extend(["\\", part]),
        }
    }
    text
}

/// The mounts of disks and network shares, by mount point.
fn listed(tree: &Tree) -> IndexMap<String, Map> {
    let details = tree.text_or_empty("/proc/self/mountinfo");
    let bound: Vec<&str> = details
        .lines()
        .filter_map(|line| match line.split(' ').collect::<Vec<_>>()[..] {
            [_, _, _, root, point, ..] if root != "/" => Some(point),
            _ => None,
        })
        .collect();
    let uuids = names_in(tree, "/dev/disk/by-uuid");
    let mut mounts = IndexMap::new();
    for line in tree.text_or_empty("/proc/mounts").lines() {
        let [device, point, kind, options, ..] = line.split(' ').collect::<Vec<_>>()[..] else {
            continue;
        };
        let device = unescape(device);
        if kind == "none" || !(device.starts_with(['/', '\\']) || device.contains(":/")) {
            continue;
        }
        // Only /dev is looked at: any other path could be a dead share.
        let kernel_name = device
            .strip_prefix("/dev/")
            .map(|name| tree.link_name(&device).unwrap_or(name.to_owned()));
        let uuid = kernel_name.and_then(|name| uuids.get(&name)?.first());
        let bind = if bound.contains(&point) { ",bind" } else { "" };
        let facts = Map::new()
            .with("mount", unescape(point))
            .with("device", device)
            .with("fstype", kind)
            .with("options", unescape(options) + bind)
            .with("dump", 0)
            .with("passno", 0)
            .with("uuid", uuid.map_or("N/A", String::as_str));
        mounts.insert(unescape(point), facts);
    }
    mounts
}

pub fn facts(probe: &Probe) -> Value {
    let deadline = Instant::now() + probe.patience;
    let asked: Vec<_> = listed(&probe.tree)
        .into_iter()
        .map(|(point, facts)| (point.clone(), facts, start(move || space(&point))))
        .collect();
    let answered = asked.into_iter().map(|(point, mut facts, answer)| {
        match answer.recv_timeout(deadline.saturating_duration_since(Instant::now())) {
            Ok(space) => facts.extend(space),
            Err(_) => {
                probe.warn(format!("Timeout exceeded when getting mount info for {point}"));
                facts.insert("note", "Could not get extra information due to timeout");
            }
        }
        facts
    });
    answered.collect()
}

fn space(point: &str) -> Map {
    let Ok(usage) = statvfs(point) else { return Map::new() };
    let [unit, blocks, free_blocks, inodes, free_inodes] = [
        i128::from(usage.fragment_size()),
        usage.blocks().into(),
        usage.blocks_available().into(),
        usage.files().into(),
        usage.files_available().into(),
    ];
    Map::new()
        .with("size_total", unit * blocks)
        .with("size_available", unit * free_blocks)
        .with("block_size", usage.block_size())
        .with("block_total", blocks)
        .with("block_available", free_blocks)
        .with("block_used", blocks - free_blocks)
        .with("inode_total", inodes)
        .with("inode_available", free_inodes)
        .with("inode_used", inodes - free_inodes)
}

#[cfg(test)]
mod tests {
    use super::super::json;
    use super::*;

    #[test]
    fn only_disks_and_shares_are_listed() {
        let (tree, _folder) = Tree::with_files(&[
            (
                "/proc/mounts",
                "proc /proc proc rw 0 0\n/dev/mapper/root / xfs rw 0 0\n\
                 nas:/home /my\\040home nfs ro 0 0\n/dev/mapper/root /srv xfs rw 0 0\n",
            ),
            ("/proc/self/mountinfo", "1 0 8:1 / / rw\n2 1 8:1 /data /srv rw\n"),
            ("/dev/mapper/root", "-> ../dm-0"),
            ("/dev/disk/by-uuid/ab-12", "-> ../../dm-0"),
        ]);
        let mounts = listed(&tree);
        assert_eq!(mounts.keys().collect::<Vec<_>>(), ["/", "/my home", "/srv"]);
        assert_eq!(json(&mounts["/"])["uuid"], "ab-12");
        assert_eq!(json(&mounts["/my home"])["uuid"], "N/A");
        assert_eq!(json(&mounts["/srv"])["options"], "rw,bind");
    }
}
