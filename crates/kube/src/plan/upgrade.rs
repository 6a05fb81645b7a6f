//! The plan of `upgrade.yml`: the whole way, and each version step on it.

use serde::Serialize;

use super::repairs::Repairs;
use super::state::State;
use super::supplies::{Delivery, ProgramsByHost, Supplies};
use super::turns::{Turns, names};
use crate::backup::Label;
use crate::briefing::{self, Outset};
use crate::module::Result;
use crate::observe::{Host, PROGRAMS, kubelet};
use crate::overview;
use crate::rules::preflight::{ApiState, Preflight};
use crate::rules::route::BatchSize;
use crate::rules::upgrade::{self, Work};
use crate::rules::{Finding, FindingId, Verdict, dns};
use crate::version::Version;

#[derive(Serialize)]
pub struct UpgradePlan {
    /// The version to reach.
    pub version: Version,
    /// The nodes, their health, the plan and the findings, as lines for the operator.
    pub report: Vec<String>,
    /// The same in short, for a terminal.
    pub brief: Vec<String>,
    /// The findings' lines alone.
    pub findings: Vec<String>,
    /// The names of the findings that stop the run.
    pub blockers: Vec<FindingId>,
    #[serde(flatten)]
    pub repairs: Repairs,
    /// Whether the API answered. If not, no step is planned, and the [`Course`] is absent.
    pub live: bool,
    /// Whether any host has work left.
    pub pending: bool,
    /// The versions still to go through.
    pub steps: Vec<Version>,
    /// The step to each of those.
    pub plans: Vec<VersionStep>,
    #[serde(flatten)]
    pub course: Option<Course>,
}

/// What can be planned only while the API answers.
#[derive(Serialize)]
pub struct Course {
    /// What is left of the first step, which may be nothing.
    #[serde(flatten)]
    pub first: StepWork,
    /// One for each step; or, with no step left, one that asks for nothing.
    pub deliveries: Vec<Delivery>,
    /// Those that kubeadm will give the components and the kubelets, as `NAME=VALUE`.
    pub feature_gates: Vec<String>,
    /// For `kube_state_file`.
    pub state: State,
    pub outset: Outset,
}

#[derive(Serialize)]
pub struct VersionStep {
    /// Where this step ends.
    pub version: Version,
    /// Whether any host has work in it.
    pub pending: bool,
    #[serde(flatten)]
    pub work: StepWork,
}

/// Who does what in one version step. Hosts go by their inventory names.
#[derive(Clone, Serialize)]
pub struct StepWork {
    #[serde(flatten)]
    pub supplies: Supplies,
    /// Names the backup that is taken first.
    pub backup: Label,
    /// The hosts that have any work, and so are saved.
    pub touched: Vec<String>,
    /// The hosts that an earlier run left cordoned.
    pub cordoned: Vec<String>,
    /// Who goes when.
    pub turns: StepTurns,
    /// The hosts of `turns.control_planes`. The first takes etcd's snapshot.
    pub control_planes: Vec<String>,
    /// The hosts of `turns.kubelets`.
    pub kubelets: Vec<String>,
    /// `turns.workers`, under the name that released roles read.
    pub workers: Turns,
}

/// In the order in which they are taken.
#[derive(Clone, Serialize)]
pub struct StepTurns {
    /// kubeadm upgrades these control planes, one at a time.
    pub control_planes: Turns,
    /// These control planes are drained and get the new kubelet, one at a time.
    pub kubelets: Turns,
    /// These workers do both, a batch at a time.
    pub workers: Turns,
}

/// What a plan depends on beside the survey.
pub struct Choices<'a> {
    pub batch: &'a [BatchSize],
    pub image_repository: Option<&'a str>,
    /// The time, with which the names of backups begin.
    pub stamp: &'a str,
}

