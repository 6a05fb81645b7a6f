//! The TOML inventory: the YAML one's groups, with `children` as a list of names.

use std::path::Path;

use crate::diagnostic::{Diagnostic, Result};
use crate::value::{Map, Position, Value};
use crate::yaml::{self, Node};

pub fn parse(text: &str, file: &Path) -> Result<Node> {
    let position = Position::of_file(file);
    let groups: Map = ::toml::from_str(text).map_err(|error| {
        let before = error.span().and_then(|span| text.get(..span.start)).unwrap_or_default();
        let line = before.matches('\n').count() as u32 + 1;
        Diagnostic::new(format!("invalid TOML: {}", error.message())).at(&position.at(line, 0))
    })?;
    let groups: Map =
        groups.iter().map(|(name, group)| (name, with_child_mapping(group))).collect();
    Ok(yaml::authored_node(&groups.into(), &position))
}

fn with_child_mapping(group: &Value) -> Value {
    let (Some(body), Some(children)) =
        (group.as_map(), group.get("children").and_then(Value::as_list))
    else {
        return group.clone();
    };
    body.clone()
        .with("children", children.iter().map(|name| (name, Value::Null)).collect::<Map>())
        .into()
}
