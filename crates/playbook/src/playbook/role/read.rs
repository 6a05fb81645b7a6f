//! Reading a role: the entry that names it, its metadata, dependencies and variables.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::folder::{RoleFolder, with_extension};
use super::{Dependencies, Request, Role};
use crate::diagnostic::{Diagnostic, Result};
use crate::playbook::fields::{Fields, Located, mismatch};
use crate::playbook::keywords::{self, Keywords, Level};
use crate::playbook::paths::normalized;
use crate::playbook::task::implied;
use crate::playbook::{Context, MAX_IMPORT_DEPTH, Project, Reader};
use crate::value::{Map, Position, Text, Value, trusted_path};
use crate::vars::Layer;
use crate::yaml::Node;

/// By a role's folder, and the collections in which it looks for short names.
type KnownDependencies = HashMap<(PathBuf, Vec<String>), Arc<Dependencies>>;

#[derive(Default)]
struct RoleMeta {
    allow_duplicates: bool,
    dependencies: Vec<Node>,
    collections: Vec<String>,
    argument_specs: Value,
}

impl Project {
    /// The role that a playbook in the current folder would get by this name.
    pub fn role(&self, name: &str) -> Result<Arc<Role>> {
        let (keywords, vars, params) = Default::default();
        let position = Position::of_file("<inventory>");
        let request =
            Request { name: name.into(), position, keywords, vars, params, options: None };
        let folder = normalized(Path::new("."));
        Reader::new(self, &folder, Default::default()).role(request, &Context::default())
    }
}

impl Reader<'_> {
    /// Reads an entry of `roles` or `dependencies`.
    pub(in crate::playbook) fn role_request(
        &self,
        node: &Node,
        context: &Context,
    ) -> Result<Request> {
        let as_mapping =
            node.scalar().map(|name| implied(&Map::new().with("role", name), &node.position));
        let mut fields = Fields::of(as_mapping.as_ref().unwrap_or(node), "a role")?;
        let (role, name) = (fields.located("role"), fields.located("name"));
        // Galaxy's `src`, `scm` and `version` stay, as parameters of the role.
        let source = node.get("src").map(|source| Located {
            value: installed_name(&source.to_value().to_string()).into(),
            position: source.position.clone(),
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

    pub(in crate::playbook) fn role(
        &self,
        request: Request,
        context: &Context,
    ) -> Result<Arc<Role>> {
        self.role_among(request, context, &[], &mut KnownDependencies::new())
    }

    /// `dependents` are the folders of the roles whose dependencies led here.
    fn role_among(
        &self,
        request: Request,
        context: &Context,
        dependents: &[&Path],
        known: &mut KnownDependencies,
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
        let dialect = self.project.dialect();
        let folder =
            RoleFolder { dialect, path: &path, options: &options, position: &request.position };
        let meta = self.role_meta(&folder)?;
        let collections: Vec<_> =
            collection.iter().map(Text::to_string).chain(meta.collections).collect();

        let place = (path.clone(), collections.clone());
        if !known.contains_key(&place) {
            let mut inner = context.clone();
            inner.keywords.collections.clone_from(&collections);
            let chain = [dependents, &[path.as_path()]].concat();
            let mut dependencies = Dependencies::default();
            for entry in &meta.dependencies {
                dependencies.add(self.role_among(
                    self.role_request(entry, &inner)?,
                    &inner,
                    &chain,
                    known,
                )?);
            }
            known.insert(place.clone(), Arc::new(dependencies));
        }
        let dependencies = known[&place].clone();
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
        }))
    }

    fn role_variables(&self, folder: &RoleFolder, kind: &str) -> Result<Arc<Layer>> {
        self.project.variables.layer_files(&folder.files(kind, true)?)
    }

    fn role_meta(&self, folder: &RoleFolder) -> Result<RoleMeta> {
        let document =
            folder.files("meta", false)?.pop().map(|file| self.yaml(&file)).transpose()?;
        let Some(document) = document.filter(|document| document.to_value().is_truthy()) else {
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

/// The name under which Galaxy installs a role from this source.
fn installed_name(source: &str) -> &str {
    if !source.contains("://") && !source.contains('@') {
        return source;
    }
    let last = source.rsplit('/').next().unwrap_or(source);
    let last = last.trim_end_matches(".git").trim_end_matches(".tar.gz");
    last.split(',').next().unwrap_or(last)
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
