//! The releases of ansible-core that muster can follow.

use std::fmt;

/// Whose rules apply where the releases differ. A later release compares as greater.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Dialect {
    #[default]
    V218,
    V219,
    V220,
    V221,
    V222,
}

impl Dialect {
    pub const ALL: [Self; 5] = [Self::V218, Self::V219, Self::V220, Self::V221, Self::V222];

    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|dialect| dialect.name() == name)
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::V218 => "2.18",
            Self::V219 => "2.19",
            Self::V220 => "2.20",
            Self::V221 => "2.21",
            Self::V222 => "2.22",
        }
    }

    /// The hint for something that this release brought.
    pub fn advice(self) -> String {
        format!("ansible-core {self} brought this; use --dialect {self} or a later one")
    }

    /// The release that it is checked against, and that `ansible_version` gives.
    pub fn release(self) -> [u8; 3] {
        match self {
            Self::V218 => [2, 18, 19],
            Self::V219 => [2, 19, 15],
            Self::V220 => [2, 20, 10],
            Self::V221 => [2, 21, 6],
            Self::V222 => [2, 22, 0],
        }
    }
}

impl fmt::Display for Dialect {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(self.name())
    }
}
