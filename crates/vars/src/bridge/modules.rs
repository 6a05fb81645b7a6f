//! Modules that are not native: what kind each is, and how it is sent to a node.

use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::json;

use super::Bridge;
use crate::diagnostic::{Diagnostic, Result};
use crate::loader;
use crate::sys::split_words;
use crate::value::Position;

const LAUNCHER: &str = include_str!("python/launcher.py");

/// How a module expects to be given its arguments. The names are those of `module::foreign`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Style {
    /// Built on Ansible's `module_utils`.
    Python,
    Binary,
    JsonFile,
    JsonInline,
    KeyValueFile,
}

/// What the node is sent.
#[derive(Clone)]
pub enum Code {
    File(PathBuf),
    /// A Python module with all that it imports.
    Archive(Arc<[u8]>),
}

pub struct ForeignModule {
    pub name: String,
    path: PathBuf,
    /// The first task that uses it.
    pub(super) position: Position,
    pub style: Style,
    /// The words of its `#!` line.
    pub shebang: Vec<String>,
    code: OnceLock<Result<Code>>,
}

impl ForeignModule {
    pub(super) fn inspect(name: &str, path: PathBuf, position: &Position) -> Result<Self> {
        let content = loader::read(&path)?;
        let source = String::from_utf8_lossy(&content);
        let style = if content.iter().take(1024).any(|&byte| byte < 7) {
            Style::Binary
        } else if source.lines().any(imports_module_utils) {
            Style::Python
        } else if source.contains(crate::module::INLINE_ARGUMENTS) {
            Style::JsonInline
        } else if source.contains("WANT_JSON") {
            Style::JsonFile
        } else {
            Style::KeyValueFile
        };
        let first_line = source.trim_start_matches('\u{feff}').lines().next().unwrap_or_default();
        let shebang = first_line
            .strip_prefix("#!")
            .and_then(|line| split_words(line).ok())
            .unwrap_or_default();
        if shebang.is_empty() && !matches!(style, Style::Python | Style::Binary) {
            return Err(Diagnostic::new(format!("module ({name}) is missing interpreter line"))
                .hint(format!("start {} with #!", path.display())));
        }
        let (name, position) = (name.to_owned(), position.clone());
        Ok(Self { name, path, position, style, shebang, code: OnceLock::new() })
    }

    /// Whether it needs ansible-core on the controller and Python on the node.
    pub fn is_python(&self) -> bool {
        self.style == Style::Python
    }

    pub(super) fn title(&self) -> String {
        format!("the Python module '{}'", self.name)
    }

    pub fn code(&self, bridge: &Bridge) -> Result<Code> {
        let package = || {
            if !self.is_python() {
                return Ok(Code::File(self.path.clone()));
            }
            let name = self.name.rsplit('.').next();
            let request = json!({ "operation": "package_module", "name": name, "path": self.path, "launcher": LAUNCHER });
            let archive =
                BASE64_STANDARD.decode(bridge.request(&self.title(), &request, None)?.to_string());
            archive
                .map(|bytes| Code::Archive(bytes.into()))
                .map_err(|it| Diagnostic::new(it.to_string()))
        };
        self.code.get_or_init(package).clone()
    }
}

fn imports_module_utils(line: &str) -> bool {
    let line = line.trim_start();
    let Some(imported) = line.strip_prefix("from ").or_else(|| line.strip_prefix("import ")) else {
        return line.contains("<<INCLUDE_ANSIBLE_MODULE_COMMON>>");
    };
    let package = imported.split_whitespace().next().unwrap_or_default();
    ["ansible.", "ansible_collections.", ".."].iter().any(|root| package.starts_with(root))
        && package.split('.').any(|part| part == "module_utils")
}
