//! The variables that a task only judges, as a role's argument spec does.
//!
//! A wrong value in the user's files is wrong whenever a run comes to the task. So unlike a
//! rehearsal, this needs no certainty that it does, and each variable is judged by itself.

use super::foresight::{Foresight, Seen};
use super::reach::Reach;
use crate::action::Audit;
use crate::diagnostic::{Diagnostic, Reason};
use crate::engine::without_omitted;
use crate::playbook::{Implementation, Kind, Task};

/// Each problem, and whether it is an error.
pub fn problems(task: &Task, sight: &Foresight, reach: Reach) -> Vec<(Diagnostic, bool)> {
    let Kind::Run(resolved) = &task.kind else { return Vec::new() };
    let Implementation::Action(action) = resolved.implementation else { return Vec::new() };
    let can_stop_the_run = reach >= Reach::Maybe && task.failed_when.is_empty();
    let is_whole = task.arguments.indirect.is_empty() && task.until.is_empty();
    let Some(audits) = action.audits.filter(|_| can_stop_the_run && is_whole) else {
        return Vec::new();
    };
    let written = task.arguments.written.clone().into();
    let (args, reach) = match sight.see(|renderer| renderer.render(&written)) {
        Seen::Certain(Ok(args)) => (without_omitted(args), reach),
        Seen::Presumed(Ok(args)) => (without_omitted(args), Reach::Maybe),
        _ => return Vec::new(),
    };
    let audits = args.as_map().map(|args| audits(args, &sight.project.variables));
    audits.iter().flatten().flat_map(|audit| judged(audit, task, sight, reach)).collect()
}

fn judged(audit: &Audit, task: &Task, sight: &Foresight, reach: Reach) -> Vec<(Diagnostic, bool)> {
    let seen = sight.see(|renderer| match audit(renderer) {
        problems if problems.is_empty() => Ok(()),
        problems => Err(problems),
    });
    match seen {
        Seen::Certain(Err(problems)) if reach == Reach::Surely => {
            problems.into_iter().map(|problem| (problem, true)).collect()
        }
        // The run may still define what is missing, or replace a role's own default.
        Seen::Certain(Err(problems)) | Seen::Presumed(Err(problems)) => {
            let role = task.context.role();
            let weighed = |problem: Diagnostic| {
                let is_users = problem.position.as_ref().is_some_and(|place| {
                    role.is_none_or(|role| !place.file.starts_with(&role.path))
                });
                (problem, is_users)
            };
            let defined =
                problems.into_iter().filter(|it| it.reason != Some(Reason::UndefinedName));
            defined.map(weighed).collect()
        }
        // An earlier task may write the file that a lookup reads.
        Seen::Uncertain => {
            let problems = audit(&sight.stack.renderer()).into_iter();
            let missing = problems.filter(|problem| problem.reason == Some(Reason::MissingFile));
            // Without the list of places searched.
            let shortened = |mut problem: Diagnostic| {
                problem.message = problem.message.lines().take(1).collect();
                (problem, false)
            };
            missing.map(shortened).collect()
        }
        Seen::Certain(Ok(())) | Seen::Presumed(Ok(())) | Seen::ByPlatform => Vec::new(),
    }
}
