//! The packages of the Red Hat family.

mod bundled;
mod parameters;
mod selection;
mod session;
mod table;

pub use bundled::BundledRpms;
pub use parameters::Dnf;
use parameters::{State, items};
use selection::Work;
use session::{Session, failure};
use table::Changes;

use crate::system::not_an_option;
use crate::value::Value;
use crate::{Failure, Module, Node, Output, Plan, Report, Result, Traits, mutually_exclusive};

/// dnf decides what each command changes, so the result is read off the database afterwards.
pub struct Step {
    /// A verb and its operands.
    commands: Vec<(&'static str, Vec<String>)>,
    work: Work,
}

impl Module for Dnf {
    const TRAITS: Traits = Traits { downloads: &["name", "pkg"], ..Traits::NONE };

    const ISOLATED: bool = true;

    type Step = Step;

    fn plan(&self, node: &Node) -> Result<Plan<Step>> {
        let names = items(&self.name);
        self.validate(&names)?;
        let session = Session::new(node, self, self.update_cache)?;
        if let Some(what) = &self.list {
            let mut report = Report::new().with("msg", "").with("results", session.list(what)?);
            if session.is_fifth() {
                report.set("rc", 0);
            }
            return Ok(Plan::unchanged(report));
        }
        session.refresh()?;
        let mut report = Report::new().with("rc", 0);
        if self.update_cache && names.is_empty() {
            return Ok(Plan::unchanged(
                report.with("msg", "Cache updated").with("results", Vec::<Value>::new()),
            ));
        }
        if !self.download_only && !nix::unistd::geteuid().is_root() {
            return Err(failure("This command has to be run under the root user."));
        }
        let step = self.choose(&session, &names)?;
        if step.commands.is_empty() || node.job().check_mode {
            self.transact(&session, &step, &mut report)?;
            return Ok(Plan::unchanged(report));
        }
        Ok(Plan::new(vec![step], report))
    }

    fn apply(&self, step: Step, node: &Node, report: &mut Report) -> Result<()> {
        self.transact(&Session::new(node, self, false)?, &step, report)
    }
}

impl Dnf {
    fn removes(&self) -> bool {
        self.state.map_or(self.autoremove, |state| matches!(state, State::Absent | State::Removed))
    }

    fn validate(&self, names: &[&str]) -> Result<()> {
        mutually_exclusive(&[("name", !names.is_empty()), ("list", self.list.is_some())])?;
        mutually_exclusive(&[("best", self.best.is_some()), ("nobest", self.nobest.is_some())])?;
        for name in names.iter().copied().chain(self.list.as_deref()) {
            not_an_option("name", name)?;
            if name.contains(' ')
                && !name.contains(['@', '<', '>', '='])
                && !selection::is_file(name)
            {
                return Err(Failure::new(format!(
                    "'{name}' is not one package: give several as a list, or with commas"
                )));
            }
        }
        if self.autoremove && !self.removes() {
            return Err(failure("Autoremove should be used alone or with state=absent"));
        }
        Ok(())
    }

    fn choose(&self, session: &Session, names: &[&str]) -> Result<Step> {
        let latest = self.state == Some(State::Latest);
        if latest && names == ["*"] {
            return Ok(Step { commands: vec![("upgrade", Vec::new())], work: Work::default() });
        }
        let work = match self.removes() {
            true => selection::to_remove(session, names)?,
            false => selection::to_install(session, names, latest)?,
        };
        let commands =
            [("install", &work.install), ("upgrade", &work.upgrade), ("remove", &work.remove)];
        let commands = commands.into_iter().filter(|(_, operands)| !operands.is_empty());
        let mut commands: Vec<_> =
            commands.map(|(verb, operands)| (verb, operands.clone())).collect();
        if self.autoremove {
            commands.push(("autoremove", Vec::new()));
        }
        Ok(Step { commands, work })
    }

