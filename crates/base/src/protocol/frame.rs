//! Frames: two big-endian 32-bit lengths, a small JSON message, and a body of raw bytes.

use std::io::{self, Read};

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::CHUNK_BYTES;

const PREFIX_BYTES: usize = 8;
const MAX_MESSAGE_BYTES: usize = 64 << 10;
/// The most that a job's arguments, or its result, may take as JSON.
pub const MAX_BODY_BYTES: usize = 256 << 20;
/// A decoder gives back any memory beyond this once large frames have passed.
const RETAINED_BYTES: usize = 4 << 10;

#[derive(Debug, PartialEq)]
pub struct Frame<Message> {
    pub message: Message,
    pub body: Vec<u8>,
}

pub fn encode(message: &impl Serialize, body: &[u8]) -> io::Result<Vec<u8>> {
    let message = serde_json::to_vec(message)?;
    check_lengths(message.len(), body.len())?;
    let lengths = [message.len(), body.len()].map(|length| (length as u32).to_be_bytes());
    Ok([lengths.as_flattened(), &message, body].concat())
}

fn check_lengths(message: usize, body: usize) -> io::Result<()> {
    for (length, limit) in [(message, MAX_MESSAGE_BYTES), (body, MAX_BODY_BYTES)] {
        if length > limit {
            let problem = format!("{length} bytes are more than the limit of {limit}");
            return Err(io::Error::new(io::ErrorKind::InvalidData, problem));
        }
    }
    Ok(())
}

/// Cuts a stream into frames. It holds only bytes that have arrived, whatever a length promises.
#[derive(Default)]
pub struct Decoder {
    buffer: Vec<u8>,
    consumed: usize,
}

impl Decoder {
    pub fn push(&mut self, bytes: &[u8]) {
        self.buffer.drain(..self.consumed);
        self.consumed = 0;
        self.buffer.extend_from_slice(bytes);
    }

    /// The next whole frame, if it has arrived.
    pub fn pop<Message: DeserializeOwned>(&mut self) -> io::Result<Option<Frame<Message>>> {
        let waiting = &self.buffer[self.consumed..];
        let Some((&[a, b, c, d, e, f, g, h], rest)) = waiting.split_first_chunk() else {
            return Ok(None);
        };
        let message_bytes = u32::from_be_bytes([a, b, c, d]) as usize;
        let body_bytes = u32::from_be_bytes([e, f, g, h]) as usize;
        check_lengths(message_bytes, body_bytes)?;
        let Some(content) = rest.get(..message_bytes + body_bytes) else {
            return Ok(None);
        };
        let (message, body) = content.split_at(message_bytes);
        let frame = Frame { message: serde_json::from_slice(message)?, body: body.to_vec() };
        self.consumed += PREFIX_BYTES + content.len();
        // A whole chunk is followed by more of its file.
        if self.consumed == self.buffer.len() && body_bytes != CHUNK_BYTES {
            self.push(&[]);
            self.buffer.shrink_to(RETAINED_BYTES);
        }
        Ok(Some(frame))
    }

    /// Blocks for the next frame. `None` at the end of `source`, even in the middle of a frame.
    pub fn read<Message: DeserializeOwned>(
        &mut self,
        mut source: impl Read,
    ) -> io::Result<Option<Frame<Message>>> {
        let mut chunk = [0; 64 << 10];
        loop {
            if let Some(frame) = self.pop()? {
                return Ok(Some(frame));
            }
            match source.read(&mut chunk) {
                Ok(0) => return Ok(None),
                Ok(count) => self.push(&chunk[..count]),
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                Err(error) => return Err(error),
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use fastrand::Rng;

    use super::*;
    use crate::protocol::{Reply, Stream};

    fn random_frame(random: &mut Rng) -> Frame<Reply> {
        let id: String = (0..random.usize(..20)).map(|_| random.char(..)).collect();
        let message = match random.u8(..4) {
            0 => Reply::Heartbeat,
            1 => Reply::Want { id, offers: vec![random.usize(..)] },
            2 => Reply::Output { id, stream: Stream::Stderr, offset: random.u64(..) },
            _ => Reply::Done { id },
        };
        Frame { message, body: (0..random.usize(..300)).map(|_| random.u8(..)).collect() }
    }

    fn random_stream(random: &mut Rng) -> (Vec<Frame<Reply>>, Vec<u8>) {
        let frames: Vec<_> = (0..random.usize(1..6)).map(|_| random_frame(random)).collect();
        let bytes = frames.iter().flat_map(|f| encode(&f.message, &f.body).unwrap()).collect();
        (frames, bytes)
    }

    fn decode_in_pieces(bytes: &[u8], piece: usize) -> (Vec<Frame<Reply>>, bool) {
        let (mut decoder, mut frames) = (Decoder::default(), Vec::new());
        for piece in bytes.chunks(piece) {
            decoder.push(piece);
            assert!(decoder.buffer.capacity() <= 2 * bytes.len() + 8);
            loop {
                match decoder.pop() {
                    Ok(Some(frame)) => frames.push(frame),
                    Ok(None) => break,
                    Err(_) => return (frames, false),
                }
            }
        }
        (frames, true)
    }

    #[test]
    fn frames_survive_any_split() {
        let mut random = Rng::with_seed(1);
        for _ in 0..500 {
            let (frames, bytes) = random_stream(&mut random);
            assert_eq!(decode_in_pieces(&bytes, random.usize(1..400)), (frames, true));
        }
    }

    #[test]
    fn a_cut_stream_gives_its_whole_frames() {
        let mut random = Rng::with_seed(2);
        for _ in 0..500 {
            let (frames, bytes) = random_stream(&mut random);
            let (decoded, valid) = decode_in_pieces(&bytes[..random.usize(..bytes.len())], 64);
            assert!(valid && decoded.len() < frames.len() && frames.starts_with(&decoded));
        }
    }

    #[test]
    fn damaged_streams_decode_alike_however_they_are_split() {
        for mut random in crate::sys::fuzz::rounds(3000) {
            let (_, mut bytes) = random_stream(&mut random);
            for _ in 0..random.usize(1..5) {
                let at = random.usize(..bytes.len());
                match random.u8(..3) {
                    0 => bytes[at] = random.u8(..),
                    1 => bytes.insert(at, random.u8(..)),
                    _ => drop(bytes.remove(at)),
                }
            }
            let whole = decode_in_pieces(&bytes, bytes.len());
            assert_eq!(decode_in_pieces(&bytes, random.usize(1..50)), whole);
        }
    }

    #[test]
    fn an_oversized_length_is_refused_before_its_content_arrives() {
        for prefix in [[0, 1, 0, 1, 0, 0, 0, 0], [0, 0, 0, 2, 0x10, 0, 0, 1]] {
            assert_eq!(decode_in_pieces(&prefix, 8), (Vec::new(), false));
        }
    }
}
