//! The host as an action sees it: each call becomes a job with an identity of its own.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering};
use std::time::Duration;

use futures_util::future::BoxFuture;
use parking_lot::Mutex;
use tokio::time::Instant;

use super::attempts::Prepared;
use super::connection;
use super::turn::Turn;
use crate::action::{Remote, Result};
use crate::diagnostic;
use crate::event::Event;
use crate::journal::Rejoin;
use crate::playbook::{Implementation, Resolved};
use crate::protocol::Job;
use crate::transport::{self, Attachments, Connections, Progress, RawOutput, Receipt, Target};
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
}

pub struct Machine<'a> {
    turn: &'a Turn<'a>,
    prepared: &'a Prepared,
    attempt: u64,
    deadline: Option<Instant>,
    target: OnceLock<diagnostic::Result<Target>>,
    jobs_started: AtomicU32,
    jobs_finished: AtomicU32,
    has_begun: AtomicBool,
    receipts: Mutex<Vec<Receipt>>,
}

impl<'a> Machine<'a> {
    pub fn new(turn: &'a Turn<'a>, prepared: &'a Prepared, attempt: u64) -> Self {
        let deadline = prepared
            .limits
            .timeout
            .and_then(|seconds| Instant::now().checked_add(Duration::from_secs(seconds)));
        let (jobs_started, jobs_finished, has_begun, receipts) = Default::default();
        Self {
            turn,
            prepared,
            attempt,
            deadline,
            target: OnceLock::new(),
            jobs_started,
            jobs_finished,
            has_begun,
            receipts,
        }
    }

    pub fn was_used(&self) -> bool {
        self.has_begun.load(Ordering::Relaxed)
    }

    /// Call once the journal has the attempt's ending.
    pub fn release_jobs(&self) {
        self.turn.release(std::mem::take(&mut *self.receipts.lock()));
    }

    /// Comes before anything is done to a node.
    async fn begin(&self) -> Result<Running<'a>> {
        let (turn, execution) = (self.turn, self.turn.execution);
        let run = &execution.batch.run;
        if !self.was_used() && self.attempt == 1 {
            run.confirm(turn.with_subject(self.prepared, |it| turn.step.changes_before(it)))
                .await?;
        }
        self.has_begun.store(true, Ordering::Relaxed);
        turn.with_subject(self.prepared, |subject| turn.step.begin(subject));
        run.running.lock().insert(turn.step.key, (execution.host.clone(), execution.info.clone()));
        Ok(Running(turn))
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
        &self.turn.execution.batch.run.connections
    }

    fn job(&self, module: &str, args: Map) -> Result<Job> {
        let (execution, limits) = (self.turn.execution, self.prepared.limits);
        let environment = self.turn.environment()?;
        let call = self.jobs_started.fetch_add(1, Ordering::Relaxed);
        let left = self.deadline.map(|deadline| {
            deadline.duration_since(Instant::now()).as_secs_f64().ceil().max(1.0) as u64
        });
        let id = self.turn.step.job_id(self.attempt, call.into());
        tracing::debug!(job = %id, host = %execution.host, module, "starting");
        Ok(Job {
            id,
            module: module.to_owned(),
            args,
            check_mode: self.prepared.check_mode,
            diff: self.prepared.diff,
            environment,
            timeout: left.filter(|_| !limits.background).into_iter().chain(limits.time_limit).min(),
            background: limits.background,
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
        let (execution, step) = (self.turn.execution, &self.turn.step);
        let job = self.job(module, args)?;
        if let Some(result) = self.ask_early(&target, &job, &attachments).await {
            self.begin().await?;
            return Ok(without_instructions(result));
        }
        let _running = self.begin().await?;
        let rejoin = step.rejoin(&job.id);
        attachments.earlier_boot = rejoin.as_ref().map(|rejoin| match rejoin {
            Rejoin::SentInBoot(boot_id) => boot_id.clone(),
            // Like any other boot than the present one, this keeps the node from starting the job.
            Rejoin::Expired => "expired".into(),
        });
        let (id, silent) = (job.id.clone(), self.turn.no_log());
        let watch = |progress: Progress| match progress {
            Progress::Sending { boot_id } => {
                step.send_job(&id, boot_id, self.prepared.limits.background)
            }
            Progress::Collected(receipt) => self.receipts.lock().push(receipt),
            Progress::Output(_) if silent => {}
            Progress::Output(bytes) => {
                execution.batch.run.operator.tell(&Event::Output { host: &execution.host, bytes });
            }
            Progress::Transfer { sent, total } => self.show_transfer(sent, total),
        };
        let result = self.connections().run(&target, job, attachments, &watch).await;
        self.jobs_finished.fetch_add(1, Ordering::Relaxed);
        let mut result = result.map_err(|error| match (error, rejoin) {
            (transport::Error::Unknown { .. }, Some(Rejoin::Expired)) => {
                let message = "the task began too long ago for its node to remember, so its outcome is unknown";
                transport::Error::Unknown { message: message.into(), unreachable: false }
            }
            (error, _) => error,
        })?;
        if self.prepared.limits.time_limit.is_some() && !self.prepared.limits.background {
            result = result.with("ansible_job_id", id).with("started", true).with("finished", true);
        }
        Ok(without_instructions(result))
    }

    /// Waits for the turn's place in its loop. Gives the result if the job has nothing to change.
    async fn ask_early(
        &self,
        target: &Target,
        job: &Job,
        attachments: &Attachments,
    ) -> Option<Map> {
        let (ticket, step) = (self.turn.ticket.as_ref()?, &self.turn.step);
        let mut answer = None;
        if ticket.may_ask_early() && !step.was_under_way(self.attempt) {
            let question = Job { id: format!("{}.early", job.id), check_mode: true, ..job.clone() };
            let files =
                Attachments { payloads: attachments.payloads.clone(), ..Attachments::default() };
            answer = self.connections().run(target, question, files, &|_| {}).await.ok();
        }
        let stands = ticket.wait().await;
        answer.filter(|result| {
            stands && !["changed", "failed", "skipped"].iter().any(|it| result.flag(it))
        })
    }
}

/// Such keys instruct the engine, which a node may not do.
fn without_instructions(mut result: Map) -> Map {
    result.retain(|key, _| !key.as_str().is_some_and(|key| key.starts_with("_ansible_")));
    result
}

/// Keeps a turn among the running tasks.
struct Running<'a>(&'a Turn<'a>);

impl Drop for Running<'_> {
    fn drop(&mut self) {
        self.0.execution.batch.run.running.lock().remove(&self.0.step.key);
    }
}

