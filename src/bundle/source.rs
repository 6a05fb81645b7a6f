//! Reading what a URL names.

use std::io::{self, Read};
use std::time::Duration;

use crate::module::http::{Client, Error, Request};

pub struct Content {
    pub length: Option<u64>,
    pub reader: Box<dyn Read>,
}

/// An error of the kind `NotFound` or `InvalidInput` will not go away by trying again.
pub fn open(url: &str) -> io::Result<Content> {
    if let Some(path) = url.strip_prefix("file://") {
        let file = std::fs::File::open(path)?;
        return Ok(Content { length: Some(file.metadata()?.len()), reader: Box::new(file) });
    }
    let request = Request { timeout: Duration::from_secs(60), ..Request::get(url, &[]) };
    let client = Client {
        force_basic_auth: true,
        decompress: false,
        unredirected_headers: vec!["authorization".into()],
        ..Client::default()
    };
    let response = client.send(request).map_err(|error| match error {
        Error::Invalid(_) => io::Error::new(io::ErrorKind::InvalidInput, "not a URL"),
        Error::Unreachable(cause) | Error::Broken(cause) => io::Error::other(cause),
    })?;
    match response.status {
        Some(400..=407 | 410) => Err(io::Error::new(io::ErrorKind::NotFound, response.message())),
        _ if !response.is_success() => Err(io::Error::other(response.message())),
        _ => {
            let length = response.header("content-length").and_then(|text| text.parse().ok());
            Ok(Content { length, reader: response.body })
        }
    }
}

/// The URL without its password and query, either of which may be a secret.
pub fn shown(url: &str) -> String {
    let url = url.split('?').next().unwrap_or(url);
    let Some((scheme, rest)) = url.split_once("://") else { return url.to_owned() };
    let authority = rest.split('/').next().unwrap_or(rest);
    format!("{scheme}://{}", &rest[authority.rfind('@').map_or(0, |at| at + 1)..])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn messages_show_no_credentials() {
        assert_eq!(shown("https://me:p@ss@mirror/a@1/b?token=x"), "https://mirror/a@1/b");
        assert_eq!(shown("http://mirror/a@1"), "http://mirror/a@1");
    }
}
