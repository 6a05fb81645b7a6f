//! Jinja's tests and Ansible's: what follows `is`.

mod results;
mod version;

use std::os::unix::fs::MetadataExt;
use std::path::Path;

use super::context::Context;
use super::error::{Fault, Outcome, fail};
use super::external::observe;
use super::filters::regex_flags;
use super::plugins::{Kind, Plugin, Table};
use super::python::{Args, Comparison, Data, Object, Operator, set};
use crate::value::Form;

pub const TABLES: &[Table] = &[
    TYPES,
    COMPARISONS,
    FILES,
    results::TESTS,
    version::TESTS,
    super::filters::URL_TESTS,
    super::network::TESTS,
];

const TYPES: Table = &[
    ("defined", |context, value, args| defined(context, &value, args).map(Data::Bool)),
    ("undefined", |context, value, args| Ok((!defined(context, &value, args)?).into())),
    ("none", |_, value, args| is(args, value.is_none())),
    ("boolean", |_, value, args| is(args, matches!(value, Data::Bool(_)))),
    ("true", |_, value, args| is(args, matches!(value, Data::Bool(true)))),
    ("false", |_, value, args| is(args, matches!(value, Data::Bool(false)))),
    ("integer", |_, value, args| is(args, matches!(value, Data::Int(_)) || value.is_large())),
    ("float", |_, value, args| is(args, matches!(value, Data::Float(_)))),
    ("number", |_, value, args| is(args, value.as_float().is_some())),
    ("nan isnan", |_, value, args| is(args, value.as_float().is_some_and(f64::is_nan))),
    ("string", |_, value, args| is(args, value.as_str().is_some())),
    ("mapping", |_, value, args| is(args, matches!(value, Data::Dict(_)))),
    ("iterable", |_, value, args| is(args, value.length().is_ok())),
    ("sequence", |_, value, args| {
        let is_indexed = !matches!(value.object(), Some(Object::View(..) | Object::Set(_)));
        is(args, is_indexed && value.length().is_ok())
    }),
    ("callable", |_, value, args| is(args, value.object().is_some_and(Object::is_callable))),
    ("escaped", |_, value, args| is(args, value.is_markup())),
    ("vault_encrypted", |_, value, args| {
        let is_sealed = value.fault().is_some_and(|fault| fault.sealed_vault().is_some());
        is(args, is_sealed || value.text().is_ok_and(|it| it.form() == Form::Decrypted))
    }),
    ("filter", |context, value, args| {
        is(args, Plugin::named(Kind::Filter, value.text()?).exists(context))
    }),
    ("test", |context, value, args| {
        is(args, Plugin::named(Kind::Test, value.text()?).exists(context))
    }),
    ("lower", |_, value, args| {
        is(args, has_only(&value.show()?, char::is_lowercase, char::is_uppercase))
    }),
    ("upper", |_, value, args| {
        is(args, has_only(&value.show()?, char::is_uppercase, char::is_lowercase))
    }),
    ("truthy", |_, value, args| truthy(&value, args).map(Data::Bool)),
    ("falsy", |_, value, args| Ok((!truthy(&value, args)?).into())),
    ("any", |_, value, args| is(args, any_is(&value, true)?)),
    ("all", |_, value, args| is(args, !any_is(&value, false)?)),
];

const COMPARISONS: Table = &[
    ("eq equalto ==", |_, value, args| compare(Comparison::Equal, &value, args)),
    ("ne !=", |_, value, args| compare(Comparison::NotEqual, &value, args)),
    ("lt lessthan <", |_, value, args| compare(Comparison::Less, &value, args)),
    ("le <=", |_, value, args| compare(Comparison::AtMost, &value, args)),
    ("gt greaterthan >", |_, value, args| compare(Comparison::Greater, &value, args)),
    ("ge >=", |_, value, args| compare(Comparison::AtLeast, &value, args)),
    ("in", |_, value, args| args.single("seq")?.contains(&value).map(Data::Bool)),
    ("contains", |_, value, args| value.contains(&args.single("value")?).map(Data::Bool)),
    ("sameas", same_as),
    ("odd", |_, value, args| is(args, leaves(&value, &Data::Int(2), 1)?)),
    ("even", |_, value, args| is(args, leaves(&value, &Data::Int(2), 0)?)),
    ("divisibleby", |_, value, args| leaves(&value, &args.single("num")?, 0).map(Data::Bool)),
    ("subset issubset", |_, value, args| is_subset(&value, &args.single("b")?)),
    ("superset issuperset", |_, value, args| is_subset(&args.single("b")?, &value)),
    ("match", |context, value, args| matches(context, &value, args, "match")),
    ("search regex", |context, value, args| matches(context, &value, args, "search")),
];

