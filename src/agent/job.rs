//! One job, from its order to its answer: started once, or joined if it was started before.

use std::sync::Arc;
use std::time::Duration;
use std::{io, thread};

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use parking_lot::{Condvar, Mutex};

use super::isolated;
use super::line::Line;
use super::spool::{self, Claim, Reader, Record, Spool, State};
use crate::module::{self, Channel, Failure, Node, crash};
use crate::protocol::{Job, Outcome};
use crate::value::Map;

/// How often a job that another agent started is looked at.
const FOLLOW_INTERVAL: Duration = Duration::from_millis(50);

/// The parts of `Request::Start`.
pub struct Order {
    pub body: Vec<u8>,
    pub job_bytes: usize,
    pub earlier_boot: Option<String>,
}

/// Takes an [`Outcome`] as a frame's body.
pub type Answer = Arc<dyn Fn(&[u8]) + Send + Sync>;

/// What the main loop and a job's thread tell each other.
#[derive(Default)]
pub struct Control {
    progress: Mutex<Progress>,
    changed: Condvar,
}

#[derive(Default)]
struct Progress {
    supervisor: Option<Pid>,
    cancelled: bool,
    independent: bool,
    concluded: bool,
}

impl Control {
    fn update(&self, change: impl FnOnce(&mut Progress)) {
        let mut progress = self.progress.lock();
        change(&mut progress);
        if let (true, Some(supervisor)) = (progress.cancelled, progress.supervisor) {
            let _ = kill(supervisor, Signal::SIGTERM);
        }
        self.changed.notify_all();
    }

    pub fn cancel(&self) {
        self.update(|progress| progress.cancelled = true);
    }

    /// The job no longer needs this process. `supervisor` is whom to tell of a cancellation.
    pub fn mark_independent(&self, supervisor: Option<Pid>) {
        self.update(|progress| (progress.independent, progress.supervisor) = (true, supervisor));
    }

    pub fn mark_concluded(&self) {
        self.update(|progress| (progress.concluded, progress.supervisor) = (true, None));
    }

    pub fn wait_until_concluded(&self) {
        self.changed.wait_while(&mut self.progress.lock(), |progress| !progress.concluded);
    }

    pub fn wait_until_independent(&self) {
        let needs_us = |progress: &mut Progress| !progress.concluded && !progress.independent;
        self.changed.wait_while(&mut self.progress.lock(), needs_us);
    }

    fn mark_dependent(&self) {
        self.update(|progress| (progress.independent, progress.supervisor) = (false, None));
    }
}

/// Calls `answer` exactly once.
pub fn run(order: &Order, line: Line, spool: &Spool, control: &Control, answer: &Answer) {
    if let Err(error) = start_or_join(order, line, spool, control, answer) {
        answer(&Outcome::Broken(error.to_string()).to_body());
    }
}

fn start_or_join(
    order: &Order,
    mut line: Line,
    spool: &Spool,
    control: &Control,
    answer: &Answer,
) -> io::Result<()> {
    let (json, content) = order.body.split_at(order.job_bytes.min(order.body.len()));
    let job: Job = serde_json::from_slice(json)
        .map_err(|error| io::Error::other(format!("the node cannot read the task: {error}")))?;
    line.accept_offers(&job.offers, content);
    if !leaves_a_trace(&job) {
        answer(&Outcome::Finished(run_module(&job, &line, answer.clone())).to_body());
        return Ok(());
    }
    let rebooted = order.earlier_boot.as_ref().is_some_and(|boot| boot != spool::boot_id());

    let outcome = loop {
        match spool.claim(&job.id)? {
            // The record of a job that did start may not have reached the disk.
            Claim::New(record) if rebooted => {
                record.discard();
                break Outcome::Rebooted.to_body();
            }
            Claim::New(record) if needs_own_process(&job) => {
                return isolated::run(&job, json, record, &line, control, answer);
            }
            Claim::New(record) => break run_in_agent(&job, record, &line, answer),
            Claim::Taken(reader) if job.background => {
                break isolated::started(&job, reader.path()).to_body();
            }
            Claim::Taken(reader) => match follow(reader, &line, control)? {
                Some(outcome) => break outcome,
                None => control.mark_dependent(),
            },
        }
    };
    answer(&outcome);
    Ok(())
}

/// False for a job that may be run any number of times, and so needs no record.
pub fn leaves_a_trace(job: &Job) -> bool {
    !job.check_mode || needs_own_process(job)
}

pub fn needs_own_process(job: &Job) -> bool {
    job.background
        || job.timeout.is_some()
        || module::for_job(&job.module).is_some_and(|entry| entry.isolated)
}

/// Only a change is kept: any other result of a quick module can be had by running it again.
fn run_in_agent(job: &Job, record: Record, line: &Line, on_crash: &Answer) -> Vec<u8> {
    let result = run_module(job, line, on_crash.clone());
    let worth_keeping = result.flag("changed") && !line.was_interrupted();
    let outcome = Outcome::Finished(result).to_body();
    if worth_keeping {
        record.finish(&outcome);
    } else {
        record.discard();
    }
    outcome
}

/// If the module panics, `on_crash` gets the job's outcome, and this never returns.
pub fn run_module(job: &Job, channel: &dyn Channel, on_crash: Answer) -> Map {
    let Some(entry) = module::for_job(&job.module) else {
        return Failure::new(format!("the agent has no module `{}`", job.module)).into_result();
    };
    let report = move |result| on_crash(&Outcome::Finished(result).to_body());
    crash::containing(&job.module, report, || entry.run(&Node::new(job, channel)))
}

/// Waits for a job through its record. `None` if it was withdrawn and may be started afresh.
pub fn follow(mut reader: Reader, line: &Line, control: &Control) -> io::Result<Option<Vec<u8>>> {
    loop {
        match reader.look(|stream, offset, bytes| line.output_at(stream, offset, bytes))? {
            State::Running { supervisor } => control.mark_independent(supervisor),
            State::Ended(outcome) => return Ok(Some(outcome)),
            State::Withdrawn => return Ok(None),
        }
        thread::sleep(FOLLOW_INTERVAL);
    }
}
