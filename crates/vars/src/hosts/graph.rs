//! Which host is in which group, and the variables that inventory sources gave them.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use indexmap::{IndexMap, IndexSet};

use crate::diagnostic::{self, Diagnostic, Result};
use crate::loader::Layer;
use crate::value::{Position, Text, Value, trusted_path};

/// A group's place in [`Graph::groups`]. Groups are never removed.
pub type GroupId = usize;

pub const ALL: GroupId = 0;
pub const UNGROUPED: GroupId = 1;
pub const PRIORITY: &str = "ansible_group_priority";
const LOCALHOST_NAMES: [&str; 3] = ["localhost", "127.0.0.1", "::1"];
const MAX_HOSTS: usize = 1_000_000;
const MAX_GROUP_DEPTH: usize = 200;

#[derive(Clone, Default)]
pub struct Host {
    /// Only those that list it directly.
    pub groups: Vec<GroupId>,
    pub variables: Layer,
    /// A localhost that no source lists. It is stored only once `group_by` puts it in a group.
    pub implicit: bool,
}

#[derive(Clone, Default)]
pub struct Group {
    pub hosts: IndexSet<Text>,
    pub children: IndexSet<GroupId>,
    parents: Vec<GroupId>,
    pub variables: Arc<Layer>,
    pub priority: i64,
    /// Where a source first names it.
    pub position: Option<Position>,
    /// The longest way down from `all`.
    depth: usize,
}

/// `force_valid_group_names`: what becomes of a name that could not be a variable's.
#[derive(Clone, Copy, Default)]
pub struct Naming {
    pub replace: bool,
    pub warn: bool,
}

#[derive(Clone)]
pub struct Graph {
    pub groups: IndexMap<Text, Arc<Group>>,
    pub hosts: IndexMap<Text, Arc<Host>>,
    /// By a pattern's term: what to say if it matches nothing, in place of the usual words.
    pub absences: HashMap<String, Diagnostic>,
    naming: Naming,
    /// `hash_behaviour = merge`.
    merge: bool,
}

impl Graph {
    pub fn new(naming: Naming, merge: bool) -> Self {
        let (groups, hosts, absences) = Default::default();
        let mut graph = Self { groups, hosts, absences, naming, merge };
        let [all, ungrouped] =
            ["all", "ungrouped"].map(|name| graph.add_group(&Text::trusted(name)));
        graph.link(all, ungrouped);
        graph
    }

    fn group_mut(&mut self, group: GroupId) -> &mut Group {
        Arc::make_mut(&mut self.groups[group])
    }

    pub fn group_name(&self, group: GroupId) -> &Text {
        self.groups.get_index(group).expect("groups are never removed").0
    }

    /// The name under which a group is stored.
    pub fn stored_name(&self, name: &Text) -> Text {
        let valid = valid_group_name(name);
        if valid == *name {
            return valid;
        }
        if self.naming.warn {
            let outcome = if self.naming.replace { "and automatically" } else { "but not" };
            let message =
                format!("Invalid characters were found in group names {outcome} replaced");
            diagnostic::warn(Diagnostic::new(message));
        }
        if self.naming.replace { valid } else { name.clone() }
    }

    /// Finds or creates the group.
    pub fn add_group(&mut self, name: &Text) -> GroupId {
        let entry = self.groups.entry(self.stored_name(name));
        let group = entry.index();
        entry.or_insert_with(|| Arc::new(Group { priority: 1, ..Group::default() }));
        group
    }

    /// As [`Graph::add_group`], for a source that names it at `position`.
    pub fn declare_group(&mut self, name: &Text, position: &Position) -> GroupId {
        let group = self.add_group(name);
        self.group_mut(group).position.get_or_insert_with(|| position.clone());
        group
    }

