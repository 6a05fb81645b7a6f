//! Asking an API server how it is, with no credentials and no trust: both may have expired.

use std::io::Read;
use std::time::Duration;

use crate::http::{Client, Error, Request, Response};

pub fn probe(server: &str, path: &str) -> Result<Response, Error> {
    let client =
        Client { validate_certs: false, use_proxy: false, use_netrc: false, ..Client::default() };
    let url = format!("{server}{path}");
    client.send(Request { timeout: Duration::from_secs(5), ..Request::get(&url, &[]) })
}

/// Why the API server at `HOST:PORT` is not ready. One that refuses anonymous requests
/// counts as ready.
pub fn readiness_trouble(endpoint: &str) -> Option<String> {
    let answer = match probe(&format!("https://{endpoint}"), "/readyz") {
        Ok(answer) if answer.status < Some(500) => return None,
        Ok(answer) => answer,
        Err(
            Error::Unreachable(cause)
            | Error::Untrusted(cause)
            | Error::Broken(cause)
            | Error::Invalid(cause),
        ) => {
            return Some(cause);
        }
    };
    let mut checks = String::new();
    let _ = answer.body.take(1 << 16).read_to_string(&mut checks);
    let failed = checks.lines().filter_map(|line| line.strip_prefix("[-]")?.split(' ').next());
    Some(format!("these checks fail: {}", failed.take(5).collect::<Vec<_>>().join(", ")))
}

/// Why nothing takes a connection at that URL.
pub fn connection_trouble(server: &str) -> Option<String> {
    let url = crate::http::Url::parse(server).ok()?;
    let connected = crate::http::connect(url.host(), url.port().ok()?, Duration::from_secs(10));
    connected.err().map(|error| error.to_string())
}
