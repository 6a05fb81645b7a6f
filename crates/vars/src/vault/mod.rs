//! Ansible Vault 1.1 and 1.2.

mod envelope;
#[cfg(test)]
mod tests;

use std::collections::HashMap;

use parking_lot::Mutex;

use envelope::Envelope;
pub use envelope::is_encrypted;

use crate::diagnostic::{Diagnostic, Result, redaction};

/// The id of a password that was given without one. It is not written to the header.
pub const DEFAULT_LABEL: &str = "default";
const SALT_BYTES: usize = 32;

/// A password and its vault id. Not `Debug`, so that it cannot reach a log.
#[derive(Clone)]
pub struct Secret {
    pub label: String,
    password: Vec<u8>,
}

impl Secret {
    pub fn new(label: &str, password: &[u8]) -> Self {
        Self { label: label.to_owned(), password: password.to_owned() }
    }

    /// `salt` is for users who want the same text to encrypt the same way; by default it is random.
    pub fn encrypt(&self, plaintext: &[u8], salt: Option<&str>) -> Result<String> {
        let mut random = [0; SALT_BYTES];
        getrandom::fill(&mut random)
            .map_err(|error| Diagnostic::new(format!("no random numbers for a salt: {error}")))?;
        let salt = salt.map_or(&random[..], str::as_bytes).to_vec();
        let label = Some(self.label.as_str()).filter(|&label| label != DEFAULT_LABEL);
        Ok(Envelope::seal(plaintext, &self.password, label, salt).to_text())
    }
}

/// The passwords that the user gave.
#[derive(Default)]
pub struct Secrets {
    secrets: Vec<Secret>,
    /// `vault_id_match`: try only the password whose id the vault names.
    only_matching: bool,
    /// Deriving a key is slow by design, and an inline value is read for every host and task.
    opened: Mutex<HashMap<Vec<u8>, Vec<u8>>>,
}

impl Secrets {
    pub fn new(secrets: Vec<Secret>, only_matching: bool) -> Self {
        Self { secrets, only_matching, opened: Mutex::default() }
    }

    pub fn add(&mut self, secret: Secret) {
        self.secrets.push(secret);
    }

    pub fn is_empty(&self) -> bool {
        self.secrets.is_empty()
    }

    /// The password to encrypt with: the one with this label, or else the only one.
    pub fn choose(&self, label: Option<&str>) -> Result<Secret> {
        let chosen = match (label, &self.secrets[..]) {
            (None, [only]) => Some(only),
            _ => self.secrets.iter().find(|secret| Some(secret.label.as_str()) == label),
        };
        chosen.cloned().ok_or_else(|| {
            let labels: Vec<_> = self.secrets.iter().map(|secret| secret.label.as_str()).collect();
            let labels = labels.join(",");
            match label {
                Some(label) => Diagnostic::new(format!(
                    "there is no vault-id '{label}'; these are available to encrypt: {labels}"
                )),
                None => {
                    Diagnostic::options(format!("The vault-ids {labels} are available to encrypt"))
                }
            }
            .hint("name one of them with --encrypt-vault-id")
        })
    }

    pub fn decrypt(&self, envelope: &[u8]) -> Result<Vec<u8>> {
        let mut opened = self.opened.lock();
        if let Some(plaintext) = opened.get(envelope) {
            return Ok(plaintext.clone());
        }
        let (plaintext, _) = self.open(envelope)?;
        redaction::remember_plaintext(&plaintext);
        opened.insert(envelope.to_vec(), plaintext.clone());
        Ok(plaintext)
    }

    /// The plaintext, and the password that opened it under the vault's own id.
    pub fn open(&self, envelope: &[u8]) -> Result<(Vec<u8>, Secret)> {
        let envelope = Envelope::parse(envelope)?;
        if self.secrets.is_empty() {
            return Err(Diagnostic::new("Attempting to decrypt but no vault secrets found")
                .hint("give --ask-vault-password, --vault-password-file or --vault-id"));
        }
        let label = envelope.label.as_deref().unwrap_or(DEFAULT_LABEL);
        let matching = self.secrets.iter().filter(|secret| secret.label == label);
        let others = self.secrets.iter().filter(|it| it.label != label && !self.only_matching);
        for Secret { password, .. } in matching.chain(others) {
            if let Some(plaintext) = envelope.open(password) {
                return Ok((plaintext, Secret { label: label.into(), password: password.clone() }));
            }
        }
        let error = "Decryption failed (no vault secrets were found that could decrypt)";
        Err(Diagnostic::new(error).hint(format!("it needs the password of vault id '{label}'")))
    }
}
