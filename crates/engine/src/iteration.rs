//! One item of one task on one host: whether it runs, and what comes of it.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use parking_lot::Mutex;

use super::background::JobStart;
use super::delegation::Delegation;
use super::execution::Execution;
use super::include::Inclusion;
use super::lookahead::Ticket;
use super::registration;
use crate::action::{self, wording};
use crate::diagnostic::{Diagnostic, Result};
use crate::event::{Detail, Operator, Status};
use crate::journal::identity::Key;
use crate::journal::{InvocationNumber, Step, Trigger};
use crate::playbook::{Kind, Setting, Task};
use crate::sys::Failure;
use crate::template::{self, Dialect, Renderer};
use crate::transport::{self, Receipt};
use crate::value::{Map, Text, Value};
use crate::vars::{Layer, Stack, Variables, expose_facts};

/// A step with this variable is never replayed. It runs in every resume, as a health check must.
const NEVER_REPLAY_VARIABLE: &str = "muster_afresh";

pub struct Iteration<'a> {
    pub execution: &'a Execution,
    /// The host's variables with those of the loop.
    pub stack: Stack,
    /// As `stack`, with connection variables filled in where the user set none.
    pub visible: Stack,
    pub renderer: Renderer,
    pub delegation: Arc<Delegation>,
    /// A digest of the loop's item.
    pub item: Key,
    pub step: Arc<Step>,
    /// Its place in line, if it was started before the items ahead of it have ended.
    pub ticket: Option<Ticket>,
    /// Whether the latest attempt's result came from the journal.
    pub was_replayed: AtomicBool,
    /// Each lets a node forget a job, and is held until the journal has the result on the disk.
    pub receipts: Arc<Mutex<Vec<Vec<Receipt>>>>,
}

/// The result of an iteration or of a whole loop, with all that the engine knows about it.
#[derive(Default)]
pub struct Finished {
    pub result: Map,
    /// The verdict of `failed_when`. It is not read from the result, whose keys a node can choose.
    pub failed_when: Option<bool>,
    pub cause: Option<Diagnostic>,
    /// Kept out of `result`, so that an event gets it only under `-vvv`.
    pub invocation: Option<Value>,
    /// The rendered arguments of a task that failed where a `rescue` may ask for them.
    pub arguments: Option<Value>,
    pub delegate: Option<Text>,
    pub detail: Detail,
    pub no_log: bool,
    pub shows_diff: bool,
    pub ignores_errors: bool,
    pub ignores_unreachable: bool,
    pub was_replayed: bool,
    /// It failed only because the run was stopped, so a resume goes on with it.
    pub cut_short: bool,
    pub outcome_unknown: bool,
    /// The start of the background job whose failure this reports.
    pub failed_job: Option<JobStart>,
    /// The latest resume in which it changed a node.
    pub changed_in: Option<InvocationNumber>,
    pub updates: Vec<StateUpdate>,
    pub notifications: Vec<Text>,
    /// The steps that made the notifications.
    pub triggers: Vec<Trigger>,
    pub inclusions: Vec<Inclusion>,
}

/// Something that a result adds to the run, once the task has ended on all its hosts.
pub struct StateUpdate {
    pub kind: UpdateKind,
    /// With `delegate_facts`, the host that it is about.
    pub delegate: Option<Text>,
}

pub enum UpdateKind {
    Facts(Map),
    SetVariables(Layer),
    IncludedVariables(Arc<Layer>),
    AddedHost(Text),
    Stats { data: Map, per_host: bool, aggregate: bool },
}

impl Finished {
    pub fn new(result: Map) -> Self {
        Self { result, ..Self::default() }
    }

    pub fn interrupted() -> Self {
        Self {
            cut_short: true,
            ..Self::new(Failure::new("interrupted by the operator").into_result())
        }
    }

