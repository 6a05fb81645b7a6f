//! Sites copy roles and keep them. Each playbook must go through the same steps with today's roles,
//! with any one released role among them, and with all the released ones.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use serde_json::{Value as Json, json};

use crate::scripted_cluster::{Cluster, ROLES, alter, files_below, host, sample};
use crate::site::Site;

const RELEASED: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/released-roles/0.1.0-a783f25");
const HOSTS: [&str; 5] = ["c1", "c2", "w1", "w2", "w3"];
const SETTINGS: &str = "
kube_upgrade_batch: 2
kube_image_repo: mirror.test
helm_version: 3.19.0
kubeadm_patches: [{target: etcd, patch: {}}]
kube_addons: [{name: a, manifest: a.yml}]
kube_hooks: {before_run: [{tasks: hook.yml}], before_drain: [{tasks: hook.yml}]}
";

struct Job {
    arguments: &'static str,
    /// Sets the answers, before each run.
    prepare: fn(&Cluster),
    /// The roles that are replaced in turn, without their prefix.
    roles: &'static str,
    /// Every call of the modules that it names, in order: `MODULE NODE...`, with commas between.
    steps: &'static str,
}

const INSTALL: Job = Job {
    arguments: "install.yml",
    prepare: |cluster| cluster.answer("kube_install_plan", &sample("install")),
    roles: "addons bundle_check defaults download hooks images init inspect install_plan join \
        kubelet network os patches push runtime settings verify",
    steps: "kube_install_plan c1, kube_addon c1, kube_swap_off c1 c2 w1 w2 w3, \
        kube_images c1 c2 w1 w2 w3 c1 c2 w1 w2 w3, kubeadm_init c1, kubeadm_join c2 w1 w2 w3, \
        kube_addon c1, kube_verify c1",
};

const INSTALL_FROM_BUNDLE: Job = Job {
    arguments: "install.yml -e muster_bundle=b.tar --tags images",
    roles: "bundle_check images",
    steps: "bundle_missing c1 c2 w1 w2 w3, kube_images c1 c2 w1 w2 w3, bundle_images c1 c2 w1 w2 w3",
    ..INSTALL
};

const UPGRADE: Job = Job {
    arguments: "upgrade.yml",
    prepare: |cluster| cluster.answer("kube_upgrade_plan", &sample("upgrade")),
    roles: "activate backup defaults dns examine judge kubeadm_upgrade kubelet_upgrade preflight \
        settings stage upgrade_step verify",
    steps: "kube_upgrade_plan c1, kube_images c1 c2 w1 w2 w3, kube_upgrade_plan c1, \
        kube_backup c1 c2 w1 w2 w3, kube_dns_service c1, kubeadm_upgrade c1 c2, \
        kube_drain c1, kube_uncordon c1, kube_drain c2, kube_uncordon c2, \
        kubeadm_upgrade w1 w2, kube_drain w1 w2, kube_uncordon w1 w2, \
        kubeadm_upgrade w3, kube_drain w3, kube_uncordon w3, kube_verify c1",
};

const UPGRADE_FROM_BUNDLE: Job = Job {
    arguments: "upgrade.yml -e muster_bundle=b.tar --tags images --check",
    prepare: |cluster| cluster.answer("kube_upgrade_plan", &sample("upgrade-two-steps")),
    roles: "bundle_check images",
    steps: "bundle_missing c1 c1 c2 c2 w1 w1 w2 w2 w3 w3, kube_images c1 c2 w1 w2 w3 c1 c2 w1 w2 w3",
};

const REPAIR: Job = Job {
    arguments: "upgrade.yml -e kube_repair=all --tags dns",
    prepare: |cluster| {
        cluster.answer("kube_upgrade_plan.once", &sample("upgrade-repairs"));
        let mut mended = sample("upgrade");
        alter(&mut mended, "/step_repairs", sample("upgrade-repairs")["step_repairs"].take());
        cluster.answer("kube_upgrade_plan", &mended);
    },
    roles: "certificates defaults judge preflight repair upgrade_step",
    steps: "kube_upgrade_plan c1, kube_renew_certificates c1 c2, kube_mend_etcd c1 c2, \
        kube_restart_control_plane c1 c2, kube_upgrade_plan c1 c1, kube_dns_service c1",
};

