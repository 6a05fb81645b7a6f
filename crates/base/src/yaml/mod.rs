//! YAML 1.1 as PyYAML reads and writes it, with positions.

mod data;
mod emit;
mod events;
mod json;
mod node;
mod read;
mod scalar;
#[cfg(test)]
mod tests;

pub use data::documents_as_json;
pub use {
    emit::{YamlStyle, emit},
    json::{node as authored_node, parse as parse_json, with_wrappers as with_json_wrappers},
    node::{Kind, Node, parse, parse_data, parse_with},
    read::DuplicateKeys,
};
