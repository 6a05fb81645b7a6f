//! A site for the real cluster playbooks, whose modules in `library/` only say what was asked of them
//! and answer as they are told to. No task there reaches a real module that changes a system.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;
use std::process::Command;

use regex::Regex;
use serde_json::{Value as Json, json};

use crate::site::{Ran, Site};

pub const ROLES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/roles");

/// It notes `MODULE NODE`, where a delegated task's node is the one in its arguments, and answers
/// from the most particular file in `answers/`. One that ends in `.once` is used up.
const MODULE: &str = r#"#!/bin/sh
# WANT_JSON
cd "$SITE"
state=$(sed -En 's/.*"(state|part)": *"([a-z_]*)".*/-\2/p' "$1")
node=$(sed -n 's/.*"node": *"\([a-z0-9]*\)".*/\1/p' "$1")
echo "NAME$state ${node:=$NODE}" >>asked
cp "$1" "arguments-NAME$state-$node"
for answer in "answers/NAME$state-$node" answers/NAME; do
    [ ! -f "$answer.once" ] || { cat "$answer.once" && exec rm "$answer.once"; }
    [ ! -f "$answer" ] || exec cat "$answer"
done
echo '{"changed": true}'
"#;

/// It gives a path for each URL.
const DOWNLOAD: &str = r#"#!/bin/sh
# WANT_JSON
echo "{\"paths\": {$(grep -o '"url": *"[^"]*"' "$1" | sed 's/^"url":\(.*\)/\1: "cached"/' | paste -sd,)}}"
"#;

/// These touch no node. Every other task of the roles is scripted.
const REAL: &str = "assert debug fail group_by kube_check_files kube_choose_admin kube_confirm \
    kube_containerd_config kube_differences kube_merge_configuration kube_network_plan set_fact validate_argument_spec";
/// These start on the controller, so `library/` cannot replace them: a file of that name makes the
/// task fail instead. [`Cluster::use_role`] gives them a prefix.
const RENAMED: &str = "bundle_images bundle_missing cached_download copy fetch kube_addon kube_backups \
    kube_kubeconfig kube_runtime kube_runtime_settings reboot unarchive";

/// What the real code plans, or sees, for a made-up cluster; `crates/kube/src/plan/samples.rs` writes them.
pub fn sample(name: &str) -> Json {
    let path = format!("{}/tests/samples/plans/{name}.json", env!("CARGO_MANIFEST_DIR"));
    serde_json::from_str(&fs::read_to_string(path).unwrap()).unwrap()
}

/// Changes a field of a sample, which must have it.
#[track_caller]
pub fn alter(sample: &mut Json, pointer: &str, value: Json) {
    *sample.pointer_mut(pointer).unwrap_or_else(|| panic!("the sample lacks {pointer}")) = value;
}

/// A joined host. It is a control plane if its name starts with `c`.
pub fn host(name: &str) -> Json {
    let kind = if name.starts_with('c') { "control_plane" } else { "worker" };
    let mut host = sample("hosts")[kind].take();
    alter(&mut host, "/name", name.into());
    alter(&mut host, "/node_name", name.into());
    host
}

/// The text of every file below a folder, by its path from there.
pub fn files_below(folder: &Path) -> BTreeMap<String, String> {
    let mut files = BTreeMap::new();
    for entry in fs::read_dir(folder).unwrap() {
        let entry = entry.unwrap();
        let name = entry.file_name().into_string().unwrap();
        if entry.path().is_dir() {
            let inner = files_below(&entry.path()).into_iter();
            files.extend(inner.map(|(path, text)| (format!("{name}/{path}"), text)));
        } else {
            files.insert(name, fs::read_to_string(entry.path()).unwrap());
        }
    }
    files
}

pub struct Cluster(pub Site);

impl Cluster {
    pub fn of(hosts: &[&str]) -> Self {
        let cluster = Self(Site::with(&[("group_vars/all/site.yml", "kube_version: 1.34.3\n")]));
        let mut inventory =
            "[all:vars]\nansible_connection=local\nansible_become=false\n".to_owned();
        for name in hosts {
            let group = if name.starts_with('c') { "kube_control_plane" } else { "kube_node" };
            inventory += &format!(
                "[{group}]\n{name} ansible_sh_interpreter='/usr/bin/env NODE={name} sh'\n"
            );
            cluster.describe(&host(name));
        }
        cluster.0.write("hosts", inventory);
        cluster.script_modules();
        cluster.answer("kubeadm_join_ticket", &json!({"id": "abcdef", "ticket": {}}));
        cluster
    }

    fn script_modules(&self) {
        let roles: String = files_below(Path::new(ROLES)).into_values().collect();
        let rows = include_str!("../../docs/modules.md").lines();
        for (name, _) in rows.filter_map(|row| row.strip_prefix("| [")?.split_once(']')) {
            let is_real = REAL.split_whitespace().any(|real| real == name);
            if roles.contains(&format!(" {name}:")) && !is_real {
                self.0.write(&format!("library/{name}"), MODULE.replace("NAME", name));
            }
        }
        for name in RENAMED.split_whitespace() {
            self.0.write(&format!("library/scripted_{name}"), MODULE.replace("NAME", name));
        }
        self.0.write("library/scripted_cached_download", DOWNLOAD);
    }

    /// Makes a copy of a role the site's own. Its templates are really rendered, into the site.
    pub fn use_role(&self, folder: &Path) {
        let renamed = RENAMED.split_whitespace().collect::<Vec<_>>().join("|");
        let action = Regex::new(&format!("(?m)^( +)({renamed}):$")).unwrap();
        let template = Regex::new(r" template:(\n +src: .*\n +dest: ).*").unwrap();
        let copy = format!("roles/{}", folder.file_name().unwrap().display());
        if self.0.path(&copy).exists() {
            fs::remove_dir_all(self.0.path(&copy)).unwrap();
        }
        for (path, text) in files_below(folder) {
            let text = action.replace_all(&text, "${1}scripted_$2:");
            let text = template.replace_all(&text, " ansible.builtin.template:${1}./rendered");
            self.0.write(&format!("{copy}/{path}"), &*text);
        }
    }

    pub fn use_todays_roles(&self) {
        fs::read_dir(ROLES).unwrap().for_each(|role| self.use_role(&role.unwrap().path()));
    }

    /// Has a host be seen as this.
    pub fn describe(&self, host: &Json) {
        for module in ["kube_examine", "kube_node_info"] {
            let call = format!("{module}-{}", host["name"].as_str().unwrap());
            self.answer(&call, &json!({"host": host, "needs_kubelet": true}));
        }
    }

    pub fn answer(&self, call: &str, answer: &Json) {
        self.0.write(&format!("answers/{call}"), answer.to_string());
    }

    /// Gives what a whole installation or upgrade reads from its modules, but for the plan.
    pub fn answer_as_healthy(&self, hosts: &[&str]) {
        let nodes = Vec::from_iter(
            hosts
                .iter()
                .map(|name| json!({"name": name, "pod_subnet": "10.244.0.0/24", "address": "a"})),
        );
        let networking = json!({"podSubnet": "10.244.0.0/16"});
        for (module, answer) in [
            ("bundle_missing", json!({"missing": [], "images": []})),
            ("command", json!({"stdout": "containerd github.com/containerd/containerd/v2 v2.3.4"})),
            ("find", json!({"files": []})),
            ("kube_backup", json!({"files": ["record.json"]})),
            (
                "kube_cluster_info",
                json!({"nodes": nodes, "configuration": {"networking": networking}}),
            ),
            ("kube_kernel_modules", json!({"missing": []})),
            ("kube_pause_image", json!({"image": "pause"})),
            ("kube_probe_pods", json!({"probes": [], "has_dns": true, "policy": null})),
            (
                "kube_verify",
                json!({"summary": "fine", "brief": [format!("{}: v1.34.3, Ready", hosts.join(", "))]}),
            ),
            ("stat", json!({"stat": {"exists": true}})),
        ] {
            self.answer(module, &answer);
        }
    }

    pub fn fail(&self, call: &str) {
        self.answer(call, &json!({"failed": true, "msg": format!("{call} went wrong")}));
    }

    pub fn command(&self, arguments: &str) -> Command {
        let mut command = self.0.command(&format!("run -i hosts {arguments}"));
        command.env("SITE", self.0.path("")).env("ANSIBLE_LIBRARY", self.0.path("library"));
        command
    }

    pub fn run(&self, arguments: &str) -> Ran {
        Ran::of(&mut self.command(arguments))
    }

    /// The nodes for which that module ran, sorted.
    pub fn asked(&self, module: &str) -> String {
        let asked = self.0.read("asked");
        let mut nodes: Vec<_> =
            asked.lines().filter_map(|line| line.strip_prefix(module)?.strip_prefix(' ')).collect();
        nodes.sort_unstable();
        nodes.join(" ")
    }

    /// Each call of these modules, in order, as `MODULE NODE`.
    pub fn calls(&self, modules: &str) -> String {
        let asked = self.0.read("asked");
        let is_wanted =
            |line: &&str| modules.split(' ').any(|it| line.split(' ').next() == Some(it));
        asked.lines().filter(is_wanted).collect::<Vec<_>>().join(", ")
    }

    pub fn arguments(&self, call: &str) -> Json {
        serde_json::from_str(&self.0.read(&format!("arguments-{call}"))).unwrap()
    }
}
