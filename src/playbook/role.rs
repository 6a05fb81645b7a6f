//! A role: finding it, and reading its folders and dependencies.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use sha1::{Digest, Sha1};

use super::collection::split_qualified;
use super::fields::{Fields, Located, is_null, mismatch};
use super::keywords::{self, Keywords, Level};
use super::paths::normalized;
use super::task::implied;
use super::{Context, MAX_IMPORT_DEPTH, Reader};
use crate::diagnostic::{Class, Diagnostic, Result};
use crate::embedded;
use crate::value::{Map, Position, Text, Value};
use crate::vars::magic::trusted_path;
use crate::vars::{Layer, Layers};
use crate::yaml::Node;

/// One use of a role, with the parameters and keywords that it was given.
pub struct Role {
    pub name: Text,
    /// With the collection's name, if it is in one.
    pub full_name: Text,
    pub collection: Option<Text>,
    pub path: PathBuf,
    /// Equal for two uses of which only the first runs.
    pub identity: Text,
    pub allow_duplicates: bool,
    pub dependencies: Vec<Arc<Role>>,
    pub keywords: Keywords,
    /// Where short names in its tasks are looked for.
    pub collections: Vec<String>,
    pub defaults: Arc<Layer>,
    pub vars: Arc<Layer>,
    /// The `vars` keyword of the entry that names the role.
    pub entry_vars: Arc<Layer>,
    pub params: Arc<Layer>,
    /// Of all dependencies, direct or not.
    pub dependency_defaults: Layers,
    pub dependency_vars: Layers,
    pub(super) validation: Option<Node>,
    pub(super) tasks: Option<PathBuf>,
    pub(super) handlers: Option<PathBuf>,
}

/// The rendered arguments of `include_role` or `import_role`.
#[derive(Clone, Default, PartialEq)]
pub struct RoleOptions(pub Map);

const ROLE_OPTIONS: [&str; 10] = [
    "name",
    "role",
    "tasks_from",
    "vars_from",
    "defaults_from",
    "handlers_from",
    "public",
    "allow_duplicates",
    "rolespec_validate",
    "apply",
];

impl RoleOptions {
    pub(super) fn check_names(written: &Map, dynamic: bool, position: &Position) -> Result<()> {
        let known = &ROLE_OPTIONS[..ROLE_OPTIONS.len() - usize::from(!dynamic)];
        if let Some((name, _)) = written.named().find(|(name, _)| !known.contains(name)) {
            let error = Diagnostic::syntax(format!("invalid option for a role: {name}"), position);
            return Err(error.hint("variables go under 'vars'").suggest(name, known));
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

    pub(super) fn name_in(arguments: &Map) -> Option<&Value> {
        arguments.get("name").or(arguments.get("role")).filter(|name| !name.is_null())
    }

    pub fn name(&self) -> String {
        Self::name_in(&self.0).map(Value::to_string).unwrap_or_default()
    }

    pub(super) fn flag(&self, option: &str) -> Option<bool> {
        self.0.get(option)?.to_bool()
    }

    /// The file to read in one of the role's folders, in place of `main`.
    fn entry_point(&self, folder: &str) -> Option<String> {
        let given = self.0.get(&format!("{folder}_from"))?;
        (!given.is_null() && !given.is_omit()).then(|| given.to_string())
    }
}

/// How a role was asked for.
pub(super) struct Request {
    pub name: String,
    pub position: Position,
    pub keywords: Keywords,
    pub vars: Arc<Layer>,
    pub params: Arc<Layer>,
    /// `None` under `roles` and `dependencies`.
    pub options: Option<RoleOptions>,
}

impl Role {
    pub fn uuid(&self) -> Text {
        let digits = hex::encode(Sha1::digest(self.identity.as_bytes()));
        let groups = [0..8, 8..12, 12..16, 16..20, 20..32].map(|range| &digits[range]);
        Text::trusted(groups.join("-"))
    }

    pub fn dependency_names(&self, into: &mut Vec<Text>) {
        for dependency in &self.dependencies {
            dependency.dependency_names(into);
            if !into.contains(&dependency.full_name) {
                into.push(dependency.full_name.clone());
            }
        }
    }

    /// The defaults and the variables that others see when the role is public.
    pub fn export(&self, defaults: &mut Layers, vars: &mut Layers) {
        raise(defaults, self.dependency_defaults.iter().chain([&self.defaults]));
        raise(vars, self.dependency_vars.iter().chain([&self.vars]));
    }
}

/// Puts layers on top; one that is already there moves up, so that no stack holds it twice.
fn raise<'a>(stack: &mut Layers, layers: impl Iterator<Item = &'a Arc<Layer>>) {
    for layer in layers.filter(|layer| !layer.is_empty()) {
        stack.retain(|known| !Arc::ptr_eq(known, layer));
        stack.push(layer.clone());
    }
}

impl super::Project {
    /// The role that a playbook in the current folder would get by this name.
    pub fn role(&self, name: &str) -> Result<Arc<Role>> {
        let (keywords, vars, params) = Default::default();
        let position = Position::of_file("<inventory>");
        let request =
            Request { name: name.into(), position, keywords, vars, params, options: None };
        let folder = normalized(Path::new("."));
        Reader::new(self, &folder, Default::default()).role(request, &Context::default(), &[])
    }
}

impl Reader<'_> {
    /// Reads an entry of `roles` or `dependencies`.
    pub(super) fn role_request(&self, node: &Node, context: &Context) -> Result<Request> {
        let as_mapping =
            node.scalar().map(|name| implied(&Map::new().with("role", name), &node.position));
        let mut fields = Fields::of(as_mapping.as_ref().unwrap_or(node), "a role")?;
        let (role, name) = (fields.located("role"), fields.located("name"));
        // The form that Galaxy's requirements use; the role is installed under its last part.
        let from_source = fields.has("src") && role.is_none();
        let source = if from_source { fields.located("src") } else { None };
        if from_source {
            fields.take_where(|key| matches!(key, "scm" | "version"));
        }
        let source = source.map(|source| {
            let url = source.value.to_string();
            let last = url.rsplit('/').next().unwrap_or_default();
            Located {
                value: last.trim_end_matches(".git").trim_end_matches(".tar.gz").into(),
                ..source
            }
        });
        let written =
            role.or(name).or(source).ok_or_else(|| mismatch(node, "a role", "given a name"))?;
        let keywords = Keywords::read(&mut fields, Level::Role)?;
        let vars = fields.vars()?;
        let mut params = Layer::default();
        for field in fields.take_where(|_| true) {
            params.set(
                Text::trusted(field.name),
                field.value.to_value(),
                Some(&field.key.position),
            );
        }
        Ok(Request {
            name: self.render_now(&written, context)?.to_string(),
            position: node.position.clone(),
            keywords,
            vars,
            params: Arc::new(params),
            options: None,
        })
    }

