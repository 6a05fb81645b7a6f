//! The lookups that only rearrange their terms.

use super::{Lookup, Request, Table, inline_options, overridden, whole_number};
use crate::template::error::{Fault, Outcome, fail};
use crate::template::filters::{flatten, product_of, zipped};
use crate::template::limits;
use crate::template::python::{Args, Data, Dict, Random, check_items, format};
use crate::value::Text;
use crate::value::pattern::Flags;

pub const LOOKUPS: Table = &[
    ("list", Lookup::Computed(|request| Ok(request.terms))),
    ("items", Lookup::Computed(|request| one_level(&request.terms))),
    ("indexed_items", Lookup::Computed(indexed_items)),
    ("community.general.flattened", Lookup::Computed(flattened)),
    ("dict", Lookup::Computed(dict)),
    ("nested community.general.cartesian", Lookup::Computed(nested)),
    ("together", Lookup::Computed(together)),
    ("subelements", Lookup::Computed(subelements)),
    ("sequence", Lookup::Computed(sequence)),
    ("random_choice", Lookup::Computed(random_choice)),
];

fn one_level(items: &[Data]) -> Outcome<Vec<Data>> {
    flatten(items, 1, false)
}

fn indexed_items(request: Request<'_>) -> Outcome<Vec<Data>> {
    let items = one_level(&request.terms)?.into_iter().enumerate();
    Ok(items.map(|(index, item)| Data::tuple(vec![index.into(), item])).collect())
}

fn flattened(request: Request<'_>) -> Outcome<Vec<Data>> {
    flatten(&request.terms, i128::MAX, true)
}

fn dict(request: Request<'_>) -> Outcome<Vec<Data>> {
    let mut items = Vec::new();
    for term in &request.terms {
        let Data::Dict(dict) = term else { fail!("with_dict expects a dict") };
        let item = |(key, value)| Data::from(Dict::from_iter([("key", key), ("value", value)]));
        items.extend(dict.pairs().into_iter().map(item));
    }
    Ok(items)
}

/// With `wrap`, as in 2.18, a term that is no collection is a column of one.
fn columns(terms: &[Data], wrap: bool) -> Outcome<Vec<Vec<Data>>> {
    let column = |term: &Data| match term {
        Data::List(_) | Data::Tuple(_) | Data::Dict(_) => term.to_vec(),
        Data::Object(_) if term.as_bytes().is_none() && term.length().is_ok() => term.to_vec(),
        single if wrap => Ok(vec![single.clone()]),
        other => other.to_vec(),
    };
    terms.iter().map(column).collect()
}

fn flat_rows(rows: Vec<Vec<Data>>, levels: i128) -> Outcome<Vec<Data>> {
    rows.iter().map(|row| Ok(flatten(row, levels, false)?.into())).collect()
}

/// Ansible flattens each item when it adds it to a row, and the whole row once more.
fn nested(request: Request<'_>) -> Outcome<Vec<Data>> {
    if request.terms.is_empty() {
        fail!("with_nested requires at least one element in the nested list");
    }
    flat_rows(product_of(&columns(&request.terms, request.context.is_legacy())?)?, 2)
}

fn together(request: Request<'_>) -> Outcome<Vec<Data>> {
    if request.terms.is_empty() {
        fail!("with_together requires at least one element in each list");
    }
    flat_rows(zipped(&columns(&request.terms, request.context.is_legacy())?, Some(&Data::None)), 1)
}

fn subelements(request: Request<'_>) -> Outcome<Vec<Data>> {
    let ([elements, Data::Str(path)] | [elements, Data::Str(path), _]) = request.terms.as_slice()
    else {
        fail!(
            "subelements lookup expects a list of two or three items, first a dict or a list, second a string pointing to the subkey"
        );
    };
    let is_skipped =
        |dict: &Dict| dict.field("skipped").is_some_and(|it| !matches!(it, Data::Bool(false)));
    let elements = match elements {
        Data::Dict(dict) if is_skipped(dict) => Vec::new(),
        Data::Dict(dict) => dict.values(),
        _ => columns(std::slice::from_ref(elements), true)?.concat(),
    };
    let skip_missing = match request.terms.get(2) {
        Some(Data::Dict(flags)) => {
            Data::from(flags.field("skip_missing")).to_value()?.to_bool() == Some(true)
        }
        Some(_) => fail!("the optional third item must be a dict with flags ('skip_missing',)"),
        None => false,
    };
    let (path, mut pairs) = (path.split('.').collect::<Vec<_>>(), Vec::new());
    for element in elements {
        let Data::Dict(dict) = &element else {
            fail!("subelements lookup expects a dictionary, got '{}'", element.show()?);
        };
        if !is_skipped(dict) {
            let (rest, items) = take_out(dict, &path, skip_missing)?;
            pairs
                .extend(items.into_iter().map(|item| Data::tuple(vec![rest.clone().into(), item])));
        }
    }
    Ok(pairs)
}

