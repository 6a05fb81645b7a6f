//! Which files and roles a task may mean by a name that is a template.

use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock};

use indexmap::IndexSet;
use regex::Regex;

use super::findings::HIDDEN;
use super::reach::Reach;
use super::walk::{Origin, PlayWalk, Unreadable};
use crate::diagnostic::{Censor, Class, Diagnostic, Result};
use crate::playbook::{Kind, Reader, RoleOptions, Setting, Step, Task, is_absent_module};
use crate::value::{Text, Value};
use crate::vars::{Layer, PlayLayers, Stack};

/// Of a loop's items, this many are tried.
pub const MOST_ITEMS: usize = 1000;

impl PlayWalk<'_> {
    /// All that `written` renders to, for each host and item. `None` if any needs a run to tell.
    pub fn renderings(
        &self,
        layers: &PlayLayers,
        task: &Task,
        written: &Value,
    ) -> Option<IndexSet<Value>> {
        if !written.contents().unrendered {
            return Some([written.clone()].into());
        }
        let _censor = self.may_have_no_log(task).then(Censor::begin);
        let mut found = IndexSet::new();
        let hosts = self.hosts.iter().map(Some).chain(self.hosts.is_empty().then_some(None));
        for host in hosts {
            let stack = self.stack(layers, task, host)?;
            let renderer = stack.renderer();
            let Some(looping) = &task.looping else {
                found.insert(renderer.render(written).ok()?);
                continue;
            };
            let items = match &looping.lookup {
                // Which it finds depends on facts.
                Some(lookup) if lookup.ends_with("first_found") => return None,
                Some(lookup) => renderer.loop_items(lookup, &looping.items.value).ok()?,
                None => looping.items.render(&renderer).ok()?.as_list()?.to_vec(),
            };
            for item in items.into_iter().take(MOST_ITEMS) {
                let mut layer = Layer::default();
                layer.set(loop_variable(task), item, None);
                found.insert(stack.with(&Arc::new(layer)).into_renderer().render(written).ok()?);
            }
        }
        Some(found)
    }

    pub fn may_have_no_log(&self, task: &Task) -> bool {
        match task.context.keywords.written(Setting::NoLog) {
            Some(flag) => flag.value.to_bool() != Some(false),
            None => self.project.variables.config.no_log,
        }
    }

    /// Walks all that the visit with this index may include.
    pub(super) fn follow(&mut self, index: usize) {
        let task = self.visits[index].task.clone();
        let written = target_as_written(&task);
        let targets = self.renderings(&self.layers, &task, &written).or_else(|| {
            self.visits[index].is_unfollowed = true;
            let files = self.guess_task_files(&task);
            if files.is_empty() {
                return None;
            }
            Some(files.iter().map(|file| Value::from(file.as_path())).collect())
        });
        let Some(targets) = targets else {
            let name = task.file().or(task.arguments.written.get("name")).unwrap_or(&written);
            return self
                .unfollowed
                .push((task.position.clone(), format!("{}: {name}", task.action.value)));
        };
        let outer = self.origin.clone();
        let is_conditional = outer.is_conditional
            || self.visits[index].reach < Reach::Surely
            || !task.context.keywords.when.is_empty()
            || task.looping.is_some();
        for target in targets {
            let key =
                (format!("{} {}", task.position, self.identity_of(&task, &target)), is_conditional);
            if let Some(earlier) = self.followed.get(&key) {
                self.visits[earlier.clone()]
                    .iter_mut()
                    .for_each(|visit| visit.has_other_ways = true);
                continue;
            }
            let start = self.visits.len();
            self.followed.insert(key.clone(), start..start);
            let steps = self.read_for(index, &target);
            let tag_scope =
                outer.tag_scope.as_ref().and_then(|_| self.stack(&self.layers, &task, None));
            self.origin = Origin {
                way: Some((index, target)),
                tag_scope: tag_scope.map(Stack::into_renderer),
                is_conditional,
            };
            self.steps(&steps, Reach::Surely);
            self.followed.insert(key, start..self.visits.len());
        }
        self.origin = outer;
    }

    fn identity_of(&self, task: &Task, target: &Value) -> String {
        match task.kind {
            Kind::IncludeRole(_) => target.to_string(),
            _ => Reader::find_included(task, target.to_string().trim(), &self.play.folder)
                .display()
                .to_string(),
        }
    }

    /// What cannot be read is noted in the visit, since only its reach tells whether that matters.
    fn read_for(&mut self, index: usize, target: &Value) -> Vec<Step> {
        let (project, task) = (self.project, self.visits[index].task.clone());
        let (steps, errors) = project.with_own_errors(|| self.read(&task, target));
        let unreadable =
            |problem, counts_from| Unreadable { target: target.clone(), problem, counts_from };
        // A module that is unknown, and no misspelling, is most often another platform's.
        let mut problems = Vec::from_iter(errors.into_iter().map(|error| {
            let counts_from = if is_absent_module(&error) { Reach::Surely } else { Reach::Seldom };
            unreadable(error, counts_from)
        }));
        let steps = steps.unwrap_or_else(|mut error| {
            let written = target_as_written(&task);
            let is_fixed = !written.contents().unrendered;
            let is_hidden = !is_fixed && self.may_have_no_log(&task);
            if is_hidden {
                (error.message, error.hint) = (HIDDEN.into(), None);
            }
            // A run may set the variables otherwise, or never want the role.
            let is_doubtful = error.class != Class::Syntax && (!is_fixed || task.file().is_none());
            if is_doubtful {
                let shown = if is_hidden { &written } else { target };
                self.unfollowed
                    .push((task.position.clone(), format!("{}: {shown}", task.action.value)));
            } else {
                drop(project.with_own_errors(|| project.tolerate_file::<()>(Err(error.clone()))));
            }
            self.visits[index].is_unfollowed = true;
            problems
                .push(unreadable(error, if is_doubtful { Reach::Surely } else { Reach::Seldom }));
            Vec::new()
        });
        self.visits[index].unreadable.extend(problems);
        steps
    }

    fn read(&mut self, task: &Task, target: &Value) -> Result<Vec<Step>> {
        let (folder, item) = (&self.play.folder, &Arc::default());
        let mut reader = Reader::new(self.project, folder, (*self.layers).clone());
        let steps = match &task.kind {
            Kind::IncludeRole(include) => {
                let options = RoleOptions(target.as_map().cloned().unwrap_or_default());
                reader.role_by_task(task, include, options, item)?
            }
            Kind::IncludeTasks(include) => {
                let name = target.to_string();
                let path = Reader::find_included(task, name.trim(), folder);
                reader.include_tasks(task, include, name.trim(), &path, item)?
            }
            _ => Vec::new(),
        };
        self.absorb(&reader.found);
        Ok(steps)
    }

    fn guess_task_files(&self, task: &Task) -> Vec<PathBuf> {
        let (Some(written), Some(beside)) = (task.file(), task.position.file.parent()) else {
            return Vec::new();
        };
        let own = task.context.role().map(|role| role.path.join("tasks"));
        // Beside a playbook, `*.yml` would also match playbooks and variables.
        let is_telling = |pattern: &String| own.is_some() || !pattern.starts_with('*');
        let patterns: Vec<_> = patterns(task, written).into_iter().filter(is_telling).collect();
        let mut files = matching(own.as_deref().into_iter().chain([beside]), &patterns);
        files.retain(|file| **file != *task.position.file);
        files
    }
}

