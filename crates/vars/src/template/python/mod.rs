//! Values while a template runs, with Python's behaviour.

mod access;
mod args;
pub mod binary;
mod class;
mod compare;
mod datetime;
mod dict;
mod distinct;
mod export;
pub mod foreign_object;
pub mod format;
mod frozen;
mod int_set;
pub mod large;
mod list;
pub mod markup;
mod methods;
mod object;
mod operators;
pub mod path;
mod random;
mod range;
mod seen;
pub mod set;
pub mod string;
mod string_methods;
mod time_format;
mod timedelta;

use std::rc::Rc;

use super::error::{Fault, Outcome, fail, nested};
use super::limits;
pub use super::limits::{check_items, check_size};
use crate::value::{Collection, Form, Repr, Text, Value, bytes};
pub use crate::value::{parse_float, parse_int};
pub use args::{Args, Param};
pub use compare::{Comparison, sort_by_keys};
pub use datetime::{DateTime, instant_of};
pub use dict::Dict;
pub use distinct::DistinctLists;
pub use export::Trust;
pub use frozen::{Freezer, Frozen, Holders, Owner};
use int_set::IntSet;
pub use list::List;
pub use object::{GROUP, Object};
pub use operators::{Operator, float_to_int};
pub use random::Random;
pub use range::Range;
pub use seen::Seen;
pub use time_format::strftime;

/// Cheap to clone. As in Python, clones of a list or a mapping are the same object.
#[derive(Clone)]
pub enum Data {
    None,
    Bool(bool),
    Int(i128),
    Float(f64),
    Str(Text),
    List(List),
    Tuple(Rc<Vec<Data>>),
    Dict(Dict),
    Object(Rc<Object>),
    /// Raises its fault when it is used, except to take an attribute or an item.
    Undefined(Fault),
    /// An inline `if` with no `else`: undefined, but empty and false rather than an error.
    Absent,
}

impl Data {
    pub fn tuple(items: Vec<Self>) -> Self {
        Self::Tuple(Rc::new(items))
    }

    /// Text that 2.18 does not read again as a list or a mapping.
    pub fn verbatim(text: impl Into<Text>) -> Self {
        Self::Str(text.into().in_form(Form::Verbatim))
    }

    /// A value that the template itself made by reading text, and so shares with nothing.
    pub fn parsed(value: &Value) -> Outcome<Self> {
        limits::step()?;
        match value {
            Value::Str(text) if text.form() == Form::Plain => {
                Ok(text.clone().in_form(Form::Computed).into())
            }
            Value::List(items) => nested(|| items.iter().map(Self::parsed).collect()),
            Value::Collection(kind, items) => {
                let items: Vec<_> = nested(|| items.iter().map(Self::parsed).collect())?;
                match kind {
                    Collection::Tuple => Ok(Self::tuple(items)),
                    Collection::Set => set::of_members(&items),
                }
            }
            Value::Map(map) => nested(|| {
                let dict = Dict::default();
                for (key, value) in map.iter() {
                    dict.insert(&Self::parsed(key)?, Self::parsed(value)?)?;
                }
                Ok(dict.into())
            }),
            scalar => Ok(scalar.into()),
        }
    }

    /// Where a collection lives, which is the same for all its clones.
    pub fn address(&self) -> Option<usize> {
        match self {
            Self::List(list) => Some(list.address()),
            Self::Tuple(items) if !items.is_empty() => Some(Rc::as_ptr(items).addr()),
            Self::Dict(dict) => Some(dict.address()),
            _ => None,
        }
    }

    pub fn is_none(&self) -> bool {
        matches!(self, Self::None)
    }

    pub fn is_sequence(&self) -> bool {
        matches!(self, Self::List(_) | Self::Tuple(_))
            || matches!(self.object(), Some(Object::Range(_) | Object::Record(..)))
    }

