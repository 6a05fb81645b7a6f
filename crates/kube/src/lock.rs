//! One upgrade at a time. The job that changes a node holds a lock there, so the lock needs no API
//! server, outlives the controller, and cannot outlive the job.

use std::fs::{self, File};
use std::path::Path;

use super::program;
use crate::module::{Failure, Result};

const LOCK: &str = "/run/muster-kubeadm.lock";
/// kubeadm allows five minutes for each of four static pods, and may then roll back.
pub const LONGEST_KUBEADM: u64 = 1800;

fn take(path: &str, how: fn(&File) -> std::io::Result<()>) -> Result<File> {
    let lock = File::create(path).and_then(|file| how(&file).map(|()| file));
    lock.map_err(|error| Failure::at("lock", path, error))
}

/// Waits for any other holder, and for a kubeadm that the operator started.
pub fn exclusive() -> Result<File> {
    let lock = take(LOCK, File::lock)?;
    program::wait_until("another kubeadm to end", LONGEST_KUBEADM, || Ok(other_kubeadms()))?;
    Ok(lock)
}

/// For drains, of which one run may have several.
pub fn shared() -> Result<File> {
    take(LOCK, File::lock_shared)
}

/// The drains of one batch run on one control plane, and move DNS pods one after another.
pub fn for_moving_dns() -> Result<File> {
    take("/run/muster-dns-move.lock", File::lock)
}

/// What is at work on this node. It creates nothing.
pub fn holders() -> Vec<String> {
    let mut holders = Vec::new();
    if File::open(LOCK).is_ok_and(|file| file.try_lock().is_err()) {
        holders.push(format!("a job of muster's holds {LOCK}"));
    }
    holders.extend(other_kubeadms());
    holders
}

fn other_kubeadms() -> Vec<String> {
    let mut found = Vec::new();
    for process in fs::read_dir("/proc").into_iter().flatten().flatten() {
        let line = fs::read_to_string(process.path().join("cmdline")).unwrap_or_default();
        if changes_the_node(&line) {
            // Its arguments may hold a token, so they are not shown.
            found.push(format!("kubeadm runs as process {}", process.file_name().display()));
        }
    }
    found
}

fn changes_the_node(command_line: &str) -> bool {
    let words: Vec<_> = command_line.split('\0').collect();
    let has_any = |wanted: &[&str]| words[1..].iter().any(|word| wanted.contains(word));
    Path::new(words[0]).ends_with("kubeadm")
        && has_any(&["init", "join", "upgrade", "reset", "renew"])
        && !has_any(&["diff", "plan"])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_kubeadm_that_changes_things_is_waited_for() {
        assert!(changes_the_node("/usr/bin/kubeadm\0-v=2\0upgrade\0apply\0"));
        for line in [
            "kubeadm\0config\0images\0list\0",
            "kubeadm\0upgrade\0diff\0",
            "man\0kubeadm\0upgrade\0",
            "",
        ] {
            assert!(!changes_the_node(line), "{line:?}");
        }
    }
}
