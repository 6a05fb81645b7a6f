//! The INI inventory: `[group]`, `[group:children]` and `[group:vars]`.

use std::path::Path;

use indexmap::IndexMap;

use super::add_hosts;
use crate::diagnostic::{Diagnostic, Result};
use crate::hosts::address;
use crate::hosts::graph::{Graph, GroupId, UNGROUPED};
use crate::loader::{Layer, require_utf8};
use crate::value::words::{self, Comments, Unfinished};
use crate::value::{Map, Position, Text, Value};

#[derive(Clone, Copy, PartialEq, Eq)]
enum Section {
    Hosts,
    Children,
    Variables,
}

/// A group that has been named but has had no section of hosts or children yet.
struct Undeclared {
    error: Diagnostic,
    parents: Vec<(GroupId, Position)>,
}

struct Reader<'a> {
    graph: &'a mut Graph,
    group: GroupId,
    section: Section,
    undeclared: IndexMap<Text, Undeclared>,
}

pub fn read(text: &str, file: &Path, graph: &mut Graph) -> Result<()> {
    let file = Position::of_file(file);
    let mut reader =
        Reader { graph, group: UNGROUPED, section: Section::Hosts, undeclared: IndexMap::new() };
    for (number, line) in (1..).zip(text.lines().map(str::trim)) {
        if !line.is_empty() && !line.starts_with(['#', ';']) {
            let position = file.at(number, 0);
            reader.line(line, &position).map_err(|error| error.at(&position))?;
        }
    }
    let Some((name, undeclared)) = reader.undeclared.first() else { return Ok(()) };
    Err(undeclared.error.clone().suggest(name, reader.graph.groups.keys().map(Text::as_str)))
}

impl Reader<'_> {
    fn line(&mut self, line: &str, position: &Position) -> Result<()> {
        if let Some((name, kind)) = header(line) {
            require_utf8(name, position)?;
            return self.open_section(name, kind, position);
        }
        if line.starts_with('[') && line.ends_with(']') {
            return Err(Diagnostic::new(format!("invalid section entry: '{line}'"))
                .hint("a group's name has no spaces"));
        }
        match self.section {
            Section::Hosts => self.hosts(line, position),
            Section::Children => self.child(line, position),
            Section::Variables => {
                require_utf8(line, position)?;
                let expected = || Diagnostic::new("expected name=value in a section of variables");
                let (name, text) = line.split_once('=').ok_or_else(expected)?;
                let mut variables = Layer::default();
                variables.set(
                    Text::trusted(name.trim()),
                    typed(text.trim(), position),
                    Some(position),
                );
                self.graph.set_group_variables(self.group, variables)
            }
        }
    }

    fn open_section(&mut self, name: &str, kind: &str, position: &Position) -> Result<()> {
        self.section = match kind {
            "hosts" => Section::Hosts,
            "children" => Section::Children,
            "vars" => Section::Variables,
            _ => {
                return Err(Diagnostic::new(format!(
                    "section [{name}:{kind}] has unknown type: {kind}"
                ))
                .suggest(kind, ["vars", "children"]));
            }
        };
        let name = self.graph.stored_name(&Text::trusted(name));
        if self.section == Section::Variables && !self.graph.groups.contains_key(&name) {
            let message = format!("section [{name}:vars] not valid for undefined group: {name}");
            self.mention(&name, message, position);
        }
        self.group = self.graph.declare_group(&name, position);
        if self.section != Section::Variables {
            for (parent, named_at) in
                self.undeclared.shift_remove(&name).into_iter().flat_map(|it| it.parents)
            {
                self.graph.add_child(parent, self.group).map_err(|error| error.at(&named_at))?;
            }
        }
        Ok(())
    }

    fn mention(&mut self, name: &Text, message: String, position: &Position) -> &mut Undeclared {
        let error = Diagnostic::new(message).at(position);
        self.undeclared.entry(name.clone()).or_insert(Undeclared { error, parents: Vec::new() })
    }

    fn child(&mut self, line: &str, position: &Position) -> Result<()> {
        let (name, rest) = line.split_once(char::is_whitespace).unwrap_or((line, ""));
        require_utf8(name, position)?;
        if !is_group_name(name) || !is_blank(rest) {
            return Err(Diagnostic::new("expected one group's name in a section of children"));
        }
        let (name, parent) = (self.graph.stored_name(&Text::trusted(name)), self.group);
        if let Some(child) = self.graph.groups.get_index_of(&name) {
            return self.graph.add_child(parent, child).map(drop);
        }
        let section = self.graph.group_name(parent);
        let message = format!("section [{section}:children] includes undefined group: {name}");
        self.mention(&name, message, position).parents.push((parent, position.clone()));
        Ok(())
    }

    fn hosts(&mut self, line: &str, position: &Position) -> Result<()> {
        let words = shell_words(line)?;
        words.iter().try_for_each(|word| require_utf8(word, position))?;
        let Some((entry, assignments)) = words.split_first() else { return Ok(()) };
        if entry == "---" || entry.ends_with(':') && !entry.ends_with("::") {
            return Err(Diagnostic::new(format!("'{entry}' is not a host's name"))
                .hint("a YAML inventory's name ends in .yml"));
        }
        if entry.contains('\u{a0}') {
            return Err(Diagnostic::new("this line holds a no-break space").hint("use a plain one"));
        }
        let mut variables = Layer::default();
        for (number, assignment) in (2..).zip(assignments) {
            // The word may be the second half of a password, so the message only counts it.
            let (name, text) = assignment.split_once('=').ok_or_else(|| {
                Diagnostic::new(format!("expected name=value as word {number} of this host's line"))
                    .hint("quote a value that holds spaces")
            })?;
            variables.set(Text::trusted(name), typed(text, position), Some(position));
        }
        let (names, port) = address::expand(entry)?;
        add_hosts(self.graph, &names, port, self.group, &variables, position)
    }
}

