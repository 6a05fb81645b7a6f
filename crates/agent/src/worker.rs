//! The process in which an isolated module runs. It carries on when the agent is gone.

use std::io::{self, Read, Write};
use std::os::unix::net::UnixStream;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use super::channel::for_each_chunk;
use super::job::run_module;
use crate::module::Channel;
use crate::protocol::frame::{self, Decoder, Frame};
use crate::protocol::{Job, Outcome, Stream};
use crate::spool::Record;

/// What the agent and a worker say to each other. `End` answers the worker's `Want` and `Data`.
#[derive(Serialize, Deserialize)]
pub enum WorkerMessage {
    Job {
        agent: String,
    },
    /// The body is the offers, as JSON.
    Expect,
    Want(usize),
    Data,
    End(Option<String>),
    Output {
        stream: Stream,
        offset: u64,
    },
    Done,
}

pub fn send_message(
    mut socket: &UnixStream,
    message: &WorkerMessage,
    body: &[u8],
) -> io::Result<()> {
    socket.write_all(&frame::encode(message, body)?)
}

pub fn run(job: &Job, agent: String, socket: UnixStream, record: Record) {
    let worker =
        Worker { agent, socket, record, output_bytes: Mutex::new(0), interrupted: false.into() };
    let worker = Arc::new(worker);
    let crashed = worker.clone();
    let on_crash = Arc::new(move |outcome: &[u8]| {
        crashed.conclude(outcome);
        std::process::exit(0)
    });
    let outcome = Outcome::Finished(run_module(job, &*worker, on_crash)).to_body();
    // A module takes its files before it acts, so one that could not get them may start again.
    if worker.interrupted.load(Ordering::Relaxed) && !job.background {
        return worker.record.discard();
    }
    worker.conclude(&outcome);
}

struct Worker {
    agent: String,
    socket: UnixStream,
    record: Record,
    /// Whoever holds this lock may use the socket, so that messages are not interleaved.
    output_bytes: Mutex<u64>,
    interrupted: AtomicBool,
}

impl Worker {
    fn conclude(&self, outcome: &[u8]) {
        self.record.finish(outcome);
        let _ = send_message(&self.socket, &WorkerMessage::Done, outcome);
    }

    /// Sends a note, and writes the data that answers it.
    fn ask(&self, message: &WorkerMessage, body: &[u8], into: &mut dyn Write) -> io::Result<()> {
        let _socket_lock = self.output_bytes.lock();
        let _ = send_message(&self.socket, message, body);
        let mut decoder = Decoder::default();
        let mut written = Ok(());
        while let Ok(Some(Frame { message, body })) = decoder.read(&self.socket) {
            match message {
                WorkerMessage::End(None) => return written,
                WorkerMessage::End(Some(error)) => return Err(io::Error::other(error)),
                _ => written = written.and_then(|()| into.write_all(&body)),
            }
        }
        self.interrupted.store(true, Ordering::Relaxed);
        Err(io::Error::other("the connection to the controller was lost"))
    }
}

impl Channel for Worker {
    fn receive(&self, offer: usize, into: &mut dyn Write) -> io::Result<()> {
        self.ask(&WorkerMessage::Want(offer), &[], into)
    }

    fn expect(&self, offers: Vec<usize>) {
        let _socket_lock = self.output_bytes.lock();
        let offers = serde_json::to_vec(&offers).unwrap_or_default();
        let _ = send_message(&self.socket, &WorkerMessage::Expect, &offers);
    }

    fn agent(&self) -> Option<&str> {
        Some(&self.agent)
    }

    fn send(&self, from: &mut dyn Read) -> io::Result<()> {
        for_each_chunk(from, |chunk| self.ask(&WorkerMessage::Data, chunk, &mut io::sink()))
    }

    fn output(&self, stream: Stream, bytes: &[u8]) {
        let mut offset = self.output_bytes.lock();
        self.record.add_output(stream, *offset, bytes);
        let _ =
            send_message(&self.socket, &WorkerMessage::Output { stream, offset: *offset }, bytes);
        *offset += bytes.len() as u64;
    }
}
