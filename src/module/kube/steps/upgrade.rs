use serde::Deserialize;
use serde_json::json;

use super::{five_minutes, one_step};
use crate::module::kube::api::Kubectl;
use crate::module::kube::kubeadm::{self, Run, Turn, Verb};
use crate::module::kube::observe::{Cluster, Configuration, Dns, Host};
use crate::module::kube::rules::{dns, upgrade};
use crate::module::kube::static_pods;
use crate::module::kube::version::Version;
use crate::module::{Module, Node, NodePath, Plan, Report, Result};

/// Run whichever of `kubeadm upgrade apply` and `kubeadm upgrade node` this node still needs.
///
/// It first waits for any other kubeadm on the node, and for every etcd member to be healthy. Add-ons
/// that the site manages are skipped. A failure comes with the logs that explain it.
///
/// ```yaml
/// - kubeadm_upgrade:
///     version: 1.34.3
/// ```
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Upgrade {
    /// The version to reach, and that of the installed kubeadm.
    version: Version,
    /// kubeadm's checks to ignore, each by name.
    #[serde(default)]
    ignore_preflight_errors: Vec<String>,
    /// Who looks after CoreDNS.
    #[serde(default)]
    dns_managed_by: dns::Manager,
    /// Becomes the cluster's `imageRepository`, if it is given.
    image_repository: Option<String>,
    /// A folder of patches on the node, for kubeadm's `--patches`.
    patches: Option<NodePath>,
    /// Seconds that kubeadm, from 1.31, allows each static pod. It is never less than kubeadm's own 300.
    #[serde(default = "five_minutes")]
    wait: u64,
}

pub struct Step {
    turn: Turn,
    host: Host,
    verb: Verb,
    unused_addons: Vec<&'static str>,
    /// What kubeadm-config must become first.
    reconfigured: Option<Configuration>,
}

impl Module for Upgrade {
    const ISOLATED: bool = true;
    type Step = Step;

    fn plan(&self, node: &Node) -> Result<Plan<Step>> {
        kubeadm::refuse_blanket_waiver(&self.ignore_preflight_errors)?;
        let turn = Turn::wait(node)?;
        let host = Host::observe(node)?;
        let kubectl = host.control_plane.then(|| Kubectl::find(node)).transpose()?;
        let cluster = kubectl.as_ref().map(Cluster::observe).transpose()?;
        let needs_apply =
            cluster.as_ref().is_some_and(|cluster| upgrade::needs_apply(cluster, self.version));
        let Some(verb) = upgrade::kubeadm_step(&host, needs_apply, self.version) else {
            return Ok(Plan::unchanged(Report::new()));
        };
        let mut step = Step { turn, host, verb, unused_addons: Vec::new(), reconfigured: None };
        if let (Some(kubectl), Some(cluster)) = (kubectl, cluster) {
            step.unused_addons = dns::unused_addons(
                &Dns::observe(&kubectl)?,
                &cluster,
                self.dns_managed_by,
                self.version,
            );
            let repository = self.image_repository.as_deref();
            if repository.is_some() && repository != cluster.configuration.text("/imageRepository")
            {
                step.reconfigured = Some(cluster.configuration.with("imageRepository", repository));
            }
        }
        let arguments = self.arguments(verb, &step.unused_addons);
        let words =
            ["kubeadm", verb.words()].into_iter().chain(arguments.iter().map(String::as_str));
        let message = words.collect::<Vec<_>>().join(" ");
        Ok(one_step(step, message))
    }

    fn apply(&self, step: Step, node: &Node, report: &mut Report) -> Result<()> {
        let program = kubeadm::installed(&step.host, self.version)?.to_owned();
        static_pods::await_whole_etcd(self.wait)?;
        if let Some(configuration) = step.reconfigured {
            let patch =
                json!({"data": {"ClusterConfiguration": format!("{:#}\n", configuration.0)}});
            Kubectl::find(node)?.patch("configmap/kubeadm-config", &patch)?;
        }
        let arguments = self.arguments(step.verb, &step.unused_addons);
        let run = Run {
            program,
            verb: step.verb,
            arguments,
            config: self.config(step.verb),
            secrets: Vec::new(),
        };
        step.turn.run(node, &run, report)
    }
}

