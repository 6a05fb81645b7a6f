//! Feeds a child its input and collects its output, in bounded memory.

use std::collections::VecDeque;
use std::fs::File;
use std::io::{self, BufRead, BufReader, ErrorKind, Read, Write};
use std::ops::Range;
use std::os::fd::{AsFd, OwnedFd};
use std::path::Path;
use std::process::Child;

use nix::errno::Errno;
use nix::fcntl::{FcntlArg, OFlag, fcntl};
use nix::poll::{PollFd, PollFlags, poll};

use crate::protocol::Stream;
use crate::value::bytes::to_text;

/// The most that is kept of each of a program's two streams.
pub const OUTPUT_LIMIT: usize = 64 << 20;
/// More than any memory holds.
pub const NO_LIMIT: usize = isize::MAX as usize;

/// A daemon that the program started may hold its pipes for ever. As under Ansible, they are given
/// up once the program has ended and they have been silent this long.
const SILENCE_MILLISECONDS: u16 = 1000;

/// The start and the end of a stream.
pub struct Captured {
    limit: usize,
    start: Vec<u8>,
    end: VecDeque<u8>,
    dropped: u64,
}

impl Captured {
    fn new(limit: usize) -> Self {
        Self { limit, start: Vec::new(), end: VecDeque::new(), dropped: 0 }
    }

    fn push(&mut self, bytes: &[u8]) {
        let half = self.limit / 2;
        let (early, late) = bytes.split_at(bytes.len().min(half - self.start.len()));
        self.start.extend(early);
        self.end.extend(late);
        let excess = self.end.len().saturating_sub(half);
        self.end.drain(..excess);
        self.dropped += excess as u64;
    }

    /// The text, and how many bytes were left out of its middle.
    pub fn into_text(self) -> (String, u64) {
        let (middle, mut bytes) = (self.start.len(), self.start);
        bytes.extend(self.end);
        let gap = costly_middle(&bytes, self.limit / 4 * 7).unwrap_or(middle..middle);
        let gap = if self.dropped > 0 { gap.start.min(middle)..gap.end.max(middle) } else { gap };
        let dropped = self.dropped + gap.len() as u64;
        if dropped > 0 {
            bytes.splice(gap, format!("\n[{dropped} bytes left out]\n").into_bytes());
        }
        (to_text(bytes), dropped)
    }
}

/// As [`Captured::into_text`], for output that a program wrote to a file.
pub fn read_captured(path: &Path) -> io::Result<(String, u64)> {
    let (mut file, mut captured) = (BufReader::new(File::open(path)?), Captured::new(OUTPUT_LIMIT));
    while let bytes @ [_, ..] = file.fill_buf()? {
        let count = bytes.len();
        captured.push(bytes);
        file.consume(count);
    }
    Ok(captured.into_text())
}

/// What to leave out so that the rest costs at most `allowance` in a result. Two streams must fit
/// in one frame as JSON, where a byte of binary output takes up to six, and the controller makes
/// an item of each line.
fn costly_middle(bytes: &[u8], allowance: usize) -> Option<Range<usize>> {
    const LINE: usize = 16;
    if bytes.len() * LINE <= allowance {
        return None;
    }
    let is_text = str::from_utf8(bytes).is_ok();
    let cost = |byte: u8| match byte {
        b'\n'..=b'\r' | 0x1c..=0x1e => LINE,
        b'\t' | b'"' | b'\\' => 2,
        ..b' ' => r"\u0000".len(),
        0x80.. if !is_text => char::MAX.len_utf8(),
        _ => 1,
    };
    let affordable = |bytes: &mut dyn Iterator<Item = &u8>| {
        let mut total = 0;
        let fits = |byte: &&u8| {
            total += cost(**byte);
            total <= allowance / 2
        };
        bytes.take_while(fits).count()
    };
    let gap = affordable(&mut bytes.iter())..bytes.len() - affordable(&mut bytes.iter().rev());
    if gap.is_empty() { None } else { Some(gap) }
}

/// Standard output and standard error, once the child has closed them.
pub fn exchange(
    child: &mut Child,
    mut input: &[u8],
    limit: usize,
    show: &dyn Fn(Stream, &[u8]),
) -> io::Result<[Captured; 2]> {
    let mut stdin = nonblocking(child.stdin.take())?;
    let mut pipes = [nonblocking(child.stdout.take())?, nonblocking(child.stderr.take())?];
    let mut captured = [Captured::new(limit), Captured::new(limit)];
    let mut buffer = vec![0; 64 << 10];
    loop {
        if let Some(pipe) = &mut stdin {
            match pipe.write(input) {
                Ok(written) => input = &input[written..],
                Err(error) if is_transient(&error) => {}
                // The child is free not to read its input.
                Err(_) => input = &[],
            }
            stdin.take_if(|_| input.is_empty());
        }
        let readers = pipes.iter().flatten().map(|pipe| (pipe, PollFlags::POLLIN));
        let watched = readers.chain(stdin.iter().map(|pipe| (pipe, PollFlags::POLLOUT)));
        let mut watched: Vec<_> = watched.map(|(pipe, on)| PollFd::new(pipe.as_fd(), on)).collect();
        if watched.is_empty() {
            return Ok(captured);
        }
        let is_abandoned = match poll(&mut watched, SILENCE_MILLISECONDS) {
            Ok(0) => child.try_wait()?.is_some(),
            Ok(_) | Err(Errno::EINTR) => false,
            Err(error) => return Err(error.into()),
        };
        for (index, stream) in [Stream::Stdout, Stream::Stderr].into_iter().enumerate() {
            match pipes[index].as_mut().map(|pipe| pipe.read(&mut buffer)) {
                Some(Ok(0)) => pipes[index] = None,
                Some(Ok(length)) => {
                    show(stream, &buffer[..length]);
                    captured[index].push(&buffer[..length]);
                }
                Some(Err(error)) if !is_transient(&error) => return Err(error),
                _ => {}
            }
        }
        if is_abandoned {
            return Ok(captured);
        }
    }
}

fn nonblocking(pipe: Option<impl Into<OwnedFd>>) -> io::Result<Option<File>> {
    let Some(pipe) = pipe.map(Into::into) else { return Ok(None) };
    fcntl(&pipe, FcntlArg::F_SETFL(OFlag::O_NONBLOCK))?;
    Ok(Some(pipe.into()))
}

fn is_transient(error: &io::Error) -> bool {
    matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::Interrupted)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn long_output_keeps_its_start_and_its_end() {
        let mut captured = Captured::new(8);
        ["abc", "defghi", "jklmnop"].iter().for_each(|part| captured.push(part.as_bytes()));
        assert_eq!(captured.into_text(), ("abcd\n[8 bytes left out]\nmnop".into(), 8));
    }

    #[test]
    fn any_output_fits_in_a_result_and_says_what_is_missing() {
        const LIMIT: usize = 4096;
        for byte in [0, b'\n', b'"', 0xff, b'x'] {
            for length in [200, 1000, LIMIT, 3 * LIMIT] {
                let mut captured = Captured::new(LIMIT);
                captured.push(&[b"start", &vec![byte; length][..], b"end"].concat());
                let (text, dropped) = captured.into_text();
                let kept = text.replace(&format!("\n[{dropped} bytes left out]\n"), "");
                assert!(kept.starts_with("start") && kept.ends_with("end"), "{byte} {length}");
                assert_eq!(kept.chars().count() + dropped as usize, length + 8);
                assert!(serde_json::to_string(&text).unwrap().len() < 2 * LIMIT);
                assert!(dropped == 0 || length > 200);
            }
        }
    }
}
