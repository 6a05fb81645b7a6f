//! The node's files and command lines as text.

use std::path::{Path, PathBuf};

/// The file's text, or nothing if it cannot be read.
pub fn read(path: impl AsRef<Path>) -> String {
    let bytes = std::fs::read(path).unwrap_or_default();
    String::from_utf8_lossy(&bytes).trim_start_matches('\u{feff}').to_owned()
}

pub fn unquote(text: &str) -> &str {
    text.trim().trim_matches(['"', '\''])
}

/// The last value given to `--name`, which is the one that counts.
pub fn flag<'a>(arguments: &'a [String], name: &str) -> Option<&'a str> {
    arguments.iter().enumerate().rev().find_map(|(index, argument)| {
        match argument.strip_prefix("--")?.strip_prefix(name)? {
            "" => arguments.get(index + 1).map(String::as_str),
            rest => rest.strip_prefix('='),
        }
    })
}

/// What is in a folder, by name. One that cannot be read is empty.
pub fn paths_in(folder: impl AsRef<Path>) -> Vec<PathBuf> {
    let entries = std::fs::read_dir(folder).into_iter().flatten().flatten();
    let mut paths: Vec<_> = entries.map(|entry| entry.path()).collect();
    paths.sort();
    paths
}

/// As [`paths_in`], without the folder. A name that is not UTF-8 is left out.
pub fn names_in(folder: impl AsRef<Path>) -> Vec<String> {
    let name = |path: PathBuf| Some(path.file_name()?.to_str()?.to_owned());
    paths_in(folder).into_iter().filter_map(name).collect()
}

/// The path itself unless it is a folder, and then all that is below it. Only the first link is followed.
pub fn files_below(path: &Path) -> Vec<PathBuf> {
    if !path.is_dir() {
        return Vec::from_iter(path.symlink_metadata().ok().map(|_| path.to_owned()));
    }
    let below = |path: PathBuf| if path.is_symlink() { vec![path] } else { files_below(&path) };
    paths_in(path).into_iter().flat_map(below).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_last_flag_wins() {
        let arguments =
            ["kubelet", "--config=a", "--config", "b", "--config-dir=c"].map(String::from);
        assert_eq!(flag(&arguments, "config"), Some("b"));
        assert_eq!(flag(&arguments, "root-dir"), None);
    }
}
