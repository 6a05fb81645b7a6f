use super::node::{Node, prints};
use crate::site::Ran;

const ALICE: &str = "ansible_user=alice";

fn with_key(node: &Node, key: &str) -> Ran {
    node.log_in(&format!("{ALICE} ansible_ssh_private_key_file={key}"))
}

/// Starts an ssh-agent that holds these keys, and gives its socket as the controller sees it.
fn agent_with(node: &Node, keys: &str) -> std::path::PathBuf {
    node.sh(&format!("ssh-agent -a /mnt/agent >/dev/null; SSH_AUTH_SOCK=agent ssh-add -q {keys}"));
    node.site.path("agent")
}

#[test]
#[ignore = "needs root"]
fn keys_of_each_kind_and_format() {
    let node = Node::start();
    for (name, flags) in [
        ("rsa", "-t rsa -b 2048"),
        ("pem", "-t rsa -b 2048 -m PEM"),
        ("ecdsa", "-t ecdsa"),
        ("sec1", "-t ecdsa -m PEM"),
    ] {
        node.sh(&format!("ssh-keygen -q -N '' {flags} -f {name}; cat {name}.pub >/etc/authorized_keys; rm {name}.pub"));
        with_key(&node, name).succeeded();
    }
    node.sh("cp id.pub /etc/authorized_keys; sed 's/$/\\r/' id | head -c -2 >home/.ssh/id_ed25519");
    node.log_in(ALICE).succeeded();
}

#[test]
#[ignore = "needs root"]
fn a_refusal_names_the_step_and_the_keys() {
    let node = Node::start();
    node.sh("ssh-keygen -q -N '' -t ed25519 -f other; echo junk >junk");
    let keys = "ansible_ssh_common_args='-i other -i junk -i missing'";
    node.log_in(&format!("{ALICE} {keys}")).refused(&[
        "UNREACHABLE",
        "ssh to alice@127.0.0.1 port 22: Permission denied (publickey,password)",
        "missing (No such file or directory), other, junk (not a private key",
    ]);
    node.log_in(ALICE).refused(&["nothing to try"]);
    node.log_in("ansible_port=23").refused(&["port 23: cannot connect: Connection refused"]);
    node.log_in("ansible_host=nowhere.invalid").refused(&["cannot resolve the name"]);
}

#[test]
#[ignore = "needs root"]
fn an_encrypted_key_is_unlocked_once_and_only_if_the_server_wants_it() {
    let node = Node::start();
    node.sh(
        "ssh-keygen -q -p -a 1 -N secret -f id; ssh-keygen -q -a 1 -N x -t ed25519 -f unwanted",
    );
    node.site.write("ask", "#!/bin/sh\necho \"$1\" >>asked\necho secret\n");
    with_key(&node, "id").refused(&["id (it needs a passphrase"]);

    let variables = "ansible_user=alice\nansible_ssh_common_args='-i unwanted -i id'";
    node.site.write("hosts", format!("127.0.0.[1:3]\n[all:vars]\n{variables}"));
    let mut command = node.command("- raw: 'true'");
    Ran::of(command.env("SSH_ASKPASS", "./ask").env("SSH_ASKPASS_REQUIRE", "force")).succeeded();
    assert_eq!(node.site.read("asked"), "Enter passphrase for key 'id': \n");
}

#[test]
#[ignore = "needs root"]
fn ssh_agent_signs_and_is_forwarded_only_on_request() {
    let node = Node::start();
    node.sh("for n in 1 2 3 4 5 6 7; do ssh-keygen -q -N '' -t ed25519 -f other$n; done");
    node.sh("ssh-keygen -q -N '' -t rsa -b 2048 -f rsa; cat rsa.pub >>/etc/authorized_keys");
    let socket = agent_with(&node, "rsa other? id");
    node.sh("rm id rsa");
    let run = |variables: &str, tasks: &str| {
        node.hosts(&format!("{ALICE} {variables}"));
        Ran::of(node.command(tasks).env("SSH_AUTH_SOCK", &socket))
    };
    run("", &prints("echo ${SSH_AUTH_SOCK:-none}", "none")).succeeded();
    run("ansible_ssh_common_args=-A", &prints("ssh-add -l | wc -l", "9")).succeeded();
    run("ansible_ssh_common_args='-o IdentitiesOnly=yes'", "- raw: 'true'")
        .refused(&["nothing to try"]);
    // The named key comes first, though the agent lists more before it than sshd allows tries.
    node.sh("cp id.pub /etc/authorized_keys");
    run("ansible_ssh_private_key_file=id.pub", "- raw: 'true'").succeeded();
}