const ROLLBACK: Job = Job {
    arguments: "rollback.yml",
    prepare: |cluster| cluster.answer("kube_rollback_plan", &sample("rollback")),
    roles: "defaults examine rollback rollback_plan verify",
    steps: "kube_restore-kubelet w1, kube_wait_node w1, kube_restore-kubelet w2, kube_wait_node w2, \
        kube_restore-kubelet w3, kube_wait_node w3, \
        kube_restore-kubelet c1, kube_wait_node c1, kube_wait_api c1, \
        kube_restore-kubelet c2, kube_wait_node c2, kube_wait_api c2, \
        kube_restore-control_plane c1, kube_wait_api c1, kube_restore-control_plane c2, kube_wait_api c2, \
        kube_restore-objects c1, kube_wait_node c1 c2 w1 w2 w3, kube_verify c1",
};

const ROLLBACK_WITH_API_DOWN: Job = Job {
    arguments: "rollback.yml",
    prepare: |cluster| cluster.answer("kube_rollback_plan", &sample("rollback-api-down")),
    roles: "rollback",
    steps: "kube_activate w1 w1 w1 w2 w2 w2 w3 w3 w3, kube_restore-kubelet w1 w2 w3, \
        kube_activate c1 c1 c1 c2 c2 c2, kube_restore-kubelet c1 c2, \
        kube_restore-control_plane c1 c2, kube_wait_api c1 c2, kube_restore-objects c1, \
        kube_wait_node c1 c2 w1 w2 w3",
};

const ROLLBACK_OF_ETCD: Job = Job {
    arguments: "rollback.yml -e kube_rollback_etcd=true",
    prepare: |cluster| cluster.answer("kube_rollback_plan", &sample("rollback-etcd")),
    roles: "rollback",
    steps: "kube_restore_etcd-prepared c1 c2, kube_restore-kubelet w1 w2 w3 c1 c2, \
        kube_restore_etcd-stopped c1 c2, kube_restore_etcd-started c1 c2, kube_restore-objects c1",
};

const RENEW: Job = Job {
    arguments: "renew-certs.yml",
    prepare: |_| {},
    roles: "certificates defaults inspect settings",
    steps: "kube_renew_certificates c1 c2, kube_restart_control_plane c1 c2",
};

const REMOVE: Job = Job {
    arguments: "remove-node.yml -e kube_remove=c1,w2",
    prepare: |cluster| empty_at_second_look(cluster, &["c1", "w2"]),
    roles: "defaults remove remove_plan reset",
    steps: "kube_remove_nodes c2, kube_drain c1, kube_remove_nodes c2, kube_drain w2, \
        kube_remove_nodes c2",
};

const RESET: Job = Job {
    arguments: "reset.yml -e kube_reset=yes",
    prepare: |cluster| empty_at_second_look(cluster, &HOSTS),
    roles: "defaults reset",
    steps: "kube_node_info c1 c2 w1 w2 w3, systemd_service-stopped c1 c2 w1 w2 w3, \
        kube_node_info c1 c2 w1 w2 w3",
};

fn empty_at_second_look(cluster: &Cluster, names: &[&str]) {
    for name in names {
        let mut host = host(name);
        cluster.answer(&format!("kube_node_info-{name}.once"), &json!({"host": host}));
        alter(&mut host, "/membership", "empty".into());
        cluster.describe(&host);
    }
}

fn cluster() -> Cluster {
    let cluster = Cluster::of(&HOSTS);
    cluster.0.write("group_vars/all/more.yml", SETTINGS);
    cluster.0.write("a.yml", "");
    cluster.0.write("hook.yml", "- debug: {msg: '{{ kube_host.node_name }} {{ kube_admin }}'}");
    cluster.answer_as_healthy(&HOSTS);
    cluster
}

fn roles_in(folder: &str) -> Vec<PathBuf> {
    fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()).collect()
}

struct Outcome {
    stdout: String,
    /// Of the last call of each of the job's modules for each node.
    arguments: BTreeMap<String, Json>,
}

