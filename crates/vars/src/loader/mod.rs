//! Reads the user's files: decrypts vaults, evens out how editors save text, parses once.

pub mod key_value;
mod layer;

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use parking_lot::Mutex;

pub use layer::{Definition, Layer, merged};

use crate::diagnostic::{Diagnostic, Result, redaction};
use crate::sys::error_text;
use crate::value::bytes::{has_strays, is_stray, to_text};
use crate::value::{Position, Value};
use crate::vault::{self, Secrets};
use crate::yaml::{self, DuplicateKeys, Node};

const MAX_FILE_MIB: u64 = 256;

#[derive(Default)]
pub struct Loader {
    secrets: Secrets,
    duplicate_keys: DuplicateKeys,
    /// Each document with the bytes that it came from. Timestamps are too coarse to tell whether
    /// a task has just rewritten a file.
    documents: Mutex<HashMap<PathBuf, (Vec<u8>, Node)>>,
}

impl Loader {
    pub fn new(secrets: Secrets) -> Self {
        Self { secrets, ..Self::default() }
    }

    #[must_use]
    pub fn with_duplicate_keys(self, duplicate_keys: DuplicateKeys) -> Self {
        Self { duplicate_keys, ..self }
    }

    pub fn secrets(&self) -> &Secrets {
        &self.secrets
    }

    /// The file's exact bytes, decrypted if it is a vault.
    pub fn bytes(&self, path: &Path) -> Result<Vec<u8>> {
        self.decrypted(read(path)?, path)
    }

    /// The file as text, with no byte order mark and with `\n` line ends.
    pub fn text(&self, path: &Path) -> Result<String> {
        decode(&self.bytes(path)?, path)
    }

    /// As [`Loader::text`], for a format whose reader calls [`require_utf8`] on all but comments.
    pub fn commented_text(&self, path: &Path) -> Result<String> {
        decode_commented(&self.bytes(path)?, path)
    }

    /// The file as one YAML or JSON document. A file that has not changed is parsed once.
    pub fn yaml(&self, path: &Path) -> Result<Node> {
        self.yaml_from(read(path)?, path)
    }

    /// As [`Loader::yaml`], for bytes that were already read from `path`, which may be a pipe.
    pub fn yaml_from(&self, stored: Vec<u8>, path: &Path) -> Result<Node> {
        if let Some((bytes, document)) = self.documents.lock().get(path)
            && *bytes == stored
        {
            return Ok(document.clone());
        }
        let text = decode(&self.decrypted(stored.clone(), path)?, path)?;
        let document = yaml::parse_with(&text, path, self.duplicate_keys)?;
        if vault::is_encrypted(&stored) {
            redaction::remember_value(&document.to_value());
        }
        self.documents.lock().insert(path.to_owned(), (stored, document.clone()));
        Ok(document)
    }

    /// Where a part of the variable that is defined at `definition` is written. Outside a YAML file,
    /// that is the definition itself.
    pub fn place_within(&self, definition: &Position, path: &[Value]) -> Position {
        let documents = self.documents.lock();
        let document = documents.get(&*definition.file);
        let place = document.and_then(|(_, node)| node.value_of_key_at(definition)?.place_of(path));
        place.unwrap_or(definition).clone()
    }

    fn decrypted(&self, stored: Vec<u8>, path: &Path) -> Result<Vec<u8>> {
        if !vault::is_encrypted(&stored) {
            return Ok(stored);
        }
        let plaintext = self.secrets.decrypt(&stored);
        plaintext
            .inspect(|_| redaction::remember_file(path))
            .map_err(|error| error.at(&Position::of_file(path)))
    }
}

/// The file's bytes as they are stored.
pub fn read(path: &Path) -> Result<Vec<u8>> {
    let limit = MAX_FILE_MIB << 20;
    let read_all = || -> io::Result<Vec<u8>> {
        let file = File::open(path)?;
        let mut bytes = Vec::new();
        let size = file.metadata()?.len();
        if size > limit || file.take(limit + 1).read_to_end(&mut bytes)? as u64 > limit {
            return Err(io::Error::other(format!("it is larger than {MAX_FILE_MIB} MiB")));
        }
        Ok(bytes)
    };
    read_all().map_err(|error| cannot("read", path, &error))
}

