//! From the name that a task uses to the code that runs it.

use std::sync::Arc;

use super::Project;
use super::collection::split_qualified;
use crate::action::{Action, Catalog};
use crate::bridge::{ActionPlugin, ForeignModule};
use crate::diagnostic::{Diagnostic, Reason};
use crate::module::Traits;
use crate::value::{Position, Text};

/// Ansible reaches every module that was once its own through these, and through no prefix.
const CORE_COLLECTIONS: [&str; 2] = ["ansible.builtin", "ansible.legacy"];

#[derive(Clone)]
pub struct Resolved {
    /// Without its collection, if it is native.
    pub name: Text,
    /// The traits of the native task with this name.
    pub traits: &'static Traits,
    pub implementation: Implementation,
}

#[derive(Clone)]
pub enum Implementation {
    Action(&'static Action),
    Module,
    /// A module that is not native.
    Bridged(Arc<ForeignModule>),
    /// An action plugin, in Python.
    Plugin(Arc<ActionPlugin>),
    /// The name is plausible, but nothing here can run it. The task fails if it is reached.
    Unavailable(Diagnostic),
}

/// The name without `ansible.builtin.` or `ansible.legacy.`.
pub fn core_name(name: &str) -> &str {
    match split_qualified(name) {
        Some((collection, short)) if CORE_COLLECTIONS.contains(&collection) => short,
        _ => name,
    }
}

impl Resolved {
    pub fn is_native(&self) -> bool {
        matches!(self.implementation, Implementation::Action(_) | Implementation::Module)
    }

    pub fn is_bridged(&self) -> bool {
        matches!(self.implementation, Implementation::Bridged(_) | Implementation::Plugin(_))
    }

    /// With its collection, where it has one.
    pub fn full_name(&self, catalog: &Catalog) -> String {
        let home = match self.implementation {
            Implementation::Action(action) => Some(action.collection),
            Implementation::Module => catalog.modules.find(&self.name).map(|it| it.collection),
            _ => None,
        };
        home.map_or_else(|| self.name.to_string(), |home| format!("{home}.{}", self.name))
    }

    /// Whether the task runs as if this argument were not there.
    pub fn ignores(&self, catalog: &Catalog, name: &str) -> bool {
        (self.traits.ignores)(name)
            && self.is_native()
            && catalog.signature(&self.name).is_some_and(|it| !it.accepts(name))
    }

    /// Whether a key of `module_defaults` means this module.
    pub fn is_named(&self, catalog: &Catalog, written: &str) -> bool {
        let same = |other: &str| other == &*self.name || self.traits.defaults_of == Some(other);
        // The `collections` keyword lets a task and its defaults spell one module differently.
        let is_bridged = self.is_bridged();
        same(written)
            || is_bridged && split_qualified(&self.name).is_some_and(|(_, short)| short == written)
            || native(catalog, written).is_some_and(|other| same(&other.name))
    }
}

impl Project {
    /// `None` if the name can be no module at all.
    pub fn resolve(
        &self,
        name: &str,
        collections: &[String],
        position: &Position,
    ) -> Option<Resolved> {
        let foreign = |name: &str, implementation| Resolved {
            name: Text::trusted(name),
            traits: self.catalog.traits(name),
            implementation,
        };
        let installed = |name: &str| {
            native(self.catalog, name)
                .or_else(|| Some(foreign(name, self.in_collection(name, position)?)))
        };
        let short = core_name(name);
        let collections_meant: Vec<_> = match split_qualified(name) {
            Some((collection, _)) => vec![collection],
            None => collections.iter().map(String::as_str).collect(),
        };
        let mut others = collections_meant.into_iter().filter(|it| !CORE_COLLECTIONS.contains(it));
        let in_other = |collection| match split_qualified(name) {
            Some(_) => installed(name),
            None => installed(&format!("{collection}.{name}")),
        };
        let sites_own = || {
            if name.starts_with("ansible.builtin.") {
                return None;
            }
            Some(foreign(short, self.sites_own(short, position)?))
        };
        if let Some(resolved) = others
            .clone()
            .find_map(in_other)
            .or_else(sites_own)
            .or_else(|| native(self.catalog, name))
        {
            return Some(resolved);
        }
        let missing = others.find(|collection| self.collection_folder(collection).is_none());
        // A missing collection explains a qualified name without the cost of starting Python.
        let must_ask = missing.is_none() || split_qualified(name).is_none();
        let found = if must_ask { self.ask_ansible(name, collections, position) } else { None };
        let implementation = found.or_else(|| {
            let message = format!(
                "the module '{name}' needs the collection {}, which is not installed",
                missing?
            );
            let error =
                Diagnostic { hint: self.how_to_install(missing?), ..Diagnostic::new(message) };
            Some(Implementation::Unavailable(error.because(Reason::MissingCollection).at(position)))
        })?;
        Some(foreign(short, implementation))
    }
}

fn native(catalog: &Catalog, name: &str) -> Option<Resolved> {
    let (collection, short) = split_qualified(name).unwrap_or((CORE_COLLECTIONS[0], name));
    let (home, implementation) = match catalog.action(short) {
        Some(action) => (action.collection, Implementation::Action(action)),
        None => (catalog.modules.find(short)?.collection, Implementation::Module),
    };
    if home != collection && !CORE_COLLECTIONS.contains(&collection) {
        return None;
    }
    Some(Resolved { name: Text::trusted(short), traits: catalog.traits(short), implementation })
}
