//! Stopping the controller in the middle of its work.

use nix::sys::signal::{self, Signal};
use nix::sys::stat::Mode;
use nix::unistd::{Pid, mkfifo};

use super::{
    SLOW, WAIT, jobs_in_spool, kill, logged, signal, site, start, start_slow, start_waiting,
};
use crate::site::{Site, wait_until};

const THEN: &str = "- shell: echo {{ slow.stdout | default('', true) }}-then >>log\n";

/// Writes the process id of the agent, which is the parent of the worker's supervisor.
const FIND_AGENT: &str = "- shell: ps -o ppid= -p $(ps -o ppid= -p $PPID) >agent\n";

fn is_gone(site: &Site, pid_file: &str) -> bool {
    let stat = std::fs::read_to_string(format!("/proc/{}/stat", site.read(pid_file).trim()));
    !stat.is_ok_and(|stat| !stat.contains(") Z "))
}

fn states(site: &Site) -> String {
    let table = site.run("runs").succeeded();
    table.lines().skip(1).filter_map(|line| line.split_whitespace().nth(1)).collect()
}

#[test]
fn a_command_that_outlives_the_controller_is_collected() {
    let stops = [
        (Signal::SIGKILL, "killed"),
        (Signal::SIGTERM, "cancelled"),
        (Signal::SIGHUP, "cancelled"),
    ];
    for (stop, state) in stops {
        let site = site("a", &[SLOW, THEN].concat());
        let mut run = start_slow(&site);
        assert_eq!(states(&site), "running");
        site.run("resume").refused(&["in use by another process"]);
        signal(&run, stop);
        assert!(!run.wait().unwrap().success());
        assert_eq!(states(&site), state);
        site.write("go", "");
        wait_until(|| logged(&site) == "slow done");
        site.run("resume").succeeded();
        assert_eq!(
            (logged(&site), states(&site)),
            ("slow done said-then".into(), "succeeded".into())
        );
        assert!(!site.path("home/.muster").exists(), "the job's record was left behind");
    }
}

#[test]
fn the_first_interrupt_waits_for_the_tasks_that_it_names() {
    let site = site("a", &[SLOW, THEN].concat());
    let mut run = start_slow(&site);
    signal(&run, Signal::SIGINT);
    wait_until(|| site.read("out").contains("Slow: a"));
    site.write("go", "");
    assert_eq!(run.wait().unwrap().code(), Some(99));
    assert_eq!(logged(&site), "slow done");
    assert!(["PLAY RECAP", "muster resume 2"].iter().all(|it| site.read("out").contains(it)));
    site.run("resume").succeeded();
    assert_eq!(logged(&site), "slow done said-then");
}

#[test]
fn the_second_interrupt_ends_the_task_and_a_resume_runs_it_anew() {
    let site = site("a", &[SLOW, THEN].concat());
    let mut run = start_slow(&site);
    signal(&run, Signal::SIGINT);
    wait_until(|| site.read("out").contains("Slow: a"));
    signal(&run, Signal::SIGINT);
    assert_eq!(run.wait().unwrap().code(), Some(99));
    assert!(site.read("out").contains("Ended the running tasks."));
    assert!(is_gone(&site, "pid"));
    site.write("go", "");
    site.run("resume").succeeded();
    assert_eq!(logged(&site), "slow slow done said-then");
}

#[test]
fn a_kill_during_a_rescue_goes_on_with_the_rescue() {
    let rescue: String = SLOW.lines().map(|line| format!("  {line}\n")).collect();
    let tasks = format!("- block: [shell: echo body >>log; test -e go]\n  rescue:\n{rescue}{THEN}");
    let site = site("a", &tasks);
    kill(start_slow(&site));
    site.write("go", "");
    site.run("resume").succeeded();
    assert_eq!(logged(&site), "body slow done said-then");
}

#[test]
fn an_unknown_outcome_waits_for_the_operator() {
    let dying =
        "- { name: Dies, register: slow, shell: 'echo ran >>log; test -e go || kill -9 $PPID' }\n";
    for (choice, expected) in [("rerun", "ran ran -then"), ("skip", "ran -then")] {
        let site = site("a", &[dying, THEN].concat());
        site.run(super::RUN).refused(&["outcome is unknown"]);
        site.write("go", "");
        site.run("resume").refused(&[
            "the outcome of 'Dies'",
            "on a is unknown",
            "--unknown rerun",
        ]);
        assert_eq!(logged(&site), "ran");
        site.run(&format!("resume --unknown {choice}")).succeeded();
        assert_eq!(logged(&site), expected);
    }
}

