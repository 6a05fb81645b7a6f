//! Differences from the earlier invocations that need the operator's consent, and the steps that a
//! resumed run no longer comes to.

use std::collections::{BTreeMap, HashSet};
use std::path::Path;
use std::sync::atomic::Ordering;

use parking_lot::Mutex;

use super::history::{Begun, History, StepHistory, Unreached};
use super::record::{Record, TaskDescription};
use super::{Journal, StepDescription};
use crate::journal::identity::Key;

const WHAT_WILL_RUN: &str = "tasks that are new, moved or edited will run";

pub struct Change {
    /// Without the host, so that in this invocation one answer serves for all.
    pub sentence: String,
    pub host: Option<String>,
    /// What exactly differs. Consent to these holds in later invocations too.
    pub keys: Vec<Key>,
}

impl Change {
    fn sentence_key(&self) -> Key {
        Key::default().then(&self.sentence)
    }
}

impl Journal {
    pub fn has_accepted(&self, key: Key) -> bool {
        self.history.as_ref().is_some_and(|history| history.lock().accepted.contains(&key))
    }

    pub fn is_accepted(&self, change: &Change) -> bool {
        change.keys.iter().all(|key| self.has_accepted(*key))
            || self.has_accepted(change.sentence_key())
    }

    pub fn accept_key(&self, key: Key) {
        if self.history.as_ref().is_some_and(|history| history.lock().accepted.insert(key)) {
            self.append(|| Record::Accepted { change: key });
        }
    }

    pub fn accept(&self, change: &Change) {
        for key in &change.keys {
            self.accept_key(*key);
        }
        if let Some(history) = &self.history {
            history.lock().accepted.insert(change.sentence_key());
        }
    }

    /// A step with `muster_afresh` may give another result than before, so after one the run may
    /// rightly take other branches.
    pub fn may_diverge(&self) -> bool {
        self.has_unreplayed_step.load(Ordering::Relaxed)
    }

    pub(super) fn reach(&self, past: &StepHistory) {
        if let (Some(history), Some(begun)) = (&self.history, &past.begun)
            && let Some(ahead) = history.lock().ahead.get_mut(&begun.host)
        {
            ahead.remove(&past.order);
        }
    }

    /// A host replays all that it did before it does anything new. If some is left over, the
    /// playbook is not the one that ran. `order` is that of a step that is known.
    pub(super) fn missed(
        &self,
        order: Option<usize>,
        description: &StepDescription,
    ) -> Option<Change> {
        let history = self.history.as_ref()?.lock();
        let host = description.host.map(String::from);
        // The items of a loop that come after a failed one are still ahead, and rightly so.
        let earlier = history.ahead.get(&host)?.range(..order.unwrap_or(usize::MAX));
        let missed = earlier.map(|(_, it)| it).filter(|it| it.task != description.task);
        let mut notes = missed.clone().filter_map(|it| history.tasks.get(&it.task)).peekable();
        let (first, now) = (*notes.peek()?, (description.about)());
        let is_this_one = |then: &&TaskDescription| {
            then.file == now.file
                && then.written != now.written
                && (then.line == now.line || (then.title == now.title && then.written.has("name")))
        };
        let mut keys = Vec::new();
        let sentence = match notes.find(is_this_one) {
            Some(then) => {
                keys.push(description.task.then("edited"));
                let edited = named(then.written.differences(&now.written));
                format!(
                    "{} already ran, and its {edited} changed; it will run as it is now written",
                    now.cited()
                )
            }
            // A handler that was not due before may be now, whatever comes after it.
            None if description.is_handler || self.may_diverge() => return None,
            None => format!(
                "{} already ran, but the playbook no longer leads to it as it did: {} did not run \
                 before, and now comes first; {WHAT_WILL_RUN}",
                first.cited(),
                now.cited()
            ),
        };
        keys.extend(missed.map(Unreached::key));
        Some(Change { sentence, host, keys })
    }

