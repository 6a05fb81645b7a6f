//! Plans for made-up clusters. The roles' tests have no cluster to ask, so their scripted modules
//! answer with these, from `tests/samples/plans`.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use serde::Serialize;
use serde_json::json;

use super::install::{FromApi, InstallPlan};
use super::rollback::{Judgement, RollbackPlan};
use super::upgrade::{Choices, UpgradePlan};
use crate::backup::{self, Label, Record, Snapshot};
use crate::etcd::Release;
use crate::observe::layout::Joining;
use crate::observe::{ClusterNode, Host, PROGRAMS, Program};
use crate::rules::fixtures::{self, Site, empty_host, object, version};
use crate::rules::preflight::{ApiState, Preflight};
use crate::rules::rollback::{Rollback, restore_points};
use crate::rules::{Consent, Finding, FindingId, dns, install};
use crate::version::Version;

const UPDATE: &str = "UPDATE_SNAPSHOTS=1 cargo test --lib plan::samples";
const STAMP: &str = "20260101T000000Z";
const ADDRESS: &str = "192.0.2.1";
const ONE_CONTROL_PLANE: [&str; 4] = ["c1", "w1", "w2", "w3"];
const TWO_CONTROL_PLANES: [&str; 5] = ["c1", "c2", "w1", "w2", "w3"];

/// A healthy cluster, whose control planes are those with names that start with `c`.
pub fn site(release: &str, names: &[&str]) -> Site {
    let model = Site::at(release);
    let mut site = Site::default();
    for (index, &name) in names.iter().enumerate() {
        let control_plane = name.starts_with('c');
        let program = |name: &str| {
            let path = Path::new("/usr/bin").join(name);
            (name.to_owned(), Program { path, version: Some(version(release)) })
        };
        site.hosts.push(Host {
            name: name.into(),
            node_name: name.into(),
            architecture: "amd64".into(),
            address: Some(ADDRESS.into()),
            programs: PROGRAMS.map(program).into(),
            ..model.hosts[if control_plane { 0 } else { 2 }].clone()
        });
        let node =
            ClusterNode { name: name.into(), ready: true, control_plane, ..ClusterNode::default() };
        site.cluster.nodes.push(node);
        site.set_kubelet(index, release);
        if control_plane {
            site.control_planes.push(name.into());
            site.set_control_plane(index, release);
        }
    }
    site.set_configured(release);
    site.set_proxy(release);
    site
}

/// Saved at 1.33.4, and then upgraded.
pub fn upgraded(names: &[&str]) -> Site {
    let mut site = site("1.34.3", names);
    let (from, to) = (version("1.33.4"), version("1.34.3"));
    for (index, host) in site.hosts.iter_mut().enumerate() {
        let release = Release::parse("3.5.32");
        let snapshot =
            Snapshot { sha256: "0".repeat(64), taken: STAMP.into(), release, members: Vec::new() };
        host.saved.records.push(Record {
            format: backup::FORMAT,
            label: Label { name: format!("{STAMP}-{from}"), from, to, restore_point: true },
            programs: PROGRAMS.map(|name| (name.to_owned(), from)).into(),
            etcd: if host.control_plane { release } else { None },
            files_sha256: String::new(),
            snapshot: if index == 0 { Some(snapshot) } else { None },
        });
    }
    site
}

fn preflight<'a>(
    site: &'a Site,
    live: Result<&'a ApiState, &'a str>,
    route: &'a [Version],
) -> Preflight<'a> {
    Preflight {
        hosts: &site.hosts,
        others: &site.others,
        unseen: &site.unseen,
        control_planes: &site.control_planes,
        live,
        first: route[0],
        later: &route[1..],
        dns_manager: dns::Manager::Auto,
        system_unverified: false,
        uses_packages: true,
        consent: Consent::default(),
    }
}

pub fn upgrade(mut site: Site, route: &[Version], batch: &str) -> UpgradePlan {
    let cluster = std::mem::take(&mut site.cluster);
    let live = ApiState { cluster, dns: fixtures::dns(), ..ApiState::default() };
    let (batch, image_repository) = (&[object(json!(batch))], Some("mirror.test"));
    let choices = Choices { batch, image_repository, stamp: STAMP };
    UpgradePlan::new(&preflight(&site, Ok(&live), route), &[], &choices).unwrap()
}

