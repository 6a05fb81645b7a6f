//! Errors and warnings about what the user wrote: the cause, the place and a next step.

pub mod redaction;
mod warnings;

use std::fmt;

use redaction::MASK;
pub use warnings::{Censor, print_warnings_with, route_warnings, warn, warnings};

use crate::sys::Failure;
use crate::value::Position;

pub type Result<T> = std::result::Result<T, Diagnostic>;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Diagnostic {
    pub message: String,
    pub position: Option<Position>,
    pub hint: Option<String>,
    pub class: Class,
    /// Set where some caller acts on the reason, so that none has to read the message.
    pub reason: Option<Reason>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Reason {
    /// A template used a variable or an attribute that does not exist.
    UndefinedName,
    /// A task names a module that is neither native nor installed.
    UnknownModule,
    /// A host pattern matches nothing in the inventory.
    UnmatchedPattern,
    /// A task names a module of a collection that is not installed.
    MissingCollection,
    /// A task needs something of Ansible's that muster cannot run.
    UnsupportedTask,
    /// A setting or a plugin that muster leaves out, and without which results may differ.
    ChangesResults,
    /// A misspelt name, without whose value a new cluster would be wrong for good.
    ShapesCluster,
    /// A lookup or a task names a file that the controller lacks.
    MissingFile,
}

/// The kinds of error that Ansible's exit codes tell apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Class {
    General,
    /// A file does not parse, or is not a valid playbook.
    Syntax,
    /// The command line or the configuration is wrong.
    Options,
    /// The user stopped the run; nothing is wrong with what was being read or rendered.
    Interrupted,
}

impl Class {
    pub fn exit_code(self) -> u8 {
        match self {
            Self::General => 1,
            Self::Syntax => 4,
            Self::Options => 5,
            Self::Interrupted => 99,
        }
    }
}

impl Diagnostic {
    pub fn new(message: impl Into<String>) -> Self {
        Self {
            message: message.into(),
            position: None,
            hint: None,
            class: Class::General,
            reason: None,
        }
    }

    pub fn syntax(message: impl Into<String>, position: &Position) -> Self {
        Self { class: Class::Syntax, ..Self::new(message) }.at(position)
    }

    pub fn options(message: impl Into<String>) -> Self {
        Self { class: Class::Options, ..Self::new(message) }
    }

    /// Gives the place, unless a more exact one is already known.
    #[must_use]
    pub fn at(mut self, position: &Position) -> Self {
        self.position.get_or_insert_with(|| position.clone());
        self
    }

    #[must_use]
    pub fn hint(mut self, hint: impl Into<String>) -> Self {
        self.hint = Some(hint.into());
        self
    }

    #[must_use]
    pub fn because(self, reason: Reason) -> Self {
        Self { reason: Some(reason), ..self }
    }

    /// Hints at the known name that is closest to a misspelt one, if any is close.
    #[must_use]
    pub fn suggest<S: AsRef<str>>(self, given: &str, known: impl IntoIterator<Item = S>) -> Self {
        match crate::value::closest_name(given, known) {
            Some(name) => self.hint(format!("did you mean '{name}'?")),
            None => self,
        }
    }

    pub fn is_in_vault(&self) -> bool {
        self.position.as_ref().is_some_and(|position| redaction::is_vault(&position.file))
    }

    /// Without anything that came from a vault. About a place in one, it quotes nothing at all.
    #[must_use]
    pub fn redacted(&self) -> Self {
        let redact = |text: &str| match self.is_in_vault() {
            true => redaction::masked(&without_quotations(text)),
            false => redaction::masked(text),
        };
        Self {
            message: redact(&self.message),
            hint: self.hint.as_deref().map(redact),
            ..self.clone()
        }
    }
}

/// What is quoted may itself hold quotes, so all from the first to the last goes.
fn without_quotations(text: &str) -> String {
    let opens = |(at, _): &(usize, &str)| !text[..*at].ends_with(char::is_alphanumeric);
    let first = text.match_indices('\'').find(opens).map(|(at, _)| at);
    match first.zip(text.rfind('\'')) {
        Some((first, last)) if first < last => {
            format!("{}{MASK}{}", &text[..=first], &text[last..])
        }
        _ => text.to_owned(),
    }
}

impl fmt::Display for Diagnostic {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(position) = &self.position {
            write!(out, "{position}: ")?;
        }
        out.write_str(&self.message)?;
        self.hint.iter().try_for_each(|hint| write!(out, " ({hint})"))
    }
}

impl std::error::Error for Diagnostic {}

impl From<Failure> for Diagnostic {
    fn from(failure: Failure) -> Self {
        Self::new(failure.message)
    }
}
