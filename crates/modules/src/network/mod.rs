//! Reaching other machines from a node.

pub mod get_url;
pub mod git;
pub mod known_hosts;
pub mod synchronize;
pub mod uri;
pub mod wait_for;
