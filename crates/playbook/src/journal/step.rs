//! One step's dealings with the journal: what it did before, and what it does now.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::UNIX_EPOCH;

use parking_lot::Mutex;

use super::changes::{named, unreached_key};
use super::history::{Answers, Begun, InvocationNumber, StepHistory};
use super::inputs::{Inputs, Trigger};
use super::lossless::LosslessValue;
use super::record::{Dispatch, Ending, Record, TaskDescription};
use super::{Change, Journal};
use crate::journal::identity::{Fingerprint, Key};
use crate::protocol::EarlierRequest;
use crate::protocol::launch::AgentIdentity;
use crate::spool::EXPIRY;
use crate::template::ReplayLog;
use crate::value::Value;

pub struct Step {
    journal: Arc<Journal>,
    pub key: Key,
    /// It has `muster_afresh`. Only its jobs are recorded, so that the node can be cleaned up.
    never_replayed: bool,
    state: Mutex<StepState>,
}

#[derive(Default)]
struct StepState {
    past: StepHistory,
    is_on_record: bool,
    /// It began in an earlier invocation, and this one has yet to look at that.
    awaits_comparison: bool,
    has_recorded_raw: bool,
    /// During a dry run, the answers as they are to be afterwards.
    answers_to_restore: Option<Answers>,
    phase: Phase,
    files_found: Vec<PathBuf>,
}

/// Where a step is in its work. A replay skips the action but renders the conditions around it, so
/// the answers that templates get are recorded apart for each phase.
#[derive(Clone, Copy, Default)]
pub enum Phase {
    /// `when` and the arguments are rendered.
    #[default]
    Preparation,
    /// The action runs. Attempts count from 1.
    Attempt(u64),
    /// `changed_when`, `failed_when` and `until` are rendered.
    AfterAttempt(u64),
}

impl Phase {
    /// It goes into the key of a recorded answer, so it is part of the journal's format.
    fn number(self) -> u64 {
        match self {
            Self::Preparation => 0,
            Self::Attempt(attempt) => 2 * attempt - 1,
            Self::AfterAttempt(attempt) => 2 * attempt,
        }
    }
}

/// What a step is about to do.
pub struct StepDescription<'a> {
    /// `None` if it runs once for all.
    pub host: Option<&'a str>,
    pub task: Key,
    pub is_handler: bool,
    pub about: &'a (dyn Fn() -> TaskDescription + Sync),
    pub arguments: &'a (dyn Fn() -> Fingerprint + Sync),
}

/// What an earlier invocation did of a step.
pub struct EarlierRun {
    pub begun: Begun,
    /// The task's keywords that were edited since, for a sentence.
    pub edited_keywords: Option<String>,
    pub edited_sources: Vec<PathBuf>,
    pub lacks_a_source: bool,
}

impl Journal {
    /// Takes the step out of the history. With `never_replayed` or `again`, what it did is
    /// invalidated.
    pub fn step(self: &Arc<Self>, key: Key, never_replayed: bool, again: bool) -> Arc<Step> {
        let mut state = StepState::default();
        if let Some(history) = &self.history {
            self.has_unreplayed_step.fetch_or(never_replayed, Ordering::Relaxed);
            if let Some(past) = history.lock().steps.remove(&key) {
                state.past = past;
                state.is_on_record = true;
            }
            if state.is_on_record && (never_replayed || again) {
                self.reach(&state.past);
                state.past.invalidate();
                self.invalidate(vec![key], None);
            }
            state.awaits_comparison = state.past.begun.is_some();
        }
        Arc::new(Step { journal: self.clone(), key, never_replayed, state: Mutex::new(state) })
    }
}

fn now() -> u64 {
    UNIX_EPOCH.elapsed().unwrap_or_default().as_secs()
}

impl Step {
    pub fn is_on_record(&self) -> bool {
        self.state.lock().is_on_record
    }

    fn append(&self, record: impl FnOnce() -> Record) {
        self.state.lock().is_on_record = true;
        self.journal.append(record);
    }

    /// The jobs of earlier invocations that the node may forget: all but those still to be
    /// collected.
    pub fn take_earlier_jobs(&self) -> Vec<String> {
        let past = &mut self.state.lock().past;
        let mut jobs = std::mem::take(&mut past.jobs);
        for dispatch in &past.under_way {
            jobs.retain(|job| !matches!(dispatch, Dispatch::Job { id, .. } if id == job));
        }
        jobs
    }

    pub fn awaits_comparison(&self) -> bool {
        self.state.lock().awaits_comparison
    }

