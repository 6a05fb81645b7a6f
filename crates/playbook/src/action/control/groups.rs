use serde::Deserialize;

use crate::action::{Call, Result};
use crate::hosts::address;
use crate::module::{FreeForm, Traits};
use crate::sys::Failure;
use crate::value::{Map, Text, Value};
use crate::vars::Layer;

pub const TRAITS: Traits = Traits { free_form: FreeForm::RefusedWhenRun, ..Traits::NONE };

/// Add a host to the inventory for the rest of the run.
///
/// Every other parameter becomes a variable of the host. The task runs once, not for each host.
///
/// ```yaml
/// - add_host: {name: w3, groups: kube_node, ansible_user: admin}
/// ```
#[derive(Deserialize)]
pub struct AddHost {
    /// The host's name, perhaps with `:port`.
    #[serde(alias = "host", alias = "hostname")]
    name: String,
    /// The groups to put it in.
    #[serde(default, alias = "group", alias = "groupname")]
    groups: Vec<String>,
}

/// Put the host in a group, which is created if need be.
///
/// ```yaml
/// - group_by: {key: "os_{{ ansible_facts.distribution }}"}
/// ```
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct GroupBy {
    /// The group's name. Spaces become dashes.
    key: String,
    /// The group's parents; `all` by default.
    parents: Option<Vec<String>>,
}

pub async fn add_host(call: &Call<'_>) -> Result<Map> {
    let AddHost { name, groups } = call.parameters()?;
    if name.is_empty() {
        return Err(Failure::new("name, host or hostname needs to be provided").into());
    }
    let name = with_trust_of(call, &["name", "hostname", "host"], &name);
    let groups = groups.iter().map(|group| group.trim()).filter(|group| !group.is_empty());
    let groups: Vec<_> =
        groups.map(|group| with_trust_of(call, &["groups", "group", "groupname"], group)).collect();
    let mut variables = call.args.clone();
    variables.retain(|key, _| {
        !matches!(key.as_str(), Some("name" | "hostname" | "groupname" | "groups"))
    });
    let layer = Layer::from_map(&variables, Some(call.position));
    let changed = call.variables.inventory_mut().add_host(&name, &groups, &layer)?;
    let (name, port) = address::parse(&name).unwrap_or((&name, None));
    variables.extend(port.map(|port| ("ansible_ssh_port", port)));
    let added =
        Map::new().with("host_name", name).with("groups", groups).with("host_vars", variables);
    Ok(Map::new().with("changed", changed).with("add_host", added))
}

pub async fn group_by(call: &Call<'_>) -> Result<Map> {
    if !call.args.contains("key") {
        return Err(Failure::new("the 'key' param is required when using group_by").into());
    }
    let GroupBy { key, parents } = call.parameters()?;
    let group = key.replace(' ', "-");
    let parents = parents.unwrap_or_else(|| vec!["all".into()]);
    let parents: Vec<Text> = parents.iter().map(|parent| parent.replace(' ', "-").into()).collect();
    let changed =
        call.variables.inventory_mut().add_to_group(&call.host.into(), &group, &parents)?;
    Ok(Map::new().with("changed", changed).with("add_group", group).with("parent_groups", parents))
}

/// Reading parameters forgets who wrote them; a name that came from a node must stay untrusted.
fn with_trust_of(call: &Call, parameters: &[&str], text: &str) -> Text {
    let mut given =
        parameters.iter().filter_map(|name| call.args.get(name)).flat_map(Value::one_or_many);
    if given.all(|value| value.as_text().is_none_or(Text::is_trusted)) {
        Text::trusted(text)
    } else {
        text.into()
    }
}
