//! Records as encrypted frames: a length, its complement, a nonce, and the sealed JSON.

use std::io;

use ring::aead::{Aad, CHACHA20_POLY1305, LessSafeKey, NONCE_LEN, Nonce, UnboundKey};

use super::record::Record;

pub const KEY_BYTES: usize = 32;
const HEAD_BYTES: usize = 8 + NONCE_LEN;

pub struct Cipher {
    key: LessSafeKey,
    /// Starts at random, because a resumed run writes again where a torn record was.
    next_nonce: u128,
}

impl Cipher {
    pub fn new(key: &[u8]) -> io::Result<Self> {
        let key = UnboundKey::new(&CHACHA20_POLY1305, key)
            .map_err(|_| io::Error::other("its key is damaged"))?;
        Ok(Self { key: LessSafeKey::new(key), next_nonce: u128::from_be_bytes(random()?) })
    }

    /// The frame that is to stand at `offset`, and opens nowhere else.
    pub fn frame(&mut self, mut json: Vec<u8>, offset: u64) -> io::Result<Vec<u8>> {
        self.next_nonce = self.next_nonce.wrapping_add(1);
        let nonce = std::array::from_fn(|index| self.next_nonce.to_le_bytes()[index]);
        let place = Aad::from(offset.to_be_bytes());
        self.key
            .seal_in_place_append_tag(Nonce::assume_unique_for_key(nonce), place, &mut json)
            .map_err(|_| io::Error::other("a record cannot be encrypted"))?;
        let length = u32::try_from(json.len()).map_err(io::Error::other)?;
        Ok([&length.to_be_bytes()[..], &(!length).to_be_bytes(), &nonce, &json].concat())
    }

    /// Reads up to the last whole record, and gives the length of that part. Damage anywhere else
    /// is an error: to pass over a record would run its step again.
    pub fn read(&self, bytes: &mut [u8], mut take: impl FnMut(Record)) -> io::Result<u64> {
        // A file system that lost power may have given the file a tail of zeros.
        let written = bytes.iter().rposition(|&byte| byte != 0).map_or(0, |last| last + 1);
        let mut offset = 0;
        while offset + HEAD_BYTES <= written {
            let damaged = move || io::Error::other(format!("it is damaged at byte {offset}"));
            let (head, rest) = bytes[offset..].split_at_mut(HEAD_BYTES);
            let number = |at: usize| u32::from_be_bytes(std::array::from_fn(|n| head[at + n]));
            if number(0) != !number(4) {
                return Err(damaged());
            }
            let length = number(0) as usize;
            let end = offset + HEAD_BYTES + length;
            let Some(sealed) = rest.get_mut(..length) else { break };
            let nonce = Nonce::assume_unique_for_key(std::array::from_fn(|n| head[8 + n]));
            match self.key.open_in_place(nonce, Aad::from((offset as u64).to_be_bytes()), sealed) {
                Ok(json) => take(serde_json::from_slice(json)?),
                Err(_) if end > written => break,
                Err(_) => return Err(damaged()),
            }
            offset = end;
        }
        Ok(offset as u64)
    }
}

pub fn random<const LENGTH: usize>() -> io::Result<[u8; LENGTH]> {
    let mut bytes = [0; LENGTH];
    getrandom::fill(&mut bytes).map_err(|error| io::Error::other(error.to_string()))?;
    Ok(bytes)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::journal::identity::Key;

    /// Three records, and where each ends.
    fn journal() -> (Cipher, Vec<u8>, Vec<usize>) {
        let (mut cipher, mut bytes, mut ends) =
            (Cipher::new(&[7; KEY_BYTES]).unwrap(), vec![], vec![]);
        cipher.next_nonce = 1 << 90;
        for _ in 0..3 {
            let json =
                serde_json::to_vec(&Record::OutcomeUnknown { step: Key::default() }).unwrap();
            bytes.extend(cipher.frame(json, bytes.len() as u64).unwrap());
            ends.push(bytes.len());
        }
        (cipher, bytes, ends)
    }

    #[test]
    fn a_journal_that_is_cut_anywhere_keeps_its_whole_records() {
        let (cipher, bytes, ends) = journal();
        for (cut, zeros) in (0..=bytes.len()).flat_map(|cut| [(cut, 0), (cut, 4096)]) {
            let (mut torn, mut count) = ([&bytes[..cut], &vec![0; zeros]].concat(), 0);
            let valid = cipher.read(&mut torn, |_| count += 1).unwrap();
            let whole: Vec<_> = ends.iter().filter(|&&end| end <= cut).collect();
            assert_eq!((count, valid as usize), (whole.len(), **whole.last().unwrap_or(&&0)));
        }
    }

    #[test]
    fn any_altered_byte_is_refused() {
        let (cipher, bytes, _) = journal();
        for index in 0..bytes.len() {
            let mut altered = bytes.clone();
            altered[index] = altered[index].wrapping_add(1).max(1);
            assert!(cipher.read(&mut altered, drop).is_err(), "byte {index}");
        }
    }
}
