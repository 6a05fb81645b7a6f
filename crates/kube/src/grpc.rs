//! One gRPC call on a connection of its own. The gRPC and HTTP/2 crates all need an async runtime,
//! which the agent does without; a single exchange needs little of either protocol.

use std::collections::HashMap;
use std::io::{self, Read, Write};
use std::time::{Duration, Instant};

use prost::Message;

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

pub trait Connection: Read + Write {}
impl<T: Read + Write> Connection for T {}

type OnMessage<'a> = &'a mut dyn FnMut(&[u8]) -> io::Result<()>;

/// gRPC's status codes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, prost::Enumeration)]
pub enum Code {
    Ok = 0,
    Cancelled = 1,
    Unknown = 2,
    InvalidArgument = 3,
    DeadlineExceeded = 4,
    NotFound = 5,
    AlreadyExists = 6,
    PermissionDenied = 7,
    ResourceExhausted = 8,
    FailedPrecondition = 9,
    Aborted = 10,
    OutOfRange = 11,
    Unimplemented = 12,
    Internal = 13,
    Unavailable = 14,
    DataLoss = 15,
    Unauthenticated = 16,
}

/// The server's refusal of a call, carried inside an [`io::Error`].
#[derive(Debug, thiserror::Error)]
#[error("{message}")]
struct Status {
    code: Code,
    message: String,
}

impl Code {
    /// Nothing if the error is the connection's rather than the server's.
    pub fn of(error: &io::Error) -> Option<Self> {
        Some(error.get_ref()?.downcast_ref::<Status>()?.code)
    }
}

pub fn decode<Answer: Message + Default>(message: &[u8]) -> io::Result<Answer> {
    Answer::decode(message).map_err(|error| io::Error::other(error.to_string()))
}

/// A call with one answer. `connection` must have a read timeout.
pub fn unary(
    connection: &mut dyn Connection,
    method: &str,
    request: &[u8],
    timeout: Duration,
) -> io::Result<Vec<u8>> {
    let mut answer = None;
    stream(connection, method, request, timeout, &mut |message| {
        answer = Some(message.to_vec());
        Ok(())
    })?;
    answer.ok_or_else(|| io::Error::other("the server ended the call without an answer"))
}

/// Hands over each message of the answer as it comes. `timeout` is the longest wait for one.
pub fn stream(
    connection: &mut dyn Connection,
    method: &str,
    request: &[u8],
    timeout: Duration,
    on_message: OnMessage,
) -> io::Result<()> {
    connection.write_all(&opening(method, request))?;
    receive(connection, timeout, on_message).map_err(|error| match error.kind() {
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

fn receive(
    connection: &mut dyn Connection,
    timeout: Duration,
    on_message: OnMessage,
) -> io::Result<()> {
    let (mut last_message, mut used) = (Instant::now(), 0);
    let mut decoder = httlib_hpack::Decoder::default();
    let (mut body, mut block, mut headers, mut ended) = (Vec::new(), Vec::new(), Vec::new(), false);
    loop {
        if last_message.elapsed() > timeout {
            return Err(io::ErrorKind::TimedOut.into());
        }
        let mut head = [0; 9];
        connection.read_exact(&mut head)?;
        let [high, middle, low, kind, flags, ..] = head;
        let mut payload = vec![0; u32::from_be_bytes([0, high, middle, low]) as usize];
        connection.read_exact(&mut payload)?;
        match kind {
            DATA => {
                used += payload.len() as u32;
                body.extend(payload);
                while let Some(message) = first_message(&body) {
                    on_message(message)?;
                    body.drain(..5 + message.len());
                    last_message = Instant::now();
                }
                if used > WINDOW / 2 {
                    for stream in [CONNECTION, STREAM] {
                        connection.write_all(&frame(
                            WINDOW_UPDATE,
                            0,
                            stream,
                            &used.to_be_bytes(),
                        ))?;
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
                        outcome(&headers)?;
                        if !body.is_empty() {
                            return Err(io::Error::other("the server's answer is truncated"));
                        }
                        return Ok(());
                    }
                }
            }
            SETTINGS if flags & ACKNOWLEDGE == 0 => {
                connection.write_all(&frame(SETTINGS, ACKNOWLEDGE, CONNECTION, &[]))?;
            }
            PING if flags & ACKNOWLEDGE == 0 => {
                connection.write_all(&frame(PING, ACKNOWLEDGE, CONNECTION, &payload))?;
            }
            RESET => return Err(io::Error::other("the server dropped the request")),
            _ => {}
        }
    }
}

/// Nothing until it is whole. Each message has a prefix of five bytes: a flag, and its length.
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
    let number = header("grpc-status");
    let code = number.parse::<i32>().ok().and_then(|number| Code::try_from(number).ok());
    let code = code.unwrap_or(Code::Unknown);
    if code == Code::Ok {
        return Ok(());
    }
    let message = match header("grpc-message") {
        "" => format!("gRPC status {number:?}"),
        message => message.replace("%0A", " ").replace("%25", "%"),
    };
    Err(io::Error::other(Status { code, message }))
}

#[cfg(test)]
mod tests {
    use std::os::unix::net::UnixStream;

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

    fn trailers(status: &str) -> Vec<u8> {
        let block = [b"\0\x0bgrpc-status", &[status.len() as u8][..], status.as_bytes()].concat();
        frame(HEADERS, END_STREAM | END_HEADERS, STREAM, &block)
    }

    #[test]
    fn a_refusal_keeps_its_code() {
        for (status, expected) in [
            ("3", Code::InvalidArgument),
            ("7", Code::PermissionDenied),
            ("14", Code::Unavailable),
            ("99", Code::Unknown),
            ("", Code::Unknown),
        ] {
            let error = receive_frames(&[trailers(status)]).unwrap_err();
            assert_eq!(Code::of(&error), Some(expected), "{status}");
        }
        assert_eq!(Code::of(&receive_frames(&[]).unwrap_err()), None);
    }

    #[test]
    fn a_truncated_or_missing_message_is_an_error() {
        let half = frame(DATA, 0, STREAM, b"\0\0\0\0\x04ab");
        let error = receive_frames(&[half, trailers("0")]).unwrap_err();
        assert_eq!(error.to_string(), "the server's answer is truncated");

        assert_eq!(decode::<String>(b"\x0a\x02ab").unwrap(), "ab");
        assert!(decode::<String>(b"\x0a\x02a").is_err());

        let (mut server, mut client) = UnixStream::pair().unwrap();
        server.write_all(&trailers("0")).unwrap();
        let error = unary(&mut client, "/a/B", &[], Duration::from_secs(60)).unwrap_err();
        assert_eq!(error.to_string(), "the server ended the call without an answer");
    }
}
