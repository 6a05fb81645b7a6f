//! The state that the records of a run's earlier invocations add up to.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet, VecDeque};

use super::inputs::Inputs;
use super::lossless::LosslessValue;
use super::record::{Dispatch, Ending, Invocation, Record, Source, TaskDescription};
use crate::journal::identity::{Fingerprint, Key};
use crate::value::Value;

/// The run itself is invocation 1, and each resume is the next.
pub type InvocationNumber = u32;

#[derive(Default)]
pub struct History {
    pub(super) nonce: Key,
    pub invocation: Option<Invocation>,
    pub(super) latest_invocation: InvocationNumber,
    pub(super) tasks: HashMap<Key, TaskDescription>,
    /// Each is taken out when the resumed run reaches it.
    pub(super) steps: HashMap<Key, StepHistory>,
    /// For each host, the begun steps that are still to be reached, by `StepHistory::order`.
    pub(super) ahead: HashMap<Option<String>, BTreeMap<usize, Unreached>>,
    /// For each task, the hosts that began it.
    pub(super) hosts_by_task: HashMap<Key, HashSet<String>>,
    /// The spool of each job that nothing will ask for, until its node is told to forget it.
    pub(super) spent_jobs: HashMap<String, Key>,
    /// Tasks with a step that is to run again; the operator is free to fix those.
    pub(super) failed_tasks: HashSet<Key>,
    pub(super) carried: HashMap<(Key, String), HashSet<Carried>>,
    pub(super) accepted: HashSet<Key>,
    /// The blocks that an invocation of version 1 left to start again: where, and on which hosts.
    restarts: BTreeMap<String, Vec<String>>,
    /// The announcements of what is to run again, until an invocation has begun with that.
    pending_announcements: HashSet<String>,
    /// The variables of the controller's environment that templates read.
    pub environment: HashMap<String, Option<String>>,
    /// By their number in the latest invocation that used it.
    large_answers: HashMap<u64, Value>,
    /// The ids of the machines on which steps have run.
    pub(super) machine_ids: HashMap<String, String>,
    /// The invocation that found another machine in the place of each.
    pub(super) replaced_in: HashMap<String, InvocationNumber>,
}

/// A notification from a block that starts again, with the task that made it if that is known.
pub type Carried = (Option<Key>, String);

pub(super) struct Unreached {
    pub step: Key,
    pub task: Key,
}

/// What templates were told, by question: each answer with the options of its call.
pub type Answers = HashMap<Key, VecDeque<(Option<Key>, Value)>>;

/// What the earlier invocations recorded about one step.
#[derive(Default)]
pub struct StepHistory {
    /// How many steps were on record before its first record.
    pub order: usize,
    /// How often it was given new job ids, in order to run again.
    pub generation: u64,
    pub begun: Option<Begun>,
    pub answers: Answers,
    /// By attempt.
    pub endings: Vec<Ending>,
    pub ended_in: InvocationNumber,
    pub sources: Vec<Source>,
    /// What was sent for the attempt that has no ending.
    pub under_way: Vec<Dispatch>,
    /// The jobs that its node may still keep, and that nothing will ask for.
    pub jobs: Vec<String>,
    /// Those that `async_status` may ask for.
    pub background_jobs: Vec<String>,
    pub outcome_unknown: bool,
    /// It had made a change before it was to run again, so it may now find nothing to do.
    pub changed_before: bool,
    announcement: Option<String>,
}

#[derive(Clone)]
pub struct Begun {
    pub host: Option<String>,
    pub task: Key,
    pub arguments: Fingerprint,
    pub inputs: Option<Box<Inputs>>,
    pub invocation_number: InvocationNumber,
}

impl StepHistory {
    pub fn repeat(&mut self, attempt: u64) {
        self.generation += 1;
        self.cut_before(attempt);
    }

    fn cut_before(&mut self, attempt: u64) {
        self.endings.truncate(attempt.saturating_sub(1) as usize);
        self.under_way.clear();
        self.outcome_unknown = false;
    }

    pub fn invalidate(&mut self) {
        self.reapply();
        let Self { order, generation, mut jobs, background_jobs, changed_before, .. } =
            std::mem::take(self);
        jobs.extend(background_jobs);
        *self = Self { order, generation, jobs, changed_before, ..Self::default() };
    }

    pub fn reapply(&mut self) {
        self.changed_before |= self.endings.iter().any(|ending| {
            matches!(ending, Ending::Result(LosslessValue(Value::Map(result))) if result.flag("changed"))
        });
        self.begun = None;
        self.repeat(1);
    }

    pub fn left_a_raw_command(&self) -> bool {
        self.under_way.iter().any(|dispatch| matches!(dispatch, Dispatch::Raw))
    }
}

