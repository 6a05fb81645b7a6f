//! Why a template failed: cheaply while it may still be caught, in full once it is reported.

use std::cell::Cell;
use std::sync::Arc;

use super::{Dialect, Scope, limits};
use crate::bridge::Kind;
use crate::diagnostic::{Class, Diagnostic, Reason};
use crate::value::pattern::PatternError;
use crate::value::{Position, Text, Value};

#[derive(Clone, Debug)]
pub struct Error {
    pub diagnostic: Diagnostic,
    /// The cause is an undefined variable, attribute or item.
    pub undefined: bool,
    /// The variable, attribute or key that does not exist, if that is the cause.
    pub undefined_name: Option<Text>,
}

impl From<Diagnostic> for Error {
    fn from(diagnostic: Diagnostic) -> Self {
        Self { diagnostic, undefined: false, undefined_name: None }
    }
}

pub type Result<T> = std::result::Result<T, Error>;

impl From<Error> for Diagnostic {
    fn from(error: Error) -> Self {
        error.diagnostic
    }
}

pub type Outcome<T> = std::result::Result<T, Fault>;

#[derive(Clone, Debug)]
pub struct Fault(Arc<Details>);

#[derive(Clone, Debug)]
struct Details {
    diagnostic: Diagnostic,
    undefined: bool,
    undefined_name: Option<Text>,
    /// The variable that does not exist. Searching for a similar one waits until it is reported.
    missing: Option<Text>,
    /// The variables that were being rendered, innermost first.
    chain: Vec<Text>,
    sealed_vault: Option<Value>,
}

/// Returns a [`Fault`] with a formatted message.
macro_rules! fail {
    ($($message:tt)+) => {
        return Err($crate::template::error::Fault::new(format!($($message)+)))
    };
}
pub(super) use fail;

/// How many of the variables that led to a fault are named.
const CHAIN_SHOWN: usize = 12;

impl Fault {
    pub fn new(message: impl ToString) -> Self {
        Diagnostic::new(message.to_string()).into()
    }

    pub fn undefined(message: impl ToString) -> Self {
        Self::new(message).edit(|details| details.undefined = true)
    }

    /// `name` is a variable, an attribute or a key that does not exist.
    pub fn undefined_name(name: impl Into<Text>, message: impl ToString) -> Self {
        Self::undefined(message).edit(|details| {
            details.undefined_name = Some(name.into());
            details.diagnostic.reason = Some(Reason::UndefinedName);
        })
    }

    pub fn missing_variable(name: &Text) -> Self {
        Self::undefined_name(name.clone(), format!("'{name}' is undefined"))
            .edit(|details| details.missing = Some(name.clone()))
    }

    fn edit(mut self, change: impl FnOnce(&mut Details)) -> Self {
        change(Arc::make_mut(&mut self.0));
        self
    }

    pub fn hint(self, hint: &str) -> Self {
        self.edit(|details| details.diagnostic.hint = Some(hint.into()))
    }

    pub fn is_undefined(&self) -> bool {
        self.0.undefined
    }

    /// Marks the fault of a vault that cannot be opened. Such a value can still be passed around.
    pub fn of_vault(self, vault: &Value) -> Self {
        self.edit(|details| details.sealed_vault = Some(vault.clone()))
    }

    pub fn sealed_vault(&self) -> Option<&Value> {
        self.0.sealed_vault.as_ref()
    }

    /// The fault of something that used the vault, and so is not the vault itself.
    pub fn raised(self) -> Self {
        self.edit(|details| details.sealed_vault = None)
    }

    pub fn message(&self) -> &str {
        &self.0.diagnostic.message
    }

    /// The variable that the template named, if it is one that is undefined.
    pub fn variable(&self) -> Option<&Text> {
        self.0.chain.last().or(self.0.missing.as_ref())
    }

    /// Gives the place, unless a more exact one is already known.
    pub fn at(self, position: &Position) -> Self {
        self.edit(|details| _ = details.diagnostic.position.get_or_insert_with(|| position.clone()))
    }

