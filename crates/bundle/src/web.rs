//! HTTP as downloads need it: careful redirects, ranges, and knowing what is worth trying again.

use std::io::{self, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};
use std::thread;
use std::time::Duration;

use crate::http::{self, Body, Client, Redirects, Request, Response, Url};
use crate::proxy;

const ATTEMPTS: u32 = 4;
const MOST_REDIRECTS: usize = 10;
/// A server that asks for a longer pause has a quota, and the operator should know.
const LONGEST_PAUSE: Duration = Duration::from_secs(120);
/// For a rate limit that names no time.
const RATE_PAUSE: Duration = Duration::from_secs(10);
/// Where Docker keeps each registry's authorities.
const DOCKER_AUTHORITIES: &str = "/etc/docker/certs.d";

#[derive(Debug)]
pub enum Fault {
    /// Trying again would not help.
    Permanent(String),
    Missing(String),
    /// With the pause that the server asks for.
    Transient(String, Duration),
}

pub type Outcome<T> = Result<T, Fault>;

impl From<io::Error> for Fault {
    fn from(error: io::Error) -> Self {
        use io::ErrorKind::{IsADirectory, NotFound, PermissionDenied, StorageFull};
        match error.kind() {
            NotFound => Self::Missing(error.to_string()),
            PermissionDenied | StorageFull | IsADirectory => Self::Permanent(error.to_string()),
            _ => Self::Transient(error.to_string(), Duration::ZERO),
        }
    }
}

impl From<http::Error> for Fault {
    fn from(error: http::Error) -> Self {
        match error {
            // Its text would repeat the URL, password and all.
            http::Error::Invalid(_) => Self::Permanent("it is no valid URL or request".into()),
            http::Error::Untrusted(cause) => Self::Permanent(format!(
                "{cause}; name its authority with --ca-file or SSL_CERT_FILE"
            )),
            http::Error::Unreachable(cause) | http::Error::Broken(cause) => {
                Self::Transient(cause, Duration::ZERO)
            }
        }
    }
}

impl std::fmt::Display for Fault {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let (Self::Permanent(text) | Self::Missing(text) | Self::Transient(text, _)) = self;
        out.write_str(text)
    }
}

#[derive(Clone, Default)]
pub struct Web {
    /// Trusted beside the system's authorities.
    pub ca_file: Option<PathBuf>,
}

#[derive(Clone)]
pub struct WebRequest<'a> {
    pub method: &'a str,
    pub url: &'a str,
    pub headers: Vec<(&'static str, String)>,
    pub body: Option<Body<'a>>,
}

impl<'a> WebRequest<'a> {
    pub fn new(method: &'a str, url: &'a str) -> Self {
        Self { method, url, headers: Vec::new(), body: None }
    }

    pub fn with(mut self, name: &'static str, value: impl Into<String>) -> Self {
        self.headers.push((name, value.into()));
        self
    }

    pub fn sending(self, kind: &str, body: Body<'a>) -> Self {
        Self { body: Some(body), ..self.with("content-type", kind) }
    }

    pub fn starting_at(self, offset: u64) -> Self {
        if offset == 0 { self } else { self.with("range", format!("bytes={offset}-")) }
    }
}

/// A body, or its rest.
pub struct Content {
    pub offset: u64,
    /// How many bytes `reader` gives.
    pub length: Option<u64>,
    pub reader: Box<dyn Read>,
}

impl Content {
    pub fn of(response: Response) -> Outcome<Self> {
        let response = successful(response)?;
        let range =
            if response.status == Some(206) { response.header("content-range") } else { None };
        let offset = range.and_then(|range| range.split([' ', '-']).nth(1)?.parse().ok());
        let length = response.header("content-length").and_then(|text| text.parse().ok());
        Ok(Self { offset: offset.unwrap_or(0), length, reader: response.body })
    }

    pub fn bytes(self, limit: u64) -> Outcome<Vec<u8>> {
        let mut bytes = Vec::new();
        if self.reader.take(limit + 1).read_to_end(&mut bytes)? as u64 > limit {
            return Err(Fault::Permanent(format!("it is larger than {limit} bytes")));
        }
        Ok(bytes)
    }
}

impl Web {
    /// Any final answer is `Ok`. A login goes only to the origin that it was meant for.
    pub fn send(&self, ask: WebRequest<'_>) -> Outcome<Response> {
        self.send_authorized(ask, &|_| None)
    }

