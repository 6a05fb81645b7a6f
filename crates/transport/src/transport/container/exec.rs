//! Starting a program in a container, and telling the tool's failure from the program's.

use std::ffi::OsString;
use std::io::Write;
use std::sync::Arc;

use futures_util::stream::{self, StreamExt};
use parking_lot::Mutex;
use tempfile::NamedTempFile;
use tokio::process::Command;
use tokio::time::timeout;

use super::{Container, DockerSettings, Tool, kubeconfig};
use crate::protocol::launch::Transcript;
use crate::sys::error_text;
use crate::transport::AttemptError;
use crate::transport::bootstrap::{SHELL, SILENCE_LIMIT};
use crate::transport::process::{Event, Process};

/// The container's shell prints this first. No exit status can say whether the tool got that far:
/// kubectl fails with 1.
const ENTERED: &str = "muster-entered";
const WITH_PROC: &str = include_str!("with_proc.sh");
const CHROOT_CHECKS: &str = "\
[ -e /proc/self ] || { echo 'the chroot needs /proc mounted' >&2; exit 1; }
[ -c /dev/null ] || { echo 'the chroot needs /dev/null: mknod -m 666 dev/null c 1 3' >&2; exit 1; }";
/// What kubectl says when the API server or the kubelet may be back soon.
const OUTAGES: [&str; 4] = [
    "Unable to connect to the server",
    "was refused",
    "error dialing backend",
    "ServiceUnavailable",
];

/// The tool's command line, up to the program that it is to run.
pub struct Exec {
    container: Arc<Container>,
    arguments: Vec<OsString>,
    environment: Vec<(OsString, OsString)>,
    /// They hold what must not be on a command line.
    files: Mutex<Vec<NamedTempFile>>,
}

impl Exec {
    pub async fn open(container: &Arc<Container>) -> Result<Self, AttemptError> {
        let exec = Self::new(container)?;
        // A host whose session has opened is waited for when it is lost.
        if matches!(container.tool, Tool::Kubectl(_)) {
            let mut probe = exec.execute(":").await?;
            drop(probe.input);
            let _ = timeout(SILENCE_LIMIT, probe.events.by_ref().count()).await;
        }
        Ok(exec)
    }

    fn new(container: &Arc<Container>) -> Result<Self, AttemptError> {
        let Container { tool, name, user, .. } = &**container;
        if name.starts_with('-') {
            return Err(AttemptError::failed(format!("`{name}` would be taken for an option")));
        }
        let mut arguments: Vec<OsString> = container.arguments.iter().map(Into::into).collect();
        let (mut environment, mut files) = (Vec::new(), Vec::new());
        let as_user = user.iter().map(|user| format!("--user={user}").into());
        match tool {
            Tool::Chroot => arguments.push(name.into()),
            Tool::Podman => {
                // Podman watches for its detach keys even without a terminal.
                arguments.extend(["exec", "--interactive", "--detach-keys="].map(Into::into));
                arguments.extend(as_user.chain([name.into()]));
            }
            Tool::Docker(docker) => {
                arguments.extend(["exec", "--interactive"].map(Into::into));
                arguments.extend(docker.privileged.then(|| "--privileged".into()));
                arguments
                    .extend(docker.working_dir.iter().map(|it| format!("--workdir={it}").into()));
                if !docker.environment.is_empty() {
                    let file = environment_file(docker)?;
                    arguments.extend(["--env-file".into(), file.path().into()]);
                    files.push(file);
                }
                arguments.extend(as_user.chain([name.into()]));
            }
            Tool::Kubectl(kubectl) => {
                let access = kubeconfig::access(kubectl, &container.arguments)?;
                arguments.extend(access.arguments);
                arguments.extend(["exec", "--stdin", name].map(Into::into));
                arguments
                    .extend(kubectl.container.iter().map(|it| format!("--container={it}").into()));
                arguments.push("--".into());
                (environment, files) = (access.environment, access.files);
            }
        }
        Ok(Self { container: container.clone(), arguments, environment, files: files.into() })
    }

    /// The process may end before the last holder of the session has dropped it.
    pub fn close(&self) {
        self.files.lock().clear();
    }

    pub fn container(&self) -> &Container {
        &self.container
    }

    /// Runs a command in the container's shell.
    pub async fn execute(&self, script: &str) -> Result<Process, AttemptError> {
        self.enter(Command::new(&self.container.executable), script).await
    }

    /// A shell that takes the launch script.
    pub async fn shell_for_agent(&self) -> Result<Process, AttemptError> {
        let Container { tool: Tool::Chroot, name, executable, .. } = &*self.container else {
            return self.execute(SHELL).await;
        };
        let mut command = Command::new("/bin/sh");
        command.args(["-c", WITH_PROC, name, executable]);
        self.enter(command, &format!("{CHROOT_CHECKS}\n{SHELL}")).await
    }

