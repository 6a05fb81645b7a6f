//! A way to start programs on a host.

use std::path::PathBuf;

use tokio::process::Command;

use super::bootstrap::{self, Agent};
use super::process::Process;
use super::{Endpoint, Error};
use crate::protocol::AGENT_ARGUMENT;

pub enum Session {
    Local { folder: PathBuf },
}

impl Session {
    pub async fn open(endpoint: &Endpoint) -> Result<Self, Error> {
        match endpoint {
            Endpoint::Local { folder } => Ok(Self::Local { folder: folder.clone() }),
            _ => todo!(),
        }
    }

    pub async fn start_agent(&self) -> Result<Agent, Error> {
        let Self::Local { folder } = self;
        let mut command = Command::new("/proc/self/exe");
        command.arg0("muster-agent").arg(AGENT_ARGUMENT).current_dir(folder);
        let process = Process::spawn(&mut command).map_err(|error| {
            Error::Failed(format!("cannot start the agent in {}: {error}", folder.display()))
        })?;
        bootstrap::await_ready(process).await
    }
}
