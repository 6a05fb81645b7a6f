use std::path::PathBuf;
use std::thread;
use std::time::Duration;

use serde::Deserialize;
use serde_json::{Value as Json, json};

use super::to_value;
use crate::module::{Failure, Module, Node, NodePath, Plan, Report, Result, crash, yes};
use crate::observe::{Configuration, kubelet};
use crate::runtime::Runtime;
use crate::version::{Version, short_name};
use crate::waiting::Watched;
use crate::{kubeadm, program};

/// What runs on every node. CoreDNS may be scheduled on any.
const EVERYWHERE: [&str; 3] = ["pause", "kube-proxy", "coredns"];

/// Pull the images that a node's role needs and its container runtime lacks.
///
/// The runtime pulls them as it would for the kubelet, with its own mirrors and credentials. The
/// result lists the `images`, and names the `sandbox_image` among them.
///
/// ```yaml
/// - kube_images:
///     kubeadm: /usr/bin/kubeadm
///     version: 1.34.3
///     control_plane: true
/// ```
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Images {
    /// A kubeadm of `version`, which names the images.
    kubeadm: NodePath,
    /// The version that the node will run.
    version: Version,
    /// Whether the node runs a control plane.
    #[serde(default)]
    control_plane: bool,
    /// The cluster's `ClusterConfiguration`, which may name other repositories and tags.
    configuration: Option<Configuration>,
    /// Replaces the configuration's `imageRepository`.
    repository: Option<String>,
    /// Which of `coredns` and `kube-proxy` kubeadm does not deploy in this cluster.
    #[serde(default)]
    unused_addons: Vec<String>,
    /// True by default; false only lists the images.
    #[serde(default = "yes")]
    pull: bool,
    /// How often to try each image; 4 by default.
    attempts: Option<u32>,
    /// Seconds allowed for one attempt; 900 by default.
    pull_timeout: Option<u64>,
}

pub struct Pull {
    socket: PathBuf,
    images: Vec<String>,
}

impl Module for Images {
    const ISOLATED: bool = true;
    type Step = Pull;

    fn plan(&self, node: &Node) -> Result<Plan<Pull>> {
        if node.job().check_mode && !self.kubeadm.exists() {
            let message =
                format!("only kubeadm {} can name the images, and it is not staged", self.version);
            return Ok(Plan::unchanged(Report::new().with("skipped", true).with("msg", message)));
        }
        let images = needed(&self.list(node)?, self.control_plane, &self.unused_addons);
        let sandbox = images.iter().find(|image| short_name(image) == "pause");
        let report = Report::new()
            .with("images", to_value(&images)?)
            .with("sandbox_image", to_value(&sandbox)?);
        if !self.pull {
            return Ok(Plan::unchanged(report));
        }
        let socket = kubelet::Service::observe(node).settings().runtime_socket();
        let socket = socket.ok_or_else(|| Failure::new("no container runtime is listening"))?;
        let mut lacking = Vec::new();
        // A runtime that has just been started takes a moment to answer.
        node.wait_until("the container runtime", 60, || {
            lacking.clear();
            for image in &images {
                let has = Runtime::at(&socket).has_image(image);
                if !has.map_err(|error| Failure::at("ask", &socket, error))? {
                    lacking.push(image.clone());
                }
            }
            Ok(Vec::new())
        })?;
        let report = report.with("pulled", to_value(&lacking)?);
        if lacking.is_empty() {
            return Ok(Plan::unchanged(report));
        }
        Ok(Plan::new(vec![Pull { socket, images: lacking }], report))
    }

    fn apply(
        &self,
        Pull { socket, images }: Pull,
        _node: &Node,
        _report: &mut Report,
    ) -> Result<()> {
        let runtime = Runtime::at(&socket);
        let failures: Vec<_> = thread::scope(|scope| {
            let pulls: Vec<_> = images
                .iter()
                .map(|image| scope.spawn(crash::within_job(|| self.pull_one(&runtime, image))))
                .collect();
            let outcomes = pulls
                .into_iter()
                .map(|pull| pull.join().unwrap_or_else(|_| Err("a pull crashed".into())));
            outcomes.filter_map(std::result::Result::err).collect()
        });
        if failures.is_empty() { Ok(()) } else { Err(Failure::new(failures.join("\n"))) }
    }
}

impl Images {
    fn list(&self, node: &Node) -> Result<String> {
        let default = || Configuration(json!({"kind": "ClusterConfiguration"}));
        let cluster = self.configuration.clone().unwrap_or_else(default);
        let cluster = cluster.with("imageRepository", self.repository.as_deref());
        let config = listing_config(cluster.0, &self.version.to_string())?;
        let list = program::command(node, &*self.kubeadm).args(["config", "images", "list"]);
        kubeadm::with_config(list, &config)?.stdout()
    }

    fn pull_one(&self, runtime: &Runtime, image: &str) -> std::result::Result<(), String> {
        let timeout = Duration::from_secs(self.pull_timeout.unwrap_or(900));
        let mut attempt = 1;
        loop {
            match runtime.pull(image, timeout) {
                Ok(()) => return Ok(()),
                Err(error) if attempt >= self.attempts.unwrap_or(4) => {
                    return Err(format!("cannot pull {image} in {attempt} attempts: {error}"));
                }
                Err(_) => thread::sleep(Duration::from_secs(1 << attempt.min(5))),
            }
            attempt += 1;
        }
    }
}

fn needed(listed: &str, control_plane: bool, unused_addons: &[String]) -> Vec<String> {
    let images = listed.split_whitespace();
    let images = images.filter(|image| is_needed(short_name(image), control_plane, unused_addons));
    images.map(str::to_owned).collect()
}

pub fn is_needed(name: &str, control_plane: bool, unused_addons: &[String]) -> bool {
    (control_plane || EVERYWHERE.contains(&name)) && unused_addons.iter().all(|addon| addon != name)
}

/// What `kubeadm config images list` is given, for a `ClusterConfiguration`.
pub fn listing_config(configuration: Json, version: &str) -> Result<String> {
    let version = Version::try_from(version.to_owned()).map_err(Failure::new)?;
    let cluster = Configuration(configuration).for_release(version);
    Ok(kubeadm::config_text(&[kubeadm::placeholder_init(&cluster), cluster.0], version))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_node_needs_the_images_of_its_role() {
        let listed = "r:5000/kube-apiserver:v1\nr/kube-proxy:v1\nr/coredns/coredns:v2\nr/pause:3\nr/etcd:3\n";
        let names = |control_plane, unused: &[String]| {
            let images = needed(listed, control_plane, unused);
            images.iter().map(|image| short_name(image)).collect::<Vec<_>>().join(" ")
        };
        assert_eq!(names(true, &[]), "kube-apiserver kube-proxy coredns pause etcd");
        assert_eq!(names(false, &[]), "kube-proxy coredns pause");
        assert_eq!(names(false, &["coredns".into(), "kube-proxy".into()]), "pause");
    }
}
