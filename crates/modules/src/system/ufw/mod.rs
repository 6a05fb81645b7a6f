//! Ubuntu's firewall.

mod parameters;
mod status;

pub use parameters::Ufw;
use parameters::{Anchor, State};
use status::{Status, count_rules};

use crate::sys::shell_quote;
use crate::{Module, Node, Plan, Report, Result, choice_name};

/// ufw decides what each command changes, so that is read off its status afterwards.
pub struct Work {
    commands: Vec<Command>,
    before: Status,
}

struct Command {
    arguments: Vec<String>,
    effect: Effect,
}

#[derive(Clone, Copy, PartialEq)]
enum Effect {
    /// It counts as a change, whatever the status shows afterwards.
    Counted,
    /// What check mode expects.
    Changes(bool),
    /// ufw can try it without doing it.
    Triable,
}

impl Module for Ufw {
    const ISOLATED: bool = true;

    type Step = Work;

    fn plan(&self, node: &Node) -> Result<Plan<Work>> {
        self.validate()?;
        let before = status(node)?;
        let commands = self.commands(node, &before)?;
        let shown = |command: &Command| {
            let words: Vec<_> = command.arguments.iter().map(|word| shell_quote(word)).collect();
            format!("ufw {}", words.join(" "))
        };
        let report = Report::new().with("commands", commands.iter().map(shown).collect::<Vec<_>>());
        if !node.job().check_mode {
            return Ok(Plan::new(vec![Work { commands, before }], report));
        }
        let mut is_due = false;
        for Command { arguments, effect } in &commands {
            is_due |= match effect {
                Effect::Counted => true,
                Effect::Changes(changes) => *changes,
                Effect::Triable => {
                    before.would_change(&ufw(node, ["--dry-run".into()].iter().chain(arguments))?)
                }
            };
        }
        Ok(Plan::unchanged(report.with("changed", is_due)))
    }

    fn apply(
        &self,
        Work { commands, before }: Work,
        node: &Node,
        report: &mut Report,
    ) -> Result<()> {
        for command in &commands {
            ufw(node, &command.arguments)?;
        }
        let after = status(node)?;
        report.set(
            "changed",
            after != before || commands.iter().any(|it| it.effect == Effect::Counted),
        );
        report.set("msg", after.text.trim_end());
        Ok(())
    }
}

impl Ufw {
    fn commands(&self, node: &Node, status: &Status) -> Result<Vec<Command>> {
        let mut commands = Vec::new();
        if let Some(state) = self.state {
            let (verb, effect) = match state {
                State::Enabled => ("enable", Effect::Changes(!status.is_active())),
                State::Disabled => ("disable", Effect::Changes(status.is_active())),
                State::Reloaded => ("reload", Effect::Counted),
                State::Reset => ("reset", Effect::Counted),
            };
            commands.push(Command { arguments: vec!["--force".into(), verb.into()], effect });
        }
        if let Some(policy) = self.default.map(choice_name) {
            let direction = self.direction.map_or("incoming".into(), choice_name);
            let effect = Effect::Changes(!status.has_policy(&policy, &direction));
            commands.push(Command { arguments: vec!["default".into(), policy, direction], effect });
        }
        if let Some(verdict) = self.rule {
            let arguments = self.rule_words(verdict, self.position(node)?);
            commands.push(Command { arguments, effect: Effect::Triable });
        }
        if let Some(level) = self.logging.map(choice_name) {
            let effect = if status.logs(&level) { Effect::Changes(false) } else { Effect::Counted };
            commands.push(Command { arguments: vec!["logging".into(), level], effect });
        }
        Ok(commands)
    }

    /// The number that the rule is to have, unless it goes at the end.
    fn position(&self, node: &Node) -> Result<Option<i64>> {
        let Some(offset) = self.insert.filter(|_| !self.delete) else { return Ok(None) };
        if self.insert_relative_to == Anchor::Zero {
            return Ok(Some(offset));
        }
        let (ipv4, ipv6) = count_rules(&ufw(node, ["status", "numbered"])?);
        let anchor = match self.insert_relative_to {
            Anchor::Zero | Anchor::FirstIpv4 => 1,
            Anchor::LastIpv4 => ipv4.max(1),
            Anchor::FirstIpv6 => ipv4 + 1,
            Anchor::LastIpv6 => ipv4 + ipv6.max(1),
        };
        Ok(Some(anchor.saturating_add(offset)).filter(|number| *number <= ipv4 + ipv6))
    }
}

fn ufw(
    node: &Node,
    arguments: impl IntoIterator<Item = impl AsRef<std::ffi::OsStr>>,
) -> Result<String> {
    let output = node.program("ufw")?.args(arguments).output()?;
    if output.rc != 0 {
        let said = if output.stderr.is_empty() { &output.stdout } else { &output.stderr };
        return Err(output.failure(said));
    }
    Ok(output.stdout)
}

fn status(node: &Node) -> Result<Status> {
    Status::with_stored_rules(ufw(node, ["status", "verbose"])?)
}
