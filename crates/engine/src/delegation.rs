//! Which host an iteration really runs on, and what its templates may know of that.

use std::sync::{Arc, OnceLock};

use super::connection::Settings;
use super::execution::Execution;
use crate::diagnostic::{Diagnostic, Result};
use crate::playbook::{Setting, Task};
use crate::template::{Binding, Renderer, Scope, Scopes};
use crate::value::Text;
use crate::vars::{Layer, PlayLayers, Stack, Variables};

/// As a scope, it answers for the connection variables that nobody defined.
pub struct Delegation {
    variables: Arc<Variables>,
    layers: Arc<PlayLayers>,
    task: Arc<Task>,
    host: Text,
    stack: Stack,
    /// Rendered once, since it may be random.
    delegate: OnceLock<Result<Option<Text>>>,
}

impl Delegation {
    pub fn new(execution: &Execution, stack: &Stack) -> Self {
        Self {
            variables: execution.batch.run.variables().clone(),
            layers: execution.layers.clone(),
            task: execution.task.clone(),
            host: execution.host.clone(),
            stack: stack.clone(),
            delegate: OnceLock::new(),
        }
    }

    pub fn delegate(&self) -> Result<Option<Text>> {
        let keywords = &self.task.context.keywords;
        let written = keywords.written(Setting::DelegateTo);
        let Some(written) = written.filter(|written| written.value.is_truthy()) else {
            return Ok(None);
        };
        let render = || match keywords.text(Setting::DelegateTo, &self.stack.renderer())? {
            Some(name) if name.is_empty() => {
                Err(Diagnostic::new("Empty hostname produced from delegate_to")
                    .at(&written.position))
            }
            name => Ok(name.map(Text::from)),
        };
        self.delegate.get_or_init(render).clone()
    }

    /// `ours` renders the task's keywords.
    pub fn settings<'a>(&'a self, ours: &'a Renderer) -> Result<Settings<'a>> {
        let (host, stack) =
            self.delegated()?.unwrap_or_else(|| (self.host.clone(), self.stack.clone()));
        Ok(Settings::new(host, &self.task, &self.variables.config, stack, ours))
    }

    /// The delegate and its own variables, in which `inventory_hostname` is still the task's host.
    fn delegated(&self) -> Result<Option<(Text, Stack)>> {
        let Some(mut delegate) = self.delegate()? else {
            return Ok(None);
        };
        let loop_variable = self.stack.raw("ansible_loop_var").map(|name| name.to_string());
        let mut kept = Layer::default();
        for name in loop_variable.iter().map(String::as_str).chain(["inventory_hostname"]) {
            kept.set(name, self.stack.raw(name).unwrap_or_default(), None);
        }
        delegate = self.variables.host_at(&delegate)?.unwrap_or(delegate);
        let stack =
            self.variables.stack(&self.layers, &self.task.context.layers, Some(&delegate))?;
        Ok(Some((delegate, stack.with(&Arc::new(kept)))))
    }
}

impl Scope for Delegation {
    fn get(&self, name: &str) -> Option<Binding> {
        match name {
            "environment" => {
                let written = self.task.context.keywords.environment.iter();
                Some(Binding::Value(written.map(|source| &source.value).collect()))
            }
            "ansible_delegated_vars" => {
                let (name, (_, stack)) = (self.delegate().ok()??, self.delegated().ok()??);
                Some(Binding::Scopes(Arc::new(Delegated(name, stack))))
            }
            _ if Settings::has_default(name) => {
                let ours = self.stack.renderer();
                self.settings(&ours).ok()?.in_effect(name).ok()?.map(Binding::Value)
            }
            _ => None,
        }
    }

    fn names(&self) -> Vec<Text> {
        Vec::new()
    }
}

struct Delegated(Text, Stack);

impl Scopes for Delegated {
    fn get(&self, host: &str) -> Option<Arc<dyn Scope>> {
        if host == &*self.0 { Some(Arc::new(self.1.clone())) } else { None }
    }

    fn keys(&self) -> Vec<Text> {
        vec![self.0.clone()]
    }
}