    /// For each host, whether it began the task in an earlier invocation. `None` if no host did.
    pub fn has_begun<'a>(
        &self,
        task: Key,
        hosts: impl Iterator<Item = &'a str>,
    ) -> Option<Vec<bool>> {
        let history = self.history.as_ref()?.lock();
        let earlier = history.hosts_by_task.get(&task)?;
        Some(hosts.map(|host| earlier.contains(host)).collect())
    }

    /// The steps of this task that these hosts ran, and have not reached.
    pub fn unreached_of<'a>(&self, task: Key, hosts: impl Iterator<Item = &'a str>) -> Vec<Change> {
        let Some(history) = self.history.as_ref().map(Mutex::lock) else { return Vec::new() };
        let earlier = history.hosts_by_task.get(&task);
        let hosts = hosts.filter(|host| earlier.is_some_and(|it| it.contains(*host)));
        let ahead = hosts.filter_map(|host| history.ahead.get_key_value(&Some(host.into())));
        self.as_changes(&history, ahead, |step| step.task == task)
    }

    /// All the steps that ran and have not been reached, but those of the excused hosts.
    pub fn unreached(&self, excused: &HashSet<String>) -> Vec<Change> {
        let Some(history) = self.history.as_ref().map(Mutex::lock) else { return Vec::new() };
        let counts = |host: &Option<String>| host.as_ref().is_none_or(|it| !excused.contains(it));
        self.as_changes(&history, history.ahead.iter().filter(|(host, _)| counts(host)), |_| true)
    }

    fn as_changes<'a>(
        &self,
        history: &History,
        ahead: impl Iterator<Item = (&'a Option<String>, &'a BTreeMap<usize, Unreached>)>,
        counts: impl Fn(&Unreached) -> bool,
    ) -> Vec<Change> {
        if self.may_diverge() {
            return Vec::new();
        }
        let mut by_order = BTreeMap::new();
        for (host, steps) in ahead {
            for (order, step) in steps.iter().filter(|(_, step)| counts(step)) {
                if let Some(sentence) = history.tasks.get(&step.task).map(no_longer_reached) {
                    let keys = vec![step.key()];
                    by_order.insert(order, Change { sentence, host: host.clone(), keys });
                }
            }
        }
        by_order.into_values().collect()
    }

    /// The first step still to be replayed that keeps `writer` from safely writing `path` again: it
    /// may have used the old content, or have changed on the controller what the new is made from.
    pub fn later_dependent(&self, writer: &Begun, path: &Path) -> Option<String> {
        let (history, address) = (self.history.as_ref()?.lock(), &writer.inputs.as_ref()?.address);
        let depends = |later: &Begun| {
            later.inputs.as_ref().is_some_and(|inputs| {
                let is_notified_again = inputs.triggers.iter().any(|it| it.task == writer.task);
                let may_have_read = inputs.address == *address && inputs.effect.may_depend_on(path);
                later.task != writer.task
                    && !is_notified_again
                    && (may_have_read || inputs.reaches_controller)
            })
        };
        let begun = history.steps.values().filter_map(|it| Some((it.order, it.begun.as_ref()?)));
        let (_, first) =
            begun.filter(|(_, later)| depends(later)).min_by_key(|(order, _)| *order)?;
        history.tasks.get(&first.task).map(TaskDescription::cited)
    }
}

impl Unreached {
    fn key(&self) -> Key {
        unreached_key(self.step)
    }
}

pub(super) fn unreached_key(step: Key) -> Key {
    step.then("unreached")
}

fn no_longer_reached(task: &TaskDescription) -> String {
    let task = task.cited();
    format!("{task} already ran, but the playbook no longer leads to it as it did; {WHAT_WILL_RUN}")
}

/// Keywords or parameters, for a sentence.
pub fn named(names: Vec<&str>) -> String {
    let spoken = |name| if name == crate::loader::key_value::FREE_FORM { "command" } else { name };
    format!("'{}'", names.into_iter().map(spoken).collect::<Vec<_>>().join("', '"))
}
