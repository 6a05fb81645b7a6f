//! What comes back, and what runs again.

use super::{GATE, RUN, fail_and_mend, logged, play, said, site};

#[test]
fn variables_facts_includes_loops_and_handlers_come_back() {
    let site = site(
        "a",
        r#"
- setup: { gather_subset: ['!all', '!min', date_time] }
- { shell: echo first >>log; date +%N, register: first, notify: Reload }
- set_fact: { chance: "{{ 999999999 | random }}-{{ now().timestamp() }}-{{ lookup('pipe', 'echo piped >>log; date +%N') }}" }
- add_host: { name: "made{{ 999999 | random }}", groups: made }
- set_fact: { all_of_it: "{{ first.stdout }} {{ chance }} {{ groups.made }} {{ ansible_date_time.iso8601_micro }}" }
- copy: { content: "{{ all_of_it }}", dest: before }
- { include_tasks: more.yml, loop: [x, x, y] }
- { shell: "echo {{ item }} >>log; [ {{ item }} != 2 ] || [ -e mended ]", loop: [1, 2, 3] }
- copy: { content: "{{ all_of_it }}", dest: after }
handlers:
- { name: Reload, shell: echo reload >>log }
"#,
    );
    site.write("more.yml", "- shell: echo {{ item }} >>log");
    fail_and_mend(&site);
    site.run("resume").succeeded();
    assert_eq!(logged(&site), "first piped x x y 1 2 3 2 reload");
    assert_eq!(site.read("before"), site.read("after"));
    site.run("resume").refused(&["succeeded, so there is nothing to resume"]);
}

#[test]
fn shuffled_batches_go_on_where_they_stopped() {
    let site = site(
        "h[1:8]",
        r#"
- { shell: echo batch >>log, run_once: true }
- shell: echo {{ inventory_hostname }} >>log
- shell: test $(grep -c h log) -lt 4 || test -e mended
serial: 2
order: shuffle
"#,
    );
    fail_and_mend(&site);
    site.run("resume").succeeded();
    let mut lines: Vec<_> = logged(&site).split(' ').map(String::from).collect();
    lines.sort();
    assert_eq!(lines.join(" "), "batch batch batch batch h1 h2 h3 h4 h5 h6 h7 h8");
}

#[test]
fn failures_that_were_ignored_or_rescued_stay_as_they_were() {
    let tasks = r#"
- { shell: echo ignored >>log; test -e mended, ignore_errors: true, register: ignored }
- block: [shell: echo body >>log; test -e mended]
  rescue: [shell: echo rescue >>log]
- { shell: echo try >>log; grep -c try log, register: tried, until: tried.stdout == '2', delay: 0 }
- { command: sleep 60, timeout: 1, ignore_errors: true, register: slept }
"#;
    let check = "- assert: { that: [ignored is failed, tried.attempts == 2, slept.timedout] }";
    let site = site("a", &format!("{tasks}{GATE}{check}"));
    fail_and_mend(&site);
    site.run("resume").succeeded();
    assert_eq!(logged(&site), "ignored body rescue try try");
}

#[test]
fn a_block_that_failed_after_its_always_starts_again_and_keeps_its_handlers_due() {
    let site = site(
        "a",
        r#"
- shell: echo outside >>log
- block:
  - shell: echo cordon >>log
  - { copy: { content: new, dest: config }, notify: Restart }
  - shell: test -e mended
  always: [shell: echo uncordon >>log]
handlers:
- { name: Restart, shell: echo restart >>log }
"#,
    );
    fail_and_mend(&site);
    assert!(said(site.run("resume")).contains("play.yml:8:7 starts again from its top on a"));
    assert_eq!(logged(&site), "outside cordon uncordon cordon uncordon restart");
}

#[test]
fn a_block_that_starts_again_still_does_what_follows_from_its_changes() {
    let site = site(
        "a",
        r#"
- block:
  - { copy: { content: new, dest: config }, register: config }
  - { shell: mkdir made && echo new || true, register: it, changed_when: it.stdout != '', notify: Restart }
  - meta: flush_handlers
  - { shell: echo migrate >>log, when: config is changed }
  always: [ping: {}]
handlers:
- { name: Restart, shell: test -e mended && echo restart >>log }
"#,
    );
    site.run(RUN).refused(&["muster resume"]);
    site.run("resume").refused(&["muster resume"]);
    site.write("mended", "");
    site.run("resume").succeeded();
    assert_eq!(logged(&site), "restart migrate");
}

