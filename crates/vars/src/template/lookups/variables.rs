//! Lookups into the variables and the settings.

use super::{Lookup, Request, Table, switch};
use crate::diagnostic::{Diagnostic, warn};
use crate::hosts::select_from_groups;
use crate::template::context::OnUndefined;
use crate::template::error::{Fault, Outcome, fail};
use crate::template::filters::flatten;
use crate::template::python::Data;
use crate::value::pattern::Flags;

pub const LOOKUPS: Table = &[
    ("vars", Lookup::Computed(vars)),
    ("varnames", Lookup::Computed(varnames)),
    ("inventory_hostnames", Lookup::Computed(inventory_hostnames)),
    ("config", Lookup::Computed(config)),
    // The environment stays the same for the whole run.
    ("env", Lookup::Computed(env)),
];

fn name_in(term: &Data) -> Outcome<&crate::value::Text> {
    let Data::Str(name) = term else {
        fail!(
            "Invalid setting identifier, \"{}\" is not a string, it is a {}",
            term.show()?,
            term.type_name()
        );
    };
    Ok(name)
}

fn vars(mut request: Request<'_>) -> Outcome<Vec<Data>> {
    let default = request.options.option("default").get();
    let value_of = |term: &Data| {
        let name = name_in(term)?;
        let missing = || {
            let message = format!("No variable found with this name: {name}");
            Data::Undefined(Fault::undefined_name(name.to_string(), message))
        };
        match (request.context.variable(name, OnUndefined::Fail).unwrap_or_else(missing), &default)
        {
            (Data::Undefined(fault), Some(default)) if fault.is_undefined() => Ok(default.clone()),
            (value, _) => value.defined(),
        }
    };
    request.terms.iter().map(value_of).collect()
}

fn varnames(request: Request<'_>) -> Outcome<Vec<Data>> {
    let context = request.context;
    let (names, mut found) = (context.adopt_names(context.scope().names()), Vec::new());
    for term in &request.terms {
        let term = name_in(term)?;
        let pattern = context.pattern(term, Flags::default()).map_err(|fault| {
            Fault::new(format!(
                "Unable to use \"{term}\" as a search parameter: {}",
                fault.message()
            ))
        })?;
        for name in &names {
            if pattern.is_found(name)? {
                found.push(name.clone().into());
            }
        }
    }
    Ok(found)
}

fn inventory_hostnames(request: Request<'_>) -> Outcome<Vec<Data>> {
    let groups = request.context.setting("groups")?.unwrap_or_default();
    let Some(groups) = groups.as_map() else { return Ok(Vec::new()) };
    let terms = flatten(&request.terms, i128::MAX, true)?;
    let patterns =
        terms.iter().map(|term| Ok(term.text()?.as_str())).collect::<Outcome<Vec<_>>>()?;
    let hosts = select_from_groups(groups, patterns).unwrap_or_default();
    Ok(request.context.adopt_names(hosts).into_iter().map(Data::from).collect())
}

fn config(request: Request<'_>) -> Outcome<Vec<Data>> {
    let [on_missing, show_origin, plugin_type, plugin_name] =
        request.options.bind(["on_missing", "show_origin", "plugin_type", "plugin_name"])?;
    if plugin_type.get().or(plugin_name.get()).is_some() {
        fail!("muster has no plugin settings, so it does not support plugin_type and plugin_name");
    }
    let (on_missing, show_origin) = (on_missing.text_or("error")?, switch(show_origin, false)?);
    if !["error", "warn", "skip"].contains(&on_missing.as_str()) {
        fail!(
            "\"on_missing\" must be a string and one of \"error\", \"warn\" or \"skip\", not {on_missing}"
        );
    }
    let (settings, mut values) = (&request.context.templar().config.settings, Vec::new());
    request.context.taint();
    for term in &request.terms {
        let name = name_in(term)?;
        match (settings.get(name), on_missing.as_str()) {
            (Some(value), _) if show_origin => {
                values.push(
                    vec![value.into(), settings.origin(name).unwrap_or("default").into()].into(),
                );
            }
            (Some(value), _) => values.push(value.into()),
            (None, "error") => fail!("Unable to find setting {name}"),
            (None, "warn") => {
                warn(Diagnostic::new(format!("Skipping, did not find setting {name}")))
            }
            (None, _) => {}
        }
    }
    Ok(values)
}

fn env(mut request: Request<'_>) -> Outcome<Vec<Data>> {
    let default = request.options.option("default").or("");
    request.context.taint();
    let value_of = |term: &Data| {
        let name = term.text()?.split_whitespace().next().unwrap_or_default();
        match (crate::template::external::environment(name), &default) {
            (Some(value), _) => Ok(value.into()),
            (None, Data::Undefined(_)) => Err(Fault::undefined(format!(
                "The \"env\" lookup, found an undefined variable: {name}"
            ))),
            (None, default) => Ok(default.clone()),
        }
    };
    request.terms.iter().map(value_of).collect()
}
