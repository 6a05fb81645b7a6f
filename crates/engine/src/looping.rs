//! A task's loop on one host.

use std::sync::Arc;

use futures_util::stream::{FuturesOrdered, StreamExt};

use super::execution::{CENSORED_LABEL, Execution, all_hold, if_written};
use super::iteration::{Finished, Iteration, pause_for};
use super::lookahead::{self, Queue};
use super::loop_result::LoopResult;
use crate::diagnostic::{self, Diagnostic, Result};
use crate::event::{Detail, Event, Status};
use crate::journal::identity::{Key, Occurrences};
use crate::playbook::{Located, Loop, Setting, Task};
use crate::template::{self, Dialect, Renderer};
use crate::value::{Map, Text, Value};
use crate::vars::{Layer, Stack, is_valid_name};

/// `loop_control`, rendered.
struct Control {
    variable: Text,
    index_variable: Option<Text>,
    pause: f64,
    extended: bool,
    with_all_items: bool,
}

impl Execution {
    pub(super) async fn run_loop(&self, looping: &Loop, stack: Stack) -> Finished {
        let whole = Iteration::new(self, stack, Key::default());
        let finished = self.run_items(looping, &whole).await;
        // The loop is a step too, which records the lookups that made its list. If only an item
        // failed, that step stays valid, so that a resume goes through the same list.
        if finished.detail == Detail::Redundant {
            whole.log_for_resume(&Finished::default());
        } else {
            whole.log_for_resume(&finished);
        }
        finished
    }

    async fn run_items(&self, looping: &Loop, whole: &Iteration<'_>) -> Finished {
        let stack = &whole.stack;
        let all_items = match items(looping, &self.task, &whole.renderer) {
            Ok(items) => items,
            // A loop over something undefined is no fault in a task that is skipped.
            Err(error)
                if error.undefined
                    && let Ok(Some(skipped)) = whole.skipped() =>
            {
                return skipped;
            }
            Err(error) => return whole.failure(error.diagnostic.into()),
        };
        if !all_items.is_truthy() {
            let result = Map::new().with("changed", false).with("skipped", true);
            return Finished::new(
                result.with("skipped_reason", "No items in the list").with("results", all_items),
            );
        }
        let control = match Control::of(looping, &whole.renderer) {
            Ok(control) => control,
            Err(error) => return whole.failure(error.into()),
        };
        if stack.raw(&control.variable).is_some() {
            let message = format!("the loop variable '{}' is already in use", control.variable);
            let hint = "set 'loop_var' under 'loop_control' to another name";
            diagnostic::warn(Diagnostic::new(message).at(&self.task.position).hint(hint));
        }

        let as_variables = whole.renderer.reread(&all_items, &looping.items.position);
        let run = LoopRun { execution: self, looping, stack, control, all_items, as_variables };
        let mut result = LoopResult::new(self);
        if whole.may_look_ahead(looping) {
            run.looking_ahead(&mut result).await
        } else {
            run.one_by_one(&mut result).await
        }
        result.finish()
    }
}

/// One pass through a loop's items.
struct LoopRun<'a> {
    execution: &'a Execution,
    looping: &'a Loop,
    stack: &'a Stack,
    control: Control,
    all_items: Value,
    /// The same, but for braces in them that are still to be rendered.
    as_variables: Value,
}

/// An item, and the variables that the loop gives it.
struct Item<'a> {
    value: &'a Value,
    key: Key,
    variables: Map,
    layer: Arc<Layer>,
}

impl LoopRun<'_> {
    fn items(&self) -> impl ExactSizeIterator<Item = Item<'_>> {
        let mut earlier = Occurrences::default();
        self.as_variables.as_list().unwrap_or_default().iter().enumerate().map(
            move |(index, value)| {
                let variables = self.control.variables(&self.all_items, index);
                let position = Some(&self.looping.items.position);
                let layer = Arc::new(if self.as_variables.address() == self.all_items.address() {
                    Layer::from_map(&variables, position)
                } else {
                    Layer::from_map(&self.control.variables(&self.as_variables, index), position)
                });
                Item {
                    value,
                    key: earlier.distinct(Key::default().then_value(value)),
                    variables,
                    layer,
                }
            },
        )
    }

    async fn one_by_one(&self, result: &mut LoopResult) {
        let (execution, run) = (self.execution, &self.execution.batch.run);
        let (mut next_pause, mut carried) = (None, Arc::new(Layer::default()));
        for item in self.items() {
            if let Some(pause) = next_pause
                && !pause_for(pause, &run.operator).await
            {
                return result.add(Finished::interrupted());
            }
            let stack = self.stack.with(&carried).with(&item.layer);
            let mut finished = Iteration::new(execution, stack, item.key).run().await;
            finished.result.extend(&item.variables);
            finished.expose(
                &execution.task,
                self.stack,
                Arc::make_mut(&mut carried),
                run.variables(),
            );
            let stop = self.conclude(&item, self.stack.with(&carried), &mut finished);
            next_pause = Some(if finished.was_replayed { 0.0 } else { self.control.pause });
            result.add(finished);
            if stop {
                break;
            }
        }
    }

    async fn looking_ahead(&self, result: &mut LoopResult) {
        let (queue, batch) = (Queue::default(), &self.execution.batch);
        let window =
            lookahead::window(batch.host_names.len().min(batch.run.options.invocation.forks));
        let (mut waiting, mut started) = (self.items().enumerate(), FuturesOrdered::new());
        loop {
            for (index, item) in waiting.by_ref().take(window - started.len()) {
                let mut iteration =
                    Iteration::new(self.execution, self.stack.with(&item.layer), item.key);
                iteration.ticket = Some(queue.ticket(index));
                started.push_back(async move { (iteration.run().await, item) });
            }
            let Some((mut finished, item)) = started.next().await else { return };
            finished.result.extend(&item.variables);
            self.conclude(&item, self.stack.clone(), &mut finished);
            queue.advance(matches!(finished.status(), Status::Ok | Status::Skipped));
            result.add(finished);
            if started.len() + waiting.len() > 0
                && self.execution.batch.run.operator.has_interrupted()
            {
                return result.add(Finished::interrupted());
            }
        }
    }

    /// Labels and reports an item. True if `break_when` ends the loop.
    fn conclude(&self, item: &Item, after: Stack, finished: &mut Finished) -> bool {
        let (looping, after) = (self.looping, after.with(&item.layer).into_renderer());
        if finished.no_log {
            after.censor_warnings();
        }
        let had_failed = finished.result.flag("failed");
        let label = label(looping, item.value, &after, finished);
        let stop = !looping.break_when.is_empty()
            && all_hold(&looping.break_when, &after).unwrap_or_else(|error| {
                finished.fail_because(error.diagnostic, after.dialect());
                true
            });
        if !had_failed && finished.result.flag("failed") {
            let ignores = self.execution.task.context.keywords.flag(Setting::IgnoreErrors, &after);
            finished.ignores_errors = matches!(ignores, Ok(Some(true)));
        }
        for inclusion in &mut finished.inclusions {
            inclusion.item = item.layer.clone();
            inclusion.label = Some(label.clone());
        }
        let operator = &self.execution.batch.run.operator;
        self.execution.report(finished, |report| {
            operator.tell(&Event::ItemFinished { report, label: &label })
        });
        stop
    }
}

