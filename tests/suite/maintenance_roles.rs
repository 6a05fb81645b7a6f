//! The order in which the playbooks of maintenance disrupt nodes, and where they stop.

use serde_json::json;

use crate::scripted_cluster::{Cluster, sample};

fn cluster(settings: &str) -> Cluster {
    let cluster = Cluster::of(&["c1", "c2", "w1", "w2"]);
    cluster.use_todays_roles();
    cluster.0.write("group_vars/all/more.yml", format!("kube_verify_traffic: false\n{settings}"));
    let turns = [["c1"], ["c2"], ["w1"], ["w2"]];
    let plan = json!({"report": [], "blockers": [], "pending": true, "turns": turns});
    cluster.answer("kube_maintenance_plan", &plan);
    cluster.answer("kube_verify", &json!({"summary": "fine"}));
    cluster
}

fn reconfigurable() -> Cluster {
    let cluster = cluster("kube_encrypt_secrets: true");
    cluster.answer("kube_cluster_settings", &json!({"changes": ["x"], "stored": {}}));
    cluster.answer("kube_control_plane_settings", &json!({"changes": ["x"]}));
    cluster.answer("kube_api_files", &json!({"files": {"encryption.yaml": "hunter2"}}));
    cluster
}

#[test]
fn secrets_are_rewritten_only_once_every_api_server_has_restarted_twice() {
    let cluster = reconfigurable();
    let ran = cluster.run("-f 1 -vvv reconfigure.yml");
    assert!(!ran.stderr.contains("hunter2") && !ran.succeeded().contains("hunter2"));
    let expected = "kube_encrypt_secrets c1, kube_wait_api c1, kube_wait_api c2, kube_wait_api c1, \
        kube_wait_api c2, kube_cluster_settings-cluster c1, kube_encrypt_secrets c1";
    let calls = cluster.calls("kube_wait_api kube_cluster_settings-cluster kube_encrypt_secrets");
    assert_eq!(calls, expected);
    assert_eq!(cluster.arguments("kube_control_plane_settings-c2")["encrypts"], true);
}

#[test]
fn a_setting_that_breaks_one_control_plane_reaches_nothing_else() {
    let cluster = reconfigurable();
    cluster.answer("kube_control_plane_settings-c1.once", &json!({"changes": ["x"]}));
    cluster.fail("kube_control_plane_settings-c1");
    cluster.run("-f 1 reconfigure.yml").refused(&["kube_control_plane_settings-c1 went wrong"]);
    // Those of c2, the workers and the ConfigMaps are the comparisons.
    assert_eq!(cluster.asked("kube_control_plane_settings"), "c1 c1 c2");
    assert_eq!(cluster.asked("kube_kubelet_settings"), "c1 c2 w1 w2");
    assert_eq!(cluster.asked("kube_cluster_settings-cluster"), "");
}

#[test]
fn patching_reboots_only_where_needed_and_stops_at_a_node_that_stays_away() {
    let cluster = cluster("");
    cluster.answer("kube_system_updates", &json!({"packages": ["a"], "reboot_reason": null}));
    for node in ["c2", "w1"] {
        let answer = json!({"packages": [], "reboot_reason": "a kernel"});
        cluster.answer(&format!("kube_system_updates-installed-{node}"), &answer);
    }
    cluster.answer("slurp", &json!({"content": "bmV3Cg=="}));
    cluster.fail("kube_wait_node-w1");
    cluster.run("-f 1 patch-nodes.yml").refused(&["w1 has stopped, and it stays cordoned"]);
    let expected = "kube_wait_etcd c1, kube_drain c1, kube_uncordon c1, \
        kube_wait_etcd c1, kube_drain c2, reboot c2, kube_uncordon c2, kube_drain w1, reboot w1";
    assert_eq!(cluster.calls("kube_wait_etcd kube_drain reboot kube_uncordon"), expected);
    assert_eq!(cluster.arguments("kube_wait_node-c2")["boot_id"], "new");
}

#[test]
fn an_upgrade_replaces_the_runtime_within_its_drain_and_only_when_asked() {
    for (arguments, expected) in [
        ("", "kube_drain c1, kube_uncordon c1"),
        (
            "-e kube_upgrade_runtime=true",
            "kube_runtime c1, kube_drain c1, kube_runtime c1, kube_uncordon c1, kube_runtime c1",
        ),
    ] {
        let cluster = cluster("");
        cluster.answer("kube_upgrade_plan", &sample("upgrade"));
        cluster.answer("kube_runtime.once", &json!({"due": ["runc"], "changes": ["runc"]}));
        let skipped = "--skip-tags binaries,images,backup,dns,addons,verify";
        cluster.run(&format!("-f 1 upgrade.yml --limit c1 {skipped} {arguments}")).succeeded();
        assert_eq!(cluster.calls("kube_runtime kube_drain kube_uncordon"), expected);
    }
}
