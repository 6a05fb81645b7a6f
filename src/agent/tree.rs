//! Ending all descendants of this process.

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
    let started = Instant::now();
    let mut living = descendants();
    if living.contains(&worker) {
        signal(&[worker], Signal::SIGKILL);
    }
    signal(&living, Signal::SIGTERM);
    while !living.is_empty() && started.elapsed() < LIMIT {
        thread::sleep(PAUSE);
        reap().for_each(drop);
        living = descendants();
        if started.elapsed() > GRACE {
            signal(&living, Signal::SIGKILL);
        }
    }
}

fn signal(processes: &[Pid], signal: Signal) {
    for process in processes {
        let _ = kill(*process, signal);
    }
}

/// Parents come before their children.
fn descendants() -> Vec<Pid> {
    let mut children: HashMap<Pid, Vec<Pid>> = HashMap::new();
    for entry in fs::read_dir("/proc").into_iter().flatten().flatten() {
        let Some(pid) = entry.file_name().to_str().and_then(|name| name.parse().ok()) else {
            continue;
        };
        let stat = fs::read(entry.path().join("stat")).unwrap_or_default();
        if let Some(parent) = parent_in(&String::from_utf8_lossy(&stat)) {
            children.entry(parent).or_default().push(Pid::from_raw(pid));
        }
    }
    let mut found = children.remove(&Pid::this()).unwrap_or_default();
    let mut visited = 0;
    while let Some(parent) = found.get(visited) {
        let next = children.remove(parent).unwrap_or_default();
        found.extend(next);
        visited += 1;
    }
    found
}

/// The program's name, in brackets, may itself hold brackets and spaces.
fn parent_in(stat: &str) -> Option<Pid> {
    let (_, fields) = stat.rsplit_once(')')?;
    fields.split_whitespace().nth(1)?.parse().ok().map(Pid::from_raw)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_cannot_disguise_the_parent() {
        assert_eq!(parent_in("71 (a) S 1 (b) S 42 71 71 0"), Some(Pid::from_raw(42)));
    }
}
