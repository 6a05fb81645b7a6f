//! All that surrounds a task: inherited keywords, variables, its role and the way to its file.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::Role;
use super::keywords::Keywords;
use crate::value::{Map, Position, trusted_list, trusted_path};
use crate::vars::{Layer, TaskLayers};

#[derive(Clone, Default)]
pub struct Context {
    pub keywords: Keywords,
    pub layers: TaskLayers,
    /// The task's own role last, after the roles that depend on it or include it.
    pub roles: Vec<Arc<Role>>,
    /// The imports and includes that led here, outermost first.
    pub includes: Vec<Inclusion>,
    pub in_handler: bool,
}

#[derive(Clone)]
pub struct Inclusion {
    pub position: Position,
    /// The folder part of the name that was written; later names may be relative to it.
    pub folder: PathBuf,
}

impl Context {
    pub fn role(&self) -> Option<&Arc<Role>> {
        self.roles.last()
    }

    #[must_use]
    pub fn nested(&self, keywords: &Keywords, vars: &Arc<Layer>) -> Self {
        let mut inner = self.clone();
        inner.keywords.extend(keywords);
        if !vars.is_empty() {
            inner.layers.vars.push(vars.clone());
        }
        inner
    }

    #[must_use]
    pub(super) fn in_role(&self, role: &Arc<Role>) -> Self {
        let mut inner = self.clone();
        inner.keywords.extend(&role.keywords);
        inner.keywords.collections.clone_from(&role.collections);
        inner.roles.push(role.clone());

        let (chain, layers) = (&inner.roles, &mut inner.layers);
        layers.role_defaults = role.dependencies.defaults.clone();
        layers.role_defaults.extend(chain.iter().map(|role| role.defaults.clone()));
        layers.role_vars =
            chain.iter().flat_map(|role| [role.entry_vars.clone(), role.vars.clone()]).collect();
        layers.role_vars.extend_from_slice(&role.dependencies.vars);
        layers.role_vars.extend([role.vars.clone(), role.entry_vars.clone()]);
        layers.role_params = chain.iter().map(|role| role.params.clone()).collect();
        inner
    }

    /// For the tasks of an imported or included role, whose parents are the roles of this context.
    pub(in crate::playbook) fn expose_as_parent(&mut self) {
        let Some(parent) = self.role().cloned() else {
            return;
        };
        let earlier = |name: &str| {
            let found = self.layers.include_params.iter().rev().find_map(|layer| layer.get(name));
            found.and_then(|known| known.value.as_list()).unwrap_or_default().to_vec()
        };
        let mut parents = Map::new();
        for (name, own) in [
            ("ansible_parent_role_names", parent.full_name.clone().into()),
            ("ansible_parent_role_paths", trusted_path(&parent.path)),
        ] {
            parents.insert(name, [vec![own], earlier(name)].concat());
        }
        let exposed = [parent.params.clone(), Arc::new(Layer::from_map(&parents, None))];
        self.layers.include_params.extend(exposed);
    }

    /// Sets the magic variables of the tasks in `file`.
    pub(super) fn enter_file(&mut self, file: &Path, playbook_folder: &Path) {
        let mut search: Vec<&Path> = self.roles.iter().rev().map(|role| &*role.path).collect();
        let own_folder = file.parent().unwrap_or(playbook_folder);
        if !search.contains(&own_folder) {
            search.push(own_folder);
        }
        self.layers.folders = search.iter().map(|&folder| folder.to_owned()).collect();
        if !search.contains(&playbook_folder) {
            search.push(playbook_folder);
        }
        let search = trusted_list(search.iter().map(|folder| folder.to_string_lossy()));
        let mut magic = Map::new().with("ansible_search_path", search);
        if let Some(role) = self.role() {
            magic.insert("role_name", &role.name);
            magic.insert("role_path", trusted_path(&role.path));
            magic.insert("role_uuid", role.uuid());
            magic.insert("ansible_role_name", &role.full_name);
            magic.insert("ansible_collection_name", role.collection.clone());
        }
        self.layers.magic = vec![Arc::new(Layer::from_map(&magic, None))];
    }
}
