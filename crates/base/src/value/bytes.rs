//! Any bytes as text, and back.
//!
//! Python carries a byte that is not UTF-8 as a lone surrogate, which a `str` cannot hold. Here such
//! a *stray* byte is one of the last 128 private-use characters. So it passes through values, JSON,
//! the wire and the journal as any text does, and whatever writes text out calls [`from_text`].

use std::borrow::Cow;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStringExt;
use std::sync::LazyLock;

use regex::{Captures, Regex};

const STRAYS: u32 = 0x10_FF00;
/// What the UTF-8 of every stray starts with, and hardly any other text holds.
const LEAD: u8 = 0xF4;
/// Python's surrogate for a stray byte is this plus the byte.
const SURROGATES: u32 = 0xDC00;

/// The byte that this character stands for, if it is a stray.
pub fn stray(character: char) -> Option<u8> {
    (u32::from(character) >= STRAYS + 0x80).then_some(character as u8)
}

pub fn is_stray(character: char) -> bool {
    stray(character).is_some()
}

pub fn has_strays(text: &str) -> bool {
    text.as_bytes().contains(&LEAD) && text.contains(is_stray)
}

/// An ASCII byte as itself, and any other as a stray.
pub fn character(byte: u8) -> char {
    let code = if byte.is_ascii() { byte.into() } else { STRAYS + u32::from(byte) };
    char::from_u32(code).unwrap_or_default()
}

/// Python's `chr()`, for which a surrogate may be a stray byte.
pub fn from_code(code: u32) -> Option<char> {
    match code.checked_sub(SURROGATES) {
        Some(byte @ 0x80..=0xFF) => Some(character(byte as u8)),
        _ => char::from_u32(code),
    }
}

/// Python's `ord()`.
pub fn code(character: char) -> u32 {
    stray(character).map_or(character.into(), |byte| SURROGATES + u32::from(byte))
}

pub fn to_text(bytes: impl Into<Vec<u8>>) -> String {
    let bytes = match String::from_utf8(bytes.into()) {
        Ok(text) if !has_strays(&text) => return text,
        Ok(text) => text.into_bytes(),
        Err(error) => error.into_bytes(),
    };
    let mut text = String::with_capacity(bytes.len());
    for chunk in bytes.utf8_chunks() {
        for valid in chunk.valid().chars() {
            // One that only looks like a stray must come back as its own four bytes.
            if is_stray(valid) {
                text.extend(valid.encode_utf8(&mut [0; 4]).bytes().map(character));
            } else {
                text.push(valid);
            }
        }
        text.extend(chunk.invalid().iter().copied().map(character));
    }
    text
}

pub fn from_text(text: &str) -> Cow<'_, [u8]> {
    if !has_strays(text) {
        return text.as_bytes().into();
    }
    let mut bytes = Vec::with_capacity(text.len());
    for character in text.chars() {
        match stray(character) {
            Some(byte) => bytes.push(byte),
            None => bytes.extend(character.encode_utf8(&mut [0; 4]).bytes()),
        }
    }
    bytes.into()
}

/// Content for a file or a pipe. Text gives back its stray bytes, so no writer can forget them.
pub trait IntoBytes {
    fn into_bytes(self) -> Vec<u8>;
}

impl IntoBytes for &str {
    fn into_bytes(self) -> Vec<u8> {
        from_text(self).into()
    }
}

impl IntoBytes for String {
    fn into_bytes(self) -> Vec<u8> {
        if has_strays(&self) { from_text(&self).into() } else { self.into() }
    }
}

impl IntoBytes for &[u8] {
    fn into_bytes(self) -> Vec<u8> {
        self.into()
    }
}

impl<T: IntoBytes + Clone> IntoBytes for &T {
    fn into_bytes(self) -> Vec<u8> {
        self.clone().into_bytes()
    }
}

impl IntoBytes for Vec<u8> {
    fn into_bytes(self) -> Vec<u8> {
        self
    }
}

/// For a path, an argument or a variable of the environment.
pub fn for_system(text: &OsStr) -> Cow<'_, OsStr> {
    match text.to_str().map(from_text) {
        Some(Cow::Owned(bytes)) => OsString::from_vec(bytes).into(),
        _ => text.into(),
    }
}

/// For a reader that takes only Unicode.
pub fn replaced(text: &str) -> Cow<'_, str> {
    if has_strays(text) { text.replace(is_stray, "\u{fffd}").into() } else { text.into() }
}

/// JSON from Python, with a stray for each surrogate that stands for one.
pub fn from_json_escapes(json: &str) -> Cow<'_, str> {
    static ESCAPES: LazyLock<Regex> = LazyLock::new(|| {
        // A backslash or a whole pair is matched only to be passed over.
        let (pair, stray) = (r"u[dD][89abAB]..\\u....", "u[dD][cC]([89a-fA-F][0-9a-fA-F])");
        Regex::new(&format!(r"\\(?:\\|{pair}|{stray})")).expect("a valid pattern")
    });
    if !json.contains("\\udc") && !json.contains("\\uDC") {
        return json.into();
    }
    ESCAPES.replace_all(json, |found: &Captures<'_>| {
        let byte = found.get(1).and_then(|digits| u8::from_str_radix(digits.as_str(), 16).ok());
        byte.map_or_else(|| found[0].to_owned(), |byte| character(byte).into())
    })
}

/// JSON for Python: the reverse of [`from_json_escapes`].
pub fn to_json_escapes(json: String) -> String {
    if !has_strays(&json) {
        return json;
    }
    let spell = |it: char| if is_stray(it) { super::escaped_character(it) } else { it.into() };
    json.chars().map(spell).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_bytes_survive_a_round_trip() {
        let pieces: [&[u8]; 6] =
            [b"a", b"\xff", b"\xf4\x8f", b"\xbe\x80", "é".as_bytes(), "\u{10ffff}".as_bytes()];
        let mut random = fastrand::Rng::with_seed(7);
        for _ in 0..2000 {
            let chosen = (0..random.usize(..8)).map(|_| pieces[random.usize(..pieces.len())]);
            let bytes = chosen.collect::<Vec<_>>().concat();
            assert_eq!(from_text(&to_text(&*bytes)), bytes);
        }
    }

    #[test]
    fn only_a_lone_surrogate_in_json_is_a_stray() {
        let json = r#"["\udcfe", "\\udcfe", "\ud83d\udc80"]"#;
        let texts: Vec<String> = serde_json::from_str(&from_json_escapes(json)).unwrap();
        assert_eq!(texts, [to_text(b"\xfe"), r"\udcfe".into(), "💀".into()]);
        assert_eq!(to_json_escapes(from_json_escapes(json).into()), json);
    }
}
