//! Running a command without the agent.

use futures_util::StreamExt;

use super::process::Event;
use super::session::Session;
use super::{AttemptError, Escalation, RawOutput, escalation};
use crate::module::OUTPUT_LIMIT;
use crate::protocol::escalation::{Dialog, DialogStep};

/// As in Ansible, the command has a terminal over SSH: both streams arrive as one, with CRLF.
pub async fn run(
    session: &Session,
    escalation: Option<&Escalation>,
    command: &str,
) -> Result<RawOutput, AttemptError> {
    let escalator = escalation.map(|to| escalation::escalator(to, command)).transpose()?;
    let wrapped = escalator.as_ref().map(|it| escalation::command_line(&it.command));
    let mut process = session.execute(wrapped.as_deref().unwrap_or(command), true).await?;
    let mut dialog = escalator.as_ref().map(Dialog::new);
    let (mut stdout, mut stderr) = (Vec::new(), Vec::new());
    loop {
        if dialog.is_none() && !session.gives_terminals() {
            process.input = Box::pin(tokio::io::sink());
        }
        let (bytes, is_stdout) = match process.events.next().await {
            Some(Event::Stdout(bytes)) => (bytes, true),
            Some(Event::Stderr(bytes)) => (bytes, false),
            Some(Event::Exit(status)) => {
                session
                    .check_exit(status, String::from_utf8_lossy(&stderr).trim())
                    .map_err(never_again)?;
                return match dialog {
                    Some(dialog) => Err(AttemptError::failed(dialog.failure())),
                    None => Ok(RawOutput { status, stdout, stderr }),
                };
            }
            None => {
                return Err(never_again(AttemptError::Transient("the connection closed".into())));
            }
        };
        let shown = match dialog.as_mut().map(|dialog| dialog.feed(&bytes, is_stdout)) {
            None => bytes,
            Some(DialogStep::Entered(rest)) => {
                dialog = None;
                rest
            }
            Some(DialogStep::Type(password)) => {
                process.write(password.0.as_bytes()).await;
                continue;
            }
            Some(DialogStep::Refused(refusal)) => return Err(AttemptError::failed(refusal)),
            Some(DialogStep::Wait) if is_stdout => continue,
            Some(DialogStep::Wait) => bytes,
        };
        let stream = if is_stdout { &mut stdout } else { &mut stderr };
        stream.extend(shown);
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
