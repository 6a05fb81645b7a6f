//! Walking a play's sections and blocks with a set of hosts.

use std::collections::BTreeMap;
use std::sync::Arc;

use futures_util::future::{BoxFuture, try_join_all};

use super::batch::{Batch, Failure, Seat, Standing, Strategy};
use super::undoing::Trail;
use crate::config::Gathering;
use crate::diagnostic::Result;
use crate::journal::Trigger;
use crate::journal::identity::Key;
use crate::playbook::{Block, Role, Step, starting_at};
use crate::template::Renderer;

/// Where in the run a list of steps is.
#[derive(Clone, Default)]
pub struct Place {
    /// The play, and the includes and handler flushes on the way: the stem of a step's identity.
    pub path: Key,
    pub batch: usize,
    /// Collects the steps that a failure may undo.
    pub trail: Option<Arc<Trail>>,
    /// Inside the body of a block that has a `rescue`.
    pub rescuable: bool,
    /// Inside a `rescue` or an `always`.
    pub in_cleanup: bool,
    pub in_flush: bool,
    /// In a handler: what made it due on each host.
    pub triggers: Option<Arc<BTreeMap<Seat, Vec<Trigger>>>>,
    pub include_depth: usize,
}

impl Place {
    pub fn of_batch(play: Key, batch: usize) -> Self {
        Self { path: play, batch, ..Self::default() }
    }

    #[must_use]
    pub fn within(&self, part: impl AsRef<[u8]>) -> Self {
        Self { path: self.path.then(part), ..self.clone() }
    }
}

impl Batch {
    /// `renderer` has the play's variables, for tags.
    pub async fn run(self: &Arc<Self>, place: Place, renderer: &Renderer) -> Result<()> {
        let mut sections = Vec::new();
        for section in &self.play.sections {
            sections.push(self.run.tags.select(section, renderer)?);
        }
        if !self.skip_to_start(&mut sections) {
            return Ok(());
        }
        self.absorb(&self.play.found);
        let gathers = self.run.tags.selects(&self.play.gathering, renderer)?;
        if self.rules.strategy == Strategy::Linear {
            return self.sections(gathers, &sections, &self.seats(), &place).await;
        }
        let alone = async |seat| {
            let pinned = self.rules.strategy == Strategy::HostPinned;
            let _fork = if pinned { self.run.forks.acquire().await.ok() } else { None };
            self.sections(gathers, &sections, &[seat], &place).await
        };
        try_join_all(self.seats().into_iter().map(alone)).await.map(drop)
    }

    /// Applies `--start-at-task`. False if its task is still to come in a later play.
    fn skip_to_start(&self, sections: &mut [Vec<Step>]) -> bool {
        let mut seeking = self.run.seeking.lock();
        for section in sections {
            let Some(name) = seeking.as_deref() else {
                break;
            };
            let rest = starting_at(section, name);
            seeking.take_if(|_| rest.is_some());
            *section = rest.unwrap_or_default();
        }
        seeking.is_none()
    }

    async fn sections(
        self: &Arc<Self>,
        gathers: bool,
        sections: &[Vec<Step>],
        seats: &[Seat],
        place: &Place,
    ) -> Result<()> {
        if gathers {
            let lacking: Vec<_> =
                seats.iter().copied().filter(|&seat| self.needs_facts(seat)).collect();
            self.task(&self.play.gathering, &lacking, place).await?;
        }
        for (number, steps) in sections.iter().enumerate() {
            let entering = self.those(seats, Standing::is_working);
            self.steps(steps, &entering, place).await?;
            self.settle(&entering);
            let flush = place.within(format!("section {number}"));
            match self.rules.force_handlers {
                true => self.force_handlers(&entering, flush).await?,
                false => self.flush_handlers(&entering, &flush).await?,
            }
        }
        Ok(())
    }

