//! Which files and roles a task may mean by a name that is a template.

use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock};

use indexmap::IndexSet;
use regex::Regex;

use super::walk::PlayWalk;
use crate::diagnostic::{self, Censor, Class, Diagnostic, Result};
use crate::playbook::{Kind, Reader, RoleOptions, Setting, Step, Task};
use crate::value::{Text, Value};
use crate::vars::{Layer, PlayLayers};

/// Of a loop's items, this many are tried.
const MOST_ITEMS: usize = 1000;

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

    fn may_have_no_log(&self, task: &Task) -> bool {
        match task.context.keywords.written(Setting::NoLog) {
            Some(flag) => flag.value.to_bool() != Some(false),
            None => self.project.variables.config.no_log,
        }
    }

    pub(super) fn follow(&mut self, task: &Task, runs: bool) {
        let written = match task.kind {
            Kind::IncludeRole(_) => task.arguments.written.clone().into(),
            _ => task.file().cloned().unwrap_or_default(),
        };
        let is_fixed = !written.contents().unrendered;
        let targets = self.renderings(&self.layers, task, &written).or_else(|| {
            let files = self.guess_task_files(task);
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
        for target in targets {
            let runs = runs && is_fixed;
            let (project, mut read) = (self.project, || self.read(task, &target, runs));
            match if runs { read() } else { project.leniently(read) } {
                Ok(steps) => self.steps(&steps, runs),
                // A run may set the variables otherwise, or never want the role.
                Err(error)
                    if error.class != Class::Syntax
                        && (!is_fixed || !runs && task.file().is_none()) =>
                {
                    let censor = (!is_fixed && self.may_have_no_log(task)).then(Censor::begin);
                    let shown = if censor.is_some() { &written } else { &target };
                    self.unfollowed
                        .push((task.position.clone(), format!("{}: {shown}", task.action.value)));
                    diagnostic::warn(error);
                }
                Err(error) => drop(self.project.tolerate_file::<()>(Err(error))),
            }
        }
    }

    /// Nothing, if it has been read before.
    fn read(&mut self, task: &Task, target: &Value, runs: bool) -> Result<Vec<Step>> {
        let (folder, item) = (&self.play.folder, &Arc::default());
        let mut reader = Reader::new(self.project, folder, (*self.layers).clone());
        let mut is_new = |what| self.followed.insert((format!("{} {what}", task.position), runs));
        let steps = match &task.kind {
            Kind::IncludeRole(include) if is_new(target.to_string()) => {
                let options = RoleOptions(target.as_map().cloned().unwrap_or_default());
                reader.role_by_task(task, include, options, item)?
            }
            Kind::IncludeTasks(include) => {
                let name = target.to_string();
                let path = Reader::find_included(task, name.trim(), folder);
                match is_new(path.display().to_string()) {
                    true => reader.include_tasks(task, include, name.trim(), &path, item)?,
                    false => Vec::new(),
                }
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
