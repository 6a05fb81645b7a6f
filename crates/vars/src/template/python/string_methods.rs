//! The methods of `str`.

use super::access::slice_indices;
use super::string::{self, Align};
use super::{Args, Data, Dict, binary, counted, format};
use crate::template::context::Context;
use crate::template::error::{Outcome, fail};
use crate::value::{bytes, is_printable, lines_with_ends, split_lines};

pub const NAMES: &[&str] = &[
    "capitalize",
    "casefold",
    "center",
    "count",
    "encode",
    "endswith",
    "expandtabs",
    "find",
    "format",
    "format_map",
    "index",
    "isalnum",
    "isalpha",
    "isascii",
    "isdecimal",
    "isdigit",
    "isidentifier",
    "islower",
    "isnumeric",
    "isprintable",
    "isspace",
    "istitle",
    "isupper",
    "join",
    "ljust",
    "lower",
    "lstrip",
    "maketrans",
    "partition",
    "removeprefix",
    "removesuffix",
    "replace",
    "rfind",
    "rindex",
    "rjust",
    "rpartition",
    "rsplit",
    "rstrip",
    "split",
    "splitlines",
    "startswith",
    "strip",
    "swapcase",
    "title",
    "translate",
    "upper",
    "zfill",
    "__contains__",
    "__getitem__",
    "__len__",
];

pub fn call(context: &Context, text: &str, name: &str, args: Args) -> Outcome<Data> {
    Ok(match name {
        "format" => format::braces(context, text, &args)?.into(),
        "format_map" => {
            let pairs = args.single("mapping")?.dict()?.pairs().into_iter();
            let keyword = pairs.filter_map(|(key, value)| Some((key.text().ok()?.clone(), value)));
            format::braces(
                context,
                text,
                &Args { positional: Vec::new(), keyword: keyword.collect() },
            )?
            .into()
        }
        "strip" | "lstrip" | "rstrip" => {
            let [characters] = args.bind(["chars"])?;
            string::strip(
                text,
                characters.optional_text()?.as_deref(),
                name != "rstrip",
                name != "lstrip",
            )
            .into()
        }
        "split" | "rsplit" => {
            let [separator, limit] = args.bind(["sep", "maxsplit"])?;
            let (separator, limit) = (separator.optional_text()?, limit.int(-1)?);
            if name == "split" {
                counted(string::split(text, separator.as_deref(), limit)?)?.into()
            } else {
                counted(string::rsplit(text, separator.as_deref(), limit)?)?.into()
            }
        }
        "splitlines" => {
            let [keep_ends] = args.bind(["keepends"])?;
            if keep_ends.flag(false)? {
                counted(lines_with_ends(text))?.into()
            } else {
                counted(split_lines(text))?.into()
            }
        }
        "replace" => {
            let [old, new, count] = args.bind(["old", "new", "count"])?;
            string::replace(text, &old.text()?, &new.text()?, count.int(-1)?)?.into()
        }
        "join" => {
            let items = args.single("iterable")?.items()?;
            string::join(items.iter().map(|item| Ok(item.text()?.as_str())), text)?.into()
        }
        "removeprefix" => {
            text.strip_prefix(args.single("prefix")?.text()?.as_str()).unwrap_or(text).into()
        }
        "removesuffix" => {
            text.strip_suffix(args.single("suffix")?.text()?.as_str()).unwrap_or(text).into()
        }
        "partition" | "rpartition" => {
            partition(text, args.single("sep")?.text()?, name == "partition")?
        }
        "center" | "ljust" | "rjust" | "zfill" => justify(text, name, args)?.into(),
        "count" | "find" | "rfind" | "index" | "rindex" | "startswith" | "endswith" => {
            search(text, name, args)?
        }
        "encode" => {
            let [encoding, errors] = args.bind(["encoding", "errors"])?;
            let (encoding, errors) = (encoding.text_or("utf-8")?, errors.text_or("strict")?);
            Data::bytes(binary::encode_with(text, &encoding, &errors)?)
        }
        "maketrans" => translation_table(args)?.into(),
        "translate" => translate(text, args.single("table")?.dict()?)?.into(),
        "expandtabs" => {
            let [size] = args.bind(["tabsize"])?;
            let size = size.size(8)?;
            string::check_escaped(text, size.max(1), |it| it == '\t')?;
            expand_tabs(text, size).into()
        }
        _ => {
            args.none()?;
            recase(text, name).map_or_else(|| classify(text, name).into(), Data::from)
        }
    })
}

fn translation_table(args: Args) -> Outcome<Dict> {
    let code = |character: char| Data::Int(bytes::code(character).into());
    let ([from, to, deleted], table) = (args.bind(["x", "y", "z"])?, Dict::default());
    let Some(to) = to.optional_text()? else {
        for (key, value) in from.required()?.dict()?.pairs() {
            table.insert(
                &key.as_str().and_then(|it| it.parse().ok()).map_or(key.clone(), code),
                value,
            )?;
        }
        return Ok(table);
    };
    let from = from.text()?;
    if from.chars().count() != to.chars().count() {
        fail!("the first two maketrans arguments must have equal length");
    }
    for (old, new) in from.chars().zip(to.chars()) {
        table.insert(&code(old), code(new))?;
    }
    deleted.text_or("")?.chars().try_for_each(|gone| table.insert(&code(gone), Data::None))?;
    Ok(table)
}