    /// A view or a range as a list, which Ansible makes of what a filter or a tag gives.
    pub fn unrolled(self) -> Outcome<Self> {
        match self.object() {
            Some(Object::View(..) | Object::Range(_)) => Ok(List::new(self.items()?).into()),
            _ => Ok(self),
        }
    }

    pub fn fault(&self) -> Option<&Fault> {
        if let Self::Undefined(fault) = self { Some(fault) } else { None }
    }

    pub fn defined(self) -> Outcome<Self> {
        if let Self::Undefined(fault) = self { Err(fault) } else { Ok(self) }
    }

    /// Whether printing it and reading the text as a literal would give the same again. Fails if
    /// anything in it is undefined.
    pub fn is_literal(&self) -> Outcome<bool> {
        let all = |items: &[Self]| {
            nested(|| items.iter().try_fold(true, |all, item| Ok(item.is_literal()? && all)))
        };
        match (self, self.unchanged()) {
            (_, Some(value)) => Ok(!value.contents().changed_by_printing),
            _ if let Some((_, added)) = self.settled_start() => all(&added),
            (Self::Undefined(fault), _) => Err(fault.clone()),
            (Self::Str(text), _) => Ok(text.form().is_ordinary()),
            (Self::Float(number), _) => Ok(number.is_finite()),
            (Self::List(_) | Self::Tuple(_), _) => all(&self.items()?),
            (Self::Dict(dict), _) => Ok(all(&dict.values())? && all(&dict.keys())?),
            (Self::Object(_) | Self::Absent, _) => Ok(self.is_large()),
            _ => Ok(true),
        }
    }

    /// Fails if anything in it, at any depth, is undefined.
    pub fn require_defined(&self) -> Outcome<()> {
        match self {
            Self::Undefined(fault) if fault.sealed_vault().is_some() => Ok(()),
            Self::Undefined(fault) => Err(fault.clone()),
            _ if self.unchanged().is_some() => Ok(()),
            _ if let Some((_, added)) = self.settled_start() => {
                nested(|| added.iter().try_for_each(Self::require_defined))
            }
            Self::List(_) | Self::Tuple(_) => {
                nested(|| self.items()?.iter().try_for_each(Self::require_defined))
            }
            Self::Dict(dict) => nested(|| dict.values().iter().try_for_each(Self::require_defined)),
            _ => Ok(()),
        }
    }

    pub fn object(&self) -> Option<&Object> {
        if let Self::Object(object) = self { Some(object) } else { None }
    }

    pub fn range(&self) -> Option<Range> {
        if let Some(Object::Range(range)) = self.object() { Some(*range) } else { None }
    }

    pub fn as_str(&self) -> Option<&str> {
        if let Self::Str(text) = self { Some(text) } else { None }
    }

    /// The fault for a value of the wrong type, or the value's own if it is undefined.
    pub fn unexpected(&self, expected: &str) -> Fault {
        let wrong_type = || Fault::new(format!("expected {expected}, got {}", self.type_name()));
        self.fault().cloned().unwrap_or_else(wrong_type)
    }

    pub fn text(&self) -> Outcome<&Text> {
        if let Self::Str(text) = self { Ok(text) } else { Err(self.unexpected("a string")) }
    }

    pub fn dict(&self) -> Outcome<&Dict> {
        if let Self::Dict(dict) = self { Ok(dict) } else { Err(self.unexpected("a dictionary")) }
    }

    pub fn as_int(&self) -> Option<i128> {
        match self {
            Self::Bool(flag) => Some((*flag).into()),
            Self::Int(number) => Some(*number),
            _ => None,
        }
    }

    pub fn int(&self) -> Outcome<i128> {
        self.as_int().ok_or_else(|| self.unexpected("an integer"))
    }

    pub fn as_float(&self) -> Option<f64> {
        match self {
            Self::Float(number) => Some(*number),
            Self::Object(_) => match self.foreign() {
                Some(object) => object.convert("float").ok()?.as_float(),
                None => num_traits::ToPrimitive::to_f64(&self.as_large()?),
            },
            _ => Some(self.as_int()? as f64),
        }
    }