impl Job {
    /// Fails unless the run succeeds, and goes through the job's steps.
    fn run(&self, cluster: &Cluster, with: &str) -> Outcome {
        cluster.0.write("asked", "");
        (self.prepare)(cluster);
        let ran = cluster.run(&format!("-f 1 {}", self.arguments));
        assert_eq!(ran.status, 0, "with {with}: {}{}", ran.stdout, ran.stderr);

        let asked = cluster.0.read("asked");
        let mut steps: Vec<String> = Vec::new();
        let mut arguments = BTreeMap::new();
        for (module, node) in asked.lines().filter_map(|line| line.split_once(' ')) {
            let start = format!("{module} ");
            if !self.steps.split(", ").any(|step| step.starts_with(&start)) {
                continue;
            }
            match steps.last_mut() {
                Some(last) if last.starts_with(&start) => *last += &format!(" {node}"),
                _ => steps.push(format!("{module} {node}")),
            }
            let call = format!("{module}-{node}");
            arguments.insert(call.clone(), cluster.arguments(&call));
        }
        assert_eq!(steps.join(", "), self.steps, "with {with}");
        Outcome { stdout: ran.stdout, arguments }
    }

    fn works_with_released_roles(&self) {
        let cluster = cluster();
        cluster.use_todays_roles();
        let todays = self.run(&cluster, "today's roles");
        for role in self.roles.split_whitespace().map(|name| format!("muster_{name}")) {
            let signs = [format!("TASK [{role} : "), format!("included: {role} for")];
            let has_run = signs.iter().any(|sign| todays.stdout.contains(sign));
            assert!(has_run || role == "muster_defaults", "{role} has no part in this");
            let [released, ours] = [RELEASED, ROLES].map(|folder| Path::new(folder).join(&role));
            // One that has not changed since would only repeat the first run.
            if files_below(&released) != files_below(&ours) {
                cluster.use_role(&released);
                self.run(&cluster, &role).agrees_with(&todays, &role);
                cluster.use_role(&ours);
            }
        }
        roles_in(RELEASED).iter().for_each(|role| cluster.use_role(role));
        self.run(&cluster, "all released roles").agrees_with(&todays, "all released roles");
    }
}

impl Outcome {
    /// Today's roles may pass more parameters, but no other values.
    fn agrees_with(&self, todays: &Self, with: &str) {
        for (call, arguments) in &self.arguments {
            for (name, value) in arguments.as_object().unwrap() {
                if !name.starts_with("_ansible") {
                    assert_eq!(
                        *value, todays.arguments[call][name],
                        "{name} of {call}, with {with}"
                    );
                }
            }
        }
    }
}

#[test]
fn installing() {
    INSTALL.works_with_released_roles();
    INSTALL_FROM_BUNDLE.works_with_released_roles();
}

#[test]
fn upgrading() {
    UPGRADE.works_with_released_roles();
    UPGRADE_FROM_BUNDLE.works_with_released_roles();
}

#[test]
fn repairing_and_renewing() {
    REPAIR.works_with_released_roles();
    RENEW.works_with_released_roles();
}

#[test]
fn rolling_back() {
    ROLLBACK.works_with_released_roles();
    ROLLBACK_WITH_API_DOWN.works_with_released_roles();
    ROLLBACK_OF_ETCD.works_with_released_roles();
}

#[test]
fn removing_and_resetting() {
    REMOVE.works_with_released_roles();
    RESET.works_with_released_roles();
}

#[test]
fn every_released_role_is_tried() {
    let jobs = [INSTALL, UPGRADE, REPAIR, ROLLBACK, REMOVE];
    let tried: Vec<_> = jobs.iter().flat_map(|job| job.roles.split_whitespace()).collect();
    for role in roles_in(RELEASED) {
        let name = role.file_name().unwrap().to_str().unwrap();
        assert!(tried.contains(&name.trim_start_matches("muster_")), "{name}");
    }
}

/// Scripted modules take anything, so this holds the tasks against the real ones, without a run.
#[test]
fn the_real_modules_have_every_parameter_that_a_released_role_uses() {
    let site =
        Site::with(&[("hosts", "[kube_control_plane]\nc1 kube_version=1.34.3\n[kube_node]\n")]);
    for (path, text) in files_below(Path::new(RELEASED)) {
        site.write(&format!("roles/{path}"), text);
    }
    let check = "check -i hosts install.yml upgrade.yml rollback.yml renew-certs.yml \
                 remove-node.yml reset.yml status.yml kubeconfig.yml backup.yml recover.yml \
                 reconfigure.yml patch-nodes.yml upgrade-runtime.yml upgrade-etcd.yml";
    site.run(check).succeeded();

    let deepest = "roles/muster_kubelet_upgrade/tasks/main.yml";
    site.write(deepest, site.read(deepest).replace("    waive:", "    gone:"));
    site.run(check).refused(&["kube_drain", "gone"]);
}