    /// `dependents` are the folders of the roles whose dependencies led here.
    pub(super) fn role(
        &self,
        request: Request,
        context: &Context,
        dependents: &[&Path],
    ) -> Result<Arc<Role>> {
        let (name, collection, path) =
            self.find_role(&request, context, dependents.last().copied())?;
        if dependents.contains(&path.as_path()) || dependents.len() > MAX_IMPORT_DEPTH {
            let message =
                format!("a recursion loop was detected: the role '{name}' depends on itself");
            return Err(Diagnostic::new(message).at(&request.position));
        }
        if collection.is_none() {
            self.project.bridge().add_folder(&path);
        }
        let options = request.options.clone().unwrap_or_default();
        let folder = RoleFolder { path: &path, options: &options, position: &request.position };
        let meta = self.role_meta(&folder)?;
        let collections: Vec<_> =
            collection.iter().map(Text::to_string).chain(meta.collections).collect();

        let mut inner = context.clone();
        inner.keywords.collections.clone_from(&collections);
        let chain = [dependents, &[path.as_path()]].concat();
        let mut dependencies = Vec::new();
        let (mut dependency_defaults, mut dependency_vars) = (Layers::new(), Layers::new());
        for entry in &meta.dependencies {
            let dependency = self.role(self.role_request(entry, &inner)?, &inner, &chain)?;
            dependency.export(&mut dependency_defaults, &mut dependency_vars);
            dependencies.push(dependency);
        }

        let specs = self.argument_specs(&folder)?.unwrap_or(meta.argument_specs);
        let validates = options.flag("rolespec_validate").unwrap_or(true);
        Ok(Arc::new(Role {
            full_name: collection
                .as_ref()
                .map_or(name.clone(), |home| Text::trusted(format!("{home}.{name}"))),
            identity: identity(&request, &path),
            allow_duplicates: match &request.options {
                Some(options) => options.flag("allow_duplicates").unwrap_or(true),
                None => meta.allow_duplicates,
            },
            defaults: self.role_variables(&folder, "defaults")?,
            vars: self.role_variables(&folder, "vars")?,
            validation: validation_task(&specs, &name, &folder, &request.params)
                .filter(|_| validates),
            tasks: folder.files("tasks", false)?.pop(),
            handlers: folder.files("handlers", false)?.pop(),
            keywords: request.keywords,
            entry_vars: request.vars,
            params: request.params,
            name,
            collection,
            path,
            dependencies,
            collections,
            dependency_defaults,
            dependency_vars,
        }))
    }