    /// In check mode, dnf is told "no" once it has shown what it would do.
    fn transact(&self, session: &Session, step: &Step, report: &mut Report) -> Result<()> {
        let is_rehearsal = session.node.job().check_mode;
        let mut results = step.work.notes.clone();
        for (verb, operands) in &step.commands {
            let before = session.installed(&["--all"])?;
            let options = session.options_for(verb);
            let mut arguments = vec![if is_rehearsal { "--assumeno" } else { "--assumeyes" }, verb];
            arguments.extend(options.iter().chain(operands).map(String::as_str));
            let output = session.run(&arguments)?;
            let is_declined = is_rehearsal && output.stderr.contains("Operation aborted");
            // A group that is not installed cannot be upgraded or removed, which is no failure.
            let is_moot = *verb != "install"
                && operands.iter().any(|name| name.starts_with('@'))
                && is_group_absent(&output);
            if !output.succeeded() && !is_declined && !is_moot {
                return Err(explain(&output));
            }
            let changes = match is_rehearsal || self.download_only {
                true => Changes::foreseen(&output.stdout, &before),
                false => Changes::between(&before, &session.installed(&["--all"])?),
            };
            results.extend(changes.added.iter().map(|package| {
                let mut replaced = changes.removed.iter().filter(|old| old.name == package.name);
                let is_downgrade = replaced.any(|old| old.is_newer_than(package));
                let action = match self.download_only {
                    true => "Downloaded",
                    false if is_downgrade && session.is_fifth() => "Downgrade",
                    false => "Installed",
                };
                format!("{action}: {package}")
            }));
            results.extend(changes.removed.iter().map(|package| format!("Removed: {package}")));
        }
        let changed = results.len() > step.work.notes.len();
        let has_news = changed || session.is_fifth() && !results.is_empty();
        let message = match (has_news, is_rehearsal) {
            (false, _) => "Nothing to do",
            (true, true) => "Check mode: No changes made, but would have if not in check mode",
            (true, false) => "",
        };
        report.set("changed", changed);
        report.set("msg", message);
        report.set("results", results);
        Ok(())
    }
}

fn is_group_absent(output: &Output) -> bool {
    let says = |words| output.stderr.contains(words);
    (says("is not installed") || says("No groups to remove")) && !says("Problem")
}

/// dnf's complaint, under the message that Ansible gives for its kind.
fn explain(output: &Output) -> Failure {
    let lines = output.stdout.lines().chain(output.stderr.lines());
    let unknown = lines.filter_map(|line| line.strip_prefix("No match for argument: "));
    let unknown: Vec<String> =
        unknown.map(|name| format!("No package {name} available.")).collect();
    let complaint = output.complaint();
    let message = match complaint {
        _ if !unknown.is_empty() => "Failed to install some of the specified packages".to_owned(),
        _ if complaint.contains("Problem") => format!("Depsolve Error occurred: {complaint}"),
        _ if complaint.contains("GPG check FAILED") => {
            let causes = output
                .stdout
                .lines()
                .filter(|line| line.contains("signed") || line.contains(" key "));
            format!(
                "Failed to validate GPG signature: {}",
                causes.chain([complaint]).collect::<Vec<_>>().join("\n")
            )
        }
        _ if complaint.contains("Signature verification failed") => {
            let cause = complaint.split_once("Transaction failed: ").map_or(complaint, |it| it.1);
            format!("Failed to validate GPG signatures: {cause}")
        }
        _ => format!("dnf failed with status {}: {complaint}", output.rc),
    };
    failure(message).with("failures", [unknown, problems(complaint)].concat())
}

/// Each of dnf 5's unsolved problems, with the lines that explain it.
fn problems(complaint: &str) -> Vec<String> {
    let mut problems: Vec<String> = Vec::new();
    let report = complaint.split_once("Failed to resolve the transaction:").unwrap_or_default().1;
    for line in report.lines() {
        match problems.last_mut() {
            _ if line.trim_start().starts_with("Problem") => problems.push(line.to_owned()),
            Some(problem) if line.starts_with("  - ") => problem.extend(["\n", line]),
            _ => {}
        }
    }
    problems
}
