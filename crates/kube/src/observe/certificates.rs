//! The certificates that a node's components present.

use std::net::IpAddr;
use std::path::{Path, PathBuf};

use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use serde::{Deserialize, Serialize};
use x509_cert::der::Decode;
use x509_cert::ext::pkix::SubjectAltName;
use x509_cert::ext::pkix::name::GeneralName;

use super::layout::PKI;
use super::{API_SERVER, Kubeconfig, Manifest, kubelet, text};

/// What `kubeadm certs renew all` renews, in the folder of certificates and in /etc/kubernetes.
const LEAVES: [&str; 7] = [
    "apiserver",
    "apiserver-kubelet-client",
    "apiserver-etcd-client",
    "front-proxy-client",
    "etcd/server",
    "etcd/peer",
    "etcd/healthcheck-client",
];
const KUBECONFIGS: [&str; 4] = ["admin", "super-admin", "controller-manager", "scheduler"];
const AUTHORITIES: [&str; 3] = ["ca", "front-proxy-ca", "etcd/ca"];

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    Authority,
    /// kubeadm can renew it here.
    Renewable,
    /// Its authority's key is kept elsewhere.
    External,
    Kubelet,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Certificate {
    pub path: PathBuf,
    pub kind: Kind,
    /// Negative once it has expired.
    pub seconds_left: i64,
}

pub struct Parsed {
    pub seconds_left: i64,
    /// From its start to its end.
    pub lifetime_seconds: i64,
    pub common_name: Option<String>,
    /// In the words of kubeadm's `encryptionAlgorithm`, if it has one for this key.
    pub key_type: Option<&'static str>,
    /// Its host names and addresses.
    pub names: Vec<String>,
}

fn first_certificate(pem: &str) -> Option<x509_cert::Certificate> {
    x509_cert::Certificate::from_der(&CertificateDer::from_pem_slice(pem.as_bytes()).ok()?).ok()
}

/// Of its public key, which lasts when an authority's certificate is renewed.
pub fn fingerprint(pem: &str) -> Option<String> {
    let certificate = first_certificate(pem)?;
    let key =
        certificate.tbs_certificate().subject_public_key_info().subject_public_key.raw_bytes();
    Some(crate::sys::Algorithm::Sha256.of_bytes(key))
}

/// The node that a kubelet's client certificate is for.
pub fn certified_node(pem: &str) -> Option<String> {
    parse(pem)?.common_name?.strip_prefix("system:node:").map(str::to_owned)
}

/// Each type's public key has a length of its own: a point, or a modulus with its exponent.
fn key_type(public_key: &[u8]) -> Option<&'static str> {
    match public_key.len() {
        65 => Some("ECDSA-P256"),
        97 => Some("ECDSA-P384"),
        256..384 => Some("RSA-2048"),
        384..512 => Some("RSA-3072"),
        512..640 => Some("RSA-4096"),
        _ => None,
    }
}

pub fn parse(pem: &str) -> Option<Parsed> {
    let certificate = first_certificate(pem)?;
    let fields = certificate.tbs_certificate();
    let start = i64::try_from(fields.validity().not_before.to_unix_duration().as_secs()).ok()?;
    let end = i64::try_from(fields.validity().not_after.to_unix_duration().as_secs()).ok()?;
    let alternatives = fields.get_extension::<SubjectAltName>().ok().flatten();
    let names =
        alternatives.into_iter().flat_map(|(_, names)| names.0).filter_map(|name| match name {
            GeneralName::DnsName(name) => Some(name.to_string()),
            GeneralName::IpAddress(bytes) => {
                let v4 = <[u8; 4]>::try_from(bytes.as_bytes()).map(IpAddr::from);
                let v6 = <[u8; 16]>::try_from(bytes.as_bytes()).map(IpAddr::from);
                v4.or(v6).ok().map(|address| address.to_string())
            }
            _ => None,
        });
    Some(Parsed {
        seconds_left: end - jiff::Timestamp::now().as_second(),
        lifetime_seconds: end - start,
        common_name: fields.subject().common_name().ok().flatten().map(|name| name.value().into()),
        key_type: key_type(fields.subject_public_key_info().subject_public_key.raw_bytes()),
        names: names.collect(),
    })
}

/// The certificate in a PEM file, or the client's in a kubeconfig.
pub fn in_text(content: &str) -> Option<Parsed> {
    parse(content).or_else(|| parse(&Kubeconfig::parse(content).client_certificate()?))
}

pub fn read(path: &Path) -> Option<Parsed> {
    in_text(&text::read(path))
}

/// kubeadm's `certificatesDir`.
pub fn folder() -> PathBuf {
    let manifest = Manifest::read(API_SERVER);
    let served = manifest.as_ref().and_then(|manifest| manifest.flag("kubelet-client-certificate"));
    served.and_then(|path| Path::new(path).parent()).unwrap_or(PKI.as_ref()).into()
}

/// Whether kubeadm makes the file of this name in the folder of certificates.
pub fn is_kubeadms(name: &Path) -> bool {
    let stem = name.with_extension("");
    name.extension().is_some_and(|end| end == "crt" || end == "key" || end == "pub")
        && LEAVES.iter().chain(&AUTHORITIES).chain(&["sa"]).any(|known| stem == Path::new(known))
}

pub fn observe(control_plane: bool) -> Vec<Certificate> {
    let folder = folder();
    let file = |name: &str| folder.join(format!("{name}.crt"));
    let leaf = |name: &str| {
        let signer = ["etcd", "front-proxy"].iter().position(|part| name.contains(part));
        let signer = signer.map_or("ca", |index| ["etcd/ca", "front-proxy-ca"][index]);
        if file(signer).with_extension("key").exists() { Kind::Renewable } else { Kind::External }
    };
    let mut files = vec![(PathBuf::from(kubelet::KUBECONFIG), Kind::Kubelet)];
    if control_plane {
        files.extend(AUTHORITIES.map(|name| (file(name), Kind::Authority)));
        files.extend(LEAVES.map(|name| (file(name), leaf(name))));
        files.extend(
            KUBECONFIGS.map(|name| (format!("/etc/kubernetes/{name}.conf").into(), leaf(name))),
        );
    }
    let dated = files.into_iter().filter_map(|(path, kind)| {
        Some(Certificate { seconds_left: read(&path)?.seconds_left, path, kind })
    });
    dated.collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_certificate_gives_its_end_and_its_names() {
        let pem = include_str!("expired-server.crt");
        for text in [pem.to_owned(), format!("# ours\r\n{}", pem.replace('\n', "\r\n"))] {
            let parsed = in_text(&text).unwrap();
            let end = jiff::Timestamp::now().as_second() + parsed.seconds_left;
            assert!((end - 1_609_459_200).abs() < 60, "{end}");
            assert_eq!(parsed.names, ["localhost", "127.0.0.1", "::1"]);
            assert_eq!(parsed.key_type, Some("ECDSA-P256"));
        }
        assert!(in_text("-----BEGIN CERTIFICATE-----\nAAAA\n-----END CERTIFICATE-----").is_none());
    }

    #[test]
    fn the_node_name_is_the_subject_not_the_issuer() {
        assert_eq!(certified_node(include_str!("kubelet-client.crt")).as_deref(), Some("site-w1"));
        assert_eq!(certified_node("-----BEGIN CERTIFICATE-----\nBgNVBAMM\n"), None);
    }
}
