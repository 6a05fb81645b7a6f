//! Killing the controller, and breaking its link, at random.

use std::os::unix::process::ExitStatusExt;
use std::process::{Child, ExitStatus, Stdio};
use std::time::Duration;

use super::node::Node;
use super::recovery::root_node;

/// Every command appends a line, so one that runs twice or never shows.
const ROUND: &str = r#"
- { shell: "sleep 0.05; echo {{ round }} >>{{ to }}/log; echo {{ round }}", register: echoed }
- set_fact: { chance: "{{ 999999999 | random }}" }
- shell: echo {{ chance }} >{{ to }}/chance; echo {{ echoed.stdout }}-first >>{{ to }}/log
- { shell: "echo {{ round }}-{{ item }} >>{{ to }}/log", loop: [a, b] }
- { copy: { src: large, dest: "{{ to }}/large" }, notify: Reload }
- { lineinfile: { path: "{{ to }}/lines", line: "{{ round }}", create: true }, notify: Restart }
- block:
    - shell: echo {{ round }}-body >>{{ to }}/log; false
  rescue:
    - shell: test $(cat {{ to }}/chance) = {{ chance }} && rm {{ to }}/chance {{ to }}/large
  always:
    - shell: echo {{ round }}-always >>{{ to }}/log
- meta: flush_handlers
"#;

const PLAY: &str = r#"
- hosts: all
  gather_facts: false
  tasks:
    - file: { path: "{{ to }}", state: directory }
    - { include_tasks: round.yml, loop: "{{ range(4) | list }}", loop_control: { loop_var: round } }
  handlers:
    - { name: Reload, shell: "echo reload >>{{ to }}/log" }
    - { name: Restart, shell: "echo restart >>{{ to }}/log" }
"#;

const LINK_FAULTS: [&str; 3] =
    ["signal-sessions KILL", "signal-sessions STOP", "restart-sshd; signal-sessions TERM"];

fn start(node: &Node, arguments: &[&str]) -> Child {
    let out = std::fs::File::create(node.site.path("out")).unwrap();
    let mut command = node.muster(arguments);
    command.env("MUSTER_HEARTBEAT_TIMEOUT", "2").env("MUSTER_RECONNECT_TIMEOUT", "300");
    command.stdout(out.try_clone().unwrap()).stderr(Stdio::from(out)).spawn().unwrap()
}

/// `MUSTER_FAULTS` sets their number. The playbook runs as often as that takes.
#[test]
#[ignore = "needs root"]
fn kills_and_cuts_at_random_points_run_every_command_exactly_once() {
    let wanted: usize = std::env::var("MUSTER_FAULTS").map_or(20, |count| count.parse().unwrap());
    let (node, mut random) = (root_node(), fastrand::Rng::with_seed(7));
    // A fault during the first login of a sitting looks like a host that was never there.
    node.hosts("ansible_user=root ansible_ssh_private_key_file=id ansible_ssh_retries=20 ansible_ssh_timeout=5");
    node.site.write("large", vec![b'x'; 300 << 10]);
    node.site.write("round.yml", ROUND);
    node.site.write("play.yml", PLAY);
    let run =
        |to: &str| start(&node, &["run", "play.yml", "-i", "hosts", "-e", &format!("to={to}")]);
    let files = |folder: &str| node.sh(&format!("cd {folder}; tail -n +1 *"));
    assert!(run("/srv/calm").wait().unwrap().success(), "{}", node.site.read("out"));

    let (mut kills, mut cuts) = (0, 0);
    while kills + cuts < wanted {
        node.sh("rm -rf /srv/rough");
        let mut controller = run("/srv/rough");
        let status = loop {
            // Each fault waits for one more line, so that a slow machine gets on too.
            let lines = || node.sh("cat /srv/rough/log 2>/dev/null | wc -l");
            let before = (random.bool() || lines() == "0").then(lines);
            while before.as_ref() == Some(&lines()) && controller.try_wait().unwrap().is_none() {}
            std::thread::sleep(Duration::from_millis(random.u64(..60)));
            if let Some(status) = controller.try_wait().unwrap() {
                break status;
            }
            if random.usize(..5) < 2 {
                node.sh(random.choice(LINK_FAULTS).unwrap());
                cuts += 1;
            } else {
                controller.kill().unwrap();
                let status = controller.wait().unwrap();
                let runs = node.muster(&["runs"]).output().unwrap().stdout;
                if status.signal().is_none() || !String::from_utf8_lossy(&runs).contains("killed") {
                    // It had finished, and may have been tidying the node.
                    node.sh("rm -f /root/.muster/job-*");
                    break ExitStatus::from_raw(status.code().unwrap_or(0) << 8);
                }
                controller = start(&node, &["resume"]);
                kills += 1;
            }
        };
        assert!(status.success(), "{}", node.site.read("out"));
        assert_eq!(files("/srv/rough"), files("/srv/calm"));
    }
    println!("{kills} kills and {cuts} faults of the link, {} logins", node.logins());
    assert!(kills > 0 && cuts > 0);
    node.sh("signal-sessions KILL");
    node.assert_clean();
}

#[test]
#[ignore = "needs root"]
fn a_reboot_while_the_controller_is_dead_makes_the_outcome_unknown() {
    let node = root_node();
    let tasks = "- shell: echo ran >>/srv/log; until [ -e /srv/go ]; do sleep 0.05; done";
    let mut controller = node.command(tasks).stdout(Stdio::null()).spawn().unwrap();
    node.wait_for("[ -e /srv/log ]");
    controller.kill().unwrap();
    controller.wait().unwrap();
    node.sh("rm /root/.muster/job-*; echo second >/run/boot_id; touch /srv/go");
    let resume = |flags: &[&str]| crate::site::Ran::of(node.muster(&["resume"]).args(flags));
    resume(&[]).refused(&["the node rebooted during the task"]);
    resume(&[]).refused(&["--unknown rerun"]);
    assert_eq!(node.sh("cat /srv/log"), "ran");
    resume(&["--unknown", "rerun"]).succeeded();
    assert_eq!(node.sh("cat /srv/log"), "ran\nran");
    node.assert_clean();
}
