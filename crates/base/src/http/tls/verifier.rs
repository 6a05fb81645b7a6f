//! Whether a server's certificate is believed. webpki decides, but for three forms that OpenSSL
//! takes and internal servers have: a trusted self-signed authority, X.509 version 1, and a name
//! that is only in the subject.

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{verify_server_cert_signed_by_trust_anchor, verify_server_name};
use rustls::crypto::{self, WebPkiSupportedAlgorithms};
use rustls::pki_types::{
    CertificateDer, ServerName, SignatureVerificationAlgorithm, SubjectPublicKeyInfoDer, UnixTime,
};
use rustls::server::ParsedCertificate;
use rustls::{CertificateError, DigitallySignedStruct, Error, RootCertStore, SignatureScheme};
use x509_cert::der::{Decode, Encode};
use x509_cert::ext::pkix::name::GeneralName;
use x509_cert::ext::pkix::{NameConstraints, SubjectAltName};
use x509_cert::{Certificate, Version};

use super::SetupError;

/// Why a certificate of an old form is refused.
#[derive(Debug, thiserror::Error)]
pub enum OldForm {
    #[error(
        "it has X.509 version 1 and no trusted authority signed it directly; trust the authority \
         that did, or issue it again with a subjectAltName"
    )]
    FirstVersion,
    #[error(
        "it names its host only in the subject, which its authority's name constraints do not \
         allow here; issue it again with a subjectAltName"
    )]
    ConstrainedSubject,
    #[error("Hostname mismatch, it has no subjectAltName and its subject is {0}")]
    OtherSubject(String),
}

impl From<OldForm> for Error {
    fn from(cause: OldForm) -> Self {
        CertificateError::Other(rustls::OtherError(std::sync::Arc::new(cause))).into()
    }
}

#[derive(Debug)]
pub struct Verifier {
    /// `None` when the task does not validate certificates.
    roots: Option<RootCertStore>,
    trusted: Vec<CertificateDer<'static>>,
    algorithms: WebPkiSupportedAlgorithms,
}

impl Verifier {
    pub fn new(
        algorithms: WebPkiSupportedAlgorithms,
        trusted: Option<Vec<CertificateDer<'static>>>,
    ) -> Result<Self, SetupError> {
        let roots = trusted.as_ref().map(|trusted| {
            let mut roots = RootCertStore::empty();
            roots.add_parsable_certificates(trusted.iter().cloned());
            roots
        });
        if roots.as_ref().is_some_and(RootCertStore::is_empty) {
            return Err(SetupError::NoAuthority);
        }
        Ok(Self { roots, trusted: trusted.unwrap_or_default(), algorithms })
    }

    /// Such a certificate has no extensions, so its dates and its signature are all there is.
    fn check_first_version(&self, server: &Certificate, now: UnixTime) -> Result<(), Error> {
        let fields = server.tbs_certificate();
        if now.as_secs() < fields.validity().not_before.to_unix_duration().as_secs() {
            return Err(CertificateError::NotValidYet.into());
        }
        if now.as_secs() > fields.validity().not_after.to_unix_duration().as_secs() {
            return Err(CertificateError::Expired.into());
        }
        let (signed, kind) = (encoded(fields)?, encoded(fields.signature())?);
        // An identifier is the content of its sequence, which is too short for a long length.
        let is_named = |algorithm: &&&dyn SignatureVerificationAlgorithm| {
            kind.get(2..) == Some(&*algorithm.signature_alg_id())
        };
        let algorithms = Vec::from_iter(self.algorithms.all.iter().filter(is_named).copied());
        let issuers = self.trusted.iter().filter_map(|der| Certificate::from_der(der).ok());
        for issuer in issuers.filter(|it| it.tbs_certificate().subject() == fields.issuer()) {
            if is_signed_by(&issuer, &algorithms, &signed, server.signature().raw_bytes())? {
                return Ok(());
            }
        }
        Err(OldForm::FirstVersion.into())
    }

