//! One play.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::fields::{Fields, Located, is_null, one_or_many};
use super::import::Importer;
use super::keywords::{Keywords, Level, Shape, shaped};
use super::steps::as_handlers;
use super::task::implied;
use super::{Context, Project, Reader, RolesAndHandlers, Setting, Step, Task};
use crate::diagnostic::{Diagnostic, Result};
use crate::value::{Map, Position, Value, trusted_list};
use crate::vars::{Layer, PlayLayers, VarsFile};
use crate::yaml::Node;

pub struct Play {
    pub position: Position,
    /// The folder of the playbook that holds it.
    pub folder: PathBuf,
    pub name: Option<Located>,
    pub hosts: Located,
    pub tags: Vec<Value>,
    /// Its own variables, before those of its roles are added.
    pub layers: PlayLayers,
    pub prompts: Vec<Prompt>,
    pub gather_facts: Option<Located>,
    pub serial: Option<Located>,
    pub order: Option<Located>,
    pub strategy: Option<Located>,
    pub force_handlers: Option<Located>,
    pub max_fail_percentage: Option<Located>,
    /// The task that gathers facts.
    pub gathering: Arc<Task>,
    /// `pre_tasks`; roles and `tasks`; `post_tasks`. Handlers run after each.
    pub sections: [Vec<Step>; 3],
    pub found: RolesAndHandlers,
}

/// An entry of `vars_prompt`.
pub struct Prompt {
    pub name: Located,
    pub prompt: Option<Located>,
    pub default: Option<Located>,
    pub private: Option<Located>,
    pub confirm: Option<Located>,
    pub encrypt: Option<Located>,
    pub salt: Option<Located>,
    pub salt_size: Option<Located>,
    pub is_unsafe: Option<Located>,
}

impl Play {
    /// Its tasks and handlers, but for those that are included only while it runs.
    pub fn tasks(&self) -> Vec<&Task> {
        let mut pending = Vec::from_iter(self.sections.iter().flatten());
        let mut tasks = Vec::from_iter(self.found.handlers.iter().map(|handler| &*handler.task));
        while let Some(step) = pending.pop() {
            match step {
                Step::Task(task) => tasks.push(task),
                Step::Block(block) => {
                    pending.extend(block.body.iter().chain(&block.rescue).chain(&block.always))
                }
                Step::RoleEnd(_) | Step::Repeated(_) => {}
            }
        }
        tasks
    }

    /// For a command that asks nothing.
    pub fn layers_with_prompt_defaults(&self) -> PlayLayers {
        let mut defaults = Layer::default();
        for Prompt { name, default, .. } in &self.prompts {
            if let Some(Located { value, position }) = default {
                defaults.set(name.value.to_string(), value.clone(), Some(position));
            }
        }
        let mut layers = self.layers.clone();
        layers.vars.push(Arc::new(defaults));
        layers
    }

    pub(super) fn read(
        node: &Node,
        project: &Project,
        folder: &Path,
        importer: &Importer,
    ) -> Result<Self> {
        let mut fields = Fields::of(node, "a Play")?;
        let mut context = context_of(&mut fields, folder, importer)?;
        let handler_context = Context { in_handler: true, ..context.clone() };
        context.keywords.when.clone_from(&importer.when);

        let search = trusted_list([folder.to_string_lossy()]);
        let layers = PlayLayers {
            vars: [vec![fields.vars()?], importer.vars.clone()].concat(),
            vars_files: fields.each("vars_files").into_iter().map(vars_file).collect(),
            magic: vec![Arc::new(Layer::from_map(
                &Map::new().with("ansible_search_path", search),
                None,
            ))],
            ..PlayLayers::default()
        };
        let (name, hosts) = (fields.located("name"), fields.located("hosts"));
        let prompts = fields.take("vars_prompt").map_or(&[][..], one_or_many);
        let gather_facts = shaped(&mut fields, "gather_facts", Shape::Flag);
        let force_handlers = shaped(&mut fields, "force_handlers", Shape::Flag);
        let [serial, order, strategy, max_fail_percentage] =
            ["serial", "order", "strategy", "max_fail_percentage"].map(|name| fields.located(name));
        let gathering = gathering_task(&mut fields, &context);
        let validation = fields.located("validate_argspec");
        let body = Body::take(&mut fields)?;
        fields.finish_in(project)?;
        let hosts = checked_hosts(hosts, &node.position)?;

        let mut reader = Reader::new(project, folder, layers.clone());
        let gathering = Arc::new(reader.task(&gathering, &context)?);
        let validation =
            validation.map(|keyword| reader.play_validation(&keyword, name.as_ref(), &context));
        let validation = reader.steps(validation.transpose()?.flatten().as_slice(), &context)?;
        let (mut sections, found) = body.read(reader, &context, &handler_context)?;
        sections[0].splice(0..0, validation);
        Ok(Self {
            position: node.position.clone(),
            folder: folder.to_owned(),
            tags: context.keywords.tags,
            prompts: prompts.iter().map(Prompt::read).collect::<Result<_>>()?,
            sections,
            name,
            hosts,
            layers,
            gather_facts,
            serial,
            order,
            strategy,
            force_handlers,
            max_fail_percentage,
            gathering,
            found,
        })
    }
}

