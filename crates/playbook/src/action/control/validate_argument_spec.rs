use serde::Deserialize;

use super::argument_spec::{self, Violation};
use crate::action::{Audit, Call, Result};
use crate::diagnostic::Diagnostic;
use crate::module::{Traits, parameters};
use crate::sys::Failure;
use crate::template::{self, Renderer};
use crate::value::{Map, Value};
use crate::vars::Variables;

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
#[derive(Default, Deserialize)]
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
    let given = task.given(call.renderer)?;
    let violations = argument_spec::violations(&task.argument_spec, &given, call.dialect);
    let errors = Vec::from_iter(violations.into_iter().filter_map(|it| it.as_ansible_says));
    let result = match &errors[..] {
        [] => Map::new().with("changed", false).with("msg", "The arg spec validation passed"),
        _ => Failure::new(format!("Validation of arguments failed:\n{}", errors.join("\n")))
            .with("argument_spec_data", task.argument_spec)
            .with("argument_errors", errors)
            .into_result(),
    };
    Ok(result.with("validate_args_context", task.validate_args_context))
}

/// One for each option that a variable gives, and one for all that the task itself provides.
pub fn audits(args: &Map, _: &Variables) -> Vec<Audit> {
    let Ok(mut task) = parameters::<ValidateArgumentSpec>("validate_argument_spec", args) else {
        return Vec::new();
    };
    let mut parts = Vec::new();
    for (name, spec) in task.argument_spec.clone().named() {
        let spellings = argument_spec::spellings(name, spec);
        if !spellings.iter().any(|spelling| task.provided_arguments.contains(spelling)) {
            task.argument_spec.remove(name);
            let argument_spec = Map::new().with(name, spec);
            parts.push(ValidateArgumentSpec { argument_spec, ..Default::default() });
        }
    }
    let audit = |part: ValidateArgumentSpec| -> Audit { Box::new(move |it| part.problems(it)) };
    parts.into_iter().chain([task]).map(audit).collect()
}

impl ValidateArgumentSpec {
    fn given(&self, renderer: &Renderer) -> template::Result<Map> {
        let mut given = Map::new();
        for (name, _) in self.argument_spec.named() {
            if !self.provided_arguments.contains(name) {
                let value = renderer.variable(name)?.filter(|value| !value.is_omit());
                given.extend(value.map(|value| (name, value)));
            }
        }
        given.extend(&self.provided_arguments);
        Ok(given)
    }

    fn problems(&self, renderer: &Renderer) -> Vec<Diagnostic> {
        let given = match self.given(renderer) {
            Ok(given) => given,
            Err(error) => return vec![error.diagnostic],
        };
        let located = |Violation { mut problem, path, is_secret, .. }| {
            let name = path.first().and_then(Value::as_str);
            if let Some(variable) = name.filter(|name| !self.provided_arguments.contains(name)) {
                problem = renderer.locate(problem, variable, &path[1..]);
            }
            // A line that is named is also shown.
            if is_secret {
                problem.position = problem.position.map(|place| place.at(0, 0));
            }
            problem
        };
        let violations = argument_spec::violations(&self.argument_spec, &given, renderer.dialect());
        violations.into_iter().map(located).collect()
    }
}
