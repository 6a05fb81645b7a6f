//! The embedded cluster playbooks, as far as they go without a cluster. `lab/test` does the rest.

use regex::Regex;

use crate::scripted_cluster::{alter, sample};
use crate::site::Site;

const PLAYBOOKS: [&str; 3] = ["install.yml", "upgrade.yml", "rollback.yml"];

#[test]
fn the_binary_alone_loads_them_with_the_sample_inventory() {
    let inventory = concat!(env!("CARGO_MANIFEST_DIR"), "/inventory");
    for playbook in PLAYBOOKS {
        let arguments = format!("run {playbook} -i '{inventory}' --list-tasks");
        let tasks = Site::with(&[]).run(&arguments).succeeded();
        assert!(tasks.contains("muster_verify : Check nodes"), "{tasks}");
    }
}

#[test]
fn the_list_of_an_upgrades_tasks_has_every_step_in_order() {
    let inventory = concat!(env!("CARGO_MANIFEST_DIR"), "/inventory");
    let list = |more: &str| {
        let arguments = format!("run upgrade.yml -i '{inventory}' --list-tasks {more}");
        Site::with(&[]).run(&arguments).succeeded()
    };
    let listed = list("");
    let mut rest = listed.as_str();
    for step in [
        "Judge the upgrade",
        "Push the files",
        "Pull the images",
        "a verified snapshot of etcd",
        "Upgrade the control planes, one at a time",
        "Run kubeadm upgrade",
        "Upgrade their kubelets",
        "Drain the node",
        "Uncordon the node",
        "Upgrade the workers",
        "Run kubeadm upgrade",
        "Drain the node",
        "Restart the kubelet",
        "Uncordon the node",
        "Install or upgrade each add-on",
        "Check nodes, control planes and add-ons",
    ] {
        rest = rest.split_once(step).unwrap_or_else(|| panic!("no {step:?} in: {rest}")).1;
    }
    let chosen = list("--tags kubeadm");
    assert!(chosen.contains("Run kubeadm upgrade") && !chosen.contains("Drain the node"));
}

/// Runs upgrade.yml with each role that would touch a node replaced by one that only says so.
fn turns(arguments: &str) -> String {
    let hosts = "[kube_control_plane]\nc1\nc2\n[kube_node]\nw1\nw2\nw3\n[all:vars]\nansible_connection=local\n";
    let site = Site::with(&[("hosts", hosts)]);
    let mut run = sample("upgrade-two-steps");
    for (step, version) in ["a", "b"].into_iter().enumerate() {
        alter(&mut run, &format!("/plans/{step}/version"), version.into());
        alter(&mut run, &format!("/plans/{step}/touched"), serde_json::json!(["c1"]));
    }
    alter(&mut run, "/version", "b".into());
    let tasks = |role: &str, file: &str, text: &str| {
        site.write(&format!("roles/muster_{role}/tasks/{file}.yml"), text)
    };
    tasks("preflight", "main", &format!("- set_fact: {{kube_preflight: {run}}}"));
    tasks("judge", "main", "- set_fact: {kube_plan: '{{ kube_step }}'}");
    tasks("bundle_check", "main", "[]");
    for (role, file) in [("examine", "main"), ("dns", "main"), ("dns", "guard"), ("verify", "main")]
    {
        tasks(role, file, "[]");
    }
    for (role, word) in [
        ("stage", "stage"),
        ("backup", "save"),
        ("kubeadm_upgrade", "kubeadm"),
        ("kubelet_upgrade", "kubelet"),
    ] {
        let mark = format!("{word}-{{{{ kube_step.version }}}}-{{{{ inventory_hostname }}}}");
        let only = if word == "stage" { "inventory_hostname == 'c1'" } else { "true" };
        tasks(
            role,
            "main",
            &format!(
                "- debug: {{msg: '@{mark}'}}\n  when: {only}\n  failed_when: fault | default('') == '{word}-' ~ inventory_hostname"
            ),
        );
    }
    let output =
        site.command(&format!("run upgrade.yml -i hosts -f 1 {arguments}")).output().unwrap();
    let marks = Regex::new(r"@([\w-]+)").unwrap();
    let said = String::from_utf8_lossy(&output.stdout);
    marks.captures_iter(&said).map(|found| found[1].to_owned()).collect::<Vec<_>>().join(" ")
}

#[test]
fn all_is_staged_first_and_each_version_ends_before_the_next() {
    let step = "save-V-c1 kubeadm-V-c1 kubeadm-V-c2 kubelet-V-c1 kubelet-V-c2 \
                kubeadm-V-w1 kubeadm-V-w2 kubelet-V-w1 kubelet-V-w2 kubeadm-V-w3 kubelet-V-w3";
    assert_eq!(
        turns(""),
        format!("stage-a-c1 stage-b-c1 {} {}", step.replace('V', "a"), step.replace('V', "b"))
    );
    assert_eq!(turns("--check"), "stage-a-c1 stage-b-c1");
}

#[test]
fn no_turn_follows_a_failure() {
    for (fault, last) in
        [("save-c1", "save-a-c1"), ("kubeadm-c1", "kubeadm-a-c1"), ("kubelet-w2", "kubelet-a-w2")]
    {
        let turns = turns(&format!("-e fault={fault}"));
        assert!(turns.ends_with(last), "{turns}");
    }
}

#[test]
fn doc_explains_a_finding() {
    let site = Site::with(&[]);
    let explain = |name: &str| {
        let text = site.run(&format!("doc {name}")).succeeded();
        Vec::from_iter(text.split_whitespace()).join(" ")
    };
    let repair = explain("etcd-tls-mismatch");
    for phrase in ["speaks TLS", "unless `kube_repair` lists", "It never turns TLS off"] {
        assert!(repair.contains(phrase), "{repair}");
    }
    let two_weights = explain("etcd-member-down");
    for phrase in ["does not answer a read", "firm blocker: ", "risk: "] {
        assert!(two_weights.contains(phrase), "{two_weights}");
    }
    let command = "\n      openssl x509 -in ca.crt -signkey ca.key -days 3650 -out ca.new && mv ca.new ca.crt\n";
    assert!(site.run("doc authority-expired").succeeded().contains(command));
    assert!(explain("findings").contains(" clock-skew The node's clock differs "));
    site.run("doc clock-skwe").refused(&["did you mean 'clock-skew'"]);
}
