//! A mapping that keeps its order. Keys are nearly always text, but YAML allows others.

use std::collections::BTreeMap;
use std::fmt;
use std::hash::Hash;
use std::sync::Arc;

use indexmap::{Equivalent, IndexMap};

use super::contents::KnownContents;
use super::{Contents, Value};

type Entries = IndexMap<Value, Value>;

#[derive(Clone, Default)]
pub struct Map {
    /// The first entries, if it was made by updating a mapping and shares them with that.
    earlier: Option<Arc<Earlier>>,
    /// No key is both here and in `earlier`.
    entries: Entries,
    /// Kept so that a large shared mapping is searched once, not at every use.
    contents: KnownContents,
}

#[derive(Clone)]
struct Earlier {
    shared: Arc<Entries>,
    /// The values that differ from the shared ones, by their places.
    replaced: BTreeMap<usize, Value>,
}

impl Earlier {
    fn at(&self, place: usize) -> Option<(&Value, &Value)> {
        let (key, value) = self.shared.get_index(place)?;
        Some((key, self.replaced.get(&place).unwrap_or(value)))
    }

    fn get(&self, key: &(impl Hash + Equivalent<Value> + ?Sized)) -> Option<&Value> {
        Some(self.at(self.shared.get_index_of(key)?)?.1)
    }

    fn into_entries(self) -> Entries {
        let mut entries = Arc::unwrap_or_clone(self.shared);
        for (place, value) in self.replaced {
            entries[place] = value;
        }
        entries
    }
}

#[derive(Clone)]
pub struct Iter<'a> {
    earlier: Option<&'a Earlier>,
    place: usize,
    later: indexmap::map::Iter<'a, Value, Value>,
}

impl<'a> Iterator for Iter<'a> {
    type Item = (&'a Value, &'a Value);

    #[inline]
    fn next(&mut self) -> Option<Self::Item> {
        match self.earlier.and_then(|earlier| earlier.at(self.place)) {
            None => self.later.next(),
            entry => {
                self.place += 1;
                entry
            }
        }
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        let left = self.earlier.map_or(0, |it| it.shared.len()) - self.place + self.later.len();
        (left, Some(left))
    }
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
            let later =
                std::mem::replace(&mut self.entries, Arc::unwrap_or_clone(earlier).into_entries());
            self.entries.extend(later);
        }
        &mut self.entries
    }

    /// These entries with `more` over them. Most of the entries are shared rather than copied, so a
    /// mapping can be built up or revised in a loop.
    #[must_use]
    pub fn updated(&self, more: Self) -> Self {
        let mut updated = self.clone();
        let unshared = self.entries.len() + self.earlier.as_ref().map_or(0, |it| it.replaced.len());
        // This balances copying the unshared entries each time against copying all now and then.
        if unshared > 16 + self.len().isqrt() {
            let shared = Arc::new(std::mem::take(updated.edit()));
            updated.earlier = Some(Arc::new(Earlier { shared, replaced: BTreeMap::new() }));
        }
        let mut contents = Some(self.contents());
        for (key, value) in more {
            contents = contents.and_then(|so_far| match self.get_by(&key) {
                Some(old) => so_far.replacing(old.contents(), value.contents()),
                None => Some(so_far.and(contents_of(&key, &value))),
            });
            match &mut updated.earlier {
                Some(earlier) if let Some(place) = earlier.shared.get_index_of(&key) => {
                    Arc::make_mut(earlier).replaced.insert(place, value)
                }
                _ => updated.entries.insert(key, value),
            };
        }
        updated.contents = contents.map(KnownContents::from).unwrap_or_default();
        updated
    }

    pub fn contents(&self) -> Contents {
        let entries = || self.iter().map(|(key, value)| contents_of(key, value));
        self.contents.get_or_find(|| entries().fold(Contents::default(), Contents::and))
    }

    pub fn len(&self) -> usize {
        self.entries.len() + self.earlier.as_ref().map_or(0, |earlier| earlier.shared.len())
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

    pub(super) fn shrink_to_fit(&mut self) {
        self.entries.shrink_to_fit();
    }

    pub fn retain(&mut self, keep: impl FnMut(&Value, &mut Value) -> bool) {
        self.edit().retain(keep);
    }

    pub fn iter(&self) -> Iter<'_> {
        Iter { earlier: self.earlier.as_deref(), place: 0, later: self.entries.iter() }
    }

    /// The entries whose keys are text.
    pub fn named(&self) -> impl Iterator<Item = (&str, &Value)> {
        self.iter().filter_map(|(key, value)| Some((key.as_str()?, value)))
    }
}

fn contents_of(key: &Value, value: &Value) -> Contents {
    // Keys are never rendered.
    Contents { unrendered: false, omit: false, ..key.contents() }.and(value.contents())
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
            let key = format!("k{}", if round % 3 == 2 { round / 5 } else { round });
            // Now and then the one value that is to be left out comes, and soon it goes again.
            let (key, value) = match round % 40 {
                30 => ("k0".into(), super::super::OMIT.into()),
                35 => ("k0".into(), Value::Null),
                _ => (key, Value::from("x".repeat(round))),
            };
            maps.push((
                shared.updated(Map::new().with(&key, &value)),
                plain.clone().with(&key, value),
            ));
        }
        assert!(
            maps.iter()
                .any(|(shared, _)| shared.earlier.as_ref().is_some_and(|it| it.replaced.len() > 1))
        );
        for (mut shared, mut plain) in maps {
            assert!(shared.iter().eq(&plain) && shared.clone().into_iter().eq(plain.clone()));
            assert!(plain == shared && shared.get("k1") == plain.get("k1"));
            assert_eq!(shared.contents().size, plain.contents().size);
            assert_eq!(shared.contents().omit, plain.contents().omit);
            assert_eq!(shared.remove("k0"), plain.remove("k0"));
            assert!(shared.iter().eq(&plain));
        }
    }
}