    /// A host that resumes has tasks left, which may notify these handlers again.
    async fn force_handlers(self: &Arc<Self>, seats: &[Seat], flush: Place) -> Result<()> {
        let (failed, trail) = (self.failed_for_good(seats), Arc::new(Trail::default()));
        let flush = Place { trail: Some(trail.clone()), ..flush };
        self.despite_failures(seats, self.flush_handlers(seats, &flush)).await?;
        self.undo_forced_handlers(&trail, &failed);
        Ok(())
    }

    fn needs_facts(&self, seat: Seat) -> bool {
        let variables = self.run.variables();
        match (variables.config.gathering, self.rules.gather_facts) {
            (_, Some(false)) | (Gathering::Explicit, None) => false,
            (Gathering::Smart, _) => !variables.has_gathered_facts(&self.hosts[seat]),
            _ => true,
        }
    }

    pub(super) fn steps<'a>(
        self: &'a Arc<Self>,
        steps: &'a [Step],
        seats: &'a [Seat],
        place: &'a Place,
    ) -> BoxFuture<'a, Result<()>> {
        Box::pin(async move {
            for step in steps {
                match step {
                    Step::Task(task) => self.task(task, seats, place).await?,
                    Step::Block(block) => self.block(block, seats, place).await?,
                    Step::RoleEnd(role) => self.end_role(role, seats),
                }
            }
            Ok(())
        })
    }

    async fn block(self: &Arc<Self>, block: &Block, seats: &[Seat], place: &Place) -> Result<()> {
        let seats = &self.those(seats, |standing| standing.is_working() && !standing.leaving_role);
        if seats.is_empty() {
            return Ok(());
        }
        let guard = self.guard(block, seats, place);
        let place = guard.as_ref().map_or(place, |guard| &guard.place);
        let guarded =
            Place { rescuable: place.rescuable || !block.rescue.is_empty(), ..place.clone() };
        self.steps(&block.body, seats, &guarded).await?;
        let place = &Place { in_cleanup: true, ..place.clone() };
        if !block.rescue.is_empty() {
            let rescued = self.those(seats, |standing| {
                standing.is_present() && standing.failure == Failure::Once
            });
            self.settle(seats);
            for &seat in &rescued {
                let mut state = self.state();
                (state.standings[seat].failure, state.standings[seat].lost) =
                    (Failure::None, false);
                state.set_removed(seat, false);
            }
            self.steps(&block.rescue, &rescued, place).await?;
        }
        if !block.always.is_empty() {
            let entering = self.those(seats, |standing| standing.failure != Failure::Twice);
            self.despite_failures(&entering, self.steps(&block.always, &entering, place)).await?;
        }
        self.settle(seats);
        guard.into_iter().for_each(|guard| self.leave_guard(guard, seats));
        Ok(())
    }

    /// Runs `work` with failed hosts taking part. They are failed again afterwards.
    async fn despite_failures(
        &self,
        seats: &[Seat],
        work: impl Future<Output = Result<()>>,
    ) -> Result<()> {
        let failed = self.those(seats, |standing| standing.failure != Failure::None);
        let cleared_before = self.state().errors_cleared;
        let mark = |failure| {
            let mut state = self.state();
            if state.errors_cleared == cleared_before {
                failed.iter().for_each(|&seat| state.standings[seat].failure = failure);
            }
        };
        mark(Failure::None);
        work.await?;
        mark(Failure::Once);
        Ok(())
    }

    /// A second failure reaches no further than the block that holds its task.
    pub(super) fn settle(&self, seats: &[Seat]) {
        for seat in self.those(seats, |standing| standing.failure == Failure::Twice) {
            self.state().standings[seat].failure = Failure::Once;
        }
    }

    fn end_role(&self, role: &Role, seats: &[Seat]) {
        let mut state = self.state();
        for &seat in seats {
            let standing = &mut state.standings[seat];
            standing.leaving_role = false;
            if standing.is_working() && standing.roles_begun.contains(&role.identity) {
                standing.roles_done.insert(role.identity.clone());
            }
        }
    }
}
