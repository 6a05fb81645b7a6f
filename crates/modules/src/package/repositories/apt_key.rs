use std::path::{Path, PathBuf};

use serde::Deserialize;

use super::gpg::Gpg;
use crate::package::download;
use crate::package::openpgp::{Key, keys_in, last_digits, normal_id};
use crate::sys::read_if_present;
use crate::system::{Presence, files_in, folder_and_files};
use crate::value::Value;
use crate::{
    Attributes, Failure, Module, Node, NodePath, Plan, Replacement, Report, Result, Traits,
    mutually_exclusive, yes,
};

const MAIN_KEYRING: &str = "/etc/apt/trusted.gpg";
pub const KEYRINGS: &str = "/etc/apt/trusted.gpg.d";

/// Have apt trust a signing key, or stop trusting it. The node needs GnuPG, but not `apt-key`.
///
/// ```yaml
/// - apt_key:
///     url: https://packages.example.com/key.asc
///     keyring: /etc/apt/keyrings/site.gpg
/// ```
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct AptKey {
    /// The key's id or fingerprint. With it, a key that is trusted already is not fetched.
    id: Option<String>,
    /// Where to download the key.
    url: Option<String>,
    /// The key itself.
    data: Option<String>,
    /// The key's file on the node.
    file: Option<NodePath>,
    /// A key server to fetch `id` from.
    keyserver: Option<String>,
    /// The keyring to change. By default, those that apt trusts for every repository.
    keyring: Option<NodePath>,
    /// Whether the key should be trusted.
    #[serde(default)]
    state: Presence,
    /// Check the certificate of an `https` URL; true by default.
    #[serde(default = "yes")]
    validate_certs: bool,
}

pub enum Step {
    /// With the key's data, if it had to be read to learn the id.
    Add(String, Option<Vec<u8>>),
    Remove(String, PathBuf),
}

impl Module for AptKey {
    const TRAITS: Traits = Traits { downloads: &["url"], ..Traits::NONE };

    const ISOLATED: bool = true;

    type Step = Step;

    fn edited_files(&self, _node: &Node) -> Vec<PathBuf> {
        let named = self.keyring.as_deref().unwrap_or(Path::new(MAIN_KEYRING));
        folder_and_files(KEYRINGS).chain([named.to_owned()]).collect()
    }

    fn plan(&self, node: &Node) -> Result<Plan<Step>> {
        let sources = [
            ("data", self.data.is_some()),
            ("file", self.file.is_some()),
            ("keyserver", self.keyserver.is_some()),
            ("url", self.url.is_some()),
        ];
        mutually_exclusive(&sources)?;
        let (named, data) = match self.id.as_deref().filter(|id| !id.is_empty()) {
            Some(id) => (id.to_owned(), None),
            None if self.keyserver.is_some() => {
                return Err(Failure::new("Missing key_id, required with keyserver."));
            }
            None => {
                let data = self.fetch(node, "")?;
                let key = keys_in(&data)?.into_iter().next();
                let key = key.ok_or(Failure::new("Unable to extract key from the data given"))?;
                (last_digits(key.fingerprint(), 16).to_owned(), Some(data))
            }
        };
        let id =
            normal_id(&named).ok_or_else(|| Failure::new("Invalid key_id").with("id", &named))?;
        let trusted = self.trusted()?;
        let report = Report::new()
            .with("id", named)
            .with("key_id", &id)
            .with("before", listed(&trusted, &id));
        let report = report.with("short_id", last_digits(&id, 8)).with("fp", last_digits(&id, 16));
        let mut holders: Vec<PathBuf> = trusted
            .into_iter()
            .filter(|(_, key)| key.answers_to(&id))
            .map(|(file, _)| file)
            .collect();
        holders.dedup();
        let steps = match self.state {
            Presence::Present if holders.is_empty() => vec![Step::Add(id, data)],
            Presence::Present => Vec::new(),
            Presence::Absent => {
                holders.into_iter().map(|file| Step::Remove(id.clone(), file)).collect()
            }
        };
        Ok(Plan::new(steps, report))
    }

