//! One task.

use std::sync::Arc;

use super::arguments::{Arguments, Invocation};
use super::fields::{Field, Fields, Located, check_variable_name, is_null, mismatch};
use super::keywords::{Keywords, Level, Shape, shaped};
use super::resolve::{core_name, native_names};
use super::role::RoleOptions;
use super::{Context, Implementation, Project, Resolved, Setting};
use crate::action::{self, FREE_FORM};
use crate::diagnostic::{self, Diagnostic, Result};
use crate::identity::{Key, Occurrences};
use crate::value::{Map, Position, Text, Value};
use crate::vars::Layer;
use crate::yaml::{self, Node};

pub struct Task {
    /// Of its module and arguments as written, so that no other edit makes it a new task.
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
    pub register: Option<Text>,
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

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Meta {
    ClearFacts,
    ClearHostErrors,
    EndBatch,
    EndHost,
    EndPlay,
    EndRole,
    FlushHandlers,
    Noop,
    RefreshInventory,
    ResetConnection,
}

const META_ACTIONS: [(&str, Meta); 10] = [
    ("clear_facts", Meta::ClearFacts),
    ("clear_host_errors", Meta::ClearHostErrors),
    ("end_batch", Meta::EndBatch),
    ("end_host", Meta::EndHost),
    ("end_play", Meta::EndPlay),
    ("end_role", Meta::EndRole),
    ("flush_handlers", Meta::FlushHandlers),
    ("noop", Meta::Noop),
    ("refresh_inventory", Meta::RefreshInventory),
    ("reset_connection", Meta::ResetConnection),
];

impl Meta {
    pub fn name(self) -> &'static str {
        META_ACTIONS.iter().find(|(_, meta)| *meta == self).map_or("", |(name, _)| name)
    }
}

const CONTROL_ACTIONS: [&str; 5] =
    ["meta", "include_tasks", "import_tasks", "include_role", "import_role"];

/// The keywords that mean something on an include itself.
const INCLUDE_KEYWORDS: [&str; 16] = [
    "action",
    "args",
    "collections",
    "debugger",
    "ignore_errors",
    "listen",
    "loop",
    "loop_control",
    "name",
    "no_log",
    "register",
    "run_once",
    "tags",
    "timeout",
    "vars",
    "when",
];

pub struct Loop {
    /// The lookup of a `with_*` keyword; `None` for `loop`.
    pub lookup: Option<String>,
    pub items: Located,
    pub variable: Option<Located>,
    pub index_variable: Option<Located>,
    pub label: Option<Located>,
    pub pause: Option<Located>,
    pub extended: Option<Located>,
    pub extended_all_items: Option<Located>,
    pub break_when: Vec<Located>,
}

