//! Events to nodes: types, tags, anchors and merge keys.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};
use indexmap::IndexMap;

use super::events::{Event, Mark, Parser, Problem, Properties};
use super::{Kind, Node, scalar};
use crate::diagnostic::{self, Diagnostic, Result};
use crate::value::{Authored, Form, Position, Text, Value};

const MAX_DEPTH: usize = 200;
/// Aliases of aliases multiply, so a few lines can stand for more values than memory holds.
const MAX_ALIASED_VALUES: usize = 5_000_000;
/// Long text counts as one more value for every this many bytes.
const BYTES_PER_VALUE: usize = 64;
const STANDARD_TAG: &str = "tag:yaml.org,2002:";

/// What a key that appears twice in a mapping causes. Short of an error, the last value wins.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum DuplicateKeys {
    #[default]
    Warn,
    Error,
    Ignore,
}

#[derive(Clone, Copy)]
pub struct Options {
    /// The text is the user's own.
    pub trusted: bool,
    pub duplicate_keys: DuplicateKeys,
}

/// A node and its size with every alias expanded.
#[derive(Clone)]
struct Measured {
    node: Node,
    values: usize,
    height: usize,
    is_merge_key: bool,
}

struct Reader<'a> {
    parser: Parser<'a>,
    text: &'a str,
    file: &'a Position,
    options: Options,
    anchors: HashMap<String, Measured>,
    aliased_values: usize,
}

pub fn documents(text: &str, file: &Position, options: Options) -> Result<Vec<Node>> {
    let text = text.strip_prefix('\u{feff}').unwrap_or(text);
    let parser = Parser::new(text);
    let mut reader =
        Reader { parser, text, file, options, anchors: HashMap::new(), aliased_values: 0 };
    let mut documents = Vec::new();
    loop {
        match reader.next_event()?.0 {
            Event::StreamEnd => return Ok(documents),
            Event::DocumentStart => {
                reader.anchors.clear();
                documents.extend(reader.node(0)?.map(|measured| measured.node));
            }
            _ => {}
        }
    }
}

