//! `bytes`, and the way between them and text.

use super::{Args, Data, Object, check_size, string_methods};
use crate::sys::Encoding;
use crate::template::context::Context;
use crate::template::error::{Fault, Outcome, fail};
use crate::value::{bytes, escaped_character, unescape};

/// The methods of `str` that `bytes` lack.
const TEXT_ONLY: &str = "casefold encode format format_map isdecimal isidentifier isnumeric \
                         isprintable maketrans translate";

impl Data {
    pub fn bytes(content: impl Into<Vec<u8>>) -> Self {
        Object::Bytes(content.into()).into()
    }

    pub fn as_bytes(&self) -> Option<&[u8]> {
        if let Some(Object::Bytes(content)) = self.object() { Some(content) } else { None }
    }
}

pub fn repr(content: &[u8]) -> Outcome<String> {
    check_size(content.escape_ascii().count() as u128)?;
    let quote = if content.contains(&b'\'') && !content.contains(&b'"') { '"' } else { '\'' };
    let spell = |byte: &u8| match char::from(*byte) {
        other @ ('"' | '\'') if other != quote => other.to_string(),
        _ => byte.escape_ascii().to_string(),
    };
    Ok(format!("b{quote}{}{quote}", content.iter().map(spell).collect::<String>()))
}

pub fn has_method(name: &str) -> bool {
    ["decode", "fromhex", "hex"].contains(&name)
        || string_methods::NAMES.contains(&name) && !TEXT_ONLY.split(' ').any(|it| it == name)
}

/// `name` is one for which [`has_method`] holds.
pub fn call(context: &Context, content: &[u8], name: &str, mut args: Args) -> Outcome<Data> {
    match name {
        "hex" => {
            let [separator] = args.bind(["sep"])?;
            check_size(3 * content.len() as u128)?;
            let pairs: Vec<_> = content.chunks(1).map(hex::encode).collect();
            Ok(pairs.join(&separator.text_or("")?).into())
        }
        "fromhex" => {
            let digits: String = args.single("string")?.text()?.split_whitespace().collect();
            hex::decode(digits).map(Data::bytes).map_err(Fault::new)
        }
        "decode" => {
            let [encoding, errors] = args.bind(["encoding", "errors"])?;
            decode_with(content, &encoding.text_or("utf-8")?, &errors.text_or("strict")?)
                .map(Data::from)
        }
        // With a stray for each high byte, which is no letter and no space, `str` does the same.
        _ => {
            for argument in &mut args.positional {
                *argument = as_text(argument)?;
            }
            as_bytes(&string_methods::call(context, &decode(content, "ascii")?, name, args)?)
        }
    }
}

fn as_text(argument: &Data) -> Outcome<Data> {
    match (argument, argument.as_bytes()) {
        (_, Some(content)) => Ok(decode(content, "ascii")?.into()),
        (Data::Str(_), _) => fail!("a bytes-like object is required, not 'str'"),
        _ => with_members(argument, as_text),
    }
}

fn as_bytes(result: &Data) -> Outcome<Data> {
    match result {
        Data::Str(text) => Ok(Data::bytes(bytes::from_text(text))),
        _ => with_members(result, as_bytes),
    }
}

fn with_members(value: &Data, convert: fn(&Data) -> Outcome<Data>) -> Outcome<Data> {
    let members =
        || crate::template::error::nested(|| value.items()?.iter().map(convert).collect());
    match value {
        Data::List(_) => members().map(Vec::into),
        Data::Tuple(_) => members().map(Data::tuple),
        other => Ok(other.clone()),
    }
}

fn encoding(name: &str) -> Outcome<Encoding> {
    Encoding::named(name).ok_or_else(|| Fault::new(format!("unknown encoding: {name}")))
}

fn is_escape_codec(name: &str) -> bool {
    name.replace('-', "_").eq_ignore_ascii_case("unicode_escape")
}

/// As Ansible's `to_bytes`, which keeps stray bytes.
pub fn encode(text: &str, name: &str) -> Outcome<Vec<u8>> {
    encode_with(text, name, "surrogateescape")
}

/// As Ansible's `to_text`, which keeps stray bytes.
pub fn decode(content: &[u8], name: &str) -> Outcome<String> {
    decode_with(content, name, "surrogateescape")
}

/// `errors` says what becomes of a character that the encoding lacks.
pub fn encode_with(text: &str, name: &str, errors: &str) -> Outcome<Vec<u8>> {
    if is_escape_codec(name) {
        let spell = |it: char| match it {
            '\t' | '\n' | '\r' | '\\' => it.escape_default().to_string(),
            ' '..='~' => it.into(),
            _ => escaped_character(it),
        };
        return Ok(text.chars().map(spell).collect::<String>().into());
    }
    let encoding = encoding(name)?;
    let fitting = |text: &str| {
        encoding.encode(text).filter(|_| errors == "surrogateescape" || !bytes::has_strays(text))
    };
    let mend = |character: char| {
        Ok(match errors {
            _ if fitting(&character.to_string()).is_some() => character.into(),
            "ignore" => String::new(),
            "replace" => "?".into(),
            "backslashreplace" => escaped_character(character),
            "xmlcharrefreplace" => format!("&#{};", bytes::code(character)),
            _ => fail!("'{name}' codec can't encode character '{}'", escaped_character(character)),
        })
    };
    match fitting(text) {
        Some(encoded) => Ok(encoded),
        None => fitting(&text.chars().map(mend).collect::<Outcome<String>>()?)
            .ok_or_else(|| Fault::new(format!("'{name}' codec can't encode this text"))),
    }
}

fn decode_with(content: &[u8], name: &str, errors: &str) -> Outcome<String> {
    if is_escape_codec(name) {
        return unescape(&decode(content, "latin-1")?).map_err(Fault::new);
    }
    let unfit = || Fault::new(format!("'{name}' codec can't decode these bytes"));
    let encoding = encoding(name)?;
    let text = encoding.decode(content).ok_or_else(unfit)?;
    let spell = |it: char| bytes::stray(it).map_or(it.into(), |byte| format!("\\x{byte:02x}"));
    match errors {
        _ if !bytes::has_strays(&text) => Ok(text),
        "surrogateescape" => Ok(text),
        "ignore" => Ok(text.replace(bytes::is_stray, "")),
        "replace" if encoding == Encoding::Utf8 => Ok(String::from_utf8_lossy(content).into()),
        "replace" => Ok(bytes::replaced(&text).into()),
        "backslashreplace" => Ok(text.chars().map(spell).collect()),
        _ => Err(unfit()),
    }
}
