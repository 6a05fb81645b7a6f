//! The modules behind the cluster playbooks. `observe` looks, `rules` judge without touching
//! anything, and each module in `steps` and `system` decides from what it finds at that moment.

#[cfg(feature = "controller")]
pub mod actions;
mod api;
#[cfg(feature = "controller")]
pub mod artifacts;
mod backup;
mod diagnosis;
mod etcd;
#[cfg(test)]
mod fake;
mod grpc;
mod kubeadm;
mod lock;
mod observe;
mod overview;
mod packages;
mod patches;
mod plan;
mod program;
pub mod registry;
mod releases;
mod renewal;
pub mod rules;
mod runtime;
mod site_edits;
mod static_pods;
pub mod steps;
pub mod system;
mod version;
