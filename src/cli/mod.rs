//! Flags to configuration, and wiring.

mod print;
mod sources;
mod vault;

use std::process::ExitCode;

/// The hidden first argument that makes this binary act as the agent, for local connections.
pub const AGENT_ARGUMENT: &str = "__agent";

pub fn main() -> ExitCode {
    let arguments: Vec<_> = std::env::args_os().collect();
    if arguments.get(1).is_some_and(|first| first == AGENT_ARGUMENT) {
        return crate::agent::main(arguments[2..].to_vec());
    }
    todo!()
}
