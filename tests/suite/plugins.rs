//! Action, vars and callback plugins that go wrong, and what callbacks are told.
//! `tests/cases/python` has their results beside Ansible's.

use std::process::Command;

use serde_json::Value;

use crate::cases::ansible_package;
use crate::site::{Ran, Site};

fn site(tasks: &[&str], files: &[(&str, &str)]) -> Site {
    let site = Site::with(files);
    let tasks = tasks.join("\n  - ");
    site.write("play.yml", format!("- hosts: all\n  gather_facts: false\n  tasks:\n  - {tasks}"));
    site.write("hosts", "a ansible_connection=local\nb ansible_connection=local\n");
    site
}

fn action(body: &str) -> String {
    format!(
        "import ctypes, os, time\nfrom ansible.plugins.action import ActionBase\n\
         class ActionModule(ActionBase):\n def run(self, tmp=None, task_vars=None):\n  {body}\n"
    )
}

fn callback(kind: &str, methods: &str) -> String {
    format!(
        "import os, time\nfrom ansible.plugins.callback import CallbackBase\n\
         class CallbackModule(CallbackBase):\n CALLBACK_VERSION = 2.0\n CALLBACK_TYPE = '{kind}'\n\
         \x20{methods}\n"
    )
}

const RUN: &str = "run play.yml -i hosts";

#[test]
#[ignore = "needs ansible-core"]
fn an_action_that_crashes_or_hangs_fails_its_task_with_its_name_and_traceback() {
    for (body, cause) in [
        ("return {}['key']", "KeyError: 'key'"),
        ("ctypes.string_at(0)", "its process ended"),
        ("time.sleep(600)", "plugin_timeout"),
    ] {
        let tasks = ["{own: {}, ignore_errors: true}", "debug: msg=after"];
        let site = site(&tasks, &[("action_plugins/own.py", &action(body))]);
        let output =
            Ran::of(site.command(RUN).args(["-l", "a"]).env("MUSTER_PLUGIN_TIMEOUT", "15"));
        let output = output.succeeded();
        for phrase in ["the action plugin 'own'", cause, "own.py\\\", line 5", "after"] {
            assert!(output.contains(phrase), "no {phrase:?} in {output}");
        }
    }
}

#[test]
#[ignore = "needs ansible-core"]
fn a_filter_that_ends_python_does_not_fail_later_tasks() {
    let plugin = "import os\nclass FilterModule:\n def filters(self):\n  \
                  return {'leave': os._exit, 'crash': lambda it: {}[it], 'same': lambda it: it}";
    let tasks = [
        "{debug: {msg: '{{ 7 | leave }}'}, ignore_errors: true}",
        "debug: {msg: '{{ \"alive\" | same }}'}",
        "debug: {msg: '{{ 7 | crash }}'}",
    ];
    let site = site(&tasks, &[("filter_plugins/own.py", plugin)]);
    let phrases =
        ["its process ended", "=> alive", "the filter 'crash' failed", "own.py\", line 4"];
    Ran::of(site.command(RUN).args(["--output", "text"])).refused(&phrases);
}

#[test]
#[ignore = "needs ansible-core"]
fn hosts_run_an_action_side_by_side_and_a_timeout_ends_it() {
    let meet = "open(task_vars['inventory_hostname'], 'w').write(str(os.getpid()))\n  \
                while not all(map(os.path.exists, self._task.args['with'])): time.sleep(0.05)\n  \
                return {}";
    let tasks = ["own: {with: [a, b]}", "{own: {with: [nobody]}, timeout: 2}"];
    let site = site(&tasks, &[("action_plugins/own.py", &action(meet))]);
    site.run(RUN).refused(&["ok=1", "expected time frame (2)"]);
    let status = format!("/proc/{}/status", site.read("a"));
    let is_running = || std::fs::read_to_string(&status).is_ok_and(|it| !it.contains("zombie"));
    crate::site::wait_until(|| !is_running());
}

