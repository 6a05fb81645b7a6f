//! Text encodings, by Python's names for them.

use serde::{Deserialize, Deserializer, de};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Encoding {
    /// Bytes that are not UTF-8 survive a round trip.
    #[default]
    Utf8,
    /// One character for each byte, which makes any bytes searchable as text.
    Latin1,
    Windows1252,
    Ascii,
    Utf16 {
        big_endian: bool,
        marked: bool,
    },
}

/// Stray bytes are carried as the last 128 private-use characters.
const STRAY_BYTES: u32 = 0x10_FF00;

/// What Windows-1252 has at 0x80 to 0x9F.
const WINDOWS_EXTRAS: &str = "€\u{81}‚ƒ„…†‡ˆ‰Š‹Œ\u{8d}Ž\u{8f}\u{90}‘’“”•–—˜™š›œ\u{9d}žŸ";

impl Encoding {
    pub fn named(name: &str) -> Option<Self> {
        Some(match &*name.to_lowercase().replace(['-', '_'], "") {
            "" | "utf8" => Self::Utf8,
            "latin1" | "iso88591" => Self::Latin1,
            "windows1252" | "cp1252" => Self::Windows1252,
            "ascii" | "usascii" => Self::Ascii,
            "utf16" => Self::Utf16 { big_endian: false, marked: true },
            "utf16le" => Self::Utf16 { big_endian: false, marked: false },
            "utf16be" => Self::Utf16 { big_endian: true, marked: false },
            _ => return None,
        })
    }

    /// Whether a character stands for a byte that [`Encoding::decode`] could not read.
    pub fn is_stray_byte(character: char) -> bool {
        u32::from(character) >= STRAY_BYTES + 0x80
    }

    pub fn decode(self, bytes: &[u8]) -> Option<String> {
        let stray = |byte: &u8| char::from_u32(STRAY_BYTES + u32::from(*byte));
        match self {
            Self::Utf8 => {
                let mut text = String::with_capacity(bytes.len());
                for chunk in bytes.utf8_chunks() {
                    text.push_str(chunk.valid());
                    text.extend(chunk.invalid().iter().filter_map(stray));
                }
                Some(text)
            }
            Self::Utf16 { marked: true, .. } => match bytes {
                [0xFE, 0xFF, rest @ ..] => from_utf16(rest, u16::from_be_bytes),
                [0xFF, 0xFE, rest @ ..] | rest => from_utf16(rest, u16::from_le_bytes),
            },
            Self::Utf16 { big_endian: true, .. } => from_utf16(bytes, u16::from_be_bytes),
            Self::Utf16 { .. } => from_utf16(bytes, u16::from_le_bytes),
            _ => bytes.iter().map(|byte| self.character(*byte).or_else(|| stray(byte))).collect(),
        }
    }

    /// `None` if the encoding lacks one of the characters.
    pub fn encode(self, text: &str) -> Option<Vec<u8>> {
        let mut bytes = Vec::with_capacity(text.len());
        if let Self::Utf16 { big_endian, marked } = self {
            if text.contains(Self::is_stray_byte) {
                return None;
            }
            let order = if big_endian { u16::to_be_bytes } else { u16::to_le_bytes };
            bytes.extend(
                marked.then_some(0xFEFF).into_iter().chain(text.encode_utf16()).flat_map(order),
            );
            return Some(bytes);
        }
        for character in text.chars() {
            match u32::from(character).checked_sub(STRAY_BYTES) {
                Some(byte @ 0x80..) => bytes.push(byte as u8),
                _ if self == Self::Utf8 || character.is_ascii() => {
                    bytes.extend(character.encode_utf8(&mut [0; 4]).bytes());
                }
                _ => {
                    bytes.push((0x80..=0xFF).find(|byte| self.character(*byte) == Some(character))?)
                }
            }
        }
        Some(bytes)
    }

    fn character(self, byte: u8) -> Option<char> {
        match (self, byte) {
            (Self::Ascii, 0x80..) => None,
            (Self::Windows1252, 0x80..0xA0) => WINDOWS_EXTRAS.chars().nth(usize::from(byte - 0x80)),
            _ => Some(char::from(byte)),
        }
    }
}

/// Undoes C's backslash escapes. One that is not known stays as it is.
pub fn unescape(text: &str) -> Vec<u8> {
    let mut bytes = Vec::new();
    let mut rest = text;
    while let Some((before, after)) = rest.split_once('\\') {
        let number = |digits: Option<&str>, radix| u8::from_str_radix(digits?, radix).ok();
        let octal = after.bytes().take(3).take_while(|digit| matches!(digit, b'0'..=b'7')).count();
        let escape = match after.bytes().next() {
            Some(b'x') => number(after.get(1..3), 16).zip(Some(3)),
            Some(b'0'..=b'7') => number(after.get(..octal), 8).zip(Some(octal)),
            Some(same @ (b'\\' | b'\'' | b'"')) => Some((same, 1)),
            letter => (7..)
                .zip(*b"abtnvfr")
                .find(|(_, known)| Some(*known) == letter)
                .map(|(byte, _)| (byte, 1)),
        };
        let (byte, length) = escape.unwrap_or((b'\\', 0));
        bytes.extend(before.bytes().chain([byte]));
        rest = &after[length..];
    }
    [&bytes, rest.as_bytes()].concat()
}

fn from_utf16(bytes: &[u8], order: fn([u8; 2]) -> u16) -> Option<String> {
    let (pairs, []) = bytes.as_chunks() else { return None };
    char::decode_utf16(pairs.iter().copied().map(order)).map(Result::ok).collect()
}

impl std::fmt::Display for Encoding {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        out.write_str(match self {
            Self::Utf8 => "utf-8",
            Self::Latin1 => "latin-1",
            Self::Windows1252 => "windows-1252",
            Self::Ascii => "ascii",
            Self::Utf16 { .. } => "utf-16",
        })
    }
}

impl<'de> Deserialize<'de> for Encoding {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        let name = String::deserialize(input)?;
        Self::named(&name).ok_or_else(|| {
            de::Error::custom(format!(
                "unknown encoding: {name} (muster has utf-8, utf-16, utf-16le, utf-16be, latin-1, \
                 windows-1252 and ascii)"
            ))
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_bytes_survive_a_round_trip() {
        let mut random = fastrand::Rng::with_seed(7);
        for encoding in [Encoding::Utf8, Encoding::Latin1, Encoding::Windows1252, Encoding::Ascii] {
            for _ in 0..200 {
                let bytes: Vec<u8> = (0..random.usize(..24)).map(|_| random.u8(..)).collect();
                assert_eq!(encoding.encode(&encoding.decode(&bytes).unwrap()).unwrap(), bytes);
            }
        }
    }

    #[test]
    fn text_takes_each_encodings_bytes() {
        let encode = |name| Encoding::named(name).unwrap().encode("é€");
        assert_eq!(encode("Windows-1252").unwrap(), b"\xe9\x80");
        assert_eq!(encode("utf-16").unwrap(), b"\xff\xfe\xe9\x00\xac\x20");
        assert_eq!(encode("latin-1"), None);
    }
}
