//! A host that failed comes back to tasks that the others have finished without it.

use super::{SLOW, fail_and_mend, kill, logged, said, site, start_slow};

/// Fails on `a` until the file `mended` exists.
const A_FAILS: &str =
    "- { name: Gate, shell: 'test {{ inventory_hostname }} != a || test -e mended' }\n";

#[test]
fn a_run_once_handler_fires_for_the_host_that_notifies_it_late() {
    let rest = "
- { shell: 'echo {{ inventory_hostname }} >>log', notify: Reload }
handlers:
- { name: Reload, shell: echo reload >>log, run_once: true, delegate_to: localhost }
";
    let site = site("a b", &[A_FAILS, rest].concat());
    fail_and_mend(&site);
    assert!(said(site.run("resume")).contains("runs again, because it was notified anew"));
    assert_eq!(logged(&site), "b reload a reload");
}

#[test]
fn a_run_once_task_that_missed_a_change_is_the_operators_decision() {
    let rest = "
- { name: Count, shell: echo once >>log; echo token, run_once: true, register: once }
- shell: echo {{ inventory_hostname }}-{{ once.stdout }} >>log
";
    let choices = [
        ("--accept-changes", "once b-token a-token"),
        ("--keep Count", "once b-token a-token"),
        ("--rerun Count", "once b-token once a-token"),
    ];
    for (flag, expected) in choices {
        let site = site("a b", &[A_FAILS, rest].concat());
        fail_and_mend(&site);
        site.run("resume").refused(&["'Count' (", "without the change that 'Gate' on a has made"]);
        site.run(&format!("resume {flag}")).succeeded();
        assert_eq!(logged(&site), expected);
    }
}

#[test]
fn a_run_once_task_stands_when_a_block_starts_again_on_another_host() {
    let tasks = "
- block:
  - { shell: echo migrate >>log, run_once: true }
  - shell: test {{ inventory_hostname }} != b || test -e mended
  always: [ping: {}]
";
    let site = site("a b", tasks);
    fail_and_mend(&site);
    site.run("resume").succeeded();
    assert_eq!(logged(&site), "migrate");
}

#[test]
fn a_run_once_task_that_a_block_may_have_undone_is_named_before_it_runs_again() {
    let tasks = "
- block:
  - { name: Lock, shell: echo lock >>log, run_once: true }
  - shell: test {{ inventory_hostname }} != b || test -e mended
  always: [{ name: Unlock, shell: echo unlock >>log, run_once: true }]
";
    let site = site("a b", tasks);
    fail_and_mend(&site);
    let resumed = site.run("resume");
    assert!(resumed.stderr.contains("once for all runs again: 'Lock' ("), "{}", resumed.stderr);
    resumed.succeeded();
    assert_eq!(logged(&site), "lock unlock lock unlock");
}

const ON_FIRST_HOST: &str = "  when: inventory_hostname == ansible_play_hosts[0]\n";

#[test]
fn the_first_host_does_not_repeat_what_another_did_in_its_place() {
    let site = site("a b", &[A_FAILS, "- shell: echo init >>log\n", ON_FIRST_HOST].concat());
    fail_and_mend(&site);
    site.run("resume").refused(&["on b, 'shell' (", "its conditions now skip it"]);
    assert_eq!(logged(&site), "init");
}

#[test]
fn the_first_host_does_not_repeat_what_another_is_doing_in_its_place() {
    let site = site("a b", &[A_FAILS, SLOW, ON_FIRST_HOST].concat());
    kill(start_slow(&site));
    site.write("mended", "");
    site.write("go", "");
    site.run("resume").refused(&["on b, 'Slow' (", "its conditions now skip it"]);
    assert_eq!(logged(&site).matches("slow").count(), 1);
}
