//! Filters that look into each item: mapping, selecting, sorting and grouping.

use crate::template::context::Context;
use crate::template::error::{Outcome, fail};
use crate::template::limits;
use crate::template::plugins::{Kind, Plugin, Table};
use crate::template::python::{Args, Data, GROUP, Object, Operator, Seen, sort_by_keys, string};

pub const FILTERS: Table = &[
    ("map", map),
    ("select", |context, value, args| select(context, &value, args, None, true)),
    ("reject", |context, value, args| select(context, &value, args, None, false)),
    ("selectattr", |context, value, args| select_by_attribute(context, &value, args, true)),
    ("rejectattr", |context, value, args| select_by_attribute(context, &value, args, false)),
    ("sort", sort),
    ("unique", unique),
    ("min", |context, value, args| extreme(context, &value, args, false)),
    ("max", |context, value, args| extreme(context, &value, args, true)),
    ("sum", sum),
    ("join", join),
    ("groupby", group_by),
];

/// Takes a dotted path such as `a.0.b` out of each item.
struct Getter<'a> {
    context: &'a Context,
    path: Vec<Data>,
    default: Option<Data>,
}

impl<'a> Getter<'a> {
    fn new(context: &'a Context, attribute: Option<Data>) -> Self {
        let step = |part: &str| match part.parse() {
            Ok(index) if !part.starts_with(['-', '+']) => Data::Int(index),
            _ => part.into(),
        };
        let path = match attribute {
            Some(Data::Str(path)) => path.split('.').map(step).collect(),
            other => other.into_iter().collect(),
        };
        Self { context, path, default: None }
    }

    fn get(&self, item: &Data) -> Outcome<Data> {
        limits::step()?;
        let mut item = item.clone();
        for step in &self.path {
            item = match (item.item(step, self.context)?, &self.default) {
                (Data::Undefined(fault), Some(default)) if fault.is_undefined() => default.clone(),
                (found, _) => found,
            };
        }
        Ok(item)
    }

    fn key(&self, item: &Data, case_sensitive: bool) -> Outcome<Data> {
        Ok(sort_key(self.get(item)?, case_sensitive))
    }
}

pub(super) fn sort_key(value: Data, case_sensitive: bool) -> Data {
    match value {
        Data::Str(text) if !case_sensitive => text.to_lowercase().into(),
        other => other,
    }
}

/// Jinja passes over anything false, `None` included.
fn items_unless_false(value: &Data) -> Outcome<Vec<Data>> {
    if value.truth()? { value.to_vec() } else { Ok(Vec::new()) }
}

fn map(context: &Context, value: Data, mut args: Args) -> Outcome<Data> {
    let items = items_unless_false(&value)?.into_iter();
    if !args.positional.is_empty() {
        let filter = Plugin::named(Kind::Filter, args.positional.remove(0).text()?);
        return items.map(|item| filter.apply(context, item, args.clone())).collect();
    }
    let [attribute, default] = args.bind(["attribute", "default"])?;
    let getter =
        Getter { default: default.get(), ..Getter::new(context, Some(attribute.required()?)) };
    items.map(|item| getter.get(&item)).collect()
}

fn select_by_attribute(
    context: &Context,
    value: &Data,
    mut args: Args,
    wanted: bool,
) -> Outcome<Data> {
    if args.positional.is_empty() {
        fail!("Missing parameter for attribute name");
    }
    let attribute = args.positional.remove(0);
    select(context, value, args, Some(attribute), wanted)
}

fn select(
    context: &Context,
    value: &Data,
    mut args: Args,
    attribute: Option<Data>,
    wanted: bool,
) -> Outcome<Data> {
    let getter = Getter::new(context, attribute);
    let test = if args.positional.is_empty() {
        None
    } else {
        Some(Plugin::named(Kind::Test, args.positional.remove(0).text()?))
    };
    let mut kept = Vec::new();
    for item in items_unless_false(value)? {
        let mut verdict = getter.get(&item)?;
        if let Some(test) = &test {
            verdict = test.apply(context, verdict, args.clone())?;
        }
        if verdict.truth()? == wanted {
            kept.push(item);
        }
    }
    Ok(kept.into())
}

