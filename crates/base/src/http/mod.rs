//! An HTTP/1.1 client that behaves as Ansible's does: the node's trust store and proxy settings,
//! the same redirects and logins, and the same words for failures.
//!
//! It drives `ureq-proto` over sockets of its own, since playbooks need Unix sockets, plain HTTP
//! through proxies that refuse `CONNECT`, and self-signed certificates as `ca_path`.

mod auth;
mod cookies;
mod exchange;
mod route;
pub mod tls;
mod url;

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;
use std::time::{Duration, SystemTime};

use serde::Deserialize;

use self::auth::Credentials;
pub use self::auth::basic;
use self::cookies::{Cookie, Jar};
pub use self::route::{connect, proxy_for};
pub use self::url::{Url, form_encode, percent_decode};
use crate::sys::{Failure, NodePath, error_text, os_error, yes};
use crate::value::Map;

const MOST_REDIRECTS: usize = 10;

type Environment<'a> = &'a [(String, String)];

/// How requests are made.
#[derive(Clone, Deserialize)]
pub struct Client {
    /// More request headers.
    #[serde(default)]
    pub headers: Map,
    /// The headers that are left out after a redirect, such as `Authorization`.
    #[serde(default)]
    pub unredirected_headers: Vec<String>,
    /// The `User-Agent` header; by default `ansible-httpget`.
    pub http_agent: Option<String>,
    /// The user to log in as, by Basic or Digest authentication.
    #[serde(alias = "user", alias = "username")]
    pub url_username: Option<String>,
    /// That user's password.
    #[serde(alias = "password")]
    pub url_password: Option<String>,
    /// Send the login at once, without waiting to be asked for it.
    #[serde(default)]
    pub force_basic_auth: bool,
    /// Take a login from `~/.netrc` when none is given.
    #[serde(default = "yes")]
    pub use_netrc: bool,
    /// Must be false: muster has no Kerberos logins.
    #[serde(default)]
    pub use_gssapi: bool,
    /// Honour `http_proxy`, `https_proxy` and `no_proxy`.
    #[serde(default = "yes")]
    pub use_proxy: bool,
    /// Check the server's certificate against the node's trust store.
    #[serde(default = "yes")]
    pub validate_certs: bool,
    /// A PEM file with the certificate to show the server, and its key unless `client_key` has it.
    pub client_cert: Option<NodePath>,
    /// A PEM file with that certificate's key.
    pub client_key: Option<NodePath>,
    /// The TLS 1.2 ciphers to offer, by OpenSSL's names. muster has those with ECDHE and GCM or ChaCha20.
    #[serde(default)]
    pub ciphers: Vec<String>,
    /// Unpack an answer whose `Content-Encoding` is gzip.
    #[serde(default = "yes")]
    pub decompress: bool,
}

impl Default for Client {
    fn default() -> Self {
        Self {
            headers: Map::new(),
            unredirected_headers: Vec::new(),
            http_agent: None,
            url_username: None,
            url_password: None,
            force_basic_auth: false,
            use_netrc: true,
            use_gssapi: false,
            use_proxy: true,
            validate_certs: true,
            client_cert: None,
            client_key: None,
            ciphers: Vec::new(),
            decompress: true,
        }
    }
}

#[derive(Clone)]
pub struct Request<'a> {
    pub method: &'a str,
    pub url: &'a str,
    /// The client's headers win over these.
    pub headers: Vec<(String, String)>,
    pub body: Option<Body<'a>>,
    /// For connecting, and for each read and write.
    pub timeout: Duration,
    pub redirects: Redirects,
    /// The only authorities to trust.
    pub ca_path: Option<&'a Path>,
    pub unix_socket: Option<&'a Path>,
    /// The task's `environment`, which may name a proxy.
    pub environment: Environment<'a>,
}

#[derive(Clone, Copy)]
pub enum Body<'a> {
    Bytes(&'a [u8]),
    File(&'a Path),
    /// Opened anew for each attempt; with its length.
    Stream(&'a dyn Fn() -> Box<dyn Read>, u64),
}

#[derive(Clone, Copy, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Redirects {
    #[serde(alias = "yes")]
    All,
    #[serde(alias = "no")]
    None,
    #[default]
    Safe,
    Urllib2,
}

pub struct Response {
    /// `None` for a `file:` URL.
    pub status: Option<u16>,
    pub reason: String,
    /// Where the last redirect led.
    pub url: Url,
    /// With names in lower case.
    pub headers: Vec<(String, String)>,
    pub cookies: Vec<Cookie>,
    pub body: Box<dyn Read + Send>,
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The task itself is at fault.
    #[error("{0}")]
    Invalid(String),
    #[error("Request failed: <urlopen error {0}>")]
    Unreachable(String),
    /// The server's certificate was refused, which trying again does not change.
    #[error("Request failed: <urlopen error {0}>")]
    Untrusted(String),
    #[error("Connection failure: {0}")]
    Broken(String),
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self::new(error.to_string())
    }
}

