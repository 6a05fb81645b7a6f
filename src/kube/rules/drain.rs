//! What draining nodes would destroy, or be held up by.

use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};

use super::{Consent, Finding, FindingId, Weight, some_of};
use crate::kube::api::objects::{Budget, Pod, Workload};
use crate::kube::observe::{Cordon, Member};

pub const UNFINISHED_PODS: &str =
    "/api/v1/pods?fieldSelector=status.phase!%3DSucceeded,status.phase!%3DFailed";

fn controller(pod: &Pod) -> Option<&str> {
    pod.controller().map(|owner| owner.kind.as_str())
}

/// The path of those among `pods` that a drain with this label selector would look at.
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

fn is_evicted(pod: &Pod, nodes: &[&str]) -> bool {
    nodes.contains(&pod.spec.node_name.as_str())
        && pod.mirrored_hash().is_none()
        && controller(pod) != Some("DaemonSet")
}

/// Whether some other node can take this one's pods.
pub fn has_refuge(members: &[Member], node: &str) -> bool {
    members.iter().any(|other| other.name != node && other.ready && other.cordon == Cordon::Open)
}

pub fn refuge_finding(members: &[Member], nodes: &[&str]) -> Option<Finding> {
    // A node that we cordoned is about to be mended, and has no pods left to lose.
    let will_take_pods = |member: &&Member| {
        member.cordon == Cordon::Ours || (member.ready && member.cordon == Cordon::Open)
    };
    let closed =
        some_of(members.iter().filter(|member| !will_take_pods(member)).map(|member| &member.name));
    let (evidence, consequence) =
        match (&members.iter().filter(will_take_pods).collect::<Vec<_>>()[..], closed) {
            ([_], None) => {
                let finding = Finding::new(
                    FindingId::SingleNode,
                    "The cluster has one node",
                    "Plan for a short outage",
                );
                return Some(
                    finding
                        .so("It is upgraded in place, without a drain, and its pods may restart"),
                );
            }
            ([], Some(closed)) => (
                format!("Every node is cordoned or not Ready: {closed}"),
                "No new DNS pod could start, and kubeadm would print SUCCESS all the same",
            ),
            ([only], Some(closed)) if nodes.contains(&only.name.as_str()) => (
                format!("Only {} takes pods; cordoned or not Ready: {closed}", only.name),
                "DNS and all else would stop while it is drained",
            ),
            (open, _) => return only_worker_finding(open, nodes),
        };
    Some(Finding::new(FindingId::NowhereToGo, evidence, "Uncordon another node").so(consequence))
}

/// DNS tolerates a control plane's taint, but most pods do not.
fn only_worker_finding(open: &[&Member], nodes: &[&str]) -> Option<Finding> {
    let untainted: Vec<_> = open.iter().filter(|member| !member.tainted).collect();
    let [only] = untainted[..] else { return None };
    nodes.contains(&only.name.as_str()).then(|| {
        let evidence = format!("Only {} takes pods that tolerate no taint", only.name);
        Finding::new(FindingId::OnlyWorker, evidence, "Add a worker, or plan for a short outage")
            .so("They stop while it is drained")
    })
}

/// Of a DNS server whose ready pods are all on `leaving` nodes: one that can go ahead while another
/// serves. One on another node than `node` is chosen, since that drain may be taking it already.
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
    let evicted = |matters: fn(&Pod) -> bool| {
        let pods = pods.iter().filter(|pod| is_evicted(pod, nodes) && matters(pod));
        some_of(pods.map(|pod| pod.metadata.full_name()))
    };
    let bare = evicted(|pod| controller(pod).is_none()).map(|pods| {
        let evidence = format!("These pods have no controller: {pods}");
        Finding::new(FindingId::BarePods, evidence, "Delete them, or give them a controller")
            .so("A drain would delete them for good")
    });
    let scratch = evicted(|pod| pod.spec.volumes.iter().any(|volume| volume.empty_dir.is_some()));
    let scratch = scratch.map(|pods| {
        let evidence = format!("These pods have emptyDir volumes: {pods}");
        Finding::new(FindingId::EmptyDirData, evidence, "Save what is more than a cache")
            .so("A drain would delete that data")
    });
    let blocking = budgets.iter().filter(|budget| {
        let covers = |pod: &Pod| {
            pod.metadata.namespace == budget.metadata.namespace
                && budget
                    .spec
                    .selector
                    .as_ref()
                    .is_some_and(|selector| selector.selects(&pod.metadata))
        };
        budget.status.disruptions_allowed <= 0
            && pods.iter().any(|pod| is_evicted(pod, nodes) && covers(pod))
    });
    let budget_id = FindingId::DisruptionBudget;
    let (accepted, blocking): (Vec<_>, Vec<_>) = blocking
        .map(|budget| budget.metadata.full_name())
        .partition(|name| consent.waives_for(budget_id, name));
    let evidence = |budgets| format!("These disruption budgets allow no eviction: {budgets}");
    let blocked = some_of(blocking).map(|budgets| {
        let advice = format!(
            "Add replicas, or relax them. To accept one, add {budget_id}:NAMESPACE/NAME to kube_waive"
        );
        Finding::new(FindingId::DisruptionBudget, evidence(budgets), advice).so("A drain would wait, and then fail")
    });
    let accepted = some_of(accepted).map(|budgets| {
        Finding::new(
            FindingId::DisruptionBudget,
            evidence(budgets),
            "Nothing, as kube_waive accepts them",
        )
        .with_weight(Weight::Warning)
        .so("A drain waits for them, and never bypasses them")
    });
    [bare, scratch, blocked, accepted].into_iter().flatten().collect()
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
            let members = Site::at("1.33.4").cluster.members.into_iter().zip(cordons);
            let members: Vec<_> =
                members.map(|(member, &cordon)| Member { cordon, ..member }).collect();
            assert_eq!(
                refuge_finding(&members, &[drained]).map(|finding| finding.id.name()),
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
    fn a_tainted_node_is_no_refuge_for_ordinary_pods() {
        let mut members = Site::at("1.33.4").cluster.members;
        members.iter_mut().for_each(|member| member.tainted = member.control_plane);
        let found = |node| refuge_finding(&members, &[node]).map(|finding| finding.id.name());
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
