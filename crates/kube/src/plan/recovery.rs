//! The plan of `recover.yml`. The inventory says which machines the cluster is to have, and what is left
//! on them decides how far back it must go.

use serde::Serialize;
use serde_json::json;

use crate::backup::copies::Copy;
use crate::kubeadm::Verb;
use crate::observe::remains::Remains;
use crate::observe::{Configuration, Host, Membership, address};
use crate::overview;
use crate::rules::{Consent, Finding, FindingId, Verdict, some_of};
use crate::version::Version;

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Way {
    /// etcd has its quorum, and only machines are lost.
    #[default]
    Replace,
    /// One member's data becomes the cluster's.
    Revive,
    /// A backup does.
    Rebuild,
}

#[derive(Default, Serialize)]
pub struct RecoveryPlan {
    pub way: Way,
    /// The control plane that the cluster goes on from.
    pub keeper: Option<String>,
    /// These hosts are reset, and join again.
    pub wiped: Vec<String>,
    /// The ids of the members that leave an etcd which has its quorum.
    pub lost_members: Vec<String>,
    /// The folder of the backup, on the controller.
    pub backup: Option<String>,
    /// Its `ClusterConfiguration`, for a stacked etcd. It has no endpoint if that was a lost machine.
    pub configuration: Option<Configuration>,
    /// Whether anything is given up, so that the operator must agree.
    pub destroys: bool,
    /// What will be done and what is lost, and the findings, as lines for the operator.
    pub report: Vec<String>,
    pub blockers: Vec<FindingId>,
}

/// A backup that has been checked.
pub struct Backup {
    pub copy: Copy,
    pub configuration: Configuration,
}

pub struct Loss<'a> {
    /// The hosts in the run that answer.
    pub machines: &'a [Remains],
    /// The others, and the control planes outside the run, each with the reason.
    pub unseen: &'a [(String, String)],
    pub control_planes: &'a [String],
    /// `kube_recover_wipe`.
    pub wipe: &'a [String],
    /// The one that `kube_recover_from` names, or why it cannot be used.
    pub backup: Option<Result<Backup, String>>,
    /// Each backup on the controller, with its time.
    pub available: &'a [String],
    pub version: Version,
    pub waive: &'a [String],
}

struct Planner<'a> {
    loss: &'a Loss<'a>,
    plan: RecoveryPlan,
    findings: Vec<Finding>,
    authority: Option<String>,
}

impl RecoveryPlan {
    pub fn new(loss: &Loss) -> Self {
        let mut planner =
            Planner { loss, plan: Self::default(), findings: Vec::new(), authority: None };
        for (name, reason) in loss.unseen {
            let advice = "If it is lost for good, put a new machine in its place or delete it from the inventory";
            planner.find(
                FindingId::HostUnreachable,
                format!("{name} could not be looked at ({reason})"),
                advice,
                "It may hold newer data than the others",
            );
        }
        // A join or a rebuild of ours that was cut off holds nothing of worth.
        let is_cut_off = |host: &Host| {
            host.membership == Membership::Partial
                && (matches!(host.unfinished, Some(Verb::Init | Verb::Join))
                    || host.traces.iter().any(|it| it == crate::kubeadm::RESET_MARK))
        };
        let hosts = loss.machines.iter().map(|machine| &machine.host);
        let wiped = hosts.filter(|host| {
            is_cut_off(host)
                || (loss.wipe.contains(&host.name) && host.membership != Membership::Empty)
        });
        planner.plan.wiped = wiped.map(|host| host.name.clone()).collect();

        let survivors: Vec<_> =
            planner.staying().filter(|it| loss.control_planes.contains(&it.host.name)).collect();
        match survivors.iter().find(|survivor| survivor.has_quorum()) {
            _ if survivors.is_empty() => planner.rebuild(),
            Some(keeper) => planner.replace(keeper, &survivors),
            None => planner.revive(&survivors),
        }
        planner.finish()
    }
}

impl<'a> Planner<'a> {
    fn find(&mut self, id: FindingId, evidence: String, advice: &str, consequence: &str) {
        self.findings.push(Finding::new(id, evidence, advice).so(consequence));
    }

    fn say(&mut self, line: String) {
        self.plan.report.push(line);
    }

    /// The hosts that have joined, and are not wiped.
    fn staying(&self) -> impl Iterator<Item = &'a Remains> + use<'a> {
        let wiped = self.plan.wiped.clone();
        self.loss.machines.iter().filter(move |it| {
            it.host.membership == Membership::Joined && !wiped.contains(&it.host.name)
        })
    }

