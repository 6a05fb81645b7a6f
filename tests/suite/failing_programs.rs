//! A program's failure is never taken for an empty answer. Scripts stand in for the programs, since
//! the real ones fail so only on a damaged system; the lab's cases have real crontab and alternatives.

use std::process::Command;

use crate::site::{Ran, Site};

/// Runs the task with `program` on its `PATH`, as a script with this body.
fn with_program(program: &str, body: &str, task: &str) -> Ran {
    let site = Site::with(&[("repository/.git/config", ""), ("out/kept", "")]);
    site.write(&format!("bin/{program}"), format!("#!/bin/sh\n{body}"));
    Ran::of(Command::new("tar").args(["cf", "out.tar", "out"]).current_dir(site.path("")))
        .succeeded();
    let environment = "{PATH: '{{ playbook_dir }}/bin:/usr/bin:/bin'}";
    let play = format!("{{hosts: localhost, gather_facts: false, environment: {environment}");
    site.write("play.yml", format!("- {play}, tasks: [{task}]}}"));
    site.run("run play.yml")
}

#[test]
fn a_module_that_cannot_look_fails() {
    let rpm = "[ $1 = --version ] && echo RPM version 4.20.1 || echo error: damaged >&2";
    for (program, body, task) in [
        ("rpm", rpm, "rpm_key: {key: 0123456789ABCDEF, state: absent}"),
        (
            "dpkg-query",
            "echo damaged >&2; exit 2",
            "kube_package: {path: /bin/sh, version: 1.34.3, folders: '{{ playbook_dir }}', state: staged}",
        ),
        ("crontab", "echo damaged >&2; exit 1", "cron: {name: a, state: absent}"),
        (
            "iptables",
            "echo Failed to initialize nft: damaged >&2; exit 1",
            "iptables: {chain: A, jump: B, state: absent}",
        ),
        (
            "git",
            "echo damaged >&2; exit 128",
            "git: {repo: a, dest: '{{ playbook_dir }}/repository', update: false}",
        ),
        (
            "update-alternatives",
            "echo damaged >&2; exit 2",
            "community.general.alternatives: {name: a, path: /a, state: absent}",
        ),
    ] {
        with_program(program, body, task).refused(&["damaged", "failed=1"]);
    }
}

#[test]
fn facts_that_a_program_did_not_give_are_warned_of() {
    for (program, task) in [
        ("rc-status", "service_facts: "),
        ("ohai", "setup: {gather_subset: ['!all', '!min', ohai]}"),
    ] {
        let ran = with_program(program, "echo damaged >&2; exit 1", task);
        assert!(ran.stderr.contains("damaged"), "{}{}", ran.stdout, ran.stderr);
    }
}

#[test]
fn an_archive_that_tar_cannot_compare_is_unpacked() {
    let tar = "[ $1 != --diff ] || exit 2; exec tar \"$@\"";
    let task = "unarchive: {src: '{{ playbook_dir }}/out.tar', dest: '{{ playbook_dir }}', remote_src: true}";
    assert!(with_program("gtar", tar, task).succeeded().contains("changed=1"));
}
