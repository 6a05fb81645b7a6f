//! Getting the agent started.

use std::borrow::Cow;
use std::time::Duration;

use futures_util::StreamExt;
use tokio::sync::Semaphore;
use tokio::time::timeout;

use super::dialog::{self, DialogError};
use super::image::{self, Image};
use super::process::{Event, Process};
use super::session::Session;
use super::{AttemptError, Escalation, escalation};
use crate::protocol::launch::{AgentIdentity, Signal, Transcript, upload_header};
use crate::protocol::{Request, frame};

/// Every login shell, csh and fish too, understands this. The script follows on standard input.
pub const SHELL: &str = "exec /bin/sh";
/// On a terminal, a shell would prompt, and the terminal would change the bytes that pass.
const SHELL_ON_TERMINAL: &str = "exec /bin/sh +i 2>/dev/null";
const RAW_TERMINAL: &str = "stty raw -echo -iexten";
/// What a shell exits with when it finds a program and may not run it.
const NOT_EXECUTABLE: i32 = 126;
/// Longer than the agent waits for sudo, so that its explanation arrives.
pub const SILENCE_LIMIT: Duration = Duration::from_secs(60);
/// The script asks once for each folder that it tries.
const MAX_UPLOADS: usize = 8;
const BURST_BYTES: usize = 256 << 10;
const PACKET_BYTES: usize = 16 << 10;
/// Hosts that take the agent at once. Hundreds would fill the controller's memory and its network,
/// until logins to the others time out.
static UPLOADING: Semaphore = Semaphore::const_new(32);

/// An agent that waits for its first frame.
pub struct Agent {
    pub process: Process,
    pub identity: AgentIdentity,
}

enum LaunchError {
    /// The user has no folder for the agent, or may not run it.
    NotAllowed(String),
    Other(AttemptError),
}

impl From<AttemptError> for LaunchError {
    fn from(error: AttemptError) -> Self {
        Self::Other(error)
    }
}

impl From<LaunchError> for AttemptError {
    fn from(error: LaunchError) -> Self {
        match error {
            LaunchError::NotAllowed(cause) => Self::failed(cause),
            LaunchError::Other(error) => error,
        }
    }
}

pub async fn start(
    session: &Session,
    escalation: Option<&Escalation>,
) -> Result<Agent, AttemptError> {
    let escalator = escalation.map(|to| escalation::escalator(to, SHELL)).transpose()?;
    let first = match session.local_agent() {
        Some(process) => await_ready(session, process?).await,
        None => launch(session, session.shell_for_agent().await?).await,
    };
    let mut agent = match (first, escalation) {
        (Err(LaunchError::NotAllowed(_)), Some(to)) => return start_through(session, to).await,
        (Err(LaunchError::NotAllowed(cause)), None) if !session.is_user("root") => {
            return Err(AttemptError::failed(format!(
                "{cause}. With `become: true`, only the \
                become user has to run it"
            )));
        }
        (first, _) => first?,
    };
    let Some(escalator) = escalator else { return Ok(agent) };

    let script = if session.is_local() {
        image::script_for_own_program().await
    } else {
        Ok(session.launch_script())
    };
    let request = script
        .and_then(|script| frame::encode(&Request::Become(escalator), script.as_bytes()))
        .map_err(|error| AttemptError::failed(format!("cannot prepare become: {error}")))?;
    agent.process.write(&request).await;
    Ok(await_ready(session, agent.process).await?)
}

/// Starts the become user's agent with no agent of the login user's before it.
async fn start_through(session: &Session, to: &Escalation) -> Result<Agent, AttemptError> {
    let escalator = escalation::escalator(to, SHELL)?;
    if !(escalator.asks_on_terminal() && session.gives_terminals()) {
        let command = escalation::command_line(&escalator.command);
        let mut process = session.execute(&command, false).await?;
        match dialog::enter(session, &mut process, &escalator).await {
            Ok(_) => return Ok(launch(session, process).await?),
            Err(DialogError::NeedsTerminal(_)) if session.gives_terminals() => {}
            Err(error) => return Err(error.into()),
        }
    }
    let escalator = escalation::escalator(to, SHELL_ON_TERMINAL)?;
    let command = escalation::command_line(&escalator.command);
    let mut process = session.execute(&format!("{RAW_TERMINAL} && exec {command}"), true).await?;
    dialog::enter(session, &mut process, &escalator).await?;
    Ok(launch(session, process).await?)
}

