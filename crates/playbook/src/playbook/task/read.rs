//! From a YAML mapping to a task: its keywords, and the one key that names its module.

use super::kind::CONTROL_ACTIONS;
use super::{Kind, Loop, Register, Task, unknown_module};
use crate::diagnostic::{Diagnostic, Result};
use crate::journal::identity::{Key, Occurrences};
use crate::playbook::arguments::{Arguments, Invocation};
use crate::playbook::fields::{Field, Fields, Located};
use crate::playbook::keywords::{Keywords, Level, Shape, shaped};
use crate::playbook::resolve::core_name;
use crate::playbook::{Context, Project, Setting};
use crate::value::{Text, Value};
use crate::yaml::Node;

impl Task {
    pub(in crate::playbook) fn read(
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
        let register = Register::read(fields.take("register"), node, project.dialect())?;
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
            register,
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
                    unknown_module(project.catalog, field.name, &field.key.position)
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
        task.action = invocation.module;
        task.arguments = invocation.arguments;
        let Arguments { written, indirect } = &task.arguments;
        let action =
            Key::default().then_value(&task.action.value).then_value(&written.clone().into());
        let action = indirect.iter().fold(action, |key, more| key.then_value(&more.value));
        task.identity = earlier.distinct(action);
        task.kind = task.classify(node, outer, &vars, project)?;
        if task.is_include() {
            task.context.layers.include_params.push(vars);
        }
        if matches!(task.kind, Kind::IncludeRole(_)) {
            task.context.expose_as_parent();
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
        let (mut modules, strays): (Vec<_>, Vec<_>) =
            others.into_iter().partition(|field| self.is_module(field.name, project));
        let is_near_keyword =
            |field: &&Field| crate::value::closest_name(field.name, fields.keywords()).is_some();
        if modules.len() + usize::from(has_action) == 1 {
            let likeliest_first = strays.iter().filter(is_near_keyword).chain(&strays);
            likeliest_first
                .into_iter()
                .try_for_each(|stray| project.refuse_attribute(fields.unknown(stray)))?;
            return Ok(modules.pop());
        }
        match strays.iter().find(is_near_keyword).or(strays.first()) {
            Some(stray) if has_action || !modules.is_empty() || is_near_keyword(&stray) => {
                Err(fields.unknown(stray))
            }
            Some(stray) => Err(unknown_module(project.catalog, stray.name, &stray.key.position)),
            None => {
                let names: Vec<_> = modules.iter().map(|field| field.name).collect();
                let message = format!("conflicting action statements: {}", names.join(", "));
                Err(Diagnostic::syntax(message, &self.position)
                    .hint("a task runs one module; is a '-' missing?"))
            }
        }
    }
}
