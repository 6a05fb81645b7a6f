//! What can be wrong with arguments, in the words that playbooks match on.

use std::fmt::Display;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("missing required arguments: {0}")]
    Missing(&'static str),
    #[error("unsupported parameter '{given}'; supported parameters include: {}", known.join(", "))]
    Unknown { given: String, known: &'static [&'static str] },
    #[error("{field} is given twice, once as {spelling}")]
    Repeated { field: &'static str, spelling: String },
    #[error("{error} found in {name}")]
    Within { name: String, error: Box<Error> },
    #[error("{0}")]
    Other(String),
}

impl Error {
    pub fn is_missing(&self) -> bool {
        match self {
            Self::Missing(_) => true,
            Self::Within { error, .. } => error.is_missing(),
            _ => false,
        }
    }

    /// Notes the name that was being read when a field came up a second time.
    pub fn spelt(self, name: &str) -> Self {
        match self {
            Self::Repeated { field, spelling } if spelling.is_empty() => {
                Self::Repeated { field, spelling: name.to_owned() }
            }
            other => other,
        }
    }
}

impl serde::de::Error for Error {
    fn custom<T: Display>(message: T) -> Self {
        Self::Other(message.to_string())
    }

    fn missing_field(field: &'static str) -> Self {
        Self::Missing(field)
    }

    fn unknown_field(given: &str, known: &'static [&'static str]) -> Self {
        Self::Unknown { given: given.to_owned(), known }
    }

    fn duplicate_field(field: &'static str) -> Self {
        Self::Repeated { field, spelling: String::new() }
    }
}
