//! Waiting for a package manager that someone else is running.

use std::time::{Duration, Instant};

use crate::{Output, Program, Result};

/// What apt, dpkg, dnf and rpm print when another process holds their lock. They print it before
/// they have changed anything, so the command can be repeated.
const HELD: [&str; 7] = [
    "Could not get lock",
    "lock was locked by another process",
    "lock is locked by another process",
    "database is locked by another process",
    "Could not regain the system lock",
    "Failed to obtain rpm transaction lock",
    "can't create transaction lock",
];

pub fn is_held(output: &Output) -> bool {
    let is_forbidden = output.stderr.contains("Permission denied");
    !output.succeeded() && !is_forbidden && HELD.iter().any(|words| output.stderr.contains(words))
}

/// Runs a program again and again until it gets its lock or `seconds` have passed.
pub fn run_when_free<'a>(
    seconds: u64,
    program: &dyn Fn() -> Result<Program<'a>>,
) -> Result<Output> {
    let started = Instant::now();
    loop {
        let output = program()?.output()?;
        if !is_held(&output) || started.elapsed().as_secs() >= seconds {
            return Ok(output);
        }
        std::thread::sleep(Duration::from_millis(500));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_lock_that_is_held_is_waited_for() {
        for (stderr, expected) in [
            ("E: Could not get lock /var/lib/dpkg/lock-frontend. It is held by process 7", true),
            ("dpkg: error: dpkg frontend lock was locked by another process with pid 7", true),
            (
                "error: can't create transaction lock on /var/lib/rpm/.rpm.lock (Permission denied)",
                false,
            ),
            ("E: Could not open lock file /var/lib/dpkg/lock-frontend - open (2)", false),
        ] {
            assert_eq!(
                is_held(&Output { rc: 2, stderr: stderr.into(), ..Output::default() }),
                expected
            );
        }
    }
}
