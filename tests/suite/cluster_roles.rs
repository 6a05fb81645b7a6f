//! What the embedded cluster playbooks and roles ask of their modules, and do when one fails.

use serde_json::json;

use crate::scripted_cluster::{Cluster, alter, host, sample};
use crate::site::Ran;

impl Cluster {
    /// One control plane and three workers, all to be upgraded: w1 and w2 in one batch. For an
    /// installation, those two are new.
    fn new() -> Self {
        let cluster = Self::of(&["c1", "w1", "w2", "w3"]);
        cluster.answer("kube_upgrade_plan", &sample("upgrade-one-control-plane"));
        cluster.answer("kube_install_plan", &sample("install-two-workers"));
        cluster
    }

    fn upgrade(&self, arguments: &str) -> Ran {
        self.run(&format!(
            "upgrade.yml --skip-tags binaries,images,backup,dns,addons,verify {arguments}"
        ))
    }
}

/// The hosts that the recap counts a failure for.
fn blamed(ran: &Ran) -> String {
    let recap = ran.stdout.split("PLAY RECAP").last().unwrap().lines();
    let failed = recap.filter(|line| line.contains(" failed=") && !line.contains(" failed=0"));
    failed.filter_map(|line| line.split(' ').next()).collect::<Vec<_>>().join(" ")
}

#[test]
fn a_failure_in_a_batch_blames_that_node_and_finishes_the_other() {
    for (call, phrase) in [
        ("kube_wait_node-w1", "w1 is not known to work, so the node stays cordoned"),
        (
            "kube_wait_node-runs_daemon_sets-w1",
            "w1 is not known to work, so the node stays cordoned",
        ),
        ("systemd_service-restarted-w1", "w1 is not known to work, so the node stays cordoned"),
        ("kube_drain-w1", "kube_drain-w1 went wrong. Upgraded"),
    ] {
        let cluster = Cluster::new();
        cluster.fail(call);
        let ran = cluster.upgrade("");
        assert_eq!(blamed(&ran), "w1", "{}", ran.stdout);
        assert_eq!(cluster.asked("kube_uncordon"), "c1 w2");
        assert_eq!(cluster.asked("kubeadm_upgrade"), "c1 w1 w2");
        ran.refused(&[phrase, "Upgraded in this batch: w2. Not begun: w3."]);
    }
}

#[test]
fn nothing_is_drained_after_kubeadm_or_a_control_plane_has_failed() {
    for (call, node, drained) in [
        ("kubeadm_upgrade-w2", "w2", "c1"),
        ("kubeadm_upgrade-c1", "c1", ""),
        ("kube_wait_node-c1", "c1", "c1"),
    ] {
        let cluster = Cluster::new();
        cluster.fail(call);
        let ran = cluster.upgrade("");
        assert_eq!(
            (blamed(&ran), cluster.asked("kube_drain")),
            (node.into(), drained.into()),
            "{}",
            ran.stdout
        );
        ran.refused(&["run rollback.yml"]);
    }
}

#[test]
fn a_node_that_is_lost_in_its_turn_stops_the_run() {
    for (lost, uncordoned) in [("w1", "c1 w2"), ("w1,w2", "c1"), ("c1", ""), ("w3", "c1 w1 w2")] {
        let cluster = Cluster::new();
        let vanish = "- ping:\n  vars: {ansible_connection: ssh, ansible_host: 127.0.0.1, ansible_port: 1}\n  \
                      when: inventory_hostname in vanishing\n";
        cluster.0.write("vanish.yml", vanish);
        let ran = cluster.upgrade(&format!(
            r#"-e '{{vanishing: [{lost}], kube_hooks: {{after_drain: [{{tasks: vanish.yml}}]}}}}'"#
        ));
        assert_eq!(cluster.asked("kube_uncordon"), uncordoned, "{}", ran.stdout);
        assert_eq!(cluster.asked("kube_drain").contains("w3"), lost == "w3");
        ran.refused(&["became unreachable while being upgraded, and may be cordoned still"]);
    }
}

