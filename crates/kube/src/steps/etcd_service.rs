use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use serde::Deserialize;

use super::five_minutes;
use crate::etcd::Release;
use crate::module::{Failure, Module, Node, NodePath, Plan, Report, Result};
use crate::observe::{document, host_etcd, manifest, text};
use crate::rules::{self, Finding, FindingId};
use crate::transaction::Transaction;
use crate::{lock, packages, program, releases, service};

const PROGRAMS: [&str; 3] = ["etcd", "etcdctl", "etcdutl"];
const STEADY_SECONDS: u64 = 5;

/// Give the etcd that runs on this machine as a systemd service another version, and restart it.
///
/// It returns the `member` that runs here, if any, and the `changes` as lines. It fails, changing nothing,
/// for a step that etcd does not allow. If the new program does not stay up, the old one is put back. Wait
/// with `kube_wait_etcd` before and after.
///
/// ```yaml
/// - kube_etcd_service:
///     version: 3.5.33
///     src: /opt/muster/etcd/v3.5.33/unpacked/etcd-v3.5.33-linux-amd64
///     members: [etcd1, etcd2, etcd3]
/// ```
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct EtcdService {
    /// The version to reach.
    version: String,
    /// The folder of the new programs, on the machine.
    src: NodePath,
    /// The names of the cluster's members. Any other etcd on the machine is not restarted.
    members: Vec<String>,
    /// The names of findings that the operator accepts.
    #[serde(default)]
    waive: Vec<String>,
    /// Seconds to wait at most; 300 by default.
    #[serde(default = "five_minutes")]
    wait: u64,
}

pub struct Service {
    unit: Option<String>,
    program: PathBuf,
    release: Option<Release>,
    /// From its flags, its variables and its file, each by its flag's name.
    settings: BTreeMap<String, String>,
    /// Those of them that are flags.
    flags: Vec<String>,
}

impl Service {
    fn observe(node: &Node, process: &Path) -> Self {
        let words =
            |part| Vec::from_iter(text::read(process.join(part)).split('\0').map(str::to_owned));
        let (line, mut settings) = (words("cmdline"), BTreeMap::new());
        for (name, value) in
            words("environ").iter().filter_map(|it| it.strip_prefix("ETCD_")?.split_once('='))
        {
            settings.insert(name.to_lowercase().replace('_', "-"), value.to_owned());
        }
        let flags: Vec<_> =
            line.iter().filter_map(|word| Some(manifest::flag_in(word)?.0.to_owned())).collect();
        settings.extend(
            flags
                .iter()
                .map(|name| (name.clone(), text::flag(&line, name).unwrap_or_default().to_owned())),
        );
        if let Some(file) = settings.get("config-file") {
            settings = document::settings(&document::read(file));
        }
        let link = fs::read_link(process.join("exe")).unwrap_or_default();
        Self {
            unit: host_etcd::unit_of(process),
            program: link.to_string_lossy().trim_end_matches(" (deleted)").into(),
            release: release_of(node, &process.join("exe")),
            settings,
            flags,
        }
    }

    fn name(&self) -> &str {
        self.settings.get("name").map_or("default", String::as_str)
    }

    /// What stands against taking it from `present` to `target`.
    fn findings(&self, present: Release, target: Release) -> Vec<Finding> {
        let (name, mut findings) = (self.name(), Vec::new());
        if target < present || target.minor > present.minor + 1 {
            let evidence = format!("The member {name} would go from {present} to {target}");
            let advice =
                "Set kube_etcd_version to a later release, of the same or the next minor version";
            findings.push(
                Finding::new(FindingId::EtcdStepRefused, evidence, advice)
                    .so("etcd would refuse its data"),
            );
        } else if let Some(least) = releases::etcd_before_leaving(present.minor)
            && target.minor > present.minor
            && present < least
        {
            let evidence = format!(
                "The member {name} runs {present}, and etcd's makers ask for {least} before 3.{}",
                target.minor
            );
            let finding = Finding::new(
                FindingId::EtcdPatchNeeded,
                evidence,
                format!("Upgrade to {least} or later first"),
            );
            findings.push(finding.so("Members that were removed long ago can come back"));
        }
        // A variable that etcd no longer knows is only logged.
        let removed =
            self.flags.iter().filter(|flag| releases::REMOVED_ETCD_FLAGS.lists(flag, target.minor));
        if let Some(flags) = rules::some_of(removed) {
            let evidence = format!("The member {name} has flags that {target} lacks: {flags}");
            findings.push(
                Finding::new(FindingId::FlagRemoved, evidence, "Take them out of its unit")
                    .so("It would not start"),
            );
        }
        findings
    }
}

