//! Holding values against an argument specification.

use crate::diagnostic::Diagnostic;
use crate::diagnostic::redaction::MASK;
use crate::loader::key_value;
use crate::template::Dialect;
use crate::value::{Map, Position, Repr, Value};

pub struct Violation {
    /// For the task's result. `None` if an earlier violation's text covers this one too.
    pub as_ansible_says: Option<String>,
    /// For a person.
    pub problem: Diagnostic,
    /// The keys and indexes that lead to the wrong value.
    pub path: Vec<Value>,
    /// Its option has `no_log`.
    pub is_secret: bool,
}

pub fn violations(specs: &Map, given: &Map, dialect: Dialect) -> Vec<Violation> {
    let mut checker = Checker { violations: Vec::new(), path: Vec::new(), dialect };
    checker.options(specs, given, &[]);
    checker.violations
}

/// The option's name and its aliases.
pub fn spellings(name: &str, spec: &Value) -> Vec<String> {
    let aliases = spec.get("aliases").map_or(&[][..], Value::one_or_many);
    [name.to_owned()].into_iter().chain(aliases.iter().map(Value::to_string)).collect()
}

struct Checker {
    violations: Vec<Violation>,
    /// To the value that is being checked.
    path: Vec<Value>,
    dialect: Dialect,
}

impl Checker {
    fn below(&mut self, step: Option<Value>, check: impl FnOnce(&mut Self)) {
        let depth = self.path.len();
        self.path.extend(step);
        check(self);
        self.path.truncate(depth);
    }

    /// The present value as a template would name it, such as `hooks.before_drain[0]`.
    fn subject(&self) -> String {
        let spelt = self.path.iter().map(|step| match step {
            Value::Int(index) => format!("[{index}]"),
            key => format!(".{key}"),
        });
        String::from_iter(spelt).trim_start_matches('.').to_owned()
    }

