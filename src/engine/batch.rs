//! The hosts that go through a play together, and the state of each.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;

use indexmap::IndexMap;
use parking_lot::{Mutex, MutexGuard};
use tokio::sync::Semaphore;

use super::Run;
use super::handlers::Handlers;
use super::play::AfterPlay;
use crate::config::short_name;
use crate::diagnostic::{Diagnostic, Result};
use crate::journal::Trigger;
use crate::playbook::{Play, RolesAndHandlers, Task};
use crate::value::{Map, Position, Text, Value};
use crate::vars::{Layer, PlayLayers};

/// The index of a host in [`Batch::hosts`].
pub type HostIndex = usize;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Strategy {
    /// Every host finishes a task before any starts the next.
    Linear,
    Free,
    /// As free, but a host keeps its fork until it has finished the play.
    HostPinned,
}

impl Strategy {
    pub fn named(name: &str) -> Result<Self> {
        // Mitogen's strategies change only how modules reach the node.
        match short_name(name).trim_start_matches("mitogen_") {
            "linear" => Ok(Self::Linear),
            "free" => Ok(Self::Free),
            "host_pinned" => Ok(Self::HostPinned),
            _ => Err(Diagnostic::new(format!("the strategy '{name}' is not supported"))
                .hint("muster has linear, free and host_pinned, and runs no strategy plugins")),
        }
    }
}

#[derive(Clone, Copy)]
pub struct PlayOptions {
    pub strategy: Strategy,
    pub gather_facts: Option<bool>,
    pub force_handlers: bool,
    pub max_fail_percentage: Option<f64>,
}

/// A failure that is unwinding: the host skips tasks until a `rescue` or `always` takes it.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Failure {
    #[default]
    None,
    Once,
    /// When a `run_once` task fails, Ansible fails the other hosts twice: they also skip the next
    /// section of the block that holds the task.
    Twice,
}

#[derive(Default)]
pub struct HostState {
    pub failure: Failure,
    pub unreachable: bool,
    /// Runs nothing more in this play.
    pub ended: bool,
    /// Skips the rest of the role that it is in.
    pub leaving_role: bool,
    /// Left out of `ansible_play_hosts`.
    removed: bool,
    /// Counts towards `max_fail_percentage`.
    pub lost: bool,
    pub notifications: IndexMap<Text, Vec<Trigger>>,
    /// The handlers that are due, by index.
    pub due: BTreeMap<usize, Vec<Trigger>>,
    pub roles_begun: HashSet<Text>,
    pub roles_done: HashSet<Text>,
}

impl HostState {
    pub fn is_present(&self) -> bool {
        !self.ended && !self.unreachable
    }

    pub fn is_working(&self) -> bool {
        self.is_present() && self.failure == Failure::None
    }
}

pub struct BatchState {
    pub host_states: Vec<HostState>,
    /// Those of all the play's batches, in inventory order whatever the play's.
    all_hosts: Vec<Text>,
    pub handlers: Handlers,
    roles: RolesAndHandlers,
    /// Rebuilt when a host leaves or returns, or a role is included.
    layers: Option<Arc<PlayLayers>>,
    pub too_many_failed: bool,
    pub play_ended: bool,
    /// Counts `clear_host_errors`, so that an `always` section can tell that its failure is gone.
    pub errors_cleared: u32,
    /// For `throttle`, which must hold across hosts that do not move in step.
    throttles: HashMap<Position, Arc<Semaphore>>,
}

impl BatchState {
    pub fn fail(&mut self, host_index: HostIndex, failure: Failure) {
        self.host_states[host_index].failure = failure;
        self.set_removed(host_index, true);
    }

    pub fn end(&mut self, host_index: HostIndex) {
        self.host_states[host_index].ended = true;
        self.set_removed(host_index, true);
    }

    /// Ansible lists a host that `add_host` made among the play's, though it runs none of its
    /// tasks.
    pub fn list_host(&mut self, host: &Text) {
        if !self.all_hosts.contains(host) {
            self.all_hosts.push(host.clone());
            self.layers = None;
        }
    }

    pub fn set_removed(&mut self, host_index: HostIndex, removed: bool) {
        self.host_states[host_index].removed = removed;
        self.layers = None;
    }
}

pub struct Batch {
    pub run: Arc<Run>,
    pub play: Arc<Play>,
    pub options: PlayOptions,
    pub hosts: Vec<Text>,
    own_layers: PlayLayers,
    /// How many of the hosts had failed or were unreachable before the batch began.
    out_before: usize,
    state: Mutex<BatchState>,
}

