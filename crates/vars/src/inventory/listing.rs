//! The inventory in the shapes that `ansible-inventory` prints.

use std::collections::HashSet;

use super::Inventory;
use super::layers::{beside, group_entity, host_entity};
use crate::bridge::{Entity, Stage};
use crate::diagnostic::{Diagnostic, Result};
use crate::hosts::graph::{ALL, GroupId, PRIORITY};
use crate::inventory::FactCache;
use crate::loader::Layer;
use crate::value::{Map, Text, Value};

/// Variables that say where a host is listed, rather than anything that the user set.
const INTERNAL: [&str; 6] = [
    "ansible_facts",
    "group_names",
    "inventory_dir",
    "inventory_file",
    "inventory_hostname",
    "inventory_hostname_short",
];

pub struct Listing<'a> {
    inventory: &'a Inventory,
    /// Each variable stays with its group, instead of being resolved for every host.
    export: bool,
    facts: Option<FactCache>,
    /// The hosts within the limit.
    shown: HashSet<Text>,
}

/// The groups and hosts whose contents a tree has already given.
#[derive(Default)]
struct Seen {
    groups: HashSet<GroupId>,
    hosts: HashSet<Text>,
}

impl<'a> Listing<'a> {
    pub fn new(inventory: &'a Inventory, export: bool) -> Result<Self> {
        let shown = inventory.select("all")?.into_iter().collect();
        Ok(Self { inventory, export, facts: FactCache::open(&inventory.context.config)?, shown })
    }

    /// What an inventory script would print.
    pub fn flat(&self) -> Result<Map> {
        let graph = &self.inventory.graph;
        let mut listing = Map::new();
        for (id, (name, group)) in graph.groups.iter().enumerate() {
            let hosts = self.own_hosts(id).map(|host| plain(host));
            let children = group.children.iter().map(|&child| plain(graph.group_name(child)));
            let body = self.body(id, hosts.collect(), children.collect())?;
            if !body.is_empty() {
                listing.insert(name, body);
            }
        }
        let mut variables = Map::new();
        for host in &self.shown {
            let own = self.host(host)?;
            if !own.is_empty() {
                variables.insert(host, own);
            }
        }
        Ok(listing.with("_meta", Map::new().with("hostvars", variables)))
    }

    /// What a YAML inventory would hold.
    pub fn tree(&self) -> Result<Map> {
        let body = self.branch(ALL, &mut Seen::default())?;
        Ok(if body.is_empty() { Map::new() } else { Map::new().with("all", body) })
    }

    fn branch(&self, group: GroupId, seen: &mut Seen) -> Result<Map> {
        let graph = &self.inventory.graph;
        let mut children = Map::new();
        for &child in &graph.groups[group].children {
            let is_new = seen.groups.insert(child);
            let body = if is_new { self.branch(child, seen)? } else { Map::new() };
            if !is_new || !body.is_empty() {
                children.insert(graph.group_name(child), body);
            }
        }
        let mut hosts = Map::new();
        for host in self.own_hosts(group) {
            let is_new = seen.hosts.insert(host.clone());
            hosts.insert(host, if is_new { self.host(host)? } else { Map::new() });
        }
        self.body(group, hosts.into(), children.into())
    }

    fn own_hosts(&self, group: GroupId) -> impl Iterator<Item = &Text> {
        let hosts = self.inventory.graph.groups[group].hosts.iter();
        hosts.filter(move |&host| group != ALL && self.shown.contains(host))
    }

    fn body(&self, group: GroupId, hosts: Value, children: Value) -> Result<Map> {
        let variables = if self.export { self.group(group)? } else { Map::new() };
        let sections = [("hosts", hosts), ("children", children), ("vars", variables.into())];
        Ok(sections.into_iter().filter(|(_, section)| section.is_truthy()).collect())
    }

