//! The way out to the controller. Sending never blocks, so a stalled link holds up no job.

use std::fs::File;
use std::io::Write;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::time::Duration;
use std::{io, thread};

use crate::protocol::{Reply, frame};

/// Live output is dropped while this much waits to be written.
const CONGESTED_BYTES: usize = 1 << 20;

#[derive(Clone)]
pub struct Outbox {
    frames: Sender<Vec<u8>>,
    waiting_bytes: Arc<AtomicUsize>,
}

impl Outbox {
    /// Writes a heartbeat whenever nothing else has been sent for `interval`.
    pub fn open(mut output: File, interval: Duration) -> io::Result<Self> {
        let (frames, queue) = mpsc::channel::<Vec<u8>>();
        let outbox = Self { frames, waiting_bytes: Arc::default() };
        let waiting_bytes = outbox.waiting_bytes.clone();
        let heartbeat = frame::encode(&Reply::Heartbeat, &[])?;
        thread::Builder::new().spawn(move || -> io::Result<()> {
            loop {
                match queue.recv_timeout(interval) {
                    Ok(frame) => {
                        output.write_all(&frame)?;
                        waiting_bytes.fetch_sub(frame.len(), Ordering::Relaxed);
                    }
                    Err(RecvTimeoutError::Timeout) => output.write_all(&heartbeat)?,
                    Err(RecvTimeoutError::Disconnected) => return Ok(()),
                }
            }
        })?;
        Ok(outbox)
    }

    /// A reply that cannot be written is dropped: the reading side notices the lost link.
    pub fn send(&self, reply: &Reply, body: &[u8]) {
        if let Ok(frame) = frame::encode(reply, body) {
            self.waiting_bytes.fetch_add(frame.len(), Ordering::Relaxed);
            let _ = self.frames.send(frame);
        }
    }

    pub fn is_congested(&self) -> bool {
        self.waiting_bytes.load(Ordering::Relaxed) > CONGESTED_BYTES
    }
}
