//! Filters for one sequence as a whole, and for two as sets.

use crate::template::context::Context;
use crate::template::error::{Fault, Outcome, fail};
use crate::template::plugins::Table;
use crate::template::python::{Args, Data, IntSet, Random, Seen, check_items, counted};

pub const FILTERS: Table = &[
    ("length count", |_, value, args| args.none().and_then(|()| value.length()).map(Data::from)),
    ("list", list),
    ("first", |context, value, args| end(context, &value, args, "first")),
    ("last", |context, value, args| end(context, &value, args, "last")),
    ("reverse", reverse),
    ("batch", batch),
    ("slice", slice),
    ("shuffle", shuffle),
    ("union", |_, value, args| set_operation(&value, args, |_, _| true, IntSet::union)),
    ("intersect", |_, value, args| {
        set_operation(&value, args, |left, right| left && right, IntSet::intersection)
    }),
    ("difference", |_, value, args| {
        set_operation(&value, args, |left, right| left && !right, IntSet::difference)
    }),
    ("symmetric_difference", |_, value, args| {
        set_operation(&value, args, |left, right| left != right, IntSet::symmetric_difference)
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
    let is_indexed = value.is_sequence() || value.range().is_some();
    let sequence = if is_indexed { value.clone() } else { value.to_vec()?.into() };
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

/// Ansible's order is that of a Python set. For integers that is always the same. For text it
/// differs from run to run, so here the items keep their order.
fn set_operation(
    value: &Data,
    args: Args,
    keep: fn(bool, bool) -> bool,
    of_integers: fn(&IntSet, &IntSet) -> Vec<i64>,
) -> Outcome<Data> {
    let (left, right) = (value.items()?, args.single("b")?.items()?);
    // The sets take a few times the room of the lists.
    check_items(4 * (left.len() + right.len()) as u128)?;
    let integer =
        |item: &Data| if let Data::Int(number) = item { i64::try_from(*number).ok() } else { None };
    let integers =
        |items: &[Data]| items.iter().map(integer).collect::<Option<Vec<_>>>().map(IntSet::of);
    if let Some((left, right)) = integers(&left).zip(integers(&right)) {
        return Ok(of_integers(&left, &right).into_iter().collect());
    }
    let (in_left, in_right) = (Seen::of(&left)?, Seen::of(&right)?);
    let (mut seen, mut kept) = (Seen::default(), Vec::new());
    for item in left.iter().chain(right.iter()) {
        if keep(in_left.has(item)?, in_right.has(item)?) && seen.add(item)? {
            kept.push(item.clone());
        }
    }
    Ok(kept.into())
}