impl Reader<'_> {
    fn next_event(&mut self) -> Result<(Event, Position)> {
        match self.parser.next_event() {
            Ok((event, mark)) => Ok((event, self.file.at(mark.line, mark.column))),
            Err(problem) => Err(self.explain(&problem)),
        }
    }

    /// The next node, or `None` at the end of the enclosing collection.
    fn node(&mut self, depth: usize) -> Result<Option<Measured>> {
        let (event, position) = self.next_event()?;
        let (properties, mut measured) = match event {
            Event::Alias(name) => return self.alias(&name, depth, &position).map(Some),
            Event::Scalar { properties, text, plain } => {
                let kind = Kind::Scalar(self.scalar(&properties, &text, plain, &position)?);
                let (node, values) = (Node { position, kind }, 1 + text.len() / BYTES_PER_VALUE);
                let is_merge_key = plain && text == "<<";
                (properties, Measured { node, values, height: 0, is_merge_key })
            }
            Event::SequenceStart(properties) => {
                let measured = self.collection(&properties, false, depth, position)?;
                (properties, measured)
            }
            Event::MappingStart(properties) => {
                let measured = self.collection(&properties, true, depth, position)?;
                (properties, measured)
            }
            _ => return Ok(None),
        };
        if properties.tag.as_deref() == Some("!unsafe") {
            measured.node = distrusted(&measured.node);
        }
        if let Some(anchor) = properties.anchor {
            self.anchors.insert(anchor, measured.clone());
        }
        Ok(Some(measured))
    }

    fn alias(&mut self, name: &str, depth: usize, position: &Position) -> Result<Measured> {
        let Some(target) = self.anchors.get(name) else {
            let message = format!("the alias '*{name}' names no anchor that ends before it");
            return Err(Diagnostic::syntax(message, position)
                .hint("quote text that starts with '*'")
                .suggest(name, self.anchors.keys()));
        };
        self.aliased_values += target.values;
        if self.aliased_values > MAX_ALIASED_VALUES {
            let message = format!("aliases expand to more than {MAX_ALIASED_VALUES} values");
            return Err(Diagnostic::syntax(message, position));
        }
        check_depth(depth + target.height, position)?;
        Ok(target.clone())
    }

    fn collection(
        &mut self,
        properties: &Properties,
        is_mapping: bool,
        depth: usize,
        position: Position,
    ) -> Result<Measured> {
        check_depth(depth + 1, &position)?;
        let mut children = Vec::new();
        while let Some(child) = self.node(depth + 1)? {
            children.push(child);
        }
        let values = 1 + children.iter().map(|child| child.values).sum::<usize>();
        let height = 1 + children.iter().map(|child| child.height).max().unwrap_or(0);
        let tag = properties.tag.as_deref().map(short_tag);
        let kind = match (tag, is_mapping) {
            (None | Some("!" | "!unsafe" | "map" | "python/dict"), true) => {
                Kind::Mapping(self.entries(children)?.into())
            }
            (Some("set"), true) => {
                Kind::Sequence(self.entries(children)?.into_iter().map(|(key, _)| key).collect())
            }
            (None | Some("!" | "!unsafe" | "seq"), false) => {
                Kind::Sequence(children.into_iter().map(|child| child.node).collect())
            }
            (Some("omap" | "pairs"), false) => Kind::Sequence(
                children.iter().map(|child| pair(&child.node)).collect::<Result<_>>()?,
            ),
            (Some(tag), _) => return Err(unknown_tag(tag, &position)),
        };
        Ok(Measured { node: Node { position, kind }, values, height, is_merge_key: false })
    }

    /// Merged entries come first and lose to the mapping's own.
    fn entries(&self, children: Vec<Measured>) -> Result<Vec<(Node, Node)>> {
        let (mut merged, mut own) = (Vec::new(), Vec::new());
        let mut children = children.into_iter();
        while let (Some(key), Some(value)) = (children.next(), children.next()) {
            if key.is_merge_key {
                merge_into(&mut merged, &value.node)?;
            } else {
                own.push((key.node, value.node));
            }
        }
        let mut seen = HashSet::with_capacity(own.len());
        for (key, _) in &own {
            if !seen.insert(key_value(key)?) {
                self.report_duplicate(key)?;
            }
        }
        if merged.is_empty() && seen.len() == own.len() {
            return Ok(own);
        }
        let entries: IndexMap<_, _> =
            merged.into_iter().chain(own).map(|entry| (entry.0.to_value(), entry)).collect();
        Ok(entries.into_values().collect())
    }

    fn report_duplicate(&self, key: &Node) -> Result<()> {
        let message = format!("found a duplicate dict key ({})", key.to_value());
        let duplicate = Diagnostic::syntax(message, &key.position);
        match self.options.duplicate_keys {
            DuplicateKeys::Error => return Err(duplicate),
            DuplicateKeys::Warn => diagnostic::warn(duplicate.hint("the last value is used")),
            DuplicateKeys::Ignore => {}
        }
        Ok(())
    }

    fn scalar(
        &self,
        properties: &Properties,
        text: &str,
        plain: bool,
        position: &Position,
    ) -> Result<Value> {
        let as_text =
            |text: &str| match self.options.trusted.then(|| Value::authored(text, position)) {
                Some(Value::Str(text)) => text.in_form(Form::Yaml).into(),
                Some(template) => template,
                None => text.into(),
            };
        let as_timestamp = || match scalar::timestamp(text) {
            Some(printed) if self.options.trusted => {
                Text::trusted(printed).in_form(Form::Timestamp).into()
            }
            Some(printed) => Text::from(printed).in_form(Form::Timestamp).into(),
            None => as_text(text),
        };
        let Some(tag) = properties.tag.as_deref().map(short_tag).filter(|&tag| tag != "!") else {
            return Ok(if plain {
                scalar::resolve(text).unwrap_or_else(as_timestamp)
            } else {
                as_text(text)
            });
        };
        let value = match tag {
            "str" | "python/unicode" | "!unsafe" => Some(as_text(text)),
            "null" => Some(Value::Null),
            "timestamp" => Some(as_timestamp()),
            "bool" => {
                scalar::resolve(&text.to_lowercase()).filter(|it| matches!(it, Value::Bool(_)))
            }
            "int" => scalar::integer(text.trim()).map(Value::Int),
            "float" => scalar::float(text).or_else(|| text.trim().parse().ok()).map(Value::Float),
            "binary" => BASE64_STANDARD
                .decode(text.split_whitespace().collect::<String>())
                .ok()
                .map(Value::binary),
            "!vault" | "!vault-encrypted" if self.options.trusted => Some(vault(text, position)),
            _ => return Err(unknown_tag(tag, position)),
        };
        value.ok_or_else(|| {
            Diagnostic::syntax(format!("this is not a valid !!{tag} value"), position)
        })
    }

    fn explain(&self, problem: &Problem) -> Diagnostic {
        let Mark { line, column } = problem.mark;
        let mut message = format!("invalid YAML: {}", problem.description);
        if let Some((context, start)) = &problem.context {
            message.push_str(&format!(" {context}"));
            if start.line != line {
                message.push_str(&format!(" that starts on line {}", start.line));
            }
        }
        let error = Diagnostic::syntax(message, &self.file.at(line, column));
        let source = self.text.lines().nth(line as usize - 1).unwrap_or_default();
        match likely_cause(source, &problem.description) {
            Some(hint) => error.hint(hint),
            None => error,
        }
    }
}

