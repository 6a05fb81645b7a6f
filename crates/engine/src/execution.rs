//! One task on one host.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use parking_lot::Mutex;

use super::batch::{Batch, HostIndex};
use super::include::Inclusion;
use super::iteration::{Finished, Iteration, StateUpdate};
use super::resume_barrier::BarrierHold;
use super::steps::ExecutionPath;
use crate::diagnostic::{Result, redaction};
use crate::event::{Detail, Event, Report, Status, TaskInfo};
use crate::journal::identity::Key;
use crate::journal::{InvocationNumber, Trigger};
use crate::playbook::{Located, Task};
use crate::template::{self, Renderer};
use crate::value::{Map, Text, Value};
use crate::vars::{Layer, PlayLayers, Stack};

const CENSORED: &str =
    "the output has been hidden due to the fact that 'no_log: true' was specified for this result";
pub const CENSORED_LABEL: &str = "(censored due to no_log)";

pub struct Execution {
    pub batch: Arc<Batch>,
    pub task: Arc<Task>,
    pub info: Arc<TaskInfo>,
    pub layers: Arc<PlayLayers>,
    pub host: Text,
    pub host_index: HostIndex,
    pub path: ExecutionPath,
    /// Identifies the task at this point of the run, on any host.
    pub task_key: Key,
    /// Identifies the task on this host.
    pub key: Key,
    /// One host runs it on behalf of the batch.
    pub for_all: bool,
    /// In a resume, holds up the hosts to which the task is new.
    pub barrier_hold: Mutex<Option<BarrierHold>>,
}

pub struct Outcome {
    pub status: Status,
    /// As `register` stores it. If nothing can read it, it has only `changed`.
    pub result: Value,
    pub projections: Option<Layer>,
    /// For a `rescue`, as in [`Finished`].
    pub invocation: Option<Value>,
    pub arguments: Option<Value>,
    pub updates: Vec<StateUpdate>,
    pub notifications: Vec<Text>,
    pub triggers: Vec<Trigger>,
    pub changed_in: Option<InvocationNumber>,
    pub inclusions: Vec<Inclusion>,
}

impl Execution {
    /// The host under whose name the journal keeps its steps. `None` if it runs once for all.
    pub fn owner(&self) -> Option<&Text> {
        if self.for_all { None } else { Some(&self.host) }
    }

    /// Whether its task has one of these names, with or without its role's.
    pub fn is_among(&self, names: &[String]) -> bool {
        let title = &self.info.title;
        names.iter().any(|name| title == name || title.ends_with(&format!(" : {name}")))
    }

    /// What made its handler due; nothing, if it is no part of one.
    pub fn triggers(&self) -> Vec<Trigger> {
        match (&self.path.triggers, self.for_all) {
            (None, _) => Vec::new(),
            (Some(by_host), true) => by_host.values().flatten().copied().collect(),
            (Some(by_host), false) => by_host.get(&self.host_index).cloned().unwrap_or_default(),
        }
    }

    pub fn stack(&self) -> Result<Stack> {
        self.batch.run.variables().stack(&self.layers, &self.task.context.layers, Some(&self.host))
    }

    pub async fn run(self) -> Result<Outcome> {
        let operator = &self.batch.run.operator;
        operator.tell(&Event::HostStarted { task: &self.info, host: &self.host });
        let stack = self.stack()?;
        let for_projections = (!self.task.register.projections.is_empty()).then(|| stack.clone());
        let mut finished = match &self.task.looping {
            None => Iteration::new(&self, stack, Key::default()).run().await,
            Some(looping) => self.run_loop(looping, stack).await,
        };
        let projections = for_projections.map(|stack| self.projections(&mut finished, &stack));
        self.report(&finished, |report| operator.tell(&Event::HostFinished(report)));
        let status = finished.status();
        let may_be_rescued = self.path.rescuable && status == Status::Failed { ignored: false };
        if self.task.register.name.is_none() && !may_be_rescued {
            finished.result = Map::new().with("changed", finished.result.flag("changed"));
        }
        Ok(Outcome {
            status,
            projections,
            result: finished.result.into(),
            invocation: finished.invocation,
            arguments: finished.arguments.filter(|_| !finished.no_log),
            updates: finished.updates,
            notifications: finished.notifications,
            triggers: finished.triggers,
            changed_in: finished.changed_in,
            inclusions: finished.inclusions,
        })
    }

    pub fn shows_invocation(&self) -> bool {
        self.batch.run.options.invocation.verbosity >= 3
    }

    /// The journal has no record of what touches no node, such as `set_fact`, which runs again.
    fn is_replayed(&self, finished: &Finished) -> bool {
        let is_catching_up = self.batch.run.is_catching_up.load(Ordering::Relaxed);
        finished.was_replayed || (is_catching_up && finished.status() == Status::Ok)
    }

    /// The one way from a result to the event stream, so that `no_log` holds for all who read it.
    pub fn report(&self, finished: &Finished, tell: impl FnOnce(&Report)) {
        let (censored_result, full_result);
        let mut report = Report {
            task: &self.info,
            host: &self.host,
            delegate: finished.delegate.as_ref(),
            status: finished.status(),
            result: &finished.result,
            is_censored: finished.no_log,
            is_replayed: self.is_replayed(finished),
            detail: finished.detail,
            diff: None,
            invocation: None,
            cause: finished.cause.as_ref(),
        };
        let is_wanted = self.batch.run.options.reports_invocation || self.shows_invocation();
        let invocation = finished.invocation.as_ref().filter(|_| is_wanted && !finished.no_log);
        let invocation = invocation.map(without_secrets);
        report.invocation = invocation.as_ref();
        if let Some(invocation) = invocation.as_ref().filter(|_| self.shows_invocation()) {
            full_result = finished.result.clone().with("invocation", invocation);
            report.result = &full_result;
        }
        // A replay decrypts no file, so nothing could tell whether its diff came from a vault.
        let diff_may_be_secret =
            finished.was_replayed && !self.batch.run.variables().loader.secrets().is_empty();
        if finished.no_log {
            censored_result = censored(&finished.result);
            report.result = &censored_result;
            report.cause = None;
            if report.detail == Detail::Always {
                report.detail = Detail::Ordinary;
            }
        } else if finished.shows_diff && !diff_may_be_secret {
            report.diff = finished.result.get("diff");
        }
        tell(&report);
    }
}

/// Without the passwords in its URLs, or anything from a vault.
fn without_secrets(value: &Value) -> Value {
    match value.as_str() {
        Some(text) => redaction::masked(text).into(),
        None => value.map_members(without_secrets),
    }
}

/// What is shown of a result under `no_log`.
fn censored(result: &Map) -> Map {
    let mut censored = Map::new().with("censored", CENSORED);
    for harmless in ["attempts", "changed", "retries"] {
        if let Some(value) = result.get(harmless) {
            censored.insert(harmless, value);
        }
    }
    censored
}

/// Reads a keyword that may be absent.
pub fn if_written<T>(
    keyword: &Option<Located>,
    read: fn(&Located, &Renderer) -> Result<Option<T>>,
    renderer: &Renderer,
) -> Result<Option<T>> {
    keyword.as_ref().map_or(Ok(None), |value| read(value, renderer))
}

pub fn all_hold(conditions: &[Located], renderer: &Renderer) -> template::Result<bool> {
    for condition in conditions {
        if !condition.holds(renderer)? {
            return Ok(false);
        }
    }
    Ok(true)
}
