//! The engine decides which host runs which task next. It takes plays that are already read, calls
//! an action or a module for each task, and reports what happens as events.
//!
//! # Terms
//!
//! - [`Run`]: one call of `muster run` or `muster exec`. It runs plays one after another.
//! - `Batch`: the hosts that go through a play together: all of them, or as many as `serial` says.
//! - `HostState`: whether a host of the batch is working, failed, unreachable or ended.
//! - `ExecutionPath`: the play, includes, blocks and handler flushes that led to a task.
//! - `Execution`: one task on one host.
//! - `Iteration`: one loop item of an execution; a task with no loop has one. The journal calls it
//!   a *step*.
//! - `RemoteHost`: the node as one attempt of an iteration sees it. `retries` makes more attempts.
//!
//! A batch walks the play's tree of blocks with a set of hosts (`steps.rs`). A failed host stays in
//! the set, and skips tasks until a `rescue` or an `always` takes it. An include splits the set by
//! what each host included. The `linear` strategy is one walk with all the hosts, and `free` is the
//! same walk once for each host.
//!
//! # Invariants
//!
//! - A host's state changes only through the transitions in `host_state.rs`.
//! - Under `linear`, variables are stored only when all hosts have finished the task
//!   (`outcomes.rs`). What one host sees of another therefore never depends on timing.
//! - A result becomes an event only through `Execution::report`, which applies `no_log`.
//! - Every attempt goes through `Iteration::replay_or_run`. A resume takes the same path as a first
//!   run, except that attempts which had ended get their results from the journal.
//! - A job's id is in the journal before the job is sent, and its node is told to forget the result
//!   only when the journal has that on the disk.
//!
//! # Example
//!
//! ```yaml
//! - { command: "touch {{ item }}", loop: [a, b], register: made }
//! ```
//!
//! On the hosts `web1` and `web2`, `Batch::task` starts two executions, which run at the same time.
//! Each runs two iterations in order (`looping.rs`). An iteration checks `when`, renders its
//! arguments and makes one attempt (`attempts.rs`), which sends one job to the node (`remote.rs`).
//! When both hosts have finished, `made` is stored for each and the recap is updated. If `b` failed
//! on `web2`, the batch calls `HostState::fail`, and only `web1` runs the next task.

mod arguments;
mod attempts;
mod background;
mod batch;
mod carried_notifications;
mod comparison;
mod connection;
mod consent;
mod container;
mod delegation;
mod description;
mod execution;
mod failed_task;
mod handlers;
mod host_lists;
mod host_state;
mod include;
mod inputs;
mod invalidation;
mod iteration;
mod job_cleanup;
mod lookahead;
mod loop_result;
mod looping;
mod meta;
mod outcomes;
mod outline;
mod play;
mod prompts;
mod registration;
mod remote;
mod replay;
mod results;
mod resume_barrier;
mod steps;
mod task;
mod threads;

use muster_base::{diagnostic, protocol, sys, value};
use muster_bundle as bundle;
use muster_modules as module;
use muster_playbook::{action, journal, playbook};
use muster_transport::{event, transport};
use muster_vars::{config, loader, template, vars};

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use futures_util::future::BoxFuture;
use futures_util::future::join_all;
use parking_lot::Mutex;
use tokio::sync::Semaphore;

pub use arguments::without_omitted;
pub use batch::Strategy;
pub use connection::ConnectionKind;

pub use play::RenderedPlay;

use self::background::BackgroundJobs;
use self::comparison::ResumeChanges;
use crate::bundle::Bundle;
use crate::diagnostic::{Diagnostic, Result};
use crate::event::{Event, Operator, Stats, TaskInfo};
use crate::journal::Journal;
use crate::journal::identity::{Key, Occurrences};
use crate::playbook::{Play, Project, TagFilter};
use crate::transport::{Connections, Secret, Target};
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
    /// The one task of `muster exec`, whose result is shown instead of being registered.
    pub is_ad_hoc: bool,
    /// Callback plugins listen, and expect each result's `invocation`.
    pub reports_invocation: bool,
    pub password: Option<Secret>,
    pub become_password: Option<Secret>,
    pub resume: ResumeOptions,
    /// From `--bundle`, verified.
    pub bundle: Option<Arc<Bundle>>,
}

