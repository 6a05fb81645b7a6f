//! What every module shares: the trait, the runner, and the view of the node.

mod node;
mod report;

use serde::de::DeserializeOwned;

pub use node::{Channel, Node};
pub use report::{Failure, Report};

use crate::value::Map;

pub type Result<T> = std::result::Result<T, Failure>;

pub trait Module: DeserializeOwned {
    /// Whether the job runs in a process of its own, which outlives a lost connection and can be
    /// killed as a tree. True for modules that start programs which change the node or take long.
    const ISOLATED: bool = false;

    type Step;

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
}

/// A module in the registry.
pub struct Entry {
    /// The collection whose name may qualify the module's.
    pub collection: &'static str,
    pub name: &'static str,
    pub isolated: bool,
    run: fn(&Node) -> Result<Map>,
}

impl Entry {
    pub const fn of<M: Module>(collection: &'static str, name: &'static str) -> Self {
        Self { collection, name, isolated: M::ISOLATED, run: run::<M> }
    }

    /// Runs the node's job to its result, in Ansible's shape whether it succeeded or failed.
    pub fn run(&self, node: &Node) -> Map {
        (self.run)(node).unwrap_or_else(Failure::into_result)
    }
}

fn run<M: Module>(node: &Node) -> Result<Map> {
    let module: M = parameters(&node.job().module, &node.job().args)?;
    let Plan { steps, mut report } = module.plan(node)?;
    let changed = !steps.is_empty();
    if !node.job().check_mode {
        for step in steps {
            module.apply(step, node, &mut report)?;
        }
    }
    module.finish(node, &mut report)?;
    Ok(report.into_result(changed, node.job().diff))
}

/// Reads a task's arguments into a parameter struct, with Ansible's coercions.
pub fn parameters<P: DeserializeOwned>(module: &str, args: &Map) -> Result<P> {
    serde_json::to_value(args)
        .and_then(serde_json::from_value)
        .map_err(|error| Failure::new(format!("{module}: {error}")))
}
