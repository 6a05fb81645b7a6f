//! Python modules share an interpreter on the node, and must not be able to tell.

use std::path::Path;
use std::process::Stdio;
use std::time::{Duration, Instant};

use crate::site::{Ran, Site};

/// Runs `code`, and answers with the `result` that it sets.
const MODULE: &str = r#"
from ansible.module_utils import basic
import os
module = basic.AnsibleModule({'code': {}})
server = int(open('/proc/%d/stat' % os.getppid()).read().rsplit(')')[-1].split()[1])
result = None
exec(module.params['code'])
module.exit_json(result=result, server=server)
"#;

fn site(tasks: &str) -> Site {
    let site = Site::with(&[("library/run.py", MODULE), ("library/other.py", MODULE)]);
    let tasks: String = tasks.lines().map(|line| format!("  {line}\n")).collect();
    site.write("play.yml", format!("- hosts: localhost\n  gather_facts: false\n  tasks:\n{tasks}"));
    site
}

fn wait_until_gone(pid: &str) {
    let deadline = Instant::now() + Duration::from_secs(60);
    // An orphan's parent may be slow to collect it.
    while std::fs::read(Path::new("/proc").join(pid).join("cmdline")).is_ok_and(|it| !it.is_empty())
    {
        assert!(Instant::now() < deadline, "{pid} is still running");
        std::thread::sleep(Duration::from_millis(50));
    }
}

#[test]
#[ignore = "needs ansible-core"]
fn tasks_share_an_interpreter_and_nothing_else() {
    let site = site(
        r#"
- run: { code: "basic.leak = 1; os.environ['LEAK'] = '1'; os.chdir('/'); os.umask(0o777)" }
  register: first
- other: { code: "result = [hasattr(basic, 'leak'), 'LEAK' in os.environ, os.getcwd() == '/', os.umask(0) == 0o777]" }
  register: second
- run: { code: "import random; result = random.random()" }
  loop: [1, 2, 3]
  register: chance
- run: { code: "result = os.environ['WORD']" }
  environment: { WORD: "{{ item }}" }
  loop: [a, b, a]
  register: words
- run: { code: "import atexit; atexit.register(print, 'late'); kept = open('unflushed', 'w'); kept.write('whole')" }
  register: ending
- run: { code: "import sys; print('oh', file=sys.stderr, flush=True); os.kill(os.getpid(), 9)" }
  register: killed
  ignore_errors: true
- assert:
    that:
      - second.server == first.server
      - second.result == [false, false, false, false]
      - chance.results | map(attribute='result') | unique | length == 3
      - words.results | map(attribute='result') | list == ['a', 'b', 'a']
      - ending.warnings[0].endswith('late') and lookup('file', 'unflushed') == 'whole'
      - killed.rc == -9 and killed.module_stderr | trim == 'oh'
- copy: { content: "{{ first.server }}", dest: server }
"#,
    );
    Ran::of(&mut site.command("run play.yml")).succeeded();
    wait_until_gone(&site.read("server"));
}

#[test]
#[ignore = "needs ansible-core"]
fn what_a_module_leaves_for_pythons_exit_is_done() {
    let site = site(
        r#"
- run: { code: "{{ item }}" }
  loop:
    - pass
    - import atexit; atexit.register(os.mkdir, 'handled')
    - basic.kept = open('flushed', 'w'); basic.kept.write('whole')
    - import tempfile; basic.kept = tempfile.NamedTemporaryFile(dir='.', prefix='removed')
    - import threading; threading.Timer(0.3, os.mkdir, ['waited']).start()
- assert:
    that:
      - "'handled' is directory and 'waited' is directory"
      - lookup('file', 'flushed') == 'whole'
      - query('fileglob', playbook_dir ~ '/removed*') == []
"#,
    );
    Ran::of(&mut site.command("run play.yml")).succeeded();
}

#[test]
#[ignore = "needs ansible-core"]
fn a_library_that_an_earlier_task_installs_is_found() {
    let site = site(
        r#"
- environment: { PYTHONUSERBASE: "{{ playbook_dir }}/base" }
  vars: { ansible_python_interpreter: /usr/bin/python3 }
  block:
    - run: { code: "import site; result = site.getusersitepackages()" }
      register: before
    - file: { path: "{{ before.result }}", state: directory }
    - copy: { content: "WORD = 'new'", dest: "{{ before.result }}/fresh.py" }
    - run: { code: "import fresh; result = fresh.WORD" }
      register: after
      failed_when: after.result | default('') != 'new'
"#,
    );
    Ran::of(&mut site.command("run play.yml")).succeeded();
}

#[test]
#[ignore = "needs ansible-core"]
fn a_module_and_its_programs_end_with_their_job() {
    let site = site(
        r#"
- run: { code: pass }
- run: { code: "os.system('echo $$ >pid.new; mv pid.new pid; exec sleep 600')" }
"#,
    );
    let mut run =
        site.command("run play.yml").stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
    while !site.path("pid").exists() {
        assert!(run.try_wait().unwrap().is_none());
        std::thread::sleep(Duration::from_millis(50));
    }
    while run.try_wait().unwrap().is_none() {
        nix::sys::signal::kill(
            nix::unistd::Pid::from_raw(run.id() as i32),
            nix::sys::signal::SIGINT,
        )
        .unwrap();
        std::thread::sleep(Duration::from_secs(1));
    }
    wait_until_gone(site.read("pid").trim());
}
