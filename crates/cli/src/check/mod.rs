//! What can be learnt about playbooks without running them: `muster check` and `muster explain`.

mod findings;
mod includes;
mod names;
pub mod provenance;
mod tasks;
mod templates;
mod walk;

pub use findings::Findings;

use self::names::Names;
use self::walk::PlayWalk;
use crate::playbook::{Play, Project, TagFilter};

/// `project` must be [`Project::for_inspection`].
pub fn check(project: &Project, plays: &[Play], tags: &TagFilter) -> Findings {
    let walks: Vec<_> = plays.iter().map(|play| PlayWalk::of(project, play, tags)).collect();
    let mut checker = Checker {
        project,
        names: Names::gather(project, &walks),
        findings: Findings::default(),
        seen: templates::Seen::default(),
    };
    let mut may_have_new_groups = false;
    for walk in &walks {
        checker.play(walk, may_have_new_groups);
        may_have_new_groups |= walk.makes_groups();
        walk.visits.iter().for_each(|visit| checker.task(walk, visit));
    }
    checker.report_suspects();
    let mut findings = checker.findings;
    findings.errors.extend(project.collected_errors());
    findings.plays = walks.len();
    findings.unfollowed.extend(walks.iter().flat_map(|walk| walk.unfollowed.clone()));
    findings
}

struct Checker<'a> {
    project: &'a Project,
    names: Names,
    findings: Findings,
    seen: templates::Seen,
}
