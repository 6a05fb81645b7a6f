use std::path::{Path, PathBuf};

use serde::Deserialize;

use crate::action::{Call, Result, flags};
use crate::diagnostic::Diagnostic;
use crate::loader::key_value;
use crate::module::{FreeForm, Signature, Traits};
use crate::sys::Failure;
use crate::value::pattern::Pattern;
use crate::value::{Map, Value};
use crate::vars::merged;
use crate::{loader, vault};

pub const TRAITS: Traits = Traits {
    free_form: FreeForm::Word,
    source_file: |args| Some(("vars", args.get(key_value::FREE_FORM).or(args.get("file"))?)),
    ..Traits::NONE
};

/// Links can make a folder contain itself.
const MAX_DEPTH: usize = 40;

/// Load variables from a file or a folder on the controller.
///
/// ```yaml
/// - include_vars: "{{ ansible_facts.os_family }}.yml"
/// ```
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct IncludeVars {
    /// The file, looked for under `vars` in the role and beside the playbook.
    #[serde(alias = "_raw_params")]
    file: Option<String>,
    /// A folder, whose files are loaded in order of name.
    dir: Option<String>,
    /// Put the variables under this one name.
    name: Option<String>,
    /// With `dir`, how many levels to read; all by default.
    depth: Option<usize>,
    /// With `dir`, a pattern that a file's name must contain.
    files_matching: Option<String>,
    /// With `dir`, patterns for the ends of names to leave out.
    #[serde(default)]
    ignore_files: Vec<String>,
    /// With `dir`, the endings of variable files; `yaml`, `yml` and `json` by default.
    extensions: Option<Vec<String>>,
    /// With `dir`, pass over other files rather than fail.
    #[serde(default)]
    ignore_unknown_extensions: bool,
    /// Whether a mapping replaces or merges with one of the same name.
    hash_behaviour: Option<HashBehaviour>,
}

#[derive(Deserialize, PartialEq)]
#[serde(rename_all = "snake_case")]
enum HashBehaviour {
    Replace,
    Merge,
}

pub async fn run(call: &Call<'_>) -> Result<Map> {
    let signature = Signature::of::<IncludeVars>();
    if let Some((name, _)) = call.args.named().find(|(name, _)| !signature.accepts(name)) {
        let error = Diagnostic::new(format!("{name} is not a valid option in include_vars"));
        return Err(error
            .suggest(name, signature.names().unwrap_or_default())
            .at(call.position)
            .into());
    }
    let include: IncludeVars = call.parameters()?;
    let mut files = Vec::new();
    match (include.file.as_ref().filter(|file| !file.is_empty()), &include.dir) {
        (Some(file), None) => files.push(
            call.renderer
                .find_file("vars", file.trim_end_matches('\n'))
                .map_err(|error| refusal(error.diagnostic.message))?,
        ),
        (None, Some(folder)) => include.list(&root(call, folder)?, 1, &mut files)?,
        (None, None) => return Err(refusal("Could not find file: none is named".into()).into()),
        _ => {
            let message = "You are mixing file only and dir only arguments, these are incompatible";
            return Err(Diagnostic::new(message).at(call.position).into());
        }
    }

    let (mut variables, mut has_secrets) = (Map::new(), false);
    for file in &files {
        has_secrets |= vault::is_encrypted(&loader::read(file)?);
        match call.loader.yaml(file)?.to_value() {
            Value::Map(map) => variables.extend(&*map),
            empty if !empty.is_truthy() => {}
            _ => {
                return Err(refusal(format!(
                    "{} must be stored as a dictionary/hash",
                    file.display()
                ))
                .into());
            }
        }
    }
    if let Some(name) = include.name.as_ref().filter(|name| !name.is_empty()) {
        variables = Map::new().with(name, variables);
    }
    if include.hash_behaviour == Some(HashBehaviour::Merge) {
        for (name, value) in variables.clone().named() {
            if let Some(earlier) = call.renderer.variable(name)? {
                variables.insert(name, merged(&earlier, value));
            }
        }
    }
    Ok(Map::new()
        .with("ansible_included_var_files", files)
        .with("ansible_facts", variables)
        .with(flags::NO_LOG, has_secrets))
}

/// Ansible gives this task's failures under `message`.
fn refusal(message: String) -> Failure {
    Failure::new(&message).with("message", message)
}

fn root(call: &Call, folder: &str) -> Result<PathBuf> {
    let path =
        match call.renderer.variable("role_path")?.map(|role| PathBuf::from(role.to_string())) {
            Some(role) if folder.split('/').next() == Some("vars") => role.join(folder),
            Some(role) => role.join("vars").join(folder),
            None => call.position.file.with_file_name(folder),
        };
    match (path.exists(), path.is_dir()) {
        (false, _) => Err(refusal(format!("{} directory does not exist", path.display())).into()),
        (_, false) => Err(refusal(format!("{} is not a directory", path.display())).into()),
        _ => Ok(path),
    }
}

impl IncludeVars {
    /// A folder's own files come before those of the folders in it.
    fn list(
        &self,
        folder: &Path,
        depth: usize,
        files: &mut Vec<PathBuf>,
    ) -> std::result::Result<(), Failure> {
        let entries = folder.read_dir().map_err(|error| Failure::at("read", folder, error))?;
        let mut paths: Vec<_> = entries.flatten().map(|entry| entry.path()).collect();
        paths.sort();
        for path in paths.iter().filter(|path| path.is_file()) {
            if self.wants(path)? {
                files.push(path.clone());
            }
        }
        let deepest = self.depth.filter(|&depth| depth > 0).unwrap_or(MAX_DEPTH);
        let mut inner = paths.iter().filter(|path| path.is_dir() && depth < deepest);
        inner.try_for_each(|path| self.list(path, depth + 1, files))
    }

    fn wants(&self, path: &Path) -> std::result::Result<bool, Failure> {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        let contains = |pattern: &str| Ok::<_, Failure>(Pattern::new(pattern)?.is_found(&name)?);
        if !self.files_matching.as_deref().map_or(Ok(true), contains)? {
            return Ok(false);
        }
        for ending in self.ignore_files.iter().flat_map(|patterns| patterns.split_whitespace()) {
            if contains(&format!("{ending}$"))? {
                return Ok(false);
            }
        }
        let extensions = self
            .extensions
            .clone()
            .unwrap_or_else(|| ["yaml", "yml", "json"].map(String::from).into());
        let known = extensions.iter().any(|known| path.extension().unwrap_or_default() == &**known);
        if !known && !self.ignore_unknown_extensions {
            return Err(refusal(format!(
                "{} does not have a valid extension: {}",
                path.display(),
                extensions.join(", ")
            )));
        }
        Ok(known)
    }
}