    /// Marks the step as reached, and gives what it did in the earlier invocations.
    pub fn take_earlier(&self, now: impl FnOnce() -> TaskDescription) -> Option<EarlierRun> {
        let (state, journal) = (&mut *self.state.lock(), &self.journal);
        if !std::mem::take(&mut state.awaits_comparison) {
            return None;
        }
        let past = &state.past;
        let (begun, now) = (past.begun.clone()?, now());
        journal.reach(past);
        let (mut edited_sources, mut lacks_a_source) = (Vec::new(), false);
        for source in &past.sources {
            match journal.sources.of(source.path.clone()) {
                Some(now) if now.digest == source.digest => {}
                Some(now) => edited_sources.push(now.path),
                None => lacks_a_source = true,
            }
        }
        let history = journal.history.as_ref()?.lock();
        let then = history.tasks.get(&begun.task);
        let edited_keywords = then
            .filter(|then| {
                then.written != now.written && !history.failed_tasks.contains(&begun.task)
            })
            .map(|then| named(then.written.differences(&now.written)));
        Some(EarlierRun { begun, edited_keywords, edited_sources, lacks_a_source })
    }

    /// The key of the operator's consent to go on without this step.
    pub fn unreached_key(&self) -> Key {
        unreached_key(self.key)
    }

    /// What the earlier invocations did before this point, and this one has not come to.
    pub fn changes_before(&self, description: &StepDescription) -> Option<Change> {
        let state = self.state.lock();
        if self.never_replayed || state.past.begun.is_some() {
            return None;
        }
        let order = if state.is_on_record { Some(state.past.order) } else { None };
        self.journal.missed(order, description)
    }

    /// Comes before the step's first effect.
    pub fn begin(&self, description: &StepDescription, inputs: impl FnOnce() -> Option<Inputs>) {
        if self.never_replayed
            || self.journal.storage.is_none()
            || self.state.lock().past.begun.is_some()
        {
            return;
        }
        let (step, task, invocation_number) =
            (self.key, description.task, self.journal.invocation_number);
        let mut noted = self.journal.tasks_described.lock();
        if noted.insert(task) {
            self.journal.append(|| Record::Task { task, about: (description.about)() });
        }
        drop(noted);
        let (host, arguments) = (description.host.map(String::from), (description.arguments)());
        let begun =
            Begun { host, task, arguments, inputs: inputs().map(Box::new), invocation_number };
        let Begun { host, arguments, inputs, .. } = begun.clone();
        self.append(|| Record::Begun { step, host, task, arguments, inputs });
        self.state.lock().past.begun = Some(begun);
    }

    /// What the step was given, if it ended in a resume; and which resume that was.
    pub fn ended_in_a_resume(&self) -> Option<(InvocationNumber, Inputs)> {
        let past = &self.state.lock().past;
        if past.ended_in <= 1 {
            return None;
        }
        let inputs = past.begun.as_ref()?.inputs.as_deref()?;
        Some((past.ended_in, inputs.clone()))
    }

    /// The same in every invocation, until the step runs again.
    pub fn trigger(&self, task: Key) -> Trigger {
        Trigger { task, run: self.key.then_number(self.state.lock().past.generation) }
    }

    /// [`Step::end_dry_run`] puts back the recorded answers that templates use up in between.
    pub fn begin_dry_run(&self) {
        let state = &mut *self.state.lock();
        state.answers_to_restore = Some(state.past.answers.clone());
    }

    pub fn end_dry_run(&self) {
        let state = &mut *self.state.lock();
        state.past.answers = state.answers_to_restore.take().unwrap_or_default();
    }

    pub fn enter_phase(&self, phase: Phase) {
        let state = &mut *self.state.lock();
        state.phase = phase;
        state.files_found.clear();
    }

    /// How the attempt ended in an earlier invocation.
    pub fn ending(&self, attempt: u64) -> Option<Ending> {
        self.state.lock().past.endings.get(attempt as usize - 1).cloned()
    }

    /// Whether the attempt stopped its host with an unknown outcome.
    pub fn has_unknown_outcome(&self, attempt: u64) -> bool {
        let past = &self.state.lock().past;
        past.outcome_unknown && past.endings.len() as u64 == attempt
    }

    /// Whether an earlier invocation ended in the middle of the attempt.
    pub fn was_under_way(&self, attempt: u64) -> bool {
        let past = &self.state.lock().past;
        !past.under_way.is_empty() && past.endings.len() as u64 + 1 == attempt
    }

    /// The attempt whose jobs an earlier invocation left on their node.
    pub fn attempt_to_collect(&self) -> Option<u64> {
        let past = &self.state.lock().past;
        if past.under_way.is_empty() || past.left_a_raw_command() {
            return None;
        }
        Some(past.endings.len() as u64 + 1)
    }

    pub fn left_a_raw_command(&self, attempt: u64) -> bool {
        self.was_under_way(attempt) && self.state.lock().past.left_a_raw_command()
    }

