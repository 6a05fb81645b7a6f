//! What the real binary shows of any playbook on a terminal, and what it asks there.

use std::io::Write;
use std::time::Duration;

use nix::sys::termios::{LocalFlags, SpecialCharacterIndices, tcgetattr};

use crate::pty::Terminal;
use crate::site::Site;
use crate::snapshots::hold_against_screen;

const RUN: &str = "run play.yml -i a,b -c local";

impl Terminal {
    fn run(site: &Site, environment: &[(&str, &str)]) -> Self {
        Self::start(site.command(RUN), environment)
    }
}

fn site(tasks: &str) -> Site {
    Site::with(&[("play.yml", &format!("- hosts: all\n  gather_facts: false\n  tasks:{tasks}"))])
}

#[test]
fn a_slow_host_shows_its_output_and_holds_back_no_failure() {
    let site = site(
        r#"
    - name: Wait
      shell: |
        [ {{ inventory_hostname }} = a ] || exit 3
        printf 'pulling\a %0200d\n' 1
        until [ -e go ]; do sleep 0.05; done
      timeout: 50"#,
    );
    let mut terminal = Terminal::run(&site, &[]);
    terminal.wait_for("1 running, 1 failed in [all]");
    terminal.wait_for(&format!("    │ pulling\\u0007 {}…", "0".repeat(58)));
    let shown = terminal.wait_for("fatal: [b]: FAILED!");
    site.write("go", "");
    assert!(shown.contains("times out in 0:") && !shown.contains('\x07'), "{shown}");
    assert!(terminal.wait_for("PLAY RECAP").contains("\x1b[0;33mchanged: [a]"));
    assert_eq!(terminal.child.wait().unwrap().code(), Some(2));
}

#[test]
fn a_prompt_has_the_terminal_to_itself_and_no_color_holds() {
    let site = site(
        "
    - {pause: {prompt: Which one}, register: typed, run_once: true}
    - debug: {msg: 'You chose {{ typed.user_input }}'}",
    );
    let mut terminal = Terminal::run(&site, &[("NO_COLOR", "1")]);
    terminal.wait_for("Which one:\r\n");
    // Long enough for the live lines to have come, were they not held back.
    std::thread::sleep(Duration::from_millis(400));
    terminal.keyboard.write_all(b"this\n").unwrap();
    let shown = terminal.wait_for("PLAY RECAP");
    assert!(shown.contains("Which one:\r\nthis\r\n"), "{shown:?}");
    assert!(
        shown.contains("ok: [a] => You chose this") && !shown.contains("\x1b[0;3"),
        "{shown:?}"
    );
    assert!(terminal.child.wait().unwrap().success());
}

#[test]
fn ctrl_c_in_a_pause_asks_whether_to_go_on() {
    for (pause, sign) in [("{minutes: 9}", "'A' = abort)"), ("{prompt: Ready}", "Ready:")] {
        let site = site(&format!(" [pause: {pause}, debug: {{msg: onward}}]"));
        for (key, status) in [(b"c", 0), (b"A", 99), (b"\x03", 99)] {
            let mut terminal = Terminal::run(&site, &[("NO_COLOR", "1")]);
            terminal.wait_for(sign);
            terminal.keyboard.write_all(b"\x03").unwrap();
            terminal.wait_for("Press 'C' to continue the play or 'A' to abort");
            terminal.keyboard.write_all(&[b'x', key[0]]).unwrap();
            assert_eq!(terminal.wait_for("PLAY RECAP").contains("=> onward"), status == 0);
            assert_eq!(terminal.child.wait().unwrap().code(), Some(status));
            let mode = tcgetattr(&terminal.keyboard).unwrap();
            assert_eq!(mode.control_chars[SpecialCharacterIndices::VINTR as usize], 3);
            assert!(mode.local_flags.contains(LocalFlags::ECHO | LocalFlags::ICANON));
        }
    }
}

#[test]
fn on_a_terminal_nothing_but_yes_confirms() {
    let site = site(" [kube_confirm: {question: Reset, unattended: true}]");
    // The second is Ctrl-D, and the third is not UTF-8.
    for (typed, confirms) in
        [(&b"no\n"[..], false), (b"\x04", false), (b"\xe9\n", false), (b"yes\n", true)]
    {
        let mut terminal = Terminal::run(&site, &[]);
        terminal.wait_for("Type yes to go on: ");
        terminal.keyboard.write_all(typed).unwrap();
        terminal.wait_for(if confirms { "PLAY RECAP" } else { "the operator did not confirm" });
        assert_eq!(terminal.child.wait().unwrap().success(), confirms, "{typed:?}");
    }
    site.run("run play.yml -i a, -c local").succeeded();
}

fn transcript(site: &Site, arguments: &str) -> String {
    Terminal::start(site.command(arguments), &[]).finish().1
}

const SKIPS_AND_A_FAILURE: &str = "
    - {name: Nobody, command: 'true', when: false}
    - {name: Nothing, command: 'true', loop: [1, 2], when: false}
    - {name: Only b, command: 'true', when: inventory_hostname == 'b'}
    - {name: Note it, set_fact: {noted: true}}
    - {name: More, include_tasks: more.yml}
    - {name: Unless ready, command: test -e ready, changed_when: false}
    - {name: Nobody again, debug: , when: false}";

#[test]
fn skipped_and_replayed_tasks_are_folded() {
    let site = site(SKIPS_AND_A_FAILURE);
    site.write("more.yml", "- {name: Each, command: 'true', loop: [1, 2]}");
    let first = transcript(&site, &format!("{RUN} -f 1"));
    site.write("ready", "");
    hold_against_screen("folding", &site, &(first + "\n" + &transcript(&site, "resume")));
}

#[test]
fn nothing_is_folded_with_verbosity_or_in_a_pipe() {
    let site = site(" [{name: Nobody, debug: , when: false, vars: {muster_phase: One}}]");
    let piped = site.run(&format!("{RUN} --output text")).succeeded();
    for shown in [piped, transcript(&site, &format!("{RUN} -v"))] {
        assert!(shown.contains("TASK [Nobody]") && shown.contains("skipping: [b]"), "{shown}");
    }
}

#[test]
fn another_projects_run_is_not_resumed_by_mistake() {
    let (here, there) = (site(" [fail: ]"), site(" [command: test -e ready]"));
    let home = here.path("home");
    here.run(RUN).refused(&[]);
    there.command(RUN).env("HOME", &home).output().unwrap();
    here.run(&format!("{RUN} --check")).refused(&[]);
    there.command(RUN).env("HOME", &home).output().unwrap();
    there.write("ready", "");

    let elsewhere = format!("play.yml in {}", there.path("").display());
    let elsewhere = elsewhere.trim_end_matches('/');
    let runs = transcript(&here, "runs");
    assert!(
        runs.contains("play.yml --check in this directory") && runs.contains(elsewhere),
        "{runs}"
    );
    let own = runs.lines().nth(3).unwrap().split(' ').next().unwrap();
    let said = here.run("report -o page.html").stderr;
    assert!(
        said.contains(elsewhere) && said.contains(&format!("muster report {own} -o page.html")),
        "{said}"
    );

    let mut terminal = Terminal::start(here.command("resume"), &[]);
    assert!(terminal.answer("Type yes to resume that: ", "no").contains(elsewhere));
    let (status, shown) = terminal.finish();
    assert!(status != 0 && shown.contains(&format!("muster resume {own}")), "{shown}");
    // A script gets the latest run, as it asks.
    let resumed = here.run("resume");
    assert!(resumed.stderr.contains(elsewhere), "{}", resumed.stderr);
    resumed.succeeded();
}
