//! The methods of lists, mappings, numbers and the other objects.

use super::access::position;
use super::set::{self, View};
use super::{Args, Data, Dict, List, Object, binary, large, markup, sort_by_keys, string_methods};
use crate::template::context::Context;
use crate::template::error::{Fault, Outcome, fail};
use crate::template::eval::Callable;

const LIST: &[&str] = &[
    "append",
    "clear",
    "copy",
    "count",
    "extend",
    "index",
    "insert",
    "pop",
    "remove",
    "reverse",
    "sort",
    "__setitem__",
    "__delitem__",
    "__getitem__",
    "__contains__",
    "__len__",
];
const DICT: &[&str] = &[
    "clear",
    "copy",
    "fromkeys",
    "get",
    "items",
    "keys",
    "pop",
    "popitem",
    "setdefault",
    "update",
    "values",
    "__setitem__",
    "__delitem__",
    "__getitem__",
    "__contains__",
    "__len__",
];
const INT: &[&str] = &[
    "bit_count",
    "bit_length",
    "from_bytes",
    "to_bytes",
    "__and__",
    "__or__",
    "__xor__",
    "__lshift__",
    "__rshift__",
];

pub fn exists(subject: &Data, name: &str) -> bool {
    let names: &[&str] = match subject {
        Data::Str(_) => string_methods::NAMES,
        Data::List(_) => LIST,
        Data::Tuple(_) => &["count", "index"],
        Data::Dict(_) => DICT,
        Data::Int(_) | Data::Bool(_) => INT,
        Data::Float(_) => &["is_integer"],
        Data::Object(object) => match &**object {
            Object::Callable(Callable::Loop(_)) => &["cycle", "changed"],
            Object::Cycler(..) => &["next", "reset"],
            Object::Bytes(_) => return binary::has_method(name),
            Object::DateTime(time) => return time.has_method(name),
            Object::Range(_) | Object::Record(..) => &["count", "index"],
            Object::View(View::Keys | View::Items, _) => &["isdisjoint"],
            Object::Set(_) => set::METHODS,
            Object::LargeInt(_) => INT,
            Object::TimeDelta(_) => &["total_seconds"],
            _ => &[],
        },
        _ => &[],
    };
    names.contains(&name)
}

/// `name` is one for which [`exists`] holds.
pub fn call(context: &Context, subject: &Data, name: &str, args: Args) -> Outcome<Data> {
    match (subject, name) {
        (_, "__len__") => args.none().and_then(|()| subject.length()).map(Data::from),
        (_, "__contains__") => subject.contains(&args.single("key")?).map(Data::from),
        (_, "__getitem__") => subject.item(&args.single("key")?, context)?.defined(),
        (Data::Str(text), _) => {
            let args = if subject.is_markup() { markup::arguments(name, args)? } else { args };
            Ok(string_methods::call(context, text, name, args)?.in_class_of(text))
        }
        (Data::List(list), "index") if let Some(place) = place_of_text(list, &args) => {
            Ok(place.into())
        }
        (_, "count" | "index") if subject.is_sequence() => search(&subject.items()?, name, args),
        (Data::Dict(dict), "keys" | "values" | "items") => {
            args.none()?;
            let view = match name {
                "keys" => View::Keys,
                "values" => View::Values,
                _ => View::Items,
            };
            let view = Data::from(Object::View(view, dict.clone()));
            if context.is_legacy() { Ok(view) } else { view.unrolled() }
        }
        (Data::List(list), _) => of_list(list, name, args),
        (Data::Dict(dict), _) => of_dict(dict, name, args),
        (Data::Int(_) | Data::Bool(_), _) => large::call(&subject.int()?.into(), name, args),
        (Data::Object(object), _) => of_object(context, object, name, args),
        _ => Ok((subject.float()?.fract() == 0.0).into()),
    }
}

/// Spares a search of a variable's whole list, as for a host's place in its group.
fn place_of_text(list: &List, args: &Args) -> Option<usize> {
    match (&args.positional[..], &args.keyword[..]) {
        ([Data::Str(text)], []) => list.plain_source()?.place_of(text),
        _ => None,
    }
}

fn search(items: &[Data], name: &str, args: Args) -> Outcome<Data> {
    let [value, start, stop] = args.bind(["value", "start", "stop"])?;
    let (value, mut found) = (value.required()?, Vec::new());
    for index in super::access::slice_indices(
        items.len(),
        start.optional_int()?,
        stop.optional_int()?,
        None,
    )? {
        if items[index].equals(&value)? {
            found.push(index);
        }
    }
    match (name, found.first()) {
        ("count", _) => Ok(found.len().into()),
        (_, Some(index)) => Ok((*index).into()),
        (_, None) => fail!("{} is not in list", value.repr()?),
    }
}

