//! Everything that a template reads from outside its variables passes through here.

use std::collections::BTreeSet;
use std::path::Path;

use jiff::Timestamp;
use parking_lot::Mutex;

use super::context::{Context, Dependency};
use super::error::{Fault, Outcome};
use super::python::{Args, Data};
use crate::value::{Map, Value, bytes};

/// Keeps the answers from outside, and gives them back in order when a run is resumed.
pub trait ReplayLog: Send + Sync {
    fn recall(&self, question: &Value, options: &Value) -> Option<Value>;
    fn record(&self, question: &Value, options: &Value, answer: &Value);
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
    observe_call(context, topic, &Args { positional: terms.to_vec(), keyword: Vec::new() }, ask)
}

/// As [`observe`], for a call with options.
pub fn observe_call(
    context: &Context,
    topic: &str,
    args: &Args,
    ask: impl FnOnce() -> Outcome<Value>,
) -> Outcome<Value> {
    context.depend_on(Dependency::External);
    recall_or_ask(context, topic, args, ask)
}

/// As [`observe_call`], for a caller that itself says what the result depends on.
pub fn recall_or_ask(
    context: &Context,
    topic: &str,
    args: &Args,
    ask: impl FnOnce() -> Outcome<Value>,
) -> Outcome<Value> {
    // The context has no log while this closure runs, so what `ask` itself observes is not
    // recorded. That is right, because a replay does not call `ask`.
    context.with_replay_log(|replay_log| {
        let Some(replay_log) = replay_log else { return ask() };
        let (question, options) = question(topic, args);
        match replay_log.recall(&question, &options) {
            Some(answer) => Ok(answer),
            None => ask().inspect(|answer| replay_log.record(&question, &options, answer)),
        }
    })
}

/// For an answer that depends on the variables as well as on a file. It is worked out in every
/// invocation, and the recorded one serves only if the file is gone or broken.
pub fn observe_rendering(
    context: &Context,
    topic: &str,
    args: &Args,
    render: impl FnOnce() -> Outcome<Value>,
) -> Outcome<Value> {
    context.depend_on(Dependency::External);
    // A journal of version 1 has nothing of what the rendering itself observed, so its answer
    // stands.
    let recorded = context.with_replay_log(|replay_log| {
        let (question, options) = question(topic, args);
        replay_log?.recall(&question, &options)
    });
    if let Some(answer) = recorded {
        return Ok(answer);
    }
    match render() {
        Err(fault) if fault.is_undefined() => Err(fault),
        rendered => {
            let recorded = observe_call(context, "rendering", args, || rendered.clone());
            rendered.or(recorded)
        }
    }
}

fn question(topic: &str, args: &Args) -> (Value, Value) {
    let value = |data: &Data| data.to_value().unwrap_or_default();
    let options: Map = args.keyword.iter().map(|(name, data)| (name, value(data))).collect();
    ([topic.into()].into_iter().chain(args.positional.iter().map(value)).collect(), options.into())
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
    let value = std::env::var_os(name).map(|value| bytes::to_text(value.into_encoded_bytes()));
    let reads = &mut *ENVIRONMENT_READS.lock();
    if reads.names.insert(name.into()) {
        reads.untaken.push((name.into(), value.clone()));
    }
    value
}

/// The variables that [`environment`] has given for the first time since the last call.
pub fn take_environment_reads() -> Vec<(String, Option<String>)> {
    std::mem::take(&mut ENVIRONMENT_READS.lock().untaken)
}

/// The environment is the process's, and inventories read it before there is a run.
static ENVIRONMENT_READS: Mutex<EnvironmentReads> =
    Mutex::new(EnvironmentReads { names: BTreeSet::new(), untaken: Vec::new() });

struct EnvironmentReads {
    names: BTreeSet<String>,
    untaken: Vec<(String, Option<String>)>,
}
