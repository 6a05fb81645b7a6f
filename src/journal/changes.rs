//! Noticing that what already ran was edited.

use std::collections::HashMap;
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::sync::atomic::Ordering;

use parking_lot::Mutex;

use super::history::{History, Past};
use super::record::{Record, Source, TaskNote};
use super::{Journal, Subject};
use crate::identity::Key;

/// A larger file is told apart by its size and time, which spares the run from reading it twice.
const HASHED_BYTES: u64 = 1 << 20;

/// A sentence for the operator. It names no host, so that one answer serves for all.
#[derive(PartialEq)]
pub struct Change(pub String);

impl Change {
    fn key(&self) -> Key {
        Key::default().then(&self.0)
    }
}

impl Journal {
    pub fn is_accepted(&self, change: &Change) -> bool {
        self.history.as_ref().is_some_and(|history| history.lock().accepted.contains(&change.key()))
    }

    pub fn accept(&self, change: &Change) {
        self.history.iter().for_each(|history| history.lock().accepted.extend([change.key()]));
        self.append(|| Record::Accepted { change: change.key() });
    }

    pub(super) fn reach(&self, past: &Past) {
        if let (Some(history), Some(begun)) = (&self.history, &past.begun)
            && let Some(ahead) = history.lock().ahead.get_mut(&begun.host)
        {
            ahead.remove(&past.order);
        }
    }

    pub(super) fn compare(&self, past: &Past, subject: &Subject) -> Vec<Change> {
        let (Some(history), Some(begun)) = (&self.history, &past.begun) else { return Vec::new() };
        self.reach(past);
        let (now, arguments) = ((subject.about)(), (subject.arguments)());
        let history = history.lock();
        let mut differences = Vec::new();
        if let Some(then) = history.tasks.get(&begun.task)
            && then.written != now.written
            && !history.failed_tasks.contains(&begun.task)
        {
            differences
                .push(format!("its {} changed", named(then.written.differences(&now.written))));
        }
        if begun.arguments != arguments {
            let names = named(begun.arguments.differences(&arguments));
            differences.push(format!("its variables now give another {names}"));
        }
        for Source { path, digest } in &past.sources {
            if self.sources.of(path.clone()).is_some_and(|now| now.digest != *digest) {
                differences.push(format!("{} was edited", path.display()));
            }
        }
        let sentence = |difference| {
            format!("{} already ran, and {difference}; it will not run again", now.cited())
        };
        differences.into_iter().map(sentence).map(Change).collect()
    }

    /// A host replays all that it did before it does anything new. If some is left over, the
    /// playbook is not the one that ran. `order` is that of a step that is known.
    pub(super) fn missed(&self, order: Option<usize>, subject: &Subject) -> Vec<Change> {
        let Some(history) = &self.history else { return Vec::new() };
        let History { ahead, tasks, .. } = &*history.lock();
        let Some(ahead) = ahead.get(&subject.host.map(Into::into)) else { return Vec::new() };
        // The items of a loop that come after a failed one are still ahead, and rightly so.
        let earlier = ahead.range(..order.unwrap_or(usize::MAX)).map(|(_, task)| task);
        let mut missed: Vec<_> = earlier.filter(|task| **task != subject.task).collect();
        missed.dedup();
        if missed.is_empty() {
            return Vec::new();
        }
        let now = (subject.about)();
        let mut missed = missed.into_iter().filter_map(|task| tasks.get(task));
        let is_this_one = |then: &&TaskNote| {
            then.file == now.file
                && then.written != now.written
                && (then.line == now.line || (then.title == now.title && then.written.has("name")))
        };
        let sentence = match missed.clone().find(is_this_one) {
            Some(then) => Some(format!(
                "{} already ran, and its {} changed; it will run as it is now written",
                now.cited(),
                named(then.written.differences(&now.written))
            )),
            None if self.looked_again.load(Ordering::Relaxed) => None,
            None => missed.next().map(|then| {
                format!(
                    "{} already ran, but the playbook no longer leads to it as it did; tasks that \
                     are new, moved or edited will run",
                    then.cited()
                )
            }),
        };
        sentence.into_iter().map(Change).collect()
    }
}

fn named(names: Vec<&str>) -> String {
    let spoken = |name| if name == crate::key_value::FREE_FORM { "command" } else { name };
    format!("'{}'", names.into_iter().map(spoken).collect::<Vec<_>>().join("', '"))
}

/// Size, and the second and nanosecond of the last change.
type Version = [i64; 3];

#[derive(Default)]
pub struct SourceDigests(Mutex<HashMap<PathBuf, (Version, Key)>>);

impl SourceDigests {
    /// `None` for a folder, or a file that is gone.
    pub fn of(&self, path: PathBuf) -> Option<Source> {
        path.to_str()?;
        let file = fs::metadata(&path).ok().filter(fs::Metadata::is_file)?;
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
