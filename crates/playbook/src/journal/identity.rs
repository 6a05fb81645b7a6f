//! Digests by which a resumed run recognises what an earlier one did.
//!
//! Journals hold them, so the way they are computed is part of the journal's format.

use std::collections::{BTreeMap, HashMap};
use std::fmt;

use serde::{Deserialize, Deserializer, Serialize, Serializer};
use sha2::{Digest, Sha256};

use crate::value::{Map, Value};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Key([u8; 16]);

impl Key {
    /// The key of something inside what this one stands for.
    #[must_use]
    pub fn then(self, part: impl AsRef<[u8]>) -> Self {
        Self::of(Sha256::new().chain_update(self.0).chain_update(part))
    }

    #[must_use]
    pub fn then_number(self, number: u64) -> Self {
        self.then(number.to_be_bytes())
    }

    #[must_use]
    pub fn then_value(self, value: &Value) -> Self {
        let mut digest = Sha256::new().chain_update(self.0);
        feed(&mut digest, value);
        Self::of(digest)
    }

    fn of(digest: Sha256) -> Self {
        let digest = digest.finalize();
        Self(std::array::from_fn(|index| digest[index]))
    }

    pub fn number(self) -> u128 {
        u128::from_be_bytes(self.0)
    }
}

fn feed(digest: &mut Sha256, value: &Value) {
    let mut head = |kind: u8, length: usize| {
        digest.update([kind]);
        digest.update((length as u64).to_be_bytes());
    };
    match value {
        Value::Null => head(b'n', 0),
        Value::Bool(flag) => head(b'b', usize::from(*flag)),
        Value::Int(number) => {
            head(b'i', 0);
            digest.update(number.to_be_bytes());
        }
        Value::Float(number) => {
            head(b'f', 0);
            digest.update(number.to_be_bytes());
        }
        Value::Str(text) => {
            head(b's', text.len());
            digest.update(text.as_bytes());
        }
        Value::Template(authored) | Value::Vault(authored) => {
            feed(digest, &Value::Str(authored.text.clone()));
        }
        Value::List(items) | Value::Collection(_, items) => {
            head(b'l', items.len());
            for item in items.iter() {
                feed(digest, item);
            }
        }
        Value::Map(map) => {
            head(b'm', map.len());
            for part in map.iter().flat_map(|(key, value)| [key, value]) {
                feed(digest, part);
            }
        }
    }
}

impl AsRef<[u8]> for Key {
    fn as_ref(&self) -> &[u8] {
        &self.0
    }
}

impl fmt::Display for Key {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{:032x}", self.number())
    }
}

impl Serialize for Key {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        out.collect_str(self)
    }
}

impl<'de> Deserialize<'de> for Key {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        let number = u128::from_str_radix(&String::deserialize(input)?, 16);
        number.map(|number| Self(number.to_be_bytes())).map_err(serde::de::Error::custom)
    }
}

/// Tells equal things apart by how many came before, so that inserting a different one renames
/// none.
#[derive(Clone, Default)]
pub struct Occurrences(HashMap<Key, u64>);

impl Occurrences {
    pub fn distinct(&mut self, key: Key) -> Key {
        let count = self.0.entry(key).or_default();
        match std::mem::replace(count, count.wrapping_add(1)) {
            0 => key,
            earlier => key.then_number(earlier),
        }
    }

    fn count(&self, key: &Key) -> u64 {
        self.0.get(key).copied().unwrap_or(0)
    }

    #[must_use]
    pub fn since(&self, earlier: &Self) -> Self {
        let more = self.0.iter().map(|(key, count)| (*key, count.wrapping_sub(earlier.count(key))));
        Self(more.filter(|(_, count)| *count > 0).collect())
    }

    /// Of only the things that `other` has.
    #[must_use]
    pub fn among(&self, other: &Self) -> Self {
        Self(other.0.keys().map(|key| (*key, self.count(key))).collect())
    }

    pub fn add(&mut self, more: &Self) {
        for (key, count) in &more.0 {
            self.0.insert(*key, self.count(key).wrapping_add(*count));
        }
    }
}

/// Enough of a mapping to say later which of its entries have changed.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Fingerprint(BTreeMap<String, u64>);

impl Fingerprint {
    pub fn of(map: &Map) -> Self {
        let short = |value| Key::default().then_value(value).number() as u64;
        Self(map.iter().map(|(name, value)| (name.to_string(), short(value))).collect())
    }

    pub fn has(&self, name: &str) -> bool {
        self.0.contains_key(name)
    }

    /// The names of the entries that differ, were added or are gone.
    pub fn differences<'a>(&'a self, other: &'a Self) -> Vec<&'a str> {
        let changed = self.0.iter().filter(|(name, digest)| other.0.get(*name) != Some(digest));
        let added = other.0.iter().filter(|(name, _)| !self.0.contains_key(*name));
        changed.chain(added).map(|(name, _)| name.as_str()).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values_that_print_alike_have_different_keys() {
        let values: [Value; 6] = [
            "1".into(),
            1.into(),
            1.0.into(),
            vec!["a", "b"].into(),
            vec!["ab"].into(),
            Map::new().with("a", "b").into(),
        ];
        let keys: std::collections::HashSet<_> =
            values.iter().map(|value| Key::default().then_value(value)).collect();
        assert_eq!(keys.len(), values.len());
    }

    #[test]
    fn a_fingerprint_names_what_changed() {
        let before = Fingerprint::of(&Map::new().with("same", 1).with("edited", 1).with("gone", 1));
        let after = Fingerprint::of(&Map::new().with("new", 1).with("edited", 2).with("same", 1));
        assert_eq!(before.differences(&after), ["edited", "gone", "new"]);
    }
}
