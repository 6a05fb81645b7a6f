//! What draining nodes would destroy, or be held up by.

use std::collections::{HashMap, HashSet};

use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};

use super::{Consent, Finding, FindingId, Weight, some_of};
use crate::api::objects::{Budget, Pod, Workload};
use crate::observe::{ClusterNode, Cordon};

pub const UNFINISHED_PODS: &str =
    "/api/v1/pods?fieldSelector=status.phase!%3DSucceeded,status.phase!%3DFailed";
pub const BUDGETS: &str = "/apis/policy/v1/poddisruptionbudgets";

fn controller(pod: &Pod) -> Option<&str> {
    pod.controller().map(|owner| owner.kind.as_str())
}

/// Adds a drain's label selector to `pods`, an API path that lists pods.
pub fn selected(pods: &str, selector: Option<&str>) -> String {
    let separator = if pods.contains('?') { '&' } else { '?' };
    match selector.map(|selector| utf8_percent_encode(selector, NON_ALPHANUMERIC)) {
        Some(selector) => format!("{pods}{separator}labelSelector={selector}"),
        None => pods.to_owned(),
    }
}

/// Each DaemonSet, as `NAMESPACE/NAME`, whose pod on the node is not ready, with the reason.
pub fn troubled_daemon_sets<'a>(pods: &'a [Pod], node: &str) -> Vec<(String, &'a str)> {
    let troubled = pods.iter().filter(|pod| pod.spec.node_name == node).filter_map(|pod| {
        let owner = pod.controller().filter(|owner| owner.kind == "DaemonSet")?;
        Some((format!("{}/{}", pod.metadata.namespace, owner.name), pod.trouble()?))
    });
    troubled.collect()
}

fn is_evicted(pod: &Pod, nodes: &HashSet<&str>) -> bool {
    nodes.contains(pod.spec.node_name.as_str())
        && pod.mirrored_hash().is_none()
        && controller(pod) != Some("DaemonSet")
}

/// Whether some other node can take this one's pods.
pub fn has_other_schedulable_node(nodes: &[ClusterNode], node: &str) -> bool {
    nodes.iter().any(|other| other.name != node && other.ready && other.cordon == Cordon::Open)
}

/// Whether the pods that a drain of one of `drained` evicts have anywhere to go.
pub fn destination_finding(nodes: &[ClusterNode], drained: &[&str]) -> Option<Finding> {
    // A node that muster cordoned counts: this run will upgrade it and uncordon it.
    let (open, closed): (Vec<_>, Vec<_>) = nodes.iter().partition(|node| {
        node.cordon == Cordon::Ours || (node.ready && node.cordon == Cordon::Open)
    });
    let closed = some_of(closed.iter().map(|node| &node.name));
    let nowhere =
        |evidence: String| Finding::new(FindingId::NowhereToGo, evidence, "Uncordon another node");
    match (&open[..], closed) {
        ([_], None) => Some(
            Finding::new(
                FindingId::SingleNode,
                "The cluster has one node",
                "Plan for a short outage",
            )
            .so("It is upgraded in place, without a drain, and its pods may restart"),
        ),
        ([], Some(closed)) => Some(
            nowhere(format!("Every node is cordoned or not Ready: {closed}"))
                .so("No new DNS pod could start, and kubeadm would print SUCCESS all the same"),
        ),
        ([only], Some(closed)) if drained.contains(&only.name.as_str()) => Some(
            nowhere(format!("Only {} takes pods; cordoned or not Ready: {closed}", only.name))
                .so("DNS and all else would stop while it is drained"),
        ),
        _ => only_worker_finding(&open, drained),
    }
}

/// DNS tolerates a control plane's taint, but most pods do not.
fn only_worker_finding(open: &[&ClusterNode], drained: &[&str]) -> Option<Finding> {
    let untainted: Vec<_> = open.iter().filter(|node| !node.tainted).collect();
    let [only] = untainted[..] else { return None };
    if !drained.contains(&only.name.as_str()) {
        return None;
    }
    let evidence = format!("Only {} takes pods that tolerate no taint", only.name);
    let advice = "Add a worker, or plan for a short outage";
    Some(Finding::new(FindingId::OnlyWorker, evidence, advice).so("They stop while it is drained"))
}

