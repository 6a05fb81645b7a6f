//! The detached parent of a job's process tree. It enforces the time-out, with or without a
//! controller, and leaves when the worker does, so a daemon that the job started lives on.

use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};
use std::{env, fs, io};

use nix::errno::Errno;
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use nix::sys::prctl::set_child_subreaper;
use nix::sys::signal::{SigSet, Signal};
use nix::sys::signalfd::{SfdFlags, SignalFd};
use nix::sys::wait::WaitStatus;
use nix::unistd::{ForkResult, Pid, fork, setsid};

use super::process;
use super::worker::{self, WorkerMessage};
use crate::protocol::frame::{Decoder, Frame};
use crate::protocol::{Job, Outcome};
use crate::spool::Record;
use crate::sys::{self, process_tree};

pub const ARGUMENT: &str = "job";

/// Standard input is a socket to the agent, and standard output is the job's locked record.
pub fn run(path: &Path) -> io::Result<()> {
    let signals = SigSet::from_iter([Signal::SIGCHLD, Signal::SIGTERM]);
    signals.thread_block()?;
    setsid()?;
    // Orphans come to us rather than to init, so none escapes by forking twice or by `setsid`.
    // Only an emulator refuses this, and there the rest of the tree can still be found.
    let _ = set_child_subreaper(true);
    let (socket, file) = process::take_stdio()?;
    let (socket, record) = (UnixStream::from(socket), Record::adopt(path, file.into()));
    let Ok(Some(Frame { message: WorkerMessage::Job { agent }, body })) =
        Decoder::default().read(&socket)
    else {
        record.discard();
        return Ok(());
    };
    let job: Job = serde_json::from_slice(&body)?;
    let preamble_bytes = record.add_supervisor();
    let folder_prefix = sys::folder_prefix();

    // SAFETY: this process has one thread, so the child may do anything.
    let outcome = match unsafe { fork() } {
        Ok(ForkResult::Child) => {
            signals.thread_unblock()?;
            worker::run(&job, agent, socket, record);
            return Ok(());
        }
        Ok(ForkResult::Parent { child }) => {
            let limit = job.timeout.map(Duration::from_secs);
            let deadline = limit.and_then(|limit| Instant::now().checked_add(limit));
            let Some(outcome) = watch(child, &signals, deadline)? else { return Ok(()) };
            process_tree::end(child);
            remove_folders(folder_prefix, &job);
            outcome
        }
        Err(error) => Outcome::Broken(format!("the node cannot start a process: {error}")),
    };
    record.overrule(preamble_bytes, &outcome.to_body());
    Ok(())
}

/// A killed worker leaves its temporary folders behind.
fn remove_folders(prefix: &str, job: &Job) {
    let home = sys::path::variable("HOME", &job.environment).map(PathBuf::from);
    let chosen = job.remote_tmp.as_ref().map(|it| sys::path::expand(it, &job.environment).into());
    for entry in home
        .into_iter()
        .chain(chosen)
        .chain([env::temp_dir()])
        .flat_map(fs::read_dir)
        .flatten()
        .flatten()
    {
        if entry.file_name().as_encoded_bytes().starts_with(prefix.as_bytes()) {
            let _ = fs::remove_dir_all(entry.path());
        }
    }
}

/// `None` once the worker has finished by itself; otherwise why the job must end.
fn watch(worker: Pid, signals: &SigSet, deadline: Option<Instant>) -> io::Result<Option<Outcome>> {
    let signals = SignalFd::with_flags(signals, SfdFlags::SFD_NONBLOCK | SfdFlags::SFD_CLOEXEC)?;
    loop {
        match process_tree::reap().find(|status| status.pid() == Some(worker)) {
            Some(WaitStatus::Exited(_, 0)) => return Ok(None),
            Some(_) => return Ok(Some(Outcome::Vanished)),
            None => {}
        }
        let left = deadline.map(|deadline| deadline.saturating_duration_since(Instant::now()));
        if left.is_some_and(|left| left.is_zero()) {
            return Ok(Some(Outcome::TimedOut));
        }
        let wait = left.and_then(|left| PollTimeout::try_from(left).ok());
        let mut waiting = [PollFd::new(signals.as_fd(), PollFlags::POLLIN)];
        match poll(&mut waiting, wait.unwrap_or(PollTimeout::MAX)) {
            Ok(_) | Err(Errno::EINTR) => {}
            Err(error) => return Err(error.into()),
        }
        if signals.read_signal()?.is_some_and(|info| info.ssi_signo == Signal::SIGTERM as u32) {
            return Ok(Some(Outcome::Cancelled));
        }
    }
}
