//! What the rest of muster asks of the templating.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;

use super::context::{Context, Dependency, OnUndefined};
use super::error::{Fault, Outcome, Result, fail};
use super::python::Data;
use super::shared::Rendered;
use super::syntax::Purpose;
use super::{Dialect, FileOptions, Scope, Templar, files, limits, lookups, reread, typing};
use crate::bridge::Variables;
use crate::diagnostic::{Censor, Diagnostic, warn};
use crate::value::{Position, Text, Value};

/// The setting that lets a condition give something other than a boolean.
const LENIENT: &str = "ALLOW_BROKEN_CONDITIONALS";

/// Renders in one scope, which does not change while this lives. Lookups find their files by the
/// scope's `ansible_search_path` and `playbook_dir`.
#[derive(Clone)]
pub struct Renderer(Arc<Inner>);

struct Inner {
    templar: Arc<Templar>,
    scope: Arc<dyn Scope>,
    variables: Mutex<HashMap<Text, (Arc<Rendered>, Dependency)>>,
    censors_warnings: AtomicBool,
    folder_of_action: OnceLock<&'static str>,
}

impl Renderer {
    /// The value with every template and vault in it rendered. Mapping keys stay as they were
    /// written, as in Ansible; a caller that wants them rendered passes each on its own.
    pub fn render(&self, value: &Value) -> Result<Value> {
        if !value.contents().unrendered {
            return Ok(value.clone());
        }
        self.call(|context| {
            Ok(typing::finished(context, context.render(value, context.on_undefined())?))
        })
    }

    /// A rendered value that 2.18 renders once more, as it does what `set_fact` stores. Only text
    /// that was computed from the user's own alone becomes a template.
    pub fn reread(&self, rendered: &Value, position: &Position) -> Value {
        if self.templar().dialect == Dialect::V218 {
            reread::as_templates(rendered, position)
        } else {
            rendered.clone()
        }
    }

    /// For the few keywords that 2.18 renders twice.
    pub fn render_twice(&self, value: &Value, position: &Position) -> Result<Value> {
        self.render(&self.reread(&self.render(value)?, position))
    }

    pub fn dialect(&self) -> Dialect {
        self.templar().dialect()
    }

    /// For a task with `no_log`: from now on, warnings do not say what they are about.
    pub fn censor_warnings(&self) {
        self.0.censors_warnings.store(true, Ordering::Relaxed);
    }

    /// Names the task's action, which decides where `first_found` looks.
    pub fn serve_action(&self, name: &str) {
        let is_named = |folder: &&str| name.contains(folder.trim_end_matches('s'));
        let folder = || ["templates", "vars"].into_iter().find(is_named).unwrap_or("files");
        self.0.folder_of_action.get_or_init(folder);
    }

    pub(super) fn folder_of_action(&self) -> &'static str {
        self.0.folder_of_action.get().unwrap_or(&"files")
    }

    /// A rendered variable, or `None` if the scope has none of that name.
    pub fn variable(&self, name: &str) -> Result<Option<Value>> {
        self.call(|context| context.setting(name))
    }

    /// Gives a problem with a variable's value the place where that was set. `path` has the keys and
    /// indexes that lead to the wrong part.
    pub fn locate(&self, problem: Diagnostic, variable: &str, path: &[Value]) -> Diagnostic {
        match self.scope().origin(variable) {
            Some(origin) => problem.at(&self.templar().loader.place_within(&origin, path)),
            None => problem,
        }
    }

    /// One entry of `when`, `until`, `failed_when` or `that`, as it was written.
    pub fn condition(&self, condition: &Value) -> Result<bool> {
        if let Value::Bool(flag) = condition {
            return Ok(*flag);
        }
        self.call(|context| {
            if context.is_legacy() {
                legacy_condition(context, condition)
            } else {
                strict_condition(context, condition)
            }
        })
    }

    /// A bare expression, as `debug: var=` takes. Untrusted text is refused.
    pub fn expression(&self, source: &Text) -> Result<Value> {
        if let template @ Value::Template(_) =
            self.reread(&source.into(), &Position::of_file("<expression>"))
            && source.trim_start().starts_with("{{")
        {
            return self.render(&template);
        }
        self.call(|context| {
            let data = context.expression(source, Purpose::Value)?;
            let value = context.settle(&typing::of_expression(context, source, data)?)?;
            Ok(typing::finished(context, value))
        })
    }

    /// The items of `with_<lookup>: <terms>`, from the terms as they were written.
    pub fn loop_items(&self, lookup: &str, terms: &Value) -> Result<Vec<Value>> {
        self.call(|context| lookups::loop_items(context, self.folder_of_action(), lookup, terms))
    }

    /// Finds `name` under `folder` (`files`, `templates`, `vars`) along the search path.
    pub fn find_file(&self, folder: &str, name: &str) -> Result<PathBuf> {
        let path = self.call(|context| files::find(context, folder, name))?;
        self.scope().replay_log().inspect(|replay_log| replay_log.note_file(&path));
        Ok(path)
    }

    /// Renders a template file, with `ansible_managed` and the `template_*` variables.
    pub fn render_file(&self, path: &Path, options: &FileOptions) -> Result<String> {
        self.call(|context| files::render_for_action(context, path, options))
    }

    /// Lets an action plugin read the variables. Under `no_log`, warnings meanwhile say nothing.
    pub fn serve_plugin(&self, work: impl FnOnce(&dyn Variables)) {
        drop(self.call(|context| {
            work(context);
            Ok(())
        }));
    }

    fn call<T>(&self, work: impl FnOnce(&Context) -> Outcome<T>) -> Result<T> {
        let _censor = self.0.censors_warnings.load(Ordering::Relaxed).then(Censor::begin);
        limits::enforce(self.templar().limits, || work(&Context::new(self)))
            .map_err(|fault| fault.report(self.0.scope.as_ref()))
    }

    pub(super) fn new(templar: Arc<Templar>, scope: Arc<dyn Scope>) -> Self {
        let (variables, censors_warnings, folder_of_action) = Default::default();
        Self(Arc::new(Inner { templar, scope, variables, censors_warnings, folder_of_action }))
    }

    pub(super) fn templar(&self) -> &Arc<Templar> {
        &self.0.templar
    }

    pub(super) fn scope(&self) -> &Arc<dyn Scope> {
        &self.0.scope
    }

    pub(super) fn address(&self) -> usize {
        Arc::as_ptr(&self.0).addr()
    }

    pub(super) fn recall(&self, name: &str) -> Option<(Arc<Rendered>, Dependency)> {
        self.0.variables.lock().get(name).cloned()
    }

    pub(super) fn remember(&self, name: &str, rendered: (Arc<Rendered>, Dependency)) {
        self.0.variables.lock().insert(name.into(), rendered);
    }
}

