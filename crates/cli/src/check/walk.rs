//! Every task that a play can come to, through its includes as far as they can be known.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;

use super::reach::Reach;
use crate::action::ResultKind;
use crate::diagnostic::Diagnostic;
use crate::engine::RenderedPlay;
use crate::inventory::Mismatch;
use crate::playbook::{
    Implementation, Kind, Meta, Play, Project, RolesAndHandlers, Setting, Step, TagFilter, Task,
};
use crate::template::{self, Renderer};
use crate::value::{Position, Text, Value};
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
    /// What has been included and whether unconditionally, with the visits that came of it.
    pub(super) followed: HashMap<(String, bool), Range<usize>>,
    /// Where the steps that are being walked came from.
    pub(super) origin: Origin,
    /// A `meta` task may have ended the play.
    may_have_ended: bool,
}

pub struct Visit {
    pub task: Arc<Task>,
    pub layers: Arc<PlayLayers>,
    /// How surely a run that reads its file comes to it, and stops if it fails. Its own `when` may
    /// still skip it.
    pub reach: Reach,
    /// The visit of the include that led here, and what that included.
    pub way: Option<(usize, Value)>,
    /// Its file is included elsewhere too, where it was not walked again.
    pub has_other_ways: bool,
    pub tag_error: Option<template::Error>,
    /// For an include: what is wrong with each thing that it may include.
    pub unreadable: Vec<Unreadable>,
    /// For an include: some of what it may include was not read.
    pub is_unfollowed: bool,
}

pub struct Unreadable {
    pub target: Value,
    pub problem: Diagnostic,
    /// It is an error from this reach on, and below that a warning.
    pub counts_from: Reach,
}

#[derive(Clone, Default)]
pub struct Origin {
    pub way: Option<(usize, Value)>,
    /// Has the variables that a run renders the steps' tags with. Handlers have none.
    pub tag_scope: Option<Renderer>,
    pub is_conditional: bool,
}

impl<'a> PlayWalk<'a> {
    pub fn of(project: &'a Project, play: &'a Play, tags: &'a TagFilter) -> Self {
        let (visits, unfollowed, handlers_to_visit, followed, origin) = Default::default();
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
            origin,
        };
        walk.find_hosts();
        walk.absorb(&play.found);
        play.sections.iter().for_each(|steps| walk.steps(steps, Reach::Surely));
        walk.origin = Origin { is_conditional: true, ..Origin::default() };
        while !walk.handlers_to_visit.is_empty() {
            for handler in std::mem::take(&mut walk.handlers_to_visit) {
                walk.task(&handler, Reach::Maybe);
            }
        }
        walk
    }

    fn find_hosts(&mut self) {
        let (play, variables) = (self.play, &self.project.variables);
        let hosts = RenderedPlay::of(play, &play.layers_with_prompt_defaults(), variables)
            .and_then(|rendered_play| {
                let patterns = rendered_play.patterns.iter().map(String::as_str);
                let select =
                    |mismatch| variables.inventory().select_with(patterns.clone(), mismatch);
                let hosts = select(Mismatch::Ignore)?;
                self.unmatched =
                    select(Mismatch::Error).err().map(|it| it.at(&play.hosts.position));
                self.origin.tag_scope = Some(rendered_play.renderer(&hosts));
                Ok(hosts)
            });
        // A prompt may give what the pattern needs.
        let hosts = if play.prompts.is_empty() { hosts } else { Ok(hosts.unwrap_or_default()) };
        let hosts = hosts.map_err(|error| error.at(&play.hosts.position));
        self.hosts = self.project.tolerate(hosts).unwrap_or_default();
    }

    pub fn makes_groups(&self) -> bool {
        let mut kinds = self.visits.iter().filter_map(|visit| result_kind(&visit.task));
        kinds.any(|kind| matches!(kind, ResultKind::Groups | ResultKind::Host))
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

    pub(super) fn steps(&mut self, steps: &[Step], reach: Reach) {
        for step in steps {
            match step {
                Step::Task(task) => self.task(task, reach),
                Step::Block(block) => {
                    self.steps(
                        &block.body,
                        if block.rescue.is_empty() { reach } else { reach.min(Reach::Seldom) },
                    );
                    self.steps(&block.rescue, reach.min(Reach::Maybe));
                    self.steps(&block.always, reach);
                }
                Step::RoleEnd(_) | Step::Repeated(_) => {}
            }
        }
    }

    fn task(&mut self, task: &Arc<Task>, mut reach: Reach) {
        let mut tag_error = None;
        if let Some(scope) = &self.origin.tag_scope {
            tag_error = task.context.keywords.tags.iter().find_map(|tag| scope.render(tag).err());
            if self.tags.selects(task, scope) != Ok(true) {
                reach = reach.min(Reach::Seldom);
            }
        }
        let ignores_errors = task.context.keywords.written(Setting::IgnoreErrors);
        if ignores_errors.is_some_and(|flag| flag.value.to_bool() != Some(false)) {
            reach = reach.min(Reach::Seldom);
        }
        if self.may_have_ended {
            reach = reach.min(Reach::Maybe);
        }
        self.visits.push(Visit {
            task: task.clone(),
            layers: self.layers.clone(),
            way: self.origin.way.clone(),
            has_other_ways: false,
            unreadable: Vec::new(),
            is_unfollowed: false,
            reach,
            tag_error,
        });
        match task.kind {
            Kind::Meta(Meta::EndBatch | Meta::EndHost | Meta::EndPlay | Meta::EndRole) => {
                self.may_have_ended = true;
            }
            Kind::IncludeTasks(_) | Kind::IncludeRole(_) => self.follow(self.visits.len() - 1),
            _ => {}
        }
    }
}

pub fn result_kind(task: &Task) -> Option<ResultKind> {
    let Kind::Run(resolved) = &task.kind else { return None };
    let Implementation::Action(action) = resolved.implementation else { return None };
    Some(action.result_kind)
}
