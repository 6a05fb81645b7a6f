//! JSON and YAML, in and out.

use std::collections::{HashMap, HashSet};

use crate::template::context::Context;
use crate::template::error::{Fault, Outcome, fail, nested};
use crate::template::plugins::Table;
use crate::template::python::{Args, Data, Param, check_size, string};
use crate::template::{Dialect, limits, typing};
use crate::value::{JsonStyle, Map, OMIT, Value};
use crate::yaml::{self, YamlStyle};

pub const FILTERS: Table = &[
    ("to_json", |context, value, args| to_json(context, &value, args, JsonStyle::default())),
    ("to_nice_json", to_nice_json),
    ("tojson", html_safe_json),
    ("from_json", from_json),
    ("to_yaml", to_yaml),
    ("to_nice_yaml", to_nice_yaml),
    ("from_yaml", from_yaml),
    ("from_yaml_all", from_yaml_all),
];

/// The classes that neither JSON nor YAML is written from.
const UNWRITABLE: [&str; 6] =
    ["dict_keys", "dict_values", "dict_items", "range", "timedelta", "timezone"];

/// `refused` are more such classes.
fn serializable(context: &Context, value: &Data, refused: &[&str]) -> Outcome<Value> {
    if let Some(class) = value.find_class(&[&UNWRITABLE, refused].concat())? {
        fail!("Object of type {class} is not JSON serializable");
    }
    Ok(typing::finished(context, value.to_value()?))
}

pub(super) fn json(value: &Value, style: &JsonStyle) -> Outcome<String> {
    let text = value.to_json_up_to(style, limits::largest_result());
    limits::check_result(text.len()).map(|()| text)
}

/// Asks for room for the values in a text, each of which takes many times its punctuation.
fn check_parsed(text: &str) -> Outcome<()> {
    let marks = text.bytes().filter(|byte| b",:[{\n".contains(byte)).count();
    limits::check_items(2 * marks as u128).map(drop)
}

fn indentation(width: Data) -> Outcome<Option<String>> {
    Ok(match width {
        Data::None => None,
        Data::Str(text) => Some(text.to_string()),
        width => Some(" ".repeat(check_size(width.int()?.max(0).unsigned_abs())?)),
    })
}

fn to_json(context: &Context, value: &Data, mut args: Args, mut style: JsonStyle) -> Outcome<Data> {
    if let Some(width) = args.remove("indent") {
        style.indent = indentation(width)?;
    }
    style.sort_keys = args.option("sort_keys").flag(style.sort_keys)?;
    style.ensure_ascii = args.option("ensure_ascii").flag(true)?;
    if let Some(pair) = args.option("separators").get() {
        let pair = pair.items()?;
        let [comma, colon] = pair.as_slice() else { fail!("separators must be a pair") };
        style.separators.get_or_insert((comma.text()?.to_string(), colon.text()?.to_string()));
    }
    // With the values that muster can hold, only their defaults make a difference.
    for (name, default) in
        [("vault_to_text", true), ("preprocess_unsafe", false), ("allow_nan", true)]
    {
        if args.option(name).flag(default)? != default {
            fail!("muster does not support {name}={}", Value::Bool(!default));
        }
    }
    args.bind(["skipkeys", "check_circular"])?;
    let value = if context.is_legacy() {
        serializable(context, value, &["bytes", "set"])?
    } else {
        serializable(context, &value.clone().unrolled()?, &["bytes"])?
    };
    Ok(Data::verbatim(json(&value, &style)?))
}

fn to_nice_json(context: &Context, value: Data, mut args: Args) -> Outcome<Data> {
    let names = ["indent", "sort_keys"].map(Into::into);
    args.keyword.extend(names.into_iter().zip(std::mem::take(&mut args.positional)));
    let separators = Some((",".into(), ": ".into()));
    to_json(context, &value, args, JsonStyle { separators, ..JsonStyle::pretty() })
}

fn html_safe_json(context: &Context, value: Data, args: Args) -> Outcome<Data> {
    let [indent] = args.bind(["indent"])?;
    let style = JsonStyle {
        indent: indentation(indent.or(Data::None))?,
        sort_keys: true,
        ..JsonStyle::default()
    };
    let escape = |text: String, mark: char| {
        string::replace(&text, &mark.to_string(), &format!("\\u{:04x}", u32::from(mark)), -1)
    };
    "<>&'"
        .chars()
        .try_fold(
            json(
                &serializable(context, &value, &["bytes", "set", "date", "datetime", "time"])?,
                &style,
            )?,
            escape,
        )
        .map(Data::markup)
}

fn from_json(_: &Context, value: Data, args: Args) -> Outcome<Data> {
    args.none()?;
    let text = if value.as_bytes().is_some() { value.to_text()? } else { value.text()?.clone() };
    check_parsed(&text)?;
    Data::parsed(&Value::from_json(&text).map_err(Fault::new)?)
}

fn to_yaml(context: &Context, value: Data, mut args: Args) -> Outcome<Data> {
    let flow = args.option("default_flow_style").get().map(|flow| flow.truth()).transpose()?;
    let indent = args.option("indent");
    emit(context, &value, args, flow, indent, 2)
}

fn to_nice_yaml(context: &Context, value: Data, mut args: Args) -> Outcome<Data> {
    args.keyword.extend(args.positional.drain(..).take(1).map(|indent| ("indent".into(), indent)));
    let flow = args.option("default_flow_style").flag(false)?;
    let indent = args.option("indent");
    emit(context, &value, args, Some(flow), indent, 4)
}

