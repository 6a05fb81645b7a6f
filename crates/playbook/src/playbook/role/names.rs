//! The magic variables that list a play's roles.

use std::sync::Arc;

use indexmap::IndexSet;

use super::Role;
use crate::value::{Items, Map, Text, Value};
use crate::vars::Layer;

#[derive(Default)]
pub struct RoleNames {
    /// One for each use of a role.
    uses: Arc<Items>,
    used: IndexSet<Text>,
    dependencies: IndexSet<Text>,
    /// All names, and those of dependencies. Made again when there is a new one.
    lists: Option<[Value; 2]>,
}

impl RoleNames {
    pub fn add(&mut self, role: &Role) {
        let known = self.used.len() + self.dependencies.len();
        self.uses = self.uses.between(&[], &[role.full_name.clone().into()]).into();
        self.used.insert(role.full_name.clone());
        self.dependencies.extend(role.dependencies.names.iter().cloned());
        if self.used.len() + self.dependencies.len() > known {
            self.lists = None;
        }
    }

    pub fn layer(&mut self) -> Arc<Layer> {
        let [all, dependencies] = self.lists.get_or_insert_with(|| {
            [self.dependencies.union(&self.used).collect(), self.dependencies.iter().collect()]
        });
        let uses = Value::List(self.uses.clone());
        let names = Map::new()
            .with("ansible_role_names", &*all)
            .with("ansible_dependent_role_names", &*dependencies)
            .with("ansible_play_role_names", &uses)
            .with("role_names", uses);
        Arc::new(Layer::from_map(&names, None))
    }
}