impl Upgrade {
    fn arguments(&self, verb: Verb, unused_addons: &[&str]) -> Vec<String> {
        let mut arguments = Vec::new();
        let mut ignored = self.ignore_preflight_errors.clone();
        if verb == Verb::UpgradeApply {
            arguments.extend([self.version.to_string(), "--yes".into()]);
            // kubeadm checks that it could migrate the Corefile even when it will not touch it.
            if unused_addons.contains(&"coredns") {
                ignored.extend(["CoreDNSUnsupportedPlugins".into(), "CoreDNSMigration".into()]);
            }
        }
        if !ignored.is_empty() {
            arguments.push(format!("--ignore-preflight-errors={}", ignored.join(",")));
        }
        if self.version.minor >= dns::FIRST_MINOR_WITH_PHASES && !unused_addons.is_empty() {
            arguments.push(format!("--skip-phases=addon/{}", unused_addons.join(",addon/")));
        }
        // kubeadm refuses that flag beside a configuration.
        let patches = self.patches.iter().filter(|_| self.config(verb).is_none());
        arguments.extend(patches.map(|folder| format!("--patches={}", folder.as_str())));
        arguments
    }

    /// Only a configuration can lengthen kubeadm's waits.
    fn config(&self, verb: Verb) -> Option<String> {
        if self.wait <= five_minutes() || self.version.minor < 31 {
            return None;
        }
        let limit = format!("{}s", self.wait);
        let timeouts = json!({"upgradeManifests": limit, "controlPlaneComponentHealthCheck": limit, "kubeletHealthCheck": limit});
        let mut document = json!({"kind": "UpgradeConfiguration", "timeouts": timeouts});
        if let Some(folder) = &self.patches {
            document[if verb == Verb::UpgradeApply { "apply" } else { "node" }] =
                json!({"patches": {"directory": folder.as_str()}});
        }
        Some(kubeadm::config_text(&[document], self.version))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_command_line_suits_the_version_and_the_site() {
        let dns_checks = "--ignore-preflight-errors=CoreDNSUnsupportedPlugins,CoreDNSMigration";
        for (version, verb, unused, expected) in [
            ("1.34.3", Verb::UpgradeApply, &[][..], "v1.34.3 --yes".to_owned()),
            ("1.34.3", Verb::UpgradeNode, &[], String::new()),
            (
                "1.34.3",
                Verb::UpgradeNode,
                &["coredns", "kube-proxy"],
                "--skip-phases=addon/coredns,addon/kube-proxy".into(),
            ),
            (
                "1.32.0",
                Verb::UpgradeApply,
                &["coredns"],
                format!("v1.32.0 --yes {dns_checks} --skip-phases=addon/coredns"),
            ),
            ("1.31.9", Verb::UpgradeApply, &["coredns"], format!("v1.31.9 --yes {dns_checks}")),
        ] {
            let module: Upgrade = serde_json::from_value(json!({"version": version})).unwrap();
            assert_eq!(module.arguments(verb, unused).join(" "), expected);
        }
    }

    #[test]
    fn kubeadms_waits_can_only_grow_and_its_patches_follow() {
        for (version, wait, is_configured) in
            [("1.34.3", 60, false), ("1.34.3", 900, true), ("1.30.9", 900, false)]
        {
            let module: Upgrade =
                serde_json::from_value(json!({"version": version, "wait": wait, "patches": "/p"}))
                    .unwrap();
            let config = module.config(Verb::UpgradeNode).unwrap_or_default();
            assert_eq!(
                config.contains(r#""upgradeManifests":"900s""#),
                is_configured,
                "{version} {wait}"
            );
            assert_eq!(config.contains(r#""node":{"patches":{"directory":"/p"}}"#), is_configured);
            assert_eq!(
                module.arguments(Verb::UpgradeNode, &[]) == ["--patches=/p"],
                !is_configured
            );
        }
    }
}