/// A copy of `dict` without the list at `path`, and that list's items.
fn take_out(dict: &Dict, path: &[&str], skip_missing: bool) -> Outcome<(Dict, Vec<Data>)> {
    let (rest, key) = (dict.copy(), path[0]);
    let items = match (dict.field(key), &path[1..]) {
        (Some(items @ Data::List(_)), []) => {
            rest.remove(&key.into()).and_then(|_| items.to_vec())?
        }
        (Some(other), []) => fail!("the key {key} should point to a list, got '{}'", other.show()?),
        (Some(Data::Dict(inner)), deeper) => {
            let (inner, items) =
                crate::template::error::nested(|| take_out(&inner, deeper, skip_missing))?;
            rest.set(key, inner);
            items
        }
        _ if skip_missing => Vec::new(),
        (Some(other), _) => {
            fail!("the key {key} should point to a dictionary, got '{}'", other.show()?)
        }
        (None, _) => {
            fail!("could not find '{key}' key in iterated item '{}'", Data::from(rest).show()?)
        }
    };
    Ok((rest, items))
}

fn sequence(request: Request<'_>) -> Outcome<Vec<Data>> {
    let shortcut =
        Text::from(r"(?i)^(?:(0?x?[0-9a-f]+)-)?(0?x?[0-9a-f]+)(?:/(0?x?[0-9a-f]+))?(?::(.+))?$");
    let shortcut = request.context.pattern(&shortcut, Flags::default())?;
    if request.terms.is_empty() && !request.options.keyword.is_empty() {
        return numbers(request.options);
    }
    let mut items = Vec::new();
    for term in &request.terms {
        let term = term.show()?;
        let options = match shortcut.search(&term)? {
            Some(found) => {
                let names = ["start", "end", "stride", "format"].into_iter().zip(1..);
                let keyword = names
                    .filter_map(|(name, group)| Some((name.into(), found.group(group)?.into())));
                Args { positional: Vec::new(), keyword: keyword.collect() }
            }
            None => match inline_options(&term)? {
                (None, options) => options,
                (Some(rest), _) => fail!("unrecognized arguments to with_sequence: {rest}"),
            },
        };
        items.extend(numbers(overridden(&request.options, options))?);
    }
    Ok(items)
}

fn numbers(options: Args) -> Outcome<Vec<Data>> {
    const NAMES: [&str; 5] = ["start", "end", "stride", "count", "format"];
    let given = options.keyword.iter().map(|(name, _)| name.as_str());
    let unknown: Vec<_> = given.filter(|name| !NAMES.contains(name)).collect();
    if !unknown.is_empty() {
        fail!("unrecognized arguments to with_sequence: ['{}']", unknown.join("', '"));
    }
    let [start, end, stride, count, template] = options.bind(NAMES)?;
    let bounded = |option, name| {
        let narrow = |number| i64::try_from(number).map(i128::from).map_err(Fault::new);
        let number = whole_number(option).map_err(|fault| {
            let cause = fault.message();
            Fault::new(format!("Invalid type for configuration option {name}: {cause}"))
        })?;
        number.map(narrow).transpose()
    };
    let (start, stride) =
        (bounded(start, "start")?.unwrap_or(1), bounded(stride, "stride")?.unwrap_or(1));
    let end = match (bounded(end, "end")?, bounded(count, "count")?) {
        (None, None) => fail!("must specify count or end in with_sequence"),
        (Some(_), Some(_)) => fail!("can't specify both count and end in with_sequence"),
        (None, Some(0)) => return Ok(Vec::new()),
        (None, Some(count)) => start + count * stride - 1,
        (Some(end), None) => end,
    };
    let template = template.text_or("%d")?;
    match stride.signum() {
        1 if end < start => fail!("to count backwards make stride negative"),
        -1 if end > start => fail!("to count forward don't make stride negative"),
        _ if template.matches('%').count() != 1 => fail!("bad formatting string: {template}"),
        0 => return Ok(Vec::new()),
        _ => {}
    }
    let count = check_items(((end - start) / stride + 1).unsigned_abs())?;
    (0..count as i128)
        .map(|index| {
            limits::step()?;
            Ok(format::percent(&template, &Data::Int(start + index * stride))?.into())
        })
        .collect()
}

fn random_choice(request: Request<'_>) -> Outcome<Vec<Data>> {
    if request.terms.is_empty() {
        return Ok(Vec::new());
    }
    Ok(vec![Random::new(request.context, None)?.choose(&request.terms)?.clone()])
}
