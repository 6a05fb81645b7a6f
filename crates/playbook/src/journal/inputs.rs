//! What decides a step's effect, besides its arguments.

use std::path::{Component, Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::journal::identity::Key;

#[derive(Clone, Serialize, Deserialize)]
pub struct Inputs {
    /// The name of the host that it ran on, which may be a delegate.
    pub node: String,
    pub address: String,
    pub user: Option<String>,
    pub check_mode: bool,
    /// `None` for a raw command, which has none.
    pub environment: Option<Key>,
    pub content: Option<Content>,
    pub effect: Effect,
    /// Whether it may have changed a file on the controller.
    pub reaches_controller: bool,
    /// For a handler, what made it due.
    pub triggers: Vec<Trigger>,
}

impl Inputs {
    pub fn machine(&self) -> String {
        machine_name(&self.node, &self.address)
    }
}

/// The address alone will not do: two hosts behind different bastions may have the same.
pub fn machine_name(node: &str, address: &str) -> String {
    format!("{node} at {address}")
}

/// The files that a step sent.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Content {
    pub bytes: Key,
    /// A digest of their names, and of whatever else about them reaches the node, such as modes.
    pub listing: Key,
}

/// One run of a step that notified a handler.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Trigger {
    pub task: Key,
    pub run: Key,
}

/// What a step does to its node, as far as that is known.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Effect {
    /// It may read or change anything.
    Unknown,
    /// It gives a file, or the files of a folder, their whole content.
    Writes(PathBuf),
    /// It changes part of a file.
    Edits(PathBuf),
    /// It makes or removes a path, or sets its attributes.
    SetsState(PathBuf),
}

impl Effect {
    /// Whether writing `written` again takes this effect away, and applying it again restores it.
    pub fn is_undone_by(&self, written: &Path) -> bool {
        match self {
            Self::Unknown => false,
            Self::Writes(path) | Self::Edits(path) => overlap(path, written),
            // Applied again, the removal of some other path would take what came after it.
            Self::SetsState(path) => plain(path) == plain(written),
        }
    }

    /// Whether it may depend on the content of `written`, in a way that cannot be made good.
    pub fn may_depend_on(&self, written: &Path) -> bool {
        match self {
            Self::Unknown => true,
            _ if self.is_undone_by(written) => false,
            // Two paths that end alike may be one file.
            Self::Writes(path) | Self::Edits(path) | Self::SetsState(path) => {
                overlap(path, written) || path.file_name() == written.file_name()
            }
        }
    }
}

fn plain(path: &Path) -> PathBuf {
    path.components().filter(|part| *part != Component::CurDir).collect()
}

fn overlap(one: &Path, other: &Path) -> bool {
    let (one, other) = (plain(one), plain(other));
    one.starts_with(&other) || other.starts_with(&one)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_later_effect_is_restored_or_in_doubt_or_apart() {
        let table = [
            (Effect::Edits("./app/conf".into()), true, false),
            (Effect::Writes("app/".into()), true, false),
            (Effect::SetsState("app/conf".into()), true, false),
            (Effect::SetsState("app".into()), false, true),
            (Effect::Edits("/srv/app/conf".into()), false, true),
            (Effect::Unknown, false, true),
            (Effect::Edits("app/conf.d".into()), false, false),
        ];
        for (row, (effect, undone, depends)) in table.into_iter().enumerate() {
            let written = Path::new("app/conf");
            let found = (effect.is_undone_by(written), effect.may_depend_on(written));
            assert_eq!(found, (undone, depends), "row {row}");
        }
    }
}