fn emit(
    context: &Context,
    value: &Data,
    mut args: Args,
    flow: Option<bool>,
    indent: Param,
    usual: i128,
) -> Outcome<Data> {
    args.positional.clear();
    let vaults = if context.templar().dialect() >= Dialect::V221 {
        args.option("vault_behavior").text_or("decrypt")?
    } else {
        "keep_encrypted".into()
    };
    if !["decrypt", "keep_encrypted", "redact", "fail"].contains(&vaults.as_str()) {
        fail!("The vault parameter must be one of decrypt, keep_encrypted, redact, fail");
    }
    args.remove("encoding");
    let [width, sort_keys, start, end, quote, canonical, line_break] = args.bind([
        "width",
        "sort_keys",
        "explicit_start",
        "explicit_end",
        "default_style",
        "canonical",
        "line_break",
    ])?;
    if canonical.flag(false)? || line_break.text_or("\n")?.as_str() != "\n" {
        fail!("muster does not support canonical or line_break");
    }
    let style = YamlStyle {
        flow,
        indent: indent.int(usual)?.clamp(0, 100) as i32,
        width: width.get().map_or(Ok(80.0), |width| width.float())? as i32,
        sort_keys: sort_keys.flag(true)?,
        explicit_start: start.flag(false)?,
        explicit_end: end.flag(false)?,
        aliases: true,
        scalar_style: quote.text_or("")?.chars().next(),
        tag_unsafe: false,
    };
    if let Some(class) =
        value.find_class(&[&UNWRITABLE[..], &["Markup", "time", "_GroupTuple"]].concat())?
    {
        fail!("cannot represent an object of type {class}");
    }
    let value = with_identity(context, value, &vaults, &mut HashMap::new())?;
    let margin = style.indent.clamp(2, 9) as usize;
    limits::check_result(yaml_size(&value, margin, 0, &mut HashSet::new())?)?;
    Ok(Data::verbatim(yaml::emit(&value, &style)?))
}

/// The most bytes that the emitter, which cannot be stopped, may write.
fn yaml_size(
    value: &Value,
    margin: usize,
    column: usize,
    anchored: &mut HashSet<usize>,
) -> Outcome<usize> {
    /// More than any number, alias or indicator takes.
    const SCALAR: usize = 48;
    let is_alias = value.address().is_some_and(|address| !anchored.insert(address));
    let mut add = |total: usize, member: &Value| -> Outcome<usize> {
        let total = total.saturating_add(yaml_size(member, margin, column + margin, anchored)?);
        limits::check_result(total).map(|()| total)
    };
    nested(|| match value {
        Value::List(items) | Value::Collection(_, items) if !is_alias => {
            items.iter().try_fold(column, add)
        }
        Value::Map(map) if !is_alias => {
            map.iter().flat_map(|(key, value)| [key, value]).try_fold(column, &mut add)
        }
        Value::Str(text) => {
            let escapes = text.matches(char::is_control).count();
            let breaks = text.matches([' ', '\n']).count();
            Ok(column + text.len() + 4 + 3 * escapes + (column + 1) * breaks)
        }
        _ => Ok(column + SCALAR),
    })
}

/// The value for the YAML emitter: two collections share their allocation exactly if they are one
/// object, since that makes an alias, and what came from a vault is treated as `vaults` says.
fn with_identity(
    context: &Context,
    data: &Data,
    vaults: &str,
    seen: &mut HashMap<usize, (Data, Value)>,
) -> Outcome<Value> {
    if let Some((_, known)) = data.address().and_then(|address| seen.get(&address)) {
        return Ok(known.clone());
    }
    let is_kept = |member: &Data| context.is_legacy() || member.as_str() != Some(OMIT);
    let value = nested(|| match data {
        Data::Str(text) => match (context.templar().vaults.source_of(text), vaults) {
            (Some(vault), "keep_encrypted") => Ok(vault),
            (Some(_), "redact") => Ok("<redacted>".into()),
            (Some(_), "fail") => fail!("Attempted to dump a vaulted value"),
            _ => Ok(text.into()),
        },
        Data::Undefined(fault) => fault.sealed_vault().cloned().ok_or_else(|| fault.clone()),
        Data::List(_) | Data::Tuple(_) => data
            .items()?
            .iter()
            .filter(|item| is_kept(item))
            .map(|item| with_identity(context, item, vaults, seen))
            .collect(),
        Data::Dict(dict) => {
            let pairs = dict.pairs().into_iter().filter(|(_, value)| is_kept(value));
            let entries = pairs.map(|(key, value)| {
                Ok((key.key()?, with_identity(context, &value, vaults, seen)?))
            });
            Ok(entries.collect::<Outcome<Map>>()?.into())
        }
        _ => data.to_value(),
    })?;
    seen.extend(data.address().map(|address| (address, (data.clone(), value.clone()))));
    Ok(value)
}

fn from_yaml(_: &Context, value: Data, args: Args) -> Outcome<Data> {
    args.none()?;
    let Data::Str(text) = &value else { return Ok(value) };
    match parse_yaml(text)?.as_slice() {
        [] => Ok(Data::None),
        [document] => Data::parsed(document),
        _ => fail!("expected a single document in the stream but found another document"),
    }
}

fn from_yaml_all(context: &Context, value: Data, args: Args) -> Outcome<Data> {
    args.none()?;
    match &value {
        Data::Str(text) => parse_yaml(text)?.iter().map(Data::parsed).collect(),
        Data::None if !context.is_legacy() => Ok(Vec::new().into()),
        _ => Ok(value),
    }
}

/// The place of a fault is in the text, not in a file, so it belongs in the message.
fn parse_yaml(text: &str) -> Outcome<Vec<Value>> {
    check_parsed(text)?;
    yaml::parse_data(text).map_err(Fault::new)
}