    /// `grant` gives the `Authorization` header for each place on the way, if there is one.
    pub fn send_authorized(
        &self,
        mut ask: WebRequest<'_>,
        grant: &dyn Fn(&Url) -> Option<String>,
    ) -> Outcome<Response> {
        let mut url = Url::parse(ask.url)?;
        if let Some((user, password)) = &url.login {
            ask = ask.with("authorization", http::basic(user, password));
        }
        for _ in 0..=MOST_REDIRECTS {
            let mut here = ask.clone();
            here.headers.extend(grant(&url).map(|grant| ("authorization", grant)));
            let response = self.visit(&url, &here)?;
            let is_read = matches!(ask.method, "GET" | "HEAD");
            let next = match (response.status, response.header("location")) {
                (Some(307 | 308), Some(location)) => url.join(&location)?,
                (Some(301..=303), Some(location)) if is_read => url.join(&location)?,
                _ => return Ok(response),
            };
            if next.scheme != "https" && next.scheme != url.scheme {
                let to = shown(&next.to_string());
                return Err(Fault::Permanent(format!("it redirects from {} to {to}", url.scheme)));
            }
            if next.authority != url.authority && next.origin() != url.origin() {
                ask.headers.retain(|(name, _)| *name != "authorization");
            }
            url = next;
        }
        Err(Fault::Permanent("it redirects in a circle".into()))
    }

    fn visit(&self, url: &Url, ask: &WebRequest<'_>) -> Outcome<Response> {
        let of_docker = Some(Path::new(DOCKER_AUTHORITIES).join(&url.authority));
        let trusted = [("SSL_CERT_FILE", &self.ca_file), ("SSL_CERT_DIR", &of_docker)];
        let environment = Vec::from_iter(trusted.into_iter().filter_map(|(name, path)| {
            let path = path.as_ref().filter(|path| path.exists())?;
            Some((name.to_owned(), path.to_string_lossy().into_owned()))
        }));
        let address = url.to_string();
        let client = Client {
            decompress: false,
            http_agent: Some(concat!("muster/", env!("CARGO_PKG_VERSION")).into()),
            use_netrc: ask.headers.iter().all(|(name, _)| *name != "authorization"),
            use_proxy: !proxy::is_direct(url),
            ..Client::default()
        };
        let response = client.send(Request {
            method: ask.method,
            headers: ask
                .headers
                .iter()
                .map(|(name, text)| ((*name).into(), text.clone()))
                .collect(),
            body: ask.body,
            // A registry answers an upload only once it has stored it.
            timeout: Duration::from_secs(if ask.body.is_some() { 600 } else { 60 }),
            redirects: Redirects::None,
            ..Request::get(&address, &environment)
        });
        let proxy = http::proxy_for(url, &environment).filter(|_| client.use_proxy);
        response.map_err(|error| match (Fault::from(error), proxy) {
            (Fault::Transient(cause, pause), Some(proxy)) => {
                let way =
                    format!("through the proxy {}, since NO_PROXY does not name it", shown(&proxy));
                Fault::Transient(format!("{cause} ({way})"), pause)
            }
            (fault, _) => fault,
        })
    }

    /// What the URL names, from `offset` on if the server can.
    pub fn open(&self, url: &str, offset: u64) -> Outcome<Content> {
        let Some(path) = url.strip_prefix("file://") else {
            return Content::of(self.send(WebRequest::new("GET", url).starting_at(offset))?);
        };
        let mut file = std::fs::File::open(path)?;
        let length = file.metadata()?.len().checked_sub(file.seek(SeekFrom::Start(offset))?);
        Ok(Content { offset, length, reader: Box::new(file) })
    }
}

pub fn successful(response: Response) -> Outcome<Response> {
    if response.is_success() {
        return Ok(response);
    }
    let (status, mut message) = (response.status, response.message());
    let usual = if status == Some(429) { RATE_PAUSE } else { Duration::ZERO };
    let pause = response.header("retry-after").map_or(usual, |text| pause_until(&text));
    // Registries explain themselves in JSON.
    let said: Option<serde_json::Value> = serde_json::from_reader(response.body.take(1 << 16)).ok();
    let reason = said.as_ref().and_then(|said| said.pointer("/errors/0/message")?.as_str());
    message.extend(reason.map(|reason| format!(" ({})", reason.escape_debug())));
    Err(match status {
        _ if pause > LONGEST_PAUSE => {
            Fault::Permanent(format!("{message}; it asks for a pause of {} s", pause.as_secs()))
        }
        Some(404 | 410) => Fault::Missing(message),
        Some(408 | 429 | 500..) => Fault::Transient(message, pause),
        _ => Fault::Permanent(message),
    })
}

/// `Retry-After` is a count of seconds or a date.
fn pause_until(text: &str) -> Duration {
    let by_date = || {
        let time = jiff::fmt::rfc2822::DateTimeParser::new().parse_timestamp(text).ok()?;
        u64::try_from(time.as_second() - jiff::Timestamp::now().as_second()).ok()
    };
    Duration::from_secs(text.trim().parse().ok().or_else(by_date).unwrap_or(0))
}

