//! When each variable last changed on any host, so that what was worked out from `hostvars` can be
//! used for as long as it is true.

use std::collections::{HashMap, HashSet};
use std::sync::atomic::{AtomicU64, Ordering};

use crate::template::Stamp;
use crate::value::Text;

/// A change is to be noted after it is made, or while its lock keeps readers out.
pub struct Changes {
    now: Stamp,
    /// The latest that may have changed any variable, or the hosts.
    general: u64,
    by_name: HashMap<Text, u64>,
    vars_plugins: usize,
}

impl Changes {
    pub fn new() -> Self {
        static OWNERS: AtomicU64 = AtomicU64::new(0);
        let now = Stamp { owner: OWNERS.fetch_add(1, Ordering::Relaxed), changes: 0 };
        Self { now, general: 0, by_name: HashMap::new(), vars_plugins: 0 }
    }

    pub fn now(&self) -> Stamp {
        self.now
    }

    pub fn note_general(&mut self) {
        self.now.changes += 1;
        self.general = self.now.changes;
    }

    pub fn note<'a>(&mut self, names: impl Iterator<Item = &'a Text>) {
        self.now.changes += 1;
        self.by_name.extend(names.map(|name| (name.clone(), self.now.changes)));
    }

    /// A role may bring another.
    pub fn note_vars_plugins(&mut self, count: usize) {
        if std::mem::replace(&mut self.vars_plugins, count) != count {
            self.note_general();
        }
    }

    pub fn are_none(&self, since: Stamp, names: Option<&HashSet<Text>>) -> bool {
        let of_name = |name| self.by_name.get(name).copied().unwrap_or(0);
        let latest = match names {
            Some(names) => names.iter().map(of_name).fold(self.general, u64::max),
            None => self.now.changes,
        };
        since.owner == self.now.owner && latest <= since.changes
    }
}
