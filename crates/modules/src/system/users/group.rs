use std::path::PathBuf;

use serde::Deserialize;

use super::{ACCOUNTS, Tool, check_account};
use crate::sys::accounts;
use crate::system::Presence;
use crate::{Failure, Module, Node, Plan, Report, Result};

/// Add, renumber or remove a group.
///
/// ```yaml
/// - group:
///     name: etcd
///     system: true
/// ```
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Group {
    /// The group.
    name: String,
    /// Whether it should exist.
    #[serde(default)]
    state: Presence,
    /// Its number.
    gid: Option<u32>,
    /// Allow `gid` to be another group's too.
    #[serde(default)]
    non_unique: bool,
    /// Give a new group a number from the system's range.
    #[serde(default)]
    system: bool,
    /// The lowest number for a new group.
    gid_min: Option<u32>,
    /// The highest number for a new group.
    gid_max: Option<u32>,
    /// Remove the group even if it is a user's primary one.
    #[serde(default)]
    force: bool,
    /// Must be false: libuser's programs are not supported.
    #[serde(default)]
    local: bool,
}

impl Module for Group {
    const ISOLATED: bool = true;

    type Step = Tool;

    fn edited_files(&self, _node: &Node) -> Vec<PathBuf> {
        vec![ACCOUNTS.into()]
    }

    fn plan(&self, _node: &Node) -> Result<Plan<Tool>> {
        check_account(&self.name, self.local)?;
        if self.non_unique && self.gid.is_none() {
            return Err(Failure::new(
                "non_unique is True but all of the following are missing: gid",
            ));
        }
        let numbered =
            |program| Tool::new(program).option("-g", self.gid).switch("-o", self.non_unique);
        let step = match (accounts::group(&self.name), self.state) {
            (None, Presence::Absent) => None,
            (Some(_), Presence::Absent) => Some(Tool::new("groupdel").switch("-f", self.force)),
            (None, Presence::Present) => {
                let add = numbered("groupadd").switch("-r", self.system);
                Some(
                    add.login_setting("GID_MIN", self.gid_min)
                        .login_setting("GID_MAX", self.gid_max),
                )
            }
            (Some(group), Presence::Present) => {
                self.gid.filter(|&gid| gid != group.gid).map(|_| numbered("groupmod"))
            }
        };
        Ok(Plan::new(
            Vec::from_iter(step),
            Report::new().with("name", &self.name).with("state", self.state.name()),
        ))
    }

    fn apply(&self, step: Tool, node: &Node, report: &mut Report) -> Result<()> {
        step.run(node, &self.name, report)
    }

    fn finish(&self, _node: &Node, report: &mut Report) -> Result<()> {
        if let Some(group) = accounts::group(&self.name) {
            report.set("gid", group.gid);
            report.set("system", self.system);
        }
        Ok(())
    }
}
