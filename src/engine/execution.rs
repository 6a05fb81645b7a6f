//! One task on one host, through all the items of its loop.

use std::sync::Arc;

use super::batch::Batch;
use super::include::Inclusion;
use super::steps::Place;
use super::turn::{Finished, Learning, Turn, pause_for};
use crate::diagnostic::{self, Diagnostic, Result};
use crate::event::{Detail, Event, Report, Status, TaskInfo};
use crate::identity::{Key, Occurrences};
use crate::playbook::{Located, Loop, Task};
use crate::template::{self, Renderer};
use crate::value::{Map, Text, Value};
use crate::vars::{Layer, PlayLayers, Stack, is_valid_name};

const CENSORED: &str =
    "the output has been hidden due to the fact that 'no_log: true' was specified for this result";

pub struct Execution {
    pub batch: Arc<Batch>,
    pub task: Arc<Task>,
    pub info: Arc<TaskInfo>,
    pub layers: Arc<PlayLayers>,
    pub host: Text,
    pub place: Place,
    /// Of the task at its place in the run.
    pub task_key: Key,
    /// Of the task on its host.
    pub key: Key,
    /// One host runs it on behalf of the batch.
    pub for_all: bool,
}

pub struct Outcome {
    pub status: Status,
    /// As `register` stores it.
    pub result: Value,
    pub learnings: Vec<Learning>,
    pub notifications: Vec<Text>,
    pub inclusions: Vec<Inclusion>,
}

/// `loop_control`, rendered.
struct Control {
    variable: Text,
    index_variable: Option<Text>,
    pause: f64,
    extended: bool,
    with_all_items: bool,
}

impl Execution {
    pub fn owner(&self) -> Option<&Text> {
        (!self.for_all).then_some(&self.host)
    }

    pub fn stack(&self) -> Result<Stack> {
        self.batch.run.variables().stack(&self.layers, &self.task.context.layers, Some(&self.host))
    }

    pub async fn run(self) -> Result<Outcome> {
        let operator = &self.batch.run.operator;
        operator.tell(&Event::HostStarted { host: &self.host });
        let stack = self.stack()?;
        let finished = match &self.task.looping {
            None => Turn::new(&self, stack, Key::default()).run().await,
            Some(looping) => self.run_loop(looping, stack).await,
        };
        self.report(&finished, |report| operator.tell(&Event::HostFinished(report)));
        Ok(Outcome {
            status: finished.status(),
            result: finished.result.into(),
            learnings: finished.learnings,
            notifications: finished.notifications,
            inclusions: finished.inclusions,
        })
    }

    /// The one way from a result to the event stream, so that `no_log` holds for all who read it.
    pub fn report(&self, finished: &Finished, tell: impl FnOnce(&Report)) {
        let censored = finished.no_log.then(|| {
            let harmless = ["attempts", "changed", "retries"].into_iter();
            let mut censored = Map::new().with("censored", CENSORED);
            censored.extend(harmless.filter_map(|key| Some((key, finished.result.get(key)?))));
            censored
        });
        let is_hidden = finished.no_log && finished.detail == Detail::Always;
        tell(&Report {
            task: &self.info,
            host: &self.host,
            delegate: finished.delegate.as_ref(),
            status: finished.status(),
            result: censored.as_ref().unwrap_or(&finished.result),
            detail: if is_hidden { Detail::Ordinary } else { finished.detail },
            diff: finished.result.get("diff").filter(|_| finished.shows_diff && !finished.no_log),
            cause: finished.cause.as_ref().filter(|_| !finished.no_log),
        });
    }

    async fn run_loop(&self, looping: &Loop, stack: Stack) -> Finished {
        let whole = Turn::new(self, stack, Key::default());
        let finished = self.run_items(looping, &whole).await;
        // A failed item is no reason to choose the items anew.
        if finished.detail == Detail::Redundant {
            whole.leave_trace(&Finished::default());
        } else {
            whole.leave_trace(&finished);
        }
        finished
    }

