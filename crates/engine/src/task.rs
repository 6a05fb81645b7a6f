//! One task across hosts: who runs it, and how many at once.

use std::sync::Arc;

use futures_util::future::try_join_all;
use tokio::sync::Semaphore;

use super::batch::{Batch, HostIndex, Strategy};
use super::execution::{Execution, Outcome};
use super::resume_barrier::ResumeBarrier;
use super::steps::ExecutionPath;
use super::{Run, description, outline, threads};
use crate::action::Scheduling;
use crate::diagnostic::{self, Class, Diagnostic, Result};
use crate::event::{Event, Outline, Status, TaskInfo};
use crate::playbook::{Implementation, Kind, Resolved, Setting, Task, takes_command};
use crate::template::Renderer;

/// Up to this many hosts share one thread, which keeps their lines in inventory order.
const HOSTS_PER_THREAD: usize = 16;

#[derive(Clone, Copy)]
enum Placement {
    /// On the engine's thread.
    Here,
    /// The same, until lookups have waited more often than this.
    HereUntil {
        waits: u64,
    },
    AnyThread,
}

/// How a task is scheduled. These keywords are rendered once, with the first host's variables.
pub struct TaskOptions {
    pub run_once: bool,
    /// Only the first host runs it, with or without `run_once`.
    single: bool,
    in_host_order: bool,
    pub errors_are_fatal: bool,
    throttle: Option<Arc<Semaphore>>,
}

impl Batch {
    pub(super) async fn task(
        self: &Arc<Self>,
        task: &Arc<Task>,
        hosts: &[HostIndex],
        path: &ExecutionPath,
    ) -> Result<()> {
        let mut runners = self.runners(hosts, task, path.in_flush);
        let Some(&first) = runners.first() else {
            return Ok(());
        };
        let (info, options) = {
            let renderer = self.renderer(task, first)?;
            let mut info = describe(&self.run, task, path, &renderer);
            let options = self.task_options(task, &renderer)?;
            // Hosts that do not move in step are in no one phase.
            let outline = info.outline.filter(|_| self.options.strategy == Strategy::Linear);
            info.outline = outline.map(|it| Outline { is_for_all: options.single, ..it });
            (Arc::new(info), options)
        };
        if let Kind::Meta(meta) = task.kind {
            return self.meta(meta, task, &info, &runners, path).await;
        }
        if !self.run.may_step(&info.title).await? {
            return Ok(());
        }
        if options.single {
            runners.truncate(1);
        }
        self.run.operator.tell(&Event::TaskStarted { task: &info, hosts: runners.len() });

        let outcomes = self.execute(task, &info, &runners, &options, path).await?;
        refuse_to_pass_over(task, &outcomes, path)?;
        let (mut failed, mut inclusions) = (Vec::new(), Vec::new());
        let mut succeeded = None;
        for (host, outcome) in runners.into_iter().zip(outcomes) {
            // Without an outcome, the run was interrupted before the host started the task.
            let Some(mut outcome) = outcome else { continue };
            self.store_variables(task, host, &outcome, options.run_once);
            self.update_host_state(task, host, &outcome, path);
            self.count(task, host, &outcome, path);
            self.note_resume_change(&info, host, &outcome);
            match outcome.status {
                Status::Failed { ignored: false } | Status::Unreachable { ignored: false } => {
                    failed.push(host)
                }
                Status::Changed => self.notify(host, &outcome, task, path)?,
                _ => {}
            }
            if matches!(outcome.status, Status::Ok | Status::Changed) {
                succeeded.get_or_insert(host);
            }
            if let Some(log) = &path.step_log
                && let Some(carried) = &log.carried
            {
                let key = path.key.then(task.identity);
                self.deliver_carried(carried, key, (host, options.single), &outcome);
            }
            if outcome.status != (Status::Failed { ignored: false }) {
                inclusions.extend(outcome.inclusions.drain(..).map(|inclusion| (host, inclusion)));
            }
        }
        if let Some(host) = succeeded.filter(|_| info.outline.is_some() && failed.is_empty()) {
            self.tell_plan_and_summary(task, host)?;
        }
        let included = self.load_inclusions(task, &info, inclusions, path, &mut failed)?;
        self.spread_failures(&failed, hosts, &options, path);
        self.run_inclusions(included).await
    }

    pub(super) fn renderer(&self, task: &Task, host: HostIndex) -> Result<Renderer> {
        let stack = self.run.variables().stack(
            &self.layers(),
            &task.context.layers,
            Some(&self.host_names[host]),
        )?;
        Ok(stack.into_renderer())
    }

