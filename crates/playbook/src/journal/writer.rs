//! Appending records, and knowing when they are on the disk.

use std::fs::File;
use std::io::{self, Write};
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Weak};
use std::time::Duration;

use parking_lot::Mutex;

use super::cipher::Cipher;
use super::record::Record;
use crate::diagnostic::{self, Diagnostic};
use crate::sys::error_text;

/// No task waits for the disk. Until a result is there, its node keeps a copy.
const SYNC_INTERVAL: Duration = Duration::from_secs(1);

pub type Deferred = Box<dyn FnOnce() + Send>;

pub struct Writer {
    path: PathBuf,
    /// Locked for as long as this process has the run.
    file: File,
    tail: Mutex<Tail>,
    broken: AtomicBool,
    deferred: Mutex<Vec<Deferred>>,
    /// Held while syncing.
    synced: Mutex<Synced>,
}

struct Tail {
    cipher: Cipher,
    length: u64,
}

struct Synced {
    length: u64,
    /// The files and folders without which the journal cannot be found or opened.
    still_to_sync: Vec<PathBuf>,
}

impl Writer {
    pub fn start(
        path: PathBuf,
        file: File,
        cipher: Cipher,
        length: u64,
        still_to_sync: Vec<PathBuf>,
    ) -> io::Result<Arc<Self>> {
        let writer = Arc::new(Self {
            path,
            file,
            tail: Mutex::new(Tail { cipher, length }),
            broken: AtomicBool::new(false),
            deferred: Mutex::default(),
            synced: Mutex::new(Synced { length: 0, still_to_sync }),
        });
        let weak = Arc::downgrade(&writer);
        std::thread::Builder::new().spawn(move || keep_syncing(&weak))?;
        Ok(writer)
    }

    /// Once this returns, the record survives the death of the process.
    pub fn append(&self, record: &Record) {
        let attempt = || {
            let json = serde_json::to_vec(record)?;
            let tail = &mut *self.tail.lock();
            if !self.is_broken() {
                let frame = tail.cipher.frame(json, tail.length)?;
                (&self.file).write_all(&frame).inspect_err(|error| self.give_up(error))?;
                tail.length += frame.len() as u64;
            }
            Ok(())
        };
        attempt().unwrap_or_else(|error| self.give_up(&error));
    }

    /// Nothing is written after a gap, so what was written stays true.
    fn give_up(&self, error: &io::Error) {
        if !self.broken.swap(true, Ordering::Relaxed) {
            let message = format!("cannot write {}: {}", self.path.display(), error_text(error));
            let hint = "the run goes on; a resume would take the later results from the nodes";
            diagnostic::warn(Diagnostic::new(message).hint(hint));
        }
    }

    /// Does `work` once all the records so far are on the disk.
    pub fn defer(&self, work: Deferred) {
        self.deferred.lock().push(work);
    }

    pub fn sync(&self) {
        let synced = &mut *self.synced.lock();
        let due = std::mem::take(&mut *self.deferred.lock());
        let length = self.tail.lock().length;
        if length > synced.length {
            // Some file systems cannot sync a folder, and need not.
            for path in synced.still_to_sync.drain(..) {
                let _ = File::open(path).and_then(|file| file.sync_all());
            }
            self.file.sync_data().unwrap_or_else(|error| self.give_up(&error));
            synced.length = length;
        }
        if self.is_broken() {
            self.deferred.lock().extend(due);
        } else {
            for work in due {
                work();
            }
        }
    }

    pub fn is_broken(&self) -> bool {
        self.broken.load(Ordering::Relaxed)
    }

    /// Does the deferred work without waiting for the disk.
    pub fn skip_sync(&self) {
        let _no_sync_under_way = self.synced.lock();
        for work in std::mem::take(&mut *self.deferred.lock()) {
            work();
        }
    }
}

fn keep_syncing(writer: &Weak<Writer>) {
    loop {
        std::thread::sleep(SYNC_INTERVAL);
        let Some(writer) = writer.upgrade() else { return };
        writer.sync();
    }
}
