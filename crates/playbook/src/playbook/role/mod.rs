//! A role: one use of it, with its variables and dependencies.

mod find;
mod folder;
mod names;
mod options;
mod read;

use std::path::PathBuf;
use std::sync::Arc;

use indexmap::IndexSet;
use sha1::{Digest, Sha1};

pub use names::RoleNames;
pub use options::RoleOptions;

use super::keywords::Keywords;
use crate::value::{Position, Text};
use crate::vars::{Layer, Layers};
use crate::yaml::Node;

/// One use of a role, with the parameters and keywords that it was given.
pub struct Role {
    pub name: Text,
    /// With the collection's name, if it is in one.
    pub full_name: Text,
    pub collection: Option<Text>,
    pub path: PathBuf,
    /// If two uses of a role have the same identity, only the first runs, unless the role allows
    /// duplicates.
    pub identity: Text,
    pub allow_duplicates: bool,
    pub dependencies: Arc<Dependencies>,
    pub keywords: Keywords,
    /// Where short names in its tasks are looked for.
    pub collections: Vec<String>,
    pub defaults: Arc<Layer>,
    pub vars: Arc<Layer>,
    /// The `vars` keyword of the entry that names the role.
    pub entry_vars: Arc<Layer>,
    pub params: Arc<Layer>,
    pub(super) validation: Option<Node>,
    pub(super) tasks: Option<PathBuf>,
    pub(super) handlers: Option<PathBuf>,
}

/// What a role depends on, which all its uses share.
#[derive(Default)]
pub struct Dependencies {
    pub direct: Vec<Arc<Role>>,
    /// How many roles that makes, with each counted as often as it is mentioned.
    pub copies: usize,
    /// Of all dependencies, direct or not, as are the layers.
    pub names: IndexSet<Text>,
    pub defaults: Layers,
    pub vars: Layers,
}

impl Dependencies {
    fn add(&mut self, role: Arc<Role>) {
        self.names.extend(role.dependencies.names.iter().chain([&role.full_name]).cloned());
        role.export(&mut self.defaults, &mut self.vars);
        self.copies = self.copies.saturating_add(role.dependencies.copies).saturating_add(1);
        self.direct.push(role);
    }
}

/// How a role was asked for.
pub(super) struct Request {
    pub name: String,
    pub position: Position,
    pub keywords: Keywords,
    pub vars: Arc<Layer>,
    pub params: Arc<Layer>,
    /// `None` under `roles` and `dependencies`.
    pub options: Option<RoleOptions>,
}

impl Role {
    pub fn uuid(&self) -> Text {
        let digits = hex::encode(Sha1::digest(self.identity.as_bytes()));
        let groups = [0..8, 8..12, 12..16, 16..20, 20..32].map(|range| &digits[range]);
        Text::trusted(groups.join("-"))
    }

    /// The defaults and the variables that others see when the role is public.
    pub fn export(&self, defaults: &mut Layers, vars: &mut Layers) {
        raise(defaults, self.dependencies.defaults.iter().chain([&self.defaults]));
        raise(vars, self.dependencies.vars.iter().chain([&self.vars]));
    }
}

/// Puts layers on top; one that is already there moves up, so that no stack holds it twice.
fn raise<'a>(stack: &mut Layers, layers: impl Iterator<Item = &'a Arc<Layer>>) {
    for layer in layers.filter(|layer| !layer.is_empty()) {
        stack.retain(|known| !Arc::ptr_eq(known, layer));
        stack.push(layer.clone());
    }
}
