//! What a journal says, version 2. `docs/resuming.md` describes the files around it.
//!
//! Version 1 lacks some kinds of record, and the fields that are optional or have a default.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::inputs::Inputs;
use super::lossless::LosslessValue;
use crate::journal::identity::{Fingerprint, Key};

/// A step is one item of one task on one host.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Record {
    /// Comes first, and again with each resume.
    Invoked {
        nonce: Key,
        invocation: Invocation,
    },
    /// Comes before the first `Begun` of the task.
    Task {
        task: Key,
        about: TaskDescription,
    },
    /// A template asked the clock, chance or a lookup.
    Observed {
        step: Key,
        question: Key,
        /// A digest of the call's keyword arguments.
        options: Option<Key>,
        answer: LosslessValue,
    },
    /// A large answer, which any number of later records of this invocation refer to.
    Answer {
        number: u64,
        answer: LosslessValue,
    },
    /// As `Observed`, with the number of an `Answer`.
    ObservedAnswer {
        step: Key,
        question: Key,
        options: Key,
        number: u64,
    },
    /// The step is about to have an effect. `host` is `None` if it runs once for all.
    Begun {
        step: Key,
        host: Option<String>,
        task: Key,
        arguments: Fingerprint,
        /// `None` if it touches no node.
        inputs: Option<Box<Inputs>>,
    },
    /// Written before a job leaves.
    Sent {
        step: Key,
        dispatch: Dispatch,
    },
    Ended {
        step: Key,
        attempt: u64,
        ending: Ending,
        sources: Vec<Source>,
    },
    /// The attempt is to be made again, with new job ids.
    Repeated {
        step: Key,
        attempt: u64,
    },
    /// The steps are to run from their start, with new job ids.
    #[serde(rename = "voided")]
    Invalidated {
        steps: Vec<Key>,
        /// What a resume says before it runs steps again that had not failed.
        announcement: Option<String>,
    },
    /// The step is to manage its file again, with the answers that its templates got before.
    Reapplied {
        step: Key,
    },
    /// The step stopped its host with an unknown outcome, so the operator must decide.
    #[serde(rename = "doubted")]
    OutcomeUnknown {
        step: Key,
    },
    /// The block's steps were invalidated. The handlers that they notified are still due.
    Restarted {
        block: Key,
        host: String,
        /// Version 1 has this in place of an announcement.
        place: Option<String>,
        /// Version 1 does not say which tasks made them.
        #[serde(default)]
        notifications: Vec<String>,
        #[serde(default)]
        notifiers: Vec<(Key, String)>,
    },
    /// The operator agreed to go on in spite of this change.
    Accepted {
        change: Key,
    },
    /// A template read this variable of the controller's environment.
    Environment {
        name: String,
        value: Option<String>,
    },
    /// An agent answered with a machine id that is new for its address.
    Machine {
        /// As [`Inputs::machine`] gives it.
        machine: String,
        id: String,
        /// It changed between two invocations, so the steps so far ran on another machine.
        is_replacement: bool,
    },
}

/// What each `--extra-vars` that names a pipe gave, by its place among them.
pub type PipedVariables = BTreeMap<usize, Vec<u8>>;

/// How muster was called.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Invocation {
    pub arguments: Vec<OsString>,
    pub folder: OsString,
    /// Ansible's and muster's own settings.
    pub environment: Vec<(String, String)>,
    /// A digest of each variable. Their values are not kept, since most do not concern the run.
    pub whole_environment: Option<Fingerprint>,
    #[serde(default)]
    pub piped_variables: PipedVariables,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct TaskDescription {
    pub title: String,
    pub file: String,
    pub line: u32,
    /// A digest of its module and of each keyword, as they were written.
    pub written: Fingerprint,
}

impl TaskDescription {
    pub fn cited(&self) -> String {
        format!("'{}' ({}:{})", self.title, self.file, self.line)
    }
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Dispatch {
    Job {
        id: String,
        /// The node's boot id.
        boot: String,
        /// In seconds since 1970.
        time: u64,
        background: bool,
        agent: Option<String>,
        /// A digest of the address and the user that it went to.
        spool: Option<Key>,
    },
    /// Nothing on the node records a raw command.
    Raw,
}

/// What an attempt came to, before `changed_when`, `failed_when` and `until` judged it.
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Ending {
    Result(LosslessValue),
    TimedOut,
    Invalid(String),
    Failed(String),
    Unreachable(String),
    Unknown { message: String, unreachable: bool },
}

/// A file or folder of the user's that an attempt read.
#[derive(Clone, Serialize, Deserialize)]
pub struct Source {
    pub path: PathBuf,
    pub digest: Key,
}