#[test]
#[ignore = "needs ansible-core"]
fn a_resume_does_not_repeat_what_an_action_did() {
    let body = "open('on-controller', 'a').write('x')\n  \
                return self._low_level_execute_command('printf x >>on-node')";
    let tasks = ["{own: {}, environment: {A: b}}", "command: test -e mended"];
    let site = site(&tasks, &[("action_plugins/own.py", &action(body))]);
    site.run("run play.yml -i hosts -l a").refused(&["non-zero return code"]);
    site.write("mended", "");
    site.run("resume").succeeded();
    assert_eq!([site.read("on-controller"), site.read("on-node")], ["x", "x"]);
}

#[test]
#[ignore = "needs ansible-core"]
fn under_no_log_what_an_action_prints_is_hidden() {
    let body = "print(self._task.args['word'])\n  raise ValueError(self._task.args['word'])";
    let site = site(&["{own: {word: hunter2}, no_log: true}"], &[]);
    site.write("action_plugins/own.py", action(body));
    let ran = site.run(RUN);
    assert!(!format!("{ran:?}").contains("hunter2"), "{ran:?}");
    ran.refused(&["no_log"]);
}

#[test]
#[ignore = "needs ansible-core"]
fn a_vars_plugin_that_fails_stops_the_run_before_any_task() {
    let plugin = "from ansible.plugins.vars import BaseVarsPlugin\n\
                  class VarsModule(BaseVarsPlugin):\n def get_vars(self, *_): return 1 / 0";
    let site = site(&["copy: {content: x, dest: out}"], &[("vars_plugins/own.py", plugin)]);
    site.run(RUN).refused(&["vars_plugins/own.py failed", "ZeroDivisionError", "line 3"]);
    assert!(!site.path("out").exists());
}

#[test]
#[ignore = "needs ansible-core"]
fn a_callback_holds_up_no_host_and_learns_no_secret() {
    // It gets past the play's start only once the last task has run.
    let methods = "def v2_playbook_on_play_start(self, play):\n  \
                   while not os.path.exists('last'): time.sleep(0.05)\n \
                   def v2_runner_on_ok(self, it): print('heard', it._task.args, it._result)";
    let tasks = ["{command: echo hunter2, no_log: true}", "command: touch last"];
    let site = site(&tasks, &[("callback_plugins/own.py", &callback("aggregate", methods))]);
    let output = site.run(RUN).succeeded();
    assert_eq!(output.matches("heard").count(), 4, "{output}");
    assert!(output.contains("touch last") && !output.contains("hunter2"), "{output}");
}

#[test]
#[ignore = "needs ansible-core"]
fn a_callback_that_is_behind_sees_the_time_of_each_event() {
    let methods = "def v2_playbook_on_play_start(self, play):\n  \
                   while not os.path.exists('last'): time.sleep(0.05)\n \
                   def v2_playbook_on_task_start(self, *_, **__):\n  \
                   print('began', time.time() < os.stat('last').st_mtime)";
    let tasks = ["command: sleep 0.1", "{command: touch last, run_once: true}"];
    let site = site(&tasks, &[("callback_plugins/own.py", &callback("aggregate", methods))]);
    let output = site.run(RUN).succeeded();
    assert!(output.contains("began True"), "{output}");
}

#[test]
#[ignore = "needs ansible-core"]
fn the_output_is_the_plugins_unless_it_is_missing_or_a_format_is_asked_for() {
    let methods = "def v2_playbook_on_stats(self, stats): print(stats.summarize('a')['ok'], 'ok')";
    let site = site(&["ping:"], &[("callback_plugins/own.py", &callback("stdout", methods))]);
    let with = |name| Ran::of(site.command(RUN).env("ANSIBLE_STDOUT_CALLBACK", name));
    assert_eq!(with("own").succeeded(), "1 ok\n");
    let missing = with("absent");
    assert!(missing.stderr.contains("absent is not run"), "{missing:?}");
    assert!(missing.succeeded().contains("PLAY RECAP"));
    let mut as_json = site.command("run play.yml -i hosts --output json");
    let lines = Ran::of(as_json.env("ANSIBLE_STDOUT_CALLBACK", "own")).succeeded();
    assert!(lines.lines().all(|line| line.starts_with('{')), "{lines}");
}

