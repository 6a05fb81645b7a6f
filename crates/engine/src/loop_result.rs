//! The result of a whole loop, added up as its items end. It keeps theirs only if they can be read.

use super::execution::Execution;
use super::iteration::{Finished, StateUpdate, UpdateKind};
use crate::event::{Detail, Status};
use crate::value::{Map, Value};

pub struct LoopResult {
    whole: Finished,
    flags: Flags,
    results: Vec<Value>,
    keeps_results: bool,
    /// Under `-v`, a loop that was skipped altogether is shown with its results.
    shows_skipped: bool,
}

#[derive(Default)]
struct Flags {
    changed: bool,
    unreachable: bool,
    failed: bool,
    has_run: bool,
}

impl LoopResult {
    pub fn new(execution: &Execution) -> Self {
        let options = &execution.batch.run.options;
        let whole = Finished {
            ignores_errors: true,
            ignores_unreachable: true,
            detail: Detail::Redundant,
            ..Finished::default()
        };
        Self {
            whole,
            flags: Flags::default(),
            results: Vec::new(),
            // A `rescue` has them in `ansible_failed_result`, and callback plugins are told of them.
            keeps_results: execution.task.register.keeps_results()
                || execution.path.rescuable
                || options.reports_invocation,
            shows_skipped: options.invocation.verbosity > 0,
        }
    }

    pub fn add(&mut self, mut item: Finished) {
        let (whole, status) = (&mut self.whole, item.status());
        whole.no_log |= item.no_log;
        whole.ignores_errors &= status != Status::Failed { ignored: false };
        whole.ignores_unreachable &= status != Status::Unreachable { ignored: false };
        whole.notifications.extend(item.notifications);
        whole.triggers.extend(item.triggers);
        whole.changed_in = whole.changed_in.max(item.changed_in);
        whole.inclusions.extend(item.inclusions);
        for update in item.updates {
            add_update(&mut whole.updates, update);
        }
        item.result.extend(item.invocation.map(|it| ("invocation", it)));
        let result = item.result.into();
        self.flags.add(&result);
        self.flags.failed |= matches!(status, Status::Failed { .. });
        if self.keeps_results || self.shows_skipped && !self.flags.has_run {
            self.results.push(result);
        }
    }

    pub fn finish(self) -> Finished {
        Finished { result: self.flags.with(self.results), ..self.whole }
    }
}

/// Drops the values that the update replaces, as each step of a value that the loop builds up.
fn add_update(updates: &mut Vec<StateUpdate>, update: StateUpdate) {
    // A cacheable `set_fact` makes two, which do not touch each other.
    let latest = updates.iter_mut().rev().take(2);
    for earlier in latest.take_while(|earlier| earlier.delegate == update.delegate) {
        match (&mut earlier.kind, &update.kind) {
            (UpdateKind::SetVariables(earlier), UpdateKind::SetVariables(later)) => {
                return earlier.absorb(later, false);
            }
            (UpdateKind::Facts(earlier), UpdateKind::Facts(later)) => {
                if earlier.iter().map(|(name, _)| name).eq(later.iter().map(|(name, _)| name)) {
                    return earlier.clone_from(later);
                }
                break;
            }
            _ => {}
        }
    }
    updates.push(update);
}

impl Flags {
    fn add(&mut self, result: &Value) {
        let has = |flag| result.get(flag).is_some_and(Value::is_truthy);
        self.changed |= has("changed");
        self.unreachable |= has("unreachable");
        self.has_run |= !has("skipped");
    }

    fn with(self, results: Vec<Value>) -> Map {
        let Self { changed, unreachable, failed, has_run } = self;
        let mut whole =
            Map::new().with("results", results).with("skipped", !has_run).with("changed", changed);
        whole.extend(
            [("failed", failed), ("unreachable", unreachable)]
                .into_iter()
                .filter(|(_, is_so)| *is_so),
        );
        let message = match (failed, has_run) {
            (true, _) => "One or more items failed",
            (_, false) => "All items skipped",
            _ => "All items completed",
        };
        whole.with("msg", message)
    }
}

/// A loop's result, from those of its items.
pub fn summary(results: Vec<Value>, failed: bool) -> Map {
    let mut flags = Flags { failed, ..Flags::default() };
    results.iter().for_each(|result| flags.add(result));
    flags.with(results)
}