fn is_group_name(text: &str) -> bool {
    !text.is_empty() && !text.contains(|it: char| it.is_whitespace() || it == ':' || it == ']')
}

fn is_blank(rest: &str) -> bool {
    rest.trim_start().chars().next().is_none_or(|first| first == '#')
}

/// The name and kind of `[name]` or `[name:kind]`.
fn header(line: &str) -> Option<(&str, &str)> {
    let (inside, rest) = line.strip_prefix('[')?.split_once(']')?;
    let (name, kind) = inside.split_once(':').unwrap_or((inside, "hosts"));
    let is_word = !kind.is_empty() && kind.chars().all(|it| it.is_alphanumeric() || it == '_');
    (is_group_name(name) && is_word && is_blank(rest)).then_some((name, kind))
}

fn shell_words(line: &str) -> Result<Vec<String>> {
    words::split(line, Comments::Anywhere).map_err(|unfinished| match unfinished {
        Unfinished::Escape => {
            Diagnostic::new("a host's line cannot end in a backslash").hint("write it as one line")
        }
        Unfinished::Quote(quote) => {
            Diagnostic::new(format!("a {quote} on this line is never closed"))
        }
    })
}

/// A Python literal if the text is one, so `1` and `True` have types but `true` is text.
fn typed(text: &str, position: &Position) -> Value {
    Value::from_literal(text)
        .map_or_else(|| Value::authored(text, position), |it| authored(&it, position))
}

fn authored(value: &Value, position: &Position) -> Value {
    match value {
        Value::Str(text) => Value::authored(text, position),
        Value::List(items) => items.iter().map(|item| authored(item, position)).collect(),
        Value::Map(map) => {
            let entry = |(key, item)| (authored(key, position), authored(item, position));
            map.iter().map(entry).collect::<Map>().into()
        }
        _ => value.clone(),
    }
}
