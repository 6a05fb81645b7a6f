//! The table of settings, and each one's value from the environment, the file or its default.

use std::path::{Path, PathBuf};

use indexmap::IndexMap;

use super::ini::Ini;
use super::{NATIVE_FACT_MODULES, paths, short_name};
use crate::diagnostic::{Diagnostic, Reason, Result};
use crate::loader::key_value::unquote;
use crate::value::{Position, Text, Value};

const TABLE: &str = include_str!("settings.txt");
const HOME: &str = "ANSIBLE_HOME";
const COMMENT_HINT: &str = "after a value, only ';' starts a comment";
/// The Jinja extensions that are always on here.
const BUILT_IN_EXTENSIONS: [&str; 2] = ["jinja2.ext.do", "jinja2.ext.loopcontrols"];

/// Reads an environment variable.
pub type Environment<'a> = &'a dyn Fn(&str) -> Option<String>;

pub struct Definition {
    pub name: &'static str,
    kind: &'static str,
    pub default: &'static str,
    variables: &'static str,
    keys: &'static str,
    pub support: &'static str,
}

pub fn definitions() -> impl Iterator<Item = Definition> {
    TABLE.lines().filter(|line| !line.is_empty() && !line.starts_with('#')).map(|line| {
        let mut columns = line.split('|').map(str::trim);
        let [name, kind, default, variables, keys, support] =
            std::array::from_fn(|_| columns.next().unwrap_or_default());
        Definition { name, kind, default, variables, keys, support }
    })
}

/// A setting as the user wrote it.
struct Written {
    text: String,
    /// The variable or key that holds it.
    spelling: String,
    /// `None` for a variable.
    position: Option<Position>,
}

impl Written {
    fn complaint(&self, message: &str) -> Diagnostic {
        let complaint = Diagnostic::options(format!("{} {message}", self.spelling));
        Diagnostic { position: self.position.clone(), ..complaint }
    }
}

impl Definition {
    pub fn variables(&self) -> impl DoubleEndedIterator<Item = String> {
        self.variables.split_whitespace().map(|name| {
            name.strip_prefix('$').map_or_else(|| format!("ANSIBLE_{name}"), str::to_owned)
        })
    }

    pub fn keys(&self) -> impl DoubleEndedIterator<Item = (&'static str, &'static str)> {
        self.keys.split_whitespace().map(|key| key.split_once('.').unwrap_or(("defaults", key)))
    }

    pub fn is_secret(&self) -> bool {
        self.kind == "secret"
    }

    fn find(&self, ini: &Ini, environment: Environment<'_>) -> Option<Written> {
        let in_environment = self.variables().rev().find_map(|spelling| {
            Some(Written { text: environment(&spelling)?, spelling, position: None })
        });
        in_environment.or_else(|| {
            self.keys().rev().find_map(|(section, key)| {
                let (text, position) = ini.get(section, key)?;
                Some(Written { text: text.into(), spelling: key.into(), position: Some(position) })
            })
        })
    }

    /// The typed value, or what was expected instead. `file` is where the text was written.
    fn convert(&self, text: &str, file: Option<&Path>) -> std::result::Result<Value, String> {
        let path = |text: &str| Value::from(paths::resolve(text, file.and_then(Path::parent)));
        let items = |separator| text.split(separator).map(str::trim).filter(|it| !it.is_empty());
        let unquoted = if file.is_some() { unquote(text) } else { text };
        Ok(match self.kind {
            "list" => items(',').map(|item| Text::trusted(unquote(item))).collect(),
            "pathlist" => items(',').map(path).collect(),
            "pathspec" => items(':').map(path).collect(),
            "bool" => Value::from(text).to_bool().unwrap_or(false).into(),
            "text" | "secret" | "path" | "port" if text.is_empty() => Value::Null,
            "text" | "secret" => Text::trusted(unquoted).into(),
            "path" => path(unquoted),
            "port" => text.trim().parse::<u16>().map_err(|_| "a port number")?.into(),
            "count" => text.trim().parse::<u32>().map_err(|_| "a whole number")?.into(),
            choices if choices.split('/').any(|choice| choice == unquoted) => unquoted.into(),
            choices => return Err(format!("one of {}", choices.replace('/', ", "))),
        })
    }

    /// Whether the value asks only for what muster does.
    fn is_harmless(&self, value: &Value, default: &Value) -> bool {
        let is_built_in = |name: &Value| BUILT_IN_EXTENSIONS.contains(&name.to_string().as_str());
        value == default
            || value.as_str().and_then(|it| it.strip_prefix("ansible.builtin."))
                == Some(self.default)
            || self.name == "FACTS_MODULES"
                && value
                    .one_or_many()
                    .iter()
                    .all(|it| NATIVE_FACT_MODULES.contains(&short_name(&it.to_string())))
            || self.name == "DEFAULT_JINJA2_EXTENSIONS"
                && value.as_list().is_some_and(|names| names.iter().all(is_built_in))
    }
}

