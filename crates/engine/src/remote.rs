//! The host as an action sees it: each call becomes a job with an identity of its own.

use std::pin::pin;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering};
use std::time::Duration;

use futures_util::future::BoxFuture;
use parking_lot::Mutex;
use tokio::time::Instant;

use super::attempts::Prepared;
use super::iteration::Iteration;
use super::job_cleanup::spool_of;
use super::{connection, inputs};
use crate::action::{JobMode, Remote, Result, flags};
use crate::diagnostic::{self, Diagnostic};
use crate::event::Event;
use crate::journal::{Content, Inputs, Phase, machine_name};
use crate::playbook::{Implementation, Resolved};
use crate::protocol::Job;
use crate::protocol::launch::AgentIdentity;
use crate::transport::{
    self, Attachments, Connections, Progress, RawOutput, Receipt, Target, Watcher,
};
use crate::value::Map;

/// How long past a `timeout` the node may take to confirm that it ended the job.
const CONFIRMATION: Duration = Duration::from_secs(30);

/// In seconds.
#[derive(Clone, Copy)]
pub struct Limits {
    pub timeout: Option<u64>,
    /// The `async` keyword.
    pub time_limit: Option<u64>,
    pub background: bool,
    /// How often to say that a job with `async` still runs.
    pub poll: Option<u64>,
}

pub struct RemoteHost<'a> {
    iteration: &'a Iteration<'a>,
    prepared: &'a Prepared,
    attempt: u64,
    deadline: Option<Instant>,
    target: OnceLock<diagnostic::Result<Target>>,
    jobs_started: AtomicU32,
    jobs_finished: AtomicU32,
    has_begun: AtomicBool,
    receipts: Mutex<Vec<Receipt>>,
    /// Set by an action plugin.
    mode: Mutex<Option<JobMode>>,
    /// If there is one, the first job is described here instead of being sent.
    dry_run_inputs: Option<OnceLock<Inputs>>,
}

impl<'a> RemoteHost<'a> {
    pub fn new(iteration: &'a Iteration<'a>, prepared: &'a Prepared, attempt: u64) -> Self {
        let deadline = prepared
            .limits
            .timeout
            .and_then(|seconds| Instant::now().checked_add(Duration::from_secs(seconds)));
        let (jobs_started, jobs_finished, has_begun, receipts) = Default::default();
        Self {
            iteration,
            prepared,
            attempt,
            deadline,
            target: OnceLock::new(),
            jobs_started,
            jobs_finished,
            has_begun,
            receipts,
            mode: Mutex::default(),
            dry_run_inputs: None,
        }
    }

    /// The inputs that the step would now have, in the shape of `then`. Nothing reaches a node.
    pub async fn dry_run(
        iteration: &'a Iteration<'a>,
        prepared: &'a Prepared,
        then: &Inputs,
    ) -> Option<Inputs> {
        let remote =
            Self { dry_run_inputs: Some(OnceLock::new()), ..Self::new(iteration, prepared, 1) };
        iteration.step.begin_dry_run();
        iteration.step.enter_phase(Phase::Attempt(1));
        if then.content.is_some() && remote.sends_files() {
            let _ = iteration.dispatch(prepared, &remote).await;
        }
        let without_content = || {
            let target = remote.target().ok()?;
            let environment = then.environment.and_then(|_| iteration.environment().ok());
            Some(iteration.inputs(prepared, &target, environment.as_deref(), None))
        };
        let described = remote.dry_run_inputs.as_ref().and_then(OnceLock::get);
        let inputs = described.cloned().or_else(without_content);
        iteration.step.enter_phase(Phase::Preparation);
        iteration.step.end_dry_run();
        inputs
    }

    fn sends_files(&self) -> bool {
        let implementation = &self.prepared.resolved.implementation;
        matches!(implementation, Implementation::Action(action) if action.sends_files)
    }

    pub fn was_used(&self) -> bool {
        self.has_begun.load(Ordering::Relaxed)
    }

    /// Call once the journal has the attempt's ending.
    pub fn release_jobs(&self) {
        self.iteration.release(std::mem::take(&mut *self.receipts.lock()));
    }

