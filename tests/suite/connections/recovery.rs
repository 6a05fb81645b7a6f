//! Losing the connection. A reboot here is a stand-in: a new boot id, and all sessions killed.

use std::process::Stdio;

use super::node::{Node, prints};
use crate::site::Ran;

pub fn root_node() -> Node {
    let node = Node::start();
    node.hosts("ansible_user=root ansible_ssh_private_key_file=id");
    node.sh("echo first >/run/boot_id; mount --bind /run/boot_id /proc/sys/kernel/random/boot_id");
    node
}

fn run_impatiently(node: &Node, tasks: &str) -> Ran {
    let mut command = node.command(tasks);
    command.env("MUSTER_HEARTBEAT_TIMEOUT", "3").env("MUSTER_RECONNECT_TIMEOUT", "300");
    Ran::of(&mut command)
}

#[test]
#[ignore = "needs root"]
fn a_command_runs_once_through_a_cut_a_stall_and_a_restart_of_sshd() {
    let node = root_node();
    let faults = [
        "signal-sessions KILL",
        "signal-sessions STOP",
        "kill $(cat /run/sshd.pid); signal-sessions KILL; sleep 2; restart-sshd",
    ];
    let task = |fault| {
        prints(
            &format!("PATH=/run/bin:$PATH; echo a; echo ran >>/srv/log; {fault}; echo b"),
            "a\nb",
        )
    };
    run_impatiently(&node, &faults.map(task).concat()).succeeded();
    assert_eq!(node.sh("wc -l </srv/log"), "3");
    assert!(node.logins() >= 4);
    node.assert_clean();
}

#[test]
#[ignore = "needs root"]
fn a_host_that_stays_away_is_unreachable_and_holds_up_no_other() {
    let node = root_node();
    node.site.write("hosts", "127.0.0.[1:2]\n[all:vars]\nansible_user=root\nansible_ssh_private_key_file=id\nansible_ssh_timeout=60");
    let silence = "ip rule add pref 2 table local; ip rule add pref 1 to 127.0.0.2 blackhole; ip rule del pref 0";
    let tasks = format!(
        "- ping:\n- {{ shell: {silence:?}, when: inventory_hostname == '127.0.0.2' }}\n- command: touch /srv/{{{{ inventory_hostname }}}}"
    );
    let mut command = node.command(&tasks);
    Ran::of(command.env("MUSTER_HEARTBEAT_TIMEOUT", "10").env("MUSTER_RECONNECT_TIMEOUT", "0"))
        .refused(&["UNREACHABLE", "not back within 0 s", "silent for 10 s", "outcome is unknown"]);
    assert_eq!(node.sh("ls /srv"), "127.0.0.1");
    node.wait_for("! ps -eo args | grep -q '[_]_agent'");
}

#[test]
#[ignore = "needs root"]
fn a_command_that_a_reboot_cuts_short_is_not_run_again() {
    let node = root_node();
    // In the third boot, the job's record did not reach the disk.
    for (boot, losing) in [("second", ":"), ("third", "rm ~/.muster/job-*")] {
        let crash = "/run/bin/signal-sessions STOP; kill -KILL $(ps -o ppid= -p $PPID) $PPID; /run/bin/signal-sessions KILL";
        let command =
            format!("echo ran >>/srv/{boot}; echo {boot} >/run/boot_id; {losing}; {crash}");
        node.run(&format!("- shell: {command:?}"))
            .refused(&["UNREACHABLE", "the node rebooted during the task"]);
        assert_eq!(node.sh(&format!("cat /srv/{boot}")), "ran");
    }
}

