//! The cluster's API, through the node's own kubectl.

mod kubectl;
pub mod objects;
mod probe;

pub use kubectl::{ADMIN_CONFIG, Kubectl, MANAGER, is_transient};
pub use probe::{probe, readiness_trouble};
