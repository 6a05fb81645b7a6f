//! The messages that frames carry. `docs/connections.md` shows the order they come in.

use serde::{Deserialize, Serialize};

use super::escalation::Escalator;
use super::{Stream, frame};
use crate::value::Map;

/// The most file content in one frame.
pub const CHUNK_BYTES: usize = 128 << 10;
/// How many chunks a sender may be ahead of its receiver's credits.
pub const WINDOW_CHUNKS: usize = 24;

/// From the controller to the agent.
#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub enum Request {
    /// Instead of `Open`: start an agent as another user, and stand aside. The body is the launch
    /// script, and the answer is a line of text, as from that script.
    Become(Escalator),
    /// The first request. Each side gives the other up after a silence of `heartbeat_timeout_ms`.
    Open {
        #[serde(rename = "patience_ms")]
        heartbeat_timeout_ms: u64,
    },
    /// Starts a job, or joins it if it was started before. The body is the job as JSON, and then
    /// the content of its offers if they are small.
    Start {
        id: String,
        job_bytes: usize,
        earlier: Option<EarlierRequest>,
    },
    /// A chunk of the offers that the job wants.
    Data {
        id: String,
    },
    /// The offers are complete, or one could not be read.
    End {
        id: String,
        error: Option<String>,
    },
    /// Allows the job to send one more chunk.
    Credit {
        id: String,
    },
    /// The result has been collected, so the node may forget the job.
    Release {
        id: String,
    },
    /// Ends every job but the background ones.
    Cancel,
    Heartbeat,
    Close,
}

/// Where a job was sent before.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct EarlierRequest {
    /// The node's, the first time.
    pub boot_id: String,
    /// The agents that may still have the request in their input.
    pub agents: Vec<String>,
}

/// From the agent to the controller.
#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub enum Reply {
    /// Asks for the content of these offers, as one stream.
    Want {
        id: String,
        offers: Vec<usize>,
    },
    /// Allows the controller to send one more chunk.
    Credit {
        id: String,
    },
    /// A chunk of what the job sends back.
    Data {
        id: String,
    },
    /// Live output, which may have gaps. `offset` counts both streams.
    Output {
        id: String,
        stream: Stream,
        offset: u64,
    },
    /// The body is an [`Outcome`] as JSON.
    Done {
        id: String,
    },
    /// The jobs that `Cancel` found have ended.
    Cancelled,
    Heartbeat,
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub enum Outcome {
    /// The module's result, whether it succeeded or failed.
    Finished(Map),
    TimedOut,
    Cancelled,
    /// The job was sent, and then the node restarted.
    Rebooted,
    /// The job started, and its process died without leaving a result.
    Vanished,
    /// The agent could not do its own part.
    Broken(String),
}

const UNKNOWN: &str = "so its outcome is unknown; it was not run again";

impl Outcome {
    /// The body of a frame. A result that cannot travel becomes an outcome that says so.
    pub fn to_body(&self) -> Vec<u8> {
        let problem = match serde_json::to_vec(self) {
            Ok(body) if body.len() <= frame::MAX_BODY_BYTES => return body,
            Ok(_) => format!("it is larger than {} MiB", frame::MAX_BODY_BYTES >> 20),
            Err(error) => error.to_string(),
        };
        Self::Broken(format!("the task ran, but its result cannot be sent: {problem}")).to_body()
    }

    /// The module's result, or why there is none.
    pub fn into_result(self) -> Result<Map, String> {
        match self {
            Self::Finished(result) => Ok(result),
            Self::TimedOut => Err("Timeout exceeded".into()),
            Self::Cancelled => Err("the task was cancelled".into()),
            Self::Rebooted => Err(format!("the node rebooted during the task, {UNKNOWN}")),
            Self::Vanished => Err(format!("the task's process died on the node, {UNKNOWN}")),
            Self::Broken(problem) => Err(problem),
        }
    }

    /// Whether [`Outcome::into_result`] gave this message for a job that may have had its effect.
    /// The result of `async_status` has Ansible's keys, and so no other way to say that.
    pub fn tells_of_unknown(message: &str) -> bool {
        message.ends_with(UNKNOWN)
    }

    pub fn from_body(body: &[u8]) -> Self {
        serde_json::from_slice(body).unwrap_or_else(|error| {
            Self::Broken(format!("the task ran, but its result cannot be read: {error}"))
        })
    }
}
