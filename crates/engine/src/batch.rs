//! The hosts that go through a play together, and the state of each.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::{Mutex, MutexGuard};
use tokio::sync::Semaphore;

use super::Run;
use super::handlers::Handlers;
use super::host_state::HostState;
use super::play::AfterPlay;
use crate::config::short_name;
use crate::diagnostic::{self, Diagnostic, Result};

use crate::playbook::{Play, RolesAndHandlers, Task};
use crate::value::{Map, Position, Text, Value};
use crate::vars::{Layer, PlayLayers};

/// The index of a host in [`Batch::host_names`].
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
            "debug" => {
                diagnostic::warn(Diagnostic::new(
                    "muster has no task debugger; the strategy 'debug' runs as 'linear'",
                ));
                Ok(Self::Linear)
            }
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

pub struct BatchState {
    hosts: Vec<HostState>,
    /// The hosts of all the play's batches, in the inventory's order even if the play has another.
    play_hosts: Vec<Text>,
    pub handlers: Handlers,
    roles: RolesAndHandlers,
    /// Built again when a host leaves or returns, or a role is included.
    layers: Option<Arc<PlayLayers>>,
    pub too_many_failed: bool,
    pub play_ended: bool,
    errors_cleared: u32,
    /// For `throttle`, which must hold across hosts that do not move in step.
    throttles: HashMap<Position, Arc<Semaphore>>,
}

impl BatchState {
    pub fn host(&self, host: HostIndex) -> &HostState {
        &self.hosts[host]
    }

    /// Applies a transition, and keeps the variables that list hosts up to date.
    pub fn change(&mut self, host: HostIndex, transition: impl FnOnce(&mut HostState)) {
        let state = &mut self.hosts[host];
        let before = (state.is_listed(), state.has_unrescued_failure());
        transition(state);
        if before != (state.is_listed(), state.has_unrescued_failure()) {
            self.layers = None;
        }
    }

    pub fn change_each(&mut self, hosts: &[HostIndex], transition: impl Fn(&mut HostState)) {
        for &host in hosts {
            self.change(host, &transition);
        }
    }

    pub fn clear_errors(&mut self) {
        self.errors_cleared += 1;
        self.layers = None;
        self.hosts.iter_mut().for_each(HostState::clear_errors);
    }

    /// How often [`BatchState::clear_errors`] was called. By this an `always` section can tell that
    /// the failure which led to it is gone.
    pub fn errors_cleared(&self) -> u32 {
        self.errors_cleared
    }

    pub fn unrescued_failures(&self) -> usize {
        self.hosts.iter().filter(|host| host.has_unrescued_failure()).count()
    }

    /// Ansible lists a host from `add_host` among the play's, though it runs none of the play's
    /// tasks.
    pub fn list_host(&mut self, name: &Text) {
        if !self.play_hosts.contains(name) {
            self.play_hosts.push(name.clone());
            self.layers = None;
        }
    }
}

pub struct Batch {
    pub run: Arc<Run>,
    pub play: Arc<Play>,
    pub options: PlayOptions,
    pub host_names: Vec<Text>,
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
        host_names: &[Text],
        play_hosts: &[Text],
    ) -> Arc<Self> {
        let initial_state = |name| {
            let has_failed = run.failed.lock().contains(name);
            HostState::new(has_failed, run.unreachable.lock().contains(name))
        };
        let hosts: Vec<_> = host_names.iter().map(initial_state).collect();
        Arc::new(Self {
            run: run.clone(),
            play: play.clone(),
            host_names: host_names.to_vec(),
            out_before: hosts.iter().filter(|host| !host.is_listed()).count(),
            state: Mutex::new(BatchState {
                handlers: Handlers::for_hosts(hosts.len()),
                hosts,
                play_hosts: play_hosts.to_vec(),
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

    pub fn all_hosts(&self) -> Vec<HostIndex> {
        (0..self.host_names.len()).collect()
    }

    pub fn names(&self, hosts: &[HostIndex]) -> Vec<Text> {
        hosts.iter().map(|&host| self.host_names[host].clone()).collect()
    }

    /// Those of `hosts` whose state passes the test; none once the batch has been stopped.
    pub fn hosts_where(
        &self,
        hosts: &[HostIndex],
        test: impl Fn(&HostState) -> bool,
    ) -> Vec<HostIndex> {
        let state = self.state();
        if state.too_many_failed || self.run.operator.has_interrupted() {
            return Vec::new();
        }
        hosts.iter().copied().filter(|&host| test(state.host(host))).collect()
    }

    /// Those of `hosts` that are to run the task.
    pub fn runners(&self, hosts: &[HostIndex], task: &Task, in_flush: bool) -> Vec<HostIndex> {
        let once_only = task.context.role().filter(|role| !role.allow_duplicates && !in_flush);
        self.hosts_where(hosts, |state| {
            state.takes_next_task()
                && !once_only.is_some_and(|role| state.has_done_role(&role.identity))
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
        let in_this_batch: HashMap<_, _> = self.host_names.iter().zip(&state.hosts).collect();
        let (failed, unreachable) = (self.run.failed.lock(), self.run.unreachable.lock());
        let remains = |name: &&Text| match in_this_batch.get(name) {
            Some(host) => host.is_listed(),
            None => !failed.contains(*name) && !unreachable.contains(*name),
        };
        let in_batch: Value = self.host_names.iter().filter(remains).collect();
        let has_failed = |name: &&Text| in_this_batch[name].has_unrescued_failure();
        let is_current = |name: &&Text| {
            !has_failed(name) && !failed.contains(*name) && !unreachable.contains(*name)
        };
        let lists = Map::new()
            .with("ansible_play_hosts_all", state.play_hosts.iter().collect::<Value>())
            .with("ansible_play_hosts", state.play_hosts.iter().filter(remains).collect::<Value>())
            .with(
                "ansible_failed_hosts",
                self.host_names.iter().filter(has_failed).collect::<Value>(),
            )
            .with(
                "ansible_current_hosts",
                self.host_names.iter().filter(is_current).collect::<Value>(),
            )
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
        for (name, host) in self.host_names.iter().zip(&state.hosts) {
            if host.has_failed() {
                self.run.failed.lock().insert(name.clone());
            }
            if host.has_failed() || host.is_unreachable() {
                out += 1;
            }
        }
        if state.too_many_failed {
            Some(AfterPlay::TooManyFailed)
        } else if state.play_ended {
            Some(AfterPlay::NextPlay)
        } else if out == self.host_names.len() && self.out_before == 0 {
            Some(AfterPlay::Stop)
        } else {
            None
        }
    }
}