    /// The same in every invocation, so that a job that is sent again is joined, not started.
    pub fn job_id(&self, attempt: u64, call: u64) -> String {
        let numbers = [self.state.lock().past.generation, attempt, call].map(u64::to_be_bytes);
        let digest = self.journal.nonce.then(self.key).then(numbers.as_flattened()).number();
        // In the shape of Ansible's job ids, which playbooks can see.
        format!("j{}.{}", digest as u64, (digest >> 64) as u32)
    }

    /// Where earlier invocations sent the job, and whether that was so long ago that a node with no
    /// record of it may have run it all the same.
    pub fn earlier_request(&self, job: &str) -> Option<(EarlierRequest, bool)> {
        let mut found = None;
        for dispatch in &self.state.lock().past.under_way {
            if let Dispatch::Job { id, boot, time, agent, .. } = dispatch
                && id == job
            {
                let has_expired = now().saturating_sub(*time) >= EXPIRY.as_secs();
                // Like any other boot than the present one, this keeps the node from starting it.
                let boot_id = if has_expired { "expired".into() } else { boot.clone() };
                let first = (EarlierRequest { boot_id, agents: Vec::new() }, has_expired);
                found.get_or_insert(first).0.agents.extend(agent.clone());
            }
        }
        found
    }

    pub fn send_job(&self, id: &str, to: &AgentIdentity, spool: Key, background: bool) {
        let (boot, agent) = (to.boot_id.clone(), Some(to.agent.clone()));
        let spool = Some(spool);
        let dispatch = Dispatch::Job { id: id.into(), boot, time: now(), background, agent, spool };
        self.append(|| Record::Sent { step: self.key, dispatch });
    }

    /// False if a resume would not know that the command had run.
    #[must_use]
    pub fn send_raw(&self) -> bool {
        self.append(|| Record::Sent { step: self.key, dispatch: Dispatch::Raw });
        let state = &mut *self.state.lock();
        state.has_recorded_raw |= !self.journal.is_broken();
        state.has_recorded_raw || self.never_replayed
    }

    pub fn end(&self, attempt: u64, ending: impl FnOnce() -> Ending) {
        let mut state = self.state.lock();
        state.past.under_way = Vec::new();
        state.past.ended_in = self.journal.invocation_number;
        state.has_recorded_raw = false;
        let found = std::mem::take(&mut state.files_found);
        drop(state);
        if !self.never_replayed {
            self.append(|| {
                let sources = found.into_iter().filter_map(|it| self.journal.sources.of(it));
                Record::Ended {
                    step: self.key,
                    attempt,
                    ending: ending(),
                    sources: sources.collect(),
                }
            });
        }
    }

    /// Gives the attempt new job ids, and forgets how it ended.
    pub fn repeat(&self, attempt: u64) {
        self.state.lock().past.repeat(attempt);
        self.append(|| Record::Repeated { step: self.key, attempt });
    }

    /// Forgets all that the step did and was told.
    pub fn start_again(&self) {
        self.state.lock().past.invalidate();
        self.journal.invalidate(vec![self.key], None);
    }

    /// Forgets how the step ended, but not what its templates were told.
    pub fn reapply(&self) {
        self.state.lock().past.reapply();
        self.append(|| Record::Reapplied { step: self.key });
    }

    pub fn changed_before(&self) -> bool {
        self.state.lock().past.changed_before
    }

    fn question(&self, question: &Value) -> Key {
        Key::default().then_number(self.state.lock().phase.number()).then_value(question)
    }
}

impl ReplayLog for Step {
    fn recall(&self, question: &Value, options: &Value) -> Option<Value> {
        let (question, options) = (self.question(question), Key::default().then_value(options));
        let state = &mut *self.state.lock();
        let answers = state.past.answers.get_mut(&question)?;
        let index = answers.iter().position(|(then, _)| then.is_none_or(|then| then == options))?;
        answers.remove(index).map(|(_, answer)| answer)
    }

    fn record(&self, question: &Value, options: &Value, answer: &Value) {
        if self.never_replayed {
            return;
        }
        let number = self.journal.write_large_answer(question, answer);
        let (step, question) = (self.key, self.question(question));
        let options = Key::default().then_value(options);
        self.append(|| match number {
            Some(number) => Record::ObservedAnswer { step, question, options, number },
            None => Record::Observed {
                step,
                question,
                options: Some(options),
                answer: LosslessValue(answer.clone()),
            },
        });
        if let Some(answers) = &mut self.state.lock().answers_to_restore {
            answers.entry(question).or_default().push_back((Some(options), answer.clone()));
        }
    }

    fn note_file(&self, path: &Path) {
        self.state.lock().files_found.push(path.to_owned());
    }
}