fn translate(text: &str, table: &Dict) -> Outcome<String> {
    let translated = |character: char| match table.get(&Data::Int(bytes::code(character).into()))? {
        None => Ok(character.to_string()),
        Some(Data::None) => Ok(String::new()),
        Some(Data::Int(code)) => match u32::try_from(code).ok().and_then(bytes::from_code) {
            Some(character) => Ok(character.into()),
            None => fail!("{code} is not a character's code"),
        },
        Some(other) => Ok(other.text()?.to_string()),
    };
    string::join(text.chars().map(translated), "")
}

fn partition(text: &str, separator: &str, first: bool) -> Outcome<Data> {
    if separator.is_empty() {
        fail!("empty separator");
    }
    let parts = match if first { text.split_once(separator) } else { text.rsplit_once(separator) } {
        Some((before, after)) => [before, separator, after],
        None if first => [text, "", ""],
        None => ["", "", text],
    };
    Ok(Data::tuple(parts.map(Data::from).into()))
}

fn justify(text: &str, name: &str, args: Args) -> Outcome<String> {
    let [width, fill] = args.bind(["width", "fillchar"])?;
    let (width, fill) = (width.size(0)?, fill.text_or(" ")?);
    let Ok(fill) = fill.parse::<char>() else {
        fail!("The fill character must be exactly one character long");
    };
    super::check_size(width as u128 * fill.len_utf8() as u128)?;
    Ok(match name {
        "center" => string::center(text, width, fill),
        "ljust" => string::pad(text, width, fill, Align::Left),
        "rjust" => string::pad(text, width, fill, Align::Right),
        _ => {
            let (sign, digits) = text.split_at(usize::from(text.starts_with(['-', '+'])));
            sign.to_owned()
                + &string::pad(digits, width.saturating_sub(sign.len()), '0', Align::Right)
        }
    })
}

fn search(whole: &str, name: &str, args: Args) -> Outcome<Data> {
    let [needle, start, end] = args.bind(["sub", "start", "end"])?;
    let (needle, start, end) = (needle.required()?, start.optional_int()?, end.optional_int()?);
    let (mut text, mut skipped) = (whole, 0);
    if start.is_some() || end.is_some() {
        let length = whole.chars().count();
        let bound = |index| slice_indices(length, None, index, None).map(Iterator::count);
        skipped = bound(start.or(Some(0)))?;
        let offset =
            |index: usize| whole.char_indices().nth(index).map_or(whole.len(), |(at, _)| at);
        text = &whole[offset(skipped)..offset(bound(end)?.max(skipped))];
    }
    if name.ends_with("with") {
        let choices =
            if let Data::Tuple(choices) = &needle { choices.to_vec() } else { vec![needle] };
        let choices = choices.iter().map(Data::text).collect::<Outcome<Vec<_>>>()?;
        let fits =
            |it: &str| if name == "startswith" { text.starts_with(it) } else { text.ends_with(it) };
        return Ok(choices.into_iter().any(|choice| fits(choice)).into());
    }
    let needle = needle.text()?.as_str();
    let found = if name.starts_with('r') { text.rfind(needle) } else { text.find(needle) };
    Ok(match found {
        _ if name == "count" => text.matches(needle).count().into(),
        Some(offset) => (skipped + text[..offset].chars().count()).into(),
        None if name.ends_with("find") => Data::Int(-1),
        None => fail!("substring not found"),
    })
}

fn expand_tabs(text: &str, size: usize) -> String {
    let (mut out, mut column) = (String::new(), 0);
    for character in text.chars() {
        if character == '\t' {
            let spaces = size.saturating_sub(column % size.max(1));
            out.extend(std::iter::repeat_n(' ', spaces));
            column = 0;
        } else {
            out.push(character);
            column = if "\r\n".contains(character) { 0 } else { column + 1 };
        }
    }
    out
}

fn is_cased(character: char) -> bool {
    character.is_lowercase() || character.is_uppercase()
}

fn recase(text: &str, name: &str) -> Option<String> {
    let each = |upper: &mut dyn FnMut(char) -> bool| {
        let mut change = |it: char| {
            if upper(it) { it.to_uppercase().to_string() } else { it.to_lowercase().to_string() }
        };
        text.chars().map(&mut change).collect()
    };
    let mut in_word = false;
    Some(match name {
        "lower" => text.to_lowercase(),
        "casefold" => text.to_uppercase().to_lowercase(),
        "upper" => text.to_uppercase(),
        "capitalize" => string::capitalize(text),
        "swapcase" => each(&mut char::is_lowercase),
        "title" => each(&mut |character| !std::mem::replace(&mut in_word, is_cased(character))),
        _ => return None,
    })
}

fn classify(text: &str, name: &str) -> bool {
    let all = |test: fn(char) -> bool| !text.is_empty() && text.chars().all(test);
    let has_cased = text.chars().any(is_cased);
    match name {
        "isalnum" => all(char::is_alphanumeric),
        "isalpha" => all(char::is_alphabetic),
        "isascii" => text.is_ascii(),
        "isspace" => all(string::is_space),
        "islower" => has_cased && !text.chars().any(char::is_uppercase),
        "isupper" => has_cased && !text.chars().any(char::is_lowercase),
        "istitle" => has_cased && recase(text, "title").as_deref() == Some(text),
        "isprintable" => text.chars().all(is_printable),
        "isidentifier" => {
            all(|it| it.is_alphanumeric() || it == '_') && !text.starts_with(char::is_numeric)
        }
        _ => all(char::is_numeric),
    }
}
