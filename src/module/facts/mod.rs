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

pub use setup::Setup;

/// The value of the first line that is `key`, the separator and a value.
fn field<'a>(text: &'a str, key: &str, separator: char) -> Option<&'a str> {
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
