//! Debian's packages.

mod archive;
pub mod cache;
mod database;
mod parameters;
mod policy_script;
mod selection;
mod transaction;

use std::time::Duration;

pub use parameters::Apt;
use parameters::{State, Upgrade};
use selection::Request;
use transaction::{Kind, Transaction};

use crate::{Failure, Module, Node, Plan, Report, Result, Traits, mutually_exclusive};

pub enum Step {
    Clean,
    /// Updates the package lists, and only then decides about packages.
    UpdateFirst,
    Run(Transaction),
    /// Keeps packages that were asked for from `autoremove`. Ansible does not count this as a change.
    MarkManual(Vec<String>),
}

impl Module for Apt {
    const TRAITS: Traits = Traits { downloads: &["deb"], ..Traits::NONE };

    const ISOLATED: bool = true;

    type Step = Step;

    fn plan(&self, node: &Node) -> Result<Plan<Step>> {
        let is_upgrade = self.upgrade != Upgrade::No;
        let targets = [
            ("deb", self.deb.is_some()),
            ("package", self.package.is_some()),
            ("upgrade", is_upgrade),
        ];
        mutually_exclusive(&targets)?;
        let mut report = Report::new();
        let mut steps = if self.clean { vec![Step::Clean] } else { Vec::new() };
        if self.clean && !self.has_target() {
            return Ok(Plan::new(
                steps,
                report.with("msg", "").with("stdout", "").with("stderr", ""),
            ));
        }
        report.set("changed", false);
        let is_update_due = self.is_update_due(node)?;
        if is_update_due && !node.job().check_mode {
            steps.push(Step::UpdateFirst);
        } else {
            steps.extend(self.plan_packages(node, is_update_due, &mut report)?);
        }
        Ok(Plan::new(steps, report))
    }

    fn apply(&self, step: Step, node: &Node, report: &mut Report) -> Result<()> {
        match step {
            Step::Clean => {
                self.when_unlocked(node, "apt-get", &["clean".into()]).and_then(cache::cleaned)
            }
            Step::UpdateFirst => {
                let before = cache::update_time();
                cache::update(node, &self.updates, self.lock_timeout(), report)?;
                let steps = self.plan_packages(node, cache::update_time() != before, report)?;
                steps.into_iter().try_for_each(|step| self.apply(step, node, report))
            }
            Step::Run(transaction) => self.run(node, &transaction, report),
            Step::MarkManual(names) => {
                node.program("apt-mark")?.arg("manual").args(names).run().map(drop)
            }
        }
    }
}

impl Apt {
    fn has_target(&self) -> bool {
        self.package.iter().flatten().next().is_some()
            || self.upgrade != Upgrade::No
            || self.deb.is_some()
    }

    fn wants_update(&self) -> bool {
        self.update_cache == Some(true) || self.cache_valid_time > 0
    }

    /// Ansible also fills the lists of a node that has none, as a side effect of installing its
    /// own Python library there, and playbooks for fresh containers rely on that.
    fn is_update_due(&self, node: &Node) -> Result<bool> {
        if self.wants_update() {
            return Ok(cache::age() >= Duration::from_secs(self.cache_valid_time));
        }
        let may_fill =
            self.update_cache.is_none() && self.state != State::Absent && cache::is_empty();
        if !may_fill || self.package.is_none() {
            return Ok(false);
        }
        let installed = database::Installed::read(node)?;
        Ok(self.requests()?.iter().any(|request| installed.version(&request.name).is_none()))
    }

    fn requests(&self) -> Result<Vec<Request>> {
        self.package
            .iter()
            .flatten()
            .filter(|name| *name != "*")
            .map(|name| Request::parse(name))
            .collect()
    }

    /// In check mode, the transactions are simulated here and no steps are left.
    fn plan_packages(
        &self,
        node: &Node,
        is_updated: bool,
        report: &mut Report,
    ) -> Result<Vec<Step>> {
        let is_update_alone = self.wants_update() && !self.has_target();
        if is_update_alone || self.package.is_some() && self.state != State::Absent {
            report.set("cache_updated", is_updated);
            report.set("cache_update_time", cache::update_time());
        }
        if is_update_alone {
            report.set("changed", is_updated);
            return Ok(Vec::new());
        }
        let steps = self.choose(node, report)?;
        if node.job().check_mode {
            for step in &steps {
                if let Step::Run(transaction) = step {
                    self.run(node, transaction, report)?;
                }
            }
        }
        Ok(steps)
    }

    fn choose(&self, node: &Node, report: &mut Report) -> Result<Vec<Step>> {
        let requests = self.requests()?;
        let is_everything =
            self.state == State::Latest && self.package.iter().flatten().any(|name| name == "*");
        let single = |kind| Ok(vec![Step::Run(Transaction::new(kind, Vec::new()))]);
        match &self.deb {
            Some(_) if self.state != State::Present => {
                Err(Failure::new("deb only supports state=present"))
            }
            Some(files) => Ok(self
                .plan_archives(node, files.as_str(), report)?
                .into_iter()
                .map(Step::Run)
                .collect()),
            None if is_everything && !requests.is_empty() => Err(Failure::new(
                "unable to install additional packages when upgrading all installed packages",
            )),
            None if is_everything || self.upgrade != Upgrade::No => single(Kind::Upgrade),
            None if !requests.is_empty() => self.plan_requests(node, requests, report),
            None if self.autoclean => single(Kind::Autoclean),
            None if self.autoremove => single(Kind::Autoremove),
            None => Ok(Vec::new()),
        }
    }

    fn plan_requests(
        &self,
        node: &Node,
        requests: Vec<Request>,
        report: &mut Report,
    ) -> Result<Vec<Step>> {
        let requests = database::expand_patterns(node, requests)?;
        let installed = database::Installed::read(node)?;
        let at_least = |version: &str, least: &str| database::is_at_least(node, version, least);
        let (kind, operands, named) = match self.state {
            State::BuildDep => (
                Kind::BuildDependencies,
                requests.iter().map(Request::to_string).collect(),
                Vec::new(),
            ),
            State::Absent => (
                Kind::Remove,
                selection::to_remove(&requests, &installed, self.purge, &at_least),
                Vec::new(),
            ),
            State::Present | State::Latest | State::Fixed => {
                let rules = selection::Rules {
                    latest: self.state == State::Latest,
                    only_upgrade: self.only_upgrade,
                };
                // Loading apt's cache takes about a second, which a settled package does not need.
                let open = requests
                    .iter()
                    .filter(|request| !rules.is_settled(request, &installed, &at_least));
                let open: Vec<&Request> = open.collect();
                let offers = database::offers(node, &open, self.default_release.as_deref())?;
                let mut operands = Vec::new();
                for request in open {
                    operands.extend(rules.to_install(
                        request,
                        offers.get(&request.name),
                        &installed,
                        &at_least,
                    )?);
                    if let Some(shortfall) =
                        selection::shortfall(request, offers.get(&request.name), &at_least)
                    {
                        report.warn(shortfall);
                    }
                }
                (Kind::Install, operands, database::automatic_among(&requests))
            }
        };
        let mut steps = Vec::new();
        if !operands.is_empty() {
            steps.push(Step::Run(Transaction::new(kind, operands)));
        }
        if !named.is_empty() {
            steps.push(Step::MarkManual(named));
        }
        Ok(steps)
    }
}
