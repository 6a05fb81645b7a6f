//! The cluster's API, through the node's own kubectl.

mod kubectl;
pub mod objects;

pub use kubectl::{ADMIN_CONFIG, Kubectl, MANAGER, is_transient};