    fn report(&mut self, as_ansible_says: Option<String>, problem: Diagnostic) {
        let path = self.path.clone();
        self.violations.push(Violation { as_ansible_says, problem, path, is_secret: false });
    }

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
        let message = format!(
            "{subject} is of type {class}{place} and we were unable to convert to {wanted}: {cause}"
        );
        let (kind, quoted) = (value.kind().to_owned(), Repr(value).to_string());
        let (wanted, found) = match wanted {
            "bool" => ("true or false", quoted),
            "int" => ("a whole number", quoted),
            "float" => ("a number", kind),
            "dict" => ("a mapping", kind),
            "list" => ("a list", kind),
            "str" | "path" => ("text", kind),
            "bytes" | "bits" => ("a size such as 10M", kind),
            other => (other, kind),
        };
        let problem = Diagnostic::new(format!("{} must be {wanted}, not {found}", self.subject()));
        self.report(Some(message), problem);
    }

    fn options(&mut self, specs: &Map, given: &Map, within: &[&str]) {
        let value_of =
            |name, spec| spellings(name, spec).iter().find_map(|spelling| given.get(spelling));
        let is_required = |spec: &Value| spec.get("required").is_some_and(Value::is_truthy);
        let missing = specs
            .named()
            .filter(|(name, spec)| is_required(spec) && value_of(name, spec).is_none());
        let mut missing: Vec<_> = missing.map(|(name, _)| name).collect();
        if !missing.is_empty() {
            missing.sort_unstable();
            let message = format!("missing required arguments: {}", missing.join(", "));
            let problem = match within {
                [] => message.clone(),
                _ => format!("{} lacks {}", self.subject(), missing.join(" and ")),
            };
            self.report(Some(found_in(message, within)), Diagnostic::new(problem));
        }
        for (name, spec) in specs.named() {
            let default = spec.get("default").filter(|default| !default.is_null());
            match value_of(name, spec).or(default) {
                Some(Value::Null) if !is_required(spec) && default.is_none() => {}
                Some(value) => {
                    self.below(Some(name.into()), |it| it.option(name, spec, value, within));
                }
                None => {}
            }
        }
        self.unknown_keys(specs, given, within);
    }

    fn unknown_keys(&mut self, specs: &Map, given: &Map, within: &[&str]) {
        let mut known: Vec<_> =
            specs.named().flat_map(|(name, spec)| spellings(name, spec)).collect();
        let names = given.named().map(|(name, _)| name);
        let mut unknown = Vec::from_iter(names.filter(|name| !known.iter().any(|it| it == name)));
        unknown.sort_unstable();
        known.sort();
        let in_full =
            Vec::from_iter(unknown.iter().map(|name| [within, &[name]].concat().join(".")));
        let (in_full, listed) = (in_full.join(", "), known.join(", "));
        let mut message = Some(format!("{in_full}. Supported parameters include: {listed}."));
        for name in unknown {
            let problem = match within {
                [] => Diagnostic::new(format!("there is no argument '{name}'")),
                _ => Diagnostic::new(format!("{} has no key '{name}'", self.subject())),
            };
            let hint = format!("`{}`", known.join("`, `"));
            let problem =
                problem.hint(format!("the possible ones are {hint}")).suggest(name, &known);
            self.below(Some(name.into()), |it| it.report(message.take(), problem));
        }
    }

    fn option(&mut self, name: &str, spec: &Value, value: &Value, within: &[&str]) {
        let earlier = self.violations.len();
        self.check_option(name, spec, value, within);
        if !spec.get("no_log").is_some_and(Value::is_truthy) {
            return;
        }
        let secrets = Vec::from_iter(value.one_or_many().iter().map(Value::to_string));
        for violation in &mut self.violations[earlier..] {
            let Violation { as_ansible_says, problem, is_secret, .. } = violation;
            for text in as_ansible_says.iter_mut().chain([&mut problem.message]) {
                for secret in secrets.iter().filter(|secret| !secret.is_empty()) {
                    *text = text.replace(secret, MASK);
                }
            }
            // A hint would tell which choice the secret is close to.
            (problem.hint, *is_secret) = (None, true);
        }
    }

    fn check_option(&mut self, name: &str, spec: &Value, value: &Value, within: &[&str]) {
        let wanted = spec.get("type").and_then(Value::as_str).unwrap_or("str");
        let Some(value) = self.converted(value, wanted) else {
            return self.unconvertible(&format!("argument '{name}'"), value, wanted, within);
        };
        let (is_list, of_elements) =
            (value.as_list().is_some(), spec.get("elements").and_then(Value::as_str));
        let mut elements = Vec::new();
        for (index, element) in value.one_or_many().iter().enumerate() {
            let (step, wanted) = (is_list.then(|| index.into()), of_elements.unwrap_or("raw"));
            match self.converted(element, wanted) {
                Some(element) => elements.push((step, element)),
                None => self.below(step, |it| {
                    let subject = format!("Elements value for option '{name}'");
                    it.unconvertible(&subject, element, wanted, within);
                }),
            }
        }
        if let Some(choices) = spec.get("choices").and_then(Value::as_list) {
            self.choices(name, choices, &elements, is_list || of_elements.is_some(), within);
        }
        let Some(options) = spec.get("options").and_then(Value::as_map) else { return };
        for (step, element) in elements {
            if let Some(given) = element.as_map() {
                self.below(step, |it| it.options(options, given, &[within, &[name]].concat()));
            }
        }
    }

    /// `elements` have their indexes, if they are those of a list.
    fn choices(
        &mut self,
        name: &str,
        choices: &[Value],
        elements: &[(Option<Value>, Value)],
        is_list: bool,
        within: &[&str],
    ) {
        // YAML reads a bare `yes` as true, which a text option then holds as "True".
        let matches = |value: &Value| {
            let is_spelt_out = matches!(value.as_str(), Some("True" | "False"));
            choices.iter().any(|choice| {
                choice == value || (is_spelt_out && choice.to_bool() == value.to_bool())
            })
        };
        let wrong = Vec::from_iter(elements.iter().filter(|(_, value)| !matches(value)));
        let known = Vec::from_iter(choices.iter().map(Value::to_string));
        let allowed = known.join(", ");
        let got = Vec::from_iter(wrong.iter().map(|(_, value)| value.to_string())).join(", ");
        let message = match is_list {
            true => {
                format!(
                    "value of {name} must be one or more of: {allowed}. Got no match for: {got}"
                )
            }
            false => format!("value of {name} must be one of: {allowed}, got: {got}"),
        };
        let mut message = Some(found_in(message, within));
        for (step, value) in wrong {
            self.below(step.clone(), |it| {
                let problem =
                    format!("{} is '{value}', but must be one of {allowed}", it.subject());
                it.report(
                    message.take(),
                    Diagnostic::new(problem).suggest(&value.to_string(), &known),
                );
            });
        }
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

fn found_in(message: String, within: &[&str]) -> String {
    match within {
        [] => message,
        _ => format!("{message} found in {}", within.join(" -> ")),
    }
}
