use std::collections::BTreeMap;

use serde::Deserialize;

use super::read_only;
use crate::module::{Node, NodePath, Report, Result};
use crate::observe::manifest::flag_in;
use crate::observe::{Configuration, Host, Manifest};
use crate::patches::Patches;
use crate::rules::{self, release, some_of};
use crate::runtime::Containerd;
use crate::site_edits::render::Kubeadm;
use crate::static_pods;
use crate::version::Version;

/// Have a staged kubeadm make this control plane's manifests aside, and ask each new program whether
/// it knows its flags.
///
/// The programs run from their images, which must be there, and only print their versions. That takes
/// containerd; a warning names any that could not be asked.
///
/// ```yaml
/// - kube_rehearse_control_plane:
///     kubeadm: /opt/muster/kubernetes/v1.34.3/kubeadm
///     version: 1.34.3
///     configuration: "{{ kube_plan.configuration }}"
/// ```
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct RehearseControlPlane {
    /// The staged program.
    kubeadm: NodePath,
    /// Its version.
    version: Version,
    /// The cluster's `ClusterConfiguration`.
    configuration: Configuration,
    /// Replaces its `imageRepository`.
    repository: Option<String>,
    /// kubeadm's folder of patches.
    patches: Option<NodePath>,
    /// The names of findings that the operator accepts.
    #[serde(default)]
    waive: Vec<String>,
}

read_only!(RehearseControlPlane);

impl RehearseControlPlane {
    fn look(&self, node: &Node) -> Result<Report> {
        if node.job().check_mode {
            let message = "check mode has staged nothing to ask";
            return Ok(Report::new().with("skipped", true).with("msg", message));
        }
        let host = Host::observe(node)?;
        let cluster =
            self.configuration.clone().with("imageRepository", self.repository.as_deref());
        let kubeadm = Kubeadm { node, path: &self.kubeadm, version: self.version };
        let patches = Patches::read(self.patches.as_deref());
        let (manifests, refusal) = match kubeadm.manifests(&host, &cluster, &patches) {
            Ok(manifests) => (manifests, None),
            Err(failure) => (BTreeMap::new(), Some(release::refused_settings(&failure.message))),
        };

        let (mut refused, mut unasked) = (Vec::new(), Vec::new());
        for (component, manifest) in &manifests {
            match ask(node, &host, manifest) {
                Some(flags) => {
                    refused.extend(flags.iter().map(|flag| format!("--{flag} of {component}")))
                }
                None => unasked.push(component),
            }
        }
        let mut report = Report::new();
        if let Some(components) = some_of(unasked) {
            report.warn(format!(
                "ctr could not run the new {components} here, so only preflight's lists have checked their flags"
            ));
        }
        let finding = some_of(refused).map(|flags| release::removed_flags(&flags, self.version));
        rules::enforce(&Vec::from_iter(refusal.or(finding)), &self.waive, &mut report)
            .map(|()| report)
    }
}

fn ask(node: &Node, host: &Host, manifest: &Manifest) -> Option<Vec<String>> {
    host.containerd_version()?;
    let containerd = Containerd { node, socket: host.runtime_socket.as_deref()? };
    // ctr needs the image's full name, which follows its id.
    let names = static_pods::runtime(host).ok()?.names_of(&manifest.image).ok()?;
    let image = names.get(1)?;
    unknown_flags(manifest, |words| containerd.run(image, words))
}

/// A program names only the first, so it is asked again without that one. There is no answer if it
/// fails at once for another reason.
fn unknown_flags(
    manifest: &Manifest,
    run: impl Fn(&[&str]) -> Result<String>,
) -> Option<Vec<String>> {
    let mut words: Vec<_> = manifest.words().chain(["--version"]).collect();
    let mut unknown = Vec::new();
    while let Err(failure) = run(&words) {
        let is_refused = |word: &&str| {
            flag_in(word).is_some_and(|(name, _)| {
                let complaints =
                    [format!("unknown flag: --{name}"), format!("not defined: -{name}")];
                let mut lines = failure.message.lines();
                lines.any(|line| {
                    complaints.iter().any(|complaint| line.trim_end().ends_with(complaint))
                })
            })
        };
        let Some(index) = words.iter().position(is_refused) else {
            return if unknown.is_empty() { None } else { Some(unknown) };
        };
        unknown.extend(flag_in(words.remove(index)).map(|(name, _)| name.to_owned()));
    }
    Some(unknown)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::module::Failure;

    #[test]
    fn every_unknown_flag_is_found_in_either_wording() {
        let manifest = Manifest::running("", &["own", "--gone=1", "--gone-too", "--gon=2"]);
        for complaint in ["Error: unknown flag: --", "flag provided but not defined: -"] {
            let run = |words: &[&str]| match words
                .iter()
                .filter_map(|word| flag_in(word))
                .find(|(name, _)| name.starts_with("gone"))
            {
                Some((name, _)) => Err(Failure::new(format!("{complaint}{name}\nUsage: --gon"))),
                None => Ok(String::new()),
            };
            assert_eq!(unknown_flags(&manifest, run).unwrap(), ["gone", "gone-too"]);
        }
        assert_eq!(unknown_flags(&manifest, |_| Err(Failure::new("no runc"))), None);
    }
}
