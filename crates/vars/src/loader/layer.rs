//! One source of variables, and where each was defined.

use std::sync::Arc;

use indexmap::IndexMap;

use crate::diagnostic::{Diagnostic, Result};
use crate::value::{Map, Position, Text, Value};
use crate::yaml::{Kind, Node};

#[derive(Clone, Debug, Default)]
pub struct Layer(IndexMap<Text, Definition>);

#[derive(Clone, Debug)]
pub struct Definition {
    /// Not yet rendered.
    pub value: Value,
    pub position: Option<Position>,
    /// An earlier one in the same layer, for `muster explain`.
    pub replaced: Option<Arc<Definition>>,
}

impl Layer {
    /// The variables of a YAML mapping. An empty document has none.
    pub fn from_node(node: &Node) -> Result<Self> {
        let mut layer = Self::default();
        match &node.kind {
            Kind::Scalar(Value::Null) => {}
            Kind::Mapping(entries) => {
                for (key, value) in entries.iter() {
                    layer.set(name_of(&key.to_value()), value.to_value(), Some(&key.position));
                }
            }
            _ => {
                let found = node.to_value().kind();
                let message =
                    format!("variables must be a mapping of names to values, not {found}");
                return Err(Diagnostic::syntax(message, &node.position));
            }
        }
        Ok(layer)
    }

    pub fn from_map(map: &Map, position: Option<&Position>) -> Self {
        let mut layer = Self::default();
        for (key, value) in map {
            layer.set(name_of(key), value.clone(), position);
        }
        layer
    }

    pub fn set(&mut self, name: impl Into<Text>, value: Value, position: Option<&Position>) {
        self.0
            .insert(name.into(), Definition { value, position: position.cloned(), replaced: None });
    }

    pub fn get(&self, name: &str) -> Option<&Definition> {
        self.0.get(name)
    }

    pub fn remove(&mut self, name: &str) -> Option<Definition> {
        self.0.shift_remove(name)
    }

    /// Takes a value out to change it in place; the name keeps its place until it is set again.
    pub fn take(&mut self, name: &str) -> Option<Value> {
        self.0.get_mut(name).map(|definition| std::mem::take(&mut definition.value))
    }

    pub fn len(&self) -> usize {
        self.0.len()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn iter(&self) -> impl Iterator<Item = (&Text, &Definition)> {
        self.0.iter()
    }

    /// Adds the variables of a later source. With `merge`, mappings of the same name are merged.
    pub fn absorb(&mut self, later: &Self, merge: bool) {
        for (name, definition) in later.iter() {
            let value = match self.get(name) {
                Some(earlier) if merge => merged(&earlier.value, &definition.value),
                _ => definition.value.clone(),
            };
            self.set(name.clone(), value, definition.position.as_ref());
        }
    }

    /// As [`Layer::absorb`], but remembers what is replaced. For what is read once, from files.
    pub fn supersede(&mut self, later: &Self, merge: bool) {
        let both = later.iter().filter_map(|(name, _)| Some((name, self.get(name)?.clone())));
        let replaced: Vec<_> = both.collect();
        self.absorb(later, merge);
        for (name, earlier) in replaced {
            self.0[name].replaced = Some(Arc::new(earlier));
        }
    }

    pub fn to_map(&self) -> Map {
        self.iter().map(|(name, definition)| (name, &definition.value)).collect()
    }
}

/// `later` over `earlier`, recursively where both are mappings.
pub fn merged(earlier: &Value, later: &Value) -> Value {
    let (Value::Map(base), Value::Map(additions)) = (earlier, later) else {
        return later.clone();
    };
    let mut result = Map::clone(base);
    for (key, value) in additions.iter() {
        let value = base.get_by(key).map_or_else(|| value.clone(), |old| merged(old, value));
        result.insert(key, value);
    }
    Value::Map(Arc::new(result))
}

fn name_of(key: &Value) -> Text {
    key.as_text().cloned().unwrap_or_else(|| key.to_string().into())
}