impl Turn<'_> {
    fn release(&self, receipts: Vec<Receipt>) {
        if !receipts.is_empty() {
            let journal = &self.execution.batch.run.journal;
            journal.once_durable(move || receipts.into_iter().for_each(Receipt::release));
        }
    }

    /// An earlier sitting may have ended before it could tell the node to forget these.
    pub(super) fn release_earlier_jobs(&self) {
        let jobs = self.step.take_earlier_jobs();
        if !jobs.is_empty()
            && let Ok(target) = connection::target(self)
        {
            let connections = &self.execution.batch.run.connections;
            self.release(jobs.into_iter().map(|job| connections.receipt(&target, job)).collect());
        }
    }
}

impl Remote for Machine<'_> {
    fn target(&self) -> Result<Target> {
        let find = || connection::target(self.turn);
        Ok(self.target.get_or_init(find).clone()?)
    }

    fn run<'a>(
        &'a self,
        module: &'a str,
        args: Map,
        attachments: Attachments,
    ) -> BoxFuture<'a, Result<Map>> {
        Box::pin(async move { self.run_job(self.target()?, module, args, attachments).await })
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
        Ok(self
            .turn
            .defaults(&Resolved { name: module.into(), implementation: Implementation::Module })?)
    }

    fn delegate(&self) -> Option<&str> {
        self.prepared.delegate.as_deref()
    }

    fn raw<'a>(&'a self, command: &'a str) -> BoxFuture<'a, Result<RawOutput>> {
        Box::pin(async move {
            let (target, _running) = (self.target()?, self.begin().await?);
            Ok(self.connections().raw(&target, command, &|| self.turn.step.send_raw()).await?)
        })
    }

    fn reset(&self) -> BoxFuture<'_, Result<()>> {
        Box::pin(async move {
            self.turn.execution.batch.run.reset_connection(&self.target()?.endpoint).await;
            Ok(())
        })
    }

    fn show_transfer(&self, done: u64, total: u64) {
        let execution = self.turn.execution;
        execution.batch.run.operator.tell(&Event::Transfer { host: &execution.host, done, total });
    }
}
