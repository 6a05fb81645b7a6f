//! One task.

mod kind;
mod looping;
mod meta;
mod read;
mod register;

use std::sync::Arc;

pub use kind::{CONTROL_ACTIONS, is_absent_module, unknown_module};
pub use looping::Loop;
pub use meta::Meta;
pub use register::Register;

use super::arguments::Arguments;
use super::{Context, Located, Resolved, RoleOptions};
use crate::journal::identity::Key;
use crate::loader::key_value::FREE_FORM;
use crate::value::{Map, Position, Value};
use crate::vars::Layer;
use crate::yaml::{self, Node};

pub struct Task {
    /// A digest of its module and arguments as written, so that no other edit makes it a new task.
    pub identity: Key,
    pub source: Node,
    pub position: Position,
    pub name: Option<Located>,
    /// The module's name as it was written.
    pub action: Located,
    pub kind: Kind,
    pub arguments: Arguments,
    /// With the task's own keywords and variables.
    pub context: Context,
    pub looping: Option<Loop>,
    pub register: Register,
    pub changed_when: Vec<Located>,
    pub failed_when: Vec<Located>,
    pub until: Vec<Located>,
    pub retries: Option<Located>,
    pub delay: Option<Located>,
    /// The `async` keyword.
    pub time_limit: Option<Located>,
    pub poll: Option<Located>,
    /// Never rendered.
    pub listen: Vec<Located>,
}

pub enum Kind {
    Run(Resolved),
    /// The module's name is a template.
    RunNamedLater,
    Meta(Meta),
    IncludeTasks(Box<Include>),
    IncludeRole(Box<Include>),
    ImportTasks,
    ImportRole(Box<Include>),
}

pub struct Include {
    /// What the included tasks start from: an include's own keywords are not handed down, only its
    /// variables and what it gives under `apply`.
    pub context: Context,
    pub vars: Arc<Layer>,
}

impl Task {
    pub fn is_include(&self) -> bool {
        matches!(self.kind, Kind::IncludeTasks(_) | Kind::IncludeRole(_))
    }

    /// The file that `include_tasks` or `import_tasks` names.
    pub fn file(&self) -> Option<&Value> {
        let written = &self.arguments.written;
        written.get(FREE_FORM).or(written.get("file")).filter(|file| file.is_truthy())
    }

    /// The title that output shows, given the task's name as rendered or as written.
    pub fn title(&self, name: Option<&Value>) -> String {
        let name = name.filter(|name| name.is_truthy());
        if let Kind::IncludeRole(_) = self.kind {
            let role = RoleOptions::name_in(&self.arguments.written).unwrap_or(&Value::Null);
            return name
                .map_or_else(|| format!("{} : {role}", self.action.value), Value::to_string);
        }
        let own = name.unwrap_or(&self.action.value);
        match self.context.role() {
            Some(role) => format!("{} : {own}", role.full_name),
            None => own.to_string(),
        }
    }

    /// A handler's name or topic, then the same after each name of its role.
    pub fn with_role_names(&self, bare: &Value) -> Vec<String> {
        let roles = self.context.role().into_iter().flat_map(|role| [&role.name, &role.full_name]);
        [bare.to_string()].into_iter().chain(roles.map(|role| format!("{role} : {bare}"))).collect()
    }

    pub fn written_name(&self) -> Option<&Value> {
        self.name.as_ref().map(|name| &name.value)
    }
}

/// A task that muster adds itself, as if the user had written it at `position`.
pub fn implied(task: &Map, position: &Position) -> Node {
    fn node(value: &Value, position: &Position) -> Node {
        let kind = match value {
            Value::List(items) => {
                yaml::Kind::Sequence(items.iter().map(|item| node(item, position)).collect())
            }
            Value::Map(map) => yaml::Kind::Mapping(
                map.iter()
                    .map(|(key, value)| (node(key, position), node(value, position)))
                    .collect(),
            ),
            scalar => yaml::Kind::Scalar(scalar.clone()),
        };
        Node { position: position.clone(), kind }
    }
    node(&task.clone().into(), position)
}