/// If all of a DNS Deployment's ready pods are on `leaving` nodes, picks one to evict early, so that
/// it starts elsewhere while another still serves. A pod on a node other than `node` is preferred,
/// because that node's drain may be evicting it already.
pub fn dns_pod_to_move<'a>(
    server: &Workload,
    pods: &'a [Pod],
    leaving: &[String],
    node: &str,
) -> Option<&'a Pod> {
    let serving: Vec<_> = serving(server, pods).collect();
    if serving.len() < 2 || serving.iter().any(|pod| !leaving.contains(&pod.spec.node_name)) {
        return None;
    }
    serving.into_iter().min_by_key(|pod| pod.spec.node_name == node)
}

pub fn serving<'a>(server: &Workload, pods: &'a [Pod]) -> impl Iterator<Item = &'a Pod> {
    pods.iter().filter(|pod| server.spec.selector.selects(&pod.metadata) && pod.trouble().is_none())
}

pub fn findings(
    pods: &[Pod],
    budgets: &[Budget],
    nodes: &[&str],
    consent: Consent,
) -> Vec<Finding> {
    let nodes = nodes.iter().copied().collect();
    let evicted: Vec<_> = pods.iter().filter(|pod| is_evicted(pod, &nodes)).collect();
    let mut findings = Vec::new();

    let bare = evicted.iter().filter(|pod| controller(pod).is_none());
    if let Some(pods) = some_of(bare.map(|pod| pod.metadata.full_name())) {
        let evidence = format!("These pods have no controller: {pods}");
        findings.push(
            Finding::new(FindingId::BarePods, evidence, "Delete them, or give them a controller")
                .so("A drain would delete them for good"),
        );
    }

    let with_data =
        evicted.iter().filter(|pod| pod.spec.volumes.iter().any(|it| it.empty_dir.is_some()));
    if let Some(pods) = some_of(with_data.map(|pod| pod.metadata.full_name())) {
        let evidence = format!("These pods have emptyDir volumes: {pods}");
        findings.push(
            Finding::new(FindingId::EmptyDirData, evidence, "Save what is more than a cache")
                .so("A drain would delete that data"),
        );
    }
    findings.extend(budget_findings(budgets, &evicted, consent));
    findings
}

/// For a pod of the budget's namespace.
fn covers(budget: &Budget, pod: &Pod) -> bool {
    budget.spec.selector.as_ref().is_some_and(|selector| selector.selects(&pod.metadata))
}

/// The pods that a drain of `node` still waits for, each after the reason, since names are long.
/// Those that will not go by themselves come first. A pod whose turn has not come is left out.
pub fn holdouts(pods: &[Pod], budgets: &[Budget], node: &str) -> Vec<String> {
    let (mut held, mut stopping) = (Vec::new(), Vec::new());
    let drained = HashSet::from([node]);
    for pod in pods.iter().filter(|pod| is_evicted(pod, &drained)) {
        let (name, metadata) = (pod.metadata.full_name(), &pod.metadata);
        let exhausted = |it: &&Budget| it.status.disruptions_allowed <= 0 && covers(it, pod);
        if metadata.deletion_timestamp.is_none() {
            held.extend(
                budgets.iter().find(exhausted).map(|budget| {
                    format!("disruption budget {} holds {name}", budget.metadata.name)
                }),
            );
        } else if let Some(finalizer) = metadata.finalizers.first() {
            held.push(format!("finalizer {finalizer} holds {name}"));
        } else {
            let grace = metadata.deletion_grace_period_seconds;
            stopping.push(format!("up to {grace} s to stop {name}"));
        }
    }
    [held, stopping].concat()
}

