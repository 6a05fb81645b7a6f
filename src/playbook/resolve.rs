//! From the name that a task uses to the code that runs it.

use std::path::PathBuf;

use super::Project;
use super::collection::split_qualified;
use crate::action::{self, Action};
use crate::diagnostic::Diagnostic;
use crate::module;
use crate::value::{Position, Text};

/// Ansible reaches every module that was once its own through these, and through no prefix.
const CORE_COLLECTIONS: [&str; 2] = ["ansible.builtin", "ansible.legacy"];

#[derive(Clone)]
pub struct Resolved {
    /// Without its collection, if it is native.
    pub name: Text,
    pub implementation: Implementation,
}

#[derive(Clone)]
pub enum Implementation {
    Action(&'static Action),
    Module,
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
    /// Whether a key of `module_defaults` means this module.
    pub fn is_named(&self, written: &str) -> bool {
        let same = |other: &str| {
            matches!((other, &*self.name), ("setup", "gather_facts")) || other == &*self.name
        };
        same(written) || native(written).is_some_and(|other| same(&other.name))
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
        let unavailable = |message: String| Resolved {
            name: Text::trusted(name),
            implementation: Implementation::Unavailable(Diagnostic::new(message).at(position)),
        };
        if !name.starts_with("ansible.builtin.")
            && let Some(path) = self.site_module(core_name(name))
        {
            let path = path.display();
            return Some(unavailable(format!("muster cannot run the site's own module {path}")));
        }
        if let Some(resolved) = native(name) {
            return Some(resolved);
        }
        let collection = match split_qualified(name) {
            Some((collection, _)) => collection,
            None => collections.iter().find(|name| !CORE_COLLECTIONS.contains(&name.as_str()))?,
        };
        if CORE_COLLECTIONS.contains(&collection) {
            return None;
        }
        Some(unavailable(match self.collection_folder(collection) {
            Some(_) => format!("muster has no native version of the module '{name}'"),
            None => format!(
                "the module '{name}' needs the collection {collection}, which is not installed"
            ),
        }))
    }

    fn site_module(&self, name: &str) -> Option<PathBuf> {
        let beside: Vec<_> =
            self.plugin_roots.lock().iter().map(|root| root.join("library")).collect();
        let folders =
            beside.iter().chain(&self.variables.config.library).filter(|folder| folder.is_dir());
        folders
            .flat_map(|folder| [folder.join(format!("{name}.py")), folder.join(name)])
            .find(|path| path.is_file())
    }
}

pub fn native_names() -> impl Iterator<Item = &'static str> {
    let actions = action::all().iter().map(|action| action.name);
    actions.chain(module::all().iter().map(|entry| entry.name))
}

fn native(name: &str) -> Option<Resolved> {
    let (collection, short) = split_qualified(name).unwrap_or((CORE_COLLECTIONS[0], name));
    let (home, implementation) = match action::find(short) {
        Some(action) => (action.collection, Implementation::Action(action)),
        None => (module::find(short)?.collection, Implementation::Module),
    };
    (home == collection || CORE_COLLECTIONS.contains(&collection))
        .then(|| Resolved { name: Text::trusted(short), implementation })
}
