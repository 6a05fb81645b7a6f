//! Ansible Vault 1.1 and 1.2.

use crate::diagnostic::Result;

/// The passwords that the user gave.
#[derive(Default)]
pub struct Secrets {}

impl Secrets {
    pub fn decrypt(&self, _envelope: &[u8]) -> Result<Vec<u8>> {
        todo!()
    }
}
