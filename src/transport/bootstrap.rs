//! Getting the agent started.

use futures_util::StreamExt;

use super::Error;
use super::process::{Event, Process};
use crate::protocol::READY;

/// An agent that waits for its first frame.
pub struct Agent {
    pub process: Process,
    pub boot_id: String,
}

pub async fn await_ready(mut process: Process) -> Result<Agent, Error> {
    let mut text = String::new();
    while let Some(event) = process.events.next().await {
        if let Event::Stdout(bytes) | Event::Stderr(bytes) = event {
            text += &String::from_utf8_lossy(&bytes);
        }
        if let Some((boot_id, _)) = text.split_once(READY).and_then(|it| it.1.split_once('\n')) {
            return Ok(Agent { process, boot_id: boot_id.to_owned() });
        }
    }
    Err(Error::Failed(format!("the agent did not start: {}", text.trim())))
}
