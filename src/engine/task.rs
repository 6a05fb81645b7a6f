//! One task across hosts: starting it, and what its outcomes mean for the batch.

use std::sync::Arc;

use futures_util::future::try_join_all;
use tokio::sync::Semaphore;

use super::batch::{Batch, Failure, HostIndex, Strategy};
use super::execution::{Execution, Outcome};
use super::iteration::{StateUpdate, UpdateKind};
use super::resume_barrier::ResumeBarrier;
use super::steps::ExecutionPath;
use crate::action::Scheduling;
use crate::diagnostic::{self, Diagnostic, Result};
use crate::event::{Event, Status, TaskInfo};
use crate::playbook::{Implementation, Kind, Setting, Task, takes_command};
use crate::template::Renderer;
use crate::value::{Map, Text, Value};
use crate::vars::{Layer, merged};

/// Up to this many hosts share one thread, which keeps their lines in inventory order.
const HOSTS_PER_THREAD: usize = 16;

/// What the first host's variables decide for all.
struct TaskOptions {
    run_once: bool,
    /// Only the first host runs it, with or without `run_once`.
    single: bool,
    in_host_order: bool,
    errors_are_fatal: bool,
    throttle: Option<Arc<Semaphore>>,
}

impl Batch {
    pub(super) async fn task(
        self: &Arc<Self>,
        task: &Arc<Task>,
        host_indices: &[HostIndex],
        path: &ExecutionPath,
    ) -> Result<()> {
        let mut runners = self.runners(host_indices, task, path.in_flush);
        let Some(&first) = runners.first() else {
            return Ok(());
        };
        let (info, options) = {
            let renderer = self.renderer(task, first)?;
            (Arc::new(describe(task, path, &renderer)), self.task_options(task, &renderer)?)
        };
        if let Kind::Meta(meta) = task.kind {
            return self.meta(meta, task, &info, &runners, path).await;
        }
        if !self.run.may_step(&info.title).await? {
            return Ok(());
        }
        runners.truncate(if options.single { 1 } else { usize::MAX });
        self.run.operator.tell(&Event::TaskStarted { task: &info, hosts: runners.len() });

        let outcomes = self.execute(task, &info, &runners, &options, path).await?;
        let (mut failed, mut inclusions) = (Vec::new(), Vec::new());
        for (host_index, outcome) in runners.into_iter().zip(outcomes) {
            // Without an outcome, the run was interrupted before the host started the task.
            let Some(mut outcome) = outcome else { continue };
            self.remember(task, host_index, &outcome, options.run_once);
            self.count(task, host_index, &outcome, path);
            self.note_resume_change(&info, host_index, &outcome);
            match outcome.status {
                Status::Failed { ignored: false } | Status::Unreachable { ignored: false } => {
                    failed.push(host_index)
                }
                Status::Changed => self.notify(host_index, &outcome, task, path)?,
                _ => {}
            }
            if let Some(carried) =
                path.step_log.as_ref().and_then(|step_log| step_log.carried.as_ref())
            {
                let key = path.key.then(task.identity);
                self.deliver_carried(carried, key, (host_index, options.single), &outcome);
            }
            if outcome.status != (Status::Failed { ignored: false }) {
                inclusions
                    .extend(outcome.inclusions.drain(..).map(|inclusion| (host_index, inclusion)));
            }
        }
        let included = self.load_inclusions(task, &info, inclusions, path, &mut failed)?;
        self.spread_failures(&failed, host_indices, &options, path);
        self.run_inclusions(included).await
    }

    pub(super) fn renderer(&self, task: &Task, host_index: HostIndex) -> Result<Renderer> {
        let stack = self.run.variables().stack(
            &self.layers(),
            &task.context.layers,
            Some(&self.hosts[host_index]),
        )?;
        Ok(stack.into_renderer())
    }

    fn task_options(&self, task: &Task, renderer: &Renderer) -> Result<TaskOptions> {
        let keywords = &task.context.keywords;
        let scheduling = match &task.kind {
            Kind::Run(resolved) => match resolved.implementation {
                Implementation::Action(action) => action.scheduling,
                _ => Scheduling::Parallel,
            },
            _ => Scheduling::Parallel,
        };
        let mut run_once = keywords.flag(Setting::RunOnce, renderer)? == Some(true);
        let mut fatal = keywords
            .flag(Setting::AnyErrorsFatal, renderer)?
            .unwrap_or(self.run.variables().config.any_errors_fatal);
        if self.options.strategy != Strategy::Linear {
            if scheduling == Scheduling::Once {
                let message = format!(
                    "'{}' runs once for all hosts, so it needs the linear strategy",
                    task.action.value
                );
                return Err(Diagnostic::new(message).at(&task.position));
            }
            for (used, keyword) in [(&mut run_once, "run_once"), (&mut fatal, "any_errors_fatal")] {
                if std::mem::take(used) {
                    diagnostic::warn(Diagnostic::new(format!(
                        "'{keyword}' has no effect without the linear strategy"
                    )));
                }
            }
        }
        let single = run_once || scheduling == Scheduling::Once;
        let width = keywords.number(Setting::Throttle, renderer)?.unwrap_or(0.0) as usize;
        Ok(TaskOptions {
            run_once,
            single,
            in_host_order: scheduling == Scheduling::InHostOrder || width == 1,
            errors_are_fatal: fatal || single,
            throttle: (width > 0).then(|| self.throttle(task, width)),
        })
    }

