//! One request and its response, on an open socket.

use std::fs::File;
use std::io::{self, Read, Write};

use percent_encoding::utf8_percent_encode;
use ureq_proto::client::state::{Prepare, RecvBody};
use ureq_proto::client::{Call, RecvResponseResult, SendRequestResult};
use ureq_proto::{BodyMode, http};

use super::route::{Route, Socket, proxy_login};
use super::url::UNSAFE;
use super::{Body, Error, Request, Response, Url, describe};

const BUFFER_SIZE: usize = 64 << 10;
const LONGEST_HEAD: usize = 1 << 20;

pub fn send(route: Route, request: &Request<'_>, url: &Url) -> Result<Response, Error> {
    let (mut body, length): (Box<dyn Read>, _) = match request.body {
        None => (Box::new(io::empty()), None),
        Some(Body::Bytes(bytes)) => (Box::new(bytes), Some(bytes.len() as u64)),
        Some(Body::Stream(open, length)) => (open(), Some(length)),
        Some(Body::File(path)) => {
            let unreadable =
                |_| Error::Invalid(format!("Unable to open source file {}", path.display()));
            let length = path.metadata().map_err(unreadable)?.len();
            (Box::new(File::open(path).map_err(unreadable)?.take(length)), Some(length))
        }
    };
    let call = prepare(&route, request, url, length)
        .map_err(|error| Error::Invalid(format!("invalid request for {url}: {error}")))?;
    talk(call, route.socket, &mut body, url).map_err(|error| Error::Broken(describe(&error)))
}

fn prepare(
    route: &Route,
    request: &Request<'_>,
    url: &Url,
    length: Option<u64>,
) -> Result<Call<Prepare>, Box<dyn std::error::Error>> {
    let length = length.or(matches!(request.method, "POST" | "PUT" | "PATCH").then_some(0));
    let defaults = [
        ("host", Some(url.authority.clone())),
        ("accept-encoding", Some("identity".to_owned())),
        ("connection", Some("close".to_owned())),
        ("content-type", request.body.map(|_| "application/x-www-form-urlencoded".to_owned())),
        ("proxy-authorization", route.proxy.as_ref().and_then(proxy_login)),
    ];
    let address = utf8_percent_encode(&url.to_string(), UNSAFE).to_string();
    let mut head = http::Request::builder().method(request.method).uri(address);
    // The framing of the body is ours to say.
    let is_framing = |name: &str| matches!(name, "content-length" | "transfer-encoding" | "expect");
    for (name, value) in request.headers.iter().filter(|(name, _)| !is_framing(name)) {
        head = head.header(name, value);
    }
    for (name, value) in defaults {
        if let Some(value) =
            value.filter(|_| request.headers.iter().all(|(given, _)| given != name))
        {
            head = head.header(name, value);
        }
    }
    let mut call = Call::new(head.body(())?)?;
    call.allow_non_standard_methods(true);
    call.absolute_form(route.proxy.is_some());
    if let Some(length) = length {
        call.header("content-length", length)?;
        call.force_send_body();
    }
    Ok(call)
}

fn talk(
    call: Call<Prepare>,
    mut socket: Box<dyn Socket>,
    body: &mut dyn Read,
    url: &Url,
) -> io::Result<Response> {
    let incomplete = || io::Error::other("the request could not be sent whole");
    let mut call = call.proceed();
    let mut buffer = vec![0; BUFFER_SIZE];
    while !call.can_proceed() {
        let length = call.write(&mut buffer).map_err(io::Error::other)?;
        socket.write_all(&buffer[..length])?;
    }
    let mut call = match call.proceed().map_err(io::Error::other)? {
        Some(SendRequestResult::RecvResponse(call)) => call,
        Some(SendRequestResult::SendBody(mut call)) => {
            let length =
                io::copy(&mut io::BufReader::with_capacity(BUFFER_SIZE, body), &mut socket)?;
            call.consume_direct_write(length as usize).map_err(io::Error::other)?;
            call.proceed().ok_or_else(incomplete)?
        }
        _ => return Err(incomplete()),
    };
    socket.flush()?;

    let mut input = Input { socket, pending: Vec::new() };
    let (head, reason) = loop {
        let (used, head) = call.try_response(&input.pending, false).map_err(io::Error::other)?;
        let text: Vec<_> = input.pending.drain(..used).collect();
        if let Some(head) = head {
            let text = String::from_utf8_lossy(&text);
            break (
                head,
                text.lines()
                    .next()
                    .and_then(|line| line.splitn(3, ' ').nth(2))
                    .unwrap_or_default()
                    .to_owned(),
            );
        }
        if used == 0 && (input.pending.len() > LONGEST_HEAD || !input.fill()?) {
            return Err(io::Error::other("Remote end closed connection without response"));
        }
    };
    let headers = head.headers().iter();
    let headers = headers.map(|(name, value)| {
        (name.to_string(), String::from_utf8_lossy(value.as_bytes()).into_owned())
    });
    let body: Box<dyn Read + Send> = match call.proceed() {
        Some(RecvResponseResult::RecvBody(call)) => Box::new(BodyReader { call, input }),
        _ => Box::new(io::empty()),
    };
    let status = Some(head.status().as_u16());
    Ok(Response {
        status,
        reason,
        url: url.clone(),
        headers: headers.collect(),
        cookies: Vec::new(),
        body,
    })
}

struct Input {
    socket: Box<dyn Socket>,
    pending: Vec<u8>,
}

impl Input {
    /// False at the end of the stream.
    fn fill(&mut self) -> io::Result<bool> {
        let mut buffer = [0; BUFFER_SIZE];
        let read = self.socket.read(&mut buffer);
        self.pending.extend_from_slice(&buffer[..read.as_ref().map_or(0, |length| *length)]);
        match read {
            // Many servers close TLS without notice.
            Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => Ok(false),
            Err(error) if error.kind() == io::ErrorKind::Interrupted => Ok(true),
            Err(error) => Err(io::Error::other(describe(&error))),
            Ok(length) => Ok(length > 0),
        }
    }
}

struct BodyReader {
    call: Call<RecvBody>,
    input: Input,
}

impl Read for BodyReader {
    fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
        let ends_at_close = self.call.body_mode() == BodyMode::CloseDelimited;
        while !into.is_empty() && (ends_at_close || !self.call.can_proceed()) {
            let (used, produced) =
                self.call.read(&self.input.pending, into).map_err(io::Error::other)?;
            self.input.pending.drain(..used);
            if produced > 0 {
                return Ok(produced);
            }
            if used == 0 && !self.input.fill()? {
                return if ends_at_close {
                    Ok(0)
                } else {
                    Err(io::Error::other("the server's answer was cut short"))
                };
            }
        }
        Ok(0)
    }
}
