//! Lookups into the variables and the settings.

use super::{Lookup, Request, Table, switch};
use crate::diagnostic::{Diagnostic, warn};
use crate::hosts::select_from_groups;
use crate::template::context::OnUndefined;
use crate::template::error::{Fault, Outcome, fail};
use crate::template::filters::flatten;
use crate::template::foreign;
use crate::template::plugins::Kind;
use crate::template::python::{Args, Data};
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
    let Request { context, terms, options, .. } = request;
    let [on_missing, show_origin, plugin_type, plugin_name] =
        options.clone().bind(["on_missing", "show_origin", "plugin_type", "plugin_name"])?;
    let (on_missing, show_origin) = (on_missing.text_or("error")?, switch(show_origin, false)?);
    if !["error", "warn", "skip"].contains(&on_missing.as_str()) {
        fail!(
            "Invalid value \"{on_missing}\" for the option on_missing, valid values are: error, warn, skip"
        );
    }
    let is_of_plugin = match (plugin_type.get(), plugin_name.get()) {
        (Some(_), Some(_)) => true,
        (None, None) => false,
        _ => {
            fail!("Both plugin_type and plugin_name are required, cannot use one without the other")
        }
    };
    let (templar, mut values) = (context.templar(), Vec::new());
    let settings = &templar.config.settings;
    context.taint();
    for term in &terms {
        let name = name_in(term)?;
        let ask_ansible = |lack: String| {
            let args = Args { positional: vec![term.clone()], keyword: options.keyword.clone() };
            foreign::fall_back(context, Kind::Lookup, "config", &args, Fault::new(lack))?.to_vec()
        };
        match settings.get(name) {
            _ if is_of_plugin => {
                values.extend(ask_ansible(format!("muster does not know a plugin's {name}"))?);
            }
            Some(value) if show_origin => {
                let origin = settings.origin(name).unwrap_or("default");
                values.push(vec![value.into(), origin.into()].into());
            }
            Some(value) => values.push(value.into()),
            None if on_missing.as_str() == "error" || templar.bridge().is_usable() => {
                values.extend(ask_ansible(format!("Unable to find setting {name}"))?);
            }
            None if on_missing.as_str() == "warn" => {
                warn(Diagnostic::new(format!("Skipping, did not find setting {name}")));
            }
            None => {}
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
