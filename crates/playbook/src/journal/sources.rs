//! Digests of the user's files that steps read.

use std::collections::HashMap;
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;

use parking_lot::Mutex;

use super::record::Source;
use crate::journal::identity::Key;

/// A larger file is told apart by its size and time, which spares the run from reading it twice.
const HASHED_BYTES: u64 = 1 << 20;

/// Size, and the second and nanosecond of the last change.
type Version = [i64; 3];

#[derive(Default)]
pub struct SourceDigests(Mutex<HashMap<PathBuf, (Version, Key)>>);

impl SourceDigests {
    /// `None` if it is gone. All that is not a file has one digest.
    pub fn of(&self, path: PathBuf) -> Option<Source> {
        path.to_str()?;
        let file = fs::metadata(&path).ok()?;
        if !file.is_file() {
            return Some(Source { path, digest: Key::default() });
        }
        let version = [file.len() as i64, file.mtime(), file.mtime_nsec()];
        let known = self.0.lock().get(&path).copied().filter(|(seen, _)| *seen == version);
        let digest = match known {
            Some((_, digest)) => digest,
            None if file.len() > HASHED_BYTES => {
                Key::default().then(version.map(i64::to_be_bytes).as_flattened())
            }
            None => Key::default().then(fs::read(&path).ok()?),
        };
        self.0.lock().insert(path.clone(), (version, digest));
        Some(Source { path, digest })
    }
}
