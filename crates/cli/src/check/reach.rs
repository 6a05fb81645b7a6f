//! How surely a run comes to each task, by the conditions and loops that can be known beforehand.

use std::sync::Arc;

use super::foresight::{Foresight, Seen};
use super::includes::{MOST_ITEMS, loop_variable, target_as_written};
use super::names::Names;
use super::walk::{PlayWalk, Visit, result_kind};
use super::{audits, rehearsal};
use crate::action::ResultKind;
use crate::diagnostic::Diagnostic;
use crate::playbook::{Setting, Task};
use crate::value::{Text, Value};
use crate::vars::Layer;

/// A play with more hosts is judged by this many, from as many different groups as it has.
const MOST_HOSTS: usize = 24;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Reach {
    /// A condition is false with this inventory.
    #[default]
    Never,
    /// Only on some platforms, with other settings or tags, or where a failure does not stop the run.
    Seldom,
    Maybe,
    Surely,
}

/// What can be told of one visit.
#[derive(Default)]
pub struct Prospect {
    /// Whether the file that holds the task is read.
    pub is_read: Reach,
    /// Whether a run comes to the task's conditions.
    pub arrives: Reach,
    pub runs: Reach,
    /// The host on which it runs most surely.
    pub host: Option<Text>,
    /// What fails on a host that surely comes to it.
    pub failure: Option<Diagnostic>,
    /// What is wrong with the variables that it judges, and whether each is an error.
    pub wrong_values: Vec<(Diagnostic, bool)>,
    /// For an include, by host: what it includes, if that is known, and how surely.
    includes: Vec<Vec<(Option<Value>, Reach)>>,
}

impl Prospect {
    /// How surely this include reads `target`, on any host.
    pub fn reads(&self, target: &Value) -> Reach {
        (0..self.includes.len()).map(|host| self.reads_on(host, target)).max().unwrap_or_default()
    }

    fn reads_on(&self, host: usize, target: &Value) -> Reach {
        let fitting =
            self.includes[host].iter().filter(|(it, _)| it.as_ref().is_none_or(|it| it == target));
        fitting.map(|(_, reach)| *reach).max().unwrap_or_default()
    }
}

/// One for each of the walk's visits. `first` is the order of its first visit, and `start` says how
/// surely the play has hosts.
pub fn prospects(walk: &PlayWalk, names: &Names, first: usize, start: Reach) -> Vec<Prospect> {
    let hosts = sample(walk);
    let is_whole = !walk.hosts.is_empty() && hosts.len() == walk.hosts.len();
    let mut prospects: Vec<Prospect> = Vec::with_capacity(walk.visits.len());
    for (index, visit) in walk.visits.iter().enumerate() {
        let mut prospect = Prospect::default();
        // Another host or another way to the same file may differ from those that were tried.
        let least = if is_whole && !visit.has_other_ways { Reach::Never } else { Reach::Seldom };
        for (number, host) in hosts.iter().enumerate() {
            let is_read = match &visit.way {
                Some((include, target)) => prospects[*include].reads_on(number, target),
                None => start,
            };
            let mut arrives = is_read.min(visit.reach);
            if number > 0 && visit.task.context.keywords.written(Setting::RunOnce).is_some() {
                arrives = arrives.min(Reach::Seldom);
            }
            prospect.is_read = prospect.is_read.max(is_read);
            prospect.arrives = prospect.arrives.max(arrives);
            let stack =
                (arrives > Reach::Never).then(|| walk.stack(&visit.layers, &visit.task, *host));
            let passes = stack.flatten().map_or_else(Vec::new, |stack| {
                let sight = Foresight {
                    project: walk.project,
                    names,
                    stack,
                    order: first + index,
                    item: None,
                };
                passes(visit, sight, arrives, &mut prospect.failure)
            });
            let runs = passes.iter().map(|(_, reach)| *reach).max().unwrap_or_default();
            if number == 0 || runs > prospect.runs {
                (prospect.runs, prospect.host) = (runs, host.cloned());
            }
            if visit.task.is_include() {
                let mut includes: Vec<_> = passes
                    .iter()
                    .map(|(sight, reach)| included(&visit.task, sight, *reach))
                    .collect();
                includes.push((None, least));
                prospect.includes.push(includes);
            }
            for (sight, reach) in &passes {
                prospect.wrong_values.extend(audits::problems(&visit.task, sight, *reach));
            }
            if prospect.failure.is_none() {
                let mut sure = passes.iter().filter(|(_, reach)| *reach == Reach::Surely);
                prospect.failure =
                    sure.find_map(|(sight, _)| rehearsal::failure(&visit.task, sight));
            }
        }
        if prospect.arrives >= Reach::Maybe {
            follow_group_by(walk, visit, names, first + index);
        }
        prospect.runs = prospect.runs.max(least);
        prospects.push(prospect);
    }
    prospects
}

