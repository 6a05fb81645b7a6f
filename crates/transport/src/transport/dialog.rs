//! The controller's own talk with sudo, su or doas, where no agent does it.

use futures_util::StreamExt;
use tokio::time::timeout;

use super::AttemptError;
use super::process::{Event, Process};
use super::session::Session;
use crate::protocol::escalation::{Dialog, DialogStep, Escalator, TIME_LIMIT};

/// What has arrived of the command's output.
#[derive(Default)]
pub struct Printed {
    pub stdout: Vec<u8>,
    pub stderr: Vec<u8>,
}

pub enum DialogError {
    NeedsTerminal(String),
    Other(AttemptError),
}

impl From<DialogError> for AttemptError {
    fn from(error: DialogError) -> Self {
        match error {
            DialogError::NeedsTerminal(refusal) => Self::failed(refusal),
            DialogError::Other(error) => error,
        }
    }
}

/// Answers the program's prompt, and returns once the command runs under it.
pub async fn enter(
    session: &Session,
    process: &mut Process,
    escalator: &Escalator,
) -> Result<Printed, DialogError> {
    let mut dialog = Dialog::new(escalator);
    let talked = timeout(TIME_LIMIT, talk(session, process, &mut dialog)).await;
    talked.unwrap_or_else(|_| Err(DialogError::Other(AttemptError::failed(dialog.timeout()))))
}

async fn talk(
    session: &Session,
    process: &mut Process,
    dialog: &mut Dialog<'_>,
) -> Result<Printed, DialogError> {
    let failed = |refusal| DialogError::Other(AttemptError::failed(refusal));
    let mut printed = Printed::default();
    loop {
        let (bytes, is_stdout) = match process.events.next().await {
            Some(Event::Stdout(bytes)) => (bytes, true),
            Some(Event::Stderr(bytes)) => (bytes, false),
            Some(Event::Exit(status)) => {
                let said = String::from_utf8_lossy(&printed.stderr);
                session.check_exit(status, said.trim()).map_err(DialogError::Other)?;
                if dialog.needs_terminal() {
                    return Err(DialogError::NeedsTerminal(dialog.failure()));
                }
                return Err(failed(dialog.failure()));
            }
            None => {
                let closed = AttemptError::Transient("the connection closed".into());
                return Err(DialogError::Other(closed));
            }
        };
        match dialog.feed(&bytes, is_stdout) {
            DialogStep::Entered(rest) => {
                if is_stdout { &mut printed.stdout } else { &mut printed.stderr }.extend(rest);
                return Ok(printed);
            }
            DialogStep::Type(password) => process.write(password.0.as_bytes()).await,
            DialogStep::Refused(refusal) => return Err(failed(refusal)),
            DialogStep::Wait if is_stdout => {}
            DialogStep::Wait => printed.stderr.extend(bytes),
        }
    }
}
