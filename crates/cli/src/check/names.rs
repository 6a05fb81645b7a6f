//! Every variable that anything in the project defines, for any host and at any time.

use std::collections::{HashMap, HashSet};
use std::path::PathBuf;
use std::sync::Arc;

use indexmap::IndexMap;

use super::includes::{loop_variable, matching, patterns};
use super::walk::{PlayWalk, Visit};
use crate::action::ResultKind;
use crate::playbook::{Implementation, Kind, Meta, Project, Resolved};
use crate::value::{Position, Text, Value};
use crate::vars::{Definition, Layer, VarsFile};

/// Facts that native modules give under a name without `ansible_`.
const OTHER_FACTS: [&str; 5] =
    ["packages", "services", "gather_subset", "module_setup", "discovered_interpreter_python"];
const FACT_PREFIXES: [&str; 4] = ["ansible_", "getent_", "facter_", "ohai_"];
const MAGIC: [&str; 8] = [
    "_task",
    "groups",
    "hostvars",
    "play_hosts",
    "inventory_hostname",
    "inventory_hostname_short",
    "group_names",
    "environment",
];

/// Magic variables that are the same before a run as in it, and that nothing can beat.
const FIXED: [&str; 17] = [
    "ansible_check_mode",
    "ansible_collection_name",
    "ansible_config_file",
    "ansible_diff_mode",
    "ansible_limit",
    "ansible_managed",
    "ansible_parent_role_names",
    "ansible_role_name",
    "ansible_run_tags",
    "ansible_search_path",
    "ansible_skip_tags",
    "ansible_version",
    "inventory_hostname",
    "omit",
    "playbook_dir",
    "role_name",
    "role_path",
];
/// Magic variables that change as a run goes on.
const CHANGING: [&str; 6] =
    ["_task", "environment", "hostvars", "play_hosts", "role_names", "vars"];

#[derive(Default)]
pub struct Names {
    /// Each name, with the tasks that set it.
    known: IndexMap<Text, Vec<Setter>>,
    /// Templates in the inventory and in included files, which a stack for one host may lack.
    elsewhere: IndexMap<Text, Vec<Definition>>,
    /// The project also defines variables whose names only a run can tell.
    pub is_open: bool,
    /// The order of the visit that is being read.
    order: usize,
    /// From this order on, any variable may have been given another value.
    overridable_from: Option<usize>,
    /// From this order on, a module may have returned a fact of any name.
    definable_from: Option<usize>,
    /// The order of the first task that sets each name.
    set_from: HashMap<Text, usize>,
    layers_read: Vec<Arc<Layer>>,
    addresses_read: HashSet<usize>,
}

#[derive(PartialEq)]
pub struct Setter {
    pub how: &'static str,
    pub position: Position,
}

impl Names {
    pub fn gather(project: &Project, walks: &[PlayWalk]) -> Self {
        let (mut names, mut first) = (Self::default(), 0);
        // What could not be read may have defined anything.
        names.open_if(project.has_unread_files() && !project.collected_errors().is_empty());
        for walk in walks {
            let play = walk.play;
            names.order = first;
            for host in &walk.hosts {
                let stack = walk.stack(&walk.layers, &play.gathering, Some(host));
                stack.iter().flat_map(|it| it.layers()).for_each(|layer| names.read(layer, true));
            }
            for prompt in &play.prompts {
                names.set_by(&prompt.name.value, "vars_prompt", &prompt.name.position);
            }
            let mut files = play.layers.vars_files.iter().flat_map(|entry| &entry.alternatives);
            names.open_if(files.any(|name| name.contents().unrendered));
            // An earlier task may write a file that is missing now.
            if play.layers.vars_files.iter().any(|entry| is_missing(walk, entry)) {
                names.overridable_from.get_or_insert(first);
            }
            names.is_open |= !walk.unfollowed.is_empty();
            for (index, visit) in walk.visits.iter().enumerate() {
                // A handler may run at any point of its play.
                names.order = if visit.task.context.in_handler { first } else { first + index };
                let stack = walk.stack(&visit.layers, &visit.task, walk.hosts.first());
                stack.iter().flat_map(|it| it.layers()).for_each(|layer| names.read(layer, false));
                names.task(project, walk, visit);
            }
            first += walk.visits.len();
        }
        names.is_open |= project.has_unread_files();
        names
    }

    pub fn is_fact(name: &str) -> bool {
        let has_prefix = FACT_PREFIXES.iter().any(|prefix| name.starts_with(prefix));
        has_prefix && !FIXED.contains(&name) || OTHER_FACTS.contains(&name)
    }

    /// Whether a task up to this order sets the variable by its name, or the run itself does.
    pub fn is_set_by(&self, name: &str, order: usize) -> bool {
        CHANGING.contains(&name) || self.set_from.get(name).is_some_and(|from| *from <= order)
    }

    /// Whether a task up to this order sets variables whose names only a run can tell.
    pub fn may_be_set_by(&self, name: &str, is_defined: bool, order: usize) -> bool {
        let has_come = |from: Option<usize>| from.is_some_and(|from| from <= order);
        !FIXED.contains(&name)
            && (has_come(self.overridable_from) || !is_defined && has_come(self.definable_from))
    }

    /// Notes that the present task may set any variable.
    fn open_if(&mut self, is_so: bool) {
        self.is_open |= is_so;
        self.unsettle_if(is_so);
    }

    fn unsettle_if(&mut self, is_so: bool) {
        if is_so {
            self.overridable_from = Some(earliest(self.overridable_from, self.order));
        }
    }

