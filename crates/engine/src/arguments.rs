//! A task's arguments and environment, rendered for one iteration.

use std::sync::Arc;

use super::iteration::Iteration;
use crate::action::wording;
use crate::diagnostic::{self, Diagnostic, Result};
use crate::loader::key_value::FREE_FORM;
use crate::playbook::{Implementation, Kind, Located, Resolved, takes_command};
use crate::template;
use crate::value::{Map, Value};

impl Iteration<'_> {
    pub(super) fn arguments(&self, resolved: &Resolved) -> Result<Map> {
        let task = self.task();
        let unrendered = match resolved.implementation {
            Implementation::Action(action) => action.unrendered,
            _ => &[],
        };
        self.renderer.serve_action(&resolved.name);
        let mut args = self.defaults(resolved)?;
        for source in &task.arguments.indirect {
            args.extend(self.mapping(source, resolved)?);
        }
        for (name, written) in &task.arguments.written {
            if name.as_str().is_some_and(|name| unrendered.contains(&name)) {
                args.insert(name, written);
                continue;
            }
            let value = self
                .renderer
                .render(written)
                .map_err(|error| self.in_argument(error, resolved, name))?;
            let name = self.renderer.render(name)?;
            if value.is_omit() {
                args.retain(|known, _| *known != name)
            } else {
                args.insert(name, without_omitted(value));
            }
        }
        // Only now is it known whether the module takes text as it is.
        if matches!(task.kind, Kind::RunNamedLater)
            && !takes_command(&resolved.name)
            && let Some(Value::Map(more)) = args.get(FREE_FORM).cloned()
        {
            args.remove(FREE_FORM);
            args.extend(&*more);
        }
        let catalog = self.execution.batch.run.project.catalog;
        args.retain(|name, _| !name.as_str().is_some_and(|name| resolved.ignores(catalog, name)));
        Ok(args)
    }

    /// Those of the module's action groups, and over them its own. Of each, the innermost counts.
    pub(super) fn defaults(&self, resolved: &Resolved) -> Result<Map> {
        let written = &self.task().context.keywords.module_defaults;
        let (mut args, project) = (Map::new(), &self.execution.batch.run.project);
        for (index, (name, defaults)) in written.iter().enumerate() {
            if let Some(group) = name.strip_prefix("group/")
                && !written[index + 1..].iter().any(|(inner, _)| inner == name)
                && project.is_in_group(resolved, group, &defaults.position)?
            {
                args.extend(self.mapping(defaults, resolved)?);
            }
        }
        if let Some((_, defaults)) =
            written.iter().rfind(|(name, _)| resolved.is_named(project.catalog, name))
        {
            args.extend(self.mapping(defaults, resolved)?);
        }
        self.rendered_again(args)
    }

    /// 2.18 renders defaults and the environment twice.
    fn rendered_again(&self, once: Map) -> Result<Map> {
        if once.is_empty() {
            return Ok(once);
        }
        let twice = self.renderer.render_twice(&once.into(), &self.task().position)?;
        Ok(twice.as_map().cloned().unwrap_or_default())
    }

    fn mapping(&self, source: &Located, resolved: &Resolved) -> Result<Map> {
        let rendered = source.render(&self.renderer);
        match without_omitted(
            rendered.map_err(|error| self.in_argument(error, resolved, &"args".into()))?,
        ) {
            Value::Map(map) => Ok(Arc::unwrap_or_clone(map)),
            value if value.is_null() || value.is_omit() => Ok(Map::new()),
            other => {
                let error = Diagnostic::new(format!("invalid or malformed argument: '{other}'"));
                Err(error
                    .at(&source.position)
                    .hint("a template in place of the arguments must give a mapping"))
            }
        }
    }

    fn in_argument(&self, error: template::Error, resolved: &Resolved, name: &Value) -> Diagnostic {
        wording::in_argument(error, &resolved.name, name, self.renderer.dialect())
            .at(&self.task().position)
    }

    fn in_environment(&self, error: template::Error, source: &Located) -> Diagnostic {
        let (cause, dialect) = (error.diagnostic.at(&source.position), self.renderer.dialect());
        wording::in_keyword(cause, error.undefined, "environment", dialect)
    }

    pub(super) fn environment(&self) -> Result<Vec<(String, String)>> {
        let mut environment = Map::new();
        for source in &self.task().context.keywords.environment {
            if let Value::Map(written) = &source.value {
                for (name, value) in written.iter() {
                    match self.renderer.render(value) {
                        Ok(value) => drop(environment.insert(self.renderer.render(name)?, value)),
                        Err(error) if self.awaits_facts(&error) => {}
                        Err(error) => return Err(self.in_environment(error, source)),
                    }
                }
                continue;
            }
            match source
                .render(&self.renderer)
                .map_err(|error| self.in_environment(error, source))?
            {
                Value::Map(rendered) => environment.extend(&*rendered),
                value if value.is_omit() || !value.is_truthy() => {}
                other => {
                    let message = format!(
                        "'environment' must be a mapping, not {}; skipping it",
                        other.kind()
                    );
                    diagnostic::warn(Diagnostic::new(message).at(&source.position));
                }
            }
        }
        let environment = self.rendered_again(environment)?;
        let given = environment.iter().filter(|(_, value)| !value.is_omit());
        Ok(given.map(|(name, value)| (name.to_string(), value.to_string())).collect())
    }

    /// A play's environment may build on the node's own, which the first task has yet to gather.
    fn awaits_facts(&self, error: &template::Error) -> bool {
        let gathers =
            matches!(&self.task().kind, Kind::Run(resolved) if resolved.traits.gathers_facts);
        match error.undefined_name.as_deref() {
            Some("ansible_env") => true,
            // As in `ansible_facts.env`.
            Some("env") => gathers,
            _ => false,
        }
    }
}

/// Without any `omit` that stands inside it.
pub fn without_omitted(value: Value) -> Value {
    fn holds_omit(value: &Value) -> bool {
        match value {
            _ if !value.contents().omit => false,
            Value::List(items) => items.iter().any(holds_omit),
            Value::Map(map) => map.iter().any(|(_, value)| holds_omit(value)),
            other => other.is_omit(),
        }
    }
    match &value {
        Value::List(items) if holds_omit(&value) => {
            items.iter().filter(|item| !item.is_omit()).cloned().map(without_omitted).collect()
        }
        Value::Map(map) if holds_omit(&value) => {
            let kept = map.iter().filter(|(_, value)| !value.is_omit());
            kept.map(|(key, value)| (key, without_omitted(value.clone()))).collect::<Map>().into()
        }
        _ => value,
    }
}
