//! Text encodings, by Python's names for them.

use oem_cp::code_table::{DECODING_TABLE_CP_MAP, ENCODING_TABLE_CP_MAP};
use serde::{Deserialize, Deserializer, de};

use crate::value::bytes;

/// As with Python's `surrogateescape`, a stray byte in text is written as it is, if the encoding's
/// units are bytes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Encoding {
    #[default]
    Utf8,
    /// With a byte order mark.
    Utf8Marked,
    Ascii,
    Latin1,
    /// UTF-16 and UTF-32, by the bytes in a unit. With no order given, a mark says it.
    Wide {
        unit: usize,
        order: Option<ByteOrder>,
    },
    DosCodePage(u16),
    Legacy(&'static encoding_rs::Encoding),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ByteOrder {
    Little,
    Big,
}

const MARK: char = '\u{feff}';

impl Encoding {
    pub fn named(name: &str) -> Option<Self> {
        let name = name.to_lowercase().replace(['-', '_', ' '], "");
        let wide = |unit, order| Self::Wide { unit, order };
        Some(match name.as_str() {
            "" | "utf8" | "utf" | "u8" => Self::Utf8,
            "utf8sig" => Self::Utf8Marked,
            // The web reads these two as Windows-1252, and so does encoding_rs.
            "ascii" | "usascii" | "us" | "ansix3.41968" => Self::Ascii,
            "latin1" | "latin" | "l1" | "iso88591" | "cp819" => Self::Latin1,
            "utf16" => wide(2, None),
            "utf16le" => wide(2, Some(ByteOrder::Little)),
            "utf16be" => wide(2, Some(ByteOrder::Big)),
            "utf32" => wide(4, None),
            "utf32le" => wide(4, Some(ByteOrder::Little)),
            "utf32be" => wide(4, Some(ByteOrder::Big)),
            other => match other.trim_start_matches("cp").trim_start_matches("ibm").parse() {
                Ok(page) if DECODING_TABLE_CP_MAP.contains_key(&page) => Self::DosCodePage(page),
                _ => Self::Legacy(legacy(other)?),
            },
        })
    }

    /// `None` if the bytes are not text in this encoding. UTF-8 and ASCII keep them as strays.
    pub fn decode(self, encoded: &[u8]) -> Option<String> {
        match self {
            Self::Utf8 => Some(bytes::to_text(encoded)),
            Self::Utf8Marked => {
                Self::Utf8.decode(encoded.strip_prefix(b"\xef\xbb\xbf").unwrap_or(encoded))
            }
            Self::Ascii => Some(encoded.iter().copied().map(bytes::character).collect()),
            Self::Latin1 => Some(encoding_rs::mem::decode_latin1(encoded).into()),
            Self::Wide { unit, order: Some(order) } => from_units(encoded, unit, order),
            Self::Wide { unit, order: None } => {
                let is_big = encoded.starts_with(&b"\0\0\xfe\xff"[4 - unit..]);
                let order = if is_big { ByteOrder::Big } else { ByteOrder::Little };
                let text = from_units(encoded, unit, order)?;
                Some(text.strip_prefix(MARK).unwrap_or(&text).to_owned())
            }
            Self::DosCodePage(page) => {
                DECODING_TABLE_CP_MAP.get(&page)?.decode_string_checked(encoded)
            }
            Self::Legacy(encoding) => encoding
                .decode_without_bom_handling_and_without_replacement(encoded)
                .map(Into::into),
        }
    }

    /// `None` if the encoding lacks one of the characters.
    pub fn encode(self, text: &str) -> Option<Vec<u8>> {
        match self {
            Self::Utf8 => Some(bytes::from_text(text).into()),
            Self::Utf8Marked => Self::Utf8.encode(&format!("{MARK}{text}")),
            Self::Ascii => around_strays(text, |run| run.is_ascii().then(|| run.into())),
            Self::Latin1 => around_strays(text, |run| {
                run.chars().map(|character| u8::try_from(character).ok()).collect()
            }),
            Self::Wide { .. } if bytes::has_strays(text) => None,
            Self::Wide { unit, order: Some(order) } => Some(to_units(text, unit, order)),
            Self::Wide { unit, order: None } => {
                Some(to_units(&format!("{MARK}{text}"), unit, ByteOrder::Little))
            }
            Self::DosCodePage(page) => around_strays(text, |run| {
                oem_cp::encode_string_checked(run, ENCODING_TABLE_CP_MAP.get(&page)?)
            }),
            Self::Legacy(encoding) => around_strays(text, |run| {
                let (encoded, _, is_lossy) = encoding.encode(run);
                (!is_lossy).then(|| encoded.into())
            }),
        }
    }
}