    /// Comes before anything is done to a node.
    async fn begin(&self, inputs: impl FnOnce() -> Inputs) -> Result<Running<'a>> {
        let (iteration, execution) = (self.iteration, self.iteration.execution);
        let run = &execution.batch.run;
        if !self.was_used() {
            let missed =
                iteration.with_description(self.prepared, |it| iteration.step.changes_before(it));
            run.confirm(Vec::from_iter(missed)).await?;
            if run.operator.has_interrupted() {
                return Err(transport::Error::Cancelled.into());
            }
        }
        self.has_begun.store(true, Ordering::Relaxed);
        execution.barrier_hold.lock().take();
        iteration.with_description(self.prepared, |description| {
            iteration.step.begin(description, || Some(inputs()))
        });
        run.running
            .lock()
            .insert(iteration.step.key, (execution.host.clone(), execution.info.clone()));
        Ok(Running(iteration))
    }

    /// The node enforces the timeout of a job; this does so for whatever else the task waits on.
    pub async fn within_timeout(&self, work: impl Future<Output = Result<Map>>) -> Result<Map> {
        let Some(deadline) = self.deadline else {
            return work.await;
        };
        let overdue = async {
            tokio::time::sleep_until(deadline).await;
            if self.jobs_started.load(Ordering::Relaxed)
                > self.jobs_finished.load(Ordering::Relaxed)
            {
                tokio::time::sleep(CONFIRMATION).await;
            }
        };
        tokio::select! {
            result = work => result,
            () = overdue => Err(transport::Error::TimedOut.into()),
        }
    }

    fn connections(&self) -> &Connections {
        &self.iteration.execution.batch.run.connections
    }

    fn limits(&self) -> Limits {
        match &*self.mode.lock() {
            Some(mode) if !mode.is_async => {
                Limits { time_limit: None, poll: None, background: false, ..self.prepared.limits }
            }
            _ => self.prepared.limits,
        }
    }

    /// The job as an action plugin wants it.
    fn in_mode(&self, job: Job) -> Job {
        let Some(JobMode { check_mode, diff, environment, is_async, .. }) =
            self.mode.lock().clone()
        else {
            return job;
        };
        // A resumed plugin that takes another course must not get the result of another module.
        let id = if is_async { job.id } else { format!("{}.{}", job.id, job.module) };
        Job { id, check_mode, diff, environment, ..job }
    }

    fn job(&self, target: &Target, module: &str, args: Map) -> Result<Job> {
        let (execution, limits) = (self.iteration.execution, self.limits());
        let environment = self.iteration.environment()?;
        let call = self.jobs_started.fetch_add(1, Ordering::Relaxed);
        let mut timeout = limits.time_limit;
        if let Some(deadline) = self.deadline
            && !limits.background
        {
            let left = deadline.duration_since(Instant::now()).as_secs_f64().ceil().max(1.0) as u64;
            timeout = Some(timeout.map_or(left, |limit| limit.min(left)));
        }
        let id = self.iteration.step.job_id(self.attempt, call.into());
        let [major, minor, _] = self.iteration.renderer.dialect().release();
        let settings = || self.iteration.delegation.settings(&self.iteration.renderer);
        let uses_python = execution.batch.run.project.catalog.traits(module).uses_python;
        tracing::debug!(job = %id, host = %execution.host, module, "starting");
        Ok(Job {
            id,
            module: module.to_owned(),
            args,
            check_mode: self.prepared.check_mode,
            diff: self.prepared.diff,
            environment,
            timeout,
            background: limits.background,
            remote_tmp: match target.endpoint.ssh() {
                Some(settings) => settings.remote_tmp.clone(),
                None => settings()?.remote_tmp()?,
            },
            python: if uses_python { settings()?.python()? } else { None },
            ansible_version: [major, minor],
            ..Job::default()
        })
    }

    async fn run_job(
        &self,
        target: Target,
        module: &str,
        args: Map,
        mut attachments: Attachments,
    ) -> Result<Map> {
        let (execution, step) = (self.iteration.execution, &self.iteration.step);
        let job = self.job(&target, module, args)?;
        let content = self.describe(&mut attachments).await?;
        // `synchronize` sends its job elsewhere, but its effect is on the task's own host.
        let own_target = self.target()?;
        let inputs =
            || self.iteration.inputs(self.prepared, &own_target, Some(&job.environment), content);
        if let Some(dry_run_inputs) = &self.dry_run_inputs {
            dry_run_inputs.get_or_init(inputs);
            return Err(transport::Error::Cancelled.into());
        }
        if let Some(result) = self.ask_early(&target, &job, &attachments).await {
            self.begin(inputs).await?;
            return Ok(without_instructions(result));
        }
        let _running = self.begin(inputs).await?;
        execution.batch.run.make_way_for(&target).await;
        let (job, limits) = (self.in_mode(job), self.limits());
        let (earlier, has_expired) = step.earlier_request(&job.id).unzip();
        attachments.earlier = earlier;
        let (id, silent) = (job.id.clone(), self.iteration.no_log());
        let before_sending = |agent: &AgentIdentity| {
            if target == own_target {
                self.refuse_another_machine(&target, agent)?;
            }
            step.send_job(&id, agent, spool_of(&target), limits.background);
            Ok(())
        };
        let progress = |progress: Progress| match progress {
            Progress::Collected(receipt) => self.receipts.lock().push(receipt),
            Progress::Output(_) if silent => {}
            Progress::Output(bytes) => {
                execution.batch.run.operator.tell(&Event::Output { host: &execution.host, bytes });
            }
            Progress::Transfer { sent, total } => self.show_transfer(sent, total),
        };
        let watcher = Watcher { before_sending: &before_sending, progress: &progress };
        let running = pin!(self.connections().run(&target, job, attachments, watcher));
        let result = self.iteration.polled(&id, limits.poll, running).await;
        self.jobs_finished.fetch_add(1, Ordering::Relaxed);
        let mut result = result.map_err(|error| match (error, has_expired) {
            (transport::Error::Unknown { .. }, Some(true)) => {
                let message = "the task began too long ago for its node to remember, so its outcome is unknown";
                transport::Error::Unknown { message: message.into(), unreachable: false }
            }
            (error, _) => error,
        })?;
        if limits.time_limit.is_some() && !limits.background {
            result =
                result.with("ansible_job_id", &id).with("started", true).with("finished", true);
        }
        Ok(without_instructions(result))
    }

    /// Hashes the files that an action sends, once for both the journal and the job.
    async fn describe(&self, attachments: &mut Attachments) -> Result<Option<Content>> {
        if !self.sends_files() || (attachments.payloads.is_empty() && attachments.listing.is_null())
        {
            return Ok(None);
        }
        let described = self.connections().describe(&attachments.payloads).await?;
        let offers = &attachments.described.insert(described).offers;
        Ok(Some(inputs::content(offers, &attachments.listing)))
    }

    /// Stops the run if the node is not the machine on which the host's finished steps ran. Those
    /// have
    /// been replayed by now, so only another resume can run them on the new machine.
    fn refuse_another_machine(
        &self,
        target: &Target,
        agent: &AgentIdentity,
    ) -> std::result::Result<(), transport::Error> {
        let (run, node) = (&self.iteration.execution.batch.run, self.iteration.node(self.prepared));
        let machine = machine_name(node, &target.address());
        let is_same_machine = run.options.resume.same_machine.iter().any(|host| host == node);
        if !run.journal.is_replacement(&machine, &agent.machine_id, is_same_machine) {
            return Ok(());
        }
        let problem = format!(
            "stopped, because {machine} is not the machine on which its finished tasks ran: its \
             /etc/machine-id is another"
        );
        run.stop(Diagnostic::new(problem).hint(format!(
            "resume with --accept-changes to run them again there, or with --same-machine {node}"
        )));
        Err(transport::Error::Cancelled)
    }

    /// Waits for the iteration's place in its loop. Gives the result if the job has nothing to
    /// change.
    async fn ask_early(
        &self,
        target: &Target,
        job: &Job,
        attachments: &Attachments,
    ) -> Option<Map> {
        let (ticket, step) = (self.iteration.ticket.as_ref()?, &self.iteration.step);
        let mut answer = None;
        if ticket.may_ask_early() && !step.was_under_way(self.attempt) {
            let question = Job { id: format!("{}.early", job.id), check_mode: true, ..job.clone() };
            let (payloads, described) =
                (attachments.payloads.clone(), attachments.described.clone());
            let files = Attachments { payloads, described, ..Attachments::default() };
            answer = self.connections().run(target, question, files, Watcher::NONE).await.ok();
        }
        let is_still_valid = ticket.wait().await;
        let answer = answer?;
        let is_no_change = !["changed", "failed", "skipped"].iter().any(|key| answer.flag(key));
        if is_still_valid && is_no_change { Some(answer) } else { None }
    }
}

