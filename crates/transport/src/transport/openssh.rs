//! The system's `ssh` program as the carrier, for what only it can do: Kerberos, hardware keys.

use std::process::Stdio;
use std::time::Duration;

use tempfile::TempDir;
use tokio::process::Command;

use super::process::Process;
use super::ssh::command_line;
use super::{AttemptError, SshSettings};
use crate::sys::{error_text, private_folder};

/// What `ssh` exits with when the failure is its own.
const SSH_FAILED: i32 = 255;
const REFUSALS: [&str; 4] = [
    "Permission denied",
    "Host key verification failed",
    "Too many authentication",
    "command-line",
];
const SOCKET: &str = "master";

pub struct OpenSsh {
    executable: String,
    options: Vec<String>,
    host: String,
    /// Holds the socket through which this host's agents share one connection.
    folder: TempDir,
}

impl OpenSsh {
    pub fn new(settings: &SshSettings, heartbeat_timeout: Duration) -> Result<Self, AttemptError> {
        if settings.private_key.is_some() {
            return Err(AttemptError::failed(
                "the `openssh` connection cannot pass a key as text; use the `ssh` connection",
            ));
        }
        if settings.password.is_some() {
            let problem =
                "the `openssh` connection cannot pass a password; use the `ssh` connection";
            return Err(AttemptError::failed(problem));
        }
        let folder = private_folder().map_err(|error| {
            AttemptError::failed(format!("cannot make a temporary folder: {error}"))
        })?;
        let socket = folder.path().join(SOCKET).to_string_lossy().replace('%', "%%");
        let defaults = [
            "ControlMaster=auto".to_owned(),
            "ControlPersist=30".to_owned(),
            format!("ControlPath=\"{socket}\""),
            format!("ServerAliveInterval={}", heartbeat_timeout.as_secs().div_ceil(3)),
            "PreferredAuthentications=gssapi-with-mic,gssapi-keyex,hostbased,publickey".to_owned(),
        ];
        let mut options = command_line(settings)?;
        options.extend(defaults.into_iter().flat_map(|option| ["-o".to_owned(), option]));
        Ok(Self {
            executable: settings.executable.clone(),
            options,
            host: settings.host.clone(),
            folder,
        })
    }

    fn command(&self, flags: &[&str]) -> Command {
        let mut command = Command::new(&self.executable);
        command.args(&self.options).args(flags).args(["--", &self.host]);
        command
    }

    pub async fn user(&self) -> Option<String> {
        let settings = self.command(&["-T", "-G"]).stdin(Stdio::null()).output().await.ok()?.stdout;
        String::from_utf8(settings)
            .ok()?
            .lines()
            .find_map(|it| Some(it.strip_prefix("user ")?.into()))
    }

    pub fn execute(&self, command: &str, terminal: bool) -> Result<Process, AttemptError> {
        let flags = [if terminal { "-tt" } else { "-T" }, "-e", "none"];
        Process::spawn(self.command(&flags).arg(command).kill_on_drop(true)).map_err(|error| {
            AttemptError::refused(format!("cannot run {}: {}", self.executable, error_text(&error)))
        })
    }

    pub fn check_exit(&self, status: i32, said: &str) -> Result<(), AttemptError> {
        let problem = format!("{} failed to reach {}: {said}", self.executable, self.host);
        match status {
            SSH_FAILED if REFUSALS.iter().any(|it| said.contains(it)) => {
                Err(AttemptError::refused(problem))
            }
            SSH_FAILED | ..0 => Err(AttemptError::Transient(problem)),
            _ => Ok(()),
        }
    }

    /// A master at a path of the user's choosing is theirs to keep.
    pub async fn close(&self) {
        if self.folder.path().join(SOCKET).exists() {
            let _ = self.command(&["-O", "exit"]).stdin(Stdio::null()).output().await;
        }
    }
}
