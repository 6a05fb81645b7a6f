use serde::Deserialize;

use super::{Apt, Dnf, Zypper, apt, dnf, zypper};
use crate::{Failure, Module, Node, Plan, Report, Result, Traits, facts, parameters};

/// Install or remove packages with whichever package manager the node has.
///
/// `name`, `state` and every other parameter go to `apt`, `dnf` or `zypper`.
///
/// ```yaml
/// - package:
///     name: [conntrack, socat]
///     state: present
/// ```
#[derive(Deserialize)]
pub struct Package {
    /// The package manager: `apt`, `dnf`, `dnf5`, `yum` or `zypper`. Detected by default.
    #[serde(rename = "use")]
    manager: Option<String>,
}

pub enum Step {
    Apt(apt::Step),
    Dnf(dnf::Step),
    Zypper(zypper::Transaction),
}

impl Module for Package {
    const TRAITS: Traits = Traits { downloads: &["name", "deb"], ..Traits::NONE };

    const ISOLATED: bool = true;

    type Step = Step;

    fn plan(&self, node: &Node) -> Result<Plan<Step>> {
        let named = self.manager.as_deref().and_then(|name| name.rsplit('.').next());
        match named.filter(|&name| name != "auto").unwrap_or_else(|| facts::package_manager(node)) {
            "apt" => Ok(backend::<Apt>(node, "apt")?.plan(node)?.map(Step::Apt)),
            "dnf" | "dnf5" | "yum" => Ok(backend::<Dnf>(node, "dnf")?.plan(node)?.map(Step::Dnf)),
            "zypper" => Ok(backend::<Zypper>(node, "zypper")?.plan(node)?.map(Step::Zypper)),
            other => Err(Failure::new(format!(
                "Could not find a matching action for the \"{other}\" package manager. \
                 The package module supports apt, dnf and zypper."
            ))),
        }
    }

    fn apply(&self, step: Step, node: &Node, report: &mut Report) -> Result<()> {
        match step {
            Step::Apt(step) => backend::<Apt>(node, "apt")?.apply(step, node, report),
            Step::Dnf(step) => backend::<Dnf>(node, "dnf")?.apply(step, node, report),
            Step::Zypper(step) => backend::<Zypper>(node, "zypper")?.apply(step, node, report),
        }
    }
}

fn backend<M: Module>(node: &Node, name: &str) -> Result<M> {
    let mut arguments = node.job().args.clone();
    arguments.remove("use");
    parameters(name, &arguments)
}