impl History {
    pub(super) fn take(&mut self, record: Record) {
        let invocation_number = self.latest_invocation;
        match record {
            Record::Invoked { nonce, invocation } => {
                self.nonce = nonce;
                self.invocation = Some(invocation);
                self.latest_invocation += 1;
                self.restarts.clear();
            }
            Record::Task { task, about } => drop(self.tasks.insert(task, about)),
            Record::Observed { step, question, options, answer } => {
                self.step(step).answers.entry(question).or_default().push_back((options, answer.0));
            }
            Record::Answer { number, answer } => drop(self.large_answers.insert(number, answer.0)),
            Record::ObservedAnswer { step, question, options, number } => {
                let answer = self.large_answers.get(&number).map(|it| (Some(options), it.clone()));
                self.step(step).answers.entry(question).or_default().extend(answer);
            }
            Record::Begun { step, host, task, arguments, inputs } => {
                let past = self.step(step);
                past.begun = Some(Begun { host, task, arguments, inputs, invocation_number });
                if let Some(announcement) = past.announcement.take() {
                    self.pending_announcements.remove(&announcement);
                }
            }
            Record::Sent { step, dispatch } => {
                if let Dispatch::Job { id, spool: Some(spool), .. } = &dispatch {
                    self.spent_jobs.insert(id.clone(), *spool);
                }
                let past = self.step(step);
                match &dispatch {
                    Dispatch::Job { id, background: false, .. } => past.jobs.push(id.clone()),
                    Dispatch::Job { id, .. } => past.background_jobs.push(id.clone()),
                    Dispatch::Raw => {}
                }
                past.under_way.push(dispatch);
            }
            Record::Ended { step, attempt, ending, sources } => {
                let past = self.step(step);
                past.cut_before(attempt);
                past.endings.push(ending);
                past.sources = sources;
                past.ended_in = invocation_number;
            }
            Record::Repeated { step, attempt } => self.step(step).repeat(attempt),
            Record::Invalidated { steps, announcement } => {
                for step in steps {
                    self.invalidate(step, announcement.clone());
                }
                self.pending_announcements.extend(announcement);
            }
            Record::Reapplied { step } => self.step(step).reapply(),
            Record::OutcomeUnknown { step } => self.step(step).outcome_unknown = true,
            Record::Restarted { block, host, place, notifications, notifiers } => {
                if let Some(place) = place {
                    self.restarts.entry(place).or_default().push(host.clone());
                }
                let carried = self.carried.entry((block, host)).or_default();
                carried.extend(notifications.into_iter().map(|name| (None, name)));
                carried.extend(notifiers.into_iter().map(|(task, name)| (Some(task), name)));
            }
            Record::Accepted { change } => drop(self.accepted.insert(change)),
            Record::Environment { name, value } => drop(self.environment.insert(name, value)),
            Record::Machine { machine, id, is_replacement } => {
                if is_replacement {
                    self.replaced_in.insert(machine.clone(), invocation_number);
                }
                self.machine_ids.insert(machine, id);
            }
        }
    }

    fn step(&mut self, step: Key) -> &mut StepHistory {
        let order = self.steps.len();
        self.steps.entry(step).or_insert_with(|| StepHistory { order, ..StepHistory::default() })
    }

    fn invalidate(&mut self, step: Key, announcement: Option<String>) {
        let task = self.step(step).begun.as_ref().map(|begun| begun.task);
        self.failed_tasks.extend(task);
        let past = self.step(step);
        past.invalidate();
        past.announcement = announcement;
    }

    /// Call once all the records are in.
    pub(super) fn index(&mut self) {
        let mut machines_used = HashSet::new();
        for (&step, past) in &mut self.steps {
            for job in &past.background_jobs {
                self.spent_jobs.remove(job);
            }
            // A step that sent nothing to a node counts as not begun, so it may be edited freely.
            if past.endings.is_empty() && past.under_way.is_empty() {
                past.begun = None;
            }
            let Some(Begun { host, task, inputs, .. }) = &past.begun else { continue };
            let unreached = Unreached { step, task: *task };
            self.ahead.entry(host.clone()).or_default().insert(past.order, unreached);
            machines_used.extend(inputs.as_ref().map(|inputs| inputs.machine()));
            if let Some(host) = host {
                self.hosts_by_task.entry(*task).or_default().insert(host.clone());
            }
        }
        self.machine_ids.retain(|machine, _| machines_used.contains(machine));
    }

    /// A sentence for each thing that had finished, and that this resume runs again.
    pub fn announcements(&self) -> BTreeSet<String> {
        let blocks = self.restarts.iter().map(|(place, hosts)| block_restart(place, hosts));
        self.pending_announcements.iter().cloned().chain(blocks).collect()
    }

    /// The steps that may or may not have had their effect, each as a phrase.
    pub fn unknown_outcomes(&self) -> Vec<String> {
        let outcome_unknown =
            self.steps.values().filter(|past| past.outcome_unknown || past.left_a_raw_command());
        let mut unknown_outcomes: Vec<_> = outcome_unknown
            .filter_map(|past| {
                let Begun { host, task, .. } = past.begun.as_ref()?;
                let host = host.as_deref().unwrap_or("the first host");
                Some(format!("{} on {host}", self.tasks.get(task)?.cited()))
            })
            .collect();
        unknown_outcomes.sort();
        unknown_outcomes
    }
}

/// The announcement of a block that starts again.
pub fn block_restart(place: &str, hosts: &[String]) -> String {
    format!(
        "The block at {place} starts again from its top on {}: it ended in failure, and its \
         rescue or always section may have undone its work.",
        hosts.join(", ")
    )
}
