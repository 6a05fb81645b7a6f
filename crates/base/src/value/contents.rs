//! What a value holds at any depth.

use super::{OMIT, Value};

#[derive(Clone, Copy, Debug, Default)]
pub struct Contents {
    /// A template or a vault value.
    pub unrendered: bool,
    pub untrusted: bool,
    pub omit: bool,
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
            Self::Str(text) => Contents { untrusted: !text.is_trusted(), ..nothing },
            Self::Template(_) | Self::Vault(_) => Contents { unrendered: true, ..nothing },
            Self::List(items) => items.iter().map(Self::contents).fold(nothing, Contents::and),
            Self::Map(map) => nothing.and(map.contents()),
            _ => nothing,
        }
    }
}