/// `name` is in lower case, with no punctuation.
fn legacy(name: &str) -> Option<&'static encoding_rs::Encoding> {
    const FAMILIES: [(&str, &str); 5] = [
        ("iso8859", "iso-8859-"),
        ("iso2022", "iso-2022-"),
        ("windows", "windows-"),
        ("koi8", "koi8-"),
        ("euc", "euc-"),
    ];
    let label = match name {
        "shiftjis" | "cp932" => "shift_jis",
        "cp936" => "gbk",
        "cp949" => "euc-kr",
        "cp950" => "big5",
        "latin7" => "iso-8859-13",
        "latin8" => "iso-8859-14",
        "latin9" => "iso-8859-15",
        "latin10" => "iso-8859-16",
        "macroman" => "macintosh",
        "maccyrillic" => "x-mac-cyrillic",
        "tis620" => "tis-620",
        _ => &FAMILIES
            .iter()
            .find_map(|(family, label)| Some(format!("{label}{}", name.strip_prefix(family)?)))
            .unwrap_or(name.into()),
    };
    // It reads UTF-16, under several names, but would write UTF-8 for it.
    encoding_rs::Encoding::for_label(label.as_bytes()).filter(|it| it.output_encoding() == *it)
}

fn around_strays(text: &str, encode: impl Fn(&str) -> Option<Vec<u8>>) -> Option<Vec<u8>> {
    let mut encoded = Vec::with_capacity(text.len());
    for run in text.split_inclusive(bytes::is_stray) {
        encoded.extend(encode(run.trim_end_matches(bytes::is_stray))?);
        encoded.extend(run.chars().next_back().and_then(bytes::stray));
    }
    Some(encoded)
}

fn from_units(encoded: &[u8], unit: usize, order: ByteOrder) -> Option<String> {
    if !encoded.len().is_multiple_of(unit) {
        return None;
    }
    let shift_in = |code: u32, byte: &u8| code << 8 | u32::from(*byte);
    let codes = encoded.chunks(unit).map(|bytes| match order {
        ByteOrder::Big => bytes.iter().fold(0, shift_in),
        ByteOrder::Little => bytes.iter().rev().fold(0, shift_in),
    });
    match unit {
        2 => char::decode_utf16(codes.map(|code| code as u16)).map(Result::ok).collect(),
        _ => codes.map(char::from_u32).collect(),
    }
}

fn to_units(text: &str, unit: usize, order: ByteOrder) -> Vec<u8> {
    let codes: Vec<u32> = match unit {
        2 => text.encode_utf16().map(u32::from).collect(),
        _ => text.chars().map(u32::from).collect(),
    };
    let mut encoded = Vec::with_capacity(codes.len() * unit);
    for code in codes {
        match order {
            ByteOrder::Big => encoded.extend(&code.to_be_bytes()[4 - unit..]),
            ByteOrder::Little => encoded.extend(&code.to_le_bytes()[..unit]),
        }
    }
    encoded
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

impl std::fmt::Display for Encoding {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Utf8 => out.write_str("utf-8"),
            Self::Utf8Marked => out.write_str("utf-8-sig"),
            Self::Ascii => out.write_str("ascii"),
            Self::Latin1 => out.write_str("latin-1"),
            Self::Wide { unit, .. } => write!(out, "utf-{}", unit * 8),
            Self::DosCodePage(page) => write!(out, "cp{page}"),
            Self::Legacy(encoding) => out.write_str(&encoding.name().to_lowercase()),
        }
    }
}

impl<'de> Deserialize<'de> for Encoding {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        let name = String::deserialize(input)?;
        Self::named(&name).ok_or_else(|| de::Error::custom(format!("unknown encoding: {name}")))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The bytes are Python's.
    #[test]
    fn text_takes_each_encodings_bytes_and_comes_back() {
        let table: [(&str, &str, &[u8]); 11] = [
            ("Windows-1252", "é€", b"\xe9\x80"),
            ("cp1251", "Жук", b"\xc6\xf3\xea"),
            ("iso8859_15", "é€", b"\xe9\xa4"),
            ("latin-1", "é\u{80}", b"\xe9\x80"),
            ("cp850", "é", b"\x82"),
            ("KOI8-R", "Ж", b"\xf6"),
            ("shift_jis", "日本", b"\x93\xfa\x96\x7b"),
            ("utf-8-sig", "a", b"\xef\xbb\xbfa"),
            ("utf-16", "é€", b"\xff\xfe\xe9\x00\xac\x20"),
            ("utf_16_be", "😀", b"\xd8\x3d\xde\x00"),
            ("utf-32", "a", b"\xff\xfe\0\0a\0\0\0"),
        ];
        for (name, text, encoded) in table {
            let encoding = Encoding::named(name).unwrap();
            assert_eq!(encoding.encode(text).unwrap(), encoded, "{name}");
            assert_eq!(encoding.decode(encoded).unwrap(), text, "{name}");
        }
    }

    #[test]
    fn a_stray_byte_is_written_as_it_is_and_a_missing_character_is_refused() {
        let text = bytes::to_text(b"a\xff\xfeb");
        for name in ["ascii", "latin1", "cp437", "cp1250", "euc-jp"] {
            let encoding = Encoding::named(name).unwrap();
            assert_eq!(encoding.encode(&text).unwrap(), b"a\xff\xfeb", "{name}");
            assert_eq!(encoding.encode("😀"), None, "{name}");
        }
    }
}
