//! Choosing among tasks: by tags, and with `--start-at-task`.

use std::collections::BTreeSet;

use super::{Block, Step, Task};
use crate::diagnostic::Result;
use crate::template::Renderer;
use crate::value::Value;

#[derive(Clone, Debug, Default)]
pub struct TagFilter {
    pub only: Vec<String>,
    pub skip: Vec<String>,
}

impl TagFilter {
    /// The steps that the tags select. `renderer` has the variables that tags may use.
    pub fn select(&self, steps: &[Step], renderer: &Renderer) -> Result<Vec<Step>> {
        let mut chosen = Vec::with_capacity(steps.len());
        for step in steps {
            match step {
                Step::Task(task) if !self.selects(task, renderer)? => {}
                Step::Block(block) => chosen.push(Step::Block(Block {
                    body: self.select(&block.body, renderer)?,
                    rescue: self.select(&block.rescue, renderer)?,
                    always: self.select(&block.always, renderer)?,
                })),
                other => chosen.push(other.clone()),
            }
        }
        chosen.retain(|step| match step {
            Step::Block(block) => {
                !(block.body.is_empty() && block.rescue.is_empty() && block.always.is_empty())
            }
            _ => true,
        });
        Ok(chosen)
    }

    pub fn selects(&self, task: &Task, renderer: &Renderer) -> Result<bool> {
        let tags = Self::render(&task.context.keywords.tags, renderer)
            .map_err(|error| error.at(&task.position))?;
        Ok(self.admits(&tags))
    }

    pub fn render(written: &[Value], renderer: &Renderer) -> Result<BTreeSet<String>> {
        let mut tags = BTreeSet::new();
        for tag in written {
            flatten(&renderer.render(tag)?, &mut tags);
        }
        Ok(tags)
    }

    fn admits(&self, tags: &BTreeSet<String>) -> bool {
        let has = |tag: &str| tags.contains(tag) || (tags.is_empty() && tag == "untagged");
        let lists = |list: &[String], tag: &str| list.iter().any(|listed| listed == tag);
        let broadly = lists(&self.only, "all") || (lists(&self.only, "tagged") && !tags.is_empty());
        let wanted =
            has("always") || self.only.iter().any(|tag| has(tag)) || (broadly && !has("never"));
        let skipped = if lists(&self.skip, "all") {
            !has("always") || lists(&self.skip, "always")
        } else {
            self.skip.iter().any(|tag| has(tag))
                || (lists(&self.skip, "tagged") && !tags.is_empty())
        };
        wanted && !skipped
    }
}

fn flatten(tag: &Value, into: &mut BTreeSet<String>) {
    match tag.as_list() {
        Some(tags) => tags.iter().for_each(|tag| flatten(tag, into)),
        None => drop(into.insert(tag.to_string())),
    }
}

/// The steps from the first task whose name matches; `None` if none does.
pub fn starting_at(steps: &[Step], name: &str) -> Option<Vec<Step>> {
    steps.iter().enumerate().find_map(|(index, step)| {
        let first = match step {
            Step::Task(task) if is_named(task, name) => step.clone(),
            Step::Task(_) => return None,
            Step::Block(block) => Step::Block(match starting_at(&block.body, name) {
                Some(body) => Block { body, ..block.clone() },
                None => Block { always: starting_at(&block.always, name)?, ..Block::default() },
            }),
            Step::RoleEnd(_) | Step::Repeated(_) => return None,
        };
        Some([&[first], &steps[index + 1..]].concat())
    })
}

fn is_named(task: &Task, wanted: &str) -> bool {
    let pattern = glob::Pattern::new(wanted).ok();
    let own = task.written_name().map(Value::to_string);
    let mut names = own.into_iter().chain([task.title(task.written_name())]);
    names.any(|name| {
        name == wanted || pattern.as_ref().is_some_and(|pattern| pattern.matches(&name))
    })
}
