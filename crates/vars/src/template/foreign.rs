//! Filters, tests and lookups that are written in Python, by way of the bridge.

use std::rc::Rc;

use super::Binding;
use super::context::{Context, Dependency};
use super::error::{Fault, Outcome};
use super::external::observe_call;
use super::plugins;
use super::python::foreign_object::{for_python, from_python, holds_placeholder};
use super::python::{Args, Data};
use crate::bridge::{Kind, PluginProcess, Variable, Variables};
use crate::config::short_name;
use crate::diagnostic::{self, Diagnostic};
use crate::value::{Map, Text, Value, closest_name};

/// What the journal keeps of a result that has Python objects in it. A resume asks again.
const NOT_KEPT: &str = "__python_result__";

/// Whether the site has its own plugin of this name, which then beats a native one.
pub fn is_sites_own(context: &Context, kind: Kind, name: &str) -> bool {
    context.templar().bridge().is_sites_own(kind, name.trim_start_matches("ansible.legacy."))
}

pub fn exists(context: &Context, kind: Kind, name: &str) -> bool {
    context.templar().bridge().has(kind, name)
}

/// For a filter or test, the first argument is its subject.
pub fn call(context: &Context, kind: Kind, name: &str, args: &Args) -> Outcome<Data> {
    let bridge = context.templar().bridge();
    let (arguments, options) = for_python(args)?;
    let ask = || -> Outcome<_> {
        match call_python(context, kind, name, arguments.clone(), options.clone()) {
            Ok((Some(result), process)) => Ok((result, process)),
            Ok((None, _)) => Err(not_found(kind, name).into()),
            Err(error) if bridge.is_usable() => {
                let named = |traceback| format!("the {} '{name}' failed. {traceback}", kind.word());
                let error = Diagnostic { hint: error.hint.map(named), ..error };
                Err(Fault::from(error).within(kind, name, context.templar().dialect()))
            }
            Err(error) => {
                let misspelt = Some(not_found(kind, name)).filter(|it| it.hint.is_some());
                let misspelt = misspelt.filter(|_| !bridge.might_be_sites_own(kind, name));
                let message = format!("{}: {}", not_found(kind, name).message, error.message);
                Err(misspelt.unwrap_or(Diagnostic { message, ..error }).into())
            }
        }
    };
    let mut fresh = None;
    let recorded = observe_call(context, name, args, || {
        let (answer, _) = fresh.insert(ask()?);
        Ok(if holds_placeholder(answer) {
            Map::new().with(NOT_KEPT, true).into()
        } else {
            answer.clone()
        })
    })?;
    if recorded.get(NOT_KEPT).is_none() {
        return Ok(context.adopt(&recorded));
    }
    context.taint();
    let (answer, process) = fresh.map_or_else(ask, Ok)?;
    let result = from_python(&answer, &process)?;
    // What the plugin passed on keeps its place and its hint.
    Ok(match (result.fault(), args.first_fault()) {
        (Some(_), Some(given)) => Data::Undefined(given.clone()),
        _ => result,
    })
}

/// Has ansible-core's own plugin do what the native one of that name cannot. Where there is no
/// ansible-core, the result is the fault `lack`.
pub fn fall_back(
    context: &Context,
    kind: Kind,
    name: &str,
    args: &Args,
    lack: Fault,
) -> Outcome<Data> {
    let (bridge, name) = (context.templar().bridge(), format!("ansible.builtin.{name}"));
    let (arguments, options) = for_python(args)?;
    let answer = observe_call(context, &name, args, || {
        if !bridge.is_usable() {
            return Err(lack.hint("with ansible-core on this machine, muster asks that instead"));
        }
        call_python(context, kind, &name, arguments, options)?.0.ok_or(lack)
    })?;
    Ok(context.adopt(&answer))
}

/// The result, with the process that holds any Python objects in it.
fn call_python(
    context: &Context,
    kind: Kind,
    name: &str,
    arguments: Vec<Value>,
    options: Map,
) -> diagnostic::Result<(Option<Value>, Rc<PluginProcess>)> {
    let another = || context.templar().bridge().plugin_process(kind, name);
    let process = match kind {
        Kind::Lookup => Rc::new(another()?),
        _ => context.process_for_filters(another)?,
    };
    Ok((process.call(kind, name, arguments, options, context)?, process))
}

pub fn not_found(kind: Kind, name: &str) -> Diagnostic {
    let error = Diagnostic::new(match kind {
        Kind::Lookup => format!("lookup plugin ({name}) not found"),
        _ => format!("No {} named '{name}'", kind.word()),
    });
    let short = short_name(name);
    match closest_name(short, plugins::native_names(kind)).filter(|_| !short.contains('.')) {
        Some(similar) => error.hint(format!("did you mean '{similar}'?")),
        None => error,
    }
}

impl Context {
    /// The scope that a path such as `hostvars`, `web1` leads to.
    fn scope_at(&self, path: &[Text]) -> Option<Self> {
        path.chunks(2).try_fold(self.clone(), |context, step| {
            match (context.binding(&step[0])?, step.get(1)) {
                (Binding::Scopes(scopes), Some(key)) => Some(context.enter(scopes.get(key)?)),
                _ => None,
            }
        })
    }
}

impl Variables for Context {
    fn get(&self, path: &[Text]) -> diagnostic::Result<Option<Variable>> {
        let Some((name, before)) = path.split_last() else { return Ok(None) };
        let Some(context) = self.scope_at(before) else {
            return Ok(self.scope_at(path).map(|_| Variable::Scope));
        };
        if matches!(context.binding(name), Some(Binding::Scopes(_))) {
            return Ok(Some(Variable::Scope));
        }
        match context.setting(name) {
            Err(fault) if fault.is_undefined() => Ok(None),
            Err(fault) => Err(Diagnostic::new(fault.message())),
            Ok(value) => Ok(value.map(Variable::Value)),
        }
    }

    fn names(&self, path: &[Text]) -> Vec<Text> {
        self.depend_on(Dependency::Scope);
        let keys = || match path
            .split_last()
            .and_then(|(name, before)| self.scope_at(before)?.binding(name))
        {
            Some(Binding::Scopes(scopes)) => scopes.keys(),
            _ => Vec::new(),
        };
        self.scope_at(path).map_or_else(keys, |context| context.scope().names())
    }
}
