//! The variables that a host gets while the run goes on: facts, and those that tasks set.

use std::sync::Arc;

use super::{Layer, Layers};
use crate::diagnostic::{self, Diagnostic};
use crate::value::{Map, Position, Value};

/// Marks facts as complete, for `gathering = smart`. Ansible's fact cache has it under this name.
pub const GATHERED: &str = "_ansible_facts_gathered";

#[derive(Clone, Default)]
pub struct RuntimeVariables {
    /// As modules returned them, which is how the fact cache holds them.
    pub facts: Map,
    /// `ansible_facts`, and each fact under its own name.
    pub fact_variables: Arc<Layer>,
    /// From `include_vars`.
    pub included: Layers,
    /// From `set_fact` and `register`.
    pub set: Arc<Layer>,
}

impl RuntimeVariables {
    pub fn with_facts(facts: &Map, inject: bool) -> Self {
        let mut runtime = Self::default();
        runtime.add_facts(facts, inject, None);
        runtime
    }

    pub fn add_facts(&mut self, facts: &Map, inject: bool, position: Option<&Position>) {
        self.facts.extend(facts);
        expose_facts(Arc::make_mut(&mut self.fact_variables), facts, inject, position);
    }
}

/// Adds facts to the layer's `ansible_facts`, and with `inject` under their own names too.
pub fn expose_facts(layer: &mut Layer, facts: &Map, inject: bool, position: Option<&Position>) {
    let mut namespace = match layer.take("ansible_facts") {
        Some(Value::Map(map)) => Arc::unwrap_or_clone(map),
        _ => Map::new(),
    };
    for (name, value) in facts.named() {
        let is_local = name == "ansible_local";
        let short = if is_local { name } else { name.strip_prefix("ansible_").unwrap_or(name) };
        namespace.insert(short, value);
        if !(inject || is_local) || name.starts_with("_ansible_") || name == "ansible_facts" {
            continue;
        }
        if steers_connections(name) {
            let message = format!("Removed restricted key from module data: {name}");
            diagnostic::warn(Diagnostic::new(message));
        } else {
            layer.set(name, value.clone(), position);
        }
    }
    layer.set("ansible_facts", namespace.into(), position);
}

/// A node must not choose where the controller connects, as whom, or what it runs.
fn steers_connections(name: &str) -> bool {
    const SETTINGS: [&str; 26] = [
        "become",
        "chroot_exe",
        "connection",
        // By name, since `ansible_docker_gwbridge` is an interface's fact.
        "docker_extra_args",
        "docker_extra_env",
        "docker_host",
        "docker_privileged",
        "docker_user",
        "docker_working_dir",
        "executable",
        "host",
        "host_key_checking",
        "module_compression",
        "password",
        "pipelining",
        "playbook_python",
        "podman_executable",
        "podman_extra_args",
        "podman_host",
        "port",
        "private_key_file",
        "remote_tmp",
        "rsync_path",
        "search_path",
        "timeout",
        "user",
    ];
    const FAMILIES: [&str; 10] = [
        "become_",
        "kubectl_",
        "local_",
        "paramiko_",
        "scp_",
        "sftp_",
        "shell_",
        "ssh_",
        "su_",
        "sudo_",
    ];
    let Some(setting) = name.strip_prefix("ansible_") else {
        return false;
    };
    let is_real_fact = setting.starts_with("ssh_host_key_") && setting != "ssh_host_key_checking";
    let in_family = FAMILIES.iter().any(|family| setting.starts_with(family));
    SETTINGS.contains(&setting) || setting.ends_with("_interpreter") || (in_family && !is_real_fact)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_node_cannot_set_connection_variables() {
        let hidden = [
            "ansible_host",
            "ansible_connection",
            "ansible_ssh_common_args",
            "ansible_ssh_host_key_checking",
            "ansible_become_exe",
            "ansible_su_user",
            "ansible_python_interpreter",
            "ansible_chroot_exe",
            "ansible_docker_extra_args",
            "ansible_podman_executable",
            "ansible_kubectl_kubeconfig",
        ];
        let shown = [
            "ansible_hostname",
            "ansible_ssh_host_key_rsa_public",
            "ansible_user_id",
            "ansible_docker_gwbridge",
        ];
        let facts = hidden.iter().chain(&shown).map(|name| (*name, "x")).collect();
        let layer = RuntimeVariables::with_facts(&facts, true).fact_variables;
        assert!(hidden.iter().all(|name| layer.get(name).is_none()));
        assert!(shown.iter().all(|name| layer.get(name).is_some()));
        assert!(layer.get("ansible_facts").unwrap().value.get("connection").is_some());
    }
}