async fn launch(session: &Session, mut shell: Process) -> Result<Agent, LaunchError> {
    shell.write(session.launch_script().as_bytes()).await;
    await_ready(session, shell).await
}

async fn await_ready(session: &Session, mut process: Process) -> Result<Agent, LaunchError> {
    let mut transcript = Transcript::default();
    let (mut uploads, mut place) = (0, None);
    loop {
        let signal =
            timeout(SILENCE_LIMIT, next_signal(session, &mut process, &mut transcript)).await;
        match signal.map_err(|_| stalled(&transcript))?? {
            Signal::Ready(identity) => return Ok(Agent { process, identity }),
            Signal::Failed(cause) => return Err(LaunchError::NotAllowed(cause)),
            Signal::Foreign { machine } => {
                return Err(AttemptError::failed(image::explain_missing(&machine)).into());
            }
            Signal::Need { .. } if uploads == MAX_UPLOADS => {
                return Err(AttemptError::failed("the node keeps asking for the agent").into());
            }
            Signal::Need { gzip, machine } => {
                uploads += 1;
                if place.is_none() {
                    place = Some(UPLOADING.acquire().await);
                }
                let content = content_for(&machine, gzip)?;
                tracing::debug!(bytes = content.len(), machine, "uploading the agent");
                process.write(upload_header(gzip, content.len() as u64).as_bytes()).await;
                for (index, chunk) in content.chunks(BURST_BYTES).enumerate() {
                    if let Some(backlog) = process.backlog.as_mut()
                        && index > 0
                    {
                        backlog.shrink().await;
                    }
                    timeout(SILENCE_LIMIT, write_by_packet(&mut process, chunk))
                        .await
                        .map_err(|_| stalled(&transcript))?;
                }
            }
        }
    }
}

/// An SSH connection keeps, for good, a buffer as large as the most that it was given at once.
async fn write_by_packet(process: &mut Process, bytes: &[u8]) {
    for packet in bytes.chunks(PACKET_BYTES) {
        process.write(packet).await;
        tokio::task::yield_now().await;
    }
}

async fn next_signal(
    session: &Session,
    process: &mut Process,
    transcript: &mut Transcript,
) -> Result<Signal, LaunchError> {
    loop {
        match process.events.next().await {
            Some(Event::Stdout(bytes)) => {
                if let Some(signal) = transcript.feed(&bytes) {
                    return Ok(signal);
                }
            }
            Some(Event::Stderr(bytes)) => transcript.keep_as_noise(&bytes),
            Some(Event::Exit(status)) => {
                let said = transcript.noise();
                session.check_exit(status, &said)?;
                let problem = format!("the agent did not start (exit status {status}): {said}");
                if status == NOT_EXECUTABLE {
                    return Err(LaunchError::NotAllowed(format!(
                        "{problem}. A policy such as fapolicyd's keeps this user from running it; \
                         see \"Hardened nodes\" in docs/connections.md"
                    )));
                }
                return Err(AttemptError::failed(problem).into());
            }
            None => {
                let problem = "the connection closed before the agent started";
                return Err(AttemptError::Transient(problem.into()).into());
            }
        }
    }
}

fn content_for(machine: &str, gzip: bool) -> Result<Cow<'static, [u8]>, AttemptError> {
    match Image::for_machine(machine) {
        None => Err(AttemptError::failed(image::explain_missing(machine))),
        Some(image) if gzip => Ok(image.gzipped.into()),
        Some(image) => {
            image.unpacked().map(Cow::from).map_err(|it| AttemptError::failed(it.to_string()))
        }
    }
}

fn stalled(transcript: &Transcript) -> AttemptError {
    let problem = format!("the agent did not start within {} s", SILENCE_LIMIT.as_secs());
    AttemptError::Transient(match transcript.noise().as_str() {
        "" => problem,
        said => format!("{problem}; the node said: {said}"),
    })
}