fn items(looping: &Loop, task: &Task, renderer: &Renderer) -> template::Result<Value> {
    let position = &looping.items.position;
    if let Some(lookup) = &looping.lookup {
        renderer.serve_action(task.action.value.as_str().unwrap_or_default());
        let items = renderer.loop_items(lookup, &looping.items.value);
        return items.map(Value::from).map_err(|error| template::Error {
            diagnostic: error.diagnostic.at(position),
            ..error
        });
    }
    match looping.items.render(renderer)? {
        list @ Value::List(_) => Ok(list),
        other => {
            let message = match renderer.dialect() {
                Dialect::V218 => format!(
                    "Invalid data passed to 'loop', it requires a list, got this instead: {other}."
                ),
                _ => format!(
                    "The `loop` value must resolve to a 'list', not '{}'.",
                    other.python_type()
                ),
            };
            let hint = "for a lookup, use query(); for a mapping, the dict2items filter";
            Err(Diagnostic::new(message).at(position).hint(hint).redacted().into())
        }
    }
}

fn label(looping: &Loop, item: &Value, renderer: &Renderer, finished: &mut Finished) -> String {
    let label = match looping.label.as_ref().map(|label| label.render(renderer)) {
        None => renderer.render(item).unwrap_or_else(|_| item.inert()),
        Some(Ok(label)) => label,
        Some(Err(error)) => {
            let message =
                format!("Failed to template loop_control.label: {}", error.diagnostic.message);
            finished.fail_because(Diagnostic { message, ..error.diagnostic }, renderer.dialect());
            Value::Null
        }
    };
    if finished.no_log { CENSORED_LABEL.into() } else { label.to_string() }
}

impl Control {
    fn of(looping: &Loop, renderer: &Renderer) -> Result<Self> {
        let flag = |keyword| if_written(keyword, Located::flag, renderer);
        let name = |keyword: &Option<Located>| {
            let Some(written) = keyword else { return Ok(None) };
            match written.text(renderer)? {
                Some(name) if !is_valid_name(&name) => {
                    Err(Diagnostic::new(format!("'{name}' is not a valid variable name"))
                        .at(&written.position))
                }
                name => Ok(name.map(Text::trusted)),
            }
        };
        Ok(Self {
            variable: name(&looping.variable)?.unwrap_or_else(|| Text::trusted("item")),
            index_variable: name(&looping.index_variable)?,
            pause: if_written(&looping.pause, Located::number, renderer)?.unwrap_or(0.0),
            extended: flag(&looping.extended)? == Some(true),
            with_all_items: flag(&looping.extended_all_items)? != Some(false),
        })
    }

    fn variables(&self, all_items: &Value, index: usize) -> Map {
        let items = all_items.as_list().unwrap_or_default();
        let mut variables =
            Map::new().with(&self.variable, &items[index]).with("ansible_loop_var", &self.variable);
        if let Some(name) = &self.index_variable {
            variables = variables.with(name, index).with("ansible_index_var", name);
        }
        if self.extended {
            let length = items.len();
            let mut about = Map::new()
                .with("index", index + 1)
                .with("index0", index)
                .with("first", index == 0)
                .with("last", index + 1 == length)
                .with("length", length)
                .with("revindex", length - index)
                .with("revindex0", length - index - 1);
            if self.with_all_items {
                about.insert("allitems", all_items);
            }
            if let Some(next) = items.get(index + 1) {
                about.insert("nextitem", next);
            }
            if index > 0 {
                about.insert("previtem", &items[index - 1]);
            }
            variables.insert("ansible_loop", about);
        }
        variables
    }
}
