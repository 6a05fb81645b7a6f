//! Arguments written as `name=value` words on one line.

use crate::diagnostic::{Class, Diagnostic, Result};
use crate::value::{Map, Position, Text, Value, control_character};

/// The key under which a free-form argument, as in `command: uptime`, reaches an action or module.
pub const FREE_FORM: &str = "_raw_params";

/// The words that a free-form command line gives up to its module.
const COMMAND_OPTIONS: [&str; 8] = [
    "chdir",
    "creates",
    "executable",
    "removes",
    "stdin",
    "stdin_add_newline",
    "strip_empty_ends",
    "warn",
];
const JINJA_MARKERS: [(&str, &str); 3] = [("{{", "}}"), ("{%", "%}"), ("{#", "#}")];

/// Words that assign nothing are joined under [`FREE_FORM`], with their spacing. With `free_form`,
/// so are all assignments but the command family's own options.
pub fn parse(text: &Text, position: &Position, free_form: bool) -> Result<Map> {
    let value = |part: &str| {
        if text.is_trusted() { Value::authored(part, position) } else { part.into() }
    };
    let mut arguments = Map::new();
    let mut rest: Option<String> = None;
    for word in split(text).map_err(|error| error.at(position))? {
        let decoded = decode_escapes(&word);
        let loose = match assignment(&decoded) {
            Some((name, assigned)) if !free_form || COMMAND_OPTIONS.contains(&name) => {
                arguments.insert(value(name.trim()), value(unquote(assigned.trim())));
                continue;
            }
            None if decoded.contains('=') => decoded.replace("\\=", "="),
            _ => word,
        };
        let rest = rest.get_or_insert_default();
        if !rest.is_empty() && !rest.ends_with('\n') {
            rest.push(' ');
        }
        rest.push_str(&loose);
    }
    arguments.extend(rest.map(|rest| (FREE_FORM, value(&rest))));
    Ok(arguments)
}

/// Splits at the first `=` that is neither the first character nor escaped.
fn assignment(word: &str) -> Option<(&str, &str)> {
    let (at, _) = word.match_indices('=').find(|&(at, _)| at > 0 && !word[..at].ends_with('\\'))?;
    Some((&word[..at], &word[at + 1..]))
}

/// The text inside one pair of matching quotes, or the text itself.
pub fn unquote(text: &str) -> &str {
    ['"', '\'']
        .into_iter()
        .find_map(|quote| text.strip_prefix(quote)?.strip_suffix(quote))
        .filter(|inner| !inner.ends_with('\\'))
        .unwrap_or(text)
}

/// The quote and the Jinja blocks that are open, inside which a space does not end a word.
#[derive(Default)]
struct Nesting {
    quote: Option<char>,
    blocks: [usize; JINJA_MARKERS.len()],
}

impl Nesting {
    fn is_open(&self) -> bool {
        self.quote.is_some() || self.blocks.iter().any(|&depth| depth > 0)
    }

    fn advance(&mut self, piece: &str) {
        let mut previous = ' ';
        for character in piece.chars() {
            match self.quote {
                _ if previous == '\\' => {}
                None if matches!(character, '"' | '\'') => self.quote = Some(character),
                Some(quote) if quote == character => self.quote = None,
                _ => {}
            }
            previous = character;
        }
        for (depth, (open, close)) in self.blocks.iter_mut().zip(JINJA_MARKERS) {
            *depth =
                (*depth + piece.matches(open).count()).saturating_sub(piece.matches(close).count());
        }
    }
}

/// The words of `text`. Extra spaces and line ends stay on the word before them, so that a command
/// can be put together again as it was written.
pub fn split(text: &str) -> Result<Vec<String>> {
    fn append(words: &mut Vec<String>, more: &str) {
        match words.last_mut() {
            Some(last) => last.push_str(more),
            None => words.push(more.to_owned()),
        }
    }
    let mut words = Vec::new();
    let mut nesting = Nesting::default();
    let mut lines = text.split('\n').peekable();
    while let Some(line) = lines.next() {
        let mut continued = false;
        for (index, piece) in line.split(' ').enumerate() {
            if piece == "\\" && nesting.quote.is_none() {
                continued = true;
                continue;
            }
            if piece.is_empty() || nesting.is_open() {
                if index > 0 {
                    append(&mut words, " ");
                }
                if !piece.is_empty() {
                    append(&mut words, piece);
                }
            } else {
                words.push(piece.to_owned());
            }
            nesting.advance(piece);
        }
        if lines.peek().is_some() && !continued {
            append(&mut words, "\n");
        }
    }
    if !nesting.is_open() {
        return Ok(words);
    }
    let open = nesting.quote.map_or_else(|| "Jinja block".to_owned(), |quote| format!("{quote}"));
    let message = "failed at splitting arguments, either an unbalanced jinja2 block or quotes";
    let error = Diagnostic { class: Class::Syntax, ..Diagnostic::new(message) };
    Err(error.hint(format!("a {open} is never closed")))
}