impl Batch {
    pub fn new(
        run: &Arc<Run>,
        play: &Arc<Play>,
        own_layers: PlayLayers,
        options: PlayOptions,
        hosts: &[Text],
        all_hosts: &[Text],
    ) -> Arc<Self> {
        let host_state = |host| {
            let (failed, unreachable) =
                (run.failed.lock().contains(host), run.unreachable.lock().contains(host));
            let failure = if failed { Failure::Once } else { Failure::None };
            HostState {
                failure,
                unreachable,
                ended: failed,
                removed: failed || unreachable,
                ..HostState::default()
            }
        };
        let host_states: Vec<_> = hosts.iter().map(host_state).collect();
        Arc::new(Self {
            run: run.clone(),
            play: play.clone(),
            hosts: hosts.to_vec(),
            out_before: host_states.iter().filter(|host_state| host_state.removed).count(),
            state: Mutex::new(BatchState {
                host_states,
                all_hosts: all_hosts.to_vec(),
                handlers: Handlers::default(),
                roles: RolesAndHandlers::default(),
                layers: None,
                too_many_failed: false,
                play_ended: false,
                errors_cleared: 0,
                throttles: HashMap::new(),
            }),
            options,
            own_layers,
        })
    }

    pub fn state(&self) -> MutexGuard<'_, BatchState> {
        self.state.lock()
    }

    pub fn host_indices(&self) -> Vec<HostIndex> {
        (0..self.hosts.len()).collect()
    }

    pub fn names(&self, host_indices: &[HostIndex]) -> Vec<Text> {
        host_indices.iter().map(|&host_index| self.hosts[host_index].clone()).collect()
    }

    /// Those of `host_indices` whose state passes the test; none once the batch has been stopped.
    pub fn hosts_where(
        &self,
        host_indices: &[HostIndex],
        test: impl Fn(&HostState) -> bool,
    ) -> Vec<HostIndex> {
        let state = self.state();
        if state.too_many_failed || self.run.operator.has_interrupted() {
            return Vec::new();
        }
        host_indices
            .iter()
            .copied()
            .filter(|&host_index| test(&state.host_states[host_index]))
            .collect()
    }

    /// Those of `host_indices` that are to run the task.
    pub fn runners(
        &self,
        host_indices: &[HostIndex],
        task: &Task,
        in_flush: bool,
    ) -> Vec<HostIndex> {
        let once_only = task.context.role().filter(|role| !role.allow_duplicates && !in_flush);
        self.hosts_where(host_indices, |host_state| {
            host_state.is_working()
                && !host_state.leaving_role
                && !once_only.is_some_and(|role| host_state.roles_done.contains(&role.identity))
        })
    }

    /// Makes roles and handlers that were just read part of the play.
    pub fn absorb(&self, found: &RolesAndHandlers) {
        if !found.roles.is_empty() {
            let mut state = self.state();
            state.roles.roles.extend_from_slice(&found.roles);
            state.layers = None;
        }
        if !found.handlers.is_empty() {
            let layers = self.layers();
            self.state().handlers.add(&found.handlers, &layers, self.run.variables());
        }
    }

    /// The play's variables as they now are.
    pub fn layers(&self) -> Arc<PlayLayers> {
        let mut state = self.state();
        if let Some(layers) = &state.layers {
            return layers.clone();
        }
        let mut layers = self.own_layers.clone();
        state.roles.add_to(&mut layers);
        layers.magic.push(Arc::new(self.host_lists(&state)));
        state.layers.insert(Arc::new(layers)).clone()
    }

    fn host_lists(&self, state: &BatchState) -> Layer {
        let in_this_batch: HashMap<_, _> = self.hosts.iter().zip(&state.host_states).collect();
        let (failed, unreachable) = (self.run.failed.lock(), self.run.unreachable.lock());
        let remains = |host: &&Text| match in_this_batch.get(host) {
            Some(host_state) => !host_state.removed,
            None => !failed.contains(*host) && !unreachable.contains(*host),
        };
        let in_batch: Value = self.hosts.iter().filter(remains).collect();
        let lists = Map::new()
            .with("ansible_play_hosts_all", state.all_hosts.iter().collect::<Value>())
            .with("ansible_play_hosts", state.all_hosts.iter().filter(remains).collect::<Value>())
            .with(
                "ansible_failed_hosts",
                self.hosts.iter().filter(|host| in_this_batch[host].lost).collect::<Value>(),
            )
            .with("ansible_current_hosts", &in_batch)
            .with("ansible_play_batch", &in_batch)
            .with("play_hosts", in_batch);
        Layer::from_map(&lists, None)
    }

    pub fn throttle(&self, task: &Task, width: usize) -> Arc<Semaphore> {
        let new = || Arc::new(Semaphore::new(width.min(Semaphore::MAX_PERMITS)));
        match self.options.strategy {
            Strategy::Linear => new(),
            _ => self.state().throttles.entry(task.position.clone()).or_insert_with(new).clone(),
        }
    }

    /// Records the failed hosts for later plays. `None` means that the play goes on.
    pub fn conclude(&self) -> Option<AfterPlay> {
        let state = self.state();
        let mut out = 0;
        for (host, host_state) in self.hosts.iter().zip(&state.host_states) {
            if host_state.failure != Failure::None {
                self.run.failed.lock().insert(host.clone());
            }
            out += usize::from(host_state.failure != Failure::None || host_state.unreachable);
        }
        if state.too_many_failed {
            Some(AfterPlay::TooManyFailed)
        } else if state.play_ended {
            Some(AfterPlay::NextPlay)
        } else {
            (out == self.hosts.len() && self.out_before == 0).then_some(AfterPlay::Stop)
        }
    }
}