/// With the API down, and every repair allowed.
fn repairs() -> UpgradePlan {
    let (site, route) = (site("1.33.4", &TWO_CONTROL_PLANES), [version("1.34.3")]);
    let consent = Consent { waive: &[], repair: &["all".to_owned()] };
    let mut findings = Vec::new();
    for host in &site.control_planes {
        for id in [FindingId::CertificateExpired, FindingId::EtcdLoopback] {
            let finding = Finding::new(id, "It is broken", "Mend it");
            findings.push(finding.repaired_by("mend it", true).on(host));
        }
    }
    let preflight = Preflight { consent, ..preflight(&site, Err("refused"), &route) };
    let choices = Choices { batch: &[], image_repository: None, stamp: STAMP };
    UpgradePlan::new(&preflight, &findings, &choices).unwrap()
}

pub fn rollback(site: &Site, live: bool, restores_etcd: bool) -> RollbackPlan {
    let rollback = Rollback {
        hosts: &site.hosts,
        control_planes: &site.control_planes,
        nodes: &site.cluster.nodes,
        point: restore_points(&site.hosts).pop().unwrap(),
        restores_etcd,
    };
    let told = Judgement { report: Vec::new(), blockers: Vec::new() };
    RollbackPlan::new(&rollback, live, told, STAMP).unwrap()
}

fn install(names: &[&str], newcomers: &[&str]) -> InstallPlan {
    let mut site = site("1.34.3", names);
    for host in &mut site.hosts {
        if newcomers.contains(&host.name.as_str()) {
            *host = empty_host(&host.name);
        }
    }
    let is_live = names != newcomers;
    let mut from_api = FromApi::default();
    if is_live {
        from_api.joining = Some(Joining { address: ADDRESS.into(), ..Joining::default() });
    }
    let site = install::Site {
        hosts: &site.hosts,
        others: &[],
        control_planes: &site.control_planes,
        cluster: if is_live { Some(&site.cluster) } else { None },
    };
    InstallPlan::new(&site, version("1.34.3"), !is_live, from_api)
}

/// A line for each field, so that a change shows in a diff.
fn hold_against_file(name: &str, sample: &impl Serialize) {
    let fields = serde_json::to_value(sample).unwrap();
    let lines = fields.as_object().unwrap().iter().map(|(key, value)| format!("{key:?}: {value}"));
    let text = format!("{{\n  {}\n}}\n", lines.collect::<Vec<_>>().join(",\n  "));
    let path = format!("{}/../../tests/samples/plans/{name}.json", env!("CARGO_MANIFEST_DIR"));
    if std::env::var_os("UPDATE_SNAPSHOTS").is_some() {
        fs::write(&path, &text).unwrap();
    }
    assert_eq!(fs::read_to_string(&path).unwrap(), text, "{path} is stale; run {UPDATE}");
}

#[test]
fn the_roles_are_tested_with_what_this_code_plans() {
    let [old, new] = ["1.33.4", "1.34.3"].map(version);
    let (one, two) = (&ONE_CONTROL_PLANE, &TWO_CONTROL_PLANES);
    let hosts = site("1.33.4", &["c1", "w1"]).hosts;
    let kinds = BTreeMap::from([("control_plane", &hosts[0]), ("worker", &hosts[1])]);
    hold_against_file("hosts", &kinds);
    hold_against_file("upgrade-one-control-plane", &upgrade(site("1.33.4", one), &[new], "2"));
    hold_against_file("upgrade-two-nodes", &upgrade(site("1.33.4", &["c1", "w1"]), &[new], "1"));
    hold_against_file("upgrade", &upgrade(site("1.33.4", two), &[new], "2"));
    hold_against_file("upgrade-two-steps", &upgrade(site("1.32.3", two), &[old, new], "2"));
    hold_against_file("upgrade-repairs", &repairs());
    hold_against_file("install", &install(two, two));
    hold_against_file("install-two-workers", &install(one, &["w1", "w2"]));
    hold_against_file("install-one-host", &install(&["c1"], &["c1"]));
    hold_against_file("rollback", &rollback(&upgraded(two), true, false));
    hold_against_file("rollback-api-down", &rollback(&upgraded(two), false, false));
    hold_against_file("rollback-etcd", &rollback(&upgraded(two), true, true));
}
