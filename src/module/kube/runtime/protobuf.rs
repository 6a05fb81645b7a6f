//! Protocol Buffers' length-delimited fields, which are all that our few requests need.

const LENGTH_DELIMITED: u64 = 2;

/// A message with one field.
pub fn message(number: u64, content: &[u8]) -> Vec<u8> {
    let mut bytes = Vec::new();
    for mut value in [number << 3 | LENGTH_DELIMITED, content.len() as u64] {
        while value >= 0x80 {
            bytes.push(value as u8 | 0x80);
            value >>= 7;
        }
        bytes.push(value as u8);
    }
    bytes.extend(content);
    bytes
}

pub fn field(mut message: &[u8], number: u64) -> Option<&[u8]> {
    loop {
        let key = varint(&mut message)?;
        let length = match key & 7 {
            0 => varint(&mut message).map(|_| 0)?,
            1 => 8,
            5 => 4,
            LENGTH_DELIMITED => varint(&mut message)?.try_into().ok()?,
            _ => return None,
        };
        let content = message.split_off(..length)?;
        if key == number << 3 | LENGTH_DELIMITED {
            return Some(content);
        }
    }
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
    }
}
