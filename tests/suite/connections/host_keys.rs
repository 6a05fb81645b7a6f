use super::node::Node;
use crate::site::Ran;

const FILE: &str = "home/.ssh/known_hosts";

fn log_in(node: &Node, options: &str) -> Ran {
    node.log_in(&format!("ansible_user=alice ansible_ssh_common_args='-i id {options}'"))
}

/// Whether muster accepts the host with this file, after checking that OpenSSH agrees.
#[track_caller]
fn accepts(node: &Node, content: &str, port: u16) -> bool {
    node.sh(&format!(
        "KEY=$(cat /run/host_key.pub) OTHER=$(cat id.pub); cat >{FILE} <<END\n{content}\nEND"
    ));
    let options = format!("-p {port} -o StrictHostKeyChecking=yes");
    let ssh = format!(
        "ssh -F none -i id {options} -o UserKnownHostsFile={FILE} -o UpdateHostKeys=no alice@127.0.0.1 true"
    );
    let by_openssh = Ran::of(&mut node.script(&ssh)).status == 0;
    let ran = log_in(node, &options);
    assert_eq!(ran.status == 0, by_openssh, "{content}: {ran:?}");
    assert!(by_openssh || ran.stdout.contains("Host key verification failed"), "{ran:?}");
    by_openssh
}

#[test]
#[ignore = "needs root"]
fn known_hosts_is_read_as_openssh_reads_it() {
    let node = Node::start();
    node.sh("ssh-keygen -q -N '' -t ecdsa -f /run/second; restart-sshd 'Port 22' 'Port 2222' 'HostKey /run/second'");
    for (content, port, expected) in [
        ("", 22, false),
        ("127.0.0.1\t$KEY", 22, true),
        ("127.0.0.1 $OTHER", 22, false),
        ("127.0.0.1 $OTHER\n127.0.0.? $KEY", 22, true),
        ("127.*,!*.1 $KEY", 22, false),
        ("127.0.0.1 $KEY\n@revoked * $KEY", 22, false),
        ("127.0.0.1 $(cat /run/second.pub)", 22, true),
        ("$(ssh-keyscan -H -t ed25519 127.0.0.1 2>/dev/null)", 22, true),
        ("[127.0.0.1]:2222 $KEY", 2222, true),
        ("[127.0.0.1]:2222 $KEY", 22, false),
        ("127.0.0.1 $KEY", 2222, true),
        ("127.0.0.1 $KEY\n[127.0.0.1]:2222 $OTHER", 2222, false),
    ] {
        assert_eq!(accepts(&node, content, port), expected, "{content}");
    }
}

#[test]
#[ignore = "needs root"]
fn host_certificates_are_checked_as_openssh_checks_them() {
    let node = Node::start();
    node.sh("ssh-keygen -q -N '' -t ed25519 -f ca");
    let trusted = "@cert-authority 127.* $(cat ca.pub)";
    for (signing, content, expected) in [
        ("-n 127.0.0.1", trusted, true),
        ("-n 127.0.0.1", "@cert-authority 127.* $OTHER", false),
        ("-n 127.0.0.1", &format!("{trusted}\n@revoked * $(cat ca.pub)"), false),
        ("-n elsewhere", trusted, false),
        ("-n 127.0.0.1 -V -2d:-1d", trusted, false),
        ("-n elsewhere", &format!("{trusted}\n127.0.0.1 $KEY"), true),
    ] {
        node.sh(&format!(
            "ssh-keygen -q -s ca -h -I test {signing} /run/host_key.pub
            restart-sshd 'HostCertificate /run/host_key-cert.pub'"
        ));
        assert_eq!(accepts(&node, content, 22), expected, "{signing} {content}");
    }
}

#[test]
#[ignore = "needs root"]
fn a_new_key_is_added_on_request_and_a_changed_one_never() {
    let node = Node::start();
    let accept_new = "-o StrictHostKeyChecking=accept-new -o HashKnownHosts=yes";
    node.site.write(FILE, "# no final newline");
    log_in(&node, "").refused(&["is not known for 127.0.0.1", "accept-new"]);
    log_in(&node, accept_new).succeeded();
    assert!(node.sh(&format!("ssh-keygen -F 127.0.0.1 -f {FILE}")).contains("line 2 \n|1|"));
    log_in(&node, "").succeeded();

    node.sh("rm /run/host_key*; ssh-keygen -q -N '' -t ed25519 -f /run/host_key; restart-sshd");
    let (recorded, logins) = (node.site.read(FILE), node.logins());
    log_in(&node, accept_new).refused(&["known_hosts:2 has for 127.0.0.1", "intercepting"]);
    let unchecked = "ansible_user=alice ansible_host_key_checking=false";
    node.log_in(&format!("{unchecked} ansible_password='alice word'"))
        .refused(&["not the password"]);
    assert_eq!(node.logins(), logins);
    node.log_in(&format!("{unchecked} ansible_ssh_private_key_file=id")).succeeded();
    assert_eq!(node.site.read(FILE), recorded);
}