/// If the task puts hosts in a group of a fixed name, later tasks see that group's variables. All
/// hosts are tried, because a later play may have another sample.
fn follow_group_by(walk: &PlayWalk, visit: &Visit, names: &Names, order: usize) {
    let (task, project) = (&*visit.task, walk.project);
    let key = task.arguments.written.get("key");
    let (Some(ResultKind::Groups), Some(Value::Str(group))) = (result_kind(task), key) else {
        return;
    };
    let may_join = |host: &&Text| {
        walk.stack(&visit.layers, task, Some(host)).is_some_and(|stack| {
            let sight = Foresight { project, names, stack, order, item: None };
            conditions(task, &sight, Reach::Maybe, &mut None) == Reach::Maybe
        })
    };
    for host in Vec::from_iter(walk.hosts.iter().filter(may_join)) {
        let added = project.variables.inventory_mut().add_to_group(host, group, &[]);
        drop(project.tolerate(added.map_err(|error| error.at(&task.position))));
    }
}

/// `None` stands for the hosts of a play that has none yet.
fn sample<'a>(walk: &'a PlayWalk) -> Vec<Option<&'a Text>> {
    if walk.hosts.is_empty() {
        return vec![None];
    }
    let mut hosts = Vec::from_iter(&walk.hosts);
    if hosts.len() > MOST_HOSTS {
        let mut seen = std::collections::HashSet::new();
        hosts.sort_by_cached_key(|host| {
            let stack = walk.stack(&walk.layers, &walk.play.gathering, Some(host));
            !seen.insert(stack.and_then(|it| it.raw("group_names")))
        });
    }
    hosts.into_iter().take(MOST_HOSTS).map(Some).collect()
}

/// Each item of the task's loop, or else the task itself, and how surely that runs.
fn passes<'a>(
    Visit { task, .. }: &Visit,
    sight: Foresight<'a>,
    arrives: Reach,
    failure: &mut Option<Diagnostic>,
) -> Vec<(Foresight<'a>, Reach)> {
    let mut judged = |sight: Foresight<'a>, most: Reach| {
        let reach = conditions(task, &sight, most, failure);
        (sight, reach)
    };
    let Some(looping) = &task.looping else { return vec![judged(sight, arrives)] };
    let items = sight.see(|renderer| match &looping.lookup {
        Some(lookup) => renderer.loop_items(lookup, &looping.items.value).map(Value::from),
        None => looping.items.render(renderer),
    });
    let is_plain = looping.break_when.is_empty()
        && looping.variable.iter().all(|it| !it.value.contents().unrendered);
    let problem = match items {
        Seen::Certain(Ok(Value::List(items))) if is_plain => {
            let pass = |item: &Value| {
                let (mut layer, name) = (Layer::default(), loop_variable(task));
                layer.set(name.clone(), item.clone(), None);
                let stack = sight.stack.with(&Arc::new(layer));
                judged(Foresight { stack, item: Some(name), ..sight.clone() }, arrives)
            };
            return items.iter().take(MOST_ITEMS).map(pass).collect();
        }
        Seen::Presumed(Ok(items)) if !items.is_truthy() => {
            return vec![judged(sight, arrives.min(Reach::Seldom))];
        }
        Seen::Certain(Ok(Value::List(_)))
        | Seen::Presumed(_)
        | Seen::ByPlatform
        | Seen::Uncertain => None,
        Seen::Certain(Ok(other)) => {
            Some(Diagnostic::new(format!("'loop' needs a list, not {}", other.kind())))
        }
        Seen::Certain(Err(error)) => Some(error.diagnostic),
    };
    let (sight, reach) = judged(sight, arrives);
    if reach == Reach::Surely && failure.is_none() {
        *failure = problem.map(|it| it.at(&looping.items.position));
    }
    vec![(sight, reach.min(Reach::Maybe))]
}

fn conditions(
    task: &Task,
    sight: &Foresight,
    mut reach: Reach,
    failure: &mut Option<Diagnostic>,
) -> Reach {
    for condition in &task.context.keywords.when {
        reach = reach.min(match sight.see(|renderer| renderer.condition(&condition.value)) {
            Seen::Certain(Ok(true)) => Reach::Surely,
            Seen::Certain(Ok(false)) => return Reach::Never,
            Seen::Certain(Err(error)) => {
                if reach == Reach::Surely {
                    failure.get_or_insert(error.diagnostic.at(&condition.position));
                }
                Reach::Maybe
            }
            Seen::Presumed(Ok(false)) | Seen::ByPlatform => Reach::Seldom,
            Seen::Presumed(_) | Seen::Uncertain => Reach::Maybe,
        });
    }
    reach
}

fn included(task: &Task, sight: &Foresight, reach: Reach) -> (Option<Value>, Reach) {
    match sight.see(|renderer| renderer.render(&target_as_written(task))) {
        Seen::Certain(Ok(target)) => (Some(target), reach),
        Seen::Certain(Err(_)) | Seen::Presumed(_) | Seen::Uncertain => {
            (None, reach.min(Reach::Maybe))
        }
        Seen::ByPlatform => (None, reach.min(Reach::Seldom)),
    }
}