    /// Takes the place and the variables of the fault that it overrules.
    pub fn in_place_of(self, other: &Self) -> Self {
        self.edit(|details| {
            details.diagnostic.position.clone_from(&other.0.diagnostic.position);
            details.chain.clone_from(&other.0.chain);
        })
    }

    pub fn through(self, variable: &str) -> Self {
        self.edit(|details| details.chain.push(variable.into()))
    }

    /// Names the method that failed.
    pub fn within_method(self, name: &str) -> Self {
        self.attributed(|it| it.message.insert_str(0, &format!("the method '{name}' failed: ")))
    }

    /// Names the filter, test or lookup that failed. In 2.18 the `msg` is the plugin's own, as
    /// `mandatory('...')` relies on, so the name goes beside it.
    pub fn within(self, kind: Kind, name: &str, dialect: Dialect) -> Self {
        let word = kind.word();
        self.attributed(|diagnostic| {
            if dialect == Dialect::V218 {
                diagnostic.hint.get_or_insert_with(|| format!("the {word} '{name}' failed"));
            } else {
                let is_short = kind != Kind::Lookup && !name.contains('.');
                let collection = if is_short { "ansible.builtin." } else { "" };
                let start = format!("The {word} plugin '{collection}{name}' failed: ");
                diagnostic.message.insert_str(0, &start);
            }
        })
    }

    /// Leaves a fault alone that only passed through.
    fn attributed(self, name_source: impl FnOnce(&mut Diagnostic)) -> Self {
        if self.is_undefined() || self.0.diagnostic.position.is_some() {
            return self;
        }
        self.edit(|details| name_source(&mut details.diagnostic))
    }

    pub fn report(self, scope: &dyn Scope) -> Error {
        let Details { mut diagnostic, undefined, undefined_name, missing, chain, .. } =
            Arc::unwrap_or_clone(self.0);
        let is_in_vault = diagnostic.is_in_vault();
        // Unlike muster's own messages, the parser's and the filters' repeat text without quoting it.
        if is_in_vault && !undefined && diagnostic.class != Class::Interrupted {
            diagnostic.message = "a template in this vault fails, and its text is not shown".into();
            diagnostic.hint =
                Some("if the value is not meant as a template, tag it !unsafe".into());
        }
        if !chain.is_empty() {
            let mut names: Vec<_> =
                chain.iter().rev().take(CHAIN_SHOWN).map(Text::as_str).collect();
            if chain.len() > CHAIN_SHOWN {
                names.push("...");
            }
            diagnostic.message += &format!(", in the value of {}", names.join(" -> "));
        }
        if let Some(name) = missing
            && !is_in_vault
        {
            diagnostic = diagnostic.suggest(&name, scope.names().iter().map(Text::as_str));
        }
        Error { diagnostic: diagnostic.redacted(), undefined, undefined_name }
    }
}

impl From<Diagnostic> for Fault {
    fn from(diagnostic: Diagnostic) -> Self {
        Self(Arc::new(Details {
            diagnostic,
            undefined: false,
            undefined_name: None,
            missing: None,
            chain: Vec::new(),
            sealed_vault: None,
        }))
    }
}

impl From<PatternError> for Fault {
    fn from(error: PatternError) -> Self {
        Self::new(error)
    }
}

/// How deep variables, macros, includes, expressions and data may nest, counted together.
const DEPTH_LIMIT: usize = 1000;

thread_local! {
    static DEPTH: Cell<usize> = const { Cell::new(0) };
}

/// Runs one level of a recursion whose depth the user decides.
pub fn nested<T>(step: impl FnOnce() -> Outcome<T>) -> Outcome<T> {
    limits::step()?;
    let depth = DEPTH.get();
    if depth >= DEPTH_LIMIT {
        fail!("recursive loop detected in template: more than {DEPTH_LIMIT} levels of nesting");
    }
    DEPTH.set(depth + 1);
    let outcome = with_stack(step);
    DEPTH.set(depth);
    outcome
}

/// Runs `step` on a new piece of stack if this one is nearly used up.
pub fn with_stack<T>(step: impl FnOnce() -> T) -> T {
    stacker::maybe_grow(512 << 10, 4 << 20, step)
}
