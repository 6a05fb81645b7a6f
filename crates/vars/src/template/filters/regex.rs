//! Filters with regular expressions.

use crate::template::context::Context;
use crate::template::error::{Outcome, fail};
use crate::template::plugins::Table;
use crate::template::python::{Args, Data, Param, check_size};
use crate::template::{Dialect, limits};
use crate::value::pattern::{self, Flags, Found};

pub const FILTERS: Table = &[
    ("regex_replace", replace),
    ("regex_findall", find_all),
    ("regex_search", search),
    ("regex_escape", escape),
];

pub fn flags(ignore_case: Param, multiline: Param) -> Outcome<Flags> {
    Ok(Flags {
        ignore_case: ignore_case.flag(false)?,
        multiline: multiline.flag(false)?,
        dot_all: false,
    })
}

fn replace(context: &Context, value: Data, args: Args) -> Outcome<Data> {
    let [source, replacement, ignore_case, multiline, count, required] = args.bind([
        "pattern",
        "replacement",
        "ignorecase",
        "multiline",
        "count",
        "mandatory_count",
    ])?;
    let (source, text, required) = (source.text_or("")?, value.to_text()?, required.size(0)?);
    let pattern = context.pattern(&source, flags(ignore_case, multiline)?)?;
    let (replacement, count) = (replacement.or(""), count.size(0)?);
    let admit = |length: usize| check_size(length as u128).map(drop);
    let (result, count) = pattern.substitute_checked(&text, replacement.text()?, count, admit)?;
    if required != 0 && required != count {
        fail!("'{source}' should match {required} times, but matches {count} times in '{text}'");
    }
    Ok(result.into())
}

fn find_all(context: &Context, value: Data, args: Args) -> Outcome<Data> {
    let [source, multiline, ignore_case] = args.bind(["regex", "multiline", "ignorecase"])?;
    let pattern = context.pattern(&source.text()?, flags(ignore_case, multiline)?)?;
    let group = |found: &Found<'_>, index| Data::from(found.group(index).unwrap_or_default());
    let entry = |found: &Found<'_>| match pattern.group_count() {
        count @ (0 | 1) => group(found, count),
        count => Data::tuple((1..=count).map(|index| group(found, index)).collect()),
    };
    let text = value.to_text()?;
    pattern.find_all(&text).map(|found| limits::step().and(Ok(entry(&found?)))).collect()
}

fn search(context: &Context, value: Data, mut args: Args) -> Outcome<Data> {
    let flags = flags(args.option("ignorecase"), args.option("multiline"))?;
    let source = if args.positional.is_empty() {
        args.option("regex").required()?
    } else {
        args.positional.remove(0)
    };
    let (pattern, text) = (context.pattern(source.text()?, flags)?, value.to_text()?);
    let mut references = Vec::new();
    for argument in &args.positional {
        let Some(reference) = argument.text()?.strip_prefix('\\') else {
            fail!("Unknown argument")
        };
        references.push(reference);
    }
    let Some(found) = pattern.search(&text)? else { return Ok(Data::None) };
    if references.is_empty() {
        return Ok(found.as_str().into());
    }
    let group = |reference: &str| {
        let index = match reference.strip_prefix("g<").and_then(|name| name.rsplit_once('>')) {
            Some((name, _)) => pattern.group_index(name),
            None => reference
                .split(|it: char| !it.is_ascii_digit())
                .next()
                .and_then(|it| it.parse().ok()),
        };
        match index.filter(|index| *index <= pattern.group_count()) {
            Some(index) => Ok(found.group(index)),
            None => fail!("no such group: \\{reference}"),
        }
    };
    references.into_iter().map(|reference| limits::step().and(group(reference))).collect()
}

fn escape(context: &Context, value: Data, args: Args) -> Outcome<Data> {
    let [kind] = args.bind(["re_type"])?;
    let text = value.to_text()?;
    let escaped = |special: &str| -> String {
        let spell = |it: char| special.contains(it).then_some('\\').into_iter().chain([it]);
        text.chars().flat_map(spell).collect()
    };
    match kind.text_or("python")?.as_str() {
        "python" => Ok(pattern::escape(&text).into()),
        "posix_basic" => Ok(escaped(r"].[^$*\").into()),
        "posix_extended" if context.templar().dialect() < Dialect::V222 => {
            fail!("Regex type (posix_extended) not yet implemented")
        }
        "posix_extended" => Ok(escaped(r"^$.*+?[]|(){}\").into()),
        other => fail!("Invalid regex type ({other})"),
    }
}
