//! Variables: layers in Ansible's order of precedence, shared between hosts and resolved lazily.

mod layer;

pub use layer::Layer;
