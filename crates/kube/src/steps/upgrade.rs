use std::path::Path;

use serde::Deserialize;
use serde_json::json;

use super::{five_minutes, one_step};
use crate::api::Kubectl;
use crate::kubeadm::{self, KubeadmLock, Run, Verb};
use crate::module::{Module, Node, NodePath, Plan, Report, Result};
use crate::observe::{Cluster, Configuration, Dns, Host};
use crate::patches::{self, Patches};
use crate::releases::FIRST_MINOR_WITH_V1BETA4;
use crate::rules::{dns, some_of, upgrade};
use crate::site_edits::ManifestEdits;
use crate::site_edits::addons::Addons;
use crate::version::Version;
use crate::{renewal, static_pods};

/// Run whichever of `kubeadm upgrade apply` and `kubeadm upgrade node` this node still needs.
///
/// It first waits for any other kubeadm on the node, and for every etcd member to be healthy. Add-ons
/// that the site manages are skipped. A failure comes with the logs that explain it.
///
/// The site's edits to the static pods, kube-proxy and CoreDNS are kept, and so are the certificates'
/// validity and key type.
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
    /// Where the earlier kubeadm is kept, which tells the site's edits from its own writing;
    /// `/opt/muster/kubernetes` by default.
    versioned_folders: Option<NodePath>,
    /// Seconds that kubeadm, from 1.31, allows each static pod. It is never less than kubeadm's own 300.
    #[serde(default = "five_minutes")]
    wait: u64,
}

pub struct Step {
    lock: KubeadmLock,
    host: Host,
    verb: Verb,
    unused_addons: Vec<&'static str>,
    /// On a control plane.
    configuration: Option<Configuration>,
}

/// What differs between the runs of kubeadm in one upgrade.
struct Options<'a> {
    verb: Verb,
    unused_addons: &'a [&'a str],
    patches: Option<&'a Path>,
    renews_certificates: bool,
}

impl Module for Upgrade {
    const ISOLATED: bool = true;
    type Step = Step;

    fn plan(&self, node: &Node) -> Result<Plan<Step>> {
        kubeadm::refuse_blanket_waiver(&self.ignore_preflight_errors)?;
        let lock = KubeadmLock::acquire(node)?;
        let host = Host::observe(node)?;
        let kubectl = if host.control_plane { Some(Kubectl::find(node)?) } else { None };
        let cluster = kubectl.as_ref().map(Cluster::observe).transpose()?;
        let needs_apply =
            cluster.as_ref().is_some_and(|cluster| upgrade::needs_apply(cluster, self.version));
        let Some(verb) = upgrade::kubeadm_step(&host, needs_apply, self.version) else {
            return Ok(Plan::unchanged(Report::new()));
        };
        let mut step = Step { lock, host, verb, unused_addons: Vec::new(), configuration: None };
        if let (Some(kubectl), Some(cluster)) = (kubectl, cluster) {
            step.unused_addons = dns::unused_addons(
                &Dns::observe(&kubectl)?,
                &cluster,
                self.dns_managed_by,
                self.version,
            );
            step.configuration = Some(cluster.configuration);
        }
        let arguments = self.arguments(&self.options(verb, &step.unused_addons));
        let words =
            ["kubeadm", verb.words()].into_iter().chain(arguments.iter().map(String::as_str));
        let message = words.collect::<Vec<_>>().join(" ");
        Ok(one_step(step, message))
    }

    fn apply(&self, step: Step, node: &Node, report: &mut Report) -> Result<()> {
        let Step { lock, host, verb, unused_addons, configuration } = step;
        let mut options = self.options(verb, &unused_addons);
        if let Some(folder) = self.patches.as_deref()
            && options.patches.is_none()
        {
            patches::warn_of_missing(folder, report);
        }
        let Some(configuration) = configuration else {
            return lock.run(node, &self.run(&host, &options)?, report);
        };

        kubeadm::installed(&host, self.version)?;
        static_pods::await_whole_etcd(self.wait)?;
        let patches = self.patches_keeping_edits(node, &host, &configuration, report);
        let folder = patches.write()?;
        options.patches = if patches.is_empty() { None } else { Some(folder.path()) };
        let certificates = renewal::renewable(&configuration);
        options.renews_certificates = renewal::follow_configuration(&certificates, &configuration);
        if !options.renews_certificates {
            renewal::renew(node, &host, &certificates, report)?;
        }
        let kubectl = Kubectl::find(node)?;
        self.move_to_repository(&kubectl, configuration)?;
        let addons = Addons::save(node, &kubectl, &unused_addons)?;
        lock.run_and(node, &self.run(&host, &options)?, report, || addons.put_back(&kubectl))?;
        renewal::refresh_admin_copies(node, report)
    }
}