impl Task {
    pub(super) fn read(
        node: &Node,
        outer: &Context,
        project: &Project,
        earlier: &mut Occurrences,
    ) -> Result<Self> {
        let mut fields = Fields::of(node, if outer.in_handler { "a handler" } else { "a task" })?;
        let mut keywords = Keywords::read(&mut fields, Level::Task)?;
        let vars = fields.vars()?;
        let (action, local_action) = (fields.take("action"), fields.take("local_action"));
        if let Some(local) = local_action {
            let value = Text::trusted("localhost").into();
            keywords.set(Setting::DelegateTo, Located { value, position: local.position.clone() });
        }
        let args = fields.take("args");
        let mut task = Self {
            identity: Key::default(),
            source: node.clone(),
            position: node.position.clone(),
            name: fields.located("name"),
            action: Located { value: Value::Null, position: node.position.clone() },
            kind: Kind::RunNamedLater,
            arguments: Arguments::default(),
            context: outer.nested(&keywords, &vars),
            looping: Loop::read(&mut fields)?,
            register: fields.located("register").map(register_name).transpose()?,
            changed_when: fields.each("changed_when"),
            failed_when: fields.each("failed_when"),
            until: fields.each("until"),
            retries: shaped(&mut fields, "retries", Shape::Number),
            delay: shaped(&mut fields, "delay", Shape::Number),
            time_limit: shaped(&mut fields, "async", Shape::Number),
            poll: shaped(&mut fields, "poll", Shape::Number),
            listen: if outer.in_handler { fields.each("listen") } else { Vec::new() },
        };

        let module_key =
            task.module_key(&mut fields, action.or(local_action).is_some(), project)?;
        let mut invocation = match (action, local_action, &module_key) {
            (Some(node), None, None) | (None, Some(node), None) => Invocation::from_action(node)?,
            (None, None, Some(field)) => Invocation::from_key(field).map_err(|error| {
                // Whether its arguments make sense depends on the module, so a wrong name comes first.
                if task.is_module(field.name, project) {
                    error
                } else {
                    unknown_module(field.name, &field.key.position)
                }
            })?,
            (None, None, None) => {
                return Err(Diagnostic::syntax(
                    "no module/action detected in task",
                    &node.position,
                ));
            }
            _ => return Err(Diagnostic::syntax("conflicting action statements", &node.position)),
        };
        if let Some(args) = args {
            invocation.add_args(args)?;
        }
        (task.action, task.arguments) = (invocation.module, invocation.arguments);
        let Arguments { written, indirect } = &task.arguments;
        let action =
            Key::default().then_value(&task.action.value).then_value(&written.clone().into());
        let action = indirect.iter().fold(action, |key, more| key.then_value(&more.value));
        task.identity = earlier.distinct(action);
        task.kind = task.classify(node, outer, &vars, project)?;
        if task.is_include() {
            task.context.layers.include_params.push(vars);
        }
        Ok(task)
    }

    fn is_module(&self, name: &str, project: &Project) -> bool {
        let collections = &self.context.keywords.collections;
        CONTROL_ACTIONS.contains(&core_name(name))
            || project.resolve(name, collections, &self.position).is_some()
    }