const QUOTE_TEMPLATES: &str = "quote a value that starts with a template: \"{{ name }}\"";

fn likely_cause(line: &str, problem: &str) -> Option<&'static str> {
    let indent = &line[..line.len() - line.trim_start().len()];
    if indent.contains('\t') {
        Some("YAML is indented with spaces, not tabs")
    } else if line.contains('\u{a0}') {
        Some("this line holds a no-break space, which YAML does not count as a space")
    } else if line.contains(": {{") || line.contains("- {{") {
        Some(QUOTE_TEMPLATES)
    } else if problem.starts_with("mapping values") && line.matches(": ").count() > 1 {
        Some("quote a value that holds ': '")
    } else if problem.contains("escape") {
        Some("in double quotes a backslash starts an escape; use single quotes")
    } else {
        None
    }
}

pub fn vault(envelope: &str, position: &Position) -> Value {
    Value::Vault(Arc::new(Authored { text: Text::trusted(envelope), position: position.clone() }))
}

fn short_tag(tag: &str) -> &str {
    tag.strip_prefix(STANDARD_TAG).unwrap_or(tag)
}

fn unknown_tag(tag: &str, position: &Position) -> Diagnostic {
    let prefix = if tag.starts_with('!') { "" } else { "!!" };
    Diagnostic::syntax(format!("the tag '{prefix}{tag}' has no meaning here"), position)
        .hint("quote text that starts with '!'")
        .suggest(tag, ["!vault", "!unsafe"])
}

fn check_depth(depth: usize, position: &Position) -> Result<()> {
    if depth > MAX_DEPTH {
        let message = format!("values are nested more than {MAX_DEPTH} deep");
        return Err(Diagnostic::syntax(message, position));
    }
    Ok(())
}

fn key_value(key: &Node) -> Result<&Value> {
    let error = || Diagnostic::syntax("a key cannot be a mapping or a list", &key.position);
    match &key.kind {
        Kind::Scalar(value) => Ok(value),
        Kind::Mapping(_) => Err(error().hint(QUOTE_TEMPLATES)),
        Kind::Sequence(_) => Err(error().hint("quote a key that starts with '['")),
    }
}

/// In a list of mappings to merge, the first wins.
fn merge_into(entries: &mut Vec<(Node, Node)>, source: &Node) -> Result<()> {
    let sources = match &source.kind {
        Kind::Sequence(items) => items,
        _ => std::slice::from_ref(source),
    };
    for source in sources.iter().rev() {
        let Kind::Mapping(more) = &source.kind else {
            let message = "'<<' merges a mapping or a list of mappings";
            return Err(Diagnostic::syntax(message, &source.position));
        };
        entries.extend_from_slice(more);
    }
    Ok(())
}

/// An item of `!!omap` or `!!pairs`, as a list of its key and value.
fn pair(item: &Node) -> Result<Node> {
    match &item.kind {
        Kind::Mapping(entries) if entries.len() == 1 => Ok(Node {
            position: item.position.clone(),
            kind: Kind::Sequence(<[Node; 2]>::from(entries[0].clone()).into()),
        }),
        _ => Err(Diagnostic::syntax("expected a mapping with one entry", &item.position)),
    }
}

fn distrusted(node: &Node) -> Node {
    let kind = match &node.kind {
        Kind::Scalar(value) => {
            Kind::Scalar(value.as_str().map_or_else(|| value.clone(), Value::from))
        }
        Kind::Sequence(items) => Kind::Sequence(items.iter().map(distrusted).collect()),
        Kind::Mapping(entries) => Kind::Mapping(
            entries.iter().map(|(key, value)| (distrusted(key), distrusted(value))).collect(),
        ),
    };
    Node { position: node.position.clone(), kind }
}
