//! Reads the user's files: decrypts vaults, evens out how editors save text, parses once.

use std::path::Path;

use crate::diagnostic::Result;
use crate::vault::Secrets;
use crate::yaml::Node;

#[derive(Default)]
pub struct Loader {
    secrets: Secrets,
}

impl Loader {
    pub fn new(secrets: Secrets) -> Self {
        Self { secrets }
    }

    pub fn secrets(&self) -> &Secrets {
        &self.secrets
    }

    /// The file's exact bytes, decrypted if it is a vault.
    pub fn bytes(&self, _path: &Path) -> Result<Vec<u8>> {
        todo!()
    }

    /// The file as text, with no byte order mark and with `\n` line ends.
    pub fn text(&self, _path: &Path) -> Result<String> {
        todo!()
    }

    /// The file as one YAML or JSON document. A file that has not changed is parsed once.
    pub fn yaml(&self, _path: &Path) -> Result<Node> {
        todo!()
    }
}
