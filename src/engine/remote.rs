//! The host as an action sees it: each call becomes a job with an identity of its own.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::Duration;

use futures_util::future::BoxFuture;
use sha2::{Digest, Sha256};
use tokio::time::Instant;

use super::attempts::Prepared;
use super::connection;
use super::turn::Turn;
use crate::action::{Remote, Result};
use crate::diagnostic;
use crate::event::Event;
use crate::protocol::Job;
use crate::transport::{self, Attachments, Connections, Progress, RawOutput, Target};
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
}

impl<'a> Machine<'a> {
    pub fn new(turn: &'a Turn<'a>, prepared: &'a Prepared, attempt: u64) -> Self {
        let deadline = prepared
            .limits
            .timeout
            .and_then(|seconds| Instant::now().checked_add(Duration::from_secs(seconds)));
        let (jobs_started, jobs_finished) = Default::default();
        Self {
            turn,
            prepared,
            attempt,
            deadline,
            target: OnceLock::new(),
            jobs_started,
            jobs_finished,
        }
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
        let step = (&execution.info.id, &execution.host, self.turn.index, self.attempt, call);
        let digest = Sha256::digest(format!("{}{step:?}", execution.batch.run.id));
        let left = self.deadline.map(|deadline| {
            deadline.duration_since(Instant::now()).as_secs_f64().ceil().max(1.0) as u64
        });
        // In the shape of Ansible's job ids, which playbooks can see.
        let number = |bytes: &[u8]| bytes.iter().fold(0, |sum, &byte| sum << 8 | u64::from(byte));
        let id = format!("j{}.{}", number(&digest[..8]), number(&digest[8..12]));
        tracing::debug!(job = %id, step = ?step, module, "starting");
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
        attachments: Attachments,
    ) -> Result<Map> {
        let execution = self.turn.execution;
        let job = self.job(module, args)?;
        let (id, silent) = (job.id.clone(), self.turn.no_log());
        let watch = |progress: Progress| match progress {
            Progress::Output(_) if silent => {}
            Progress::Output(bytes) => {
                execution.batch.run.operator.tell(&Event::Output { host: &execution.host, bytes });
            }
            Progress::Transfer { sent, total } => self.show_transfer(sent, total),
        };
        let result = self.connections().run(&target, job, attachments, &watch).await;
        self.jobs_finished.fetch_add(1, Ordering::Relaxed);
        let mut result = result?;
        // Such keys instruct the engine, which a node may not do.
        result.retain(|key, _| !key.as_str().is_some_and(|key| key.starts_with("_ansible_")));
        if self.prepared.limits.time_limit.is_some() && !self.prepared.limits.background {
            result = result.with("ansible_job_id", id).with("started", true).with("finished", true);
        }
        Ok(result)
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

    fn delegate(&self) -> Option<&str> {
        self.prepared.delegate.as_deref()
    }

    fn raw<'a>(&'a self, command: &'a str) -> BoxFuture<'a, Result<RawOutput>> {
        Box::pin(async move { Ok(self.connections().raw(&self.target()?, command).await?) })
    }

    fn reset(&self) -> BoxFuture<'_, Result<()>> {
        Box::pin(async move {
            self.connections().reset(&self.target()?.endpoint).await;
            Ok(())
        })
    }

    fn show_transfer(&self, done: u64, total: u64) {
        let execution = self.turn.execution;
        execution.batch.run.operator.tell(&Event::Transfer { host: &execution.host, done, total });
    }
}
