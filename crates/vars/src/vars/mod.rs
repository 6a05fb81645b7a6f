//! Variables: layers in Ansible's order of precedence, shared between hosts and resolved lazily.

mod changes;
mod files;
mod included;
pub mod magic;
mod precedence;
mod runtime;
mod stack;

pub use precedence::{PlayLayers, TaskLayers, Variables, VarsFile};
pub use runtime::{GATHERED, expose_facts};
pub use stack::Stack;

pub use crate::loader::{Definition, Layer, merged};

/// Lowest precedence first.
pub type Layers = Vec<std::sync::Arc<Layer>>;

/// Whether templates can use the name as a variable.
pub fn is_valid_name(name: &str) -> bool {
    const PYTHON_KEYWORDS: [&str; 35] = [
        "False", "None", "True", "and", "as", "assert", "async", "await", "break", "class",
        "continue", "def", "del", "elif", "else", "except", "finally", "for", "from", "global",
        "if", "import", "in", "is", "lambda", "nonlocal", "not", "or", "pass", "raise", "return",
        "try", "while", "with", "yield",
    ];
    name.starts_with(|first: char| first.is_ascii_alphabetic() || first == '_')
        && name.chars().all(|letter| letter.is_ascii_alphanumeric() || letter == '_')
        && !PYTHON_KEYWORDS.contains(&name)
}
