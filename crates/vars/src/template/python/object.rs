//! The values that are neither scalars nor collections.

use std::cell::Cell;
use std::cmp::Ordering;

use jiff::SignedDuration;

use super::{Args, Data, DateTime, Dict, Range, datetime, methods};
use crate::template::context::Context;
use crate::template::error::{Outcome, fail};
use crate::template::eval::Callable;
use crate::value::Text;

pub enum Object {
    Function(fn(&Context, Args) -> Outcome<Data>),
    /// A method with the value that it belongs to.
    Method(Data, Text),
    Callable(Callable),
    Namespace(Dict),
    /// An imported template: the names that it set, and what it printed.
    Module(Dict, String),
    Cycler(Vec<Data>, Cell<usize>),
    /// The separator, and whether it has been called before.
    Joiner(Data, Cell<bool>),
    /// What `__class__` gives.
    Class(&'static str),
    Bytes(Vec<u8>),
    /// Only one that is too long for a list.
    Range(Range),
    DateTime(DateTime),
    TimeDelta(SignedDuration),
}

impl Object {
    pub fn type_name(&self) -> &'static str {
        match self {
            Self::Function(_) => "function",
            Self::Method(..) => "builtin_function_or_method",
            Self::Callable(Callable::Loop(_)) => "LoopContext",
            Self::Callable(_) => "Macro",
            Self::Namespace(_) => "Namespace",
            Self::Module(..) => "TemplateModule",
            Self::Cycler(..) => "Cycler",
            Self::Joiner(..) => "Joiner",
            Self::Class(_) => "type",
            Self::Bytes(_) => "bytes",
            Self::Range(_) => "range",
            Self::DateTime(time) => time.type_name(),
            Self::TimeDelta(_) => "timedelta",
        }
    }

    pub fn is_callable(&self) -> bool {
        matches!(self, Self::Function(_) | Self::Method(..) | Self::Callable(_) | Self::Joiner(..))
    }

    pub fn truth(&self) -> bool {
        match self {
            Self::Bytes(bytes) => !bytes.is_empty(),
            Self::TimeDelta(delta) => !delta.is_zero(),
            _ => true,
        }
    }

    pub fn attribute(&self, name: &str) -> Option<Data> {
        match self {
            Self::Callable(callable) => callable.attribute(name),
            Self::Namespace(names) | Self::Module(names, _) => names.field(name),
            Self::Cycler(items, index) if name == "current" => items.get(index.get()).cloned(),
            Self::Class(class) if name == "__name__" => Some((*class).into()),
            Self::DateTime(time) => time.attribute(name),
            Self::TimeDelta(delta) => datetime::delta_attribute(*delta, name),
            _ => None,
        }
    }

    pub fn call(&self, context: &Context, args: Args) -> Outcome<Data> {
        match self {
            Self::Function(function) => function(context, args),
            Self::Method(subject, name) => methods::call(context, subject, name, args)
                .map_err(|fault| fault.within("method", name)),
            Self::Joiner(separator, used) => {
                Ok(if used.replace(true) { separator.clone() } else { "".into() })
            }
            _ => fail!("'{}' object is not callable", self.type_name()),
        }
    }

    /// `None` if the two cannot be compared.
    pub fn order(&self, other: &Self) -> Option<Ordering> {
        match (self, other) {
            (Self::Bytes(left), Self::Bytes(right)) => Some(left.cmp(right)),
            (Self::DateTime(left), Self::DateTime(right)) => {
                Some(left.since(right)?.cmp(&SignedDuration::ZERO))
            }
            (Self::TimeDelta(left), Self::TimeDelta(right)) => Some(left.cmp(right)),
            (Self::Class(left), Self::Class(right)) => Some(left.cmp(right)),
            _ => None,
        }
    }

    pub fn show(&self) -> Outcome<String> {
        match self {
            Self::Module(_, text) => Ok(text.clone()),
            Self::DateTime(time) => Ok(time.iso(" ")),
            Self::TimeDelta(delta) => Ok(datetime::show_delta(*delta)),
            _ => self.repr(),
        }
    }

    pub fn repr(&self) -> Outcome<String> {
        Ok(match self {
            Self::Range(range) => Data::from(range.items()?).repr()?,
            Self::Bytes(bytes) => {
                super::check_size(bytes.escape_ascii().count() as u128)?;
                format!("b'{}'", bytes.escape_ascii().to_string().replace("\\\"", "\""))
            }
            Self::DateTime(time) => time.repr(),
            Self::Class(class) => format!("<class '{class}'>"),
            Self::Namespace(names) => format!("<Namespace {}>", Data::from(names.clone()).repr()?),
            Self::Method(subject, name) => {
                format!("<built-in method {name} of {} object>", subject.type_name())
            }
            _ => format!("<{}>", self.type_name()),
        })
    }

    /// What stands for it once it leaves the template.
    pub fn to_data(&self) -> Outcome<Data> {
        match self {
            Self::DateTime(time) => Ok(time.iso("T").into()),
            Self::Bytes(bytes) => Ok(super::string::decode(bytes, "utf-8")?.into()),
            Self::Range(range) => Ok(range.items()?.into()),
            Self::Module(..) | Self::TimeDelta(_) => Ok(self.show()?.into()),
            _ => fail!("type '{}' is unsupported for variable storage", self.type_name()),
        }
    }
}
