//! The cluster's API, through the node's own kubectl.

mod backend;
mod error;
mod kubectl;
pub mod objects;
mod probe;

pub use backend::{Backend, Request};
pub use error::{Error, Reason};
pub use kubectl::Kubectl;
pub use probe::{connection_trouble, probe, readiness_trouble};

pub const ADMIN_CONFIG: &str = "/etc/kubernetes/admin.conf";
/// The name under which the API server records the fields that we set.
pub const MANAGER: &str = "muster";
