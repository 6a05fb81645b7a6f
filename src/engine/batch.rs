//! The hosts that go through a play together, and where each of them stands.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;

use indexmap::IndexMap;
use parking_lot::{Mutex, MutexGuard};
use tokio::sync::Semaphore;

use super::Run;
use super::handlers::Handlers;
use super::play::After;
use crate::config::short_name;
use crate::diagnostic::{Diagnostic, Result};
use crate::journal::Trigger;
use crate::playbook::{Play, Task, Yield};
use crate::value::{Map, Position, Text, Value};
use crate::vars::{Layer, PlayLayers};

/// A host's place in its batch.
pub type Seat = usize;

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
pub struct Rules {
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
pub struct Standing {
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

impl Standing {
    pub fn is_present(&self) -> bool {
        !self.ended && !self.unreachable
    }

    pub fn is_working(&self) -> bool {
        self.is_present() && self.failure == Failure::None
    }
}

pub struct State {
    pub standings: Vec<Standing>,
    /// Those of all the play's batches, in inventory order whatever the play's.
    all_hosts: Vec<Text>,
    pub handlers: Handlers,
    roles: Yield,
    /// Rebuilt when a host leaves or returns, or a role is included.
    layers: Option<Arc<PlayLayers>>,
    pub too_many_failed: bool,
    pub play_ended: bool,
    /// Counts `clear_host_errors`, so that an `always` section can tell that its failure is gone.
    pub errors_cleared: u32,
    /// For `throttle`, which must hold across hosts that do not move in step.
    throttles: HashMap<Position, Arc<Semaphore>>,
}

impl State {
    pub fn fail(&mut self, seat: Seat, failure: Failure) {
        self.standings[seat].failure = failure;
        self.set_removed(seat, true);
    }

    pub fn end(&mut self, seat: Seat) {
        self.standings[seat].ended = true;
        self.set_removed(seat, true);
    }

    /// Ansible lists a host that `add_host` made among the play's, though it runs none of its tasks.
    pub fn list_host(&mut self, host: &Text) {
        if !self.all_hosts.contains(host) {
            self.all_hosts.push(host.clone());
            self.layers = None;
        }
    }

    pub fn set_removed(&mut self, seat: Seat, removed: bool) {
        self.standings[seat].removed = removed;
        self.layers = None;
    }
}

pub struct Batch {
    pub run: Arc<Run>,
    pub play: Arc<Play>,
    pub rules: Rules,
    pub hosts: Vec<Text>,
    own_layers: PlayLayers,
    /// How many of the hosts had failed or were unreachable before the batch began.
    out_before: usize,
    state: Mutex<State>,
}

impl Batch {
    pub fn new(
        run: &Arc<Run>,
        play: &Arc<Play>,
        own_layers: PlayLayers,
        rules: Rules,
        hosts: &[Text],
        all_hosts: &[Text],
    ) -> Arc<Self> {
        let standing = |host| {
            let (failed, unreachable) =
                (run.failed.lock().contains(host), run.unreachable.lock().contains(host));
            let failure = if failed { Failure::Once } else { Failure::None };
            Standing {
                failure,
                unreachable,
                ended: failed,
                removed: failed || unreachable,
                ..Standing::default()
            }
        };
        let standings: Vec<_> = hosts.iter().map(standing).collect();
        Arc::new(Self {
            run: run.clone(),
            play: play.clone(),
            hosts: hosts.to_vec(),
            out_before: standings.iter().filter(|standing| standing.removed).count(),
            state: Mutex::new(State {
                standings,
                all_hosts: all_hosts.to_vec(),
                handlers: Handlers::default(),
                roles: Yield::default(),
                layers: None,
                too_many_failed: false,
                play_ended: false,
                errors_cleared: 0,
                throttles: HashMap::new(),
            }),
            rules,
            own_layers,
        })
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock()
    }

    pub fn seats(&self) -> Vec<Seat> {
        (0..self.hosts.len()).collect()
    }

    pub fn names(&self, seats: &[Seat]) -> Vec<Text> {
        seats.iter().map(|&seat| self.hosts[seat].clone()).collect()
    }

    /// Those of `seats` whose standing passes the test; none once the batch has been stopped.
    pub fn those(&self, seats: &[Seat], test: impl Fn(&Standing) -> bool) -> Vec<Seat> {
        let state = self.state();
        if state.too_many_failed || self.run.operator.has_interrupted() {
            return Vec::new();
        }
        seats.iter().copied().filter(|&seat| test(&state.standings[seat])).collect()
    }

    /// Those of `seats` that are to run the task.
    pub fn runners(&self, seats: &[Seat], task: &Task, in_flush: bool) -> Vec<Seat> {
        let once_only = task.context.role().filter(|role| !role.allow_duplicates && !in_flush);
        self.those(seats, |standing| {
            standing.is_working()
                && !standing.leaving_role
                && !once_only.is_some_and(|role| standing.roles_done.contains(&role.identity))
        })
    }

    /// Makes roles and handlers that were just read part of the play.
    pub fn absorb(&self, found: &Yield) {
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

    fn host_lists(&self, state: &State) -> Layer {
        let seated: HashMap<_, _> = self.hosts.iter().zip(&state.standings).collect();
        let (failed, unreachable) = (self.run.failed.lock(), self.run.unreachable.lock());
        let remains = |host: &&Text| match seated.get(host) {
            Some(standing) => !standing.removed,
            None => !failed.contains(*host) && !unreachable.contains(*host),
        };
        let in_batch: Value = self.hosts.iter().filter(remains).collect();
        let lists = Map::new()
            .with("ansible_play_hosts_all", state.all_hosts.iter().collect::<Value>())
            .with("ansible_play_hosts", state.all_hosts.iter().filter(remains).collect::<Value>())
            .with(
                "ansible_failed_hosts",
                self.hosts.iter().filter(|host| seated[host].lost).collect::<Value>(),
            )
            .with("ansible_current_hosts", &in_batch)
            .with("ansible_play_batch", &in_batch)
            .with("play_hosts", in_batch);
        Layer::from_map(&lists, None)
    }

    pub fn throttle(&self, task: &Task, width: usize) -> Arc<Semaphore> {
        let new = || Arc::new(Semaphore::new(width.min(Semaphore::MAX_PERMITS)));
        match self.rules.strategy {
            Strategy::Linear => new(),
            _ => self.state().throttles.entry(task.position.clone()).or_insert_with(new).clone(),
        }
    }

    /// Records the failed hosts for later plays. `None` means that the play goes on.
    pub fn conclude(&self) -> Option<After> {
        let state = self.state();
        let mut out = 0;
        for (host, standing) in self.hosts.iter().zip(&state.standings) {
            if standing.failure != Failure::None {
                self.run.failed.lock().insert(host.clone());
            }
            out += usize::from(standing.failure != Failure::None || standing.unreachable);
        }
        if state.too_many_failed {
            Some(After::TooManyFailed)
        } else if state.play_ended {
            Some(After::NextPlay)
        } else {
            (out == self.hosts.len() && self.out_before == 0).then_some(After::Stop)
        }
    }
}