    /// webpki holds only alternative names against name constraints, so no authority that could be
    /// on the way to a root may have any.
    fn check_subject(
        &self,
        server: &Certificate,
        chain: &[CertificateDer<'_>],
        name: &ServerName<'_>,
    ) -> Result<(), Error> {
        let subject = server.tbs_certificate().subject();
        let common_name = subject.common_name().ok().flatten();
        let is_named = matches!((name, common_name), (ServerName::DnsName(host), Some(pattern))
            if names_host(&pattern.value(), host.as_ref()));
        if !is_named {
            return Err(OldForm::OtherSubject(subject.to_string()).into());
        }
        let presented = chain.iter().map(|der| Certificate::from_der(der));
        let presented: Vec<_> =
            presented.collect::<Result<_, _>>().map_err(|_| CertificateError::BadEncoding)?;
        let mut issuers = Vec::new();
        for certificate in presented.iter().chain([server]) {
            let fields = certificate.tbs_certificate();
            if !matches!(fields.get_extension::<NameConstraints>(), Ok(None)) {
                return Err(OldForm::ConstrainedSubject.into());
            }
            issuers.push(encoded(fields.issuer())?);
        }
        let roots = self.roots.iter().flat_map(|store| &store.roots);
        let mut constrained = roots.filter(|root| root.name_constraints.is_some());
        if constrained.any(|root| issuers.iter().any(|issuer| issuer.ends_with(&root.subject))) {
            return Err(OldForm::ConstrainedSubject.into());
        }
        Ok(())
    }
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        server: &CertificateDer<'_>,
        chain: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        _ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        let Some(roots) = &self.roots else { return Ok(ServerCertVerified::assertion()) };
        if let Some(old) = first_version(server) {
            self.check_first_version(&old, now)?;
            return self.check_subject(&old, &[], name).map(|()| ServerCertVerified::assertion());
        }
        let (parsed, algorithms) = (ParsedCertificate::try_from(server)?, self.algorithms.all);
        match verify_server_cert_signed_by_trust_anchor(&parsed, roots, chain, now, algorithms) {
            // `openssl req -x509` marks a self-signed certificate as an authority. If that very
            // certificate is trusted, only its name is left to check: its dates came first.
            Err(Error::InvalidCertificate(cause))
                if is_authority_as_server(&cause) && self.trusted.contains(server) => {}
            outcome => outcome?,
        }
        let named = verify_server_name(&parsed, name).or_else(|mismatch| {
            match (name, Certificate::from_der(server)) {
                (ServerName::DnsName(_), Ok(server)) if lacks_host_names(&server) => {
                    self.check_subject(&server, chain, name)
                }
                _ => Err(mismatch),
            }
        });
        named.map(|()| ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        server: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        if self.roots.is_none() {
            return Ok(HandshakeSignatureValid::assertion());
        }
        let Some(old) = first_version(server) else {
            return crypto::verify_tls12_signature(message, server, signed, &self.algorithms);
        };
        let scheme = self.algorithms.mapping.iter().find(|(scheme, _)| *scheme == signed.scheme);
        let algorithms = scheme.map_or(&[][..], |(_, algorithms)| algorithms);
        if !is_signed_by(&old, algorithms, message, signed.signature())? {
            return Err(CertificateError::BadSignature.into());
        }
        Ok(HandshakeSignatureValid::assertion())
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        server: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        if self.roots.is_none() {
            return Ok(HandshakeSignatureValid::assertion());
        }
        let Some(old) = first_version(server) else {
            return crypto::verify_tls13_signature(message, server, signed, &self.algorithms);
        };
        crypto::verify_tls13_signature_with_raw_key(message, &key(&old)?, signed, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}

pub fn is_authority_as_server(cause: &CertificateError) -> bool {
    matches!(cause, CertificateError::Other(other) if other.0.downcast_ref() == Some(&webpki::Error::CaUsedAsEndEntity))
}

fn first_version(der: &[u8]) -> Option<Certificate> {
    Certificate::from_der(der).ok().filter(|certificate| {
        let fields = certificate.tbs_certificate();
        fields.version() == Version::V1 && fields.extensions().is_none()
    })
}

fn lacks_host_names(certificate: &Certificate) -> bool {
    let is_host = |name: &GeneralName| matches!(name, GeneralName::DnsName(_));
    let alternatives = certificate.tbs_certificate().get_extension::<SubjectAltName>();
    alternatives.is_ok_and(|found| found.is_none_or(|(_, names)| !names.0.iter().any(is_host)))
}

/// A wildcard stands for the whole first label, below a name of two labels or more.
fn names_host(pattern: &str, host: &str) -> bool {
    match (pattern.strip_prefix("*."), host.split_once('.')) {
        (Some(domain), Some((_, rest))) => {
            domain.contains('.') && domain.eq_ignore_ascii_case(rest)
        }
        _ => pattern.eq_ignore_ascii_case(host),
    }
}

fn is_signed_by(
    signer: &Certificate,
    algorithms: &[&dyn SignatureVerificationAlgorithm],
    message: &[u8],
    signature: &[u8],
) -> Result<bool, Error> {
    let key = key(signer)?;
    let key =
        webpki::RawPublicKeyEntity::try_from(&key).map_err(|_| CertificateError::BadEncoding)?;
    Ok(algorithms.iter().any(|each| key.verify_signature(*each, message, signature).is_ok()))
}

fn key(certificate: &Certificate) -> Result<SubjectPublicKeyInfoDer<'static>, Error> {
    Ok(encoded(certificate.tbs_certificate().subject_public_key_info())?.into())
}

fn encoded(part: &impl Encode) -> Result<Vec<u8>, Error> {
    Ok(part.to_der().map_err(|_| CertificateError::BadEncoding)?)
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_wildcard_stands_for_one_label() {
        for (pattern, host, expected) in [
            ("Git.corp.test", "git.corp.test", true),
            ("*.corp.test", "git.corp.test", true),
            ("*.corp.test", "a.git.corp.test", false),
            ("*.corp.test", "corp.test", false),
            ("*.test", "corp.test", false),
        ] {
            assert_eq!(super::names_host(pattern, host), expected, "{pattern} {host}");
        }
    }
}
