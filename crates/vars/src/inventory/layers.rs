//! One host's variables from the inventory, weakest first.

use std::net::IpAddr;
use std::sync::Arc;

use super::vars_folder::VarsFolder;
use crate::bridge::{Entity, Stage};
use crate::config::{Config, paths};
use crate::diagnostic::{self, Diagnostic, Result};
use crate::hosts::graph::{ALL, Graph, GroupId};
use crate::loader::Layer;
use crate::value::Text;

pub struct Stack<'a> {
    pub graph: &'a Graph,
    pub config: &'a Config,
    pub inventory_folders: &'a [Arc<VarsFolder>],
    pub playbook_folders: &'a [Arc<VarsFolder>],
}

impl Stack<'_> {
    pub fn layers(&self, host: &Text) -> Result<Vec<Arc<Layer>>> {
        let groups = self.graph.groups_of(host);
        let mut layers = Vec::new();
        for step in self.config.settings.list("VARIABLE_PRECEDENCE") {
            let (whose, source) = step.split_once('_').unwrap_or_default();
            let groups = if whose == "all" { &[ALL][..] } else { &groups };
            let entities = || Vec::from_iter(groups.iter().map(|&it| group_entity(self.graph, it)));
            match (whose, source) {
                ("all" | "groups", "inventory") => {
                    for &group in groups {
                        layers.push(self.graph.groups[group].variables.clone());
                        let entity = [group_entity(self.graph, group)];
                        layers.extend(beside(self.inventory_folders, Stage::Inventory, &entity)?);
                    }
                }
                ("all" | "groups", "plugins_inventory") => {
                    layers.extend(beside(self.inventory_folders, Stage::Task, &entities())?);
                }
                ("all" | "groups", "plugins_play") => {
                    layers.extend(beside(self.playbook_folders, Stage::Task, &entities())?);
                }
                _ => diagnostic::warn(Diagnostic::new(format!(
                    "ignoring the unknown entry '{step}' of the precedence setting"
                ))),
            }
        }
        layers.push(Arc::new(self.own(host, &groups)));
        let entity = [host_entity(self.graph, host, &groups)];
        layers.extend(beside(self.inventory_folders, Stage::Inventory, &entity)?);
        for folders in [self.inventory_folders, self.playbook_folders] {
            layers.extend(beside(folders, Stage::Task, &entity)?);
        }
        layers.retain(|layer| !layer.is_empty());
        Ok(layers)
    }

    /// What the sources say of the host itself, and the variables that name it.
    fn own(&self, host: &Text, groups: &[GroupId]) -> Layer {
        let mut layer = match self.graph.hosts.get(host).filter(|host| !host.implicit) {
            Some(listed) => listed.variables.clone(),
            None if self.graph.resolve(host).is_some() => implicit_localhost(),
            None => Layer::default(),
        };
        let short = match host.split_once('.') {
            Some((short, _)) if host.parse::<IpAddr>().is_err() => host.derived(short),
            _ => host.clone(),
        };
        let mut names: Vec<_> = groups.iter().map(|&group| self.graph.group_name(group)).collect();
        names.sort_by_key(|name| name.as_str());
        layer.set("inventory_hostname", host.into(), None);
        layer.set("inventory_hostname_short", short.into(), None);
        layer.set("group_names", names.into(), None);
        layer
    }
}

pub fn beside(
    folders: &[Arc<VarsFolder>],
    stage: Stage,
    entities: &[Entity],
) -> Result<Vec<Arc<Layer>>> {
    let mut layers = Vec::new();
    for folder in folders {
        layers.extend(folder.variables(stage, entities)?);
    }
    Ok(layers)
}

pub fn group_entity(graph: &Graph, group: GroupId) -> Entity<'_> {
    let variables = Some(&*graph.groups[group].variables);
    Entity { name: graph.group_name(group), groups: None, variables }
}

pub fn host_entity<'a>(graph: &'a Graph, name: &'a Text, groups: &[GroupId]) -> Entity<'a> {
    let groups = groups.iter().chain([&ALL]).map(|&group| graph.group_name(group)).collect();
    Entity { name, groups: Some(groups), variables: graph.hosts.get(name).map(|it| &it.variables) }
}

fn implicit_localhost() -> Layer {
    let mut layer = Layer::default();
    if let Some(python) = paths::controller_python() {
        layer.set("ansible_python_interpreter", python.into(), None);
    }
    layer.set("ansible_connection", Text::trusted("local").into(), None);
    layer
}