#[test]
#[ignore = "needs root"]
fn reboot_waits_for_the_new_boot() {
    let node = root_node();
    node.site.write(
        "shutdown",
        r#"#!/bin/sh
printf '%s|' "$@" >/srv/arguments
PATH=/run/bin:$PATH setsid -f sh -c 'echo >/srv/detached; sleep 1; kill $(cat /run/sshd.pid); signal-sessions KILL
    sleep 2; echo second >/run/boot_id; restart-sshd; sleep 1; touch /srv/ready' >/dev/null 2>&1 </dev/null
until [ -e /srv/detached ]; do sleep 0.05; done
"#,
    );
    node.run(
        r#"
- ping:
- reboot: { search_paths: [/srv, /mnt], msg: "it's time", test_command: ls /srv/ready }
  register: done
  failed_when: not (done.rebooted and done.changed and done.elapsed >= 3)
- command: ls /srv/ready
"#,
    )
    .succeeded();
    assert_eq!(node.sh("cat /srv/arguments"), "-r|+0|it's time|");
    node.run("- reboot: { reboot_command: /bin/true, reboot_timeout: 2 }")
        .refused(&["Timed out waiting for last boot time check (timeout=2)"]);
    node.run("- reboot: { reboot_command: /bin/false }").refused(&["Reboot command failed"]);
    node.run("- reboot: { search_paths: [/srv] }")
        .refused(&["Unable to find command", "search paths: /srv"]);
}

#[test]
#[ignore = "needs root"]
fn wait_for_connection_outlasts_a_closed_port() {
    let node = root_node();
    node.sh("kill $(cat /run/sshd.pid)");
    node.wait_for("[ ! -e /run/sshd.pid ]");
    node.run("- wait_for_connection: { timeout: 1 }").refused(&[
        "FAILED",
        "timed out waiting for ping module test",
        "Connection refused",
    ]);
    let mut waiting = node.command("- wait_for_connection:").stdout(Stdio::null()).spawn().unwrap();
    node.sh("sleep 2; restart-sshd");
    assert!(waiting.wait().unwrap().success());
}

/// `MUSTER_FAULT_ROUNDS` makes the playbook, and so the number of faults, larger.
#[test]
#[ignore = "needs root"]
fn random_faults_leave_what_an_undisturbed_run_leaves() {
    let rounds: usize =
        std::env::var("MUSTER_FAULT_ROUNDS").map_or(12, |count| count.parse().unwrap());
    let (node, mut random) = (root_node(), fastrand::Rng::with_seed(8));
    let mut content = vec![0; 4 << 20];
    random.fill(&mut content);
    node.site.write("large", &content);
    let round = |round| {
        format!(
            r#"
- shell: sleep 0.1; echo {round} >>/srv/commands
- {{ copy: {{ src: large, dest: /srv/large-{slot} }}, register: copied, failed_when: copied is not changed }}
- {{ lineinfile: {{ path: /srv/lines, line: "{round}", create: true }}, register: added, failed_when: added is not changed }}
- fetch: {{ src: /srv/large-{slot}, dest: fetched-{slot}, flat: true }}
- shell: cmp /mnt/large /mnt/fetched-{slot} && rm /mnt/fetched-{slot}
- {{ file: {{ path: /srv/large-{slot}, state: absent }}, register: removed, failed_when: removed is not changed }}"#,
            slot = round % 2
        )
    };
    let faults = [
        "signal-sessions KILL",
        "signal-sessions KILL",
        "restart-sshd; signal-sessions TERM",
        "signal-sessions STOP",
    ];
    let mut fault = |_| {
        format!(
            "sleep 0.{:03}; {}; echo >>/srv/faults; [ ! -e /srv/over ] || exit 0\n",
            random.u32(100..1000),
            random.choice(faults).unwrap()
        )
    };
    let script: String = (0..rounds * 2).map(&mut fault).collect();
    node.run("- ping:").succeeded();

    let tasks =
        format!("- command: touch /srv/begun{}", (0..rounds).map(round).collect::<String>());
    let script =
        format!("until [ -e /srv/begun ] || [ -e /srv/over ]; do sleep 0.05; done\n{script}");
    let mut disturbing = node.script(&script).spawn().unwrap();
    let ran = run_impatiently(&node, &tasks);
    node.sh("touch /srv/over");
    assert!(disturbing.wait().unwrap().success());
    ran.succeeded();
    let expected = (0..rounds).map(|round| round.to_string()).collect::<Vec<_>>().join("\n");
    assert_eq!([node.sh("cat /srv/commands"), node.sh("cat /srv/lines")], [expected.as_str(); 2]);
    assert!(node.logins() > 2, "no fault hit the run");
    println!("{} faults, {} logins", node.sh("wc -l </srv/faults"), node.logins());
    node.sh("signal-sessions KILL");
    node.assert_clean();
}
