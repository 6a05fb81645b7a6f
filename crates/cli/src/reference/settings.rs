//! Writes the page of the cluster playbooks' settings from their argument specs.

use super::pages::{UPDATE, project};
use crate::value::{JsonStyle, Value};
use crate::yaml;

const INTRODUCTION: &str = "\
# Settings of the cluster playbooks

Settings are ordinary variables. Put them in the inventory, for all hosts or for some, or give them with `-e`:

```yaml
# inventory/group_vars/all/cluster.yml
kube_version: 1.34.3
kube_upgrade_batch: 2
```

Only `kube_version` is required. A list or a mapping is empty unless its entry gives a default, and \
your value replaces the whole default rather than being merged with it.

The playbooks check each value's type and choices before they change anything, and warn of a name that \
looks like a misspelt setting. [`muster check`](checking.md) does both without connecting to a node. \
`muster doc settings` shows this page.
";
/// A longer default is better read in its file.
const LONGEST_DEFAULT: usize = 100;

/// That file of each role of settings, as one.
fn role_file(name: &str) -> Value {
    let [first, second] = ["muster_defaults", "muster_features"].map(|role| {
        let path = project().join("roles").join(role).join(name);
        yaml::parse(&std::fs::read_to_string(&path).unwrap(), &path).unwrap().to_value()
    });
    let mut all = first.get("argument_specs").unwrap_or(&first).as_map().unwrap().clone();
    all.extend(second.get("argument_specs").unwrap_or(&second).as_map().unwrap().clone());
    all.into()
}

fn groups() -> Vec<Value> {
    let specs = role_file("meta/argument_specs.yml");
    specs.as_map().unwrap().iter().map(|(_, it)| it.clone()).collect()
}

pub fn choices(setting: &str) -> Vec<String> {
    let spec = groups().iter().find_map(|group| group.get("options")?.get(setting).cloned());
    spec.unwrap().get("choices").unwrap().one_or_many().iter().map(Value::to_string).collect()
}

fn row(name: &str, spec: &Value, default: Option<&Value>) -> String {
    let mut kind = match spec.get("type").and_then(Value::as_str).unwrap_or("str") {
        "str" => "text",
        "int" => "integer",
        "bool" => "boolean",
        "dict" => "mapping",
        "raw" => "any",
        other => other,
    }
    .to_owned();
    if let Some(choices) = spec.get("choices") {
        let choices =
            Vec::from_iter(choices.one_or_many().iter().map(|it| format!("`{it}`"))).join(", ");
        kind = format!("{} of {choices}", if kind == "list" { "list" } else { "one" });
    }
    let is_plain =
        |it: &&Value| !it.contents().unrendered && (it.is_truthy() || it.to_number().is_some());
    let default =
        default.filter(is_plain).map(|it| it.to_json(&JsonStyle::default()).replace('"', ""));
    match default {
        _ if spec.get("required").is_some() => kind += "; required",
        Some(text) if text.len() > LONGEST_DEFAULT => kind += "; see the role's defaults",
        Some(text) => kind += &format!("; `{text}` by default"),
        None => {}
    }
    let meaning = spec.get("description").unwrap_or_else(|| panic!("{name} has no description"));
    format!("| `{name}` | {kind} | {meaning} |\n")
}

pub fn page() -> String {
    let defaults = role_file("defaults/main.yml");
    let mut page =
        format!("{INTRODUCTION}\n<!-- Written from the argument specs by `{UPDATE}`. -->\n");
    for group in groups() {
        let title = group.get("short_description").unwrap();
        page += &format!("\n## {title}\n\n| Setting | Type | Meaning |\n| --- | --- | --- |\n");
        let options = group.get("options").and_then(Value::as_map).unwrap();
        page.extend(options.named().map(|(name, spec)| row(name, spec, defaults.get(name))));
    }
    page
}

#[test]
fn every_default_has_an_argument_spec() {
    let (defaults, groups) = (role_file("defaults/main.yml"), groups());
    let has_spec =
        |name: &&str| groups.iter().any(|it| it.get("options").unwrap().get(name).is_some());
    let names = defaults.as_map().unwrap().named().map(|(name, _)| name);
    assert_eq!(Vec::from_iter(names.filter(|name| !has_spec(name))), [""; 0]);
}
