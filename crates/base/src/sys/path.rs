//! Paths as Ansible's modules take them.

use std::ffi::OsStr;
use std::fmt;
use std::ops::Deref;
use std::path::{Component, Path, PathBuf};

use serde::Deserialize;

use super::accounts;
use crate::value::{Value, bytes};

/// A parameter in which `~`, `~user`, `$NAME` and `${NAME}` have been expanded.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(from = "Written")]
pub struct NodePath {
    text: String,
    /// Only if the text holds stray bytes.
    raw: Option<PathBuf>,
}

#[derive(Deserialize)]
#[serde(rename = "NodePath")]
struct Written(String);

impl NodePath {
    pub fn as_str(&self) -> &str {
        &self.text
    }
}

impl From<Written> for NodePath {
    fn from(Written(text): Written) -> Self {
        let raw = bytes::has_strays(&text).then(|| bytes::for_system(text.as_ref()).to_os_string());
        Self { text, raw: raw.map(PathBuf::from) }
    }
}

impl From<&str> for NodePath {
    fn from(path: &str) -> Self {
        Written(path.to_owned()).into()
    }
}

impl Deref for NodePath {
    type Target = Path;

    fn deref(&self) -> &Path {
        self.raw.as_deref().unwrap_or(Path::new(&self.text))
    }
}

impl AsRef<Path> for NodePath {
    fn as_ref(&self) -> &Path {
        self
    }
}

impl AsRef<OsStr> for NodePath {
    fn as_ref(&self) -> &OsStr {
        self.as_os_str()
    }
}

impl fmt::Display for NodePath {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.text.fmt(out)
    }
}

impl From<&NodePath> for Value {
    fn from(path: &NodePath) -> Self {
        path.as_str().into()
    }
}

/// A variable of the task's `environment`, or else of this process.
pub fn variable(name: &str, environment: &[(String, String)]) -> Option<String> {
    let set_by_task = environment.iter().rev().find(|(key, _)| key == name);
    set_by_task.map(|(_, value)| value.clone()).or_else(|| std::env::var(name).ok())
}

/// Expands variables, then a leading `~`. What is not defined stays as it was written.
pub fn expand(text: &str, environment: &[(String, String)]) -> String {
    expand_home(&expand_variables(text, environment), environment)
}

pub fn expand_variables(text: &str, environment: &[(String, String)]) -> String {
    let mut expanded = String::new();
    let mut rest = text;
    while let Some((before, after)) = rest.split_once('$') {
        let (name, length) = match after.strip_prefix('{').and_then(|inner| inner.split_once('}')) {
            Some((name, _)) => (name, name.len() + 2),
            None => {
                let end = after.find(|c: char| !c.is_ascii_alphanumeric() && c != '_');
                let name = &after[..end.unwrap_or(after.len())];
                (name, name.len())
            }
        };
        expanded += before;
        expanded += &variable(name, environment).unwrap_or(format!("${}", &after[..length]));
        rest = &after[length..];
    }
    expanded + rest
}

pub fn expand_home(text: &str, environment: &[(String, String)]) -> String {
    let Some(after) = text.strip_prefix('~') else { return text.to_owned() };
    let (user, rest) = after.split_at(after.find('/').unwrap_or(after.len()));
    let home = match user {
        "" => variable("HOME", environment).or_else(|| Some(accounts::current_user()?.home)),
        name => accounts::user(name).map(|user| user.home),
    };
    match home.map(|home| home.trim_end_matches('/').to_owned() + rest) {
        Some(path) if path.is_empty() => "/".to_owned(),
        Some(path) => path,
        None => text.to_owned(),
    }
}

/// The folder that holds `path`: `.` for a bare name.
pub fn folder_of(path: &Path) -> &Path {
    match path.parent() {
        Some(parent) if parent.as_os_str().is_empty() => Path::new("."),
        Some(parent) => parent,
        None => path,
    }
}

/// The path without `.`, `..` and doubled slashes. The file system is not asked.
pub fn normalise(path: &Path) -> PathBuf {
    let mut parts = Vec::new();
    for part in path.components() {
        match (part, parts.last()) {
            (Component::CurDir, _) | (Component::ParentDir, Some(Component::RootDir)) => {}
            (Component::ParentDir, Some(Component::Normal(_))) => _ = parts.pop(),
            _ => parts.push(part),
        }
    }
    if parts.is_empty() { ".".into() } else { parts.iter().collect() }
}

/// The absolute path with every link followed, even where its end does not exist.
pub fn resolve(path: &Path) -> PathBuf {
    const MOST_LINKS: u32 = 40;

    fn walk(resolved: &mut PathBuf, path: &Path, links_left: &mut u32) {
        for component in path.components() {
            match component {
                Component::CurDir => {}
                Component::ParentDir => _ = resolved.pop(),
                _ => {
                    resolved.push(component);
                    if let (1.., Ok(target)) = (*links_left, resolved.read_link()) {
                        *links_left -= 1;
                        resolved.pop();
                        walk(resolved, &target, links_left);
                    }
                }
            }
        }
    }

    let mut resolved = std::env::current_dir().unwrap_or_default();
    walk(&mut resolved, path, &mut { MOST_LINKS });
    resolved
}