/// The file of an `include_tasks`, or the options of an `include_role`.
pub fn target_as_written(task: &Task) -> Value {
    match task.kind {
        Kind::IncludeRole(_) => task.arguments.written.clone().into(),
        _ => task.file().cloned().unwrap_or_default(),
    }
}

pub fn loop_variable(task: &Task) -> Text {
    let written = task.looping.as_ref().and_then(|looping| looping.variable.as_ref());
    written.and_then(|name| name.value.as_text().cloned()).unwrap_or_else(|| Text::trusted("item"))
}

/// Wildcards for the files that `written` may name. One that is all template says nothing, but the
/// task's loop may list the names.
pub fn patterns(task: &Task, written: &Value) -> Vec<String> {
    fn collect(value: &Value, into: &mut Vec<String>) {
        static MARKED: LazyLock<Regex> =
            LazyLock::new(|| Regex::new(r"(?s)(\{\{.*?\}\}|\{%.*%\})+").expect("a valid pattern"));
        match value {
            Value::List(items) => items.iter().for_each(|item| collect(item, into)),
            Value::Map(map) => map.get("files").into_iter().for_each(|files| collect(files, into)),
            _ => into.extend(value.as_str().map(|name| {
                MARKED.split(name.trim()).map(glob::Pattern::escape).collect::<Vec<_>>().join("*")
            })),
        }
    }
    let mut patterns = Vec::new();
    collect(written, &mut patterns);
    if let Some(looping) = &task.looping
        && patterns == ["*"]
    {
        collect(&looping.items.value, &mut patterns);
    }
    patterns.retain(|pattern| pattern.contains(|letter| !matches!(letter, '*' | '/')));
    patterns
}

pub fn matching<'a>(
    folders: impl IntoIterator<Item = &'a Path>,
    patterns: &[String],
) -> Vec<PathBuf> {
    let mut files = IndexSet::new();
    for folder in folders {
        let folder = glob::Pattern::escape(&folder.to_string_lossy());
        for pattern in patterns {
            // A template before a slash is most often `role_path` or its like.
            let pattern = pattern.strip_prefix("*/").unwrap_or(pattern);
            let found = glob::glob(&format!("{folder}/{pattern}")).into_iter().flatten().flatten();
            files.extend(found.filter(|path| path.is_file()));
        }
    }
    files.into_iter().collect()
}

/// Without the list of places searched, which a check would repeat for every task.
pub fn not_found(folder: &str, name: &str, task: &Task) -> Diagnostic {
    let role = task.context.role().map(|role| role.path.as_path());
    let roots = role.into_iter().chain(task.position.file.parent());
    let entries = roots.flat_map(|root| root.join(folder).read_dir()).flatten().flatten();
    let present = entries.map(|entry| entry.file_name().to_string_lossy().into_owned());
    Diagnostic::new(format!(
        "there is no file '{name}' under {folder}/ in the role or beside the playbook"
    ))
    .at(&task.position)
    .suggest(name, present)
}
