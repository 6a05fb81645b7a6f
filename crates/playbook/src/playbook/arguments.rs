//! The several ways of writing a task's module and its arguments.

use super::fields::{Field, Located, mismatch};
use super::resolve::core_name;
use super::task::CONTROL_ACTIONS;
use crate::action::Catalog;
use crate::diagnostic::{Diagnostic, Result};
use crate::loader::key_value;
use crate::loader::key_value::FREE_FORM;
use crate::module::FreeForm;
use crate::value::{Map, Position, Value};
use crate::yaml::Node;

/// They are not native, but Ansible reads their text as a command wherever they come from.
const WINDOWS_COMMANDS: [&str; 2] = ["win_command", "win_shell"];

#[derive(Clone, Default)]
pub struct Arguments {
    pub written: Map,
    /// Templates that render to further arguments, which the written ones beat.
    pub indirect: Vec<Located>,
}

pub struct Invocation {
    /// Text, or a template when it came from `action`.
    pub module: Located,
    pub arguments: Arguments,
}

pub fn takes_command(module: &str) -> bool {
    let short = module.rsplit('.').next().unwrap_or(module);
    free_form(short) == FreeForm::Command
}

fn free_form(short: &str) -> FreeForm {
    if WINDOWS_COMMANDS.contains(&short) {
        FreeForm::Command
    } else if CONTROL_ACTIONS.contains(&short) {
        FreeForm::Word
    } else {
        Catalog::ANSIBLE.traits(short).free_form
    }
}

impl Invocation {
    /// `copy: {…}` or `copy: src=a dest=b`.
    pub fn from_key(field: &Field) -> Result<Self> {
        let module = Located::of(field.key);
        let position = &field.value.position;
        let written = match field.value.to_value() {
            Value::Null => Map::new(),
            Value::Map(map) => std::sync::Arc::unwrap_or_clone(map),
            other => match other.as_text() {
                Some(text) => key_value::parse(text, position, takes_command(field.name))?,
                None => {
                    let what = format!("the arguments of '{}'", field.name);
                    return Err(mismatch(field.value, &what, "a mapping or text"));
                }
            },
        };
        Self::new(module, written, position)
    }

    /// `action: copy src=a` or `action: {module: copy, …}`.
    pub fn from_action(node: &Node) -> Result<Self> {
        let position = &node.position;
        let (line, mut written) = match node.to_value() {
            Value::Map(map) => {
                let mut map = std::sync::Arc::unwrap_or_clone(map);
                (map.remove("module").unwrap_or_default(), map)
            }
            other => (other, Map::new()),
        };
        let Some(line) = line.as_text().filter(|line| !line.trim().is_empty()) else {
            return Err(Diagnostic::syntax("'action' names no module", position));
        };
        let (name, rest) = split_first_word(line.trim_start());
        written.extend(key_value::parse(&line.derived(rest), position, takes_command(name))?);
        match written.remove("args") {
            Some(Value::Map(more)) => written.extend(&*more),
            Some(more) => match more.as_text() {
                Some(text) => written.extend(key_value::parse(text, position, false)?),
                None => drop(written.insert("args", more)),
            },
            None => {}
        }
        let module = Located { value: Value::authored(name, position), position: position.clone() };
        Self::new(module, written, position)
    }

    fn new(module: Located, mut written: Map, position: &Position) -> Result<Self> {
        let name = module.value.to_string();
        let mut indirect = Vec::new();
        let takes_text = takes_command(&name)
            || free_form(core_name(&name)) == FreeForm::Word
            || matches!(module.value, Value::Template(_));
        if !takes_text && let Some(value) = written.remove(FREE_FORM) {
            let fails_later = free_form(core_name(&name)) == FreeForm::RefusedWhenRun;
            if !matches!(value, Value::Template(_)) && !fails_later {
                let message = format!("'{name}' takes only name=value arguments, not '{value}'");
                return Err(Diagnostic::syntax(message, position));
            }
            indirect.push(Located { value, position: position.clone() });
        }
        if let Some((reserved, _)) = written.named().find(|(key, _)| key.starts_with("_ansible_")) {
            let message =
                format!("'{reserved}': the prefix '_ansible_' is reserved for internal use only.");
            return Err(Diagnostic::syntax(message, position));
        }
        Ok(Self { module, arguments: Arguments { written, indirect } })
    }

    /// Adds the task's `args` keyword, which gives way to the arguments beside the module's name.
    pub fn add_args(&mut self, node: &Node) -> Result<()> {
        let arguments = &mut self.arguments;
        match node.to_value() {
            Value::Map(map) => {
                let mut all = std::sync::Arc::unwrap_or_clone(map);
                all.extend(std::mem::take(&mut arguments.written));
                arguments.written = all;
            }
            Value::Template(_) => arguments.indirect.insert(0, Located::of(node)),
            _ => return Err(mismatch(node, "'args'", "a mapping or one \"{{ variable }}\"")),
        }
        Ok(())
    }
}

/// The first word may be a template, which can hold spaces.
fn split_first_word(line: &str) -> (&str, &str) {
    let mut depth = 0usize;
    for (index, character) in line.char_indices() {
        match character {
            '{' => depth += 1,
            '}' => depth = depth.saturating_sub(1),
            _ if depth == 0 && character.is_whitespace() => {
                return (&line[..index], line[index..].trim_start());
            }
            _ => {}
        }
    }
    (line, "")
}
