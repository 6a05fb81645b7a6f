use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use serde::Deserialize;

use super::settings::{Account, Groups, Settings, Shadow};
use super::ssh_key::KeyPair;
use super::{ACCOUNTS, Tool, check_account, home};
use crate::sys::{accounts, create_parents};
use crate::system::{Presence, switches};
use crate::{Failure, Module, Node, Plan, Report, Result};

/// Add, change or remove a user.
///
/// ```yaml
/// - user:
///     name: deploy
///     groups: [sudo]
///     append: true
///     shell: /bin/bash
/// ```
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct User {
    /// The login name.
    #[serde(alias = "user")]
    name: String,
    /// Whether the user should exist.
    #[serde(default)]
    state: Presence,
    #[serde(rename = "*settings")]
    settings: Settings,
    #[serde(rename = "*key")]
    key: KeyPair,
    /// Remove the home folder and the mail along with the user.
    #[serde(default)]
    remove: bool,
    /// Remove a user who is logged in. With `generate_ssh_key`, replace an existing key.
    #[serde(default)]
    force: bool,
    /// Must be false: libuser's programs are not supported.
    #[serde(default)]
    local: bool,
    /// For macOS. On Linux it gives a warning and has no effect, like the next four.
    hidden: Option<bool>,
    /// For the BSDs.
    login_class: Option<String>,
    /// For Solaris.
    profile: Option<String>,
    /// For Solaris.
    authorization: Option<String>,
    /// For Solaris.
    role: Option<String>,
}

#[derive(Debug, PartialEq)]
pub enum Step {
    Run(Tool),
    /// Through standard input, since other users can read a command line.
    SetPassword(String),
    CreateHome,
    GenerateKey,
}

impl Module for User {
    const ISOLATED: bool = true;

    type Step = Step;

    fn edited_files(&self, _node: &Node) -> Vec<PathBuf> {
        vec![ACCOUNTS.into()]
    }

    fn plan(&self, node: &Node) -> Result<Plan<Step>> {
        check_account(&self.name, self.local)?;
        let mut report = Report::new().with("name", &self.name).with("state", self.state.name());
        let existing = accounts::user(&self.name);
        if !self.state.is_present() {
            let removal = Tool::new("userdel").switch("-f", self.force).switch("-r", self.remove);
            if existing.is_some() {
                report = report.with("force", self.force).with("remove", self.remove);
            }
            return Ok(Plan::new(Vec::from_iter(existing.map(|_| Step::Run(removal))), report));
        }
        self.warn_of_other_systems(&mut report);
        let settings = &self.settings;
        settings.describe(existing.is_some(), &mut report)?;
        let Some(entry) = existing else {
            // An earlier task that was only checked may be the one to make these groups.
            let groups = if node.job().check_mode {
                Groups::default()
            } else {
                settings.resolve_groups()?
            };
            let mut steps = settings.create(&groups, accounts::group(&self.name).is_some());
            if self.key.is_wanted() {
                steps.push(Step::GenerateKey);
            }
            return Ok(Plan::new(steps, report));
        };
        let home = settings.home.as_deref().unwrap_or(Path::new(&entry.home)).to_owned();
        let is_moved_there = settings.move_home && Path::new(&entry.home).exists();
        let memberships = if settings.groups.is_some() {
            memberships(node, &self.name)?
        } else {
            BTreeSet::new()
        };
        let account = Account { shadow: Shadow::read(node, &entry), memberships, entry };
        let mut steps = settings.change(&account, &settings.resolve_groups()?);
        if settings.create_home && !home.exists() && !is_moved_there {
            steps.push(Step::CreateHome);
        }
        if self.key.is_due(&home, self.force) {
            steps.push(Step::GenerateKey);
        }
        Ok(Plan::new(steps, report))
    }

    fn apply(&self, step: Step, node: &Node, report: &mut Report) -> Result<()> {
        let entry = || {
            accounts::user(&self.name)
                .ok_or_else(|| Failure::because("failed to look up user name", &self.name))
        };
        match step {
            Step::Run(tool) => {
                if tool.program == "useradd" && self.settings.create_home {
                    self.settings.home.iter().try_for_each(|folder| create_parents(folder))?;
                }
                tool.run(node, &self.name, report)
            }
            // A recent chpasswd refuses marks such as `!!`. They are no secret.
            Step::SetPassword(mark)
                if !mark.is_empty() && mark.trim_matches(['*', '!']).is_empty() =>
            {
                Tool::new("usermod").option("-p", Some(mark)).run(node, &self.name, report)
            }
            Step::SetPassword(hash) => {
                let output = node
                    .program("chpasswd")?
                    .arg("-e")
                    .input(format!("{}:{hash}\n", self.name))
                    .output()?;
                if output.succeeded() {
                    return Ok(());
                }
                let complaint = if hash.len() > 3 {
                    output.stderr.replace(&hash, "********")
                } else {
                    output.stderr
                };
                Err(Failure::new(complaint).with("name", &self.name).with("rc", output.rc))
            }
            Step::CreateHome => home::create(&entry()?, self.settings.skeleton.as_deref()),
            Step::GenerateKey => {
                let entry = entry()?;
                // A new user's home may have been there before, key and all.
                if self.key.is_due(Path::new(&entry.home), self.force) {
                    self.key.generate(node, &entry)
                } else {
                    Ok(())
                }
            }
        }
    }

    fn finish(&self, node: &Node, report: &mut Report) -> Result<()> {
        let Some(entry) = accounts::user(&self.name).filter(|_| self.state.is_present()) else {
            return Ok(());
        };
        self.key.describe(node, Path::new(&entry.home), report);
        report.set("uid", entry.uid);
        report.set("group", entry.gid);
        report.set("comment", entry.comment);
        report.set("home", entry.home);
        report.set("shell", entry.shell);
        Ok(())
    }
}

impl User {
    fn warn_of_other_systems(&self, report: &mut Report) {
        let given = switches(&[
            (self.hidden.is_some(), "hidden"),
            (self.login_class.is_some(), "login_class"),
            (self.profile.is_some(), "profile"),
            (self.authorization.is_some(), "authorization"),
            (self.role.is_some(), "role"),
        ]);
        given.iter().for_each(|name| report.warn(format!("{name} has no effect on Linux")));
    }
}

/// The groups that list this user as a member.
fn memberships(node: &Node, name: &str) -> Result<BTreeSet<String>> {
    let table = node.program("getent")?.arg("group").run()?.stdout;
    let groups = table.lines().filter_map(accounts::Group::parse);
    Ok(groups
        .filter(|group| group.members.iter().any(|member| member == name))
        .map(|group| group.name)
        .collect())
}
