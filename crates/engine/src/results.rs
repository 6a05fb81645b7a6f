//! Reading the mapping that an action or a module returns: what it asks of the engine, and which
//! keys it still lacks.

use super::attempts::Prepared;
use super::iteration::{Finished, Iteration, StateUpdate, UpdateKind};
use crate::action::{ResultKind, flags, invocation};
use crate::diagnostic::{self, Diagnostic, Result};
use crate::event::Detail;
use crate::playbook::{Implementation, Located, Setting};
use crate::template::{self, Dialect};
use crate::value::{Map, Value, split_lines};
use crate::vars::Layer;

impl Iteration<'_> {
    /// Moves the keys that instruct the engine into fields, and fills in what every result has.
    pub(super) fn interpret_result(
        &self,
        mut result: Map,
        prepared: &Prepared,
    ) -> Result<Finished> {
        let mut take = |flag| result.remove(flag).is_some_and(|value| value.is_truthy());
        let no_log = take(flags::NO_LOG);
        let cacheable = take(flags::CACHEABLE);
        let shows_diff = take(flags::SHOWS_DIFF) || prepared.diff;
        let detail = match (take(flags::ALWAYS_SHOWN), take(flags::BULKY)) {
            (true, _) => Detail::Always,
            (_, true) => Detail::Bulky,
            _ => Detail::Ordinary,
        };
        let kind = match prepared.resolved.implementation {
            Implementation::Action(action) => action.result_kind,
            // As in Ansible, a site's own `set_fact` sets variables.
            Implementation::Plugin(_) => {
                let replaced =
                    self.execution.batch.run.project.catalog.action(&prepared.resolved.name);
                replaced.map_or(ResultKind::Facts, |action| action.result_kind)
            }
            _ => ResultKind::Facts,
        };
        let mut invocation = None;
        if kind == ResultKind::Facts {
            invocation = result.remove("invocation");
            add_lines(&mut result);
            convert_job_state(&mut result, self.variables().templar.dialect());
        }
        if !result.contains("failed") {
            let has_bad_status = result.get("rc").is_some_and(|status| status.to_string() != "0");
            result.insert("failed", kind == ResultKind::Facts && has_bad_status);
        }
        if !result.contains("changed") {
            result.insert("changed", false);
        }
        if let Some(warnings) = result.get("warnings").and_then(Value::as_list)
            && kind != ResultKind::PlainData
            && !no_log
            && !self.no_log()
        {
            for warning in warnings {
                diagnostic::warn(Diagnostic::new(warning.to_string()));
            }
        }

        let is_about_delegate =
            prepared.delegate.is_some() && self.flag(Setting::DelegateFacts)? == Some(true);
        let delegate = if is_about_delegate { prepared.delegate.clone() } else { None };
        let updates = self.updates(&mut result, kind, cacheable).into_iter();
        Ok(Finished {
            updates: updates.map(|kind| StateUpdate { kind, delegate: delegate.clone() }).collect(),
            delegate: prepared.delegate.clone(),
            shows_diff: shows_diff && kind == ResultKind::Facts,
            no_log,
            detail,
            invocation,
            ..Finished::new(result)
        })
    }

    /// Ansible leaves `invocation` out of a plain `register`, so most tasks never need one.
    pub(super) fn add_invocation(&self, prepared: &Prepared, finished: &mut Finished) {
        let task = self.task();
        let mut conditions = task.changed_when.iter().chain(&task.failed_when).chain(&task.until);
        let is_named = |it: &Located| it.value.as_str().is_some_and(|it| it.contains("invocation"));
        let can_be_read = task.register.keeps_results()
            && (task.looping.is_some() || conditions.any(is_named))
            || self.execution.path.rescuable && finished.result.flag("failed")
            || self.execution.shows_invocation()
            || self.execution.batch.run.options.reports_invocation;
        if !can_be_read || !self.wants_invocation() {
            finished.invocation = None;
        } else if prepared.resolved.is_native() {
            finished.invocation = invocation(&prepared.resolved.name, &prepared.args);
        }
    }

    fn wants_invocation(&self) -> bool {
        let by_variable = || self.renderer.variable("ansible_inject_invocation").ok()??.to_bool();
        self.renderer.dialect() < Dialect::V221
            || by_variable().unwrap_or(self.variables().config.settings.flag("INJECT_INVOCATION"))
    }

    /// 2.18 renders what `set_fact` stores once more, unless it is unsafe. The text in the items of a
    /// `with_*` loop is, and so is whatever a template makes with it.
    fn as_stored(&self, name: &Value, value: &Value) -> Value {
        let task = self.task();
        if template::has_template(value)
            && task.looping.as_ref().is_some_and(|looping| looping.lookup.is_some())
            && let Some(variable) = self.stack.raw("ansible_loop_var").map(|it| it.to_string())
            && self.stack.raw(&variable).is_some_and(|item| has_text(&item))
        {
            let all = task.arguments.written.clone().into();
            let written = task.arguments.written.get(&name.to_string()).unwrap_or(&all);
            let uses = self.renderer.survey(written, &task.position).unwrap_or_default().variables;
            if uses.iter().any(|used| used.name.as_str() == variable) {
                return template::never_reread(value);
            }
        }
        self.renderer.reread(value, &task.position)
    }

    fn updates(&self, result: &mut Map, kind: ResultKind, cacheable: bool) -> Vec<UpdateKind> {
        let (mut updates, position) = (Vec::new(), &self.task().position);
        if let Some(facts) = result.get("ansible_facts").and_then(Value::as_map) {
            if kind == ResultKind::Facts || cacheable {
                updates.push(UpdateKind::Facts(facts.clone()));
            }
            if kind == ResultKind::SetVariables {
                let reread = |(name, value)| (name, self.as_stored(name, value));
                let variables: Map = facts.iter().map(reread).collect();
                updates.push(UpdateKind::SetVariables(Layer::from_map(&variables, Some(position))));
            }
        }
        if kind == ResultKind::IncludedVariables
            && let Some(facts @ Value::Map(_)) = result.get_mut("ansible_facts")
        {
            updates.push(UpdateKind::IncludedVariables(
                self.variables().layer_to_include(facts, position),
            ));
        }
        if kind == ResultKind::Host
            && result.flag("changed")
            && let Some(added) = result.get("add_host")
            && let Some(name) = added.get("host_name").and_then(Value::as_text)
        {
            updates.push(UpdateKind::AddedHost(name.clone()));
        }
        if kind != ResultKind::PlainData
            && let Some(stats) = result.get("ansible_stats")
            && let Some(data) = stats.get("data").and_then(Value::as_map)
            && !data.is_empty()
        {
            let per_host = stats.get("per_host").is_none_or(Value::is_truthy);
            let aggregate = stats.get("aggregate").is_some_and(Value::is_truthy);
            updates.push(UpdateKind::Stats { data: data.clone(), per_host, aggregate });
        }
        updates
    }
}

fn has_text(value: &Value) -> bool {
    match value {
        Value::List(items) => items.iter().any(has_text),
        Value::Map(map) => !map.is_empty(),
        other => other.as_str().is_some(),
    }
}

/// Adds `stdout_lines` and `stderr_lines` where a module gave only the text.
fn add_lines(result: &mut Map) {
    for (stream, lines_key) in [("stdout", "stdout_lines"), ("stderr", "stderr_lines")] {
        if let Some(text) = result.get(stream).and_then(Value::as_str)
            && !result.contains(lines_key)
        {
            let lines: Value = split_lines(text).collect();
            result.insert(lines_key, lines);
        }
    }
}

/// Ansible 2.18 writes a job's `started` and `finished` as numbers, and 2.19 as booleans.
fn convert_job_state(result: &mut Map, dialect: Dialect) {
    if !result.contains("ansible_job_id") {
        return;
    }
    for key in ["started", "finished"] {
        if let Some(value) = result.get_mut(key) {
            *value = match dialect {
                Dialect::V218 => u8::from(value.is_truthy()).into(),
                _ => value.is_truthy().into(),
            };
        }
    }
}
