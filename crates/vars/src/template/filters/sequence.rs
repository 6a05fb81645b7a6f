//! Filters for one sequence as a whole, and for two as sets.

use crate::template::context::Context;
use crate::template::error::{Fault, Outcome, fail};
use crate::template::plugins::Table;
use crate::template::python::set::SetOperation;
use crate::template::python::{Args, Data, Random, counted};

pub const FILTERS: Table = &[
    ("length count", |_, value, args| args.none().and_then(|()| value.length()).map(Data::from)),
    ("list", list),
    ("first", |context, value, args| end(context, &value, args, "first")),
    ("last", |context, value, args| end(context, &value, args, "last")),
    ("reverse", reverse),
    ("batch", batch),
    ("slice", slice),
    ("shuffle", shuffle),
    ("union", union),
    ("intersect", |_, value, args| as_sets(&value, args, SetOperation::Intersection)),
    ("difference", |_, value, args| as_sets(&value, args, SetOperation::Difference)),
    ("symmetric_difference", |_, value, args| {
        as_sets(&value, args, SetOperation::SymmetricDifference)
    }),
];

pub(super) fn no_item(which: &str) -> Data {
    Data::Undefined(Fault::undefined(format!("No {which} item, sequence was empty.")))
}

fn list(_: &Context, value: Data, args: Args) -> Outcome<Data> {
    args.none()?;
    Ok(if let Data::List(list) = value { list.copy().into() } else { value.to_vec()?.into() })
}

fn end(context: &Context, value: &Data, args: Args, which: &str) -> Outcome<Data> {
    args.none()?;
    let sequence = if value.is_sequence() { value.clone() } else { value.to_vec()?.into() };
    if !sequence.truth()? {
        return Ok(no_item(which));
    }
    sequence.item(&Data::Int(if which == "first" { 0 } else { -1 }), context)
}

fn reverse(_: &Context, value: Data, args: Args) -> Outcome<Data> {
    args.none()?;
    Ok(match value {
        Data::Str(text) => text.chars().rev().collect::<String>().into(),
        _ => value.to_vec()?.into_iter().rev().collect(),
    })
}

fn batch(_: &Context, value: Data, args: Args) -> Outcome<Data> {
    let [size, fill] = args.bind(["linecount", "fill_with"])?;
    let (size, fill) = (size.size(0)?, fill.get());
    if size == 0 {
        fail!("a batch needs a size of at least 1");
    }
    let padding = || fill.iter().cycle();
    let row = |items: &[Data]| {
        Ok(Data::from(counted(items.iter().chain(padding()).take(size).cloned())?))
    };
    value.items()?.chunks(size).map(row).collect()
}

fn slice(_: &Context, value: Data, args: Args) -> Outcome<Data> {
    let [count, fill] = args.bind(["slices", "fill_with"])?;
    let (count, fill, items) = (count.size(0)?, fill.get(), value.to_vec()?);
    if count == 0 {
        fail!("integer division or modulo by zero");
    }
    let (size, longer) = (items.len() / count, items.len() % count);
    let mut items = items.into_iter();
    let part = |index| {
        let filler = if index >= longer { fill.clone() } else { None };
        items.by_ref().take(size + usize::from(index < longer)).chain(filler).collect::<Data>()
    };
    Ok(counted((0..count).map(part))?.into())
}

fn shuffle(context: &Context, value: Data, args: Args) -> Outcome<Data> {
    let [seed] = args.bind(["seed"])?;
    let Ok(mut items) = value.to_vec() else { return Ok(value) };
    let seed = seed.get().filter(|seed| seed.truth().unwrap_or(true));
    Random::new(context, seed.as_ref())?.shuffle(&mut items)?;
    Ok(items.into())
}

fn union(context: &Context, value: Data, args: Args) -> Outcome<Data> {
    // Integers alone come in the order of Python's sets.
    if let (Data::List(list), [more @ Data::List(_)], []) =
        (&value, &*args.positional, &*args.keyword)
        && list
            .start_and_rest()
            .is_some_and(|(start, _)| !matches!(start.get(0), Some(Data::Int(_))))
        && let Some(all) = context.templar().distinct_lists.without_repeats(&value, &more.items()?)
    {
        return Ok(all);
    }
    as_sets(&value, args, SetOperation::Union)
}

fn as_sets(value: &Data, args: Args, operation: SetOperation) -> Outcome<Data> {
    Ok(operation.apply(&value.items()?, &args.single("b")?.items()?)?.into())
}
