//! The folders of runs: making, finding, locking and pruning them.

use std::fs::{self, DirBuilder, File, TryLockError};
use std::io::{self, Read, Write};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::cipher::{self, Cipher, KEY_BYTES};
use super::history::History;
use super::writer::Writer;
use crate::diagnostic::{Diagnostic, Result};
use crate::loader::cannot;
use crate::sys::{open_private, xdg};

const VERSION: u32 = 2;
const RUNS_KEPT: usize = 100;
/// A run that can be resumed is kept this long, however many came after it.
const UNFINISHED_KEPT: Duration = Duration::from_secs(30 * 24 * 60 * 60);
/// `muster runs` holds each lock for an instant.
const LOCK_TRIES: u32 = 10;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum State {
    Running,
    Succeeded,
    Failed,
    Cancelled,
    Killed,
}

/// The first line of `run.jsonl`; each later one is a [`StateChange`].
#[derive(Serialize, Deserialize)]
pub struct Heading {
    version: u32,
    /// In seconds since 1970.
    pub started: i64,
    pub playbooks: Vec<String>,
    pub folder: String,
}

#[derive(Serialize, Deserialize)]
struct StateChange {
    state: State,
    time: i64,
}

#[derive(Clone)]
pub struct StoredRun {
    pub id: String,
    store: PathBuf,
}

fn store() -> io::Result<PathBuf> {
    let state = xdg::state_home();
    state.map(|state| state.join("muster")).ok_or_else(|| io::Error::other("there is no home"))
}

/// Oldest first.
pub fn all() -> Vec<StoredRun> {
    let Ok(store) = store() else { return Vec::new() };
    let entries = fs::read_dir(store.join("runs")).into_iter().flatten().flatten();
    let mut ids: Vec<_> = entries.filter_map(|it| it.file_name().into_string().ok()).collect();
    ids.retain(|id| id.starts_with(|first: char| first.is_ascii_digit()));
    ids.sort();
    ids.into_iter().map(|id| StoredRun { id, store: store.clone() }).collect()
}

/// The run with this id, or with the only id that starts or ends so; by default, the latest.
pub fn find(id: Option<&str>) -> Result<StoredRun> {
    let mut runs = all();
    let Some(id) = id else {
        return runs.pop().ok_or_else(|| Diagnostic::new("no run is on record"));
    };
    runs.retain(|run| run.id.starts_with(id) || run.id.ends_with(id));
    let problem = match (runs.pop(), runs.is_empty()) {
        (Some(only), true) => return Ok(only),
        (Some(_), false) => format!("'{id}' could be any of {} runs", runs.len() + 1),
        (None, _) => format!("there is no run '{id}'"),
    };
    Err(Diagnostic::new(problem).hint("'muster runs' lists them"))
}

impl StoredRun {
    pub(super) fn create(playbooks: &[String]) -> Result<(Self, Arc<Writer>)> {
        let store = store().map_err(|error| cannot("find", Path::new("~/.local"), &error))?;
        Self::create_in(&store, playbooks).map_err(|error| cannot("write in", &store, &error))
    }

    fn create_in(store: &Path, playbooks: &[String]) -> io::Result<(Self, Arc<Writer>)> {
        let [runs, keys] = ["runs", "keys"].map(|name| store.join(name));
        for folder in [&runs, &keys] {
            DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
        }
        prune();
        let (run, now) = loop {
            let now = Timestamp::now();
            // The last part is the fraction of the second, so that ids sort by age.
            let fraction = i64::from(now.subsec_microsecond()) * 0x10000 / 1_000_000;
            let id = format!("{}-{fraction:04x}", now.strftime("%Y%m%d-%H%M%S"));
            let run = Self { id, store: store.to_owned() };
            match DirBuilder::new().mode(0o700).create(run.folder()) {
                Err(error) if error.kind() == io::ErrorKind::AlreadyExists => {}
                made => break (made.map(|()| run)?, now),
            }
        };
        let heading = Heading {
            version: VERSION,
            started: now.as_second(),
            playbooks: playbooks.to_vec(),
            folder: std::env::current_dir().unwrap_or_default().display().to_string(),
        };
        let fill = || {
            let (file, key) = (open_private(&run.journal_path())?, cipher::random::<KEY_BYTES>()?);
            file.lock()?;
            open_private(&run.key_path())?.write_all(&key)?;
            writeln!(open_private(&run.heading_path())?, "{}", serde_json::to_string(&heading)?)?;
            let needed = vec![run.key_path(), run.heading_path(), run.folder(), runs, keys];
            Writer::start(run.journal_path(), file, Cipher::new(&key)?, 0, needed)
        };
        let writer = fill().inspect_err(|_| run.remove())?;
        Ok((run, writer))
    }

