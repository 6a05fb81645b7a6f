//! Walking a play's sections and blocks with a set of hosts.

use std::collections::BTreeMap;
use std::sync::Arc;

use futures_util::future::{BoxFuture, try_join_all};

use super::batch::{Batch, Failure, HostIndex, HostState, Strategy};
use super::invalidation::StepLog;
use crate::config::Gathering;
use crate::diagnostic::Result;
use crate::journal::Trigger;
use crate::journal::identity::Key;
use crate::playbook::{Block, Role, Step, starting_at};
use crate::template::Renderer;

/// Where in the run a list of steps is.
#[derive(Clone, Default)]
pub struct ExecutionPath {
    /// The play, and the includes and handler flushes on the way: the stem of a step's identity.
    pub key: Key,
    pub batch: usize,
    /// Collects the steps that a failure may invalidate.
    pub step_log: Option<Arc<StepLog>>,
    /// Inside the body of a block that has a `rescue`.
    pub rescuable: bool,
    /// Inside a `rescue` or an `always`.
    pub in_cleanup: bool,
    pub in_flush: bool,
    /// In a handler: what made it due on each host.
    pub triggers: Option<Arc<BTreeMap<HostIndex, Vec<Trigger>>>>,
    pub include_depth: usize,
}

impl ExecutionPath {
    pub fn of_batch(play: Key, batch: usize) -> Self {
        Self { key: play, batch, ..Self::default() }
    }

    #[must_use]
    pub fn within(&self, part: impl AsRef<[u8]>) -> Self {
        Self { key: self.key.then(part), ..self.clone() }
    }
}

impl Batch {
    /// `renderer` has the play's variables, for tags.
    pub async fn run(self: &Arc<Self>, path: ExecutionPath, renderer: &Renderer) -> Result<()> {
        let mut sections = Vec::new();
        for section in &self.play.sections {
            sections.push(self.run.tags.select(section, renderer)?);
        }
        if !self.skip_to_start(&mut sections) {
            return Ok(());
        }
        self.absorb(&self.play.found);
        let gathers = self.run.tags.selects(&self.play.gathering, renderer)?;
        if self.options.strategy == Strategy::Linear {
            return self.sections(gathers, &sections, &self.host_indices(), &path).await;
        }
        let alone = async |host_index| {
            let pinned = self.options.strategy == Strategy::HostPinned;
            let _fork = if pinned { self.run.forks.acquire().await.ok() } else { None };
            self.sections(gathers, &sections, &[host_index], &path).await
        };
        try_join_all(self.host_indices().into_iter().map(alone)).await.map(drop)
    }

    /// Applies `--start-at-task`. False if its task is still to come in a later play.
    fn skip_to_start(&self, sections: &mut [Vec<Step>]) -> bool {
        let mut start_at_task = self.run.start_at_task.lock();
        for section in sections {
            let Some(name) = start_at_task.as_deref() else {
                break;
            };
            let rest = starting_at(section, name);
            start_at_task.take_if(|_| rest.is_some());
            *section = rest.unwrap_or_default();
        }
        start_at_task.is_none()
    }

    async fn sections(
        self: &Arc<Self>,
        gathers: bool,
        sections: &[Vec<Step>],
        host_indices: &[HostIndex],
        path: &ExecutionPath,
    ) -> Result<()> {
        if gathers {
            let lacking: Vec<_> = host_indices
                .iter()
                .copied()
                .filter(|&host_index| self.needs_facts(host_index))
                .collect();
            self.task(&self.play.gathering, &lacking, path).await?;
        }
        for (number, steps) in sections.iter().enumerate() {
            let entering = self.hosts_where(host_indices, HostState::is_working);
            self.steps(steps, &entering, path).await?;
            self.settle(&entering);
            let flush = path.within(format!("section {number}"));
            match self.options.force_handlers {
                true => self.force_handlers(&entering, flush).await?,
                false => self.flush_handlers(&entering, &flush).await?,
            }
        }
        Ok(())
    }

    /// A host that resumes has tasks left, which may notify these handlers again.
    async fn force_handlers(
        self: &Arc<Self>,
        host_indices: &[HostIndex],
        flush: ExecutionPath,
    ) -> Result<()> {
        let (failed, step_log) =
            (self.failed_and_reachable(host_indices), Arc::new(StepLog::default()));
        let flush = ExecutionPath { step_log: Some(step_log.clone()), ..flush };
        self.despite_failures(host_indices, self.flush_handlers(host_indices, &flush)).await?;
        self.invalidate_forced_handlers(&step_log, &failed);
        Ok(())
    }

