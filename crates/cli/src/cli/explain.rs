//! `muster explain`.

use super::sources::SourceArgs;
use crate::check::provenance::Question;
use crate::config::{Config, paths};
use crate::diagnostic::{self, Diagnostic, Result};
use crate::output::print_warning;
use crate::playbook::{self, Project};
use crate::reference::catalog;
use crate::sys::printable;
use crate::value::Text;

/// Show a variable's value on a host, the definition that won and those that it beat
#[derive(clap::Parser)]
#[command(
    after_help = "Examples:\n  muster explain kube_version --host cp-1 -i inventory\n  muster explain kube_pod_subnet --host cp-1 -i inventory --playbook install.yml"
)]
pub struct Args {
    /// Its name, or a part of it such as proxy.port or servers[0]
    variable: String,

    /// A host of the inventory
    #[arg(long)]
    host: String,

    /// Count the variables of this playbook's plays, roles and tasks too
    #[arg(short, long)]
    playbook: Option<String>,

    /// Show values that come from a vault, or whose names suggest a secret
    #[arg(long)]
    reveal: bool,

    #[command(flatten)]
    sources: SourceArgs,
}

impl Args {
    pub fn run(self) -> Result<u8> {
        let project = self.project()?;
        let host = Text::trusted(self.host.as_str());
        let known = project.variables.inventory().host_names();
        if project.variables.inventory().host_layers(&host)?.is_none() {
            return Err(Diagnostic::new(format!("the inventory has no host '{host}'"))
                .hint("name the inventory with -i")
                .suggest(&host, known.iter().map(Text::as_str)));
        }
        // What is amiss elsewhere in a playbook is for `muster check` to say.
        diagnostic::route_warnings(drop);
        let plays = match &self.playbook {
            Some(name) => playbook::load(&project, &super::run::find(name, &project, true)?)?,
            None => Vec::new(),
        };
        let (expression, reveals_secrets) = (self.variable.trim(), self.reveal);
        let answer =
            Question { project: &project, expression, host: &host, reveals_secrets }.answer(&plays);
        if let Some(first) = project.collected_errors().into_iter().next() {
            print_warning(
                &first.hint("the answer may be incomplete; `muster check` lists all errors"),
            );
        }
        super::print(&printable(&answer?)).map(|()| 0)
    }

    fn project(&self) -> Result<Project> {
        let variables = self.sources.open(Config::load()?)?.into_variables()?;
        variables.enter_playbook_folder(&paths::resolve(".", None));
        Ok(Project::new(&catalog::TASKS, variables).for_inspection())
    }
}
