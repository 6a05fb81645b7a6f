use serde::Deserialize;
use serde_json::{Value as Json, json};

use super::{five_minutes, to_value};
use crate::api::objects::{Pod, Workload};
use crate::api::{self, Kubectl};
use crate::module::{Failure, Module, Node, Plan, Report, Result};
use crate::observe::{Configuration, Host, Kubeconfig, address, document, layout};
use crate::rules::{self, Finding, FindingId, health};
use crate::settings::{Stored, Wanted, cluster, merge, stored_text};
use crate::waiting::Watched;
use crate::{kubeadm, program};

const PROXY: &str = "/apis/apps/v1/namespaces/kube-system/daemonsets/kube-proxy";
const PROXY_PODS: &str = "/api/v1/namespaces/kube-system/pods?labelSelector=k8s-app%3Dkube-proxy";
const RESTARTED: &str = "kubectl.kubernetes.io/restartedAt";
/// kube-proxy has no readiness probe, so only time tells that a pod works.
const PROXY_STEADY_SECONDS: u64 = 5;
const FIRST_MINOR_THAT_VALIDATES: u32 = 27;

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Part {
    Cluster,
    Kubelet,
    Proxy,
}

/// Bring the cluster's ConfigMaps to the inventory's settings. Runs on a control plane.
///
/// It fails, changing nothing, for a setting that cannot change or that kubeadm does not know. It returns
/// the `changes` as lines, and the `stored` settings for `kube_kubelet_settings`. kube-proxy is restarted a
/// node at a time, and gets its old settings back if a new pod fails.
///
/// ```yaml
/// - kube_cluster_settings:
///     wanted: {kubelet: {maxPods: 200}}
///     part: kubelet
/// ```
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ClusterSettings {
    /// `cluster`, a list of parts of a `ClusterConfiguration`; and fields for the `kubelet` and the `proxy`.
    wanted: Wanted,
    /// Which to store; by default all.
    part: Option<Part>,
    /// Restart kube-proxy everywhere at once, and do not wait: for when it reaches no API server anyway.
    #[serde(default)]
    restarts_proxy_at_once: bool,
    /// The names of findings that the operator accepts.
    #[serde(default)]
    waive: Vec<String>,
    /// Seconds to wait for kube-proxy, besides a few for each node; 300 by default.
    #[serde(default = "five_minutes")]
    wait: u64,
}

pub enum Step {
    /// A ConfigMap's name, one of its keys, and the document for it.
    Store(&'static str, &'static str, Json),
    /// The endpoint that new nodes are told.
    Publish(String),
    /// The data of kube-proxy's ConfigMap, before and after.
    Proxy(Json, Json),
}

#[derive(Default)]
struct Decision {
    steps: Vec<Step>,
    changes: Vec<String>,
    findings: Vec<Finding>,
    /// For kubeadm to check.
    documents: Vec<Json>,
}

impl Module for ClusterSettings {
    const ISOLATED: bool = true;
    type Step = Step;

    fn plan(&self, node: &Node) -> Result<Plan<Step>> {
        self.wanted.check()?;
        let kubectl = Kubectl::find(node)?.at_own_server();
        let stored = Stored::observe(&kubectl)?;
        let Decision { steps, changes, mut findings, documents } =
            self.decide(&kubectl, &stored)?;
        if findings.is_empty() && !steps.is_empty() {
            findings.extend(refusal(
                node,
                &cluster::desired(&stored.cluster, &self.wanted.cluster),
                documents,
            )?);
        }
        let mut report = Report::new().with("changes", changes).with("stored", to_value(&stored)?);
        rules::enforce(&findings, &self.waive, &mut report)?;
        Ok(Plan::new(steps, report))
    }

    fn apply(&self, step: Step, node: &Node, _report: &mut Report) -> Result<()> {
        let kubectl = Kubectl::find(node)?.at_own_server();
        match step {
            Step::Store(name, key, settings) => {
                let data = json!({"data": {key: document::to_yaml(&settings)?}});
                kubectl.patch(&format!("configmap/{name}"), &data)
            }
            Step::Publish(endpoint) => publish(&kubectl, &endpoint),
            Step::Proxy(_, after) if self.restarts_proxy_at_once => {
                kubectl.patch("configmap/kube-proxy", &json!({"data": after}))?;
                let delete =
                    ["delete", "pods", "-n=kube-system", "-l=k8s-app=kube-proxy", "--wait=false"];
                Ok(kubectl.run(&delete, None).map(drop)?)
            }
            Step::Proxy(before, after) => {
                let Err(failure) = self.restart_proxy(&kubectl, &after) else { return Ok(()) };
                let sequel = match self.restart_proxy(&kubectl, &before) {
                    Ok(()) => "muster has put its old settings back, and it works again".to_owned(),
                    Err(second) => {
                        format!("Putting its old settings back failed too: {}", second.message)
                    }
                };
                Err(Failure::new(format!(
                    "the change to kube-proxy failed: {}\n{sequel}.",
                    failure.message
                )))
            }
        }
    }
}

