//! Filters for mappings.

use super::combinations::flatten;
use super::selection::sort_key;
use crate::template::context::Context;
use crate::template::error::{Outcome, fail, nested};
use crate::template::plugins::Table;
use crate::template::python::{Args, Data, Dict, Seen, counted, sort_by_keys};

pub const FILTERS: Table = &[
    ("combine", combine),
    ("extract", extract),
    ("dict2items", dict_to_items),
    ("items2dict", items_to_dict),
    ("rekey_on_member", rekey),
    ("dictsort", dictsort),
    ("items", items),
    ("community.general.dict", from_pairs),
    ("community.general.dict_kv", from_key),
];

fn combine(_: &Context, value: Data, mut args: Args) -> Outcome<Data> {
    let recursive = args.option("recursive").flag(false)?;
    let lists = args.option("list_merge").text_or("replace")?;
    if !args.keyword.is_empty() {
        fail!("'recursive' and 'list_merge' are the only valid keyword arguments");
    }
    args.positional.insert(0, value);
    let mut terms = flatten(&args.positional, 1, true)?;
    terms.iter().try_for_each(Data::require_defined)?;
    let last = terms.pop().unwrap_or_else(|| Dict::default().into());
    if !terms.is_empty() && !LIST_MERGES.contains(&lists.as_str()) {
        fail!("'list_merge' argument can only be equal to {}", LIST_MERGES.join(", "));
    }
    terms.iter().rev().try_fold(last, |high, low| match (low, &high) {
        (Data::Dict(low), Data::Dict(high)) => Ok(merge(low, high, recursive, &lists)?.into()),
        _ => fail!(
            "failed to combine variables, expected dicts but got a '{}' and a '{}'",
            low.type_name(),
            high.type_name()
        ),
    })
}

const LIST_MERGES: [&str; 6] = ["replace", "keep", "append", "prepend", "append_rp", "prepend_rp"];

fn merge(low: &Dict, high: &Dict, recursive: bool, lists: &str) -> Outcome<Dict> {
    // Ansible returns early here, so equal lists are not appended to each other.
    if Data::from(low.clone()).equals(&high.clone().into()).unwrap_or(false) {
        return Ok(high.copy());
    }
    let merged = low.copy_to_update();
    for (key, new) in high.pairs() {
        let value = match (merged.get(&key)?, &new) {
            (Some(Data::Dict(old)), Data::Dict(new)) if recursive => {
                nested(|| merge(&old, new, recursive, lists))?.into()
            }
            (Some(old @ Data::List(_)), Data::List(_)) if lists == "keep" => old,
            (Some(old @ Data::List(_)), Data::List(_)) if lists != "replace" => {
                let (new, mut kept) = (new.to_vec()?, Vec::new());
                let repeated = Seen::of(if lists.ends_with("_rp") { &new } else { &[] })?;
                for item in old.to_vec()? {
                    if !repeated.has(&item)? {
                        kept.push(item);
                    }
                }
                if lists.starts_with("append") { [kept, new] } else { [new, kept] }.concat().into()
            }
            _ => new,
        };
        merged.insert(&key, value)?;
    }
    Ok(merged)
}

fn extract(context: &Context, key: Data, args: Args) -> Outcome<Data> {
    let [container, more] = args.bind(["container", "morekeys"])?;
    let mut keys = vec![key];
    match more.get() {
        Some(several @ Data::List(_)) => keys.extend(several.to_vec()?),
        one => keys.extend(one),
    }
    keys.iter().try_fold(container.required()?, |inner, key| inner.item(key, context))
}

fn dict_to_items(_: &Context, value: Data, args: Args) -> Outcome<Data> {
    let [key_name, value_name] = args.bind(["key_name", "value_name"])?;
    let (key_name, value_name) = (key_name.text_or("key")?, value_name.text_or("value")?);
    let Data::Dict(dict) = &value else {
        fail!("dict2items requires a dictionary, got <class '{}'> instead.", value.type_name());
    };
    let item =
        |(key, value)| Dict::from_iter([(key_name.clone(), key), (value_name.clone(), value)]);
    Ok(counted(dict.pairs().into_iter().map(item))?.into())
}

