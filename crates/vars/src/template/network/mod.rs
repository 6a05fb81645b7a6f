//! The IP and MAC address filters and tests of ansible.utils.

mod address;
mod filters;
mod hardware;
mod predicates;
mod queries;

pub use filters::FILTERS;
pub use predicates::TESTS;
