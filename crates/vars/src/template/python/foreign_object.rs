//! An object that a Python filter gave. It stays in Python, which does whatever is done with it.

use std::rc::Rc;

use super::{Args, Data, Dict, Object};
use crate::bridge::PluginProcess;
use crate::template::error::{Fault, Outcome, nested};
use crate::value::{Collection, Map, Text, Value};

/// The keys of the mappings that stand for what has no form of its own. `functions.py` has them too.
const OBJECT: &str = "__python_object__";
const UNDEFINED: &str = "__python_undefined__";

pub struct ForeignObject {
    process: Rc<PluginProcess>,
    handle: Value,
    pub class: &'static str,
    /// Python's `str()`.
    pub text: Text,
    pub is_true: bool,
    /// A tuple with names, as `urlparse` gives.
    pub is_tuple: bool,
}

impl ForeignObject {
    /// `operation` is a name in Python's `operator`, or another that `functions.py` lists.
    pub fn apply(&self, operation: &str, operands: &[&Data]) -> Outcome<Data> {
        let positional = operands.iter().copied().cloned().collect();
        self.apply_with(operation, &Args { positional, keyword: Vec::new() })
    }

    /// As [`ForeignObject::apply`], with itself as the first operand.
    pub fn apply_to_self(&self, operation: &str, rest: &Args) -> Outcome<Data> {
        let (mut arguments, options) = for_python(rest)?;
        arguments.insert(0, self.placeholder());
        from_python(&self.process.use_object(operation, arguments, options)?, &self.process)
    }

    fn apply_with(&self, operation: &str, args: &Args) -> Outcome<Data> {
        let (arguments, options) = for_python(args)?;
        from_python(&self.process.use_object(operation, arguments, options)?, &self.process)
    }

    /// `len`, `list`, `int`, `float` or `repr` of it.
    pub fn convert(&self, function: &str) -> Outcome<Data> {
        self.apply_to_self(function, &Args::default())
    }

    /// `attribute` or `item`. What is missing or fails is undefined.
    pub fn member(&self, operation: &str, key: Data) -> Data {
        let args = Args { positional: vec![key], keyword: Vec::new() };
        self.apply_to_self(operation, &args).unwrap_or_else(Data::Undefined)
    }

    fn placeholder(&self) -> Value {
        Map::new().with(OBJECT, &self.handle).into()
    }
}

impl Data {
    pub fn foreign(&self) -> Option<&ForeignObject> {
        if let Some(Object::Foreign(object)) = self.object() { Some(object) } else { None }
    }
}

/// The arguments and options of a call, with placeholders for objects and for what is undefined.
pub fn for_python(args: &Args) -> Outcome<(Vec<Value>, Map)> {
    let argument = |data: &Data| match data.fault() {
        Some(fault) if fault.is_undefined() => {
            Ok(Map::new().with(UNDEFINED, fault.message()).into())
        }
        _ => with_placeholders(data),
    };
    let options = args.keyword.iter().map(|(name, data)| Ok((name, argument(data)?)));
    Ok((
        args.positional.iter().map(argument).collect::<Outcome<_>>()?,
        options.collect::<Outcome<_>>()?,
    ))
}

fn with_placeholders(data: &Data) -> Outcome<Value> {
    match (data, data.foreign()) {
        (_, Some(object)) => Ok(object.placeholder()),
        (Data::List(list), _) if list.unchanged().is_none() => {
            nested(|| list.items().iter().map(with_placeholders).collect())
        }
        _ => data.to_value(),
    }
}

/// Whether it has anything that only the present Python process can give a meaning.
pub fn holds_placeholder(value: &Value) -> bool {
    match value {
        Value::Map(map) => {
            map.contains(OBJECT)
                || map.contains(UNDEFINED)
                || map.iter().any(|(_, member)| holds_placeholder(member))
        }
        _ => value.as_list().is_some_and(|members| members.iter().any(holds_placeholder)),
    }
}

pub fn from_python(value: &Value, process: &Rc<PluginProcess>) -> Outcome<Data> {
    if !holds_placeholder(value) {
        return Ok(value.into());
    }
    if let Some(message) = value.get(UNDEFINED) {
        return Ok(Data::Undefined(Fault::undefined(message)));
    }
    if let Some(about) = value.get(OBJECT).and_then(Value::as_map) {
        let field = |name| about.get(name).cloned().unwrap_or_default();
        let object = ForeignObject {
            process: process.clone(),
            handle: field("handle"),
            class: interned(field("class").to_string()),
            text: field("text").to_string().into(),
            is_true: about.flag("is_true"),
            is_tuple: about.flag("is_tuple"),
        };
        return Ok(Object::Foreign(object).into());
    }
    let convert = |member| nested(|| from_python(member, process));
    let Value::Map(map) = value else {
        let members = value.one_or_many().iter().map(convert).collect::<Outcome<Vec<_>>>()?;
        let is_tuple = matches!(value, Value::Collection(Collection::Tuple, _));
        return Ok(if is_tuple { Data::tuple(members) } else { members.into() });
    };
    let dict = Dict::default();
    for (key, member) in map.iter() {
        dict.insert(&key.into(), convert(member)?)?;
    }
    Ok(dict.into())
}

/// Every other class's name is a constant, and a run meets only a few of these.
fn interned(name: String) -> &'static str {
    static NAMES: parking_lot::Mutex<Vec<&str>> = parking_lot::Mutex::new(Vec::new());
    let mut names = NAMES.lock();
    let known = names.iter().copied().find(|known| *known == name);
    known.unwrap_or_else(|| *names.push_mut(name.leak()))
}
