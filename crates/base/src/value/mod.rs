//! The one value type, cheap to clone, shared by playbooks, templates and modules.

pub mod bytes;
mod contents;
mod convert;
pub mod ini;
mod items;
mod json;
mod literal;
mod map;
mod number;
pub mod pattern;
mod position;
mod python;
mod spelling;
mod text;
mod wire;
pub mod words;
pub mod zone;

use std::hash::{Hash, Hasher};
use std::sync::Arc;

pub use contents::Contents;
pub use items::Items;
pub use json::JsonStyle;
pub use literal::{control_character, unescape};
pub use map::Map;
pub use number::{parse_float, parse_int};
pub use position::Position;
pub use python::{Repr, escaped_character, is_printable, lines_with_ends, split_lines};
pub use spelling::{closest_name, closest_within};
pub use text::{Form, Text, trusted_list, trusted_path};

/// What the `omit` variable holds. A parameter or keyword that renders to it is left out.
pub const OMIT: &str = "__omit_place_holder__7d1c5a0e93b64f28a1c0de55b7e2f4906a3d8c17";

#[derive(Clone, Debug, Default)]
pub enum Value {
    #[default]
    Null,
    Bool(bool),
    Int(i128),
    Float(f64),
    /// Text that is never rendered, whatever it holds.
    Str(Text),
    List(Arc<Items>),
    Map(Arc<Map>),
    /// A tuple or a set, which only one template hands to another. What the templating gives the
    /// rest of muster has lists in their place.
    Collection(Collection, Arc<Items>),
    /// Text from the user's own files that holds Jinja markers. Only [`Value::authored`] makes one,
    /// so text from a node cannot become a template.
    Template(Arc<Authored>),
    /// A `!vault` value, decrypted when it is rendered.
    Vault(Arc<Authored>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Collection {
    Tuple,
    Set,
}

/// Text as the user wrote it, and where.
#[derive(Debug)]
pub struct Authored {
    pub text: Text,
    pub position: Position,
}

impl Value {
    /// Text from a playbook, an inventory or the command line: a template if it has markers.
    pub fn authored(text: &str, position: &Position) -> Self {
        let text = Text::trusted(text);
        if text.has_markers() {
            let position = position.clone();
            Self::Template(Arc::new(Authored { text, position }))
        } else {
            Self::Str(text)
        }
    }

    /// Python's `bytes`.
    pub fn binary(content: impl Into<Vec<u8>>) -> Self {
        Self::Str(Text::from(bytes::to_text(content)).in_form(Form::Bytes))
    }

    /// Decimal digits of any length, perhaps after a minus.
    pub fn decimal(digits: &str) -> Option<Self> {
        let unsigned = digits.strip_prefix('-').unwrap_or(digits);
        let is_decimal =
            !unsigned.starts_with('0') && unsigned.bytes().all(|it| it.is_ascii_digit());
        match digits.parse() {
            Ok(number) => Some(Self::Int(number)),
            Err(_) if is_decimal && !unsigned.is_empty() => {
                Some(Text::from(digits).in_form(Form::LargeInt).into())
            }
            Err(_) => None,
        }
    }

    pub fn tuple(items: Vec<Self>) -> Self {
        Self::Collection(Collection::Tuple, Arc::new(items.into()))
    }

    pub fn set(members: Vec<Self>) -> Self {
        Self::Collection(Collection::Set, Arc::new(members.into()))
    }

    /// With a list for each tuple and set.
    #[must_use]
    pub fn with_lists(self) -> Self {
        let convert = |member: &Self| member.clone().with_lists();
        match &self {
            _ if !self.contents().collection => self,
            Self::Collection(_, items) => items.iter().map(convert).collect(),
            Self::Map(map) => {
                map.iter().map(|(key, item)| (convert(key), convert(item))).collect::<Map>().into()
            }
            _ => self.map_members(convert),
        }
    }

    /// Where a collection or a template lives, which is the same for all its clones.
    pub fn address(&self) -> Option<usize> {
        match self {
            Self::List(items) | Self::Collection(_, items) => Some(Arc::as_ptr(items).addr()),
            Self::Map(map) => Some(Arc::as_ptr(map).addr()),
            Self::Template(authored) | Self::Vault(authored) => Some(Arc::as_ptr(authored).addr()),
            _ => None,
        }
    }

    /// Stricter than equality: no template can tell the two apart.
    pub fn is_identical(&self, other: &Self) -> bool {
        if self.address().is_some_and(|place| Some(place) == other.address()) {
            return true;
        }
        match (self, other) {
            (Self::Str(left), Self::Str(right)) => {
                left == right
                    && left.is_trusted() == right.is_trusted()
                    && left.form() == right.form()
            }
            (Self::List(left), Self::List(right)) => {
                left.len() == right.len()
                    && left.iter().zip(right.iter()).all(|(left, right)| left.is_identical(right))
            }
            (Self::Map(left), Self::Map(right)) => {
                left.len() == right.len()
                    && (left.iter().zip(right.iter())).all(|(left, right)| {
                        left.0.is_identical(right.0) && left.1.is_identical(right.1)
                    })
            }
            _ => self.address().is_none() && other.address().is_none() && self == other,
        }
    }

    /// The name of the Python class that a module would get.
    pub fn python_type(&self) -> &'static str {
        match self {
            Self::Null => "NoneType",
            Self::Bool(_) => "bool",
            Self::Int(_) => "int",
            Self::Float(_) => "float",
            Self::List(_) => "list",
            Self::Map(_) => "dict",
            _ => "str",
        }
    }

    pub fn is_null(&self) -> bool {
        matches!(self, Self::Null)
    }

    pub fn is_omit(&self) -> bool {
        self.as_str() == Some(OMIT)
    }

    /// The text of a string, or the unrendered text of a template.
    pub fn as_text(&self) -> Option<&Text> {
        match self {
            Self::Str(text) => Some(text),
            Self::Template(authored) => Some(&authored.text),
            _ => None,
        }
    }

    pub fn as_str(&self) -> Option<&str> {
        self.as_text().map(Text::as_str)
    }

    pub fn as_int(&self) -> Option<i64> {
        match self {
            Self::Int(number) => i64::try_from(*number).ok(),
            _ => None,
        }
    }

    pub fn as_list(&self) -> Option<&[Value]> {
        match self {
            Self::List(items) | Self::Collection(_, items) => Some(items),
            _ => None,
        }
    }

    /// The items of a list, or else the value itself.
    pub fn one_or_many(&self) -> &[Value] {
        self.as_list().unwrap_or(std::slice::from_ref(self))
    }

    /// A finite number, also from text or a boolean.
    pub fn to_number(&self) -> Option<f64> {
        match self {
            Self::Int(number) => Some(*number as f64),
            Self::Float(number) => Some(*number),
            Self::Bool(flag) => Some(f64::from(*flag)),
            Self::Str(text) => text.trim().parse().ok(),
            _ => None,
        }
        .filter(|number| number.is_finite())
    }

    /// A template as plain text, for quoting it in a result; any other value as it is.
    pub fn inert(&self) -> Self {
        match self {
            Self::Template(authored) => Self::Str(authored.text.clone()),
            other => other.clone(),
        }
    }

    pub fn as_map(&self) -> Option<&Map> {
        match self {
            Self::Map(map) => Some(map),
            _ => None,
        }
    }

    /// With each item of a list or value of a mapping changed; any other value as it is.
    pub fn map_members(&self, change: impl Fn(&Self) -> Self) -> Self {
        match self {
            Self::List(items) => items.iter().map(change).collect(),
            Self::Map(map) => {
                map.iter().map(|(key, value)| (key, change(value))).collect::<Map>().into()
            }
            other => other.clone(),
        }
    }

    /// The entry of a mapping; `None` for any other value.
    pub fn get(&self, key: &str) -> Option<&Value> {
        self.as_map()?.get(key)
    }

    /// Python's truth: empty, zero and `None` are false.
    pub fn is_truthy(&self) -> bool {
        match self {
            Self::Null => false,
            Self::Bool(flag) => *flag,
            Self::Int(number) => *number != 0,
            Self::Float(number) => *number != 0.0,
            Self::Str(text) => !text.is_empty(),
            Self::List(items) | Self::Collection(_, items) => !items.is_empty(),
            Self::Map(map) => !map.is_empty(),
            Self::Template(_) | Self::Vault(_) => true,
        }
    }

    /// Ansible's reading of a boolean setting; `None` if the value is not one of its spellings.
    pub fn to_bool(&self) -> Option<bool> {
        match self {
            Self::Bool(flag) => Some(*flag),
            Self::Int(number @ (0 | 1)) => Some(*number == 1),
            Self::Float(number) if *number == 0.0 || *number == 1.0 => Some(*number == 1.0),
            Self::Str(text) => match text.trim().to_lowercase().as_str() {
                "y" | "yes" | "on" | "1" | "true" | "t" => Some(true),
                "n" | "no" | "off" | "0" | "false" | "f" => Some(false),
                _ => None,
            },
            _ => None,
        }
    }

    /// The kind of value, as a message to the user names it.
    pub fn kind(&self) -> &'static str {
        match self {
            Self::Null => "nothing",
            Self::Bool(_) => "a boolean",
            Self::Int(_) | Self::Float(_) => "a number",
            Self::Str(_) | Self::Template(_) | Self::Vault(_) => "text",
            Self::List(_) | Self::Collection(..) => "a list",
            Self::Map(_) => "a mapping",
        }
    }
}

