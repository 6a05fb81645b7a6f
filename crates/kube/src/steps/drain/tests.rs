use serde_json::Value as Json;

use super::*;
use crate::fake::{self, COREDNS, CP1, FakeCluster, PODS, Setup, W1, W2};

const CORDON: &str = r#"patch node/w1 {"spec":{"unschedulable":true}}"#;
const UNCORDON: &str = r#"patch node/w1 {"spec":{"unschedulable":null}}"#;
const DRAIN: &str = "drain --ignore-daemonsets --timeout=1s -- w1";
const DOUBLE: &str = r#"patch deployment/coredns {"metadata":{"annotations":{"muster/doubled-for-a-drain":"true"}},"spec":{"replicas":2}}"#;
const HALVE: &str = r#"patch deployment/coredns {"metadata":{"annotations":{"muster/doubled-for-a-drain":null}},"spec":{"replicas":1}}"#;
const CHEAPEN: &str = r#"patch pod/coredns-2 {"metadata":{"annotations":{"controller.kubernetes.io/pod-deletion-cost":"-1"}}}"#;

fn drain_w1(more: &Json) -> Drain {
    fake::step(json!({"node": "w1", "wait": 0}), more)
}

fn private_lock() -> Result<File> {
    Ok(tempfile::tempfile().unwrap())
}

/// Leaves one replica, on w1.
fn lone_dns(cluster: &FakeCluster) {
    cluster.remove(&format!("{PODS}/coredns-1"));
    cluster.scale_dns(1);
}

#[test]
fn the_only_node_is_not_drained() {
    let cluster = FakeCluster::healthy();
    assert_eq!(drain_w1(&json!({})).decide(&cluster.kubectl()).unwrap().steps.len(), 1);
    cluster.remove(CP1);
    cluster.remove(W2);
    assert_eq!(drain_w1(&json!({})).decide(&cluster.kubectl()).unwrap().steps.len(), 0);
    assert_eq!(cluster.sent(), [""; 0]);
}

#[test]
fn daemon_sets_that_were_broken_on_the_node_are_named() {
    for (node, expected) in [("w1", json!(["kube-system/agent"])), ("w2", json!([]))] {
        let cluster = FakeCluster::healthy();
        cluster.add_broken_daemon(node);
        let plan = drain_w1(&json!({})).decide(&cluster.kubectl()).unwrap();
        assert_eq!(fake::field(plan.report, "troubled_daemon_sets"), expected);
    }
}

#[test]
fn a_kubelet_may_not_get_ahead_of_an_api_server() {
    let cases: [(Json, &[&str]); 3] = [
        (json!({}), &[]),
        (json!({"version": "1.33.4"}), &[]),
        (json!({"version": "1.34.3"}), &["the new kubelet would be ahead of cp1"]),
    ];
    for (more, expected) in cases {
        let outcome = drain_w1(&more).await_api_servers(&FakeCluster::healthy().kubectl(), 0);
        assert_eq!(fake::problems(outcome), expected, "{more}");
    }
}

