//! Helpers for the configuration files that several modules edit.

use std::fs;
use std::path::{Path, PathBuf};

/// Shell-style settings with this one set, in its place or at the end.
pub fn with_assignment(text: &str, key: &str, value: &str) -> String {
    let assignment = format!("{key}={value}");
    let is_old = |line: &str| line.split_once('=').is_some_and(|(name, _)| name.trim() == key);
    let mut lines: Vec<&str> =
        text.lines().map(|line| if is_old(line) { &assignment } else { line }).collect();
    if !text.lines().any(is_old) {
        lines.push(&assignment);
    }
    lines.join("\n") + "\n"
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
}
