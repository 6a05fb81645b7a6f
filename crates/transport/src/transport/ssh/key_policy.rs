//! Which keys and signatures count, as a system's crypto policy sets them in `ssh_config`.

use russh::keys::ssh_key::public::KeyData;
use russh::keys::{Algorithm, Certificate};

use super::options::Options;
use super::pattern;

/// OpenSSH takes no shorter key, whatever the setting.
const SHORTEST_RSA_BITS: u32 = 1024;
const RSA_SIGNATURES: [&str; 3] = ["rsa-sha2-512", "rsa-sha2-256", "ssh-rsa"];

#[derive(Debug, PartialEq)]
pub struct KeyPolicy {
    rsa_bits: u32,
    /// `PubkeyAcceptedAlgorithms`.
    for_login: Option<String>,
    /// `CASignatureAlgorithms`.
    for_authorities: Option<String>,
}

impl KeyPolicy {
    pub fn read(options: &Options) -> Result<Self, String> {
        let rsa_bits = options.read("requiredrsasize", |it| it.parse().ok())?;
        Ok(Self {
            rsa_bits: rsa_bits.unwrap_or(0).max(SHORTEST_RSA_BITS),
            for_login: options.first("pubkeyacceptedalgorithms").map(String::from),
            for_authorities: options.first("casignaturealgorithms").map(String::from),
        })
    }

    pub fn check_size(&self, key: &KeyData) -> Result<(), String> {
        match key.rsa().map(|key| key.key_size()) {
            Some(bits) if bits < self.rsa_bits => {
                Err(format!("has {bits} bits, and RequiredRSASize is {}", self.rsa_bits))
            }
            _ => Ok(()),
        }
    }

    pub fn check_for_login(&self, key: &KeyData, is_certified: bool) -> Result<(), String> {
        self.check_size(key).map_err(|fault| format!("it {fault}"))?;
        let algorithm = key.algorithm();
        let names = match &algorithm {
            Algorithm::Rsa { .. } => &RSA_SIGNATURES[..],
            other => &[other.as_str()],
        };
        let is_listed = |name: &&str| {
            let certified =
                format!("{}-cert-v01@openssh.com", name.trim_end_matches("@openssh.com"));
            allows(self.for_login.as_deref(), if is_certified { &certified } else { name })
        };
        if names.iter().any(is_listed) {
            Ok(())
        } else {
            Err("not in PubkeyAcceptedAlgorithms".into())
        }
    }

    pub fn accepts_signature_of(&self, certificate: &Certificate) -> bool {
        allows(self.for_authorities.as_deref(), certificate.signature().algorithm().as_str())
    }
}

/// A list replaces the defaults; with `+` or `^` it adds to them, and with `-` it takes away.
fn allows(list: Option<&str>, name: &str) -> bool {
    let is_default = !name.starts_with("ssh-rsa") && !name.starts_with("ssh-dss");
    let Some(list) = list else { return is_default };
    let is_listed =
        pattern::list_matches(list.trim_start_matches(['+', '^', '-']).split(','), name);
    match list.chars().next() {
        Some('+' | '^') => is_default || is_listed,
        Some('-') => is_default && !is_listed,
        _ => is_listed,
    }
}
