//! The way out to the controller. Sending never blocks, so a stalled link holds up no job.

use std::fs::File;
use std::io::Write;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::time::Duration;
use std::{io, thread};

use super::lease::Lease;
use crate::protocol::{Reply, frame};

/// Live output is dropped while this much waits to be written.
const CONGESTED_BYTES: usize = 1 << 20;
/// A large frame is written in pieces, so that a slow link is not taken for a silent one.
const PIECE_BYTES: usize = 32 << 10;

#[derive(Clone)]
pub struct Outbox {
    frames: Sender<Vec<u8>>,
    waiting_bytes: Arc<AtomicUsize>,
}

impl Outbox {
    /// Writes a heartbeat whenever nothing else has been sent for `interval`.
    pub fn open(mut output: File, interval: Duration, lease: Arc<Lease>) -> io::Result<Self> {
        let (frames, queue) = mpsc::channel::<Vec<u8>>();
        let outbox = Self { frames, waiting_bytes: Arc::default() };
        let waiting_bytes = outbox.waiting_bytes.clone();
        let heartbeat = frame::encode(&Reply::Heartbeat, &[])?;
        let mut write = move |frame: &[u8]| {
            frame.chunks(PIECE_BYTES).try_for_each(|piece| {
                lease.renew();
                output.write_all(piece)
            })
        };
        thread::Builder::new().spawn(move || -> io::Result<()> {
            loop {
                match queue.recv_timeout(interval) {
                    Ok(frame) => {
                        write(&frame)?;
                        waiting_bytes.fetch_sub(frame.len(), Ordering::Relaxed);
                    }
                    Err(RecvTimeoutError::Timeout) => write(&heartbeat)?,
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
