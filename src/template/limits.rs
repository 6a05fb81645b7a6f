//! What ends a render early.

use std::cell::Cell;
use std::sync::atomic::{AtomicBool, Ordering};

use super::error::Outcome;
use crate::diagnostic::{Class, Diagnostic};

/// A render this short ends by itself, so a task that is finishing can still judge its result.
const UNINTERRUPTED_STEPS: u64 = 20_000;

thread_local! {
    static STEPS: Cell<u64> = const { Cell::new(0) };
}

static INTERRUPTED: AtomicBool = AtomicBool::new(false);

/// Makes every long render in this process fail with [`Class::Interrupted`], those in progress too.
pub fn interrupt() {
    INTERRUPTED.store(true, Ordering::Relaxed);
}

pub fn is_interrupted() -> bool {
    INTERRUPTED.load(Ordering::Relaxed)
}

pub fn clear_interrupt() {
    INTERRUPTED.store(false, Ordering::Relaxed);
}

/// Counts one step of work. Every loop whose length a template decides passes through here.
pub fn step() -> Outcome<()> {
    STEPS.set(STEPS.get() + 1);
    if STEPS.get() > UNINTERRUPTED_STEPS && is_interrupted() {
        return Err(
            Diagnostic { class: Class::Interrupted, ..Diagnostic::new("interrupted") }.into()
        );
    }
    Ok(())
}

/// Runs one render. It fails past a limit even if `work` forgave the fault, as `errors='ignore'` does.
pub fn enforce<T>(work: impl FnOnce() -> Outcome<T>) -> Outcome<T> {
    STEPS.set(0);
    let outcome = work();
    step()?;
    outcome
}