const FILES: Table = &[
    ("exists", |context, value, args| on_disk(context, &value, args, Path::exists)),
    ("directory is_dir", |context, value, args| on_disk(context, &value, args, Path::is_dir)),
    ("file is_file", |context, value, args| on_disk(context, &value, args, Path::is_file)),
    ("link is_link", |context, value, args| on_disk(context, &value, args, Path::is_symlink)),
    ("link_exists", |context, value, args| {
        on_disk(context, &value, args, |it| it.symlink_metadata().is_ok())
    }),
    ("mount is_mount", |context, value, args| on_disk(context, &value, args, is_mount_point)),
    ("abs is_abs", |_, value, args| is(args, value.text()?.starts_with('/'))),
    ("same_file is_same_file", same_file),
    ("vaulted_file", vaulted_file),
];

fn is(args: Args, verdict: bool) -> Outcome<Data> {
    args.none().map(|()| verdict.into())
}

fn defined(context: &Context, value: &Data, args: Args) -> Outcome<bool> {
    args.none()?;
    match value {
        Data::Undefined(fault) if fault.sealed_vault().is_some() && context.is_legacy() => Ok(true),
        Data::Undefined(fault) if !fault.is_undefined() => Err(fault.clone()),
        _ => Ok(!matches!(value, Data::Undefined(_) | Data::Absent)),
    }
}

fn has_only(text: &str, wanted: fn(char) -> bool, unwanted: fn(char) -> bool) -> bool {
    text.contains(wanted) && !text.contains(unwanted)
}

fn truthy(value: &Data, args: Args) -> Outcome<bool> {
    let [convert] = args.bind(["convert_bool"])?;
    let spelled = if convert.flag(false)? { value.to_value()?.to_bool() } else { None };
    spelled.map_or_else(|| value.truth(), Ok)
}

fn any_is(value: &Data, truth: bool) -> Outcome<bool> {
    for item in value.items()?.iter() {
        if item.truth()? == truth {
            return Ok(true);
        }
    }
    Ok(false)
}

fn compare(comparison: Comparison, value: &Data, args: Args) -> Outcome<Data> {
    comparison.holds(value, &args.single("other")?).map(Data::Bool)
}

fn same_as(_: &Context, value: Data, args: Args) -> Outcome<Data> {
    Ok(Data::Bool(match (&value, &args.single("other")?) {
        (left, right) if left.address().is_some() => left.address() == right.address(),
        (left, right) => {
            left.type_name() == right.type_name() && left.equals(right).unwrap_or(false)
        }
    }))
}

fn leaves(value: &Data, divisor: &Data, remainder: i128) -> Outcome<bool> {
    Operator::Remainder.apply(value, divisor)?.equals(&Data::Int(remainder))
}

fn is_subset(part: &Data, whole: &Data) -> Outcome<Data> {
    let (part, whole) = (part.items()?, whole.items()?);
    part.iter().chain(whole.iter()).try_for_each(Data::require_hashable)?;
    set::is_subset(&part, &whole).map(Data::Bool)
}

fn matches(context: &Context, value: &Data, args: Args, usual: &str) -> Outcome<Data> {
    let [source, ignore_case, multiline, kind] =
        args.bind(["pattern", "ignorecase", "multiline", "match_type"])?;
    let pattern = context.pattern(source.or("").text()?, regex_flags(ignore_case, multiline)?)?;
    let text = value.to_text()?;
    Ok(Data::Bool(match kind.text_or(usual)?.as_str() {
        "search" => pattern.is_found(&text)?,
        "match" => pattern.match_start(&text)?.is_some(),
        "fullmatch" => pattern.match_whole(&text)?.is_some(),
        other => fail!(
            "Invalid match_type specified. Expected one of: search, match, fullmatch; got '{other}'"
        ),
    }))
}

fn on_disk(context: &Context, value: &Data, args: Args, test: fn(&Path) -> bool) -> Outcome<Data> {
    let verdict = observe(context, "on disk", std::slice::from_ref(value), || {
        Ok(test(Path::new(value.text()?.as_str())).into())
    })?;
    is(args, verdict.is_truthy())
}

fn identity(path: &Path) -> Outcome<(u64, u64)> {
    let metadata =
        path.metadata().map_err(|error| Fault::new(format!("{}: {error}", path.display())))?;
    Ok((metadata.dev(), metadata.ino()))
}

fn is_mount_point(path: &Path) -> bool {
    match (identity(path), identity(&path.join(".."))) {
        (Ok(own), Ok(parent)) => !path.is_symlink() && (own.0 != parent.0 || own == parent),
        _ => false,
    }
}

fn same_file(context: &Context, value: Data, args: Args) -> Outcome<Data> {
    let other = args.single("f2")?;
    let of = |path: &Data| identity(Path::new(path.text()?.as_str()));
    let paths = [value, other];
    Ok((&observe(context, "same file", &paths, || Ok((of(&paths[0])? == of(&paths[1])?).into()))?)
        .into())
}

fn vaulted_file(context: &Context, value: Data, args: Args) -> Outcome<Data> {
    let path = value.text()?;
    let verdict =
        observe(context, "vaulted", std::slice::from_ref(&value), || {
            match std::fs::read(path.as_str()) {
                Ok(bytes) => Ok(crate::vault::is_encrypted(&bytes).into()),
                Err(error) => fail!("Cannot test if the file {path} is a vault: {error}"),
            }
        })?;
    is(args, verdict.is_truthy())
}
