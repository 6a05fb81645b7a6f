//! Artifacts on the controller.

mod cache;
mod checksum;
mod source;

pub use cache::Cache;
pub use checksum::Sha256;
