//! What runs on the node, one file per module. A module is its parameter struct: it plans from what
//! it observes, and the runner applies the plan unless the task is in check mode.

mod facts;
mod framework;
mod ping;

pub use framework::*;

const BUILTIN: &str = "ansible.builtin";

/// Every native module, in alphabetical order within its collection.
static REGISTRY: &[Entry] =
    &[Entry::of::<ping::Ping>(BUILTIN, "ping"), Entry::of::<facts::Setup>(BUILTIN, "setup")];

/// Finds a module by its short name.
pub fn find(name: &str) -> Option<&'static Entry> {
    REGISTRY.iter().find(|entry| entry.name == name)
}

pub fn all() -> &'static [Entry] {
    REGISTRY
}
