//! The agent's main loop: reads requests, and gives each job a thread.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, Read, Write};
use std::os::fd::AsFd;
use std::sync::Arc;
use std::sync::mpsc::{self, Sender};
use std::thread;
use std::time::{Duration, Instant};

use nix::fcntl::{FcntlArg, fcntl};
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use parking_lot::Mutex;

use super::channel::{Delivery, JobChannel};
use super::job::{self, Answer, JobControl, Shared, StartRequest};
use super::lease::Lease;
use super::outbox::Outbox;
use super::thread_pool::ThreadPool;
use super::{escalate, process};
use crate::protocol::frame::{Decoder, Frame};
use crate::protocol::launch::{AgentIdentity, Signal};
use crate::protocol::{CHUNK_BYTES, Outcome, Reply, Request};
use crate::spool::agent_id;
use crate::spool::{self, Spool};
use crate::sys::process_tree;

const HEARTBEATS_PER_TIMEOUT: u32 = 4;
/// How long a cancelled module on one of our threads has to end by itself.
const CANCEL_GRACE: Duration = Duration::from_secs(2);

pub fn serve() -> io::Result<()> {
    process::survive_hangup()?;
    process::leave_forbidden_folder();
    // In a pod, containerd closes standard input as soon as either output ends.
    let _stderr = io::stderr().as_fd().try_clone_to_owned()?;
    let (input, output) = process::take_stdio()?;
    // Room for a few chunks of an upload. Where the input is no pipe, it has that already.
    let _ = fcntl(&input, FcntlArg::F_SETPIPE_SZ(4 * CHUNK_BYTES as i32));
    let (input, mut output) = (File::from(input), File::from(output));
    output.write_all(Signal::Ready(identity()).line().as_bytes())?;

    let mut decoder = Decoder::default();
    let heartbeat_timeout = match decoder.read(&input)? {
        Some(Frame { message: Request::Open { heartbeat_timeout_ms }, .. }) => {
            Duration::from_millis(heartbeat_timeout_ms)
        }
        Some(Frame { message: Request::Become(escalator), body }) => {
            return escalate::run(&escalator, &body, input, output);
        }
        _ => return Ok(()),
    };
    let lease = Arc::new(Lease::new(input.as_fd().try_clone_to_owned()?, heartbeat_timeout));
    let (spool, supervisors) = (Spool::of_this_user(), Mutex::default());
    spool.remove_expired();
    let server = Arc::new(Server {
        outbox: Outbox::open(output, heartbeat_timeout / HEARTBEATS_PER_TIMEOUT, lease.clone())?,
        shared: Shared { spool, lease: lease.clone(), supervisors },
        jobs: Mutex::default(),
        pool: ThreadPool::default(),
    });
    let mut input = TimeoutReader { input, heartbeat_timeout };
    while let Ok(Some(frame)) = decoder.read(&mut input)
        && frame.message != Request::Close
    {
        if lease.has_expired() {
            server.finish();
            // Not in good order: the controller must not take its last requests as handled.
            return Err(io::Error::other("the controller has given this agent up"));
        }
        server.handle(frame);
    }
    server.finish();
    Ok(())
}

fn identity() -> AgentIdentity {
    let machine_id = std::fs::read_to_string("/etc/machine-id").unwrap_or_default();
    AgentIdentity {
        boot_id: spool::boot_id().to_owned(),
        agent: agent_id::own().to_owned(),
        machine_id: machine_id.trim().to_owned(),
    }
}

/// Input that ends after a silence, because sshd can take hours to notice a dead link.
struct TimeoutReader {
    input: File,
    heartbeat_timeout: Duration,
}

impl Read for TimeoutReader {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let limit = PollTimeout::try_from(self.heartbeat_timeout).unwrap_or(PollTimeout::MAX);
        match poll(&mut [PollFd::new(self.input.as_fd(), PollFlags::POLLIN)], limit)? {
            0 => Ok(0),
            _ => self.input.read(buffer),
        }
    }
}

