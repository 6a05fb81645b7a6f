//! The hosts that go through a play together, and the state of each.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::{Mutex, MutexGuard};
use tokio::sync::Semaphore;

use super::handlers::Handlers;
use super::host_lists::{HostLists, Standing};
use super::host_state::HostState;
use super::play::AfterPlay;
use super::{Run, threads};
use crate::config::short_name;
use crate::diagnostic::{self, Diagnostic, Result};

use crate::playbook::{Play, RoleNames, RolesAndHandlers, Task};
use crate::value::{Items, Position, Text};
use crate::vars::{Layers, PlayLayers};

/// With more layers from roles than this, a task is quicker with one that holds them all.
const MOST_ROLE_LAYERS: usize = 32;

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
    standings: Arc<Vec<Standing>>,
    /// The hosts of all the play's batches, in the inventory's order even if the play has another.
    play_hosts: Arc<Items>,
    pub handlers: Handlers,
    role_names: RoleNames,
    /// The play's, with those of its public roles.
    own_layers: PlayLayers,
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
        transition(state);
        let standing = standing(state, self.standings[host].had_failed);
        if standing != self.standings[host] {
            self.layers = None;
            Arc::make_mut(&mut self.standings)[host] = standing;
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
        self.standings = Arc::new(self.hosts.iter().map(|host| standing(host, false)).collect());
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
        if self.play_hosts.place_of(name).is_none() {
            self.play_hosts = self.play_hosts.between(&[], &[name.into()]).into();
            self.layers = None;
        }
    }
}

fn standing(host: &HostState, had_failed: bool) -> Standing {
    Standing {
        is_listed: host.is_listed(),
        has_unrescued_failure: host.has_unrescued_failure(),
        is_unreachable: host.is_unreachable(),
        had_failed,
    }
}

fn fold_if_many(layers: &mut Layers) {
    if layers.len() > MOST_ROLE_LAYERS {
        for later in layers.split_off(1) {
            Arc::make_mut(&mut layers[0]).absorb(&later, false);
        }
    }
}

pub struct Batch {
    pub run: Arc<Run>,
    pub play: Arc<Play>,
    pub options: PlayOptions,
    pub host_names: Arc<[Text]>,
    /// [`threads::waits`] when it began.
    pub waits_before: u64,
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
        play_hosts: &Arc<Items>,
    ) -> Arc<Self> {
        let initial_state = |name| {
            let has_failed = run.failed.lock().contains(name);
            HostState::new(has_failed, run.unreachable.lock().contains(name))
        };
        let hosts: Vec<_> = host_names.iter().map(initial_state).collect();
        Arc::new(Self {
            run: run.clone(),
            play: play.clone(),
            host_names: host_names.into(),
            waits_before: threads::waits(),
            out_before: hosts.iter().filter(|host| !host.is_listed()).count(),
            state: Mutex::new(BatchState {
                handlers: Handlers::for_hosts(hosts.len()),
                standings: Arc::new(hosts.iter().map(|it| standing(it, it.has_failed())).collect()),
                hosts,
                play_hosts: play_hosts.clone(),
                role_names: RoleNames::default(),
                own_layers,
                layers: None,
                too_many_failed: false,
                play_ended: false,
                errors_cleared: 0,
                throttles: HashMap::new(),
            }),
            options,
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
        for (role, is_public) in &found.roles {
            let state = &mut *self.state();
            state.layers = None;
            state.role_names.add(role);
            if *is_public {
                let PlayLayers { role_defaults, role_vars, .. } = &mut state.own_layers;
                role.export(role_defaults, role_vars);
                if !self.run.variables().config.merge_mappings {
                    fold_if_many(role_defaults);
                    fold_if_many(role_vars);
                }
            }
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
        let mut layers = state.own_layers.clone();
        layers.magic.push(state.role_names.layer());
        layers.on_demand = Some(Arc::new(HostLists::new(
            self.run.clone(),
            state.play_hosts.clone(),
            self.host_names.clone(),
            state.standings.clone(),
        )));
        state.layers.insert(Arc::new(layers)).clone()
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
