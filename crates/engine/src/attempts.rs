//! Running a task's action until it is done: retries, time limits, and judging each result.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use super::comparison::Verdict;
use super::execution::{Execution, all_hold, if_written};
use super::iteration::{Finished, Iteration, pause_for};
use super::remote::{Limits, RemoteHost};
use crate::action::{self, Call, PluginCall, Remote};
use crate::diagnostic::{Class, Diagnostic, Result};
use crate::event::Event;
use crate::playbook::{Implementation, Kind, Located, Resolved, Setting, unknown_module};
use crate::sys::Failure;
use crate::template::{Dialect, Renderer};
use crate::transport;
use crate::value::{Map, Text};
use crate::vars::Layer;

const RETRIES_WITH_UNTIL: u64 = 3;
const DEFAULT_DELAY: f64 = 5.0;

/// All that is rendered once, before the first attempt.
pub struct Prepared {
    pub resolved: Resolved,
    pub args: Map,
    pub delegate: Option<Text>,
    pub check_mode: bool,
    pub diff: bool,
    pub limits: Limits,
}

impl Iteration<'_> {
    pub(super) async fn attempts(&self) -> action::Result<Finished> {
        let (task, operator) = (self.task(), &self.execution.batch.run.operator);
        let mut prepared = self.prepare()?;
        if self.compare(&prepared).await? == Verdict::Restart {
            // Its templates get new answers, from its conditions on.
            if let Some(skipped) = self.skipped()? {
                return Ok(skipped);
            }
            prepared = self.prepare()?;
        }
        let default_retries = if task.until.is_empty() { 0 } else { RETRIES_WITH_UNTIL };
        let retries = self.number(&task.retries)?.map_or(default_retries, |count| count as u64);
        let mut attempt = 0;
        loop {
            attempt += 1;
            let mut finished = self.attempt(&prepared, attempt).await?;
            if retries > 0 {
                finished.result.insert("attempts", attempt);
            }
            self.add_invocation(&prepared, &mut finished);
            self.apply_conditions(&mut finished);
            if self.execution.path.rescuable && finished.result.flag("failed") {
                finished.arguments = Some(prepared.args.clone().into());
            }
            if retries == 0 || self.is_done(&finished)? {
                return Ok(finished);
            }
            if attempt <= retries {
                finished.no_log |= self.no_log();
                let retries_left = retries + 1 - attempt;
                let seconds = self.number(&task.delay)?.unwrap_or(DEFAULT_DELAY);
                let seconds = if seconds < 0.0 { 1.0 } else { seconds };
                let delay = Duration::try_from_secs_f64(seconds).unwrap_or_default();
                self.execution.report(&finished, |report| {
                    operator.tell(&Event::Retrying { report, retries_left, delay })
                });
                if self.was_replayed.load(Ordering::Relaxed) || pause_for(seconds, operator).await {
                    continue;
                }
                finished.cut_short = true;
            }
            // Ansible reports the retries here, not the attempts.
            finished.result.insert("attempts", attempt.min(retries));
            finished.result.insert("failed", true);
            return Ok(finished);
        }
    }

    fn number(&self, keyword: &Option<Located>) -> Result<Option<f64>> {
        if_written(keyword, Located::number, &self.renderer)
    }

    fn prepare(&self) -> action::Result<Prepared> {
        let (task, config) = (self.task(), &self.variables().config);
        let invocation = &self.execution.batch.run.options.invocation;
        let resolved = self.resolved()?;
        let seconds = |number: Option<f64>| number.map(|number| number as u64);

        let timeout = seconds(task.context.keywords.number(Setting::Timeout, &self.renderer)?);
        let timeout = timeout.unwrap_or(config.task_timeout);
        let time_limit = seconds(self.number(&task.time_limit)?).filter(|seconds| *seconds > 0);
        let poll = seconds(self.number(&task.poll)?).unwrap_or(config.poll_interval);
        let check_mode = self.flag(Setting::CheckMode)?.unwrap_or(invocation.check_mode);
        if check_mode && time_limit.is_some() {
            return Err(Failure::new("Check mode and async cannot be used on same task.").into());
        }
        Ok(Prepared {
            delegate: self.delegation.delegate()?,
            args: self.arguments(&resolved)?,
            diff: self.flag(Setting::Diff)?.unwrap_or(invocation.diff),
            limits: Limits {
                timeout: if timeout > 0 { Some(timeout) } else { None },
                time_limit,
                background: time_limit.is_some() && poll == 0,
                poll: time_limit.map(|_| poll).filter(|seconds| *seconds > 0),
            },
            resolved,
            check_mode,
        })
    }

    fn resolved(&self) -> Result<Resolved> {
        let task = self.task();
        if let Kind::Run(resolved) = &task.kind {
            return Ok(resolved.clone());
        }
        let (name, position) =
            (task.action.render(&self.renderer)?.to_string(), &task.action.position);
        let project = &self.execution.batch.run.project;
        project.resolve(&name, &task.context.keywords.collections, position).ok_or_else(|| {
            unknown_module(self.execution.batch.run.project.catalog, &name, position)
        })
    }

    async fn attempt(&self, prepared: &Prepared, attempt: u64) -> action::Result<Finished> {
        let Limits { timeout, time_limit, .. } = prepared.limits;
        if let Some(limit) = timeout.into_iter().chain(time_limit).min().map(Duration::from_secs) {
            let Execution { batch, host, .. } = self.execution;
            batch.run.operator.tell(&Event::TimeLimit { host, limit });
        }
        let mut cause = None;
        let result = match self.replay_or_run(prepared, attempt).await {
            Ok(result) => result,
            Err(action::Error::Invalid(error)) if self.returns_as_result(prepared, &error) => {
                Failure::new(&cause.insert(error).message).into_result()
            }
            // What an action refuses is a result like any other: `until` and `failed_when` see it.
            Err(action::Error::Failed(failure)) => failure.into_result(),
            Err(action::Error::Transport(transport::Error::TimedOut)) => match prepared.limits {
                Limits { timeout: Some(seconds), time_limit, .. }
                    if time_limit.is_none_or(|limit| seconds <= limit) =>
                {
                    return Err(self.timed_out(seconds).into());
                }
                Limits { time_limit, .. } => {
                    let message = format!(
                        "async task did not complete within the requested time - {}s",
                        time_limit.unwrap_or(0)
                    );
                    Failure::new(message).into_result()
                }
            },
            Err(other) => return Err(other),
        };
        if cause.is_none() && result.flag("failed") {
            cause = self.refused_parameters(prepared, &result).or_else(|| self.audit(prepared));
        }
        let failed_job = self.follow_background_job(prepared, &result);
        Ok(Finished { failed_job, cause, ..self.interpret_result(result, prepared)? })
    }

    /// A result says only in words that a native task refused its arguments, so its signature is asked.
    fn refused_parameters(&self, prepared: &Prepared, result: &Map) -> Option<Diagnostic> {
        let name = prepared.resolved.is_native().then_some(prepared.resolved.name.as_str())?;
        let signature = self.execution.batch.run.project.catalog.signature(name)?;
        signature.refusal(name, &prepared.args)?;
        let message = result.get("msg")?.to_string();
        Some(Diagnostic::new(message).hint(format!("`muster doc {name}` lists the parameters")))
    }

    /// What is wrong with the variables that a task has refused, at the place of the first.
    fn audit(&self, prepared: &Prepared) -> Option<Diagnostic> {
        let Implementation::Action(action) = prepared.resolved.implementation else { return None };
        let audits = action.audits?(&prepared.args, self.variables());
        let mut problems = audits.iter().flat_map(|audit| audit(&self.renderer));
        let mut first = problems.next()?;
        first.message.extend(problems.map(|other| format!("\nalso {}", other.redacted())));
        Some(first)
    }

    /// In 2.18 a missing file or a failed template is the action's result, which `failed_when` and
    /// `until` see. Later releases end the task there.
    fn returns_as_result(&self, prepared: &Prepared, error: &Diagnostic) -> bool {
        self.renderer.dialect() == Dialect::V218
            && error.class != Class::Interrupted
            && matches!(prepared.resolved.implementation, Implementation::Action(action) if action.sends_files)
    }

    fn timed_out(&self, seconds: u64) -> Failure {
        let action = &self.task().action.value;
        let message = match self.renderer.dialect() {
            Dialect::V218 => format!(
                "The {action} action failed to execute in the expected time frame ({seconds}) and was terminated"
            ),
            _ => format!("Task failed: Timed out after {seconds} second(s)."),
        };
        Failure::new(message).with("timedout", Map::new().with("period", seconds))
    }

    pub(super) async fn dispatch(
        &self,
        prepared: &Prepared,
        remote: &RemoteHost<'_>,
    ) -> action::Result<Map> {
        let (execution, name) = (self.execution, &prepared.resolved.name);
        let run = &execution.batch.run;
        let call = Call {
            name,
            args: prepared.args.clone(),
            host: &execution.host,
            title: &execution.info.title,
            position: &execution.task.position,
            check_mode: prepared.check_mode,
            diff: prepared.diff,
            verbosity: run.options.invocation.verbosity,
            dialect: self.variables().templar.dialect(),
            renderer: &self.renderer,
            loader: &self.variables().loader,
            config: &self.variables().config,
            variables: self.variables(),
            catalog: run.project.catalog,
            bundle: run.options.bundle.as_ref(),
            operator: &run.operator,
            remote,
        };
        if prepared.resolved.traits.needs_ssh && remote.target()?.container.is_some() {
            let problem =
                format!("{name} needs SSH, and cannot reach into a container or a chroot");
            return Err(Failure::because(problem, "use copy or fetch").into());
        }
        match &prepared.resolved.implementation {
            Implementation::Action(action)
                if prepared.limits.time_limit.is_some() && !action.allows_async =>
            {
                Err(Failure::new(format!("This action ({name}) does not support async.")).into())
            }
            Implementation::Action(action) => (action.run)(&call).await,
            Implementation::Module => action::run_module(&call).await,
            Implementation::Bridged(module) => {
                let node = self.delegation.settings(&self.renderer)?.theirs;
                action::foreign::run(module, run.project.bridge(), &call, &node).await
            }
            Implementation::Plugin(plugin) => {
                let node = &self.delegation.settings(&self.renderer)?.theirs;
                let plugin = PluginCall { plugin, bridge: run.project.bridge(), call: &call, node };
                Box::pin(plugin.run(self.described_for_plugin(prepared)?)).await
            }
            Implementation::Unavailable(reason) => Err(reason.clone().into()),
        }
    }

    /// Applies `changed_when` and then `failed_when`, which sees its verdict.
    fn apply_conditions(&self, finished: &mut Finished) {
        let task = self.task();
        if finished.result.flag("skipped") {
            return;
        }
        for (conditions, verdict) in
            [(&task.changed_when, "changed"), (&task.failed_when, "failed")]
        {
            if conditions.is_empty() {
                continue;
            }
            match all_hold(conditions, &self.renderer_after(finished)) {
                Ok(holds) => {
                    if verdict == "failed" {
                        finished.failed_when = Some(holds);
                        finished.result.insert("failed_when_result", holds);
                    }
                    finished.result.insert(verdict, holds);
                }
                Err(error) => {
                    finished.result.insert("failed", true);
                    finished
                        .result
                        .insert(format!("{verdict}_when_result"), &error.diagnostic.message);
                    finished.cause = Some(error.diagnostic);
                    return;
                }
            }
        }
    }

    fn is_done(&self, finished: &Finished) -> Result<bool> {
        match &self.task().until[..] {
            [] => Ok(!finished.result.flag("failed")),
            until => Ok(all_hold(until, &self.renderer_after(finished))?),
        }
    }

    fn renderer_after(&self, finished: &Finished) -> Renderer {
        let mut layer = Layer::default();
        finished.expose(self.task(), &self.stack, &mut layer, self.variables());
        let renderer = self.visible.with(&Arc::new(layer)).into_renderer();
        if self.no_log() {
            renderer.censor_warnings();
        }
        renderer
    }
}