fn budget_findings(budgets: &[Budget], evicted: &[&Pod], consent: Consent) -> Vec<Finding> {
    let id = FindingId::DisruptionBudget;
    let mut by_namespace = HashMap::<_, Vec<_>>::new();
    for pod in evicted {
        by_namespace.entry(&pod.metadata.namespace).or_default().push(pod);
    }
    let exhausted = budgets.iter().filter(|budget| {
        let mut neighbours = by_namespace.get(&budget.metadata.namespace).into_iter().flatten();
        budget.status.disruptions_allowed <= 0 && neighbours.any(|pod| covers(budget, pod))
    });
    let (waived, blocking): (Vec<_>, Vec<_>) = exhausted
        .map(|budget| budget.metadata.full_name())
        .partition(|name| consent.waives_for(id, name));
    let evidence = |budgets| format!("These disruption budgets allow no eviction: {budgets}");
    let mut findings = Vec::new();
    if let Some(budgets) = some_of(blocking) {
        let advice = format!(
            "Add replicas, or relax them. To accept one, add {id}:NAMESPACE/NAME to kube_waive"
        );
        findings.push(
            Finding::new(id, evidence(budgets), advice).so("A drain would wait, and then fail"),
        );
    }
    if let Some(budgets) = some_of(waived) {
        findings.push(
            Finding::new(id, evidence(budgets), "Nothing, as kube_waive accepts them")
                .with_weight(Weight::Warning)
                .so("A drain waits for them, and never bypasses them"),
        );
    }
    findings
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::super::fixtures::{Site, names, object, verdicts};
    use super::*;

    #[test]
    fn a_budget_blocks_only_with_no_slack_and_a_pod_to_evict() {
        let owners = json!([{"kind": "ReplicaSet", "controller": true}]);
        let metadata =
            json!({"namespace": "shop", "labels": {"app": "db"}, "ownerReferences": owners});
        let pods = [object(json!({"metadata": metadata, "spec": {"nodeName": "w1"}}))];
        let requiring = |operator| json!({"matchExpressions": [{"key": "app", "operator": operator, "values": ["db"]}]});
        for (namespace, selector, allowed, node, blocks) in [
            ("shop", json!({"matchLabels": {"app": "db"}}), 0, "w1", true),
            ("shop", json!({"matchLabels": {"app": "web"}}), 0, "w1", false),
            ("shop", json!({}), 0, "w1", true),
            ("shop", json!({}), 1, "w1", false),
            ("shop", json!({}), 0, "w2", false),
            ("other", json!({}), 0, "w1", false),
            ("shop", json!(null), 0, "w1", false),
            ("shop", requiring("In"), 0, "w1", true),
            ("shop", requiring("NotIn"), 0, "w1", false),
            ("shop", requiring("Exists"), 0, "w1", true),
            ("shop", requiring("DoesNotExist"), 0, "w1", false),
        ] {
            let budget = json!({"metadata": {"namespace": namespace}, "spec": {"selector": selector},
                "status": {"disruptionsAllowed": allowed}});
            assert_eq!(
                !findings(&pods, &[object(budget.clone())], &[node], Consent::default()).is_empty(),
                blocks,
                "{budget} {node}"
            );
        }
    }

    #[test]
    fn a_drain_names_the_pods_that_it_waits_for_and_why() {
        let pod = |name: &str, node: &str, mut metadata: serde_json::Value| {
            (metadata["name"], metadata["namespace"]) = (name.into(), "shop".into());
            object(json!({"metadata": metadata, "spec": {"nodeName": node}}))
        };
        let db = json!({"app": "db"});
        let pods = [
            pod(
                "slow",
                "w1",
                json!({"labels": db, "deletionTimestamp": "", "deletionGracePeriodSeconds": 600}),
            ),
            pod("db-0", "w1", json!({"labels": db})),
            pod("db-1", "w2", json!({"labels": db})),
            pod("web", "w1", json!({})),
            pod(
                "agent",
                "w1",
                json!({"labels": db, "ownerReferences": [{"kind": "DaemonSet", "controller": true}]}),
            ),
            pod("job", "w1", json!({"deletionTimestamp": "", "finalizers": ["example.com/logs"]})),
        ];
        let budget = json!({"metadata": {"name": "db", "namespace": "shop"},
            "spec": {"selector": {"matchLabels": db}}, "status": {"disruptionsAllowed": 0}});
        let expected = [
            "disruption budget db holds shop/db-0",
            "finalizer example.com/logs holds shop/job",
            "up to 600 s to stop shop/slow",
        ];
        assert_eq!(holdouts(&pods, &[object(budget)], "w1"), expected);
    }

    #[test]
    fn pods_need_a_second_node_to_go_to() {
        use Cordon::{Open, Operators, Ours};
        for (cordons, drained, expected) in [
            (&[Open][..], "node-cp1", Some("single-node")),
            (&[Operators], "node-cp1", Some("nowhere-to-go")),
            (&[Open, Open, Operators], "node-cp1", None),
            (&[Open, Operators, Operators], "node-cp1", Some("nowhere-to-go")),
            (&[Open, Operators, Operators], "node-w1", None),
            (&[Open, Operators, Ours], "node-cp1", None),
            (&[Operators, Operators], "node-cp1", Some("nowhere-to-go")),
        ] {
            let nodes = Site::at("1.33.4").cluster.nodes.into_iter().zip(cordons);
            let nodes: Vec<_> =
                nodes.map(|(node, &cordon)| ClusterNode { cordon, ..node }).collect();
            assert_eq!(
                destination_finding(&nodes, &[drained]).map(|finding| finding.id.name()),
                expected,
                "{cordons:?}"
            );
        }
    }

    #[test]
    fn dns_moves_ahead_only_from_its_last_node() {
        for (placed, moves) in [
            (&[("w1", "True"), ("w1", "True")][..], Some("w1")),
            (&[("w1", "True"), ("w2", "True")], None),
            (&[("w1", "True"), ("w1", "True"), ("w2", "False")], Some("w1")),
            (&[("w1", "True")], None),
            (&[("w1", "True"), ("in-batch", "True")], Some("in-batch")),
        ] {
            let pod = |(node, ready): &(&str, &str)| {
                object(
                    json!({"spec": {"nodeName": node}, "status": {"conditions": [{"type": "Ready", "status": ready}]}}),
                )
            };
            let pods: Vec<Pod> = placed.iter().map(pod).collect();
            assert_eq!(
                dns_pod_to_move(
                    &Workload::default(),
                    &pods,
                    &["w1", "in-batch"].map(String::from),
                    "w1"
                )
                .map(|pod| pod.spec.node_name.as_str()),
                moves,
                "{placed:?}"
            );
        }
    }

    #[test]
    fn only_pods_that_a_drain_evicts_count() {
        let scratch = json!([{"emptyDir": {}}]);
        let owned = |kind, controller| json!({"ownerReferences": [{"kind": kind, "controller": controller}]});
        for (node, metadata, volumes, expected) in [
            ("w1", owned("ReplicaSet", true), json!([{"configMap": {}}]), &[][..]),
            ("w1", owned("ReplicaSet", true), scratch.clone(), &["empty-dir-data"]),
            ("w1", owned("ConfigMap", false), json!([]), &["bare-pods"]),
            ("w1", json!({}), scratch.clone(), &["bare-pods", "empty-dir-data"]),
            ("w2", json!({}), scratch.clone(), &[]),
            ("w1", owned("DaemonSet", true), scratch.clone(), &[]),
            (
                "w1",
                json!({"annotations": {"kubernetes.io/config.mirror": "1"}}),
                scratch.clone(),
                &[],
            ),
        ] {
            let pod = json!({"metadata": metadata, "spec": {"nodeName": node, "volumes": volumes}});
            assert_eq!(
                names(&findings(&[object(pod.clone())], &[], &["w1"], Consent::default())),
                expected,
                "{pod}"
            );
        }
    }

    #[test]
    fn a_waiver_for_one_budget_leaves_the_others_blocking() {
        let owners = json!([{"kind": "ReplicaSet", "controller": true}]);
        let pods = [object(json!({"metadata": {"namespace": "a", "ownerReferences": owners}}))];
        let budgets = ["x", "y"].map(|name| {
            object(json!({"metadata": {"namespace": "a", "name": name}, "spec": {"selector": {}}}))
        });
        let waive = ["disruption-budget:a/x".to_owned()];
        let found = findings(&pods, &budgets, &[""], Consent { waive: &waive, repair: &[] });
        assert_eq!(verdicts(&found), "Waived disruption-budget, Warning disruption-budget");
        assert!(found[0].to_string().contains("eviction: a/y."), "{}", found[0]);
    }

    #[test]
    fn a_tainted_node_is_no_destination_for_ordinary_pods() {
        let mut nodes = Site::at("1.33.4").cluster.nodes;
        nodes.iter_mut().for_each(|node| node.tainted = node.control_plane);
        let found = |node| destination_finding(&nodes, &[node]).map(|finding| finding.id.name());
        assert_eq!([found("node-w1"), found("node-cp1")], [Some("only-worker"), None]);
    }

    #[test]
    fn only_the_nodes_own_daemon_pods_are_waited_for() {
        let pod = |kind, node, ready| {
            let owners =
                json!([{"kind": kind, "name": format!("{node}-{ready}"), "controller": true}]);
            object(
                json!({"metadata": {"namespace": "n", "ownerReferences": owners}, "spec": {"nodeName": node},
                "status": {"conditions": [{"type": "Ready", "status": ready}]}}),
            )
        };
        let pods = [
            pod("DaemonSet", "w1", "False"),
            pod("DaemonSet", "w1", "True"),
            pod("DaemonSet", "w2", "False"),
            pod("Job", "w1", "False"),
        ];
        assert_eq!(troubled_daemon_sets(&pods, "w1"), [("n/w1-False".to_owned(), "not ready")]);
    }

    #[test]
    fn a_selector_stays_one_parameter() {
        assert_eq!(selected("/p?a=b", Some("app!=x&y")), "/p?a=b&labelSelector=app%21%3Dx%26y");
        assert_eq!(selected("/p", None), "/p");
    }
}
