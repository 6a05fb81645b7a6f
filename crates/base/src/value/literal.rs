//! Python's literals, as `ast.literal_eval` reads them.

use super::{Collection, Map, Value, bytes, parse_float, parse_int};

/// Python's own parser gives up on brackets much deeper than this.
const DEPTH_LIMIT: usize = 100;

impl Value {
    /// `None` if the text is not a literal. Tuples and sets become lists; no text is trusted.
    pub fn from_literal(text: &str) -> Option<Self> {
        Self::from_exact_literal(text).map(Self::with_lists)
    }

    /// The same, with its tuples and sets.
    pub fn from_exact_literal(text: &str) -> Option<Self> {
        Reader { rest: text, depth: 0, json_words: false }.whole()
    }

    /// The same, with JSON's `true`, `false` and `null` too.
    pub fn from_literal_or_json(text: &str) -> Option<Self> {
        Reader { rest: text, depth: 0, json_words: true }.whole()
    }
}

struct Reader<'a> {
    rest: &'a str,
    depth: usize,
    json_words: bool,
}

impl Reader<'_> {
    fn whole(mut self) -> Option<Value> {
        let mut items = vec![self.value()?];
        let mut is_tuple = false;
        while self.eat(',') {
            is_tuple = true;
            match self.value() {
                Some(item) => items.push(item),
                None => break,
            }
        }
        self.depth = 1;
        self.skip_space();
        let whole = if is_tuple { Some(Value::tuple(items)) } else { items.pop() };
        whole.filter(|_| self.rest.is_empty())
    }

    /// Lines may break only inside brackets.
    fn skip_space(&mut self) {
        loop {
            let breaks = self.depth > 0;
            self.rest = self.rest.trim_start_matches(|character| {
                matches!(character, ' ' | '\t' | '\x0c') || breaks && "\r\n".contains(character)
            });
            if !self.rest.starts_with('#') {
                return;
            }
            self.rest = self.rest.trim_start_matches(|character| character != '\n');
        }
    }

    fn eat(&mut self, mark: char) -> bool {
        self.skip_space();
        self.rest.strip_prefix(mark).map(|rest| self.rest = rest).is_some()
    }

    /// Leaves the place as it was if there is no value here.
    fn value(&mut self) -> Option<Value> {
        let (rest, depth) = (self.rest, self.depth);
        let value = (depth < DEPTH_LIMIT).then(|| self.any_value()).flatten();
        if value.is_none() {
            (self.rest, self.depth) = (rest, depth);
        }
        value
    }

    fn any_value(&mut self) -> Option<Value> {
        if self.eat('[') {
            let mut items = Vec::new();
            self.sequence(']', |reader| reader.value().map(|item| items.push(item)))?;
            Some(items.into())
        } else if self.eat('(') {
            let mut items = Vec::new();
            let comma = self.sequence(')', |reader| reader.value().map(|item| items.push(item)))?;
            if comma || items.is_empty() { Some(Value::tuple(items)) } else { items.pop() }
        } else if self.eat('{') {
            self.mapping()
        } else if let Some(rest) = self.rest.strip_prefix("set()") {
            self.rest = rest;
            Some(Value::set(Vec::new()))
        } else if self.rest.starts_with(['b', 'B']) {
            let content = self.string()?.chars().map(u8::try_from).collect::<Result<Vec<_>, _>>();
            content.ok().map(Value::binary)
        } else if let Some(mut text) = self.string() {
            while let Some(more) = self.string() {
                text += &more;
            }
            Some(text.into())
        } else {
            self.word()
        }
    }

    /// Reads items up to `close`, and says whether there was any comma.
    fn sequence(
        &mut self,
        close: char,
        mut item: impl FnMut(&mut Self) -> Option<()>,
    ) -> Option<bool> {
        self.depth += 1;
        let mut comma = false;
        while !self.eat(close) {
            item(self)?;
            if !self.eat(',') {
                self.eat(close).then_some(())?;
                break;
            }
            comma = true;
        }
        self.depth -= 1;
        Some(comma)
    }

    /// Or a set, as in `{1, 2}`.
    fn mapping(&mut self) -> Option<Value> {
        let (mut map, mut members) = (Map::new(), indexmap::IndexSet::new());
        self.sequence('}', |reader| {
            let key = reader.value().filter(is_hashable)?;
            if reader.eat(':') {
                map.insert(key, reader.value()?);
            } else {
                members.insert(key);
            }
            Some(())
        })?;
        match (map.len(), members.len()) {
            (_, 0) => Some(map.into()),
            (0, _) => Some(Value::set(Vec::from_iter(members))),
            _ => None,
        }
    }

    fn string(&mut self) -> Option<String> {
        self.skip_space();
        let raw = self.rest.starts_with(['r', 'R']);
        let quoted = self.rest.strip_prefix(['u', 'U', 'r', 'R', 'b', 'B']).unwrap_or(self.rest);
        let quote = ["'''", "\"\"\"", "'", "\""].into_iter().find(|it| quoted.starts_with(it))?;
        let body = &quoted[quote.len()..];
        let mut characters = body.char_indices();
        let end = loop {
            match characters.next()? {
                (_, '\\') => _ = characters.next(),
                (_, '\n' | '\r') if quote.len() == 1 => return None,
                (offset, _) if body[offset..].starts_with(quote) => break offset,
                _ => {}
            }
        };
        let text = if raw { body[..end].to_owned() } else { unescape(&body[..end]).ok()? };
        self.rest = &body[end + quote.len()..];
        Some(text)
    }

    fn word(&mut self) -> Option<Value> {
        let negative = self.eat('-');
        let signed = negative || self.eat('+');
        self.skip_space();
        let is_part = |character: char| character.is_alphanumeric() || "._+-".contains(character);
        let (word, rest) =
            self.rest.split_at(self.rest.find(|c| !is_part(c)).unwrap_or(self.rest.len()));
        self.rest = rest;
        let sign: i8 = if negative { -1 } else { 1 };
        match word {
            "true" | "false" | "null" if !self.json_words => None,
            "True" | "true" if !signed => Some(true.into()),
            "False" | "false" if !signed => Some(false.into()),
            "None" | "null" if !signed => Some(Value::Null),
            _ if !word.starts_with(|first: char| first.is_ascii_digit() || first == '.') => None,
            _ => match parse_int(word, 0) {
                Some(number) => Some(Value::Int(number * i128::from(sign))),
                None if word.contains(['.', 'e', 'E']) => {
                    Some(Value::Float(parse_float(word)? * f64::from(sign)))
                }
                None => Value::decimal(&format!("{}{word}", if negative { "-" } else { "" }))
                    .filter(|number| number.as_str().is_some()),
            },
        }
    }
}

