//! The kubelet as systemd runs it, and the settings that it runs with.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde_json::Value as Json;

use super::{Kubeconfig, certificates, document, launch, text};
use crate::module::{Failure, Node, Result};
use crate::program;
use crate::runtime::CONTAINERD_SOCKET;
use crate::sys::programs::is_executable;
use crate::version::Version;

pub const KUBECONFIG: &str = "/etc/kubernetes/kubelet.conf";
pub const CONFIG: &str = "/var/lib/kubelet/config.yaml";
pub const INSTANCE_CONFIG: &str = "/var/lib/kubelet/instance-config.yaml";
const RUNTIME_SOCKETS: [&str; 3] =
    [CONTAINERD_SOCKET, "/run/crio/crio.sock", "/run/cri-dockerd.sock"];

#[derive(Debug, Default, PartialEq)]
pub struct Service {
    pub has_unit: bool,
    /// The program that the unit starts, unless it starts a wrapper.
    started: Option<PathBuf>,
    process: Option<u32>,
}

impl Service {
    /// For callers that can do with the kubelet's files alone, should systemd not answer.
    pub fn observe(node: &Node) -> Self {
        Self::ask_systemd(node).unwrap_or_default()
    }

    pub fn ask_systemd(node: &Node) -> Result<Self> {
        let show = ["show", "kubelet.service", "--property=LoadState,MainPID,ExecStart"];
        match program::command(node, "systemctl").args(show).stdout() {
            Ok(shown) => Ok(Self::parse(&shown)),
            Err(_) if !Path::new("/run/systemd/system").is_dir() => Ok(Self::default()),
            Err(failure) => {
                Err(Failure::because("cannot ask systemd about the kubelet", failure.message))
            }
        }
    }

    fn parse(shown: &str) -> Self {
        let property = |prefix| shown.lines().find_map(|line| line.strip_prefix(prefix));
        let started = property("ExecStart={ path=").and_then(|rest| rest.split(" ; ").next());
        Self {
            has_unit: property("LoadState=") == Some("loaded"),
            started: started.filter(|path| path.ends_with("/kubelet")).map(PathBuf::from),
            process: property("MainPID=").and_then(|id| id.parse().ok()).filter(|id| *id != 0),
        }
    }

    fn running_program(&self) -> Option<PathBuf> {
        let link = std::fs::read_link(format!("/proc/{}/exe", self.process?)).ok()?;
        let path = link.to_str()?.trim_end_matches(" (deleted)");
        if path.ends_with("/kubelet") { Some(path.into()) } else { None }
    }

    /// The file that an upgrade must replace, which need not be the kubelet on `PATH`.
    pub fn program(&self) -> Option<PathBuf> {
        self.started.clone().or_else(|| self.running_program())
    }

    pub fn beside(&self, name: &str) -> Option<PathBuf> {
        let path = self.program()?.with_file_name(name);
        if is_executable(&path) { Some(path) } else { None }
    }

    /// The version in memory: the file may have been replaced without a restart.
    pub fn running_version(&self, node: &Node) -> Option<Version> {
        self.running_program()?;
        program::version(node, "kubelet", format!("/proc/{}/exe", self.process?).as_ref()).ok()
    }

    /// Behind a wrapper, only the running process can tell.
    pub fn next_arguments(&self, node: &Node) -> Vec<launch::Word> {
        let unit = program::command(node, "systemctl").args(["cat", "kubelet.service"]).stdout();
        launch::arguments(&unit.unwrap_or_default(), &|file| text::read(file)).unwrap_or_else(
            || {
                let running = self.running_program().and(self.process);
                let line =
                    running.map(|id| text::read(format!("/proc/{id}/cmdline"))).unwrap_or_default();
                let stored = launch::stored_flags(&text::read(launch::FLAGS_FILE));
                let source = |word: &str| match stored.iter().any(|flag| flag == word) {
                    true => launch::FLAGS_FILE.to_owned(),
                    false => "the running kubelet's command line".to_owned(),
                };
                line.split_terminator('\0')
                    .skip(1)
                    .map(|word| (word.to_owned(), source(word)))
                    .collect()
            },
        )
    }

