//! What an upgrade needs to know of any node, beyond what an installation does.

use std::collections::BTreeMap;
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::certificates::{self, Certificate};
use super::{Host, Kubeconfig, kubelet, launch, text};
use crate::module::{Node, Result};
use crate::runtime::Runtime;
use crate::version::Version;
use crate::yaml::documents_as_json;
use crate::{api, backup, packages, program};

/// What pods and volumes may need of the node.
const TOOLS: [&str; 7] =
    ["conntrack", "socat", "ipset", "mount.nfs", "iscsiadm", "mount.cifs", "rbd"];

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Machine {
    pub system: String,
    pub kernel: String,
    pub host_name: String,
    /// The user who became root through sudo, if one did.
    pub sudo_user: Option<String>,
    pub tools: Vec<String>,
    /// Seconds ahead of the API server that its kubelet uses, if that answers.
    pub clock_skew: Option<i64>,
    /// Where backups go.
    pub free_bytes: u64,
    pub cgroup_v1: bool,
    /// Whether the kubelet will run on it, if its own file or a patch decides that.
    pub accepts_cgroup_v1: Option<bool>,
    /// The runtime's `pause` image, if it lacks it.
    pub missing_sandbox_image: Option<String>,
    /// The kubelet's cgroup driver and the runtime's, if both are known.
    pub cgroup_drivers: Option<[String; 2]>,
    /// The names of the flags of the kubelet's next start, each with the file that gives it.
    pub kubelet_flags: BTreeMap<String, String>,
    pub has_stored_flags: bool,
    /// The name that the kubelet will claim at its next start, unless a cloud provider chooses it.
    pub next_node_name: Option<String>,
    /// The settings that kubeadm will overwrite, without those that a patch mentions.
    pub kubelet_config: BTreeMap<String, String>,
    /// Those of kubeadm, kubelet and kubectl that a deb or rpm package owns.
    pub packaged: Vec<String>,
    /// The keyrings of Kubernetes' apt repositories, if every key in them has expired.
    pub expired_keyrings: Vec<String>,
    pub certificates: Vec<Certificate>,
    /// An etcd runs here as a service of the machine's own.
    pub runs_etcd_service: bool,
    /// When the newest of its snapshots of etcd was taken.
    pub last_snapshot: Option<String>,
    /// kubeadm configurations that an installer left in /etc/kubernetes, with their versions.
    pub installer_files: BTreeMap<String, Version>,
}

impl Machine {
    /// `patches` is the text of the site's patches for kubeadm.
    pub fn observe(node: &Node, host: &Host, patches: &str) -> Result<Self> {
        let service = kubelet::Service::ask_systemd(node)?;
        let (settings, launch) = (service.settings(), service.next_arguments(node));
        let arguments: Vec<_> = launch.iter().map(|(word, _)| word.clone()).collect();
        let host_name = text::read("/proc/sys/kernel/hostname").trim().to_lowercase();
        let runtime = host.runtime_socket.as_deref().map(Runtime::at);
        let of_runtime =
            runtime.as_ref().and_then(|runtime| runtime.settings().ok()).unwrap_or_default();
        let is_containerd_1 = of_runtime.get("sandboxImage").is_some();
        let sandbox_image = match of_runtime["sandboxImage"].as_str() {
            Some(image) => Some(image.to_owned()),
            None => pinned_sandbox_image(node, host),
        };
        let sandbox_image = sandbox_image.filter(|image| {
            let has = runtime.as_ref().map(|runtime| runtime.has_image(image));
            !image.is_empty() && matches!(has, Some(Ok(false)))
        });
        let decides_cgroups = settings.has_own_file() || patches.contains("failCgroupV1");
        let mut kubelet_config = settings.rewritable();
        kubelet_config.retain(|key, _| !patches.contains(key.rsplit('/').next().unwrap_or(key)));
        let is_named_by_cloud = text::flag(&arguments, "cloud-provider")
            .is_some_and(|provider| !["", "external"].contains(&provider));
        let name_override = text::flag(&arguments, "hostname-override").map(str::to_lowercase);
        let next_node_name =
            if is_named_by_cloud { None } else { Some(name_override.unwrap_or(host_name.clone())) };
        let accepts_cgroup_v1 = if decides_cgroups {
            Some(!settings.has_own_file() || settings.config["failCgroupV1"] == false)
        } else {
            None
        };
        let mut packaged = Vec::new();
        for (name, program) in &host.programs {
            packaged.extend(packages::owner(node, &program.path)?.map(|_| name.clone()));
        }
        Ok(Self {
            system: system_name(&text::read("/etc/os-release")),
            kernel: text::read("/proc/sys/kernel/osrelease").trim().to_owned(),
            sudo_user: node.variable("SUDO_USER"),
            tools: TOOLS
                .into_iter()
                .filter(|name| program::find(node, name).is_some())
                .map(str::to_owned)
                .collect(),
            clock_skew: Kubeconfig::read(kubelet::KUBECONFIG).server().and_then(clock_skew),
            free_bytes: free_bytes(backup::FOLDER.as_ref()),
            cgroup_v1: !Path::new("/sys/fs/cgroup/cgroup.controllers").exists(),
            accepts_cgroup_v1,
            missing_sandbox_image: sandbox_image,
            // From containerd 2 on, the kubelet asks the runtime which driver to use.
            cgroup_drivers: runc_cgroup_driver(&of_runtime)
                .filter(|_| is_containerd_1)
                .map(|driver| [settings.cgroup_driver().to_owned(), driver.to_owned()]),
            kubelet_flags: (launch.iter())
                .filter_map(|(word, file)| {
                    Some((launch::flag_name(word)?.to_owned(), file.clone()))
                })
                .collect(),
            has_stored_flags: !launch::stored_flags(&text::read(launch::FLAGS_FILE)).is_empty(),
            next_node_name,
            kubelet_config,
            expired_keyrings: if packaged.is_empty() {
                Vec::new()
            } else {
                packages::expired_keyrings(node)
            },
            packaged,
            runs_etcd_service: super::host_etcd::processes().next().is_some(),
            last_snapshot: backup::last_snapshot(),
            installer_files: installer_files(),
            certificates: certificates::observe(host.control_plane),
            host_name,
        })
    }
}