#[test]
#[ignore = "needs ansible-core"]
fn a_callback_that_ends_its_process_is_reported() {
    let methods = "def v2_playbook_on_stats(self, stats): os._exit(3)";
    let site = site(&["ping:"], &[("callback_plugins/own.py", &callback("aggregate", methods))]);
    let ran = site.run(RUN);
    assert!(ran.stderr.contains("missed a part of the run"), "{ran:?}");
    ran.succeeded();
}

const JOB: &str = "
- name: The job
  hosts: all
  tasks:
    - {name: Change, command: echo changed, notify: Restart}
    - {name: Skip, debug: {}, when: false}
    - {name: Loop, debug: {var: item}, loop: [1, 2], when: item == 1}
    - {name: Hide, command: echo hunter2, no_log: true}
    - {name: Ignore, command: 'false', ignore_errors: true}
    - {name: Delegate, ping: {}, delegate_to: localhost}
    - {name: Include, include_tasks: more.yml}
    - {name: Keep, set_fact: {kept: 1, cacheable: true}}
    - {name: Hand on, set_stats: {data: {artifact: 1}}}
    - {name: Fail, fail: {}, when: inventory_hostname == 'b'}
  handlers:
    - {name: Restart, debug: {msg: restarted}}
";

/// What AWX reads of a job: its events without times and ids, its status, and its fact cache.
fn job_under_runner(site: &Site, name: &str, path: &str) -> Vec<String> {
    let mut runner = Command::new(ansible_package().join("ansible-runner"));
    runner.args(["run", ".", "--playbook", "job.yml", "--ident", name]).current_dir(site.path(""));
    runner.env_clear().env("PATH", path).env("HOME", site.path("home")).env("LANG", "C.UTF-8");
    assert_eq!(runner.output().unwrap().status.code(), Some(2));
    let artifacts = format!("artifacts/{name}");
    let mut seen = vec![site.read(&format!("{artifacts}/status"))];
    let facts: Value =
        serde_json::from_str(&site.read(&format!("{artifacts}/fact_cache/a"))).unwrap();
    seen.push(format!("{} {}", facts["kept"], facts["ansible_hostname"]));
    for file in std::fs::read_dir(site.path(&artifacts).join("job_events")).unwrap() {
        let text = std::fs::read_to_string(file.unwrap().path()).unwrap();
        assert!(!text.contains("hunter2"), "{text}");
        let mut event: Value = serde_json::from_str(&text).unwrap();
        event.sort_all_objects();
        let data = &event["event_data"];
        let fields = "play play_pattern task task_action resolved_action task_path host handler \
                      ignore_errors event_loop ok changed failures skipped ignored artifact_data";
        let fields = fields.split_whitespace().map(|field| data[field].to_string());
        let results = ["changed", "msg", "stdout", "item"].map(|it| data["res"][it].to_string());
        let all = fields.chain(results).collect::<Vec<_>>().join(" ");
        if event["event"] != "verbose" && event["event"] != "warning" {
            seen.push(format!("{} {all}", event["event"]));
        }
    }
    seen.sort();
    seen
}

#[test]
#[ignore = "needs the ansible package"]
fn ansible_runner_gets_the_events_that_it_gets_from_ansible() {
    let hosts = "[all]\na\nb\n[all:vars]\nansible_connection=local\n\
                 ansible_python_interpreter=auto_silent\n";
    let more = "- {name: Included, ping: {}}";
    let site = Site::with(&[
        ("project/job.yml", JOB),
        ("project/more.yml", more),
        ("inventory/hosts", hosts),
        ("links/.keep", ""),
    ]);
    std::os::unix::fs::symlink(env!("CARGO_BIN_EXE_muster"), site.path("links/ansible-playbook"))
        .unwrap();
    let path = format!("{}:/usr/bin:/bin", ansible_package().display());
    let expected = job_under_runner(&site, "ansible", &path);
    let seen =
        job_under_runner(&site, "muster", &format!("{}:{path}", site.path("links").display()));
    assert!(expected.len() > 60, "{expected:#?}");
    let (expected, seen) = (expected.join("\n"), seen.join("\n"));
    assert!(expected == seen, "{}", similar::TextDiff::from_lines(&expected, &seen).unified_diff());
}
