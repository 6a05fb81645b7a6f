//! One host's variables from the inventory, weakest first.

use std::net::IpAddr;
use std::sync::Arc;

use super::vars_folder::{Owner, VarsFolder};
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
            match (whose, source) {
                ("all" | "groups", "inventory") => {
                    layers.extend(groups.iter().map(|&it| self.graph.groups[it].variables.clone()));
                }
                ("all" | "groups", "plugins_inventory") => {
                    layers.extend(self.group_files(self.inventory_folders, groups)?);
                }
                ("all" | "groups", "plugins_play") => {
                    layers.extend(self.group_files(self.playbook_folders, groups)?);
                }
                _ => diagnostic::warn(Diagnostic::new(format!(
                    "ignoring the unknown entry '{step}' of the precedence setting"
                ))),
            }
        }
        layers.push(Arc::new(self.own(host, &groups)));
        for folder in self.inventory_folders.iter().chain(self.playbook_folders) {
            layers.push(folder.variables(Owner::Host, host)?);
        }
        layers.retain(|layer| !layer.is_empty());
        Ok(layers)
    }

    fn group_files(
        &self,
        folders: &[Arc<VarsFolder>],
        groups: &[GroupId],
    ) -> Result<Vec<Arc<Layer>>> {
        let names = || groups.iter().map(|&group| self.graph.group_name(group));
        folders.iter().flat_map(|it| names().map(|name| it.variables(Owner::Group, name))).collect()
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

fn implicit_localhost() -> Layer {
    let mut layer = Layer::default();
    if let Some(python) = paths::controller_python() {
        layer.set("ansible_python_interpreter", python.into(), None);
    }
    layer.set("ansible_connection", Text::trusted("local").into(), None);
    layer
}
