//! Reading what a URL names.

use std::io::{self, Read};
use std::sync::Arc;
use std::time::Duration;

use ureq::tls::{Certificate, RootCerts, TlsConfig};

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
    let trusted = rustls_native_certs::load_native_certs().certs;
    let trusted = trusted.iter().map(|certificate| Certificate::from_der(certificate).to_owned());
    let tls = TlsConfig::builder()
        .root_certs(RootCerts::from(trusted))
        .unversioned_rustls_crypto_provider(Arc::new(rustls::crypto::ring::default_provider()));
    let config = ureq::Agent::config_builder()
        .tls_config(tls.build())
        .accept_encoding("identity")
        .timeout_connect(Some(Duration::from_secs(30)))
        .timeout_recv_response(Some(Duration::from_secs(60)))
        .timeout_recv_body(Some(Duration::from_secs(3600)));
    let response = config.build().new_agent().get(url).call().map_err(|error| match error {
        ureq::Error::StatusCode(400..=407 | 410) => io::Error::new(io::ErrorKind::NotFound, error),
        ureq::Error::BadUri(_) | ureq::Error::Http(_) => {
            io::Error::new(io::ErrorKind::InvalidInput, "not a URL")
        }
        _ => error.into_io(),
    })?;
    let body = response.into_body();
    Ok(Content { length: body.content_length(), reader: Box::new(body.into_reader()) })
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