impl PartialEq for Value {
    fn eq(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Null, Self::Null) => true,
            (Self::Bool(left), Self::Bool(right)) => left == right,
            (Self::Int(left), Self::Int(right)) => left == right,
            (Self::Float(left), Self::Float(right)) => left.to_bits() == right.to_bits(),
            (Self::List(left), Self::List(right)) => left == right,
            (Self::Collection(kind, left), Self::Collection(other_kind, right)) => {
                kind == other_kind && left == right
            }
            (Self::Map(left), Self::Map(right)) => left == right,
            (Self::Vault(left), Self::Vault(right)) => left.text == right.text,
            _ => self.as_str().is_some() && self.as_str() == other.as_str(),
        }
    }
}

impl Eq for Value {}

impl Hash for Value {
    fn hash<H: Hasher>(&self, state: &mut H) {
        match self {
            // As `str` hashes, so that a map can be searched by `&str`.
            Self::Str(text) => text.as_str().hash(state),
            Self::Template(authored) | Self::Vault(authored) => authored.text.as_str().hash(state),
            Self::Bool(flag) => flag.hash(state),
            Self::Int(number) => number.hash(state),
            Self::Float(number) => number.to_bits().hash(state),
            Self::List(items) | Self::Collection(_, items) => items.as_slice().hash(state),
            Self::Null | Self::Map(_) => {}
        }
    }
}
