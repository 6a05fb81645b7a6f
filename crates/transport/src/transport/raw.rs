//! Running a command without the agent.

use futures_util::StreamExt;

use super::dialog::{self, Printed};
use super::process::Event;
use super::session::Session;
use super::{AttemptError, Escalation, RawOutput, escalation};
use crate::module::OUTPUT_LIMIT;

/// As in Ansible, the command has a terminal over SSH: both streams arrive as one, with CRLF.
pub async fn run(
    session: &Session,
    escalation: Option<&Escalation>,
    command: &str,
) -> Result<RawOutput, AttemptError> {
    let escalator = escalation.map(|to| escalation::escalator(to, command)).transpose()?;
    let wrapped = escalator.as_ref().map(|it| escalation::command_line(&it.command));
    let mut process = session.execute(wrapped.as_deref().unwrap_or(command), true).await?;
    let Printed { mut stdout, mut stderr } = match &escalator {
        Some(escalator) => dialog::enter(session, &mut process, escalator)
            .await
            .map_err(|error| never_again(error.into()))?,
        None => Printed::default(),
    };
    if !session.gives_terminals() {
        process.input = Box::pin(tokio::io::sink());
    }
    loop {
        let (bytes, stream) = match process.events.next().await {
            Some(Event::Stdout(bytes)) => (bytes, &mut stdout),
            Some(Event::Stderr(bytes)) => (bytes, &mut stderr),
            Some(Event::Exit(status)) => {
                session
                    .check_exit(status, String::from_utf8_lossy(&stderr).trim())
                    .map_err(never_again)?;
                return Ok(RawOutput { status, stdout, stderr });
            }
            None => {
                return Err(never_again(AttemptError::Transient("the connection closed".into())));
            }
        };
        stream.extend(bytes);
        if stream.len() > OUTPUT_LIMIT {
            let limit = OUTPUT_LIMIT >> 20;
            return Err(AttemptError::failed(format!("the command printed more than {limit} MiB")));
        }
    }
}

/// Nothing records a raw command on the node, so one that may have started is not tried again.
fn never_again(error: AttemptError) -> AttemptError {
    match error {
        AttemptError::Transient(cause) => {
            AttemptError::refused(format!("{cause}, so the raw command's outcome is unknown"))
        }
        other => other,
    }
}
