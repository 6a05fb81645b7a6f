//! Values as Python prints them.

use std::fmt::{self, Write};

use super::{Collection, Value, bytes};

/// Python's `str()`.
impl fmt::Display for Value {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Null => out.write_str("None"),
            Self::Bool(flag) => out.write_str(if *flag { "True" } else { "False" }),
            Self::Int(number) => write!(out, "{number}"),
            Self::Float(number) => write_float(out, *number),
            Self::Str(text) => out.write_str(text),
            Self::Template(authored) | Self::Vault(authored) => out.write_str(&authored.text),
            Self::List(items) => write_items(out, "[", items, "]"),
            Self::Collection(Collection::Tuple, items) => {
                write_items(out, "(", items, if items.len() == 1 { ",)" } else { ")" })
            }
            Self::Collection(Collection::Set, items) => write_items(out, "{", items, "}"),
            Self::Map(map) => {
                out.write_char('{')?;
                for (index, (key, value)) in map.iter().enumerate() {
                    write!(out, "{}{}: {}", separator(index), Repr(key), Repr(value))?;
                }
                out.write_char('}')
            }
        }
    }
}

/// Python's `repr()`.
pub struct Repr<'a>(pub &'a Value);

impl fmt::Display for Repr<'_> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0.as_str() {
            Some(text) => write_quoted(out, text),
            None => self.0.fmt(out),
        }
    }
}

fn separator(index: usize) -> &'static str {
    if index == 0 { "" } else { ", " }
}

fn write_items(
    out: &mut fmt::Formatter<'_>,
    open: &str,
    items: &[Value],
    close: &str,
) -> fmt::Result {
    out.write_str(open)?;
    for (index, item) in items.iter().enumerate() {
        write!(out, "{}{}", separator(index), Repr(item))?;
    }
    out.write_str(close)
}

/// Python's `str.isprintable()`.
pub fn is_printable(character: char) -> bool {
    if character.is_ascii() {
        return !character.is_ascii_control();
    }
    // Rust draws the same line, except for a combining mark that starts a string.
    format!("a{character}").escape_debug().count() == 2
}

/// As Python spells a character by its number.
pub fn escaped_character(character: char) -> String {
    match bytes::code(character) {
        code @ ..=0xFF => format!("\\x{code:02x}"),
        code @ ..=0xFFFF => format!("\\u{code:04x}"),
        code => format!("\\U{code:08x}"),
    }
}

fn write_quoted(out: &mut fmt::Formatter<'_>, text: &str) -> fmt::Result {
    let quote = if text.contains('\'') && !text.contains('"') { '"' } else { '\'' };
    out.write_char(quote)?;
    for character in text.chars() {
        match character {
            '\n' => out.write_str("\\n")?,
            '\r' => out.write_str("\\r")?,
            '\t' => out.write_str("\\t")?,
            _ if character == '\\' || character == quote => write!(out, "\\{character}")?,
            _ if !is_printable(character) => out.write_str(&escaped_character(character))?,
            _ => out.write_char(character)?,
        }
    }
    out.write_char(quote)
}

fn write_float(out: &mut fmt::Formatter<'_>, number: f64) -> fmt::Result {
    if number.is_nan() {
        return out.write_str("nan");
    }
    // Rust's `Debug` switches to an exponent where Python does, but spells it without sign or zero.
    let text = format!("{number:?}");
    match text
        .split_once('e')
        .and_then(|(digits, power)| Some((digits, power.parse::<i32>().ok()?)))
    {
        Some((digits, power)) => write!(out, "{digits}e{power:+03}"),
        None => out.write_str(&text),
    }
}

const LINE_BREAKS: [char; 10] =
    ['\n', '\r', '\x0b', '\x0c', '\x1c', '\x1d', '\x1e', '\u{85}', '\u{2028}', '\u{2029}'];

/// Python's `str.splitlines()`.
pub fn split_lines(text: &str) -> impl Iterator<Item = &str> {
    lines_with_ends(text).map(|line| line.trim_end_matches(LINE_BREAKS))
}

/// Python's `str.splitlines(keepends=True)`.
pub fn lines_with_ends(mut text: &str) -> impl Iterator<Item = &str> {
    std::iter::from_fn(move || {
        let end = &text[text.find(LINE_BREAKS).unwrap_or(text.len())..];
        let rest = end.strip_prefix("\r\n").or(end.strip_prefix(LINE_BREAKS)).unwrap_or(end);
        let line = &text[..text.len() - rest.len()];
        text = rest;
        (!line.is_empty()).then_some(line)
    })
}
