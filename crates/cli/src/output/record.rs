//! Events as they are published and stored: one JSON object a line. `docs/output.md` describes it.

use std::collections::BTreeMap;
use std::fmt;

use serde::{Deserialize, Serialize};

use crate::diagnostic::Diagnostic;
use crate::event::{Counts, SummaryEntry};
use crate::value::{Map, Position};

/// Raised when a field goes or changes its meaning. New events and fields leave it as it is.
pub const VERSION: u32 = 1;

#[derive(Serialize, Deserialize)]
pub struct Entry {
    /// Seconds since 1970.
    pub time: f64,
    #[serde(flatten)]
    pub record: Record,
}

#[derive(Serialize, Deserialize)]
#[serde(tag = "event", rename_all = "snake_case")]
pub enum Record {
    RunStarted(Opening),
    PlayStarted {
        name: String,
    },
    NoHostsMatched,
    NoHostsLeft,
    TaskStarted(Task),
    Retrying {
        task: usize,
        host: String,
        retries_left: u64,
    },
    ItemFinished(Outcome),
    HostFinished(Outcome),
    Included {
        task: usize,
        what: String,
        hosts: Vec<String>,
    },
    Plan {
        lines: Vec<String>,
    },
    Summary {
        entries: Vec<SummaryEntry>,
    },
    Note {
        text: String,
    },
    Warning(Problem),
    Recap {
        hosts: BTreeMap<String, Counts>,
        /// From `set_stats`, by host, with those of the whole run under `_run`.
        #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
        custom: BTreeMap<String, Map>,
    },
    RunFinished {
        exit_code: u8,
        #[serde(skip_serializing_if = "Option::is_none")]
        error: Option<Problem>,
    },
    /// From a later muster.
    #[serde(other)]
    Unknown,
}

#[derive(Serialize, Deserialize)]
pub struct Opening {
    pub version: u32,
    pub muster: String,
    pub playbooks: Vec<String>,
    pub check_mode: bool,
    pub hosts: usize,
    pub forks: usize,
}

#[derive(Serialize, Deserialize)]
pub struct Task {
    /// Counts from 0, in the order in which tasks start.
    pub task: usize,
    pub name: String,
    pub module: String,
    pub source: Source,
    /// Outermost first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub included_from: Vec<Source>,
    #[serde(default, skip_serializing_if = "is_false")]
    pub handler: bool,
}

#[derive(Serialize, Deserialize)]
pub struct Outcome {
    pub task: usize,
    pub host: String,
    pub status: Status,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub delegate: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub item: Option<String>,
    #[serde(default, skip_serializing_if = "is_false")]
    pub ignored: bool,
    /// It failed inside a block that has a `rescue`.
    #[serde(default, skip_serializing_if = "is_false")]
    pub rescued: bool,
    /// Showing the result is what the task is for, as with `debug`.
    #[serde(default, skip_serializing_if = "is_false")]
    pub shown: bool,
    /// In seconds, for the whole task on this host.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub duration: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub result: Option<Map>,
    /// In the unified format.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub diff: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cause: Option<Problem>,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    Ok,
    Changed,
    Skipped,
    Failed,
    Unreachable,
}

#[derive(Serialize, Deserialize)]
pub struct Problem {
    pub message: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub source: Option<Source>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub hint: Option<String>,
}

#[derive(Serialize, Deserialize)]
pub struct Source {
    pub file: String,
    pub line: u32,
    pub column: u32,
}

fn is_false(flag: &bool) -> bool {
    !flag
}

impl fmt::Display for Source {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        Position::of_file(&self.file).at(self.line, 0).fmt(out)
    }
}

impl fmt::Display for Problem {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.source.iter().try_for_each(|source| write!(out, "{source}: "))?;
        out.write_str(&self.message)?;
        self.hint.iter().try_for_each(|hint| write!(out, " ({hint})"))
    }
}

impl From<&Position> for Source {
    fn from(position: &Position) -> Self {
        let file = position.file.to_string_lossy().into_owned();
        Self { file, line: position.line, column: position.column }
    }
}

impl From<&Diagnostic> for Problem {
    fn from(diagnostic: &Diagnostic) -> Self {
        let Diagnostic { message, position, hint, .. } = diagnostic.redacted();
        Self { message, source: position.as_ref().map(Source::from), hint }
    }
}
