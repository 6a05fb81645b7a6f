//! One job's channel to the controller: files in both directions, and live output.

use std::io::{self, Read, Write};
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::mpsc::Receiver;

use parking_lot::Mutex;
use sha1::{Digest, Sha1};

use super::outbox::Outbox;
use crate::module::Channel;
use crate::protocol::{CHUNK_BYTES, Offer, Reply, Stream, WINDOW_CHUNKS};

pub enum Delivery {
    Data(Vec<u8>),
    End(Option<String>),
    Credit,
    Cancelled,
}

pub struct JobChannel {
    id: String,
    outbox: Outbox,
    inbox: Mutex<Inbox>,
    offers: Vec<Offer>,
    /// The content of all offers, if it came with the job.
    inline: Option<Vec<u8>>,
    output_bytes: AtomicU64,
    interrupted: AtomicBool,
}

struct Inbox {
    deliveries: Receiver<Delivery>,
    credits: usize,
}

impl JobChannel {
    pub fn new(id: String, outbox: Outbox, deliveries: Receiver<Delivery>) -> Self {
        Self {
            id,
            outbox,
            inbox: Mutex::new(Inbox { deliveries, credits: WINDOW_CHUNKS }),
            offers: Vec::new(),
            inline: None,
            output_bytes: AtomicU64::new(0),
            interrupted: AtomicBool::new(false),
        }
    }

    pub fn accept_offers(&mut self, offers: &[Offer], content: &[u8]) {
        let total: u64 = offers.iter().map(|offer| offer.size).sum();
        self.inline = if total == content.len() as u64 { Some(content.to_vec()) } else { None };
        self.offers = offers.to_vec();
    }

    /// Whether a transfer failed because the controller went away.
    pub fn was_interrupted(&self) -> bool {
        self.interrupted.load(Ordering::Relaxed)
    }

    pub fn output_at(&self, stream: Stream, offset: u64, bytes: &[u8]) {
        if !self.outbox.is_congested() {
            self.outbox.send(&Reply::Output { id: self.id.clone(), stream, offset }, bytes);
        }
    }

    pub fn send_chunk(&self, chunk: &[u8]) -> io::Result<()> {
        let mut inbox = self.inbox.lock();
        while inbox.credits == 0 {
            self.next_delivery(&mut inbox)?;
        }
        inbox.credits -= 1;
        self.outbox.send(&Reply::Data { id: self.id.clone() }, chunk);
        Ok(())
    }

    fn next_delivery(&self, inbox: &mut Inbox) -> io::Result<Delivery> {
        match inbox.deliveries.recv() {
            Ok(Delivery::Cancelled) => Err(io::Error::other("the run was cancelled")),
            Ok(delivery) => {
                if matches!(delivery, Delivery::Credit) {
                    inbox.credits += 1;
                }
                Ok(delivery)
            }
            Err(_) => {
                self.interrupted.store(true, Ordering::Relaxed);
                Err(io::Error::other("the connection to the controller was lost"))
            }
        }
    }

    fn stream_offer(&self, offer: usize, into: &mut dyn Write) -> io::Result<()> {
        let mut inbox = self.inbox.lock();
        self.outbox.send(&Reply::Want { id: self.id.clone(), offer }, &[]);
        let mut digest = Sha1::new();
        // After a failed write the rest is still taken, so that it cannot reach a later transfer.
        let mut written = Ok(());
        loop {
            match self.next_delivery(&mut inbox)? {
                Delivery::Data(chunk) => {
                    self.outbox.send(&Reply::Credit { id: self.id.clone() }, &[]);
                    digest.update(&chunk);
                    written = written.and_then(|()| into.write_all(&chunk));
                }
                Delivery::End(Some(error)) => return Err(io::Error::other(error)),
                Delivery::End(None) => break,
                Delivery::Credit | Delivery::Cancelled => {}
            }
        }
        if hex::encode(digest.finalize()) != self.offers[offer].sha1 {
            return Err(io::Error::other("the file changed on the controller while it was sent"));
        }
        written
    }
}

impl Channel for JobChannel {
    fn receive(&self, offer: usize, into: &mut dyn Write) -> io::Result<()> {
        let Some(Offer { size, .. }) = self.offers.get(offer) else {
            return Err(io::Error::other("the controller offered no such file"));
        };
        let Some(content) = &self.inline else { return self.stream_offer(offer, into) };
        let start: u64 = self.offers[..offer].iter().map(|earlier| earlier.size).sum();
        into.write_all(&content[start as usize..(start + size) as usize])
    }

    fn send(&self, from: &mut dyn Read) -> io::Result<()> {
        for_each_chunk(from, |chunk| self.send_chunk(chunk))
    }

    fn output(&self, stream: Stream, bytes: &[u8]) {
        let offset = self.output_bytes.fetch_add(bytes.len() as u64, Ordering::Relaxed);
        self.output_at(stream, offset, bytes);
    }
}

pub fn for_each_chunk(
    from: &mut dyn Read,
    mut take: impl FnMut(&[u8]) -> io::Result<()>,
) -> io::Result<()> {
    let mut chunk = Vec::new();
    while from.take(CHUNK_BYTES as u64).read_to_end(&mut chunk)? > 0 {
        take(&chunk)?;
        chunk.clear();
    }
    Ok(())
}
