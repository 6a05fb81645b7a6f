//! What a task is, from the name of its action: a module, an include, an import or `meta`.

use std::sync::Arc;

use super::{Include, Kind, Task};
use crate::action::Catalog;
use crate::diagnostic::{self, Diagnostic, Reason, Result};
use crate::loader::key_value::FREE_FORM;
use crate::playbook::fields::{Fields, is_null};
use crate::playbook::keywords::{Keywords, Level};
use crate::playbook::resolve::core_name;
use crate::playbook::{Context, Implementation, Project, Resolved, RoleOptions};
use crate::value::{Position, Value};
use crate::vars::Layer;
use crate::yaml::Node;

pub const CONTROL_ACTIONS: [&str; 5] =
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

impl Task {
    pub(super) fn classify(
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
                project.dialect(),
                &self.position,
            )?;
        }
        Ok(match short {
            "meta" => {
                let meta = self.meta(outer)?;
                if let Some(refusal) =
                    self.meta_refusal(meta, outer.in_handler).filter(|_| !project.is_inspected())
                {
                    let hint =
                        refusal.hint.clone().unwrap_or("the run stops if it is reached".into());
                    diagnostic::warn(refusal.hint(hint));
                }
                Kind::Meta(meta)
            }
            "import_tasks" => {
                self.check_file_arguments(&["file", FREE_FORM])?;
                Kind::ImportTasks
            }
            "include_tasks" => {
                self.check_file_arguments(&["file", FREE_FORM, "apply"])?;
                Kind::IncludeTasks(self.include(node, outer, vars, project)?)
            }
            "include_role" => Kind::IncludeRole(self.include(node, outer, vars, project)?),
            "import_role" => Kind::ImportRole(Box::new(Include {
                context: self.context.clone(),
                vars: vars.clone(),
            })),
            _ => {
                let position = &self.action.position;
                let resolved = project.resolve(&name, &self.context.keywords.collections, position);
                let resolved =
                    resolved.ok_or_else(|| unknown_module(project.catalog, &name, position))?;
                self.drop_spare_arguments(project.catalog, &resolved);
                if !project.is_inspected()
                    && let Some(reason) = self.certain_failure(project.catalog, &resolved)
                {
                    diagnostic::warn(reason.hint("the task fails if it is reached"));
                }
                Kind::Run(resolved)
            }
        })
    }

    fn drop_spare_arguments(&mut self, catalog: &Catalog, resolved: &Resolved) {
        let (module, position) = (&resolved.name, &self.position);
        self.arguments.written.retain(|name, value| {
            let Some(name) = name.as_str().filter(|name| resolved.ignores(catalog, name)) else {
                return true;
            };
            if !value.as_str().is_some_and(|text| text.contains("omit")) {
                let warning = Diagnostic::new(format!("'{module}' ignores the parameter '{name}'"));
                let known = catalog.signature(module).and_then(|it| it.names());
                diagnostic::warn(warning.at(position).suggest(name, known.unwrap_or_default()));
            }
            false
        });
    }

    /// Ansible finds these only when the task runs, so a playbook may rely on never reaching it.
    fn certain_failure(&self, catalog: &Catalog, resolved: &Resolved) -> Option<Diagnostic> {
        if let Implementation::Unavailable(reason) = &resolved.implementation {
            return Some(reason.clone());
        }
        // A site's module may share a native one's name, but not its parameters.
        if resolved.is_bridged() {
            return None;
        }
        // A template may turn out to be `omit`.
        let given = self
            .arguments
            .written
            .named()
            .filter(|(_, value)| !matches!(value, Value::Template(_)));
        let failure = catalog
            .signature(&resolved.name)?
            .check(&resolved.name, given.map(|(name, _)| name))
            .err()?;
        Some(Diagnostic::new(failure.message).at(&self.position))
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
                Err(Diagnostic::syntax(format!("No file specified for {action}"), &self.position))
            }
        }
    }

    fn include(
        &mut self,
        node: &Node,
        outer: &Context,
        vars: &Arc<Layer>,
        project: &Project,
    ) -> Result<Box<Include>> {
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
            project.refuse_attribute(all.unknown(&stray).hint(hint))?;
        }
        let mut context = outer.nested(&Keywords::default(), vars);
        context.layers.include_params.push(vars.clone());
        self.arguments.written.remove("apply");
        let arguments = all.take_where(|name| name == written || matches!(name, "action" | "args"));
        let mut given = arguments.iter().filter_map(|field| field.value.get("apply"));
        if let Some(apply) = given.find(|apply| !is_null(apply)) {
            let mut fields = Fields::of(apply, "'apply'")?;
            fields.take("name");
            context = context.nested(&Keywords::read(&mut fields, Level::Task)?, &fields.vars()?);
            fields.finish()?;
        }
        Ok(Box::new(Include { context, vars: vars.clone() }))
    }
}

impl Project {
    /// A key that a task cannot have is an error, unless a setting makes it a warning.
    pub(super) fn refuse_attribute(&self, error: Diagnostic) -> Result<()> {
        if self.variables.config.settings.flag("INVALID_TASK_ATTRIBUTE_FAILED") {
            return Err(error);
        }
        diagnostic::warn(error);
        Ok(())
    }
}

/// Whether the error is about an unknown module whose name is not like any known one.
pub fn is_absent_module(error: &Diagnostic) -> bool {
    error.reason == Some(Reason::UnknownModule) && error.hint.is_none()
}

pub fn unknown_module(catalog: &Catalog, name: &str, position: &Position) -> Diagnostic {
    let mut error =
        Diagnostic::syntax(format!("couldn't resolve module/action '{name}'"), position);
    error.reason = Some(Reason::UnknownModule);
    match core_name(name) {
        "include" => error.hint("Ansible removed it; use 'include_tasks' or 'import_tasks'"),
        "import_playbook" => error.hint("it belongs among the plays, not in a list of tasks"),
        short => error.suggest(short, catalog.names().chain(CONTROL_ACTIONS)),
    }
}
