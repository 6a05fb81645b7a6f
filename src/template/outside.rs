//! Everything that a template learns from outside its variables passes through here.

use jiff::Timestamp;

use super::context::{Context, Reach};
use super::error::{Fault, Outcome};
use crate::value::Value;

/// Asks the clock, chance, a lookup or the file system. The answer is a plain value, so this is
/// where a journal can record it and give it back.
pub fn observe(context: &Context, ask: impl FnOnce() -> Outcome<Value>) -> Outcome<Value> {
    context.widen(Reach::Outside);
    ask()
}

pub fn now(context: &Context) -> Outcome<Timestamp> {
    let microseconds = observe(context, || Ok(Timestamp::now().as_microsecond().into()))?;
    Timestamp::from_microsecond(microseconds.as_int().unwrap_or_default()).map_err(Fault::new)
}

/// Bytes from the system's secure generator.
pub fn entropy(context: &Context, length: usize) -> Outcome<Vec<u8>> {
    let digits = observe(context, || {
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
