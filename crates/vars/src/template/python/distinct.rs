//! Lists that are known to have no repeats, so that `unique` and `union` in a loop look only at
//! what each round adds.

use std::collections::hash_map::Entry;
use std::collections::{HashMap, VecDeque};
use std::slice;
use std::sync::Arc;

use parking_lot::Mutex;

use super::{Data, Seen, seen};
use crate::value::{Items, Value};

/// A shorter list is as quickly gone through.
const LONG: usize = 32;
const LISTS_KEPT: usize = 16;

#[derive(Default)]
pub struct DistinctLists(Mutex<VecDeque<Index>>);

/// It serves every list that starts at the same address: those differ only in their lengths.
struct Index {
    items: Arc<Items>,
    /// By digest, for as many items from the start as differ in that.
    places: HashMap<u64, usize>,
}

/// The same for all that are equal, with or without regard to case.
fn digest(item: &Data) -> Option<u64> {
    match item {
        Data::Str(text) => seen::digest(&text.to_lowercase().into(), 0),
        other => seen::digest(other, 0),
    }
}

impl Index {
    fn extend_to(&mut self, items: &Arc<Items>) {
        if items.len() > self.items.len() {
            self.items = items.clone();
        }
        for (place, item) in items.iter().enumerate().skip(self.places.len()) {
            match digest(&item.into()).map(|digest| self.places.entry(digest)) {
                Some(Entry::Vacant(free)) => free.insert(place),
                _ => break,
            };
        }
    }

    /// Those of `added` that are neither in `start` nor repeated.
    fn new_among(&self, start: &[Value], added: &[Data]) -> Option<Vec<Data>> {
        let (mut new, mut new_places) = (Vec::<Data>::new(), HashMap::new());
        for item in added {
            let digest = digest(item)?;
            let old = self.places.get(&digest).and_then(|place| start.get(*place)).map(Data::from);
            match old.or_else(|| new.get::<usize>(*new_places.get(&digest)?).cloned()) {
                Some(alike) if Seen::of(slice::from_ref(&alike)).ok()?.has(item).ok()? => {}
                Some(_) => return None,
                None => {
                    new_places.insert(digest, new.len());
                    new.push(item.clone());
                }
            }
        }
        Some(new)
    }
}

impl DistinctLists {
    /// The items of `list` and then `more`, each once. `None` unless it starts with a variable's
    /// long list that has no repeats, and it does not matter whether case counts.
    pub fn without_repeats(&self, list: &Data, more: &[Data]) -> Option<Data> {
        let Data::List(list) = list else { return None };
        let (start, added) = list.start_and_rest()?;
        let Value::List(items) = start.unchanged()? else { return None };
        if items.len() < LONG {
            return None;
        }
        let mut index = self.take_index(&items);
        index.extend_to(&items);
        let has_no_repeats = index.places.len() >= items.len();
        let new = has_no_repeats.then(|| index.new_among(&items, &[&added, more].concat()));
        let mut kept = self.0.lock();
        kept.truncate(LISTS_KEPT - 1);
        kept.push_front(index);
        Some(start.followed_by(&new??).into())
    }

    fn take_index(&self, items: &Arc<Items>) -> Index {
        let mut kept = self.0.lock();
        let place = kept.iter().position(|index| index.items.as_ptr() == items.as_ptr());
        let new = || Index { items: items.clone(), places: HashMap::new() };
        place.and_then(|place| kept.remove(place)).unwrap_or_else(new)
    }
}