impl ClusterSettings {
    fn decide(&self, kubectl: &Kubectl, stored: &Stored) -> Result<Decision> {
        let has = |part| self.part.is_none_or(|only| only == part);
        let mut decision = Decision::default();
        if has(Part::Cluster) {
            self.decide_cluster(kubectl, &stored.cluster, &mut decision)?;
        }
        if has(Part::Kubelet) && self.wanted.kubelet.is_object() {
            let desired = merge::overlay("", &stored.kubelet, &self.wanted.kubelet);
            decision.findings.extend(cluster::kubelet_findings(&stored.kubelet, &desired));
            if decision.note("kubelet-config", &stored.kubelet, &desired) {
                decision.documents.push(desired.clone());
                decision.steps.push(Step::Store("kubelet-config", "kubelet", desired));
            }
        }
        if has(Part::Proxy) {
            self.decide_proxy(kubectl, &mut decision)?;
        }
        Ok(decision)
    }

    fn decide_cluster(
        &self,
        kubectl: &Kubectl,
        stored: &Configuration,
        decision: &mut Decision,
    ) -> Result<()> {
        let desired = cluster::desired(stored, &self.wanted.cluster);
        decision.findings.extend(cluster::findings(stored, &desired));
        if let Some(endpoint) = self.wanted.endpoint() {
            let (present, endpoint) =
                (layout::public_endpoint(kubectl)?, address::with_api_port(endpoint));
            if decision.note(
                "cluster-info",
                &json!({"server": present}),
                &json!({"server": endpoint}),
            ) {
                decision.steps.push(Step::Publish(endpoint));
            }
        }
        let desired = desired.with("kubernetesVersion", stored.text("/kubernetesVersion"));
        let [before, after] = [stored, &desired].map(|it| cluster::with_listed_flags(&it.0));
        for change in merge::changes(&before, &after) {
            let waits = cluster::FOR_NEXT_UPGRADE.iter().any(|path| change.starts_with(path));
            let when = if waits { " (takes effect in the next upgrade)" } else { "" };
            decision.changes.push(format!("kubeadm-config: {change}{when}"));
        }
        if !merge::same("", &before, &after) {
            decision.steps.push(Step::Store("kubeadm-config", "ClusterConfiguration", desired.0));
        }
        Ok(())
    }

    fn decide_proxy(&self, kubectl: &Kubectl, decision: &mut Decision) -> Result<()> {
        let (Some(config), Some(kubeconfig)) = (
            stored_text(kubectl, "kube-proxy", "config.conf")?,
            stored_text(kubectl, "kube-proxy", "kubeconfig.conf")?,
        ) else {
            if self.wanted.proxy.as_object().is_some_and(|fields| !fields.is_empty()) {
                return Err(Failure::new(
                    "kube_proxy_config is set, but kubeadm runs no kube-proxy here",
                ));
            }
            return Ok(());
        };
        let before = json!({"config.conf": config, "kubeconfig.conf": kubeconfig});
        let (mut after, present) = (before.clone(), document::parse(&config));
        if self.wanted.proxy.is_object() {
            let desired = merge::overlay("", &present, &self.wanted.proxy);
            if decision.note("kube-proxy", &present, &desired) {
                after["config.conf"] = document::to_yaml(&desired)?.into();
                decision.documents.push(desired);
            }
        }
        let kubeconfig = Kubeconfig::parse(&kubeconfig);
        if let Some(server) = self.wanted.endpoint().map(address::api_url)
            && !kubeconfig.server().is_some_and(address::is_installers_balancer)
            && decision.note(
                "kube-proxy",
                &json!({"server": kubeconfig.server()}),
                &json!({"server": server}),
            )
        {
            after["kubeconfig.conf"] = kubeconfig.with_server(&server, None)?.into();
        }
        if after != before {
            decision.steps.push(Step::Proxy(before, after));
        }
        Ok(())
    }

    fn restart_proxy(&self, kubectl: &Kubectl, data: &Json) -> Result<()> {
        let present: Json = kubectl.get(PROXY)?;
        let stamp = jiff::Timestamp::now().to_string();
        let template = json!({"metadata": {"annotations": {RESTARTED: stamp}}});
        let set = |spec: Json| kubectl.patch("daemonset/kube-proxy", &json!({"spec": spec}));
        kubectl.patch("configmap/kube-proxy", &json!({"data": data}))?;
        set(json!({"minReadySeconds": PROXY_STEADY_SECONDS, "template": template}))?;

        let nodes = present["status"]["desiredNumberScheduled"].as_u64().unwrap_or_default();
        let mut crashing = None;
        let waited =
            kubectl.wait_until("kube-proxy", self.wait + nodes * 3 * PROXY_STEADY_SECONDS, || {
                crashing = kubectl.list::<Pod>(PROXY_PODS)?.into_iter().find(|pod| {
                    pod.metadata.annotation(RESTARTED) == Some(&stamp)
                        && pod
                            .status
                            .container_statuses
                            .iter()
                            .any(|status| status.restart_count > 1)
                });
                let trouble = health::rollout(&kubectl.get::<Workload>(PROXY)?, None);
                Ok(Vec::from_iter(trouble.filter(|_| crashing.is_none())))
            });
        if let Some(pod) = crashing {
            let log =
                kubectl.run(&["logs", "-n=kube-system", "--tail=3", &pod.metadata.name], None);
            let (host, log) = (pod.spec.node_name, log.unwrap_or_default());
            set(json!({"minReadySeconds": present["spec"]["minReadySeconds"]}))?;
            return Err(Failure::new(format!("its pod on {host} keeps exiting:\n{}", log.trim())));
        }
        waited.and(set(json!({"minReadySeconds": present["spec"]["minReadySeconds"]})))
    }
}

