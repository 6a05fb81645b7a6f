//! Who runs what next. A run is plays; a play is batches of hosts; a batch walks its steps with the
//! hosts that are still in it; a task is one execution per host, of one turn per loop item.

mod arguments;
mod attempts;
mod batch;
mod connection;
mod execution;
mod handlers;
mod include;
mod meta;
mod play;
mod prompts;
mod remote;
mod route;
mod steps;
mod task;
mod turn;

use std::collections::HashSet;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize};

use parking_lot::Mutex;
use tokio::sync::Semaphore;

pub use play::Resolution;

use crate::diagnostic::Result;
use crate::event::{Event, Stats};
use crate::operator::Operator;
use crate::playbook::{Play, Project, TagFilter};
use crate::transport::{Connections, Secret};
use crate::value::Text;
use crate::vars::Variables;
use crate::vars::magic::Invocation;

/// Hosts that work at once unless `forks` is set. A host costs a connection here, not a process.
pub const DEFAULT_FORKS: usize = 500;

#[derive(Default)]
pub struct Options {
    pub invocation: Invocation,
    pub start_at_task: Option<String>,
    pub step: bool,
    pub password: Option<Secret>,
    pub become_password: Option<Secret>,
}

impl Options {
    pub fn tag_filter(&self) -> TagFilter {
        TagFilter { only: self.invocation.tags.clone(), skip: self.invocation.skip_tags.clone() }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ending {
    Succeeded,
    HostsFailed,
    HostsUnreachable,
    Interrupted,
}

pub struct Run {
    /// Makes this run's job ids differ from any other's.
    id: String,
    project: Project,
    options: Options,
    tags: TagFilter,
    pub operator: Arc<Operator>,
    pub connections: Connections,
    forks: Semaphore,
    stats: Mutex<Stats>,
    /// Hosts that take no part in later plays.
    failed: Mutex<HashSet<Text>>,
    unreachable: Mutex<HashSet<Text>>,
    /// Set until `--start-at-task` has found its task.
    seeking: Mutex<Option<String>>,
    stepping: AtomicBool,
    plays_started: AtomicUsize,
}

impl Run {
    pub fn new(project: Project, options: Options, operator: Operator) -> Arc<Self> {
        let (invocation, operator) = (&options.invocation, Arc::new(operator));
        Arc::new(Self {
            id: unique_id(),
            tags: options.tag_filter(),
            forks: Semaphore::new(invocation.forks.clamp(1, Semaphore::MAX_PERMITS)),
            seeking: Mutex::new(options.start_at_task.clone()),
            stepping: AtomicBool::new(options.step),
            plays_started: AtomicUsize::new(0),
            connections: Connections::new(operator.clone()),
            stats: Mutex::default(),
            failed: Mutex::default(),
            unreachable: Mutex::default(),
            project,
            options,
            operator,
        })
    }

    fn variables(&self) -> &Arc<Variables> {
        &self.project.variables
    }

    /// Runs one playbook's plays, and ends with the recap.
    pub async fn playbook(self: &Arc<Self>, plays: Vec<Play>) -> Result<Ending> {
        if let Some(first) = plays.first() {
            self.operator.tell(&Event::Aside(&format!(
                "{} plays in {}",
                plays.len(),
                first.position.file.display()
            )));
        }
        let mut too_many_failed = false;
        for play in plays {
            match self.play(Arc::new(play)).await? {
                play::After::NextPlay => {}
                play::After::Stop => break,
                play::After::TooManyFailed => {
                    too_many_failed = true;
                    break;
                }
            }
        }
        self.recap();
        Ok(if self.operator.has_interrupted() {
            Ending::Interrupted
        } else if !too_many_failed && !self.unreachable.lock().is_empty() {
            Ending::HostsUnreachable
        } else if too_many_failed || !self.failed.lock().is_empty() {
            Ending::HostsFailed
        } else {
            Ending::Succeeded
        })
    }

    pub fn recap(&self) {
        self.operator.tell(&Event::Recap(&self.stats.lock()));
    }

    /// The name given to `--start-at-task`, if no task had it.
    pub fn unmatched_start(&self) -> Option<String> {
        self.seeking.lock().clone()
    }
}

fn unique_id() -> String {
    let now = std::time::UNIX_EPOCH.elapsed().unwrap_or_default().as_nanos();
    format!("{now:x}-{:016x}", getrandom::u64().unwrap_or(std::process::id().into()))
}
