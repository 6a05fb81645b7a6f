//! What every module shares: the trait, the runner, and the view of the node.

mod attributes;
mod bundled;
mod capture;
pub mod crash;
mod lock;
mod mode;
mod node;
mod parameters;
pub mod patience;
mod program;
mod replacement;
mod report;
pub mod selinux;
mod target;
mod traits;

use std::path::PathBuf;

use serde::de::DeserializeOwned;

pub use attributes::{Attributes, Differences, file_flags};
pub use bundled::{download, from_bundle, offer_of};
pub use capture::OUTPUT_LIMIT;
pub(crate) use capture::read_captured;
pub use mode::{Mode, PERMISSION_BITS, umask};
pub use node::{Channel, Node, scratch_folder, work_folder};
pub use parameters::{BUNDLED, Signature, parameters};
pub use program::{Output, Program, parse_umask};
pub use replacement::{Replacement, VALIDATION_FAILED, back_up};
pub use report::Report;
pub use traits::{FileEffect, FreeForm, Traits};

pub use crate::sys::{Failure, NodePath, Result, yes};
use crate::value::Map;

pub trait Module: DeserializeOwned {
    /// Whether the job runs in a process of its own, which outlives a lost connection and can be
    /// killed as a tree. True for modules whose programs may take long, as a package manager does.
    const ISOLATED: bool = false;

    /// Whether the module can say what it would do. If not, check mode skips the task.
    const PREDICTS: bool = true;

    /// What the controller must know of it.
    const TRAITS: Traits = Traits::NONE;

    type Step;

    /// The files that the module reads, changes and writes back. No other job changes them from
    /// the start of `plan` to the end of `apply`.
    fn edited_files(&self, _node: &Node) -> Vec<PathBuf> {
        Vec::new()
    }

    /// Observes the node and says what must change. It changes nothing.
    fn plan(&self, node: &Node) -> Result<Plan<Self::Step>>;

    /// Carries out one step. Never called in check mode.
    fn apply(&self, step: Self::Step, node: &Node, report: &mut Report) -> Result<()>;

    /// Adds to the report what is known only at the end. Called in check mode too.
    fn finish(&self, _node: &Node, _report: &mut Report) -> Result<()> {
        Ok(())
    }
}

/// A task has `changed` when its plan has steps, unless the report says otherwise.
pub struct Plan<Step> {
    pub steps: Vec<Step>,
    pub report: Report,
}

impl<Step> Plan<Step> {
    pub fn new(steps: Vec<Step>, report: Report) -> Self {
        Self { steps, report }
    }

    pub fn unchanged(report: Report) -> Self {
        Self::new(Vec::new(), report)
    }

    /// The same plan, for a module that hands its work to another.
    pub fn map<Outer>(self, wrap: fn(Step) -> Outer) -> Plan<Outer> {
        Plan::new(self.steps.into_iter().map(wrap).collect(), self.report)
    }
}

/// A module in the registry.
pub struct Entry {
    /// The collection whose name may qualify the module's.
    pub collection: &'static str,
    pub name: &'static str,
    pub isolated: bool,
    pub traits: &'static Traits,
    pub signature: Signature,
    run: fn(&Node) -> Result<Map>,
}

impl Entry {
    pub const fn of<M: Module>(collection: &'static str, name: &'static str) -> Self {
        Self {
            collection,
            name,
            isolated: M::ISOLATED,
            traits: &M::TRAITS,
            signature: Signature::of::<M>(),
            run: run::<M>,
        }
    }

    /// Runs the node's job to its result, in Ansible's shape whether it succeeded or failed.
    pub fn run(&self, node: &Node) -> Map {
        let mut result = (self.run)(node).unwrap_or_else(Failure::into_result);
        attributes::describe_named_file(&mut result);
        result
    }
}

fn run<M: Module>(node: &Node) -> Result<Map> {
    crate::value::pattern::renew_backtracking_budget();
    let job = node.job();
    let args = arguments(node, Signature::of::<M>());
    let module: M = parameters::parameters_within(&job.module, &args, &job.environment)?;
    if job.check_mode && !M::PREDICTS {
        return Ok(skipped_in_check_mode(&job.module));
    }
    let edited = if job.check_mode { Vec::new() } else { module.edited_files(node) };
    let _locks = lock::Locks::take(&edited)?;
    let Plan { steps, mut report } = module.plan(node)?;
    let changed = !steps.is_empty();
    if !job.check_mode {
        for step in steps {
            module.apply(step, node, &mut report)?;
        }
    }
    module.finish(node, &mut report)?;
    Ok(report.into_result(changed, job.diff))
}

/// The task's arguments, and the one that the environment may give.
fn arguments(node: &Node, signature: Signature) -> Map {
    let mut args = node.job().args.clone();
    if let Some(setting) = node.variable("ANSIBLE_UNSAFE_WRITES")
        && !args.contains("unsafe_writes")
        && signature.accepts("unsafe_writes")
    {
        args.insert("unsafe_writes", setting);
    }
    args
}

fn skipped_in_check_mode(module: &str) -> Map {
    let reason = format!("remote module ({module}) does not support check mode");
    Report::new().with("skipped", true).with("msg", reason).into_result(false, false)
}

/// A choice of one word as a task spells it, from its variant's name.
pub fn choice_name(choice: impl std::fmt::Debug) -> String {
    format!("{choice:?}").to_lowercase()
}

/// Fails if more than one of these parameters is given.
pub fn mutually_exclusive(given: &[(&str, bool)]) -> Result<()> {
    if given.iter().filter(|(_, is_given)| *is_given).count() < 2 {
        return Ok(());
    }
    let names: Vec<_> = given.iter().map(|(name, _)| *name).collect();
    Err(Failure::new(format!("parameters are mutually exclusive: {}", names.join("|"))))
}
