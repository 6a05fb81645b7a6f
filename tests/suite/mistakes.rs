//! Mistakes in a site's settings: what a run and `muster check` say of them, and where they point.

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::path::Path;

use crate::scripted_cluster::{Cluster, ROLES, files_below, sample};
use crate::site::{Ran, Site};

const FILE: &str = "group_vars/all/own.yml";

/// `c1` and `w3` have joined; `w1` and `w2` are new.
fn cluster_with(settings: &str) -> Cluster {
    let cluster = Cluster::of(&["c1", "w1", "w2", "w3"]);
    cluster.answer("kube_upgrade_plan", &sample("upgrade-one-control-plane"));
    cluster.answer("kube_install_plan", &sample("install-two-workers"));
    cluster.0.write(FILE, settings);
    cluster
}

/// Without the scripted modules, of which a check would complain.
fn check(cluster: &Cluster, arguments: &str) -> Ran {
    let (library, aside) = (cluster.0.path("library"), cluster.0.path("aside"));
    fs::rename(&library, &aside).unwrap();
    let checked = cluster.0.run(&format!("check -i hosts {arguments}"));
    fs::rename(aside, library).unwrap();
    assert!(!checked.stdout.contains("embedded"), "{}", checked.stdout);
    checked
}

fn rename_group(cluster: &Cluster, group: &str, name: &str) {
    let hosts = cluster.0.read("hosts");
    cluster.0.write("hosts", hosts.replace(&format!("[{group}]"), &format!("[{name}]")));
}

#[track_caller]
fn assert_clean(checked: Ran) {
    let said = checked.succeeded();
    assert!(said.contains(": 0 errors, 0 warnings."), "{said}");
}

#[test]
fn a_misspelt_setting_is_one_warning_at_its_line() {
    let cluster = cluster_with("# Ours\nkube_hook: {}\n");
    let flags = "preflight.yml -e kube_upgrade_bach=2 -e kube_pod_subnets=10.50.0.0/16";
    let (ran, checked) = (cluster.run(flags), check(&cluster, flags));
    assert_eq!((ran.status, checked.status), (0, 0), "{ran:?}{checked:?}");
    for said in [ran.stdout + &ran.stderr, checked.stdout] {
        for phrase in [
            "kube_hook is not a setting",
            &format!("{FILE}:2:1"),
            "did you mean 'kube_hooks'?",
            "did you mean 'kube_upgrade_batch'?",
            "did you mean 'kube_pod_subnet'?",
        ] {
            assert_eq!(said.matches(phrase).count(), 1, "{phrase}\n{said}");
        }
        assert_eq!(said.matches("<command line>").count(), 2, "{said}");
    }
}

#[test]
fn a_name_that_every_host_sets_is_still_one_warning() {
    let hosts: String = (0..1000).map(|n| format!("w{n} kube_kubelet_arg={n}\n")).collect();
    let inventory = format!("[kube_control_plane]\nc1\n[kube_node]\n{hosts}");
    let said = Site::with(&[("hosts", &inventory)]).run("check status.yml -i hosts").succeeded();
    assert!(said.contains("--> hosts:4\n") && said.contains(", 1 warning."), "{said}");
    assert!(!said.contains("also at"), "{said}");
}

#[test]
fn what_would_shape_a_cluster_stops_the_installation_unless_it_is_the_sites_own() {
    for (file, settings, name, line) in [
        (FILE, "kube_pod_subnets: 10.50.0.0/16", "kube_pod_subnets", 1),
        (
            "host_vars/c1.yml",
            "kube_control_plane_endpont: lb:6443",
            "kube_control_plane_endpont",
            1,
        ),
        ("group_vars/k8s_cluster.yml", "kube_service_subnets: x", "kube_service_subnets", 1),
        (FILE, "kube_cluster_config:\n  networking:\n    dnsDomian: x", "networking.dnsDomian", 3),
        (FILE, "kube_cluster_config:\n  clustername: x", "clustername", 2),
    ] {
        let cluster = cluster_with("");
        cluster.0.write(file, settings);
        let phrases = [&format!("--> {file}:{line}:"), &*format!("kube_own_names: [{name}]")];
        cluster.run("install.yml").refused(&phrases);
        assert!(!cluster.0.path("asked").exists());
        check(&cluster, "install.yml").refused(&phrases);
        check(&cluster, "recover.yml").succeeded();

        cluster.0.write(FILE.replace("own", "names").as_str(), format!("kube_own_names: [{name}]"));
        assert_clean(check(&cluster, "install.yml"));
        cluster.run("install.yml --tags kubeadm").succeeded();
    }
}

