//! One step's dealings with the journal: what it did before, and what it does now.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::UNIX_EPOCH;

use parking_lot::Mutex;

use super::exact::Exact;
use super::history::Past;
use super::record::{Dispatch, Ending, Record, TaskNote};
use super::{Change, Journal};
use crate::agent::spool::EXPIRY;
use crate::identity::{Fingerprint, Key};
use crate::template::Tape;
use crate::value::Value;

pub struct Step {
    journal: Arc<Journal>,
    pub key: Key,
    /// Never replayed, so only its jobs are recorded, for the sake of tidying the node.
    afresh: bool,
    state: Mutex<Progress>,
}

#[derive(Default)]
struct Progress {
    past: Past,
    is_on_record: bool,
    /// Keeps the questions that an action asks, which a replay never runs, from the others.
    phase: u64,
    files_found: Vec<PathBuf>,
}

/// What a step is about to do.
pub struct Subject<'a> {
    /// `None` if it runs once for all.
    pub host: Option<&'a str>,
    pub task: Key,
    pub about: &'a (dyn Fn() -> TaskNote + Sync),
    pub arguments: &'a (dyn Fn() -> Fingerprint + Sync),
}

/// A job that an earlier sitting sent.
pub enum Rejoin {
    SentInBoot(String),
    /// So long ago that a node with no record of it may have run it all the same.
    Expired,
}

impl Journal {
    /// With `again`, what the step did before no longer counts.
    pub fn step(self: &Arc<Self>, key: Key, afresh: bool, again: bool) -> Arc<Step> {
        let mut progress = Progress::default();
        if let Some(history) = &self.history {
            self.looked_again.fetch_or(afresh || again, Ordering::Relaxed);
            if let Some(past) = history.lock().steps.remove(&key) {
                (progress.past, progress.is_on_record) = (past, true);
            }
            if progress.is_on_record && (afresh || again) {
                self.reach(&progress.past);
                progress.past.void();
                self.void(vec![key]);
            }
        }
        Arc::new(Step { journal: self.clone(), key, afresh, state: Mutex::new(progress) })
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

    /// The jobs of earlier sittings that the node may forget: all but those still to be collected.
    pub fn take_earlier_jobs(&self) -> Vec<String> {
        let past = &mut self.state.lock().past;
        let mut jobs = std::mem::take(&mut past.jobs);
        for dispatch in &past.under_way {
            jobs.retain(|job| !matches!(dispatch, Dispatch::Job { id, .. } if id == job));
        }
        jobs
    }

    /// What differs from the earlier sittings, if this step did something in them.
    pub fn changes_since(&self, subject: &Subject) -> Vec<Change> {
        self.journal.compare(&self.state.lock().past, subject)
    }

    /// What the earlier sittings did before this point, and this one has not come to.
    pub fn changes_before(&self, subject: &Subject) -> Vec<Change> {
        let state = self.state.lock();
        match self.afresh || state.past.begun.is_some() {
            true => Vec::new(),
            false => self.journal.missed(state.is_on_record.then_some(state.past.order), subject),
        }
    }

    /// Comes before the step's first effect.
    pub fn begin(&self, Subject { host, task, about, arguments }: &Subject) {
        if self.afresh || self.journal.storage.is_none() || self.state.lock().past.begun.is_some() {
            return;
        }
        let (step, task) = (self.key, *task);
        let mut noted = self.journal.tasks_noted.lock();
        if noted.insert(task) {
            self.journal.append(|| Record::Task { task, about: about() });
        }
        drop(noted);
        self.append(|| Record::Begun {
            step,
            host: host.map(Into::into),
            task,
            arguments: arguments(),
        });
    }

    pub fn enter_phase(&self, phase: u64) {
        let state = &mut *self.state.lock();
        state.phase = phase;
        state.files_found.clear();
    }

    /// How the attempt ended in an earlier sitting.
    pub fn ending(&self, attempt: u64) -> Option<Ending> {
        self.state.lock().past.endings.get(attempt as usize - 1).cloned()
    }

    /// Whether the attempt stopped its host with an unknown outcome.
    pub fn is_doubted(&self, attempt: u64) -> bool {
        let past = &self.state.lock().past;
        past.doubted && past.endings.len() as u64 == attempt
    }

    /// Whether an earlier sitting ended in the middle of the attempt.
    pub fn was_under_way(&self, attempt: u64) -> bool {
        let past = &self.state.lock().past;
        !past.under_way.is_empty() && past.endings.len() as u64 + 1 == attempt
    }

    pub fn left_a_raw_command(&self, attempt: u64) -> bool {
        self.was_under_way(attempt) && self.state.lock().past.left_a_raw_command()
    }

    /// The same in every sitting, so that a job that is sent again is joined, not started.
    pub fn job_id(&self, attempt: u64, call: u64) -> String {
        let numbers = [self.state.lock().past.generation, attempt, call].map(u64::to_be_bytes);
        let digest = self.journal.nonce.then(self.key).then(numbers.as_flattened()).number();
        // In the shape of Ansible's job ids, which playbooks can see.
        format!("j{}.{}", digest as u64, (digest >> 64) as u32)
    }

    pub fn rejoin(&self, job: &str) -> Option<Rejoin> {
        self.state.lock().past.under_way.iter().find_map(|dispatch| match dispatch {
            Dispatch::Job { id, boot, time, .. } if id == job => {
                let is_recent = now().saturating_sub(*time) < EXPIRY.as_secs();
                Some(if is_recent { Rejoin::SentInBoot(boot.clone()) } else { Rejoin::Expired })
            }
            _ => None,
        })
    }

    pub fn send_job(&self, id: &str, boot: &str, background: bool) {
        let dispatch = Dispatch::Job { id: id.into(), boot: boot.into(), time: now(), background };
        self.append(|| Record::Sent { step: self.key, dispatch });
    }

    pub fn send_raw(&self) {
        self.append(|| Record::Sent { step: self.key, dispatch: Dispatch::Raw });
    }

    pub fn end(&self, attempt: u64, ending: impl FnOnce() -> Ending) {
        self.state.lock().past.under_way.clear();
        if !self.afresh {
            let found = std::mem::take(&mut self.state.lock().files_found);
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

    fn question(&self, question: &Value) -> Key {
        Key::default().then_number(self.state.lock().phase).then_value(question)
    }
}

impl Tape for Step {
    fn recall(&self, question: &Value) -> Option<Value> {
        let question = self.question(question);
        self.state.lock().past.answers.get_mut(&question)?.pop_front()
    }

    fn record(&self, question: &Value, answer: &Value) {
        if !self.afresh {
            let (step, question) = (self.key, self.question(question));
            self.append(|| Record::Observed { step, question, answer: Exact(answer.clone()) });
        }
    }

    fn note_file(&self, path: &Path) {
        self.state.lock().files_found.push(path.to_owned());
    }
}
