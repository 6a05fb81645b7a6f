//! Stopping the controller in the middle of a command.

use std::path::Path;
use std::process::Child;

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

use super::{SLOW, logged, site, start_slow};
use crate::site::{Site, wait_until};

const THEN: &str = "- shell: echo {{ slow.stdout | default('', true) }}-then >>log\n";

fn signal(child: &Child, signal: Signal) {
    kill(Pid::from_raw(child.id() as i32), signal).unwrap();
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
    assert!(!Path::new("/proc").join(site.read("pid").trim()).exists());
    site.write("go", "");
    site.run("resume").succeeded();
    assert_eq!(logged(&site), "slow slow done said-then");
}

#[test]
fn a_kill_during_a_rescue_goes_on_with_the_rescue() {
    let rescue: String = SLOW.lines().map(|line| format!("  {line}\n")).collect();
    let tasks = format!("- block: [shell: echo body >>log; test -e go]\n  rescue:\n{rescue}{THEN}");
    let site = site("a", &tasks);
    let mut run = start_slow(&site);
    run.kill().unwrap();
    run.wait().unwrap();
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
    let mut run = start_slow(&site);
    run.kill().unwrap();
    run.wait().unwrap();
    site.write("go", "");
    site.run("resume").refused(&["the outcome of 'Slow'"]);
    site.run("resume --unknown skip").succeeded();
    assert_eq!(logged(&site).matches("slow").count(), 1);
}
