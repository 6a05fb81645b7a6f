//! Packages and keys that a task names by URL.

use std::path::{Path, PathBuf};

use crate::module::{Failure, Node, Result};

/// A file on the node: the task's own, or a download that is removed when this is dropped.
pub struct LocalFile {
    path: PathBuf,
    _folder: Option<tempfile::TempDir>,
}

impl LocalFile {
    pub fn of(_node: &Node, source: &str, _validate_certs: bool) -> Result<Self> {
        if source.contains("://") {
            return Err(Failure::new(format!("{source}: download it with get_url first")));
        }
        let path =
            std::path::absolute(source).map_err(|error| Failure::at("read", source, error))?;
        Ok(Self { path, _folder: None })
    }

    /// Absolute, so that no program takes it for a name or an option.
    pub fn path(&self) -> &Path {
        &self.path
    }
}
