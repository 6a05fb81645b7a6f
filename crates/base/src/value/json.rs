//! JSON as Python's `json` module reads and writes it.

use std::fmt::Write;
use std::sync::LazyLock;

use regex::Regex;

use super::{Form, Value, bytes};

/// The options of `json.dumps`, with its defaults.
#[derive(Clone, Debug)]
pub struct JsonStyle {
    /// One level of indentation; `None` keeps everything on one line.
    pub indent: Option<String>,
    pub sort_keys: bool,
    pub ensure_ascii: bool,
    /// Between items, and between a key and its value.
    pub separators: Option<(String, String)>,
}

impl Default for JsonStyle {
    fn default() -> Self {
        Self { indent: None, sort_keys: false, ensure_ascii: true, separators: None }
    }
}

impl JsonStyle {
    /// As Ansible shows results: four spaces, sorted keys, and text as it is.
    pub fn pretty() -> Self {
        Self { indent: Some("    ".into()), sort_keys: true, ensure_ascii: false, separators: None }
    }
}

impl Value {
    /// Unlike serde_json alone, this reads `NaN`, `Infinity`, integers of more than 64 bits and the
    /// surrogates that stand for stray bytes.
    pub fn from_json(text: &str) -> serde_json::Result<Self> {
        static TOKENS: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(r#""(?:[^"\\]|\\.)*"|NaN|-?Infinity|-?[0-9][0-9.eE+-]*"#)
                .expect("a valid pattern")
        });
        let text = &*bytes::from_json_escapes(text);
        let (mut disguised, mut copied) = (String::new(), 0);
        for token in TOKENS.find_iter(text).filter(|token| needs_disguise(token.as_str())) {
            disguised.extend([&text[copied..token.start()], "\"", DISGUISE, token.as_str(), "\""]);
            copied = token.end();
        }
        if disguised.is_empty() {
            return serde_json::from_str(text);
        }
        serde_json::from_str(&(disguised + &text[copied..])).map(|value| unmasked(&value))
    }

    pub fn to_json(&self, style: &JsonStyle) -> String {
        self.to_json_up_to(style, usize::MAX)
    }

    /// Gives up soon after `limit` bytes, so a longer result is incomplete.
    pub fn to_json_up_to(&self, style: &JsonStyle, limit: usize) -> String {
        let mut writer = Writer { style, out: String::new(), depth: 0, limit };
        writer.value(self);
        writer.out
    }

    /// The order in which Python sorts keys. It cannot sort numbers with text; here numbers lead.
    pub fn key_order(&self, other: &Self) -> std::cmp::Ordering {
        let number = |key: &Self| match key {
            Self::Bool(flag) => f64::from(*flag),
            Self::Int(number) => *number as f64,
            Self::Float(number) => *number,
            _ => 0.0,
        };
        self.as_str().cmp(&other.as_str()).then_with(|| number(self).total_cmp(&number(other)))
    }
}

/// Begins a string that carries a number past serde_json. Unicode keeps these for internal use.
const DISGUISE: &str = "\u{fdd0}\u{fdd1}";

fn needs_disguise(token: &str) -> bool {
    let is_huge = token.parse::<i64>().is_err() && Value::decimal(token).is_some();
    is_huge || ["NaN", "Infinity", "-Infinity"].contains(&token)
}

fn unmasked(value: &Value) -> Value {
    let number = value.as_str().and_then(|text| text.strip_prefix(DISGUISE));
    number
        .and_then(|it| Value::decimal(it).or_else(|| it.parse().map(Value::Float).ok()))
        .unwrap_or_else(|| value.map_members(unmasked))
}

struct Writer<'a> {
    style: &'a JsonStyle,
    out: String,
    depth: usize,
    limit: usize,
}

impl Writer<'_> {
    fn value(&mut self, value: &Value) {
        match value {
            Value::Null => self.out.push_str("null"),
            Value::Bool(flag) => self.out.push_str(if *flag { "true" } else { "false" }),
            Value::Float(number) if number.is_nan() => self.out.push_str("NaN"),
            Value::Float(number) if number.is_infinite() => {
                self.out.push_str(if *number < 0.0 { "-Infinity" } else { "Infinity" });
            }
            Value::Int(_) | Value::Float(_) => self.out.push_str(&value.to_string()),
            Value::Str(text) if text.form() == Form::Timestamp => {
                self.string(&text.replace(' ', "T"))
            }
            Value::Str(digits) if digits.form() == Form::LargeInt => self.out.push_str(digits),
            Value::Str(text) => self.string(text),
            Value::Template(authored) | Value::Vault(authored) => self.string(&authored.text),
            Value::List(items) | Value::Collection(_, items) => {
                self.collection(['[', ']'], items, Self::value);
            }
            Value::Map(map) => {
                let mut entries: Vec<_> = map.iter().collect();
                if self.style.sort_keys {
                    entries.sort_by(|(left, _), (right, _)| left.key_order(right));
                }
                self.collection(['{', '}'], &entries, |writer, (key, value)| {
                    writer.entry(key, value);
                });
            }
        }
    }

    fn entry(&mut self, key: &Value, value: &Value) {
        match key.as_str() {
            Some(text) => self.string(text),
            None => self.string(&key.to_json(&JsonStyle::default())),
        }
        self.out.push_str(self.style.separators.as_ref().map_or(": ", |(_, colon)| colon));
        self.value(value);
    }

    fn collection<T>(&mut self, brackets: [char; 2], items: &[T], write: impl Fn(&mut Self, &T)) {
        let comma = match (&self.style.separators, &self.style.indent) {
            (Some((comma, _)), _) => comma,
            (None, Some(_)) => ",",
            (None, None) => ", ",
        };
        self.out.push(brackets[0]);
        self.depth += 1;
        for (index, item) in items.iter().enumerate() {
            if self.out.len() > self.limit {
                break;
            }
            if index > 0 {
                self.out.push_str(comma);
            }
            self.new_line();
            write(self, item);
        }
        self.depth -= 1;
        if !items.is_empty() {
            self.new_line();
        }
        self.out.push(brackets[1]);
    }

    fn new_line(&mut self) {
        if let Some(indent) = &self.style.indent {
            self.out.push('\n');
            let room = self.limit.saturating_sub(self.out.len()) / indent.len().max(1);
            self.out.extend(std::iter::repeat_n(
                indent.as_str(),
                self.depth.min(room.saturating_add(1)),
            ));
        }
    }

    fn string(&mut self, text: &str) {
        self.out.push('"');
        for character in text.chars() {
            match character {
                _ if self.out.len() > self.limit => break,
                '"' | '\\' => self.out.extend(['\\', character]),
                '\n' => self.out.push_str("\\n"),
                '\r' => self.out.push_str("\\r"),
                '\t' => self.out.push_str("\\t"),
                '\x08' => self.out.push_str("\\b"),
                '\x0c' => self.out.push_str("\\f"),
                _ if self.style.ensure_ascii && bytes::is_stray(character) => {
                    let _ = write!(self.out, "\\u{:04x}", bytes::code(character));
                }
                _ if character < ' ' || (character > '~' && self.style.ensure_ascii) => {
                    for unit in character.encode_utf16(&mut [0; 2]) {
                        let _ = write!(self.out, "\\u{unit:04x}");
                    }
                }
                _ => self.out.push(character),
            }
        }
        self.out.push('"');
    }
}