/// The operator's decisions about what already ran.
#[derive(Default)]
pub struct ResumeOptions {
    pub accept_changes: bool,
    pub on_unknown: Option<OnUnknown>,
    /// The names of finished tasks that are to run again.
    pub rerun: Vec<String>,
    /// The names of finished tasks that stand, whatever differs.
    pub keep: Vec<String>,
    /// Hosts that are the machines that they were, whatever their address or machine id says.
    pub same_machine: Vec<String>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum OnUnknown {
    /// Run it again
    Rerun,
    /// Take it as done
    Skip,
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
    pub journal: Arc<Journal>,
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
    start_at_task: Mutex<Option<String>>,
    stepping: AtomicBool,
    /// This is a resume, and it has yet to ask anything new of a node.
    is_catching_up: AtomicBool,
    plays_started: Mutex<Occurrences>,
    /// The tasks that wait for a node, by step: each host, and what it runs.
    running: Mutex<HashMap<Key, (Text, Arc<TaskInfo>)>>,
    background_jobs: Mutex<BackgroundJobs>,
    resume_changes: Mutex<ResumeChanges>,
    /// Held while the operator is asked about a change.
    asking: tokio::sync::Mutex<()>,
    stop_reason: Mutex<Option<Diagnostic>>,
}

impl Run {
    pub fn new(
        project: Project,
        options: Options,
        operator: Operator,
        journal: Journal,
    ) -> Arc<Self> {
        let (invocation, operator) = (&options.invocation, Arc::new(operator));
        let journal = Arc::new(journal);
        sys::waiting::make_way_with(threads::make_way);
        project.variables.record_cached_facts(journal.step(
            Key::default().then("fact cache"),
            false,
            false,
        ));
        Arc::new(Self {
            is_catching_up: AtomicBool::new(journal.is_resumed()),
            journal,
            tags: options.tag_filter(),
            forks: Semaphore::new(invocation.forks.clamp(1, Semaphore::MAX_PERMITS)),
            start_at_task: Mutex::new(options.start_at_task.clone()),
            stepping: AtomicBool::new(options.step),
            plays_started: Mutex::default(),
            running: Mutex::default(),
            background_jobs: Mutex::default(),
            resume_changes: Mutex::default(),
            asking: Default::default(),
            stop_reason: Mutex::default(),
            connections: Connections::new(project.catalog.modules, operator.clone()),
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
    ///
    /// An `async fn` is compiled where it is awaited. The box keeps the engine's code in this crate.
    pub fn playbook(self: &Arc<Self>, plays: Vec<Play>) -> BoxFuture<'_, Result<Ending>> {
        Box::pin(self.plays(plays))
    }

    async fn plays(self: &Arc<Self>, plays: Vec<Play>) -> Result<Ending> {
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
                play::AfterPlay::NextPlay => {}
                play::AfterPlay::Stop => break,
                play::AfterPlay::TooManyFailed => {
                    too_many_failed = true;
                    break;
                }
            }
        }
        self.recap();
        // A variable that is missing from the environment may be why a task failed.
        let _ = self.confirm(Vec::new()).await;
        if let Some(reason) = self.stop_reason.lock().take() {
            return Err(reason);
        }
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

    pub fn project(&self) -> &Project {
        &self.project
    }

    /// The hosts that have failed or cannot be reached.
    pub fn lost_hosts(&self) -> BTreeSet<String> {
        let (failed, unreachable) = (self.failed.lock(), self.unreachable.lock());
        failed.union(&unreachable).map(Text::to_string).collect()
    }

    pub fn recap(&self) {
        self.operator.tell(&Event::Recap(&self.stats.lock()));
    }

    /// The title of each task that is running, with its hosts.
    pub fn running_tasks(&self) -> BTreeMap<String, BTreeSet<String>> {
        let mut tasks = BTreeMap::<_, BTreeSet<_>>::new();
        for (host, task) in self.running.lock().values() {
            tasks.entry(task.title.clone()).or_default().insert(host.to_string());
        }
        tasks
    }

    /// Logs in again at the next use. The agents that leave are told what they may forget.
    async fn reset_connection(&self, target: &Target) {
        self.journal.sync();
        self.connections.reset(target).await;
    }

    /// A task on this machine may commit a container, or pack or unmount a chroot. So the agents
    /// leave those first, and take their files along.
    async fn make_way_for(&self, target: &Target) {
        if target.is_controller() {
            let images = self.connections.idle_images();
            join_all(images.iter().map(|image| self.reset_connection(image))).await;
        }
    }

    /// The name given to `--start-at-task`, if no task had it.
    pub fn unmatched_start(&self) -> Option<String> {
        self.start_at_task.lock().clone()
    }
}
