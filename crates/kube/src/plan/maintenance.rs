//! The plan of `reconfigure.yml`, `patch-nodes.yml` and `upgrade-runtime.yml`.

use std::collections::BTreeMap;

use indexmap::IndexMap;
use serde::Serialize;

use super::turns::Turns;
use crate::module::Result;
use crate::observe::{Cordon, Host};
use crate::overview;
use crate::rules::maintenance::{self, Disruption};
use crate::rules::preflight::Preflight;
use crate::rules::route::BatchSize;
use crate::rules::{FindingId, Verdict, some_of};

#[derive(Serialize)]
pub struct MaintenancePlan {
    /// The cluster's health, the work and the findings, as lines for the operator.
    pub report: Vec<String>,
    /// The names of the findings that stop the run.
    pub blockers: Vec<FindingId>,
    /// Whether there is anything to do.
    pub pending: bool,
    /// The hosts that have work, or that an earlier run left cordoned.
    pub turns: Turns,
}

impl MaintenancePlan {
    pub fn new(
        survey: &Preflight,
        work: &BTreeMap<String, Vec<String>>,
        disruption: Disruption,
        batch: &[BatchSize],
    ) -> Result<Self> {
        let mut work = work.clone();
        for host in survey.hosts.iter().filter(|_| disruption >= Disruption::Drain) {
            let node = survey.live.ok().and_then(|live| live.cluster.node(&host.node_name));
            if node.is_some_and(|node| node.cordon == Cordon::Ours) {
                work.entry(host.name.clone())
                    .or_default()
                    .push("undo the cordon of an earlier run".into());
            }
        }
        work.retain(|_, lines| !lines.is_empty());
        let due: Vec<&Host> =
            survey.hosts.iter().filter(|host| work.contains_key(&host.name)).collect();
        let mut findings = maintenance::health_findings(survey);
        findings.extend(maintenance::work_findings(survey, &due, disruption));

        let view = survey.etcd();
        let goes_alone = |host: &Host| host.control_plane || maintenance::runs_member(host, &view);
        let report = [
            overview::health(survey),
            work_lines(&work),
            overview::findings(&findings, survey.consent),
        ];
        Ok(Self {
            report: report.join(&String::new()),
            blockers: overview::names_with(Verdict::Blocker, &findings, survey.consent),
            pending: !work.is_empty(),
            turns: Turns::in_batches_unless(&due, batch, goes_alone)?,
        })
    }
}

/// Hosts with the same work share their lines.
pub fn work_lines(work: &BTreeMap<String, Vec<String>>) -> Vec<String> {
    let mut hosts_by_work = IndexMap::<_, Vec<_>>::new();
    for (name, lines) in work {
        hosts_by_work.entry(lines).or_default().push(name);
    }
    let mut told = Vec::new();
    for (lines, hosts) in hosts_by_work {
        told.push(format!("{}:", some_of(hosts).unwrap_or_default()));
        told.extend(lines.iter().map(|line| format!("  {line}")));
    }
    if told.is_empty() { vec!["Nothing to do.".to_owned()] } else { told }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::super::samples;
    use super::*;
    use crate::rules::fixtures::object;
    use crate::rules::preflight::ApiState;

    #[test]
    fn control_planes_and_etcds_members_go_alone_and_a_cordon_is_finished() {
        let mut site = samples::site("1.33.4", &["c1", "c2", "w1", "w2", "w3", "w4", "w5"]);
        site.hosts[3].machine.runs_etcd_service = true;
        site.cluster.nodes[6].cordon = Cordon::Ours;
        let live = ApiState { cluster: std::mem::take(&mut site.cluster), ..ApiState::default() };
        let survey =
            Preflight::of_present(&site.hosts, &[], &[], &site.control_planes, Ok(&live), &[]);
        let work = ["c1", "c2", "w1", "w2", "w3"]
            .map(|name| (name.to_owned(), vec!["x".to_owned()]))
            .into();
        let plan =
            MaintenancePlan::new(&survey, &work, Disruption::Drain, &[object(json!("2"))]).unwrap();
        assert_eq!(plan.turns.spelled(), "c1 c2 w1+w3 w2 w5");
        assert!(plan.report.contains(&"c1, c2, w1, w2, w3:".to_owned()));

        let idle =
            MaintenancePlan::new(&survey, &BTreeMap::new(), Disruption::Restart, &[]).unwrap();
        assert!(!idle.pending && idle.turns.spelled().is_empty());
    }
}
