//! The one stream of what happens in a run. Results in it are already redacted.

mod operator;
mod outline;

pub use operator::Operator;
pub use outline::{Outline, SummaryEntry, Turn};

use std::collections::BTreeMap;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::diagnostic::Diagnostic;
use crate::value::{Map, Position, Text, Value};

/// The exit code of a run that a signal stopped.
pub const INTERRUPTED: u8 = 99;

pub trait Sink: Send + Sync {
    fn event(&self, event: &Event);
}

/// Gives a task or a play in the detail that Python's plugins want, and few runs need.
pub type Describe<'a> = dyn Fn() -> Map + Send + Sync + 'a;

pub enum Event<'a> {
    RunStarted {
        playbooks: &'a [String],
        check_mode: bool,
        forks: usize,
        hosts: usize,
    },
    PlayStarted {
        name: &'a str,
        describe: &'a Describe<'a>,
    },
    NoHostsMatched,
    NoHostsLeft,
    TaskStarted {
        task: &'a TaskInfo,
        hosts: usize,
    },
    /// A handler is about to run for the host.
    Notified {
        describe: &'a Describe<'a>,
        host: &'a Text,
    },
    HostStarted {
        task: &'a TaskInfo,
        host: &'a Text,
    },
    Output {
        host: &'a Text,
        bytes: &'a [u8],
    },
    Transfer {
        host: &'a Text,
        done: u64,
        total: u64,
    },
    /// What the host has just begun will be ended after this long.
    TimeLimit {
        host: &'a Text,
        limit: Duration,
    },
    Retrying {
        report: &'a Report<'a>,
        retries_left: u64,
        delay: Duration,
    },
    ItemFinished {
        report: &'a Report<'a>,
        label: &'a str,
    },
    HostFinished(&'a Report<'a>),
    Included {
        task: &'a TaskInfo,
        what: &'a str,
        hosts: &'a [Text],
        label: Option<&'a str>,
    },
    /// From `muster_plan`: what the run is about to do.
    Plan(&'a [String]),
    /// From `muster_summary`: what the run has done.
    Summary(&'a [SummaryEntry]),
    Note(&'a str),
    /// A note for `-vv`.
    Aside(&'a str),
    /// A sign of life from a task with `async`, for a log that would otherwise fall silent.
    Poll(&'a str),
    Warning(&'a Diagnostic),
    /// The terminal belongs to a prompt while this is true.
    Prompting(bool),
    /// At the end of each playbook, with the counts of the whole run so far.
    Recap(&'a Stats),
    RunFinished {
        exit_code: u8,
        /// What stopped the run, if no task's failure did.
        error: Option<&'a Diagnostic>,
    },
}

pub struct TaskInfo {
    /// Unique in the run, and the same when the same playbook takes the same course again.
    pub id: String,
    pub title: String,
    /// Without its collection if it is native; else as it was written.
    pub module: String,
    pub position: Position,
    /// The imports and includes that led to the task, outermost first.
    pub included_from: Vec<Position>,
    pub is_handler: bool,
    /// A `rescue` takes the hosts that fail it.
    pub has_rescue: bool,
    pub runs_a_command: bool,
    /// Its result is a message to show, as that of `debug` is.
    pub is_message: bool,
    /// `None` unless its playbook is divided into phases.
    pub outline: Option<Outline>,
    pub describe: Box<Describe<'static>>,
}

pub struct Report<'a> {
    pub task: &'a TaskInfo,
    pub host: &'a Text,
    pub delegate: Option<&'a Text>,
    pub status: Status,
    pub result: &'a Map,
    /// The task has `no_log`, so `result` is only a notice of that.
    pub is_censored: bool,
    /// In a resume: an earlier invocation has reported this already.
    pub is_replayed: bool,
    pub detail: Detail,
    /// How files change, if the task was to show that.
    pub diff: Option<&'a Value>,
    /// The module's arguments, if anything that listens wants them.
    pub invocation: Option<&'a Value>,
    /// What the user wrote that made the task fail, if that is the cause.
    pub cause: Option<&'a Diagnostic>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Status {
    Ok,
    Changed,
    Skipped,
    Failed { ignored: bool },
    Unreachable { ignored: bool },
}

impl Status {
    pub fn is_failure(self) -> bool {
        matches!(self, Self::Failed { .. } | Self::Unreachable { .. })
    }
}

/// How much of a result is worth showing.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Detail {
    /// With `-v`, or when it failed.
    #[default]
    Ordinary,
    /// Always: showing it is what the task is for.
    Always,
    /// Only when it failed, as with facts.
    Bulky,
    /// Nothing: its items, or the inclusion that follows, speak for it.
    Redundant,
}

#[derive(Clone, Default)]
pub struct Stats {
    pub hosts: BTreeMap<String, Counts>,
    /// From `set_stats`, by host; `None` holds those of the whole run.
    pub custom: BTreeMap<Option<String>, Map>,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Counts {
    pub ok: u64,
    pub changed: u64,
    pub unreachable: u64,
    pub failed: u64,
    pub skipped: u64,
    pub rescued: u64,
    pub ignored: u64,
}

impl Counts {
    /// In the recap's order.
    pub fn named(&self) -> [(&'static str, u64); 7] {
        [
            ("ok", self.ok),
            ("changed", self.changed),
            ("unreachable", self.unreachable),
            ("failed", self.failed),
            ("skipped", self.skipped),
            ("rescued", self.rescued),
            ("ignored", self.ignored),
        ]
    }

    pub fn has_failure(&self) -> bool {
        self.failed > 0 || self.unreachable > 0
    }
}

impl Stats {
    pub fn of(&mut self, host: &str) -> &mut Counts {
        self.hosts.entry(host.to_owned()).or_default()
    }
}
