//! A result's `invocation`: the arguments as Ansible's module would have completed them.
//!
//! `tests/upstream/record-parameters` writes `parameters.txt`.

use std::collections::{BTreeMap, HashMap};
use std::sync::{LazyLock, OnceLock};

use serde::Deserialize;

use crate::module::masked;
use crate::value::{Map, Value};

type Parameters = BTreeMap<String, Parameter>;

#[derive(Deserialize)]
struct Parameter {
    #[serde(default)]
    default: Value,
    #[serde(default)]
    aliases: Vec<String>,
    #[serde(default, rename = "type")]
    kind: Kind,
    #[serde(default)]
    secret: bool,
}

#[derive(Clone, Copy, Default, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Kind {
    #[default]
    Text,
    Bool,
    Int,
    Float,
    List,
    Path,
    #[serde(alias = "dict", alias = "json")]
    Raw,
}

/// Each module's line is parsed when it is first needed.
fn parameters(module: &str) -> Option<&'static Parameters> {
    static ALL: LazyLock<HashMap<&str, (&str, OnceLock<Parameters>)>> = LazyLock::new(|| {
        let lines = include_str!("parameters.txt").lines().filter_map(|it| it.split_once(' '));
        lines.map(|(module, json)| (module, (json, OnceLock::new()))).collect()
    });
    let (json, parsed) = ALL.get(module)?;
    Some(parsed.get_or_init(|| serde_json::from_str(json).expect("the record is valid")))
}

/// `None` for a task that runs no module under Ansible.
pub fn invocation(task: &str, given: &Map) -> Option<Value> {
    let mut args = given.clone();
    let module = match task {
        "shell" => "command",
        "template" => "copy",
        "package" => return Some(Map::new().with("module_args", args).into()),
        "yum" => "dnf",
        other => other,
    };
    let parameters = parameters(module)?;
    if module == "command" {
        args.extend(args.clone().remove("cmd").map(|line| ("_raw_params", line)));
        args.remove("cmd");
        args.insert("_uses_shell", task == "shell");
    }
    let mut secrets = Vec::new();
    for (name, parameter) in parameters {
        let aliased = parameter.aliases.iter().rev().find_map(|alias| given.get(alias));
        let value = aliased.or(args.get(name)).unwrap_or(&parameter.default);
        let value = converted(value, parameter.kind);
        if parameter.secret && value.is_truthy() {
            secrets.extend(
                [name]
                    .into_iter()
                    .chain(&parameter.aliases)
                    .filter_map(|it| given.get(it))
                    .map(Value::to_string),
            );
        }
        args.insert(name, value);
    }
    // One may be a part of another.
    secrets.retain(|secret| !secret.is_empty());
    secrets.sort_by_key(|secret| std::cmp::Reverse(secret.len()));
    if module == "copy" && args.flag("content") {
        // Ansible has put it in a file by now, so it is not looked for in the other arguments.
        args.insert("content", Value::Null);
        secrets.clear();
    }
    let args = secrets.iter().fold(Value::from(args), |args, secret| masked(&args, secret));
    Some(Map::new().with("module_args", args).into())
}

/// A value that the module refuses stays as it is.
fn converted(value: &Value, kind: Kind) -> Value {
    let conversion = match (kind, value) {
        (Kind::Raw, _) | (_, Value::Null) | (Kind::List, Value::List(_)) => None,
        (Kind::Text | Kind::Path, Value::Str(_)) => None,
        (Kind::Text | Kind::Path, _) => Some(value.to_string().into()),
        (Kind::Bool, _) => value.to_bool().map(Value::from),
        (Kind::Int, _) => value.to_number().map(|number| (number as i128).into()),
        (Kind::Float, _) => value.to_number().map(Value::from),
        (Kind::List, _) => Some(value.to_string().split(',').collect()),
    };
    conversion.unwrap_or_else(|| value.clone())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::action::Catalog;

    fn module_args(task: &str, given: &str) -> Value {
        let invocation = invocation(task, &serde_json::from_str(given).unwrap()).unwrap();
        invocation.get("module_args").unwrap().clone()
    }

    #[test]
    fn a_secret_is_in_no_argument() {
        for (task, given) in [
            ("uri", r#"{"url": "http://u:hunter2@h/", "password": "hunter2"}"#),
            ("uri", r#"{"url": "http://h/", "password": "other", "url_password": "hunter2"}"#),
            ("user", r#"{"name": "u", "password": "hunter2", "comment": "is hunter2"}"#),
            ("copy", r#"{"dest": "/f", "content": "hunter2"}"#),
        ] {
            assert!(!module_args(task, given).to_string().contains("hunter2"), "{given}");
        }
        let number = module_args("get_url", r#"{"url": "http://h/", "password": 731948}"#);
        assert!(!number.to_string().contains("731948"), "{number}");
    }

    #[test]
    fn native_modules_take_every_parameter_that_ansible_does() {
        let mut lacking = Vec::new();
        for module in Catalog::ANSIBLE.modules.all() {
            for (name, parameter) in parameters(module.name).into_iter().flatten() {
                let names = [name].into_iter().chain(&parameter.aliases);
                let public = names.filter(|name| !name.starts_with('_'));
                let refused =
                    public.filter(|name| module.signature.check("", [name.as_str()]).is_err());
                lacking.extend(refused.map(|name| format!("{} {name}", module.name)));
            }
        }
        assert_eq!(lacking, Vec::<String>::new());
    }
}
