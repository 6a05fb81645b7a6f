//! Chroots and Podman's containers, with nothing but BusyBox in them. The programs `docker` and
//! `kubectl` are stand-ins here; the lab's scenario `upgrade` has the real kubectl.

use super::node::{Node, play, prints};
use crate::site::Ran;

/// On the node, whose namespaces take every mount and container along when they end.
const IMAGE: &str = "mkdir -p /srv/box; cd /srv/box; mkdir -p bin dev etc home/app root tmp
    cp /bin/busybox bin/; chroot . /bin/busybox --install -s /bin; mknod -m 666 dev/null c 1 3
    printf '%s\\n' root:x:0:0::/root:/bin/sh app:x:1000:1000::/home/app:/bin/sh >etc/passwd
    printf '%s\\n' root:x:0: app:x:1000: >etc/group; chown 1000 home/app; chmod 1777 tmp";

/// The limits are low because a machine may not allow Podman's own.
const PODMAN: &str = r#"mount -t tmpfs tmpfs /var/lib; mount -t cgroup2 none /sys/fs/cgroup
    printf '%s\n' '[engine]' 'runtime = "crun"' 'cgroup_manager = "cgroupfs"' 'events_logger = "none"' \
        >/etc/containers/containers.conf
    tar -C /srv/box -c . | podman --storage-driver vfs import --quiet - localhost/box
    podman run --detach --name box --pull never --network none --cgroups disabled \
        --ulimit nofile=1024:1024 --ulimit nproc=4096:4096 localhost/box sh -c 'trap exit TERM; sleep 999 & wait'"#;