fn system_name(release: &str) -> String {
    let value = |key| release.lines().find_map(|line| line.strip_prefix(key)).map(text::unquote);
    [value("ID="), value("VERSION_ID=")].into_iter().flatten().collect::<Vec<_>>().join(" ")
}

/// Against the API server's `Date`, so that it matters not when each node is asked.
pub fn clock_skew(server: &str) -> Option<i64> {
    let answer = api::probe(server, "/livez/ping").ok()?;
    let theirs =
        jiff::fmt::rfc2822::DateTimeParser::new().parse_timestamp(answer.header("date")?).ok()?;
    Some(jiff::Timestamp::now().as_second() - theirs.as_second())
}

/// Of the file system that holds `path`, or would hold it.
pub fn free_bytes(path: &Path) -> u64 {
    let space = path.ancestors().find_map(|folder| nix::sys::statvfs::statvfs(folder).ok());
    space.map_or(0, |space| {
        (u128::from(space.blocks_available()) * u128::from(space.fragment_size())) as u64
    })
}

/// containerd 2 does not tell it over CRI.
fn pinned_sandbox_image(node: &Node, host: &Host) -> Option<String> {
    host.containerd_version()?;
    let dump = program::command(node, "containerd").args(["config", "dump"]).stdout();
    sandbox_image_in(&dump.ok()?).map(str::to_owned)
}

fn sandbox_image_in(dump: &str) -> Option<&str> {
    let pinned = dump.split_once(".pinned_images]")?.1.lines().map(str::trim);
    let mut table = pinned.take_while(|line| !line.starts_with('['));
    table.find_map(|line| line.strip_prefix("sandbox = ")).map(text::unquote)
}

fn installer_files() -> BTreeMap<String, Version> {
    let files = text::paths_in("/etc/kubernetes").into_iter();
    let files =
        files.filter(|path| path.extension().is_some_and(|end| end == "yaml" || end == "yml"));
    let versioned = files.filter_map(|path| {
        let documents = documents_as_json(&text::read(&path)).ok()?;
        let cluster =
            documents.iter().find(|document| document["kind"] == "ClusterConfiguration")?;
        Some((
            path.display().to_string(),
            Version::find_in(cluster["kubernetesVersion"].as_str()?)?,
        ))
    });
    versioned.collect()
}

/// From containerd's settings, as CRI gives them.
pub fn runc_cgroup_driver(settings: &serde_json::Value) -> Option<&'static str> {
    let runtime = &settings["containerd"]["runtimes"]
        [settings["containerd"]["defaultRuntimeName"].as_str()?];
    if runtime["runtimeType"] != "io.containerd.runc.v2" {
        return None;
    }
    Some(if runtime["options"]["SystemdCgroup"] == true { "systemd" } else { "cgroupfs" })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn containerd_2_names_its_sandbox_among_the_pinned_images() {
        let dump = "[plugins.'io.containerd.cri.v1.images'.pinned_images]\n  sandbox = 'r/pause:3'\n\
                    [other]\n  sandbox = 'no'\n";
        assert_eq!(sandbox_image_in(dump), Some("r/pause:3"));
        assert_eq!(sandbox_image_in(&dump.replacen("sandbox", "x", 1)), None);
    }
}
