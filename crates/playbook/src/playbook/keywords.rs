//! The keywords that plays, roles and blocks hand down to their tasks.

use super::fields::{Fields, Located, mismatch, one_or_many};
use crate::action::wording;
use crate::diagnostic::{self, Diagnostic, Reason, Result};
use crate::template::Renderer;
use crate::value::{Text, Value};
use crate::yaml::{Kind, Node};

/// A keyword of which the innermost use wins.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Setting {
    AnyErrorsFatal,
    Become,
    BecomeExe,
    BecomeFlags,
    BecomeMethod,
    BecomeUser,
    CheckMode,
    Connection,
    DelegateFacts,
    DelegateTo,
    Diff,
    IgnoreErrors,
    IgnoreUnreachable,
    NoLog,
    Notify,
    Port,
    RemoteUser,
    RunOnce,
    Throttle,
    Timeout,
}

/// Where keywords are written. Each level takes all that the one before it takes.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Level {
    Play,
    Role,
    Task,
}

#[derive(Clone, Copy)]
pub enum Shape {
    Flag,
    Number,
    Any,
}

const SETTINGS: [(&str, Setting, Shape, Level); 20] = [
    ("any_errors_fatal", Setting::AnyErrorsFatal, Shape::Flag, Level::Play),
    ("become", Setting::Become, Shape::Flag, Level::Play),
    ("become_exe", Setting::BecomeExe, Shape::Any, Level::Play),
    ("become_flags", Setting::BecomeFlags, Shape::Any, Level::Play),
    ("become_method", Setting::BecomeMethod, Shape::Any, Level::Play),
    ("become_user", Setting::BecomeUser, Shape::Any, Level::Play),
    ("check_mode", Setting::CheckMode, Shape::Flag, Level::Play),
    ("connection", Setting::Connection, Shape::Any, Level::Play),
    ("delegate_facts", Setting::DelegateFacts, Shape::Flag, Level::Role),
    ("delegate_to", Setting::DelegateTo, Shape::Any, Level::Role),
    ("diff", Setting::Diff, Shape::Flag, Level::Play),
    ("ignore_errors", Setting::IgnoreErrors, Shape::Flag, Level::Play),
    ("ignore_unreachable", Setting::IgnoreUnreachable, Shape::Flag, Level::Play),
    ("no_log", Setting::NoLog, Shape::Flag, Level::Play),
    ("notify", Setting::Notify, Shape::Any, Level::Task),
    ("port", Setting::Port, Shape::Number, Level::Play),
    ("remote_user", Setting::RemoteUser, Shape::Any, Level::Play),
    ("run_once", Setting::RunOnce, Shape::Flag, Level::Play),
    ("throttle", Setting::Throttle, Shape::Number, Level::Play),
    ("timeout", Setting::Timeout, Shape::Number, Level::Play),
];

impl Setting {
    pub fn all() -> impl Iterator<Item = Self> {
        SETTINGS.into_iter().map(|(_, setting, ..)| setting)
    }

    pub fn name(self) -> &'static str {
        SETTINGS.iter().find(|(_, setting, ..)| *setting == self).map_or("", |(name, ..)| name)
    }
}

/// Every list runs from the outermost use to the innermost.
#[derive(Clone, Debug, Default)]
pub struct Keywords {
    settings: Vec<(Setting, Located)>,
    pub when: Vec<Located>,
    pub tags: Vec<Value>,
    pub environment: Vec<Located>,
    /// By the module's name as it was written.
    pub module_defaults: Vec<(Text, Located)>,
    pub collections: Vec<String>,
}

impl Keywords {
    pub fn read(fields: &mut Fields, level: Level) -> Result<Self> {
        let mut keywords = Self::default();
        for (name, setting, shape, _) in SETTINGS.into_iter().filter(|entry| entry.3 <= level) {
            if let Some(value) = shaped(fields, name, shape) {
                keywords.set(setting, value);
            }
        }
        if level > Level::Play {
            keywords.when = fields.each("when");
        }
        keywords.tags = fields.take("tags").map(tags).transpose()?.unwrap_or_default();
        keywords.environment = fields.each("environment");
        keywords.collections = collections(fields);
        for entry in fields.take("module_defaults").map_or(&[][..], one_or_many) {
            keywords.read_module_defaults(entry)?;
        }
        if let Some(debugger) = fields.located("debugger")
            && debugger.value.as_str() != Some("never")
        {
            let warning = Diagnostic::new("muster has no task debugger; 'debugger' has no effect");
            diagnostic::warn(warning.at(&debugger.position));
        }
        Ok(keywords)
    }