/// A failed operation on a file, without the error's number.
pub fn cannot(verb: &str, path: &Path, error: &io::Error) -> Diagnostic {
    Diagnostic::new(format!("cannot {verb} {}: {}", path.display(), error_text(error)))
}

pub fn read_text(path: &Path) -> Result<String> {
    decode(&read(path)?, path)
}

/// UTF-8, or UTF-16 with a byte order mark, as text with `\n` line ends.
pub fn decode(bytes: &[u8], path: &Path) -> Result<String> {
    let text = decode_commented(bytes, path)?;
    match text.find(is_stray) {
        Some(offset) => Err(not_utf8_after(&text[..offset], path)),
        None => Ok(text),
    }
}

/// As [`decode`], but bytes that are not UTF-8 stay, as strays.
pub fn decode_commented(bytes: &[u8], path: &Path) -> Result<String> {
    let utf16 = |rest: &[u8], unit: fn([u8; 2]) -> u16| {
        let (pairs, odd) = rest.as_chunks();
        let units: Vec<u16> = pairs.iter().copied().map(unit).collect();
        String::from_utf16(&units)
            .ok()
            .filter(|_| odd.is_empty())
            .ok_or_else(|| not_utf8_after("", path))
    };
    let text = match bytes {
        [0xff, 0xfe, rest @ ..] => utf16(rest, u16::from_le_bytes)?,
        [0xfe, 0xff, rest @ ..] => utf16(rest, u16::from_be_bytes)?,
        [0xef, 0xbb, 0xbf, rest @ ..] | rest => to_text(rest),
    };
    if let Some(offset) = text.find('\0') {
        return Err(not_utf8_after(&text[..offset], path));
    }
    Ok(if text.contains('\r') { text.replace("\r\n", "\n").replace('\r', "\n") } else { text })
}

/// Refuses a piece of a file that holds bytes which are not UTF-8.
pub fn require_utf8(text: &str, position: &Position) -> Result<()> {
    if has_strays(text) { Err(not_utf8(position)) } else { Ok(()) }
}

fn not_utf8_after(before: &str, path: &Path) -> Diagnostic {
    not_utf8(&Position::of_file(path).at(before.matches('\n').count() as u32 + 1, 0))
}

fn not_utf8(position: &Position) -> Diagnostic {
    Diagnostic::syntax("this is not UTF-8 text", position).hint("save the file as UTF-8")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_reads_the_same_however_it_was_saved() {
        let utf16 =
            |unit: fn(u16) -> [u8; 2]| "\u{feff}é\r\nb".encode_utf16().flat_map(unit).collect();
        let saved: [Vec<u8>; 4] = [
            "\u{feff}é\r\nb".into(),
            "é\rb".into(),
            utf16(u16::to_le_bytes),
            utf16(u16::to_be_bytes),
        ];
        for bytes in saved {
            assert_eq!(decode(&bytes, Path::new("f")).unwrap(), "é\nb");
        }
        let latin_1 = decode(b"a\ncaf\xe9", Path::new("f")).unwrap_err();
        assert_eq!(latin_1.to_string(), "f:2: this is not UTF-8 text (save the file as UTF-8)");
    }

    #[test]
    fn a_file_that_was_rewritten_is_parsed_again() {
        let (file, loader) = (tempfile::NamedTempFile::new().unwrap(), Loader::default());
        for number in [1, 2] {
            std::fs::write(&file, number.to_string()).unwrap();
            assert_eq!(loader.yaml(file.path()).unwrap().to_value(), number.into());
        }
    }

    #[test]
    fn a_huge_file_is_refused() {
        let file = tempfile::NamedTempFile::new().unwrap();
        file.as_file().set_len((MAX_FILE_MIB << 20) + 1).unwrap();
        assert!(read(file.path()).unwrap_err().message.ends_with("larger than 256 MiB"));
    }
}
