//! Values while a template runs, with Python's behaviour.

mod access;
mod args;
mod compare;
mod datetime;
mod dict;
pub mod format;
mod int_set;
mod list;
mod methods;
mod object;
mod operators;
pub mod path;
mod random;
mod range;
mod seen;
pub mod string;
mod string_methods;

use std::rc::Rc;

use super::error::{Fault, Outcome, fail, nested};
use super::limits;
pub use super::limits::{check_items, check_size};
use crate::value::{Form, Map, Repr, Text, Value};
pub use crate::value::{parse_float, parse_int};
pub use args::{Args, Param};
pub use compare::{Comparison, sort_by_keys};
pub use datetime::{DateTime, strftime};
pub use dict::Dict;
pub use int_set::IntSet;
pub use list::List;
pub use object::Object;
pub use operators::{Operator, float_to_int};
pub use random::Random;
pub use range::Range;
pub use seen::Seen;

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
            Value::Map(map) => nested(|| {
                let dict = Dict::default();
                for (key, value) in map.iter() {
                    dict.insert(&Self::from_key(key), Self::parsed(value)?)?;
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
    }

    pub fn fault(&self) -> Option<&Fault> {
        if let Self::Undefined(fault) = self { Some(fault) } else { None }
    }

    pub fn defined(self) -> Outcome<Self> {
        if let Self::Undefined(fault) = self { Err(fault) } else { Ok(self) }
    }

    /// Fails if anything in it, at any depth, is undefined.
    pub fn require_defined(&self) -> Outcome<()> {
        match self {
            Self::Undefined(fault) => Err(fault.clone()),
            _ if self.unchanged().is_some() => Ok(()),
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
        if let Self::Float(number) = self { Some(*number) } else { Some(self.as_int()? as f64) }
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
            _ => match self.object() {
                Some(Object::Bytes(bytes)) => bytes.len(),
                Some(Object::Range(range)) => {
                    range.len().try_into().map_err(|_| operators::too_large())?
                }
                _ => fail!("object of type '{}' has no len()", self.type_name()),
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
            _ => match self.object() {
                Some(Object::Bytes(bytes)) => {
                    Rc::new(counted(bytes.iter().map(|&it| Self::Int(it.into())))?)
                }
                Some(Object::Range(range)) => Rc::new(range.items()?),
                _ => fail!("'{}' object is not iterable", self.type_name()),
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
                Repr(&text.into()).to_string()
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

    pub fn to_value(&self) -> Outcome<Value> {
        self.export(false)
    }

    /// With `trusted`, all text that the template made is marked as the user's own.
    pub fn export(&self, trusted: bool) -> Outcome<Value> {
        self.export_counting(trusted, &mut 0)
    }

    /// Adds to `size` what it would take written out: shared parts cost no memory until then.
    fn export_counting(&self, trusted: bool, size: &mut usize) -> Outcome<Value> {
        let mut member = |member: &Self| member.export_counting(trusted, size);
        let value = match (self.unchanged(), self) {
            (Some(value), _) => value,
            (None, Self::None) => Value::Null,
            (None, Self::Bool(flag)) => Value::Bool(*flag),
            (None, Self::Int(number)) => Value::Int(*number),
            (None, Self::Float(number)) => Value::Float(*number),
            (None, Self::Str(text)) if trusted => {
                Text::trusted(text.shared().clone()).in_form(text.form()).into()
            }
            (None, Self::Str(text)) => text.into(),
            (None, Self::List(_) | Self::Tuple(_)) => {
                return nested(|| self.items()?.iter().map(member).collect());
            }
            (None, Self::Dict(dict)) => {
                let entry = |(key, value): (Self, Self)| Ok((member(&key)?, member(&value)?));
                let entries =
                    nested(|| dict.pairs().into_iter().map(entry).collect::<Outcome<Map>>());
                return Ok(entries?.into());
            }
            (None, Self::Object(object)) => return member(&object.to_data()?),
            (None, Self::Undefined(fault)) => return Err(fault.clone()),
            (None, Self::Absent) => return Err(absent_fault()),
        };
        *size = size.saturating_add(value.contents().size);
        limits::check_result(*size).map(|()| value)
    }

    /// As the key of a mapping.
    pub fn key(&self) -> Outcome<Value> {
        match self {
            Self::List(_) | Self::Dict(_) => fail!("unhashable type: '{}'", self.type_name()),
            Self::Tuple(items) => nested(|| items.iter().map(Self::key).collect()),
            _ => self.to_value(),
        }
    }

    fn from_key(key: &Value) -> Self {
        match key {
            Value::List(items) => Self::tuple(items.iter().map(Self::from_key).collect()),
            _ => key.into(),
        }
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
            Value::Str(text) => Self::Str(text.clone()),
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