/// 2.18 renders any markers first, evaluates the text that results, and takes Python's truth.
fn legacy_condition(context: &Context, condition: &Value) -> Outcome<bool> {
    let settings = &context.templar().config.settings;
    let truth = |result: Data| match result {
        Data::Bool(flag) => Ok(flag),
        // Here the setting is true until the user says otherwise.
        _ if !settings.is_set(LENIENT) || settings.flag(LENIENT) => result.truth(),
        _ => fail!(
            "Conditional result was of type '{}'. Conditional results must be True or False when \
             `{LENIENT}` is disabled.",
            result.class_name(context)
        ),
    };
    let evaluate = |source, purpose| truth(context.expression(source, purpose)?);
    match condition {
        Value::Null => Ok(true),
        Value::Str(source) => Ok(source.is_empty() || evaluate(source, Purpose::Condition)?),
        Value::Template(authored) => {
            let message = "conditional statements should not include jinja2 templating delimiters \
                           such as {{ }} or {% %}";
            warn(Diagnostic::new(message).at(&authored.position));
            match &context.render(condition, OnUndefined::Fail)? {
                Value::Str(source) if source.is_empty() => Ok(false),
                Value::Str(source) => evaluate(source, Purpose::RenderedCondition),
                other => truth(other.into()),
            }
            .map_err(|fault| fault.at(&authored.position))
        }
        other => truth((&context.render(other, OnUndefined::Fail)?).into()),
    }
}

/// 2.19 wants a boolean, and allows markers only around the whole or inside string constants.
fn strict_condition(context: &Context, condition: &Value) -> Outcome<bool> {
    let is_lenient = || context.templar().config.settings.flag(LENIENT);
    let boolean_result = |result: &Data| match result {
        Data::Bool(flag) => Ok(*flag),
        other if is_lenient() => other.truth(),
        other => fail!(
            "Conditional result ({}) was derived from value of type '{}'. Conditionals must have \
             a boolean result.",
            Value::Bool(other.truth()?),
            other.type_name()
        ),
    };
    let is_wrapped = |text: &str| {
        ["{{", "{%", "{#"].iter().any(|start| text.starts_with(start))
            && ["}}", "%}", "#}"].iter().any(|end| text.ends_with(end))
    };
    let source = match condition {
        Value::Template(authored) if is_wrapped(authored.text.trim()) => {
            let trimmed = Value::authored(authored.text.trim(), &authored.position);
            match context.render(&trimmed, OnUndefined::Fail)? {
                Value::Str(source) => source,
                Value::Null => Text::default(),
                result => return boolean_result(&(&result).into()),
            }
        }
        Value::Null => Text::default(),
        _ if condition.as_text().is_none() && is_lenient() => {
            return Ok(context.render(condition, OnUndefined::Fail)?.is_truthy());
        }
        _ => condition.as_text().cloned().ok_or_else(|| {
            Fault::new(format!(
                "Conditional expressions must be strings, not {}.",
                condition.kind()
            ))
        })?,
    };
    if source.trim().is_empty() {
        if is_lenient() {
            return Ok(true);
        }
        fail!("Empty conditional expressions are not allowed.");
    }
    boolean_result(&context.expression(&source, Purpose::Condition)?)
}