    /// Takes the run over. No other process can, until this one ends.
    pub(super) fn reopen(&self) -> Result<(History, Arc<Writer>)> {
        let refuse = |why: &str| Diagnostic::new(format!("run {} {why}", self.id));
        self.heading()?;
        let path = self.journal_path();
        let unreadable = |error| cannot("read", &path, &error);
        let opened = File::options().read(true).append(true).open(&path);
        if opened.as_ref().is_ok_and(|file| !take_lock(file)) {
            return Err(refuse("is in use by another process"));
        }
        if self.last_recorded_state() == State::Succeeded {
            return Err(refuse("succeeded, so there is nothing to resume")
                .hint("'muster runs' lists the others"));
        }
        let mut file = opened.map_err(unreadable)?;
        let key = fs::read(self.key_path()).map_err(|it| cannot("read", &self.key_path(), &it))?;
        let mut history = History::default();
        let read = move |history: &mut History| {
            let (cipher, mut bytes) = (Cipher::new(&key)?, Vec::new());
            file.read_to_end(&mut bytes)?;
            let length = cipher.read(&mut bytes, |record| history.take(record))?;
            file.set_len(length)?;
            Writer::start(self.journal_path(), file, cipher, length, Vec::new())
        };
        let writer = read(&mut history).map_err(unreadable)?;
        history.index();
        Ok((history, writer))
    }

    fn folder(&self) -> PathBuf {
        self.store.join("runs").join(&self.id)
    }

    fn journal_path(&self) -> PathBuf {
        self.folder().join("journal")
    }

    fn heading_path(&self) -> PathBuf {
        self.folder().join("run.jsonl")
    }

    pub fn events_path(&self) -> PathBuf {
        self.folder().join("events.jsonl")
    }

    /// Apart from the run's folder, so that a copy of that gives no secret away.
    fn key_path(&self) -> PathBuf {
        self.store.join("keys").join(&self.id)
    }

    /// Empties the file of events, for an invocation to write them all.
    pub fn start_events(&self) -> io::Result<File> {
        let file = open_private(&self.events_path())?;
        file.set_len(0).map(|()| file)
    }

    pub fn heading(&self) -> Result<Heading> {
        let path = self.heading_path();
        let text = fs::read_to_string(&path).map_err(|error| cannot("read", &path, &error))?;
        let first = text.lines().next().unwrap_or_default();
        let version = serde_json::from_str::<serde_json::Value>(first).ok();
        match version.and_then(|heading| heading["version"].as_u64()) {
            Some(newer) if newer > VERSION.into() => Err(Diagnostic::new(format!(
                "run {} has format {newer}, and this muster reads {VERSION}",
                self.id
            ))),
            _ => serde_json::from_str(first).map_err(|error| cannot("read", &path, &error.into())),
        }
    }

    fn last_recorded_state(&self) -> State {
        let text = fs::read_to_string(self.heading_path()).unwrap_or_default();
        let last =
            text.lines().rev().find_map(|line| serde_json::from_str::<StateChange>(line).ok());
        last.map_or(State::Running, |change| change.state)
    }

    pub fn state(&self) -> State {
        let is_held = |file: File| matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock));
        match (File::open(self.journal_path()).is_ok_and(is_held), self.last_recorded_state()) {
            (true, _) => State::Running,
            (false, State::Running) => State::Killed,
            (false, ended) => ended,
        }
    }

    /// A run that has succeeded needs no replay, so its results and their key go.
    pub(super) fn mark(&self, state: State) {
        let change = StateChange { state, time: Timestamp::now().as_second() };
        let line = serde_json::to_string(&change).unwrap_or_default() + "\n";
        let _ = open_private(&self.heading_path()).and_then(|mut it| it.write_all(line.as_bytes()));
        if state == State::Succeeded {
            let _ = [self.key_path(), self.journal_path()].map(fs::remove_file);
        }
    }

    fn remove(&self) {
        let _ = fs::remove_file(self.key_path());
        let _ = fs::remove_dir_all(self.folder());
    }

    fn is_expendable(&self) -> bool {
        let idle = fs::metadata(self.journal_path()).and_then(|journal| journal.modified());
        let idle = idle.map(|time| time.elapsed().unwrap_or_default());
        self.state() != State::Running && !idle.is_ok_and(|idle| idle < UNFINISHED_KEPT)
    }
}

/// Makes room for one more run.
fn prune() {
    let runs = all();
    let older = runs.iter().rev().skip(RUNS_KEPT - 1);
    older.filter(|run| run.is_expendable()).for_each(StoredRun::remove);
}

fn take_lock(file: &File) -> bool {
    (0..LOCK_TRIES).any(|_| {
        file.try_lock().inspect_err(|_| std::thread::sleep(Duration::from_millis(20))).is_ok()
    })
}
