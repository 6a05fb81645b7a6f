//! Facts about the node. They are gathered on every host of every play, so they come from /proc,
//! /sys and netlink where they can, and nothing waits without a limit except the site's own scripts.

mod clock;
mod devices;
mod distribution;
mod hardware;
mod local;
mod lsb;
mod managers;
mod mounts;
mod netlink;
mod network;
mod platform;
mod probe;
mod security;
mod session;
mod settings;
mod setup;
mod subsets;
mod tree;
mod virtualization;

pub use distribution::Distribution;
pub use mounts::unescape as unescape_mount_field;
pub use session::is_chroot;
pub use setup::Setup;

use super::Node;
use crate::value::Map;
use probe::Probe;

/// The distribution, as the facts name it.
pub fn distribution(node: &Node) -> Distribution {
    Probe::new(node).distribution().clone()
}

/// The `pkg_mgr` fact.
pub fn package_manager(node: &Node) -> &'static str {
    managers::package_manager(&tree::Tree::of_node(), distribution(node).family())
}

/// The `service_mgr` fact.
pub fn service_manager(node: &Node) -> String {
    managers::service_manager(&tree::Tree::of_node(), &|name| node.find_program(name).is_some())
}

/// The facts `nodename`, `hostname`, `fqdn` and `domain` of a machine with this name.
pub fn names(node: &Node, nodename: &str) -> Map {
    platform::names(&Probe::new(node), nodename)
}

/// The value of the first line that is `key`, the separator and a value.
pub fn field<'a>(text: &'a str, key: &str, separator: char) -> Option<&'a str> {
    let mut pairs = text.lines().filter_map(|line| line.split_once(separator));
    pairs.find(|(name, _)| name.trim() == key).map(|(_, value)| value.trim())
}

fn unquoted(text: &str) -> &str {
    text.trim_matches(['"', '\'', '\\'])
}

#[cfg(test)]
fn json(facts: impl serde::Serialize) -> serde_json::Value {
    serde_json::to_value(facts).unwrap()
}