    fn apply(&self, step: Step, node: &Node, report: &mut Report) -> Result<()> {
        let id = match step {
            Step::Add(id, data) => {
                let mut data = data.map_or_else(|| self.fetch(node, &id), Ok)?;
                if !keys_in(&data)?.iter().any(|key| key.answers_to(&id)) {
                    return Err(Failure::new(format!(
                        "the key that was fetched is not {id}, so it was not added"
                    )));
                }
                if self.keyserver.is_some() {
                    data = Gpg::new(node)?.merge(&[&data], &|key| key.answers_to(&id))?;
                }
                // An apt that has no apt-key no longer reads the main keyring.
                let own_file = Path::new(KEYRINGS).join(format!("{}.gpg", last_digits(&id, 16)));
                let default = if node.find_program("apt-key").is_some() {
                    MAIN_KEYRING.into()
                } else {
                    own_file
                };
                rewrite(node, self.keyring.as_deref().unwrap_or(&default), &data, &|_| true)?;
                id
            }
            Step::Remove(id, file) => {
                rewrite(node, &file, b"", &|key| !key.answers_to(&id)).map(|()| id)?
            }
        };
        report.set("after", listed(&self.trusted()?, &id));
        Ok(())
    }
}

impl AptKey {
    fn fetch(&self, node: &Node, id: &str) -> Result<Vec<u8>> {
        let url =
            self.keyserver.as_deref().map(|server| lookup_url(server, id)).or(self.url.clone());
        match (&self.data, &self.file, url) {
            (Some(data), ..) => Ok(data.clone().into()),
            (_, Some(file), _) => {
                std::fs::read(file).map_err(|error| Failure::at("read", file, error))
            }
            (.., Some(url)) => download::bytes(node, &url, self.validate_certs),
            _ => Err(Failure::new("one of the following is required: data, file, keyserver, url")),
        }
    }

    fn trusted(&self) -> Result<Vec<(PathBuf, Key)>> {
        let mut files = files_in(KEYRINGS);
        files.retain(|file| file.extension().is_some_and(|kind| kind == "gpg" || kind == "asc"));
        files.insert(0, MAIN_KEYRING.into());
        let mut keys = Vec::new();
        for file in self.keyring.as_ref().map_or(files, |keyring| vec![keyring.to_path_buf()]) {
            let held = keys_in(&read_if_present(&file)?.unwrap_or_default())
                .map_err(|failure| Failure::at("read", &file, failure.message))?;
            keys.extend(held.into_iter().map(|key| (file.clone(), key)));
        }
        Ok(keys)
    }
}

/// The ids of keys and subkeys, short if the task's is.
fn listed(keys: &[(PathBuf, Key)], id: &str) -> Value {
    let length = if id.len() == 8 { 8 } else { 16 };
    keys.iter()
        .flat_map(|(_, key)| &key.fingerprints)
        .map(|fingerprint| last_digits(fingerprint, length))
        .collect()
}

fn rewrite(node: &Node, file: &Path, added: &[u8], keep: &dyn Fn(&Key) -> bool) -> Result<()> {
    let (old, gpg) = (read_if_present(file)?, Gpg::new(node)?);
    let old_keys = old.as_deref().unwrap_or_default();
    if !old_keys.is_empty() && keys_in(old_keys)?.is_empty() {
        return Err(Failure::at("read", file, "it holds no keys in a form that apt takes"));
    }
    let is_text = file.extension().is_some_and(|kind| kind == "asc");
    let keyring = gpg.merge_as(is_text, &[old_keys, added], keep)?;
    if keyring.is_empty() {
        return std::fs::remove_file(file).map_err(|error| Failure::at("remove", file, error));
    }
    let attributes =
        if old.is_some() { Attributes::default() } else { Attributes::with_mode(0o644) };
    Replacement::new(&crate::sys::path::resolve(file))
        .attributes(&attributes)
        .write(node, keyring)
        .map(drop)
}

/// The HTTP request that the key server protocol stands for.
pub fn lookup_url(server: &str, id: &str) -> String {
    let server = server.trim_end_matches('/');
    let (scheme, host) = server.split_once("://").unwrap_or(("hkp", server));
    let port = if scheme == "hkp" && !host.contains(':') { ":11371" } else { "" };
    format!(
        "{}://{host}{port}/pks/lookup?op=get&options=mr&search=0x{id}",
        scheme.replace("hkp", "http")
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn key_servers_are_asked_over_http() {
        for (server, start) in [
            ("keys.test", "http://keys.test:11371/"),
            ("keys.test/", "http://keys.test:11371/"),
            ("hkp://keys.test:80/", "http://keys.test:80/"),
            ("hkps://keys.test", "https://keys.test/"),
        ] {
            assert_eq!(
                lookup_url(server, "AB"),
                format!("{start}pks/lookup?op=get&options=mr&search=0xAB")
            );
        }
    }
}