    pub fn float(&self) -> Outcome<f64> {
        self.as_float().ok_or_else(|| self.unexpected("a number"))
    }

    /// An integer, also from decimal text.
    pub fn read_int(&self) -> Option<i128> {
        self.as_int().or_else(|| parse_int(self.as_str()?, 10))
    }

    /// A number, also from text.
    pub fn read_float(&self) -> Option<f64> {
        self.as_float().or_else(|| parse_float(self.as_str()?))
    }

    pub fn type_name(&self) -> &'static str {
        match self {
            Self::None => "NoneType",
            Self::Bool(_) => "bool",
            Self::Int(_) => "int",
            Self::Float(_) => "float",
            Self::Str(_) if self.is_markup() => "Markup",
            Self::Str(_) => "str",
            Self::List(_) => "list",
            Self::Tuple(_) => "tuple",
            Self::Dict(_) => "dict",
            Self::Object(object) => object.type_name(),
            Self::Undefined(_) => "AnsibleUndefined",
            Self::Absent => "Undefined",
        }
    }

    pub fn truth(&self) -> Outcome<bool> {
        Ok(match self {
            Self::None | Self::Absent => false,
            Self::Bool(flag) => *flag,
            Self::Int(number) => *number != 0,
            Self::Float(number) => *number != 0.0,
            Self::Str(text) => !text.is_empty(),
            Self::Object(object) => object.truth(),
            _ => self.length()? != 0,
        })
    }

    pub fn length(&self) -> Outcome<usize> {
        Ok(match self {
            Self::Str(text) => text.chars().count(),
            Self::List(list) => list.len(),
            Self::Tuple(items) => items.len(),
            Self::Dict(dict) => dict.len(),
            Self::Absent => 0,
            Self::Undefined(fault) => return Err(fault.clone()),
            _ => match self.object().and_then(Object::length) {
                Some(length) => length.try_into().map_err(|_| operators::too_large())?,
                None => fail!("object of type '{}' has no len()", self.type_name()),
            },
        })
    }

    /// What a loop over it gives.
    pub fn items(&self) -> Outcome<Rc<Vec<Self>>> {
        Ok(match self {
            Self::Str(text) => Rc::new(counted(text.chars().map(String::from))?),
            Self::List(list) => list.items(),
            Self::Tuple(items) => items.clone(),
            Self::Dict(dict) => dict.keys().into(),
            Self::Absent => Rc::default(),
            Self::Undefined(fault) => return Err(fault.clone()),
            _ => match self.object().and_then(Object::members) {
                Some(members) => members?,
                None => fail!("'{}' object is not iterable", self.type_name()),
            },
        })
    }

    pub fn to_vec(&self) -> Outcome<Vec<Self>> {
        Rc::try_unwrap(self.items()?)
            .or_else(|shared| check_items(shared.len() as u128).map(|_| shared.to_vec()))
    }

    /// Python's `str()`.
    pub fn show(&self) -> Outcome<Text> {
        Ok(match self {
            Self::Str(text) => text.clone(),
            Self::Absent => Text::default(),
            Self::Object(object) => object.show()?.into(),
            _ => self.repr()?.into(),
        })
    }

    /// Ansible's `to_text()`: as [`Data::show`], but bytes are decoded.
    pub fn to_text(&self) -> Outcome<Text> {
        self.as_bytes().map_or_else(|| self.show(), |content| Ok(bytes::to_text(content).into()))
    }

    /// Python's `repr()`.
    pub fn repr(&self) -> Outcome<String> {
        let joined = |items: &[Self]| nested(|| string::join(items.iter().map(Self::repr), ", "));
        Ok(match self {
            Self::List(list) => format!("[{}]", joined(&list.items())?),
            Self::Tuple(items) if items.len() == 1 => format!("({},)", joined(items)?),
            Self::Tuple(items) => format!("({})", joined(items)?),
            Self::Dict(dict) => {
                let entry =
                    |(key, value): (Self, Self)| Ok(format!("{}: {}", key.repr()?, value.repr()?));
                let entries = nested(|| string::join(dict.pairs().into_iter().map(entry), ", "));
                format!("{{{}}}", entries?)
            }
            Self::Object(object) => object.repr()?,
            Self::Absent => "Undefined".into(),
            Self::Str(text) => {
                string::check_escaped(text, 4, char::is_control)?;
                let quoted = Repr(&text.into()).to_string();
                if self.is_markup() { format!("Markup({quoted})") } else { quoted }
            }
            _ => Repr(&self.to_value()?).to_string(),
        })
    }

    /// The value that it was made from, if neither it nor anything in it has been changed since.
    fn unchanged(&self) -> Option<Value> {
        match self {
            Self::List(list) => list.unchanged(),
            Self::Dict(dict) => dict.unchanged(),
            _ => None,
        }
    }

    fn is_mutable(&self) -> bool {
        matches!(self, Self::List(_) | Self::Dict(_))
    }
}

