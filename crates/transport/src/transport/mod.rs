//! Connections to nodes: SSH, local and containers, become, and getting the agent started.

mod bootstrap;
mod connections;
mod container;
mod credits;
mod dialog;
mod escalation;
mod exchange;
mod host;
mod image;
mod link;
mod openssh;
mod part;
mod payload;
mod process;
mod raw;
mod releases;
mod session;
mod slot;
mod ssh;

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

pub use self::image::{Image, provide_agents};
pub use connections::Connections;
pub use container::{Container, DockerSettings, Kubeconfig, KubectlSettings, Tool};
pub use escalation::become_method;
pub use part::FilePart;
pub use payload::Described;
pub use releases::Receipt;

use crate::protocol::EarlierRequest;
pub use crate::protocol::Secret;
use crate::protocol::launch::AgentIdentity;

/// Where a job runs, and as whom. Targets that differ only in `escalation` share one connection.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Target {
    pub endpoint: Endpoint,
    /// Entered from this machine, so the endpoint is `Local`.
    pub container: Option<Arc<Container>>,
    pub escalation: Option<Escalation>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Endpoint {
    /// This machine; jobs run in `folder`.
    Local { folder: PathBuf },
    /// The built-in SSH client.
    Ssh(SshSettings),
    /// The system's `ssh` program.
    OpenSsh(SshSettings),
}

impl Target {
    /// Whether jobs run on this machine itself.
    pub fn is_controller(&self) -> bool {
        matches!(self.endpoint, Endpoint::Local { .. }) && self.container.is_none()
    }

    /// Where the settings say that the machine is.
    pub fn address(&self) -> String {
        match self.endpoint.ssh() {
            Some(SshSettings { host, port: None | Some(22), .. }) => host.clone(),
            Some(SshSettings { host, port: Some(port), .. }) => format!("{host} port {port}"),
            None => self.container.as_ref().map_or_else(|| CONTROLLER.into(), |it| it.address()),
        }
    }

    /// As whom jobs run, if the settings say.
    pub fn user(&self) -> Option<&str> {
        let login = || match &self.container {
            Some(container) => container.user.as_deref(),
            None => self.endpoint.ssh()?.user.as_deref(),
        };
        self.escalation.as_ref().map(|to| to.user.as_str()).or_else(login)
    }

    fn becoming(&self, escalation: Option<Escalation>) -> Self {
        Self { endpoint: self.endpoint.clone(), container: self.container.clone(), escalation }
    }
}

/// The address of a local connection.
pub const CONTROLLER: &str = "the controller";

impl Endpoint {
    pub fn ssh(&self) -> Option<&SshSettings> {
        match self {
            Self::Ssh(settings) | Self::OpenSsh(settings) => Some(settings),
            Self::Local { .. } => None,
        }
    }
}

/// `None` leaves a setting to `arguments` and the user's SSH configuration.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct SshSettings {
    pub host: String,
    pub port: Option<u16>,
    pub user: Option<String>,
    pub password: Option<Secret>,
    pub private_key_file: Option<PathBuf>,
    /// A key as its text, which is tried before any file.
    pub private_key: Option<Secret>,
    pub private_key_passphrase: Option<Secret>,
    pub host_key_checking: bool,
    pub timeout: Duration,
    pub retries: u32,
    pub executable: String,
    /// `ssh_args`, `ssh_common_args` and `ssh_extra_args` in that order, each still to be split.
    pub arguments: Vec<String>,
    /// `remote_tmp`, if the user set it.
    pub remote_tmp: Option<String>,
}

/// Ansible's `become`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Escalation {
    pub method: String,
    pub user: String,
    pub password: Option<Secret>,
    pub executable: Option<String>,
    pub flags: Option<String>,
    /// Where to start the method's program.
    pub folder: Option<String>,
    /// It is done even for the user who logs in.
    pub allows_same_user: bool,
}

#[derive(Clone, Debug, thiserror::Error)]
pub enum Error {
    /// The host cannot be reached or logged in to.
    #[error("{0}")]
    Unreachable(String),
    /// The host answered, but the job could not be run: become was refused, say.
    #[error("{0}")]
    Failed(String),
    /// The job passed its `timeout`, and its process tree has been ended.
    #[error("timed out")]
    TimedOut,
    /// The job may or may not have had its effect. A reboot makes its host `unreachable`.
    #[error("{message}")]
    Unknown { message: String, unreachable: bool },
    #[error("the task was cancelled")]
    Cancelled,
}

/// A failure, and whether it is worth another try.
#[derive(Clone, Debug)]
enum AttemptError {
    /// The network or the node may recover.
    Transient(String),
    Permanent(Error),
}

impl AttemptError {
    fn refused(message: impl Into<String>) -> Self {
        Self::Permanent(Error::Unreachable(message.into()))
    }

    fn failed(message: impl Into<String>) -> Self {
        Self::Permanent(Error::Failed(message.into()))
    }

    /// Says in which step the host could not be reached.
    fn during(self, step: impl std::fmt::Display) -> Self {
        match self {
            Self::Transient(cause) => Self::Transient(format!("{step}: {cause}")),
            Self::Permanent(Error::Unreachable(cause)) => Self::refused(format!("{step}: {cause}")),
            Self::Permanent(_) => self,
        }
    }
}

/// Content that a job may ask for. Each file is hashed once a run, however many hosts take it.
#[derive(Clone, Debug)]
pub enum Payload {
    File(PathBuf),
    Part(FilePart),
    Bytes(Arc<[u8]>),
}

/// What travels beside a job.
#[derive(Default)]
pub struct Attachments {
    /// Become the job's offers, in order.
    pub payloads: Vec<Payload>,
    /// Takes what the module sends back, as `fetch` does.
    pub download: Option<std::fs::File>,
    /// What else of the payloads decides the job's effect, such as their names.
    pub listing: crate::value::Value,
    /// The payloads, if they have been read and hashed already.
    pub described: Option<Described>,
    /// If an earlier process sent this job.
    pub earlier: Option<EarlierRequest>,
}

/// News of a job that is still running.
pub enum Progress<'a> {
    /// The result has arrived. The node keeps its copy until the receipt is released.
    Collected(Receipt),
    Output(&'a [u8]),
    Transfer {
        sent: u64,
        total: u64,
    },
}

/// Follows one job.
#[derive(Clone, Copy)]
pub struct Watcher<'a> {
    /// Called each time that the job is about to go to an agent. An error keeps it from going.
    pub before_sending: &'a (dyn Fn(&AgentIdentity) -> Result<(), Error> + Sync),
    pub progress: &'a (dyn Fn(Progress<'_>) + Sync),
}

impl Watcher<'_> {
    pub const NONE: Self = Self { before_sending: &|_| Ok(()), progress: &|_| {} };
}

pub struct RawOutput {
    pub status: i32,
    pub stdout: Vec<u8>,
    pub stderr: Vec<u8>,
}