    fn needs_facts(&self, host_index: HostIndex) -> bool {
        let variables = self.run.variables();
        match (variables.config.gathering, self.options.gather_facts) {
            (_, Some(false)) | (Gathering::Explicit, None) => false,
            (Gathering::Smart, _) => !variables.has_gathered_facts(&self.hosts[host_index]),
            _ => true,
        }
    }

    pub(super) fn steps<'a>(
        self: &'a Arc<Self>,
        steps: &'a [Step],
        host_indices: &'a [HostIndex],
        path: &'a ExecutionPath,
    ) -> BoxFuture<'a, Result<()>> {
        Box::pin(async move {
            for step in steps {
                match step {
                    Step::Task(task) => self.task(task, host_indices, path).await?,
                    Step::Block(block) => self.block(block, host_indices, path).await?,
                    Step::RoleEnd(role) => self.end_role(role, host_indices),
                }
            }
            Ok(())
        })
    }

    async fn block(
        self: &Arc<Self>,
        block: &Block,
        host_indices: &[HostIndex],
        path: &ExecutionPath,
    ) -> Result<()> {
        let host_indices = &self.hosts_where(host_indices, |host_state| {
            host_state.is_working() && !host_state.leaving_role
        });
        if host_indices.is_empty() {
            return Ok(());
        }
        let restartable = self.restartable_block(block, host_indices, path);
        let path = restartable.as_ref().map_or(path, |restartable| &restartable.path);
        let in_body =
            ExecutionPath { rescuable: path.rescuable || !block.rescue.is_empty(), ..path.clone() };
        self.steps(&block.body, host_indices, &in_body).await?;
        let path = &ExecutionPath { in_cleanup: true, ..path.clone() };
        if !block.rescue.is_empty() {
            let rescued = self.hosts_where(host_indices, |host_state| {
                host_state.is_present() && host_state.failure == Failure::Once
            });
            self.settle(host_indices);
            for &host_index in &rescued {
                let mut state = self.state();
                (state.host_states[host_index].failure, state.host_states[host_index].lost) =
                    (Failure::None, false);
                state.set_removed(host_index, false);
            }
            self.steps(&block.rescue, &rescued, path).await?;
        }
        if !block.always.is_empty() {
            let entering =
                self.hosts_where(host_indices, |host_state| host_state.failure != Failure::Twice);
            self.despite_failures(&entering, self.steps(&block.always, &entering, path)).await?;
        }
        self.settle(host_indices);
        restartable
            .into_iter()
            .for_each(|restartable| self.leave_restartable_block(restartable, host_indices));
        Ok(())
    }

    /// Runs `work` with failed hosts taking part. They are failed again afterwards.
    async fn despite_failures(
        &self,
        host_indices: &[HostIndex],
        work: impl Future<Output = Result<()>>,
    ) -> Result<()> {
        let failed =
            self.hosts_where(host_indices, |host_state| host_state.failure != Failure::None);
        let cleared_before = self.state().errors_cleared;
        let mark = |failure| {
            let mut state = self.state();
            if state.errors_cleared == cleared_before {
                failed
                    .iter()
                    .for_each(|&host_index| state.host_states[host_index].failure = failure);
            }
        };
        mark(Failure::None);
        work.await?;
        mark(Failure::Once);
        Ok(())
    }

    /// A second failure reaches no further than the block that holds its task.
    pub(super) fn settle(&self, host_indices: &[HostIndex]) {
        for host_index in
            self.hosts_where(host_indices, |host_state| host_state.failure == Failure::Twice)
        {
            self.state().host_states[host_index].failure = Failure::Once;
        }
    }

    fn end_role(&self, role: &Role, host_indices: &[HostIndex]) {
        let mut state = self.state();
        for &host_index in host_indices {
            let host_state = &mut state.host_states[host_index];
            host_state.leaving_role = false;
            if host_state.is_working() && host_state.roles_begun.contains(&role.identity) {
                host_state.roles_done.insert(role.identity.clone());
            }
        }
    }
}
