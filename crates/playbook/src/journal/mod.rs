//! The journal is the record from which a run is resumed. It is an encrypted, append-only file of
//! the records in `record.rs`. `docs/resuming.md` has the guarantees and the file format.
//!
//! A resume does not jump to where the run stopped. It runs the playbook again from its top, and
//! each step that had ended gets its result from the journal instead of from a node. Variables,
//! includes and notified handlers then come back by the engine's ordinary path.
//!
//! # Terms
//!
//! - Invocation: one process that works on a run. The first is number 1, and each resume is the
//!   next.
//! - [`Step`]: one loop item of one task on one host. It has one attempt, or more with `retries`.
//! - [`Key`]: the digest that names a step, from its play, includes, task as written, host and
//!   item.
//! - [`History`]: what the earlier invocations recorded. The resume takes each step out as it comes
//!   to it.
//! - [`Inputs`]: what decides a step's effect besides its arguments, such as its user and the files
//!   it sends.
//! - [`Change`]: a difference from the earlier invocations, to which the operator must agree.
//! - To invalidate: to record that a step's result no longer counts, so that the step runs again.
//!
//! # Invariants
//!
//! - A key holds no line number, so adding or editing other tasks does not change it.
//! - A job's id is the same in every invocation until its step is to run again. A node that gets an
//!   id twice joins the first job, so a resume cannot start a command a second time by accident.
//! - A job is recorded before it is sent. No task waits for the disk: the file is synced once a
//!   second, and until then the node keeps the result ([`Journal::once_durable`]).
//! - Nothing is written after a failed write, so the records that are there stay true.
//! - The serde names of records and the way keys are computed are the stored format. Journals of
//!   released versions must still open.
//!
//! # Example
//!
//! A run executes `command: ./migrate {{ 100 | random }}` on one host. The step writes `Observed`
//! with the random number, `Begun` with a digest of its arguments, and `Sent` with the job's id.
//! Then the controller is killed, before the step can write `Ended`.
//!
//! The resume comes to the same key. The template gets the recorded number, so the arguments are
//! as they were. The attempt has no ending, so the job is sent again with the same id, and the node
//! answers with the result that it kept. Now `Ended` is written, and any later resume replays it.

mod answers;
mod changes;
mod cipher;
mod environment;
mod history;
pub mod identity;
mod inputs;
mod lossless;
mod record;
mod sources;
mod step;
mod store;
mod writer;

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use parking_lot::Mutex;

pub use changes::{Change, named};
pub use history::{Carried, History, InvocationNumber, block_restart};
pub use inputs::{Content, Effect, Inputs, Trigger, machine_name};
pub use lossless::LosslessValue;
pub use record::{Ending, Invocation, PipedVariables, TaskDescription};
pub use step::{EarlierRun, Phase, Step, StepDescription};
pub use store::{State, StoredRun, all, find};

use self::environment::RunEnvironment;
use self::record::Record;
use self::sources::SourceDigests;
use self::writer::Writer;
use crate::diagnostic::Result;
use crate::journal::identity::Key;

pub struct Journal {
    /// `None` for a run that is not recorded.
    storage: Option<(StoredRun, Arc<Writer>)>,
    /// Makes this run's job ids differ from any other's.
    nonce: Key,
    /// `None` unless the run is resumed.
    history: Option<Mutex<History>>,
    invocation_number: InvocationNumber,
    environment: Mutex<RunEnvironment>,
    tasks_described: Mutex<HashSet<Key>>,
    written_answers: Mutex<answers::WrittenAnswers>,
    sources: SourceDigests,
    /// This resume has come to a step with `muster_afresh`.
    has_unreplayed_step: AtomicBool,
}

/// A run that this process has taken over, and has yet to go on with.
pub struct Reopened {
    pub run: StoredRun,
    pub history: History,
    writer: Arc<Writer>,
}

impl Reopened {
    pub fn new(run: StoredRun) -> Result<Self> {
        let (history, writer) = run.reopen()?;
        Ok(Self { run, history, writer })
    }
}

impl Journal {
    pub fn unrecorded() -> Self {
        let fallback = || std::time::UNIX_EPOCH.elapsed().unwrap_or_default().as_nanos();
        Self {
            storage: None,
            nonce: Key::default()
                .then(cipher::random().unwrap_or_else(|_| fallback().to_be_bytes())),
            history: None,
            invocation_number: 1,
            environment: Mutex::default(),
            tasks_described: Mutex::default(),
            written_answers: Mutex::default(),
            sources: SourceDigests::default(),
            has_unreplayed_step: AtomicBool::new(false),
        }
    }