pub fn with_retries<T>(mut attempt: impl FnMut() -> Outcome<T>) -> Outcome<T> {
    for number in 1..ATTEMPTS {
        match attempt() {
            Err(Fault::Transient(_, pause)) => {
                thread::sleep(pause.max(Duration::from_millis(250 << number)));
            }
            outcome => return outcome,
        }
    }
    attempt()
}

/// The URL of a file that a repository's index names.
pub fn below(root: &str, path: &str) -> String {
    // Some object stores take a plus sign for a space.
    let plus = if root.starts_with("http") { "%2B" } else { "+" };
    format!("{root}/{}", path.trim_start_matches("./").replace('+', plus))
}

/// The URL without its password and query, either of which may be a secret.
pub fn shown(url: &str) -> String {
    let url = url.split('?').next().unwrap_or(url);
    let Some((scheme, rest)) = url.split_once("://") else { return url.to_owned() };
    let authority = rest.split('/').next().unwrap_or(rest);
    format!("{scheme}://{}", &rest[authority.rfind('@').map_or(0, |at| at + 1)..])
}

#[cfg(test)]
pub mod tests {
    use std::io::{BufRead, BufReader, Write};
    use std::net::TcpListener;
    use std::sync::mpsc::{Receiver, channel};

    use super::*;

    /// The address of a server that gives these answers in turn, and the requests' heads.
    pub fn server(answers: Vec<String>) -> (String, Receiver<String>) {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let (address, (tell, heads)) = (listener.local_addr().unwrap().to_string(), channel());
        thread::spawn(move || {
            for (answer, link) in answers.iter().zip(listener.incoming()) {
                let mut link = link.unwrap();
                let mut reader = BufReader::new(&link);
                let lines = reader.by_ref().lines().map(Result::unwrap);
                let head = Vec::from_iter(lines.take_while(|line| !line.is_empty()));
                let length = head.iter().find_map(|line| line.strip_prefix("content-length: "));
                let mut seen = head.join("\n") + "\n";
                let length = length.map_or(0, |length| length.parse().unwrap());
                reader.take(length).read_to_string(&mut seen).unwrap();
                let _ = tell.send(seen);
                link.write_all(answer.as_bytes()).unwrap();
            }
        });
        (address, heads)
    }

    pub fn answer(status_and_headers: &str, body: &str) -> String {
        let head = status_and_headers.replace('\n', "\r\n");
        format!("HTTP/1.1 {head}\r\nContent-Length: {}\r\n\r\n{body}", body.len())
    }

    #[test]
    fn messages_show_no_credentials() {
        assert_eq!(shown("https://me:p@ss@mirror/a@1/b?token=x"), "https://mirror/a@1/b");
        assert_eq!(shown("http://mirror/a@1"), "http://mirror/a@1");
    }

    #[test]
    fn a_login_follows_a_redirect_only_within_its_origin() {
        let (storage, elsewhere) = server(vec![answer("200 OK", "layer")]);
        let (origin, at_home) = server(vec![
            answer("302 Found\nLocation: /b", ""),
            answer(&format!("307 Moved\nLocation: http://{storage}/c"), ""),
        ]);
        let content = Web::default().open(&format!("http://me:secret@{origin}/a"), 2).unwrap();
        assert_eq!((content.offset, content.bytes(9).unwrap()), (0, b"layer".to_vec()));
        assert_eq!(at_home.iter().filter(|head| head.contains("authorization: Basic")).count(), 2);
        let head = elsewhere.recv().unwrap();
        assert!(head.contains("range: bytes=2-") && !head.contains("authorization"), "{head}");
    }

    #[test]
    fn a_redirect_never_leads_to_the_controllers_files() {
        let (origin, _) = server(vec![answer("302 Found\nLocation: file:///etc/hostname", "")]);
        let refusal = Web::default().open(&format!("http://{origin}/"), 0).err().unwrap();
        assert_eq!(refusal.to_string(), "it redirects from http to file:///etc/hostname");
    }

    #[test]
    fn a_rate_limit_is_waited_out_and_a_quota_is_reported() {
        let (origin, _) = server(vec![
            answer("429 Slow\nRetry-After: 7", ""),
            answer("429 Slow\nRetry-After: 21600", r#"{"errors": [{"message": "quota"}]}"#),
            answer("503 Busy\nRetry-After: Sun, 06 Nov 1994 08:49:37 GMT", ""),
        ]);
        let fault = || Web::default().open(&format!("http://{origin}/"), 0).err().unwrap();
        assert!(matches!(fault(), Fault::Transient(_, pause) if pause.as_secs() == 7));
        assert!(matches!(fault(), Fault::Permanent(text) if text.contains("(quota); it asks for")));
        assert!(matches!(fault(), Fault::Transient(_, Duration::ZERO)));
        assert!(pause_until("Fri, 01 Jan 2100 00:00:00 GMT") > LONGEST_PAUSE);
    }
}
