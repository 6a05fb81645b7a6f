//! One job's channel to the controller: files in both directions, and live output.

use std::collections::VecDeque;
use std::io::{self, Read, Write};
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::mpsc::Receiver;

use parking_lot::Mutex;
use sha1::{Digest, Sha1};

use super::outbox::Outbox;
use crate::module::Channel;
use crate::protocol::{CHUNK_BYTES, Offer, Reply, Stream, WINDOW_CHUNKS};

/// Expected files are asked for together and held in memory, up to this many and this much. Their
/// numbers must fit in one message.
const BATCH_FILES: usize = 8000;
const BATCH_BYTES: u64 = 16 << 20;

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
    expected: Mutex<Expected>,
    output_bytes: AtomicU64,
    interrupted: AtomicBool,
}

/// The offers that the module has said it will receive, in order.
#[derive(Default)]
struct Expected {
    offers: VecDeque<usize>,
    /// The content of the first few.
    arrived: VecDeque<u8>,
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
            expected: Mutex::default(),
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
        let mut digest = Sha1::new();
        self.stream(vec![offer], &mut |chunk| {
            digest.update(chunk);
            into.write_all(chunk)
        })?;
        self.verify(offer, &digest.finalize())
    }

    /// The offer's content, if it is the next expected one and small enough to come with others.
    fn take_expected(&self, offer: usize) -> io::Result<Option<Vec<u8>>> {
        let Expected { offers, arrived } = &mut *self.expected.lock();
        if offers.front() != Some(&offer) {
            return Ok(None);
        }
        let size_of = |offer: usize| self.offers.get(offer).map_or(BATCH_BYTES, |it| it.size);
        if arrived.is_empty() {
            let mut total = 0;
            let fits = |offer: &usize| {
                total += size_of(*offer);
                total < BATCH_BYTES
            };
            let batch: Vec<_> = offers.iter().copied().take(BATCH_FILES).take_while(fits).collect();
            if batch.len() < 2 {
                offers.pop_front();
                return Ok(None);
            }
            self.stream(batch, &mut |chunk| arrived.write_all(chunk))?;
        }
        offers.pop_front();
        let content: Vec<_> = arrived.drain(..arrived.len().min(size_of(offer) as usize)).collect();
        self.verify(offer, &Sha1::digest(&content)).map(|()| Some(content))
    }

    fn verify(&self, offer: usize, digest: &[u8]) -> io::Result<()> {
        if hex::encode(digest) == self.offers[offer].sha1 {
            return Ok(());
        }
        Err(io::Error::other("the file changed on the controller while it was sent"))
    }

    /// The content of these offers, one after another.
    fn stream(
        &self,
        offers: Vec<usize>,
        take: &mut dyn FnMut(&[u8]) -> io::Result<()>,
    ) -> io::Result<()> {
        let mut inbox = self.inbox.lock();
        self.outbox.send(&Reply::Want { id: self.id.clone(), offers }, &[]);
        // After a failed write the rest is still taken, so that it cannot reach a later transfer.
        let mut written = Ok(());
        loop {
            match self.next_delivery(&mut inbox)? {
                Delivery::Data(chunk) => {
                    self.outbox.send(&Reply::Credit { id: self.id.clone() }, &[]);
                    written = written.and_then(|()| take(&chunk));
                }
                Delivery::End(Some(error)) => return Err(io::Error::other(error)),
                Delivery::End(None) => return written,
                Delivery::Credit | Delivery::Cancelled => {}
            }
        }
    }
}

impl Channel for JobChannel {
    fn receive(&self, offer: usize, into: &mut dyn Write) -> io::Result<()> {
        let Some(Offer { size, .. }) = self.offers.get(offer) else {
            return Err(io::Error::other("the controller offered no such file"));
        };
        let Some(content) = &self.inline else {
            return match self.take_expected(offer)? {
                Some(content) => into.write_all(&content),
                None => self.stream_offer(offer, into),
            };
        };
        let start: u64 = self.offers[..offer].iter().map(|earlier| earlier.size).sum();
        into.write_all(&content[start as usize..(start + size) as usize])
    }

    fn expect(&self, offers: Vec<usize>) {
        *self.expected.lock() = Expected { offers: offers.into(), arrived: VecDeque::new() };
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
