//! What a playbook says of its own structure, so that a terminal can show phases instead of tasks.

use serde::{Deserialize, Serialize};

/// A task's place in the phases of its playbook.
#[derive(Clone, Default, PartialEq)]
pub struct Outline {
    pub phase: String,
    /// The nodes that are being worked on while the others wait.
    pub turn: Option<Turn>,
    /// Consecutive tasks of one step share a line.
    pub step: Option<String>,
    /// The task's name, without its role's.
    pub name: String,
    /// One host runs it on behalf of all.
    pub is_for_all: bool,
}

#[derive(Clone, PartialEq)]
pub struct Turn {
    pub nodes: Vec<String>,
    /// The places of the first and the last of them among all that have a turn, counted from 1.
    pub first: usize,
    pub last: usize,
    pub total: usize,
}

/// One fact of a run's summary. A later one with the same label replaces it.
#[derive(Clone, Serialize, Deserialize)]
pub struct SummaryEntry {
    pub label: String,
    pub lines: Vec<String>,
}
