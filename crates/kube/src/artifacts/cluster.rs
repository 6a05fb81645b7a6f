//! What installing and upgrading a cluster needs, read from the variables that the roles use.

use serde::Deserialize;
use serde_json::Value as Json;

use super::listing::{self, Release};
use super::site::{Site, Viewpoint, add};
use super::{Artifact, Workload};
use super::{Need, State};
use crate::diagnostic::{self, Diagnostic, Result};
use crate::value::Value;
use crate::version::Version;

const PROGRAMS: [&str; 6] = ["kubeadm", "kubelet", "kubectl", "containerd", "runc", "cni"];
const ARCHITECTURES: [&str; 6] = ["amd64", "arm64", "arm", "ppc64le", "s390x", "riscv64"];
/// The declarations of the packages for `kube_required_programs`.
const PACKAGE_LISTS: [&str; 2] = ["kube_package_artifacts", "kube_rpm_artifacts"];
const DEFAULT_REPOSITORY: &str = "registry.k8s.io";

/// What a run will do to one host.
#[derive(Deserialize)]
pub struct HostChanges {
    /// The host's, as release sites spell it.
    pub architecture: String,
    /// The version that the cluster ends at.
    pub version: String,
    /// The versions that the host is given on the way, that one included.
    #[serde(default)]
    pub steps: Vec<String>,
    /// The entries of `kube_artifacts` that it is given at each.
    #[serde(default)]
    pub programs: Vec<String>,
    /// Whether it is given the packages of `kube_package_artifacts` and `kube_rpm_artifacts`.
    #[serde(default)]
    pub packages: bool,
    /// Whether it runs a control plane.
    #[serde(default)]
    pub control_plane: bool,
    /// The `ClusterConfiguration` that names its images.
    #[serde(default)]
    pub configuration: Json,
    /// Which of `coredns` and `kube-proxy` kubeadm does not deploy.
    #[serde(default)]
    pub unused_addons: Vec<String>,
    /// Add-ons besides those of `kube_addons`, such as the pod network's.
    #[serde(default)]
    pub addons: Vec<Json>,
}

impl Site {
    /// Of a host in a run of the cluster playbooks.
    pub fn needs_of(&self, host: &str, changes: &HostChanges) -> Result<Vec<Need>> {
        let mut needs = Vec::new();
        self.add_host(host, changes, None, &mut needs)?;
        Ok(needs)
    }

    fn add_host(
        &self,
        host: &str,
        changes: &HostChanges,
        image_source: Option<String>,
        needs: &mut Vec<Need>,
    ) -> Result<()> {
        let architecture = &*changes.architecture;
        let at = |release| Viewpoint { host, architecture, release: Some(release) };
        for view in changes.steps.iter().map(|step| at(step)) {
            for name in &changes.programs {
                add(needs, Artifact::File(self.program(name, view)?), architecture);
            }
            let release = Release {
                kubeadm: self.tool("kubeadm", view)?,
                settings: listing::naming_settings(&changes.configuration),
                source: image_source.clone(),
                control_plane: changes.control_plane,
                unused_addons: changes.unused_addons.clone(),
            };
            add(needs, Artifact::Workload(Workload::Release(release)), architecture);
            self.declared(view, needs)?;
        }
        let view = at(&changes.version);
        self.declared(view, needs)?;
        let renderer = self.renderer(view)?;
        let mut lists = vec!["kube_addons"];
        if changes.packages {
            lists.extend(PACKAGE_LISTS);
        }
        for name in lists {
            self.add_each(
                name,
                &renderer.variable(name)?.unwrap_or_default(),
                &renderer,
                view,
                needs,
            )?;
        }
        self.add_each(
            "the pod network",
            &crate::steps::to_value(&changes.addons)?,
            &renderer,
            view,
            needs,
        )?;
        let is_chart = |need: &Need| matches!(&need.artifact, Artifact::Workload(Workload::Addon(it, ..)) if it.is_chart());
        if changes.control_plane && needs.iter().any(is_chart) {
            add(needs, Artifact::File(self.program("helm", view)?), architecture);
        }
        Ok(())
    }

    /// What the inventory and the roles declare for a host outside the cluster playbooks.
    pub fn needs_outside(
        &self,
        host: &str,
        architecture: &str,
        needs: &mut Vec<Need>,
    ) -> Result<()> {
        let release = self.versions(host, None)?.pop().map(String::from);
        self.declared(Viewpoint { host, architecture, release: release.as_deref() }, needs)
    }