fn is_hashable(value: &Value) -> bool {
    match value {
        Value::Collection(Collection::Tuple, items) => items.iter().all(is_hashable),
        _ => value.address().is_none(),
    }
}

/// The text between a Python string's quotes. An unknown escape keeps its backslash.
pub fn unescape(body: &str) -> Result<String, String> {
    let mut out = String::with_capacity(body.len());
    let mut rest = body;
    while let Some((before, after)) = rest.split_once('\\') {
        out.push_str(before);
        let letter = after.chars().next().ok_or("a string ends in a backslash")?;
        rest = &after[letter.len_utf8()..];
        let (digits, radix) = match letter {
            'x' | 'u' | 'U' => {
                let width = [2, 4, 8]["xuU".find(letter).unwrap_or_default()];
                let digits = rest.get(..width).ok_or(format!("truncated \\{letter} escape"))?;
                rest = &rest[width..];
                (digits, 16)
            }
            '0'..='7' => {
                let width = after.chars().take(3).take_while(|digit| digit.is_digit(8)).count();
                rest = &after[width..];
                (&after[..width], 8)
            }
            'N' => return Err("muster does not support \\N{name} escapes".into()),
            '\n' => continue,
            _ => {
                match control_character(letter) {
                    Some(character) => out.push(character),
                    None if matches!(letter, '\\' | '\'' | '"') => out.push(letter),
                    None => out.extend(['\\', letter]),
                }
                continue;
            }
        };
        let code = u32::from_str_radix(digits, radix).ok().and_then(bytes::from_code);
        out.push(code.ok_or(format!("invalid \\{letter} escape"))?);
    }
    Ok(out + rest)
}

/// What a backslash and this letter stand for, as `n` does for a newline.
pub fn control_character(letter: char) -> Option<char> {
    let index = "abfnrtv".find(letter)?;
    "\x07\x08\x0c\n\r\t\x0b".chars().nth(index)
}
