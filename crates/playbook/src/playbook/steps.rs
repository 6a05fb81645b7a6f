//! Lists of tasks and blocks, with their imports and roles read in.

use std::cell::Cell;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::context::Inclusion;
use super::fields::{Fields, Located, is_null, items};
use super::keywords::{Keywords, Level};
use super::repeated::{KnownCopies, Repeated};
use super::role::Request;
use super::task::Include;
use super::{
    Context, Kind, MAX_IMPORT_DEPTH, MAX_IMPORTED_TASKS, Project, Role, RoleOptions, Task, paths,
};
use crate::diagnostic::{self, Diagnostic, Result};
use crate::journal::identity::Occurrences;
use crate::value::{Position, Value};
use crate::vars::{Layer, PlayLayers};
use crate::yaml::Node;

#[derive(Clone)]
pub enum Step {
    Task(Arc<Task>),
    Block(Block),
    /// Marks the role as done for the hosts that ran a task of it.
    RoleEnd(Arc<Role>),
    /// Only after [`Project::defer_repeats`].
    Repeated(Arc<Repeated>),
}

#[derive(Clone, Default)]
pub struct Block {
    pub body: Vec<Step>,
    pub rescue: Vec<Step>,
    pub always: Vec<Step>,
}

#[derive(Clone)]
pub struct Handler {
    pub task: Arc<Task>,
    /// It is the first of a play's or a role's list. Of two handlers with one name, the first in
    /// the latest list wins.
    pub starts_list: bool,
}

/// What reading tasks adds to their play, beside the tasks themselves.
#[derive(Clone, Default)]
pub struct RolesAndHandlers {
    pub handlers: Vec<Handler>,
    /// Each role, and whether its variables are public.
    pub roles: Vec<(Arc<Role>, bool)>,
}

/// Reads the tasks of one play, or of one include.
pub struct Reader<'a> {
    pub(super) project: &'a Project,
    /// The playbook's folder.
    pub(super) folder: &'a Path,
    /// The play's variables so far, for names that must be known before any host is.
    layers: PlayLayers,
    pub found: RolesAndHandlers,
    pub(super) tasks_read: Occurrences,
    pub(super) known_copies: KnownCopies,
    /// How many names of files, roles and tags have been templates.
    pub(super) templated_names: Cell<usize>,
    steps_read: usize,
    depth: usize,
    is_too_deep: bool,
}

impl<'a> Reader<'a> {
    pub fn new(project: &'a Project, folder: &'a Path, layers: PlayLayers) -> Self {
        Self {
            project,
            folder,
            layers,
            found: RolesAndHandlers::default(),
            tasks_read: Occurrences::default(),
            known_copies: KnownCopies::default(),
            templated_names: Cell::new(0),
            steps_read: 0,
            depth: 0,
            is_too_deep: false,
        }
    }

    pub(super) fn yaml(&self, file: &Path) -> Result<Node> {
        self.project.variables.loader.yaml(file)
    }

    /// Renders at load time, when no host's variables are known.
    pub(super) fn render_now(&self, written: &Located, context: &Context) -> Result<Value> {
        if matches!(written.value, Value::Str(_)) {
            return Ok(written.value.clone());
        }
        self.templated_names.update(|count| count + 1);
        let stack = self.project.variables.stack(&self.layers, &context.layers, None)?;
        written.render(&stack.into_renderer()).map_err(|error| {
            if error.undefined {
                error.diagnostic.hint(
                "this is needed before any host is known, so it cannot use inventory variables or \
                 facts; include_tasks and include_role can",
            )
            } else {
                error.diagnostic
            }
        })
    }

    pub(super) fn steps(&mut self, nodes: &[Node], context: &Context) -> Result<Vec<Step>> {
        let mut steps = Vec::with_capacity(nodes.len());
        for node in nodes.iter().filter(|node| !is_null(node)) {
            steps.extend(self.project.tolerate(self.step(node, context).map(Some))?);
        }
        Ok(steps)
    }

