//! A mapping that keeps its order. Keys are nearly always text, but YAML allows others.

use std::fmt;
use std::sync::OnceLock;

use indexmap::{Equivalent, IndexMap};

use super::{Contents, Value};

#[derive(Clone, Default)]
pub struct Map {
    entries: IndexMap<Value, Value>,
    /// Kept so that a large shared mapping is searched once, not at every use.
    contents: OnceLock<Contents>,
}

impl PartialEq for Map {
    fn eq(&self, other: &Self) -> bool {
        self.entries == other.entries
    }
}

impl Eq for Map {}

impl fmt::Debug for Map {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.entries.fmt(out)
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

    fn edit(&mut self) -> &mut IndexMap<Value, Value> {
        self.contents.take();
        &mut self.entries
    }

    pub fn contents(&self) -> Contents {
        *self.contents.get_or_init(|| {
            self.iter().fold(Contents::default(), |found, (key, value)| {
                // Keys are never rendered.
                let key = Contents { unrendered: false, omit: false, ..key.contents() };
                found.and(key).and(value.contents())
            })
        })
    }

    pub fn len(&self) -> usize {
        self.entries.len()
    }

    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    pub fn get(&self, key: &str) -> Option<&Value> {
        self.entries.get(key)
    }

    pub fn get_mut(&mut self, key: &str) -> Option<&mut Value> {
        self.edit().get_mut(key)
    }

    /// As [`Map::get`], for a key of any kind.
    pub fn get_by(&self, key: &Value) -> Option<&Value> {
        self.entries.get(key)
    }

    pub fn contains(&self, key: &str) -> bool {
        self.entries.contains_key(key)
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

    pub fn iter(&self) -> indexmap::map::Iter<'_, Value, Value> {
        self.entries.iter()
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

    fn into_iter(self) -> Self::IntoIter {
        self.entries.into_iter()
    }
}

impl<'a> IntoIterator for &'a Map {
    type Item = (&'a Value, &'a Value);
    type IntoIter = indexmap::map::Iter<'a, Value, Value>;

    fn into_iter(self) -> Self::IntoIter {
        self.iter()
    }
}