fn release_of(node: &Node, etcd: &Path) -> Option<Release> {
    let said = program::command(node, etcd).arg("--version").stdout().ok()?;
    said.split_whitespace().find_map(Release::parse)
}

impl EtcdService {
    fn target(&self) -> Result<Release> {
        let version = &self.version;
        Release::parse(version).ok_or_else(|| {
            Failure::new(format!("{version:?} is no release of etcd, such as 3.5.33"))
        })
    }
}

impl Module for EtcdService {
    const ISOLATED: bool = true;
    type Step = (String, PathBuf);

    fn plan(&self, node: &Node) -> Result<Plan<Self::Step>> {
        let (target, mut report) = (self.target()?, Report::new());
        let mut services = host_etcd::processes().map(|process| Service::observe(node, &process));
        let Some(service) = services.find(|it| self.members.iter().any(|name| name == it.name()))
        else {
            return Ok(Plan::unchanged(
                report.with("member", None::<&str>).with("changes", Vec::<&str>::new()),
            ));
        };
        let (name, place) = (service.name(), service.program.display());
        report.set("member", name);
        if service.release == Some(target) {
            return Ok(Plan::unchanged(report.with("changes", Vec::<&str>::new())));
        }
        let (Some(unit), Some(present)) = (&service.unit, service.release) else {
            return Err(Failure::new(format!(
                "{place} is no systemd service of its own, or names no version"
            )));
        };
        let mut findings = service.findings(present, target);
        if let Some(package) = packages::owner(node, &service.program)? {
            let evidence = format!("{place} belongs to the package {}", package.name);
            let finding = Finding::new(
                FindingId::EtcdStepRefused,
                evidence,
                "Upgrade that package, as patch-nodes.yml does",
            );
            findings.push(finding.so("Its next update would put an older etcd on newer data"));
        }
        rules::enforce(&findings, &self.waive, &mut report)?;
        let report = report
            .with("changes", vec![format!("etcd: {present} -> {target}, and restart {unit}")]);
        Ok(Plan::new(vec![(unit.clone(), service.program.clone())], report))
    }

    fn apply(&self, (unit, etcd): Self::Step, node: &Node, report: &mut Report) -> Result<()> {
        let (_lock, target) = (lock::exclusive()?, self.target()?);
        if release_of(node, &self.src.join("etcd")) != Some(target) {
            return Err(Failure::new(format!(
                "{} holds no etcd {target} that runs here",
                self.src.display()
            )));
        }
        let place =
            |name: &str| if name == "etcd" { etcd.clone() } else { etcd.with_file_name(name) };
        let mut copies = Vec::from(PROGRAMS.map(|name| (self.src.join(name), place(name))));
        copies.retain(|(from, _)| from.exists());
        let transaction =
            Transaction::begin(node, "etcd's program", copies.iter().map(|(_, to)| to), &[&unit])?;
        let await_etcd =
            || service::await_steady(node, &unit, STEADY_SECONDS, self.wait, || Ok(Vec::new()));
        let change = || {
            copies.iter().try_for_each(|(from, to)| program::copy(node, from, to))?;
            service::restart(node, &unit).and_then(|()| await_etcd())
        };
        report.set("saved", transaction.conclude(node, change(), await_etcd)?);
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::rules::fixtures::verdicts;

    #[test]
    fn etcd_goes_one_minor_version_at_a_time() {
        for (present, target, flag, expected) in [
            ("3.4.16", "3.5.16", "enable-v2", ""),
            ("3.5.16", "3.5.33", "name", ""),
            ("3.5.32", "3.6.14", "name", ""),
            ("3.5.16", "3.6.14", "name", "Waived etcd-patch-needed"),
            ("3.5.33", "3.6.14", "enable-v2", "Blocker flag-removed"),
            ("3.4.16", "3.6.14", "name", "Blocker etcd-step-refused"),
            ("3.5.16", "3.5.15", "name", "Blocker etcd-step-refused"),
        ] {
            let service = Service {
                unit: None,
                program: PathBuf::new(),
                release: None,
                settings: BTreeMap::new(),
                flags: vec![flag.into()],
            };
            let [present, target] = [present, target].map(|text| Release::parse(text).unwrap());
            assert_eq!(
                verdicts(&service.findings(present, target)),
                expected,
                "{present} {target}"
            );
        }
    }
}
