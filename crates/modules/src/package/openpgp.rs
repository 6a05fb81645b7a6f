//! The fingerprints in OpenPGP keyrings, by RFC 9580. GnuPG cannot be asked for them: it lists
//! nothing of a keyring that holds one key of version 6.

use base64::prelude::{BASE64_STANDARD, Engine};

use crate::sys::Algorithm;
use crate::{Failure, Result};

pub const ARMOUR_START: &str = "-----BEGIN PGP PUBLIC KEY BLOCK-----";
const ARMOUR_END: &str = "-----END PGP";
const PUBLIC_KEY: u8 = 6;
const PUBLIC_SUBKEY: u8 = 14;
const VERSION_4_DIGITS: usize = 40;

#[derive(Debug, PartialEq)]
pub struct Key {
    /// The main key's, then its subkeys'.
    pub fingerprints: Vec<String>,
}

impl Key {
    /// Whether this key or one of its subkeys has the id or fingerprint, as [`normal_id`] gives it.
    pub fn answers_to(&self, id: &str) -> bool {
        self.fingerprints.iter().any(|fingerprint| match fingerprint.len() {
            VERSION_4_DIGITS => fingerprint.ends_with(id),
            // From version 5 on the id is the fingerprint's start, and a short id is its end.
            _ => fingerprint.starts_with(id) || fingerprint[..16].ends_with(id),
        })
    }

    pub fn fingerprint(&self) -> &str {
        self.fingerprints.first().map_or("", String::as_str)
    }
}

/// A key's id or fingerprint in capitals, without spaces or `0x`.
pub fn normal_id(text: &str) -> Option<String> {
    let id = text.replace(' ', "").to_uppercase();
    let id = id.trim().trim_start_matches("0X");
    if id.len() < 8 || !id.bytes().all(|digit| digit.is_ascii_hexdigit()) {
        return None;
    }
    Some(id.to_owned())
}

pub fn last_digits(id: &str, count: usize) -> &str {
    &id[id.len().saturating_sub(count)..]
}

/// The packets of all the armoured blocks in `data`; `data` itself if it has none.
pub fn unarmoured(data: &[u8]) -> Result<Vec<u8>> {
    let text = String::from_utf8_lossy(data);
    if !text.contains(ARMOUR_START) {
        return Ok(data.to_vec());
    }
    let mut packets = Vec::new();
    for block in text.split(ARMOUR_START).skip(1) {
        let lines = block.split_once(ARMOUR_END).ok_or_else(damaged)?.0.lines().map(str::trim);
        let is_header_or_checksum =
            |line: &&str| line.contains(':') || line.starts_with('=') && line.len() == 5;
        let encoded: String = lines.filter(|line| !is_header_or_checksum(line)).collect();
        BASE64_STANDARD.decode_vec(encoded, &mut packets).map_err(|_| damaged())?;
    }
    Ok(packets)
}

/// The keys in armoured or binary data, and none if it is no keyring at all.
pub fn keys_in(data: &[u8]) -> Result<Vec<Key>> {
    let (packets, mut keys) = (unarmoured(data)?, Vec::new());
    let mut rest = &packets[..];
    if rest.first().and_then(|&start| kind_of(start)) != Some(PUBLIC_KEY) {
        return Ok(keys);
    }
    while !rest.is_empty() {
        let (kind, body) = take_packet(&mut rest).ok_or_else(damaged)?;
        match (kind, keys.last_mut()) {
            (PUBLIC_KEY, _) => {
                keys.extend(fingerprint(body).map(|main| Key { fingerprints: vec![main] }));
            }
            (PUBLIC_SUBKEY, Some(key)) => key.fingerprints.extend(fingerprint(body)),
            _ => {}
        }
    }
    Ok(keys)
}

fn damaged() -> Failure {
    Failure::new("the OpenPGP key is damaged or cut short")
}

fn kind_of(start: u8) -> Option<u8> {
    match start >> 6 {
        0b11 => Some(start & 0x3f),
        0b10 => Some(start >> 2 & 0x0f),
        _ => None,
    }
}

fn take_packet<'a>(rest: &mut &'a [u8]) -> Option<(u8, &'a [u8])> {
    let start = *rest.split_off_first()?;
    let mut number = |bytes: usize| {
        Some(rest.split_off(..bytes)?.iter().fold(0, |sum, &byte| sum << 8 | usize::from(byte)))
    };
    let length = match start & 0x40 {
        0 => number(1 << (start & 3))?,
        _ => match number(1)? {
            short @ ..192 => short,
            high @ 192..224 => ((high - 192) << 8) + number(1)? + 192,
            255 => number(4)?,
            // Only messages come in parts.
            _ => return None,
        },
    };
    Some((kind_of(start)?, rest.split_off(..length)?))
}

/// None for the versions before 4, which no package manager trusts.
fn fingerprint(key: &[u8]) -> Option<String> {
    let length = u32::try_from(key.len()).ok()?.to_be_bytes();
    let (algorithm, mark, length) = match key.first()? {
        4 => (Algorithm::Sha1, 0x99, &length[2..]),
        5 => (Algorithm::Sha256, 0x9a, &length[..]),
        6 => (Algorithm::Sha256, 0x9b, &length[..]),
        _ => return None,
    };
    Some(algorithm.of_bytes(&[&[mark], length, key].concat()).to_uppercase())
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Made by sq, which printed these fingerprints.
    const KEY: &str = include_str!("../../../../lab/modules/files/v6-key.asc");
    const MAIN: &str = "AC6098E68F3BC58E4929F6663FE6467A6D2C59A10C5E250796EC199BCC2B1D29";
    const SUBKEY: &str = "7C64A1DAC93BD4196F8A2584F4EB792AEE3AC9F3F6A33053CAE5137928D84EEA";

    #[test]
    fn keys_of_version_6_are_read_however_they_are_saved() {
        let twice = format!("\u{feff}A note\n{KEY}\n{}", KEY.trim()).replace('\n', "\r\n");
        for data in [twice.clone().into_bytes(), unarmoured(twice.as_bytes()).unwrap()] {
            let keys = keys_in(&data).unwrap();
            assert_eq!(
                Vec::from_iter(keys.iter().map(|key| &key.fingerprints)),
                [&[MAIN, SUBKEY]; 2]
            );
            assert!([MAIN, &MAIN[..16], &MAIN[8..16]].iter().all(|id| keys[0].answers_to(id)));
            assert!(!keys[0].answers_to(&MAIN[48..]));
        }
    }

    #[test]
    fn a_damaged_keyring_is_not_taken_for_an_empty_one() {
        let binary = unarmoured(KEY.as_bytes()).unwrap();
        for cut in
            [&binary[..1], &binary[..20], &binary[..binary.len() - 1], &KEY.as_bytes()[..200]]
        {
            assert!(keys_in(cut).is_err(), "{}", cut.len());
        }
        assert_eq!(keys_in(b"<html>").unwrap(), []);
    }

    #[test]
    fn a_key_answers_to_its_subkeys_ids() {
        let key =
            Key { fingerprints: vec!["A".repeat(32) + "1111BBBB", "C".repeat(32) + "2222DDDD"] };
        assert!(key.answers_to(&normal_id("0x2222 dddd").unwrap()));
        assert!(!key.answers_to("AAAA1111"));
        assert_eq!((normal_id("ABC"), normal_id("/etc/deadbeef")), (None, None));
    }
}
