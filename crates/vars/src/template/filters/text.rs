//! Filters that take text and give text.

use crate::sys::shell_quote;
use crate::template::context::Context;
use crate::template::error::{Outcome, fail};
use crate::template::plugins::Table;
use crate::template::python::{Args, Data, Dict, Operator, check_size, counted, string};
use crate::value::split_lines;

pub const FILTERS: Table = &[
    ("lower", |_, value, args| plain(&value, args, str::to_lowercase)),
    ("upper", |_, value, args| plain(&value, args, str::to_uppercase)),
    ("capitalize", |_, value, args| plain(&value, args, string::capitalize)),
    ("title", |_, value, args| plain(&value, args, title)),
    ("trim", trim),
    ("center", center),
    ("replace", replace),
    ("indent", indent),
    ("format", percent),
    ("truncate", truncate),
    ("split", split),
    ("quote", quote),
    ("comment", comment),
    ("wordcount", wordcount),
];

pub(super) fn plain(value: &Data, args: Args, change: fn(&str) -> String) -> Outcome<Data> {
    args.none()?;
    Ok(change(&value.show()?).into())
}

/// Unlike Python's, Jinja's does not begin a word at an apostrophe or a digit.
fn title(text: &str) -> String {
    text.split_inclusive(|it| string::is_space(it) || "-({[<".contains(it))
        .map(string::capitalize)
        .collect()
}

fn trim(_: &Context, value: Data, args: Args) -> Outcome<Data> {
    let [characters] = args.bind(["chars"])?;
    Ok(string::strip(&value.show()?, characters.optional_text()?.as_deref(), true, true).into())
}

fn center(_: &Context, value: Data, args: Args) -> Outcome<Data> {
    let [width] = args.bind(["width"])?;
    Ok(string::center(&value.show()?, width.size(80)?, ' ').into())
}

fn replace(_: &Context, value: Data, args: Args) -> Outcome<Data> {
    let [old, new, count] = args.bind(["old", "new", "count"])?;
    let (old, new) = (old.required()?.show()?, new.required()?.show()?);
    Ok(string::replace(&value.show()?, &old, &new, count.int(-1)?)?.into())
}

fn indent(_: &Context, value: Data, args: Args) -> Outcome<Data> {
    let [width, first, blank] = args.bind(["width", "first", "blank"])?;
    let margin = match width.or(4) {
        Data::Str(margin) => margin,
        width => Operator::Multiply.apply(&" ".into(), &width)?.show()?,
    };
    let (first, blank) = (first.flag(false)?, blank.flag(false)?);
    let text = format!("{}\n", value.text()?);
    let lines = split_lines(&text).enumerate().map(|(index, line)| {
        let indented = if index == 0 { first } else { blank || !line.is_empty() };
        Ok(if indented { format!("{margin}{line}") } else { line.to_owned() })
    });
    Ok(string::join(lines, "\n")?.into())
}

fn percent(_: &Context, value: Data, args: Args) -> Outcome<Data> {
    let values = match (args.positional.is_empty(), args.keyword.is_empty()) {
        (false, false) => fail!("can't handle positional and keyword arguments at the same time"),
        (true, false) => Dict::from_arguments(args)?.into(),
        (_, true) => Data::tuple(args.positional),
    };
    Operator::Remainder.apply(&value.show()?.into(), &values)
}

fn truncate(_: &Context, value: Data, args: Args) -> Outcome<Data> {
    let [length, kill_words, end, leeway] = args.bind(["length", "killwords", "end", "leeway"])?;
    let (length, end) = (length.size(255)?, end.text_or("...")?);
    let Some(room) = length.checked_sub(end.chars().count()) else {
        fail!("expected length >= {}, got {length}", end.chars().count());
    };
    if value.length()? <= length + leeway.size(5)? {
        return Ok(value);
    }
    let kept: String = value.text()?.chars().take(room).collect();
    let whole_words = kept.rsplit_once(' ').map_or(kept.as_str(), |(before, _)| before);
    Ok(format!("{}{end}", if kill_words.flag(false)? { &kept } else { whole_words }).into())
}

fn split(_: &Context, value: Data, args: Args) -> Outcome<Data> {
    let [separator, limit] = args.bind(["sep", "maxsplit"])?;
    let parts =
        string::split(value.text()?, separator.optional_text()?.as_deref(), limit.int(-1)?)?;
    Ok(counted(parts)?.into())
}

fn quote(_: &Context, value: Data, args: Args) -> Outcome<Data> {
    args.none()?;
    let text = if value.is_none() { "".into() } else { value.to_text()? };
    string::check_escaped(&text, 5, |it| it == '\'')?;
    let quoted = shell_quote(&text);
    // Markup escapes the quotes that are put around it.
    if value.is_markup() && !text.is_empty() && *quoted != *text {
        return Ok(Data::markup(format!(
            "&#39;{}&#39;",
            text.replace('\'', "&#39;&#34;&#39;&#34;&#39;")
        )));
    }
    Ok(quoted.into())
}

fn wordcount(_: &Context, value: Data, args: Args) -> Outcome<Data> {
    args.none()?;
    let text = value.show()?;
    Ok(text
        .split(|it: char| !it.is_alphanumeric() && it != '_')
        .filter(|it| !it.is_empty())
        .count()
        .into())
}

fn repeated(text: &str, times: usize) -> Outcome<String> {
    check_size(text.len() as u128 * times as u128).map(|_| text.repeat(times))
}

fn comment(_: &Context, value: Data, mut args: Args) -> Outcome<Data> {
    let named = args.remove("style");
    let style = args.positional.first().cloned().or(named).unwrap_or_else(|| "plain".into());
    let (beginning, decoration, end) = match style.text()?.as_str() {
        "plain" => ("", "# ", ""),
        "erlang" => ("", "% ", ""),
        "c" => ("", "// ", ""),
        "cblock" => ("/*", " * ", " */"),
        "xml" => ("<!--", " - ", "-->"),
        other => fail!("there is no comment style '{other}'"),
    };
    let decoration = args.option("decoration").text_or(decoration)?;
    let (newline, bare) = (args.option("newline").text_or("\n")?, decoration.trim_end());
    let beginning = args.option("beginning").text_or(beginning)?;
    let mut out =
        if beginning.is_empty() { String::new() } else { format!("{beginning}{newline}") };
    let prefix = args.option("prefix").text_or(bare)?;
    if !prefix.is_empty() {
        let line = format!("{}{newline}", if prefix == newline { "" } else { &prefix });
        out += &repeated(&line, args.option("prefix_count").size(1)?)?;
    }
    let body = string::replace(value.text()?, &newline, &format!("{newline}{decoration}"), -1)?;
    out += &format!("{decoration}{body}")
        .replace(&format!("{decoration}{newline}"), &format!("{bare}{newline}"));
    let postfix = format!("{newline}{}", args.option("postfix").text_or(bare)?);
    out += &repeated(&postfix, args.option("postfix_count").size(1)?)?;
    let end = args.option("end").text_or(end)?;
    if !end.is_empty() {
        out += &format!("{newline}{end}");
    }
    Ok(out.into())
}