    pub fn has(&self, name: &str) -> bool {
        self.known.contains_key(name)
            || FACT_PREFIXES.iter().any(|prefix| name.starts_with(prefix))
            || OTHER_FACTS.iter().chain(&MAGIC).any(|known| *known == name)
    }

    pub fn all(&self) -> impl Iterator<Item = &str> {
        self.known.keys().map(Text::as_str).chain(MAGIC)
    }

    pub fn setters(&self, name: &str) -> &[Setter] {
        self.known.get(name).map_or(&[], Vec::as_slice)
    }

    pub fn templates_elsewhere(&self, name: &str) -> &[Definition] {
        self.elsewhere.get(name).map_or(&[], Vec::as_slice)
    }

    fn read(&mut self, layer: &Arc<Layer>, keeps_templates: bool) {
        if !self.addresses_read.insert(Arc::as_ptr(layer).addr()) {
            return;
        }
        // Kept, so that no other layer comes to have its address.
        self.layers_read.push(layer.clone());
        for (name, definition) in layer.iter() {
            self.known.entry(name.clone()).or_default();
            if keeps_templates && definition.value.contents().unrendered {
                self.elsewhere.entry(name.clone()).or_default().push(definition.clone());
            }
        }
    }

    fn set_by(&mut self, name: &Value, how: &'static str, position: &Position) {
        let Value::Str(name) = name else {
            return self.open_if(true);
        };
        let from = earliest(self.set_from.get(name).copied(), self.order);
        self.set_from.insert(name.clone(), from);
        let (setters, setter) = (
            self.known.entry(name.clone()).or_default(),
            Setter { how, position: position.clone() },
        );
        if !setters.contains(&setter) {
            setters.push(setter);
        }
    }

    fn task(&mut self, project: &Project, walk: &PlayWalk, visit: &Visit) {
        let task = &*visit.task;
        let mut set = |name: &Value, how| self.set_by(name, how, &task.position);
        task.register.names().for_each(|name| set(&name.into(), "register"));
        if let Some(looping) = &task.looping {
            set(
                looping.variable.as_ref().map_or(&loop_variable(task).into(), |it| &it.value),
                "loop",
            );
            looping.index_variable.iter().for_each(|name| set(&name.value, "loop"));
        }
        let resolved = match &task.kind {
            Kind::Run(resolved) => resolved,
            Kind::RunNamedLater => return self.open_if(true),
            Kind::Meta(Meta::RefreshInventory) => return self.unsettle_if(true),
            _ => {
                self.order += 1;
                return self.unsettle_if(visit.is_unfollowed);
            }
        };
        let action = match &resolved.implementation {
            Implementation::Action(action) => action,
            Implementation::Module => return,
            Implementation::Bridged(_)
            | Implementation::Plugin(_)
            | Implementation::Unavailable(_) => {
                self.definable_from = Some(earliest(self.definable_from, self.order));
                return self.is_open = true;
            }
        };
        let arguments = &task.arguments;
        match action.result_kind {
            ResultKind::Groups => self.open_if(true),
            ResultKind::SetVariables | ResultKind::Host => {
                arguments.written.iter().for_each(|(name, _)| set(name, action.name));
                // A new host's groups bring their own variables.
                self.open_if(
                    !arguments.indirect.is_empty() || action.result_kind == ResultKind::Host,
                );
            }
            ResultKind::IncludedVariables => match arguments.written.get("name") {
                Some(name) => set(name, action.name),
                None => self.included(project, action.name, &variable_files(walk, visit, resolved)),
            },
            ResultKind::Facts | ResultKind::PlainData => {}
        }
    }

    fn included(
        &mut self,
        project: &Project,
        how: &'static str,
        (files, are_all): &(Vec<PathBuf>, bool),
    ) {
        self.open_if(!are_all);
        for file in files {
            let layer = project.variables.layer_file(file);
            // A file that is only guessed at may be one that no run reads.
            let layer = if *are_all { project.tolerate_file(layer) } else { layer };
            let layer = layer.unwrap_or_default();
            self.read(&layer, true);
            for (name, Definition { position, .. }) in layer.iter() {
                position.iter().for_each(|it| self.set_by(&name.into(), how, it));
            }
        }
    }
}

fn earliest(known: Option<usize>, order: usize) -> usize {
    known.map_or(order, |known| known.min(order))
}

fn is_missing(walk: &PlayWalk, entry: &VarsFile) -> bool {
    let Some(stack) = walk.stack(&walk.layers, &walk.play.gathering, None) else { return true };
    let renderer = stack.into_renderer();
    entry.alternatives.iter().all(|name| renderer.find_file("vars", &name.to_string()).is_err())
}

/// The files that an `include_vars` may read, and whether it can read no others.
fn variable_files(walk: &PlayWalk, visit: &Visit, resolved: &Resolved) -> (Vec<PathBuf>, bool) {
    let task = &*visit.task;
    let Some((_, written)) = (resolved.traits.source_file)(&task.arguments.written) else {
        return (Vec::new(), false);
    };
    let found = walk.renderings(&visit.layers, task, written).and_then(|names| {
        let renderer = walk.stack(&visit.layers, task, walk.hosts.first())?.into_renderer();
        names
            .iter()
            .map(|name| {
                renderer.find_file("vars", name.to_string().trim()).ok().filter(|it| it.is_file())
            })
            .collect()
    });
    found.map(|files| (files, true)).unwrap_or_else(|| {
        let root = task.context.role().map_or(&walk.play.folder, |role| &role.path);
        let mut patterns = patterns(task, written);
        if patterns.is_empty() {
            patterns.push("*".into());
        }
        (matching([root.join("vars").as_path()], &patterns), false)
    })
}
