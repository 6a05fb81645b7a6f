use super::node::{Node, play, prints};
use crate::site::Ran;

const ALICE: &str = "ansible_user=alice ansible_ssh_private_key_file=id ansible_become=true";

/// Runs a module, a large transfer and a raw command through become.
fn become_user(node: &Node, user: &str, variables: &str) -> Ran {
    node.hosts(&format!("{ALICE} ansible_become_user={user} {variables}"));
    let mut content = vec![0; 300_000];
    fastrand::Rng::with_seed(7).fill(&mut content);
    node.site.write("bytes", content);
    let copy = format!(
        "- copy: {{ src: bytes, dest: /tmp/bytes-{user} }}\n- file: {{ path: /tmp/bytes-{user}, state: absent }}\n"
    );
    let raw = format!(
        "- {{ raw: id -un, register: raw, failed_when: \"raw.stdout_lines != ['{user}']\" }}"
    );
    node.run(&format!("{}{copy}{raw}", prints("id -un", user)))
}

#[test]
#[ignore = "needs root"]
fn sudo_to_root_and_to_users_who_run_their_own_copy() {
    let node = Node::start();
    for user in ["root", "bob", "nobody"] {
        become_user(&node, user, "").succeeded();
    }
    assert_eq!(node.logins(), 3);
    let copies =
        "stat -c '%U %a' /root/.muster /root/.muster/* /home/bob/.muster/* /var/tmp/muster-65534/*";
    assert_eq!(node.sh(copies), "root 700\nroot 700\nbob 700\nnobody 700");
    become_user(&node, "bob", "ansible_become_flags=-i").succeeded();
    node.assert_clean();
}

#[test]
#[ignore = "needs root"]
fn sudo_with_a_password_and_a_required_terminal() {
    let node = Node::start();
    for defaults in
        ["lecture=always", "requiretty", "requiretty,use_pty,log_output,iolog_dir=/run/io"]
    {
        node.sh(&format!("printf '%s\\n' 'Defaults {defaults},timestamp_timeout=0' 'alice ALL=(ALL) ALL' >/etc/sudoers"));
        become_user(&node, "root", "ansible_become_password='alice word'").succeeded();
        become_user(&node, "root", "").refused(&["Missing sudo password"]);
        node.assert_clean();
    }
    let wrong = become_user(&node, "root", "ansible_become_password=hunter2");
    assert!(!format!("{wrong:?}").contains("hunter2"));
    wrong.refused(&["Incorrect sudo password"]);
}

#[test]
#[ignore = "needs root"]
fn su_to_root_and_to_a_user() {
    let node = Node::start();
    let su = "ansible_become_method=su";
    become_user(&node, "root", &format!("{su} ansible_become_password='root word'")).succeeded();
    become_user(
        &node,
        "bob",
        &format!("{su} ansible_become_password='bob word' ansible_become_flags=-"),
    )
    .succeeded();
    become_user(&node, "bob", &format!("{su} ansible_user=root")).succeeded();
    become_user(&node, "bob", &format!("{su} ansible_become_exe='sudo su -'")).succeeded();
    become_user(&node, "root", su).refused(&["Missing su password"]);
    become_user(&node, "root", &format!("{su} ansible_become_password=no"))
        .refused(&["Incorrect su password"]);
    node.assert_clean();
}

#[test]
#[ignore = "needs root"]
fn refusals_fail_the_task_and_say_why() {
    let node = Node::start();
    become_user(&node, "carol", "").refused(&[
        "FAILED",
        "sudo did not let us become carol",
        "unknown user",
    ]);
    become_user(&node, "root", "ansible_become_exe=/missing")
        .refused(&["cannot run /missing on the node"]);
    become_user(&node, "root", "ansible_become_method=pbrun")
        .refused(&["`pbrun` is not supported"]);
    become_user(&node, "root", "ansible_user=root ansible_become_exe=/missing").succeeded();
}

#[test]
#[ignore = "needs root"]
fn more_users_than_sshd_allows_sessions() {
    let node = Node::start();
    node.sh("for n in $(seq 12); do useradd --no-log-init --create-home user$n; done");
    node.hosts(ALICE);
    node.run("- { ping: , become_user: 'user{{ item }}', loop: '{{ range(1, 13) | list }}' }")
        .succeeded();
    assert_eq!(node.logins(), 1);
}

#[test]
#[ignore = "needs root"]
fn a_server_that_allows_one_session_gets_more_connections() {
    let node = Node::start();
    node.sh("restart-sshd 'MaxSessions 1'");
    node.run("- ping:\n- { ping: , become: true }\n- raw: 'true'\n- ping:").succeeded();
    node.assert_clean();
}