    pub fn settings(&self) -> Settings {
        let running = self.process.map(|id| text::read(format!("/proc/{id}/cmdline")));
        let stored = text::read(launch::FLAGS_FILE);
        let words = stored.split([' ', '"', '\n', '\r']);
        let words = words.chain(running.iter().flat_map(|line| line.split('\0')));
        let arguments: Vec<_> = words.map(str::to_owned).collect();
        let file = text::flag(&arguments, "config").unwrap_or(CONFIG).to_owned();
        Settings { config: document::read(&file), file, arguments }
    }
}

/// Each as `NAME=VALUE`.
pub fn feature_gates_in(settings: &BTreeMap<String, String>) -> Vec<String> {
    let gate = |(key, value): (&String, &String)| {
        Some(format!("{}={value}", key.strip_prefix("featureGates/")?))
    };
    settings.iter().filter_map(gate).collect()
}

pub struct Settings {
    arguments: Vec<String>,
    /// Where its configuration is.
    pub file: String,
    pub config: Json,
}

impl Settings {
    /// The name in the client certificate is the one that kubeadm and the API server go by.
    pub fn node_name(&self) -> Option<String> {
        let pem = Kubeconfig::read(KUBECONFIG).client_certificate();
        pem.and_then(|pem| certificates::certified_node(&pem))
            .or_else(|| text::flag(&self.arguments, "hostname-override").map(str::to_lowercase))
    }

    pub fn runtime_socket(&self) -> Option<PathBuf> {
        let instance = document::read(INSTANCE_CONFIG);
        text::flag(&self.arguments, "container-runtime-endpoint")
            .or_else(|| document::string(&instance["containerRuntimeEndpoint"]))
            .or_else(|| document::string(&self.config["containerRuntimeEndpoint"]))
            .map(|endpoint| endpoint.trim_start_matches("unix://").into())
            .or_else(|| RUNTIME_SOCKETS.iter().map(PathBuf::from).find(|path| path.exists()))
    }

    pub fn cgroup_driver(&self) -> &str {
        text::flag(&self.arguments, "cgroup-driver")
            .or_else(|| document::string(&self.config["cgroupDriver"]))
            .unwrap_or("cgroupfs")
    }

    pub fn feature_gates(&self) -> Vec<String> {
        feature_gates_in(&document::settings(&self.config))
    }

    /// Whether it reads a file of its installer's, and not the one that an upgrade rewrites.
    pub fn has_own_file(&self) -> bool {
        self.file != CONFIG
    }

    /// The settings in the file that an upgrade rewrites; none if the kubelet reads another.
    pub fn rewritable(&self) -> BTreeMap<String, String> {
        if self.has_own_file() { BTreeMap::new() } else { document::settings(&self.config) }
    }

    /// The DNS addresses in the file that an upgrade rewrites; none if something overrides them.
    pub fn rewritable_dns(&self) -> Vec<String> {
        if self.has_own_file() || text::flag(&self.arguments, "cluster-dns").is_some() {
            return Vec::new();
        }
        document::strings(&self.config["clusterDNS"])
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_unit_says_where_the_kubelet_is() {
        let shown = "MainPID=796\nExecStart={ path=/opt/k 8s/kubelet ; argv[]=kubelet ; pid=796 }\n\
                     LoadState=loaded\n";
        let started = Some("/opt/k 8s/kubelet".into());
        assert_eq!(Service::parse(shown), Service { has_unit: true, started, process: Some(796) });
        assert_eq!(Service::parse("MainPID=0\nLoadState=not-found\n"), Service::default());
        assert_eq!(
            Service::parse("ExecStart={ path=/bin/sh ; argv[]=sh -c /x/kubelet }").started,
            None
        );
    }
}
