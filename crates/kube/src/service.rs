//! Restarting a systemd service, and seeing that it stays up.

use std::time::Instant;

use crate::module::{Failure, Node, Result};
use crate::program;
use crate::waiting::Watched;

pub fn restart(node: &Node, unit: &str) -> Result<()> {
    program::systemctl(node, &["daemon-reload"])?;
    // A unit that has failed too often refuses to start. One that has not may be unknown here.
    let _ = program::systemctl(node, &["reset-failed", unit]);
    program::systemctl(node, &["restart", unit]).map_err(|failure| with_log(node, unit, failure))
}

/// None while it does not run.
pub fn main_process(node: &Node, unit: &str) -> Result<Option<u32>> {
    let show = ["show", "--value", "--property=MainPID", unit];
    let shown = program::command(node, "systemctl").args(show).stdout()?;
    Ok(shown.trim().parse().ok().filter(|id| *id != 0))
}

/// Waits until `problems` finds none and the service has run for `steady` seconds. It fails at once if
/// the process ends.
pub fn await_steady(
    node: &Node,
    unit: &str,
    steady: u64,
    seconds: u64,
    mut problems: impl FnMut() -> Result<Vec<String>>,
) -> Result<()> {
    let (start, process, mut has_ended) = (Instant::now(), main_process(node, unit)?, false);
    let waited = node.wait_until(unit, seconds.max(steady), || {
        has_ended = process.is_none() || main_process(node, unit)? != process;
        match start.elapsed().as_secs() < steady {
            _ if has_ended => Ok(Vec::new()),
            true => Ok(vec![format!("it has not run for {steady} s")]),
            false => problems(),
        }
    });
    let outcome = if has_ended { Err(Failure::new(format!("{unit} has exited"))) } else { waited };
    outcome.map_err(|failure| with_log(node, unit, failure))
}

fn with_log(node: &Node, unit: &str, failure: Failure) -> Failure {
    let recent = ["--since=-2min", "--lines=300", "--output=cat", "--quiet", "--unit", unit];
    let journal = program::command(node, "journalctl").args(recent).stdout().unwrap_or_default();
    let lines = crate::diagnosis::errors(journal.lines());
    Failure::new([vec![failure.message], lines].concat().join("\n  "))
}
