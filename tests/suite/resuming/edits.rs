//! Editing the project between a failure and its resume.

use super::{GATE, RUN, edit, fail_and_mend, logged, said, site};

const FIRST: &str = "- { name: First, shell: echo first >>log }\n";
const LAST: &str = "- shell: echo last >>log\n";

#[test]
fn the_failed_task_and_what_follows_may_be_fixed() {
    let site = site("a", &[FIRST, GATE, LAST].concat());
    site.run(RUN).refused(&[]);
    edit(&site, "play.yml", "test -e mended", "echo fixed >>log");
    edit(&site, "play.yml", "echo last", "echo later");
    edit(&site, "play.yml", "  tasks:\n", "  tasks:\n  # A note\n  - debug:\n");
    site.run("resume").succeeded();
    assert_eq!(logged(&site), "first fixed later");
}

#[test]
fn a_variable_may_be_fixed_and_a_loop_keeps_its_progress() {
    let tasks =
        "- { shell: 'test {{ item }} != bad && echo {{ item }} >>log', loop: '{{ list }}' }";
    let site = site("a", tasks);
    site.write("group_vars/all.yml", "list: [one, bad, three]");
    site.run(RUN).refused(&[]);
    edit(&site, "group_vars/all.yml", "bad", "two");
    site.run("resume").succeeded();
    assert_eq!(logged(&site), "one three two");
}

#[test]
fn an_edit_to_what_ran_is_named_and_needs_consent() {
    let template = "- template: { src: conf.j2, dest: '{{ target }}' }\n";
    let edits = [
        ("play.yml", "echo first", "echo other", "its 'shell' changed; it will run", "other "),
        ("play.yml", "First,", "First, when: true,", "its 'when' changed; it will not run", ""),
        ("play.yml", "First,", "First, when: false,", "its conditions now skip it", ""),
        ("play.yml", FIRST, "\n", "'First' (", ""),
        ("play.yml", "- hosts: all", "- hosts: a", "no longer leads to it", "first "),
        ("group_vars/all.yml", "conf", "moved", "its variables now give another 'dest'", ""),
    ];
    for (file, from, to, phrase, also) in edits {
        let site = site("a", &[FIRST, template, GATE, LAST].concat());
        site.write("conf.j2", "old");
        site.write("group_vars/all.yml", "target: conf");
        fail_and_mend(&site);
        edit(&site, file, from, to);
        site.run("resume").refused(&[phrase, "already ran", "play.yml:", "--accept-changes"]);
        assert_eq!(logged(&site), "first");
        assert!(said(site.run("resume --accept-changes")).contains(phrase));
        assert_eq!(logged(&site), format!("first {also}last"));
        assert_eq!(site.read("conf"), "old");
    }
}
