//! YAML as the JSON that it stands for, which is how Kubernetes reads its files.

use std::collections::HashMap;

use serde_json::{Map, Value as Json};

use super::events::{Event, Parser};
use super::scalar;
use crate::value::Value;

const DEEPEST: usize = 100;
/// Each alias is a copy, so a small file could otherwise fill the memory.
const MOST_VALUES: usize = 1_000_000;

/// The error names the line and the cause.
pub fn documents_as_json(text: &str) -> Result<Vec<Json>, String> {
    let mut reader =
        Reader { parser: Parser::new(text), anchors: HashMap::new(), values: 0, line: 1 };
    reader.documents().map_err(|cause| format!("line {}: {cause}", reader.line))
}

struct Reader<'input> {
    parser: Parser<'input>,
    /// Each with the number of values in it.
    anchors: HashMap<String, (Json, usize)>,
    values: usize,
    line: u32,
}

impl Reader<'_> {
    fn documents(&mut self) -> Result<Vec<Json>, String> {
        let mut documents = Vec::new();
        loop {
            match self.next_event()? {
                Event::StreamEnd => return Ok(documents),
                Event::DocumentStart => documents.extend(self.value(0)?),
                _ => {}
            }
        }
    }

    fn next_event(&mut self) -> Result<Event, String> {
        match self.parser.next_event() {
            Ok((event, mark)) => {
                self.line = mark.line;
                Ok(event)
            }
            Err(problem) => {
                self.line = problem.mark.line;
                Err(problem.description)
            }
        }
    }

    /// Nothing at the end of a collection.
    fn value(&mut self, depth: usize) -> Result<Option<Json>, String> {
        if depth > DEEPEST || self.values > MOST_VALUES {
            return Err("the document is too large or too deep".into());
        }
        let values_before = self.values;
        self.values += 1;
        let (anchor, value) = match self.next_event()? {
            Event::Scalar { properties, text, plain } => {
                (properties.anchor, if plain { typed(text) } else { text.into() })
            }
            Event::SequenceStart(properties) => (properties.anchor, self.sequence(depth + 1)?),
            Event::MappingStart(properties) => (properties.anchor, self.mapping(depth + 1)?),
            Event::Alias(name) => {
                let (value, size) = self.anchors.get(&name).ok_or("an alias names no anchor")?;
                self.values += size;
                (None, value.clone())
            }
            _ => return Ok(None),
        };
        if let Some(name) = anchor {
            self.anchors.insert(name, (value.clone(), self.values - values_before));
        }
        Ok(Some(value))
    }

    fn sequence(&mut self, depth: usize) -> Result<Json, String> {
        let mut items = Vec::new();
        while let Some(item) = self.value(depth)? {
            items.push(item);
        }
        Ok(items.into())
    }

    fn mapping(&mut self, depth: usize) -> Result<Json, String> {
        let mut fields = Map::new();
        while let Some(key) = self.value(depth)? {
            let value = self.value(depth)?.unwrap_or_default();
            match key {
                Json::String(key) if key == "<<" => merge(&mut fields, value),
                Json::String(key) => _ = fields.insert(key, value),
                key => _ = fields.insert(key.to_string(), value),
            }
        }
        Ok(fields.into())
    }
}

fn merge(fields: &mut Map<String, Json>, source: Json) {
    match source {
        Json::Array(sources) => sources.into_iter().for_each(|source| merge(fields, source)),
        Json::Object(source) => {
            for (key, value) in source {
                fields.entry(key).or_insert(value);
            }
        }
        _ => {}
    }
}

fn typed(text: String) -> Json {
    // Unlike PyYAML, Go's reader has no numbers in base 60.
    if text.contains(':') {
        return text.into();
    }
    match scalar::resolve(&text) {
        Some(Value::Null) => Json::Null,
        Some(Value::Bool(truth)) => truth.into(),
        Some(Value::Int(number)) => i64::try_from(number).map_or(text.into(), Json::from),
        Some(Value::Float(number)) => number.into(),
        _ => text.into(),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn every_style_gives_the_same_json() {
        let expected = json!({"a": {"mode": 420, "on": true, "port": "1", "text": "x #y"}});
        for text in [
            "a:\r\n  mode: 0644 # c\r\n  'on': yes\r\n  port: \"1\"\r\n  text: 'x #y'",
            r#"{"a": {"mode": 420, "on": true, "port": "1", "text": "x #y"}}"#,
            "a: {<<: [{mode: 420}, {mode: 1, 'on': true}], port: !!str 1, text: \"x #y\"}",
        ] {
            assert_eq!(documents_as_json(text).unwrap(), std::slice::from_ref(&expected), "{text}");
        }
        let two = documents_as_json("[&a 12:30, *a]\n---\n~\n").unwrap();
        assert_eq!(two, [json!(["12:30", "12:30"]), Json::Null]);
    }

    #[test]
    fn a_bad_document_is_refused_with_its_line() {
        let doubling = (1..40).map(|n| format!("- &a{n} [*a{0}, *a{0}]\n", n - 1));
        for (text, expected) in [
            ("a: 1\nb: *c".to_owned(), "line 2: an alias names no anchor"),
            ("a: 1\n b: 2".to_owned(), "line 2: mapping values are not allowed"),
            ("[".repeat(200) + &"]".repeat(200), "too large or too deep"),
            (format!("- &a0 x\n{}", doubling.collect::<String>()), "too large or too deep"),
        ] {
            let error = documents_as_json(&text).unwrap_err();
            assert!(error.contains(expected), "{error}");
        }
    }
}