#[test]
#[ignore = "needs root"]
fn user_certificates_from_a_file_and_from_the_agent() {
    let node = Node::start();
    node.sh("ssh-keygen -q -N '' -t ed25519 -f ca; cp ca.pub /etc/ca.pub; : >/etc/authorized_keys
        restart-sshd 'TrustedUserCAKeys /etc/ca.pub'");
    with_key(&node, "id").refused(&["Permission denied"]);
    node.sh("ssh-keygen -q -s ca -I test -n alice id.pub");
    with_key(&node, "id").succeeded();
    let socket = agent_with(&node, "id");
    node.sh("mv id-cert.pub elsewhere");
    node.log_in(&format!("{ALICE} ansible_ssh_common_args='-i id -o CertificateFile=elsewhere'"))
        .succeeded();
    node.hosts(ALICE);
    Ran::of(node.command("- raw: 'true'").env("SSH_AUTH_SOCK", socket)).succeeded();
}

#[test]
#[ignore = "needs root"]
fn passwords_plain_interactive_and_after_a_key() {
    let node = Node::start();
    let right = format!("{ALICE} ansible_password='alice word'");
    node.log_in(&right).succeeded();
    let wrong = node.log_in(&format!("{ALICE} ansible_password=hunter2"));
    assert!(!format!("{wrong:?}").contains("hunter2"));
    wrong.refused(&["Permission denied", "Tried the password"]);

    node.sh(
        "restart-sshd 'UsePAM yes' 'KbdInteractiveAuthentication yes' 'PasswordAuthentication no'",
    );
    node.log_in(&right).succeeded();
    assert!(node.sh("cat /run/sshd.log").contains("Accepted keyboard-interactive"));

    node.sh("restart-sshd 'AuthenticationMethods publickey,password'");
    with_key(&node, "id")
        .refused(&["Permission denied (password)", "id (accepted, but not enough)"]);
    node.log_in(&format!("{right} ansible_ssh_private_key_file=id")).succeeded();
}

#[test]
#[ignore = "needs root"]
fn a_key_may_be_a_variables_text() {
    let node = Node::start();
    node.sh("ssh-keygen -q -p -a 1 -N secret -f id");
    let key = r#"ansible_user=alice ansible_private_key="{{ lookup('file', 'id') }}""#;
    node.log_in(&format!("{key} ansible_private_key_passphrase=secret")).succeeded();
    node.log_in(key).refused(&["ansible_private_key (not a private key, or its passphrase"]);
}

#[test]
#[ignore = "needs root"]
fn keys_are_offered_in_opensshs_order() {
    let node = Node::start();
    node.sh("for key in both file agent1 agent2 certified ca; do ssh-keygen -q -N '' -t ed25519 -f $key; done
        ssh-keygen -q -N '' -t ecdsa -f ecdsa; ssh-keygen -q -N '' -t rsa -b 2048 -f rsa
        ssh-keygen -q -s ca -I test -n alice certified.pub; ssh-keygen -q -s ca -I other -n alice agent2.pub
        mv agent2-cert.pub named-cert.pub; mkdir /root/.ssh; cp home/.ssh/known_hosts /root/.ssh
        for home in home /root; do cp file $home/.ssh/id_ed25519; cp ecdsa $home/.ssh/id_ecdsa; done
        restart-sshd 'LogLevel VERBOSE' 'MaxAuthTries 20' 'PasswordAuthentication no'");
    let socket = agent_with(&node, "agent1 both agent2");
    let offered = || {
        node.sh("grep -o 'Failed publickey.*' /run/sshd.log | cut -d' ' -f10,11; : >/run/sshd.log")
    };
    for arguments in [
        "",
        "-i missing",
        "-i file -i both -i certified",
        "-i file -i both -o IdentitiesOnly=yes",
        "-i file -o CertificateFile=named-cert.pub",
        "-i rsa -i ecdsa -o PubkeyAcceptedAlgorithms=-ssh-ed25519*",
        "-i rsa -i ecdsa -o RequiredRSASize=3072",
    ] {
        node.sh(&format!(
            "set -f; ! SSH_AUTH_SOCK=agent ssh -F none {arguments} alice@127.0.0.1 true"
        ));
        let by_openssh = offered();
        node.hosts(&format!("{ALICE} ansible_ssh_common_args='-F none {arguments}'"));
        Ran::of(node.command("- raw: 'true'").env("SSH_AUTH_SOCK", &socket))
            .refused(&["Permission denied"]);
        assert!(by_openssh.contains("SHA256:"), "{by_openssh}");
        assert_eq!(offered(), by_openssh, "{arguments}");
    }
}

#[test]
#[ignore = "needs root"]
fn two_tries_are_enough_for_a_key_in_the_agent_and_for_a_named_one() {
    let node = Node::start();
    node.sh("ssh-keygen -q -N '' -t ed25519 -f home/.ssh/id_ed25519; ssh-keygen -q -N '' -t ecdsa -f home/.ssh/id_ecdsa
        restart-sshd 'MaxAuthTries 2'");
    node.log_in(ALICE)
        .refused(&["closed the connection during login: Too many authentication failures"]);
    let socket = agent_with(&node, "id");
    let run = || Ran::of(node.command("- raw: 'true'").env("SSH_AUTH_SOCK", &socket));
    run().succeeded();

    node.sh("export SSH_AUTH_SOCK=agent; ssh-add -qD; ssh-add -q home/.ssh/id_ed25519 home/.ssh/id_ecdsa");
    node.hosts(&format!("{ALICE} ansible_ssh_private_key_file=id"));
    run().succeeded();
}
