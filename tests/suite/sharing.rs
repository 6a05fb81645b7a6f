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

/// Each condition is checked for four hosts and three items, of which the later get kept results.
fn hold_since_2_19(variables: &str, conditions: &[&str]) {
    let play = format!(
        "- hosts: all
  gather_facts: false
  vars:
    many: \"{{{{ range(300) | map('string') | list }}}}\"
{variables}  tasks:
  - {{assert: {{that: {conditions:?}, quiet: true}}, loop: [0, 1, 2]}}
  - set_fact: {{late: \"{{{{ inventory_hostname }}}}\"}}
  - {{assert: {{that: {conditions:?}, quiet: true}}, loop: [0, 1, 2]}}
"
    );
    let users = Vec::from_iter((0..100).map(|it| format!("{{\"name\": \"u{it}\", \"keys\": []}}")));
    let site = Site::with(&[("play.yml", &play), ("hosts", "h[1:4]")]);
    site.write("users.json", format!("[{}]", users.join(",")));
    site.write("group_vars/all.yml", "own: {name: '{{ inventory_hostname }}'}");
    site.run("run play.yml -i hosts --dialect 2.19").succeeded();
}

#[test]
fn a_change_to_kept_data_lasts_for_its_own_template_alone() {
    let variables = "    users: \"{{ lookup('file', 'users.json') | from_json }}\"
    pairs: \"{{ many | zip(many | map('list')) | list }}\"
    table: \"{{ dict(pairs) | combine({'more': [1]}) }}\"
";
    hold_since_2_19(
        variables,
        &[
            "users[item].name == 'u' ~ item and users | length == 100",
            "users[0]['keys'].append(item) is none and users[0]['keys'] == [item]",
            "users.pop().name == 'u99' and users | length == 99",
            "pairs[12] == ('12', ['1', '2']) and pairs[12] | type_debug == 'tuple'",
            "pairs[1][1].append(item) is none and pairs[1][1] == ['1', item]",
            "table.more.append(item) is none and table.more == [1, item] and table | length == 301",
        ],
    );
}

#[test]
fn what_appears_twice_in_kept_data_is_still_one_object() {
    let variables = "    rows: \"{{ many | map('list') | list }}\"
    twice: \"{{ [rows | list, rows, many | length] }}\"
    both: \"{{ [rows, rows | list, many | length] }}\"
    picked: \"{{ [rows, rows[7], many | length] }}\"
";
    hold_since_2_19(
        variables,
        &[
            "twice[0][7].append(1) is none and twice[1][7] == ['7', 1]",
            "both[0][7].append(1) is none and both[1][7] == ['7', 1]",
            "picked[1].append(1) is none and picked[0][7] == ['7', 1]",
            "(rows | select | list)[7].append(1) is none and rows[7] == ['7', 1]",
        ],
    );
}

#[test]
fn what_kept_data_has_yet_to_render_is_each_hosts_own_and_up_to_date() {
    let variables =
        "    peers: \"{{ (groups.all | map('extract', hostvars) | list)[:many | length] }}\"
    theirs: \"{{ (groups.all | map('extract', hostvars, 'own') | list)[:many | length] }}\"
    mine: \"{{ [own, many | length] }}\"
";
    hold_since_2_19(
        variables,
        &[
            "peers[item].inventory_hostname == groups.all[item]",
            "peers[item].late | d('none') == (groups.all[item] if late is defined else 'none')",
            "theirs[item].name == groups.all[item]",
            "mine[0].name == inventory_hostname",
        ],
    );
}

#[test]
fn kept_data_from_a_file_is_never_evaluated() {
    let play = "- hosts: all
  gather_facts: false
  vars:
    tests: \"{{ lookup('file', 'tests.json') | from_json }}\"
  tasks:
  - {debug: {}, when: '{{ tests[0][0] }}', register: it, ignore_errors: true}
  - assert: {that: \"'unsafe' in it.msg\"}
";
    let site = Site::with(&[("play.yml", play), ("hosts", "h[1:4]")]);
    site.write("tests.json", format!("{:?}", [["true"]; 200]));
    site.run("run play.yml -i hosts --dialect 2.19").succeeded();
}