fn items_to_dict(context: &Context, value: Data, args: Args) -> Outcome<Data> {
    let [key_name, value_name] = args.bind(["key_name", "value_name"])?;
    let names = [key_name.or("key"), value_name.or("value")];
    if !value.is_sequence() {
        fail!("items2dict requires a list, got <class '{}'> instead.", value.type_name());
    }
    let dict = Dict::default();
    for item in value.items()?.iter() {
        match item {
            Data::Dict(entry) if entry.contains(&names[0])? && entry.contains(&names[1])? => {}
            Data::Dict(_) => fail!(
                "items2dict requires each dictionary in the list to contain the keys '{}' and '{}', got {} instead.",
                names[0].show()?,
                names[1].show()?,
                value.repr()?
            ),
            _ if item.is_sequence() && names[0].as_int().is_some() => {}
            _ => {
                fail!("items2dict requires a list of dictionaries, got {} instead.", value.repr()?)
            }
        }
        dict.insert(&item.item(&names[0], context)?, item.item(&names[1], context)?)?;
    }
    Ok(dict.into())
}

fn rekey(_: &Context, value: Data, args: Args) -> Outcome<Data> {
    let [member, duplicates] = args.bind(["key", "duplicates"])?;
    let (member, duplicates) = (member.required()?, duplicates.text_or("error")?);
    if !["error", "overwrite"].contains(&duplicates.as_str()) {
        fail!("duplicates parameter to rekey_on_member has unknown value: {duplicates}");
    }
    let items = match &value {
        Data::Dict(dict) => dict.values(),
        _ if value.is_sequence() => value.to_vec()?,
        _ => fail!("Type is not a valid list, set, or dict"),
    };
    let rekeyed = Dict::default();
    for item in items {
        let Data::Dict(entry) = item.defined()? else { fail!("List item is not a valid dict") };
        let Some(key) = entry.get(&member)? else { fail!("Key {} was not found", member.show()?) };
        if rekeyed.contains(&key)? && duplicates.as_str() == "error" {
            fail!("Key {} is not unique, cannot correctly turn into dict", key.show()?);
        }
        rekeyed.insert(&key, entry.into())?;
    }
    Ok(rekeyed.into())
}

fn dictsort(_: &Context, value: Data, args: Args) -> Outcome<Data> {
    let [case_sensitive, by, reverse] = args.bind(["case_sensitive", "by", "reverse"])?;
    let (by, case_sensitive) = (by.text_or("key")?, case_sensitive.flag(false)?);
    let Some(side) = ["key", "value"].iter().position(|side| *side == by.as_str()) else {
        fail!("You can only sort by either \"key\" or \"value\"");
    };
    let pairs = value.dict()?.pairs().into_iter().map(|(key, value)| vec![key, value]);
    let keyed = pairs.map(|pair| (sort_key(pair[side].clone(), case_sensitive), pair)).collect();
    Ok(sort_by_keys(keyed, reverse.flag(false)?)?
        .into_iter()
        .map(|(_, pair)| Data::tuple(pair))
        .collect())
}

fn items(_: &Context, value: Data, args: Args) -> Outcome<Data> {
    args.none()?;
    let pairs = if matches!(value, Data::Absent | Data::Undefined(_)) {
        Vec::new()
    } else {
        value.dict()?.pairs()
    };
    Ok(pairs.into_iter().map(|(key, value)| Data::tuple(vec![key, value])).collect())
}

fn from_pairs(_: &Context, value: Data, args: Args) -> Outcome<Data> {
    args.none()?;
    Ok(Dict::from_arguments(Args { positional: vec![value], keyword: Vec::new() })?.into())
}

fn from_key(_: &Context, value: Data, args: Args) -> Outcome<Data> {
    let dict = Dict::default();
    dict.insert(&args.single("key")?, value)?;
    Ok(dict.into())
}
