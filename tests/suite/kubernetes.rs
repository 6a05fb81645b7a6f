//! The embedded cluster playbooks, as far as they go without a cluster. `lab/test` does the rest.

use regex::Regex;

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

/// Runs upgrade.yml with each role that would touch a node replaced by one that only says so.
fn turns(arguments: &str) -> String {
    let hosts = "[kube_control_plane]\nc1\nc2\n[kube_node]\nw1\nw2\nw3\n[all:vars]\nansible_connection=local\n";
    let site = Site::with(&[("hosts", hosts)]);
    let plan = |version: &str| {
        serde_json::json!({"version": version, "unused_addons": [], "touched": ["c1"],
            "control_planes": ["c1", "c2"], "kubelets": ["c1", "c2"], "workers": [["w1", "w2"], ["w3"]]})
    };
    let run = serde_json::json!({"version": "b", "pending": false, "repairs": {}, "plans": [plan("a"), plan("b")]});
    let tasks = |role: &str, file: &str, text: &str| {
        site.write(&format!("roles/muster_{role}/tasks/{file}.yml"), text)
    };
    tasks("preflight", "main", &format!("- set_fact: {{kube_preflight: {run}}}"));
    tasks("judge", "main", "- set_fact: {kube_plan: '{{ kube_step }}'}");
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
    site.run("doc clock-skwe").refused(&["did you mean 'clock-skew'"]);
}
