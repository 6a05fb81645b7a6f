//! `ssh_config`, jump hosts, and the system's ssh.

use super::node::{Node, prints};
use crate::site::Ran;

const ALICE: &str = "ansible_user=alice ansible_ssh_private_key_file=id";
/// Prints the user, and the address and port that the connection came to.
const WHERE: &str = "echo $USER ${SSH_CONNECTION#* * }";

fn fleet(node: &Node, count: usize, arguments: &str) {
    let variables = format!(
        "ansible_user=alice\nansible_ssh_timeout=120\nansible_ssh_common_args={arguments:?}"
    );
    node.site.write("hosts", format!("127.0.1.[1:{count}]\n[all:vars]\n{variables}\n"));
}

#[test]
#[ignore = "needs root"]
fn the_users_configuration_applies_with_and_without_match() {
    let node = Node::start();
    node.sh("restart-sshd 'Port 22' 'Port 2222' 'AcceptEnv GREETING'; cp id home/.ssh/key-for-bob");
    node.site
        .write("home/.ssh/more/a.conf", "Host web* !web9\n\tHostName=127.0.0.7\n  Port 2222\n");
    let config = "\u{feff}Include more/*.conf\r\nHost db\r\n User root\r\nHost *\r\n User bob # a comment\r\n \
        Port 22\r\n IdentityFile ~/.ssh/key-for-%r\r\n SetEnv GREETING=\"hello there\"";
    node.site.write("home/.ssh/config", config);
    node.site.write("hosts", "web1 ansible_ssh_executable=/missing");
    node.run(&(prints(WHERE, "bob 127.0.0.7 2222") + &prints("echo $GREETING", "hello there")))
        .succeeded();

    let matching =
        "Match exec false\n User root\nMatch originalhost web1\n User alice\n HostName 127.0.0.8\n";
    node.site.write("home/.ssh/config", format!("{matching}Host *\n User bob\n IdentityFile id"));
    node.run("- ping:").refused(&["Match at", ".ssh/config:1 needs `/missing -G`"]);
    node.site.write("hosts", "web1");
    let ran = node.run(&prints(WHERE, "alice 127.0.0.8 22"));
    assert!(!format!("{ran:?}").contains("WARNING"), "{ran:?}");
    ran.succeeded();
    node.site.write("hosts", "web1 ansible_user=root ansible_port=2222");
    node.run(&prints(WHERE, "root 127.0.0.8 2222")).succeeded();
}

#[test]
#[ignore = "needs root"]
fn options_are_honoured_or_named() {
    let node = Node::start();
    let with =
        |arguments: &str| node.log_in(&format!("{ALICE} ansible_ssh_common_args='{arguments}'"));
    let ran = with("-C -o ControlMaster=auto -o ControlPersist=60s -R 1:localhost:2");
    assert_eq!(ran.stderr.matches("WARNING").count(), 1, "{ran:?}");
    assert!(ran.status == 0 && ran.stderr.contains("RemoteForward is not supported"), "{ran:?}");
    with("-o RevokedHostKeys=x").refused(&["RevokedHostKeys is not supported"]);
    with("-o Port=many").refused(&["Port cannot be `many`"]);
    with("-6").refused(&["no address in the family"]);
    node.sh("restart-sshd 'Ciphers aes256-ctr' 'KexAlgorithms ecdh-sha2-nistp256'");
    with("").succeeded();
    with("-o Ciphers=-*-ctr").refused(&["algorithm in common; the server offers aes256-ctr"]);
}

#[test]
#[ignore = "needs root"]
fn ipv6() {
    let node = Node::start();
    node.hosts(&format!("{ALICE} ansible_host=::1"));
    node.run(&prints(WHERE, "alice ::1 22")).succeeded();
}

#[test]
#[ignore = "needs root"]
fn hosts_behind_jump_hosts_share_the_connections_to_them() {
    let node = Node::start();
    node.sh("echo '127.0.0.9 inner' >>/etc/hosts; cp id home/.ssh/id_ed25519");
    node.site.write("home/.ssh/config", "Host inner\n HostKeyAlias localhost");
    fleet(&node, 4, "-J bob@[::1]:22,root@inner");
    node.run("- ping:").succeeded();
    assert_eq!(node.logins(), 2 + 4);
    fleet(&node, 1, "-J bob@127.0.0.1:23");
    node.run("- ping:").refused(&["the jump host failed: ssh to bob@127.0.0.1 port 23"]);
    fleet(&node, 1, "-J bob@127.0.0.1 -p 23");
    node.run("- ping:").refused(&["port 23: the jump host cannot connect to it"]);
    node.site.write("home/.ssh/config", "Host a\n ProxyJump b\nHost b\n ProxyJump a");
    fleet(&node, 2, "-J a");
    node.run("- ping:").refused(&["ProxyJump leads in a circle"]);
}

#[test]
#[ignore = "needs root"]
fn a_proxy_command_carries_many_hosts_past_max_startups() {
    let node = Node::start();
    node.sh("cp /run/sshd_config /run/plain
        /usr/sbin/sshd -f /run/plain -p 2222 -o PidFile=none -o MaxStartups=2 -E /run/bastion.log");
    let bastion = "ssh -F none -i id -o StrictHostKeyChecking=no -o UserKnownHostsFile=/dev/null -o LogLevel=error";
    let proxy = |user| {
        format!(
            "-i id -o ProxyCommand='{bastion} -o KexAlgorithms=curve25519-sha256 -o BatchMode=yes -p 2222 -W %h:%p {user}@127.0.0.1'"
        )
    };
    fleet(&node, 24, &proxy("bob"));
    node.run("- raw: 'true'").succeeded();
    assert_eq!(node.sh("grep -c Accepted /run/bastion.log"), "24");
    fleet(&node, 1, &proxy("nobody-at-all"));
    node.run("- raw: 'true'")
        .refused(&["the ProxyCommand said: nobody-at-all@127.0.0.1: Permission denied"]);
}

#[test]
#[ignore = "needs root"]
fn the_systems_ssh_carries_agents_over_one_connection() {
    let node = Node::start();
    node.sh("cp home/.ssh/known_hosts .");
    let openssh = "ansible_connection=openssh ansible_ssh_common_args='-F none -o UserKnownHostsFile=known_hosts -o IdentityAgent=none'";
    node.hosts(&format!("{ALICE} {openssh}"));
    let as_root =
        "- { command: id -un, become: true, register: ran, failed_when: ran.stdout != 'root' }\n";
    node.run(&format!("{}{as_root}- raw: 'true'", prints("id -un", "alice"))).succeeded();
    assert_eq!(node.logins(), 1);
    node.assert_clean();
    node.wait_for("[ -z \"$(ss -Htn state established)\" ]");
    node.hosts(&format!("{ALICE} {openssh} ansible_port=23"));
    Ran::of(&mut node.command("- ping:")).refused(&["UNREACHABLE", "port 23: Connection refused"]);
}

#[test]
#[ignore = "needs root"]
fn ssh_args_beat_the_hosts_variables_which_beat_the_other_arguments() {
    let node = Node::start();
    node.sh("restart-sshd 'Port 22' 'Port 2222'");
    for (variable, expected) in [
        ("ansible_ssh_args", "bob 127.0.0.1 2222"),
        ("ansible_ssh_common_args", "alice 127.0.0.1 22"),
        ("ansible_ssh_extra_args", "alice 127.0.0.1 22"),
    ] {
        node.hosts(&format!("{ALICE} ansible_port=22 {variable}='-o User=bob -p 2222'"));
        node.run(&prints(WHERE, expected)).succeeded();
    }
}
