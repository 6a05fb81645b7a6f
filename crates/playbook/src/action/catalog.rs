//! Finding a native task by its short name, among actions and modules alike.

use super::{ACTIONS, Action};
use crate::module::{self, Registry, Signature, Traits};

pub struct Catalog {
    /// A list for each part of muster that has any, by reference as in [`Registry`].
    pub actions: &'static [&'static &'static [Action]],
    pub modules: Registry,
}

impl Catalog {
    /// Ansible's tasks, without muster's own.
    pub const ANSIBLE: Self = Self { actions: &[&ACTIONS], modules: Registry(&[&module::MODULES]) };

    pub fn actions(&self) -> impl Iterator<Item = &'static Action> + use<> {
        self.actions.iter().flat_map(|list| **list)
    }

    pub fn action(&self, name: &str) -> Option<&'static Action> {
        self.actions().find(|action| action.name == name)
    }

    pub fn names(&self) -> impl Iterator<Item = &'static str> + use<> {
        self.actions().map(|action| action.name).chain(self.modules.all().map(|entry| entry.name))
    }

    /// The task's parameters; `None` if they are not known.
    pub fn signature(&self, name: &str) -> Option<Signature> {
        let of_action = self.action(name).and_then(|action| action.signature);
        of_action.or_else(|| Some(self.modules.find(name)?.signature))
    }

    pub fn traits(&self, name: &str) -> &'static Traits {
        let of_action = self.action(name).and_then(|action| action.traits);
        of_action.or_else(|| Some(self.modules.find(name)?.traits)).unwrap_or(&Traits::NONE)
    }
}