    /// The role's short name, its collection and its folder.
    fn find_role(
        &self,
        request: &Request,
        context: &Context,
        dependent: Option<&Path>,
    ) -> Result<(Text, Option<Text>, PathBuf)> {
        let name = request.name.as_str();
        let listed = request.keywords.collections.iter().chain(&context.keywords.collections);
        let in_collections =
            split_qualified(name).into_iter().chain(listed.map(|home| (home.as_str(), name)));
        for (collection, short) in in_collections {
            let folder = self.project.collection_folder(collection);
            let path = folder.map(|folder| folder.join("roles").join(short.replace('.', "/")));
            if let Some(path) = path.filter(|path| path.is_dir()) {
                return Ok((Text::trusted(short), Some(Text::trusted(collection)), path));
            }
        }

        let mut folders = vec![self.folder.join("roles")];
        folders.extend_from_slice(&self.project.variables.config.roles_path);
        folders.extend(dependent.and_then(Path::parent).map(Path::to_owned));
        folders.push(self.folder.to_owned());
        if name.starts_with(embedded::ROLE_PREFIX) {
            // A site's own role comes first, even beside an embedded playbook or role.
            let embedded = embedded::folder()?;
            folders.retain(|folder| !folder.starts_with(embedded));
            folders.extend([normalized(Path::new("roles")), embedded.join("roles")]);
        }
        let existing = |path: PathBuf| path.canonicalize().ok().filter(|path| path.is_dir());
        if let Some(path) = folders
            .iter()
            .find_map(|folder| existing(folder.join(name)))
            .filter(|_| !name.is_empty())
        {
            return Ok((Text::trusted(name), None, path));
        }
        if let Some((path, last)) =
            existing(normalized(Path::new(name))).zip(Path::new(name).file_name())
        {
            return Ok((Text::trusted(last.to_string_lossy()), None, path));
        }

        let searched: Vec<_> = folders.iter().map(|folder| folder.to_string_lossy()).collect();
        let present =
            folders.iter().flat_map(|folder| entries(folder)).filter(|path| path.is_dir());
        let present = present.filter_map(|path| Some(path.file_name()?.to_str()?.to_owned()));
        let message = format!("the role '{name}' was not found in {}", searched.join(":"));
        Err(Diagnostic::new(message).at(&request.position).suggest(name, present))
    }

    fn role_variables(&self, folder: &RoleFolder, kind: &str) -> Result<Arc<Layer>> {
        let variables = &self.project.variables;
        let mut layers =
            folder.files(kind, true)?.into_iter().map(|file| variables.layer_file(&file));
        let mut all = layers.next().transpose()?.unwrap_or_default();
        for layer in layers {
            Arc::make_mut(&mut all).supersede(&*layer?, variables.config.merge_mappings);
        }
        Ok(all)
    }

    fn role_meta(&self, folder: &RoleFolder) -> Result<RoleMeta> {
        let document =
            folder.files("meta", false)?.pop().map(|file| self.yaml(&file)).transpose()?;
        let Some(document) = document.filter(|document| !is_null(document)) else {
            return Ok(RoleMeta::default());
        };
        let mut fields = Fields::of(&document, "a role's meta/main.yml")?;
        let meta = RoleMeta {
            allow_duplicates: fields
                .located("allow_duplicates")
                .and_then(|flag| flag.value.to_bool())
                == Some(true),
            dependencies: fields.list("dependencies")?.to_vec(),
            collections: keywords::collections(&mut fields),
            argument_specs: fields.take("argument_specs").map(Node::to_value).unwrap_or_default(),
        };
        // Ansible accepts these here too, and does nothing with them.
        Keywords::read(&mut fields, Level::Play)?;
        fields.take_where(|name| matches!(name, "galaxy_info" | "name" | "vars"));
        fields.finish()?;
        Ok(meta)
    }

    fn argument_specs(&self, folder: &RoleFolder) -> Result<Option<Value>> {
        let Some(file) = with_extension(&folder.path.join("meta/argument_specs"), false) else {
            return Ok(None);
        };
        Ok(Some(self.yaml(&file)?.to_value().get("argument_specs").cloned().unwrap_or_default()))
    }
}

#[derive(Default)]
struct RoleMeta {
    allow_duplicates: bool,
    dependencies: Vec<Node>,
    collections: Vec<String>,
    argument_specs: Value,
}

