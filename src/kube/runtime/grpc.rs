//! One gRPC call on a connection of its own. The gRPC and HTTP/2 crates all need an async runtime,
//! which the agent does without; a single exchange needs little of either protocol.

use std::collections::HashMap;
use std::io::{self, Read, Write};
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::time::{Duration, Instant};

const PREFACE: &[u8] = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n";

const DATA: u8 = 0;
const HEADERS: u8 = 1;
const RESET: u8 = 3;
const SETTINGS: u8 = 4;
const PING: u8 = 6;
const WINDOW_UPDATE: u8 = 8;
const CONTINUATION: u8 = 9;

const END_STREAM: u8 = 1;
const ACKNOWLEDGE: u8 = 1;
const END_HEADERS: u8 = 4;

const CONNECTION: u32 = 0;
const STREAM: u32 = 1;
/// Flow-control credit, topped up once half of it is used.
const WINDOW: u32 = 1 << 24;

pub trait Link: Read + Write {}
impl<T: Read + Write> Link for T {}

type Take<'a> = &'a mut dyn FnMut(&[u8]) -> io::Result<()>;

pub fn call(socket: &Path, method: &str, request: &[u8], timeout: Duration) -> io::Result<Vec<u8>> {
    let mut link = UnixStream::connect(socket)?;
    link.set_read_timeout(Some(timeout))?;
    unary(&mut link, method, request, timeout)
}

/// `link` must time its own reads out.
pub fn unary(
    link: &mut dyn Link,
    method: &str,
    request: &[u8],
    timeout: Duration,
) -> io::Result<Vec<u8>> {
    let mut answer = Vec::new();
    stream(link, method, request, timeout, &mut |message| {
        answer = message.to_vec();
        Ok(())
    })?;
    Ok(answer)
}

/// Hands over each message of the answer as it comes. `timeout` is for the next one.
pub fn stream(
    link: &mut dyn Link,
    method: &str,
    request: &[u8],
    timeout: Duration,
    take: Take,
) -> io::Result<()> {
    link.write_all(&opening(method, request))?;
    receive(link, timeout, take).map_err(|error| match error.kind() {
        io::ErrorKind::WouldBlock | io::ErrorKind::TimedOut => {
            io::Error::other(format!("no answer in {} s", timeout.as_secs()))
        }
        _ => error,
    })
}

fn frame(kind: u8, flags: u8, stream: u32, payload: &[u8]) -> Vec<u8> {
    let length = (payload.len() as u32).to_be_bytes();
    [&length[1..], &[kind, flags], &stream.to_be_bytes(), payload].concat()
}

fn opening(method: &str, request: &[u8]) -> Vec<u8> {
    let mut headers = Vec::new();
    for (name, value) in [
        (":method", "POST"),
        (":scheme", "http"),
        (":path", method),
        (":authority", "localhost"),
        ("content-type", "application/grpc"),
        ("te", "trailers"),
    ] {
        // A literal that is not indexed; names and values are all shorter than 127 bytes.
        headers.push(0);
        for text in [name, value] {
            headers.push(text.len() as u8);
            headers.extend(text.as_bytes());
        }
    }
    let body = [&[0][..], &(request.len() as u32).to_be_bytes(), request].concat();
    let initial_window = [&[0, 4][..], &WINDOW.to_be_bytes()].concat();
    [
        PREFACE.to_vec(),
        frame(SETTINGS, 0, CONNECTION, &initial_window),
        frame(WINDOW_UPDATE, 0, CONNECTION, &WINDOW.to_be_bytes()),
        frame(HEADERS, END_HEADERS, STREAM, &headers),
        frame(DATA, END_STREAM, STREAM, &body),
    ]
    .concat()
}

