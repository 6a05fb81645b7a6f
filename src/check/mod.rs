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
use self::walk::Course;
use crate::playbook::{Play, Project, TagFilter};

/// `project` must be [`Project::for_inspection`].
pub fn check(project: &Project, plays: &[Play], tags: &TagFilter) -> Findings {
    let courses: Vec<_> = plays.iter().map(|play| Course::of(project, play, tags)).collect();
    let mut checker = Checker {
        project,
        names: Names::gather(project, &courses),
        findings: Findings::default(),
        seen: templates::Seen::default(),
    };
    let mut may_have_new_groups = false;
    for course in &courses {
        checker.play(course, may_have_new_groups);
        may_have_new_groups |= course.makes_groups();
        course.visits.iter().for_each(|visit| checker.task(course, visit));
    }
    checker.report_suspects();
    let mut findings = checker.findings;
    findings.errors.extend(project.collected_errors());
    findings.plays = courses.len();
    findings.unfollowed.extend(courses.iter().flat_map(|course| course.unfollowed.clone()));
    findings
}

struct Checker<'a> {
    project: &'a Project,
    names: Names,
    findings: Findings,
    seen: templates::Seen,
}