#[test]
#[ignore = "needs root"]
fn become_on_a_local_connection() {
    let node = Node::start();
    std::fs::copy(env!("CARGO_BIN_EXE_muster"), node.site.path("muster")).unwrap();
    let raw = "- { raw: id -un, register: raw, failed_when: \"raw.stdout_lines != ['bob']\" }";
    node.site.write("play.yml", play(&(prints("id -un", "bob") + raw)));
    node.sh("./muster run play.yml -i localhost, -c local --become --become-user bob");
    node.assert_clean();
}

#[test]
#[ignore = "needs root"]
fn sudo_starts_in_sudo_chdir() {
    let node = Node::start();
    node.hosts(&format!("{ALICE} ansible_sudo_chdir=/usr"));
    node.run(&prints("pwd", "/usr")).succeeded();
}

#[test]
#[ignore = "needs root"]
fn doas_with_and_without_a_password() {
    let node = Node::start();
    let doas = "ansible_become_method=community.general.doas";
    node.sh("echo 'permit nopass alice as bob' >/etc/doas.conf");
    become_user(&node, "bob", doas).succeeded();
    become_user(&node, "root", doas).refused(&["doas did not let us become root", "not permitted"]);
    node.sh("echo 'permit alice' >/etc/doas.conf");
    become_user(&node, "root", &format!("{doas} ansible_doas_pass='alice word'")).succeeded();
    become_user(&node, "root", doas).refused(&["Missing doas password"]);
    become_user(&node, "root", &format!("{doas} ansible_become_password=no"))
        .refused(&["Incorrect doas password"]);
    node.assert_clean();
}

#[test]
#[ignore = "needs root"]
fn become_starts_the_agent_where_the_login_user_can_run_nothing() {
    let node = Node::start();
    node.sh("for folder in /home /tmp /var/tmp /dev/shm; do mount -o remount,noexec $folder; done
        echo 'permit alice' >/etc/doas.conf");
    node.run("- ping:").refused(&["mounted noexec", "With `become: true`"]);
    become_user(&node, "root", "").succeeded();
    let password = "ansible_become_password='alice word'";
    for (defaults, variables) in [
        ("lecture=always", password),
        ("requiretty", password),
        ("requiretty,use_pty", password),
        ("use_pty", "ansible_become_method=su ansible_become_password='root word'"),
        ("use_pty", &format!("ansible_become_method=doas {password}")),
    ] {
        node.sh(&format!("printf '%s\\n' 'Defaults {defaults},timestamp_timeout=0' 'alice ALL=(ALL) ALL' >/etc/sudoers
            rm /root/.muster/agent-*"));
        become_user(&node, "root", variables).succeeded();
        node.assert_clean();
    }
    become_user(&node, "root", "").refused(&["Missing sudo password"]);
    become_user(&node, "bob", password).refused(&["/home/bob/.muster: mounted noexec"]);
}

#[test]
#[ignore = "needs root"]
fn a_program_that_never_lets_us_in_is_given_up() {
    let node = Node::start();
    node.sh("printf '#!/bin/sh\\nwhile echo Touch your key >&2; do sleep 1; done\\n' | install /dev/stdin /run/bin/chatty");
    let variables = format!("ansible_host=127.0.0.1 {ALICE} ansible_become_exe=/run/bin/chatty");
    node.site.write("hosts", format!("raw {variables}\nping {variables}\n"));
    let tasks = "[{raw: id, when: inventory_hostname == 'raw'}, ping: {}]";
    node.site.write(
        "play.yml",
        format!("[{{hosts: all, gather_facts: false, strategy: free, tasks: {tasks}}}]"),
    );
    let ran = Ran::of(&mut node.muster(&["run", "play.yml", "-i", "hosts"]));
    assert_eq!(ran.stdout.matches("Touch your key (gave up after 30 s)").count(), 2, "{ran:?}");
}

#[test]
#[ignore = "needs root"]
fn the_manuals_line_keeps_tasks_out_of_sudos_input_log() {
    let node = Node::start();
    node.hosts(ALICE);
    let is_logged = |line: &str| {
        node.sh(&format!("rm -rf /run/io; mkdir /run/io
            printf '%s\\n' 'Defaults log_input,iolog_dir=/run/io,!compress_io' '{line}' 'alice ALL=(ALL) NOPASSWD: ALL' >/etc/sudoers"));
        node.run("- copy: { content: hunter2, dest: /tmp/secret }").succeeded();
        !node.sh("grep -rlE 'hunter2|aHVudGVyMg' /run/io || true").is_empty()
    };
    assert!(is_logged(""));
    assert!(!is_logged("Defaults:alice !log_input, !log_output"));
}
