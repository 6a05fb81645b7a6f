//! The record from which a run is resumed.
//!
//! To resume is to replay: the playbook runs again from its top, and each step that had ended gets
//! its result from here. Variables, includes and handlers then come back by the ordinary path.

mod changes;
mod exact;
mod history;
mod record;
mod seal;
mod step;
mod store;
mod writer;

use std::collections::HashSet;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use parking_lot::Mutex;

pub use changes::Change;
pub use exact::Exact;
pub use history::History;
pub use record::{Ending, Invocation, TaskNote};
pub use step::{Rejoin, Step, Subject};
pub use store::{State, StoredRun, all, find};

use self::changes::SourceDigests;
use self::record::Record;
use self::writer::Writer;
use crate::diagnostic::Result;
use crate::identity::Key;

pub struct Journal {
    /// `None` for a run that is not recorded.
    storage: Option<(StoredRun, Arc<Writer>)>,
    /// Makes this run's job ids differ from any other's.
    nonce: Key,
    /// `None` unless the run is resumed.
    history: Option<Mutex<History>>,
    tasks_noted: Mutex<HashSet<Key>>,
    sources: SourceDigests,
    /// A step was run afresh, so the run may rightly take another course.
    looked_again: AtomicBool,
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
            nonce: Key::default().then(seal::random().unwrap_or_else(|_| fallback().to_be_bytes())),
            history: None,
            tasks_noted: Mutex::default(),
            sources: SourceDigests::default(),
            looked_again: AtomicBool::new(false),
        }
    }

    pub fn create(playbooks: &[String], invocation: Invocation) -> Result<Self> {
        let journal = Self { storage: Some(StoredRun::create(playbooks)?), ..Self::unrecorded() };
        journal.append(|| Record::Invoked { nonce: journal.nonce, invocation });
        Ok(journal)
    }

    pub fn resume(Reopened { run, history, writer }: Reopened, invocation: Invocation) -> Self {
        run.mark(State::Running);
        let nonce = history.nonce;
        writer.append(&Record::Invoked { nonce, invocation });
        let (storage, history) = (Some((run, writer)), Some(Mutex::new(history)));
        Self { storage, nonce, history, ..Self::unrecorded() }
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
        self.storage.iter().for_each(|(_, writer)| writer.sync());
    }

    pub fn end(&self, state: State) {
        if let Some((run, writer)) = &self.storage {
            run.mark(state);
            if state == State::Succeeded { writer.abandon() } else { writer.sync() }
        }
    }

    /// Has the next resume run these steps again.
    pub fn void(&self, steps: Vec<Key>) {
        if !steps.is_empty() {
            self.append(|| Record::Voided { steps });
        }
    }

    /// Has the next resume ask the operator about this step.
    pub fn doubt(&self, step: Key) {
        self.append(|| Record::Doubted { step });
    }

    pub fn note_restart(&self, block: Key, host: &str, place: String, notifications: Vec<String>) {
        self.append(|| Record::Restarted { block, host: host.into(), place, notifications });
    }

    /// The handlers that were due when the block was left to start again.
    pub fn carried_notifications(&self, block: Key, host: &str) -> Vec<String> {
        let carried =
            |history: &Mutex<History>| history.lock().carried.remove(&(block, host.into()));
        self.history.as_ref().and_then(carried).unwrap_or_default()
    }
}
