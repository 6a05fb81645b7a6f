//! The `constructed` plugin: variables and groups computed from what earlier sources said.

use std::sync::Arc;

use super::tree::{entries, name_of};
use crate::diagnostic::{Diagnostic, Result};
use crate::hosts::graph::{Graph, valid_group_name};
use crate::inventory::layers::Stack;
use crate::inventory::vars_folder::VarsFolder;
use crate::inventory::{Context, FactCache};
use crate::loader::Layer;
use crate::template::{self, Binding, Renderer, Scope};
use crate::value::{Text, Value};
use crate::yaml::{Kind, Node};

struct Plugin<'a> {
    options: &'a Node,
    context: &'a Context,
    folders: &'a [Arc<VarsFolder>],
    facts: Option<FactCache>,
}

pub fn read(
    options: &Node,
    context: &Context,
    folders: &[Arc<VarsFolder>],
    graph: &mut Graph,
) -> Result<()> {
    let folders = if flag(options, "use_vars_plugins") == Some(true) { folders } else { &[] };
    let plugin = Plugin { options, context, folders, facts: FactCache::open(&context.config)? };
    let keyed_groups = match options.get("keyed_groups").filter(|it| !it.is_empty()) {
        Some(Node { kind: Kind::Sequence(rules), .. }) => &rules[..],
        Some(other) => {
            return Err(Diagnostic::new("keyed_groups must be a list").at(&other.position));
        }
        None => &[],
    };
    for host in graph.listed_hosts().cloned().collect::<Vec<_>>() {
        plugin.compose(&host, graph)?;
        let renderer = plugin.renderer(&host, graph)?;
        for (name, condition) in plugin.section("groups")? {
            if plugin.tolerated(renderer.condition(&condition.to_value()), &host, name)?
                == Some(true)
            {
                let group = graph
                    .declare_group(&valid_group_name(&name_of(name, "group")?), &name.position);
                graph.join(&host, group);
            }
        }
        for rule in keyed_groups {
            plugin
                .keyed_groups(rule, &host, &renderer, graph)
                .map_err(|it| it.at(&rule.position))?;
        }
    }
    Ok(())
}

impl Plugin<'_> {
    fn section(&self, name: &str) -> Result<&[(Node, Node)]> {
        self.options.get(name).map_or(Ok(&[]), |section| entries(section, name))
    }

    fn is_strict(&self) -> bool {
        flag(self.options, "strict") == Some(true)
    }

    /// Unless `strict` is set, a rule that fails for a host does not apply to it.
    fn tolerated<T>(
        &self,
        result: template::Result<T>,
        host: &str,
        rule: &Node,
    ) -> Result<Option<T>> {
        match result {
            Err(error) if self.is_strict() => {
                let message = format!("for the host {host}: {}", error.diagnostic.message);
                Err(Diagnostic { message, ..error.diagnostic }.at(&rule.position))
            }
            other => Ok(other.ok()),
        }
    }

    fn renderer(&self, host: &Text, graph: &Graph) -> Result<Renderer> {
        let config = &self.context.config;
        let stack = Stack { graph, config, inventory_folders: self.folders, playbook_folders: &[] };
        let mut layers = stack.layers(host)?;
        let facts = self.facts.as_ref().and_then(|cache| cache.load(host));
        layers.extend(facts.map(|facts| Arc::new(Layer::from_map(&facts, None))));
        if flag(self.options, "use_extra_vars") == Some(true) {
            layers.push(self.context.extra_vars.clone());
        }
        let mut variables = Layer::default();
        layers.iter().for_each(|layer| variables.absorb(layer, config.merge_mappings));
        Ok(self.context.templar.renderer(Arc::new(Variables(variables))))
    }

    fn compose(&self, host: &Text, graph: &mut Graph) -> Result<()> {
        let renderer = self.renderer(host, graph)?;
        let mut composed = Layer::default();
        for (name, expression) in self.section("compose")? {
            if let Some(value) = self.tolerated(evaluate(&renderer, expression), host, name)? {
                composed.set(name_of(name, "variable")?, value, Some(&name.position));
            }
        }
        graph.set_host_variables(host, &composed);
        Ok(())
    }

    fn keyed_groups(
        &self,
        rule: &Node,
        host: &Text,
        renderer: &Renderer,
        graph: &mut Graph,
    ) -> Result<()> {
        let expression =
            rule.get("key").ok_or_else(|| Diagnostic::new("a keyed group needs a 'key'"))?;
        let Some(key) = self.tolerated(evaluate(renderer, expression), host, expression)? else {
            return Ok(());
        };
        let suffixes = suffixes(rule, &key)?;
        if suffixes.is_empty() && self.is_strict() && !matches!(key, Value::List(_) | Value::Map(_))
        {
            return Err(Diagnostic::new(format!("the key is empty for the host {host}")));
        }
        let parent = rule.get("parent_group").map(Node::to_value).unwrap_or_default();
        let Some(parent) = self.tolerated(renderer.render(&parent), host, rule)? else {
            return Ok(());
        };
        let prefix = option(rule, "prefix").unwrap_or_default();
        let is_bare = prefix.is_empty() && flag(self.options, "leading_separator") == Some(false);
        let separator = if is_bare { String::new() } else { separator(rule) };
        for suffix in suffixes {
            let group =
                graph.add_group(&valid_group_name(&format!("{prefix}{separator}{suffix}").into()));
            graph.join(host, group);
            if parent.is_truthy() {
                let parent = graph.add_group(&valid_group_name(&parent.to_string().into()));
                graph.add_child(parent, group)?;
            }
        }
        Ok(())
    }
}

