//! Finds the modules and action plugins that are not native: the site's own, a collection's, or ansible-core's.

use std::path::{Path, PathBuf};

use super::collection::split_qualified;
use super::{Implementation, Project};
use crate::bridge::Installed;
use crate::diagnostic::{Diagnostic, Reason};
use crate::value::Position;

/// ansible-core's modules that have no native version. They are no misspelling, even without it.
const CORE_ONLY: [&str; 4] = ["expect", "mount_facts", "subversion", "sysvinit"];

impl Project {
    /// What the site's `library` and `action_plugins` make of a short name.
    pub(super) fn sites_own(&self, name: &str, position: &Position) -> Option<Implementation> {
        if let Some(plugin) = self.bridge().site_action(name) {
            return Some(self.plugin(name, plugin, &[], position));
        }
        let file = self.bridge().site_module(name)?;
        if self.catalog.action(name).is_some() {
            let message = format!(
                "{} cannot replace '{name}', which starts on the controller",
                file.display()
            );
            let error = Diagnostic::new(message)
                .hint(format!("rename it, or write ansible.builtin.{name}"));
            return Some(Implementation::Unavailable(
                error.because(Reason::UnsupportedTask).at(position),
            ));
        }
        Some(self.bridged(name, file, position))
    }

    /// What an installed collection has under this qualified name, judged by its files alone.
    pub(super) fn in_collection(&self, name: &str, position: &Position) -> Option<Implementation> {
        let (collection, short) = split_qualified(name)?;
        let plugins = self.collection_folder(collection)?.join("plugins");
        let file = |kind: &str| {
            let stem = plugins.join(kind).join(short.replace('.', "/"));
            [stem.with_extension("py"), stem].into_iter().find(|path| Path::is_file(path))
        };
        match file("action") {
            Some(plugin) => Some(self.plugin(name, plugin, &[], position)),
            None if self.routes_to_action(collection, short) => {
                self.ask_ansible(name, &[], position)
            }
            None => Some(self.bridged(name, file("modules")?, position)),
        }
    }

    /// Whether the collection's `runtime.yml` gives this module an action plugin of another name.
    fn routes_to_action(&self, collection: &str, module: &str) -> bool {
        let file = self.collection_folder(collection).map(|it| it.join("meta/runtime.yml"));
        let runtime = file.and_then(|file| self.variables.loader.yaml(&file).ok());
        let Some(routing) = runtime.as_ref().and_then(|it| it.get("plugin_routing")) else {
            return false;
        };
        let entry = |kind, field| routing.get(kind)?.get(module)?.get(field);
        entry("action", "redirect").or_else(|| entry("modules", "action_plugin")).is_some()
    }

    /// The last resort, since it starts Python. `None` if the name is likelier a mistake.
    pub(super) fn ask_ansible(
        &self,
        name: &str,
        collections: &[String],
        position: &Position,
    ) -> Option<Implementation> {
        let short = super::resolve::core_name(name);
        match self.bridge().find_installed(name, collections) {
            Ok(found) => found.map(|found| match found {
                Installed::Module(name, file) => self.bridged(&name, file, position),
                Installed::Action(name, file) => self.plugin(&name, file, collections, position),
            }),
            Err(error) if CORE_ONLY.contains(&short) || short.contains('.') => {
                Some(Implementation::Unavailable(error.at(position)))
            }
            Err(_) => None,
        }
    }

    fn plugin(
        &self,
        name: &str,
        file: PathBuf,
        collections: &[String],
        position: &Position,
    ) -> Implementation {
        Implementation::Plugin(self.bridge().action(name, file, collections, position))
    }

    fn bridged(&self, name: &str, file: PathBuf, position: &Position) -> Implementation {
        match self.bridge().module(name, file, position) {
            Ok(module) => Implementation::Bridged(module),
            Err(error) => Implementation::Unavailable(error.at(position)),
        }
    }
}