    async fn enter(&self, mut command: Command, script: &str) -> Result<Process, AttemptError> {
        let Container { tool, executable, shell, .. } = &*self.container;
        // A second shell reads the script, so that a mistake in it is not taken for the tool's.
        let announced = format!(r#"echo {ENTERED}; exec "$0" -c "$1""#);
        command.args(&self.arguments).args([shell, "-c", &announced, shell, script]);
        command.envs(self.environment.iter().cloned());
        // The terminal's Ctrl-C must not reach it. In a chroot it is no client, but the work itself.
        command.process_group(0).kill_on_drop(*tool != Tool::Chroot);
        let process = Process::spawn(&mut command).map_err(|error| {
            AttemptError::refused(format!("cannot run {executable}: {}", error_text(&error)))
        })?;
        let mut said = Vec::new();
        match timeout(SILENCE_LIMIT, once_entered(process, &mut said)).await {
            Ok(Some(process)) => Ok(process),
            Ok(None) => Err(self.failure(&complaint(&said))),
            Err(_) => {
                let seconds = SILENCE_LIMIT.as_secs();
                Err(self.failure(&format!("no answer within {seconds} s {}", complaint(&said))))
            }
        }
    }

    fn failure(&self, said: &str) -> AttemptError {
        let Container { tool, executable, name, .. } = &*self.container;
        let problem = format!("{executable} cannot enter {name}: {}", said.trim_end());
        match tool {
            Tool::Kubectl(_) if OUTAGES.iter().any(|it| said.contains(it)) => {
                AttemptError::Transient(problem)
            }
            _ => AttemptError::refused(problem),
        }
    }

    /// Fails if the tool was killed, which leaves the command's own status unknown.
    pub fn check_exit(&self, status: i32) -> Result<(), AttemptError> {
        let Container { tool, executable, .. } = &*self.container;
        if status < 0 && *tool != Tool::Chroot {
            return Err(AttemptError::Transient(format!("{executable} got signal {}", -status)));
        }
        Ok(())
    }
}

/// The process with the events that are its command's; `None` if it ends without entering.
async fn once_entered(mut process: Process, said: &mut Vec<u8>) -> Option<Process> {
    let line = format!("{ENTERED}\n").into_bytes();
    // The streams race, so the command's standard error may come first.
    let (mut stdout, mut early) = (Vec::new(), Vec::new());
    loop {
        match process.events.next().await? {
            Event::Exit(_) => return None,
            Event::Stderr(bytes) => {
                said.extend(&bytes);
                early.push(Event::Stderr(bytes));
            }
            Event::Stdout(bytes) => {
                said.extend(&bytes);
                stdout.extend(bytes);
                if let Some(at) = stdout.windows(line.len()).position(|it| it == line) {
                    early.push(Event::Stdout(stdout.split_off(at + line.len())));
                    process.events = stream::iter(early).chain(process.events).boxed();
                    return Some(process);
                }
            }
        }
    }
}

/// On one line, and without kubectl's log of its retries, whose lines start like `E0131 `.
fn complaint(said: &[u8]) -> String {
    let is_log = |line: &&[u8]| matches!(line.get(..6), Some([b'E', day @ .., b' ']) if day.iter().all(u8::is_ascii_digit));
    let mut transcript = Transcript::default();
    let lines = said.split_inclusive(|byte| *byte == b'\n');
    lines.filter(|line| !is_log(line)).for_each(|line| transcript.keep_as_noise(line));
    transcript.noise()
}

fn environment_file(docker: &DockerSettings) -> Result<NamedTempFile, AttemptError> {
    let mut lines = String::new();
    for (name, value) in &docker.environment {
        let is_name =
            !name.is_empty() && !name.contains(|it: char| it.is_whitespace() || "=#".contains(it));
        if !is_name || value.0.contains(['\n', '\r']) {
            return Err(AttemptError::failed(format!(
                "ansible_docker_extra_env cannot pass `{name}`: it takes plain names, and values \
                 of one line; the `environment` keyword takes any"
            )));
        }
        lines += &format!("{name}={}\n", value.0);
    }
    private_file(&lines)
}

pub(super) fn private_file(content: &str) -> Result<NamedTempFile, AttemptError> {
    let file = tempfile::Builder::new().prefix("muster-").tempfile();
    file.and_then(|mut file| file.write_all(content.as_bytes()).map(|()| file)).map_err(|error| {
        AttemptError::failed(format!("cannot write a temporary file: {}", error_text(&error)))
    })
}
