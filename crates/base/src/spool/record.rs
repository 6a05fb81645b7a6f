//! One job's file in the spool: frames, valid up to the last whole one, locked while the job runs.

use std::fs::{self, File, TryLockError};
use std::io::{self, Seek, Write};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use nix::unistd::Pid;
use serde::{Deserialize, Serialize};

use super::{Claim, boot_id};
use crate::protocol::frame::{self, Decoder, Frame};
use crate::protocol::{Outcome, Stream};
use crate::sys::open_private;

const VERSION: u32 = 1;
/// Live output past this is not recorded. The result carries its own copy.
const MAX_OUTPUT_BYTES: u64 = 4 << 20;

#[derive(Serialize, Deserialize)]
enum Entry {
    Header { version: u32, boot_id: String },
    Supervisor { pid: i32 },
    Output { stream: Stream, offset: u64 },
    Done,
}

/// The job belongs to whoever holds the lock on its file while that is still empty.
pub fn claim(path: PathBuf) -> io::Result<Claim> {
    let file = open_private(&path)?;
    if !was_locked(file.try_lock())?
        || !file.metadata().map(|it| it.len() == 0 && it.nlink() > 0)?
    {
        drop(file);
        return match Reader::open(&path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => claim(path),
            opened => opened.map(Claim::Taken),
        };
    }
    let record = Record { path, file };
    match record.append(&Entry::Header { version: VERSION, boot_id: boot_id().to_owned() }, &[]) {
        Ok(()) => Ok(Claim::New(record)),
        Err(error) => {
            record.discard();
            Err(error)
        }
    }
}

fn was_locked(attempt: Result<(), TryLockError>) -> io::Result<bool> {
    match attempt {
        Ok(()) => Ok(true),
        Err(TryLockError::WouldBlock) => Ok(false),
        Err(TryLockError::Error(error)) => Err(error),
    }
}

/// The writing end. A failed write is no reason to stop a job: the controller is usually there to
/// take the result, and otherwise it learns that the outcome is unknown.
pub struct Record {
    path: PathBuf,
    file: File,
}

impl Record {
    /// The record whose [`Record::share`] gave `file` to this process.
    pub fn adopt(path: &Path, file: File) -> Self {
        Self { path: path.to_owned(), file }
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Another handle, which holds the same lock.
    pub fn share(&self) -> io::Result<File> {
        self.file.try_clone()
    }

    fn append(&self, entry: &Entry, body: &[u8]) -> io::Result<()> {
        (&self.file).write_all(&frame::encode(entry, body)?)
    }

    /// Names this process as the one to signal, and gives the record's length so far.
    pub fn add_supervisor(&self) -> u64 {
        let _ = self.append(&Entry::Supervisor { pid: Pid::this().as_raw() }, &[]);
        self.file.metadata().map_or(0, |metadata| metadata.len())
    }

    pub fn add_output(&self, stream: Stream, offset: u64, bytes: &[u8]) {
        if offset < MAX_OUTPUT_BYTES {
            let _ = self.append(&Entry::Output { stream, offset }, bytes);
        }
    }

    pub fn finish(&self, outcome: &[u8]) {
        let _ = self.append(&Entry::Done, outcome);
    }

    /// Replaces all that a killed worker wrote, since its last frame may be torn.
    pub fn overrule(self, preamble_bytes: u64, outcome: &[u8]) {
        let _ = self.file.set_len(preamble_bytes);
        self.finish(outcome);
    }

    /// Makes it as if the job had never been started.
    pub fn discard(&self) {
        let _ = fs::remove_file(&self.path);
    }
}

#[derive(Debug, PartialEq)]
pub enum State {
    Running {
        supervisor: Option<Pid>,
    },
    /// An [`Outcome`] as a frame's body.
    Ended(Vec<u8>),
    /// Never started, or discarded.
    Withdrawn,
}

pub struct Reader {
    path: PathBuf,
    file: File,
    decoder: Decoder,
    /// `None` until the header has been read.
    same_boot: Option<bool>,
    supervisor: Option<Pid>,
}

impl Reader {
    pub fn open(path: &Path) -> io::Result<Self> {
        let (path, file) = (path.to_owned(), File::open(path)?);
        Ok(Self { path, file, decoder: Decoder::default(), same_boot: None, supervisor: None })
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Reads what is new. Output may be given more than once; its offset tells.
    pub fn look(&mut self, mut output: impl FnMut(Stream, u64, &[u8])) -> io::Result<State> {
        let running = !was_locked(self.file.try_lock_shared())?;
        if !running {
            self.file.unlock()?;
            // The supervisor may have overruled what was read before.
            self.file.rewind()?;
            self.decoder = Decoder::default();
        }
        while let Ok(Some(Frame { message, body })) = self.decoder.read(&self.file) {
            match message {
                Entry::Header { version: VERSION, boot_id: recorded } => {
                    self.same_boot = Some(recorded == boot_id());
                }
                Entry::Header { version, .. } => {
                    let path = self.path.display();
                    let problem =
                        format!("{path} has format {version}; this muster reads {VERSION}");
                    return Err(io::Error::other(problem));
                }
                Entry::Supervisor { pid } => self.supervisor = Some(Pid::from_raw(pid)),
                Entry::Output { stream, offset } => output(stream, offset, &body),
                Entry::Done => return Ok(State::Ended(body)),
            }
        }
        let metadata = self.file.metadata()?;
        Ok(match self.same_boot {
            Some(true) if running => State::Running { supervisor: self.supervisor },
            _ if running => State::Running { supervisor: None },
            _ if metadata.len() == 0 || metadata.nlink() == 0 => State::Withdrawn,
            Some(false) => State::Ended(Outcome::Rebooted.to_body()),
            _ => State::Ended(Outcome::Vanished.to_body()),
        })
    }
}
