//! The YAML or JSON inventory: groups with `hosts`, `vars` and `children`.

use super::add_hosts;
use crate::diagnostic::{self, Diagnostic, Result};
use crate::hosts::address;
use crate::hosts::graph::{Graph, GroupId};
use crate::loader::Layer;
use crate::value::{Text, Value};
use crate::yaml::{Kind, Node};

const SECTIONS: [&str; 3] = ["hosts", "vars", "children"];

pub fn read(document: &Node, graph: &mut Graph) -> Result<()> {
    if let Some(plugin) = super::plugin_name(document) {
        let message = format!("this file configures the plugin '{plugin}', which is not enabled");
        return Err(Diagnostic::new(message).hint("a plugin's file name ends in .yml"));
    }
    for (name, body) in entries(document, "an inventory")? {
        group(name, body, graph)?;
    }
    Ok(())
}

fn group(name: &Node, body: &Node, graph: &mut Graph) -> Result<Option<GroupId>> {
    let title = name_of(name, "group")?;
    let Ok(sections) = entries(body, "a group") else {
        let message = format!("Skipping '{title}' as this is not a valid group definition");
        diagnostic::warn(Diagnostic::new(message).at(&name.position));
        return Ok(None);
    };
    let id = graph.declare_group(&title, &name.position);
    for (key, section) in sections {
        let key_name = key.to_value().to_string();
        let what = format!("'{key_name}' of the group '{title}'");
        match key_name.as_str() {
            "vars" => graph.set_group_variables(id, Layer::from_node(section)?)?,
            "children" => {
                for (child, body) in members(section, &what)? {
                    if let Some(added) = group(&child, &body, graph)? {
                        graph.add_child(id, added).map_err(|error| error.at(&child.position))?;
                    }
                }
            }
            "hosts" => {
                for (host, variables) in members(section, &what)? {
                    let (names, port) = address::expand(&name_of(&host, "host")?)
                        .map_err(|error| error.at(&host.position))?;
                    let variables = if variables.is_empty() {
                        Layer::default()
                    } else {
                        Layer::from_node(&variables)?
                    };
                    add_hosts(graph, &names, port, id, &variables, &host.position)?;
                }
            }
            _ => diagnostic::warn(
                Diagnostic::new(format!("Skipping unexpected key ({key_name}) in group ({title})"))
                    .at(&key.position)
                    .hint("a group has only hosts, vars and children")
                    .suggest(&key_name, SECTIONS),
            ),
        }
    }
    Ok(Some(id))
}

pub fn entries<'a>(node: &'a Node, what: &str) -> Result<&'a [(Node, Node)]> {
    match &node.kind {
        Kind::Mapping(entries) => Ok(entries),
        Kind::Scalar(Value::Null) => Ok(&[]),
        _ => {
            let message = format!("{what} must be a mapping, not {}", node.to_value().kind());
            Err(Diagnostic::new(message).at(&node.position).hint("write each entry as 'name:'"))
        }
    }
}

/// A lone name stands for a mapping of that one name.
fn members(section: &Node, what: &str) -> Result<Vec<(Node, Node)>> {
    if section.scalar().and_then(Value::as_str).is_some() {
        let nothing = Node { position: section.position.clone(), kind: Kind::Scalar(Value::Null) };
        return Ok(vec![(section.clone(), nothing)]);
    }
    entries(section, what).map(<[_]>::to_vec)
}

pub fn name_of(node: &Node, what: &str) -> Result<Text> {
    let value = node.to_value();
    value.as_text().filter(|name| !name.is_empty()).cloned().ok_or_else(|| {
        Diagnostic::new(format!("a {what}'s name must be text, but this is {}", value.kind()))
            .at(&node.position)
            .hint("put it in quotes")
    })
}
