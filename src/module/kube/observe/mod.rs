//! Looking at a node and at the cluster. Nothing here changes either, or judges.

pub mod certificates;
mod cluster;
mod dns;
mod host;
pub mod kubelet;
pub mod launch;
mod machine;
mod manifest;
pub mod plane;
pub mod registry;
pub mod text;
pub mod usage;

pub use cluster::{Cluster, Configuration, Cordon, Member, static_pods_on};
pub use dns::Dns;
#[cfg(test)]
pub use host::Program;
pub use host::{API_SERVER, COMPONENTS, Host, Membership, PROGRAMS, local_api_address};
pub use machine::Machine;
pub use manifest::{ETCD, Manifest};
pub use plane::{Plane, Stacked};
