//! Every native task: Ansible's, and those of `muster.kube`. Only the two programs' entry points
//! name these; the engine and the rest are handed them, and so know nothing of Kubernetes.

use crate::module::Registry;
use crate::{kube, module};

pub const MODULES: Registry = Registry(&[module::MODULES, kube::registry::MODULES]);

#[cfg(feature = "controller")]
pub static TASKS: crate::action::Catalog = crate::action::Catalog {
    actions: &[crate::action::ACTIONS, kube::actions::ACTIONS],
    modules: MODULES,
};
