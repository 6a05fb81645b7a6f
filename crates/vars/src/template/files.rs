//! Finding files as Ansible does, and rendering template files.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::context::{Context, Dependency, OnUndefined};
use super::error::{Fault, Outcome, fail};
use super::eval::{Evaluator, Origin};
use super::python::{Data, DateTime, path as python_path};
use super::syntax::{Program, Syntax};
use super::typing::Output;
use super::{Binding, FileOptions, Scope, external};
use crate::diagnostic::{Diagnostic, Reason};
use crate::value::{Map, Position, Text, Value, bytes, zone};

/// The playbook's folder.
pub fn base_folder(context: &Context) -> Outcome<PathBuf> {
    let folder = context.setting("playbook_dir")?;
    Ok(python_path::absolute(folder.as_ref().and_then(Value::as_str).unwrap_or(".")).into())
}

pub fn search_path(context: &Context) -> Outcome<Vec<PathBuf>> {
    let listed = match context.setting("ansible_search_path")? {
        Some(Value::List(folders)) => folders.to_vec(),
        _ => context.setting("role_path")?.into_iter().collect(),
    };
    let mut folders: Vec<PathBuf> = listed
        .iter()
        .filter_map(Value::as_str)
        .map(|it| python_path::absolute(it).into())
        .collect();
    let base = base_folder(context)?;
    if !folders.contains(&base) {
        folders.push(base);
    }
    Ok(folders)
}

/// The places where `name` may be, in order.
pub fn candidates(context: &Context, folder: &str, name: &str) -> Outcome<Vec<PathBuf>> {
    if name.starts_with(['/', '~']) {
        let expanded = crate::sys::path::expand(name, &[]);
        return Ok(vec![python_path::absolute(&expanded).into()]);
    }
    let in_role = context.binding("role_path").is_some();
    let mut places = Vec::new();
    for root in search_path(context)? {
        if let Some(tasks) = root.parent().filter(|parent| in_role && parent.ends_with("tasks")) {
            places.extend([tasks.with_file_name(folder).join(name), tasks.join(name)]);
        }
        places.extend([root.join(folder).join(name), root.join(name)]);
    }
    Ok(places)
}

pub fn find(context: &Context, folder: &str, name: &str) -> Outcome<PathBuf> {
    let places = candidates(context, folder, name)?;
    if let Some(found) = places.iter().find(|place| place.exists()) {
        return Ok(found.clone());
    }
    let mut searched: String = places.iter().map(|it| format!("\n\t{}", it.display())).collect();
    searched = if name.starts_with(['/', '~']) {
        String::new()
    } else {
        format!("\nSearched in:{searched}")
    };
    let advice = match context.is_legacy() {
        true => {
            "\nIf you are using a module and expect the file to exist on the remote, see the remote_src option"
        }
        false => "",
    };
    let message =
        format!("Could not find or access '{name}'{searched} on the Ansible Controller.{advice}");
    Err(Diagnostic::new(message).because(Reason::MissingFile).into())
}

/// The file's text exactly, decrypted if it is a vault.
pub fn read(context: &Context, path: &Path) -> Outcome<String> {
    Ok(bytes::to_text(context.templar().loader.bytes(path)?))
}

pub fn load(context: &Context, path: &Path, syntax: &Syntax) -> Outcome<Arc<Program>> {
    context.depend_on(Dependency::External);
    let file = Position::of_file(path);
    let syntax = Syntax { file: Some(file.clone()), literal_backslashes: false, ..syntax.clone() };
    let source = read(context, path)?.into();
    context.templar().compiled.file(source, &syntax).map_err(|fault| fault.at(&file))
}

/// Like Jinja, this stays inside `folders`: a leading slash is dropped, and `..` finds nothing.
pub fn included(
    context: &Context,
    folders: &[PathBuf],
    name: &str,
    syntax: &Syntax,
) -> Outcome<Option<Arc<Program>>> {
    context.depend_on(Dependency::External);
    if name.split('/').any(|part| part == "..") {
        return Ok(None);
    }
    let mut places = folders.iter().map(|folder| folder.join(name.trim_start_matches('/')));
    places.find(|place| place.is_file()).map(|path| load(context, &path, syntax)).transpose()
}

/// Where the template at `path` finds those that it includes.
pub fn include_path(context: &Context, path: &Path) -> Outcome<Vec<PathBuf>> {
    let mut roots = search_path(context)?;
    roots.extend(path.parent().map(Path::to_owned));
    Ok(roots.into_iter().flat_map(|root| [root.join("templates"), root]).collect())
}

pub fn render_for_action(context: &Context, path: &Path, options: &FileOptions) -> Outcome<String> {
    let context = &context.for_text();
    let search_path = include_path(context, path)?;
    let (output, program) =
        render(context, path, options, Origin::File { search_path, as_text: true })?;
    let text = output.into_text(context).map_err(|fault| fault.at(&Position::of_file(path)))?;
    Ok(format!("{text}{}", program.missing_newlines(&text)))
}

