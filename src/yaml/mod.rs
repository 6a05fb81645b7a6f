//! YAML 1.1 as PyYAML reads and writes it, with positions. The agent has only [`documents_as_json`].

mod data;
#[cfg(feature = "controller")]
mod emit;
mod events;
#[cfg(feature = "controller")]
mod json;
#[cfg(feature = "controller")]
mod node;
#[cfg(feature = "controller")]
mod read;
mod scalar;
#[cfg(all(test, feature = "controller"))]
mod tests;

pub use data::documents_as_json;
#[cfg(feature = "controller")]
pub use {
    emit::{YamlStyle, emit},
    json::{node as authored_node, parse as parse_json, with_wrappers as with_json_wrappers},
    node::{Kind, Node, parse, parse_data, parse_with},
    read::DuplicateKeys,
};