    pub fn create(playbooks: &[String], invocation: Invocation) -> Result<Self> {
        let journal = Self { storage: Some(StoredRun::create(playbooks)?), ..Self::unrecorded() };
        journal.append(|| Record::Invoked { nonce: journal.nonce, invocation });
        Ok(journal)
    }

    pub fn resume(Reopened { run, history, writer }: Reopened, invocation: Invocation) -> Self {
        run.mark(State::Running);
        let (nonce, invocation_number) = (history.nonce, history.latest_invocation + 1);
        writer.append(&Record::Invoked { nonce, invocation });
        let (storage, history) = (Some((run, writer)), Some(Mutex::new(history)));
        Self { storage, nonce, history, invocation_number, ..Self::unrecorded() }
    }

    pub fn is_resumed(&self) -> bool {
        self.history.is_some()
    }

    pub fn stored(&self) -> Option<&StoredRun> {
        self.storage.as_ref().map(|(run, _)| run)
    }

    fn append(&self, record: impl FnOnce() -> Record) {
        if let Some((_, writer)) = &self.storage {
            writer.append(&record());
        }
    }

    /// Does `work` once a loss of power can no longer undo the records so far.
    pub fn once_durable(&self, work: impl FnOnce() + Send + 'static) {
        match &self.storage {
            Some((_, writer)) => writer.defer(Box::new(work)),
            None => work(),
        }
    }

    /// Waits for the disk.
    pub fn sync(&self) {
        if let Some((_, writer)) = &self.storage {
            writer.sync();
        }
    }

    /// Whether records are being lost, as on a full disk.
    pub fn is_broken(&self) -> bool {
        self.storage.as_ref().is_some_and(|(_, writer)| writer.is_broken())
    }

    /// For a run that has only its nodes left to clean up: does what waits for the disk, at once. A
    /// run that is killed after this is resumed to finish the clean-up, so it needs all of its
    /// records.
    pub fn prepare_for_cleanup(&self) {
        if let Some((run, writer)) = &self.storage {
            if writer.is_broken() {
                run.mark(State::Succeeded);
            }
            writer.skip_sync();
        }
    }

    /// The node with this spool is being told to forget a job of an earlier invocation.
    pub fn note_release(&self, job: &str, spool: Key) {
        if let Some(mut history) = self.history.as_ref().map(Mutex::lock)
            && history.spent_jobs.get(job) == Some(&spool)
        {
            history.spent_jobs.remove(job);
        }
    }

    /// The jobs of earlier invocations that no step of this one has released, by spool.
    pub fn take_leftover_jobs(&self) -> HashMap<Key, Vec<String>> {
        let mut by_spool = HashMap::<_, Vec<_>>::new();
        if let Some(history) = &self.history {
            for (job, spool) in history.lock().spent_jobs.drain() {
                by_spool.entry(spool).or_default().push(job);
            }
        }
        by_spool
    }

    pub fn end(&self, state: State) {
        self.environment_changes();
        if let Some((run, writer)) = &self.storage {
            run.mark(state);
            if state != State::Succeeded {
                writer.sync();
            }
        }
    }

    /// Has the next resume run these steps again, after it has made the announcement.
    pub fn invalidate(&self, steps: Vec<Key>, announcement: Option<String>) {
        if !steps.is_empty() {
            self.append(|| Record::Invalidated { steps, announcement });
        }
    }

    /// Has the next resume ask the operator about this step.
    pub fn mark_outcome_unknown(&self, step: Key) {
        self.append(|| Record::OutcomeUnknown { step });
    }

    /// `notifiers` are the block's tasks that notified a handler, each with what it notified.
    pub fn note_restart(&self, block: Key, host: &str, notifiers: Vec<(Key, String)>) {
        let (host, notifications) = (host.into(), Vec::new());
        self.append(|| Record::Restarted { block, host, place: None, notifications, notifiers });
    }

    /// The handlers that the block had notified when it was left to start again.
    pub fn carried_notifications(&self, block: Key, host: &str) -> HashSet<Carried> {
        let carried =
            |history: &Mutex<History>| history.lock().carried.remove(&(block, host.into()));
        self.history.as_ref().and_then(carried).unwrap_or_default()
    }
}