    /// Of the keys that are no keywords, the one that names a module. Any other is a mistake.
    fn module_key<'a>(
        &self,
        fields: &mut Fields<'a>,
        has_action: bool,
        project: &Project,
    ) -> Result<Option<Field<'a>>> {
        let mut others = fields.take_where(|_| true);
        if others.len() + usize::from(has_action) <= 1 {
            return Ok(others.pop());
        }
        let (modules, strays): (Vec<_>, Vec<_>) =
            others.into_iter().partition(|field| self.is_module(field.name, project));
        let is_near_keyword =
            |field: &&Field| crate::value::closest_name(field.name, fields.keywords()).is_some();
        match strays.iter().find(is_near_keyword).or(strays.first()) {
            Some(stray) if has_action || !modules.is_empty() || is_near_keyword(&stray) => {
                Err(fields.unknown(stray))
            }
            Some(stray) => Err(unknown_module(stray.name, &stray.key.position)),
            None => {
                let names: Vec<_> = modules.iter().map(|field| field.name).collect();
                let message = format!("conflicting action statements: {}", names.join(", "));
                Err(Diagnostic::syntax(message, &self.position)
                    .hint("a task runs one module; is a '-' missing?"))
            }
        }
    }

    fn classify(
        &mut self,
        node: &Node,
        outer: &Context,
        vars: &Arc<Layer>,
        project: &Project,
    ) -> Result<Kind> {
        let Value::Str(name) = self.action.value.clone() else {
            return Ok(Kind::RunNamedLater);
        };
        let short = core_name(&name);
        if matches!(short, "import_tasks" | "import_role") && self.looping.is_some() {
            let message = format!("you cannot use loops on '{short}'");
            let hint = format!("use '{}' instead", short.replace("import", "include"));
            return Err(Diagnostic::syntax(message, &self.position).hint(hint));
        }
        if short.ends_with("_role") && CONTROL_ACTIONS.contains(&short) {
            if outer.in_handler {
                let message = format!("Using '{short}' as a handler is not supported.");
                return Err(Diagnostic::syntax(message, &self.position));
            }
            RoleOptions::check_names(
                &self.arguments.written,
                short == "include_role",
                &self.position,
            )?;
        }
        Ok(match short {
            "meta" => Kind::Meta(self.meta(outer)?),
            "import_tasks" => {
                self.check_file_arguments(&["file", FREE_FORM])?;
                Kind::ImportTasks
            }
            "include_tasks" => {
                self.check_file_arguments(&["file", FREE_FORM, "apply"])?;
                Kind::IncludeTasks(self.include(node, outer, vars)?)
            }
            "include_role" => Kind::IncludeRole(self.include(node, outer, vars)?),
            "import_role" => Kind::ImportRole(Box::new(Include {
                context: self.context.clone(),
                vars: vars.clone(),
            })),
            _ => {
                let position = &self.action.position;
                let resolved = project.resolve(&name, &self.context.keywords.collections, position);
                let resolved = resolved.ok_or_else(|| unknown_module(&name, position))?;
                if !project.is_inspected()
                    && let Some(reason) = self.certain_failure(&resolved)
                {
                    diagnostic::warn(reason.hint("the task fails if it is reached"));
                }
                Kind::Run(resolved)
            }
        })
    }

    /// Ansible finds these only when the task runs, so a playbook may rely on never reaching it.
    fn certain_failure(&self, resolved: &Resolved) -> Option<Diagnostic> {
        if let Implementation::Unavailable(reason) = &resolved.implementation {
            return Some(reason.clone());
        }
        // A site's module may share a native one's name, but not its parameters.
        if matches!(resolved.implementation, Implementation::Bridged(_)) {
            return None;
        }
        // A template may turn out to be `omit`.
        let given = self
            .arguments
            .written
            .named()
            .filter(|(_, value)| !matches!(value, Value::Template(_)));
        let failure = action::signature(&resolved.name)?
            .check(&resolved.name, given.map(|(name, _)| name))
            .err()?;
        Some(Diagnostic::new(failure.message).at(&self.position))
    }

    fn meta(&self, outer: &Context) -> Result<Meta> {
        let word = self.arguments.written.get(FREE_FORM).map(Value::to_string).unwrap_or_default();
        let refuse = |message: String| Diagnostic::syntax(message, &self.position);
        match META_ACTIONS.iter().find(|(name, _)| *name == word) {
            Some((_, Meta::EndRole | Meta::FlushHandlers)) if outer.in_handler => {
                Err(refuse(format!("{word} cannot be used as a handler")))
            }
            Some((_, Meta::EndRole)) if outer.role().is_none() => {
                Err(refuse("cannot execute 'end_role' from outside of a role".into()))
            }
            Some((_, meta)) => Ok(*meta),
            None => Err(refuse(format!("invalid meta action requested: {word}"))
                .suggest(&word, META_ACTIONS.map(|(name, _)| name))),
        }
    }

    fn check_file_arguments(&self, allowed: &[&str]) -> Result<()> {
        let action = &self.action.value;
        if let Some((name, _)) =
            self.arguments.written.named().find(|(name, _)| !allowed.contains(name))
        {
            let message = format!("Invalid options for {action}: {name}");
            return Err(
                Diagnostic::syntax(message, &self.position).hint("variables go under 'vars'")
            );
        }
        match self.file() {
            Some(_) => Ok(()),
            None => {
                Err(Diagnostic::syntax(format!("no file specified for {action}"), &self.position))
            }
        }
    }

    fn include(&mut self, node: &Node, outer: &Context, vars: &Arc<Layer>) -> Result<Box<Include>> {
        let written = self.action.value.to_string();
        let is_allowed = |name: &str| {
            name == written || name.starts_with("with_") || INCLUDE_KEYWORDS.contains(&name)
        };
        let mut all = Fields::of(node, "an include")?;
        let stray = all
            .take_where(|name| !is_allowed(name))
            .into_iter()
            .find(|field| !is_null(field.value));
        if let Some(stray) = stray {
            let hint = "to give it to the included tasks, put it under 'apply' or on a block";
            return Err(all.unknown(&stray).hint(hint));
        }
        let mut context = outer.nested(&Keywords::default(), vars);
        context.layers.include_params.push(vars.clone());
        self.arguments.written.remove("apply");
        if let Some(apply) = all.take_where(|_| true).iter().find_map(|field| {
            field.value.get("apply").filter(|apply| field.name != "vars" && !is_null(apply))
        }) {
            let mut fields = Fields::of(apply, "'apply'")?;
            fields.take("name");
            context = context.nested(&Keywords::read(&mut fields, Level::Task)?, &fields.vars()?);
            fields.finish()?;
        }
        Ok(Box::new(Include { context, vars: vars.clone() }))
    }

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

    /// For `ansible_failed_task`.
    pub fn summary(&self) -> Map {
        fn inert(value: &Value) -> Value {
            match value {
                Value::List(items) => items.iter().map(inert).collect(),
                Value::Map(map) => map
                    .iter()
                    .map(|(key, value)| (key.inert(), inert(value)))
                    .collect::<Map>()
                    .into(),
                other => other.inert(),
            }
        }
        let keywords = &self.context.keywords;
        Map::new()
            .with("name", self.written_name().map_or_else(|| "".into(), Value::inert))
            .with("action", self.action.value.inert())
            .with("args", inert(&self.arguments.written.clone().into()))
            .with("register", self.register.clone())
            .with("tags", keywords.tags.iter().map(inert).collect::<Value>())
            .with(
                "when",
                keywords.when.iter().map(|condition| condition.value.inert()).collect::<Value>(),
            )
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

const UNKNOWN_MODULE: &str = "couldn't resolve module/action";

pub fn is_absent_module(error: &Diagnostic) -> bool {
    error.message.starts_with(UNKNOWN_MODULE) && error.hint.is_none()
}

pub fn unknown_module(name: &str, position: &Position) -> Diagnostic {
    let error = Diagnostic::syntax(format!("{UNKNOWN_MODULE} '{name}'"), position);
    match core_name(name) {
        "include" => error.hint("Ansible removed it; use 'include_tasks' or 'import_tasks'"),
        "import_playbook" => error.hint("it belongs among the plays, not in a list of tasks"),
        short => error.suggest(short, native_names().chain(CONTROL_ACTIONS)),
    }
}

fn register_name(register: Located) -> Result<Text> {
    let name = register.value.to_string();
    check_variable_name(&name, &register.position)?;
    Ok(Text::trusted(name))
}

impl Loop {
    fn read(fields: &mut Fields) -> Result<Option<Self>> {
        let mut source = fields.located("loop").map(|items| (None, items));
        for field in fields.take_where(|name| name.starts_with("with_")) {
            if source.is_some() {
                return Err(Diagnostic::syntax("duplicate loop in task", &field.key.position));
            }
            if is_null(field.value) {
                return Err(mismatch(field.value, &format!("'{}'", field.name), "given a value"));
            }
            source = Some((Some(field.name["with_".len()..].to_owned()), Located::of(field.value)));
        }
        let nothing = implied(&Map::new(), fields.position);
        let mut control =
            Fields::of(fields.take("loop_control").unwrap_or(&nothing), "'loop_control'")?;
        let Some((lookup, items)) = source else {
            return Ok(None);
        };
        let looping = Self {
            lookup,
            items,
            variable: control.located("loop_var"),
            index_variable: control.located("index_var"),
            label: control.located("label"),
            pause: shaped(&mut control, "pause", Shape::Number),
            extended: shaped(&mut control, "extended", Shape::Flag),
            extended_all_items: shaped(&mut control, "extended_allitems", Shape::Flag),
            break_when: control.each("break_when"),
        };
        control.finish()?;
        Ok(Some(looping))
    }
}
