//! Looking at a node and at the cluster. Nothing here changes either, or judges.

mod cluster;
mod dns;
mod host;
pub mod kubelet;
mod text;

pub use cluster::{Cluster, Configuration, Cordon, Member, system_pods};
pub use dns::Dns;
#[cfg(test)]
pub use host::Program;
pub use host::{COMPONENTS, Host, Membership, PROGRAMS, local_api_address};