    /// Returns whether the link is new.
    pub fn add_child(&mut self, parent: GroupId, child: GroupId) -> Result<bool> {
        if self.groups[parent].children.contains(&child) {
            return Ok(false);
        }
        let refuse = |outcome: &str| {
            let (child, parent) = (self.group_name(child), self.group_name(parent));
            Err(Diagnostic::new(format!("adding group '{child}' as child to '{parent}' {outcome}")))
        };
        if child == ALL || self.with_ancestors([parent]).contains(&child) {
            return refuse("creates a recursive dependency loop");
        }
        let height = |below: &GroupId| self.groups[*below].depth - self.groups[child].depth;
        let height = self.with_descendants(child).iter().map(height).max().unwrap_or(0);
        if self.groups[parent].depth + height >= MAX_GROUP_DEPTH {
            return refuse(&format!("nests groups more than {MAX_GROUP_DEPTH} deep"));
        }
        self.link(parent, child);
        Ok(true)
    }

    fn link(&mut self, parent: GroupId, child: GroupId) {
        self.group_mut(parent).children.insert(child);
        self.group_mut(child).parents.push(parent);
        let mut pending = vec![(child, self.groups[parent].depth + 1)];
        while let Some((group, depth)) = pending.pop() {
            if self.groups[group].depth < depth {
                self.group_mut(group).depth = depth;
                pending.extend(self.groups[group].children.iter().map(|&it| (it, depth + 1)));
            }
        }
    }

    /// Creates the host unless a source has listed it already; only then does `defaults` count.
    /// Returns whether it is new.
    pub fn add_host(&mut self, name: &Text, defaults: impl FnOnce() -> Layer) -> Result<bool> {
        if name.is_empty() {
            return Err(Diagnostic::new("a host's name cannot be empty"));
        }
        if self.is_listed(name) {
            return Ok(false);
        }
        if self.hosts.len() >= MAX_HOSTS {
            return Err(Diagnostic::new(format!("the inventory has more than {MAX_HOSTS} hosts")));
        }
        let host = Arc::make_mut(self.hosts.entry(name.clone()).or_default());
        (host.variables, host.implicit) = (defaults(), false);
        Ok(true)
    }

    pub fn is_listed(&self, host: &str) -> bool {
        self.hosts.get(host).is_some_and(|host| !host.implicit)
    }

    pub fn listed_hosts(&self) -> impl Iterator<Item = &Text> {
        self.hosts.iter().filter(|(_, host)| !host.implicit).map(|(name, _)| name)
    }

    /// The host that `name` means. Each spelling of localhost means the one that is listed, or else
    /// the implicit one.
    pub fn resolve(&self, name: &str) -> Option<Text> {
        let stored = |name| self.hosts.get_key_value(name).map(|(name, _)| name.clone());
        stored(name).or_else(|| {
            let listed = LOCALHOST_NAMES.iter().filter_map(|&name| self.hosts.get_index_of(name));
            let first = listed.min().map(|index| self.hosts.keys()[index].clone());
            LOCALHOST_NAMES.contains(&name).then(|| first.unwrap_or_else(|| Text::trusted(name)))
        })
    }

    /// Returns whether the host is new to the group.
    pub fn join(&mut self, host: &Text, group: GroupId) -> bool {
        if self.groups[group].hosts.contains(host) {
            return false;
        }
        let entry = self.hosts.entry(host.clone());
        let name = entry.key().clone();
        let implicit = || Arc::new(Host { implicit: true, ..Host::default() });
        Arc::make_mut(entry.or_insert_with(implicit)).groups.push(group);
        self.group_mut(group).hosts.insert(name)
    }

    pub fn set_host_variables(&mut self, host: &str, variables: &Layer) {
        if let Some(host) = self.hosts.get_mut(host).filter(|_| !variables.is_empty()) {
            Arc::make_mut(host).variables.supersede(variables, self.merge);
        }
    }

