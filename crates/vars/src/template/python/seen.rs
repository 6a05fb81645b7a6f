//! Membership that is quick for text and numbers, and still works for lists and mappings.

use std::collections::HashSet;

use super::{Data, float_to_int};
use crate::template::error::Outcome;
use crate::template::limits;
use crate::value::Value;

/// Values seen so far, by Python's equality.
#[derive(Default)]
pub struct Seen {
    hashed: HashSet<Value>,
    others: Vec<Data>,
}

impl Seen {
    pub fn of(items: &[Data]) -> Outcome<Self> {
        let mut seen = Self::default();
        items.iter().try_for_each(|item| seen.add(item).map(drop))?;
        Ok(seen)
    }

    fn hash_key(item: &Data) -> Option<Value> {
        match item {
            Data::Str(text) => Some(text.into()),
            Data::Float(number) if number.fract() == 0.0 => {
                float_to_int(*number).ok().map(Value::Int)
            }
            Data::None => Some(Value::Null),
            // Only pairs and the like: nesting is the template's to choose, and so is not followed.
            Data::Tuple(items) if !items.iter().any(|item| matches!(item, Data::Tuple(_))) => {
                items.iter().map(Self::hash_key).collect::<Option<_>>().map(Value::tuple)
            }
            _ => item.as_int().map(Value::Int),
        }
    }

    pub fn has(&self, item: &Data) -> Outcome<bool> {
        match Self::hash_key(item) {
            Some(key) => Ok(self.hashed.contains(&key)),
            None => Ok(item.clone().defined()?.index_in(&self.others)?.is_some()),
        }
    }

    /// Whether it is new.
    pub fn add(&mut self, item: &Data) -> Outcome<bool> {
        limits::scan(item.as_str().map_or(0, str::len))?;
        if let Some(key) = Self::hash_key(item) {
            return Ok(self.hashed.insert(key));
        }
        let new = !self.has(item)?;
        if new {
            self.others.push(item.clone());
        }
        Ok(new)
    }
}
