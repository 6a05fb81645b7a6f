//! One run of apt-get, aptitude or dpkg, and what its output means.

use super::parameters::{State, Upgrade};
use super::{Apt, policy_script};
use crate::package::download::LocalFile;
use crate::package::lock;
use crate::sys::shell_quote;
use crate::system::switches;
use crate::value::Map;
use crate::{Node, Output, Report, Result};

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Install,
    BuildDependencies,
    /// Installs what a list of dependencies needs.
    Satisfy,
    Archives,
    Remove,
    Upgrade,
    Autoremove,
    Autoclean,
}

pub struct Transaction {
    kind: Kind,
    operands: Vec<String>,
    _files: Vec<LocalFile>,
}

impl Transaction {
    pub fn new(kind: Kind, operands: Vec<String>) -> Self {
        Self { kind, operands, _files: Vec::new() }
    }

    pub fn of_files(files: Vec<LocalFile>) -> Self {
        let operands =
            files.iter().map(|file| file.path().to_string_lossy().into_owned()).collect();
        Self { kind: Kind::Archives, operands, _files: files }
    }

    fn has_changed(&self, stdout: &str) -> bool {
        match self.kind {
            Kind::Install | Kind::Archives | Kind::Remove => true,
            Kind::Autoclean => stdout.contains("Del "),
            _ => !stdout.lines().any(|line| {
                let summary = line.replace(" packages", "");
                summary.starts_with("0 upgraded, 0 newly installed, 0 to remove")
            }),
        }
    }
}

impl Apt {
    pub(super) fn when_unlocked(
        &self,
        node: &Node,
        program: &str,
        arguments: &[String],
    ) -> Result<Output> {
        // dpkg insists on finding the system's tools on the path.
        let path = node.variable("PATH").unwrap_or("/usr/bin:/bin".into()) + ":/usr/sbin:/sbin";
        lock::run_when_free(self.lock_timeout(), &|| {
            let program = node.program(program)?.args(arguments).env("PATH", &path).live();
            Ok(program.env("DEBIAN_FRONTEND", "noninteractive").env("DEBIAN_PRIORITY", "critical"))
        })
    }

    /// Simulates the transaction in check mode.
    pub(super) fn run(
        &self,
        node: &Node,
        transaction: &Transaction,
        report: &mut Report,
    ) -> Result<()> {
        let is_simulated = node.job().check_mode;
        let has_aptitude = || node.find_program("aptitude").is_some();
        let program = match transaction.kind {
            Kind::Archives => "dpkg",
            Kind::Upgrade
                if self.upgrade != Upgrade::Dist && !self.force_apt_get && has_aptitude() =>
            {
                "aptitude"
            }
            _ => "apt-get",
        };
        let mut arguments = self.arguments(program, transaction.kind);
        if is_simulated {
            arguments.insert(0, "--simulate".to_owned());
        }
        arguments.extend(transaction.operands.iter().cloned());
        let run = || self.when_unlocked(node, program, &arguments);
        let output =
            if is_simulated { run()? } else { policy_script::during(node, self.policy_rc_d, run)? };
        if !output.succeeded() {
            let line: Vec<String> =
                arguments.iter().map(|argument| shell_quote(argument)).collect();
            return Err(output.failure(format!(
                "'{program} {}' failed: {}",
                line.join(" "),
                output.stderr
            )));
        }
        report.set("changed", transaction.has_changed(&output.stdout));
        if node.job().diff {
            report.set("diff", Map::new().with("prepared", summary(&output.stdout)));
        }
        if transaction.kind == Kind::Upgrade {
            report.set("msg", &output.stdout);
        }
        report.set("stdout", output.stdout);
        report.set("stderr", output.stderr);
        Ok(())
    }