impl UpgradePlan {
    pub fn new(preflight: &Preflight, findings: &[Finding], choices: &Choices) -> Result<Self> {
        let target = preflight.later.last().copied().unwrap_or(preflight.first);
        let mut plan = Self {
            version: target,
            report: report(preflight, findings, target),
            brief: brief(preflight, findings, target),
            findings: overview::findings(findings, preflight.consent),
            blockers: overview::names_with(Verdict::Blocker, findings, preflight.consent),
            repairs: Repairs::new(preflight.hosts, findings, preflight.consent),
            live: preflight.live.is_ok(),
            pending: false,
            steps: Vec::new(),
            plans: Vec::new(),
            course: None,
        };
        let Ok(live) = preflight.live else { return Ok(plan) };

        let planner = Planner { preflight, live, choices };
        let first = planner.first_step()?;
        let first_work = first.work.clone();
        plan.pending = first.pending;
        plan.plans.push(first);
        for &version in preflight.later {
            plan.plans.push(planner.later_step(version)?);
        }
        plan.plans.retain(|step| step.pending);
        plan.steps = plan.plans.iter().map(|step| step.version).collect();

        let everyone = names(&Vec::from_iter(preflight.hosts));
        let delivery =
            |step: &VersionStep| step.work.supplies.delivery(step.version, everyone.clone());
        let mut deliveries: Vec<_> = plan.plans.iter().map(delivery).collect();
        if deliveries.is_empty() {
            deliveries.push(first_work.supplies.delivery(target, Vec::new()));
        }
        plan.course = Some(Course {
            first: first_work,
            deliveries,
            feature_gates: feature_gates(live),
            state: State::new(preflight, live, target, plan.steps.clone()),
            outset: Outset::new(preflight, live),
        });
        Ok(plan)
    }
}

struct Planner<'a> {
    preflight: &'a Preflight<'a>,
    live: &'a ApiState,
    choices: &'a Choices<'a>,
}

impl Planner<'_> {
    fn first_step(&self) -> Result<VersionStep> {
        let version = self.preflight.first;
        self.step(version, &upgrade::work(self.preflight.hosts, &self.live.cluster, version))
    }

    /// Every host will have all of it to do. It is planned again when its time comes.
    fn later_step(&self, version: Version) -> Result<VersionStep> {
        let everything = |host: &Host| Work {
            kubeadm: upgrade::kubeadm_step(host, false, version),
            kubelet: true,
            uncordon: false,
        };
        self.step(version, &self.preflight.hosts.iter().map(everything).collect::<Vec<_>>())
    }

    /// `work` has an entry for each host of the run.
    fn step(&self, version: Version, work: &[Work]) -> Result<VersionStep> {
        let those = |test: fn(&Host, &Work) -> bool| -> Vec<&Host> {
            let all = self.preflight.hosts.iter().zip(work);
            all.filter(|(host, work)| test(host, work)).map(|(host, _)| host).collect()
        };
        let touched = those(|_, work| !work.is_done());
        let control_planes = those(|host, work| host.control_plane && work.kubeadm.is_some());
        let kubelets = those(|host, work| host.control_plane && (work.kubelet || work.uncordon));
        let workers = those(|host, work| !host.control_plane && !work.is_done());
        let workers = Turns::in_batches(&workers, self.choices.batch)?;
        let pending = !touched.is_empty();
        let work = StepWork {
            supplies: self.supplies(version, work, pending),
            backup: self.backup(version, !control_planes.is_empty()),
            touched: names(&touched),
            cordoned: names(&those(|_, work| work.uncordon)),
            turns: StepTurns {
                control_planes: Turns::one_at_a_time(&control_planes),
                kubelets: Turns::one_at_a_time(&kubelets),
                workers: workers.clone(),
            },
            control_planes: names(&control_planes),
            kubelets: names(&kubelets),
            workers,
        };
        Ok(VersionStep { version, pending, work })
    }

    fn supplies(&self, version: Version, work: &[Work], pending: bool) -> Supplies {
        let mut stage = ProgramsByHost::new();
        let mut packages = ProgramsByHost::new();
        for (host, work) in self.preflight.hosts.iter().zip(work) {
            let lacking = if pending { lacking(host, work, version) } else { Vec::new() };
            let (as_packages, as_files) = lacking.into_iter().partition(|name| {
                self.preflight.uses_packages && host.machine.packaged.iter().any(|own| own == name)
            });
            stage.insert(host.name.clone(), as_files);
            packages.insert(host.name.clone(), as_packages);
        }
        let ApiState { cluster, dns, .. } = self.live;
        Supplies {
            stage,
            packages,
            newcomers: Vec::new(),
            unused_addons: dns::unused_addons(dns, cluster, self.preflight.dns_manager, version),
            configuration: Some(cluster.configuration.clone()),
            image_repository: self.choices.image_repository.map(String::from),
        }
    }

    fn backup(&self, to: Version, changes_control_plane: bool) -> Label {
        let versions = upgrade::control_plane_versions(self.preflight.hosts, &self.live.cluster);
        let from = versions.iter().copied().min().unwrap_or(to);
        let is_unbegun = from < to && versions.iter().all(|other| *other == from);
        let name = format!("{}-{from}", self.choices.stamp);
        Label { name, from, to, restore_point: changes_control_plane && is_unbegun }
    }
}

