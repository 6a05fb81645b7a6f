//! Protocol Buffers' numbers and length-delimited fields, which are all that our few calls need.

const VARINT: u64 = 0;
const LENGTH_DELIMITED: u64 = 2;

/// A message with one field. Messages are joined by concatenation.
pub fn message(number: u64, content: &[u8]) -> Vec<u8> {
    [&varints([number << 3 | LENGTH_DELIMITED, content.len() as u64]), content].concat()
}

/// Likewise, for a number, a boolean or an enumeration.
pub fn numeric(number: u64, value: u64) -> Vec<u8> {
    varints([number << 3 | VARINT, value])
}

fn varints(values: [u64; 2]) -> Vec<u8> {
    let mut bytes = Vec::new();
    for mut value in values {
        while value >= 0x80 {
            bytes.push(value as u8 | 0x80);
            value >>= 7;
        }
        bytes.push(value as u8);
    }
    bytes
}

/// Each field's key, with its number or its content.
fn entries(mut message: &[u8]) -> impl Iterator<Item = (u64, u64, &[u8])> {
    std::iter::from_fn(move || {
        let key = varint(&mut message)?;
        let (value, length) = match key & 7 {
            VARINT => (varint(&mut message)?, 0),
            1 => (0, 8),
            5 => (0, 4),
            LENGTH_DELIMITED => (0, varint(&mut message)?.try_into().ok()?),
            _ => return None,
        };
        Some((key, value, message.split_off(..length)?))
    })
}

pub fn fields(message: &[u8], number: u64) -> impl Iterator<Item = &[u8]> {
    let wanted = number << 3 | LENGTH_DELIMITED;
    entries(message).filter(move |(key, ..)| *key == wanted).map(|(.., content)| content)
}

pub fn field(message: &[u8], number: u64) -> Option<&[u8]> {
    fields(message, number).next()
}

/// A nested message; an absent one reads as empty.
pub fn inner(message: &[u8], number: u64) -> &[u8] {
    field(message, number).unwrap_or_default()
}

pub fn text(message: &[u8], number: u64) -> String {
    String::from_utf8_lossy(inner(message, number)).into_owned()
}

pub fn texts(message: &[u8], number: u64) -> Vec<String> {
    fields(message, number).map(|text| String::from_utf8_lossy(text).into_owned()).collect()
}

/// The value under `key` in a map of texts.
pub fn entry(message: &[u8], number: u64, key: &str) -> Option<String> {
    let entry = fields(message, number).find(|entry| inner(entry, 1) == key.as_bytes())?;
    Some(text(entry, 2))
}

pub fn number(message: &[u8], number: u64) -> u64 {
    entries(message).find(|(key, ..)| *key == number << 3 | VARINT).map_or(0, |(_, value, _)| value)
}

fn varint(bytes: &mut &[u8]) -> Option<u64> {
    let last = bytes.iter().take(10).position(|byte| byte & 0x80 == 0)?;
    let digits = bytes.split_off(..=last)?;
    Some(digits.iter().rev().fold(0, |value, digit| value << 7 | u64::from(digit & 0x7f)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn fields_are_found_among_others() {
        let long = message(2, &[7; 300]);
        assert_eq!(long[..3], [0x12, 0xac, 0x02]);
        let bytes = [&[0x08, 0x96, 0x01, 0x25, 0, 0, 0, 0][..], &long, &message(3, b"")].concat();
        assert_eq!(field(&bytes, 2), Some(&[7; 300][..]));
        assert_eq!(field(&bytes, 3), Some(&[][..]));
        assert_eq!(field(&bytes, 1), None);
        assert_eq!(field(&bytes[..100], 2), None);
        assert_eq!((number(&bytes, 1), number(&bytes, 2)), (150, 0));
        assert_eq!(number(&numeric(4, u64::MAX), 4), u64::MAX);
    }
}
