//! The items of a list. A list that is made by adding to another shares the other's items, so
//! building one up in a loop takes time and memory in step with its length.

use std::cell::UnsafeCell;
use std::collections::HashMap;
use std::fmt;
use std::mem::MaybeUninit;
use std::ops::{Deref, Range};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, OnceLock};

use super::contents::KnownContents;
use super::{Contents, Form, Text, Value};

/// A shorter list is copied, and searched from its start.
const LONG: usize = 32;
/// An index costs about as much as this many searches.
const SEARCHES_BEFORE_INDEX: usize = 16;

pub struct Items {
    storage: Storage,
    contents: KnownContents,
    searches: AtomicUsize,
    /// Where each text first is.
    places: OnceLock<Arc<HashMap<Text, usize>>>,
}

enum Storage {
    Own(Vec<Value>),
    /// These slots of the buffer, all of which are filled.
    Part(Arc<Buffer>, Range<usize>),
}

/// Slots that are filled outwards from one place, each once, and then never change.
struct Buffer {
    slots: Box<[UnsafeCell<MaybeUninit<Value>>]>,
    /// Those from `front` up to `back` are claimed.
    front: AtomicUsize,
    back: AtomicUsize,
}

// SAFETY: a slot is written only by the one caller of `fill` that claimed it, and is read only
// through a `Storage::Part` that this caller makes afterwards. `Value` is `Send` and `Sync`.
unsafe impl Sync for Buffer {}

impl Buffer {
    /// The items, with free slots on either side.
    fn holding(items: &[Value], room: usize) -> (Self, Range<usize>) {
        let empty = |_| UnsafeCell::new(MaybeUninit::uninit());
        let slots = (0..items.len() + 2 * room).map(empty).collect();
        let buffer = Self { slots, front: room.into(), back: room.into() };
        let part = buffer.widen(room..room, &[], items).expect("there is room");
        (buffer, part)
    }

    /// `None` unless the slots that this needs on either side of `part` are there and free.
    fn widen(&self, part: Range<usize>, before: &[Value], after: &[Value]) -> Option<Range<usize>> {
        let wider = part.start.checked_sub(before.len())?..part.end + after.len();
        let filled = wider.end <= self.slots.len()
            && self.fill(&self.front, part.start, wider.start, before)
            && self.fill(&self.back, part.end, wider.end, after);
        filled.then_some(wider)
    }

    /// Moves an edge outwards over the items' slots. False, with nothing done, unless it is at `from`.
    fn fill(&self, edge: &AtomicUsize, from: usize, to: usize, items: &[Value]) -> bool {
        if items.is_empty() {
            return true;
        }
        if edge.compare_exchange(from, to, Ordering::AcqRel, Ordering::Acquire).is_err() {
            return false;
        }
        for (slot, item) in self.slots[from.min(to)..].iter().zip(items) {
            // SAFETY: the claim above gave these slots to this call alone, and no list has them yet.
            unsafe { slot.get().write(MaybeUninit::new(item.clone())) };
        }
        true
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        for slot in &mut self.slots[*self.front.get_mut()..*self.back.get_mut()] {
            // SAFETY: `fill` writes every slot that it claims; cloning a value cannot unwind.
            unsafe { slot.get_mut().assume_init_drop() };
        }
    }
}

impl Items {
    fn stored(storage: Storage) -> Self {
        let (contents, searches, places) = Default::default();
        Self { storage, contents, searches, places }
    }

    pub fn as_slice(&self) -> &[Value] {
        match &self.storage {
            Storage::Own(items) => items,
            // SAFETY: these slots are filled and never written again, and each is laid out as a value.
            Storage::Part(buffer, part) => unsafe {
                std::slice::from_raw_parts(buffer.slots.as_ptr().add(part.start).cast(), part.len())
            },
        }
    }

    pub fn contents(&self) -> Contents {
        self.contents.get_or_find(|| contents_of(self))
    }

