//! The packages and repositories of SUSE.

mod answer;
mod parameters;
mod repository;

use std::path::Path;

use answer::Answer;
pub use parameters::Zypper;
use parameters::{Kind, State, Verb};
pub use repository::ZypperRepository;

use super::download::LocalFile;
use super::{is_pattern, matches};
use crate::value::Map;
use crate::{
    Failure, Module, Node, Output, Plan, Program, Report, Result, Traits, choice_name, offer_of,
};

const REBOOT_NEEDED: i32 = 102;
/// zypper has upgraded itself, and left the rest for a second run.
const RESTART_NEEDED: i32 = 103;
const NOT_FOUND: i32 = 104;
const SCRIPT_FAILED: i32 = 107;

/// zypper decides what a command changes, and says so.
pub struct Transaction {
    verb: Verb,
    operands: Vec<String>,
    _bundled_files: Vec<LocalFile>,
}

/// One of the task's names, such as `-exim` or `docker>=24`.
struct Wish<'a> {
    /// `None` leaves it to the task's state.
    is_wanted: Option<bool>,
    name: &'a str,
    version: &'a str,
}

impl<'a> Wish<'a> {
    fn parse(text: &'a str) -> Self {
        let (is_wanted, rest) = match text.split_at_checked(1) {
            Some(("+", rest)) => (Some(true), rest),
            Some(("-" | "~", rest)) => (Some(false), rest),
            _ => (None, text),
        };
        let (name, version) = rest.split_at(rest.find(['<', '>', '=']).unwrap_or(rest.len()));
        Self { is_wanted, name: name.trim(), version }
    }

    fn is_among(&self, installed: &[String]) -> bool {
        installed.iter().any(|name| matches(self.name, name))
    }
}

impl Module for Zypper {
    const TRAITS: Traits = Traits { downloads: &["name", "pkg"], ..Traits::NONE };

    const ISOLATED: bool = true;

    type Step = Transaction;

    fn plan(&self, node: &Node) -> Result<Plan<Transaction>> {
        self.validate()?;
        let names: Vec<_> =
            self.name.iter().map(|it| it.trim()).filter(|it| !it.is_empty()).collect();
        let is_trial = node.job().check_mode;
        if self.update_cache && !is_trial {
            let (output, answer) = self.run(node, &self.arguments(Verb::Refresh, false))?;
            self.require_success(&output, &answer)?;
        }
        let state = if self.state == State::DistUpgrade {
            "dist-upgrade".into()
        } else {
            choice_name(self.state)
        };
        let report = Report::new().with("name", names.clone()).with("state", state);
        let mut report = report
            .with("update_cache", self.update_cache)
            .with("rc", 0)
            .with("reboot_required", false);
        let transaction = self.choose(node, &names)?;
        if let Some(transaction) = transaction.as_ref().filter(|_| is_trial) {
            self.transact(node, transaction, &mut report)?;
        }
        Ok(Plan::new(Vec::from_iter(transaction), report))
    }

    fn apply(&self, transaction: Transaction, node: &Node, report: &mut Report) -> Result<()> {
        self.transact(node, &transaction, report)
    }
}

impl Zypper {
    fn choose(&self, node: &Node, names: &[&str]) -> Result<Option<Transaction>> {
        let (files, packages): (Vec<&str>, Vec<&str>) =
            names.iter().partition(|name| name.contains("://") || name.ends_with(".rpm"));
        let wishes: Vec<_> = packages.into_iter().map(Wish::parse).collect();
        let verb = match self.state {
            State::Latest | State::DistUpgrade if names == ["*"] && self.kind == Kind::Patch => {
                Verb::Patch
            }
            State::Latest if names == ["*"] => Verb::Update,
            State::DistUpgrade if names == ["*"] => Verb::DistUpgrade,
            State::DistUpgrade => {
                return Err(Failure::new("Can not dist-upgrade specific packages."));
            }
            State::Absent | State::Removed if !files.is_empty() => {
                return Err(Failure::new("Can not remove via URL."));
            }
            State::Absent | State::Removed => return self.removal(node, &wishes),
            _ => return self.installation(node, &files, &wishes),
        };
        Ok(Some(Transaction { verb, operands: Vec::new(), _bundled_files: Vec::new() }))
    }

    fn removal(&self, node: &Node, wishes: &[Wish]) -> Result<Option<Transaction>> {
        if wishes.iter().any(|wish| wish.is_wanted == Some(true)) {
            return Err(Failure::new("Can not combine '+' prefix with state=remove/absent."));
        }
        if self.kind == Kind::Patch {
            return Err(Failure::new("Can not remove patches."));
        }
        let installed = self.installed(node, wishes)?;
        let present = wishes.iter().filter(|wish| wish.is_among(&installed));
        let operands: Vec<_> =
            present.map(|wish| format!("{}{}", wish.name, wish.version)).collect();
        Ok((!operands.is_empty()).then_some(Transaction {
            verb: Verb::Remove,
            operands,
            _bundled_files: Vec::new(),
        }))
    }