    pub fn set_group_variables(&mut self, group: GroupId, mut variables: Layer) -> Result<()> {
        if let Some(given) = variables.remove(PRIORITY) {
            let priority = match given.value {
                Value::Float(number) => Ok(number as i64),
                other => other.to_string().trim().parse(),
            };
            self.group_mut(group).priority = priority.map_err(|_| Diagnostic {
                position: given.position,
                ..Diagnostic::new(format!("{PRIORITY} must be a whole number"))
            })?;
        }
        let merge = self.merge;
        Arc::make_mut(&mut self.group_mut(group).variables).supersede(&variables, merge);
        Ok(())
    }

    /// Puts every group without a parent under `all`, and leaves in `ungrouped` exactly those of
    /// `hosts` that are in no other group.
    pub fn settle(&mut self, hosts: &[Text]) {
        for group in UNGROUPED + 1..self.groups.len() {
            if self.groups[group].parents.is_empty() {
                self.link(ALL, group);
            }
        }
        let mut leaving = HashSet::new();
        for name in hosts {
            let Some(host) = self.hosts.get_mut(name).filter(|host| !host.implicit) else {
                continue;
            };
            if host.groups.iter().all(|&group| group <= UNGROUPED) {
                self.join(name, UNGROUPED);
            } else if host.groups.contains(&UNGROUPED) {
                Arc::make_mut(host).groups.retain(|&group| group != UNGROUPED);
                leaving.insert(name);
            }
        }
        if !leaving.is_empty() {
            self.group_mut(UNGROUPED).hosts.retain(|name| !leaving.contains(name));
        }
    }

    /// The group's own hosts, then its children's, level by level.
    pub fn members(&self, group: GroupId) -> IndexSet<&Text> {
        let groups = self.with_descendants(group);
        let hosts = groups.into_iter().flat_map(|group| &self.groups[group].hosts);
        hosts.filter(|host| group != ALL || self.is_listed(host)).collect()
    }

    /// Every group of the host but `all`, those whose variables are weakest first.
    pub fn groups_of(&self, host: &str) -> Vec<GroupId> {
        let direct = self.hosts.get(host).into_iter().flat_map(|host| host.groups.iter().copied());
        let mut groups: Vec<_> =
            self.with_ancestors(direct).into_iter().filter(|&group| group != ALL).collect();
        groups.sort_by_key(|&id| {
            (self.groups[id].depth, self.groups[id].priority, self.group_name(id).as_str())
        });
        groups
    }

    fn with_ancestors(&self, start: impl IntoIterator<Item = GroupId>) -> IndexSet<GroupId> {
        reachable(start, |group| self.groups[group].parents.iter())
    }

    fn with_descendants(&self, start: GroupId) -> IndexSet<GroupId> {
        reachable([start], |group| self.groups[group].children.iter())
    }
}

fn reachable<'a, Links: Iterator<Item = &'a GroupId>>(
    start: impl IntoIterator<Item = GroupId>,
    links: impl Fn(GroupId) -> Links,
) -> IndexSet<GroupId> {
    let mut found: IndexSet<_> = start.into_iter().collect();
    let mut visited = 0;
    while let Some(&group) = found.get_index(visited) {
        found.extend(links(group));
        visited += 1;
    }
    found
}

/// The name with `_` for each character that a variable's name could not have.
pub fn valid_group_name(name: &Text) -> Text {
    let valid = |(at, character): (usize, char)| {
        let allowed = character.is_alphanumeric() && !(at == 0 && character.is_numeric());
        if allowed { character } else { '_' }
    };
    name.derived(name.char_indices().map(valid).collect::<String>())
}

/// What a host has before its source gives it anything. `add_host` has no source.
pub fn host_defaults(source: Option<&Position>, port: Option<u64>) -> Layer {
    let file = source.map(|position| &*position.file);
    let folder = file.and_then(|file| file.parent().filter(|_| file.is_absolute()));
    let mut layer = Layer::default();
    if let Some(port) = port.filter(|&port| port > 0) {
        layer.set("ansible_port", port.into(), source);
    }
    layer.set("inventory_file", file.map(trusted_path).into(), None);
    layer.set("inventory_dir", folder.map(trusted_path).into(), None);
    layer
}