/// Every host needs kubeadm, to name its images. A host without kubectl is not given one.
fn lacking(host: &Host, work: &Work, version: Version) -> Vec<&'static str> {
    let is_wanted =
        |name: &str| name == "kubeadm" || (work.kubelet && host.programs.contains_key(name));
    let is_behind = |name: &str| host.version_of(name) != Some(version);
    PROGRAMS.into_iter().filter(|name| is_wanted(name) && is_behind(name)).collect()
}

fn report(preflight: &Preflight, findings: &[Finding], target: Version) -> Vec<String> {
    let way = way(preflight, target, |each_host| each_host);
    let findings = overview::findings(findings, preflight.consent);
    [overview::nodes(preflight), overview::health(preflight), way, findings].join(&String::new())
}

fn brief(preflight: &Preflight, findings: &[Finding], target: Version) -> Vec<String> {
    let cluster = [briefing::nodes(preflight), overview::health(preflight)].concat();
    let way = way(preflight, target, briefing::grouped);
    [cluster, way, briefing::findings(findings, preflight.consent)].join(&String::new())
}

/// Hosts by their titles, and their work in words.
type WorkLines = Vec<(String, String)>;

fn way(preflight: &Preflight, target: Version, arrange: fn(WorkLines) -> WorkLines) -> Vec<String> {
    let Ok(live) = preflight.live else {
        return vec![format!("The way to {target} is planned once the API answers.")];
    };
    let work = upgrade::work(preflight.hosts, &live.cluster, preflight.first);
    let line =
        |(host, work)| (overview::title(host), overview::work_of(host, work, preflight.first));
    overview::plan(preflight, live, arrange(preflight.hosts.iter().zip(&work).map(line).collect()))
}

fn feature_gates(live: &ApiState) -> Vec<String> {
    let mut gates = Vec::new();
    for component in ["/apiServer", "/controllerManager", "/scheduler"] {
        for (name, list) in live.cluster.configuration.extra_arguments(component) {
            if name == "feature-gates" {
                gates.extend(list.split(',').map(String::from));
            }
        }
    }
    gates.extend(kubelet::feature_gates_in(&live.dns.kubelet_settings));
    gates
}

#[cfg(test)]
mod tests {
    use super::super::samples;
    use super::*;
    use crate::observe::Cordon;
    use crate::rules::fixtures::{Site, version};

    type Change = fn(&mut Site);

    const HOSTS: [&str; 5] = ["c1", "c2", "w1", "w2", "w3"];

    fn plan(change: Change, route: &[&str], batch: &str) -> UpgradePlan {
        let mut site = samples::site("1.33.4", &HOSTS);
        change(&mut site);
        samples::upgrade(site, &Vec::from_iter(route.iter().copied().map(version)), batch)
    }

