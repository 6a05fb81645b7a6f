//! Filters and tests for URLs and HTML.

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, percent_encode};

use super::text::plain;
use crate::template::context::Context;
use crate::template::error::{Outcome, fail};
use crate::template::limits;
use crate::template::plugins::Table;
use crate::template::python::{Args, Data, Dict, markup, string};
use crate::value::bytes;

pub const FILTERS: Table = &[
    ("urlencode", url_encode),
    ("urldecode", |_, value, args| plain(&value, args, url_decode)),
    ("urlsplit", url_split),
    ("escape e", |_, value, args| args.none().and_then(|()| value.escaped()).map(Data::markup)),
    ("forceescape", |_, value, args| {
        args.none()?;
        markup::escape(&value.show()?).map(Data::markup)
    }),
    ("safe", |_, value, args| args.none().and_then(|()| value.show()).map(Data::markup)),
    ("striptags", strip_tags),
    ("xmlattr", xml_attributes),
];

pub const TESTS: Table = &[
    ("uri", |_, value, args| is_uri(&value, args, |_| true)),
    ("url", |_, value, args| {
        is_uri(&value, args, |url| !url.authority.is_empty() || url.scheme == "file")
    }),
    ("urn", |_, value, args| is_uri(&value, args, |url| url.scheme == "urn")),
];

fn url_encode(_: &Context, value: Data, args: Args) -> Outcome<Data> {
    const RESERVED: &AsciiSet =
        &NON_ALPHANUMERIC.remove(b'_').remove(b'.').remove(b'-').remove(b'~');
    args.none()?;
    let encode = |part: &Data| -> Outcome<String> {
        let text = part.to_text()?;
        string::check_escaped(&text, 3, |it| !it.is_ascii_alphanumeric())?;
        Ok(percent_encode(&bytes::from_text(&text), RESERVED).to_string())
    };
    if value.as_str().is_some() || value.length().is_err() {
        return Ok(encode(&value)?.replace("%2F", "/").into());
    }
    let pairs = match &value {
        Data::Dict(dict) => dict.pairs().into_iter().map(|(key, value)| vec![key, value]).collect(),
        _ => value.items()?.iter().map(Data::to_vec).collect::<Outcome<Vec<_>>>()?,
    };
    let field = |pair: &Vec<Data>| match pair.as_slice() {
        [key, value] => Ok(format!("{}={}", encode(key)?, encode(value)?).replace("%20", "+")),
        _ => fail!("expected pairs of a name and a value"),
    };
    Ok(string::join(pairs.iter().map(field), "&")?.into())
}

fn url_decode(text: &str) -> String {
    percent_decode_str(&text.replace('+', " ")).decode_utf8_lossy().into_owned()
}

/// Python's `urlsplit`, which unlike a URL parser changes nothing and accepts nearly anything.
struct Url<'a> {
    scheme: String,
    authority: &'a str,
    path: &'a str,
    query: &'a str,
    fragment: &'a str,
}

impl<'a> Url<'a> {
    fn split(text: &'a str) -> Self {
        let is_scheme = |name: &str| {
            name.starts_with(|first: char| first.is_ascii_alphabetic())
                && name.chars().all(|it| it.is_ascii_alphanumeric() || "+-.".contains(it))
        };
        let text = text
            .trim_start_matches(|character| character <= ' ')
            .trim_end_matches(['\n', '\r', '\t']);
        let (scheme, rest) =
            text.split_once(':').filter(|(name, _)| is_scheme(name)).unwrap_or(("", text));
        let (rest, fragment) = rest.split_once('#').unwrap_or((rest, ""));
        let (rest, query) = rest.split_once('?').unwrap_or((rest, ""));
        let (authority, path) = rest
            .strip_prefix("//")
            .map_or(("", rest), |it| it.split_at(it.find('/').unwrap_or(it.len())));
        Self { scheme: scheme.to_lowercase(), authority, path, query, fragment }
    }
}

