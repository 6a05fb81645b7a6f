//! Everything that a template learns from outside its variables passes through here.

use std::path::Path;

use jiff::Timestamp;

use super::context::{Context, Reach};
use super::error::{Fault, Outcome};
use super::python::Data;
use crate::value::Value;

/// Keeps the answers from outside, and gives them back in order when a run is resumed.
pub trait Tape: Send + Sync {
    fn recall(&self, question: &Value) -> Option<Value>;
    fn record(&self, question: &Value, answer: &Value);
    /// An action is about to read this file of the user's.
    fn note_file(&self, path: &Path);
}

/// Asks the clock, chance, a lookup or the file system. `topic` and `terms` say what is asked, so
/// that a resumed run whose variables were mended asks anew.
pub fn observe(
    context: &Context,
    topic: &str,
    terms: &[Data],
    ask: impl FnOnce() -> Outcome<Value>,
) -> Outcome<Value> {
    context.widen(Reach::Outside);
    // While it is lent, what `ask` itself observes goes unrecorded: a replay would not ask that.
    context.with_tape(|tape| {
        let Some(tape) = tape else { return ask() };
        let terms = terms.iter().map(|term| term.to_value().unwrap_or_default());
        let question: Value = [topic.into()].into_iter().chain(terms).collect();
        match tape.recall(&question) {
            Some(answer) => Ok(answer),
            None => ask().inspect(|answer| tape.record(&question, answer)),
        }
    })
}

pub fn now(context: &Context) -> Outcome<Timestamp> {
    let microseconds =
        observe(context, "now", &[], || Ok(Timestamp::now().as_microsecond().into()))?;
    Timestamp::from_microsecond(microseconds.as_int().unwrap_or_default()).map_err(Fault::new)
}

/// Bytes from the system's secure generator.
pub fn entropy(context: &Context, length: usize) -> Outcome<Vec<u8>> {
    let digits = observe(context, "entropy", &[Data::from(&Value::from(length))], || {
        let mut bytes = vec![0; length];
        getrandom::fill(&mut bytes).map_err(Fault::new)?;
        Ok(hex::encode(bytes).into())
    })?;
    hex::decode(digits.as_str().unwrap_or_default()).map_err(Fault::new)
}

/// A variable of the controller's environment. That stays the same for the whole run, so unlike the
/// other answers this one does not stop a rendered variable from being kept.
pub fn environment(name: &str) -> Option<String> {
    std::env::var_os(name).map(|value| value.to_string_lossy().into_owned())
}
