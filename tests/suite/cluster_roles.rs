//! The real cluster playbooks and roles, over modules in `library/` that only say what was asked of
//! them and answer as they are told to. No task here reaches a real module that changes a system.

use serde_json::{Value as Json, json};

use crate::site::{Ran, Site};

/// It notes `MODULE NODE`, where a delegated task's node is the one in its arguments, and answers
/// from the most particular file in `answers/`.
const MODULE: &str = r#"#!/bin/sh
# WANT_JSON
cd "$SITE"
state=$(sed -n 's/.*"state": *"\([a-z_]*\)".*/-\1/p' "$1")
node=$(sed -n 's/.*"node": *"\([a-z0-9]*\)".*/\1/p' "$1")
echo "NAME$state ${node:=$NODE}" >>asked
cp "$1" "arguments-NAME$state-$node"
for answer in "NAME$state-$node" NAME; do [ ! -f "answers/$answer" ] || exec cat "answers/$answer"; done
echo '{"changed": true}'
"#;
const MODULES: &str = "kube_activate kube_diagnose kube_drain kube_examine kube_install_plan \
    kube_judge_newcomer kube_kubelet_flags kube_match_peer kube_node_info kube_node_layout kube_package \
    kube_uncordon kube_upgrade_plan kube_wait_api kube_wait_node kube_wait_turn kubeadm_join \
    kubeadm_join_ticket kubeadm_reset kubeadm_upgrade systemd_service wait_for";
const HOSTS: [&str; 4] = ["c1", "w1", "w2", "w3"];

struct Cluster(Site);

impl Cluster {
    /// One control plane and three workers, all to be upgraded: w1 and w2 in one batch.
    fn new() -> Self {
        let cluster = Self(Site::with(&[("group_vars/all/site.yml", "kube_version: 1.34.3\n")]));
        let mut inventory =
            "[all:vars]\nansible_connection=local\nansible_become=false\n".to_owned();
        for name in HOSTS {
            let group = if name == "c1" { "kube_control_plane" } else { "kube_node" };
            inventory += &format!(
                "[{group}]\n{name} ansible_sh_interpreter='/usr/bin/env NODE={name} sh'\n"
            );
            let host = json!({"name": name, "node_name": name, "control_plane": name == "c1", "programs": {},
                "membership": "joined", "address": "192.0.2.1", "runtime": null, "missing": [],
                "plane": {"api_trouble": null}});
            for module in ["kube_examine", "kube_node_info"] {
                cluster.answer(
                    &format!("{module}-{name}"),
                    &json!({"host": host, "needs_kubelet": true}),
                );
            }
        }
        cluster.0.write("hosts", inventory);
        for name in MODULES.split_whitespace() {
            cluster.0.write(&format!("library/{name}"), MODULE.replace("NAME", name));
        }
        let nothing = Json::from_iter(HOSTS.map(|name| (name, json!([]))));
        let step = json!({"version": "v1.34.3", "pending": true, "stage": nothing, "packages": nothing,
            "unused_addons": [], "touched": HOSTS, "control_planes": ["c1"], "kubelets": ["c1"],
            "workers": [["w1", "w2"], ["w3"]], "cordoned": [], "report": [], "blockers": [], "repairs": {}});
        let mut plan = step.clone();
        plan["plans"] = json!([step]);
        cluster.answer("kube_upgrade_plan", &plan);
        let joining = json!({"address": "192.0.2.1", "kubelet_settings": {}});
        let install = json!({"version": "v1.34.3", "founder": null, "newcomers": ["w1", "w2"], "stage": nothing,
            "bridge": false, "joining": joining, "configuration": {}, "unused_addons": []});
        cluster.answer("kube_install_plan", &install);
        cluster.answer("kubeadm_join_ticket", &json!({"id": "abcdef", "ticket": {}}));
        cluster
    }

    fn answer(&self, call: &str, answer: &Json) {
        self.0.write(&format!("answers/{call}"), answer.to_string());
    }

    fn fail(&self, call: &str) {
        self.answer(call, &json!({"failed": true, "msg": format!("{call} went wrong")}));
    }

    fn run(&self, arguments: &str) -> Ran {
        let mut command = self.0.command(&format!("run -i hosts {arguments}"));
        Ran::of(command.env("SITE", self.0.path("")).env("ANSIBLE_LIBRARY", self.0.path("library")))
    }

    fn upgrade(&self, arguments: &str) -> Ran {
        self.run(&format!(
            "upgrade.yml --skip-tags binaries,images,backup,dns,addons,verify {arguments}"
        ))
    }

    /// The nodes for which that module ran, sorted.
    fn asked(&self, module: &str) -> String {
        let asked = self.0.read("asked");
        let mut nodes: Vec<_> =
            asked.lines().filter_map(|line| line.strip_prefix(module)?.strip_prefix(' ')).collect();
        nodes.sort_unstable();
        nodes.join(" ")
    }

    fn arguments(&self, call: &str) -> Json {
        serde_json::from_str(&self.0.read(&format!("arguments-{call}"))).unwrap()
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
