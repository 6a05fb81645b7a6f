//! Python's literals, as `ast.literal_eval` reads them.

use indexmap::IndexSet;

use super::{Map, Value};

const MAX_DEPTH: usize = 100;

impl Value {
    /// `None` if the text is not a literal. Tuples and sets become lists; no text is trusted.
    pub fn from_literal(text: &str) -> Option<Self> {
        let mut reader = Reader { rest: text };
        let value = reader.tuple_or_value(0)?;
        reader.skip_blanks();
        reader.rest.is_empty().then_some(value)
    }
}

struct Reader<'a> {
    rest: &'a str,
}

impl Reader<'_> {
    fn skip_blanks(&mut self) {
        self.rest = self.rest.trim_ascii_start();
        while self.rest.starts_with('#') {
            self.rest = self.rest.split_once('\n').map_or("", |(_, rest)| rest.trim_ascii_start());
        }
    }

    fn take(&mut self, token: &str) -> bool {
        self.skip_blanks();
        self.rest.strip_prefix(token).map(|rest| self.rest = rest).is_some()
    }

    fn at_close(&mut self) -> bool {
        self.skip_blanks();
        self.rest.is_empty() || self.rest.starts_with([')', ']', '}'])
    }

    fn tuple_or_value(&mut self, depth: usize) -> Option<Value> {
        let first = self.value(depth)?;
        if self.take(",") { Some(self.items(vec![first], depth)?.into()) } else { Some(first) }
    }

    /// Values and commas up to a closing bracket.
    fn items(&mut self, mut items: Vec<Value>, depth: usize) -> Option<Vec<Value>> {
        while !self.at_close() {
            items.push(self.value(depth)?);
            if !self.take(",") {
                break;
            }
        }
        Some(items)
    }

    fn value(&mut self, depth: usize) -> Option<Value> {
        let inner = (depth < MAX_DEPTH).then_some(depth + 1)?;
        let (value, close) = if self.take("[") {
            (self.items(Vec::new(), inner)?.into(), "]")
        } else if self.take("(") {
            (
                if self.at_close() {
                    Vec::<Value>::new().into()
                } else {
                    self.tuple_or_value(inner)?
                },
                ")",
            )
        } else if self.take("{") {
            (self.mapping_or_set(inner)?, "}")
        } else {
            return self.scalar();
        };
        self.take(close).then_some(value)
    }

    fn mapping_or_set(&mut self, depth: usize) -> Option<Value> {
        let (mut map, mut set) = (Map::new(), IndexSet::new());
        while !self.at_close() {
            let key =
                self.value(depth).filter(|key| !matches!(key, Value::List(_) | Value::Map(_)))?;
            if self.take(":") {
                map.insert(key, self.value(depth)?);
            } else {
                set.insert(key);
            }
            if !self.take(",") {
                break;
            }
        }
        if set.is_empty() {
            Some(map.into())
        } else {
            map.is_empty().then(|| set.into_iter().collect())
        }
    }

    fn scalar(&mut self) -> Option<Value> {
        for (word, value) in [("True", true.into()), ("False", false.into()), ("None", Value::Null)]
        {
            if self.take(word) {
                return Some(value);
            }
        }
        if self.opening().is_none() {
            return self.number();
        }
        // Strings side by side are one string.
        let mut text = String::new();
        while let Some((prefix, quote)) = self.opening() {
            let raw = self.rest[..prefix].contains(['r', 'R']);
            self.rest = &self.rest[prefix + quote.len()..];
            self.string(quote, raw, &mut text)?;
            self.skip_blanks();
        }
        Some(text.into())
    }

    /// The length of a string's prefix, and its quote.
    fn opening(&self) -> Option<(usize, &'static str)> {
        let prefix = self.rest.bytes().take(3).take_while(u8::is_ascii_alphabetic).count();
        let quote = ["'''", "\"\"\"", "'", "\""]
            .into_iter()
            .find(|it| self.rest[prefix..].starts_with(it))?;
        let known = ["", "u", "r", "b", "rb", "br"];
        known
            .iter()
            .any(|it| it.eq_ignore_ascii_case(&self.rest[..prefix]))
            .then_some((prefix, quote))
    }

    fn next_char(&mut self) -> Option<char> {
        let character = self.rest.chars().next()?;
        self.rest = &self.rest[character.len_utf8()..];
        Some(character)
    }

    fn string(&mut self, quote: &str, raw: bool, text: &mut String) -> Option<()> {
        while !self.rest.starts_with(quote) {
            match self.next_char()? {
                '\n' if quote.len() == 1 => return None,
                '\\' if raw => text.extend(['\\', self.next_char()?]),
                '\\' => self.escape(text)?,
                character => text.push(character),
            }
        }
        self.rest = &self.rest[quote.len()..];
        Some(())
    }

    fn escape(&mut self, text: &mut String) -> Option<()> {
        let octal =
            self.rest.bytes().take(3).take_while(|byte| (b'0'..=b'7').contains(byte)).count();
        let character = match if octal > 0 { '0' } else { self.next_char()? } {
            '0' => self.code_point(octal, 8)?,
            'x' => self.code_point(2, 16)?,
            'u' => self.code_point(4, 16)?,
            'U' => self.code_point(8, 16)?,
            '\n' => return Some(()),
            literal @ ('\\' | '\'' | '"') => literal,
            other => match "abfnrtv".find(other) {
                Some(index) => b"\x07\x08\x0c\n\r\t\x0b"[index].into(),
                None => {
                    text.push('\\');
                    other
                }
            },
        };
        text.push(character);
        Some(())
    }

    fn code_point(&mut self, length: usize, radix: u32) -> Option<char> {
        let (digits, rest) = self.rest.split_at_checked(length).filter(|it| !it.0.contains('+'))?;
        self.rest = rest;
        char::from_u32(u32::from_str_radix(digits, radix).ok()?)
    }

    fn number(&mut self) -> Option<Value> {
        let sign = if self.take("-") { -1 } else { 1 };
        if sign > 0 {
            self.take("+");
        }
        self.skip_blanks();
        let mut previous = ' ';
        let end = self.rest.find(|character: char| {
            let is_exponent_sign = matches!((previous, character), ('e' | 'E', '+' | '-'));
            previous = character;
            !(character.is_ascii_alphanumeric()
                || matches!(character, '.' | '_')
                || is_exponent_sign)
        });
        let (word, rest) = self.rest.split_at(end.unwrap_or(self.rest.len()));
        self.rest = rest;
        let word = word.to_ascii_lowercase();
        let (radix, digits) = match word.split_at_checked(2) {
            Some(("0x", digits)) => (16, digits.strip_prefix('_').unwrap_or(digits)),
            Some(("0o", digits)) => (8, digits.strip_prefix('_').unwrap_or(digits)),
            Some(("0b", digits)) => (2, digits.strip_prefix('_').unwrap_or(digits)),
            _ => (10, word.as_str()),
        };
        let is_digit = |character: char| character.is_digit(radix);
        let between_digits =
            |at: usize| digits[..at].ends_with(is_digit) && digits[at + 1..].starts_with(is_digit);
        if !digits.match_indices('_').all(|(at, _)| between_digits(at)) {
            return None;
        }
        let digits = digits.replace('_', "");
        if radix == 10 && digits.contains(['.', 'e']) {
            return digits.parse::<f64>().ok().map(|number| (f64::from(sign) * number).into());
        }
        let number = i128::from_str_radix(&digits, radix).ok()?;
        let has_leading_zero = radix == 10 && number != 0 && digits.starts_with('0');
        (!has_leading_zero).then(|| (i128::from(sign) * number).into())
    }
}