fn url_split(_: &Context, value: Data, args: Args) -> Outcome<Data> {
    let [part, _] = args.bind(["query", "alias"])?;
    let text = value.text()?.replace(['\t', '\r', '\n'], "");
    let url = Url::split(&text);
    let (login, place) = url
        .authority
        .rsplit_once('@')
        .map_or((None, url.authority), |(login, place)| (Some(login), place));
    let (user, password) = login
        .and_then(|it| it.split_once(':'))
        .map_or((login, None), |(user, word)| (Some(user), Some(word)));
    let (host, port) = match place.strip_prefix('[').and_then(|inner| inner.split_once(']')) {
        Some((host, rest)) => (host, rest.strip_prefix(':').unwrap_or_default()),
        None => place.split_once(':').unwrap_or((place, "")),
    };
    let port = match port.parse::<u16>() {
        Ok(port) => Data::Int(port.into()),
        Err(_) if port.is_empty() => Data::None,
        Err(_) => fail!("Port could not be cast to integer value as '{port}'"),
    };
    let parts = Dict::from_iter([
        ("fragment", url.fragment.into()),
        ("hostname", (!host.is_empty()).then(|| host.to_lowercase()).into()),
        ("netloc", url.authority.into()),
        ("password", password.into()),
        ("path", url.path.into()),
        ("port", port),
        ("query", url.query.into()),
        ("scheme", url.scheme.into()),
        ("username", user.into()),
    ]);
    let part = part.text_or("")?;
    match parts.field(&part) {
        Some(found) => Ok(found),
        None if part.is_empty() => Ok(parts.into()),
        None => fail!("unknown URL component: {part}"),
    }
}

fn is_uri(value: &Data, args: Args, test: fn(&Url<'_>) -> bool) -> Outcome<Data> {
    let [schemes] = args.bind(["schemes"])?;
    let Some(url) = value.as_str().map(Url::split) else { return Ok(false.into()) };
    let schemes = schemes.or(Data::None);
    Ok((test(&url) && (!schemes.truth()? || schemes.contains(&url.scheme.into())?)).into())
}

const ENTITIES: [(char, &str); 6] =
    [('&', "amp"), ('<', "lt"), ('>', "gt"), ('"', "quot"), ('\'', "apos"), ('\u{a0}', "nbsp")];

fn strip_tags(_: &Context, value: Data, args: Args) -> Outcome<Data> {
    args.none()?;
    let mut text = value.show()?.to_string();
    for (open, close) in [("<!--", "-->"), ("<", ">")] {
        while let Some((start, length)) =
            text.find(open).and_then(|start| Some((start, text[start..].find(close)?)))
        {
            limits::scan(text.len())?;
            text.replace_range(start..start + length + close.len(), "");
        }
    }
    let text = string::join(text.split_whitespace().map(Ok), " ")?;
    let mut pieces = text.split('&');
    let mut out = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        match piece.split_once(';').filter(|(name, _)| !name.is_empty() && !name.contains(' ')) {
            Some((name, rest)) => out.extend([entity(name)?].into_iter().chain(rest.chars())),
            None => out.extend(["&", piece]),
        }
    }
    Ok(out.into())
}

fn entity(name: &str) -> Outcome<char> {
    let code = match name.strip_prefix('#') {
        Some(number) => number
            .strip_prefix(['x', 'X'])
            .map_or_else(|| number.parse(), |it| u32::from_str_radix(it, 16))
            .ok(),
        None => {
            ENTITIES.iter().find_map(|(mark, known)| (*known == name).then_some(u32::from(*mark)))
        }
    };
    let Some(character) = code.and_then(char::from_u32) else {
        fail!("muster does not know the entity &{name};")
    };
    Ok(character)
}

fn xml_attributes(_: &Context, value: Data, args: Args) -> Outcome<Data> {
    let [lead] = args.bind(["autospace"])?;
    let mut out = String::new();
    for (name, value) in value.dict()?.pairs() {
        let name = name.text()?.clone();
        if name.contains(|it: char| it.is_ascii_whitespace() || "/>=".contains(it)) {
            fail!("Invalid character in attribute name: '{name}'");
        }
        if !matches!(value, Data::None | Data::Undefined(_) | Data::Absent) {
            string::append(
                &mut out,
                &format!(" {}=\"{}\"", markup::escape(&name)?, value.escaped()?),
            )?;
        }
    }
    Ok(if lead.flag(true)? { &out } else { out.trim_start() }.into())
}
