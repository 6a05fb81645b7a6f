//! `muster resume` and `muster runs`. Commands append to the file `log`, which shows what ran.

mod background;
mod edits;
mod generated;
mod inputs;
mod replay;
mod returning;
mod signals;
mod store;

use std::os::unix::process::CommandExt;
use std::process::{Child, Stdio};

use nix::sys::signal::{SigHandler, Signal};
use nix::unistd::Pid;

use crate::site::{Ran, Site, wait_until};

const RUN: &str = "run play.yml -i hosts";
/// Fails until the file `mended` exists.
const GATE: &str = "- { name: Gate, shell: test -e mended }\n";

/// `rest` is YAML that starts at the left margin: the play's tasks, then any other keywords.
fn play(rest: &str) -> String {
    let rest: String = rest.lines().map(|line| format!("  {line}\n")).collect();
    format!("- hosts: all\n  connection: local\n  gather_facts: false\n  tasks:\n{rest}")
}

fn site(hosts: &str, rest: &str) -> Site {
    Site::with(&[("hosts", &hosts.replace(' ', "\n")), ("play.yml", &play(rest)), ("log", "")])
}

fn logged(site: &Site) -> String {
    site.read("log").split_whitespace().collect::<Vec<_>>().join(" ")
}

fn edit(site: &Site, file: &str, from: &str, to: &str) {
    assert!(site.read(file).contains(from));
    site.write(file, site.read(file).replace(from, to));
}

#[track_caller]
fn fail_and_mend(site: &Site) {
    site.run(RUN).refused(&["muster resume 2"]);
    site.write("mended", "");
}

/// A command that logs its start, and ends once the file `go` exists, or the site is gone.
const SLOW: &str = "- name: Slow\n  register: slow\n  shell: echo $$ >pid; echo slow >>log; \
                    until [ -e go ] || [ ! -e log ]; do sleep 0.02; done; echo done >>log; echo said\n";

/// Holds up the controller itself, from when it makes the file `at` until the file `go` exists.
pub const WAIT: &str = r#"
- debug:
    msg: "{{ lookup('pipe', 'echo $$ >pid; touch at; until [ -e go ] || [ ! -e at ]; do sleep 0.02; done') }}"
"#;

/// Its output goes to the file `out`.
fn start(site: &Site) -> Child {
    let out = std::fs::File::create(site.path("out")).unwrap();
    let mut command = site.command(RUN);
    // Under `nohup`, muster would inherit an ignored SIGHUP and keep it so.
    // SAFETY: `signal` may be called between fork and exec, and installs no handler here.
    unsafe {
        command.pre_exec(|| {
            Ok(nix::sys::signal::signal(Signal::SIGHUP, SigHandler::SigDfl).map(drop)?)
        });
    }
    command.stdout(out.try_clone().unwrap()).stderr(Stdio::from(out)).spawn().unwrap()
}

/// Starts a run, and waits until it is inside [`SLOW`].
fn start_slow(site: &Site) -> Child {
    let child = start(site);
    wait_until(|| logged(site).ends_with("slow"));
    child
}

/// Starts a run, and waits until it is inside [`WAIT`].
fn start_waiting(site: &Site) -> Child {
    let child = start(site);
    wait_until(|| site.path("at").exists());
    child
}

fn signal(child: &Child, signal: Signal) {
    nix::sys::signal::kill(Pid::from_raw(child.id() as i32), signal).unwrap();
}

fn kill(mut child: Child) {
    child.kill().unwrap();
    child.wait().unwrap();
}

fn jobs_in_spool(site: &Site) -> usize {
    let entries = std::fs::read_dir(site.path("home/.muster")).into_iter().flatten().flatten();
    entries.filter(|entry| entry.file_name().to_string_lossy().starts_with("job-")).count()
}

/// The agent of a controller that was killed may still be refusing its last order.
#[track_caller]
fn assert_spool_empties(site: &Site) {
    wait_until(|| jobs_in_spool(site) == 0);
}

fn said(ran: Ran) -> String {
    let notes = ran.stderr.clone();
    ran.succeeded() + &notes
}