    fn task_options(&self, task: &Task, renderer: &Renderer) -> Result<TaskOptions> {
        let keywords = &task.context.keywords;
        let scheduling = match &task.kind {
            Kind::Run(resolved) => match &resolved.implementation {
                Implementation::Action(action) => action.scheduling,
                Implementation::Plugin(plugin) if plugin.runs_once(self.run.project.bridge()) => {
                    Scheduling::Once
                }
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
            throttle: if width > 0 { Some(self.throttle(task, width)) } else { None },
        })
    }

    async fn execute(
        self: &Arc<Self>,
        task: &Arc<Task>,
        info: &Arc<TaskInfo>,
        hosts: &[HostIndex],
        options: &TaskOptions,
        path: &ExecutionPath,
    ) -> Result<Vec<Option<Outcome>>> {
        let is_linear = self.options.strategy == Strategy::Linear;
        let side_by_side = if is_linear { hosts.len() } else { self.host_names.len() };
        let placement = match side_by_side {
            _ if options.in_host_order => Placement::Here,
            1 => Placement::Here,
            _ if hosts.len() > HOSTS_PER_THREAD => Placement::AnyThread,
            _ => Placement::HereUntil {
                waits: if is_linear { threads::waits() } else { self.waits_before },
            },
        };
        let barrier = self.resume_barrier(task, hosts, path).await;
        let barrier = barrier.as_ref();
        let start = |&host: &HostIndex| {
            let execution = self.execution(task, info, host, path, options.single);
            *execution.barrier_hold.lock() = barrier.and_then(|it| it.hold_for(host));
            self.run_within_limits(execution, options, barrier, placement)
        };
        try_join_all(hosts.iter().map(start).collect::<Vec<_>>()).await
    }

    pub(super) fn execution(
        self: &Arc<Self>,
        task: &Arc<Task>,
        info: &Arc<TaskInfo>,
        host: HostIndex,
        path: &ExecutionPath,
        for_all: bool,
    ) -> Execution {
        let name = self.host_names[host].clone();
        let task_key = path.key.then(task.identity);
        Execution {
            batch: self.clone(),
            task: task.clone(),
            info: info.clone(),
            layers: self.layers(),
            path: path.clone(),
            // Without the host's name: in a resume, another host may be the one that runs it.
            key: if for_all {
                task_key.then_number(path.batch as u64)
            } else {
                task_key.then(&*name)
            },
            task_key,
            for_all,
            barrier_hold: Default::default(),
            host_index: host,
            host: name,
        }
    }

    async fn run_within_limits(
        &self,
        execution: Execution,
        options: &TaskOptions,
        barrier: Option<&ResumeBarrier>,
        placement: Placement,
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
        let work = Box::pin(async move {
            if execution.batch.run.operator.has_interrupted() {
                return Ok(None);
            }
            execution.run().await.map(Some)
        });
        match placement {
            Placement::Here => work.await,
            Placement::HereUntil { waits } if waits == threads::waits() => {
                threads::here_until_one_waits(work).await
            }
            _ => threads::on_any_thread(work).await,
        }
    }
}

/// `ignore_errors` and `rescue` are for a module's own failures. One that cannot run at all would
/// have run under Ansible, or stopped it.
fn refuse_to_pass_over(
    task: &Task,
    outcomes: &[Option<Outcome>],
    path: &ExecutionPath,
) -> Result<()> {
    let Kind::Run(Resolved { implementation: Implementation::Unavailable(reason), .. }) =
        &task.kind
    else {
        return Ok(());
    };
    let goes_on =
        |it: &Outcome| matches!(it.status, Status::Failed { ignored } if ignored || path.rescuable);
    if outcomes.iter().flatten().any(goes_on) {
        return Err(Diagnostic { class: Class::Syntax, ..reason.clone() });
    }
    Ok(())
}

fn describe(
    run: &Arc<Run>,
    task: &Arc<Task>,
    path: &ExecutionPath,
    renderer: &Renderer,
) -> TaskInfo {
    let name =
        task.written_name().map(|name| renderer.render(name).unwrap_or_else(|_| name.clone()));
    let module = match &task.kind {
        Kind::Run(resolved) => resolved.name.as_str(),
        _ => "",
    };
    let describe = {
        let (run, task, name, is_handler) =
            (run.clone(), task.clone(), name.clone(), path.in_flush);
        move || description::of_task(&run, &task, name.as_ref(), is_handler)
    };
    let own_name = || name.as_ref().unwrap_or(&task.action.value).to_string().trim().to_owned();
    TaskInfo {
        outline: outline::of_task(own_name, renderer),
        describe: Box::new(describe),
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
