use std::path::{Path, PathBuf};

use serde::Deserialize;

use crate::action::{Audit, Call, Result};
use crate::artifacts::Addon;
use crate::diagnostic::Diagnostic;
use crate::module;
use crate::playbook::embedded;
use crate::sys::Failure;
use crate::template::Renderer;
use crate::value::{Map, Value, closest_name};
use crate::vars::Variables;

/// Fail unless the site has the files and roles that its hooks or its add-ons name.
///
/// It looks only at the controller, so `muster check` does the same. Paths start at the folder in
/// which muster runs.
///
/// ```yaml
/// - kube_check_files:
///     named_in: kube_hooks
/// ```
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct CheckFiles {
    /// The setting whose entries are checked.
    named_in: Setting,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Setting {
    KubeHooks,
    KubeAddons,
}

/// What is wrong, and the keys and indexes that lead there from the setting.
type Problems = Vec<(Diagnostic, Vec<Value>)>;

pub async fn run(call: &Call<'_>) -> Result<Map> {
    let task: CheckFiles = call.parameters()?;
    let problems = task.problems(call.renderer, &call.config.roles_path);
    if problems.is_empty() {
        return Ok(Map::new().with("changed", false));
    }
    let messages = Vec::from_iter(problems.iter().map(|problem| problem.redacted().message));
    Err(Failure::new(messages.join("\n")).into())
}

pub fn audits(args: &Map, variables: &Variables) -> Vec<Audit> {
    let Ok(task) = module::parameters::<CheckFiles>("kube_check_files", args) else {
        return Vec::new();
    };
    let roles_path = variables.config.roles_path.clone();
    vec![Box::new(move |renderer| task.problems(renderer, &roles_path))]
}

impl CheckFiles {
    fn problems(&self, renderer: &Renderer, roles_path: &[PathBuf]) -> Vec<Diagnostic> {
        let name = match self.named_in {
            Setting::KubeHooks => "kube_hooks",
            Setting::KubeAddons => "kube_addons",
        };
        let value = match renderer.variable(name) {
            Ok(value) => value.unwrap_or_default(),
            Err(error) => return vec![error.diagnostic],
        };
        let problems = match self.named_in {
            Setting::KubeHooks => of_hooks(&value, roles_path),
            Setting::KubeAddons => of_addons(&value),
        };
        problems.into_iter().map(|(problem, path)| renderer.locate(problem, name, &path)).collect()
    }
}

fn of_hooks(hooks: &Value, roles_path: &[PathBuf]) -> Problems {
    let mut problems = Vec::new();
    for (point, entries) in hooks.as_map().into_iter().flatten() {
        // What is no mapping is for the argument spec to refuse.
        let entries = entries.one_or_many().iter().enumerate();
        for (index, entry) in entries.filter(|(_, entry)| entry.as_map().is_some()) {
            let given = |key| entry.get(key).map(Value::to_string);
            let problem = match (given("tasks"), given("role")) {
                (Some(file), None) if Path::new(&file).is_file() => None,
                (Some(file), None) => Some(missing_file(&format!("the hook for {point}"), &file)),
                (None, Some(role)) => missing_role(point, &role, roles_path),
                _ => Some(Diagnostic::new(format!(
                    "a hook for {point} needs either `tasks`, with a file, or `role`"
                ))),
            };
            problems.extend(problem.map(|problem| (problem, vec![point.clone(), index.into()])));
        }
    }
    problems
}

fn of_addons(addons: &Value) -> Problems {
    let mut problems = Vec::new();
    for (index, entry) in addons.as_list().into_iter().flatten().enumerate() {
        // What is no add-on is for the argument spec to refuse.
        let Some(Ok(addon)) = entry.as_map().map(|it| module::parameters::<Addon>("addon", it))
        else {
            continue;
        };
        match addon.local_path() {
            Ok(Some(path)) if !Path::new(&path).exists() => {
                let key = if addon.is_chart() { "chart" } else { "manifest" };
                let problem = missing_file(&format!("the add-on {:?}", addon.name), &path);
                problems.push((problem, vec![index.into(), key.into()]));
            }
            Ok(_) => {}
            Err(problem) => problems.push((problem, vec![index.into()])),
        }
    }
    problems
}

fn missing_file(owner: &str, path: &str) -> Diagnostic {
    let problem = Diagnostic::new(format!("{owner} names the file '{path}', which does not exist"));
    let (folder, name) = path.split_at(path.rfind('/').map_or(0, |slash| slash + 1));
    match closest_name(name, names_in(&Path::new(".").join(folder))) {
        Some(near) => problem.hint(format!("did you mean '{folder}{near}'?")),
        None => problem.hint("a relative path starts at the folder in which you run muster"),
    }
}

fn missing_role(point: &Value, role: &str, roles_path: &[PathBuf]) -> Option<Diagnostic> {
    let own = [Path::new("."), Path::new("roles")];
    let folders = || own.into_iter().chain(roles_path.iter().map(PathBuf::as_path));
    let is_in_collection = role.split('.').count() > 2 && !role.contains('/');
    if is_in_collection
        || embedded::role_names().contains(role)
        || folders().any(|folder| folder.join(role).is_dir())
    {
        return None;
    }
    let message = format!("the hook for {point} names the role '{role}', which does not exist");
    let hint = "put it in roles/, in the folder in which you run muster";
    Some(Diagnostic::new(message).hint(hint).suggest(role, folders().flat_map(names_in)))
}

fn names_in(folder: &Path) -> Vec<String> {
    let entries = folder.read_dir().into_iter().flatten().flatten();
    entries.map(|entry| entry.file_name().to_string_lossy().into_owned()).collect()
}
