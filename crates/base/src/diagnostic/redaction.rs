//! What this process has read from vaults, so that messages and stored output can leave it out.
//!
//! Values carry no mark through templates, modules and nodes, so their text is searched for instead.
//! A message may also quote a mere part of a value; [`is_vault`] tells which messages those can be.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::sync::atomic::{AtomicBool, Ordering};

use parking_lot::RwLock;

use crate::sys::without_passwords;
use crate::value::{JsonStyle, Repr, Value};

pub const MASK: &str = "********";

/// In bytes. A shorter value is found everywhere, and the stars would give it away.
const SHORTEST: usize = 4;
/// A value shorter than this is masked only where it is a whole word.
const SHORTEST_WITHIN_A_WORD: usize = 8;
const NO_SECRETS: [&str; 3] = ["true", "false", "null"];
/// Of a larger vault, such as a database's dump, only this much is remembered.
const MOST_REMEMBERED: usize = 1 << 20;

static KNOWN: LazyLock<RwLock<Known>> = LazyLock::new(RwLock::default);
/// Spares a run without vaults the lock.
static ANY_IS_KNOWN: AtomicBool = AtomicBool::new(false);
static FILES: LazyLock<RwLock<HashSet<PathBuf>>> = LazyLock::new(RwLock::default);

#[derive(Default)]
struct Known {
    texts: HashSet<Box<[u8]>>,
    /// Of the texts, by their first bytes.
    lengths: HashMap<[u8; SHORTEST], BTreeSet<usize>>,
}

impl Known {
    fn add(&mut self, text: &str) {
        let bytes = text.trim().as_bytes();
        let is_keyword = NO_SECRETS.iter().any(|word| bytes.eq_ignore_ascii_case(word.as_bytes()));
        if let Some(start) = bytes.first_chunk().filter(|_| !is_keyword) {
            self.lengths.entry(*start).or_default().insert(bytes.len());
            self.texts.insert(bytes.into());
        }
    }

    /// Each line, also as messages and JSON quote it.
    fn add_lines(&mut self, text: &str) {
        for line in text.lines().map(str::trim) {
            self.add(line);
            if line.contains(|it: char| !matches!(it, ' '..='~') || "\\\"'".contains(it)) {
                let line = Value::from(line);
                let json =
                    |ensure_ascii| line.to_json(&JsonStyle { ensure_ascii, ..Default::default() });
                for quoted in [json(true), json(false), Repr(&line).to_string()] {
                    self.add(&quoted[1..quoted.len() - 1]);
                }
            }
        }
    }

    /// The format is unknown, so whatever follows `:` or `=` may be a value.
    fn add_plaintext(&mut self, text: &str) {
        self.add_lines(text);
        for line in text.lines() {
            for part in line.split_whitespace().chain([line]) {
                if let Some((_, value)) = part.split_once([':', '=']) {
                    self.add_lines(value.trim().trim_matches(['"', '\'', ',']));
                }
            }
        }
    }

    fn add_value(&mut self, value: &Value) {
        match value {
            Value::List(items) => items.iter().for_each(|item| self.add_value(item)),
            Value::Map(map) => map.iter().for_each(|(_, item)| self.add_value(item)),
            Value::Null | Value::Bool(_) | Value::Vault(_) => {}
            scalar => self.add_lines(&scalar.to_string()),
        }
    }

    /// Where the longest known text that begins at `start` ends.
    fn end_of_match(&self, text: &[u8], start: usize) -> Option<usize> {
        let is_in_word = |byte: Option<&u8>| byte.is_some_and(u8::is_ascii_alphanumeric);
        let lengths = self.lengths.get(text[start..].first_chunk()?)?;
        lengths.iter().rev().map(|length| start + length).find(|&end| {
            let is_whole_word = !is_in_word(text[..start].last()) && !is_in_word(text.get(end));
            (end - start >= SHORTEST_WITHIN_A_WORD || is_whole_word)
                && text.get(start..end).is_some_and(|found| self.texts.contains(found))
        })
    }

    fn masked(&self, text: &str) -> String {
        let (mut shown, mut hidden_to) = (String::new(), 0);
        for (start, character) in text.char_indices() {
            // Matches may overlap, so the search goes on inside one.
            match self.end_of_match(text.as_bytes(), start) {
                Some(end) if start < hidden_to => hidden_to = hidden_to.max(end),
                Some(end) => {
                    shown += MASK;
                    hidden_to = end;
                }
                None if start < hidden_to => {}
                None => shown.push(character),
            }
        }
        shown
    }
}

fn remember(add: impl FnOnce(&mut Known)) {
    add(&mut KNOWN.write());
    ANY_IS_KNOWN.store(true, Ordering::Release);
}

/// Notes what a vault held. Only text can reach a message.
pub fn remember_plaintext(plaintext: &[u8]) {
    let text = crate::value::bytes::to_text(&plaintext[..plaintext.len().min(MOST_REMEMBERED)]);
    remember(|known| known.add_plaintext(&text));
}

/// Notes the values that a vault's text was read as, or an encoding of one.
pub fn remember_value(value: &Value) {
    remember(|known| known.add_value(value));
}

pub fn remember_file(path: &Path) {
    FILES.write().insert(path.to_owned());
}

/// Whether the file was decrypted when it was read.
pub fn is_vault(path: &Path) -> bool {
    FILES.read().contains(path)
}

/// Whether anything from a vault stands in the text.
pub fn is_in(text: &str) -> bool {
    if !ANY_IS_KNOWN.load(Ordering::Acquire) {
        return false;
    }
    let known = KNOWN.read();
    (0..text.len()).any(|start| known.end_of_match(text.as_bytes(), start).is_some())
}

/// The text with stars for what came from a vault, and for the passwords of URLs.
pub fn masked(text: &str) -> String {
    if is_in(text) {
        without_passwords(&KNOWN.read().masked(text))
    } else {
        without_passwords(text)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values_are_masked_however_they_were_written_or_are_quoted() {
        let mut known = Known::default();
        known.add_plaintext(
            "web1 pin=4711 a=no\r\n  \"key\": \"long sécret\",\nback\\slash'd\nsécret overlaps",
        );
        for (text, shown) in [
            ("pin 4711, not 47110 or no", "pin ********, not 47110 or no"),
            ("xlong sécrety", "x********y"),
            (r#"["back\\slash'd", "long s\u00e9cret"]"#, r#"["********", "********"]"#),
            ("a long sécret overlaps!", "a ********!"),
            ("web1 key", "web1 key"),
        ] {
            assert_eq!(known.masked(text), shown);
        }
    }
}