#[test]
fn dns_serves_from_elsewhere_before_the_pods_are_evicted() {
    let evict = "create coredns-1 in /api/v1/namespaces/kube-system/pods/coredns-1/eviction";
    let cases: [(&str, Setup, Json, &[&str]); 9] = [
        ("DNS serves from cp1 too", |_| {}, json!({}), &[CORDON, DRAIN]),
        ("it is cordoned already", |cluster| cluster.cordon(W1, "kubectl"), json!({}), &[DRAIN]),
        (
            "a lone replica is here",
            |cluster| {
                lone_dns(cluster);
                cluster.after(DOUBLE, |cluster| cluster.add_dns_pod("coredns-3", "w2"));
            },
            json!({}),
            &[CORDON, DOUBLE, CHEAPEN, HALVE, DRAIN],
        ),
        (
            "a lone replica is elsewhere",
            |cluster| {
                lone_dns(cluster);
                cluster.add_dns_pod("coredns-2", "w2");
            },
            json!({}),
            &[CORDON, DRAIN],
        ),
        (
            "an interrupted drain left it doubled",
            |cluster| cluster.put(COREDNS, json!({"metadata": {"annotations": {DOUBLED: "true"}}})),
            json!({}),
            &[CORDON, DOUBLE, CHEAPEN, HALVE, DRAIN],
        ),
        (
            "the other replica is on a node of the same batch",
            |cluster| {
                cluster.add_dns_pod("coredns-1", "w2");
                cluster.cordon(W2, "muster");
                cluster.after("create", |cluster| cluster.add_dns_pod("coredns-3", "cp1"));
            },
            json!({"wait": 600}),
            &[CORDON, evict, "drain"],
        ),
        ("the wait is waived", lone_dns, json!({"waive": ["nowhere-to-go"]}), &[CORDON, DRAIN]),
        (
            "no other node takes pods",
            |cluster| {
                lone_dns(cluster);
                cluster.cordon(CP1, "kubectl");
                cluster.put(W2, json!({"status": fake::readiness(false)}));
            },
            json!({}),
            &[CORDON, DRAIN],
        ),
        ("the selector spares DNS", lone_dns, json!({"pod_selector": "a=b"}), &[CORDON, "drain"]),
    ];
    for (case, setup, more, expected) in cases {
        let cluster = FakeCluster::with(setup);
        drain_w1(&more).drain(&cluster.kubectl(), private_lock).expect(case);
        let sent = cluster.sent();
        let is_as_expected = sent.len() == expected.len()
            && sent.iter().zip(expected).all(|(line, start)| line.starts_with(start));
        assert!(is_as_expected, "{case}: {sent:#?}");
    }
}

#[test]
fn a_failed_drain_leaves_the_node_as_it_was_or_says_so() {
    const BUDGET: &str = "Warning: ignoring DaemonSet-managed Pods\nbudget\nbudget";
    let no_dns = "waited 0 s for DNS to be served from another node:\n- no pod of coredns is ready \
                  elsewhere; to go on regardless, add nowhere-to-go to kube_waive";
    let cases: [(Setup, &[&str], String); 4] = [
        (
            |cluster| cluster.fail("drain", BUDGET),
            &[CORDON, DRAIN, UNCORDON],
            "budget\nIt is schedulable again".into(),
        ),
        (
            |cluster| {
                cluster.cordon(W1, "kubectl");
                cluster.fail("drain", BUDGET);
            },
            &[DRAIN],
            "budget\nIt was cordoned before, and still is".into(),
        ),
        (
            |cluster| {
                cluster.fail("drain", BUDGET);
                cluster.fail(UNCORDON, fake::UNAUTHORISED);
            },
            &[CORDON, DRAIN, UNCORDON],
            format!("budget\nIt is still cordoned: {}", fake::UNAUTHORISED),
        ),
        (
            lone_dns,
            &[CORDON, DOUBLE, HALVE, UNCORDON],
            format!("{no_dns}\nIt is schedulable again"),
        ),
    ];
    for (setup, sent, message) in cases {
        let cluster = FakeCluster::with(setup);
        let failure = drain_w1(&json!({})).drain(&cluster.kubectl(), private_lock).unwrap_err();
        assert_eq!(failure.message, format!("cannot drain w1:\n{message}"));
        assert_eq!(cluster.sent(), sent, "{message}");
    }
}

#[test]
fn an_eviction_is_repeated_after_a_transient_error_while_time_is_left() {
    for (complaint, wait, attempts) in
        [(fake::REFUSED, 600, 2), (fake::REFUSED, 0, 1), (fake::UNAUTHORISED, 600, 1)]
    {
        let cluster = FakeCluster::healthy();
        cluster.fail_once("drain", complaint);
        let outcome = drain_w1(&json!({"wait": wait})).evict(&cluster.kubectl());
        assert_eq!(
            (cluster.sent().len(), outcome.is_ok()),
            (attempts, attempts == 2),
            "{complaint}"
        );
    }
}

#[test]
fn data_is_destroyed_only_with_a_waiver() {
    for (more, flags) in [
        (json!({}), ""),
        (json!({"waive": ["bare-pods"]}), " --force"),
        (json!({"waive": ["empty-dir-data", "disruption-budget"]}), " --delete-emptydir-data"),
        (json!({"pod_selector": "a=b", "grace_period": 5}), " --pod-selector=a=b --grace-period=5"),
    ] {
        let expected = format!("drain --ignore-daemonsets --timeout=9s{flags} -- w1");
        assert_eq!(drain_w1(&more).drain_arguments(9).join(" "), expected);
    }
}
