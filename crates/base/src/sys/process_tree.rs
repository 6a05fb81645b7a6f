//! Ending a tree of processes.

use std::collections::HashMap;
use std::time::{Duration, Instant};
use std::{fs, iter, thread};

use nix::sys::signal::{Signal, kill};
use nix::sys::wait::{WaitPidFlag, WaitStatus, waitpid};
use nix::unistd::Pid;

/// How long programs have to clean up after SIGTERM.
const GRACE: Duration = Duration::from_secs(1);
/// A process stuck in the kernel, or another user's, is given up after this.
const LIMIT: Duration = Duration::from_secs(10);
const PAUSE: Duration = Duration::from_millis(10);

/// The children that have ended since the last call.
pub fn reap() -> impl Iterator<Item = WaitStatus> {
    iter::from_fn(|| waitpid(None, Some(WaitPidFlag::WNOHANG)).ok())
        .take_while(|status| *status != WaitStatus::StillAlive)
}

/// The worker goes first and at once, so that it cannot act on the death of its programs.
pub fn end(worker: Pid) {
    if descendants(Pid::this(), &[]).contains(&worker) {
        signal(&[worker], Signal::SIGKILL);
    }
    end_all_but(&[]);
}

/// Leaves the children in `spared` running, with all that they have started.
pub fn end_all_but(spared: &[Pid]) {
    let started = Instant::now();
    let mut living = descendants(Pid::this(), spared);
    signal(&living, Signal::SIGTERM);
    while !living.is_empty() && started.elapsed() < LIMIT {
        thread::sleep(PAUSE);
        reap().for_each(drop);
        living = descendants(Pid::this(), spared);
        if started.elapsed() > GRACE {
            signal(&living, Signal::SIGKILL);
        }
    }
}

/// Kills a process and all that it has started.
pub fn kill_tree(root: Pid) {
    signal(&[vec![root], descendants(root, &[])].concat(), Signal::SIGKILL);
}

fn signal(processes: &[Pid], signal: Signal) {
    for process in processes {
        let _ = kill(*process, signal);
    }
}

/// Parents come before their children.
fn descendants(root: Pid, spared: &[Pid]) -> Vec<Pid> {
    let mut children: HashMap<Pid, Vec<Pid>> = HashMap::new();
    for entry in fs::read_dir("/proc").into_iter().flatten().flatten() {
        let Some(pid) = entry.file_name().to_str().and_then(|name| name.parse().ok()) else {
            continue;
        };
        let pid = Pid::from_raw(pid);
        if let Some(status) = Status::of(pid).filter(|_| !spared.contains(&pid)) {
            children.entry(status.parent).or_default().push(pid);
        }
    }
    let mut found = children.remove(&root).unwrap_or_default();
    let mut visited = 0;
    while let Some(parent) = found.get(visited) {
        let next = children.remove(parent).unwrap_or_default();
        found.extend(next);
        visited += 1;
    }
    found
}

/// What `/proc/PID/stat` says of a process.
#[derive(Debug, PartialEq)]
pub struct Status {
    pub is_zombie: bool,
    parent: Pid,
    /// In clock ticks since the boot.
    pub start_time: u64,
}

impl Status {
    pub fn of(pid: Pid) -> Option<Self> {
        Self::parse(&String::from_utf8_lossy(&fs::read(format!("/proc/{pid}/stat")).ok()?))
    }

    /// The program's name, in brackets, may itself hold brackets and spaces.
    fn parse(stat: &str) -> Option<Self> {
        let mut fields = stat.rsplit_once(')')?.1.split_whitespace();
        Some(Self {
            is_zombie: fields.next()? == "Z",
            parent: Pid::from_raw(fields.next()?.parse().ok()?),
            start_time: fields.nth(17)?.parse().ok()?,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_cannot_disguise_the_parent() {
        let stat = "71 (a) Z 1 (b) S 42 71 71 0 -1 4194304 90 0 0 0 0 0 0 0 20 0 1 0 5150 2600";
        let expected = Status { is_zombie: false, parent: Pid::from_raw(42), start_time: 5150 };
        assert_eq!(Status::parse(stat), Some(expected));
    }
}
