//! What the controller and the agent say to each other.

pub mod escalation;
pub mod frame;
pub mod launch;
mod message;

use serde::{Deserialize, Serialize};

pub use message::{CHUNK_BYTES, EarlierRequest, Outcome, Reply, Request, WINDOW_CHUNKS};

use crate::value::Map;

/// The hidden first argument that makes the `muster` binary act as the agent.
pub const AGENT_ARGUMENT: &str = "__agent";

/// One run of one module.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Job {
    /// Starting an id twice starts it once, so ids differ between hosts and runs. Safe as a file
    /// name.
    pub id: String,
    /// The module's short name in the registry.
    pub module: String,
    pub args: Map,
    pub check_mode: bool,
    pub diff: bool,
    /// Added to the environment of every program that the module starts.
    pub environment: Vec<(String, String)>,
    /// Seconds after which the node ends the job's process tree.
    pub timeout: Option<u64>,
    /// `async` with `poll: 0`: answer at once, and keep the result for `async_status`.
    pub background: bool,
    /// Where the user wants temporary files, if they said.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub remote_tmp: Option<String>,
    /// `ansible_python_interpreter`, if the user set it and the module has a use for it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub python: Option<String>,
    /// The dialect, as `[2, 18]`.
    #[serde(default)]
    pub ansible_version: [u8; 2],
    /// Files that the module may ask for, by index. The transport fills this in.
    pub offers: Vec<Offer>,
}

/// A file on the controller, described so that the node can tell whether it needs the content.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Offer {
    pub size: u64,
    /// In hexadecimal; the digest that Ansible's results call `checksum`.
    pub sha1: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Stream {
    Stdout,
    Stderr,
}

/// A password. It has no `Display`, and its `Debug` hides it.
#[derive(Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Secret(pub String);

impl std::fmt::Debug for Secret {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        out.write_str("<secret>")
    }
}