    async fn execute(
        self: &Arc<Self>,
        task: &Arc<Task>,
        info: &Arc<TaskInfo>,
        host_indices: &[HostIndex],
        options: &TaskOptions,
        path: &ExecutionPath,
    ) -> Result<Vec<Option<Outcome>>> {
        let on_own_threads = host_indices.len() > HOSTS_PER_THREAD && !options.in_host_order;
        let barrier = self.resume_barrier(task, host_indices, path).await;
        let barrier = barrier.as_ref();
        let start = |&host_index: &HostIndex| {
            let execution = self.execution(task, info, host_index, path, options.single);
            *execution.barrier_hold.lock() = barrier.and_then(|it| it.hold_for(host_index));
            self.run_within_limits(execution, options, barrier, on_own_threads)
        };
        try_join_all(host_indices.iter().map(start).collect::<Vec<_>>()).await
    }

    pub(super) fn execution(
        self: &Arc<Self>,
        task: &Arc<Task>,
        info: &Arc<TaskInfo>,
        host_index: HostIndex,
        path: &ExecutionPath,
        for_all: bool,
    ) -> Execution {
        let (host, task_key) = (self.hosts[host_index].clone(), path.key.then(task.identity));
        Execution {
            batch: self.clone(),
            task: task.clone(),
            info: info.clone(),
            layers: self.layers(),
            path: path.clone(),
            // Which host runs it for all may change when a failed host comes back.
            key: if for_all {
                task_key.then_number(path.batch as u64)
            } else {
                task_key.then(&*host)
            },
            task_key,
            for_all,
            barrier_hold: Default::default(),
            host_index,
            host,
        }
    }

    async fn run_within_limits(
        &self,
        execution: Execution,
        options: &TaskOptions,
        barrier: Option<&ResumeBarrier>,
        on_own_thread: bool,
    ) -> Result<Option<Outcome>> {
        if let Some(barrier) = barrier {
            barrier.wait(&execution).await;
        }
        let _throttled = match &options.throttle {
            Some(throttle) => throttle.acquire().await.ok(),
            None => None,
        };
        let _fork = match self.options.strategy {
            Strategy::HostPinned => None,
            _ => self.run.forks.acquire().await.ok(),
        };
        if self.run.operator.has_interrupted() {
            return Ok(None);
        }
        if !on_own_thread {
            return execution.run().await.map(Some);
        }
        let outcome = tokio::spawn(execution.run()).await;
        outcome
            .unwrap_or_else(|error| Err(Diagnostic::new(format!("internal error: {error}"))))
            .map(Some)
    }

    /// Stores variables only once every host has finished, so that none sees another's half-way.
    fn remember(&self, task: &Task, host_index: HostIndex, outcome: &Outcome, run_once: bool) {
        let variables = self.run.variables();
        let hosts = match run_once {
            true => self.names(
                &self.hosts_where(&self.host_indices(), |host_state| !host_state.unreachable),
            ),
            false => self.names(&[host_index]),
        };
        let succeeded = matches!(outcome.status, Status::Ok | Status::Changed);
        for StateUpdate { kind, delegate } in outcome.updates.iter().filter(|_| succeeded) {
            for host in delegate.as_ref().map_or(&hosts[..], std::slice::from_ref) {
                match kind {
                    UpdateKind::Facts(facts) => variables.add_facts(host, facts, &task.position),
                    UpdateKind::SetVariables(layer) => variables.set(host, layer),
                    UpdateKind::IncludedVariables(layer) => variables.add_included(host, layer),
                    UpdateKind::AddedHost(added) => self.state().list_host(added),
                    UpdateKind::Stats { data, per_host, aggregate } => {
                        self.add_stats(per_host.then_some(host), data, *aggregate);
                        if !per_host {
                            break;
                        }
                    }
                }
            }
        }
        if let Some(name) = &task.register {
            let mut registered = Layer::default();
            registered.set(name.clone(), outcome.result.clone(), Some(&task.position));
            hosts.iter().for_each(|host| variables.set(host, &registered));
        }
    }

