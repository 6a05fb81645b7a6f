//! Variables: layers in Ansible's order of precedence, shared between hosts and resolved lazily.

mod fact_cache;
mod layer;

pub use fact_cache::FactCache;
pub use layer::Layer;