    fn keep(&mut self, keeper: &Remains) {
        self.plan.keeper = Some(keeper.host.name.clone());
        self.authority.clone_from(&keeper.host.authority);
        if self.loss.backup.is_some() {
            let evidence = format!("{} still holds the cluster", keeper.host.name);
            let advice = "To go back to the backup all the same, list every control plane in kube_recover_wipe";
            self.find(FindingId::BackupNotUsed, evidence, advice, "kube_recover_from is not used");
        }
    }

    fn refuse_to_drop(&mut self, alive: impl IntoIterator<Item = &'a String>) {
        if let Some(names) = some_of(alive) {
            let advice = "Put those machines in the inventory, or switch them off; remove-node.yml takes out one that works";
            self.find(
                FindingId::MemberAlive,
                format!("These etcd members would be given up, but still answer: {names}"),
                advice,
                "Two clusters could each take writes",
            );
        }
    }

    fn replace(&mut self, keeper: &'a Remains, survivors: &[&'a Remains]) {
        self.keep(keeper);
        self.say("etcd has its quorum, so none of the cluster's data is lost.".into());
        if keeper.member.is_none() {
            return;
        }
        let etcd = &keeper.etcd;
        let member_of = |survivor: &Remains| {
            etcd.members.iter().find(|it| Some(&it.name) == survivor.member.as_ref())
        };
        for survivor in survivors {
            let name = &survivor.host.name;
            match member_of(survivor) {
                // An earlier run has gone on without it.
                None if !survivor.has_quorum() => self.plan.wiped.push(name.clone()),
                None => self.find(
                    FindingId::OtherCluster,
                    format!("{name} has an etcd of its own, with a quorum"),
                    "Add the one to give up to kube_recover_wipe",
                    "One of the two holds the wrong data",
                ),
                Some(member) if etcd.status_of(member).is_none() => {
                    let advice = format!(
                        "Mend it; or add {name} to kube_recover_wipe, and it is reset and joins again"
                    );
                    self.find(
                        FindingId::EtcdMemberDown,
                        format!("The etcd member on {name} is not healthy"),
                        &advice,
                        "No control plane can join",
                    );
                }
                Some(_) => {}
            }
        }
        let lost = etcd
            .members
            .iter()
            .filter(|member| survivors.iter().all(|it| it.member.as_ref() != Some(&member.name)));
        self.refuse_to_drop(
            lost.clone()
                .filter(|member| etcd.status_of(member).is_some())
                .map(|member| &member.name),
        );
        self.plan.lost_members = lost.clone().map(|member| member.id.clone()).collect();
        if let Some(names) = some_of(
            lost.map(|member| if member.name.is_empty() { &member.id } else { &member.name }),
        ) {
            self.say(format!("Take these lost members out of etcd: {names}."));
        }
    }

    fn revive(&mut self, survivors: &[&'a Remains]) {
        self.plan.way = Way::Revive;
        if survivors.iter().all(|survivor| survivor.member.is_none()) {
            let advice = "Recover it with its own tools; or list every control plane in kube_recover_wipe, and set kube_recover_from";
            return self.find(
                FindingId::EtcdExternal,
                "The cluster's external etcd has no quorum".into(),
                advice,
                "No API server can start",
            );
        }
        let with_data = survivors.iter().rev().filter(|survivor| survivor.has_data);
        let Some(keeper) = with_data.max_by_key(|survivor| survivor.raft_index) else {
            let advice = "List every control plane in kube_recover_wipe, and name a backup in kube_recover_from";
            return self.find(
                FindingId::BackupNeeded,
                "No control plane has etcd's data".into(),
                advice,
                "There is nothing to go on from",
            );
        };
        self.keep(keeper);
        let (name, members) = (&keeper.host.name, keeper.etcd.members.len());
        let known =
            Vec::from_iter(self.loss.machines.iter().filter_map(|machine| machine.member.as_ref()));
        self.refuse_to_drop(keeper.listening.iter().filter(|member| !known.contains(member)));
        // With no member running, nothing tells how many there were.
        if survivors.iter().filter(|survivor| survivor.has_data).count() * 2 > members {
            let advice = "Look for the cause with status.yml: expired certificates, a full disk or the network";
            self.find(
                FindingId::QuorumNotLost,
                "etcd has no quorum, although it may have enough members left".into(),
                advice,
                "Data would be given up that may need no more than a repair",
            );
        }
        let others = survivors.iter().filter(|survivor| survivor.host.name != *name);
        self.plan.wiped.extend(others.map(|survivor| survivor.host.name.clone()));
        self.say(format!("etcd has lost its quorum. The data on {name} becomes the cluster's, and a copy is kept there."));
        self.say(format!("LOST: any write that had not reached {name}: usually none, unless it was cut off before the others."));
    }

    fn rebuild(&mut self) {
        self.plan.way = Way::Rebuild;
        let is_present =
            |name: &&String| self.loss.machines.iter().any(|machine| machine.host.name == **name);
        self.plan.keeper = self.loss.control_planes.iter().find(is_present).cloned();
        let Backup { copy, configuration } = match &self.loss.backup {
            Some(Ok(backup)) => backup,
            Some(Err(cause)) => {
                return self.find(
                    FindingId::BackupUnusable,
                    format!("The backup cannot be used: {cause}"),
                    "Name another in kube_recover_from",
                    "There is nothing to go on from",
                );
            }
            None => {
                let available = some_of(self.loss.available.iter().rev()).unwrap_or("none".into());
                let advice = format!(
                    "Set kube_recover_from to a backup's name or folder. The controller has: {available}"
                );
                return self.find(
                    FindingId::BackupNeeded,
                    "No control plane is left".into(),
                    &advice,
                    "The cluster must be founded again from a backup",
                );
            }
        };
        let (version, name) = (crate::version::or_unknown(configuration.version()), &copy.name);
        if configuration.version() != Some(self.loss.version) {
            let evidence =
                format!("{name} is of {version}, and kube_version is {}", self.loss.version);
            self.find(
                FindingId::BackupUnusable,
                evidence,
                &format!("Add `-e kube_version={version}`, and upgrade afterwards"),
                "Another version may not read its data",
            );
        }
        if !copy.has_authority_key {
            self.find(
                FindingId::BackupUnusable,
                format!("{name} lacks the CA's key"),
                "Restore the cluster by hand, with certificates from that CA",
                "No new machine can be given certificates",
            );
        }
        let mut configuration = configuration.clone();
        if !configuration.has_stacked_etcd() {
            let advice = "If that etcd still runs, give new control planes its address instead";
            self.find(
                FindingId::EtcdBecomesStacked,
                format!("{name} is of an external etcd"),
                advice,
                "The cluster gets a stacked etcd with the backup's data, and none that is newer",
            );
            configuration.0["etcd"] = json!({"local": {"dataDir": "/var/lib/etcd"}});
        }
        let host_of = |endpoint: &str| address::host_of(&address::api_url(endpoint));
        let peers = copy
            .snapshot
            .members
            .iter()
            .flat_map(|member| &member.peer_urls)
            .map(|url| address::host_of(url));
        let mut lost = peers.chain([copy.api_address.as_deref().and_then(host_of)]);
        if let Some(endpoint) = configuration.text("/controlPlaneEndpoint").map(host_of)
            && lost.any(|address| address == endpoint)
        {
            configuration.0.as_object_mut().map(|fields| fields.remove("controlPlaneEndpoint"));
        }
        let keeper = self.plan.keeper.clone().unwrap_or_default();
        self.say(format!(
            "Found the cluster again on {keeper}, at {version}, from the backup {name}."
        ));
        self.say(format!("LOST: all that was written to the cluster since {}, and the nodes that are not in the inventory and do not report.", copy.snapshot.taken));
        self.say(
            "A backup holds no volume's files: each volume has what its storage has kept.".into(),
        );
        self.authority.clone_from(&copy.authority);
        self.plan.backup = Some(copy.folder.display().to_string());
        self.plan.configuration = Some(configuration);
    }

    fn finish(mut self) -> RecoveryPlan {
        let is_strange = |host: &Host| {
            self.authority.is_some() && host.authority.is_some() && host.authority != self.authority
        };
        if let Some(names) =
            some_of(self.staying().filter(|it| is_strange(&it.host)).map(|it| &it.host.name))
        {
            self.find(
                FindingId::OtherCluster,
                format!("These hosts trust another CA: {names}"),
                "Check the inventory and the backup's name",
                "They belong to another cluster",
            );
        }
        if let Some(names) = some_of(&self.plan.wiped) {
            self.say(format!("Reset these hosts, with any etcd data that they hold: {names}."));
        }
        let hosts = self.loss.machines.iter().map(|machine| &machine.host);
        let joining = hosts.filter(|host| {
            host.membership == Membership::Empty || self.plan.wiped.contains(&host.name)
        });
        let joining =
            joining.map(|host| &host.name).filter(|name| Some(*name) != self.plan.keeper.as_ref());
        if let Some(names) = some_of(joining) {
            self.say(format!(
                "Join these hosts, each in the place of any lost node of its name: {names}."
            ));
        }
        let (mut plan, consent) = (self.plan, Consent { waive: self.loss.waive, repair: &[] });
        plan.destroys =
            plan.way != Way::Replace || !plan.wiped.is_empty() || !plan.lost_members.is_empty();
        plan.blockers = overview::names_with(Verdict::Blocker, &self.findings, consent);
        plan.report.push(String::new());
        plan.report.extend(overview::findings(&self.findings, consent));
        plan
    }
}

#[cfg(test)]
mod tests;
