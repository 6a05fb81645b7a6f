//! What ends a render early.

use std::sync::atomic::{AtomicBool, Ordering};

use super::error::Outcome;
use crate::diagnostic::{Class, Diagnostic};

static INTERRUPTED: AtomicBool = AtomicBool::new(false);

/// Makes every render in this process fail with [`Class::Interrupted`], those in progress too.
pub fn interrupt() {
    INTERRUPTED.store(true, Ordering::Relaxed);
}

pub fn clear_interrupt() {
    INTERRUPTED.store(false, Ordering::Relaxed);
}

/// Counts one step of work. Every loop whose length a template decides passes through here.
pub fn step() -> Outcome<()> {
    if INTERRUPTED.load(Ordering::Relaxed) {
        return Err(
            Diagnostic { class: Class::Interrupted, ..Diagnostic::new("interrupted") }.into()
        );
    }
    Ok(())
}

/// Runs one render. It fails past a limit even if `work` forgave the fault, as `errors='ignore'` does.
pub fn enforce<T>(work: impl FnOnce() -> Outcome<T>) -> Outcome<T> {
    step()?;
    let outcome = work();
    step()?;
    outcome
}