    fn add_stats(&self, host: Option<&Text>, data: &Map, aggregate: bool) {
        let mut stats = self.run.stats.lock();
        let known = stats.custom.entry(host.map(Text::to_string)).or_default();
        for (name, value) in data {
            let total = known
                .get_by(name)
                .filter(|_| aggregate)
                .map_or_else(|| value.clone(), |sum| added(sum, value));
            known.insert(name, total);
        }
    }

    fn count(&self, task: &Task, host_index: HostIndex, outcome: &Outcome, path: &ExecutionPath) {
        let host = &self.hosts[host_index];
        match outcome.status {
            Status::Failed { ignored: false } => self.fail(task, host_index, &outcome.result, path),
            Status::Unreachable { ignored: false } => {
                self.run.unreachable.lock().insert(host.clone());
                let mut state = self.state();
                state.host_states[host_index].unreachable = true;
                state.set_removed(host_index, true);
            }
            _ => {}
        }
        if let Some(role) = task.context.role()
            && !matches!(outcome.status, Status::Skipped | Status::Unreachable { .. })
        {
            self.state().host_states[host_index].roles_begun.insert(role.identity.clone());
        }

        let mut stats = self.run.stats.lock();
        let counts = stats.of(host);
        match outcome.status {
            // An include counts once for each file that it loads.
            Status::Ok | Status::Changed if task.is_include() => {}
            Status::Ok => counts.ok += 1,
            Status::Changed => (counts.ok, counts.changed) = (counts.ok + 1, counts.changed + 1),
            Status::Skipped => counts.skipped += 1,
            Status::Failed { ignored: false } if path.rescuable => counts.rescued += 1,
            Status::Failed { ignored: false } => counts.failed += 1,
            Status::Unreachable { ignored: false } => counts.unreachable += 1,
            Status::Failed { ignored: true } | Status::Unreachable { ignored: true } => {
                (counts.ok, counts.ignored) = (counts.ok + 1, counts.ignored + 1);
                counts.changed +=
                    u64::from(outcome.result.get("changed").is_some_and(Value::is_truthy));
            }
        }
    }

    pub(super) fn fail(
        &self,
        task: &Task,
        host_index: HostIndex,
        result: &Value,
        path: &ExecutionPath,
    ) {
        if path.rescuable {
            let about = Map::new()
                .with("ansible_failed_task", task.summary())
                .with("ansible_failed_result", result);
            self.run
                .variables()
                .set(&self.hosts[host_index], &Layer::from_map(&about, Some(&task.position)));
        }
        let mut state = self.state();
        state.host_states[host_index].lost = !path.rescuable;
        state.fail(host_index, Failure::Once);
    }

    /// Applies `any_errors_fatal`, `run_once` and `max_fail_percentage` to the other hosts.
    fn spread_failures(
        &self,
        failed: &[HostIndex],
        host_indices: &[HostIndex],
        options: &TaskOptions,
        path: &ExecutionPath,
    ) {
        if failed.is_empty() || self.options.strategy != Strategy::Linear {
            return;
        }
        // A host that has left the play fails too, or it would carry the run into the next one.
        let others = self.hosts_where(&self.host_indices(), |host_state| {
            let has_left =
                host_state.ended && host_state.failure == Failure::None && !path.rescuable;
            options.errors_are_fatal && (host_state.is_working() || has_left)
        });
        let mut state = self.state();
        let failed_itself =
            failed.iter().any(|&host_index| !state.host_states[host_index].unreachable);
        for host_index in others {
            let twice = options.run_once && failed_itself && host_indices.contains(&host_index);
            state.host_states[host_index].lost = !path.rescuable;
            state.fail(host_index, if twice { Failure::Twice } else { Failure::Once });
        }
        let lost = state.host_states.iter().filter(|host_state| host_state.lost).count();
        if self
            .options
            .max_fail_percentage
            .is_some_and(|limit| lost as f64 / self.hosts.len() as f64 > limit / 100.0)
        {
            state.too_many_failed = true;
            self.run.operator.tell(&Event::NoHostsLeft);
        }
    }
}

fn describe(task: &Task, path: &ExecutionPath, renderer: &Renderer) -> TaskInfo {
    let name =
        task.written_name().map(|name| renderer.render(name).unwrap_or_else(|_| name.clone()));
    let module = match &task.kind {
        Kind::Run(resolved) => resolved.name.as_str(),
        _ => "",
    };
    TaskInfo {
        id: path.key.then(task.identity).then_number(path.batch as u64).to_string(),
        title: task.title(name.as_ref()).trim().to_owned(),
        position: task.position.clone(),
        included_from: task
            .context
            .includes
            .iter()
            .map(|inclusion| inclusion.position.clone())
            .collect(),
        is_handler: path.in_flush,
        has_rescue: path.rescuable,
        module: if module.is_empty() { task.action.value.to_string() } else { module.into() },
        runs_a_command: takes_command(module),
        is_message: matches!(&task.kind, Kind::Run(resolved) if resolved.traits.is_message),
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