    fn upgrade_control_planes(site: &mut Site) {
        site.set_configured("1.34.3");
        site.set_proxy("1.34.3");
        for index in 0..2 {
            site.set_control_plane(index, "1.34.3");
            site.set_kubelet(index, "1.34.3");
        }
    }

    fn upgrade_all(site: &mut Site) {
        *site = samples::site("1.34.3", &HOSTS);
    }

    #[test]
    fn each_host_has_a_turn_for_what_it_has_left() {
        let cases: [(Change, &str, &str, bool); 7] = [
            (|_| {}, "1", "c1 c2 | c1 c2 | w1 w2 w3", true),
            (|_| {}, "2", "c1 c2 | c1 c2 | w1+w2 w3", true),
            (
                |site| {
                    site.set_control_plane(0, "1.34.3");
                    site.set_configured("1.34.3");
                },
                "100%",
                "c2 | c1 c2 | w1+w2+w3",
                false,
            ),
            (upgrade_control_planes, "2", " |  | w1+w2 w3", false),
            (
                |site| {
                    upgrade_control_planes(site);
                    site.set_kubelet(2, "1.34.3");
                },
                "2",
                " |  | w2+w3",
                false,
            ),
            (
                |site| {
                    upgrade_all(site);
                    site.cluster.nodes[1].cordon = Cordon::Ours;
                    site.cluster.nodes[3].cordon = Cordon::Ours;
                    site.cluster.nodes[4].cordon = Cordon::Operators;
                },
                "2",
                " | c2 | w2",
                false,
            ),
            (upgrade_all, "1", " |  | ", false),
        ];
        for (change, batch, expected, is_restore_point) in cases {
            let step = plan(change, &["1.34.3"], batch).course.unwrap().first;
            let StepTurns { control_planes, kubelets, workers } = &step.turns;
            let turns = [control_planes, kubelets, workers].map(Turns::spelled).join(" | ");
            assert_eq!(turns, expected);
            assert_eq!(step.backup.restore_point, is_restore_point, "{expected}");
            let mut in_turns = HOSTS.to_vec();
            in_turns.retain(|name| expected.contains(name));
            assert_eq!(step.touched, in_turns);
        }
    }

    #[test]
    fn a_host_gets_the_programs_that_it_has_and_in_the_form_that_it_has_them() {
        let change: Change = |site| {
            site.hosts[2].machine.packaged = vec!["kubelet".into()];
            site.hosts[3].programs.remove("kubectl");
            site.set_kubelet(4, "1.34.3");
        };
        let supplies = plan(change, &["1.34.3"], "1").course.unwrap().first.supplies;
        for (host, files, packages) in [
            ("c1", "kubeadm kubelet kubectl", ""),
            ("w1", "kubeadm kubectl", "kubelet"),
            ("w2", "kubeadm kubelet", ""),
            ("w3", "kubeadm", ""),
        ] {
            assert_eq!(supplies.stage[host].join(" "), files, "{host}");
            assert_eq!(supplies.packages[host].join(" "), packages, "{host}");
        }
    }

    #[test]
    fn a_bundle_is_asked_for_each_step_and_for_nothing_once_all_is_done() {
        let asked = |plan: UpgradePlan| -> Vec<_> {
            let deliveries = plan.course.unwrap().deliveries.into_iter();
            let summary = |it: Delivery| (it.version.minor, it.hosts.len(), it.stage["w1"].len());
            deliveries.map(summary).collect()
        };
        assert_eq!(asked(plan(|_| {}, &["1.34.3", "1.35.0"], "1")), [(34, 5, 3), (35, 5, 3)]);
        let done = plan(upgrade_all, &["1.34.3"], "1");
        assert!(!done.pending && done.plans.is_empty());
        assert_eq!(asked(done), [(34, 0, 0)]);
    }
}