impl Upgrade {
    fn options<'a>(&'a self, verb: Verb, unused_addons: &'a [&'a str]) -> Options<'a> {
        let patches = self.patches.as_deref().filter(|folder: &&Path| folder.exists());
        Options { verb, unused_addons, patches, renews_certificates: true }
    }

    fn patches_keeping_edits(
        &self,
        node: &Node,
        host: &Host,
        cluster: &Configuration,
        report: &mut Report,
    ) -> Patches {
        let patches = Patches::read(self.patches.as_deref());
        let folders = self.versioned_folders.as_deref();
        match ManifestEdits::observe(node, host, cluster, &patches, folders) {
            Ok(edits) => {
                report.set_if_some("kept", some_of(edits.summary().kept));
                edits.added_to(patches)
            }
            // Preflight has said so, as `manifest-unchecked`.
            Err(failure) => {
                report.warn(format!("edits to the manifests are not kept: {}", failure.message));
                patches
            }
        }
    }

    fn move_to_repository(&self, kubectl: &Kubectl, cluster: Configuration) -> Result<()> {
        let repository = self.image_repository.as_deref();
        if repository.is_none() || repository == cluster.text("/imageRepository") {
            return Ok(());
        }
        let text = format!("{:#}\n", cluster.with("imageRepository", repository).0);
        kubectl.patch("configmap/kubeadm-config", &json!({"data": {"ClusterConfiguration": text}}))
    }

    fn run(&self, host: &Host, options: &Options) -> Result<Run> {
        Ok(Run {
            program: kubeadm::installed(host, self.version)?.to_owned(),
            verb: options.verb,
            arguments: self.arguments(options),
            config: self.config(options),
            secrets: Vec::new(),
            passes_proxy: !host.control_plane,
        })
    }

    fn arguments(&self, options: &Options) -> Vec<String> {
        let Options { verb, unused_addons, .. } = *options;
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
        // kubeadm refuses these flags beside a configuration.
        if self.config(options).is_none() {
            arguments
                .extend(options.patches.map(|folder| format!("--patches={}", folder.display())));
            if !options.renews_certificates {
                arguments.push("--certificate-renewal=false".into());
            }
        }
        arguments
    }

    /// Only a configuration can lengthen kubeadm's waits.
    fn config(&self, options: &Options) -> Option<String> {
        if self.wait <= five_minutes() || self.version.minor < FIRST_MINOR_WITH_V1BETA4 {
            return None;
        }
        let limit = format!("{}s", self.wait);
        let timeouts = json!({"upgradeManifests": limit, "controlPlaneComponentHealthCheck": limit, "kubeletHealthCheck": limit});
        let mut document = json!({"kind": "UpgradeConfiguration", "timeouts": timeouts});
        let section = if options.verb == Verb::UpgradeApply { "apply" } else { "node" };
        if let Some(folder) = options.patches {
            document[section]["patches"] = json!({"directory": folder});
        }
        if !options.renews_certificates {
            document[section]["certificateRenewal"] = false.into();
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
            assert_eq!(module.arguments(&module.options(verb, unused)).join(" "), expected);
        }
    }

    #[test]
    fn kubeadms_waits_can_only_grow_and_its_patches_follow() {
        for (version, wait, is_configured) in
            [("1.34.3", 60, false), ("1.34.3", 900, true), ("1.30.9", 900, false)]
        {
            let module: Upgrade =
                serde_json::from_value(json!({"version": version, "wait": wait, "patches": "/"}))
                    .unwrap();
            let options =
                Options { renews_certificates: false, ..module.options(Verb::UpgradeNode, &[]) };
            let config = module.config(&options).unwrap_or_default();
            assert_eq!(
                config.contains(r#""upgradeManifests":"900s""#),
                is_configured,
                "{version} {wait}"
            );
            let section = r#""node":{"patches":{"directory":"/"},"certificateRenewal":false}"#;
            assert_eq!(config.contains(section), is_configured);
            let flags = ["--patches=/", "--certificate-renewal=false"];
            assert_eq!(module.arguments(&options) == flags, !is_configured);
        }
    }

    #[test]
    fn a_missing_folder_of_patches_is_left_out() {
        let module: Upgrade =
            serde_json::from_value(json!({"version": "1.34.3", "patches": "/dev/null/p"})).unwrap();
        assert_eq!(module.arguments(&module.options(Verb::UpgradeNode, &[])), [""; 0]);
    }
}
