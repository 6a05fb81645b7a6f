//! The variables with which a playbook divides itself into phases; `docs/output.md` describes them.

use super::batch::{Batch, HostIndex};
use crate::diagnostic::{self, Result};
use crate::event::{Event, Outline, SummaryEntry, Turn};
use crate::playbook::Task;
use crate::template::Renderer;
use crate::value::Value;

const PHASE: &str = "muster_phase";
const STEP: &str = "muster_step";
const TURN: &str = "muster_turn";
const PLAN: &str = "muster_plan";
const SUMMARY: &str = "muster_summary";

/// As with a task's name, what cannot be rendered is no error: the variables of an include often
/// use its loop's item, which the include itself lacks.
pub fn of_task(name: impl FnOnce() -> String, renderer: &Renderer) -> Option<Outline> {
    let rendered = |variable| renderer.variable(variable).ok().flatten().filter(Value::is_truthy);
    let phase = match renderer.variable(PHASE) {
        Ok(phase) => phase.filter(Value::is_truthy)?,
        Err(_) => rendered("ansible_play_name")?,
    };
    Some(Outline {
        phase: phase.to_string(),
        turn: rendered(TURN).and_then(|written| turn(&written)),
        step: rendered(STEP).map(|step| step.to_string()),
        name: name(),
        is_for_all: false,
    })
}

fn turn(written: &Value) -> Option<Turn> {
    let (nodes, order) = (written.get("nodes")?.one_or_many(), written.get("of")?.one_or_many());
    let is_in_turn = |node: &Value| nodes.contains(node);
    Some(Turn {
        nodes: nodes.iter().map(Value::to_string).collect(),
        first: order.iter().position(is_in_turn)? + 1,
        last: order.iter().rposition(is_in_turn)? + 1,
        total: order.len(),
    })
}

fn lines(value: &Value) -> Vec<String> {
    let given = if value.is_truthy() { value.one_or_many() } else { &[] };
    given.iter().map(Value::to_string).collect()
}

impl Batch {
    /// Call when the task has succeeded on `host`, and its result is stored.
    pub(super) fn tell_plan_and_summary(&self, task: &Task, host: HostIndex) -> Result<()> {
        let renderer = self.renderer(task, host)?;
        // Only words are lost, which must not stop the work on the nodes half-way.
        let rendered = |variable| {
            let warn = |error: crate::template::Error| diagnostic::warn(error.diagnostic);
            renderer.variable(variable).map_err(warn).ok().flatten()
        };
        if let Some(plan) = rendered(PLAN) {
            self.run.operator.tell(&Event::Plan(&lines(&plan)));
        }
        if let Some(summary) = rendered(SUMMARY).as_ref().and_then(Value::as_map) {
            let entry = |(label, value): (&Value, &Value)| SummaryEntry {
                label: label.to_string(),
                lines: lines(value),
            };
            self.run.operator.tell(&Event::Summary(&Vec::from_iter(summary.iter().map(entry))));
        }
        Ok(())
    }
}
