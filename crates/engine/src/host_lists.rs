//! `ansible_play_hosts` and its like. A host that leaves changes them, so each is made only when a
//! template uses it.

use std::collections::HashMap;
use std::sync::{Arc, OnceLock};

use super::Run;
use crate::template::{Binding, Scope};
use crate::value::{Items, Text, Value};

const NAMES: [&str; 6] = [
    "ansible_play_hosts_all",
    "ansible_play_hosts",
    "ansible_failed_hosts",
    "ansible_current_hosts",
    "ansible_play_batch",
    "play_hosts",
];

/// What the lists need to know of a host of the batch.
#[derive(Clone, Copy, PartialEq)]
pub struct Standing {
    pub is_listed: bool,
    pub has_unrescued_failure: bool,
    pub is_unreachable: bool,
    /// In an earlier play.
    pub had_failed: bool,
}

/// The lists at one moment.
pub struct HostLists {
    run: Arc<Run>,
    play_hosts: Arc<Items>,
    batch: Arc<[Text]>,
    standings: Arc<Vec<Standing>>,
    made: [OnceLock<Value>; 4],
}

impl HostLists {
    pub fn new(
        run: Arc<Run>,
        play_hosts: Arc<Items>,
        batch: Arc<[Text]>,
        standings: Arc<Vec<Standing>>,
    ) -> Self {
        Self { run, play_hosts, batch, standings, made: Default::default() }
    }

    fn of_batch(&self, test: fn(&Standing) -> bool) -> Value {
        let hosts = self.batch.iter().zip(self.standings.iter());
        hosts.filter(|(_, standing)| test(standing)).map(|(name, _)| name).collect()
    }

    /// What the run knows of the hosts of other batches does not change during this one.
    fn remaining(&self) -> Value {
        let (failed, unreachable) = (self.run.failed.lock(), self.run.unreachable.lock());
        if failed.is_empty()
            && unreachable.is_empty()
            && self.standings.iter().all(|it| it.is_listed)
        {
            return Value::List(self.play_hosts.clone());
        }
        let in_batch: HashMap<_, _> = self.batch.iter().zip(self.standings.iter()).collect();
        let remains = |name: &&Text| match in_batch.get(name) {
            Some(standing) => standing.is_listed,
            None => !failed.contains(*name) && !unreachable.contains(*name),
        };
        self.play_hosts.iter().filter_map(Value::as_text).filter(remains).collect()
    }
}

impl Scope for HostLists {
    fn get(&self, name: &str) -> Option<Binding> {
        let [remaining, failed, current, batch] = &self.made;
        let is_current =
            |it: &Standing| !(it.has_unrescued_failure || it.had_failed || it.is_unreachable);
        let list = match name {
            "ansible_play_hosts_all" => &Value::List(self.play_hosts.clone()),
            "ansible_play_hosts" => remaining.get_or_init(|| self.remaining()),
            "ansible_failed_hosts" => {
                failed.get_or_init(|| self.of_batch(|it| it.has_unrescued_failure))
            }
            "ansible_current_hosts" => current.get_or_init(|| self.of_batch(is_current)),
            "ansible_play_batch" | "play_hosts" => {
                batch.get_or_init(|| self.of_batch(|it| it.is_listed))
            }
            _ => return None,
        };
        Some(Binding::Value(list.clone()))
    }

    fn names(&self) -> Vec<Text> {
        NAMES.map(Text::from).into()
    }
}