    fn read_module_defaults(&mut self, entry: &Node) -> Result<()> {
        let Kind::Mapping(modules) = &entry.kind else {
            return Err(mismatch(entry, "'module_defaults'", "a mapping of modules to arguments"));
        };
        for (module, defaults) in modules.iter() {
            let Some(Value::Str(name)) = module.scalar() else {
                return Err(mismatch(module, "a module in 'module_defaults'", "a fixed name"));
            };
            self.module_defaults.push((name.clone(), Located::of(defaults)));
        }
        Ok(())
    }

    pub fn set(&mut self, setting: Setting, value: Located) {
        self.settings.push((setting, value));
    }

    pub fn extend(&mut self, inner: &Self) {
        self.settings.extend_from_slice(&inner.settings);
        self.when.extend_from_slice(&inner.when);
        self.tags.extend_from_slice(&inner.tags);
        self.environment.extend_from_slice(&inner.environment);
        self.module_defaults.extend_from_slice(&inner.module_defaults);
        if !inner.collections.is_empty() {
            self.collections.clone_from(&inner.collections);
        }
    }

    /// The innermost use, as it was written.
    pub fn written(&self, wanted: Setting) -> Option<&Located> {
        self.uses(wanted).next()
    }

    /// Every value that is rendered for a task, but for `when` and the tags.
    pub fn all_written(&self) -> impl Iterator<Item = &Located> {
        let settings = self.settings.iter().map(|(_, value)| value);
        settings.chain(&self.environment).chain(self.module_defaults.iter().map(|(_, value)| value))
    }

    pub fn flag(&self, wanted: Setting, renderer: &Renderer) -> Result<Option<bool>> {
        self.innermost(wanted, renderer, |value| value.flag(renderer))
    }

    pub fn number(&self, wanted: Setting, renderer: &Renderer) -> Result<Option<f64>> {
        self.innermost(wanted, renderer, |value| value.number(renderer))
    }

    pub fn text(&self, wanted: Setting, renderer: &Renderer) -> Result<Option<String>> {
        self.innermost(wanted, renderer, |value| value.text(renderer))
    }

    /// A use that renders to `omit` gives way to the next one out.
    fn innermost<T>(
        &self,
        wanted: Setting,
        renderer: &Renderer,
        read: impl Fn(&Located) -> Result<Option<T>>,
    ) -> Result<Option<T>> {
        let found = self.uses(wanted).find_map(|value| read(value).transpose()).transpose();
        found.map_err(|error| match wanted {
            Setting::DelegateTo => error,
            _ => {
                let is_undefined = error.reason == Some(Reason::UndefinedName);
                wording::in_keyword(error, is_undefined, wanted.name(), renderer.dialect())
            }
        })
    }

    fn uses(&self, wanted: Setting) -> impl Iterator<Item = &Located> {
        self.settings.iter().rev().filter(move |(setting, _)| *setting == wanted).map(|(_, v)| v)
    }
}

/// Takes a keyword, and warns of a value that can only fail. Ansible minds it only if it is used.
pub fn shaped(fields: &mut Fields, name: &'static str, shape: Shape) -> Option<Located> {
    let located = fields.located(name)?;
    let expected = match (shape, &located.value) {
        (_, Value::Template(_) | Value::Vault(_)) => return Some(located),
        (Shape::Flag, value) if value.to_bool().is_none() => "true or false",
        (Shape::Number, value) if value.to_number().is_none() => "a number",
        _ => return Some(located),
    };
    let message = format!("'{name}' must be {expected}, not '{}'", located.value);
    diagnostic::warn(
        Diagnostic::new(message).at(&located.position).hint("a task that uses it fails"),
    );
    Some(located)
}

pub fn collections(fields: &mut Fields) -> Vec<String> {
    fields.each("collections").iter().map(|name| name.value.to_string()).collect()
}

fn tags(node: &Node) -> Result<Vec<Value>> {
    match node.to_value() {
        Value::List(tags) => Ok(tags.to_vec()),
        Value::Str(text) => {
            Ok(text.split(',').map(|tag| Text::trusted(tag.trim()).into()).collect())
        }
        Value::Map(_) => Err(mismatch(node, "'tags'", "a list")),
        single => Ok(vec![single]),
    }
}
