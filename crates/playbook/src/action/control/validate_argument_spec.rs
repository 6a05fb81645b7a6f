use serde::Deserialize;

use crate::action::{Call, Result};
use crate::diagnostic::redaction::MASK;
use crate::loader::key_value;
use crate::module::{Traits, parameters};
use crate::sys::Failure;
use crate::template::{Dialect, Renderer};
use crate::value::{Map, Position, Repr, Value};

pub const TRAITS: Traits = Traits { ignores: |_| true, ..Traits::NONE };

/// Check variables against an argument specification.
///
/// A role with `meta/argument_specs.yml` starts with this task. Values are not converted, and
/// defaults are not applied.
///
/// ```yaml
/// - validate_argument_spec:
///     argument_spec: {port: {type: int, required: true}}
///     provided_arguments: {port: 6443}
/// ```
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ValidateArgumentSpec {
    /// By name: `type`, `required`, `choices`, `elements`, `aliases`, `default` and `options`.
    argument_spec: Map,
    /// Values to check, beside the host's variables of the same names.
    #[serde(default)]
    provided_arguments: Map,
    /// What is being checked; returned as it is.
    #[serde(default)]
    validate_args_context: Map,
}

pub async fn run(call: &Call<'_>) -> Result<Map> {
    let task: ValidateArgumentSpec = call.parameters()?;
    let result = match &task.errors(call.renderer)?[..] {
        [] => Map::new().with("changed", false).with("msg", "The arg spec validation passed"),
        errors => failure(errors)
            .with("argument_spec_data", task.argument_spec)
            .with("argument_errors", errors.to_vec())
            .into_result(),
    };
    Ok(result.with("validate_args_context", task.validate_args_context))
}

pub fn rehearse(args: &Map, renderer: &Renderer) -> Result<()> {
    let task: ValidateArgumentSpec = parameters("validate_argument_spec", args)?;
    let errors = task.errors(renderer)?;
    if errors.is_empty() { Ok(()) } else { Err(failure(&errors).into()) }
}

fn failure(errors: &[String]) -> Failure {
    Failure::new(format!("Validation of arguments failed:\n{}", errors.join("\n")))
}

impl ValidateArgumentSpec {
    fn errors(&self, renderer: &Renderer) -> Result<Vec<String>> {
        let mut given = Map::new();
        for (name, _) in self.argument_spec.named() {
            if !self.provided_arguments.contains(name) {
                let value = renderer.variable(name)?.filter(|value| !value.is_omit());
                given.extend(value.map(|value| (name, value)));
            }
        }
        given.extend(&self.provided_arguments);
        let mut checker = Checker { errors: Vec::new(), dialect: renderer.dialect() };
        checker.options(&self.argument_spec, &given, &[]);
        Ok(checker.errors)
    }
}

struct Checker {
    errors: Vec<String>,
    dialect: Dialect,
}

impl Checker {
    fn unconvertible(&mut self, subject: &str, value: &Value, wanted: &str, within: &[&str]) {
        let class = value.python_type();
        let class =
            if self.dialect == Dialect::V218 { format!("<class '{class}'>") } else { class.into() };
        let place = match within {
            [] => String::new(),
            _ => format!(" found in '{}'.", within.join(" -> ")),
        };
        let cause = match wanted {
            "bool" => format!("The value {} is not a valid boolean.", Repr(value)),
            "dict" if value.as_str().is_some() => {
                "dictionary requested, could not parse JSON or key=value".into()
            }
            "int" => format!("\"{}\" cannot be converted to an int", Repr(value)),
            "str" | "path" => "'None' is not a string and conversion is not allowed".into(),
            _ => format!("{class} cannot be converted to a {wanted}"),
        };
        self.errors.push(format!(
            "{subject} is of type {class}{place} and we were unable to convert to {wanted}: {cause}"
        ));
    }

    fn report(&mut self, message: String, within: &[&str]) {
        self.errors.push(match within {
            [] => message,
            _ => format!("{message} found in {}", within.join(" -> ")),
        });
    }

    fn options(&mut self, specs: &Map, given: &Map, within: &[&str]) {
        let spellings = |name: &str, spec: &Value| -> Vec<String> {
            let aliases = spec.get("aliases").map_or(&[][..], Value::one_or_many);
            [name.to_owned()].into_iter().chain(aliases.iter().map(Value::to_string)).collect()
        };
        let value_of =
            |name, spec| spellings(name, spec).iter().find_map(|spelling| given.get(spelling));
        let is_required = |spec: &Value| spec.get("required").is_some_and(Value::is_truthy);
        let missing = specs
            .named()
            .filter(|(name, spec)| is_required(spec) && value_of(name, spec).is_none());
        let mut missing: Vec<_> = missing.map(|(name, _)| name).collect();
        if !missing.is_empty() {
            missing.sort_unstable();
            self.report(format!("missing required arguments: {}", missing.join(", ")), within);
        }
        for (name, spec) in specs.named() {
            let default = spec.get("default").filter(|default| !default.is_null());
            match value_of(name, spec).or(default) {
                Some(Value::Null) if !is_required(spec) && default.is_none() => {}
                Some(value) => self.option(name, spec, value, within),
                None => {}
            }
        }
        let mut known: Vec<_> =
            specs.named().flat_map(|(name, spec)| spellings(name, spec)).collect();
        let unknown = given.named().filter(|(name, _)| !known.iter().any(|known| known == name));
        let mut unknown: Vec<_> =
            unknown.map(|(name, _)| [within, &[name]].concat().join(".")).collect();
        if !unknown.is_empty() {
            unknown.sort();
            known.sort();
            self.errors.push(format!(
                "{}. Supported parameters include: {}.",
                unknown.join(", "),
                known.join(", ")
            ));
        }
    }