/// The end of the name of each group that a key's value stands for.
fn suffixes(rule: &Node, key: &Value) -> Result<Vec<String>> {
    let (default, trailing) = (option(rule, "default_value"), flag(rule, "trailing_separator"));
    if default.is_some() && trailing.is_some() {
        return Err(Diagnostic::new("default_value and trailing_separator exclude each other"));
    }
    let or_default = |value: &Value| match &default {
        Some(default) if value.as_str() == Some("") => default.clone(),
        _ => value.to_string(),
    };
    let entry = |(name, value)| match or_default(value) {
        value if value.is_empty() && trailing == Some(false) => Value::to_string(name),
        value => format!("{name}{}{value}", separator(rule)),
    };
    match key {
        Value::Str(_) if key.is_truthy() || default.is_some() => Ok(vec![or_default(key)]),
        Value::List(items) => Ok(items.iter().map(or_default).collect()),
        Value::Map(map) => Ok(map.iter().map(entry).collect()),
        _ if !key.is_truthy() => Ok(Vec::new()),
        _ => Err(Diagnostic::new(format!("a group cannot be named after {}", key.kind()))
            .hint("add '| string' to the key")),
    }
}

fn evaluate(renderer: &Renderer, expression: &Node) -> template::Result<Value> {
    let template = format!("{{{{ {} }}}}", expression.to_value());
    renderer.render(&Value::authored(&template, &expression.position))
}

fn separator(rule: &Node) -> String {
    option(rule, "separator").unwrap_or_else(|| "_".to_owned())
}

fn option(options: &Node, name: &str) -> Option<String> {
    options.get(name)?.scalar().filter(|value| !value.is_null()).map(Value::to_string)
}

fn flag(options: &Node, name: &str) -> Option<bool> {
    options.get(name)?.scalar()?.to_bool()
}

struct Variables(Layer);

impl Scope for Variables {
    fn get(&self, name: &str) -> Option<Binding> {
        self.0.get(name).map(|definition| Binding::Value(definition.value.clone()))
    }

    fn names(&self) -> Vec<Text> {
        self.0.iter().map(|(name, _)| name.clone()).collect()
    }
}
