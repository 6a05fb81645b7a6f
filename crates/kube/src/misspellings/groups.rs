//! Misspelt groups, in the inventory's sources and in `group_vars`.

use std::collections::HashSet;

use super::{Misspelling, meant};
use crate::diagnostic::{self, Diagnostic};
use crate::inventory::{Inventory, unmatched};
use crate::value::{Position, Value, closest_name};
use crate::vars::Variables;

pub const GROUPS: [&str; 2] = ["kube_control_plane", "kube_node"];

/// `warning` gives none for a name that is the site's own.
pub fn warn(variables: &Variables, warning: impl Fn(Misspelling) -> Option<Diagnostic>) {
    let mut inventory = variables.inventory_mut();
    let groups = inventory.groups();
    let mut absent = Vec::from_iter(GROUPS.into_iter().filter(|it| groups.get(it).is_none()));
    for misspelling in misspelt(&inventory, &groups) {
        let group = misspelling.meant.clone();
        let Some(warning) = warning(misspelling) else { continue };
        if absent.contains(&group.as_str()) {
            absent.retain(|other| *other != group);
            inventory.explain_absence(&group, warning.clone());
        }
        diagnostic::warn(warning);
    }
    // The usual hint would offer to change the pattern, which here is not the user's.
    for group in absent {
        let others = || names(&groups).filter(|name| !GROUPS.contains(name));
        let mut explanation = unmatched(group);
        if let Some(near) = closest_name(group, others()) {
            explanation.position = inventory.group_position(&near).cloned();
            explanation =
                explanation.hint(format!("if {near} is that group, rename it to {group}"));
        } else if let Some(any) = names(&groups).find_map(|it| inventory.group_position(it)) {
            explanation = explanation.at(&any.at(0, 0));
        }
        inventory.explain_absence(group, explanation);
    }
}

fn names(groups: &Value) -> impl Iterator<Item = &str> {
    groups.as_map().into_iter().flat_map(|groups| groups.named()).map(|(name, _)| name)
}

fn misspelt(inventory: &Inventory, groups: &Value) -> Vec<Misspelling> {
    let members = |group: &str| -> HashSet<&Value> {
        groups.get(group).and_then(Value::as_list).into_iter().flatten().collect()
    };
    let all_nodes = HashSet::from_iter(GROUPS.into_iter().flat_map(members));
    let mut found = Vec::new();
    let mut note = |written: &str, group: String, message: String, position: Option<Position>| {
        let problem = Diagnostic { position, ..Diagnostic::new(message) };
        found.push(Misspelling {
            written: written.into(),
            problem,
            meant: group,
            is_permanent: true,
        });
    };
    for written in names(groups) {
        let Some(group) = meant(written, &GROUPS) else { continue };
        let (own, real) = (members(written), members(&group));
        // A part of the real group, or a group above it, leaves no machine out.
        let is_above = !real.is_empty() && real.is_subset(&own) && own.is_subset(&all_nodes);
        if !own.is_subset(&real) && !is_above {
            let message = format!("the cluster playbooks do not use the group {written}");
            note(written, group, message, inventory.group_position(written).cloned());
        }
    }
    for (written, path) in inventory.group_vars_entries() {
        if let Some(group) = meant(&written, &GROUPS)
            && groups.get(&written).is_none()
        {
            let message = format!("there is no group {written}, so these variables are not read");
            note(&written, group, message, Some(Position::of_file(path)));
        }
    }
    found
}
