//! What `register` and `_task` make of a result, while the task runs and when it has ended.

use std::sync::Arc;

use super::execution::Execution;
use super::iteration::Finished;
use super::loop_result::summary;
use crate::diagnostic::Diagnostic;
use crate::event::Detail;
use crate::playbook::{Setting, Task};
use crate::template::{Dialect, never_reread};
use crate::value::{Map, Value};
use crate::vars::{Layer, Stack};

const OWN_RESULT: &str = "_task";

/// Lets the task's conditions and its later items see one attempt's or item's result.
pub fn expose(
    task: &Task,
    finished: &Finished,
    below: &Stack,
    layer: &mut Layer,
    dialect: Dialect,
) {
    let register = &task.register;
    if register.name.is_none() && dialect < Dialect::V221 {
        return;
    }
    let result = never_reread(&finished.result_with_invocation().into());
    if let Some(name) = &register.name {
        layer.set(name.clone(), result.clone(), Some(&task.position));
    }
    if dialect < Dialect::V221 {
        return;
    }
    let mut own = Map::new().with("result", &result).with("polymorphic_result", &result);
    if register.reads_loop && task.looping.is_some() {
        let earlier = layer.take(OWN_RESULT).or_else(|| below.raw(OWN_RESULT)).unwrap_or_default();
        let earlier = earlier.get("loop_result").and_then(|it| it.get("results")?.as_list());
        let results = [earlier.unwrap_or_default(), &[result]].concat();
        let has_failed = results.iter().any(|it| it.get("failed").is_some_and(Value::is_truthy));
        own.insert("loop_result", summary(results, has_failed));
    }
    add_projections(task, own, layer);
}

/// They are templates, so each is worked out only if something uses it.
fn add_projections(task: &Task, own: Map, layer: &mut Layer) {
    layer.set(OWN_RESULT, own.into(), None);
    for (name, expression) in &task.register.projections {
        layer.set(name.clone(), expression.value.clone(), Some(&expression.position));
    }
}

impl Execution {
    /// The variables that a `register` mapping gives the host. An expression that fails, fails the task.
    pub(super) fn projections(&self, finished: &mut Finished, stack: &Stack) -> Layer {
        let (task, result) = (&*self.task, &finished.result);
        let mut layer = Layer::default();
        finished.expose(task, stack, &mut layer, self.batch.run.variables());
        let mut own = Map::new().with("polymorphic_result", result.clone());
        if task.looping.is_some() {
            own.insert("loop_result", result.clone());
            if let Some(last) = result.get("results").and_then(|it| it.as_list()?.last()) {
                own.insert("result", last);
                for naming in ["ansible_loop_var", "ansible_index_var"] {
                    let name = last.get(naming).and_then(Value::as_text);
                    if let Some((name, value)) = name.and_then(|it| Some((it, last.get(it)?))) {
                        layer.set(name.clone(), value.clone(), None);
                    }
                }
            }
        } else {
            own.insert("result", result.clone());
        }
        add_projections(task, own, &mut layer);
        let renderer = stack.with(&Arc::new(layer)).into_renderer();
        if finished.no_log {
            renderer.censor_warnings();
        }
        let mut projected = Layer::default();
        for (name, expression) in &task.register.projections {
            let value = expression.render(&renderer).unwrap_or_else(|error| {
                let message =
                    format!("Register projection '{name}' failed: {}", error.diagnostic.message);
                finished
                    .fail_because(Diagnostic { message, ..error.diagnostic }, renderer.dialect());
                finished.detail = Detail::Ordinary;
                finished.ignores_errors =
                    task.context.keywords.flag(Setting::IgnoreErrors, &renderer) == Ok(Some(true));
                // It must hide what the name held before.
                let undefined =
                    format!("{{{{ undef('the register expression of {name} failed') }}}}");
                Value::authored(&undefined, &expression.position)
            });
            projected.set(name.clone(), never_reread(&value), Some(&expression.position));
        }
        projected
    }
}
