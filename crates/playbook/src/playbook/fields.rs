//! Reading a YAML mapping key by key, so that whatever is left over can be named as a mistake.

use std::sync::Arc;

use super::Project;
use crate::action::wording;
use crate::diagnostic::{Diagnostic, Result};
use crate::template::{self, Renderer};
use crate::value::{Position, Value};
use crate::vars::{self, Layer};
use crate::yaml::{Kind, Node};

/// A value as it was written, perhaps a template, and where.
#[derive(Clone, Debug)]
pub struct Located {
    pub value: Value,
    pub position: Position,
}

impl Located {
    pub fn of(node: &Node) -> Self {
        Self { value: node.to_value(), position: node.position.clone() }
    }

    pub fn render(&self, renderer: &Renderer) -> template::Result<Value> {
        renderer.render(&self.value).map_err(|error| self.locate(error))
    }

    pub fn holds(&self, renderer: &Renderer) -> template::Result<bool> {
        wording::condition(&self.value, renderer).map_err(|error| self.locate(error))
    }

    /// The rendered value as a boolean; `None` if it is omitted.
    pub fn flag(&self, renderer: &Renderer) -> Result<Option<bool>> {
        self.convert(renderer, "boolean", Value::to_bool)
    }

    pub fn number(&self, renderer: &Renderer) -> Result<Option<f64>> {
        self.convert(renderer, "number", Value::to_number)
    }

    pub fn text(&self, renderer: &Renderer) -> Result<Option<String>> {
        let scalar = |value: &Value| !matches!(value, Value::List(_) | Value::Map(_));
        self.convert(renderer, "string", |value| scalar(value).then(|| value.to_string()))
    }

    fn convert<T>(
        &self,
        renderer: &Renderer,
        expected: &str,
        convert: impl Fn(&Value) -> Option<T>,
    ) -> Result<Option<T>> {
        let value = self.render(renderer)?;
        if value.is_null() || value.is_omit() {
            return Ok(None);
        }
        convert(&value).map(Some).ok_or_else(|| {
            let message =
                format!("the value, which is {}, is not a valid {expected}", value.kind());
            Diagnostic::new(message).at(&self.position)
        })
    }

    fn locate(&self, error: template::Error) -> template::Error {
        template::Error { diagnostic: error.diagnostic.at(&self.position), ..error }
    }
}

pub struct Field<'a> {
    pub name: &'a str,
    pub key: &'a Node,
    pub value: &'a Node,
}

pub struct Fields<'a> {
    pub position: &'a Position,
    /// What the mapping is, as in "a play".
    what: &'static str,
    rest: Vec<Field<'a>>,
    asked: Vec<&'static str>,
}

impl<'a> Fields<'a> {
    pub fn of(node: &'a Node, what: &'static str) -> Result<Self> {
        let Kind::Mapping(entries) = &node.kind else {
            return Err(mismatch(node, what, "a mapping"));
        };
        let field = |(key, value): &'a (Node, Node)| match key.scalar().and_then(Value::as_str) {
            Some(name) => Ok(Field { name, key, value }),
            None => Err(mismatch(key, "a keyword", "text")),
        };
        let rest = entries.iter().map(field).collect::<Result<_>>()?;
        Ok(Self { position: &node.position, what, rest, asked: Vec::with_capacity(48) })
    }

    pub fn has(&self, name: &str) -> bool {
        self.rest.iter().any(|field| field.name == name)
    }

    /// The value of a key, unless it is absent or empty.
    pub fn take(&mut self, name: &'static str) -> Option<&'a Node> {
        self.asked.push(name);
        let index = self.rest.iter().position(|field| field.name == name)?;
        let node = self.rest.remove(index).value;
        if is_null(node) { None } else { Some(node) }
    }

    pub fn located(&mut self, name: &'static str) -> Option<Located> {
        self.take(name).map(Located::of)
    }

    /// A key that takes one value or a list of them.
    pub fn each(&mut self, name: &'static str) -> Vec<Located> {
        self.take(name).map_or(&[][..], one_or_many).iter().map(Located::of).collect()
    }

    pub fn list(&mut self, name: &'static str) -> Result<&'a [Node]> {
        self.take(name).map_or(Ok(&[]), |node| items(node, &format!("'{name}'")))
    }

    pub fn vars(&mut self) -> Result<Arc<Layer>> {
        let layer = self.take("vars").map(Layer::from_node).transpose()?.unwrap_or_default();
        for (name, definition) in layer.iter() {
            check_variable_name(name, definition.position.as_ref().unwrap_or(self.position))?;
        }
        Ok(Arc::new(layer))
    }

    /// Takes the keys that nothing has asked for and that `wanted` accepts.
    pub fn take_where(&mut self, wanted: impl Fn(&str) -> bool) -> Vec<Field<'a>> {
        self.rest.extract_if(.., |field| wanted(field.name)).collect()
    }

    pub fn keywords(&self) -> &[&'static str] {
        &self.asked
    }

    pub fn unknown(&self, field: &Field) -> Diagnostic {
        let message = format!("'{}' is not a valid attribute for {}", field.name, self.what);
        Diagnostic::syntax(message, &field.key.position).suggest(field.name, &self.asked)
    }

    /// As [`Fields::finish`], for what an inspection can read in spite of stray keys.
    pub fn finish_in(self, project: &Project) -> Result<()> {
        self.rest.iter().try_for_each(|field| project.tolerate(Err(self.unknown(field))))
    }

    pub fn finish(self) -> Result<()> {
        self.rest.first().map_or(Ok(()), |field| Err(self.unknown(field)))
    }
}

pub fn check_variable_name(name: &str, position: &Position) -> Result<()> {
    if vars::is_valid_name(name) {
        return Ok(());
    }
    Err(Diagnostic::syntax(format!("Invalid variable name '{name}'"), position)
        .hint("use letters, digits and underscores, and do not start with a digit"))
}

pub fn is_null(node: &Node) -> bool {
    node.scalar().is_some_and(Value::is_null)
}

pub fn one_or_many(node: &Node) -> &[Node] {
    match &node.kind {
        Kind::Sequence(items) => items,
        _ => std::slice::from_ref(node),
    }
}

/// The items of a list. Anything empty stands for an empty list.
pub fn items<'a>(node: &'a Node, what: &str) -> Result<&'a [Node]> {
    match &node.kind {
        Kind::Sequence(items) => Ok(items),
        _ if !node.to_value().is_truthy() => Ok(&[]),
        _ => Err(mismatch(node, what, "a list")),
    }
}

pub fn mismatch(node: &Node, what: &str, expected: &str) -> Diagnostic {
    let message = format!("{what} must be {expected}, not {}", node.to_value().kind());
    Diagnostic::syntax(message, &node.position)
}
