//! Playbooks in phases on a terminal: the real cluster playbooks with scripted modules, and a site's own.
//! The lab's `getting-started` shows the same with a real cluster.

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use serde_json::json;

use crate::pty::Terminal;
use crate::scripted_cluster::{Cluster, alter, sample};
use crate::site::{Site, wait_until};
use crate::snapshots::hold_against_screen;

const QUESTION: &str = "Type yes to go on: ";
const FIVE: [&str; 5] = ["c1", "c2", "w1", "w2", "w3"];

fn cluster(hosts: &[&str], planner: &str, plan: &str) -> Cluster {
    let cluster = Cluster::of(hosts);
    cluster.use_todays_roles();
    cluster.answer_as_healthy(hosts);
    cluster.answer(planner, &sample(plan));
    cluster
}

/// The screen at the question, the exit code, and all that was shown.
fn watch(cluster: &Cluster, arguments: &str, answer: &str) -> (String, i32, String) {
    let mut terminal = Terminal::start(cluster.command(arguments), &[]);
    let screen = terminal.answer(QUESTION, answer);
    let (status, shown) = terminal.finish();
    (screen, status, shown)
}

#[test]
fn two_nodes_fit_in_sixty_lines_and_the_plan_stands_above_the_question() {
    let cluster = cluster(&["c1", "w1"], "kube_upgrade_plan", "upgrade-two-nodes");
    let (screen, status, shown) = watch(&cluster, "upgrade.yml", "yes");
    assert!(screen.contains("NODES") && screen.contains("No findings.\n\nGo ahead"), "{screen}");
    assert!(status == 0 && shown.lines().count() <= 60, "{shown}");
    hold_against_screen("upgrade", &cluster.0, &shown);

    cluster.0.run("report -o page.html").succeeded();
    let page = cluster.0.read("page.html");
    let places =
        ["v1.33.4 -&gt; v1.34.3", "No findings.", "<h2>Hosts"].map(|text| page.find(text).unwrap());
    assert!(places.is_sorted(), "{places:?}");
}

#[test]
fn a_failure_names_its_node_and_step_and_the_summary_has_the_backup() {
    let cluster = cluster(&FIVE, "kube_upgrade_plan", "upgrade");
    for embedded in ["muster_version", "muster_upgrade_step", "muster_kubelet_upgrade"] {
        std::fs::remove_dir_all(cluster.0.path("roles").join(embedded)).unwrap();
    }
    cluster.fail("kube_drain-w2");
    let (_, status, shown) = watch(&cluster, "upgrade.yml", "yes");
    assert_eq!(status, 2, "{shown}");
    hold_against_screen("upgrade-failed", &cluster.0, &shown);
}

#[test]
fn a_blocker_stands_under_the_plan_and_no_message_points_into_the_cache() {
    let cluster = Cluster::of(&["c1", "w1"]);
    let mut plan = sample("upgrade-two-nodes");
    alter(&mut plan, "/blockers", json!(["clock-skew"]));
    alter(&mut plan, "/brief", json!(["BLOCKER [clock-skew] w1 is a minute ahead."]));
    cluster.answer("kube_upgrade_plan", &plan);
    let (status, shown) = Terminal::start(cluster.command("upgrade.yml"), &[]).finish();
    assert!(status == 2 && !shown.contains(".cache"), "{shown}");
    hold_against_screen("upgrade-blocked", &cluster.0, &shown);
}

#[test]
fn nothing_is_installed_until_the_operator_has_seen_the_plan_and_said_yes() {
    let cluster = cluster(&FIVE, "kube_install_plan", "install");
    let arguments = "install.yml -e kube_pod_subnet=10.50.0.0/16";
    let (screen, status, _) = watch(&cluster, arguments, "no");
    assert!(screen.contains("Pod subnet:     10.50.0.0/16"), "{screen}");
    assert_eq!((status, cluster.asked("kube_swap_off").as_str()), (2, ""));

    let (_, status, shown) = watch(&cluster, arguments, "yes");
    assert_eq!((status, cluster.asked("kubeadm_init").as_str()), (0, "c1"), "{shown}");
    hold_against_screen("install", &cluster.0, &shown);
}

#[test]
fn the_plan_has_the_endpoint_and_the_subnet_that_kubeadm_gets() {
    for settings in [
        "kube_control_plane_endpoint: balancer.test:6443",
        "kube_virtual_address: 192.0.2.10",
        "kube_cluster_config: {controlPlaneEndpoint: 'own.test:443', networking: {podSubnet: 10.9.0.0/16}}",
    ] {
        let cluster = cluster(&FIVE, "kube_install_plan", "install");
        cluster.0.write("group_vars/all/more.yml", settings);
        cluster.0.write("roles/muster_balancer/tasks/main.yml", "[]");
        let shown = cluster.run("install.yml --tags kubeadm").succeeded();
        let given = &cluster.arguments("kubeadm_init-c1")["documents"][1];
        for value in [&given["controlPlaneEndpoint"], &given["networking"]["podSubnet"]] {
            assert!(
                shown.contains(&format!("  {}\"", value.as_str().unwrap())),
                "{value}: {shown}"
            );
        }
    }
}

#[test]
fn each_of_two_hundred_nodes_takes_one_line_among_ordinary_plays() {
    let play = "
- {hosts: n1, gather_facts: false, tasks: [debug: {msg: before}]}
- hosts: all
  gather_facts: false
  serial: 1
  vars:
    muster_phase: Restart
    muster_turn: {nodes: '{{ inventory_hostname }}', of: '{{ groups.all }}'}
  tasks:
    - {set_fact: {a: 1}, changed_when: true, vars: {muster_step: Stop}}
    - {set_fact: {a: 2}, vars: {muster_step: Start, muster_summary: {Last: '{{ inventory_hostname }}'}}}
    - {debug: {msg: Hello}, when: inventory_hostname == 'n2'}
    - vars: {muster_step: Check and tidy}
      block: [{name: Check, fail: {msg: It is down}, when: inventory_hostname == 'n200'}]
      always: [{name: Tidy, set_fact: {a: 3}, changed_when: true}]
";
    let site = Site::with(&[("play.yml", play), ("hosts", "n[1:200] ansible_connection=local")]);
    let (_, shown) = Terminal::start(site.command("run play.yml -i hosts"), &[]).finish();
    let is_in_the_middle =
        |line: &&str| (3..199).any(|number| line.contains(&format!(" (node {number} of")));
    let (middle, ends): (Vec<_>, Vec<_>) = shown.lines().partition(is_in_the_middle);
    assert_eq!(middle.len(), 196);
    hold_against_screen("two-hundred", &site, &(ends.join("\n") + "\n"));
}

#[test]
fn a_step_that_is_interrupted_is_not_shown_as_done() {
    let play = "
- hosts: all
  gather_facts: false
  vars: {muster_phase: Work, muster_step: All three}
  tasks: [command: 'true', shell: 'touch begun; until [ -e go ]; do sleep 0.05; done', command: 'true']
";
    let site = Site::with(&[("play.yml", play)]);
    let mut terminal = Terminal::start(site.command("run play.yml -i a, -c local"), &[]);
    wait_until(|| site.path("begun").exists());
    kill(Pid::from_raw(terminal.child.id() as i32), Signal::SIGINT).unwrap();
    terminal.wait_for("Interrupted: starting nothing new");
    site.write("go", "");
    let (status, shown) = terminal.finish();
    assert!(status == 99 && shown.contains("Interrupted after"), "{shown}");
    assert!(!shown.contains("changed") && shown.contains("stopped"), "{shown}");
}
