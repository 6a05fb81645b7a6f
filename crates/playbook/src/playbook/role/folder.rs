//! Which files in a role's folders are read.

use std::path::{Path, PathBuf};

use super::RoleOptions;
use crate::diagnostic::{Diagnostic, Result};
use crate::loader;
use crate::playbook::MAX_IMPORT_DEPTH;
use crate::playbook::paths::normalized;
use crate::template::Dialect;
use crate::value::Position;

pub struct RoleFolder<'a> {
    pub dialect: Dialect,
    pub path: &'a Path,
    pub options: &'a RoleOptions,
    pub position: &'a Position,
}

impl RoleFolder<'_> {
    /// The entry point of one of the role's folders. With `nested`, it may be a folder of files.
    pub fn files(&self, kind: &str, nested: bool) -> Result<Vec<PathBuf>> {
        let folder = self.path.join(kind);
        let chosen = self.options.entry_point(kind);
        let stem = folder.join(chosen.as_deref().unwrap_or("main"));
        let exact =
            if stem.is_file() || (nested && stem.is_dir()) { Some(stem.clone()) } else { None };
        let found = match chosen {
            Some(_) => exact.or_else(|| with_extension(&stem, nested)),
            None => with_extension(&stem, nested).or(exact),
        };
        // From 2.21 on this fails the include, which a `rescue` can catch, and no longer the run.
        let refuse = |message| match self.dialect >= Dialect::V221 {
            true => Err(Diagnostic::new(message).at(self.position)),
            false => Err(Diagnostic::syntax(message, self.position)),
        };
        match (found, chosen) {
            (Some(path), Some(name)) if !normalized(&path).starts_with(&folder) => refuse(format!(
                "Failed loading '{name}' as it is not inside the expected role path: '{}'",
                folder.display()
            )),
            (Some(path), _) => files_under(path, 0).map_err(|error| error.at(self.position)),
            (None, Some(name)) if folder.is_dir() || self.dialect >= Dialect::V221 => {
                refuse(format!("Could not find specified file in role: {kind}/{name}"))
            }
            (None, _) => Ok(Vec::new()),
        }
    }
}

const EXTENSIONS: [&str; 3] = ["yml", "yaml", "json"];

pub fn with_extension(stem: &Path, folders_too: bool) -> Option<PathBuf> {
    let mut candidates = EXTENSIONS.iter().map(|extension| stem.with_added_extension(extension));
    candidates.find(|path| path.is_file() || (folders_too && path.is_dir()))
}

/// The file itself, or the variable files in a folder, in order.
fn files_under(path: PathBuf, depth: usize) -> Result<Vec<PathBuf>> {
    if !path.is_dir() {
        return Ok(vec![path]);
    }
    path.read_dir().map_err(|error| loader::cannot("list", &path, &error))?;
    let is_wanted = |path: &PathBuf| {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        let known =
            path.extension().is_none_or(|found| EXTENSIONS.iter().any(|known| found == *known));
        known && !name.starts_with('.') && !name.ends_with('~') && depth < MAX_IMPORT_DEPTH
    };
    let below =
        entries(&path).into_iter().filter(is_wanted).map(|path| files_under(path, depth + 1));
    Ok(below.collect::<Result<Vec<_>>>()?.concat())
}

pub fn entries(folder: &Path) -> Vec<PathBuf> {
    let mut paths: Vec<_> =
        folder.read_dir().into_iter().flatten().flatten().map(|entry| entry.path()).collect();
    paths.sort();
    paths
}
