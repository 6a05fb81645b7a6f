//! Jobs on a local connection.

use std::fs;
use std::path::Path;
use std::process::Stdio;

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

use super::node::{play, prints};
use crate::site::{Ran, Site, wait_until};

const RUN: &str = "run play.yml -i localhost, -c local";

fn run(tasks: &str) -> (Site, Ran) {
    let site = Site::with(&[("play.yml", &play(tasks))]);
    let ran = site.run(RUN);
    (site, ran)
}

fn is_running(site: &Site, pid_file: &str) -> bool {
    let stat = fs::read_to_string(format!("/proc/{}/stat", site.read(pid_file).trim()));
    stat.is_ok_and(|stat| !stat.contains(") Z "))
}

fn has_content(path: &Path) -> bool {
    fs::metadata(path).is_ok_and(|file| file.len() > 0)
}

/// Leaves an orphan in a session of its own that ignores SIGTERM, and then waits.
const STUBBORN_TREE: &str =
    r#"(setsid sh -c 'trap "" TERM; echo $$ >orphan; exec sleep 600' &); sleep 600"#;

#[test]
fn a_timeout_ends_the_whole_tree() {
    let (site, ran) = run(&format!("- {{ shell: {STUBBORN_TREE:?}, timeout: 5 }}"));
    ran.refused(&["expected time frame (5)"]);
    assert!(!is_running(&site, "orphan"));
    assert!(!site.path("home/.muster").exists());
}

#[test]
fn a_timeout_holds_when_the_controller_is_killed() {
    let site = Site::with(&[(
        "play.yml",
        &play(&format!("- {{ shell: {STUBBORN_TREE:?}, timeout: 5 }}")),
    )]);
    let mut controller = site.command(RUN).stdout(Stdio::null()).spawn().unwrap();
    wait_until(|| has_content(&site.path("orphan")));
    controller.kill().unwrap();
    controller.wait().unwrap();
    wait_until(|| !is_running(&site, "orphan"));
}

#[test]
fn a_command_finishes_when_the_controller_is_killed() {
    let command = "echo >begun; until [ -e go ]; do echo waiting; sleep 0.05; done; echo >ended";
    let site = Site::with(&[("play.yml", &play(&format!("- shell: {command:?}")))]);
    let mut controller = site.command(RUN).stdout(Stdio::null()).spawn().unwrap();
    wait_until(|| site.path("begun").exists());
    controller.kill().unwrap();
    controller.wait().unwrap();
    site.write("go", "");
    wait_until(|| site.path("ended").exists());
}

#[test]
fn a_daemon_outlives_its_command() {
    let daemon =
        "(sh -c 'echo $$ >daemon; while [ -e play.yml ]; do sleep 0.1; done' >/dev/null 2>&1 &)";
    let (site, ran) = run(&format!("- {{ shell: {daemon:?}, timeout: 600 }}"));
    ran.succeeded();
    wait_until(|| has_content(&site.path("daemon")));
    assert!(is_running(&site, "daemon"));
    assert!(!site.path("home/.muster").exists());
}

#[test]
fn a_command_inherits_no_descriptor_or_blocked_signal() {
    let tasks = prints("readlink /proc/$$/fd/* | grep -c -e socket -e muster", "0")
        + &prints("grep SigBlk /proc/self/status | tr -d '\\t0'", "SigBlk:");
    run(&tasks).1.succeeded();
}

#[test]
fn arguments_reach_neither_the_spool_nor_a_command_line() {
    let search =
        "cat ~/.muster/job-* /proc/$PPID/cmdline | grep -ac 'hunter[2]'; ls ~/.muster | wc -l";
    let task = format!("- shell: {{ cmd: {search:?}, stdin: hunter2 }}\n  register: ran\n");
    run(&(task + "  failed_when: ran.stdout_lines != ['0', '1']")).1.succeeded();
}

#[test]
fn a_job_whose_process_dies_has_an_unknown_outcome() {
    let (site, ran) = run("- shell: echo ran >>log; kill -KILL $PPID");
    ran.refused(&["process died on the node", "outcome is unknown"]);
    assert_eq!(site.read("log"), "ran\n");
}

#[test]
fn a_job_is_collected_after_its_agent_dies() {
    let agent = "$(ps -o ppid= -p $(ps -o ppid= -p $PPID))";
    let (site, ran) = run(&prints(&format!("echo ran >>log; kill -KILL {agent}; echo on"), "on"));
    ran.succeeded();
    assert_eq!(site.read("log"), "ran\n");
}