    fn option(&mut self, name: &str, spec: &Value, value: &Value, within: &[&str]) {
        let earlier = self.errors.len();
        self.check_option(name, spec, value, within);
        if spec.get("no_log").is_some_and(Value::is_truthy) {
            for secret in
                value.one_or_many().iter().map(Value::to_string).filter(|it| !it.is_empty())
            {
                self.errors[earlier..]
                    .iter_mut()
                    .for_each(|error| *error = error.replace(&secret, MASK));
            }
        }
    }

    fn check_option(&mut self, name: &str, spec: &Value, value: &Value, within: &[&str]) {
        let wanted = spec.get("type").and_then(Value::as_str).unwrap_or("str");
        let Some(mut value) = self.converted(value, wanted) else {
            return self.unconvertible(&format!("argument '{name}'"), value, wanted, within);
        };
        if let Some(wanted) = spec.get("elements").and_then(Value::as_str) {
            let converted = value.one_or_many().iter().filter_map(|element| {
                let converted = self.converted(element, wanted);
                if converted.is_none() {
                    let subject = format!("Elements value for option '{name}'");
                    self.unconvertible(&subject, element, wanted, within);
                }
                converted
            });
            value = converted.collect();
        }
        if let Some(choices) = spec.get("choices").and_then(Value::as_list) {
            self.choices(name, choices, &value, within);
        }
        if let Some(options) = spec.get("options").and_then(Value::as_map) {
            for given in value.one_or_many().iter().filter_map(Value::as_map) {
                self.options(options, given, &[within, &[name]].concat());
            }
        }
    }

    fn choices(&mut self, name: &str, choices: &[Value], value: &Value, within: &[&str]) {
        // YAML reads a bare `yes` as true, which a text option then holds as "True".
        let matches = |value: &Value| {
            let is_spelt_out = matches!(value.as_str(), Some("True" | "False"));
            choices.iter().any(|choice| {
                choice == value || (is_spelt_out && choice.to_bool() == value.to_bool())
            })
        };
        let listed = |values: &mut dyn Iterator<Item = &Value>| {
            values.map(Value::to_string).collect::<Vec<_>>().join(", ")
        };
        if value.one_or_many().iter().all(matches) {
            return;
        }
        let (allowed, wrong) = (
            listed(&mut choices.iter()),
            listed(&mut value.one_or_many().iter().filter(|value| !matches(value))),
        );
        self.report(
            match value {
                Value::List(_) => format!(
                    "value of {name} must be one or more of: {allowed}. Got no match for: {wrong}"
                ),
                _ => format!("value of {name} must be one of: {allowed}, got: {wrong}"),
            },
            within,
        );
    }

    /// The value as a module of Ansible's would receive it; `None` if it would be refused.
    fn converted(&self, value: &Value, wanted: &str) -> Option<Value> {
        let number = || value.to_number();
        match (wanted, value) {
            ("raw", _) | ("list", Value::List(_)) | ("dict", Value::Map(_)) => Some(value.clone()),
            ("str" | "path", Value::Null) => (self.dialect > Dialect::V218).then(|| "".into()),
            ("str" | "path", _) => Some(value.to_string().into()),
            ("bool", _) => value.to_bool().map(Value::from),
            ("int", _) => number()
                .filter(|number| number.fract() == 0.0)
                .map(|number| (number as i128).into()),
            ("float", _) => number().map(Value::from),
            ("list", Value::Str(text)) => Some(text.split(',').collect()),
            ("list", Value::Int(_) | Value::Float(_) | Value::Bool(_)) => {
                Some(vec![value.to_string()].into())
            }
            ("dict", Value::Str(text)) if text.starts_with('{') => {
                serde_json::from_str(text).ok().or_else(|| Value::from_literal(text))
            }
            ("dict", Value::Str(text)) if text.contains('=') => key_value::parse(
                &text.replace(',', " ").into(),
                &Position::of_file("<argument>"),
                false,
            )
            .ok()
            .map(Value::from),
            ("json" | "jsonarg", Value::Str(_) | Value::List(_) | Value::Map(_)) => {
                Some(value.clone())
            }
            ("bytes" | "bits", _) => {
                let text = value.to_string();
                let number = text.trim_end_matches(char::is_alphabetic).trim();
                if number.parse::<f64>().is_ok() { Some(value.clone()) } else { None }
            }
            _ => None,
        }
    }
}