/// Collects items of which there may be very many.
pub fn counted(items: impl IntoIterator<Item = impl Into<Data>>) -> Outcome<Vec<Data>> {
    items.into_iter().map(|item| limits::step().map(|()| item.into())).collect()
}

fn absent_fault() -> Fault {
    Fault::undefined("the inline if-expression evaluated to false and no else section was defined")
}

/// Takes constant time: a collection is shared until it is changed. It renders nothing.
impl From<&Value> for Data {
    fn from(value: &Value) -> Self {
        match value {
            Value::Null => Self::None,
            Value::Bool(flag) => Self::Bool(*flag),
            Value::Int(number) => Self::Int(*number),
            Value::Float(number) => Self::Float(*number),
            Value::Str(text) => match text.form() {
                Form::LargeInt => text.parse().map_or(Self::None, |it| Object::LargeInt(it).into()),
                Form::Bytes => Self::bytes(bytes::from_text(text)),
                Form::Timestamp => {
                    DateTime::from_iso(text).map_or(text.as_str().into(), Self::from)
                }
                _ => Self::Str(text.clone()),
            },
            Value::Collection(kind, items) => {
                let items = items.iter().map(Self::from).collect();
                if *kind == Collection::Set { Self::set(items) } else { Self::tuple(items) }
            }
            Value::Template(authored) | Value::Vault(authored) => Self::Str(authored.text.clone()),
            Value::List(items) => Self::List(List::shared(items.clone())),
            Value::Map(map) => Self::Dict(Dict::shared(map.clone())),
        }
    }
}

macro_rules! conversions {
    ($($($source:ty),+ => |$name:ident| $body:expr;)+) => {$($(
        impl From<$source> for Data {
            fn from($name: $source) -> Self {
                $body
            }
        }
    )+)+};
}

conversions! {
    bool => |flag| Self::Bool(flag);
    i32, i64 => |number| Self::Int(number.into());
    i128 => |number| Self::Int(number);
    usize => |number| Self::Int(number as i128);
    f64 => |number| Self::Float(number);
    &str, String => |text| Self::Str(Text::from(text).in_form(Form::Computed));
    Text => |text| Self::Str(text);
    List => |list| Self::List(list);
    Vec<Data> => |items| Self::List(List::new(items.into()));
    Dict => |dict| Self::Dict(dict);
    Object => |object| Self::Object(Rc::new(object));
    DateTime => |time| Object::DateTime(time).into();
}

impl<T: Into<Data>> From<Option<T>> for Data {
    fn from(value: Option<T>) -> Self {
        value.map_or(Self::None, Into::into)
    }
}

impl<T: Into<Data>> FromIterator<T> for Data {
    fn from_iter<I: IntoIterator<Item = T>>(items: I) -> Self {
        items.into_iter().map(Into::into).collect::<Vec<Self>>().into()
    }
}
