//! What a whole run depends on, and a resume may find changed: the controller's environment, and
//! the machine at each address.

use std::collections::{HashMap, HashSet};

use super::history::InvocationNumber;
use super::record::Record;
use super::{Change, Journal};
use crate::journal::identity::{Fingerprint, Key};
use crate::template;
use crate::value::Map;

#[derive(Default)]
pub(super) struct RunEnvironment {
    /// Variables that templates have read, and that wait for the operator's consent.
    changed_variables: Vec<(String, Option<String>)>,
    machine_ids: HashMap<String, String>,
    replaced_machines: HashSet<String>,
}

impl Journal {
    /// Records what templates have read of the environment, and gives what is not as the run had
    /// it.
    pub fn environment_changes(&self) -> Vec<Change> {
        let (waiting, mut changes) = (&mut self.environment.lock().changed_variables, Vec::new());
        waiting.extend(template::take_environment_reads());
        waiting.retain(|(name, value)| {
            match self.environment_change(name, value).filter(|it| !self.is_accepted(it)) {
                Some(change) => {
                    changes.push(change);
                    true
                }
                None => {
                    self.append(|| Record::Environment {
                        name: name.clone(),
                        value: value.clone(),
                    });
                    false
                }
            }
        });
        changes
    }

    /// A variable that was missing and is now set is no change: that is how an operator mends a
    /// run.
    fn environment_change(&self, name: &str, now: &Option<String>) -> Option<Change> {
        let history = self.history.as_ref()?.lock();
        let differs = match history.environment.get(name) {
            Some(then) => then.is_some() && then != now,
            None => {
                let then = history.invocation.as_ref()?.whole_environment.as_ref()?;
                let now = Fingerprint::of(&Map::from_iter(now.as_ref().map(|value| (name, value))));
                then.has(name) && then.differences(&now).contains(&name)
            }
        };
        let state = if now.is_some() { "has another value" } else { "is not set" };
        if !differs {
            return None;
        }
        Some(Change {
            sentence: format!(
                "the playbook reads the environment variable {name}, which the run began with \
                 and which now {state}"
            ),
            host: None,
            keys: vec![Key::default().then(name).then_value(&now.clone().into())],
        })
    }

    /// Notes the id that a machine gave. True if the finished steps ran on another; with
    /// `is_same_machine`, the operator has said that they did not.
    pub fn is_replacement(&self, machine: &str, id: &str, is_same_machine: bool) -> bool {
        let known = &mut *self.environment.lock();
        if !id.is_empty() && known.machine_ids.get(machine).is_none_or(|seen| seen != id) {
            known.machine_ids.insert(machine.into(), id.into());
            // Only the first id of an invocation is compared: a playbook may itself renew it.
            let earlier =
                self.history.as_ref().and_then(|it| it.lock().machine_ids.remove(machine));
            let is_replacement = !is_same_machine && earlier.is_some_and(|earlier| earlier != id);
            if is_replacement {
                known.replaced_machines.insert(machine.into());
            }
            self.append(|| Record::Machine {
                machine: machine.into(),
                id: id.into(),
                is_replacement,
            });
        }
        known.replaced_machines.contains(machine)
    }

    /// The earlier invocation that found the machine replaced, if one did.
    pub fn replaced_in(&self, machine: &str) -> Option<InvocationNumber> {
        self.history.as_ref()?.lock().replaced_in.get(machine).copied()
    }
}