impl Decision {
    /// Whether there is any change.
    fn note(&mut self, map: &str, before: &Json, after: &Json) -> bool {
        let changes = merge::changes(before, after);
        self.changes.extend(changes.iter().map(|change| format!("{map}: {change}")));
        !changes.is_empty()
    }
}

/// Only once the endpoint answers with a certificate for its name.
fn publish(kubectl: &Kubectl, endpoint: &str) -> Result<()> {
    let through = kubectl.clone().at(endpoint);
    let info: api::objects::ConfigMap =
        through.get("/api/v1/namespaces/kube-public/configmaps/cluster-info")?;
    let present = Kubeconfig::parse(info.data.get("kubeconfig").map_or("", String::as_str));
    let patch =
        json!({"data": {"kubeconfig": present.with_server(&address::api_url(endpoint), None)?}});
    let command = [
        "patch",
        "configmap/cluster-info",
        "-n=kube-public",
        "--type=merge",
        "--patch-file=/dev/stdin",
    ];
    Ok(kubectl.run(&command, Some(&patch.to_string())).map(drop)?)
}

/// Anywhere else, kubeadm and the components only log a field that they do not know.
fn refusal(
    node: &Node,
    desired: &Configuration,
    mut documents: Vec<Json>,
) -> Result<Option<Finding>> {
    let host = Host::observe(node)?;
    let (path, version) = kubeadm::require(&host)?;
    if version.minor < FIRST_MINOR_THAT_VALIDATES {
        return Ok(None);
    }
    documents.extend([kubeadm::placeholder_init(desired), desired.0.clone()]);
    let validate = program::command(node, path).args(["config", "validate"]);
    let said = kubeadm::with_config(validate, &kubeadm::config_text(&documents, version))?.stdout();
    Ok(said.err().map(|failure| {
        let evidence =
            format!("kubeadm refuses the settings: {}", kubeadm::cause(&failure.message));
        Finding::new(FindingId::SettingsRefused, evidence, "Correct the inventory")
            .so("A setting would be ignored, or would break the next upgrade")
    }))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fake::{FakeCluster, step};

    fn changes(wanted: Json, proxy_server: &str) -> Vec<String> {
        let kubeconfig =
            |server| json!({"clusters": [{"cluster": {"server": server}}]}).to_string();
        let fake = FakeCluster::healthy();
        let proxy =
            json!({"config.conf": "mode: iptables", "kubeconfig.conf": kubeconfig(proxy_server)});
        fake.put("/api/v1/namespaces/kube-system/configmaps/kube-proxy", json!({"data": proxy}));
        let info = json!({"data": {"kubeconfig": kubeconfig("https://old:6443")}});
        fake.put("/api/v1/namespaces/kube-public/configmaps/cluster-info", info);
        let stored = Stored {
            cluster: Configuration(
                json!({"kubernetesVersion": "v1.33.4", "controlPlaneEndpoint": "old:6443"}),
            ),
            kubelet: json!({"maxPods": 110}),
        };
        let settings: ClusterSettings = step(json!({"wanted": wanted}), &json!({}));
        let decision = settings.decide(&fake.kubectl(), &stored).unwrap();
        assert_eq!(decision.steps.is_empty(), decision.changes.is_empty());
        decision.changes
    }

    #[test]
    fn only_what_differs_is_stored() {
        let same = json!({"cluster": [{"controlPlaneEndpoint": "old:6443", "kubernetesVersion": "1.33.4"}],
            "kubelet": {"maxPods": 110}, "proxy": {"mode": "iptables"}});
        assert_eq!(changes(same, "https://old:6443"), [""; 0]);
        let other = json!({"cluster": [{"imageRepository": "r"}], "kubelet": {"maxPods": 9}, "proxy": {"mode": "nftables"}});
        let expected = [
            "kubeadm-config: imageRepository: (unset) -> r (takes effect in the next upgrade)",
            "kubelet-config: maxPods: 110 -> 9",
            "kube-proxy: mode: iptables -> nftables",
        ];
        assert_eq!(changes(other, "https://old:6443"), expected);
    }

    #[test]
    fn a_new_endpoint_leaves_kube_proxy_with_an_installers_own_balancer() {
        let wanted = json!({"cluster": [{"controlPlaneEndpoint": "new:16443"}]});
        let proxy = "kube-proxy: server: https://old:6443 -> https://new:16443".to_owned();
        assert_eq!(changes(wanted.clone(), "https://old:6443").last(), Some(&proxy));
        assert_eq!(changes(wanted, "https://127.0.0.1:6443").len(), 2);
    }
}
