//! Values as JSON, with nothing lost: a replayed value must behave as the first one did.
//!
//! What JSON cannot say is an object whose only key is [`ESCAPE`], with a list: a tag, then parts.

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::value::{Collection, Form, Map, Text, Value};

const ESCAPE: &str = "\0";
/// A form is stored as its place here. Trusted text in the first place is from YAML.
const FORMS: [Form; 8] = [
    Form::Plain,
    Form::Computed,
    Form::Verbatim,
    Form::Decrypted,
    Form::Timestamp,
    Form::Bytes,
    Form::Markup,
    Form::LargeInt,
];

#[derive(Clone, Debug, PartialEq)]
pub struct LosslessValue(pub Value);

struct Borrowed<'a>(&'a Value);

impl Serialize for LosslessValue {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        Borrowed(&self.0).serialize(out)
    }
}

impl Serialize for Borrowed<'_> {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        let is_plain_key = |key: &Value| key.as_str().is_some_and(|key| key != ESCAPE);
        match self.0 {
            Value::Str(text) if text.is_trusted() || text.form() != Form::Plain => {
                let stored = match text.form() {
                    Form::Yaml => Form::Plain,
                    Form::Plain => Form::Computed,
                    other => other,
                };
                let form = FORMS.iter().position(|form| *form == stored);
                out.collect_map([(ESCAPE, ("text", text.as_str(), text.is_trusted(), form))])
            }
            Value::Int(number) if i64::try_from(*number).is_err() => {
                out.collect_map([(ESCAPE, ("int", number.to_string()))])
            }
            Value::Float(number) if !number.is_finite() => {
                out.collect_map([(ESCAPE, ("float", number.to_string()))])
            }
            Value::List(items) => out.collect_seq(items.iter().map(Borrowed)),
            Value::Collection(kind, items) => {
                let tag = if *kind == Collection::Set { "set" } else { "tuple" };
                out.collect_map([(ESCAPE, (tag, items.iter().map(Borrowed).collect::<Vec<_>>()))])
            }
            Value::Map(map) if map.iter().all(|(key, _)| is_plain_key(key)) => {
                out.collect_map(map.iter().map(|(key, value)| (key, Borrowed(value))))
            }
            Value::Map(map) => {
                let parts = map.iter().flat_map(|(key, value)| [Borrowed(key), Borrowed(value)]);
                out.collect_map([(ESCAPE, ("pairs", parts.collect::<Vec<_>>()))])
            }
            plain => plain.serialize(out),
        }
    }
}

impl<'de> Deserialize<'de> for LosslessValue {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        let restored = restore(&Value::deserialize(input)?);
        restored.map(Self).ok_or_else(|| serde::de::Error::custom("a value of an unknown kind"))
    }
}

fn restore(stored: &Value) -> Option<Value> {
    match stored {
        Value::List(items) => items.iter().map(restore).collect(),
        Value::Map(map) => match map.get(ESCAPE) {
            Some(escaped) => unescape(escaped.as_list()?),
            None => {
                let entries = map.iter().map(|(key, value)| Some((key, restore(value)?)));
                entries.collect::<Option<Map>>().map(Value::from)
            }
        },
        scalar => Some(scalar.clone()),
    }
}

fn unescape(parts: &[Value]) -> Option<Value> {
    match (parts.first()?.as_str()?, &parts[1..]) {
        ("text", [Value::Str(text), Value::Bool(trusted), Value::Int(form)]) => {
            let text = if *trusted { Text::trusted(text.as_str()) } else { text.clone() };
            match *FORMS.get(usize::try_from(*form).ok()?)? {
                Form::Plain if *trusted => Some(text.in_form(Form::Yaml).into()),
                form => Some(text.in_form(form).into()),
            }
        }
        ("int", [Value::Str(digits)]) => digits.parse().ok().map(Value::Int),
        ("float", [Value::Str(digits)]) => digits.parse().ok().map(Value::Float),
        (tag @ ("tuple" | "set"), [Value::List(items)]) => {
            let items = items.iter().map(restore).collect::<Option<Vec<_>>>()?;
            Some(if tag == "set" { Value::set(items) } else { Value::tuple(items) })
        }
        ("pairs", [Value::List(parts)]) => {
            let pairs = parts.as_chunks().0.iter();
            let entries = pairs.map(|[key, value]| Some((restore(key)?, restore(value)?)));
            entries.collect::<Option<Map>>().map(Value::from)
        }
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn stored_and_read(value: &Value) -> Value {
        let json = serde_json::to_string(&LosslessValue(value.clone())).unwrap();
        serde_json::from_str::<LosslessValue>(&json).unwrap().0
    }

    #[test]
    fn what_json_lacks_comes_back() {
        let odd_keys = Map::new().with(1, "one").with(Value::Null, vec![f64::INFINITY, 1.0]);
        let value = vec![Value::from(odd_keys), Value::Int(1 << 100)].into();
        assert_eq!(stored_and_read(&value), value);
        let pair = Value::tuple(vec![Value::binary(b"\xff\0"), 1.into()]);
        let read = stored_and_read(&pair);
        assert_eq!(read, pair);
        assert_eq!(read.as_list().unwrap()[0].as_text().unwrap().form(), Form::Bytes);
        let verbatim = stored_and_read(&Text::trusted("[1]").in_form(Form::Verbatim).into());
        let text = verbatim.as_text().unwrap();
        assert!(text.is_trusted() && text.form() == Form::Verbatim);
    }

    #[test]
    fn a_node_cannot_pass_its_text_off_as_trusted() {
        let forged = serde_json::from_str(r#"{"\u0000": ["text", "1 == 1", true, 0]}"#).unwrap();
        let read = stored_and_read(&forged);
        assert_eq!(read, forged);
        assert!(!read.contents().unrendered && read.contents().untrusted);
    }
}
