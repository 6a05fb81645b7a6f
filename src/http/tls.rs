//! TLS, with the node's trust store.

use std::io;
use std::path::Path;
use std::sync::Arc;

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{WebPkiServerVerifier, verify_server_name};
use rustls::crypto::{CryptoProvider, ring};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::sign::{CertifiedKey, SingleCertAndKey};
use rustls::{
    CertificateError, ClientConfig, ClientConnection, DigitallySignedStruct, RootCertStore,
    SignatureScheme, StreamOwned,
};

use super::route::Socket;
use super::{Client, Error, Request};
use crate::sys::path;

pub fn wrap(
    mut socket: Box<dyn Socket>,
    client: &Client,
    request: &Request<'_>,
    host: &str,
) -> Result<Box<dyn Socket>, Error> {
    let invalid = |error: &dyn std::fmt::Display| {
        Error::Invalid(format!("cannot use TLS with {host}: {error}"))
    };
    let provider = Arc::new(provider(&client.ciphers)?);
    let verifier =
        Verifier::new(&provider, client.validate_certs.then(|| authorities(request)).transpose()?)?;
    let config =
        ClientConfig::builder_with_provider(provider.clone()).with_safe_default_protocol_versions();
    let config = config
        .map_err(|error| invalid(&error))?
        .dangerous()
        .with_custom_certificate_verifier(Arc::new(verifier));
    let config = match client.client_cert.as_deref().filter(|path| !path.as_os_str().is_empty()) {
        Some(certificate) => {
            let key_file = client.client_key.as_deref().unwrap_or(certificate);
            let key = PrivateKeyDer::from_pem_file(key_file)
                .map_err(|error| unreadable(key_file, error))?;
            let key = provider
                .key_provider
                .load_private_key(key)
                .map_err(|error| unreadable(key_file, error))?;
            let identity =
                SingleCertAndKey::from(CertifiedKey::new(certificates(certificate)?, key));
            config.with_client_cert_resolver(Arc::new(identity))
        }
        None => config.with_no_client_auth(),
    };
    let name = ServerName::try_from(host.to_owned()).map_err(|error| invalid(&error))?;
    let mut connection =
        ClientConnection::new(Arc::new(config), name).map_err(|error| invalid(&error))?;
    while connection.is_handshaking() {
        connection
            .complete_io(&mut socket)
            .map_err(|error| Error::Unreachable(super::describe(&error)))?;
    }
    Ok(Box::new(StreamOwned::new(connection, socket)))
}

/// A refused certificate, with the marker that Python's message has.
pub fn describe(error: &io::Error) -> Option<String> {
    let rustls::Error::InvalidCertificate(cause) = error.get_ref()?.downcast_ref()? else {
        return None;
    };
    let cause = match cause {
        CertificateError::UnknownIssuer => "unable to get local issuer certificate".to_owned(),
        CertificateError::NotValidForNameContext { .. } => format!("Hostname mismatch, {cause}"),
        _ if is_authority_as_server(cause) => "self-signed certificate".to_owned(),
        _ => cause.to_string(),
    };
    Some(format!("[SSL: CERTIFICATE_VERIFY_FAILED] certificate verify failed: {cause}"))
}

fn is_authority_as_server(cause: &CertificateError) -> bool {
    matches!(cause, CertificateError::Other(other) if other.0.downcast_ref() == Some(&webpki::Error::CaUsedAsEndEntity))
}

/// As in OpenSSL, a list of ciphers leaves TLS 1.3 alone.
fn provider(ciphers: &[String]) -> Result<CryptoProvider, Error> {
    #[expect(
        deprecated,
        reason = "it lacks only post-quantum key exchange, and keeps the agent small"
    )]
    let mut provider = ring::default_provider();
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
        return Err(Error::Invalid(format!(
            "No cipher can be selected: muster has none of {}",
            wanted.join(", ")
        )));
    }
    Ok(provider)
}

fn unreadable(path: &Path, cause: impl std::fmt::Display) -> Error {
    Error::Broken(format!("cannot use {}: {cause}", path.display()))
}

fn certificates(path: &Path) -> Result<Vec<CertificateDer<'static>>, Error> {
    CertificateDer::pem_file_iter(path)
        .and_then(Iterator::collect)
        .map_err(|error| unreadable(path, error))
}

fn authorities(request: &Request<'_>) -> Result<Vec<CertificateDer<'static>>, Error> {
    if let Some(file) = request.ca_path {
        return certificates(file);
    }
    let [file, folder] =
        ["SSL_CERT_FILE", "SSL_CERT_DIR"].map(|name| path::variable(name, request.environment));
    let named = rustls_native_certs::load_certs_from_paths(
        file.as_deref().map(Path::new),
        folder.as_deref().map(Path::new),
    );
    Ok([rustls_native_certs::load_native_certs().certs, named.certs].concat())
}

#[derive(Debug)]
struct Verifier {
    /// `None` when the task does not validate certificates.
    checks: Option<Arc<WebPkiServerVerifier>>,
    trusted: Vec<CertificateDer<'static>>,
    schemes: Vec<SignatureScheme>,
}

impl Verifier {
    fn new(
        provider: &Arc<CryptoProvider>,
        trusted: Option<Vec<CertificateDer<'static>>>,
    ) -> Result<Self, Error> {
        let checks = trusted.as_ref().map(|trusted| {
            let mut roots = RootCertStore::empty();
            roots.add_parsable_certificates(trusted.iter().cloned());
            WebPkiServerVerifier::builder_with_provider(Arc::new(roots), provider.clone()).build()
        });
        let checks = checks.transpose().map_err(|_| {
            Error::Unreachable("[SSL: CERTIFICATE_VERIFY_FAILED] there are no certificate authorities to trust; install ca-certificates".into())
        })?;
        let schemes = provider.signature_verification_algorithms.supported_schemes();
        Ok(Self { checks, trusted: trusted.unwrap_or_default(), schemes })
    }
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        server: &CertificateDer<'_>,
        chain: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        let Some(checks) = &self.checks else { return Ok(ServerCertVerified::assertion()) };
        match checks.verify_server_cert(server, chain, name, ocsp, now) {
            // `openssl req -x509` marks a self-signed certificate as an authority. If that very
            // certificate is trusted, only its name is left to check: its dates came first.
            Err(rustls::Error::InvalidCertificate(cause))
                if is_authority_as_server(&cause) && self.trusted.contains(server) =>
            {
                verify_server_name(&ParsedCertificate::try_from(server)?, name)?;
                Ok(ServerCertVerified::assertion())
            }
            outcome => outcome,
        }
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        server: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        let check = |checks: &Arc<WebPkiServerVerifier>| {
            checks.verify_tls12_signature(message, server, signed)
        };
        self.checks.as_ref().map_or(Ok(HandshakeSignatureValid::assertion()), check)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        server: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        let check = |checks: &Arc<WebPkiServerVerifier>| {
            checks.verify_tls13_signature(message, server, signed)
        };
        self.checks.as_ref().map_or(Ok(HandshakeSignatureValid::assertion()), check)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.schemes.clone()
    }
}
