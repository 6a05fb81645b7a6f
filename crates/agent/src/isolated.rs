//! The agent's side of a job that has its own process: starts it, and relays for it while it can.

use std::io::{self, Write};
use std::net::Shutdown;
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::process::{Child, Command, Stdio};

use nix::unistd::Pid;
use parking_lot::Mutex;

use super::channel::JobChannel;
use super::job::{self, Answer, JobControl};
use super::worker::{WorkerMessage, send_message};
use super::{login_session, process, supervisor};
use crate::module::Channel;
use crate::protocol::frame::{Decoder, Frame};
use crate::protocol::{Job, Outcome};
use crate::spool::{Reader, Record, agent_id};
use crate::value::Map;

pub fn run(
    job: &Job,
    json: &[u8],
    record: Record,
    channel: &JobChannel,
    control: &JobControl,
    answer: &Answer,
    supervisors: &Mutex<Vec<Pid>>,
) -> io::Result<()> {
    let path = record.path().to_owned();
    let (mut supervisor, socket) = match spawn(&record) {
        Ok(spawned) => spawned,
        Err(error) => {
            record.discard();
            return Err(io::Error::other(format!("the node cannot start a process: {error}")));
        }
    };
    let pid = Pid::from_raw(supervisor.id() as i32);
    supervisors.lock().push(pid);
    // The lock on the record is now the supervisor's alone.
    drop(record);
    // The arguments may hold secrets, so they go through the socket. A failure shows in the record.
    let _ = send_message(&socket, &WorkerMessage::Job { agent: agent_id::own().into() }, json);
    if job.background {
        // The controller serves a job's files only until it has the answer.
        if !job.offers.is_empty() {
            relay(&socket, channel, Until::Taken(job.offers.len()));
        }
        answer(&started(job, &path).to_body());
        relay(&socket, channel, Until::DoneUnwatched);
    } else {
        control.mark_independent(Some(pid));
        let outcome = relay(&socket, channel, Until::Done)
            .or_else(|| job::follow(Reader::open(&path).ok()?, channel, control).ok()?);
        answer(&outcome.unwrap_or_else(|| Outcome::Vanished.to_body()));
    }
    let _ = supervisor.wait();
    supervisors.lock().retain(|other| *other != pid);
    Ok(())
}

fn spawn(record: &Record) -> io::Result<(Child, UnixStream)> {
    login_session::leave_if_it_kills();
    match spawn_as(process::another_agent(), record) {
        Err(error) if error.kind() == io::ErrorKind::PermissionDenied => {
            spawn_as(process::another_agent_through_shell(), record)
        }
        spawned => spawned,
    }
}

fn spawn_as(mut agent: Command, record: &Record) -> io::Result<(Child, UnixStream)> {
    let (ours, theirs) = UnixStream::pair()?;
    let supervisor = agent
        .arg(supervisor::ARGUMENT)
        .arg(record.path())
        .stdin(OwnedFd::from(theirs))
        .stdout(record.share()?)
        .stderr(Stdio::null())
        .spawn()?;
    Ok((supervisor, ours))
}

/// What Ansible answers for `async` with `poll: 0`.
pub fn started(job: &Job, record: &Path) -> Outcome {
    let result = Map::new().with("failed", 0).with("started", 1).with("finished", 0);
    let result = result.with("ansible_job_id", &job.id).with("results_file", record);
    Outcome::Finished(result.with("changed", true))
}

#[derive(Clone, Copy, PartialEq)]
enum Until {
    /// The worker has asked for this many files, and has them.
    Taken(usize),
    Done,
    /// As `Done`, but its output is not passed on.
    DoneUnwatched,
}

/// Serves the worker, at the longest until it gives its outcome or either side is gone.
fn relay(socket: &UnixStream, channel: &JobChannel, until: Until) -> Option<Vec<u8>> {
    let (mut decoder, mut taken) = (Decoder::default(), 0);
    while let Ok(Some(Frame { message, body })) = decoder.read(socket) {
        taken += usize::from(matches!(message, WorkerMessage::Want(_)));
        let transfer = match message {
            WorkerMessage::Done => return Some(body),
            WorkerMessage::Expect => {
                channel.expect(serde_json::from_slice(&body).unwrap_or_default());
                continue;
            }
            WorkerMessage::Want(offer) => channel.receive(offer, &mut Chunks(socket)),
            WorkerMessage::Data => channel.send_chunk(&body),
            WorkerMessage::Output { stream, offset } if until == Until::Done => {
                channel.output_at(stream, offset, &body);
                continue;
            }
            WorkerMessage::Output { .. } | WorkerMessage::Job { .. } | WorkerMessage::End(_) => {
                continue;
            }
        };
        let end = WorkerMessage::End(transfer.err().map(|error| error.to_string()));
        if channel.was_interrupted() || send_message(socket, &end, &[]).is_err() {
            break;
        }
        if until == Until::Taken(taken) {
            return None;
        }
    }
    let _ = socket.shutdown(Shutdown::Both);
    None
}

struct Chunks<'a>(&'a UnixStream);

impl Write for Chunks<'_> {
    fn write(&mut self, chunk: &[u8]) -> io::Result<usize> {
        send_message(self.0, &WorkerMessage::Data, chunk).map(|()| chunk.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
