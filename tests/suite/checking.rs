//! `muster check` as a gate: its verdict against that of a run, and its baseline.

use crate::site::Site;

/// A site whose one play has these tasks, on the local hosts `a` and `b`.
fn site_with(tasks: &str) -> Site {
    let indented: String = tasks.lines().flat_map(|line| ["    ", line, "\n"]).collect();
    let play = "- hosts: all\n  gather_facts: false\n  vars: {app: {workers: 2}, wanted: true, nothing: []}";
    Site::with(&[
        ("site.yml", &format!("{play}\n  tasks:\n{indented}")),
        ("hosts", "a only_on_a=1\nb\n[all:vars]\nansible_connection=local\n"),
        ("templates/typo.j2", "{{ app.workres }}\n"),
        ("templates/fine.j2", "{{ app.workers }}\n"),
        ("vars/late.yml", "wanted: false\n"),
        ("tasks.yml", "- debug: {msg: '{{ app.workres }}'}\n"),
        ("action_plugins/merge_configs.py", ""),
        ("roles/strict/tasks/main.yml", "- debug:\n"),
        (
            "roles/strict/meta/argument_specs.yml",
            "argument_specs: {main: {options: {port: {required: true}}}}",
        ),
    ])
}

#[test]
fn what_stops_a_run_is_an_error() {
    for (tasks, phrase) in [
        ("- debug: {msg: '{{ app.workres }}'}", "has no attribute 'workres'"),
        ("- debug: {msg: '{{ only_on_a }}'}", "'only_on_a' is undefined"),
        ("- {debug: {msg: '{{ absent }}'}, when: wanted}", "nothing defines 'absent'"),
        ("- debug: {msg: '{{ later }}'}\n- set_fact: {later: 1}", "'later' is undefined"),
        ("- template: {src: typo.j2, dest: out}", "typo.j2:1"),
        ("- {include_tasks: tasks.yml, when: app.workers > 1}", "tasks.yml:1"),
        ("- include_tasks: '{{ app.workers }}.yml'", "Could not find or access"),
        (
            "- {debug: {msg: '{{ item.name }}'}, loop: [{name: x}, {nmae: y}]}",
            "no attribute 'name'",
        ),
        ("- {debug: , loop: '{{ app }}'}", "'loop' needs a list"),
        ("- file: {path: out, state: '{{ app.workers }}'}", "value of state must be one of"),
        ("- assert: {that: app.workers > 2}", "does not hold"),
        ("- {fail: {msg: Set a port}, when: port is undefined}", "Set a port"),
        ("- import_role: {name: strict}", "missing required arguments: port"),
        ("- {debug: , tags: '{{ only_on_a }}'}", "'only_on_a' is undefined"),
        ("- meta: flush_handler", "did you mean 'flush_handlers'?"),
        ("- merge_configs:", "action plugin"),
    ] {
        let site = site_with(tasks);
        assert_ne!(site.run("run site.yml -i hosts").status, 0, "{tasks}");
        let checked = site.run("check site.yml -i hosts --errors-only");
        assert!(checked.status == 4 && checked.stdout.contains(phrase), "{tasks}\n{checked:?}");
    }
}