#[derive(Clone)]
struct Setting {
    value: Value,
    /// The variable or file that set it.
    origin: Option<String>,
    line: Option<u32>,
}

/// Every setting under the name that `ansible-config` shows. The typed getters are for names in
/// the table.
#[derive(Clone, Default)]
pub struct Settings(IndexMap<&'static str, Setting>);

/// Names only: some values are passwords.
impl std::fmt::Debug for Settings {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        out.debug_list().entries(self.0.keys().filter(|name| self.is_set(name))).finish()
    }
}

impl Settings {
    /// The settings, and warnings about them.
    pub fn read(ini: &Ini, environment: Environment<'_>) -> Result<(Self, Vec<Diagnostic>)> {
        let (mut settings, mut warnings) = (Self::default(), Vec::new());
        for definition in definitions() {
            let home = settings.get(HOME).map(Value::to_string).unwrap_or_default();
            let default = definition.default.replace("<home>", &home);
            let default = definition.convert(&default, None).unwrap_or_default();
            let Some(written) = definition.find(ini, environment) else {
                settings
                    .0
                    .insert(definition.name, Setting { value: default, origin: None, line: None });
                continue;
            };
            if let Some(position) = &written.position {
                crate::loader::require_utf8(&written.text, position)?;
            }
            let file = written.position.as_ref().map(|position| &*position.file);
            let value = definition.convert(&written.text, file).map_err(|expected| {
                let error =
                    written.complaint(&format!("must be {expected}, not '{}'", written.text));
                if written.text.contains('#') { error.hint(COMMENT_HINT) } else { error }
            })?;
            let is_doubtful =
                |text: &str| !text.is_empty() && Value::from(text).to_bool().is_none();
            if definition.kind == "bool" && is_doubtful(&written.text) {
                let message = format!("is '{}', which counts as false", written.text);
                warnings.push(written.complaint(&message).hint("write true or false alone"));
            }
            if matches!(definition.support, "unsupported" | "refused")
                && !definition.is_harmless(&value, &default)
            {
                let message = format!("= {} is not supported, and has no effect", written.text);
                let warning = written.complaint(&message);
                let reason = (definition.support == "refused").then_some(Reason::ChangesResults);
                warnings.push(Diagnostic { reason, ..warning });
            }
            let origin = file.map_or_else(
                || format!("env: {}", written.spelling),
                |file| file.display().to_string(),
            );
            let line = written.position.as_ref().map(|position| position.line);
            settings.0.insert(definition.name, Setting { value, origin: Some(origin), line });
        }
        Ok((settings, warnings))
    }

    /// `None` if there is no such setting; null if it has no value.
    pub fn get(&self, name: &str) -> Option<&Value> {
        self.0.get(name).map(|setting| &setting.value)
    }

    /// The variable or file that set it, as the `config` lookup reports it.
    pub fn origin(&self, name: &str) -> Option<&str> {
        self.0.get(name)?.origin.as_deref()
    }

    /// The origin, with the line if it is a file.
    pub fn place(&self, name: &str) -> Option<String> {
        let line = self.0.get(name)?.line.map(|line| format!(":{line}")).unwrap_or_default();
        Some(format!("{}{line}", self.origin(name)?))
    }

    pub fn is_set(&self, name: &str) -> bool {
        self.origin(name).is_some()
    }

    fn known(&self, name: &str) -> &Value {
        debug_assert!(self.0.contains_key(name), "{name} is not in settings.txt");
        self.get(name).unwrap_or(&Value::Null)
    }

    pub fn flag(&self, name: &str) -> bool {
        self.known(name).is_truthy()
    }

    pub fn count(&self, name: &str) -> u32 {
        self.known(name).as_int().and_then(|number| number.try_into().ok()).unwrap_or(0)
    }

    pub fn text(&self, name: &str) -> Option<&str> {
        self.known(name).as_str()
    }

    pub fn path(&self, name: &str) -> Option<PathBuf> {
        self.text(name).map(PathBuf::from)
    }

    pub fn list(&self, name: &str) -> impl Iterator<Item = &str> + use<'_> {
        self.known(name).as_list().unwrap_or_default().iter().filter_map(Value::as_str)
    }

    pub fn paths(&self, name: &str) -> Vec<PathBuf> {
        self.list(name).map(PathBuf::from).collect()
    }
}