#[test]
fn a_misspelt_group_is_named_the_right_way_round() {
    for (group, written, line) in [
        ("kube_control_plane", "kube_controlplane", 4),
        ("kube_node", "kube_nodes", 6),
        ("kube_node", "kube-node", 6),
    ] {
        let cluster = cluster_with("");
        rename_group(&cluster, group, written);
        let phrases = [&format!("--> hosts:{line}\n"), &*format!("did you mean '{group}'?")];
        cluster.run("install.yml").refused(&phrases);
        assert!(!cluster.0.path("asked").exists());
        check(&cluster, "install.yml").refused(&phrases);
        let ran = cluster.run("preflight.yml");
        for said in [ran.stdout + &ran.stderr, check(&cluster, "preflight.yml").stdout] {
            assert_eq!(said.matches("did you mean").count(), 1, "{said}");
            assert!(!said.contains("Could not match"), "{said}");
        }
    }

    let cluster = cluster_with("");
    rename_group(&cluster, "kube_control_plane", "control_plane");
    cluster.run("preflight.yml").refused(&["rename it to kube_control_plane"]);

    let cluster = cluster_with("");
    cluster.0.write("group_vars/kube_nodes.yml", "kube_disable_swap: false");
    check(&cluster, "install.yml").refused(&["--> group_vars/kube_nodes.yml", "'kube_node'?"]);
}

#[test]
fn other_peoples_names_are_no_misspellings() {
    let kubesprays = "kube_pods_subnet: 10.233.64.0/18\nkube_node_addresses: x\ncrio_version: 1\n\
                      crio_download_url: x\nkube_network_plugin: kube-router\n";
    let cluster = cluster_with(kubesprays);
    let groups = "[kube_node1]\nw1\n[kube_nodes:children]\nkube_node\nkube_control_plane\n";
    cluster.0.write("hosts", cluster.0.read("hosts") + groups);
    let released = files_below(&Path::new(ROLES).with_file_name("released-roles"));
    for (path, text) in released.iter().filter(|(path, _)| path.ends_with("/defaults/main.yml")) {
        cluster.0.write(&format!("group_vars/all/a-{}", path.replace('/', "-")), text);
    }
    assert_clean(check(&cluster, "install.yml upgrade.yml"));

    let cluster = cluster_with("kube_pod_subnets: x");
    cluster.0.write("site.yml", "- {hosts: kube_node, gather_facts: false, tasks: [debug: ]}");
    assert_clean(check(&cluster, "site.yml"));
    assert!(!cluster.run("site.yml").stderr.contains("WARNING"));
}

