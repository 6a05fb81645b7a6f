//! What can be learnt about playbooks without running them: `muster check` and `muster explain`.

mod audits;
mod baseline;
mod findings;
mod foresight;
mod includes;
mod names;
pub mod provenance;
mod reach;
mod rehearsal;
mod tasks;
mod templates;
mod walk;

pub use baseline::Baseline;
pub use findings::Findings;

use self::names::Names;
use self::reach::Reach;
use self::walk::PlayWalk;
use crate::playbook::{Play, Project, TagFilter, embedded};

/// `project` must be [`Project::for_inspection`].
pub fn check(project: &Project, plays: &[Play], tags: &TagFilter) -> Findings {
    let walks: Vec<_> = plays.iter().map(|play| PlayWalk::of(project, play, tags)).collect();
    let mut checker = Checker {
        project,
        names: Names::gather(project, &walks),
        findings: Findings::default(),
        seen: templates::Seen::default(),
    };
    let (mut may_have_new_groups, mut order, mut tasks) = (false, 0, Vec::new());
    for walk in &walks {
        checker.play(walk, may_have_new_groups);
        let start = match (walk.hosts.is_empty(), may_have_new_groups) {
            (false, _) => Reach::Surely,
            (true, true) => Reach::Maybe,
            (true, false) => Reach::Seldom,
        };
        let prospects = reach::prospects(walk, &checker.names, order, start);
        tasks.extend(walk.visits.iter().zip(prospects).map(|(visit, it)| (walk, visit, it)));
        may_have_new_groups |= walk.makes_groups();
        order += walk.visits.len();
    }
    // A variable's value is examined once, and that must be for a task that may run.
    tasks.sort_by_key(|(.., prospect)| prospect.runs == Reach::Never);
    tasks.iter().for_each(|(walk, visit, prospect)| checker.visit(walk, visit, prospect));
    checker.report_suspects();
    let mut findings = checker.findings;
    project.collected_errors().into_iter().for_each(|error| findings.add(error, true));
    findings.warnings.retain(|warning| !findings.errors.contains(warning));
    findings.plays = walks.len();
    findings.unfollowed.extend(walks.iter().flat_map(|walk| walk.unfollowed.clone()));
    findings.unfollowed.retain(|(include, _)| !embedded::holds(&include.file));
    findings
}

struct Checker<'a> {
    project: &'a Project,
    names: Names,
    findings: Findings,
    seen: templates::Seen,
}