const EVERYDAY: &str = "\
- setup:
- {raw: 'echo out; echo err >&2; cat; exit 125', register: ran,
   failed_when: \"[ran.rc, ran.stdout, ran.stderr] != [125, 'out\\n', 'err\\n']\"}
- {raw: 'if', register: ran, failed_when: ran.rc != 2}
- copy: {src: /bin/busybox, dest: /tmp/large}
- fetch: {src: /tmp/large, dest: fetched, flat: true}
- {shell: 'until [ -e /tmp/go ]; do sleep 0.05; done; echo late', async: 120, poll: 0, register: job}
- meta: reset_connection
- file: {path: /tmp/go, state: touch}
- {async_status: {jid: '{{ job.ansible_job_id }}'}, register: ran, until: ran.finished, retries: 600,
   delay: 0.1, failed_when: ran.finished and ran.stdout != 'late'}
- {command: id -un, become: true, become_method: su, become_user: app, register: ran,
   failed_when: ran.stdout != 'app'}
- {raw: id -un, become: true, become_method: su, become_user: app, register: ran,
   failed_when: ran.stdout | trim != 'app'}
";

fn node_with_image() -> Node {
    let node = Node::start();
    node.sh(IMAGE);
    node
}

/// Runs muster on the node, which is the controller here.
fn run(node: &Node, host: &str, tasks: &str) -> Ran {
    node.site.write("hosts", host);
    node.site.write("play.yml", play(tasks));
    // The node's own /tmp and /home may hide the program's folder.
    let program = std::fs::File::open(env!("CARGO_BIN_EXE_muster")).unwrap();
    let script = "exec 9<&0 </dev/null; exec /proc/self/fd/9 run play.yml -i hosts";
    Ran::of(node.script(script).stdin(program))
}

#[test]
#[ignore = "needs root"]
fn a_chroot_is_left_with_no_mount_and_no_file_of_ours() {
    let node = node_with_image();
    let host = "/srv/box ansible_connection=community.general.chroot ansible_become=true";
    run(&node, host, EVERYDAY).succeeded();
    node.sh("cmp fetched /bin/busybox; ! find /srv/box | grep -m 9 -E 'muster|/proc'");

    node.sh("mount --bind /srv/box /srv/box");
    let pack = "- {command: touch /made}\n- {command: id, become_method: su, become_user: app}
- {shell: '! find /srv/box -xdev | grep muster && umount /srv/box', delegate_to: localhost}";
    run(&node, host, pack).succeeded();
    node.sh("[ -e /srv/box/made ]");
}

#[test]
#[ignore = "needs root"]
fn what_a_chroot_cannot_do_is_refused() {
    let node = node_with_image();
    let host = "box ansible_connection=chroot ansible_host=/srv/box";
    // In check mode, so that a fault here reboots nothing.
    run(&node, host, "- {reboot: , check_mode: true}").refused(&["would reboot the control node"]);
    run(&node, host, "- synchronize: {src: /etc/hosts, dest: /tmp}").refused(&["needs SSH"]);
    node.sh("rm /srv/box/dev/null");
    run(&node, host, "- ping:").refused(&["the chroot needs /dev/null"]);
    run(&node, "/srv/none ansible_connection=chroot", "- ping:")
        .refused(&["UNREACHABLE", "cannot change root directory to '/srv/none'"]);
}

#[test]
#[ignore = "needs root"]
fn a_podman_container_until_it_stops() {
    let node = node_with_image();
    node.sh(PODMAN);
    let host = "box ansible_connection=podman";
    run(&node, host, EVERYDAY).succeeded();
    node.sh("cmp fetched /bin/busybox; ! podman diff box | grep muster");

    let stop = "- {command: podman stop box, delegate_to: localhost}\n- raw: 'true'";
    let as_app =
        "web ansible_connection=containers.podman.podman ansible_host=box ansible_user=app";
    let ran = run(&node, as_app, &(prints("id -un", "app") + stop));
    assert!(ran.stdout.contains("ok=2 "), "{ran:?}");
    ran.refused(&["UNREACHABLE", "running containers"]);
    run(&node, "gone ansible_connection=podman", "- ping:")
        .refused(&["UNREACHABLE", "no such container"]);
}

/// Notes its arguments and the files that it is given, and runs the command on the node.
const STAND_IN: &str = r#"#!/bin/sh
: >/mnt/files
line=
until [ "$1" = /bin/sh ]; do
  case $1 in /tmp/*) cat "$1" >>/mnt/files; line="$line FILE";; *) line="$line $1";; esac
  shift
done
echo $line >/mnt/arguments
[ -z "$KUBECONFIG" ] || cat $(echo "$KUBECONFIG" | tr : ' ') >>/mnt/files
exec "$@"
"#;

#[test]
#[ignore = "needs root"]
fn variables_reach_docker_and_kubectl_with_no_secret_in_the_arguments() {
    let node = Node::start();
    node.site.write("stand-in", STAND_IN);
    node.sh("ln -s /mnt/stand-in /run/bin/docker; ln -s /mnt/stand-in /run/bin/kubectl");
    let with = |variables: &str| run(&node, "web", &format!("- {{ping: , vars: {{{variables}}}}}"));

    with("ansible_connection: docker, ansible_docker_extra_args: -H unix:///run/own, ansible_user: a,
  ansible_docker_user: b, ansible_docker_privileged: yes, ansible_docker_working_dir: /srv,
  ansible_docker_extra_env: {KEY: hunter2}")
    .succeeded();
    assert_eq!(
        node.sh("cat arguments files"),
        "-H unix:///run/own exec --interactive --privileged --workdir=/srv --env-file FILE --user=b web\n\
         KEY=hunter2"
    );

    let kubectl = "ansible_connection: kubectl, ansible_kubectl_token: hunter2";
    with(&format!("{kubectl}, ansible_kubectl_namespace: shop, ansible_kubectl_pod: web-1,
  ansible_kubectl_container: app, ansible_kubectl_context: lab, ansible_kubectl_config: {{kind: Mine}}"))
    .succeeded();
    assert_eq!(
        node.sh("cat arguments"),
        "--namespace=shop --context=lab --user=muster-connection exec --stdin web-1 --container=app --"
    );
    node.sh(
        "grep -q '\"token\":\"hunter2\".*\"Mine\"' files; ! ls /tmp | grep muster-[a-zA-Z0-9]..",
    );

    with(kubectl).refused(&["needs ansible_kubectl_host or a kubeconfig"]);
    with(&format!("{kubectl}, ansible_kubectl_kubeconfig: /none")).refused(&["kubeconfig /none"]);
    with("ansible_connection: kubectl, ansible_kubectl_extra_args: --token=x")
        .refused(&["put it in ansible_kubectl_token"]);
}