#[test]
fn a_wrong_value_is_shown_where_it_was_set() {
    // kubespray's inventories use this group, which only a task makes.
    let (cluster, file) = (cluster_with(""), "group_vars/k8s_cluster.yml");
    for file in ["hooks/quiet.yml", "roles/notify/tasks/main.yml", "dns.yaml"] {
        cluster.0.write(file, "[]");
    }
    for (settings, line, phrase) in [
        ("kube_network_plugin: nonsense", 1, "must be one of"),
        ("kube_network_plugin: calcio", 1, "did you mean 'calico'?"),
        ("kube_drain_seconds: 5m", 1, "kube_drain_seconds"),
        ("kube_patch_reboot: nevr", 1, "did you mean 'never'?"),
        ("kube_repair:\n  - all\n  - etcd-lopback", 3, "did you mean 'etcd-loopback'?"),
        ("kube_hooks:\n  after_run: []\n  before_drian: []", 3, "did you mean 'before_drain'?"),
        ("kube_hooks:\n  after_run:\n    - tasks: hooks/quite.yml", 3, "'hooks/quiet.yml'?"),
        ("kube_hooks:\n  after_run:\n    - role: notfy", 3, "did you mean 'notify'?"),
        ("kube_hooks:\n  after_run:\n    - {}", 3, "needs either `tasks`"),
        ("kube_addons:\n  - name: a\n    manifest: dns.yml", 3, "did you mean 'dns.yaml'?"),
        ("kube_addons:\n  - {name: a, manifest: dns.yaml}\n  - name: b", 3, "needs either"),
        ("kubeadm_patches:\n  - patch: {}\n    target: etdc", 3, "did you mean 'etcd'?"),
    ] {
        cluster.0.write(file, format!("\u{feff}{}", settings.replace('\n', "\r\n")));
        let phrases = [&format!("{file}:{line}:"), phrase];
        let checked = check(&cluster, "install.yml");
        assert!(checked.stdout.contains(": 1 error, 0 warnings."), "{settings}\n{checked:?}");
        checked.refused(&phrases);
        let ran = cluster.run("install.yml --output text");
        assert!(!ran.stdout.contains("embedded"), "{}", ran.stdout);
        ran.refused(&phrases);
        assert_eq!(cluster.asked("kubeadm_join"), "");
    }
}

#[test]
fn a_missing_version_is_one_error() {
    let cluster = cluster_with("");
    cluster.0.write("group_vars/all/site.yml", "");
    for playbook in ["install.yml", "upgrade.yml"] {
        let phrases = ["missing required arguments: kube_version", ": 1 error, 0 warnings."];
        check(&cluster, playbook).refused(&phrases);
    }
    cluster.0.write("group_vars/k8s_cluster.yml", "kube_version: 1.34.3");
    let workers: String = (0..40).map(|number| format!("more{number}\n")).collect();
    cluster.0.write("hosts", cluster.0.read("hosts") + &workers);
    assert_clean(check(&cluster, "upgrade.yml recover.yml"));
}

#[test]
fn a_missing_patch_file_is_found() {
    let patches = "kubeadm_patches:\n  - target: etcd\n    patch: \"{{ lookup('file', 'p.yml') | from_yaml }}\"";
    let cluster = cluster_with(patches);
    let said = check(&cluster, "upgrade.yml").succeeded();
    assert!(said.contains("'p.yml'") && said.contains(&format!("--> {FILE}:3:")), "{said}");
    assert!(said.contains(", 1 warning."), "{said}");
    cluster.0.write("p.yml", "{}");
    assert_clean(check(&cluster, "upgrade.yml"));
}

#[test]
fn any_roles_argument_spec_is_applied_where_a_run_may_come_to_it() {
    let spec = "argument_specs: {main: {options: {port: {type: int}, key: {choices: [hunter1], no_log: true}}}}";
    let play = "- hosts: all\n  gather_facts: false\n  tasks:\n    - {ping: , register: answer}\n    \
                - {import_role: {name: web}, when: wanted | bool and answer.ping == 'pong'}\n";
    let site = Site::with(&[
        ("site.yml", play),
        ("roles/web/meta/argument_specs.yml", spec),
        ("hosts", "a ansible_connection=local\n[all:vars]\nport=http\n"),
        ("vars.yml", "key: hunter2"),
    ]);
    for command in ["check", "run --output text"] {
        let ran = site.run(&format!("{command} site.yml -i hosts -e wanted=true -e @vars.yml"));
        assert!(!ran.stdout.contains("hunter2"), "{}", ran.stdout);
        ran.refused(&["port must be a whole number, not 'http'", "--> hosts:3", "vars.yml"]);
    }
    site.write("site.yml", play.replace("  tasks:", "  no_log: true\n  tasks:"));
    let said = site.run("check site.yml -i hosts -e wanted=true").stdout;
    assert!(said.contains("error: ") && !said.contains("http"), "{said}");

    let unwanted = play.replace("wanted | bool and answer.ping == 'pong'", "[false, answer.ping]");
    site.write("site.yml", unwanted);
    assert_clean(site.run("check site.yml -i hosts"));
}

