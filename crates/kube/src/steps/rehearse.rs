use std::path::Path;

use serde::Deserialize;

use super::read_only;
use crate::module::{Node, NodePath, Report, Result};
use crate::observe::kubelet::Service;
use crate::observe::{launch, text};
use crate::program;
use crate::rules::{self, Finding, FindingId, kubelet, some_of};
use crate::version::Version;

/// Ask a staged kubelet whether it would take this node's flags, and knows the feature gates.
///
/// It exits each time before it starts anything. Kubernetes' components share their gates, so it
/// answers for the control plane too.
///
/// ```yaml
/// - kube_rehearse:
///     kubelet: /opt/muster/kubernetes/v1.34.3/kubelet
///     version: 1.34.3
/// ```
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Rehearse {
    /// The staged program.
    kubelet: NodePath,
    /// Its version.
    version: Version,
    /// The cluster's gates, each as `NAME=VALUE`. The node's own are added.
    #[serde(default)]
    feature_gates: Vec<String>,
    /// The names of findings that the operator accepts.
    #[serde(default)]
    waive: Vec<String>,
}

read_only!(Rehearse);

impl Rehearse {
    fn look(&self, node: &Node) -> Result<Report> {
        if node.job().check_mode && !self.kubelet.exists() {
            return Ok(Report::new()
                .with("skipped", true)
                .with("msg", "that kubelet is not staged"));
        }
        let service = Service::observe(node);
        let (launch, settings) = (service.next_arguments(node), service.settings());
        let complaint = |arguments: [&str; 2]| {
            let outcome = program::command(node, &*self.kubelet as &Path).args(arguments).stdout();
            outcome.err().map(|failure| failure.message)
        };
        let unknown = launch.iter().filter_map(|(word, file)| {
            let flag = launch::flag_name(word)
                .filter(|flag| !kubelet::is_dropped(flag, file, self.version))?;
            let said = complaint([&format!("--{flag}="), "--version"])?;
            if said.contains("unknown flag") { Some(format!("--{flag} in {file}")) } else { None }
        });
        let host = text::read("/proc/sys/kernel/hostname");
        let mut findings = Vec::from_iter(
            some_of(unknown).map(|flags| kubelet::removed_flags(&flags, host.trim(), self.version)),
        );

        let words: Vec<_> = launch.into_iter().map(|(word, _)| word).collect();
        let mut gates: indexmap::IndexSet<_> = self.feature_gates.iter().cloned().collect();
        gates.extend(
            text::flag(&words, "feature-gates")
                .into_iter()
                .flat_map(|list| list.split(','))
                .map(str::to_owned),
        );
        if settings.has_own_file() {
            gates.extend(settings.feature_gates());
        }
        // It sets the gates before it reads its configuration, which cannot exist at that path.
        let refused = gates.iter().filter_map(|gate| of_kubernetes(gate)).filter(|gate| {
            let said = complaint([&format!("--feature-gates={gate}"), "--config=/dev/null/none"])
                .unwrap_or_default();
            said.contains("unrecognized feature gate") || said.contains("is locked to")
        });
        findings.extend(some_of(refused).map(|gates| {
            let advice = "Remove them from the ConfigMaps kubeadm-config and kubelet-config, and from the kubelet's flags";
            Finding::new(FindingId::FeatureGateRemoved, format!("{} refuses these feature gates: {gates}", self.version), advice)
                .so("The component would exit, and say why only in its own log")
        }));
        let mut report = Report::new();
        rules::enforce(&findings, &self.waive, &mut report).map(|()| report)
    }
}

/// A control plane's gate may name the component that it is for, which the kubelet does not take.
fn of_kubernetes(gate: &str) -> Option<&str> {
    match gate.trim().split_once(':') {
        Some(("kube", gate)) => Some(gate),
        Some(_) => None,
        None => Some(gate.trim()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_gate_loses_the_name_of_its_component() {
        let gates = ["A=true", " kube:B=false", "other:C=true"];
        assert_eq!(gates.map(of_kubernetes), [Some("A=true"), Some("B=false"), None]);
    }
}
