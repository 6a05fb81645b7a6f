//! Python's pattern syntax, respelled for fancy-regex.

use std::fmt::Write;

use super::Flags;
use crate::value::control_character;

type Result<T> = std::result::Result<T, String>;

/// Stands for `$` outside multi-line mode. A literal NUL is always written as an escape.
const DOLLAR: char = '\0';

#[derive(Debug, Default)]
pub struct Translation {
    text: String,
    pub group_count: usize,
    /// The engine only sees numbered groups, since it refuses to mix them with named ones.
    pub names: Vec<(String, usize)>,
}

impl Translation {
    pub fn has_dollar(&self) -> bool {
        self.text.contains(DOLLAR)
    }

    pub fn spelled(&self, dollar: &str) -> String {
        self.text.replace(DOLLAR, dollar)
    }
}

#[derive(Clone, Copy, Default)]
struct Mode {
    multiline: bool,
    dot_all: bool,
    verbose: bool,
    ascii: bool,
}

/// What a repetition would apply to.
#[derive(Clone, Copy, PartialEq)]
enum Last {
    Nothing,
    Atom,
    Repetition,
}

struct Translator<'a> {
    rest: &'a str,
    out: Translation,
    mode: Mode,
    enclosing: Vec<Mode>,
    last: Last,
    at_start: bool,
}

pub fn translate(source: &str, flags: Flags) -> Result<Translation> {
    let mut translator = Translator {
        rest: source,
        out: Translation::default(),
        mode: Mode { multiline: flags.multiline, dot_all: flags.dot_all, ..Mode::default() },
        enclosing: Vec::new(),
        last: Last::Nothing,
        at_start: true,
    };
    if flags.ignore_case {
        translator.out.text.push_str("(?i)");
    }
    while let Some(character) = translator.next() {
        translator.element(character)?;
    }
    if translator.enclosing.is_empty() {
        Ok(translator.out)
    } else {
        Err("missing ), unterminated subpattern".into())
    }
}

impl<'a> Translator<'a> {
    fn next(&mut self) -> Option<char> {
        let character = self.rest.chars().next()?;
        self.rest = &self.rest[character.len_utf8()..];
        Some(character)
    }

    fn eat(&mut self, prefix: &str) -> bool {
        self.rest.strip_prefix(prefix).map(|rest| self.rest = rest).is_some()
    }

