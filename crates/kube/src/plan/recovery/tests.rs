use super::*;
use crate::backup::Snapshot;
use crate::etcd::{Member, Status, View};
use crate::rules::fixtures::{empty_host, version};

fn member(name: &str) -> Member {
    let peer_urls = vec![format!("https://{name}.test:2380")];
    Member { id: name.into(), name: name.into(), peer_urls, ..Member::default() }
}

/// A control plane that sees the members c1, c2 and c3, of which those in `healthy` answer.
fn survivor(name: &str, healthy: &str) -> Remains {
    let status = |id: &str| Status { id: id.into(), ..Status::default() };
    let (members, healthy) =
        (["c1", "c2", "c3"].map(member).into(), healthy.split_whitespace().map(status).collect());
    Remains {
        host: Host {
            membership: Membership::Joined,
            authority: Some("ours".into()),
            ..empty_host(name)
        },
        member: Some(name.into()),
        has_data: true,
        raft_index: Some(10),
        etcd: View { members, healthy, errors: Vec::new() },
        listening: vec![name.into()],
    }
}

fn empty(name: &str) -> Remains {
    Remains { host: empty_host(name), ..Remains::default() }
}

fn backup(configuration: serde_json::Value) -> Option<Result<Backup, String>> {
    let snapshot = Snapshot {
        sha256: String::new(),
        taken: "noon".into(),
        release: None,
        members: vec![member("c1")],
    };
    let authority = Some("ours".into());
    let copy = Copy {
        name: "b".into(),
        folder: "/b".into(),
        snapshot,
        authority,
        api_address: None,
        has_authority_key: true,
    };
    Some(Ok(Backup { copy, configuration: Configuration(configuration) }))
}

fn plan(machines: &[Remains], wipe: &str, backup: Option<Result<Backup, String>>) -> RecoveryPlan {
    let names = machines.iter().map(|machine| machine.host.name.clone());
    RecoveryPlan::new(&Loss {
        machines,
        unseen: &[],
        control_planes: &Vec::from_iter(names.filter(|name| name.starts_with('c'))),
        wipe: &Vec::from_iter(wipe.split_whitespace().map(String::from)),
        backup,
        available: &[],
        version: version("1.33.4"),
        waive: &[],
    })
}

fn summary(plan: &RecoveryPlan) -> String {
    let blockers = Vec::from_iter(plan.blockers.iter().map(|id| id.name()));
    let keeper = plan.keeper.as_deref().unwrap_or("-");
    format!(
        "{:?} {keeper} wipe={} lost={} {}",
        plan.way,
        plan.wiped.join("+"),
        plan.lost_members.join("+"),
        blockers.join("+")
    )
}

#[test]
fn what_is_left_decides_the_way() {
    let (all, two) = ("c1 c2 c3", "c1 c2");
    let newer = Remains { raft_index: Some(11), ..survivor("c2", "") };
    let hears_c3 = Remains { listening: vec!["c1".into(), "c3".into()], ..survivor("c1", "") };
    let mut revived = survivor("c1", "c1");
    revived.etcd.members.truncate(1);
    let external = Remains { member: None, has_data: false, ..survivor("c1", "") };
    for (machines, wipe, expected) in [
        (
            vec![survivor("c1", all), survivor("c2", all), survivor("c3", all)],
            "",
            "Replace c1 wipe= lost= ",
        ),
        (
            vec![survivor("c1", two), survivor("c2", two), empty("c3")],
            "",
            "Replace c1 wipe= lost=c3 ",
        ),
        (vec![survivor("c1", two), survivor("c2", two)], "", "Replace c1 wipe= lost=c3 "),
        (
            vec![survivor("c1", all), survivor("c2", all)],
            "",
            "Replace c1 wipe= lost=c3 member-alive",
        ),
        (
            vec![survivor("c1", two), survivor("c2", two), survivor("c3", "")],
            "",
            "Replace c1 wipe= lost= etcd-member-down",
        ),
        (
            vec![survivor("c1", two), survivor("c2", two), survivor("c3", "")],
            "c3",
            "Replace c1 wipe=c3 lost=c3 ",
        ),
        (vec![revived, survivor("c2", "")], "", "Replace c1 wipe=c2 lost= "),
        (vec![empty("c1"), survivor("c2", ""), empty("c3")], "", "Revive c2 wipe= lost= "),
        (vec![survivor("c1", ""), newer], "", "Revive c2 wipe=c1 lost= quorum-not-lost"),
        (vec![hears_c3], "", "Revive c1 wipe= lost= member-alive"),
        (vec![external], "", "Revive - wipe= lost= etcd-external"),
        (vec![empty("c1"), empty("c2")], "", "Rebuild c1 wipe= lost= backup-needed"),
    ] {
        assert_eq!(summary(&plan(&machines, wipe, None)), expected);
    }
}

#[test]
fn a_backup_is_used_only_for_its_own_cluster_and_version() {
    let saved = json!({"kubernetesVersion": "v1.33.4"});
    let stranger = Remains {
        host: Host { authority: Some("theirs".into()), ..survivor("w1", "").host },
        ..Remains::default()
    };
    for (machines, wipe, configuration, expected) in [
        (vec![empty("c1"), survivor("w1", "")], "", saved.clone(), "Rebuild c1 wipe= lost= "),
        (vec![survivor("c1", "")], "c1", saved.clone(), "Rebuild c1 wipe=c1 lost= "),
        (vec![survivor("c1", "")], "", saved.clone(), "Revive c1 wipe= lost= "),
        (vec![empty("c1"), stranger], "", saved, "Rebuild c1 wipe= lost= other-cluster"),
        (
            vec![empty("c1")],
            "",
            json!({"kubernetesVersion": "v1.32.0"}),
            "Rebuild c1 wipe= lost= backup-unusable",
        ),
        (
            vec![empty("c1")],
            "",
            json!({"kubernetesVersion": "v1.33.4", "etcd": {"external": {}}}),
            "Rebuild c1 wipe= lost= etcd-becomes-stacked",
        ),
    ] {
        assert_eq!(summary(&plan(&machines, wipe, backup(configuration))), expected);
    }
}

#[test]
fn an_endpoint_is_kept_unless_it_was_a_lost_machine() {
    for (endpoint, is_kept) in [("balancer.test:6443", true), ("c1.test:6443", false)] {
        let saved =
            backup(json!({"kubernetesVersion": "v1.33.4", "controlPlaneEndpoint": endpoint}));
        let configuration = plan(&[empty("c1")], "", saved).configuration.unwrap();
        assert_eq!(configuration.text("/controlPlaneEndpoint").is_some(), is_kept);
    }
}
