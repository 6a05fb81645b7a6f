//! Inventory scripts: programs that print their hosts as JSON for `--list`.

use std::path::Path;
use std::process::{Command, Stdio};

use indexmap::IndexSet;

use super::add_hosts;
use super::tree::{entries, name_of};
use crate::diagnostic::{self, Diagnostic, Result};
use crate::hosts::graph::Graph;
use crate::loader;
use crate::loader::Layer;
use crate::value::{Position, Text};
use crate::yaml::{self, Kind, Node};

const META: &str = "_meta";

pub fn read(script: &Path, graph: &mut Graph) -> Result<()> {
    let listing = ask(Command::new(script).arg("--list"), script)?;
    let hosts = read_listing(&listing, graph)?;
    // Without `_meta.hostvars`, the script is asked about each host.
    if listing.get(META).and_then(|meta| meta.get("hostvars")).is_none() {
        for host in hosts {
            let variables = ask(Command::new(script).args(["--host", &host]), script)?;
            graph.set_host_variables(&host, &Layer::from_node(&variables)?);
        }
    }
    Ok(())
}

/// Runs a program and parses the JSON that it prints about `source`.
pub fn ask(command: &mut Command, source: &Path) -> Result<Node> {
    let position = Position::of_file(source);
    let output = command
        .stdin(Stdio::inherit())
        .output()
        .map_err(|error| loader::cannot("run", command.get_program().as_ref(), &error))?;
    let complaints = String::from_utf8_lossy(output.stderr.trim_ascii());
    if !output.status.success() {
        let message = format!("listing the hosts failed with {}: {complaints}", output.status);
        return Err(Diagnostic::new(message));
    } else if !complaints.is_empty() {
        diagnostic::warn(Diagnostic::new(complaints).at(&position));
    }
    yaml::parse_json(&loader::decode(&output.stdout, source)?, &position)
        .map_err(|error| Diagnostic::new(format!("the script did not print JSON: {error}")))
}

/// Adds the groups, hosts and variables of a `--list` answer. Returns the hosts.
pub fn read_listing(listing: &Node, graph: &mut Graph) -> Result<IndexSet<Text>> {
    let mut hosts = IndexSet::new();
    for (name, body) in entries(listing, "the script's output")? {
        let title = name_of(name, "group")?;
        if title.as_str() == META {
            continue;
        }
        let group = graph.declare_group(&title, &name.position);
        let (members, variables, children) =
            match ["hosts", "vars", "children"].map(|it| body.get(it)) {
                _ if !matches!(body.kind, Kind::Mapping(_)) => {
                    (names(Some(body), &title)?, None, vec![])
                }
                // The oldest form: a host's name and its variables.
                [None, None, None] => (vec![title], Some(body), vec![]),
                [members, variables, children] => {
                    (names(members, &title)?, variables, names(children, &title)?)
                }
            };
        let names: Vec<_> = members.iter().map(Text::to_string).collect();
        add_hosts(graph, &names, None, group, &Layer::default(), &listing.position)?;
        hosts.extend(members);
        if let Some(variables) = variables {
            graph.set_group_variables(group, Layer::from_node(variables)?)?;
        }
        for child in children {
            let child = graph.add_group(&child);
            graph.add_child(group, child)?;
        }
    }
    if let Some(variables) = listing.get(META).and_then(|meta| meta.get("hostvars")) {
        for (host, variables) in entries(variables, "_meta.hostvars")? {
            if let Some(host) = hosts.get(&name_of(host, "host")?) {
                graph.set_host_variables(host, &Layer::from_node(variables)?);
            }
        }
    }
    Ok(hosts)
}

fn names(list: Option<&Node>, group: &str) -> Result<Vec<Text>> {
    match list.map(|list| &list.kind) {
        None => Ok(Vec::new()),
        Some(Kind::Sequence(items)) => items.iter().map(|item| name_of(item, "member")).collect(),
        Some(_) => {
            Err(Diagnostic::new(format!("the members of the group '{group}' must be a list")))
        }
    }
}
