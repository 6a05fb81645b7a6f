//! A site's copies of embedded roles: which release each was taken from, and whether muster's own
//! role has changed since.
//!
//! `muster init` leaves a mark in a copy, with the digest of the role that it copied. A copy without
//! a mark is matched by its text against every version of the role that the binary carries.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use parking_lot::Mutex;
use sha2::{Digest, Sha256};
use similar::{ChangeTag, TextDiff};

use super::embedded;
use crate::diagnostic::{self, Diagnostic, Result};
use crate::sys::shell_quote;
use crate::value::{Position, Value};
use crate::{loader, yaml};

pub const MARK_FILE: &str = ".muster-origin";
const MARK_FORMAT: &str = "1";
/// Any two roles share a few short lines, such as `become: true`.
const LEAST_TELLING_BYTES: usize = 100;

/// A role's files, by their paths within it.
#[derive(Default, PartialEq)]
pub struct RoleFiles(pub BTreeMap<String, Vec<u8>>);

/// Where a site's role came from.
pub enum Origin {
    /// A version of muster whose role is the same as this one's.
    Current,
    /// A release whose role has changed since. Without a mark, that is inferred from the text.
    Release { name: &'static str, files: RoleFiles, is_marked: bool },
    /// Its mark names a version that this muster does not carry: a later one, or no release.
    UnknownVersion,
    /// It has no mark, and resembles no version of muster's role.
    Unrelated,
}

impl RoleFiles {
    /// Empty if there is no such embedded role.
    pub fn current(role: &str) -> Self {
        Self::embedded_in(&format!("roles/{role}/"))
    }

    fn embedded_in(folder: &str) -> Self {
        let mut files = Self::default();
        for (path, content) in embedded::files() {
            if let Some(path) = path.strip_prefix(folder) {
                files.insert(path, content);
            }
        }
        files
    }

    /// Text is kept as muster reads it, so that line ends and a byte order mark are no difference.
    pub fn insert(&mut self, path: &str, content: &[u8]) {
        let content = match loader::decode(content, Path::new(path)) {
            Ok(text) if text.is_empty() || text.ends_with('\n') => text.into_bytes(),
            Ok(text) => (text + "\n").into_bytes(),
            Err(_) => content.to_vec(),
        };
        self.0.insert(path.to_owned(), content);
    }

    /// Empty if the file is missing, or is not text.
    fn text(&self, path: &str) -> &str {
        self.0.get(path).and_then(|content| str::from_utf8(content).ok()).unwrap_or_default()
    }

    pub fn paths_in_either<'a>(&'a self, other: &'a Self) -> BTreeSet<&'a String> {
        self.0.keys().chain(other.0.keys()).collect()
    }

    fn size(&self) -> usize {
        self.0.values().map(Vec::len).sum()
    }

    fn digest(&self) -> String {
        let mut digest = Sha256::new();
        for (path, content) in &self.0 {
            digest.update(format!("{path}\0{}\0", content.len()));
            digest.update(content);
        }
        hex::encode(digest.finalize())
    }

    /// The content of `MARK_FILE` in a copy of this role.
    pub fn mark(&self) -> String {
        format!(
            "# Keep this file: by it, muster knows when its own role has changed since this copy was made.\n\
             format: {MARK_FORMAT}\nsha256: \"{}\"\n",
            self.digest()
        )
    }
}

#[derive(Default)]
struct Likeness {
    changed_lines: usize,
    shared_bytes: usize,
}

impl Likeness {
    fn between(original: &RoleFiles, copy: &RoleFiles) -> Self {
        let mut likeness = Self::default();
        for path in original.paths_in_either(copy) {
            // Without indentation, which a formatter may have changed throughout.
            let [before, after] =
                [original, copy].map(|role| Vec::from_iter(role.text(path).lines().map(str::trim)));
            for change in TextDiff::from_slices(&before, &after).iter_all_changes() {
                if change.tag() == ChangeTag::Equal {
                    likeness.shared_bytes += change.value().len();
                } else {
                    likeness.changed_lines += 1;
                }
            }
        }
        likeness
    }

