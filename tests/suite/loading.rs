//! Mistakes in a playbook: one message with the place, before any task has run.

use crate::site::Site;

const HOSTS: (&str, &str) = ("hosts", "a ansible_connection=local\n");
const FIRST_PLAY: &str =
    "- hosts: a\n  gather_facts: false\n  tasks:\n    - file: {path: touched, state: touch}\n";

/// Runs a playbook whose second play, from line 5, is `play`.
#[track_caller]
fn refused(play: &str, files: &[(&str, &str)], status: i32, phrases: &[&str]) {
    let playbook = format!("{FIRST_PLAY}{play}");
    let site = Site::with(&[&[HOSTS, ("play.yml", &playbook)], files].concat());
    let ran = site.run("run play.yml -i hosts");
    assert_eq!((ran.status, ran.stderr.matches("ERROR!").count()), (status, 1), "{ran:?}");
    assert!(!site.path("touched").exists());
    ran.refused(phrases);
}

#[test]
fn a_syntax_error_shows_its_line() {
    refused(
        "- hosts: a\n  tasks:\n    - debug: msg: x\n",
        &[],
        4,
        &["play.yml:7:", "7 |     - debug: msg: x", "^"],
    );
}

#[test]
fn a_misspelt_name_gets_a_suggestion() {
    for (task, phrases) in [
        ("comand: id", ["play.yml:7:", "couldn't resolve module/action 'comand'", "'command'"]),
        (
            "{command: id, regster: x}",
            ["play.yml:7:", "'regster' is not a valid attribute for a task", "'register'"],
        ),
        (
            "{block: [], resque: []}",
            ["play.yml:7:", "'resque' is not a valid attribute for a block", "'rescue'"],
        ),
        ("meta: flush_handler", ["play.yml:7:", "invalid meta action", "'flush_handlers'"]),
        ("{debug: , loop: [1], loop_control: {lable: x}}", ["play.yml:7:", "'lable'", "'label'"]),
    ] {
        refused(&format!("- hosts: a\n  tasks:\n    - {task}\n"), &[], 4, &phrases);
    }
    refused(
        "- hosts: a\n  task: []\n",
        &[],
        4,
        &["play.yml:6:3", "attribute for a Play", "'tasks'"],
    );
}

#[test]
fn a_task_of_the_wrong_shape_is_named() {
    for (task, phrase) in [
        ("{command: id, shell: id}", "conflicting action statements: command, shell"),
        ("name: nothing", "no module/action detected"),
        ("just words", "a task must be a mapping, not text"),
        ("{command: id, register: a-b}", "Invalid variable name in 'register' specified: 'a-b'"),
        ("{import_tasks: x.yml, loop: [1]}", "use 'include_tasks' instead"),
        ("{include_tasks: x.yml, become: true}", "put it under 'apply'"),
        ("file: /etc/motd", "takes only name=value arguments"),
    ] {
        refused(&format!("- hosts: a\n  tasks:\n    - {task}\n"), &[], 4, &["play.yml:7:", phrase]);
    }
}

#[test]
fn a_missing_role_or_file_is_named() {
    let role = [("roles/kubelet/tasks/main.yml", "[]")];
    refused(
        "- hosts: a\n  roles: [kublet]\n",
        &role,
        1,
        &["play.yml:6:", "'kublet' was not found", "'kubelet'"],
    );
    refused("- hosts: a\n  tasks: [import_tasks: x.yml]\n", &[], 1, &["play.yml:6:", "x.yml"]);
    refused("- import_playbook: x.yml\n", &[], 1, &["play.yml:5:", "x.yml"]);
}

#[test]
fn a_fault_inside_a_role_or_host_vars_points_there() {
    let role = [("roles/r/tasks/main.yml", "- debug:\n- dbug:\n")];
    refused("- hosts: a\n  roles: [r]\n", &role, 4, &["roles/r/tasks/main.yml:2:"]);
    refused("", &[("host_vars/a.yml", "x: [\n")], 4, &["host_vars/a.yml:"]);
}

#[test]
fn what_imports_itself_is_refused() {
    let tasks = [("x.yml", "- import_tasks: x.yml\n")];
    refused(
        "- hosts: a\n  tasks: [import_tasks: x.yml]\n",
        &tasks,
        4,
        &["x.yml:1:", "nest more than"],
    );
    refused("- import_playbook: play.yml\n", &[], 4, &["nest more than"]);
    let roles = [
        ("roles/p/meta/main.yml", "dependencies: [q]"),
        ("roles/q/meta/main.yml", "dependencies: [p]"),
    ];
    refused("- hosts: a\n  roles: [p]\n", &roles, 1, &["depends on itself"]);
}