#[test]
fn a_drain_gets_the_sites_settings_and_the_wait_its_exceptions() {
    let cluster = Cluster::new();
    cluster
        .answer("kube_drain-w3", &json!({"changed": true, "troubled_daemon_sets": ["a/broken"]}));
    let settings = json!({"kube_drain_pod_selector": "app!=db", "kube_drain_grace_seconds": 0,
        "kube_drain_pause_seconds": 1,
        "kube_waive": ["bare-pods", "daemon-set:b/slow"]});
    cluster.upgrade(&format!("-e '{settings}'")).succeeded();
    assert_eq!(cluster.asked("wait_for"), "c1 w1 w2 w3");
    let drain = cluster.arguments("kube_drain-w3");
    assert_eq!((&drain["pod_selector"], &drain["grace_period"]), (&json!("app!=db"), &json!("0")));
    assert_eq!(cluster.arguments("kube_upgrade_plan-c1")["drain_pod_selector"], "app!=db");
    assert_eq!(
        cluster.arguments("kube_wait_node-runs_daemon_sets-w3")["except"],
        json!(["a/broken", "b/slow"])
    );
}

#[test]
fn a_failed_join_blames_that_node_and_revokes_the_ticket() {
    let cluster = Cluster::new();
    cluster.0.write("ansible.cfg", "[defaults]\nstrategy = free\n");
    cluster.fail("kubeadm_join-w2");
    let ran = cluster.run("install.yml --tags kubeadm");
    assert_eq!(blamed(&ran), "w2", "{}{}", ran.stdout, ran.stderr);
    assert_eq!(cluster.arguments("kubeadm_join_ticket-c1")["revoke"], "abcdef");
    assert!(!ran.stderr.contains("linear strategy"), "{}", ran.stderr);
    ran.refused(&["kubeadm_join-w2 went wrong"]);
}

#[test]
fn a_new_worker_follows_a_worker_and_none_changes_unless_all_can_join() {
    let cluster = Cluster::new();
    let layout = |name| json!({"layout": {"name": name, "own_kubelet_config": [format!("/{name}.yaml"), {}]}});
    cluster.answer("kube_node_layout-c1", &layout("c1"));
    cluster.answer("kube_node_layout-w3", &layout("w3"));
    cluster.fail("kube_judge_newcomer-w2");
    assert_eq!(blamed(&cluster.run("install.yml --tags kubeadm")), "w2");
    assert_eq!(cluster.asked("kube_match_peer-prepared"), "");

    cluster.answer("kube_judge_newcomer-w2", &json!({}));
    cluster.run("install.yml --tags kubeadm").succeeded();
    let flags = &cluster.arguments("kubeadm_join-w1")["configuration"]["nodeRegistration"]["kubeletExtraArgs"];
    assert_eq!(flags[0], json!({"name": "config", "value": "/w3.yaml"}));
}

#[test]
fn no_machine_is_reset_if_one_would_lose_an_etcd() {
    let cluster = Cluster::new();
    cluster.fail("kubeadm_reset-w2");
    cluster.run("reset.yml --check -e kube_reset=yes").refused(&["kubeadm_reset-w2 went wrong"]);
    assert_eq!(cluster.asked("kubeadm_reset"), "c1 w1 w2 w3");
}

#[test]
fn kubesprays_settings_are_read_and_those_for_its_own_use_stop_nothing() {
    let cluster = Cluster::new();
    let settings = "kube_version: 1.35.1\nkube_network_plugin: calico\nkube_disable_swap: '{{ only_in_kubespray }}'\n\
                    kubeadm_patches_dir: /etc/kubernetes/patches\nkubeadm_patches: [{target: etcd, patch: {}}]\n\
                    helm_download_url: '{{ files_repo }}/helm.tar.gz'\n";
    cluster.0.write("group_vars/k8s_cluster/k8s-cluster.yml", settings);
    cluster.run("preflight.yml").succeeded();
    assert_eq!(cluster.arguments("kube_upgrade_plan-c1")["version"], "1.35.1");
}

#[test]
fn a_control_plane_whose_api_answers_speaks_for_the_cluster_even_from_outside_the_run() {
    for limit in ["all", "c1,w1"] {
        let cluster = Cluster::of(&["c1", "c2", "w1"]);
        let mut silent = host("c1");
        alter(&mut silent, "/plane/api_trouble", "refused".into());
        cluster.describe(&silent);
        cluster.answer("kube_upgrade_plan", &sample("upgrade"));
        cluster.run(&format!("preflight.yml --limit {limit}")).succeeded();
        assert_eq!(cluster.asked("kube_upgrade_plan"), "c2");
    }
}

#[test]
fn the_last_control_plane_is_not_removed() {
    let cluster = Cluster::new();
    cluster.run("remove-node.yml -e kube_remove=c1,w1").refused(&["No control plane that stays"]);
    assert_eq!(cluster.asked("kube_drain") + &cluster.asked("kube_remove_nodes"), "");
}