#[test]
#[ignore = "needs root"]
fn an_unknown_key_is_asked_about() {
    let node = Node::start();
    node.site.write(FILE, "");
    let answering = |answer: &str| {
        node.site.write("ask", format!("#!/bin/sh\necho \"$1\" >asked\necho {answer}\n"));
        let mut command = node.command("- raw: 'true'");
        Ran::of(command.env("SSH_ASKPASS", "./ask").env("SSH_ASKPASS_REQUIRE", "force"))
    };
    answering("no").refused(&["Host key verification failed"]);
    answering("yes").succeeded();
    let fingerprint = node.sh("ssh-keygen -l -f /run/host_key | cut -d ' ' -f 2");
    assert!(node.site.read("asked").contains(&fingerprint));
    answering("no").succeeded();
}

#[test]
#[ignore = "needs root"]
fn a_known_hosts_command_vouches_revokes_and_must_succeed() {
    let node = Node::start();
    node.sh(&format!("mv {FILE} lines; printf '#!/bin/sh\\necho \"$@\" >>asked; cat lines\\n' | install /dev/stdin keys"));
    // As FreeIPA's enrolment writes it, and without the `Match`.
    for condition in ["Match exec true", "Host *"] {
        node.site.write(
            "home/.ssh/config",
            format!("{condition}\n\tKnownHostsCommand /bin/sh keys %H\n"),
        );
        let ran = log_in(&node, "");
        assert!(ran.status == 0 && !ran.stderr.contains("WARNING"), "{ran:?}");
        assert_eq!(node.sh("cat asked; rm asked"), "127.0.0.1");
    }
    node.site.write("home/.ssh/config", "KnownHostsCommand /bin/sh keys %H %I %t %f %K '%r 100%%'");
    node.sh("ssh -F home/.ssh/config -i id -o UserKnownHostsFile=/dev/null alice@127.0.0.1 true; mv asked by-openssh");
    log_in(&node, "").succeeded();
    assert_eq!(node.site.read("asked"), node.site.read("by-openssh"));

    node.sh("echo \"@revoked * $(cat /run/host_key.pub)\" >>lines");
    log_in(&node, "").refused(&["is revoked at KnownHostsCommand:2"]);
    node.sh(&format!("head -1 lines >{FILE}; rm lines"));
    log_in(&node, "").refused(&["the KnownHostsCommand /bin/sh failed", "No such file"]);
}

#[test]
#[ignore = "needs root"]
fn a_crypto_policy_after_match_final_applies_with_no_warning_and_no_process() {
    let node = Node::start();
    node.sh("ssh-keygen -q -N '' -t rsa -b 2048 -f /run/rsa; ssh-keygen -q -N '' -t ed25519 -f ca");
    let config =
        "Match final all\n\tInclude policy\n\tGSSAPIAuthentication yes\n\tForwardX11Trusted yes\n";
    node.site.write("home/.ssh/config", config);
    let with_policy = |policy: &str| {
        node.site.write(
            "home/.ssh/policy",
            format!("GSSAPIKexAlgorithms gss-curve25519-sha256-\n{policy}"),
        );
        node.log_in(
            "ansible_user=alice ansible_ssh_private_key_file=id ansible_ssh_executable=/missing",
        )
    };
    let ran = with_policy(
        "RequiredRSASize 2048\nCASignatureAlgorithms ssh-ed25519\nPubkeyAcceptedAlgorithms ssh-ed25519",
    );
    assert!(ran.status == 0 && !ran.stderr.contains("WARNING"), "{ran:?}");

    node.sh(&format!(
        "echo \"127.0.0.1 $(cat /run/rsa.pub)\" >{FILE}; restart-sshd 'HostKey /run/rsa'"
    ));
    with_policy("RequiredRSASize 2048").succeeded();
    with_policy("RequiredRSASize 3072").refused(&["has 2048 bits, and RequiredRSASize is 3072"]);

    node.sh(&format!("ssh-keygen -q -s ca -I test -h -n 127.0.0.1 /run/host_key.pub
        echo \"@cert-authority * $(cat ca.pub)\" >{FILE}; restart-sshd 'HostCertificate /run/host_key-cert.pub'"));
    with_policy("CASignatureAlgorithms ssh-ed25519").succeeded();
    with_policy("CASignatureAlgorithms rsa-sha2-512").refused(&["not in CASignatureAlgorithms"]);
}
