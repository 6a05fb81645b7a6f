//! One job, from its request to its answer: started once, or joined if it was started before.

use std::sync::Arc;
use std::time::{Duration, Instant};
use std::{io, thread};

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use parking_lot::{Condvar, Mutex};

use super::channel::JobChannel;
use super::isolated;
use super::lease::Lease;
use crate::MODULES;
use crate::module::{Channel, Node, crash};
use crate::protocol::{EarlierRequest, Job, Outcome};
use crate::spool::agent_id;
use crate::spool::{self, Claim, Reader, Record, Spool, State};
use crate::sys::Failure;
use crate::value::Map;

/// How often a job that another agent started is looked at.
const FOLLOW_INTERVAL: Duration = Duration::from_millis(50);

/// The parts of `Request::Start`.
pub struct StartRequest {
    pub body: Vec<u8>,
    pub job_bytes: usize,
    pub earlier: Option<EarlierRequest>,
}

/// What all of an agent's jobs share.
pub struct Shared {
    pub spool: Spool,
    pub lease: Arc<Lease>,
    /// The children of this process that outlive it.
    pub supervisors: Mutex<Vec<Pid>>,
}

/// Takes an [`Outcome`] as a frame's body.
pub type Answer = Arc<dyn Fn(&[u8]) + Send + Sync>;

/// What the main loop and a job's thread tell each other.
#[derive(Default)]
pub struct JobControl {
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

impl Progress {
    fn needs_us(&self) -> bool {
        !self.concluded && !self.independent
    }
}

impl JobControl {
    fn update(&self, change: impl FnOnce(&mut Progress)) {
        let mut progress = self.progress.lock();
        change(&mut progress);
        if progress.cancelled
            && let Some(supervisor) = progress.supervisor
        {
            let _ = kill(supervisor, Signal::SIGTERM);
        }
        self.changed.notify_all();
    }

    pub fn cancel(&self) {
        self.update(|progress| progress.cancelled = true);
    }

    /// The job no longer needs this process. `supervisor` is whom to tell of a cancellation.
    pub fn mark_independent(&self, supervisor: Option<Pid>) {
        self.update(|progress| {
            progress.independent = true;
            progress.supervisor = supervisor;
        });
    }

    pub fn mark_concluded(&self) {
        self.update(|progress| {
            progress.concluded = true;
            progress.supervisor = None;
        });
    }

    pub fn wait_until_concluded(&self) {
        self.changed.wait_while(&mut self.progress.lock(), |progress| !progress.concluded);
    }

    /// Whether the job is still on a thread of this process when the deadline comes.
    pub fn is_stuck_at(&self, deadline: Instant) -> bool {
        let mut progress = self.progress.lock();
        self.changed.wait_while_until(&mut progress, |progress| progress.needs_us(), deadline);
        progress.needs_us()
    }

    pub fn wait_until_independent(&self) {
        self.changed.wait_while(&mut self.progress.lock(), |progress| progress.needs_us());
    }

    fn mark_dependent(&self) {
        self.update(|progress| {
            progress.independent = false;
            progress.supervisor = None;
        });
    }
}

/// Calls `answer` once, unless the agent's lease has ended.
pub fn run(
    request: &StartRequest,
    channel: JobChannel,
    shared: &Shared,
    control: &JobControl,
    answer: &Answer,
) {
    if let Err(error) = start_or_join(request, channel, shared, control, answer) {
        answer(&Outcome::Broken(error.to_string()).to_body());
    }
}

fn start_or_join(
    request: &StartRequest,
    mut channel: JobChannel,
    shared: &Shared,
    control: &JobControl,
    answer: &Answer,
) -> io::Result<()> {
    let (json, content) = request.body.split_at(request.job_bytes.min(request.body.len()));
    let job: Job = serde_json::from_slice(json)
        .map_err(|error| io::Error::other(format!("the node cannot read the task: {error}")))?;
    channel.accept_offers(&job.offers, content);
    if !MODULES.needs_record(&job) {
        answer(&Outcome::Finished(run_module(&job, &channel, answer.clone())).to_body());
        return Ok(());
    }
    let Shared { spool, lease, supervisors } = shared;
    let rebooted = request.earlier.as_ref().is_some_and(|it| it.boot_id != spool::boot_id());
    let earlier_agents = request.earlier.iter().flat_map(|earlier| &earlier.agents);
    for agent in earlier_agents.filter(|agent| *agent != agent_id::own()) {
        spool.revoke(agent);
    }

    let outcome = loop {
        match spool.claim(&job.id)? {
            Claim::New(record) if !lease.allows_a_start(spool) => {
                record.discard();
                control.mark_concluded();
                return Ok(());
            }
            // The record of a job that did start may not have reached the disk.
            Claim::New(record) if rebooted => {
                record.discard();
                break Outcome::Rebooted.to_body();
            }
            Claim::New(record) if MODULES.needs_own_process(&job) => {
                return isolated::run(&job, json, record, &channel, control, answer, supervisors);
            }
            Claim::New(record) => break run_in_agent(&job, record, &channel, answer),
            Claim::Taken(reader) if job.background => {
                break isolated::started(&job, reader.path()).to_body();
            }
            Claim::Taken(reader) => match follow(reader, &channel, control)? {
                Some(outcome) => break outcome,
                None => control.mark_dependent(),
            },
        }
    };
    answer(&outcome);
    Ok(())
}

fn run_in_agent(job: &Job, record: Record, channel: &JobChannel, on_crash: &Answer) -> Vec<u8> {
    // If this agent is left with a module that blocks, a later one can cancel it only by ending it.
    record.add_supervisor();
    let result = run_module(job, channel, on_crash.clone());
    let worth_keeping = MODULES.is_worth_keeping(job, &result) && !channel.was_interrupted();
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
    let Some(entry) = MODULES.for_job(job) else {
        return Failure::new(format!("the agent has no module `{}`", job.module)).into_result();
    };
    let report = move |result| on_crash(&Outcome::Finished(result).to_body());
    crash::containing(&job.module, report, || entry.run(&Node::new(job, channel)))
}

/// Waits for a job through its record. `None` if it was withdrawn and may be started again.
pub fn follow(
    mut reader: Reader,
    channel: &JobChannel,
    control: &JobControl,
) -> io::Result<Option<Vec<u8>>> {
    loop {
        match reader.look(|stream, offset, bytes| channel.output_at(stream, offset, bytes))? {
            State::Running { supervisor } => control.mark_independent(supervisor),
            State::Ended(outcome) => return Ok(Some(outcome)),
            State::Withdrawn => return Ok(None),
        }
        thread::sleep(FOLLOW_INTERVAL);
    }
}