#[test]
fn a_project_that_runs_has_no_error() {
    for tasks in [
        "- {debug: {msg: '{{ only_on_a }}'}, when: inventory_hostname == 'a'}",
        "- {debug: {msg: '{{ only_on_a }}'}, run_once: true}",
        "- {debug: {msg: '{{ app.workres | no_such }}', bogus: 1}, when: not wanted}",
        "- {include_tasks: absent.yml, when: not wanted}",
        "- {include_tasks: tasks.yml, loop: '{{ nothing }}'}",
        "- {merge_configs: , when: not wanted}",
        "- {merge_configs: , when: ansible_os_family | default('') == 'Windows'}",
        "- set_fact: {wanted: false}\n- {fail: , when: wanted}",
        "- include_vars: late.yml\n- {fail: , when: wanted}",
        "- {ping: , register: r}\n- include_vars: '{{ \"late\" if r.ping else 0 }}.yml'\n- {fail: , when: wanted}",
        "- {copy: {content: x, dest: made}, run_once: true}\n- assert: {that: \"'made' is exists\"}",
        "- assert: {that: \"lookup('pipe', 'echo 1') | default('') | length > 0\"}",
        "- {fail: , ignore_errors: true}",
        "- {block: [{fail: }], rescue: [{debug: }]}",
        "- {fail: , tags: never}",
        "- {assert: {that: false}, failed_when: false}",
        "- meta: end_play\n- fail:",
        "- {template: {src: '{{ item }}', dest: out}, loop: [null, fine.j2], when: item is not none}",
        "- fetch: {src: hosts, dest: got, mode: '0600'}",
    ] {
        let site = site_with(tasks);
        let checked = site.run("check site.yml -i hosts");
        assert_eq!(checked.status, 0, "{tasks}\n{}", checked.stdout);
        let ran = site.run("run site.yml -i hosts");
        assert_eq!(ran.status, 0, "{tasks}\n{ran:?}");
    }
}

#[test]
fn a_rehearsal_keeps_no_log() {
    let site = site_with("- {file: {path: x, state: '{{ \"hunter\" ~ 2 }}'}, no_log: true}");
    let checked = site.run("check site.yml -i hosts");
    assert!(checked.status == 4 && !checked.stdout.contains("hunter2"), "{checked:?}");
}

#[test]
fn what_would_change_results_stops_the_check_and_the_run() {
    for (file, content, phrase) in [
        ("ansible.cfg", "[defaults]\nallow_unsafe_lookups = true\n", "allow_unsafe_lookups"),
        ("ansible.cfg", "[defaults]\nfact_caching = redis\n", "redis"),
        (
            "ansible.cfg",
            "[defaults]\nvars_plugins_enabled = host_group_vars,community.sops.sops\n",
            "sops",
        ),
    ] {
        let site = site_with("- copy: {content: x, dest: out}");
        site.write(file, content);
        site.run("check site.yml -i hosts").refused(&["error: ", phrase]);
        site.run("run site.yml -i hosts").refused(&["ignore_unsupported", phrase]);
        assert!(!site.path("out").exists());
        site.write(
            "ansible.cfg",
            site.read("ansible.cfg") + "[muster]\nignore_unsupported = true\n",
        );
        site.run("check site.yml -i hosts").succeeded();
        site.run("run site.yml -i hosts").succeeded();
    }
}

#[test]
fn patterns_that_match_nothing_are_one_warning() {
    let plays: String = (0..30).map(|number| format!("- hosts: service_{number}\n")).collect();
    let text = Site::with(&[("site.yml", &plays)]).run("check site.yml -i a,").succeeded();
    assert!(text.contains("0 errors, 1 warning") && text.lines().count() < 16, "{text}");
    assert!(text.contains("also at site.yml:2:10: service_1"), "{text}");
}

#[test]
fn a_baseline_excuses_only_what_it_lists_in_any_checkout() {
    let old = "- {stat: {path: x, bogus: 1}}\n";
    let first = site_with(old);
    first.run("check site.yml -i hosts --write-baseline baseline.json").succeeded();
    assert_eq!(first.read("baseline.json"), include_str!("../formats/baseline-1.json"));

    let check = |tasks: &str| {
        let site = site_with(tasks);
        let saved = format!("\u{feff}{}", first.read("baseline.json").replace('\n', "\r\n"));
        site.write("baseline.json", saved);
        site.run("check site.yml -i hosts --baseline baseline.json")
    };
    assert!(check(&format!("- ping:\n{old}")).succeeded().contains("leaves out 1 finding"));
    check(&old.repeat(2)).refused(&["1 error"]);
    check(&format!("{old}- {{ping: {{other: 1}}}}")).refused(&["'other'", "1 error"]);
    assert!(check("- ping:").succeeded().contains("write it again"));

    first.write("baseline.json", r#"{"version": 2}"#);
    first.run("check site.yml -i hosts --baseline baseline.json").refused(&["newer muster"]);
    first.run("check site.yml -i hosts --baseline hosts").refused(&["not a baseline", "hosts:1"]);
}