impl<'a> Request<'a> {
    pub fn get(url: &'a str, environment: Environment<'a>) -> Self {
        let (timeout, redirects) = (Duration::from_secs(10), Redirects::Urllib2);
        Self {
            method: "GET",
            url,
            headers: Vec::new(),
            body: None,
            timeout,
            redirects,
            ca_path: None,
            unix_socket: None,
            environment,
        }
    }

    /// Asks for the content only if it is newer than `file`; with `force`, past any cache.
    #[must_use]
    pub fn newer_than(mut self, file: &Path, force: bool) -> Self {
        let modified = file
            .metadata()
            .ok()
            .filter(|file| file.is_file())
            .and_then(|file| file.modified().ok());
        match modified.and_then(http_date) {
            _ if force => self.headers.push(("cache-control".into(), "no-cache".into())),
            Some(date) => self.headers.push(("if-modified-since".into(), date)),
            None => {}
        }
        self
    }

    /// Turns this into the request that follows a redirect, if it is to be followed.
    fn follow(&mut self, status: u16) -> bool {
        let is_safe = matches!(self.method, "GET" | "HEAD");
        let is_allowed = match self.redirects {
            Redirects::All => true,
            Redirects::None => false,
            Redirects::Safe => is_safe,
            Redirects::Urllib2 => is_safe || self.method == "POST" && status <= 303,
        };
        if is_allowed && status <= 303 {
            self.body = None;
            self.headers.retain(|(name, _)| {
                !matches!(&**name, "content-length" | "content-type" | "transfer-encoding")
            });
            if self.method == "POST" || status != 301 && !is_safe {
                self.method = "GET";
            }
        }
        is_allowed
    }

    fn set_header(&mut self, name: &str, value: String) {
        let name = name.to_lowercase();
        self.headers.retain(|(other, _)| *other != name);
        self.headers.push((name, value));
    }
}

impl Client {
    /// The body of a successful `GET`.
    pub fn get(&self, url: &str, environment: Environment<'_>) -> Result<Response, Failure> {
        let shown = Url::parse(url)?;
        let failed = |cause: String| Failure::new(format!("Failure downloading {shown}, {cause}"));
        let response =
            self.send(Request::get(url, environment)).map_err(|error| failed(error.to_string()))?;
        if response.is_success() { Ok(response) } else { Err(failed(response.message())) }
    }

    /// Any answer is `Ok`, whatever its status.
    pub fn send(&self, mut request: Request<'_>) -> Result<Response, Error> {
        if self.use_gssapi {
            return Err(Error::Invalid("muster does not support use_gssapi".into()));
        }
        let mut url = Url::parse(request.url)?;
        if url.scheme == "file" {
            return read_file(url, request.method);
        }
        request
            .set_header("user-agent", self.http_agent.clone().unwrap_or("ansible-httpget".into()));
        self.headers
            .iter()
            .for_each(|(name, value)| request.set_header(&name.to_string(), value.to_string()));
        let credentials = Credentials::find(self, &url, request.environment);
        let unasked = credentials.as_ref().filter(|login| login.is_sent_unasked);
        if let Some(login) = unasked {
            request.set_header("authorization", login.basic());
        }
        let (first, mut cookies) = (url.clone(), Jar::default());
        for _ in 0..=MOST_REDIRECTS {
            let mut response = self.visit(&url, request.clone(), &mut cookies)?;
            let login = credentials.as_ref().filter(|login| {
                !login.is_sent_unasked
                    && url.authority == first.authority
                    && url.may_share_secrets_of(&first)
            });
            if let Some(answer) = login.and_then(|login| login.answer(&response, request.method)) {
                let mut again = request.clone();
                again.set_header("authorization", answer);
                response = self.visit(&url, again, &mut cookies)?;
            }
            match (response.status, response.header("location")) {
                (Some(status @ (301..=303 | 307 | 308)), Some(location))
                    if request.follow(status) =>
                {
                    url = url.join(&location)?;
                    let unwanted = |name: &str| {
                        self.unredirected_headers
                            .iter()
                            .any(|other| other.eq_ignore_ascii_case(name))
                    };
                    request.headers.retain(|(name, _)| !unwanted(name));
                    if !url.may_share_secrets_of(&first) {
                        request.headers.retain(|(name, _)| match &**name {
                            "authorization" => unasked.is_none(),
                            name => name != "cookie",
                        });
                    }
                }
                _ => return Ok(self.finish(response, cookies.into_cookies())),
            }
        }
        Err(Error::Unreachable("too many redirects".into()))
    }

