//! The embedded cluster playbooks, as far as they go without a cluster. `lab/test` does the rest.

use std::fs;
use std::path::Path;

use regex::Regex;

use crate::site::Site;

const PLAYBOOKS: [&str; 2] = ["install.yml", "upgrade.yml"];

fn source(path: impl AsRef<Path>) -> String {
    fs::read_to_string(Path::new(env!("CARGO_MANIFEST_DIR")).join(path)).unwrap()
}

/// The first group of each match that the manual does not have in backticks.
fn undocumented(pattern: &str, text: &str) -> Vec<String> {
    let manual = source("docs/upgrading.md");
    let pattern = Regex::new(pattern).unwrap();
    let mut names: Vec<_> = pattern.captures_iter(text).map(|found| found[1].to_owned()).collect();
    assert!(names.len() > 20, "{pattern} finds only {names:?}");
    names.retain(|name| !manual.contains(&format!("`{name}`")));
    names
}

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
fn every_api_server_comes_before_any_drain_and_images_can_be_skipped() {
    let site = Site::with(&[("hosts", "[kube_control_plane]\ncp\n[kube_node]\nworker\n")]);
    let tasks = site.run("run upgrade.yml -i hosts --list-tasks").succeeded();
    let order =
        ["Pull the images", "Run kubeadm upgrade", "Drain the", "kubelet into use", "Uncordon"];
    assert!(order.map(|task| tasks.find(task).unwrap()).is_sorted(), "{tasks}");
    let tasks = site.run("run upgrade.yml -i hosts --list-tasks --skip-tags images").succeeded();
    assert!(!tasks.contains(order[0]) && tasks.contains(order[1]), "{tasks}");
}

#[test]
fn the_manual_has_every_finding() {
    let files =
        ["rules/dns", "rules/drain", "rules/install", "rules/upgrade", "steps/install_plan"];
    let code = files.map(|file| source(format!("src/module/kube/{file}.rs")));
    let code = code.each_ref().map(|code| code.split("#[cfg(test)]").next().unwrap()).concat();
    // A finding's name is followed by its evidence, or is a constant.
    let name = r#""([a-z]+(?:-[a-z]+)*)"(?:,\s+(?:evidence|format!|"[A-Z])|;\npub const)"#;
    assert_eq!(undocumented(name, &code), [""; 0]);
}
