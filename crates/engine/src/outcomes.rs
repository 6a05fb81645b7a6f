//! What the outcome of a task on one host means for its batch: variables, failures and the recap.

use super::batch::{Batch, HostIndex, Strategy};
use super::execution::Outcome;
use super::failed_task;
use super::host_state::HostState;
use super::iteration::{StateUpdate, UpdateKind};
use super::steps::ExecutionPath;
use super::task::TaskOptions;
use crate::event::{Event, Status};
use crate::playbook::Task;
use crate::template::never_reread;
use crate::value::{Map, Text, Value};
use crate::vars::{Layer, merged};

impl Batch {
    /// Call only once every host has finished the task, so that none sees another's half-way.
    pub(super) fn store_variables(
        &self,
        task: &Task,
        host: HostIndex,
        outcome: &Outcome,
        run_once: bool,
    ) {
        let names = if run_once {
            self.names(&self.hosts_where(&self.all_hosts(), |state| !state.is_unreachable()))
        } else {
            self.names(&[host])
        };
        if matches!(outcome.status, Status::Ok | Status::Changed) {
            for StateUpdate { kind, delegate } in &outcome.updates {
                match delegate {
                    Some(delegate) => self.apply_update(task, kind, std::slice::from_ref(delegate)),
                    None => self.apply_update(task, kind, &names),
                }
            }
        }
        if let Some(projections) = &outcome.projections {
            names.iter().for_each(|name| self.run.variables().set(name, projections));
        }
        if let Some(variable) = &task.register.name {
            let mut registered = Layer::default();
            registered.set(variable.clone(), never_reread(&outcome.result), Some(&task.position));
            for name in &names {
                self.run.variables().set(name, &registered);
            }
        }
    }

    fn apply_update(&self, task: &Task, update: &UpdateKind, names: &[Text]) {
        let variables = self.run.variables();
        for name in names {
            match update {
                UpdateKind::Facts(facts) => variables.add_facts(name, facts, &task.position),
                UpdateKind::SetVariables(layer) => variables.set(name, layer),
                UpdateKind::IncludedVariables(layer) => variables.add_included(name, layer),
                UpdateKind::AddedHost(added) => self.state().list_host(added),
                UpdateKind::Stats { data, per_host: true, aggregate } => {
                    self.add_stats(Some(name), data, *aggregate)
                }
                // The run's own statistics are added once, however many hosts share the result.
                UpdateKind::Stats { data, per_host: false, aggregate } => {
                    return self.add_stats(None, data, *aggregate);
                }
            }
        }
    }

    fn add_stats(&self, host: Option<&Text>, data: &Map, aggregate: bool) {
        let mut stats = self.run.stats.lock();
        let known = stats.custom.entry(host.map(Text::to_string)).or_default();
        for (name, value) in data {
            let total = match known.get_by(name) {
                Some(sum) if aggregate => added(sum, value),
                _ => value.clone(),
            };
            known.insert(name, total);
        }
    }

    pub(super) fn update_host_state(
        &self,
        task: &Task,
        host: HostIndex,
        outcome: &Outcome,
        path: &ExecutionPath,
    ) {
        match outcome.status {
            Status::Failed { ignored: false } => {
                let mut result = outcome.result.as_map().cloned().unwrap_or_default();
                result.extend(outcome.invocation.as_ref().map(|it| ("invocation", it)));
                self.fail(task, host, result, outcome.arguments.as_ref(), path);
            }
            Status::Unreachable { ignored: false } => {
                self.run.unreachable.lock().insert(self.host_names[host].clone());
                self.state().change(host, HostState::mark_unreachable);
            }
            _ => {}
        }
        if let Some(role) = task.context.role()
            && !matches!(outcome.status, Status::Skipped | Status::Unreachable { .. })
        {
            self.state().change(host, |state| state.begin_role(&role.identity));
        }
    }

    /// Adds the outcome to the recap.
    pub(super) fn count(
        &self,
        task: &Task,
        host: HostIndex,
        outcome: &Outcome,
        path: &ExecutionPath,
    ) {
        let mut stats = self.run.stats.lock();
        let counts = stats.of(&self.host_names[host]);
        match outcome.status {
            // An include counts once for each file that it loads.
            Status::Ok | Status::Changed if task.is_include() => {}
            Status::Ok => counts.ok += 1,
            Status::Changed => {
                counts.ok += 1;
                counts.changed += 1;
            }
            Status::Skipped => counts.skipped += 1,
            Status::Failed { ignored: false } if path.rescuable => counts.rescued += 1,
            Status::Failed { ignored: false } => counts.failed += 1,
            Status::Unreachable { ignored: false } => counts.unreachable += 1,
            Status::Failed { ignored: true } | Status::Unreachable { ignored: true } => {
                counts.ok += 1;
                counts.ignored += 1;
                if outcome.result.get("changed").is_some_and(Value::is_truthy) {
                    counts.changed += 1;
                }
            }
        }
    }

    pub(super) fn fail(
        &self,
        task: &Task,
        host: HostIndex,
        result: Map,
        arguments: Option<&Value>,
        path: &ExecutionPath,
    ) {
        if path.rescuable
            && let Ok(renderer) = self.renderer(task, host)
        {
            let about = Map::new()
                .with("ansible_failed_task", failed_task::describe(task, arguments, &renderer))
                .with("ansible_failed_result", result);
            let about = about.iter().map(|(name, value)| (name, never_reread(value))).collect();
            let layer = Layer::from_map(&about, Some(&task.position));
            self.run.variables().set(&self.host_names[host], &layer);
        }
        self.state().change(host, |state| state.fail(path.rescuable));
    }

    /// Applies `any_errors_fatal`, `run_once` and `max_fail_percentage` to the other hosts.
    /// `failed` are those that failed the task or were unreachable, and `hosts` are all that came
    /// to it.
    pub(super) fn spread_failures(
        &self,
        failed: &[HostIndex],
        hosts: &[HostIndex],
        options: &TaskOptions,
        path: &ExecutionPath,
    ) {
        if failed.is_empty() || self.options.strategy != Strategy::Linear {
            return;
        }
        // A host that has left the play fails too, or it would carry the run into the next one.
        let others = self.hosts_where(&self.all_hosts(), |state| {
            let has_left = state.has_ended() && !state.has_failed() && !path.rescuable;
            options.errors_are_fatal && (state.is_working() || has_left)
        });
        let mut state = self.state();
        let task_failed = failed.iter().any(|&host| !state.host(host).is_unreachable());
        for host in others {
            if options.run_once && task_failed && hosts.contains(&host) {
                state.change(host, |state| state.fail_by_run_once(path.rescuable));
            } else {
                state.change(host, |state| state.fail(path.rescuable));
            }
        }
        let failed_share = state.unrescued_failures() as f64 / self.host_names.len() as f64;
        if self.options.max_fail_percentage.is_some_and(|limit| failed_share > limit / 100.0) {
            state.too_many_failed = true;
            self.run.operator.tell(&Event::NoHostsLeft);
        }
    }
}

/// How `set_stats` aggregates. Values of different kinds leave the sum as it is.
fn added(sum: &Value, more: &Value) -> Value {
    match (sum, more) {
        (Value::Int(left), Value::Int(right)) => left.saturating_add(*right).into(),
        (Value::Float(left), Value::Float(right)) => (left + right).into(),
        (Value::Str(left), Value::Str(right)) => format!("{left}{right}").into(),
        (Value::List(left), Value::List(right)) => left.iter().chain(right.iter()).collect(),
        (Value::Map(_), Value::Map(_)) => merged(sum, more),
        _ => sum.clone(),
    }
}
