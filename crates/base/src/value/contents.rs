//! What a value holds at any depth.

use std::sync::atomic::{AtomicU64, Ordering};

use super::{Form, OMIT, Value};

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Contents {
    /// A template or a vault value.
    pub unrendered: bool,
    pub untrusted: bool,
    /// Trusted text that has Jinja's markers.
    pub markers: bool,
    /// Text that a template made, and whose trust is still to be decided.
    pub undecided: bool,
    pub omit: bool,
    /// A tuple or a set.
    pub collection: bool,
    /// Something that is not the same once Python has printed it and read it back.
    pub changed_by_printing: bool,
    /// In bytes, with each shared part counted as often as it appears.
    pub size: usize,
}

impl Contents {
    #[must_use]
    pub fn and(self, other: Self) -> Self {
        Self {
            unrendered: self.unrendered || other.unrendered,
            untrusted: self.untrusted || other.untrusted,
            markers: self.markers || other.markers,
            undecided: self.undecided || other.undecided,
            omit: self.omit || other.omit,
            collection: self.collection || other.collection,
            changed_by_printing: self.changed_by_printing || other.changed_by_printing,
            size: self.size.saturating_add(other.size),
        }
    }

    /// With one member in place of another. `None` if the old one may have been the last of its kind.
    pub(super) fn replacing(self, old: Self, new: Self) -> Option<Self> {
        let loses_nothing = new.and(Self { size: 0, ..old }) == new;
        loses_nothing.then(|| Self { size: self.size.saturating_sub(old.size), ..self }.and(new))
    }
}

/// A collection's contents once they are known. It is one word, since every mapping has one: a bit
/// that says so, seven flags, and the size.
#[derive(Default)]
pub(super) struct KnownContents(AtomicU64);

impl KnownContents {
    pub fn get_or_find(&self, find: impl FnOnce() -> Contents) -> Contents {
        let mut word = self.0.load(Ordering::Relaxed);
        if word == 0 {
            word = Self::from(find()).0.into_inner();
            self.0.store(word, Ordering::Relaxed);
        }
        let has = |bit: u32| word >> bit & 1 == 1;
        Contents {
            unrendered: has(1),
            untrusted: has(2),
            markers: has(3),
            undecided: has(4),
            omit: has(5),
            collection: has(6),
            changed_by_printing: has(7),
            size: (word >> 8) as usize,
        }
    }
}

impl From<Contents> for KnownContents {
    fn from(contents: Contents) -> Self {
        let Contents {
            unrendered,
            untrusted,
            markers,
            undecided,
            omit,
            collection,
            changed_by_printing,
            size,
        } = contents;
        let highest_first = [
            changed_by_printing,
            collection,
            omit,
            undecided,
            markers,
            untrusted,
            unrendered,
            true,
        ];
        let size = (size as u64).min(u64::MAX >> 8);
        Self(highest_first.into_iter().fold(size, |word, flag| word << 1 | u64::from(flag)).into())
    }
}

impl Clone for KnownContents {
    fn clone(&self) -> Self {
        Self(self.0.load(Ordering::Relaxed).into())
    }
}

impl Value {
    pub fn contents(&self) -> Contents {
        let size = size_of::<Self>() + self.as_str().map_or(0, str::len);
        let nothing = Contents { size, ..Contents::default() };
        match self {
            Self::Str(text) if text.as_str() == OMIT => Contents { omit: true, ..nothing },
            Self::Str(text) => Contents {
                untrusted: !text.is_trusted(),
                markers: text.is_trusted() && text.contains('{') && text.has_markers(),
                undecided: !text.is_trusted() && text.form() == Form::Computed,
                changed_by_printing: !text.form().is_ordinary(),
                ..nothing
            },
            Self::Float(number) => Contents { changed_by_printing: !number.is_finite(), ..nothing },
            Self::Template(_) | Self::Vault(_) => Contents { unrendered: true, ..nothing },
            Self::List(items) => nothing.and(items.contents()),
            Self::Collection(_, items) => {
                Contents { collection: true, ..nothing }.and(items.contents())
            }
            Self::Map(map) => nothing.and(map.contents()),
            _ => nothing,
        }
    }
}
