//! Packages, their repositories and their signing keys. These modules drive the package managers'
//! own programs, in the C locale, so they need no Python bindings.

mod apt;
mod dnf;
mod download;
mod generic;
mod lock;
mod rpm;

pub use apt::Apt;
pub use dnf::Dnf;
pub use generic::Package;

/// Whether a name matches a shell pattern.
fn matches(pattern: &str, name: &str) -> bool {
    glob::Pattern::new(pattern).map_or(pattern == name, |pattern| pattern.matches(name))
}

fn is_pattern(name: &str) -> bool {
    name.contains(['*', '?', '['])
}
