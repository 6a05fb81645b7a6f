//! Bounds the backtracking of all the searches in one render or one module together.
//!
//! The engine can only limit a single search, and does not say what one took. So a search starts
//! with a small limit, and each time that it fails it is charged that and tried with a larger one.

use std::cell::Cell;
use std::sync::OnceLock;

use fancy_regex::{Error, Regex, RegexBuilder, RuntimeError};

const BUDGET: usize = 100_000_000;
const LIMITS: [usize; 9] =
    [1 << 10, 1 << 12, 1 << 14, 1 << 16, 1 << 18, 1 << 20, 1 << 22, 1 << 24, BUDGET];
const COMPILED_SIZE_LIMIT: usize = 256 << 20;

thread_local! {
    /// `None` until a render or a module starts; each search then has only its own limit.
    static REMAINING: Cell<Option<usize>> = const { Cell::new(None) };
}

/// Starts a piece of work on this thread, whose searches share one budget.
pub fn renew_backtracking_budget() {
    REMAINING.set(Some(BUDGET));
}

#[derive(Debug)]
pub struct Compiled {
    source: String,
    not_empty: bool,
    /// For each of [`LIMITS`]. Few patterns ever need more than the first.
    regexes: [OnceLock<Box<Regex>>; LIMITS.len()],
}

impl Compiled {
    pub fn new(source: String, not_empty: bool) -> Result<Self, Error> {
        let compiled = Self { source, not_empty, regexes: Default::default() };
        compiled.regex(0)?;
        Ok(compiled)
    }

    fn regex(&self, level: usize) -> Result<&Regex, Error> {
        if let Some(known) = self.regexes[level].get() {
            return Ok(known);
        }
        let built = RegexBuilder::new(&self.source)
            .backtrack_limit(LIMITS[level])
            .delegate_size_limit(COMPILED_SIZE_LIMIT)
            .find_not_empty(self.not_empty)
            .build()?;
        Ok(self.regexes[level].get_or_init(|| Box::new(built)))
    }

    pub fn search<T>(&self, attempt: impl Fn(&Regex) -> Result<T, Error>) -> Result<T, Error> {
        for (level, limit) in LIMITS.into_iter().enumerate() {
            match attempt(self.regex(level)?) {
                Err(Error::RuntimeError(RuntimeError::BacktrackLimitExceeded)) => {}
                outcome => return outcome,
            }
            // The attempt itself, and about what the next will take.
            REMAINING.set(REMAINING.get().map(|steps| steps.saturating_sub(3 * limit)));
            if REMAINING.get() == Some(0) {
                break;
            }
        }
        Err(Error::RuntimeError(RuntimeError::BacktrackLimitExceeded))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::value::pattern::Pattern;

    #[test]
    fn searches_that_each_pass_alone_are_refused_together() {
        let (pattern, line) = (Pattern::new(r"(a|aa)+\1b").unwrap(), "a".repeat(16));
        REMAINING.set(Some(500_000));
        let passed = (0..1000).take_while(|_| pattern.is_found(&line).is_ok()).count();
        assert!((1..1000).contains(&passed), "{passed}");
        renew_backtracking_budget();
        assert!(!pattern.is_found(&line).unwrap());
    }
}
