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