#[test]
fn a_block_that_starts_again_notifies_where_it_did_or_else_at_its_end() {
    let site = site(
        "a",
        r#"
- block:
  - { stat: { path: made }, register: made }
  - meta: flush_handlers
  - shell: echo before >>log
  - { command: mkdir made, when: not made.stat.exists, notify: Skipped }
  - meta: flush_handlers
  - { include_tasks: more.yml, when: not made.stat.exists }
  - shell: test -e mended && echo after >>log
  always: [ping: {}]
handlers:
- { name: Skipped, shell: echo skipped >>log }
- { name: Unreached, shell: echo unreached >>log }
"#,
    );
    site.write("more.yml", "- { command: 'true', notify: Unreached }");
    fail_and_mend(&site);
    site.run("resume").succeeded();
    assert_eq!(logged(&site), "before skipped before skipped after unreached");
}

#[test]
fn a_block_that_has_started_again_is_not_announced_twice() {
    let block = "- { block: [shell: test -e fixed], rescue: [shell: exit 1] }\n";
    let site = site("a", &[block, GATE].concat());
    site.run(RUN).refused(&[]);
    site.write("fixed", "");
    site.run("resume").refused(&["starts again", "Gate"]);
    site.write("mended", "");
    assert!(!said(site.run("resume")).contains("starts again"));
}

#[test]
fn a_forced_handler_runs_again_for_the_tasks_that_were_left() {
    let notify = |name| format!("- {{ shell: echo {name} >>log, notify: Restart }}\n");
    let rest = "force_handlers: true\nhandlers: [{ name: Restart, shell: echo restart >>log }]";
    let site = site("a", &[&notify("one"), GATE, &notify("two"), rest].concat());
    fail_and_mend(&site);
    site.run("resume").succeeded();
    assert_eq!(logged(&site), "one restart two restart");
}

#[test]
fn checks_that_are_marked_or_named_look_again() {
    let tasks = "
- { shell: echo health >>log, vars: { muster_afresh: true } }
- { name: Free space, shell: echo space >>log }
- shell: echo work >>log
";
    let site = site("a", &format!("{tasks}{GATE}"));
    site.run(RUN).refused(&[]);
    site.run("resume").refused(&["muster resume"]);
    site.write("mended", "");
    site.run("resume --rerun 'Free space'").succeeded();
    assert_eq!(logged(&site), "health space work health health space");
}

#[test]
fn the_run_keeps_its_folder_arguments_and_settings() {
    let site = site(
        "a b",
        &format!("{GATE}- shell: echo {{{{ inventory_hostname ~ x ~ y ~ ansible_forks }}}} >>log"),
    );
    let mut run = site.command(&format!("{RUN} -l b -e x=1 -e y=2"));
    assert!(!run.env("ANSIBLE_FORKS", "7").output().unwrap().status.success());
    site.run("resume -e y=3").refused(&[]);
    site.write("mended", "");
    site.write("elsewhere/play.yml", play(""));
    let resumed = site.command("resume").current_dir(site.path("elsewhere")).output().unwrap();
    assert!(resumed.status.success());
    assert_eq!(logged(&site), "b137");
}

#[test]
fn flags_reach_a_run_whose_playbook_followed_two_dashes() {
    let site = site("a", "- shell: test {{ x }} = 2");
    site.run("run -i hosts -e x=1 -- play.yml").refused(&["muster resume"]);
    site.run("resume -v -e x=2 -- --diff").succeeded();
}

#[test]
fn facts_that_the_run_itself_cached_do_not_change_its_course() {
    let tasks = "
- { shell: echo once >>log, when: marked is not defined, notify: Reload }
- set_fact: { marked: true, cacheable: true }
";
    let site = site(
        "a",
        &format!("{tasks}{GATE}handlers: [{{ name: Reload, shell: echo reload >>log }}]"),
    );
    site.write(
        "ansible.cfg",
        "[defaults]\nfact_caching = jsonfile\nfact_caching_connection = facts",
    );
    fail_and_mend(&site);
    assert!(site.read("facts/a").contains("marked"));
    site.run("resume").succeeded();
    assert_eq!(logged(&site), "once reload");
}
