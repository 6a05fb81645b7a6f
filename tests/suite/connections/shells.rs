//! Getting the agent started on awkward nodes.

use super::node::{Node, prints};

const BOTH_USERS: &str = "- command: 'true'
- { command: 'true', become: true, vars: { ansible_ssh_retries: 3, ansible_ssh_timeout: 90 } }";

#[test]
#[ignore = "needs root"]
fn the_agent_is_uploaded_once_and_replaced_if_it_is_not_genuine() {
    let node = Node::start();
    let cached = "stat -c '%i %y' /home/alice/.muster/agent-*";
    node.run(BOTH_USERS).succeeded();
    assert_eq!(node.logins(), 1);
    let first = node.sh(cached);
    node.run(BOTH_USERS).succeeded();
    assert_eq!(node.sh(cached), first);

    node.sh("for agent in /home/alice/.muster/agent-* /root/.muster/agent-*; do
        printf '#!/bin/sh\\ntouch /tmp/impostor\\n' >$agent; done");
    node.run(BOTH_USERS).succeeded();
    // Once it has been verified in place, with neither its size nor its time to tell.
    node.run(BOTH_USERS).succeeded();
    node.sh("cd /root/.muster; ls .verified-*; touch -r agent-* /tmp/time
        printf '#!/bin/sh\\ntouch /tmp/impostor; exit\\n' | dd conv=notrunc of=$(ls); touch -r /tmp/time agent-*");
    node.run(BOTH_USERS).succeeded();
    node.sh("[ ! -e /tmp/impostor ]; cd /root/.muster; [ agent-$(sha256sum agent-* | cut -c-64) = $(ls) ]");
    node.assert_clean();
}

#[test]
#[ignore = "needs root"]
fn banners_noise_and_tcsh() {
    let node = Node::start();
    node.sh(r#"echo 'Authorised use only' >/etc/banner; restart-sshd 'Banner /etc/banner'
        usermod --shell /usr/bin/tcsh alice; usermod --shell /bin/bash bob
        printf '%s\n' 'echo "noise" >&/dev/stderr' 'printf "no newline"' >/home/alice/.cshrc
        echo 'seq 20000; printf "\033[1m\377"' >/home/bob/.bashrc"#);
    node.run(BOTH_USERS).succeeded();
    node.hosts("ansible_user=bob ansible_ssh_private_key_file=id");
    node.run(&prints("echo clean", "clean")).succeeded();
    node.sh("usermod --shell /usr/sbin/nologin bob");
    node.run("- ping:").refused(&["the agent did not start", "not available"]);
}

#[test]
#[ignore = "needs root"]
fn noexec_full_and_planted_folders_are_passed_over() {
    let node = Node::start();
    node.sh("for folder in /home /root /tmp; do mount -o remount,noexec $folder; done
        for id in 0 $(id -u alice); do install -d -m 777 -o bob /var/tmp/muster-$id; done");
    node.run(BOTH_USERS).succeeded();
    assert_eq!(
        node.sh("find /home /root /tmp /var/tmp /dev/shm -name 'agent-*' | cut -c-15"),
        "/dev/shm/muster\n/dev/shm/muster"
    );

    node.sh("mount -o remount,noexec /dev/shm");
    node.run("- ping:").refused(&["/home/alice/.muster: mounted noexec", "set ansible_remote_tmp"]);
    node.sh("chmod 1777 /srv");
    node.hosts(
        "ansible_user=alice ansible_ssh_private_key_file=id ansible_remote_tmp='/srv/for $USER'",
    );
    node.run(BOTH_USERS).succeeded();
    node.sh("ls '/srv/for alice'/*/agent-* '/srv/for root'/*/agent-*");

    node.sh("mount -t tmpfs -o size=64k,uid=alice tmpfs /home/alice; mount -o remount,exec /tmp");
    node.hosts("ansible_user=alice ansible_ssh_private_key_file=id");
    let fill = "- shell: cat /dev/zero >~/filler || true\n- command: rm /home/alice/filler";
    node.run(fill).succeeded();
    node.assert_clean();
}

#[test]
#[ignore = "needs root"]
fn a_node_with_only_busybox() {
    let node = Node::start();
    node.sh("mkdir -p /srv/box/bin /srv/box/dev /srv/box/proc /srv/box/etc /srv/box/home/bob; cd /srv/box
        cp /bin/busybox bin/; chroot . /bin/busybox --install -s /bin; chown bob home/bob
        mount --bind /dev dev; mount -t proc proc proc; restart-sshd 'ChrootDirectory /srv/box'");
    node.hosts("ansible_user=bob ansible_ssh_private_key_file=id");
    node.run(&prints("ls /", "bin\ndev\netc\nhome\nproc")).succeeded();
}

#[test]
#[ignore = "needs root"]
fn a_node_without_gzip_gets_the_agent_unpacked() {
    let node = Node::start();
    node.sh("mkdir /srv/few; for tool in cat chmod head id mkdir mv rm sha256sum uname; do ln -s /usr/bin/$tool /srv/few; done
        restart-sshd 'SetEnv PATH=/srv/few'");
    node.run("- ping:").succeeded();
}

#[test]
#[ignore = "needs root"]
fn another_architecture_is_named_and_raw_still_works() {
    let node = Node::start();
    node.sh("printf '#!/bin/sh\\necho Linux riscv64\\n' >/run/bin/uname; chmod 755 /run/bin/uname
        restart-sshd 'SetEnv PATH=/run/bin:/usr/bin'");
    node.run("- raw: touch /tmp/reached\n- ping:")
        .refused(&["no agent for the node, which is Linux riscv64", "docs/installing.md"]);
    node.sh("ls /tmp/reached");
}

#[test]
#[ignore = "needs root"]
fn hosts_that_share_a_home_do_not_replace_each_others_agent() {
    let node = Node::start();
    node.site.write(
        "hosts",
        "127.0.0.[1:6] ansible_user=alice ansible_ssh_private_key_file=id ansible_ssh_timeout=60",
    );
    node.run(&format!("- ping:\n{}", prints("readlink /proc/$PPID/exe | grep -c deleted", "0")))
        .succeeded();
    assert_eq!(node.sh("ls /home/alice/.muster | wc -l"), "1");
}

#[test]
#[ignore = "needs root"]
fn a_script_runs_from_remote_tmp_when_the_home_is_noexec() {
    let node = Node::start();
    node.sh("mount -o remount,noexec /home; chmod 1777 /srv");
    node.site.write("hello", "#!/bin/sh\necho hello\n");
    node.site.write("ansible.cfg", "[defaults]\nremote_tmp = /srv/$USER\n");
    node.run("- script: hello").succeeded();
    node.sh("ls /srv/alice/*/agent-*");
}
