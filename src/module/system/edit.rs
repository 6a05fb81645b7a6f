//! A planned change to one configuration file.

use std::fs;
use std::path::{Path, PathBuf};

use crate::module::{Attributes, Failure, Node, Replacement, Report, Result};
use crate::sys::{path, read_if_present};

/// A file's text as it is and as it should be. `None` stands for no file.
#[derive(Clone, Debug)]
pub struct Edit {
    pub path: PathBuf,
    pub before: Option<String>,
    pub after: Option<String>,
    /// Whether the file was not UTF-8, and so was read as one character a byte.
    is_bytewise: bool,
}

impl Edit {
    /// An edit that so far changes nothing.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        let decoded = read_if_present(&path)?.map(String::from_utf8);
        let is_bytewise = matches!(decoded, Some(Err(_)));
        let before = decoded.map(|text| {
            text.unwrap_or_else(|error| error.as_bytes().iter().copied().map(char::from).collect())
        });
        Ok(Self { path: path.as_ref().to_owned(), after: before.clone(), before, is_bytewise })
    }

    /// The present text, without a byte order mark.
    pub fn text(&self) -> &str {
        self.before.as_deref().unwrap_or_default().trim_start_matches('\u{feff}')
    }

    #[must_use]
    pub fn to(self, text: impl Into<String>) -> Self {
        Self { after: Some(text.into()), ..self }
    }

    #[must_use]
    pub fn removed(self) -> Self {
        Self { after: None, ..self }
    }

    #[must_use]
    pub fn reversed(self) -> Self {
        Self { before: self.after, after: self.before, ..self }
    }

    /// The edit, unless it changes nothing; its diff goes into the report.
    pub fn planned(self, report: &mut Report) -> Option<Self> {
        (self.before != self.after).then(|| {
            let [before, after] =
                [&self.before, &self.after].map(|text| text.as_deref().unwrap_or_default());
            report.diff(&self.path.to_string_lossy(), before, after);
            self
        })
    }

    pub fn apply(&self, node: &Node) -> Result<()> {
        self.apply_with(node, &Attributes::default())
    }

    /// Writes through a link. A file that is a mount point, as in a container, is written in place.
    pub fn apply_with(&self, node: &Node, attributes: &Attributes) -> Result<()> {
        self.replace(node, &path::resolve(&self.path), attributes)
    }

    /// Writes the new text at `target`, in place of a link if there is one.
    pub fn replace(&self, node: &Node, target: &Path, attributes: &Attributes) -> Result<()> {
        let Some(text) = &self.after else {
            return fs::remove_file(&self.path)
                .map_err(|error| Failure::at("remove", &self.path, error));
        };
        let unsafe_writes = attributes.unsafe_writes || super::fstab::is_mount_point(target);
        let attributes = Attributes { unsafe_writes, ..attributes.clone() };
        Replacement::new(target).attributes(&attributes).write(node, self.encode(text)).map(drop)
    }

    /// Lines that were read a byte at a time go back that way; new lines are UTF-8.
    fn encode(&self, text: &str) -> Vec<u8> {
        if !self.is_bytewise {
            return text.into();
        }
        let is_old = |line: &str| self.text().contains(line.trim_start_matches('#').trim());
        let mut bytes = Vec::new();
        for line in text.split_inclusive('\n') {
            match line.chars().map(u8::try_from).collect::<std::result::Result<Vec<_>, _>>() {
                Ok(original) if is_old(line) => bytes.extend(original),
                _ => bytes.extend(line.bytes()),
            }
        }
        bytes
    }
}

/// Shell-style settings with this one set, in its place or at the end.
pub fn with_assignment(text: &str, key: &str, value: &str) -> String {
    let assignment = format!("{key}={value}");
    let is_old = |line: &str| line.split_once('=').is_some_and(|(name, _)| name.trim() == key);
    let lines = text.lines().map(|line| if is_old(line) { &assignment } else { line });
    let added = (!text.lines().any(is_old)).then_some(assignment.as_str());
    lines.chain(added).flat_map(|line| [line, "\n"]).collect()
}

/// The files in a folder, sorted; none if there is no such folder.
pub fn files_in(folder: impl AsRef<Path>) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    let mut files: Vec<_> =
        entries.map(|entry| entry.path()).filter(|path| path.is_file()).collect();
    files.sort();
    files
}

/// What a module locks if it may edit any file in a folder. The folder stands for those to come.
pub fn folder_and_files(folder: &str) -> impl Iterator<Item = PathBuf> {
    files_in(folder).into_iter().chain([folder.into()])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_assignment_is_replaced_or_added() {
        assert_eq!(with_assignment("#A=0\r\nA=1\r\nAB=2", "A", "3"), "#A=0\nA=3\nAB=2\n");
        assert_eq!(with_assignment("B=1", "A", "3"), "B=1\nA=3\n");
    }

    #[test]
    fn a_file_in_another_encoding_keeps_its_bytes() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("fstab");
        fs::write(&path, b"# Gr\xfc\xdfe\n").unwrap();
        let edit = Edit::open(&path).unwrap();
        let text = format!("{}/caf\u{e9}\n", edit.text());
        assert_eq!(edit.encode(&text), b"# Gr\xfc\xdfe\n/caf\xc3\xa9\n");
    }
}
