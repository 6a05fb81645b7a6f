//! Warnings, which any code may raise and which are each shown once.

use std::cell::Cell;
use std::sync::{LazyLock, OnceLock};

use indexmap::IndexSet;
use parking_lot::Mutex;

use super::Diagnostic;

type WarningSink = Box<dyn Fn(Diagnostic) + Send + Sync>;

static WARNING_SINK: OnceLock<WarningSink> = OnceLock::new();
static PRINTER: OnceLock<fn(&Diagnostic)> = OnceLock::new();
static WARNED: LazyLock<Mutex<IndexSet<Diagnostic>>> = LazyLock::new(Mutex::default);

thread_local! {
    static IS_CENSORED: Cell<bool> = const { Cell::new(false) };
}

/// While this lives, warnings from this thread keep only their place.
pub struct Censor {
    was_censored: bool,
}

impl Censor {
    pub fn begin() -> Self {
        Self { was_censored: IS_CENSORED.replace(true) }
    }
}

impl Drop for Censor {
    fn drop(&mut self) {
        IS_CENSORED.set(self.was_censored);
    }
}

/// Shows a warning, once however often it is raised.
pub fn warn(warning: Diagnostic) {
    let mut warning = warning.redacted();
    if IS_CENSORED.get() {
        (warning.message, warning.hint) = ("a warning is hidden because of no_log".into(), None);
    }
    if !WARNED.lock().insert(warning.clone()) {
        return;
    }
    if let Some(sink) = WARNING_SINK.get() {
        sink(warning);
    } else if let Some(print) = PRINTER.get() {
        print(&warning);
    }
}

/// All that have been raised, in order.
pub fn warnings() -> Vec<Diagnostic> {
    WARNED.lock().iter().cloned().collect()
}

/// Says how warnings are shown until they are routed elsewhere.
pub fn print_warnings_with(print: fn(&Diagnostic)) {
    PRINTER.get_or_init(|| print);
}

/// Sends all later warnings to `sink` instead of printing them. The first call wins.
pub fn route_warnings(sink: impl Fn(Diagnostic) + Send + Sync + 'static) {
    WARNING_SINK.get_or_init(|| Box::new(sink));
}
