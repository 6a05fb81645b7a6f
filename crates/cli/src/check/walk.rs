//! Every task that a play can come to, through its includes as far as they can be known.

use std::collections::HashSet;
use std::sync::Arc;

use crate::action::ResultKind;
use crate::diagnostic::Diagnostic;
use crate::engine::RenderedPlay;
use crate::inventory::Mismatch;
use crate::playbook::{
    Implementation, Kind, Meta, Play, Project, RolesAndHandlers, Setting, Step, TagFilter, Task,
};
use crate::value::{Position, Text};
use crate::vars::{PlayLayers, Stack};

pub struct PlayWalk<'a> {
    pub(super) project: &'a Project,
    pub(super) tags: &'a TagFilter,
    pub play: &'a Play,
    pub hosts: Vec<Text>,
    /// Its pattern names a host or a group that the inventory lacks.
    pub unmatched: Option<Diagnostic>,
    pub visits: Vec<Visit>,
    pub unfollowed: Vec<(Position, String)>,
    /// With the roles that have been read so far.
    pub layers: Arc<PlayLayers>,
    handlers_to_visit: Vec<Arc<Task>>,
    /// What has been included, and whether surely.
    pub(super) followed: HashSet<(String, bool)>,
    /// A `meta` task may have ended the play.
    may_have_ended: bool,
}

pub struct Visit {
    pub task: Arc<Task>,
    pub layers: Arc<PlayLayers>,
    /// Every run comes to it, and stops if it fails. Its own `when` may still skip it.
    pub is_reached: bool,
}

impl<'a> PlayWalk<'a> {
    pub fn of(project: &'a Project, play: &'a Play, tags: &'a TagFilter) -> Self {
        let (visits, unfollowed, handlers_to_visit, followed) = Default::default();
        let mut walk = Self {
            hosts: Vec::new(),
            unmatched: None,
            layers: Arc::new(play.layers.clone()),
            may_have_ended: false,
            project,
            tags,
            play,
            visits,
            unfollowed,
            handlers_to_visit,
            followed,
        };
        walk.find_hosts();
        walk.absorb(&play.found);
        let is_reached = !walk.hosts.is_empty();
        play.sections.iter().for_each(|steps| walk.steps(steps, is_reached));
        while !walk.handlers_to_visit.is_empty() {
            for handler in std::mem::take(&mut walk.handlers_to_visit) {
                walk.task(&handler, false);
            }
        }
        walk
    }

    fn find_hosts(&mut self) {
        let (play, variables) = (self.play, &self.project.variables);
        let hosts = RenderedPlay::of(play, &play.layers, variables).and_then(|rendered_play| {
            let patterns = rendered_play.patterns.iter().map(String::as_str);
            let select = |mismatch| variables.inventory().select_with(patterns.clone(), mismatch);
            let hosts = select(Mismatch::Ignore)?;
            self.unmatched = select(Mismatch::Error).err().map(|it| it.at(&play.hosts.position));
            Ok(hosts)
        });
        // A prompt may give what the pattern needs.
        let hosts = if play.prompts.is_empty() { hosts } else { Ok(hosts.unwrap_or_default()) };
        let hosts = hosts.map_err(|error| error.at(&play.hosts.position));
        self.hosts = self.project.tolerate(hosts).unwrap_or_default();
    }

    pub fn makes_groups(&self) -> bool {
        self.visits.iter().any(|visit| {
            let Kind::Run(resolved) = &visit.task.kind else { return false };
matches!(resolved.implementation, Implementation::Action(action) if matches!(action.result_kind, ResultKind::Groups | ResultKind::Host))
        })
    }

    /// What a task sees on a host, before any task has run.
    pub fn stack(&self, layers: &PlayLayers, task: &Task, host: Option<&Text>) -> Option<Stack> {
        let variables = &self.project.variables;
        let on = |host| {
            variables.enter_playbook_folder(&self.play.folder);
            variables.stack(layers, &task.context.layers, host)
        };
        let stack = self.project.tolerate(on(host.map(Text::as_str)).map(Some));
        stack.ok().flatten().or_else(|| on(None).ok())
    }

    pub(super) fn absorb(&mut self, found: &RolesAndHandlers) {
        if !found.roles.is_empty() {
            found.add_to(Arc::make_mut(&mut self.layers));
        }
        self.handlers_to_visit.extend(found.handlers.iter().map(|handler| handler.task.clone()));
    }

    pub(super) fn steps(&mut self, steps: &[Step], is_reached: bool) {
        for step in steps {
            match step {
                Step::Task(task) => self.task(task, is_reached),
                Step::Block(block) => {
                    self.steps(&block.body, is_reached && block.rescue.is_empty());
                    self.steps(&block.rescue, false);
                    self.steps(&block.always, is_reached);
                }
                Step::RoleEnd(_) => {}
            }
        }
    }

    fn task(&mut self, task: &Arc<Task>, is_reached: bool) {
        let is_selected = || {
            let stack = self.stack(&self.layers, task, None);
            stack.is_some_and(|stack| self.tags.selects(task, &stack.into_renderer()) == Ok(true))
        };
        let ignores_errors = task.context.keywords.written(Setting::IgnoreErrors);
        let is_reached = is_reached
            && !self.may_have_ended
            && ignores_errors.is_none_or(|flag| flag.value.to_bool() == Some(false))
            && is_selected();
        let visit = Visit { task: task.clone(), layers: self.layers.clone(), is_reached };
        let runs = visit.surely_runs();
        self.visits.push(visit);
        match task.kind {
            Kind::Meta(Meta::EndBatch | Meta::EndHost | Meta::EndPlay | Meta::EndRole) => {
                self.may_have_ended = true;
            }
            Kind::IncludeTasks(_) | Kind::IncludeRole(_) => self.follow(task, runs),
            _ => {}
        }
    }
}

impl Visit {
    /// It has no condition, and no loop that may be empty.
    pub fn surely_runs(&self) -> bool {
        let Task { context, looping, .. } = &*self.task;
        let has_items = looping.as_ref().is_none_or(|looping| {
            looping.lookup.is_none()
                && looping.items.value.as_list().is_some_and(|it| !it.is_empty())
        });
        self.is_reached && context.keywords.when.is_empty() && has_items
    }
}