pub fn render(
    context: &Context,
    path: &Path,
    options: &FileOptions,
    origin: Origin,
) -> Outcome<(Output, Arc<Program>)> {
    let program = load(context, path, &syntax_of(options)?)?;
    let mut variables = file_variables(context, path, options)?;
    variables.extend(&options.extra_variables);
    let inner = context.enter(Arc::new(Overlay { variables, under: context.scope().clone() }));
    let mut evaluator = Evaluator::new(&inner, origin);
    let modified = std::fs::metadata(path).and_then(|metadata| metadata.modified()).ok();
    if let Some(modified) = modified.and_then(|time| jiff::Timestamp::try_from(time).ok()) {
        evaluator.provide("template_mtime", DateTime::local(modified).into());
    }
    if program.mentions_run_date {
        evaluator.provide("template_run_date", DateTime::local(external::now(context)?).into());
    }
    let output = match evaluator.run(&program) {
        Err(fault) if fault.is_undefined() && context.on_undefined() == OnUndefined::KeepSource => {
            Output::One(Data::verbatim(read(context, path)?))
        }
        output => output?,
    };
    Ok((output, program))
}

pub fn syntax_of(options: &FileOptions) -> Outcome<Syntax> {
    let mut syntax = Syntax::inline();
    let [block_start, block_end] = &mut syntax.block;
    let [variable_start, variable_end] = &mut syntax.variable;
    let [comment_start, comment_end] = &mut syntax.comment;
    for (setting, given) in [
        (block_start, &options.block_start_string),
        (block_end, &options.block_end_string),
        (variable_start, &options.variable_start_string),
        (variable_end, &options.variable_end_string),
        (comment_start, &options.comment_start_string),
        (comment_end, &options.comment_end_string),
        (&mut syntax.newline, &options.newline_sequence),
    ] {
        if let Some(given) = given {
            setting.clone_from(given);
        }
    }
    syntax.newline = syntax.newline.replace("\\n", "\n").replace("\\r", "\r");
    if !["\n", "\r", "\r\n"].contains(&syntax.newline.as_str()) {
        fail!("newline_sequence needs to be one of: \\n, \\r or \\r\\n");
    }
    syntax.trim_blocks = options.trim_blocks.unwrap_or(true);
    syntax.lstrip_blocks = options.lstrip_blocks.unwrap_or(false);
    Ok(syntax)
}

fn file_variables(context: &Context, path: &Path, options: &FileOptions) -> Outcome<Map> {
    let metadata =
        std::fs::metadata(path).map_err(|error| Fault::new(error).at(&Position::of_file(path)))?;
    let owner = nix::unistd::User::from_uid(metadata.uid().into()).ok().flatten();
    let host = nix::unistd::gethostname().unwrap_or_default();
    let mut variables = Map::new()
        .with("template_host", host.to_string_lossy().as_ref())
        .with("template_uid", owner.map_or_else(|| metadata.uid().to_string(), |user| user.name))
        .with("template_path", options.name.as_ref().map_or_else(|| Value::from(path), Value::from))
        .with("template_fullpath", path)
        .with("template_destpath", options.destination.clone());
    // 2.19 lets a variable of this name win; 2.18 overwrites it.
    if context.is_legacy() || context.binding("ansible_managed").is_none() {
        variables.insert("ansible_managed", managed(context, metadata.mtime())?);
    }
    Ok(variables)
}

/// The `ansible_managed` setting is a format string, then a time format, then a template.
fn managed(context: &Context, modified: i64) -> Outcome<Value> {
    let config = &context.templar().config;
    let mut text = match config.ansible_managed.as_str() {
        "" => "Ansible managed".to_owned(),
        given => given.to_owned(),
    };
    if text.contains(['{', '}']) {
        let fields = [("host", "host"), ("uid", "uid"), ("file", "path")]
            .map(|(field, name)| (Text::from(field), format!("{{{{ template_{name} }}}}").into()));
        let args = super::python::Args { positional: Vec::new(), keyword: fields.into() };
        text = super::python::format::braces(context, &text, &args)?;
    }
    if text.contains('%') {
        let modified = jiff::Timestamp::from_second(modified).map_err(Fault::new)?;
        text = super::python::strftime(&text, &modified.to_zoned_datetime(zone::local()))?;
    }
    let file = config.file.as_deref().unwrap_or(Path::new("ansible.cfg"));
    Ok(Value::authored(&text, &Position::of_file(file)))
}

/// Some variables over a scope.
struct Overlay {
    variables: Map,
    under: Arc<dyn Scope>,
}

impl Scope for Overlay {
    fn get(&self, name: &str) -> Option<Binding> {
        self.variables.get(name).cloned().map(Binding::Value).or_else(|| self.under.get(name))
    }

    fn names(&self) -> Vec<Text> {
        let mut names = self.under.names();
        names.retain(|name| !self.variables.contains(name));
        names.extend(self.variables.iter().filter_map(|(name, _)| name.as_text().cloned()));
        names
    }
}