    fn visit(&self, url: &Url, mut request: Request<'_>, jar: &mut Jar) -> Result<Response, Error> {
        if let Some(cookies) = jar.header_for(url)
            && request.headers.iter().all(|(name, _)| name != "cookie")
        {
            request.set_header("cookie", cookies);
        }
        let response = exchange::send(route::open(self, &request, url)?, &request, url)?;
        for (_, text) in response.headers.iter().filter(|(name, _)| name == "set-cookie") {
            jar.receive(url, text);
        }
        Ok(response)
    }

    fn finish(&self, mut response: Response, cookies: Vec<Cookie>) -> Response {
        let is_packed = response
            .header("content-encoding")
            .is_some_and(|kind| kind.eq_ignore_ascii_case("gzip"));
        if self.decompress && is_packed && response.is_success() {
            response.body = Box::new(flate2::read::MultiGzDecoder::new(response.body));
        }
        Response { cookies, ..response }
    }
}

impl Response {
    pub fn is_success(&self) -> bool {
        matches!(self.status, None | Some(200..300))
    }

    /// All the values of a header, joined by commas.
    pub fn header(&self, wanted: &str) -> Option<String> {
        let values = self.headers.iter().filter(|(name, _)| name == wanted);
        values.map(|(_, value)| value.clone()).reduce(|all, value| format!("{all}, {value}"))
    }

    /// The outcome in the words that playbooks match on.
    pub fn message(&self) -> String {
        match self.status.filter(|_| !self.is_success()) {
            Some(status) => format!("HTTP Error {status}: {}", self.reason),
            None => format!(
                "OK ({} bytes)",
                self.header("content-length").as_deref().unwrap_or("unknown")
            ),
        }
    }

    /// The file name that the server suggests, without any folder.
    pub fn suggested_name(&self) -> Option<String> {
        let name = header_parameter(&self.header("content-disposition")?, "filename")?;
        Some(Path::new(&name).file_name()?.to_string_lossy().into_owned())
    }
}

/// The value of `name=value` or `name="value"` among a header's parameters.
pub fn header_parameter(header: &str, wanted: &str) -> Option<String> {
    let mut rest = header;
    while let Some((before, after)) = rest.split_once('=') {
        let value;
        (value, rest) = match after.strip_prefix('"') {
            Some(quoted) => quoted.split_once('"')?,
            None => after.split_once([';', ',']).unwrap_or((after, "")),
        };
        if before.trim_end().rsplit([';', ',', ' ']).next()?.eq_ignore_ascii_case(wanted) {
            return Some(value.trim().to_owned());
        }
    }
    None
}

fn http_date(time: SystemTime) -> Option<String> {
    Some(jiff::Timestamp::try_from(time).ok()?.strftime("%a, %d %b %Y %H:%M:%S GMT").to_string())
}

fn read_file(url: Url, method: &str) -> Result<Response, Error> {
    let path = percent_decode(url.path());
    let unreadable = |error| Error::Unreachable(os_error(&error, Path::new(&path)));
    let file = File::open(&path).map_err(unreadable)?;
    let size = file.metadata().map_err(unreadable)?.len();
    let body = Box::new(file.take(if method == "HEAD" { 0 } else { u64::MAX }));
    let headers = vec![("content-length".into(), size.to_string())];
    Ok(Response { status: None, reason: String::new(), url, headers, cookies: Vec::new(), body })
}

/// A socket's error as Python words it.
fn describe(error: &io::Error) -> String {
    match (error.kind(), error.raw_os_error()) {
        (io::ErrorKind::TimedOut | io::ErrorKind::WouldBlock, _) => "timed out".into(),
        (_, Some(number)) => format!("[Errno {number}] {}", error_text(error)),
        _ => tls::describe(error).unwrap_or_else(|| error.to_string()),
    }
}