    /// A copy keeps a good part of its original, or else is cut down to little but a part of it.
    fn suggests_copy(&self, original: &RoleFiles, copy: &RoleFiles) -> bool {
        self.shared_bytes >= LEAST_TELLING_BYTES
            && self.shared_bytes * 3 >= original.size().min(copy.size())
    }
}

fn released_versions(role: &str) -> Vec<(&'static str, RoleFiles)> {
    let mut versions = Vec::new();
    for release in embedded::release_names() {
        let files = RoleFiles::embedded_in(&format!("{}/{release}/{role}/", embedded::RELEASED));
        if !files.0.is_empty() {
            versions.push((release, files));
        }
    }
    versions
}

fn marked_digest(folder: &Path) -> Result<Option<String>> {
    let file = folder.join(MARK_FILE);
    if !file.exists() {
        return Ok(None);
    }
    let mark = yaml::parse(&loader::read_text(&file)?, &file)?.to_value();
    let field = |name| mark.get(name).map(Value::to_string);
    match (field("format").as_deref(), field("sha256")) {
        (Some(MARK_FORMAT), Some(digest)) => Ok(Some(digest)),
        _ => Err(Diagnostic::new(format!("a mark needs `format: {MARK_FORMAT}` and `sha256`"))
            .at(&Position::of_file(&file))),
    }
}

/// `folder` is the site's role that has the name of the embedded `role`.
pub fn origin(role: &str, folder: &Path) -> Result<Origin> {
    let (current, released) = (RoleFiles::current(role), released_versions(role));
    let Some(digest) = marked_digest(folder)? else {
        return infer_origin(folder, &current, released);
    };
    if digest == current.digest() {
        return Ok(Origin::Current);
    }
    Ok(match released.into_iter().find(|(_, files)| files.digest() == digest) {
        Some((name, files)) => Origin::Release { name, files, is_marked: true },
        None => Origin::UnknownVersion,
    })
}

/// The version from which the fewest changed lines lead to the copy.
fn infer_origin(
    folder: &Path,
    current: &RoleFiles,
    released: Vec<(&'static str, RoleFiles)>,
) -> Result<Origin> {
    // Files that only the site has tell nothing, and may be large.
    let mut copy = RoleFiles::default();
    for path in released.iter().flat_map(|(_, files)| files.0.keys()).chain(current.0.keys()) {
        let file = folder.join(path);
        if file.is_file() && !copy.0.contains_key(path) {
            copy.insert(path, &loader::read(&file)?);
        }
    }
    // A release wins a tie, because a copy made today would have a mark.
    let versions = released.iter().map(|(_, files)| files).chain([current]).enumerate();
    let closest = versions
        .map(|(index, files)| (index, files, Likeness::between(files, &copy)))
        .filter(|(_, files, likeness)| likeness.suggests_copy(files, &copy))
        .min_by_key(|(_, _, likeness)| likeness.changed_lines);
    let Some((index, ..)) = closest else { return Ok(Origin::Unrelated) };
    Ok(match released.into_iter().nth(index) {
        Some((name, files)) if files != *current => {
            Origin::Release { name, files, is_marked: false }
        }
        _ => Origin::Current,
    })
}

/// Warns of each outdated copy that a search of these folders finds before the embedded role. All
/// are checked at once, because a run may include a role only after it has changed some node.
pub(super) fn warn_of_outdated(search_path: &[PathBuf]) {
    static CHECKED: Mutex<BTreeSet<Vec<PathBuf>>> = Mutex::new(BTreeSet::new());
    if !CHECKED.lock().insert(search_path.to_vec()) {
        return;
    }
    for role in embedded::role_names() {
        let found = search_path.iter().map(|folder| folder.join(role)).find(|path| path.is_dir());
        if let Some(folder) = found
            && !embedded::holds(&folder)
            && let Some(warning) = warning(role, &folder)
        {
            diagnostic::warn(warning);
        }
    }
}

/// The command comes last, where it is easy to paste.
fn warning(role: &str, folder: &Path) -> Option<Diagnostic> {
    let subject = format!("the role {role} in {}", folder.display());
    let command = format!("muster diff-role {}", shell_quote(&folder.to_string_lossy()));
    let message = match origin(role, folder) {
        Ok(Origin::Current | Origin::Unrelated) => return None,
        Ok(Origin::Release { name, is_marked, .. }) => {
            let verb = if is_marked { "is" } else { "looks like" };
            format!(
                "{subject} {verb} a copy from the older release {name}, and muster's own has \
                 changed since. To see how, run: {command}"
            )
        }
        Ok(Origin::UnknownVersion) => format!(
            "{subject} was copied from a version of muster that this one does not know, and whose \
             role differs. To compare it with this one's, run: {command} --site"
        ),
        Err(error) => format!("cannot tell which release {subject} was copied from: {error}"),
    };
    Some(Diagnostic::new(message))
}
