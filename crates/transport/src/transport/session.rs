//! A way to start programs on a host.

use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use tokio::process::Command;

use super::bootstrap::SHELL;
use super::container::Exec;
use super::image::{self, OWN_PROGRAM};
use super::openssh::OpenSsh;
use super::process::Process;
use super::ssh::{Client, Dialer};
use super::{AttemptError, Endpoint, Target};
use crate::protocol::AGENT_ARGUMENT;
use crate::sys::{accounts, error_text};

pub struct Session {
    carrier: Carrier,
    /// Who we are on the host, if that is known.
    user: Option<String>,
    remote_tmp: Option<String>,
    abandoned: AtomicBool,
}

enum Carrier {
    Local { folder: PathBuf },
    Ssh(Client),
    OpenSsh(OpenSsh),
    Container(Exec),
}

impl Session {
    pub async fn open(
        target: &Target,
        dialer: &Dialer,
        heartbeat_timeout: Duration,
    ) -> Result<Self, AttemptError> {
        let (user, carrier, remote_tmp) = match (&target.endpoint, &target.container) {
            (_, Some(container)) => {
                let carrier = Carrier::Container(Exec::open(container).await?);
                (container.user.clone(), carrier, container.remote_tmp.clone())
            }
            (Endpoint::Local { folder }, None) => {
                let user = accounts::current_user().map(|user| user.name);
                (user, Carrier::Local { folder: folder.clone() }, None)
            }
            (Endpoint::Ssh(settings), None) => {
                let client = Box::pin(dialer.connect(settings, heartbeat_timeout)).await?;
                (Some(client.user().to_owned()), Carrier::Ssh(client), settings.remote_tmp.clone())
            }
            (Endpoint::OpenSsh(settings), None) => {
                let program = OpenSsh::new(settings, heartbeat_timeout)?;
                (program.user().await, Carrier::OpenSsh(program), settings.remote_tmp.clone())
            }
        };
        Ok(Self { carrier, user, remote_tmp, abandoned: AtomicBool::new(false) })
    }

    pub fn is_local(&self) -> bool {
        matches!(self.carrier, Carrier::Local { .. })
    }

    /// The system's ssh connects only when it has something to run.
    pub fn logs_in_at_once(&self) -> bool {
        !matches!(self.carrier, Carrier::OpenSsh(_))
    }

    pub fn gives_terminals(&self) -> bool {
        matches!(self.carrier, Carrier::Ssh(_) | Carrier::OpenSsh(_))
    }

    pub fn is_user(&self, name: &str) -> bool {
        self.user.as_deref() == Some(name)
    }

    pub fn launch_script(&self) -> String {
        let removes_agent =
            matches!(&self.carrier, Carrier::Container(it) if it.container().may_become_image());
        image::script(self.remote_tmp.as_deref(), removes_agent)
    }

    pub fn is_usable(&self) -> bool {
        let closed = matches!(&self.carrier, Carrier::Ssh(client) if client.is_closed());
        !closed && !self.abandoned.load(Ordering::Relaxed)
    }

    /// The connection seems dead, though nothing has closed it.
    pub fn abandon(&self) {
        self.abandoned.store(true, Ordering::Relaxed);
    }

    /// On this machine, the running program is its own agent.
    pub fn local_agent(&self) -> Option<Result<Process, AttemptError>> {
        let Carrier::Local { folder } = &self.carrier else { return None };
        Some(spawn_in(folder, Command::new(OWN_PROGRAM).arg0("muster-agent").arg(AGENT_ARGUMENT)))
    }

    /// A shell that takes the launch script.
    pub async fn shell_for_agent(&self) -> Result<Process, AttemptError> {
        match &self.carrier {
            Carrier::Container(exec) => exec.shell_for_agent().await,
            _ => self.execute(SHELL, false).await,
        }
    }

    /// Runs a command in the login shell. Only SSH can give it a terminal.
    pub async fn execute(&self, command: &str, terminal: bool) -> Result<Process, AttemptError> {
        match &self.carrier {
            Carrier::Local { folder } => {
                spawn_in(folder, Command::new("/bin/sh").args(["-c", command]))
            }
            Carrier::Ssh(client) => client.execute(command, terminal).await,
            Carrier::OpenSsh(program) => program.execute(command, terminal),
            Carrier::Container(exec) => exec.execute(command).await,
        }
    }

    /// Fails if an exit status is the connection's rather than the command's.
    pub fn check_exit(&self, status: i32, said: &str) -> Result<(), AttemptError> {
        match &self.carrier {
            Carrier::OpenSsh(program) => program.check_exit(status, said),
            Carrier::Container(exec) => exec.check_exit(status),
            _ => Ok(()),
        }
    }

    pub async fn close(&self) {
        match &self.carrier {
            Carrier::Local { .. } => {}
            Carrier::Container(exec) => exec.close(),
            Carrier::Ssh(client) => client.close().await,
            Carrier::OpenSsh(program) => program.close().await,
        }
    }
}

/// The program gets its own process group, which the terminal's Ctrl-C does not reach.
fn spawn_in(folder: &Path, command: &mut Command) -> Result<Process, AttemptError> {
    Process::spawn(command.current_dir(folder).process_group(0)).map_err(|error| {
        let (folder, cause) = (folder.display(), error_text(&error));
        AttemptError::failed(format!("cannot start a program in {folder}: {cause}"))
    })
}
