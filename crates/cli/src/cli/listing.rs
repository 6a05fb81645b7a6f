//! `--list-hosts`, `--list-tasks` and `--list-tags`, in Ansible's format.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::Arc;

use super::launch::Launch;
use crate::diagnostic::{Diagnostic, Result};
use crate::engine::RenderedPlay;
use crate::inventory::Mismatch;
use crate::playbook::{Kind, Play, Project, Reader, RoleOptions, Step, TagFilter, Task};
use crate::sys::printable;
use crate::template::Renderer;
use crate::value::Value;
use crate::vars::PlayLayers;

/// The variable with which a play, a block or a task asks to have its includes listed too.
const LIST_INCLUDES: &str = "muster_list_includes";
/// In one play. Files that each include the next twice would otherwise fill the memory.
const MAX_LISTED_INCLUDES: usize = 2000;

pub struct Listing {
    pub hosts: bool,
    pub tasks: bool,
    pub tags: bool,
}

impl Listing {
    pub fn is_wanted(&self) -> bool {
        self.hosts || self.tasks || self.tags
    }

    pub fn of(&self, playbook: &str, plays: &[Play], launch: &Launch) -> Result<String> {
        let mut text = format!("\nplaybook: {playbook}\n");
        for (index, play) in plays.iter().enumerate() {
            text += &self.play(index + 1, play, launch)?;
        }
        Ok(printable(&text).into_owned())
    }

    fn play(&self, number: usize, play: &Play, launch: &Launch) -> Result<String> {
        let variables = &launch.project.variables;
        let rendered = RenderedPlay::of(play, &play.layers_with_prompt_defaults(), variables)?;
        let patterns = rendered.patterns.iter().map(String::as_str);
        let renderer = rendered.renderer(
            &variables.inventory().select_with(patterns, Mismatch::Ignore).unwrap_or_default(),
        );
        let RenderedPlay { name, patterns, .. } = rendered;
        let play_tags = TagFilter::render(&play.tags, &renderer)?;
        let mut text = format!(
            "\n  play #{number} ({}): {name}\tTAGS: [{}]\n",
            patterns.join(","),
            joined(&play_tags, ",")
        );
        if self.hosts {
            let hosts = launch
                .project
                .variables
                .inventory()
                .select_list(patterns.iter().map(String::as_str))?;
            text +=
                &format!("    pattern: {}\n    hosts ({}):\n", Value::from(patterns), hosts.len());
            text.extend(hosts.iter().map(|host| format!("      {host}\n")));
        }
        if !self.tasks && !self.tags {
            return Ok(text);
        }
        let mut list = TaskList {
            project: &launch.project,
            play,
            filter: launch.options.tag_filter(),
            layers: play.layers.clone(),
            open_includes: Vec::new(),
            includes_read: 0,
            lines: String::new(),
            tags: play_tags,
        };
        for section in &play.sections {
            list.add(section, &renderer)?;
        }
        if self.tasks {
            text += &format!("    tasks:\n{}", list.lines);
        }
        if self.tags {
            text += &format!("      TASK TAGS: [{}]\n", joined(&list.tags, ", "));
        }
        Ok(text)
    }
}

/// The tasks of one play, as far as they have been listed.
struct TaskList<'a> {
    project: &'a Project,
    play: &'a Play,
    filter: TagFilter,
    /// With the roles that have been included so far.
    layers: PlayLayers,
    /// Those on the way to the present task, which is indented by them.
    open_includes: Vec<Included>,
    includes_read: usize,
    lines: String,
    tags: BTreeSet<String>,
}

#[derive(PartialEq)]
enum Included {
    File { name: String, path: PathBuf },
    Role(RoleOptions),
}

impl TaskList<'_> {
    /// `renderer` has the variables that tags may use.
    fn add(&mut self, steps: &[Step], renderer: &Renderer) -> Result<()> {
        for task in main_path(&self.filter.select(steps, renderer)?) {
            let tags = TagFilter::render(&task.context.keywords.tags, renderer)?;
            let title = match task.written_name() {
                Some(name) if name.is_truthy() => task.title(Some(name)),
                _ => task.action.value.to_string(),
            };
            let indent = "  ".repeat(self.open_includes.len());
            self.lines += &format!("      {indent}{title}\tTAGS: [{}]\n", joined(&tags, ", "));
            self.tags.extend(tags);
            if let Some(included) = self.included_by(task)
                && !self.open_includes.contains(&included)
                && self.asks_to_be_listed(task)?
            {
                let (steps, renderer) = (self.read(task, &included)?, self.renderer_of(task)?);
                self.open_includes.push(included);
                self.add(&steps, &renderer)?;
                self.open_includes.pop();
            }
        }
        Ok(())
    }

    /// `None` unless the task is an include, and names what it includes without a template.
    fn included_by(&self, task: &Task) -> Option<Included> {
        if !task.is_include() || Value::from(task.arguments.written.clone()).contents().unrendered {
            return None;
        }
        match task.kind {
            Kind::IncludeTasks(_) => {
                let name = task.file()?.to_string().trim().to_owned();
                let path = Reader::find_included(task, &name, &self.play.folder);
                Some(Included::File { name, path })
            }
            Kind::IncludeRole(_) => {
                Some(Included::Role(RoleOptions(task.arguments.written.clone())))
            }
            _ => None,
        }
    }

    fn asks_to_be_listed(&self, task: &Task) -> Result<bool> {
        let flag = self.renderer_of(task)?.variable(LIST_INCLUDES);
        let Some(flag) = flag.map_err(|error| error.diagnostic.at(&task.position))? else {
            return Ok(false);
        };
        flag.to_bool().ok_or_else(|| {
            Diagnostic::new(format!("{LIST_INCLUDES} must be true or false")).at(&task.position)
        })
    }

    fn renderer_of(&self, task: &Task) -> Result<Renderer> {
        Ok(self.project.variables.stack(&self.layers, &task.context.layers, None)?.into_renderer())
    }

    fn read(&mut self, task: &Task, included: &Included) -> Result<Vec<Step>> {
        self.includes_read += 1;
        if self.includes_read > MAX_LISTED_INCLUDES {
            let message = format!("there are more than {MAX_LISTED_INCLUDES} includes to list");
            let hint = format!("set {LIST_INCLUDES} on fewer of them");
            return Err(Diagnostic::new(message).at(&task.position).hint(hint));
        }
        let mut reader = Reader::new(self.project, &self.play.folder, self.layers.clone());
        let no_item = &Arc::default();
        let steps = match (&task.kind, included) {
            (Kind::IncludeTasks(include), Included::File { name, path }) => {
                reader.include_tasks(task, include, name, path, no_item)?
            }
            (Kind::IncludeRole(include), Included::Role(options)) => {
                reader.role_by_task(task, include, options.clone(), no_item)?
            }
            _ => Vec::new(),
        };
        reader.found.add_to(&mut self.layers);
        Ok(steps)
    }
}

/// Ansible lists neither `rescue` nor `always`.
fn main_path(steps: &[Step]) -> Vec<&Task> {
    let mut tasks = Vec::new();
    for step in steps {
        match step {
            Step::Task(task) => tasks.push(&**task),
            Step::Block(block) => tasks.extend(main_path(&block.body)),
            Step::RoleEnd(_) | Step::Repeated(_) => {}
        }
    }
    tasks
}

fn joined(tags: &BTreeSet<String>, separator: &str) -> String {
    tags.iter().map(String::as_str).collect::<Vec<_>>().join(separator)
}