/// What a play hands down to its tasks and its handlers.
fn context_of(fields: &mut Fields, folder: &Path, importer: &Importer) -> Result<Context> {
    let mut context =
        Context { keywords: Keywords::read(fields, Level::Play)?, ..Context::default() };
    if let Some(user) = fields.located("user") {
        if context.keywords.written(Setting::RemoteUser).is_some() {
            return Err(Diagnostic::syntax(
                "both 'user' and 'remote_user' are set for this play.",
                &user.position,
            ));
        }
        context.keywords.set(Setting::RemoteUser, user);
    }
    context.keywords.tags.extend_from_slice(&importer.tags);
    context.keywords.collections.splice(0..0, super::collection::containing(folder));
    context.enter_file(&fields.position.file, folder);
    Ok(context)
}

/// A play's lists, not yet read.
struct Body<'a> {
    roles: &'a [Node],
    handlers: &'a [Node],
    pre_tasks: &'a [Node],
    tasks: &'a [Node],
    post_tasks: &'a [Node],
}

impl<'a> Body<'a> {
    fn take(fields: &mut Fields<'a>) -> Result<Self> {
        Ok(Self {
            roles: fields.list("roles")?,
            handlers: fields.list("handlers")?,
            pre_tasks: fields.list("pre_tasks")?,
            tasks: fields.list("tasks")?,
            post_tasks: fields.list("post_tasks")?,
        })
    }

    /// The order of reading is the order of precedence among the roles that tasks import.
    fn read(
        self,
        mut reader: Reader,
        context: &Context,
        handler_context: &Context,
    ) -> Result<([Vec<Step>; 3], RolesAndHandlers)> {
        let Self { roles, handlers, pre_tasks, tasks, post_tasks } = self;
        let project = reader.project;
        let mut listed = Vec::new();
        for entry in roles.iter().filter(|entry| !is_null(entry)) {
            let role = reader.role_request(entry, context).and_then(|it| reader.role(it, context));
            listed.extend(project.tolerate_file(role.map(Some))?);
        }
        for role in &listed {
            reader.add_role(role, !project.variables.config.private_role_vars);
        }
        let (mut main, mut own_handlers) = (Vec::new(), Vec::new());
        for role in &listed {
            main.extend(reader.role_steps(role, context, &mut own_handlers)?);
        }
        own_handlers.extend(as_handlers(reader.steps(handlers, handler_context)?));
        let (before, after) =
            (reader.steps(pre_tasks, context)?, reader.steps(post_tasks, context)?);
        main.extend(reader.steps(tasks, context)?);
        let mut found = reader.found;
        found.handlers.splice(0..0, own_handlers);
        Ok(([before, main, after], found))
    }
}

impl RolesAndHandlers {
    /// The play's variables with those of its roles.
    pub fn add_to(&self, layers: &mut PlayLayers) {
        let mut names = super::RoleNames::default();
        for (role, public) in &self.roles {
            names.add(role);
            if *public {
                role.export(&mut layers.role_defaults, &mut layers.role_vars);
            }
        }
        layers.magic.push(names.layer());
    }
}

fn checked_hosts(hosts: Option<Located>, play: &Position) -> Result<Located> {
    let hosts = hosts.ok_or_else(|| Diagnostic::syntax("the play has no 'hosts'", play))?;
    let patterns = hosts.value.one_or_many();
    if hosts.value.is_truthy() && patterns.iter().all(|pattern| pattern.as_str().is_some()) {
        return Ok(hosts);
    }
    Err(Diagnostic::syntax("'hosts' must be a pattern, or a list of patterns", &hosts.position))
}

fn vars_file(entry: Located) -> VarsFile {
    VarsFile { alternatives: entry.value.one_or_many().to_vec(), position: entry.position }
}

fn gathering_task(fields: &mut Fields, context: &Context) -> Node {
    let options = ["gather_subset", "gather_timeout", "fact_path"];
    let arguments: Map =
        options.into_iter().filter_map(|name| Some((name, fields.located(name)?.value))).collect();
    let mut task = Map::new()
        .with("name", "Gathering Facts")
        .with("ansible.builtin.gather_facts", arguments)
        .with("run_once", false);
    if context.keywords.tags.is_empty() {
        task.insert("tags", "always");
    }
    implied(&task, fields.position)
}

impl Prompt {
    fn read(node: &Node) -> Result<Self> {
        let mut fields = Fields::of(node, "an entry of 'vars_prompt'")?;
        let missing =
            || Diagnostic::syntax("an entry of 'vars_prompt' needs a 'name'", &node.position);
        let prompt = Self {
            name: fields.located("name").ok_or_else(missing)?,
            prompt: fields.located("prompt"),
            default: fields.located("default"),
            private: shaped(&mut fields, "private", Shape::Flag),
            confirm: shaped(&mut fields, "confirm", Shape::Flag),
            encrypt: fields.located("encrypt"),
            salt: fields.located("salt"),
            salt_size: fields.located("salt_size"),
            is_unsafe: shaped(&mut fields, "unsafe", Shape::Flag),
        };
        fields.finish()?;
        Ok(prompt)
    }
}
