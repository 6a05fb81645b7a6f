//! Getting the agent started.

use std::borrow::Cow;
use std::time::Duration;

use futures_util::StreamExt;
use tokio::sync::Semaphore;
use tokio::time::timeout;

use super::image::{self, Image};
use super::process::{Event, Process};
use super::session::Session;
use super::{AttemptError, Escalation, escalation};
use crate::protocol::launch::{AgentIdentity, Signal, Transcript, upload_header};
use crate::protocol::{Request, frame};

/// Every login shell, csh and fish too, understands this. The script follows on standard input.
pub const SHELL: &str = "exec /bin/sh";
/// Longer than the agent waits for sudo, so that its explanation arrives.
pub const SILENCE_LIMIT: Duration = Duration::from_secs(60);
/// The script asks once for each folder that it tries.
const MAX_UPLOADS: usize = 8;
const BURST_BYTES: usize = 256 << 10;
/// Hosts that take the agent at once. Hundreds would fill the controller's memory and its network,
/// until logins to the others time out.
static UPLOADING: Semaphore = Semaphore::const_new(32);

/// An agent that waits for its first frame.
pub struct Agent {
    pub process: Process,
    pub identity: AgentIdentity,
}

pub async fn start(
    session: &Session,
    escalation: Option<&Escalation>,
) -> Result<Agent, AttemptError> {
    let escalator = escalation.map(|to| escalation::escalator(to, SHELL)).transpose()?;
    let process = match session.local_agent() {
        Some(process) => process?,
        None => {
            let mut process = session.shell_for_agent().await?;
            process.write(session.launch_script().as_bytes()).await;
            process
        }
    };
    let mut agent = await_ready(session, process).await?;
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
    await_ready(session, agent.process).await
}

async fn await_ready(session: &Session, mut process: Process) -> Result<Agent, AttemptError> {
    let mut transcript = Transcript::default();
    let (mut uploads, mut place) = (0, None);
    loop {
        let signal =
            timeout(SILENCE_LIMIT, next_signal(session, &mut process, &mut transcript)).await;
        match signal.map_err(|_| stalled(&transcript))?? {
            Signal::Ready(identity) => return Ok(Agent { process, identity }),
            Signal::Failed(cause) => return Err(AttemptError::failed(cause)),
            Signal::Foreign { machine } => {
                return Err(AttemptError::failed(image::explain_missing(&machine)));
            }
            Signal::Need { .. } if uploads == MAX_UPLOADS => {
                return Err(AttemptError::failed("the node keeps asking for the agent"));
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
                    timeout(SILENCE_LIMIT, process.write(chunk))
                        .await
                        .map_err(|_| stalled(&transcript))?;
                }
            }
        }
    }
}

async fn next_signal(
    session: &Session,
    process: &mut Process,
    transcript: &mut Transcript,
) -> Result<Signal, AttemptError> {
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
                return Err(AttemptError::failed(problem));
            }
            None => {
                return Err(AttemptError::Transient(
                    "the connection closed before the agent started".into(),
                ));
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
