//! Jobs that were started with `async` and `poll: 0`.

use super::{RUN, WAIT, fail_and_mend, jobs_in_spool, kill, logged, said, site, start_waiting};
use crate::site::wait_until;

const COLLECT: &str = r#"
- { async_status: { jid: "{{ job.ansible_job_id }}" }, register: it, until: it.finished, retries: 999, delay: 0.1 }
"#;

fn start(command: &str) -> String {
    format!(
        "- {{ name: Job, shell: {command:?}, async: 600, poll: 0, register: job, no_log: true }}"
    )
}

#[test]
fn a_job_that_failed_is_named_and_started_again() {
    let start = start("echo job >>log; test -e mended");
    let site = site("a", &format!("{start}\n- shell: echo between >>other{COLLECT}"));
    fail_and_mend(&site);
    assert!(said(site.run("resume")).contains("on a starts again: its background job failed"));
    assert_eq!((logged(&site), site.read("other")), ("job job".into(), "between\n".into()));
    assert_eq!(jobs_in_spool(&site), 0);
}

#[test]
fn a_job_that_outlives_the_controller_is_collected() {
    let site = site("a", &[&start("echo job >>log"), WAIT, COLLECT].concat());
    kill(start_waiting(&site));
    site.write("go", "");
    site.run("resume").succeeded();
    assert_eq!((logged(&site), jobs_in_spool(&site)), ("job".into(), 0));
}

#[test]
fn a_cleanup_whose_answer_was_lost_is_not_tried_again() {
    let cleanup = "- async_status: { jid: '{{ job.ansible_job_id }}', mode: cleanup }";
    let site = site("a", &[&start("true"), COLLECT, cleanup, WAIT].concat());
    kill(start_waiting(&site));
    // The journal's last record is that answer.
    let mut runs = std::fs::read_dir(site.path("home/.local/state/muster/runs")).unwrap();
    let journal = runs.next().unwrap().unwrap().path().join("journal");
    let journal = std::fs::File::options().write(true).open(journal).unwrap();
    journal.set_len(journal.metadata().unwrap().len() - 1).unwrap();
    site.write("go", "");
    site.run("resume").succeeded();
    assert_eq!(jobs_in_spool(&site), 0);
}

#[test]
fn a_run_that_succeeds_leaves_only_the_jobs_that_a_later_one_can_ask_for() {
    let waiting = "until [ -e go ] || [ ! -e log ]; do sleep 0.02; done; echo job >>log";
    let rows = [
        (start("echo job >>log") + COLLECT, 0),
        (start(waiting).replace("register: job,", ""), 0),
        (start(waiting), 1),
    ];
    for (tasks, left) in rows {
        let site = site("a", &tasks);
        site.run(RUN).succeeded();
        site.write("go", "");
        wait_until(|| logged(&site) == "job");
        assert_eq!(jobs_in_spool(&site), left, "{tasks}");
    }
    let site = site("a", "");
    site.run("exec a -i hosts -c local -B 600 -P 0 -a true").succeeded();
    assert_eq!(jobs_in_spool(&site), 1);
}
