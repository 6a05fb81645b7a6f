//! The program that runs on a node: takes jobs from the controller and runs their modules.

mod channel;
mod escalate;
mod isolated;
mod job;
mod lease;
mod outbox;
mod process;
mod server;
mod supervisor;
mod thread_pool;
mod worker;

use std::ffi::OsString;
use std::io::{self, Write};
use std::path::Path;
use std::process::ExitCode;

pub use process::pin_name_services;

use crate::protocol::AGENT_ARGUMENT;

/// Runs the agent with the arguments that follow the program's name.
pub fn main(arguments: Vec<OsString>) -> ExitCode {
    pin_name_services();
    // Both binaries take this argument, so a caller need not know which of them it starts.
    let arguments = arguments.strip_prefix(&[AGENT_ARGUMENT.into()]).unwrap_or(&arguments);
    let result = match arguments {
        [] => server::serve(),
        [role, record] if role == supervisor::ARGUMENT => supervisor::run(Path::new(record)),
        _ => Err(io::Error::other("this program is started by muster, not by hand")),
    };
    match result {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            let _ = writeln!(io::stderr(), "muster agent: {error}");
            ExitCode::FAILURE
        }
    }
}
