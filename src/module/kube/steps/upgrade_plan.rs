use serde::Deserialize;

use super::{read_only, to_value};
use crate::module::kube::api::Kubectl;
use crate::module::kube::kubeadm;
use crate::module::kube::observe::{Cluster, Dns, Host, PROGRAMS};
use crate::module::kube::rules::upgrade::{self, Work};
use crate::module::kube::rules::{self, dns, drain};
use crate::module::kube::version::{Version, or_unknown};
use crate::module::{Node, Report, Result};
use crate::value::{Map, Value};

/// Judge whether a cluster can be upgraded, and fail with every reason against it.
///
/// Runs on a control plane and changes nothing. It returns the target `version`, a `summary` of
/// each host's work, whether any is `pending`, what to `stage` on each host, the hosts that an
/// earlier run left `cordoned`, and the cluster's `configuration`.
///
/// ```yaml
/// - kube_upgrade_plan:
///     version: 1.34.3
///     hosts: ["{{ kube_self.host }}"]
///     control_planes: [cp1]
/// ```
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct UpgradePlan {
    /// The version to reach.
    version: Version,
    /// The hosts in the run, as `kube_node_info` describes them.
    hosts: Vec<Host>,
    /// The inventory names of all control planes, in the order of their turns.
    control_planes: Vec<String>,
    /// Who looks after CoreDNS.
    #[serde(default)]
    dns_managed_by: dns::Manager,
    /// The names of findings that the operator accepts.
    #[serde(default)]
    waive: Vec<String>,
    /// The checks that kubeadm will be told to ignore; `all` is refused.
    #[serde(default)]
    ignore_preflight_errors: Vec<String>,
}

read_only!(UpgradePlan);

impl UpgradePlan {
    fn look(&self, node: &Node) -> Result<Report> {
        kubeadm::refuse_blanket_waiver(&self.ignore_preflight_errors)?;
        let kubectl = Kubectl::find(node)?;
        let cluster = Cluster::observe(&kubectl)?;
        let dns = Dns::observe(&kubectl)?;
        let mut hosts = self.hosts.clone();
        let turn = |host: &Host| self.control_planes.iter().position(|name| *name == host.name);
        hosts.sort_by_key(|host| turn(host).unwrap_or(usize::MAX));
        let work = upgrade::work(&hosts, &cluster, self.version);
        let pending = !work.iter().all(Work::is_done);

        let mut findings = upgrade::findings(&hosts, &self.control_planes, &cluster, self.version);
        let with = |wanted: fn(&Work) -> bool| {
            hosts.iter().zip(&work).filter(move |(_, work)| wanted(work))
        };
        let touched: Vec<_> = with(|work| work.kubeadm.is_some()).map(|(host, _)| host).collect();
        findings.extend(dns::findings(
            &dns,
            &cluster.configuration,
            self.dns_managed_by,
            &touched,
            self.version,
        ));
        let drained: Vec<_> =
            with(|work| work.kubelet).map(|(host, _)| host.node_name.as_str()).collect();
        if !drained.is_empty() {
            findings.extend(drain::refuge_finding(&cluster.members, &drained));
        }
        if !drained.is_empty() && cluster.members.len() > 1 {
            let pods = kubectl.list(drain::UNFINISHED_PODS)?;
            let budgets = kubectl.list("/apis/policy/v1/poddisruptionbudgets")?;
            findings.extend(drain::findings(&pods, &budgets, &drained));
        }
        let mut report = Report::new();
        rules::enforce(&findings, &self.waive, &mut report)?;

        let stage = hosts.iter().zip(&work).map(|(host, work)| {
            let programs =
                PROGRAMS.into_iter().filter(|name| pending && self.lacks(host, work, name));
            (Value::from(&*host.name), programs.map(Value::from).collect::<Value>())
        });
        let mut summary: Vec<_> =
            hosts.iter().zip(&work).map(|(host, work)| self.describe(host, work)).collect();
        let cordoned: Vec<_> = with(|work| work.uncordon).map(|(host, _)| &host.name).collect();
        let by_site = dns::managed_by_site(&dns, &cluster.configuration, self.dns_managed_by);
        summary.extend(by_site.map(|reason| format!("CoreDNS is left to the site: {reason}")));
        Ok(report
            .with("version", self.version.to_string())
            .with("pending", pending)
            .with("cordoned", to_value(&cordoned)?)
            .with("summary", summary.join("\n"))
            .with("stage", stage.collect::<Map>())
            .with(
                "unused_addons",
                to_value(&dns::unused_addons(&dns, &cluster, self.dns_managed_by))?,
            )
            .with("configuration", to_value(&cluster.configuration)?))
    }

    /// Every host needs kubeadm, to name its images. A host without kubectl is not given one.
    fn lacks(&self, host: &Host, work: &Work, program: &str) -> bool {
        host.version_of(program) != Some(self.version)
            && (program == "kubeadm" || (work.kubelet && host.programs.contains_key(program)))
    }

    fn describe(&self, host: &Host, work: &Work) -> String {
        let mut steps =
            Vec::from_iter(work.kubeadm.map(|verb| format!("kubeadm {}", verb.words())));
        if work.kubelet {
            steps.push(format!(
                "kubelet from {} to {}",
                or_unknown(host.running_kubelet),
                self.version
            ));
        }
        steps.extend(work.uncordon.then(|| "undo the cordon of an earlier run".to_owned()));
        steps.extend(work.is_done().then(|| format!("already at {}", self.version)));
        let alias = if host.name == host.node_name {
            String::new()
        } else {
            format!(" (node {})", host.node_name)
        };
        format!("{}{alias}: {}", host.name, steps.join(", "))
    }
}