/// The command in the line of `said` that has `start`, without `muster`.
#[track_caller]
fn command_in(said: &str, start: &str) -> String {
    let at = said.find(&format!("muster {start}")).unwrap_or_else(|| panic!("{said}"));
    said[at..].split(['`', '\n']).next().unwrap().replacen("muster ", "", 1)
}

#[test]
fn the_hint_for_an_undefined_name_can_be_pasted() {
    let site = Site::with(&[
        ("my site.yml", "- {hosts: all, gather_facts: false, roles: [web]}"),
        ("my hosts", "a ansible_connection=local"),
        ("roles/web/defaults/main.yml", "app: {workers: 2}"),
        ("roles/web/tasks/main.yml", "- debug: {msg: '{{ app.workres }}'}"),
    ]);
    let said = site.run("run 'my site.yml' -i 'my hosts' -e pin=hunter2 --output text").stdout;
    assert!(!said.contains("hunter2"), "{said}");
    let explained = site.run(&command_in(&said, "explain")).succeeded();
    assert!(explained.contains("roles/web/defaults/main.yml:1"), "{explained}");
}

#[test]
fn a_download_without_a_network_points_to_the_bundle() {
    let closed = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    let play = format!(
        "- hosts: all\n  gather_facts: false\n  tasks:\n    - cached_download:\n        files:\n          \
         - {{url: 'http://{closed}/a'}}\n          - {{url: 'http://{closed}/b'}}\n"
    );
    let hosts = "a\nb\n[all:vars]\nansible_connection=local\n";
    let site = Site::with(&[("site.yml", &play), ("hosts", hosts), ("other.tar", "no bundle")]);
    let said = site.run("run site.yml -i hosts").stderr;
    assert_eq!(said.matches("this run has no --bundle").count(), 1, "{said}");
    assert_eq!(command_in(&said, "bundle"), "bundle create -i hosts -o bundle.tar");

    site.write("site.yml", play.replace(&format!("http://{closed}"), "file:///absent"));
    let ran = site.run("run site.yml -i hosts");
    assert!(ran.status == 2 && !ran.stderr.contains("--bundle"), "{ran:?}");
}

#[test]
fn the_command_that_adds_a_forgotten_bundle_finishes_the_run() {
    let server = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}/tool", server.local_addr().unwrap());
    let hosts = format!(
        "all: {{hosts: {{a: {{ansible_connection: local, bundle_artifacts: [url: '{url}']}}}}}}"
    );
    let site = Site::with(&[("hosts.yml", &hosts), ("the bundles/.keep", "")]);
    let serving = std::thread::spawn(move || {
        let (mut link, _) = server.accept().unwrap();
        BufReader::new(&link).lines().find(|line| line.as_ref().unwrap().is_empty());
        link.write_all(b"HTTP/1.1 200 OK\r\nContent-Length: 4\r\n\r\ntool").unwrap();
    });
    site.run("bundle create -i hosts.yml -o 'the bundles/site.tar'").succeeded();
    serving.join().unwrap();

    for task in [
        format!("cached_download: {{files: [url: '{url}']}}"),
        format!("ansible.builtin.get_url: {{url: '{url}', dest: ./tool}}"),
    ] {
        site.write("site.yml", format!("- {{hosts: all, gather_facts: false, tasks: [{task}]}}"));
        let said = site.run("run site.yml -i hosts.yml").stderr;
        site.run(&command_in(&said, "resume")).succeeded();
    }
    assert_eq!(site.read("tool"), "tool");
}
