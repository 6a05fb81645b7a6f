//! Membership by hash, also for the lists and mappings that Python compares one by one.

use std::collections::{HashMap, HashSet};
use std::hash::{DefaultHasher, Hash, Hasher};

use super::{Data, float_to_int};
use crate::template::error::Outcome;
use crate::template::limits;
use crate::value::Value;

/// Values seen so far, by Python's equality.
#[derive(Default)]
pub struct Seen {
    hashed: HashSet<Value>,
    others: Vec<Data>,
    /// Those of `others` that have a digest.
    by_digest: HashMap<u64, Vec<Data>>,
    has_undigested: bool,
}

/// A template can make a list that holds itself.
const DEEPEST_DIGESTED: usize = 12;

/// The same for all that are equal. `None` if only comparing can tell, or if that may fail.
pub(super) fn digest(item: &Data, depth: usize) -> Option<u64> {
    limits::step().ok().filter(|()| depth <= DEEPEST_DIGESTED)?;
    let mut hasher = DefaultHasher::new();
    match item {
        Data::None => {}
        Data::Str(text) => text.hash(&mut hasher),
        // Adding zero makes one number of 0.0 and -0.0.
        Data::Bool(_) | Data::Int(_) | Data::Float(_) => {
            (item.as_float()? + 0.0).to_bits().hash(&mut hasher)
        }
        Data::List(_) | Data::Tuple(_) => {
            for member in item.items().ok()?.iter() {
                digest(member, depth + 1)?.hash(&mut hasher);
            }
        }
        Data::Dict(dict) if dict.special_class().is_none() => {
            let entry = |(key, value)| digest(&Data::tuple(vec![key, value]), depth);
            let mut entries = dict.pairs().into_iter().map(entry).collect::<Option<Vec<_>>>()?;
            entries.sort_unstable();
            entries.hash(&mut hasher);
        }
        _ => return None,
    }
    Some(hasher.finish())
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
            None => self.has_other(item, digest(item, 0)),
        }
    }

    fn has_other(&self, item: &Data, digest: Option<u64>) -> Outcome<bool> {
        let candidates = match digest.filter(|_| !self.has_undigested) {
            Some(digest) => self.by_digest.get(&digest).map_or(&[][..], Vec::as_slice),
            None => &self.others,
        };
        Ok(item.clone().defined()?.index_in(candidates)?.is_some())
    }

    /// Whether it is new.
    pub fn add(&mut self, item: &Data) -> Outcome<bool> {
        limits::scan(item.as_str().map_or(0, str::len))?;
        if let Some(key) = Self::hash_key(item) {
            return Ok(self.hashed.insert(key));
        }
        let digest = digest(item, 0);
        let new = !self.has_other(item, digest)?;
        if new {
            self.others.push(item.clone());
            match digest {
                Some(digest) => self.by_digest.entry(digest).or_default().push(item.clone()),
                None => self.has_undigested = true,
            }
        }
        Ok(new)
    }
}