    fn arguments(&self, program: &str, kind: Kind) -> Vec<String> {
        if program == "dpkg" {
            let rest = switches(&[(self.force, "--force-all"), (true, "--install")]);
            return self.dpkg_options().chain(rest.into_iter().map(str::to_owned)).collect();
        }
        let is_apt_get = program == "apt-get";
        let verb = match (kind, self.upgrade) {
            (Kind::Upgrade, Upgrade::Full) if !is_apt_get => "full-upgrade",
            (Kind::Upgrade, _) if !is_apt_get => "safe-upgrade",
            (Kind::Upgrade, Upgrade::Full | Upgrade::Dist) => "dist-upgrade",
            (Kind::Upgrade, _) => "upgrade",
            (Kind::BuildDependencies, _) => "build-dep",
            (Kind::Satisfy, _) => "satisfy",
            (Kind::Remove, _) => "remove",
            (Kind::Autoremove, _) => "autoremove",
            (Kind::Autoclean, _) => "autoclean",
            (Kind::Install | Kind::Archives, _) => "install",
        };
        let removes = matches!(kind, Kind::Remove | Kind::Autoremove | Kind::Autoclean);
        let installs = !removes && kind != Kind::Upgrade;
        let options = switches(&[
            (true, "-y"),
            (self.force, if is_apt_get { "--force-yes" } else { "--allow-untrusted" }),
            (verb == "upgrade", "--with-new-pkgs"),
            (removes && self.purge, "--purge"),
            (installs && self.only_upgrade, "--only-upgrade"),
            (installs && self.state == State::Fixed, "--fix-broken"),
            (installs && self.install_recommends == Some(true), "-oAPT::Install-Recommends=yes"),
            (installs && self.install_recommends == Some(false), "-oAPT::Install-Recommends=no"),
            (
                is_apt_get
                    && self.autoremove
                    && matches!(kind, Kind::Install | Kind::Remove | Kind::Upgrade),
                "--auto-remove",
            ),
            (is_apt_get && !removes && self.fail_on_autoremove, "--no-remove"),
            (is_apt_get && !removes && self.allow_downgrade, "--allow-downgrades"),
            (is_apt_get && self.allow_change_held_packages, "--allow-change-held-packages"),
            (!removes && self.allow_unauthenticated, "--allow-unauthenticated"),
        ]);
        let mut arguments: Vec<String> = options.into_iter().map(str::to_owned).collect();
        arguments.extend(self.dpkg_options().map(|option| format!("-oDpkg::Options::={option}")));
        if !removes && let Some(release) = &self.default_release {
            arguments.extend(["-t".into(), release.clone()]);
        }
        arguments.push(verb.to_owned());
        arguments
    }
}

/// apt's account of what it will do, without its progress lines.
fn summary(stdout: &str) -> String {
    let lines: Vec<&str> = stdout.lines().collect();
    let is_preamble =
        |line: &&str| matches!(*line, "Reading state information..." | "Resolving dependencies...");
    let start = lines.iter().rposition(is_preamble).map_or(0, |index| index + 1);
    let end = lines[start..]
        .iter()
        .position(|line| line.contains(" upgraded, "))
        .map(|index| start + index + 1);
    lines[start..end.unwrap_or(lines.len())].join("\n")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn apts_summary_says_whether_anything_changes() {
        let upgrade = Transaction::new(Kind::Upgrade, Vec::new());
        for (line, expected) in [
            ("0 upgraded, 0 newly installed, 0 to remove and 3 not upgraded.", false),
            ("0 packages upgraded, 0 newly installed, 0 to remove and 0 not upgraded.", false),
            ("10 upgraded, 0 newly installed, 0 to remove and 0 not upgraded.", true),
            ("0 upgraded, 0 newly installed, 1 downgraded, 0 to remove and 0 not upgraded.", true),
        ] {
            let stdout = format!("Reading state information...\nPlan:\n{line}\nSetting up\n");
            assert_eq!(upgrade.has_changed(&stdout), expected, "{line}");
            assert_eq!(summary(&stdout), format!("Plan:\n{line}"));
        }
    }
}