    pub fn status(&self) -> Status {
        let result = &self.result;
        // As in Ansible, `failed_when` has the last word, even over an `until` that never held.
        if self.failed_when.unwrap_or_else(|| result.flag("failed")) {
            Status::Failed { ignored: self.ignores_errors }
        } else if result.flag("unreachable") {
            Status::Unreachable { ignored: self.ignores_unreachable }
        } else if result.flag("skipped") {
            Status::Skipped
        } else if result.flag("changed") {
            Status::Changed
        } else {
            Status::Ok
        }
    }

    pub fn fail_because(&mut self, cause: Diagnostic, dialect: Dialect) {
        self.result.insert("failed", true);
        self.failed_when = None;
        self.result.remove("failed_when_result");
        self.result.insert("msg", wording::task_message(&cause, dialect));
        self.cause = Some(cause);
    }

    /// Puts into `layer` what the task's own conditions, and its later items, see of this result.
    pub fn expose(&self, task: &Task, below: &Stack, layer: &mut Layer, variables: &Variables) {
        for update in self.updates.iter().filter(|update| update.delegate.is_none()) {
            match &update.kind {
                UpdateKind::SetVariables(more) => layer.absorb(more, false),
                UpdateKind::IncludedVariables(more) => layer.absorb(more, false),
                UpdateKind::Facts(facts) => {
                    if layer.get("ansible_facts").is_none() {
                        layer.set(
                            "ansible_facts",
                            below.raw("ansible_facts").unwrap_or_default(),
                            None,
                        );
                    }
                    expose_facts(layer, facts, variables.config.inject_facts_as_vars, None);
                }
                UpdateKind::AddedHost(_) | UpdateKind::Stats { .. } => {}
            }
        }
        registration::expose(task, self, below, layer, variables.templar.dialect());
    }

    pub fn result_with_invocation(&self) -> Map {
        let mut result = self.result.clone();
        result.extend(self.invocation.as_ref().map(|invocation| ("invocation", invocation)));
        result
    }
}

impl<'a> Iteration<'a> {
    pub fn new(execution: &'a Execution, stack: Stack, item: Key) -> Self {
        let run = &execution.batch.run;
        let never_replayed = stack.raw(NEVER_REPLAY_VARIABLE).is_some_and(|written| {
            stack.renderer().render(&written).is_ok_and(|flag| flag.to_bool() == Some(true))
        });
        let again = execution.is_among(&run.options.resume.rerun);
        let step = run.journal.step(execution.key.then(item), never_replayed, again);
        let stack = stack.with_replay_log(step.clone());
        let delegation = Arc::new(Delegation::new(execution, &stack));
        let visible = stack.with_fallback(delegation.clone());
        let iteration = Self {
            execution,
            renderer: visible.renderer(),
            stack,
            visible,
            delegation,
            item,
            step,
            ticket: None,
            was_replayed: AtomicBool::new(false),
            receipts: Arc::default(),
        };
        if iteration.no_log() {
            iteration.renderer.censor_warnings();
        }
        iteration
    }