#[test]
fn an_include_without_end_is_refused() {
    let play = "- {hosts: a, gather_facts: false, tasks: [include_tasks: x.yml]}";
    let site = Site::with(&[HOSTS, ("play.yml", play), ("x.yml", "- include_tasks: x.yml")]);
    site.run("run play.yml -i hosts").refused(&["x.yml:1:", "nest more than 500"]);
}

#[test]
fn a_module_of_an_absent_collection_fails_only_if_it_is_reached() {
    let play = format!("{FIRST_PLAY}    - acme.cloud.thing: {{}}\n      when: reached | bool\n");
    let site = Site::with(&[HOSTS, ("play.yml", &play)]);
    let passed_by = site.run("run play.yml -i hosts -e reached=false");
    assert!(passed_by.stderr.contains("[WARNING]") && passed_by.stderr.contains("acme.cloud"));
    passed_by.succeeded();
    let reached = site.run("run play.yml -i hosts -e reached=true");
    assert!(reached.status == 2 && reached.stdout.contains("not installed"), "{reached:?}");
}

#[test]
fn a_line_that_may_hold_a_secret_is_not_quoted() {
    let site =
        Site::with(&[HOSTS, ("play.yml", "- hosts: a\n  vars:\n    db_password: hunter2: x\n")]);
    let ran = site.run("run play.yml -i hosts");
    assert!(!ran.stderr.contains("hunter2"), "{ran:?}");
    ran.refused(&["play.yml:3:"]);
}

#[test]
fn a_playbook_reads_the_same_however_it_was_saved() {
    let clean = "- hosts: a\n  gather_facts: false\n  tasks:\n    - name: Écrire 設定\n      copy:\n        dest: out é\n        content: |\n          один\n          two\n";
    for saved in
        [clean.replace('\n', "\r\n"), format!("\u{feff}{clean}"), format!("{clean}    - ping:")]
    {
        let site = Site::with(&[HOSTS, ("my play.yml", &saved)]);
        assert!(site.run("run 'my play.yml' -i hosts").succeeded().contains("TASK [Écrire 設定]"));
        assert_eq!(site.read("out é"), "один\ntwo\n");
    }
}

#[test]
fn an_embedded_playbook_is_announced_and_a_site_role_replaces_its_own() {
    let site = Site::with(&[HOSTS]);
    let listed = site.run("run upgrade.yml -i hosts --list-tasks");
    assert!(listed.stderr.contains("Using the embedded playbook upgrade.yml"));
    assert!(listed.succeeded().contains("muster_verify : "));

    site.write("roles/muster_verify/tasks/main.yml", "- {name: Our own check, debug: }");
    assert!(
        site.run("run upgrade.yml -i hosts --list-tasks")
            .succeeded()
            .contains("muster_verify : Our own check")
    );
    site.link("ansible-playbook", "upgrade.yml -i hosts").refused(&["could not be found"]);
}

#[test]
fn latin_1_passes_through_a_template_and_may_stand_in_comments() {
    let play = "- {hosts: web, gather_facts: false, tasks: [template: {src: t.j2, dest: ./out}]}";
    let site = Site::with(&[("play.yml", play)]);
    site.write("t.j2", b"# caf\xe9\nport={{ 1 }}\n");
    site.write("ansible.cfg", b"[defaults]\n# caf\xe9\ninventory = hosts\n");
    site.write("hosts", b"# caf\xe9\nweb ansible_connection=local\n");
    site.run("run play.yml").succeeded();
    assert_eq!(std::fs::read(site.path("out")).unwrap(), b"# caf\xe9\nport=1\n");

    site.write("hosts", b"\nweb city=k\xf6ln\n");
    let said = site.run("run play.yml").stderr;
    assert!(said.contains("hosts:2") && said.contains("not UTF-8"), "{said}");
}

#[test]
fn a_playbook_may_use_the_role_that_an_earlier_one_writes() {
    let site = Site::with(&[
        (
            "first.yml",
            "- {hosts: localhost, gather_facts: false, tasks: [{copy: {src: made, dest: roles/}}]}",
        ),
        ("files/made/tasks/main.yml", "- debug: {msg: from the new role}"),
        ("second.yml", "- {hosts: localhost, gather_facts: false, roles: [made]}"),
    ]);
    site.run("run first.yml second.yml --syntax-check").refused(&["the role 'made' was not found"]);
    assert!(site.run("run first.yml second.yml").succeeded().contains("from the new role"));
}
