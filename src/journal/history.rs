//! What the records of a run's earlier sittings come to.

use std::collections::{BTreeMap, HashMap, HashSet, VecDeque};

use super::record::{Dispatch, Ending, Invocation, Record, Source, TaskNote};
use crate::identity::{Fingerprint, Key};
use crate::value::Value;

#[derive(Default)]
pub struct History {
    pub(super) nonce: Key,
    pub invocation: Option<Invocation>,
    pub(super) tasks: HashMap<Key, TaskNote>,
    /// Each is taken out when the resumed run reaches it.
    pub(super) steps: HashMap<Key, Past>,
    /// For each host, the tasks of the begun steps that are still to be reached, by `Past::order`.
    pub(super) ahead: HashMap<Option<String>, BTreeMap<usize, Key>>,
    /// Tasks with a step that is to run again; the operator is free to fix those.
    pub(super) failed_tasks: HashSet<Key>,
    pub(super) carried: HashMap<(Key, String), Vec<String>>,
    pub(super) accepted: HashSet<Key>,
    /// The blocks that the latest sitting left to start again: where, and on which hosts.
    pub restarts: BTreeMap<String, Vec<String>>,
}

/// One step.
#[derive(Default)]
pub struct Past {
    /// When it was first heard of.
    pub order: usize,
    /// How often it was started afresh.
    pub generation: u64,
    pub begun: Option<Begun>,
    pub answers: HashMap<Key, VecDeque<Value>>,
    /// By attempt.
    pub endings: Vec<Ending>,
    pub sources: Vec<Source>,
    /// Of the attempt that has no ending.
    pub under_way: Vec<Dispatch>,
    /// Every job that its node may still keep.
    pub jobs: Vec<String>,
    pub doubted: bool,
}

pub struct Begun {
    pub host: Option<String>,
    pub task: Key,
    pub arguments: Fingerprint,
}

impl Past {
    pub fn repeat(&mut self, attempt: u64) {
        self.generation += 1;
        self.cut_before(attempt);
    }

    fn cut_before(&mut self, attempt: u64) {
        self.endings.truncate(attempt.saturating_sub(1) as usize);
        (self.under_way, self.doubted) = Default::default();
    }

    pub fn void(&mut self) {
        let jobs = std::mem::take(&mut self.jobs);
        *self =
            Self { order: self.order, generation: self.generation + 1, jobs, ..Self::default() };
    }

    pub fn left_a_raw_command(&self) -> bool {
        self.under_way.iter().any(|dispatch| matches!(dispatch, Dispatch::Raw))
    }
}

impl History {
    pub(super) fn take(&mut self, record: Record) {
        match record {
            Record::Invoked { nonce, invocation } => {
                (self.nonce, self.invocation) = (nonce, Some(invocation));
                self.restarts.clear();
            }
            Record::Task { task, about } => drop(self.tasks.insert(task, about)),
            Record::Observed { step, question, answer } => {
                self.step(step).answers.entry(question).or_default().push_back(answer.0);
            }
            Record::Begun { step, host, task, arguments } => {
                self.step(step).begun = Some(Begun { host, task, arguments });
            }
            Record::Sent { step, dispatch } => {
                let past = self.step(step);
                if let Dispatch::Job { id, background: false, .. } = &dispatch {
                    past.jobs.push(id.clone());
                }
                past.under_way.push(dispatch);
            }
            Record::Ended { step, attempt, ending, sources } => {
                let past = self.step(step);
                past.cut_before(attempt);
                past.endings.push(ending);
                past.sources = sources;
            }
            Record::Repeated { step, attempt } => self.step(step).repeat(attempt),
            Record::Voided { steps } => steps.into_iter().for_each(|step| self.void(step)),
            Record::Doubted { step } => self.step(step).doubted = true,
            Record::Restarted { block, host, place, notifications } => {
                self.restarts.entry(place).or_default().push(host.clone());
                self.carried.insert((block, host), notifications);
            }
            Record::Accepted { change } => drop(self.accepted.insert(change)),
        }
    }

    fn step(&mut self, step: Key) -> &mut Past {
        let order = self.steps.len();
        self.steps.entry(step).or_insert_with(|| Past { order, ..Past::default() })
    }

    fn void(&mut self, step: Key) {
        let task = self.step(step).begun.as_ref().map(|begun| begun.task);
        self.failed_tasks.extend(task);
        self.step(step).void();
    }

    /// Call once all the records are in.
    pub(super) fn index(&mut self) {
        for past in self.steps.values() {
            if let Some(Begun { host, task, .. }) = &past.begun {
                self.ahead.entry(host.clone()).or_default().insert(past.order, *task);
            }
        }
    }

    /// The steps that may or may not have had their effect, each as a phrase.
    pub fn doubts(&self) -> Vec<String> {
        let doubted = self.steps.values().filter(|past| past.doubted || past.left_a_raw_command());
        let mut doubts: Vec<_> = doubted
            .filter_map(|past| {
                let Begun { host, task, .. } = past.begun.as_ref()?;
                let host = host.as_deref().unwrap_or("the first host");
                Some(format!("{} on {host}", self.tasks.get(task)?.cited()))
            })
            .collect();
        doubts.sort();
        doubts
    }
}
