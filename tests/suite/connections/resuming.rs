//! Resuming over SSH: kills and cuts at random, and nodes that are not as they were.

use std::os::unix::process::ExitStatusExt;
use std::process::{Child, ExitStatus, Stdio};
use std::time::Duration;

use super::node::Node;
use super::recovery::root_node;
use crate::resuming::WAIT;
use crate::site::{Ran, wait_until};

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
    // A fault during the first login of an invocation looks like a host that was never there.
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
                    // It had finished.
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
    // A frozen session outlives its socket, and an agent that it had just started waits for it.
    node.sh("signal-sessions KILL; ps -o pid=,stat= -C sshd,sshd-session | awk '$2 ~ /^T/ { print $1 }' | xargs -r kill -s KILL || true");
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
    resume(&node, &[]).refused(&["the node rebooted during the task"]);
    resume(&node, &[]).refused(&["--unknown rerun"]);
    assert_eq!(node.sh("cat /srv/log"), "ran");
    resume(&node, &["--unknown", "rerun"]).succeeded();
    assert_eq!(node.sh("cat /srv/log"), "ran\nran");
    node.assert_clean();
}

fn resume(node: &Node, flags: &[&str]) -> Ran {
    Ran::of(node.muster(&["resume"]).args(flags))
}

#[test]
#[ignore = "needs root"]
fn an_agent_that_wakes_does_not_carry_out_an_order_that_another_has() {
    for controller_is_killed in [false, true] {
        let node = root_node();
        let tasks = format!("- ping:{WAIT}- {{ name: Migrate, shell: echo ran >>/srv/log }}");
        node.site.write("play.yml", super::node::play(&tasks));
        let out = std::fs::File::create(node.site.path("out")).unwrap();
        let mut command = node.muster(&["run", "play.yml", "-i", "hosts"]);
        command.env("MUSTER_HEARTBEAT_TIMEOUT", if controller_is_killed { "600" } else { "4" });
        let mut controller = command.stdout(out).spawn().unwrap();
        wait_until(|| node.site.path("at").exists());
        let agents = node.sh("ps -eo pid,args | awk '/[_]_agent$/ { printf \"%s \", $1 }'");
        node.sh(&format!("kill -STOP {agents}; touch go"));
        if controller_is_killed {
            wait_until(|| node.site.read("out").contains("[Migrate]"));
            std::thread::sleep(Duration::from_millis(500));
            controller.kill().unwrap();
        }
        assert_eq!(controller.wait().unwrap().success(), !controller_is_killed);
        if controller_is_killed {
            resume(&node, &[]).succeeded();
        }
        node.sh(&format!("kill -CONT {agents} || true"));
        node.assert_clean();
        assert_eq!(node.sh("cat /srv/log"), "ran");
    }
}

const HARDEN: &str = "- shell: echo hardened >>/srv/log\n- command: test -e /srv/mended";

#[test]
#[ignore = "needs root"]
fn a_host_at_another_address_is_another_machine_unless_the_operator_knows_better() {
    let choices = [
        (&["--accept-changes"][..], "hardened\nhardened"),
        (&["--same-machine", "node"], "hardened"),
    ];
    for (flags, expected) in choices {
        let node = root_node();
        node.run(HARDEN).refused(&["muster resume"]);
        node.sh("touch /srv/mended; sed -i s/127.0.0.1/127.0.0.2/ hosts");
        resume(&node, &[]).refused(&["node was at 127.0.0.1 and is now at 127.0.0.2"]);
        resume(&node, flags).succeeded();
        assert_eq!(node.sh("cat /srv/log"), expected);
        node.assert_clean();
    }
}

#[test]
#[ignore = "needs root"]
fn a_new_machine_at_the_same_address_does_not_inherit_the_finished_tasks() {
    let node = root_node();
    node.sh("echo 1111 >/etc/machine-id");
    node.run(HARDEN).refused(&["muster resume"]);
    node.sh("echo 2222 >/etc/machine-id; rm /srv/log; touch /srv/mended");
    resume(&node, &[]).refused(&["node at 127.0.0.1 is not the machine", "--same-machine node"]);
    resume(&node, &[]).refused(&["no longer the machine that it was"]);
    resume(&node, &["--accept-changes"]).succeeded();
    assert_eq!(node.sh("cat /srv/log"), "hardened");
}

#[test]
#[ignore = "needs root"]
fn a_list_of_peers_is_written_again_when_a_host_comes_back() {
    let node = root_node();
    node.site.write("hosts", "127.0.0.[1:3]\n[all:vars]\nansible_user=root\nansible_ssh_private_key_file=id\nansible_ssh_timeout=60");
    node.site.write("peers.j2", "{{ ansible_play_hosts | map('last') | join }}\n");
    let tasks = r#"
- shell: test {{ inventory_hostname }} != 127.0.0.1 || test -e /srv/mended
- { template: { src: peers.j2, dest: "/srv/peers-{{ inventory_hostname }}" }, notify: Reload }
- lineinfile: { path: "/srv/peers-{{ inventory_hostname }}", line: more }
handlers:
- { name: Reload, shell: "cp /srv/peers-{{ inventory_hostname }} /srv/loaded-{{ inventory_hostname }}" }
"#;
    node.run(tasks).refused(&["muster resume"]);
    assert_eq!(node.sh("touch /srv/mended; cat /srv/loaded-* | xargs"), "23 more 23 more");
    assert!(resume(&node, &[]).succeeded().contains("is applied again"));
    assert_eq!(node.sh("cat /srv/loaded-* | xargs"), "123 more 123 more 123 more");
    node.assert_clean();
}
