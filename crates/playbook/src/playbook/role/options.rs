//! The arguments of `include_role` and `import_role`.

use crate::diagnostic::{Diagnostic, Result};
use crate::template::Dialect;
use crate::value::{Map, Position, Value};

/// As they were rendered.
#[derive(Clone, Default, PartialEq)]
pub struct RoleOptions(pub Map);

const ROLE_OPTIONS: [&str; 9] = [
    "name",
    "role",
    "tasks_from",
    "vars_from",
    "defaults_from",
    "handlers_from",
    "public",
    "allow_duplicates",
    "rolespec_validate",
];

impl RoleOptions {
    pub(in crate::playbook) fn check_names(
        written: &Map,
        dynamic: bool,
        dialect: Dialect,
        position: &Position,
    ) -> Result<()> {
        let mut known = ROLE_OPTIONS.to_vec();
        known.extend(dynamic.then_some("apply"));
        known.extend((dynamic && dialect >= Dialect::V221).then_some("rescuable"));
        if let Some((name, _)) = written.named().find(|(name, _)| !known.contains(name)) {
            let action = if dynamic { "include_role" } else { "import_role" };
            let error =
                Diagnostic::syntax(format!("Invalid options for {action}: {name}"), position);
            return Err(match name {
                "rescuable" if dynamic => error.hint(Dialect::V221.advice()),
                _ => error.hint("variables go under 'vars'").suggest(name, known),
            });
        }
        let is_collection = |value: &Value| matches!(value, Value::List(_) | Value::Map(_));
        if let Some((name, value)) =
            written.named().find(|(name, value)| name.ends_with("_from") && is_collection(value))
        {
            return Err(Diagnostic::syntax(
                format!("Expected a string for {name} but got {}", value.kind()),
                position,
            ));
        }
        match Self::name_in(written) {
            Some(_) => Ok(()),
            None => Err(Diagnostic::syntax("'name' is required: it names the role", position)),
        }
    }

    pub(in crate::playbook) fn name_in(arguments: &Map) -> Option<&Value> {
        arguments.get("name").or(arguments.get("role")).filter(|name| !name.is_null())
    }

    pub fn name(&self) -> String {
        Self::name_in(&self.0).map(Value::to_string).unwrap_or_default()
    }

    /// Whether a role that cannot be read fails only the task that includes it.
    pub fn is_rescuable(&self) -> bool {
        self.flag("rescuable") != Some(false)
    }

    pub(in crate::playbook) fn flag(&self, option: &str) -> Option<bool> {
        self.0.get(option)?.to_bool()
    }

    /// The file to read in one of the role's folders, in place of `main`.
    pub(super) fn entry_point(&self, folder: &str) -> Option<String> {
        let given = self.0.get(&format!("{folder}_from"))?;
        if given.is_null() || given.is_omit() { None } else { Some(given.to_string()) }
    }
}