/// Removes the `_ansible_` keys, by which actions instruct the engine. A node may use only the one
/// that hides its result.
fn without_instructions(mut result: Map) -> Map {
    let is_instruction = |key: &str| key.starts_with("_ansible_") && key != flags::NO_LOG;
    result.retain(|key, _| !key.as_str().is_some_and(is_instruction));
    result
}

/// Keeps an iteration among the running tasks.
struct Running<'a>(&'a Iteration<'a>);

impl Drop for Running<'_> {
    fn drop(&mut self) {
        self.0.execution.batch.run.running.lock().remove(&self.0.step.key);
    }
}

impl Remote for RemoteHost<'_> {
    fn target(&self) -> Result<Target> {
        let find = || connection::target(self.iteration);
        Ok(self.target.get_or_init(find).clone()?)
    }

    fn run<'a>(
        &'a self,
        module: &'a str,
        args: Map,
        attachments: Attachments,
    ) -> BoxFuture<'a, Result<Map>> {
        Box::pin(async move {
            let mut target = self.target()?;
            if self.mode.lock().as_ref().is_some_and(|mode| mode.as_login_user) {
                target.escalation = None;
            }
            self.run_job(target, module, args, attachments).await
        })
    }

    fn set_mode(&self, mode: JobMode) {
        *self.mode.lock() = Some(mode);
    }

    fn run_on<'a>(
        &'a self,
        target: Target,
        module: &'a str,
        args: Map,
    ) -> BoxFuture<'a, Result<Map>> {
        Box::pin(self.run_job(target, module, args, Attachments::default()))
    }

    fn defaults_for(&self, module: &str) -> Result<Map> {
        let traits = self.iteration.execution.batch.run.project.catalog.traits(module);
        let resolved =
            Resolved { name: module.into(), traits, implementation: Implementation::Module };
        Ok(self.iteration.defaults(&resolved)?)
    }

    fn delegate(&self) -> Option<&str> {
        self.prepared.delegate.as_deref()
    }

    fn raw<'a>(&'a self, command: &'a str) -> BoxFuture<'a, Result<RawOutput>> {
        Box::pin(async move {
            let (iteration, target) = (self.iteration, self.target()?);
            let _running =
                self.begin(|| iteration.inputs(self.prepared, &target, None, None)).await?;
            iteration.execution.batch.run.make_way_for(&target).await;
            let before_sending = || {
                if iteration.step.send_raw() {
                    return Ok(());
                }
                let problem = format!(
                    "stopped before {}: the journal cannot be written, and a node keeps no record \
                     of a raw command, so a resume could run it twice",
                    iteration.task_description().cited()
                );
                let hint = "make room for the journal, and resume";
                iteration.execution.batch.run.stop(Diagnostic::new(problem).hint(hint));
                Err(transport::Error::Cancelled)
            };
            Ok(self.connections().raw(&target, command, &before_sending).await?)
        })
    }

    fn reset(&self) -> BoxFuture<'_, Result<()>> {
        Box::pin(async move {
            self.iteration.execution.batch.run.reset_connection(&self.target()?).await;
            Ok(())
        })
    }

    fn show_transfer(&self, done: u64, total: u64) {
        let execution = self.iteration.execution;
        execution.batch.run.operator.tell(&Event::Transfer { host: &execution.host, done, total });
    }
}