fn sort(context: &Context, value: Data, args: Args) -> Outcome<Data> {
    let [reverse, case_sensitive, attribute] =
        args.bind(["reverse", "case_sensitive", "attribute"])?;
    let case_sensitive = case_sensitive.flag(false)?;
    let getters: Vec<Getter<'_>> = match attribute.get() {
        Some(Data::Str(paths)) => {
            paths.split(',').map(|it| Getter::new(context, Some(it.into()))).collect()
        }
        other => vec![Getter::new(context, other)],
    };
    let keyed = value.to_vec()?.into_iter().map(|item| {
        let keys = getters.iter().map(|getter| getter.key(&item, case_sensitive));
        Ok((Data::tuple(keys.collect::<Outcome<_>>()?), item))
    });
    let sorted = sort_by_keys(keyed.collect::<Outcome<_>>()?, reverse.flag(false)?)?;
    Ok(sorted.into_iter().map(|(_, item)| item).collect())
}

fn unique(context: &Context, value: Data, args: Args) -> Outcome<Data> {
    let [case_sensitive, attribute] = args.bind(["case_sensitive", "attribute"])?;
    let (getter, case_sensitive) = (Getter::new(context, attribute.get()), case_sensitive.get());
    if case_sensitive.is_none()
        && getter.path.is_empty()
        && let Some(distinct) = context.templar().distinct_lists.without_repeats(&value, &[])
    {
        return Ok(distinct);
    }
    let items = value.to_vec()?;
    let asked = case_sensitive.map(|flag| flag.truth()).transpose()?;
    let mut case_sensitive = asked == Some(true);
    for item in &items {
        // Given anything that cannot be hashed, Ansible falls back on exact comparison.
        if let Err(unhashable) = getter.get(item)?.require_hashable() {
            if asked == Some(false) || !getter.path.is_empty() {
                fail!(
                    "unique cannot fall back on comparing whole items when it is given \
                     case_sensitive=False or an attribute: {}",
                    unhashable.message()
                );
            }
            case_sensitive = true;
            break;
        }
    }
    let (mut seen, mut kept) = (Seen::default(), Vec::new());
    for item in items {
        if seen.add(&getter.key(&item, case_sensitive)?)? {
            kept.push(item);
        }
    }
    Ok(kept.into())
}

fn extreme(context: &Context, value: &Data, args: Args, largest: bool) -> Outcome<Data> {
    let [case_sensitive, attribute] = args.bind(["case_sensitive", "attribute"])?;
    let (getter, case_sensitive) =
        (Getter::new(context, attribute.get()), case_sensitive.flag(false)?);
    let mut best: Option<(Data, Data)> = None;
    for item in value.to_vec()? {
        let key = getter.key(&item, case_sensitive)?;
        let beats =
            |(best, _): &(Data, Data)| if largest { best.is_less(&key) } else { key.is_less(best) };
        if best.as_ref().map_or(Ok(true), beats)? {
            best = Some((key, item));
        }
    }
    Ok(best.map_or_else(|| super::sequence::no_item("aggregated"), |(_, item)| item))
}

fn sum(context: &Context, value: Data, args: Args) -> Outcome<Data> {
    let [attribute, start] = args.bind(["attribute", "start"])?;
    let (getter, start) = (Getter::new(context, attribute.get()), start.or(0));
    if start.as_str().is_some() {
        fail!("sum() can't sum strings");
    }
    value
        .items()?
        .iter()
        .try_fold(start, |total, item| Operator::Add.apply(&total, &getter.get(item)?))
}

fn join(context: &Context, value: Data, args: Args) -> Outcome<Data> {
    let [separator, attribute] = args.bind(["d", "attribute"])?;
    let (getter, separator) = (Getter::new(context, attribute.get()), separator.or("").show()?);
    Ok(string::join(value.items()?.iter().map(|item| getter.get(item)?.show()), &separator)?.into())
}

fn group_by(context: &Context, value: Data, args: Args) -> Outcome<Data> {
    let [attribute, default, case_sensitive] =
        args.bind(["attribute", "default", "case_sensitive"])?;
    let getter =
        Getter { default: default.get(), ..Getter::new(context, Some(attribute.required()?)) };
    let case_sensitive = case_sensitive.flag(false)?;
    let keyed =
        value.to_vec()?.into_iter().map(|item| Ok((getter.key(&item, case_sensitive)?, item)));
    let mut groups: Vec<(Data, Vec<Data>)> = Vec::new();
    for (key, item) in sort_by_keys(keyed.collect::<Outcome<_>>()?, false)? {
        match groups.last_mut() {
            Some((last, members)) if last.equals(&key)? => members.push(item),
            _ => groups.push((key, vec![item])),
        }
    }
    groups
        .into_iter()
        .map(|(_, members)| {
            let pair = vec![getter.get(&members[0])?, members.into()];
            Ok(Data::from(Object::Record(&GROUP, pair.into())))
        })
        .collect()
}