    fn step(&mut self, node: &Node, context: &Context) -> Result<Step> {
        self.steps_read += 1;
        let fields = Fields::of(node, "a task")?;
        if ["block", "rescue", "always"].iter().any(|section| fields.has(section)) {
            return self.block(node, context).map(Step::Block);
        }
        let task = self.task(node, context)?;
        let body = match &task.kind {
            Kind::ImportTasks => self.nest(&task.position, |reader| reader.import_tasks(&task)),
            Kind::ImportRole(import) => {
                let written = task.arguments.written.clone().into();
                let written = Located { value: written, position: task.position.clone() };
                let options = self.render_now(&written, &task.context)?;
                let options = RoleOptions(options.as_map().cloned().unwrap_or_default());
                self.nest(&task.position, |reader| {
                    reader.role_by_task(&task, import, options, &Arc::default())
                })
            }
            _ => return Ok(Step::Task(Arc::new(task))),
        };
        Ok(Step::Block(Block { body: self.project.tolerate_file(body)?, ..Block::default() }))
    }

    pub(super) fn task(&mut self, node: &Node, context: &Context) -> Result<Task> {
        let task = Task::read(node, context, self.project, &mut self.tasks_read)?;
        if task.context.keywords.tags.iter().any(|tag| tag.contents().unrendered) {
            self.templated_names.update(|count| count + 1);
        }
        Ok(task)
    }

    fn block(&mut self, node: &Node, outer: &Context) -> Result<Block> {
        let mut fields = Fields::of(node, "a block")?;
        if !fields.has("block") {
            let message = "'rescue' and 'always' cannot be used without 'block'";
            return Err(Diagnostic::syntax(message, &node.position));
        }
        fields.take("name");
        let context = outer.nested(&Keywords::read(&mut fields, Level::Task)?, &fields.vars()?);
        let sections = [fields.list("block")?, fields.list("rescue")?, fields.list("always")?];
        fields.finish_in(self.project)?;
        Ok(Block {
            body: self.steps(sections[0], &context)?,
            rescue: self.steps(sections[1], &context)?,
            always: self.steps(sections[2], &context)?,
        })
    }

