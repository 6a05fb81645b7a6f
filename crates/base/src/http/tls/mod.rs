//! The one TLS configuration, for HTTP and for etcd.

mod nist_p521;
mod verifier;

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use rustls::crypto::CryptoProvider;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName};
use rustls::sign::{CertifiedKey, SingleCertAndKey};
use rustls::{AlertDescription, CertificateError, ClientConfig, ClientConnection, StreamOwned};

use self::verifier::{Verifier, is_authority_as_server};
use super::route::Socket;
use super::{Client, Error, Request};
use crate::sys::path;

/// Which servers a client believes.
pub enum Trust<'a> {
    Any,
    /// Those certified by the authorities in this PEM file.
    File(&'a Path),
    /// By the machine's store, and by `SSL_CERT_FILE` and `SSL_CERT_DIR` in this environment.
    System(&'a [(String, String)]),
}

/// The PEM files with which a client proves who it is. They may be the same file.
pub struct Identity<'a> {
    pub certificate: &'a Path,
    pub key: &'a Path,
}

#[derive(Debug, thiserror::Error)]
pub enum SetupError {
    #[error("No cipher can be selected: muster has none of {0}")]
    NoCipher(String),
    #[error("there are no certificate authorities to trust")]
    NoAuthority,
    #[error("{}: {cause}", path.display())]
    Unreadable { path: PathBuf, cause: String },
    #[error(transparent)]
    Unsupported(#[from] rustls::Error),
}

/// `ciphers` are OpenSSL's names for TLS 1.2. Without any, all are offered.
pub fn config(
    trust: Trust,
    identity: Option<Identity>,
    ciphers: &[String],
) -> Result<ClientConfig, SetupError> {
    let provider = Arc::new(provider(ciphers)?);
    let verifier = Verifier::new(provider.signature_verification_algorithms, trust.authorities()?)?;
    let config = ClientConfig::builder_with_provider(provider.clone())
        .with_safe_default_protocol_versions()?
        .dangerous()
        .with_custom_certificate_verifier(Arc::new(verifier));
    let Some(Identity { certificate, key: key_file }) = identity else {
        return Ok(config.with_no_client_auth());
    };
    let key =
        PrivateKeyDer::from_pem_file(key_file).map_err(|error| unreadable(key_file, error))?;
    let key =
        provider.key_provider.load_private_key(key).map_err(|error| unreadable(key_file, error))?;
    let identity = SingleCertAndKey::from(CertifiedKey::new(certificates(certificate)?, key));
    Ok(config.with_client_cert_resolver(Arc::new(identity)))
}

/// Shakes hands over `socket`, as the task's parameters ask.
pub(super) fn wrap(
    mut socket: Box<dyn Socket>,
    client: &Client,
    request: &Request<'_>,
    host: &str,
) -> Result<Box<dyn Socket>, Error> {
    let invalid = |error: &dyn std::fmt::Display| {
        Error::Invalid(format!("cannot use TLS with {host}: {error}"))
    };
    let trust = match request.ca_path {
        _ if !client.validate_certs => Trust::Any,
        Some(file) => Trust::File(file),
        None => Trust::System(request.environment),
    };
    let certificate = client.client_cert.as_deref().filter(|path| !path.as_os_str().is_empty());
    let identity = certificate.map(|certificate| Identity {
        certificate,
        key: client.client_key.as_deref().unwrap_or(certificate),
    });
    let config = config(trust, identity, &client.ciphers).map_err(|error| match error {
        SetupError::NoCipher(_) => Error::Invalid(error.to_string()),
        SetupError::NoAuthority => Error::Untrusted(format!(
            "[SSL: CERTIFICATE_VERIFY_FAILED] {error}; install ca-certificates"
        )),
        SetupError::Unreadable { .. } => Error::Broken(format!("cannot use {error}")),
        SetupError::Unsupported(_) => invalid(&error),
    })?;
    let name = ServerName::try_from(host.to_owned()).map_err(|error| invalid(&error))?;
    let mut connection =
        ClientConnection::new(Arc::new(config), name).map_err(|error| invalid(&error))?;
    while connection.is_handshaking() {
        connection.complete_io(&mut socket).map_err(|error| match describe(&error) {
            Some(refusal) => Error::Untrusted(refusal),
            None => Error::Unreachable(disagreement(&error).unwrap_or(super::describe(&error))),
        })?;
    }
    Ok(Box::new(StreamOwned::new(connection, socket)))
}

/// A refused certificate, with the marker that Python's message has.
pub(super) fn describe(error: &io::Error) -> Option<String> {
    let rustls::Error::InvalidCertificate(cause) = error.get_ref()?.downcast_ref()? else {
        return None;
    };
    let cause = match cause {
        CertificateError::UnknownIssuer => "unable to get local issuer certificate".to_owned(),
        CertificateError::NotValidForNameContext { .. } => format!("Hostname mismatch, {cause}"),
        _ if is_authority_as_server(cause) => "self-signed certificate".to_owned(),
        CertificateError::UnsupportedSignatureAlgorithmContext { .. }
        | CertificateError::UnsupportedSignatureAlgorithmForPublicKeyContext { .. } => {
            "muster cannot check a signature or a key in its chain; issue it again with SHA-256 \
             or SHA-384, and with RSA of 2048 bits or more, a NIST curve or Ed25519"
                .to_owned()
        }
        CertificateError::Other(other) => other.to_string(),
        _ => cause.to_string(),
    };
    Some(format!("[SSL: CERTIFICATE_VERIFY_FAILED] certificate verify failed: {cause}"))
}

/// A handshake in which the two sides found nothing in common.
fn disagreement(error: &io::Error) -> Option<String> {
    use AlertDescription::{HandshakeFailure, InsufficientSecurity, ProtocolVersion};
    let cause = error.get_ref()?.downcast_ref()?;
    let is_disagreement = matches!(
        cause,
        rustls::Error::AlertReceived(HandshakeFailure | InsufficientSecurity | ProtocolVersion)
            | rustls::Error::PeerIncompatible(_)
    );
    is_disagreement.then(|| {
        format!(
            "{cause}; unless the server wants a client certificate, it has none of muster's \
             ciphers. Those are TLS 1.3's, and in TLS 1.2 ECDHE with GCM or ChaCha20, but not CBC. \
             Enable one on the server, or fetch with curl"
        )
    })
}

/// As in OpenSSL, a list of ciphers leaves TLS 1.3 alone.
fn provider(ciphers: &[String]) -> Result<CryptoProvider, SetupError> {
    let mut provider = nist_p521::PROVIDER.clone();
    let wanted: Vec<_> = ciphers.iter().flat_map(|list| list.split(':')).collect();
    let openssl_name = |suite: &rustls::SupportedCipherSuite| {
        let name =
            suite.suite().as_str().unwrap_or_default().replace("TLS_", "").replace("WITH_", "");
        name.replace("AES_", "AES").replace("1305_SHA256", "1305").replace('_', "-")
    };
    if !wanted.is_empty() {
        provider
            .cipher_suites
            .retain(|suite| suite.tls13().is_some() || wanted.contains(&&*openssl_name(suite)));
    }
    if provider.cipher_suites.iter().all(|suite| suite.tls13().is_some()) {
        return Err(SetupError::NoCipher(wanted.join(", ")));
    }
    Ok(provider)
}

fn unreadable(path: &Path, cause: impl std::fmt::Display) -> SetupError {
    SetupError::Unreadable { path: path.to_owned(), cause: cause.to_string() }
}

fn certificates(path: &Path) -> Result<Vec<CertificateDer<'static>>, SetupError> {
    CertificateDer::pem_file_iter(path)
        .and_then(Iterator::collect)
        .map_err(|error| unreadable(path, error))
}

impl Trust<'_> {
    /// Nothing if servers are not checked.
    fn authorities(&self) -> Result<Option<Vec<CertificateDer<'static>>>, SetupError> {
        Ok(match self {
            Self::Any => None,
            Self::File(file) => Some(certificates(file)?),
            Self::System(environment) => Some(system_authorities(environment)),
        })
    }
}

fn system_authorities(environment: &[(String, String)]) -> Vec<CertificateDer<'static>> {
    let [file, folder] =
        ["SSL_CERT_FILE", "SSL_CERT_DIR"].map(|name| path::variable(name, environment));
    let named = rustls_native_certs::load_certs_from_paths(
        file.as_deref().map(Path::new),
        folder.as_deref().map(Path::new),
    );
    [rustls_native_certs::load_native_certs().certs, named.certs].concat()
}