    pub fn task(&self) -> &'a Task {
        &self.execution.task
    }

    pub fn variables(&self) -> &'a Arc<Variables> {
        self.execution.batch.run.variables()
    }

    pub fn flag(&self, setting: Setting) -> Result<Option<bool>> {
        self.task().context.keywords.flag(setting, &self.renderer)
    }

    pub async fn run(self) -> Finished {
        let mut finished = match self.skipped() {
            Ok(Some(skipped)) if self.step.awaits_comparison() => Box::pin(self.confirm_skipping())
                .await
                .map_or_else(|it| self.failure(it), |()| skipped),
            Ok(Some(skipped)) => skipped,
            Ok(None) => match self.perform().await {
                Ok(finished) => self.with_keywords(finished),
                Err(error) => self.failure(error),
            },
            Err(error) => self.failure(error.diagnostic.into()),
        };
        if finished.status() == Status::Changed {
            finished.changed_in = self.note_resume_change();
            if !finished.notifications.is_empty() {
                finished.triggers.push(self.step.trigger(self.execution.task_key));
            }
        }
        self.log_for_resume(&finished);
        self.release_earlier_jobs();
        Finished { was_replayed: self.was_replayed.load(Ordering::Relaxed), ..finished }
    }

    /// The result of skipping, if a condition is false.
    pub fn skipped(&self) -> template::Result<Option<Finished>> {
        for condition in &self.task().context.keywords.when {
            if !condition.holds(&self.renderer)? {
                let result = Map::new()
                    .with("changed", false)
                    .with("skipped", true)
                    .with("skip_reason", "Conditional result was False")
                    .with("false_condition", condition.value.inert());
                return Ok(Some(Finished { no_log: self.no_log(), ..Finished::new(result) }));
            }
        }
        Ok(None)
    }

    async fn perform(&self) -> action::Result<Finished> {
        // A `no_log` that cannot be rendered must not let the task run in the open.
        self.flag(Setting::NoLog)?;
        let mut finished = match &self.task().kind {
            Kind::IncludeTasks(_) | Kind::IncludeRole(_) => self.inclusion()?,
            // Boxed, so that the many iterations that are skipped stay small.
            _ => Box::pin(self.attempts()).await?,
        };
        if let Some(notify) = self.task().context.keywords.written(Setting::Notify) {
            let names = notify.render(&self.renderer)?;
            let names = names.one_or_many();
            let wanted = names.iter().filter(|name| !name.is_null() && !name.is_omit());
            finished.notifications = wanted.map(|name| name.to_string().into()).collect();
        }
        Ok(finished)
    }

    pub fn failure(&self, error: action::Error) -> Finished {
        let delegate = self.delegation.delegate().ok().flatten();
        self.with_keywords(Finished { delegate, ..failed(error, self.renderer.dialect()) })
    }

    fn with_keywords(&self, mut finished: Finished) -> Finished {
        finished.no_log |= self.no_log();
        let ignores = |setting, finished: &mut Finished| {
            self.flag(setting).unwrap_or_else(|error| {
                finished.fail_because(error, self.renderer.dialect());
                None
            }) == Some(true)
        };
        finished.ignores_errors =
            finished.result.flag("failed") && ignores(Setting::IgnoreErrors, &mut finished);
        finished.ignores_unreachable = finished.result.flag("unreachable")
            && ignores(Setting::IgnoreUnreachable, &mut finished);
        finished
    }

    pub fn no_log(&self) -> bool {
        self.flag(Setting::NoLog)
            .map_or(true, |written| written.unwrap_or(self.variables().config.no_log))
    }
}

fn failed(error: action::Error, dialect: Dialect) -> Finished {
    match error {
        action::Error::Failed(failure) => Finished::new(failure.into_result()),
        action::Error::Invalid(cause) => {
            let mut finished = Finished::new(Map::new().with("changed", false));
            finished.fail_because(cause, dialect);
            finished
        }
        action::Error::Transport(error) => {
            use transport::Error::{Cancelled, Unknown, Unreachable};
            let result = match error {
                Unreachable(_) | Unknown { unreachable: true, .. } => Map::new()
                    .with("changed", false)
                    .with("msg", error.to_string())
                    .with("unreachable", true),
                _ => Failure::new(error.to_string()).into_result(),
            };
            let (cut_short, outcome_unknown) =
                (matches!(error, Cancelled), matches!(error, Unknown { .. }));
            Finished { cut_short, outcome_unknown, ..Finished::new(result) }
        }
    }
}

/// False if the operator interrupted the run.
pub async fn pause_for(seconds: f64, operator: &Operator) -> bool {
    match Duration::try_from_secs_f64(seconds) {
        Ok(pause) if !pause.is_zero() => {
            operator.unless_interrupted(tokio::time::sleep(pause)).await.is_some()
        }
        _ => !operator.has_interrupted(),
    }
}
