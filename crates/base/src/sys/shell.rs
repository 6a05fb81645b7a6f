//! Quoting and splitting words as a shell does.

use super::{Failure, Result};
use crate::value::words::{self, Comments, Unfinished};

/// Python's `shlex.quote`, whose spelling shows in results.
pub fn shell_quote(word: &str) -> String {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "_@%+=:,./-".contains(c);
    if !word.is_empty() && word.chars().all(is_plain) {
        return word.to_owned();
    }
    format!("'{}'", word.replace('\'', r#"'"'"'"#))
}

/// Python's `shlex.split`, whose errors playbooks match on.
pub fn split_words(line: &str) -> Result<Vec<String>> {
    words::split(line, Comments::None).map_err(|unfinished| match unfinished {
        Unfinished::Escape => Failure::new("No escaped character"),
        Unfinished::Quote(_) => Failure::new("No closing quotation"),
    })
}
