//! A variable's value on a host, the definition that won, and those that it beat.

use std::collections::HashSet;
use std::sync::Arc;

use indexmap::{IndexMap, IndexSet};

use super::names::Names;
use super::walk::PlayWalk;
use crate::diagnostic::{Diagnostic, Result, redaction};
use crate::output::{counted, hints_at_secret, indented, short_position};
use crate::playbook::{Play, Project, TagFilter};
use crate::template::{Scope, Survey};
use crate::value::{JsonStyle, Position, Text, Value};
use crate::vars::{Definition, Layer, PlayLayers, Stack, TaskLayers};
use crate::yaml;

const HIDDEN: &str = "(hidden; --reveal shows it)";
const WIDEST_VALUE: usize = 100;

pub struct Question<'a> {
    pub project: &'a Project,
    /// A variable, perhaps with attributes and indices after it.
    pub expression: &'a str,
    pub host: &'a Text,
    pub reveals_secrets: bool,
}

/// What one task sees.
struct View<'a> {
    question: &'a Question<'a>,
    stack: Stack,
    play: &'a PlayLayers,
    task: &'a TaskLayers,
}

impl Question<'_> {
    fn name(&self) -> &str {
        self.expression.split(['.', '[']).next().unwrap_or_default()
    }

    /// Without plays, as the inventory and the command line have it.
    pub fn answer(&self, plays: &[Play]) -> Result<String> {
        if plays.is_empty() {
            let (play, task) = &Default::default();
            let stack = self.project.variables.stack(play, task, Some(self.host))?;
            let known = stack.names();
            return View { question: self, stack, play, task }.account().ok_or_else(|| {
                self.undefined()
                    .hint("with --playbook, the variables of plays and roles count too")
                    .suggest(self.name(), known.iter().map(Text::as_str))
            });
        }
        let tags = TagFilter::default();
        let mut walks: Vec<_> =
            plays.iter().map(|it| PlayWalk::of(self.project, it, &tags)).collect();
        // The host may join a group that a task makes.
        let has_new_groups = walks.iter().any(PlayWalk::makes_groups);
        walks.retain(|it| it.hosts.contains(self.host) || has_new_groups && it.unmatched.is_some());
        if walks.is_empty() {
            return Err(Diagnostic::new(format!("no play of the playbook runs on {}", self.host)));
        }
        walks.iter_mut().for_each(|walk| walk.hosts = vec![self.host.clone()]);
        let names = Names::gather(self.project, &walks);
        let mut parts = self.by_task(&walks);
        let setters = names.setters(self.name()).iter();
        let setters: String =
            setters.map(|it| format!("  {}  {}\n", short_position(&it.position), it.how)).collect();
        if !setters.is_empty() {
            parts.push(format!("A run may set it here:\n{setters}"));
        }
        match parts.is_empty() {
            true => Err(self.undefined().suggest(self.name(), names.all())),
            false => Ok(parts.join("\n")),
        }
    }

    /// One account for each way in which tasks see the variable.
    fn by_task(&self, walks: &[PlayWalk]) -> Vec<String> {
        let mut accounts: IndexMap<Option<String>, (String, usize)> = IndexMap::new();
        for walk in walks {
            for visit in &walk.visits {
                let (play, task) = (&*visit.layers, &*visit.task);
                let Some(stack) = walk.stack(play, task, Some(self.host)) else { continue };
                let account =
                    View { question: self, stack, play, task: &task.context.layers }.account();
                let first = || {
                    let (title, place) =
                        (task.title(task.written_name()), short_position(&task.position));
                    (format!("[{title}] at {place}"), 0)
                };
                accounts.entry(account).or_insert_with(first).1 += 1;
            }
        }
        let is_unanimous = accounts.len() == 1;
        let headed = accounts.into_iter().filter_map(|(account, (first, count))| match count {
            _ if is_unanimous => account,
            1 => Some(format!("For the task {first}:\n{}", indented(&account?, "  "))),
            _ => Some(format!(
                "For {}, from {first}:\n{}",
                counted(count, "task"),
                indented(&account?, "  ")
            )),
        });
        headed.collect()
    }

    fn undefined(&self) -> Diagnostic {
        Diagnostic::new(format!("nothing defines '{}' for {}", self.name(), self.host))
    }
}

