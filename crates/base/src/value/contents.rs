//! What a value holds at any depth.

use super::{OMIT, Value};

#[derive(Clone, Copy, Debug, Default)]
pub struct Contents {
    /// A template or a vault value.
    pub unrendered: bool,
    pub untrusted: bool,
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
            omit: self.omit || other.omit,
            collection: self.collection || other.collection,
            changed_by_printing: self.changed_by_printing || other.changed_by_printing,
            size: self.size.saturating_add(other.size),
        }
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
                changed_by_printing: !text.form().is_ordinary(),
                ..nothing
            },
            Self::Float(number) => Contents { changed_by_printing: !number.is_finite(), ..nothing },
            Self::Template(_) | Self::Vault(_) => Contents { unrendered: true, ..nothing },
            Self::List(items) => items.iter().map(Self::contents).fold(nothing, Contents::and),
            Self::Collection(_, items) => (items.iter().map(Self::contents))
                .fold(Contents { collection: true, ..nothing }, Contents::and),
            Self::Map(map) => nothing.and(map.contents()),
            _ => nothing,
        }
    }
}