    /// Removals go in the same command, so that one package can take another's place.
    fn installation(
        &self,
        node: &Node,
        files: &[&str],
        wishes: &[Wish],
    ) -> Result<Option<Transaction>> {
        let (mut operands, mut bundled_files) = (Vec::new(), Vec::new());
        for file in files {
            if offer_of(node, file).is_some() {
                let copy = LocalFile::of(node, file, ".rpm", true)?;
                operands.push(copy.path().display().to_string());
                bundled_files.push(copy);
            } else {
                operands.push((*file).to_owned());
            }
        }
        let installed = self.installed(node, wishes)?;
        for wish in wishes {
            let is_due = match wish.is_wanted {
                Some(false) => wish.is_among(&installed),
                // Only zypper knows whether a version or a pattern is satisfied.
                _ if self.state == State::Latest
                    || !wish.version.is_empty()
                    || is_pattern(wish.name) =>
                {
                    true
                }
                _ => !wish.is_among(&installed),
            };
            let sign = if wish.is_wanted == Some(false) { '-' } else { '+' };
            operands.extend(is_due.then(|| format!("{sign}{}{}", wish.name, wish.version)));
        }
        let verb =
            Verb::Install { names_versions: wishes.iter().any(|wish| !wish.version.is_empty()) };
        Ok((!operands.is_empty()).then_some(Transaction {
            verb,
            operands,
            _bundled_files: bundled_files,
        }))
    }

    /// The names of what is installed and resembles a wish.
    fn installed(&self, node: &Node, wishes: &[Wish]) -> Result<Vec<String>> {
        if wishes.is_empty() {
            return Ok(Vec::new());
        }
        let mut arguments = self.arguments(Verb::Search, false);
        arguments.extend(["--details", "--installed-only", "--"].map(String::from));
        arguments.extend(wishes.iter().map(|wish| wish.name.to_owned()));
        let (output, answer) = self.run(node, &arguments)?;
        if output.rc != NOT_FOUND {
            self.require_success(&output, &answer)?;
        }
        Ok(answer.packages.into_iter().map(|package| package.name).collect())
    }

    fn transact(&self, node: &Node, transaction: &Transaction, report: &mut Report) -> Result<()> {
        let mut arguments = self.arguments(transaction.verb, node.job().check_mode);
        arguments.extend(matches!(transaction.verb, Verb::Install { .. }).then(|| "--".into()));
        arguments.extend(transaction.operands.iter().cloned());
        let (mut output, mut answer) = self.run(node, &arguments)?;
        if output.rc == RESTART_NEEDED || output.rc == SCRIPT_FAILED && self.skip_post_errors {
            let earlier = answer.packages;
            (output, answer) = self.run(node, &arguments)?;
            answer.packages.splice(..0, earlier);
        }
        let command = [vec![zypper_path(node)?], arguments].concat();
        self.require_success(&output, &answer)
            .map_err(|failure| failure.with("cmd", command.clone()))?;

        let is_changed = !answer.packages.is_empty();
        report.set("changed", is_changed);
        report.set("cmd", command);
        report.set("rc", output.rc);
        report
            .set("reboot_required", output.rc == REBOOT_NEEDED || is_changed && is_transactional());
        if is_changed {
            report.set("stdout", self.shown(&output, &answer));
            report.set("stderr", output.stderr);
        }
        if node.job().diff {
            report.set("diff", Map::new().with("prepared", answer.summary()));
        }
        Ok(())
    }

    fn run(&self, node: &Node, arguments: &[String]) -> Result<(Output, Answer)> {
        let output = program(node)?.args(arguments).output()?;
        let answer = Answer::read(&output)?;
        Ok((output, answer))
    }

    fn require_success(&self, output: &Output, answer: &Answer) -> Result<()> {
        // Before 5.5, transactional-update gives 0 whatever becomes of its command.
        let hides_failure = is_transactional() && !answer.errors.is_empty();
        if matches!(output.rc, 0 | REBOOT_NEEDED) && !hides_failure {
            return Ok(());
        }
        let message = match answer.messages.last() {
            Some(last) if output.rc == NOT_FOUND => last.clone(),
            _ => format!(
                "Zypper run command failed with return code {}. {}",
                output.rc,
                answer.errors.join(" ")
            ),
        };
        Err(output.failure(message.trim_end()).with("stdout", self.shown(output, answer)))
    }

    fn shown(&self, output: &Output, answer: &Answer) -> String {
        if self.simple_errors && !answer.messages.is_empty() {
            return answer.messages.join(" \n");
        }
        output.stdout.clone()
    }
}

fn zypper_path(node: &Node) -> Result<String> {
    Ok(node.program("zypper")?.path().display().to_string())
}

fn program<'a>(node: &'a Node) -> Result<Program<'a>> {
    if !is_transactional() {
        return node.program("zypper");
    }
    let wrapper = node.program("transactional-update")?;
    Ok(wrapper
        .args(["--continue", "--drop-if-no-change", "--quiet", "run"])
        .arg(zypper_path(node)?))
}

/// As on MicroOS, where a change goes into a new snapshot of a read-only root.
fn is_transactional() -> bool {
    use nix::sys::statfs::{BTRFS_SUPER_MAGIC, statfs};
    use nix::sys::statvfs::FsFlags;
    Path::new("/usr/sbin/transactional-update").exists()
        && statfs("/").is_ok_and(|root| {
            root.filesystem_type() == BTRFS_SUPER_MAGIC && root.flags().contains(FsFlags::ST_RDONLY)
        })
}
