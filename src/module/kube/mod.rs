//! The modules behind the cluster playbooks. `observe` looks, `rules` judge without touching
//! anything, and each module in `steps` and `system` decides from what it finds at that moment.

mod api;
mod kubeadm;
mod observe;
mod program;
mod rules;
mod runtime;
pub mod steps;
pub mod system;
mod version;