    /// All that these hosts can need, and the Kubernetes versions among it.
    pub fn everything(
        &self,
        hosts: &[&str],
        state: Option<&State>,
    ) -> Result<(Vec<Need>, Vec<String>)> {
        let (mut needs, mut all_versions) = (Vec::new(), Vec::new());
        for &host in hosts {
            let groups = self.setting(host, "group_names")?;
            let is_in = |group: &str| groups.one_or_many().contains(&group.into());
            let seen = state.and_then(|state| state.architecture_of(host));
            let architectures =
                seen.map_or_else(|| self.architectures(host), |it| Ok(vec![it.into()]))?;
            if !is_in("kube_control_plane") && !is_in("kube_node") {
                for architecture in &architectures {
                    self.needs_outside(host, architecture, &mut needs)?;
                }
                continue;
            }
            let mut steps = self.versions(host, state)?;
            let version = steps.last().copied().ok_or_else(|| {
                Diagnostic::new(format!(
                    "{host} has no kube_version, or one that its cluster has passed"
                ))
            })?;
            let addons = self.network_addons(host, &steps, state)?;
            // A new machine joins at the version that the cluster has by then.
            if seen.is_none() {
                steps.extend(state.and_then(State::joining_version));
            }
            all_versions.extend(steps.clone());
            let source = Some(self.setting(host, "kube_image_source")?).filter(Value::is_truthy);
            for architecture in architectures {
                let changes = HostChanges {
                    architecture,
                    version: version.into(),
                    steps: steps.iter().map(Version::to_string).collect(),
                    programs: PROGRAMS.map(String::from).into(),
                    packages: true,
                    control_plane: is_in("kube_control_plane"),
                    configuration: self.configuration(host, state)?,
                    unused_addons: Vec::new(),
                    addons: addons.clone(),
                };
                self.add_host(host, &changes, source.as_ref().map(Value::to_string), &mut needs)?;
            }
            if seen.is_none() {
                self.warn_of_packages(host)?;
            }
        }
        all_versions.sort();
        all_versions.dedup();
        Ok((needs, all_versions.into_iter().map(String::from).collect()))
    }

    pub fn architectures(&self, host: &str) -> Result<Vec<String>> {
        let names = self.list(host, "kube_architectures")?;
        match names.iter().find(|name| !ARCHITECTURES.contains(&name.as_str())) {
            Some(name) => Err(Diagnostic::new(format!("kube_architectures has {name:?}"))
                .hint(format!("the names are {}", ARCHITECTURES.join(", ")))),
            None if names.is_empty() => Err(Diagnostic::new("kube_architectures is empty")),
            None => Ok(names),
        }
    }

    fn list(&self, host: &str, name: &str) -> Result<Vec<String>> {
        Ok(match self.setting(host, name)? {
            Value::Null => Vec::new(),
            Value::List(items) => items.iter().map(Value::to_string).collect(),
            other => other.to_string().split(',').map(|item| item.trim().to_owned()).collect(),
        })
    }

    /// The path and the target, in order, without what the cluster has passed.
    fn versions(&self, host: &str, state: Option<&State>) -> Result<Vec<Version>> {
        let read = |text: String| Version::try_from(text).map_err(Diagnostic::new);
        let Some(target) = self.list(host, "kube_version")?.into_iter().next() else {
            return Ok(Vec::new());
        };
        let (target, oldest) = (read(target)?, state.and_then(|state| state.version));
        let mut versions = vec![target];
        for waypoint in self.list(host, "kube_upgrade_path")? {
            versions.push(read(waypoint)?);
        }
        versions.retain(|version| Some(*version) >= oldest && *version <= target);
        versions.sort();
        versions.dedup();
        let way: Vec<_> = oldest.iter().chain(&versions).collect();
        for step in way.windows(2) {
            if let Some(minor) = step[0].minors_skipped_to(*step[1]).next() {
                return Err(Diagnostic::new(format!("the way to kube_version skips 1.{minor}"))
                    .hint("add one of its releases to kube_upgrade_path"));
            }
        }
        Ok(versions)
    }

    /// As `kube_configuration` is in a run, as far as it names images.
    fn configuration(&self, host: &str, state: Option<&State>) -> Result<Json> {
        let repository = Some(self.setting(host, "kube_image_repo")?).filter(Value::is_truthy);
        let mut configuration = match state {
            Some(state) => state.configuration.clone(),
            None => match serde_json::to_value(self.setting(host, "kube_cluster_config")?) {
                Ok(Json::Object(fields)) => fields,
                _ => Default::default(),
            },
        };
        let moves_live_cluster = state.is_some() && repository.is_some();
        if moves_live_cluster || !configuration.contains_key("imageRepository") {
            let repository = repository.map_or(DEFAULT_REPOSITORY.into(), |it| it.to_string());
            configuration.insert("imageRepository".into(), repository.into());
        }
        Ok(configuration.into())
    }

    fn warn_of_packages(&self, host: &str) -> Result<()> {
        let is_served = self.list(host, "kube_site_serves")?.contains(&"packages".into());
        let mut has_packages = false;
        for list in PACKAGE_LISTS {
            has_packages |= self.setting(host, list)?.is_truthy();
        }
        if !is_served && !has_packages {
            let message = "the bundle has no packages, so a new node must have conntrack, socat and the rest of kube_required_programs";
            let hint = "set kube_apt_sources, kube_dnf_sources or kube_package_files; or add `packages` to kube_site_serves";
            diagnostic::warn(Diagnostic::new(message).hint(hint));
        }
        Ok(())
    }
}