struct Server {
    outbox: Outbox,
    shared: Shared,
    jobs: Mutex<HashMap<String, Running>>,
    pool: ThreadPool,
}

struct Running {
    deliveries: Sender<Delivery>,
    control: Arc<JobControl>,
}

impl Server {
    fn handle(self: &Arc<Self>, Frame { message, body }: Frame<Request>) {
        match message {
            Request::Start { id, job_bytes, earlier } => {
                self.start(id, StartRequest { body, job_bytes, earlier });
            }
            Request::Data { id } => self.deliver(&id, Delivery::Data(body)),
            Request::End { id, error } => self.deliver(&id, Delivery::End(error)),
            Request::Credit { id } => self.deliver(&id, Delivery::Credit),
            Request::Release { id } => self.shared.spool.remove(&id),
            Request::Cancel => self.cancel(),
            Request::Become(_) | Request::Open { .. } | Request::Heartbeat | Request::Close => {}
        }
    }

    fn deliver(&self, id: &str, delivery: Delivery) {
        if let Some(running) = self.jobs.lock().get(id) {
            let _ = running.deliveries.send(delivery);
        }
    }

    fn start(self: &Arc<Self>, id: String, request: StartRequest) {
        let mut jobs = self.jobs.lock();
        if jobs.contains_key(&id) {
            return;
        }
        let (deliveries, inbox) = mpsc::channel();
        let control = Arc::new(JobControl::default());
        jobs.insert(id.clone(), Running { deliveries, control: control.clone() });
        drop(jobs);

        let channel = JobChannel::new(id.clone(), self.outbox.clone(), inbox);
        let answer: Answer = {
            let (server, id, control) = (self.clone(), id.clone(), control.clone());
            Arc::new(move |outcome| {
                server.conclude(&id, outcome);
                control.mark_concluded();
            })
        };
        let server = self.clone();
        let spawned = self.pool.start(move || {
            job::run(&request, channel, &server.shared, &control, &answer);
        });
        if let Err(error) = spawned {
            let outcome = Outcome::Broken(format!("the node cannot start a thread: {error}"));
            self.conclude(&id, &outcome.to_body());
        }
    }

    fn conclude(&self, id: &str, outcome: &[u8]) {
        self.jobs.lock().remove(id);
        self.outbox.send(&Reply::Done { id: id.to_owned() }, outcome);
    }

    fn cancel(self: &Arc<Self>) {
        let mut jobs = Vec::new();
        for (id, running) in self.jobs.lock().iter() {
            running.control.cancel();
            let _ = running.deliveries.send(Delivery::Cancelled);
            jobs.push((id.clone(), running.control.clone()));
        }
        let server = self.clone();
        let _ = thread::Builder::new().spawn(move || server.confirm_cancellation(jobs));
    }

    /// A thread cannot be killed, so a module that blocks is left behind, and ends with the agent.
    fn confirm_cancellation(&self, jobs: Vec<(String, Arc<JobControl>)>) {
        let deadline = Instant::now() + CANCEL_GRACE;
        let (stuck, others): (Vec<_>, Vec<_>) =
            jobs.into_iter().partition(|(_, control)| control.is_stuck_at(deadline));
        for (_, control) in &others {
            control.wait_until_concluded();
        }
        if !stuck.is_empty() {
            let supervisors = self.shared.supervisors.lock().clone();
            process_tree::end_all_but(&supervisors);
        }
        for (id, control) in stuck {
            // Unless the end of its programs has just let it finish.
            if control.is_stuck_at(deadline) {
                self.shared.spool.remove(&id);
                self.conclude(&id, &Outcome::Cancelled.to_body());
                control.mark_concluded();
            }
        }
        self.outbox.send(&Reply::Cancelled, &[]);
    }

    /// Waits for the jobs that would die with this process. Dropping their senders ends transfers.
    fn finish(&self) {
        let controls: Vec<_> = self.jobs.lock().drain().map(|(_, job)| job.control).collect();
        for control in &controls {
            control.wait_until_independent();
        }
        self.shared.spool.clean_up();
    }
}