#[test]
fn files_of_every_size_arrive_whole() {
    let sizes = [0, 1, 32 << 10, (32 << 10) + 1, 128 << 10, (7 << 20) + 3];
    let tasks = "- copy: { src: 'in-{{ item }}', dest: './out-{{ item }}' }\n";
    let isolated = "- { copy: { src: 'in-{{ item }}', dest: './apart-{{ item }}' }, timeout: 600,";
    let site = Site::with(&[(
        "play.yml",
        &play(&format!("{tasks}  loop: {sizes:?}\n{isolated} loop: {sizes:?} }}")),
    )]);
    let mut content = vec![0; 8 << 20];
    fastrand::Rng::with_seed(6).fill(&mut content);
    sizes.iter().for_each(|size| site.write(&format!("in-{size}"), &content[..*size]));
    site.run(RUN).succeeded();
    for (size, way) in sizes.iter().flat_map(|size| [(size, "out"), (size, "apart")]) {
        assert!(
            fs::read(site.path(&format!("{way}-{size}"))).unwrap() == content[..*size],
            "{way} {size}"
        );
    }
}

#[test]
fn background_jobs_are_followed_and_cleaned_up() {
    let (site, ran) = run(r#"
- { shell: "until [ -e go ]; do sleep 0.05; done; echo done", async: 600, poll: 0, register: quick }
- { command: sleep 600, async: 1, poll: 0, register: slow }
- { async_status: { jid: "{{ quick.ansible_job_id }}" }, register: early }
- command: touch go
- async_status: { jid: "{{ item.ansible_job_id }}" }
  loop: ["{{ quick }}", "{{ slow }}"]
  register: late
  until: late.finished
  retries: 120
  delay: 1
  ignore_errors: true
- async_status: { jid: "{{ item.ansible_job_id }}", mode: cleanup }
  loop: ["{{ quick }}", "{{ slow }}"]
- { async_status: { jid: "{{ quick.ansible_job_id }}" }, register: gone, ignore_errors: true }
- assert:
    that:
      - early.finished == 0 and early is not changed
      - late.results[0].stdout == 'done' and late.results[0] is changed
      - late.results[1] is failed and late.results[1].msg == 'Timeout exceeded'
      - gone.msg == 'could not find job'
"#);
    ran.succeeded();
    assert!(!site.path("home/.muster").exists());
}

#[test]
fn raw_and_its_relatives_work_locally() {
    run(r#"
- { raw: "cat; echo out; echo err >&2; exit 3", register: raw, ignore_errors: true }
- { raw: "echo $0", args: { executable: /bin/bash }, register: chosen }
- { raw: touch never, check_mode: true, register: checked }
- { wait_for_connection: { timeout: 600 }, register: waited }
- { reboot: { reboot_command: /bin/false }, register: rebooted, ignore_errors: true }
- assert:
    that:
      - raw is failed and [raw.rc, raw.stdout_lines, raw.stderr_lines] == [3, ['out'], ['err']]
      - chosen.stdout_lines == ['/bin/bash']
      - checked is skipped
      - waited is not changed and waited.elapsed >= 0
      - "'would reboot the control node' in rebooted.msg"
"#)
    .1
    .succeeded();
}

#[test]
fn a_killed_script_leaves_no_folder() {
    let site = Site::with(&[
        ("play.yml", &play("- { script: slow.sh, timeout: 5 }")),
        ("slow.sh", "#!/bin/sh\necho \"$0\" >copy\nsleep 600\n"),
    ]);
    site.run(RUN).refused(&["expected time frame"]);
    assert!(!Path::new(site.read("copy").trim()).parent().unwrap().exists());
}

#[test]
fn interrupting_again_ends_the_tree_before_the_controller_leaves() {
    let site = Site::with(&[("play.yml", &play(&format!("- shell: {STUBBORN_TREE:?}")))]);
    let mut controller = site.command(RUN).stdout(Stdio::null()).spawn().unwrap();
    wait_until(|| has_content(&site.path("orphan")));
    let id = Pid::from_raw(controller.id() as i32);
    wait_until(|| {
        kill(id, Signal::SIGINT).unwrap();
        controller.try_wait().unwrap().is_some()
    });
    assert!(!controller.wait().unwrap().success());
    assert!(!is_running(&site, "orphan"));
}

#[test]
fn a_background_job_gets_a_module_too_large_to_travel_with_it() {
    let wait = "until [ -e go ]; do sleep 0.05; done";
    let module =
        format!("#!/bin/sh\n#{}\n{wait}\necho '{{\"word\": \"late\"}}'\n", "x".repeat(300_000));
    let tasks = "- {large: , async: 120, poll: 0, register: job}
- meta: reset_connection
- file: {path: go, state: touch}
- {async_status: {jid: '{{ job.ansible_job_id }}'}, register: ran, until: ran.finished, retries: 600, delay: 0.1}
- assert: {that: ran.word == 'late'}";
    let site = Site::with(&[("library/large", &module), ("play.yml", &play(tasks))]);
    site.run("run play.yml -i here, -c local").succeeded();
}
