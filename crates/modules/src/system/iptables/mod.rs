//! The running firewall's rules. Nothing here saves them for the next boot.

mod rule;

use serde::Deserialize;

use rule::Rule;

use super::{Presence, not_an_option};
use crate::{
    Failure, Module, Node, Plan, Program, Report, Result, choice_name, mutually_exclusive,
};

/// Add or remove a firewall rule or chain, or set a chain's policy, until the next boot.
///
/// ```yaml
/// - iptables:
///     chain: INPUT
///     protocol: tcp
///     destination_port: 6443
///     jump: ACCEPT
/// ```
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Iptables {
    /// The chain. Only `flush` can do without one.
    chain: Option<String>,
    /// The table.
    #[serde(default)]
    table: Table,
    /// Whether the rule, or without one the chain, should exist.
    #[serde(default)]
    state: Presence,
    /// Which protocol's tables.
    #[serde(default)]
    ip_version: IpVersion,
    /// Where a missing rule goes. One that exists is not moved.
    #[serde(default)]
    action: Placement,
    /// The position to insert at; the first by default.
    rule_num: Option<String>,
    /// Set the chain's policy, and nothing else.
    policy: Option<Policy>,
    /// Remove every rule of the chain or the table, and nothing else.
    #[serde(default)]
    flush: bool,
    /// Without a rule, create or delete the chain.
    #[serde(default)]
    chain_management: bool,
    /// Seconds to wait for iptables' lock; without limit by default.
    wait: Option<String>,
    /// Addresses are never looked up by name here, whatever this says.
    #[serde(rename = "numeric")]
    _numeric: Option<bool>,
    #[serde(rename = "*rule")]
    rule: Rule,
}

#[derive(Clone, Copy, Debug, Default, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Table {
    #[default]
    Filter,
    Nat,
    Mangle,
    Raw,
    Security,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
enum IpVersion {
    #[default]
    Ipv4,
    Ipv6,
    Both,
}

#[derive(Clone, Copy, Default, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Placement {
    #[default]
    Append,
    Insert,
}

#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(rename_all = "UPPERCASE")]
enum Policy {
    Accept,
    Drop,
    Queue,
    Return,
}

pub struct Step {
    is_ipv6: bool,
    verb: &'static str,
    arguments: Vec<String>,
}

impl Module for Iptables {
    type Step = Step;

    fn plan(&self, node: &Node) -> Result<Plan<Step>> {
        mutually_exclusive(&[("flush", self.flush), ("policy", self.policy.is_some())])?;
        match &self.chain {
            None if !self.flush => {
                return Err(Failure::new(
                    "flush is False but all of the following are missing: chain",
                ));
            }
            chain => not_an_option("chain", chain.as_deref().unwrap_or_default())?,
        }
        let mut report = Report::new()
            .with("ip_version", choice_name(self.ip_version))
            .with("table", choice_name(self.table))
            .with("chain", self.chain.as_ref())
            .with("flush", self.flush)
            .with("rule", self.rule.arguments(self.ip_version == IpVersion::Ipv6)?.join(" "))
            .with("state", self.state.name())
            .with("chain_management", self.chain_management);
        let mut steps = Vec::new();
        for (is_ipv6, skipped_by) in [(false, IpVersion::Ipv6), (true, IpVersion::Ipv4)] {
            if self.ip_version != skipped_by {
                steps.extend(self.plan_for(node, is_ipv6, &mut report)?);
            }
        }
        Ok(Plan::new(steps, report))
    }

    fn apply(&self, step: Step, node: &Node, _report: &mut Report) -> Result<()> {
        self.iptables(node, step.is_ipv6, step.verb)?
            .args(step.arguments)
            .output()?
            .require_success()
    }
}

impl Iptables {
    fn iptables<'a>(&self, node: &'a Node, is_ipv6: bool, verb: &str) -> Result<Program<'a>> {
        let program = node.program(if is_ipv6 { "ip6tables" } else { "iptables" })?;
        let program = program.arg("-w").args(self.wait.as_ref().filter(|wait| !wait.is_empty()));
        Ok(program.args(["-t", &choice_name(self.table), verb]).args(&self.chain))
    }

    fn plan_for(&self, node: &Node, is_ipv6: bool, report: &mut Report) -> Result<Option<Step>> {
        let step = |verb, arguments| Some(Step { is_ipv6, verb, arguments });
        let (rule, is_wanted) = (self.rule.arguments(is_ipv6)?, self.state.is_present());
        if self.flush {
            return Ok(step("-F", Vec::new()));
        }
        if let Some(policy) = self.policy.map(|policy| choice_name(policy).to_uppercase()) {
            let listing = self.iptables(node, is_ipv6, "-S")?.run()?.stdout;
            let present =
                listing.lines().find_map(|line| line.strip_prefix("-P ")?.split(' ').nth(1));
            let present = present.ok_or(Failure::new("Can't detect current policy"))?;
            return Ok(if present == policy { None } else { step("-P", vec![policy]) });
        }
        let answer = self
            .iptables(node, is_ipv6, if rule.is_empty() { "-S" } else { "-C" })?
            .args(&rule)
            .output()?;
        // Statuses 3 and 4 mean that the tables could not be read, not that the rule is missing.
        // Where the kernel lacks nftables, that is said with status 1.
        if !(0..=2).contains(&answer.rc) || answer.stderr.contains("Failed to initialize") {
            return Err(answer.failure(answer.complaint()));
        }
        Ok(match (rule.is_empty(), is_wanted) {
            _ if answer.succeeded() == is_wanted => None,
            (true, _) if !self.chain_management => {
                report.warn(
                    "the chain is not as `state` says, and stays so without `chain_management`",
                );
                report.set("changed", true);
                None
            }
            (true, true) => step("-N", rule),
            (true, false) => step("-X", rule),
            (false, false) => step("-D", rule),
            (false, true) if self.action == Placement::Append => step("-A", rule),
            (false, true) => step("-I", self.rule_num.iter().cloned().chain(rule).collect()),
        })
    }
}
