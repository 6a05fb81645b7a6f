//! The program that runs on a node: takes jobs from the controller and runs their modules.

use std::ffi::OsString;
use std::process::ExitCode;

/// Runs the agent with the arguments that follow the program's name.
pub fn main(_arguments: Vec<OsString>) -> ExitCode {
    todo!()
}