#[test]
fn a_raw_command_that_was_cut_off_is_unknown() {
    let site = site("a", &SLOW.replace("shell:", "raw:"));
    kill(start_slow(&site));
    site.write("go", "");
    site.run("resume").refused(&["the outcome of 'Slow'"]);
    site.run("resume --unknown skip").succeeded();
    assert_eq!(logged(&site).matches("slow").count(), 1);
}

/// None of these would end by itself within the test's patience.
#[test]
fn every_signal_is_heard_in_a_lookup_a_template_and_a_loop() {
    let forgiven = WAIT.replace("done')", "done', errors='ignore')");
    let template = r#"
- debug:
    msg: "{{ lookup('pipe', 'touch at') }}{% for a in range(99999) %}{% for b in range(99999) %}{% endfor %}{% endfor %}"
"#;
    let looping = r#"
- set_fact: { at: "{{ lookup('pipe', 'touch at; sleep 0.01') }}" }
  loop: "{{ range(99999) | list }}"
"#;
    for busy in [WAIT, &forgiven, template, looping] {
        for stop in [Signal::SIGINT, Signal::SIGTERM, Signal::SIGHUP] {
            let site = site("a", &[busy, THEN].concat());
            site.write("ansible.cfg", "[muster]\ntemplate_step_limit = 4000000000");
            let mut run = start_waiting(&site);
            signal(&run, stop);
            wait_until(|| run.try_wait().unwrap().is_some());
            assert_eq!(run.wait().unwrap().code(), Some(99), "{}", site.read("out"));
            assert_eq!((logged(&site), states(&site)), ("".into(), "cancelled".into()));
            assert!(!site.read("out").contains("steps"), "{}", site.read("out"));
        }
    }
}

#[test]
fn an_interrupt_ends_a_lookups_command_and_undoes_nothing() {
    let waiting = WAIT.trim().split_once("msg: ").unwrap().1.replace("}}", "== '' }}");
    let site = site("a", &format!("- shell: echo ran >>log\n  changed_when: {waiting}\n{THEN}"));
    let mut run = start_waiting(&site);
    signal(&run, Signal::SIGINT);
    assert_eq!(run.wait().unwrap().code(), Some(99));
    assert!(is_gone(&site, "pid"));
    site.write("go", "");
    site.run("resume").succeeded();
    assert_eq!(logged(&site), "ran -then");
}

#[test]
fn a_module_that_blocks_is_cancelled_and_its_agent_ends() {
    let site = site("a", &[FIND_AGENT, "- { name: Stuck, slurp: { src: fifo } }\n", THEN].concat());
    mkfifo(&site.path("fifo"), Mode::S_IRWXU).unwrap();
    let mut run = start(&site);
    // This returns once the module has the other end, on which nothing will come.
    let writer = std::fs::File::create(site.path("fifo")).unwrap();
    signal(&run, Signal::SIGINT);
    wait_until(|| site.read("out").contains("Stuck: a"));
    signal(&run, Signal::SIGINT);
    assert_eq!(run.wait().unwrap().code(), Some(99));
    assert!(!site.read("out").contains("did not confirm"), "{}", site.read("out"));
    wait_until(|| is_gone(&site, "agent"));
    drop(writer);
    std::fs::remove_file(site.path("fifo")).unwrap();
    site.write("fifo", "");
    site.run("resume").succeeded();
    assert_eq!((logged(&site), jobs_in_spool(&site)), ("-then".into(), 0));
}

/// `None` if the run got over its stalled agent before the kill came.
fn killed_while_tidying() -> Option<Site> {
    let site = site("a", &[THEN, FIND_AGENT, WAIT].concat());
    let run = start_waiting(&site);
    let agent = Pid::from_raw(site.read("agent").trim().parse().unwrap());
    signal::kill(agent, Signal::SIGSTOP).unwrap();
    site.write("go", "");
    wait_until(|| site.read("out").contains("PLAY RECAP"));
    signal(&run, Signal::SIGSTOP);
    let _ = signal::kill(agent, Signal::SIGKILL);
    kill(run);
    (jobs_in_spool(&site) > 0).then_some(site)
}

#[test]
fn a_run_that_is_killed_while_it_tidies_is_resumed_to_finish_that() {
    let site = (0..5).find_map(|_| killed_while_tidying()).unwrap();
    site.run("resume").succeeded();
    assert_eq!((logged(&site), jobs_in_spool(&site)), ("-then".into(), 0));
}

#[test]
fn the_job_of_a_task_that_was_removed_is_tidied_too() {
    let site = site("a", &[THEN, SLOW].concat());
    kill(start_slow(&site));
    site.write("go", "");
    site.write("play.yml", super::play(THEN));
    site.run("resume").refused(&["'Slow'", "already ran"]);
    site.run("resume --accept-changes").succeeded();
    assert_eq!(jobs_in_spool(&site), 0);
}
