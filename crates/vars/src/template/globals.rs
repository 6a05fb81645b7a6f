//! The functions that every template can call.

use std::cell::Cell;

use super::context::Context;
use super::error::{Fault, Outcome, fail};
use super::python::{Args, Data, DateTime, Dict, Object, Range};
use super::{external, lookups};

pub fn named(name: &str) -> Option<Data> {
    let function = match name {
        "lookup" => |context: &Context, args| lookups::call(context, args, false),
        "query" | "q" => |context: &Context, args| lookups::call(context, args, true),
        "range" => range,
        "dict" => dict,
        "namespace" => {
            |_: &Context, args| Ok(Object::Namespace(Dict::from_arguments(args)?).into())
        }
        "cycler" => cycler,
        "joiner" => joiner,
        "now" => now,
        "undef" => undef,
        _ => return None,
    };
    Some(Object::Function(function).into())
}

fn range(_: &Context, args: Args) -> Outcome<Data> {
    let bounds = args.only_positional()?.iter().map(Data::int).collect::<Outcome<Vec<_>>>()?;
    let (start, stop, step) = match bounds[..] {
        [stop] => (0, stop, 1),
        [start, stop] => (start, stop, 1),
        [_, _, 0] => fail!("range() arg 3 must not be zero"),
        [start, stop, step] => (start, stop, step),
        _ => fail!("range expected 1 to 3 arguments, got {}", bounds.len()),
    };
    Ok(Object::Range(Range::new(start, stop, step)).into())
}

fn dict(context: &Context, args: Args) -> Outcome<Data> {
    match args.first_fault() {
        Some(fault) if !context.is_legacy() => Err(fault.clone()),
        _ => Ok(Dict::from_arguments(args)?.into()),
    }
}

fn cycler(_: &Context, args: Args) -> Outcome<Data> {
    let items = args.only_positional()?;
    if items.is_empty() {
        fail!("at least one item has to be provided");
    }
    Ok(Object::Cycler(items, Cell::new(0)).into())
}

fn joiner(_: &Context, args: Args) -> Outcome<Data> {
    let [separator] = args.bind(["sep"])?;
    Ok(Object::Joiner(separator.or(", "), Cell::new(false)).into())
}

fn now(context: &Context, args: Args) -> Outcome<Data> {
    let [utc, format] = args.bind(["utc", "fmt"])?;
    let instant = external::now(context)?;
    let now = if utc.flag(false)? { DateTime::utc(instant) } else { DateTime::local(instant) };
    match format.optional_text()?.filter(|format| !format.is_empty()) {
        Some(format) => Ok(now.format(&format)?.into()),
        None => Ok(now.into()),
    }
}

fn undef(_: &Context, args: Args) -> Outcome<Data> {
    let [hint] = args.bind(["hint"])?;
    let hint = hint.get();
    let hint = hint.as_ref().and_then(Data::as_str).filter(|hint| !hint.is_empty());
    Ok(Data::Undefined(Fault::undefined(
        hint.unwrap_or("Mandatory variable has not been overridden"),
    )))
}
