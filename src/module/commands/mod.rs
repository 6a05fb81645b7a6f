//! Running commands.

pub mod command;
mod execution;
pub mod shell;
