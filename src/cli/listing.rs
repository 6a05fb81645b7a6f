//! `--list-hosts`, `--list-tasks` and `--list-tags`, in Ansible's format.

use std::collections::BTreeSet;

use super::launch::Launch;
use crate::diagnostic::Result;
use crate::engine::RenderedPlay;
use crate::playbook::{Play, Step, TagFilter, Task};
use crate::sys::printable;
use crate::value::Value;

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
        let RenderedPlay { name, patterns, renderer } =
            RenderedPlay::of(play, &play.layers, &launch.project.variables)?;
        let mut all_tags = TagFilter::render(&play.tags, &renderer)?;
        let mut text = format!(
            "\n  play #{number} ({}): {name}\tTAGS: [{}]\n",
            patterns.join(","),
            joined(&all_tags, ",")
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
        if self.tasks {
            text += "    tasks:\n";
        }
        let filter = launch.options.tag_filter();
        for section in play.sections.iter().filter(|_| self.tasks || self.tags) {
            let steps = filter.select(section, &renderer)?;
            for task in main_path(&steps) {
                let tags = TagFilter::render(&task.context.keywords.tags, &renderer)?;
                if self.tasks {
                    let named = task.written_name().filter(|name| name.is_truthy());
                    let title = named.map_or_else(
                        || task.action.value.to_string(),
                        |name| task.title(Some(name)),
                    );
                    text += &format!("      {title}\tTAGS: [{}]\n", joined(&tags, ", "));
                }
                all_tags.extend(tags);
            }
        }
        if self.tags {
            text += &format!("      TASK TAGS: [{}]\n", joined(&all_tags, ", "));
        }
        Ok(text)
    }
}

/// Ansible lists neither `rescue` nor `always`.
fn main_path(steps: &[Step]) -> Vec<&Task> {
    let mut tasks = Vec::new();
    for step in steps {
        match step {
            Step::Task(task) => tasks.push(&**task),
            Step::Block(block) => tasks.extend(main_path(&block.body)),
            Step::RoleEnd(_) => {}
        }
    }
    tasks
}

fn joined(tags: &BTreeSet<String>, separator: &str) -> String {
    tags.iter().map(String::as_str).collect::<Vec<_>>().join(separator)
}
