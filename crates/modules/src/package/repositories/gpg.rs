//! OpenPGP keys, read by GnuPG in a home of its own.

use std::fs;

use crate::sys::private_folder;
use crate::{Failure, Node, Output, Result};

pub struct Gpg<'a> {
    node: &'a Node<'a>,
    home: tempfile::TempDir,
}

#[derive(Debug, PartialEq)]
pub struct Key {
    /// The main key's, then its subkeys'.
    pub fingerprints: Vec<String>,
}

impl Key {
    /// Whether this key or one of its subkeys has the id or fingerprint, as [`normal_id`] gives it.
    pub fn answers_to(&self, id: &str) -> bool {
        self.fingerprints.iter().any(|fingerprint| fingerprint.ends_with(id))
    }

    pub fn fingerprint(&self) -> &str {
        self.fingerprints.first().map_or("", String::as_str)
    }
}

/// A key's id or fingerprint in capitals, without spaces or `0x`.
pub fn normal_id(text: &str) -> Option<String> {
    let id = text.replace(' ', "").to_uppercase();
    let id = id.trim().trim_start_matches("0X");
    if id.len() < 8 || !id.bytes().all(|digit| digit.is_ascii_hexdigit()) {
        return None;
    }
    Some(id.to_owned())
}

pub fn last_digits(id: &str, count: usize) -> &str {
    &id[id.len().saturating_sub(count)..]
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

    /// The keys in armoured or binary data.
    pub fn keys_in(&self, data: &[u8]) -> Result<Vec<Key>> {
        if data.is_empty() {
            return Ok(Vec::new());
        }
        Ok(parse_listing(&self.run(&["--with-colons", "--show-keys"], data)?.stdout))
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
            // Without an agent gpg may complain and still import, so the listing below decides.
            self.run(&["--import"], source)?;
        }
        let imported = parse_listing(&self.run(&["--with-colons", "--list-keys"], b"")?.stdout);
        for source in sources {
            if let Some(lost) = self
                .keys_in(source)?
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
        let form = if is_armoured { "--armor" } else { "--no-armor" };
        let output =
            self.run(&[&[form, "--output", "merged", "--export"], kept.as_slice()].concat(), b"")?;
        fs::read(self.home.path().join("merged")).map_err(|_| output.failure(output.complaint()))
    }
}

fn parse_listing(listing: &str) -> Vec<Key> {
    let mut keys: Vec<Key> = Vec::new();
    for line in listing.lines() {
        match (line.split(':').next(), keys.last_mut()) {
            (Some("pub"), _) => keys.push(Key { fingerprints: Vec::new() }),
            (Some("fpr"), Some(key)) => {
                key.fingerprints.extend(line.split(':').nth(9).map(str::to_owned))
            }
            _ => {}
        }
    }
    keys
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_key_answers_to_its_subkeys_ids() {
        let keys = parse_listing(
            "pub:-:255:22:X:\nfpr:::::::::AAAA1111BBBB:\nsub:-:\nfpr:::::::::CCCC2222DDDD:\n",
        );
        assert_eq!(keys[0].fingerprint(), "AAAA1111BBBB");
        assert!(keys[0].answers_to(&normal_id("0x2222 dddd").unwrap()));
        assert!(!keys[0].answers_to("AAAA1111"));
        assert_eq!((normal_id("ABC"), normal_id("/etc/deadbeef")), (None, None));
    }
}
