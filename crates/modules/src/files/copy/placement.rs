//! Where content goes, and the steps that put it there.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use nix::unistd::{AccessFlags, access};
use serde::Deserialize;

use super::source::Content;
use crate::files::tree;
use crate::sys::path;
use crate::value::Map;
use crate::{Attributes, Failure, Mode, Node, NodePath, Replacement, Report, Result, yes};

/// Larger files are not shown by `--diff`.
const DIFF_LIMIT: u64 = 104_448;

#[derive(Deserialize)]
pub struct Placement {
    /// The file to write, or the folder to write into. With a final `/`, missing folders are created.
    pub dest: NodePath,
    /// Replace a file whose content differs. Otherwise only a missing file is written.
    #[serde(default = "yes")]
    pub force: bool,
    /// Write to what a link at `dest` points to, instead of replacing the link.
    #[serde(default)]
    pub follow: bool,
    /// Keep a copy of the old file beside it, with the time in its name.
    #[serde(default)]
    backup: bool,
    /// A command that must accept the new file first. `%s` stands for a copy of it.
    validate: Option<String>,
    /// The permissions of the folders that are created or copied.
    directory_mode: Option<Mode>,
    /// The SHA-1 that the content must have.
    checksum: Option<String>,
    #[serde(rename = "*attributes")]
    pub attributes: Attributes,
}

pub enum Step {
    MakeFolders(PathBuf, Attributes),
    Write(Write),
    Link { path: PathBuf, target: PathBuf },
    Settle(PathBuf, Attributes),
}

pub struct Write {
    pub content: Content,
    pub path: PathBuf,
    pub attributes: Attributes,
    pub modified: Option<SystemTime>,
}

impl Placement {
    /// The attributes of a copy of a file with these permission bits.
    pub fn attributes_for(&self, source_mode: u32) -> Attributes {
        let mut attributes = self.attributes.clone();
        if attributes.mode == Some(Mode::Preserve) {
            attributes.mode = Some(Mode::Bits(source_mode));
        }
        attributes
    }

    pub fn folder_attributes(&self) -> Attributes {
        Attributes { mode: self.directory_mode.clone(), ..self.attributes.clone() }
    }

    pub fn verify(&self, content: &Content) -> Result<()> {
        match &self.checksum {
            Some(expected) if !expected.is_empty() && *expected != content.sha1 => {
                let failure = Failure::new(
                    "Copied file does not match the expected checksum. Transfer failed.",
                );
                Err(failure.with("checksum", &content.sha1).with("expected_checksum", expected))
            }
            _ => Ok(()),
        }
    }

    pub fn apply(&self, step: Step, node: &Node, report: &mut Report) -> Result<()> {
        match step {
            Step::MakeFolders(folder, attributes) => {
                attributes.ids(&folder)?;
                tree::make_folders(&folder, &mut |new| attributes.enforce(node, new).map(drop))
            }
            Step::Write(write) => self.write(&write, node, report),
            Step::Link { path, target } => tree::place_link(&path, &|at| symlink(&target, at)),
            Step::Settle(path, attributes) => attributes.enforce(node, &path).map(drop),
        }
    }

    fn write(&self, write: &Write, node: &Node, report: &mut Report) -> Result<()> {
        self.verify(&write.content)?;
        self.require_folder(&write.path)?;
        let replacement = Replacement::new(&write.path).attributes(&write.attributes);
        let replacement = replacement.validate(self.validate.as_deref()).backup(self.backup);
        let backup = replacement.write_with(node, &mut |file| {
            write.content.write_to(node, file)?;
            write.modified.map_or(Ok(()), |time| file.set_modified(time))
        });
        report.set_if_some(
            "backup_file",
            backup.map_err(|failure| failure.with("checksum", &write.content.sha1))?,
        );
        Ok(())
    }

    pub fn require_folder(&self, file: &Path) -> Result<()> {
        let folder = path::folder_of(file);
        let shown = folder.display();
        Err(Failure::new(match folder.try_exists() {
            Ok(true)
                if self.attributes.unsafe_writes || access(folder, AccessFlags::W_OK).is_ok() =>
            {
                return Ok(());
            }
            Ok(true) => format!("Destination {shown} not writable"),
            Err(error) if error.kind() == std::io::ErrorKind::PermissionDenied => {
                format!("Destination directory {shown} is not accessible")
            }
            _ => format!("Destination directory {shown} does not exist"),
        }))
    }
}

/// A step for an existing file whose attributes are not the wanted ones.
pub fn settling(node: &Node, path: &Path, attributes: &Attributes) -> Result<Option<Step>> {
    if attributes.differences(node, path)?.is_empty() {
        return Ok(None);
    }
    Ok(Some(Step::Settle(path.to_owned(), attributes.clone())))
}

pub fn linking(path: &Path, target: &Path) -> Option<Step> {
    if path.read_link().is_ok_and(|current| current.as_os_str() == target.as_os_str()) {
        return None;
    }
    Some(Step::Link { path: path.to_owned(), target: target.to_owned() })
}

/// What `--diff` shows of a write. A side that is binary or large is only named as such.
pub fn content_diff(node: &Node, path: &Path, content: &Content, source: &Path) -> Result<Map> {
    let mut diff = Map::new();
    let mut show = |side: &str, end: &str, header: &Path, bytes: Option<Vec<u8>>| match bytes {
        None => diff.insert(format!("{end}_larger"), DIFF_LIMIT),
        Some(bytes) if bytes.contains(&0) => diff.insert(format!("{end}_binary"), 1),
        Some(bytes) => {
            diff.insert(format!("{side}_header"), header);
            diff.insert(side, &*String::from_utf8_lossy(&bytes))
        }
    };
    let old = path.metadata().ok().filter(fs::Metadata::is_file);
    if let Some(old) = &old {
        show(
            "before",
            "dst",
            path,
            (old.len() <= DIFF_LIMIT).then(|| fs::read(path).unwrap_or_default()),
        );
    }
    let mut new = (content.size <= DIFF_LIMIT).then(Vec::new);
    if let Some(bytes) = &mut new {
        content.write_to(node, bytes).map_err(|error| Failure::at("read", source, error))?;
    }
    show("after", "src", source, new);
    Ok(if old.is_some() { diff } else { diff.with("before", "") })
}
