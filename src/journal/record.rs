//! What a journal says, version 1. `docs/resuming.md` describes the files around it.

use std::ffi::OsString;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::exact::Exact;
use crate::identity::{Fingerprint, Key};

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
        about: TaskNote,
    },
    /// A template asked the clock, chance or a lookup.
    Observed {
        step: Key,
        question: Key,
        answer: Exact,
    },
    /// The step is about to have an effect. `host` is `None` if it runs once for all.
    Begun {
        step: Key,
        host: Option<String>,
        task: Key,
        arguments: Fingerprint,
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
    /// The attempt is to be made afresh, with new job ids.
    Repeated {
        step: Key,
        attempt: u64,
    },
    /// The steps are to run from their start, with new job ids.
    Voided {
        steps: Vec<Key>,
    },
    /// The step stopped its host with an unknown outcome, so the operator must decide.
    Doubted {
        step: Key,
    },
    /// The block's steps were voided. The handlers that they notified are still due.
    Restarted {
        block: Key,
        host: String,
        place: String,
        notifications: Vec<String>,
    },
    /// The operator agreed to go on in spite of this change.
    Accepted {
        change: Key,
    },
}

/// How muster was called.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Invocation {
    pub arguments: Vec<OsString>,
    pub folder: OsString,
    pub environment: Vec<(String, String)>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct TaskNote {
    pub title: String,
    pub file: String,
    pub line: u32,
    /// Of its module and keywords as they were written.
    pub written: Fingerprint,
}

impl TaskNote {
    pub fn cited(&self) -> String {
        format!("'{}' ({}:{})", self.title, self.file, self.line)
    }
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Dispatch {
    /// `boot` is the node's boot id, and `time` is in seconds since 1970.
    Job { id: String, boot: String, time: u64, background: bool },
    /// Nothing on the node records a raw command.
    Raw,
}

/// What an attempt came to, before `changed_when`, `failed_when` and `until` judged it.
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Ending {
    Result(Exact),
    TimedOut,
    Invalid(String),
    Failed(String),
    Unreachable(String),
    Unknown { message: String, unreachable: bool },
}

/// A file of the user's that an attempt read.
#[derive(Clone, Serialize, Deserialize)]
pub struct Source {
    pub path: PathBuf,
    pub digest: Key,
}
