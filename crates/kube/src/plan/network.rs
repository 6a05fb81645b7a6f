//! Which releases of the pod network a run installs, and when.

use serde::Serialize;
use serde_json::Value as Json;

use crate::module::Result;
use crate::network::addon::Settings;
use crate::network::{Installed, Plugin, releases};
use crate::rules::{Finding, FindingId};
use crate::version::Version;

#[derive(Default, Serialize)]
pub struct NetworkPlan {
    /// In order.
    pub moves: Vec<Move>,
    /// A line for each move that changes the release.
    pub changes: Vec<String>,
    pub warnings: Vec<String>,
}

#[derive(Serialize)]
pub struct Move {
    /// The version step that it precedes. Null stands for the end of the run.
    pub before: Option<Version>,
    /// What the cluster's record says meanwhile.
    pub release: Installed,
    pub addon: Json,
}

pub struct Situation<'a> {
    pub settings: &'a Settings,
    pub installed: Option<&'a Installed>,
    /// The cluster has some pod network.
    pub has_network: bool,
    pub version: Version,
    /// The versions that the cluster will go through.
    pub steps: &'a [Version],
    pub pod_subnets: &'a str,
    /// Apply the present release again, for new nodes and changed values.
    pub refreshes: bool,
}

impl NetworkPlan {
    pub fn new(at: &Situation) -> Result<Self> {
        let mut plan = Self::default();
        let Some(plugin) = Plugin::named(&at.settings.plugin) else { return Ok(plan) };
        let name = plugin.name();
        let mut release = match at.installed {
            None if at.has_network => return Ok(plan),
            Some(other) if other.plugin != plugin => {
                let other = other.plugin.name();
                plan.warnings.push(format!("kube_network_plugin is {name}, but the cluster has {other}; no playbook changes a cluster's network for another"));
                return Ok(plan);
            }
            Some(installed) => installed.clone(),
            None => {
                let version = at.settings.for_new_cluster(plugin, at.version.minor)?.to_owned();
                Installed { plugin, first_version: version.clone(), version, is_applied: false }
            }
        };
        if !release.is_applied {
            plan.changes.push(format!("install {name} {}", release.version));
        }
        if at.refreshes || !release.is_applied {
            plan.add(at, at.steps.first().copied(), &release)?;
        }
        let pinned = at.settings.pinned()?;
        if pinned.is_some_and(|pinned| !releases::way(plugin, pinned, &release.version).is_empty())
        {
            plan.warnings.push(format!("{name} is at {}, later than kube_network_version, and muster does not take it back", release.version));
        }
        let steps = at.steps.iter().copied().map(Some);
        for before in steps.chain([None]) {
            let minor = before.or(at.steps.last().copied()).unwrap_or(at.version).minor;
            let is_supported = |release: &Installed| {
                releases::supports(plugin, &release.version, minor) != Some(false)
            };
            let way = match pinned {
                Some(pinned) if before.is_none() || !is_supported(&release) => {
                    releases::way(plugin, &release.version, pinned)
                }
                None if before.is_some() => releases::before_step(plugin, &release.version, minor),
                _ => Vec::new(),
            };
            for version in way {
                let when = before.map(|step| format!(", before {step}")).unwrap_or_default();
                plan.changes.push(format!("{name}: {} -> {version}{when}", release.version));
                release = Installed { version, is_applied: false, ..release };
                plan.add(at, before, &release)?;
            }
            if before.is_none() && !is_supported(&release) {
                let evidence =
                    format!("{name} {} is not tested with Kubernetes 1.{minor}", release.version);
                let finding = Finding::new(
                    FindingId::NetworkUnsupported,
                    evidence,
                    "Set kube_network_version to a release that is",
                );
                plan.warnings.push(finding.to_string());
            }
        }
        Ok(plan)
    }

    fn add(&mut self, at: &Situation, before: Option<Version>, release: &Installed) -> Result<()> {
        self.moves.push(Move {
            before,
            addon: at.settings.addon(release, at.pod_subnets)?,
            release: release.clone(),
        });
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::rules::fixtures::{object, version};

    /// Of a cluster at 1.33.4.
    fn plan(
        settings: Json,
        installed: Option<&str>,
        has_network: bool,
        steps: &[&str],
    ) -> NetworkPlan {
        let installed = installed.map(|version| Installed {
            plugin: Plugin::Cilium,
            version: version.into(),
            first_version: "1.18.1".into(),
            is_applied: true,
        });
        let situation = Situation {
            settings: &object(settings),
            installed: installed.as_ref(),
            has_network,
            version: version("1.33.4"),
            steps: &Vec::from_iter(steps.iter().map(|step| version(step))),
            pod_subnets: "10.244.0.0/16,fd44::/56",
            refreshes: false,
        };
        NetworkPlan::new(&situation).unwrap()
    }

    #[test]
    fn only_musters_own_network_moves_and_only_as_needed() {
        let (cilium, pinned) =
            (json!({"plugin": "cilium"}), |it| json!({"plugin": "cilium", "version": it}));
        for (settings, installed, has_network, steps, changes, warnings) in [
            (cilium.clone(), None, false, &[][..], "install cilium 1.20.0", 0),
            (json!({"plugin": "calico"}), None, true, &["1.34.3"], "", 0),
            (json!({"plugin": "calico"}), Some("1.18.1"), true, &["1.34.3"], "", 1),
            (json!({"plugin": "bridge"}), Some("1.18.1"), true, &["1.34.3"], "", 0),
            (cilium.clone(), Some("1.19.6"), true, &["1.34.3"], "", 0),
            (
                cilium,
                Some("1.18.1"),
                true,
                &["1.34.3", "1.35.0", "1.36.0"],
                "cilium: 1.18.1 -> 1.19.6, before v1.34.3; cilium: 1.19.6 -> 1.20.0, before v1.36.0",
                0,
            ),
            (pinned("1.18.1"), Some("1.18.1"), true, &["1.34.3"], "", 1),
            (
                pinned("v1.20.4"),
                Some("1.18.1"),
                true,
                &[],
                "cilium: 1.18.1 -> 1.19.6; cilium: 1.19.6 -> 1.20.4",
                0,
            ),
            (pinned("1.18.1"), Some("1.19.6"), true, &[], "", 1),
        ] {
            let plan = plan(settings, installed, has_network, steps);
            assert_eq!(
                (plan.changes.join("; ").as_str(), plan.warnings.len()),
                (changes, warnings)
            );
            assert_eq!(plan.moves.len(), plan.changes.len());
        }
    }

    #[test]
    fn cilium_gets_both_families_and_keeps_its_first_defaults() {
        let settings = json!({"plugin": "cilium", "url": "https://m.test/", "values": {"operator": {"replicas": 2}}});
        let addon = &plan(settings, Some("1.18.1"), true, &["1.34.3"]).moves[0].addon;
        assert_eq!(addon["chart"], "https://m.test/cilium-1.19.6.tgz");
        let values = json!({"ipam": {"mode": "kubernetes"}, "ipv6": {"enabled": true}, "operator": {"replicas": 2}, "upgradeCompatibility": "1.18"});
        assert_eq!(addon["values"], values);
    }
}
