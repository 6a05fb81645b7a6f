//! `muster init`, and what a site can change without a cluster to see it on.

use crate::site::Site;

fn site(tasks: &str) -> Site {
    let site = Site::with(&[]);
    std::fs::remove_file(site.path("ansible.cfg")).unwrap();
    site.run("init .").succeeded();
    let play = "- hosts: cp1\n  connection: local\n  gather_facts: false\n  vars: {kube_self: {host: {address: a}}}";
    site.write("elsewhere/play.yml", format!("{play}\n  roles: [muster_defaults, {tasks}]"));
    site
}

#[test]
fn a_new_site_works_with_the_binary_alone_and_is_never_overwritten() {
    let site = site("muster_settings");
    for playbook in
        ["install.yml", "upgrade.yml", "remove-node.yml", "renew-certs.yml", "reset.yml"]
    {
        site.run(&format!("run {playbook} --syntax-check")).succeeded();
    }
    site.run("run elsewhere/play.yml").succeeded();
    site.write("inventory/hosts.yml", "all: {hosts: {mine: }}");
    std::fs::remove_file(site.path("ansible.cfg")).unwrap();
    site.run("init .").refused(&["exists, so nothing was written"]);
    assert!(
        site.read("inventory/hosts.yml").contains("mine") && !site.path("ansible.cfg").exists()
    );
}

#[test]
fn a_copied_role_replaces_the_embedded_one() {
    let site = site("");
    site.run("init . --role muster_oss").refused(&["did you mean 'muster_os'"]);
    site.run("init . --role muster_os").succeeded();
    let tasks = site.read("roles/muster_os/tasks/main.yml");
    site.write("roles/muster_os/tasks/main.yml", tasks + "- {name: Our own step, ping: }\n");
    assert!(
        site.run("run install.yml --list-tasks").succeeded().contains("muster_os : Our own step")
    );
}

#[test]
fn hooks_are_found_in_the_site_and_run_in_order_at_their_point() {
    let site = site(
        "{role: muster_hooks, kube_hook: before_drain}, {role: muster_hooks, kube_hook: after_run}",
    );
    site.write("hooks/say.yml", "- debug: {msg: 'tasks at {{ kube_hook }}'}");
    let hooks = "{before_drain: [{role: site_notify}, {tasks: hooks/say.yml}], after_drain: [{tasks: hooks/say.yml}]}";
    let said =
        site.run(&format!("run elsewhere/play.yml -e '{{kube_hooks: {hooks}}}'")).succeeded();
    let messages =
        Vec::from_iter(said.lines().filter_map(|line| line.trim().strip_prefix("\"msg\": ")));
    assert_eq!(messages, ["\"before_drain on cp1\"", "\"tasks at before_drain\""]);
}

#[test]
fn a_mistyped_setting_is_named() {
    let site = site("muster_settings");
    for (setting, phrase) in [
        ("kube_programs_from: source", "must be one of: auto, files"),
        ("kube_wait_seconds: soon", "kube_wait_seconds"),
        ("kube_hooks: {before_drian: []}", "before_drian"),
        ("kube_hooks: {after_run: [{tasks: nowhere.yml}]}", "nowhere.yml"),
        ("kube_hooks: {after_run: [{role: nobody}]}", "nobody"),
        ("kube_addons: [{name: a, chart: b, vaules: {}}]", "vaules"),
        ("kubeadm_patches: [{target: apiserver, patch: {}}]", "kube-apiserver"),
    ] {
        site.run(&format!("run elsewhere/play.yml -e '{{{setting}}}'")).refused(&[phrase]);
    }
}
