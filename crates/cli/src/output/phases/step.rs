//! One line of a phase: some tasks, how they went, and how long they took.

use std::collections::BTreeSet;
use std::time::Duration;

use crate::event::{Report, Status};
use crate::output::gather::{counted, some_of};
use crate::output::style::{Tone, clock};

/// A task that belongs to no step and changes nothing gets a line only if it takes this long.
const NOTICEABLE: Duration = Duration::from_secs(10);
pub const NODES_NAMED: usize = 3;

/// From the least to the most alarming.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Outcome {
    Skipped,
    Ok,
    Changed,
    /// The run goes on, and says later what that means.
    FailureIgnored,
    /// The run ended in the middle of it.
    CutShort,
}

pub struct Step {
    pub name: String,
    /// The playbook calls it a step; otherwise it is one task, under that task's name.
    pub is_declared: bool,
    pub started: Duration,
    outcome: Outcome,
    /// Those with that outcome, but for one that acted for all.
    nodes: BTreeSet<String>,
}

impl Step {
    pub fn new(name: String, is_declared: bool, started: Duration) -> Self {
        Self { name, is_declared, started, outcome: Outcome::Skipped, nodes: BTreeSet::new() }
    }

    pub fn add(&mut self, report: &Report, is_for_all: bool) {
        let outcome = match report.status {
            Status::Skipped => Outcome::Skipped,
            Status::Ok => Outcome::Ok,
            Status::Changed => Outcome::Changed,
            Status::Failed { .. } | Status::Unreachable { .. } => Outcome::FailureIgnored,
        };
        if outcome > self.outcome {
            self.outcome = outcome;
            self.nodes.clear();
        }
        if outcome == self.outcome && !is_for_all {
            self.nodes.insert(report.host.to_string());
        }
    }

    pub fn cut_short(&mut self) {
        self.outcome = Outcome::CutShort;
        self.nodes.clear();
    }

    /// `None` if it is not worth one. `known_nodes` is how many the heading has named.
    pub fn line(&self, now: Duration, known_nodes: usize) -> Option<(Tone, String)> {
        let took = now.saturating_sub(self.started);
        let is_notable = self.is_declared || took >= NOTICEABLE;
        let (tone, word) = match self.outcome {
            Outcome::Changed => (Tone::Changed, "changed"),
            Outcome::Ok if is_notable => (Tone::Ok, "ok"),
            Outcome::FailureIgnored if is_notable => (Tone::Failed, "failed"),
            Outcome::CutShort => (Tone::Failed, "stopped"),
            _ => return None,
        };
        let nodes = match self.nodes.len() {
            count if count == 0 || count == known_nodes => String::new(),
            count if count > NODES_NAMED && tone != Tone::Failed => {
                format!(" ({})", counted(count, "node"))
            }
            _ => format!(" ({})", some_of(&Vec::from_iter(&self.nodes), NODES_NAMED)),
        };
        Some((tone, format!("  {word:7} {:>5}  {}{nodes}", clock(took), self.name)))
    }
}
