//! Looking at a node and at the cluster. Nothing here changes either, or judges.

pub mod address;
pub mod certificates;
mod cluster;
mod configuration;
mod dns;
pub mod document;
mod host;
pub mod host_etcd;
mod kubeconfig;
pub mod kubelet;
pub mod launch;
pub mod layout;
mod machine;
pub mod manifest;
pub mod plane;
pub mod registry;
pub mod remains;
pub mod text;
pub mod usage;

pub use cluster::{Cluster, ClusterNode, Cordon, nodes_left_out, static_pods_on};
pub use configuration::{COMPONENT_SETTINGS, Configuration};
pub use dns::Dns;
#[cfg(test)]
pub use host::Program;
pub use host::{API_SERVER, COMPONENTS, Host, Membership, PROGRAMS, local_api_address};
pub use kubeconfig::Kubeconfig;
pub use machine::{Machine, clock_skew, runc_cgroup_driver};
pub use manifest::{ETCD, Manifest};
pub use plane::{ControlPlane, Stacked};
