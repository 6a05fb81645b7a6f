//! A mapping that keeps its order. Keys are nearly always text, but YAML allows others.

use std::fmt;
use std::iter::Chain;
use std::sync::Arc;

use indexmap::{Equivalent, IndexMap};

use super::contents::KnownContents;
use super::{Contents, Value};

type Entries = IndexMap<Value, Value>;
pub type Iter<'a> =
    Chain<indexmap::map::Iter<'a, Value, Value>, indexmap::map::Iter<'a, Value, Value>>;

#[derive(Clone, Default)]
pub struct Map {
    /// The first entries, if it was made by adding to a mapping and shares them with that.
    earlier: Option<Arc<Entries>>,
    /// No key is both here and in `earlier`.
    entries: Entries,
    /// Kept so that a large shared mapping is searched once, not at every use.
    contents: KnownContents,
}

impl PartialEq for Map {
    fn eq(&self, other: &Self) -> bool {
        self.len() == other.len()
            && self.iter().all(|(key, value)| other.get_by(key) == Some(value))
    }
}

impl Eq for Map {}

impl fmt::Debug for Map {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.debug_map().entries(self.iter()).finish()
    }
}

impl Equivalent<Value> for str {
    fn equivalent(&self, key: &Value) -> bool {
        key.as_str() == Some(self)
    }
}

impl Map {
    pub fn new() -> Self {
        Self::default()
    }

    fn edit(&mut self) -> &mut Entries {
        self.contents = KnownContents::default();
        if let Some(earlier) = self.earlier.take() {
            let later = std::mem::replace(&mut self.entries, Arc::unwrap_or_clone(earlier));
            self.entries.extend(later);
        }
        &mut self.entries
    }

    /// These entries with `more` over them. Where the keys are new, most of the entries are shared
    /// rather than copied, so a mapping can be built up in a loop.
    #[must_use]
    pub fn updated(&self, more: Self) -> Self {
        let mut updated = self.clone();
        if more.iter().any(|(key, _)| self.get_by(key).is_some()) {
            updated.extend(more);
            return updated;
        }
        // This balances copying the later entries each time against copying all now and then.
        if self.entries.len() > 16 + self.len().isqrt() {
            updated.earlier = Some(Arc::new(std::mem::take(updated.edit())));
        }
        updated.contents = self.contents().and(more.contents()).into();
        updated.entries.extend(more);
        updated
    }

    pub fn contents(&self) -> Contents {
        self.contents.get_or_find(|| {
            self.iter().fold(Contents::default(), |found, (key, value)| {
                // Keys are never rendered.
                let key = Contents { unrendered: false, omit: false, ..key.contents() };
                found.and(key).and(value.contents())
            })
        })
    }

    pub fn len(&self) -> usize {
        self.entries.len() + self.earlier.as_ref().map_or(0, |earlier| earlier.len())
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    pub fn get(&self, key: &str) -> Option<&Value> {
        self.entries.get(key).or_else(|| self.earlier.as_ref()?.get(key))
    }

    pub fn get_mut(&mut self, key: &str) -> Option<&mut Value> {
        self.edit().get_mut(key)
    }

    /// As [`Map::get`], for a key of any kind.
    pub fn get_by(&self, key: &Value) -> Option<&Value> {
        self.entries.get(key).or_else(|| self.earlier.as_ref()?.get(key))
    }

    pub fn contains(&self, key: &str) -> bool {
        self.get(key).is_some()
    }

    /// Whether the entry is present and truthy.
    pub fn flag(&self, key: &str) -> bool {
        self.get(key).is_some_and(Value::is_truthy)
    }

    /// An existing key keeps its place.
    pub fn insert(&mut self, key: impl Into<Value>, value: impl Into<Value>) -> Option<Value> {
        self.edit().insert(key.into(), value.into())
    }

    #[must_use]
    pub fn with(mut self, key: impl Into<Value>, value: impl Into<Value>) -> Self {
        self.insert(key, value);
        self
    }

    /// The other entries keep their order.
    pub fn remove(&mut self, key: &str) -> Option<Value> {
        self.edit().shift_remove(key)
    }

    pub fn retain(&mut self, keep: impl FnMut(&Value, &mut Value) -> bool) {
        self.edit().retain(keep);
    }

    pub fn iter(&self) -> Iter<'_> {
        let earlier = self.earlier.as_ref().map(|earlier| earlier.iter());
        earlier.unwrap_or_default().chain(&self.entries)
    }

    /// The entries whose keys are text.
    pub fn named(&self) -> impl Iterator<Item = (&str, &Value)> {
        self.iter().filter_map(|(key, value)| Some((key.as_str()?, value)))
    }
}

impl<K: Into<Value>, V: Into<Value>> Extend<(K, V)> for Map {
    fn extend<I: IntoIterator<Item = (K, V)>>(&mut self, entries: I) {
        self.edit().extend(entries.into_iter().map(|(key, value)| (key.into(), value.into())));
    }
}

impl<K: Into<Value>, V: Into<Value>> FromIterator<(K, V)> for Map {
    fn from_iter<I: IntoIterator<Item = (K, V)>>(entries: I) -> Self {
        let mut map = Self::new();
        map.extend(entries);
        map
    }
}

impl IntoIterator for Map {
    type Item = (Value, Value);
    type IntoIter = indexmap::map::IntoIter<Value, Value>;

    fn into_iter(mut self) -> Self::IntoIter {
        std::mem::take(self.edit()).into_iter()
    }
}

impl<'a> IntoIterator for &'a Map {
    type Item = (&'a Value, &'a Value);
    type IntoIter = Iter<'a>;

    fn into_iter(self) -> Self::IntoIter {
        self.iter()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_mapping_that_shares_its_entries_is_like_any_other() {
        let mut maps = vec![(Map::new(), Map::new())];
        for round in 0..200_usize {
            let (shared, plain) = &maps[round];
            let key = format!("k{}", if round % 60 == 59 { round / 2 } else { round });
            maps.push((
                shared.updated(Map::new().with(&key, round)),
                plain.clone().with(&key, round),
            ));
        }
        assert!(maps.iter().any(|(shared, _)| shared.earlier.is_some()));
        for (mut shared, mut plain) in maps {
            assert!(shared.iter().eq(&plain) && shared.clone().into_iter().eq(plain.clone()));
            assert!(plain == shared && shared.get("k1") == plain.get("k1"));
            assert_eq!(shared.contents().size, plain.contents().size);
            assert_eq!(shared.remove("k0"), plain.remove("k0"));
            assert!(shared.iter().eq(&plain));
        }
    }
}
