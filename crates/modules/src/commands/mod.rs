//! Running commands.

pub mod command;
mod execution;
pub mod script;
pub mod shell;
