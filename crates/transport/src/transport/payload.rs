//! Describing and reading the content that jobs offer.

use std::collections::{HashMap, VecDeque};
use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Read};
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::sync::Arc;

use parking_lot::Mutex;
use sha1::{Digest, Sha1};
use tokio::sync::OnceCell;
use tokio::task::spawn_blocking;

use super::{Error, FilePart, Payload};
use crate::protocol::{CHUNK_BYTES, Offer};

/// Content up to this size travels with its job, which saves a round trip if it is needed.
const INLINE_BYTES: u64 = 32 << 10;

/// Part of a file as it was at one time: path, inode, offset, size, and the second and nanosecond
/// of the file's last change.
type Version = (Arc<Path>, u64, u64, u64, i64, i64);

#[derive(Default)]
pub struct DigestCache {
    hashes: Mutex<HashMap<Version, Arc<OnceCell<Offer>>>>,
}

#[derive(Clone, Default)]
pub struct Described {
    pub offers: Vec<Offer>,
    /// The content of all the offers, or of none.
    pub inline: Vec<u8>,
}

impl DigestCache {
    pub async fn describe(&self, payloads: &[Payload]) -> Result<Described, Error> {
        let mut described = Described::default();
        let mut total = 0;
        for payload in payloads {
            let room = INLINE_BYTES.saturating_sub(total);
            let (offer, content) = match payload {
                Payload::Bytes(bytes) => (offer_for(bytes), Some(bytes.clone())),
                Payload::File(path) => self.describe_file(path, room).await.map_err(|error| {
                    Error::Failed(format!("cannot read {}: {error}", path.display()))
                })?,
                Payload::Part(part) => self.describe_part(part, room).await.map_err(|error| {
                    Error::Failed(format!("cannot read {}: {error}", part.path.display()))
                })?,
            };
            total += offer.size;
            described.offers.push(offer);
            match content {
                Some(content) if total <= INLINE_BYTES => described.inline.extend(&*content),
                _ => described.inline.clear(),
            }
        }
        Ok(described)
    }

    async fn describe_file(
        &self,
        path: &Path,
        room: u64,
    ) -> io::Result<(Offer, Option<Arc<[u8]>>)> {
        let now = fs::metadata(path)?;
        if now.len() <= room {
            let content = fs::read(path)?;
            return Ok((offer_for(&content), Some(content.into())));
        }
        let part = FilePart {
            file: File::open(path)?.into(),
            path: path.into(),
            offset: 0,
            length: now.len(),
        };
        self.describe_part(&part, room).await
    }

    async fn describe_part(
        &self,
        part: &FilePart,
        room: u64,
    ) -> io::Result<(Offer, Option<Arc<[u8]>>)> {
        let (now, mut part) = (part.file.metadata()?, part.clone());
        if part.length <= room {
            let mut content = Vec::new();
            part.read_to_end(&mut content)?;
            return Ok((offer_for(&content), Some(content.into())));
        }
        let version =
            (part.path.clone(), now.ino(), part.offset, part.length, now.ctime(), now.ctime_nsec());
        let cell = self.hashes.lock().entry(version).or_default().clone();
        // For a small file, the way to another thread and back takes longer than the work.
        let is_small = part.length <= CHUNK_BYTES as u64;
        let offer = cell.get_or_try_init(async || {
            if is_small { hash(part) } else { spawn_blocking(move || hash(part)).await? }
        });
        Ok((offer.await?.clone(), None))
    }
}

fn offer_for(content: &[u8]) -> Offer {
    Offer { size: content.len() as u64, sha1: hex::encode(Sha1::digest(content)) }
}

fn hash(part: FilePart) -> io::Result<Offer> {
    let mut file = BufReader::with_capacity(CHUNK_BYTES.min(part.length as usize + 1), part);
    let (mut digest, mut size) = (Sha1::new(), 0);
    while let chunk @ [_, ..] = file.fill_buf()? {
        digest.update(chunk);
        let count = chunk.len();
        file.consume(count);
        size += count as u64;
    }
    Ok(Offer { size, sha1: hex::encode(digest.finalize()) })
}

/// Payloads that are being sent, one after another.
pub struct Sources {
    current: Box<dyn Read + Send + Sync>,
    waiting: VecDeque<Payload>,
}

impl Sources {
    pub fn new(waiting: VecDeque<Payload>) -> Self {
        Self { current: Box::new(io::empty()), waiting }
    }

    /// Empty at the end. It blocks, but briefly: hashing has just brought the files into memory.
    pub fn next_chunk(&mut self) -> io::Result<Vec<u8>> {
        let mut chunk = Vec::with_capacity(CHUNK_BYTES);
        loop {
            let room = CHUNK_BYTES - chunk.len();
            if self.current.by_ref().take(room as u64).read_to_end(&mut chunk)? == room {
                return Ok(chunk);
            }
            self.current = match self.waiting.pop_front() {
                Some(Payload::File(path)) => Box::new(File::open(path)?),
                Some(Payload::Part(part)) => Box::new(part),
                Some(Payload::Bytes(bytes)) => Box::new(io::Cursor::new(bytes)),
                None => return Ok(chunk),
            };
        }
    }
}