    fn until(&mut self, end: char) -> Result<&'a str> {
        let (inner, rest) = self.rest.split_once(end).ok_or_else(|| format!("missing {end}"))?;
        self.rest = rest;
        Ok(inner)
    }

    fn emit(&mut self, text: &str, last: Last) {
        self.out.text.push_str(text);
        self.last = last;
        self.at_start = false;
    }

    fn element(&mut self, character: char) -> Result<()> {
        match character {
            ' ' | '\t'..='\r' if self.mode.verbose => {}
            '#' if self.mode.verbose => {
                self.rest = self.rest.split_once('\n').map_or("", |(_, rest)| rest);
            }
            '\\' => self.escape()?,
            '[' => self.class()?,
            '(' => self.group()?,
            ')' => {
                self.mode = self.enclosing.pop().ok_or("unbalanced parenthesis")?;
                self.emit(")", Last::Atom);
            }
            '|' => self.emit("|", Last::Nothing),
            '.' => self.emit(if self.mode.dot_all { "(?s:.)" } else { "." }, Last::Atom),
            '^' => self.emit(if self.mode.multiline { "(?m:^)" } else { r"\A" }, Last::Nothing),
            '$' if self.mode.multiline => self.emit("(?m:$)", Last::Nothing),
            '$' => self.emit(&DOLLAR.to_string(), Last::Nothing),
            '*' | '+' | '?' => self.repeat(&character.to_string())?,
            '{' => match self.bounds() {
                Some(bounds) => self.repeat(&bounds)?,
                None => self.emit(&literal('{'), Last::Atom),
            },
            _ => self.emit(&literal(character), Last::Atom),
        }
        Ok(())
    }

    fn bounds(&mut self) -> Option<String> {
        let (inner, rest) = self.rest.split_once('}')?;
        let (least, most) = inner.split_once(',').unwrap_or((inner, inner));
        if inner.is_empty() || !least.bytes().chain(most.bytes()).all(|byte| byte.is_ascii_digit())
        {
            return None;
        }
        self.rest = rest;
        Some(format!("{{{},{most}}}", if least.is_empty() { "0" } else { least }))
    }

    fn repeat(&mut self, operator: &str) -> Result<()> {
        match self.last {
            Last::Nothing => return Err("nothing to repeat".into()),
            Last::Repetition => return Err("multiple repeat".into()),
            Last::Atom => self.emit(operator, Last::Repetition),
        }
        if let Some(manner) = ["?", "+"].into_iter().find(|manner| self.eat(manner)) {
            self.emit(manner, Last::Repetition);
        }
        Ok(())
    }

    fn open(&mut self, text: &str) {
        self.enclosing.push(self.mode);
        self.emit(text, Last::Nothing);
    }

    fn group(&mut self) -> Result<()> {
        if !self.eat("?") {
            self.out.group_count += 1;
            self.open("(");
        } else if self.eat("P<") {
            let name = self.until('>')?;
            if name.is_empty() || self.group_number(name).is_ok() {
                return Err(format!("bad or repeated group name '{name}'"));
            }
            self.out.group_count += 1;
            self.out.names.push((name.to_owned(), self.out.group_count));
            self.open("(");
        } else if self.eat("P=") {
            let name = self.until(')')?;
            self.back_reference(name)?;
        } else if self.eat("#") {
            self.until(')')?;
        } else if self.eat("(") {
            let name = self.until(')')?;
            self.open(&format!("(?({})", self.group_number(name)?));
        } else if let Some(kind) =
            [":", "=", "!", "<=", "<!", ">"].into_iter().find(|kind| self.eat(kind))
        {
            self.open(&format!("(?{kind}"));
        } else {
            self.inline_flags()?;
        }
        Ok(())
    }

    fn inline_flags(&mut self) -> Result<()> {
        let (mut mode, mut on, mut case) = (self.mode, true, "");
        loop {
            match self.next().ok_or("missing -, : or )")? {
                'i' => case = if on { "i" } else { "-i" },
                'm' => mode.multiline = on,
                's' => mode.dot_all = on,
                'x' => mode.verbose = on,
                'a' => mode.ascii = true,
                'u' => mode.ascii = false,
                '-' if on => on = false,
                ':' => break self.open(&format!("(?{case}:")),
                ')' if !self.at_start || !on => {
                    return Err("global flags not at the start of the expression".into());
                }
                ')' if case.is_empty() => break,
                ')' => break self.out.text.push_str("(?i)"),
                other => return Err(format!("unknown extension ?{other}")),
            }
        }
        self.mode = mode;
        Ok(())
    }

    fn group_number(&self, name: &str) -> Result<usize> {
        let named = self.out.names.iter().find(|(known, _)| known == name);
        let number = named.map(|(_, number)| *number).or_else(|| name.parse().ok());
        number
            .filter(|number| (1..=self.out.group_count).contains(number))
            .ok_or_else(|| format!("invalid group reference {name}"))
    }

    fn back_reference(&mut self, name: &str) -> Result<()> {
        self.emit(&format!(r"(?:\{})", self.group_number(name)?), Last::Atom);
        Ok(())
    }

    fn escape(&mut self) -> Result<()> {
        const WORD: &str = "[0-9A-Za-z_]";
        if let Some(character) = octal_escape(&mut self.rest, false) {
            self.emit(&literal(character), Last::Atom);
            return Ok(());
        }
        let digits = self.rest.bytes().take(2).take_while(u8::is_ascii_digit).count();
        if digits > 0 {
            let (name, rest) = self.rest.split_at(digits);
            self.rest = rest;
            return self.back_reference(name);
        }
        match self.next().ok_or("bad escape (end of pattern)")? {
            'A' => self.emit(r"\A", Last::Nothing),
            'Z' | 'z' => self.emit(r"\z", Last::Nothing),
            edge @ ('b' | 'B') if self.mode.ascii => {
                let (inside, outside) = if edge == 'b' { ('!', '=') } else { ('=', '!') };
                let text =
                    format!("(?:(?<={WORD})(?{inside}{WORD})|(?<!{WORD})(?{outside}{WORD}))");
                self.emit(&text, Last::Nothing);
            }
            edge @ ('b' | 'B') => self.emit(&format!("\\{edge}"), Last::Nothing),
            other => match self.category(other) {
                Some(category) => self.emit(category, Last::Atom),
                None => {
                    let character = self.escaped_character(other)?;
                    self.emit(&literal(character), Last::Atom);
                }
            },
        }
        Ok(())
    }

    fn category(&self, letter: char) -> Option<&'static str> {
        let (unicode, ascii) = match letter {
            'd' => (r"\d", "[0-9]"),
            'D' => (r"\D", "[^0-9]"),
            's' => (r"[\s\x1c-\x1f]", r"[\x20\t-\r]"),
            'S' => (r"[^\s\x1c-\x1f]", r"[^\x20\t-\r]"),
            'w' => (r"[\p{L}\p{N}_]", "[0-9A-Za-z_]"),
            'W' => (r"[^\p{L}\p{N}_]", "[^0-9A-Za-z_]"),
            _ => return None,
        };
        Some(if self.mode.ascii { ascii } else { unicode })
    }

    fn escaped_character(&mut self, letter: char) -> Result<char> {
        let width = match letter {
            'x' => 2,
            'u' => 4,
            'U' => 8,
            _ if !letter.is_ascii_alphanumeric() => return Ok(letter),
            _ => return control_character(letter).ok_or_else(|| format!("bad escape \\{letter}")),
        };
        let code = self.rest.get(..width).and_then(|digits| u32::from_str_radix(digits, 16).ok());
        let character =
            code.and_then(char::from_u32).ok_or_else(|| format!("incomplete escape \\{letter}"))?;
        self.rest = &self.rest[width..];
        Ok(character)
    }

    fn class(&mut self) -> Result<()> {
        let mut class = String::from(if self.eat("^") { "[^" } else { "[" });
        let mut first = true;
        while first || !self.eat("]") {
            first = false;
            let low = self.class_member(&mut class)?;
            if !self.rest.starts_with("-]") && self.eat("-") {
                class.push('-');
                let high = self.class_member(&mut class)?;
                if low.is_none() || high.is_none() || low > high {
                    return Err("bad character range".into());
                }
            }
        }
        self.emit(&(class + "]"), Last::Atom);
        Ok(())
    }

    /// Appends one member, and returns it if it is a single character.
    fn class_member(&mut self, class: &mut String) -> Result<Option<char>> {
        let mut character = self.next().ok_or("unterminated character set")?;
        if character == '\\' {
            character = match octal_escape(&mut self.rest, true) {
                Some(character) => character,
                None => {
                    let letter = self.next().ok_or("bad escape (end of pattern)")?;
                    if let Some(category) = self.category(letter) {
                        class.push_str(category);
                        return Ok(None);
                    }
                    self.escaped_character(letter)?
                }
            };
        }
        class.push_str(&literal(character));
        Ok(Some(character))
    }
}

fn literal(character: char) -> String {
    let mut out = String::new();
    if character.is_ascii() && !character.is_ascii_alphanumeric() {
        let _ = write!(out, r"\x{:02x}", u32::from(character));
    } else {
        out.push(character);
    }
    out
}

/// Reads the digits of an octal escape. Where a group could be meant, that takes three digits or a
/// leading zero.
pub fn octal_escape(rest: &mut &str, always: bool) -> Option<char> {
    let length = rest.bytes().take(3).take_while(|byte| (b'0'..=b'7').contains(byte)).count();
    if !(always || length == 3 || rest.starts_with('0')) {
        return None;
    }
    let code = u8::from_str_radix(&rest[..length], 8).ok()?;
    *rest = &rest[length..];
    Some(code.into())
}