    fn nest<T>(
        &mut self,
        position: &Position,
        read: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<T> {
        // An inspection that went on from here would take every way round the circle.
        self.is_too_deep |= self.depth == MAX_IMPORT_DEPTH;
        if self.is_too_deep && self.depth > 0 {
            let message = format!("imports nest more than {MAX_IMPORT_DEPTH} deep");
            return Err(
                Diagnostic::syntax(message, position).hint("does a file or role import itself?")
            );
        }
        if self.steps_read > MAX_IMPORTED_TASKS {
            let message = format!("imports add up to more than {MAX_IMPORTED_TASKS} tasks");
            return Err(Diagnostic::syntax(message, position)
                .hint("does each file import the next more than once?"));
        }
        self.depth += 1;
        let result = read(self);
        self.depth -= 1;
        self.is_too_deep &= self.depth > 0;
        result
    }

    fn file(&mut self, path: &Path, mut context: Context) -> Result<Vec<Step>> {
        context.enter_file(path, self.folder);
        let document = self.yaml(path)?;
        self.steps(items(&document, "a file of tasks")?, &context)
    }

    fn import_tasks(&mut self, task: &Task) -> Result<Vec<Step>> {
        let written = Located {
            value: task.file().cloned().unwrap_or_default(),
            position: task.position.clone(),
        };
        let name = self.render_now(&written, &task.context)?.to_string();
        let path = paths::task_file(&name, &task.position.file, &task.context, self.folder, false);
        let steps = self.task_file(task, &name, &path, task.context.clone())?;
        if steps.is_empty() {
            let message = format!("file {} is empty and had no tasks to include", path.display());
            diagnostic::warn(Diagnostic::new(message));
        }
        Ok(steps)
    }

    /// The file that `include_tasks` means by `name`.
    pub fn find_included(task: &Task, name: &str, playbook_folder: &Path) -> PathBuf {
        paths::task_file(name, &task.position.file, &task.context, playbook_folder, true)
    }

    /// The tasks of an `include_tasks`. `item` holds the variables of its loop.
    pub fn include_tasks(
        &mut self,
        task: &Task,
        include: &Include,
        name: &str,
        path: &Path,
        item: &Arc<Layer>,
    ) -> Result<Vec<Step>> {
        let mut context = include.context.clone();
        context.layers.include_params.push(item.clone());
        self.task_file(task, name, path, context)
    }

    fn task_file(
        &mut self,
        task: &Task,
        name: &str,
        path: &Path,
        mut context: Context,
    ) -> Result<Vec<Step>> {
        if !path.is_file() {
            let message =
                format!("Could not find or access '{}' on the controller", path.display());
            let beside = path.parent().into_iter().flat_map(Path::read_dir).flatten().flatten();
            let present = beside.map(|entry| entry.file_name().to_string_lossy().into_owned());
            let given = path.file_name().unwrap_or_default().to_string_lossy();
            return Err(Diagnostic::new(message).at(&task.position).suggest(&given, present));
        }
        let folder = Path::new(name).parent().map(Path::to_owned).unwrap_or_default();
        context.includes.push(Inclusion { position: task.position.clone(), folder });
        self.file(path, context).map_err(|error| error.at(&task.position))
    }

    /// The tasks of an `include_role` or `import_role`. `item` holds the variables of its loop.
    pub fn role_by_task(
        &mut self,
        task: &Task,
        include: &Include,
        options: RoleOptions,
        item: &Arc<Layer>,
    ) -> Result<Vec<Step>> {
        let config = &self.project.variables.config;
        // Once the setting is written out, it decides for included roles too.
        let public_by_default = match config.settings.is_set("DEFAULT_PRIVATE_ROLE_VARS") {
            true => !config.private_role_vars,
            false => !task.is_include(),
        };
        let public = options.flag("public").unwrap_or(public_by_default);
        let mut vars = include.vars.clone();
        if !item.is_empty() {
            Arc::make_mut(&mut vars).absorb(item, false);
        }
        let request = Request {
            name: options.name(),
            position: task.position.clone(),
            keywords: Keywords::default(),
            vars,
            params: Arc::default(),
            options: Some(options),
        };
        let role = self.role(request, &task.context)?;
        let mut context = include.context.clone();
        context.layers.include_params.push(item.clone());
        context.expose_as_parent();
        context
            .includes
            .push(Inclusion { position: task.position.clone(), folder: PathBuf::new() });
        self.add_role(&role, public);
        let mut handlers = Vec::new();
        let steps = self.role_steps(&role, &context, &mut handlers)?;
        self.found.handlers.append(&mut handlers);
        Ok(steps)
    }

    pub(super) fn add_role(&mut self, role: &Arc<Role>, public: bool) {
        if public {
            role.export(&mut self.layers.role_defaults, &mut self.layers.role_vars);
        }
        self.found.roles.push((role.clone(), public));
    }

    /// The tasks of a role's dependencies and then its own.
    pub(super) fn role_steps(
        &mut self,
        role: &Arc<Role>,
        outer: &Context,
        handlers: &mut Vec<Handler>,
    ) -> Result<Vec<Step>> {
        let mut context = outer.in_role(role);
        let mut steps = self.dependency_steps(&role.dependencies, &context, handlers)?;
        context.enter_file(&role.path.join("tasks/main.yml"), self.folder);
        let mut body = self.steps(role.validation.as_slice(), &context)?;
        if let Some(file) = &role.tasks {
            body.extend(self.project.tolerate_file(self.file(file, context.clone()))?);
        }
        steps
            .extend([Step::Block(Block { body, ..Block::default() }), Step::RoleEnd(role.clone())]);
        if let Some(file) = &role.handlers {
            context.in_handler = true;
            handlers.extend(as_handlers(self.project.tolerate_file(self.file(file, context))?));
        }
        Ok(steps)
    }
}

pub(super) fn as_handlers(steps: Vec<Step>) -> Vec<Handler> {
    fn flatten(steps: Vec<Step>, into: &mut Vec<Handler>) {
        for step in steps {
            match step {
                Step::Task(task) => into.push(Handler { task, starts_list: into.is_empty() }),
                Step::Block(block) => {
                    for ignored in block.rescue.iter().chain(&block.always) {
                        if let Step::Task(task) = ignored {
                            let message = "'rescue' and 'always' have no effect among handlers";
                            diagnostic::warn(Diagnostic::new(message).at(&task.position));
                        }
                    }
                    flatten(block.body, into);
                }
                Step::RoleEnd(_) | Step::Repeated(_) => {}
            }
        }
    }
    let mut handlers = Vec::new();
    flatten(steps, &mut handlers);
    handlers
}
