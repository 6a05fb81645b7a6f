use std::io::Write;
use std::path::{Path, PathBuf};

use serde::Deserialize;

use super::crontab::Crontab;
use super::{Presence, single_line};
use crate::sys::path::folder_of;
use crate::sys::{accounts, sync_folder};
use crate::{
    Attributes, Edit, Failure, Module, Node, NodePath, Plan, Program, Report, Result, choice_name,
    mutually_exclusive,
};

/// Only the name of a lock: where `crontab` keeps its files differs between systems.
const CRONTABS: &str = "/var/spool/cron";

/// Keep a job or a variable in a crontab.
///
/// ```yaml
/// - cron:
///     name: etcd backup
///     minute: 15
///     hour: 3
///     job: /usr/local/bin/back-up
/// ```
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Cron {
    /// What the job is known by, in a comment above it; or the variable's name.
    name: String,
    /// The command, or the variable's value.
    #[serde(alias = "value")]
    job: Option<String>,
    /// Whether it should be in the crontab.
    #[serde(default)]
    state: Presence,
    /// Whose crontab; by default the task's user's. With `cron_file`, who runs the job.
    user: Option<String>,
    /// A file of its own, in `/etc/cron.d` unless the path is absolute. It goes with its last job.
    cron_file: Option<NodePath>,
    /// The minute; `*` by default, like the next four.
    minute: Option<String>,
    /// The hour.
    hour: Option<String>,
    /// The day of the month.
    #[serde(alias = "dom")]
    day: Option<String>,
    /// The month.
    month: Option<String>,
    /// The day of the week.
    #[serde(alias = "dow")]
    weekday: Option<String>,
    /// A named time, in place of those five.
    special_time: Option<Special>,
    /// Keep the job, commented out.
    #[serde(default)]
    disabled: bool,
    /// Manage a variable rather than a job.
    #[serde(default)]
    env: bool,
    /// The variable that a new one follows.
    insertafter: Option<String>,
    /// The variable that a new one precedes.
    insertbefore: Option<String>,
    /// Keep a copy of the crontab before changing it, and return its path as `backup_file`.
    #[serde(default)]
    backup: bool,
}

#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Special {
    Reboot,
    Yearly,
    Annually,
    Monthly,
    Weekly,
    Daily,
    Hourly,
}

pub enum Step {
    BackUp(String),
    Store(Edit),
    Install(String),
}

impl Module for Cron {
    type Step = Step;

    fn edited_files(&self, _node: &Node) -> Vec<PathBuf> {
        let file = self.file(&mut Report::new()).ok().flatten();
        vec![file.unwrap_or(CRONTABS.into())]
    }

    fn plan(&self, node: &Node) -> Result<Plan<Step>> {
        let mut report = Report::new();
        let file = self.file(&mut report)?.map(Edit::open).transpose()?;
        let text = match &file {
            Some(file) => file.text().to_owned(),
            None => self.installed(node)?,
        };
        let before = Crontab::parse(&text);
        let after = self.edited(before.clone())?;
        report.set("jobs", after.job_names());
        report.set("envs", after.variable_names());
        // cron skips a last line that has no end.
        if after == before && (text.is_empty() || text.ends_with('\n')) {
            return Ok(Plan::unchanged(report));
        }
        let step = match file {
            Some(file)
                if !self.state.is_present() && !self.env && after.text().trim().is_empty() =>
            {
                report.set("state", "absent");
                file.removed().planned(&mut report).map(Step::Store)
            }
            Some(file) => file.to(after.text()).planned(&mut report).map(Step::Store),
            None => {
                let header = self
                    .user
                    .as_ref()
                    .map_or("crontab".to_owned(), |user| format!("crontab for user \"{user}\""));
                report.diff(&header, before.text(), after.text());
                Some(Step::Install(after.text()))
            }
        };
        let mut steps = Vec::new();
        if self.backup {
            steps.push(Step::BackUp(before.text()));
        }
        steps.extend(step);
        Ok(Plan::new(steps, report))
    }

    fn apply(&self, step: Step, node: &Node, report: &mut Report) -> Result<()> {
        match step {
            Step::BackUp(text) => {
                let keep = || {
                    let (mut file, path) =
                        tempfile::Builder::new().prefix("crontab").tempfile()?.keep()?;
                    file.write_all(text.as_bytes())?;
                    file.sync_all()?;
                    sync_folder(folder_of(&path)).map(|()| path)
                };
                report.set(
                    "backup_file",
                    keep()
                        .map_err(|error| Failure::because("cannot back up the crontab", error))?,
                );
                Ok(())
            }
            // cron refuses a file that others may write, whatever the umask allows.
            Step::Store(edit) if edit.before.is_none() => {
                edit.apply_with(node, &Attributes::with_mode(0o644))
            }
            Step::Store(edit) => edit.apply(node),
            Step::Install(text) => match self.crontab(node)?.arg("-").input(text).output()? {
                output if output.succeeded() => Ok(()),
                output => Err(Failure::new(output.stderr)),
            },
        }
    }
}

