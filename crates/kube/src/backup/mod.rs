//! A node's saved states. Each is a folder that only root can read, named by the time it was made.

#[cfg(feature = "controller")]
pub mod copies;
pub mod files;
pub mod objects;

use std::collections::BTreeMap;
use std::fs::{self, DirBuilder};
use std::io;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::etcd::{Member, Release};
use super::observe::{PROGRAMS, text};
use super::program;
use super::version::Version;
use crate::module::{Attributes, Failure, Node, Replacement, Result};
use crate::sys::programs::is_executable;

pub const FOLDER: &str = "/var/lib/muster/backups";
/// Those of `backup.yml` and its timer, where a rollback does not look.
pub const ROUTINE: &str = "/var/lib/muster/backups/routine";
/// Ends the name of each of those.
pub const ROUTINE_SUFFIX: &str = "-routine";
/// What a repair replaced.
const REPLACED: &str = "/var/lib/muster/saved";
pub const FORMAT: u32 = 1;

pub const RECORD: &str = "record.json";
pub const FILES: &str = "files.tar.gz";
pub const OBJECTS: &str = "objects.json";
pub const SNAPSHOT: &str = "etcd.db";

/// What all the nodes' parts of one backup share.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Label {
    pub name: String,
    /// The version of the control plane.
    pub from: Version,
    pub to: Version,
    /// The control plane was about to be upgraded, and none of it had been: a rollback can go here.
    pub restore_point: bool,
}

/// Written last, so that a backup with a record is whole.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Record {
    pub format: u32,
    pub label: Label,
    pub programs: BTreeMap<String, Version>,
    /// By the tag in the saved manifest.
    pub etcd: Option<Release>,
    pub files_sha256: String,
    /// On the one node that took it.
    pub snapshot: Option<Snapshot>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Snapshot {
    pub sha256: String,
    pub taken: String,
    /// Of the member that gave it, by its image's tag if it is stacked.
    pub release: Option<Release>,
    pub members: Vec<Member>,
}

/// All that a rollback can use on one node.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Saved {
    /// Oldest first.
    pub records: Vec<Record>,
    /// The versions of each program in the versioned folders.
    pub kept: BTreeMap<String, Vec<Version>>,
}

impl Saved {
    pub fn observe(versioned_folders: &Path) -> Self {
        let kept = PROGRAMS.map(|program| {
            let mut folders = text::names_in(versioned_folders);
            folders.retain(|folder| is_executable(&versioned_folders.join(folder).join(program)));
            (
                program.to_owned(),
                folders.into_iter().filter_map(|name| name.try_into().ok()).collect(),
            )
        });
        let records =
            text::names_in(FOLDER).into_iter().filter_map(|name| Record::read(&name).ok());
        Self { records: records.collect(), kept: kept.into() }
    }
}

impl Record {
    pub fn read(name: &str) -> Result<Self> {
        Self::read_in(&folder(name)?)
    }

    pub fn read_in(folder: &Path) -> Result<Self> {
        let path = folder.join(RECORD);
        let text = fs::read_to_string(&path).map_err(|error| Failure::at("read", &path, error))?;
        Self::parse(&text).map_err(|cause| Failure::at("read", &path, cause))
    }

    fn parse(text: &str) -> std::result::Result<Self, String> {
        let json: serde_json::Value =
            serde_json::from_str(text).map_err(|error| error.to_string())?;
        if json["format"] != FORMAT {
            return Err(format!(
                "its format is {}, and this muster knows {FORMAT}",
                json["format"]
            ));
        }
        serde_json::from_value(json).map_err(|error| error.to_string())
    }
}

pub fn folder(name: &str) -> Result<PathBuf> {
    let is_plain =
        name.chars().all(|letter| letter.is_ascii_alphanumeric() || "-._".contains(letter));
    match is_plain && name.starts_with(|letter: char| letter.is_ascii_alphanumeric()) {
        true => Ok(Path::new(FOLDER).join(name)),
        false => Err(Failure::new(format!("{name:?} is not the name of a backup"))),
    }
}

/// When the newest snapshot on this node was taken.
pub fn last_snapshot() -> Option<String> {
    let folders = [FOLDER, ROUTINE].into_iter().flat_map(text::paths_in);
    folders.filter_map(|folder| Some(Record::read_in(&folder).ok()?.snapshot?.taken)).max()
}

/// Sorts by time.
pub fn stamp() -> String {
    jiff::Timestamp::now().strftime("%Y%m%dT%H%M%SZ").to_string()
}

pub fn make_private_folder(folder: &Path) -> Result<()> {
    let made = DirBuilder::new().recursive(true).mode(0o700).create(folder);
    made.map_err(|error| Failure::at("create", folder, error))
}

pub fn write_private(node: &Node, path: &Path, content: &[u8]) -> Result<()> {
    make_private_folder(path.parent().unwrap_or(path))?;
    Replacement::new(path)
        .attributes(&Attributes::with_mode(0o600))
        .durable()
        .write(node, content)?;
    program::make_durable(path)
}

/// Where something that a repair is about to replace goes. Nothing there is overwritten.
pub fn place_for_replaced(name: &str) -> PathBuf {
    Path::new(REPLACED).join(format!("{}-{name}", stamp()))
}

/// Archives the node's Kubernetes files before a repair.
pub fn save_before(repair: &str) -> Result<PathBuf> {
    crate::transaction::abandon_unfinished()?;
    let path = place_for_replaced(&format!("before-{repair}.tar.gz"));
    make_private_folder(REPLACED.as_ref())?;
    files::archive(&path)?;
    program::make_durable(&path).map(|()| path)
}

pub fn remove_if_present(path: &Path) -> Result<()> {
    match fs::remove_file(path) {
        Err(error) if error.kind() != io::ErrorKind::NotFound => {
            Err(Failure::at("remove", path, error))
        }
        _ => Ok(()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_first_format_is_read_and_a_later_one_refused() {
        let sample = include_str!("../../../../tests/samples/backup/record-1.json");
        let record = Record::parse(sample).unwrap();
        assert_eq!(record.programs["kubelet"], record.label.from);
        assert_eq!(record.snapshot.unwrap().members[0].peer_urls, ["https://10.77.0.11:2380"]);
        let later = Record::parse(&sample.replace("\"format\": 1", "\"format\": 2"));
        assert_eq!(later.unwrap_err(), "its format is 2, and this muster knows 1");
    }

    #[test]
    fn a_name_stays_inside_the_folder() {
        assert!(folder("20260101T000000Z-v1.33.4").is_ok());
        assert!(["", "..", "a/b", "/etc"].iter().all(|name| folder(name).is_err()));
    }
}