    /// These items, with others before and after them.
    #[must_use]
    pub fn between(&self, before: &[Value], after: &[Value]) -> Self {
        let added = before.len() + after.len();
        let storage = match &self.storage {
            Storage::Part(buffer, part)
                if let Some(wider) = buffer.widen(part.clone(), before, after) =>
            {
                Storage::Part(buffer.clone(), wider)
            }
            _ if self.len() + added < LONG || added > self.len() => {
                Storage::Own([before, self, after].concat())
            }
            _ => {
                let (buffer, part) = Buffer::holding(self, added + self.len() / 4);
                let wider = buffer.widen(part, before, after).expect("there is room");
                Storage::Part(Arc::new(buffer), wider)
            }
        };
        let contents = self.contents().and(contents_of(before)).and(contents_of(after));
        Self { contents: contents.into(), ..Self::stored(storage) }
    }

    pub fn push(&mut self, item: Value) {
        *self = self.between(&[], &[item]);
    }

    /// The first place of this text. A date, bytes or a large number is not text.
    pub fn place_of(&self, wanted: &str) -> Option<usize> {
        fn text_of(item: &Value) -> Option<&Text> {
            item.as_text().filter(|text| {
                !matches!(text.form(), Form::Timestamp | Form::Bytes | Form::LargeInt)
            })
        }
        if self.len() < LONG
            || self.searches.fetch_add(1, Ordering::Relaxed) < SEARCHES_BEFORE_INDEX
        {
            return self
                .iter()
                .position(|item| text_of(item).is_some_and(|it| it.as_str() == wanted));
        }
        let index = || {
            let last_first = self.iter().enumerate().rev();
            Arc::new(
                last_first.filter_map(|(at, item)| Some((text_of(item)?.clone(), at))).collect(),
            )
        };
        self.places.get_or_init(index).get(wanted).copied()
    }
}

fn contents_of(items: &[Value]) -> Contents {
    items.iter().map(Value::contents).fold(Contents::default(), Contents::and)
}

impl Deref for Items {
    type Target = [Value];

    fn deref(&self) -> &[Value] {
        self.as_slice()
    }
}

impl From<Vec<Value>> for Items {
    fn from(items: Vec<Value>) -> Self {
        Self::stored(Storage::Own(items))
    }
}

impl Default for Items {
    fn default() -> Self {
        Vec::new().into()
    }
}

impl Clone for Items {
    fn clone(&self) -> Self {
        self.to_vec().into()
    }
}

impl PartialEq for Items {
    fn eq(&self, other: &Self) -> bool {
        self.as_slice() == other.as_slice()
    }
}

impl fmt::Debug for Items {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.as_slice().fmt(out)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lists_that_grow_from_one_another_each_keep_their_own_items() {
        let marker = Text::from("shared");
        let mut lists = vec![(Items::default(), Vec::new())];
        for round in 0..600_usize {
            // Mostly the latest, and now and then an earlier one, whose next slot is taken.
            let (items, expected) = &lists[if round % 7 == 6 { round - round % 5 } else { round }];
            let more = [round.into(), Value::from(&marker)];
            let more = &more[..round % 3];
            let (before, after) =
                more.split_at(if round / 50 % 2 == 1 { more.len().min(1) } else { 0 });
            lists.push((items.between(before, after), [before, expected, after].concat()));
        }
        for (items, expected) in &lists {
            assert_eq!(items.as_slice(), expected);
            assert_eq!(items.contents().size, contents_of(expected).size);
            assert_eq!(items.contents().untrusted, contents_of(expected).untrusted);
        }
        drop(lists);
        assert_eq!(Arc::strong_count(marker.shared()), 1);
    }

    #[test]
    fn threads_that_add_to_one_list_do_not_see_each_other() {
        let start = Items::from(vec![Value::Null; 100]).between(&[Value::Null], &[]);
        std::thread::scope(|scope| {
            for number in 0..8 {
                let start = &start;
                scope.spawn(move || {
                    let longer = start.between(&[number.into()], &[number.into()]);
                    assert_eq!([&longer[0], &longer[102]], [&number.into(); 2]);
                });
            }
        });
        assert_eq!(start.len(), 101);
    }

    #[test]
    fn a_text_is_found_at_its_first_place_with_and_without_the_index() {
        let mut names = vec![Value::binary("h3")];
        names.extend((0..100).map(|number| Value::from(format!("h{}", number % 50))));
        let names = Items::from(names);
        for _ in 0..SEARCHES_BEFORE_INDEX {
            assert_eq!((names.place_of("h3"), names.place_of("h50")), (Some(4), None));
        }
    }
}