impl Cron {
    fn cron_file(&self) -> Option<&NodePath> {
        self.cron_file.as_ref().filter(|named| !named.as_str().is_empty())
    }

    fn file(&self, report: &mut Report) -> Result<Option<PathBuf>> {
        let Some(named) = self.cron_file() else { return Ok(None) };
        if named.as_str() == "/etc/crontab" {
            return Err(Failure::new(
                "Will not manage /etc/crontab via cron_file, see documentation.",
            ));
        }
        let name = named.file_name().unwrap_or_default().to_string_lossy();
        if !name.chars().all(|letter| letter.is_ascii_alphanumeric() || "_-".contains(letter)) {
            report.warn(format!(
                "cron may skip \"{name}\": it reads only names made of letters, digits, _ and -"
            ));
        }
        report.set("cron_file", named);
        Ok(Some(Path::new("/etc/cron.d").join(named)))
    }

    fn crontab<'a>(&self, node: &'a Node) -> Result<Program<'a>> {
        let is_other = |user: &&String| {
            !user.is_empty() && accounts::current_user().is_none_or(|own| own.name != **user)
        };
        Ok(node
            .program("crontab")?
            .args(self.user.iter().filter(is_other).flat_map(|user| ["-u", user])))
    }

    fn installed(&self, node: &Node) -> Result<String> {
        let output = self.crontab(node)?.arg("-l").output()?;
        // Status 1 is also for a crontab that may not be read, which must not be replaced.
        let is_absent = ["no crontab", "unknown", "No such file"]
            .iter()
            .any(|words| output.rc == 1 && output.complaint().contains(words));
        if !output.succeeded() && !is_absent {
            return Err(Failure::because("Unable to read crontab", output.complaint()));
        }
        if output.stdout.contains(char::REPLACEMENT_CHARACTER) {
            return Err(Failure::new("the crontab is not UTF-8, so editing it would damage it"));
        }
        Ok(output.stdout)
    }

    fn edited(&self, mut crontab: Crontab) -> Result<Crontab> {
        mutually_exclusive(&[
            ("insertafter", self.insertafter.is_some()),
            ("insertbefore", self.insertbefore.is_some()),
        ])?;
        let beside = self
            .insertafter
            .as_deref()
            .map(|name| (name, 1))
            .or(self.insertbefore.as_deref().map(|name| (name, 0)));
        let times = [&self.minute, &self.hour, &self.day, &self.month, &self.weekday]
            .map(|time| time.as_deref().unwrap_or("*"));
        let is_wanted = self.state.is_present();
        let refusals = super::switches(&[
            (
                self.special_time.is_some() && times != ["*"; 5],
                "You must specify time and date fields or special time.",
            ),
            (
                is_wanted && self.cron_file().is_some() && self.user.is_none(),
                "To use cron_file=... parameter you must specify user=... as well",
            ),
            (
                is_wanted && self.job.is_none(),
                "You must specify 'job' to install a new cron job or variable",
            ),
            (
                is_wanted && beside.is_some() && !self.env,
                "Insertafter and insertbefore parameters are valid only with env=yes",
            ),
            (self.env && self.name.contains([' ', '=']), "Invalid name for environment variable"),
        ]);
        refusals.first().map_or(Ok(()), |refusal| Err(Failure::new(*refusal)))?;
        single_line("name", &self.name)?;
        let job =
            self.job.as_deref().filter(|_| is_wanted).map(|job| job.trim_matches(['\r', '\n']));
        single_line("job", job.unwrap_or_default())?;
        if self.env {
            crontab.set_variable(&self.name, job, beside)?;
            return Ok(crontab);
        }
        let schedule = self
            .special_time
            .map_or(times.join(" "), |special| format!("@{}", choice_name(special)));
        single_line("the schedule", &schedule)?;
        let runner = match &self.user {
            Some(user) if self.cron_file().is_some() => format!("{user} "),
            _ => String::new(),
        };
        let line = job
            .map(|job| format!("{}{schedule} {runner}{job}", if self.disabled { "#" } else { "" }));
        crontab.set_job(&self.name, line.as_deref());
        Ok(crontab)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::parameters;
    use crate::value::Map;

    #[test]
    fn only_a_file_of_its_own_names_who_runs_the_job() {
        for (file, expected) in [("site", "* * * * * ann run"), ("", "* * * * * run")] {
            let args = Map::new().with("name", "x").with("job", "run").with("user", "ann");
            let cron: Cron = parameters("cron", &args.with("cron_file", file)).unwrap();
            let text = cron.edited(Crontab::parse("")).unwrap().text();
            assert_eq!(text, format!("#Ansible: x\n{expected}\n"));
        }
    }
}
