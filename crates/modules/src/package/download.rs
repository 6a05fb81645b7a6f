//! Packages and keys that a task names by URL.

use std::fs;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use crate::http::{Client, Url};
use crate::{Failure, Node, Result, download, scratch_folder};

/// Far more than any keyring or list of keys.
const LARGEST_IN_MEMORY: u64 = 16 << 20;

/// The body, and the URL without its password for messages.
fn open(node: &Node, url: &str, validate_certs: bool) -> Result<(Box<dyn Read + Send>, Url)> {
    let client = Client { validate_certs, ..Client::default() };
    Ok((download(&client, node, url)?.body, Url::parse(url)?))
}

pub fn bytes(node: &Node, url: &str, validate_certs: bool) -> Result<Vec<u8>> {
    let (body, url) = open(node, url, validate_certs)?;
    let mut bytes = Vec::new();
    match body.take(LARGEST_IN_MEMORY).read_to_end(&mut bytes) {
        Ok(length) if (length as u64) < LARGEST_IN_MEMORY => Ok(bytes),
        Ok(_) => Err(Failure::because(url, "it is too large to be a key")),
        Err(error) => Err(Failure::because(url, error)),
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
            let (mut body, url) = open(node, source, validate_certs)?;
            return Self::holding(node, &format!("package{suffix}"), &mut body)
                .map_err(|failure| Failure::because(url, failure.message));
        }
        let path =
            std::path::absolute(source).map_err(|error| Failure::at("read", source, error))?;
        Ok(Self { path, _folder: None })
    }

    pub fn holding(node: &Node, name: &str, content: &mut dyn Read) -> Result<Self> {
        let mut store = || -> io::Result<Self> {
            let folder = scratch_folder(node)?;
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