fn receive(link: &mut dyn Link, timeout: Duration, take: Take) -> io::Result<()> {
    let (mut last_message, mut used) = (Instant::now(), 0);
    let mut decoder = httlib_hpack::Decoder::default();
    let (mut body, mut block, mut headers, mut ended) = (Vec::new(), Vec::new(), Vec::new(), false);
    loop {
        if last_message.elapsed() > timeout {
            return Err(io::ErrorKind::TimedOut.into());
        }
        let mut head = [0; 9];
        link.read_exact(&mut head)?;
        let [high, middle, low, kind, flags, ..] = head;
        let mut payload = vec![0; u32::from_be_bytes([0, high, middle, low]) as usize];
        link.read_exact(&mut payload)?;
        match kind {
            DATA => {
                used += payload.len() as u32;
                body.extend(payload);
                while let Some(message) = first_message(&body) {
                    take(message)?;
                    body.drain(..5 + message.len());
                    last_message = Instant::now();
                }
                if used > WINDOW / 2 {
                    for stream in [CONNECTION, STREAM] {
                        link.write_all(&frame(WINDOW_UPDATE, 0, stream, &used.to_be_bytes()))?;
                    }
                    used = 0;
                }
            }
            HEADERS | CONTINUATION => {
                ended |= flags & END_STREAM != 0;
                block.extend(payload);
                if flags & END_HEADERS != 0 {
                    decoder.decode(&mut block, &mut headers).map_err(io::Error::other)?;
                    if ended {
                        return outcome(&headers);
                    }
                }
            }
            SETTINGS if flags & ACKNOWLEDGE == 0 => {
                link.write_all(&frame(SETTINGS, ACKNOWLEDGE, CONNECTION, &[]))?;
            }
            PING if flags & ACKNOWLEDGE == 0 => {
                link.write_all(&frame(PING, ACKNOWLEDGE, CONNECTION, &payload))?;
            }
            RESET => return Err(io::Error::other("the server dropped the request")),
            _ => {}
        }
    }
}

/// Each follows a flag and its length.
fn first_message(body: &[u8]) -> Option<&[u8]> {
    let ([_, length @ ..], rest) = body.split_first_chunk::<5>()?;
    rest.get(..u32::from_be_bytes(*length) as usize)
}

fn outcome(headers: &[(Vec<u8>, Vec<u8>, u8)]) -> io::Result<()> {
    let headers: HashMap<&[u8], _> = headers
        .iter()
        .map(|(name, value, _)| (&name[..], String::from_utf8_lossy(value)))
        .collect();
    let header = |name: &str| headers.get(name.as_bytes()).map_or("", |value| value);
    match (header("grpc-status"), header("grpc-message")) {
        ("0", _) => Ok(()),
        (status, "") => Err(io::Error::other(format!("gRPC status {status:?}"))),
        (_, message) => Err(io::Error::other(message.replace("%0A", " ").replace("%25", "%"))),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn receive_frames(frames: &[Vec<u8>]) -> io::Result<Vec<u8>> {
        let (mut server, mut client) = UnixStream::pair().unwrap();
        server.write_all(&frames.concat()).unwrap();
        server.shutdown(std::net::Shutdown::Write).unwrap();
        let mut messages = Vec::new();
        receive(&mut client, Duration::from_secs(60), &mut |message| messages.write_all(message))?;
        Ok(messages)
    }

    #[test]
    fn an_answer_may_come_in_pieces() {
        let answer = receive_frames(&[
            frame(SETTINGS, 0, CONNECTION, &[]),
            frame(HEADERS, END_HEADERS, STREAM, &[0x88]),
            frame(DATA, 0, STREAM, b"\0\0\0\0\x04ab"),
            frame(PING, 0, CONNECTION, &[0; 8]),
            frame(DATA, 0, STREAM, b"cd\0\0\0\0\x01e"),
            frame(HEADERS, END_STREAM, STREAM, b"\0\x0bgrpc-"),
            frame(CONTINUATION, END_HEADERS, STREAM, b"status\x010"),
        ]);
        assert_eq!(answer.unwrap(), b"abcde");
    }

    #[test]
    fn a_refusal_or_a_cut_link_is_an_error() {
        let trailers = b"\0\x0bgrpc-status\x015\0\x0cgrpc-message\x09not found";
        let refusal = receive_frames(&[frame(HEADERS, END_STREAM | END_HEADERS, STREAM, trailers)]);
        assert_eq!(refusal.unwrap_err().to_string(), "not found");
        assert!(receive_frames(&[frame(DATA, 0, STREAM, b"\0\0\0\0\0")]).is_err());
    }
}
