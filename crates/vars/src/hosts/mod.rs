//! Hosts and groups, and the patterns that select among them. `inventory` fills them from files.

pub mod address;
pub mod graph;
pub mod pattern;

use graph::{Graph, Naming};
use pattern::Mismatch;

use crate::diagnostic::Result;
use crate::loader::Layer;
use crate::value::{Map, Text, Value};

/// For the `inventory_hostnames` lookup: applies patterns to the `groups` variable.
pub fn select_from_groups<'a>(
    groups: &Map,
    patterns: impl IntoIterator<Item = &'a str>,
) -> Result<Vec<Text>> {
    let mut graph = Graph::new(Naming::default(), false);
    for (name, hosts) in groups.named() {
        let group = graph.add_group(&name.into());
        for host in hosts.as_list().unwrap_or_default().iter().filter_map(Value::as_text) {
            graph.add_host(host, Layer::default)?;
            graph.join(host, group);
        }
    }
    let terms: Vec<_> = patterns.into_iter().flat_map(pattern::split).collect();
    Ok(pattern::select(&graph, &terms, Mismatch::Warn)?.into_iter().collect())
}
