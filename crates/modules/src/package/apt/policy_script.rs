//! A `policy-rc.d` that lasts for one transaction.

use std::fs;
use std::path::Path;

use crate::{Attributes, Failure, Node, Replacement, Result};

const SCRIPT: &str = "/usr/sbin/policy-rc.d";
const SAVED: &str = "/usr/sbin/policy-rc.d.muster-saved";
const MARK: &str = "# Temporary, from muster's apt module.";

/// Runs `work` while the script answers with `status`, then puts the site's own back.
pub fn during<T>(node: &Node, status: Option<u8>, work: impl FnOnce() -> Result<T>) -> Result<T> {
    // A task that was killed may have left its script behind.
    restore()?;
    let Some(status) = status else { return work() };
    if Path::new(SCRIPT).symlink_metadata().is_ok() {
        fs::rename(SCRIPT, SAVED).map_err(|error| Failure::at("move", SCRIPT, error))?;
    }
    let script = format!("#!/bin/sh\n{MARK}\nexit {status}\n");
    let written =
        Replacement::new(SCRIPT).attributes(&Attributes::with_mode(0o755)).write(node, script);
    let outcome = written.and_then(|_| work());
    restore().and(outcome)
}

fn restore() -> Result<()> {
    let is_ours = fs::read_to_string(SCRIPT).is_ok_and(|script| script.contains(MARK));
    let exists = |path: &str| Path::new(path).symlink_metadata().is_ok();
    let outcome = match exists(SAVED) {
        true if is_ours || !exists(SCRIPT) => fs::rename(SAVED, SCRIPT),
        false if is_ours => fs::remove_file(SCRIPT),
        _ => Ok(()),
    };
    outcome.map_err(|error| Failure::at("restore", SCRIPT, error))
}