impl View<'_> {
    /// `None` if the variable is undefined.
    fn account(&self) -> Option<String> {
        let (expression, name) = (self.question.expression, self.question.name());
        self.stack.get(name)?;
        let mut text = match self.value(name, expression) {
            Err(reason) => format!("{expression} {reason}\n"),
            Ok(value @ (Value::List(_) | Value::Map(_))) if brief(&value).ends_with('…') => {
                let style = yaml::YamlStyle { sort_keys: false, ..Default::default() };
                let block = yaml::emit(&value, &style).unwrap_or_else(|_| value.to_string());
                format!("{expression} =\n{}", indented(&block, "    "))
            }
            Ok(value) => format!("{expression} = {}\n", json(&value)),
        };
        let merges = self.question.project.variables.config.merge_mappings;
        for (index, (level, definition)) in self.definitions(name).into_iter().enumerate() {
            let word = match index {
                0 => "from",
                _ if merges && definition.value.as_map().is_some() => "merges",
                _ => "beats",
            };
            text += &format!("  {word:<6} {}{level}\n", place(definition));
            if index > 0 || definition.value.contents().unrendered {
                let is_hidden = !self.question.reveals_secrets && is_secret(name, definition);
                let written = if is_hidden { HIDDEN.into() } else { brief(&definition.value) };
                text += &format!("           {written}\n");
            }
        }
        for used in self.uses(name).unwrap_or_default() {
            let Some((level, definition)) = self.definitions(&used).into_iter().next() else {
                continue;
            };
            let value = self.value(&used, &used).map(|value| format!("= {}", brief(&value)));
            text += &format!("  uses   {used} {}\n", value.unwrap_or_else(|reason| reason));
            text += &format!("           {}{level}\n", place(definition));
        }
        Some(text)
    }

    /// Or why it is not shown.
    fn value(&self, name: &str, expression: &str) -> std::result::Result<Value, String> {
        let is_secret_part = hints_at_secret(&expression[name.len()..]);
        if !self.question.reveals_secrets
            && (is_secret_part || self.holds_secret(name, &mut HashSet::new()))
        {
            return Err(format!("= {HIDDEN}"));
        }
        let value = self.stack.renderer().variable(name).map(Option::unwrap_or_default);
        let value = value
            .map_err(|error| format!("has no value before a run: {}", error.diagnostic.message))?;
        let mut steps =
            expression[name.len()..].split(['.', '[', ']', '\'', '"']).filter(|it| !it.is_empty());
        let value = steps.try_fold(value, |outer, step| {
            let inner =
                outer.get(step).or_else(|| outer.as_list()?.get(step.parse::<usize>().ok()?));
            inner.cloned().ok_or_else(|| format!("is undefined: {} has no '{step}'", outer.kind()))
        })?;
        if !self.question.reveals_secrets && has_secret_part(&value) {
            Err(format!("= {HIDDEN}"))
        } else {
            Ok(value)
        }
    }

    /// The winner first.
    fn definitions(&self, name: &str) -> Vec<(&'static str, &Definition)> {
        let mut seen = HashSet::new();
        let mut found = Vec::new();
        for layer in self.stack.layers().iter().rev() {
            let definitions = std::iter::successors(layer.get(name), |it| it.replaced.as_deref());
            // A role's layers stand in the stack more than once.
            let new = definitions.filter(|it| seen.insert(std::ptr::from_ref(*it)));
            found.extend(new.map(|definition| (self.level(layer, definition), definition)));
        }
        found
    }

    fn level(&self, layer: &Arc<Layer>, definition: &Definition) -> &'static str {
        let Self { play, task, question, .. } = self;
        let variables = &question.project.variables;
        let inventory = variables.inventory().host_layers(question.host).ok().flatten();
        let levels: [(&[Arc<Layer>], _); 10] = [
            (std::slice::from_ref(variables.extra()), "extra variables"),
            (&task.include_params, "parameters of an include"),
            (&task.role_params, "parameters of a role"),
            (&task.vars, "vars of a task or block"),
            (&task.role_vars, "role vars"),
            (&play.role_vars, "role vars"),
            (&play.vars, "vars of the play"),
            (inventory.as_deref().unwrap_or_default(), "inventory"),
            (&task.role_defaults, "role defaults"),
            (&play.role_defaults, "role defaults"),
        ];
        let level =
            levels.iter().find(|(layers, _)| layers.iter().any(|it| Arc::ptr_eq(it, layer)));
        match (level, &definition.position) {
            (_, None) if layer.get("ansible_facts").is_some() => "facts",
            (_, None) => "muster itself",
            (Some((_, level)), _) => level,
            (None, _) => "vars_files",
        }
    }

    fn survey(&self, name: &str) -> Option<Survey> {
        self.stack.renderer().survey(&self.stack.raw(name)?, &Position::of_file(name)).ok()
    }

    fn uses(&self, name: &str) -> Option<IndexSet<Text>> {
        Some(self.survey(name)?.variables.into_iter().map(|usage| usage.name).collect())
    }

    /// Whether a secret may go into the variable's value.
    fn holds_secret(&self, name: &str, seen: &mut HashSet<Text>) -> bool {
        if !seen.insert(name.into()) {
            return false;
        }
        // These reach variables and files without naming them.
        let raw = self.stack.raw(name).filter(|raw| raw.contents().unrendered);
        let source = raw.map_or_else(|| name.to_owned(), |raw| raw.to_string());
        let is_indirect = ["vars", "lookup(", "query(", "q("].iter().any(|it| source.contains(it));
        self.definitions(name).iter().any(|(_, definition)| is_secret(name, definition))
            || is_indirect && !self.question.project.variables.loader.secrets().is_empty()
            || self.uses(name).iter().flatten().any(|used| self.holds_secret(used, seen))
    }
}

fn is_secret(name: &str, definition: &Definition) -> bool {
    is_named_so(name, &definition.value)
        || has_secret_part(&definition.value)
        || definition.position.as_ref().is_some_and(|position| redaction::is_vault(&position.file))
}

fn place(definition: &Definition) -> String {
    let line = definition.position.as_ref().map(|it| short_position(&it.at(it.line, 0)) + ", ");
    line.unwrap_or_default()
}

fn json(value: &Value) -> String {
    value.to_json(&JsonStyle { ensure_ascii: false, ..JsonStyle::default() })
}

fn brief(value: &Value) -> String {
    console::truncate_str(&json(value), WIDEST_VALUE, "…").into_owned()
}

fn has_secret_part(value: &Value) -> bool {
    match value {
        Value::Vault(_) => true,
        Value::List(items) => items.iter().any(has_secret_part),
        Value::Map(map) => map.named().any(|(key, it)| is_named_so(key, it) || has_secret_part(it)),
        _ => false,
    }
}

fn is_named_so(name: &str, value: &Value) -> bool {
    hints_at_secret(name) && !matches!(value, Value::Bool(_) | Value::Null)
}
