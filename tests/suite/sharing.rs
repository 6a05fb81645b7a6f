//! What is worked out once for many hosts or roles stays true. `tests/cases` has more.

use crate::site::Site;

fn run(hosts: &str, play: &str, files: &[(&str, &str)]) -> String {
    let site = Site::with(files);
    site.write("hosts", hosts);
    site.write("play.yml", format!("- hosts: all\n  gather_facts: false\n{play}"));
    site.run("run play.yml -i hosts").succeeded()
}

#[test]
fn each_batch_sees_what_the_earlier_ones_set_and_who_failed() {
    let play = "  serial: 20
  max_fail_percentage: 50
  vars:
    done: \"{{ groups.all | map('extract', hostvars) | selectattr('mark', 'defined') | length }}\"
    batch: \"{{ groups.all.index(inventory_hostname) // 20 }}\"
  tasks:
  - assert:
      that:
      - done | int == 19 * batch | int
      - ansible_play_hosts | length == 60 - batch | int
      - ansible_play_hosts_all | length == 60
  - {fail: {}, when: 'inventory_hostname == ansible_play_batch[0]'}
  - set_fact: {mark: 1}
  - assert: {that: [ansible_play_batch | length == 19, ansible_failed_hosts | length == 1]}
";
    let site = Site::with(&[("hosts", "h[01:60]")]);
    site.write("play.yml", format!("- hosts: all\n  gather_facts: false\n{play}"));
    let ran = site.run("run play.yml -i hosts");
    assert_eq!(ran.stdout.matches("ok=3 ").count(), 57, "{ran:?}");
}

#[test]
fn a_kept_result_is_trusted_only_where_its_inputs_are() {
    let play = "  vars:
    test: \"{{ (range(300) | map('string') | list)[:1] | map('replace', '0', word) | join }}\"
  tasks:
  - {command: echo true, register: said, when: inventory_hostname == 'h4'}
  - set_fact: {word: \"{{ said.stdout }} \"}
    when: inventory_hostname == 'h4'
  - {debug: {}, when: '{{ test }}', register: it, ignore_errors: true}
  - assert: {that: (it is failed) == (inventory_hostname == 'h4')}
";
    run("h[1:4] ansible_connection=local", play, &[("group_vars/all.yml", "word: 'true '")]);
}

#[test]
fn a_kept_result_is_hidden_under_no_log_whichever_task_made_it() {
    let play = "  vars:
    text: \"{{ range(300) | map('string') | map('replace', '299', 'hunter2') | list | last }}\"
  tasks:
  - assert: {that: text | length == 7, quiet: true}
  - {debug: {msg: '{{ text }}'}, no_log: true, loop: [1, 2]}
";
    let said = run("h[1:4]", play, &[]);
    assert!(said.contains("censored") && !said.contains("hunter2"), "{said}");
}

#[test]
fn the_last_of_many_roles_wins_and_an_included_one_comes_later_still() {
    let site = Site::with(&[]);
    for number in 0..40 {
        let variables = |kind| format!("{{{kind}{number}: {number}, {kind}: {number}}}");
        site.write(&format!("roles/r{number}/defaults/main.yml"), variables("low"));
        site.write(&format!("roles/r{number}/vars/main.yml"), variables("high"));
        site.write(
            &format!("roles/r{number}/handlers/main.yml"),
            format!("- {{name: Same, set_fact: {{handled: {number}}}}}"),
        );
    }
    let roles = Vec::from_iter((0..40).map(|number| format!("r{number}")));
    let play = format!(
        "- hosts: localhost
  gather_facts: false
  roles: {roles:?}
  tasks:
  - assert: {{that: '[low, high, low3, high3] == [39, 39, 3, 3]'}}
  - include_role: {{name: r5, public: true}}
  - assert: {{that: ['[low, high] == [5, 5]', role_names | length == 41]}}
    changed_when: true
    notify: Same
  post_tasks:
  - assert: {{that: handled == 5}}
"
    );
    site.write("play.yml", play);
    site.run("run play.yml").succeeded();
}

/// With `--start-at-task` every copy is read at the start.
#[test]
fn a_dependency_that_is_read_late_has_the_same_steps() {
    let play = "- {hosts: all, gather_facts: false, roles: [top], post_tasks: [debug: {}]}";
    let site = Site::with(&[
        ("play.yml", play),
        ("roles/optional/meta/main.yml", "dependencies: [r6]"),
        (
            "roles/top/meta/main.yml",
            "dependencies: [{role: optional, when: inventory_hostname == 'a'}, r6]",
        ),
    ]);
    for number in 0..7 {
        let earlier = Vec::from_iter((0..number).map(|it| format!("r{it}")));
        site.write(&format!("roles/r{number}/meta/main.yml"), format!("dependencies: {earlier:?}"));
        site.write(&format!("roles/r{number}/tasks/main.yml"), "- {name: Say, debug: {}}");
    }
    let said = |flags| site.run(&format!("run play.yml -i a,b {flags}")).succeeded();
    assert_eq!(said(""), said("--start-at-task Say"));
}
