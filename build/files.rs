//! The playbooks and roles to embed.

use std::fmt::Write as _;
use std::fs;
use std::path::{Path, PathBuf};

use crate::Result;

const EMBEDDED_FOLDERS: [&str; 3] = ["playbooks", "released-roles", "roles"];

/// An array of `(relative path, bytes)`, sorted by path.
pub fn table() -> Result<String> {
    let mut files = Vec::new();
    for folder in EMBEDDED_FOLDERS {
        println!("cargo::rerun-if-changed={folder}");
        list_files(Path::new(folder), &mut files)?;
    }
    files.sort();
    let mut table = String::from("&[");
    for file in files {
        let absolute = fs::canonicalize(&file)?;
        write!(table, "({file:?}, include_bytes!({absolute:?})),")?;
    }
    Ok(table + "]")
}

fn list_files(folder: &Path, files: &mut Vec<PathBuf>) -> Result<()> {
    for entry in fs::read_dir(folder)? {
        let path = entry?.path();
        if path.is_dir() {
            list_files(&path, files)?;
        } else {
            files.push(path);
        }
    }
    Ok(())
}