    async fn run_items(&self, looping: &Loop, whole: &Turn<'_>) -> Finished {
        let stack = &whole.stack;
        let items = match items(looping, &self.task, &whole.renderer) {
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
        if items.is_empty() {
            let result = Map::new().with("changed", false).with("skipped", true);
            return Finished::new(
                result.with("skipped_reason", "No items in the list").with("results", items),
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

        let operator = &self.batch.run.operator;
        let all_items = Value::from(items);
        let items = all_items.as_list().unwrap_or_default();
        let (mut turns, mut carried) =
            (Vec::with_capacity(items.len()), Arc::new(Layer::default()));
        let (mut earlier, mut pause) = (Occurrences::default(), 0.0);
        for (index, value) in items.iter().enumerate() {
            if index > 0 && !pause_for(pause, operator).await {
                turns.push(Finished::interrupted());
                break;
            }
            let variables = control.variables(&all_items, index);
            let item = Arc::new(Layer::from_map(&variables, Some(&looping.items.position)));
            let key = earlier.distinct(Key::default().then_value(value));
            let mut finished = Turn::new(self, stack.with(&carried).with(&item), key).run().await;
            pause = if finished.was_replayed { 0.0 } else { control.pause };
            finished.result.extend(&variables);
            finished.expose(
                &self.task,
                stack,
                Arc::make_mut(&mut carried),
                self.batch.run.variables(),
            );

            let after = stack.with(&carried).with(&item).into_renderer();
            let label = label(looping, value, &after, &mut finished);
            let stop = !looping.break_when.is_empty()
                && all_hold(&looping.break_when, &after).unwrap_or_else(|error| {
                    finished.fail_because(error.diagnostic);
                    true
                });
            for inclusion in &mut finished.inclusions {
                (inclusion.item, inclusion.label) = (item.clone(), Some(label.clone()));
            }
            self.report(&finished, |report| {
                operator.tell(&Event::ItemFinished { report, label: &label })
            });
            turns.push(finished);
            if stop {
                break;
            }
        }
        summed(turns)
    }
}

pub fn all_hold(conditions: &[Located], renderer: &Renderer) -> template::Result<bool> {
    for condition in conditions {
        if !condition.holds(renderer)? {
            return Ok(false);
        }
    }
    Ok(true)
}

fn items(looping: &Loop, task: &Task, renderer: &Renderer) -> template::Result<Vec<Value>> {
    let position = &looping.items.position;
    if let Some(lookup) = &looping.lookup {
        // As in Ansible, the module's name says where `with_first_found` looks.
        let module = task.action.value.as_str().unwrap_or_default();
        let folder = ["templates", "vars"]
            .into_iter()
            .find(|folder| module.contains(folder.trim_end_matches('s')));
        let items = renderer.loop_items_in(folder.unwrap_or("files"), lookup, &looping.items.value);
        return items.map_err(|error| template::Error {
            diagnostic: error.diagnostic.at(position),
            ..error
        });
    }
    match looping.items.render(renderer)? {
        Value::List(items) => Ok(Arc::unwrap_or_clone(items)),
        other => {
            let message = format!(
                "Invalid data passed to 'loop', it requires a list, got {} instead",
                other.kind()
            );
            let hint = "for a lookup, use query(); for a mapping, the dict2items filter";
            Err(template::Error {
                diagnostic: Diagnostic::new(message).at(position).hint(hint),
                undefined: false,
            })
        }
    }
}

fn label(looping: &Loop, item: &Value, renderer: &Renderer, finished: &mut Finished) -> String {
    let label = match looping.label.as_ref().map(|label| label.render(renderer)) {
        None => item.clone(),
        Some(Ok(label)) => label,
        Some(Err(error)) => {
            let message =
                format!("Failed to template loop_control.label: {}", error.diagnostic.message);
            finished.fail_because(Diagnostic { message, ..error.diagnostic });
            Value::Null
        }
    };
    if finished.no_log { "(censored due to no_log)".into() } else { label.to_string() }
}

/// The result of a whole loop.
fn summed(turns: Vec<Finished>) -> Finished {
    let any = |test: fn(&Finished) -> bool| turns.iter().any(test);
    let failed = any(|turn| matches!(turn.status(), Status::Failed { .. }));
    let unreachable = any(|turn| turn.result.flag("unreachable"));
    let skipped = !any(|turn| !turn.result.flag("skipped"));
    let changed = any(|turn| turn.result.flag("changed"));
    let mut whole = Finished {
        no_log: any(|turn| turn.no_log),
        ignores_errors: !any(|turn| turn.status() == Status::Failed { ignored: false }),
        ignores_unreachable: !any(|turn| turn.status() == Status::Unreachable { ignored: false }),
        detail: Detail::Redundant,
        ..Finished::default()
    };
    let mut results = Vec::with_capacity(turns.len());
    for turn in turns {
        results.push(turn.result);
        whole.learnings.extend(turn.learnings);
        whole.notifications.extend(turn.notifications);
        whole.inclusions.extend(turn.inclusions);
    }
    let message = match (failed, skipped) {
        (true, _) => "One or more items failed",
        (_, true) => "All items skipped",
        _ => "All items completed",
    };
    whole.result =
        Map::new().with("results", results).with("skipped", skipped).with("changed", changed);
    whole.result.extend(
        [("failed", failed), ("unreachable", unreachable)].into_iter().filter(|(_, holds)| *holds),
    );
    whole.result.insert("msg", message);
    whole
}

impl Control {
    fn of(looping: &Loop, renderer: &Renderer) -> Result<Self> {
        let flag = |keyword: &Option<Located>| {
            keyword.as_ref().map_or(Ok(None), |value| value.flag(renderer))
        };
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
            pause: looping
                .pause
                .as_ref()
                .map_or(Ok(None), |pause| pause.number(renderer))?
                .unwrap_or(0.0),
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
            about.extend(self.with_all_items.then_some(("allitems", all_items)));
            about.extend(items.get(index + 1).map(|next| ("nextitem", next)));
            about.extend(index.checked_sub(1).map(|previous| ("previtem", &items[previous])));
            variables.insert("ansible_loop", about);
        }
        variables
    }
}
