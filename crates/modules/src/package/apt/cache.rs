//! apt's lists of available packages.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use serde::Deserialize;

use crate::package::lock;
use crate::system::files_in;
use crate::{Failure, Node, Output, Report, Result};

const LISTS: &str = "/var/lib/apt/lists";
const SUCCESS_STAMP: &str = "/var/lib/apt/periodic/update-success-stamp";
pub const LOCK_TIMEOUT: u64 = 60;

/// How hard to try to update the lists.
#[derive(Deserialize)]
pub struct Retries {
    /// How many times to try updating the package lists; 5 by default.
    update_cache_retries: Option<u32>,
    /// The longest pause between those tries, in seconds; 12 by default.
    update_cache_retry_max_delay: Option<u64>,
}

fn updated_at() -> SystemTime {
    let modified = |path| std::fs::metadata(path).and_then(|file| file.modified());
    modified(SUCCESS_STAMP).or_else(|_| modified(LISTS)).unwrap_or(UNIX_EPOCH)
}

pub fn update_time() -> u64 {
    updated_at().duration_since(UNIX_EPOCH).unwrap_or_default().as_secs()
}

pub fn age() -> Duration {
    updated_at().elapsed().unwrap_or_default()
}

pub fn is_empty() -> bool {
    !files_in(LISTS).iter().any(|file| file.to_string_lossy().contains("_Packages"))
}

pub fn update(
    node: &Node,
    retries: &Retries,
    lock_timeout: u64,
    report: &mut Report,
) -> Result<()> {
    let tries = retries.update_cache_retries.unwrap_or(5).max(1);
    let mut cause = String::new();
    for attempt in 0..tries {
        if attempt > 0 {
            report.warn(format!(
                "Failed to update cache after {attempt} retries due to {cause}, retrying"
            ));
            let pause = 2_u64
                .saturating_pow(attempt - 1)
                .min(retries.update_cache_retry_max_delay.unwrap_or(12));
            std::thread::sleep(
                Duration::from_secs(pause) + Duration::from_millis(fastrand::u64(..1000)),
            );
        }
        let output = lock::run_when_free(lock_timeout, &|| {
            Ok(node.program("apt-get")?.args(["-q", "update"]))
        })?;
        // apt-get only warns about a repository that it cannot reach.
        if output.succeeded() && !output.stderr.contains("Some index files failed to download") {
            return Ok(());
        }
        cause = output.complaint().to_owned();
        if lock::is_held(&output) || cause.contains("Unable to lock directory") {
            return Err(Failure::because("Failed to lock apt for exclusive operation", cause));
        }
    }
    Err(Failure::because(format!("Failed to update apt cache after {tries} retries"), cause))
}

/// Judges the outcome of `apt-get clean`.
pub fn cleaned(output: Output) -> Result<()> {
    if output.succeeded() {
        return Ok(());
    }
    Err(output.failure(format!("apt-get clean failed: {}", output.stderr)))
}
