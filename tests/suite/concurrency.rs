//! Many hosts that change one file through a delegate.

use std::process::Stdio;

use crate::site::Site;

const HOSTS: usize = 30;
const KEY: &str = "ssh-ed25519 {{ (inventory_hostname * 8) | b64encode }}";

/// Each task writes the host's name into a file of its own under `out`.
fn site(tasks: &[&str]) -> Site {
    let tasks: String = tasks.iter().map(|task| format!("  - {task}\n")).collect();
    let play = format!(
        "- hosts: all\n  gather_facts: false\n  vars: {{me: '{{{{ inventory_hostname }}}}', key: '{KEY}'}}\n  \
         tasks:\n  - delegate_to: localhost\n    block:\n{}",
        tasks.lines().map(|line| format!("  {line}\n")).collect::<String>()
    );
    let hosts =
        format!("[one]\nnode[01:{:02}]\n[two]\nnode[{}:{HOSTS}]\n", HOSTS / 2, HOSTS / 2 + 1);
    Site::with(&[("play.yml", &play), ("hosts", &hosts), ("out/replace", "end\n")])
}

#[track_caller]
fn assert_has_every_host(site: &Site, file: &str) {
    let text = site.read(file);
    let lost: Vec<_> = (1..=HOSTS).filter(|it| !text.contains(&format!("node{it:02}"))).collect();
    assert!(lost.is_empty(), "{file} lost {lost:?}:\n{text}");
}

#[test]
fn every_editing_module_keeps_every_edit() {
    let site = site(&[
        "lineinfile: {path: out/new/folder/line, line: '{{ me }}', create: true}",
        "blockinfile: {path: out/block, block: x, marker: '{mark} {{ me }}', create: true}",
        "replace: {path: out/replace, regexp: end, replace: '{{ me }} end'}",
        "ini_file: {path: out/ini, section: hosts, option: '{{ me }}', value: x}",
        "known_hosts: {path: out/known, name: '{{ me }}', key: '{{ me }} {{ lookup(\"file\", \"id.pub\") }}'}",
        "authorized_key: {user: '{{ lookup(\"pipe\", \"id -un\") }}', path: out/keys, manage_dir: false, key: '{{ key }} {{ me }}'}",
        "cron: {cron_file: '{{ playbook_dir }}/out/cron', user: root, name: '{{ me }}', job: 'true'}",
        "sysctl: {sysctl_file: out/sysctl, name: 'a.{{ me }}', value: 1, reload: false}",
        "mount: {fstab: out/fstab, path: '/{{ me }}', src: none, fstype: tmpfs, state: present}",
        "yum_repository: {reposdir: out, file: all, name: '{{ me }}', description: x, baseurl: 'file:///'}",
    ]);
    site.write("id.pub", include_str!("../samples/bundle/signer.pub"));
    site.run("run play.yml -i hosts").succeeded();
    for file in "new/folder/line block replace ini known keys cron sysctl fstab all.repo".split(' ')
    {
        assert_has_every_host(&site, &format!("out/{file}"));
    }
}

#[test]
fn edits_are_kept_across_runs_processes_and_links() {
    let site = site(&[
        // With a time limit, each job has a process of its own.
        "{lineinfile: {path: out/file, line: '{{ me }}'}, timeout: 600, when: me < 'node08'}",
        "{lineinfile: {path: out/link, line: '{{ me }}', validate: 'true %s'}, when: me >= 'node08'}",
    ]);
    site.write("out/file", "");
    std::os::unix::fs::symlink("file", site.path("out/link")).unwrap();
    let runs = ["one", "two"].map(|group| {
        let mut run = site.command(&format!("run play.yml -i hosts -l {group}"));
        run.stdout(Stdio::null()).spawn().unwrap()
    });
    assert_eq!(runs.map(|mut run| run.wait().unwrap().code()), [Some(0); 2]);
    assert_has_every_host(&site, "out/file");
}

#[test]
fn the_same_edit_from_every_host_is_one_change() {
    let site = site(&["lineinfile: {path: out/replace, line: once}"]);
    let said = site.run("run play.yml -i hosts").succeeded();
    assert_eq!(
        (said.matches("changed: [").count(), &*site.read("out/replace")),
        (1, "end\nonce\n")
    );
}