fn of_list(list: &List, name: &str, mut args: Args) -> Outcome<Data> {
    let place = |index| position(index, list.len()).ok_or_else(|| Fault::new("index out of range"));
    match name {
        "copy" => return Ok(list.copy().into()),
        "pop" | "__delitem__" => {
            let [index] = args.bind(["index"])?;
            let index = place(index.int(-1)?)?;
            let item = list.edit(|items| items.remove(index));
            return Ok(if name == "pop" { item } else { Data::None });
        }
        "append" => {
            let item = args.single("object")?;
            list.edit(|items| items.push(item));
        }
        "extend" => {
            let more = args.single("iterable")?.to_vec()?;
            super::check_items((list.len() + more.len()) as u128)?;
            list.edit(|items| items.extend(more));
        }
        "insert" => {
            let [index, item] = args.bind(["index", "object"])?;
            let (index, item, length) = (index.required()?.int()?, item.required()?, list.len());
            let index = position(index, length).unwrap_or(if index < 0 { 0 } else { length });
            list.edit(|items| items.insert(index, item));
        }
        "__setitem__" => {
            let [index, item] = args.bind(["index", "value"])?;
            let (index, item) = (place(index.required()?.int()?)?, item.required()?);
            list.edit(|items| items[index] = item);
        }
        "remove" => match args.single("value")?.index_in(&list.items())? {
            Some(index) => _ = list.edit(|items| items.remove(index)),
            None => fail!("list.remove(x): x not in list"),
        },
        "sort" => {
            let reverse = args.option("reverse").flag(false)?;
            args.none()?;
            let sorted =
                sort_by_keys(list.items().iter().map(|it| (it.clone(), ())).collect(), reverse)?;
            list.edit(|items| *items = sorted.into_iter().map(|(item, ())| item).collect());
        }
        "reverse" => list.edit(|items| items.reverse()),
        _ => list.edit(Vec::clear),
    }
    Ok(Data::None)
}

fn of_dict(dict: &Dict, name: &str, args: Args) -> Outcome<Data> {
    if name == "update" {
        return dict.update(args).map(|()| Data::None);
    }
    let pair = |(key, value)| Data::tuple(vec![key, value]);
    let [key, other] = args.bind(["key", "default"])?;
    let (key, other) = (key.required(), other.given());
    Ok(match name {
        "copy" => dict.copy().into(),
        "get" => dict.get(&key?)?.or(other).into(),
        "pop" | "__delitem__" => {
            match dict.remove(key.as_ref().map_err(Clone::clone)?)?.or(other) {
                Some(value) => (name == "pop").then_some(value).into(),
                None => fail!("there is no key {}", key?.repr()?),
            }
        }
        "popitem" => {
            let last = dict.pairs().pop().ok_or_else(|| Fault::new("the dictionary is empty"))?;
            dict.remove(&last.0)?;
            pair(last)
        }
        "setdefault" => {
            let key = key?;
            let value = Data::from(dict.get(&key)?.or(other));
            dict.insert(&key, value.clone())?;
            value
        }
        "__setitem__" => dict.insert(&key?, other.into()).map(|()| Data::None)?,
        "fromkeys" => {
            let made = Dict::default();
            key?.items()?.iter().try_for_each(|key| made.insert(key, other.clone().into()))?;
            made.into()
        }
        _ => {
            dict.clear();
            Data::None
        }
    })
}

fn of_object(context: &Context, object: &Object, name: &str, args: Args) -> Outcome<Data> {
    match (object, name) {
        (Object::Callable(Callable::Loop(state)), "cycle") => state.cycle(&args.only_positional()?),
        (Object::Callable(Callable::Loop(state)), _) => state.changed(args.only_positional()?),
        (Object::Cycler(items, index), "next") => {
            Ok(items[index.replace((index.get() + 1) % items.len())].clone())
        }
        (Object::Cycler(_, index), _) => {
            index.set(0);
            Ok(Data::None)
        }
        (Object::Bytes(bytes), _) => binary::call(context, bytes, name, args),
        (Object::View(view, dict), _) => set::is_disjoint(&view.of(dict), args),
        (Object::LargeInt(number), _) => large::call(number, name, args),
        (Object::Set(members), _) => set::call(members, name, args),
        (Object::DateTime(time), _) => time.call(context, name, args),
        (Object::TimeDelta(delta), _) => Ok((delta.as_micros() as f64 / 1e6).into()),
        _ => fail!("'{}' object has no method '{name}'", object.type_name()),
    }
}
