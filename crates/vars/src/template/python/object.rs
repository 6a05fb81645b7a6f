//! The values that are neither scalars nor collections.

use std::cell::Cell;
use std::cmp::Ordering;
use std::rc::Rc;

use jiff::SignedDuration;

use super::datetime::Zone;
use super::foreign_object::ForeignObject;
use super::set::View;
use super::{Args, Data, DateTime, Dict, List, Range, binary, class, counted, methods, timedelta};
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
    LargeInt(num_bigint::BigInt),
    Range(Range),
    /// What `keys()`, `values()` or `items()` gives.
    View(View, Dict),
    Set(List),
    /// A tuple whose items also have names.
    Record(&'static Record, Rc<Vec<Data>>),
    DateTime(DateTime),
    TimeDelta(SignedDuration),
    Zone(Zone),
    Foreign(ForeignObject),
}

/// What `groupby` gives, which is printed as a plain tuple.
pub static GROUP: Record = Record { class: "_GroupTuple", fields: "grouper list" };

pub struct Record {
    /// With its module.
    pub class: &'static str,
    /// Separated by spaces.
    pub fields: &'static str,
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
            Self::LargeInt(_) => "int",
            Self::Range(_) => "range",
            Self::DateTime(time) => time.type_name(),
            Self::TimeDelta(_) => "timedelta",
            Self::Zone(_) => "timezone",
            Self::View(view, _) => view.type_name(),
            Self::Set(_) => "set",
            Self::Foreign(object) => object.class,
            Self::Record(record, _) => record.class.rsplit('.').next().unwrap_or_default(),
        }
    }

    /// `None` if it is no collection.
    pub fn length(&self) -> Option<u128> {
        Some(match self {
            Self::Range(range) => range.len(),
            Self::Bytes(bytes) => bytes.len() as u128,
            Self::View(_, dict) => dict.len() as u128,
            Self::Set(members) => members.len() as u128,
            Self::Record(_, items) => items.len() as u128,
            Self::Foreign(object) => object.convert("len").ok()?.as_int()?.unsigned_abs(),
            _ => return None,
        })
    }

    /// `None` if it is no collection.
    pub fn members(&self) -> Option<Outcome<Rc<Vec<Data>>>> {
        Some(match self {
            Self::Range(range) => range.items().map(Rc::new),
            Self::Bytes(bytes) => counted(bytes.iter().map(|byte| i32::from(*byte))).map(Rc::new),
            Self::View(view, dict) => Ok(view.of(dict).into()),
            Self::Set(members) => Ok(members.items()),
            Self::Record(_, items) => Ok(items.clone()),
            Self::Foreign(object) => object.convert("list").and_then(|list| list.items()),
            _ => return None,
        })
    }

    pub fn is_callable(&self) -> bool {
        matches!(self, Self::Function(_) | Self::Method(..) | Self::Callable(_) | Self::Joiner(..))
    }

    pub fn truth(&self) -> bool {
        match self {
            Self::TimeDelta(delta) => !delta.is_zero(),
            Self::Foreign(object) => object.is_true,
            _ => self.length() != Some(0),
        }
    }

    pub fn attribute(&self, name: &str) -> Option<Data> {
        match self {
            Self::Callable(callable) => callable.attribute(name),
            Self::Namespace(names) | Self::Module(names, _) => names.field(name),
            Self::Cycler(items, index) if name == "current" => items.get(index.get()).cloned(),
            Self::Class(class) if name == "__name__" => Some((*class).into()),
            Self::DateTime(time) => time.attribute(name),
            Self::TimeDelta(delta) => timedelta::attribute(*delta, name),
            Self::Zone(zone) => zone.attribute(name),
            Self::Foreign(object) => Some(object.member("attribute", name.into())),
            Self::Range(range) => range.attribute(name),
            Self::Record(record, items) => {
                items.get(record.fields.split(' ').position(|field| field == name)?).cloned()
            }
            _ => None,
        }
    }

    pub fn call(&self, context: &Context, args: Args) -> Outcome<Data> {
        match self {
            Self::Function(function) => function(context, args),
            Self::Foreign(object) => object.apply_to_self("call", &args),
            Self::Method(subject, name) => methods::call(context, subject, name, args)
                .map_err(|fault| fault.within_method(name)),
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
            (Self::LargeInt(left), Self::LargeInt(right)) => Some(left.cmp(right)),
            (Self::Class(left), Self::Class(right)) => Some(left.cmp(right)),
            (Self::Zone(left), Self::Zone(right)) => Some(left.offset.cmp(&right.offset)),
            _ => None,
        }
    }

    pub fn show(&self) -> Outcome<String> {
        match self {
            Self::Module(_, text) => Ok(text.clone()),
            Self::DateTime(time) => Ok(time.iso(" ")),
            Self::TimeDelta(delta) => Ok(timedelta::show(*delta)),
            Self::Zone(zone) => Ok(zone.name()),
            Self::Foreign(object) => Ok(object.text.to_string()),
            _ => self.repr(),
        }
    }

    pub fn repr(&self) -> Outcome<String> {
        Ok(match self {
            Self::Range(range) => range.repr(),
            Self::LargeInt(number) => number.to_string(),
            Self::Bytes(bytes) => binary::repr(bytes)?,
            Self::View(view, dict) => {
                format!("{}({})", view.type_name(), Data::from(view.of(dict)).repr()?)
            }
            Self::Set(members) if members.len() == 0 => "set()".into(),
            Self::Set(members) => {
                let listed = Data::from(members.clone()).repr()?;
                format!("{{{}}}", &listed[1..listed.len() - 1])
            }
            Self::Record(record, items) if std::ptr::eq(*record, &GROUP) => {
                Data::Tuple(items.clone()).repr()?
            }
            Self::Record(record, items) => {
                let field = |(name, item): (&str, &Data)| Ok(format!("{name}={}", item.repr()?));
                let fields = record.fields.split(' ').zip(items.iter()).map(field);
                format!("{}({})", record.class, super::string::join(fields, ", ")?)
            }
            Self::TimeDelta(delta) => timedelta::repr(*delta),
            Self::Zone(zone) => zone.repr(),
            Self::Foreign(object) => object.convert("repr")?.show()?.to_string(),
            Self::DateTime(time) => time.repr(),
            Self::Class(class) => format!("<class '{}'>", class::qualified(class)),
            Self::Namespace(names) => format!("<Namespace {}>", Data::from(names.clone()).repr()?),
            Self::Method(subject, name) => {
                format!("<built-in method {name} of {} object>", subject.type_name())
            }
            _ => format!("<{}>", self.type_name()),
        })
    }
}