/// Python's backslash escapes, but not its octal ones. Anything else keeps its backslash.
fn decode_escapes(word: &str) -> String {
    let mut decoded = String::with_capacity(word.len());
    let mut rest = word;
    while let Some((before, after)) = rest.split_once('\\') {
        let (character, length) = escape(after).unwrap_or(('\\', 0));
        decoded.push_str(before);
        decoded.push(character);
        rest = &after[length..];
    }
    decoded + rest
}

/// The character that the text after a backslash stands for, and how many bytes that takes.
fn escape(text: &str) -> Option<(char, usize)> {
    let hexadecimal = |count: usize| {
        let digits = text.get(1..=count).filter(|it| it.bytes().all(|b| b.is_ascii_hexdigit()))?;
        Some((char::from_u32(u32::from_str_radix(digits, 16).ok()?)?, count + 1))
    };
    let character = match text.chars().next()? {
        'x' => return hexadecimal(2),
        'u' => return hexadecimal(4),
        'U' => return hexadecimal(8),
        literal @ ('\\' | '\'' | '"') => literal,
        letter => control_character(letter)?,
    };
    Some((character, 1))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::sys::fuzz;

    fn read(text: &str, free_form: bool) -> Result<Map> {
        parse(&Text::trusted(text), &Position::of_file("f").at(3, 1), free_form)
    }

    #[test]
    fn words_are_split_as_ansible_splits_them() {
        for (text, free_form, expected) in [
            ("a=1 b='x y' c=\"\" d==", false, "{'a': '1', 'b': 'x y', 'c': '', 'd': '='}"),
            (
                "a={{ b | f(c=1) }} d={% if e %}",
                false,
                "{'a': '{{ b | f(c=1) }}', 'd': '{% if e %}'}",
            ),
            (r"a='x\ny' b=\u00e9\q", false, r"{'a': 'x\ny', 'b': 'é\\q'}"),
            (r"loose a\=b =c", false, "{'_raw_params': 'loose a=b =c'}"),
            ("a=1 \\\nb=2\nc=3\n", false, "{'a': '1', 'b': '2', 'c': '3'}"),
            (
                r"x=1  echo '\n' chdir=/a",
                true,
                r#"{'chdir': '/a', '_raw_params': "x=1  echo '\\n'"}"#,
            ),
            ("if a\n  then b\nfi\n", true, r"{'_raw_params': 'if a\n  then b\nfi\n'}"),
            ("", true, "{}"),
        ] {
            assert_eq!(Value::from(read(text, free_form).unwrap()).to_string(), expected, "{text}");
        }
    }

    #[test]
    fn an_open_quote_is_refused_without_repeating_the_text() {
        let said = read("password='hunter2", false).unwrap_err().to_string();
        assert!(
            said.starts_with("f:3:1: failed at splitting") && !said.contains("hunter2"),
            "{said}"
        );
        assert!(read("a={{ b", false).is_err());
    }

    #[test]
    fn untrusted_text_gives_no_template() {
        let arguments = parse(&"a={{ b }} {{ c }}".into(), &Position::of_file("f"), false).unwrap();
        assert_eq!(arguments.len(), 2);
        assert!(
            arguments.iter().all(|(_, it)| matches!(it, Value::Str(text) if !text.is_trusted()))
        );
        assert!(matches!(read("a={{ b }}", false).unwrap().get("a"), Some(Value::Template(_))));
    }

    #[test]
    fn quoted_values_come_back_as_they_were_written() {
        for mut rng in fuzz::rounds(1000) {
            let values = [0; 3].map(|_| fuzz::text(&mut rng, "ab é=\n\t'#,", 8));
            let [a, b, c] = &values;
            let arguments = read(&format!("a=\"{a}\"  b=\"{b}\"\nc=\"{c}\""), false).unwrap();
            assert_eq!(arguments, ["a", "b", "c"].into_iter().zip(&values).collect());
        }
    }

    #[test]
    fn a_command_keeps_its_words_and_lines() {
        let shape = |text: &str| -> Vec<Vec<String>> {
            text.lines().map(|line| line.split_whitespace().map(String::from).collect()).collect()
        };
        for mut rng in fuzz::rounds(1000) {
            let command = format!("run {}", fuzz::text(&mut rng, "ab  \n|;=é", 30));
            let kept = read(&command, true).unwrap().get(FREE_FORM).unwrap().to_string();
            assert_eq!(shape(&kept), shape(&command), "{command:?}");
        }
    }

    #[test]
    fn mutated_arguments_are_read_or_refused_with_their_place() {
        let samples =
            [r#"a="b \" c" d={{ e | f('g') }} \x41\U0001F600"#, "echo a\\=b \\\n  creates=/x"];
        for mut rng in fuzz::rounds(3000) {
            if let Err(error) = read(&fuzz::mutant(&mut rng, &samples), rng.bool()) {
                assert_eq!(error.position.unwrap().line, 3);
            }
        }
    }
}
