use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::{Value as Json, json};

use super::{MARK, Probe};
use crate::api::Kubectl;
use crate::module::{Node, Report, Result};
use crate::observe::Dns;
use crate::steps::{five_minutes, nothing_to_wait_for, read_only, to_value};
use crate::waiting::Watched;

const NAME: &str = "muster-probe";
const PODS: &str = "/api/v1/namespaces/kube-system/pods?labelSelector=k8s-app%3Dmuster-probe";

#[derive(Clone, Copy, Default, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
enum State {
    #[default]
    Present,
    Absent,
}

/// Start a short-lived pod in kube-system on each node, for `kube_probe`; or delete those.
///
/// Runs on a control plane, and reports no change. It returns the `probes` that run, whether the
/// cluster `has_dns`, and the `policy` that may stop their packets, if there is one. It fails if a
/// node cannot give a pod its network. A pod that is refused is only a warning.
///
/// ```yaml
/// - kube_probe_pods:
///     images: {worker-1: "registry.k8s.io/pause:3.10.1"}
///   register: started
/// ```
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ProbePods {
    /// By the nodes' names in the cluster, what `kube_pause_image` found there.
    images: BTreeMap<String, Option<String>>,
    /// Whether the pods should be there.
    #[serde(default)]
    state: State,
    /// Seconds to wait at most; 300 by default.
    #[serde(default = "five_minutes")]
    wait: u64,
}

read_only!(ProbePods);

#[derive(Debug, PartialEq)]
enum Progress {
    Running(Probe),
    Starting,
    /// For a reason that says nothing about the network.
    Refused(String),
}

impl ProbePods {
    fn look(&self, node: &Node) -> Result<Report> {
        if node.job().check_mode {
            return Ok(nothing_to_wait_for());
        }
        let (kubectl, mut report) = (Kubectl::find(node)?, Report::new());
        // An interrupted run leaves its pods behind.
        let deleted = self.delete(&kubectl);
        if let Err(failure) = &deleted {
            report.warn(format!("cannot delete the pods {NAME}-*: {}", failure.message));
        }
        if self.state == State::Absent {
            return Ok(report);
        }
        let probes = match deleted {
            Ok(()) => self.start(&kubectl, &mut report)?,
            Err(_) => Vec::new(),
        };
        let has_dns = Dns::servers(&kubectl)?.iter().any(|it| it.spec.replicas != Some(0));
        let policy = policy(&kubectl).unwrap_or_else(|_| Some("one that cannot be listed".into()));
        Ok(report
            .with("probes", to_value(&probes)?)
            .with("has_dns", has_dns)
            .with("policy", policy))
    }

    fn pods(&self, kubectl: &Kubectl) -> Result<Vec<Json>> {
        let mut pods: Vec<Json> = kubectl.list(PODS)?;
        pods.retain(|pod| self.images.contains_key(text(pod, "/spec/nodeName")));
        Ok(pods)
    }

    fn delete(&self, kubectl: &Kubectl) -> Result<()> {
        let pods = self.pods(kubectl)?;
        if pods.is_empty() {
            return Ok(());
        }
        let mut delete =
            vec!["delete", "pods", "-n=kube-system", "--ignore-not-found", "--wait=false"];
        delete.extend(pods.iter().map(|pod| text(pod, "/metadata/name")));
        kubectl.run(&delete, None)?;
        kubectl.wait_until("their end", self.wait, || {
            Ok(self.pods(kubectl)?.iter().map(|pod| text(pod, "/metadata/name").into()).collect())
        })
    }

    fn start(&self, kubectl: &Kubectl, report: &mut Report) -> Result<Vec<Probe>> {
        let mut wanted = Vec::new();
        for node in kubectl.list::<Json>("/api/v1/nodes")? {
            let name = text(&node, "/metadata/name");
            match self.images.get(name) {
                Some(Some(image)) => wanted.push(self.pod(&node, image)),
                Some(None) => report.warn(untried(name, "its runtime shows no pause image")),
                None => {}
            }
        }
        let list = json!({"apiVersion": "v1", "kind": "List", "items": wanted}).to_string();
        if !wanted.is_empty()
            && let Err(failure) =
                kubectl.run(&["create", "--validate=false", "-f", "-"], Some(&list))
        {
            report.warn(untried("some nodes", &failure.message));
        }
        let mut pods = Vec::new();
        kubectl.wait_until("a pod on each node", self.wait, || {
            pods = self.pods(kubectl)?;
            let starting = pods.iter().filter(|pod| progress(pod) == Progress::Starting);
            Ok(starting.map(|pod| not_started(kubectl, pod)).collect())
        })?;
        let mut probes = Vec::new();
        for pod in &pods {
            match progress(pod) {
                Progress::Running(probe) => probes.push(probe),
                Progress::Refused(why) => report.warn(untried(text(pod, "/spec/nodeName"), &why)),
                Progress::Starting => {}
            }
        }
        Ok(probes)
    }

