//! Keyrings, written by GnuPG in a home of its own.

use crate::package::openpgp::{Key, keys_in};
use crate::sys::{private_folder, read_if_present};
use crate::{Failure, Node, Output, Result};

pub struct Gpg<'a> {
    node: &'a Node<'a>,
    home: tempfile::TempDir,
}

impl<'a> Gpg<'a> {
    pub fn new(node: &'a Node<'a>) -> Result<Self> {
        Ok(Self {
            node,
            home: private_folder()
                .map_err(|error| Failure::because("cannot make a home for gpg", error))?,
        })
    }

    fn run(&self, arguments: &[&str], input: &[u8]) -> Result<Output> {
        let name = if self.node.find_program("gpg2").is_some() { "gpg2" } else { "gpg" };
        let gpg =
            self.node.program(name)?.args(["--batch", "--yes", "--no-autostart", "--homedir"]);
        gpg.arg(self.home.path()).in_folder(self.home.path()).args(arguments).input(input).output()
    }

    /// A binary keyring with the keys of all these sources that `keep` accepts.
    pub fn merge(self, sources: &[&[u8]], keep: &dyn Fn(&Key) -> bool) -> Result<Vec<u8>> {
        self.merge_as(false, sources, keep)
    }

    pub fn merge_as(
        self,
        is_armoured: bool,
        sources: &[&[u8]],
        keep: &dyn Fn(&Key) -> bool,
    ) -> Result<Vec<u8>> {
        for source in sources.iter().filter(|source| !source.is_empty()) {
            // Without an agent gpg may complain and still import, so what it exports decides.
            self.run(&["--import"], source)?;
        }
        let imported = keys_in(&self.export("--no-armor", &[])?)?;
        for source in sources {
            if let Some(lost) = keys_in(source)?
                .iter()
                .find(|key| !imported.iter().any(|each| each.answers_to(key.fingerprint())))
            {
                return Err(Failure::new(format!(
                    "gpg would not import the key {}",
                    lost.fingerprint()
                )));
            }
        }
        let kept: Vec<&str> =
            imported.iter().filter(|key| keep(key)).map(Key::fingerprint).collect();
        if kept.is_empty() {
            return Ok(Vec::new());
        }
        self.export(if is_armoured { "--armor" } else { "--no-armor" }, &kept)
    }

    /// Without fingerprints, all the keys.
    fn export(&self, form: &str, fingerprints: &[&str]) -> Result<Vec<u8>> {
        let arguments = [&[form, "--output", "exported", "--export"], fingerprints].concat();
        self.run(&arguments, b"")?.require_success()?;
        Ok(read_if_present(self.home.path().join("exported"))?.unwrap_or_default())
    }
}