struct RoleFolder<'a> {
    path: &'a Path,
    options: &'a RoleOptions,
    position: &'a Position,
}

impl RoleFolder<'_> {
    /// The entry point of one of the role's folders. With `nested`, it may be a folder of files.
    fn files(&self, kind: &str, nested: bool) -> Result<Vec<PathBuf>> {
        let folder = self.path.join(kind);
        let chosen = self.options.entry_point(kind);
        let stem = folder.join(chosen.as_deref().unwrap_or("main"));
        let exact = Some(stem.clone()).filter(|path| path.is_file() || (nested && path.is_dir()));
        let found = match chosen {
            Some(_) => exact.or_else(|| with_extension(&stem, nested)),
            None => with_extension(&stem, nested).or(exact),
        };
        let refuse = |message| {
            Err(Diagnostic { class: Class::Syntax, ..Diagnostic::new(message).at(self.position) })
        };
        match (found, chosen) {
            (Some(path), Some(name)) if !normalized(&path).starts_with(&folder) => {
                refuse(format!("'{name}' is not inside the role's folder {}", folder.display()))
            }
            (Some(path), _) => Ok(files_under(path, 0)),
            (None, Some(name)) if folder.is_dir() => {
                refuse(format!("Could not find specified file in role: {kind}/{name}"))
            }
            (None, _) => Ok(Vec::new()),
        }
    }
}

const EXTENSIONS: [&str; 3] = ["yml", "yaml", "json"];

fn with_extension(stem: &Path, folders_too: bool) -> Option<PathBuf> {
    let mut candidates = EXTENSIONS.iter().map(|extension| stem.with_added_extension(extension));
    candidates.find(|path| path.is_file() || (folders_too && path.is_dir()))
}

/// The file itself, or the variable files in a folder, in order.
fn files_under(path: PathBuf, depth: usize) -> Vec<PathBuf> {
    if !path.is_dir() {
        return vec![path];
    }
    let is_wanted = |path: &PathBuf| {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        let known =
            path.extension().is_none_or(|found| EXTENSIONS.iter().any(|known| found == *known));
        known && !name.starts_with('.') && !name.ends_with('~') && depth < MAX_IMPORT_DEPTH
    };
    entries(&path)
        .into_iter()
        .filter(is_wanted)
        .flat_map(|path| files_under(path, depth + 1))
        .collect()
}

fn entries(folder: &Path) -> Vec<PathBuf> {
    let mut paths: Vec<_> =
        folder.read_dir().into_iter().flatten().flatten().map(|entry| entry.path()).collect();
    paths.sort();
    paths
}

fn identity(request: &Request, path: &Path) -> Text {
    let sorted = |layer: &Layer| {
        let mut entries: Vec<_> = layer
            .iter()
            .map(|(name, known)| format!("{name}={:?}", known.value.to_string()))
            .collect();
        entries.sort();
        entries
    };
    let when: Vec<_> =
        request.keywords.when.iter().map(|condition| condition.value.to_string()).collect();
    let tags: Vec<_> = request.keywords.tags.iter().map(Value::to_string).collect();
    let entry_points = request.options.as_ref().map(|options| {
        ["tasks", "vars", "defaults", "handlers"].map(|folder| options.entry_point(folder))
    });
    let parts = (
        &request.name,
        path,
        sorted(&request.params),
        sorted(&request.vars),
        when,
        tags,
        entry_points,
    );
    format!("{parts:?}").into()
}

/// The task that checks the role's arguments before its first task runs.
fn validation_task(
    specs: &Value,
    name: &Text,
    folder: &RoleFolder,
    params: &Layer,
) -> Option<Node> {
    let entry_point = folder.options.entry_point("tasks").unwrap_or_else(|| "main".into());
    let spec = specs.get(&entry_point).filter(|spec| spec.is_truthy())?;
    let mut title = format!("Validating arguments against arg spec '{entry_point}'");
    title.extend(spec.get("short_description").map(|text| format!(" - {text}")));
    let about = Map::new()
        .with("type", "role")
        .with("name", name)
        .with("argument_spec_name", entry_point)
        .with("path", trusted_path(folder.path));
    let arguments = Map::new()
        .with("argument_spec", spec.get("options").cloned().unwrap_or_else(|| Map::new().into()))
        .with("provided_arguments", params.to_map())
        .with("validate_args_context", about);
    let task = Map::new()
        .with("name", title)
        .with("ansible.builtin.validate_argument_spec", arguments)
        .with("tags", "always");
    Some(implied(&task, folder.position))
}
