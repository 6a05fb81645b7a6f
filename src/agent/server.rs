//! The agent's main loop: reads requests, and gives each job a thread.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, Read, Write};
use std::os::fd::AsFd;
use std::sync::Arc;
use std::sync::mpsc::{self, Sender};
use std::thread;
use std::time::Duration;

use nix::fcntl::{FcntlArg, fcntl};
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use parking_lot::Mutex;

use super::crew::Crew;
use super::job::{self, Answer, Control, Order};
use super::line::{Delivery, Line};
use super::outbox::Outbox;
use super::spool::{self, Spool};
use super::{escalate, process};
use crate::protocol::frame::{Decoder, Frame};
use crate::protocol::launch::Signal;
use crate::protocol::{CHUNK_BYTES, Outcome, Reply, Request};

const HEARTBEATS_PER_PATIENCE: u32 = 4;

pub fn serve() -> io::Result<()> {
    process::survive_hangup()?;
    process::leave_forbidden_folder();
    let (input, output) = process::take_stdio()?;
    // Room for a few chunks of an upload. Where the input is no pipe, it has that already.
    let _ = fcntl(&input, FcntlArg::F_SETPIPE_SZ(4 * CHUNK_BYTES as i32));
    let (input, mut output) = (File::from(input), File::from(output));
    output.write_all(Signal::Ready { boot_id: spool::boot_id().to_owned() }.line().as_bytes())?;

    let mut decoder = Decoder::default();
    let patience = match decoder.read(&input)? {
        Some(Frame { message: Request::Open { patience_ms }, .. }) => {
            Duration::from_millis(patience_ms)
        }
        Some(Frame { message: Request::Become(escalator), body }) => {
            return escalate::run(&escalator, &body, input, output);
        }
        _ => return Ok(()),
    };
    let server = Arc::new(Server {
        outbox: Outbox::open(output, patience / HEARTBEATS_PER_PATIENCE)?,
        spool: Spool::of_this_user(),
        jobs: Mutex::default(),
        crew: Crew::default(),
    });
    server.spool.remove_expired();
    let mut input = Impatient { input, patience };
    while let Ok(Some(frame)) = decoder.read(&mut input)
        && frame.message != Request::Close
    {
        server.handle(frame);
    }
    server.finish();
    Ok(())
}

/// Input that ends after a silence, because sshd can take hours to notice a dead link.
struct Impatient {
    input: File,
    patience: Duration,
}

impl Read for Impatient {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let limit = PollTimeout::try_from(self.patience).unwrap_or(PollTimeout::MAX);
        match poll(&mut [PollFd::new(self.input.as_fd(), PollFlags::POLLIN)], limit)? {
            0 => Ok(0),
            _ => self.input.read(buffer),
        }
    }
}

struct Server {
    outbox: Outbox,
    spool: Spool,
    jobs: Mutex<HashMap<String, Running>>,
    crew: Crew,
}

struct Running {
    deliveries: Sender<Delivery>,
    control: Arc<Control>,
}

impl Server {
    fn handle(self: &Arc<Self>, Frame { message, body }: Frame<Request>) {
        match message {
            Request::Start { id, job_bytes, earlier_boot } => {
                self.start(id, Order { body, job_bytes, earlier_boot });
            }
            Request::Data { id } => self.deliver(&id, Delivery::Data(body)),
            Request::End { id, error } => self.deliver(&id, Delivery::End(error)),
            Request::Credit { id } => self.deliver(&id, Delivery::Credit),
            Request::Release { id } => self.spool.remove(&id),
            Request::Cancel => self.cancel(),
            Request::Become(_) | Request::Open { .. } | Request::Heartbeat | Request::Close => {}
        }
    }

    fn deliver(&self, id: &str, delivery: Delivery) {
        if let Some(running) = self.jobs.lock().get(id) {
            let _ = running.deliveries.send(delivery);
        }
    }

    fn start(self: &Arc<Self>, id: String, order: Order) {
        let mut jobs = self.jobs.lock();
        if jobs.contains_key(&id) {
            return;
        }
        let (deliveries, inbox) = mpsc::channel();
        let control = Arc::new(Control::default());
        jobs.insert(id.clone(), Running { deliveries, control: control.clone() });
        drop(jobs);

        let line = Line::new(id.clone(), self.outbox.clone(), inbox);
        let answer: Answer = {
            let (server, id, control) = (self.clone(), id.clone(), control.clone());
            Arc::new(move |outcome| {
                server.conclude(&id, outcome);
                control.mark_concluded();
            })
        };
        let server = self.clone();
        let spawned = self.crew.start(move || {
            job::run(&order, line, &server.spool, &control, &answer);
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

    fn cancel(&self) {
        let mut controls = Vec::new();
        for running in self.jobs.lock().values() {
            running.control.cancel();
            let _ = running.deliveries.send(Delivery::Cancelled);
            controls.push(running.control.clone());
        }
        let outbox = self.outbox.clone();
        let _ = thread::Builder::new().spawn(move || {
            controls.iter().for_each(|control| control.wait_until_concluded());
            outbox.send(&Reply::Cancelled, &[]);
        });
    }

    /// Waits for the jobs that would die with this process. Dropping their senders ends transfers.
    fn finish(&self) {
        let controls: Vec<_> = self.jobs.lock().drain().map(|(_, job)| job.control).collect();
        controls.iter().for_each(|control| control.wait_until_independent());
        self.spool.remove_empty_folders();
    }
}
