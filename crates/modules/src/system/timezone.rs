use std::fs;
use std::path::Path;

use serde::Deserialize;

use super::{not_an_option, service};
use crate::facts::field;
use crate::value::Map;
use crate::{Edit, Failure, Module, Node, Plan, Report, Result};

const ZONES: &str = "/usr/share/zoneinfo";
const LOCALTIME: &str = "/etc/localtime";

/// Set the time zone, and whether the hardware clock keeps local time.
///
/// ```yaml
/// - community.general.timezone:
///     name: Europe/Berlin
/// ```
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Timezone {
    /// The zone.
    name: Option<String>,
    /// What the hardware clock keeps.
    #[serde(alias = "rtc")]
    hwclock: Option<Clock>,
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
enum Clock {
    #[serde(rename = "local")]
    Local,
    #[serde(rename = "UTC")]
    Utc,
}

impl Clock {
    fn name(self) -> &'static str {
        if self == Self::Local { "local" } else { "UTC" }
    }
}

pub enum Step {
    Run(&'static str, [String; 2]),
    /// Sets the zone where there is no systemd to ask.
    Link(String),
}

impl Module for Timezone {
    const ISOLATED: bool = true;

    type Step = Step;

    fn plan(&self, node: &Node) -> Result<Plan<Step>> {
        if self.name.is_none() && self.hwclock.is_none() {
            return Err(Failure::new("one of the following is required: hwclock, name"));
        }
        let mut status = None;
        if service::is_systemd_running()
            && let Ok(output) = node.program("timedatectl").and_then(|program| program.run())
        {
            status = Some(output.stdout);
        }
        let (mut steps, mut before, mut after) = (Vec::new(), Map::new(), Map::new());
        if let Some(name) = &self.name {
            not_an_option("name", name)?;
            if name.contains("..") || !Path::new(&format!("{ZONES}/{name}")).is_file() {
                return Err(Failure::new(format!(
                    "Error message:\ngiven timezone \"{name}\" is not available"
                )));
            }
            let zone = match &status {
                Some(status) => field(status, "Time zone", ':')
                    .and_then(|zone| zone.split(' ').next())
                    .map(str::to_owned),
                None => linked_zone(name),
            };
            let step = if status.is_some() {
                Step::Run("timedatectl", ["set-timezone".into(), name.clone()])
            } else {
                Step::Link(name.clone())
            };
            if zone.as_ref() != Some(name) {
                steps.push(step);
            }
            before.insert("name", zone.as_deref().unwrap_or("n/a"));
            after.insert("name", name);
        }
        if let Some(wanted) = self.hwclock {
            let is_local = fs::read_to_string("/etc/adjtime")
                .unwrap_or_default()
                .lines()
                .any(|line| line == "LOCAL");
            let clock = if is_local { Clock::Local } else { Clock::Utc };
            let (program, arguments) = match (status.is_some(), wanted) {
                (true, Clock::Local) => ("timedatectl", ["set-local-rtc", "yes"]),
                (true, Clock::Utc) => ("timedatectl", ["set-local-rtc", "no"]),
                (false, Clock::Local) => ("hwclock", ["--systohc", "--localtime"]),
                (false, Clock::Utc) => ("hwclock", ["--systohc", "--utc"]),
            };
            if clock != wanted {
                steps.push(Step::Run(program, arguments.map(str::to_owned)));
            }
            before.insert("hwclock", clock.name());
            after.insert("hwclock", wanted.name());
        }
        // Ansible returns this whether or not diffs were asked for, and playbooks read it.
        Ok(Plan::new(
            steps,
            Report::new().with("diff", Map::new().with("before", before).with("after", after)),
        ))
    }

    fn apply(&self, step: Step, node: &Node, report: &mut Report) -> Result<()> {
        match step {
            Step::Run(program, arguments) => {
                let program = node.program(program)?.args(arguments);
                report.set("msg", format!("executed `{}`", program.command_line()));
                program.run().map(drop)
            }
            Step::Link(name) => {
                let link =
                    |path: &Path| std::os::unix::fs::symlink(Path::new(ZONES).join(&name), path);
                let staged = tempfile::Builder::new().prefix(".muster-").make_in("/etc", link);
                staged
                    .and_then(|staged| Ok(staged.persist(LOCALTIME)?))
                    .map_err(|error| Failure::at("replace", LOCALTIME, error))?;
                let record = Edit::open("/etc/timezone")?;
                if record.before.is_some() {
                    record.to(format!("{name}\n")).apply(node)
                } else {
                    Ok(())
                }
            }
        }
    }
}

/// The zone that `/etc/localtime` links to, or `wanted` if it is a copy of that zone.
fn linked_zone(wanted: &str) -> Option<String> {
    match fs::read_link(LOCALTIME) {
        Ok(target) => Some(target.to_string_lossy().split_once("zoneinfo/")?.1.to_owned()),
        Err(_) => {
            let is_copy =
                fs::read(LOCALTIME).ok()? == fs::read(Path::new(ZONES).join(wanted)).ok()?;
            if is_copy { Some(wanted.to_owned()) } else { None }
        }
    }
}