    /// It meets the strictest Pod Security Standard, and asks for nothing, so it displaces no pod.
    fn pod(&self, node: &Json, image: &str) -> Json {
        let (name, uid) = (text(node, "/metadata/name"), text(node, "/metadata/uid"));
        json!({
            "apiVersion": "v1",
            "kind": "Pod",
            "metadata": {
                "name": format!("{NAME}-{name}"),
                "namespace": "kube-system",
                "labels": {"k8s-app": NAME},
                // A drain refuses a pod that has no controller.
                "ownerReferences": [{"apiVersion": "v1", "kind": "Node", "name": name, "uid": uid, "controller": true}],
            },
            "spec": {
                "nodeName": name,
                "hostname": NAME,
                "tolerations": [{"operator": "Exists"}],
                "restartPolicy": "Never",
                "terminationGracePeriodSeconds": 1,
                "automountServiceAccountToken": false,
                "enableServiceLinks": false,
                "containers": [{
                    "name": "pause",
                    "image": image,
                    "imagePullPolicy": "Never",
                    "env": [{"name": MARK, "valueFrom": {"fieldRef": {"fieldPath": "metadata.uid"}}}],
                    "securityContext": {
                        "runAsNonRoot": true,
                        "runAsUser": 65535,
                        "allowPrivilegeEscalation": false,
                        "capabilities": {"drop": ["ALL"]},
                        "seccompProfile": {"type": "RuntimeDefault"},
                    },
                }],
            },
        })
    }
}

fn text<'a>(object: &'a Json, pointer: &str) -> &'a str {
    object.pointer(pointer).and_then(Json::as_str).unwrap_or_default()
}

fn untried(node: &str, cause: &str) -> String {
    format!("the pod network was not tried on {node}: {cause}")
}

fn progress(pod: &Json) -> Progress {
    let addresses = pod["status"]["podIPs"].as_array().into_iter().flatten();
    let addresses: Vec<_> = addresses.filter_map(|it| text(it, "/ip").parse().ok()).collect();
    let waiting = text(pod, "/status/containerStatuses/0/state/waiting/reason");
    match text(pod, "/status/phase") {
        "Running" if !addresses.is_empty() => Progress::Running(Probe {
            node: text(pod, "/spec/nodeName").into(),
            uid: text(pod, "/metadata/uid").into(),
            addresses,
        }),
        "Failed" | "Succeeded" => {
            let reason = pod["status"]["reason"].as_str().unwrap_or("its process ended");
            Progress::Refused(format!("its pod did not run: {reason}"))
        }
        _ if !["", "ContainerCreating", "PodInitializing"].contains(&waiting) => {
            Progress::Refused(format!("its pod did not run: {waiting}"))
        }
        // The network is there, so something else holds it up, such as an injected container.
        _ if !addresses.is_empty() && waiting == "PodInitializing" => {
            Progress::Refused("its pod was given a container that must run first".into())
        }
        _ => Progress::Starting,
    }
}

/// With what the kubelet last complained of.
fn not_started(kubectl: &Kubectl, pod: &Json) -> String {
    let selector = format!("type%3DWarning,involvedObject.uid%3D{}", text(pod, "/metadata/uid"));
    let path = format!("/api/v1/namespaces/kube-system/events?fieldSelector={selector}");
    let events: Vec<Json> = kubectl.clone().without_retries().list(&path).unwrap_or_default();
    let cause = events.last().map_or("the kubelet gives no reason", |it| text(it, "/message"));
    format!("no pod starts on {}: {cause}", text(pod, "/spec/nodeName"))
}

/// A network policy of any plugin's kind that may apply to a pod in kube-system.
fn policy(kubectl: &Kubectl) -> Result<Option<String>> {
    let definitions = kubectl.run(&["get", "customresourcedefinitions", "--no-headers"], None)?;
    let names = definitions.lines().filter_map(|line| line.split(' ').next());
    let mut kinds = vec!["networkpolicies.networking.k8s.io"];
    kinds.extend(names.filter(|name| name.contains("networkpolicies.")));
    let found = kubectl.run(&["get", &kinds.join(","), "-n=kube-system", "-o=name"], None)?;
    Ok(found.lines().next().map(str::to_owned))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_pod_without_a_network_is_waited_for() {
        let pod = |phase: &str, address: &str, waiting: &str| {
            let state = json!({"state": {"waiting": {"reason": waiting}}});
            progress(&json!({
                "metadata": {"uid": "1"}, "spec": {"nodeName": "w1"},
                "status": {"phase": phase, "podIPs": [{"ip": address}], "containerStatuses": [state]},
            }))
        };
        let addresses = vec!["fd00::2".parse().unwrap()];
        let probe = Probe { node: "w1".into(), uid: "1".into(), addresses };
        assert_eq!(pod("Running", "fd00::2", ""), Progress::Running(probe));
        assert_eq!(pod("Pending", "", ""), Progress::Starting);
        assert_eq!(pod("Pending", "", "ContainerCreating"), Progress::Starting);
        for (phase, address, waiting) in [
            ("Failed", "", ""),
            ("Pending", "10.0.0.2", "ErrImageNeverPull"),
            ("Pending", "10.0.0.2", "PodInitializing"),
        ] {
            assert!(matches!(pod(phase, address, waiting), Progress::Refused(_)), "{waiting}");
        }
    }
}