    /// The lines of `--graph`.
    pub fn drawing(&self, top: &str, with_variables: bool) -> Result<Vec<String>> {
        let groups = &self.inventory.graph.groups;
        let top = groups.get_index_of(top).ok_or_else(|| {
            Diagnostic::options("Pattern must be valid group name when using --graph")
                .suggest(top, groups.keys().map(Text::as_str))
        })?;
        let mut lines = Vec::new();
        self.draw(top, 0, with_variables, &mut lines)?;
        Ok(lines)
    }

    fn draw(
        &self,
        id: GroupId,
        depth: usize,
        with_variables: bool,
        lines: &mut Vec<String>,
    ) -> Result<()> {
        let graph = &self.inventory.graph;
        lines.push(twig(depth, &format!("@{}:", graph.group_name(id))));
        for &child in &graph.groups[id].children {
            self.draw(child, depth + 1, with_variables, lines)?;
        }
        for host in graph.groups[id].hosts.iter().filter(|_| id != ALL) {
            lines.push(twig(depth + 1, host));
            if with_variables {
                lines.extend(variable_twigs(depth + 2, &self.host(host)?));
            }
        }
        if with_variables {
            lines.extend(variable_twigs(depth + 1, &self.group(id)?));
        }
        Ok(())
    }

    /// A host's variables, not rendered.
    pub fn host(&self, host: &str) -> Result<Map> {
        let inventory = self.inventory;
        if self.export {
            let own = inventory.graph.hosts.get(host).map(|host| host.variables.clone());
            let (name, groups) = (host.into(), inventory.graph.groups_of(host));
            let entity = host_entity(&inventory.graph, &name, &groups);
            return self.with_files(own.unwrap_or_default(), entity);
        }
        let facts = self.facts.as_ref().filter(|_| inventory.context.config.inject_facts_as_vars);
        let facts =
            Layer::from_map(&facts.and_then(|cache| cache.load(host)).unwrap_or_default(), None);
        let layers = inventory.host_layers(host)?.unwrap_or_default();
        let mut variables = Layer::default();
        for layer in
            layers.iter().map(|layer| &**layer).chain([&facts, &*inventory.context.extra_vars])
        {
            variables.absorb(layer, inventory.context.config.merge_mappings);
        }
        Ok(without_internal(&variables))
    }

    fn group(&self, id: GroupId) -> Result<Map> {
        let graph = &self.inventory.graph;
        let (own, priority) =
            (Layer::clone(&graph.groups[id].variables), graph.groups[id].priority);
        let mut variables = self.with_files(own, group_entity(graph, id))?;
        if priority != 1 {
            variables.insert(PRIORITY, priority);
        }
        Ok(variables)
    }

    fn with_files(&self, mut variables: Layer, entity: Entity) -> Result<Map> {
        let inventory = self.inventory;
        let entity = [entity];
        for (folders, stage) in [
            (&inventory.inventory_folders[..], Stage::Inventory),
            (&inventory.inventory_folders[..], Stage::Task),
            (inventory.playbook_folder.as_slice(), Stage::Task),
        ] {
            for layer in beside(folders, stage, &entity)? {
                variables.absorb(&layer, inventory.context.config.merge_mappings);
            }
        }
        Ok(without_internal(&variables))
    }
}

fn without_internal(variables: &Layer) -> Map {
    let mut map = variables.to_map();
    map.retain(|name, _| name.as_str().is_none_or(|name| !INTERNAL.contains(&name)));
    map
}

/// A name is never a template, so it needs no mark that says so.
fn plain(name: &str) -> Value {
    Text::trusted(name).into()
}

fn twig(depth: usize, label: &str) -> String {
    if depth == 0 { label.to_owned() } else { format!("{}--{label}", "  |".repeat(depth)) }
}

fn variable_twigs(depth: usize, variables: &Map) -> Vec<String> {
    let mut entries: Vec<_> = variables.named().collect();
    entries.sort_by_key(|&(name, _)| name);
    entries.iter().map(|(name, value)| twig(depth, &format!("{{{name} = {value}}}"))).collect()
}
