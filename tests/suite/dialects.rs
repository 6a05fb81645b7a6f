//! Choosing the release of ansible-core to follow.

use crate::site::{Ran, Site};

const SHOW: &str = "exec localhost -m debug -a 'msg=\"minor: {{ ansible_version.minor }}\"'";

#[test]
fn a_flag_beats_the_environment_which_beats_the_projects_file() {
    let site = Site::with(&[]);
    assert!(site.run(SHOW).succeeded().contains(": 18"));
    site.write("ansible.cfg", "[muster]\ndialect = 2.20\n");
    assert!(site.run(SHOW).succeeded().contains(": 20"));
    assert!(site.link("ansible", "--version").succeeded().contains("[core 2.20."));
    for (flag, minor) in [("", ": 21"), ("--dialect 2.22", ": 22")] {
        let ran = Ran::of(site.command(&format!("{SHOW} {flag}")).env("MUSTER_DIALECT", "2.21"));
        assert!(ran.succeeded().contains(minor));
    }
    site.write("ansible.cfg", "[muster]\ndialect = 2.2\n");
    site.run(SHOW).refused(&["ansible.cfg:2", "one of 2.18, 2.19, 2.20, 2.21, 2.22"]);
}

#[test]
fn a_newer_keyword_names_the_dialect_that_has_it() {
    for (play, dialect) in [
        ("{hosts: localhost, validate_argspec: false}", "2.20"),
        ("{hosts: localhost, tasks: [{ping: , register: {pong: _task.result.ping}}]}", "2.21"),
        ("{hosts: localhost, tasks: [{include_role: {name: r, rescuable: false}}]}", "2.21"),
    ] {
        let site = Site::with(&[("site.yml", &format!("- {play}"))]);
        site.run("run site.yml --syntax-check").refused(&[&format!("--dialect {dialect}")]);
        site.run(&format!("run site.yml --syntax-check --dialect {dialect}")).succeeded();
    }
}
