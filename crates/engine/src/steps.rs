//! Walking a play's sections and blocks with a set of hosts.

use std::collections::BTreeMap;
use std::sync::Arc;

use futures_util::future::{BoxFuture, try_join_all};

use super::batch::{Batch, HostIndex, Strategy};
use super::host_state::HostState;
use super::invalidation::StepLog;
use crate::config::Gathering;
use crate::diagnostic::Result;
use crate::journal::Trigger;
use crate::journal::identity::Key;
use crate::playbook::{Block, Reader, Repeated, Step, starting_at};
use crate::template::Renderer;

/// How the run came to a list of tasks: through which play, includes, blocks and handler flushes.
#[derive(Clone, Default)]
pub struct ExecutionPath {
    /// A digest of the play, and of the includes and handler flushes on the way here. The key of
    /// each step is derived from it.
    pub key: Key,
    pub batch: usize,
    /// Collects the steps that a failure may invalidate.
    pub step_log: Option<Arc<StepLog>>,
    /// Inside the body of a block that has a `rescue`.
    pub rescuable: bool,
    /// Inside a `rescue` or an `always`.
    pub in_cleanup: bool,
    /// Inside a handler.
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
            return self.sections(gathers, &sections, &self.all_hosts(), &path).await;
        }
        let alone = async |host| {
            let pinned = self.options.strategy == Strategy::HostPinned;
            let _fork = if pinned { self.run.forks.acquire().await.ok() } else { None };
            self.sections(gathers, &sections, &[host], &path).await
        };
        try_join_all(self.all_hosts().into_iter().map(alone)).await.map(drop)
    }

    /// Applies `--start-at-task`. False if its task is still to come in a later play.
    fn skip_to_start(&self, sections: &mut [Vec<Step>]) -> bool {
        let mut start_at_task = self.run.start_at_task.lock();
        for section in sections {
            let Some(name) = start_at_task.as_deref() else {
                break;
            };
            let rest = starting_at(section, name);
            if rest.is_some() {
                *start_at_task = None;
            }
            *section = rest.unwrap_or_default();
        }
        start_at_task.is_none()
    }

    async fn sections(
        self: &Arc<Self>,
        gathers: bool,
        sections: &[Vec<Step>],
        hosts: &[HostIndex],
        path: &ExecutionPath,
    ) -> Result<()> {
        if gathers {
            let lacking: Vec<_> =
                hosts.iter().copied().filter(|&host| self.needs_facts(host)).collect();
            self.task(&self.play.gathering, &lacking, path).await?;
        }
        for (number, steps) in sections.iter().enumerate() {
            let entering = self.hosts_where(hosts, HostState::is_working);
            self.steps(steps, &entering, path).await?;
            self.pass_section(&entering);
            let flush = path.within(format!("section {number}"));
            if self.options.force_handlers {
                self.force_handlers(&entering, flush).await?
            } else {
                self.flush_handlers(&entering, &flush).await?
            }
        }
        Ok(())
    }

    /// Runs the handlers on failed hosts too. A resume runs them again there, because such a host
    /// still has tasks left that may notify them.
    async fn force_handlers(
        self: &Arc<Self>,
        hosts: &[HostIndex],
        flush: ExecutionPath,
    ) -> Result<()> {
        let failed = self.failed_and_reachable(hosts);
        let step_log = Arc::new(StepLog::default());
        let flush = ExecutionPath { step_log: Some(step_log.clone()), ..flush };
        self.despite_failures(hosts, self.flush_handlers(hosts, &flush)).await?;
        self.invalidate_forced_handlers(&step_log, &failed);
        Ok(())
    }

    fn needs_facts(&self, host: HostIndex) -> bool {
        let variables = self.run.variables();
        match (variables.config.gathering, self.options.gather_facts) {
            (_, Some(false)) | (Gathering::Explicit, None) => false,
            (Gathering::Smart, _) => !variables.has_gathered_facts(&self.host_names[host]),
            _ => true,
        }
    }

    pub(super) fn steps<'a>(
        self: &'a Arc<Self>,
        steps: &'a [Step],
        hosts: &'a [HostIndex],
        path: &'a ExecutionPath,
    ) -> BoxFuture<'a, Result<()>> {
        Box::pin(async move {
            for step in steps {
                match step {
                    Step::Task(task) => self.task(task, hosts, path).await?,
                    Step::Block(block) => self.block(block, hosts, path).await?,
                    Step::Repeated(repeated) => {
                        self.steps(&self.still_needed(repeated, hosts, path)?, hosts, path).await?
                    }
                    Step::RoleEnd(role) => {
                        self.state().change_each(hosts, |state| state.finish_role(&role.identity))
                    }
                }
            }
            Ok(())
        })
    }

    /// No steps, unless a host has yet to do one of the roles.
    fn still_needed(
        &self,
        repeated: &Repeated,
        hosts: &[HostIndex],
        path: &ExecutionPath,
    ) -> Result<Vec<Step>> {
        let is_needed = |state: &HostState| {
            state.is_working()
                && (path.in_flush || !repeated.roles().all(|role| state.has_done_role(role)))
        };
        if self.hosts_where(hosts, is_needed).is_empty() {
            return Ok(Vec::new());
        }
        let mut reader =
            Reader::new(&self.run.project, &self.play.folder, (*self.layers()).clone());
        let steps = reader.read_repeated(repeated)?;
        if path.in_flush {
            return Ok(steps);
        }
        // No tag in a repeat is a template, so any variables will do.
        let stack = self.run.variables().stack(&self.layers(), &Default::default(), None)?;
        self.run.tags.select(&steps, &stack.into_renderer())
    }

    async fn block(
        self: &Arc<Self>,
        block: &Block,
        hosts: &[HostIndex],
        path: &ExecutionPath,
    ) -> Result<()> {
        let hosts = &self.hosts_where(hosts, HostState::takes_next_task);
        if hosts.is_empty() {
            return Ok(());
        }
        let restartable = self.restartable_block(block, hosts, path);
        let path = restartable.as_ref().map_or(path, |restartable| &restartable.path);
        let in_body =
            ExecutionPath { rescuable: path.rescuable || !block.rescue.is_empty(), ..path.clone() };
        self.steps(&block.body, hosts, &in_body).await?;
        let path = &ExecutionPath { in_cleanup: true, ..path.clone() };
        if !block.rescue.is_empty() {
            let rescued = self.hosts_where(hosts, HostState::enters_rescue);
            self.pass_section(hosts);
            self.state().change_each(&rescued, HostState::rescue);
            self.steps(&block.rescue, &rescued, path).await?;
        }
        if !block.always.is_empty() {
            let entering = self.hosts_where(hosts, |state| !state.skips_next_section());
            self.despite_failures(&entering, self.steps(&block.always, &entering, path)).await?;
        }
        self.pass_section(hosts);
        if let Some(restartable) = restartable {
            self.leave_restartable_block(restartable, hosts);
        }
        Ok(())
    }

    /// Runs `work` with failed hosts taking part. They are failed again afterwards, unless it has
    /// cleared their errors.
    async fn despite_failures(
        &self,
        hosts: &[HostIndex],
        work: impl Future<Output = Result<()>>,
    ) -> Result<()> {
        let failed = self.hosts_where(hosts, HostState::has_failed);
        let cleared_before = self.state().errors_cleared();
        self.state().change_each(&failed, HostState::suspend_failure);
        work.await?;
        let mut state = self.state();
        if state.errors_cleared() == cleared_before {
            state.change_each(&failed, HostState::restore_failure);
        }
        Ok(())
    }

    /// Call at the end of a section, an include or a flush. A host that a `run_once` task has
    /// failed skips a section only of the block that holds that task, and not of the blocks around
    /// it.
    pub(super) fn pass_section(&self, hosts: &[HostIndex]) {
        let skipping = self.hosts_where(hosts, HostState::skips_next_section);
        self.state().change_each(&skipping, HostState::pass_section);
    }
}
