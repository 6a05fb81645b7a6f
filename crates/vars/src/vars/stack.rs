//! The layers that one task sees on one host, as a scope for templates.

use std::collections::HashSet;
use std::sync::Arc;

use indexmap::IndexSet;

use super::{Layer, Variables, merged};
use crate::template::{Binding, Dialect, Renderer, ReplayLog, Scope, Scopes, Stamp};
use crate::value::{Position, Text, Value};

#[derive(Clone)]
pub struct Stack {
    variables: Arc<Variables>,
    /// Lowest precedence first.
    layers: Vec<Arc<Layer>>,
    /// Stands above this many of the layers.
    on_demand: Option<(Arc<dyn Scope>, usize)>,
    /// Answers for names that no layer has.
    fallback: Option<Arc<dyn Scope>>,
    /// False inside `hostvars` itself, which would otherwise never end when printed.
    has_hostvars: bool,
    replay_log: Option<Arc<dyn ReplayLog>>,
}

impl Stack {
    pub(super) fn new(variables: &Arc<Variables>) -> Self {
        let layers = Vec::with_capacity(32);
        Self {
            variables: variables.clone(),
            layers,
            on_demand: None,
            fallback: None,
            has_hostvars: true,
            replay_log: None,
        }
    }

    /// Puts layers above all earlier ones.
    pub fn push<'a>(&mut self, layers: impl IntoIterator<Item = &'a Arc<Layer>>) {
        self.layers.extend(layers.into_iter().filter(|layer| !layer.is_empty()).cloned());
    }

    pub(super) fn push_on_demand(&mut self, scope: Option<Arc<dyn Scope>>) {
        self.on_demand = scope.map(|scope| (scope, self.layers.len()));
    }

    #[must_use]
    pub fn with(&self, layer: &Arc<Layer>) -> Self {
        let mut stack = self.clone();
        stack.push([layer]);
        stack
    }

    #[must_use]
    pub fn with_fallback(&self, fallback: Arc<dyn Scope>) -> Self {
        Self { fallback: Some(fallback), ..self.clone() }
    }

    #[must_use]
    pub fn with_replay_log(self, replay_log: Arc<dyn ReplayLog>) -> Self {
        Self { replay_log: Some(replay_log), ..self }
    }

    pub fn renderer(&self) -> Renderer {
        self.clone().into_renderer()
    }

    pub fn into_renderer(self) -> Renderer {
        self.variables.templar.clone().renderer(Arc::new(self))
    }

    pub fn layers(&self) -> &[Arc<Layer>] {
        &self.layers
    }

    /// The winning definition, not yet rendered.
    pub fn raw(&self, name: &str) -> Option<Value> {
        if let Some((scope, below)) = &self.on_demand
            && let Some(Binding::Value(value)) = scope.get(name)
            && self.layers[*below..].iter().all(|layer| layer.get(name).is_none())
        {
            return Some(value);
        }
        let mut found = self.layers.iter().filter_map(|layer| layer.get(name));
        if self.variables.config.merge_mappings {
            let lowest = found.next()?.value.clone();
            Some(found.fold(lowest, |value, higher| merged(&value, &higher.value)))
        } else {
            found.next_back().map(|definition| definition.value.clone())
        }
    }
}

impl Scope for Stack {
    fn get(&self, name: &str) -> Option<Binding> {
        match name {
            "groups" => Some(Binding::Value(self.variables.inventory().groups())),
            "hostvars" if self.has_hostvars => {
                Some(Binding::Scopes(Arc::new(HostVars(self.variables.clone()))))
            }
            _ => self.raw(name).map(Binding::Value).or_else(|| self.fallback.as_ref()?.get(name)),
        }
    }

    fn names(&self) -> Vec<Text> {
        let of = |layers: &[Arc<Layer>]| {
            Vec::from_iter(
                layers.iter().flat_map(|layer| layer.iter()).map(|(name, _)| name.clone()),
            )
        };
        let (on_demand, below) = self
            .on_demand
            .as_ref()
            .map_or((Vec::new(), 0), |(scope, below)| (scope.names(), *below));
        let (lower, higher) = self.layers.split_at(below);
        let mut names: IndexSet<Text> =
            [of(lower), on_demand, of(higher)].into_iter().flatten().collect();
        names.insert(Text::trusted("groups"));
        if self.has_hostvars {
            names.insert(Text::trusted("hostvars"));
        }
        names.into_iter().collect()
    }

    fn origin(&self, name: &str) -> Option<Position> {
        self.layers.iter().rev().find_map(|layer| layer.get(name))?.position.clone()
    }

    fn replay_log(&self) -> Option<Arc<dyn ReplayLog>> {
        self.replay_log.clone()
    }
}

struct HostVars(Arc<Variables>);

impl Scopes for HostVars {
    fn get(&self, host: &str) -> Option<Arc<dyn Scope>> {
        let stack = self.0.host_stack(host).unwrap_or_else(|error| {
            crate::diagnostic::warn(error);
            None
        })?;
        Some(Arc::new(Stack { has_hostvars: false, ..stack }))
    }

    fn keys(&self) -> Vec<Text> {
        let mut hosts = self.0.inventory().host_names();
        let localhost = Text::trusted("localhost");
        if self.0.templar.dialect() == Dialect::V218 && !hosts.contains(&localhost) {
            hosts.push(localhost);
        }
        hosts
    }

    fn stamp(&self) -> Option<Stamp> {
        Some(self.0.changes().now())
    }

    fn is_unchanged(&self, since: Stamp, names: Option<&HashSet<Text>>) -> bool {
        self.0.changes().are_none(since, names)
    }
}
