//! Packages and keys that a task names by URL.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use crate::module::{Failure, Node, Result, private_folder};

/// Far more than any keyring or list of keys.
const LARGEST_IN_MEMORY: u64 = 16 << 20;

/// The URL without its password, for messages.
fn shown(url: &str) -> String {
    let Some((scheme, rest)) = url.split_once("://") else { return url.to_owned() };
    let credentials = rest.split('/').next().and_then(|authority| authority.rfind('@'));
    format!("{scheme}://{}", &rest[credentials.map_or(0, |at| at + 1)..])
}

fn open(_node: &Node, url: &str, _validate_certs: bool) -> Result<Box<dyn Read>> {
    let path = url
        .strip_prefix("file://")
        .ok_or_else(|| Failure::because(shown(url), "only file URLs can be read"))?;
    Ok(Box::new(File::open(path).map_err(|error| Failure::because(url, error))?))
}

pub fn bytes(node: &Node, url: &str, validate_certs: bool) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    match open(node, url, validate_certs)?.take(LARGEST_IN_MEMORY).read_to_end(&mut bytes) {
        Ok(length) if (length as u64) < LARGEST_IN_MEMORY => Ok(bytes),
        Ok(_) => Err(Failure::because(shown(url), "it is too large to be a key")),
        Err(error) => Err(Failure::because(shown(url), error)),
    }
}

/// A file on the node: the task's own, or a copy that is removed when this is dropped.
pub struct LocalFile {
    path: PathBuf,
    _folder: Option<tempfile::TempDir>,
}

impl LocalFile {
    /// `suffix` ends the name of a download, since package managers go by it.
    pub fn of(node: &Node, source: &str, suffix: &str, validate_certs: bool) -> Result<Self> {
        if source.contains("://") {
            return Self::holding(
                &format!("package{suffix}"),
                &mut open(node, source, validate_certs)?,
            )
            .map_err(|failure| Failure::because(shown(source), failure.message));
        }
        let path =
            std::path::absolute(source).map_err(|error| Failure::at("read", source, error))?;
        Ok(Self { path, _folder: None })
    }

    pub fn holding(name: &str, content: &mut dyn Read) -> Result<Self> {
        let mut store = || -> io::Result<Self> {
            let folder = private_folder()?;
            let path = folder.path().join(name);
            io::copy(content, &mut fs::File::create(&path)?)?;
            Ok(Self { path, _folder: Some(folder) })
        };
        store().map_err(|error| Failure::because("cannot store the download", error))
    }

    /// Absolute, so that no program takes it for a name or an option.
    pub fn path(&self) -> &Path {
        &self.path
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn messages_leave_out_a_urls_password() {
        assert_eq!(shown("https://me:p@ss@host/a@b"), "https://host/a@b");
        assert_eq!(shown("https://host/a@b"), "https://host/a@b");
    }
}
