//! A user's settings, and the commands that bring an account to them.

use std::collections::BTreeSet;

use serde::Deserialize;

use super::Tool;
use super::user::Step;
use crate::sys::accounts;
use crate::{Failure, Node, NodePath, Report, Result, yes};

#[derive(Deserialize)]
pub struct Settings {
    /// The user's number.
    uid: Option<u32>,
    /// Allow `uid` to be another user's too.
    #[serde(default)]
    non_unique: bool,
    /// Give a new user a number from the system's range.
    #[serde(default)]
    system: bool,
    /// The lowest number for a new user.
    uid_min: Option<u32>,
    /// The highest number for a new user.
    uid_max: Option<u32>,
    /// The primary group, by name or number.
    group: Option<String>,
    /// The other groups. The user leaves any that are not listed, unless `append` is set.
    pub groups: Option<Vec<String>>,
    /// Add to the user's groups and remove none.
    #[serde(default)]
    append: bool,
    /// The full name or description.
    comment: Option<String>,
    /// The login shell.
    shell: Option<NodePath>,
    /// The home folder.
    pub home: Option<NodePath>,
    /// Make the home folder if it is missing; true by default.
    #[serde(default = "yes", alias = "createhome")]
    pub create_home: bool,
    /// When `home` changes, move the old folder there.
    #[serde(default)]
    pub move_home: bool,
    /// The folder that a new home is copied from.
    pub skeleton: Option<String>,
    /// The umask with which a new user's home is made.
    umask: Option<String>,
    /// The SELinux user of a new user.
    seuser: Option<String>,
    /// The password's hash, as `password_hash` makes it. It is never put on a command line.
    password: Option<String>,
    /// Whether `password` also applies to a user who exists.
    #[serde(default)]
    update_password: Update,
    /// Whether logging in with the password is barred. Keys still work.
    password_lock: Option<bool>,
    /// The most days between changes of password.
    password_expire_max: Option<i64>,
    /// The fewest days between changes of password.
    password_expire_min: Option<i64>,
    /// The days of warning before the password expires.
    password_expire_warn: Option<i64>,
    /// The days after the password expires until the account is disabled.
    password_expire_account_disable: Option<i64>,
    /// When the account expires, in seconds since 1970; negative for never.
    expires: Option<f64>,
}

#[derive(Clone, Copy, Default, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Update {
    #[default]
    Always,
    OnCreate,
}

pub struct Account {
    pub entry: accounts::User,
    pub shadow: Shadow,
    pub memberships: BTreeSet<String>,
}

/// The requested groups, looked up.
#[derive(Default)]
pub struct Groups {
    primary: Option<u32>,
    others: Option<BTreeSet<String>>,
}

/// The fields of a line of `/etc/shadow`; none where it cannot be read.
pub struct Shadow(Vec<String>);

/// The places of the numbers in that line. An empty one reads as -1.
const MINIMUM: usize = 3;
const MAXIMUM: usize = 4;
const WARNING: usize = 5;
const INACTIVE: usize = 6;
const EXPIRY: usize = 7;

impl Shadow {
    pub fn read(node: &Node, user: &accounts::User) -> Self {
        let table =
            String::from_utf8_lossy(&std::fs::read("/etc/shadow").unwrap_or_default()).into_owned();
        let local = table
            .lines()
            .find(|line| line.split(':').next() == Some(&user.name))
            .map(str::to_owned);
        let remote =
            || Some(node.program("getent").ok()?.args(["shadow", &user.name]).run().ok()?.stdout);
        Self::parse(&local.or_else(remote).unwrap_or_default())
    }

    fn parse(line: &str) -> Self {
        Self(line.trim_end().split(':').map(str::to_owned).collect())
    }

    fn number(&self, place: usize) -> i64 {
        self.0.get(place).and_then(|field| field.parse().ok()).unwrap_or(-1)
    }
}

impl Settings {
    /// Checks the settings, and reports those that Ansible's result repeats.
    pub fn describe(&self, exists: bool, report: &mut Report) -> Result<()> {
        if let Some(hash) = &self.password {
            if hash.contains([':', '\n', '\r']) {
                return Err(Failure::new(
                    "password must be a hash, which has no colon or line break",
                ));
            }
            if hash.matches('$').count() < 2 && !hash.trim_matches(['*', '!']).is_empty() {
                report.warn("The input password appears not to have been hashed, so nobody can log in with it.");
            }
            report.set("password", "NOT_LOGGING_PASSWORD");
        }
        self.groups.iter().for_each(|groups| report.set("groups", groups.join(",")));
        let echoed = match exists {
            true => [("append", self.append), ("move_home", self.move_home)],
            false => [("system", self.system), ("create_home", self.create_home)],
        };
        echoed.into_iter().for_each(|(name, flag)| report.set(name, flag));
        Ok(())
    }

    pub fn resolve_groups(&self) -> Result<Groups> {
        let find = |name: &str| {
            let group =
                name.parse().ok().and_then(accounts::group_by_id).or_else(|| accounts::group(name));
            group.ok_or_else(|| Failure::new(format!("Group {name} does not exist")))
        };
        let others = self.groups.as_ref().map(|listed| {
            let names = listed
                .iter()
                .flat_map(|item| item.split(','))
                .map(str::trim)
                .filter(|name| !name.is_empty());
            names.map(|name| Ok(find(name)?.name)).collect::<Result<_>>()
        });
        let primary = self.group.as_deref().map(find).transpose()?;
        Ok(Groups { primary: primary.map(|group| group.gid), others: others.transpose()? })
    }

    /// Days since 1970, or -1 for never.
    fn expiry(&self) -> Option<i64> {
        self.expires.map(|seconds| if seconds < 0.0 { -1 } else { (seconds / 86_400.0) as i64 })
    }

    fn stored_password(&self) -> Option<String> {
        let lock = if self.password_lock == Some(true) { "!" } else { "" };
        self.password.as_ref().map(|hash| format!("{lock}{hash}"))
    }

    fn ageing(&self, shadow: Option<&Shadow>) -> Option<Step> {
        let differing = |wanted: Option<i64>, place| {
            wanted.filter(|&days| shadow.is_none_or(|shadow| shadow.number(place) != days))
        };
        let chage = Tool::new("chage")
            .option("-m", differing(self.password_expire_min, MINIMUM))
            .option("-M", differing(self.password_expire_max, MAXIMUM))
            .option("-W", differing(self.password_expire_warn, WARNING))
            .option("-I", differing(self.password_expire_account_disable, INACTIVE))
            .option("-E", differing(self.expiry(), EXPIRY));
        chage.if_needed().map(Step::Run)
    }

    pub fn create(&self, groups: &Groups, is_name_a_group: bool) -> Vec<Step> {
        let useradd = Tool::new("useradd")
            .option("-u", self.uid)
            .switch("-o", self.non_unique && self.uid.is_some())
            .switch("-r", self.system)
            .login_setting("UID_MIN", self.uid_min)
            .login_setting("UID_MAX", self.uid_max)
            .option("-g", groups.primary)
            .switch("-N", groups.primary.is_none() && is_name_a_group)
            .option("-G", groups.others.as_ref().filter(|others| !others.is_empty()).map(listed))
            .option("-c", self.comment.as_ref())
            .option("-s", self.shell.as_ref())
            .option("-Z", self.seuser.as_ref())
            .option("-d", self.home.as_ref())
            .switch(if self.create_home { "-m" } else { "-M" }, true)
            .option("-k", self.skeleton.as_ref().filter(|_| self.create_home))
            .login_setting("UMASK", self.umask.as_ref().filter(|_| self.create_home));
        let later = [self.stored_password().map(Step::SetPassword), self.ageing(None)];
        std::iter::once(Step::Run(useradd)).chain(later.into_iter().flatten()).collect()
    }

    pub fn change(&self, account: &Account, groups: &Groups) -> Vec<Step> {
        let Account { entry, shadow, memberships } = account;
        let hash = shadow.0.get(1).filter(|_| entry.password.len() <= 1).unwrap_or(&entry.password);
        let is_new_password = self.update_password == Update::Always
            && self.password.as_ref().is_some_and(|wanted| {
                wanted.trim_start_matches('!') != hash.trim_start_matches('!')
            });
        let lock = self
            .password_lock
            .filter(|&locked| locked != hash.starts_with('!') && !is_new_password);
        let uid = self.uid.filter(|&uid| uid != entry.uid);
        let home = self.home.as_ref().filter(|home| home.as_str() != entry.home);
        let others = groups.others.as_ref();
        let others = others.filter(|others| {
            if self.append { !others.is_subset(memberships) } else { *others != memberships }
        });
        let usermod = Tool::new("usermod")
            .option("-u", uid)
            .switch("-o", self.non_unique && uid.is_some())
            .option("-g", groups.primary.filter(|&gid| gid != entry.gid))
            .switch("-a", self.append && others.is_some())
            .option("-G", others.map(listed))
            .option("-c", self.comment.as_ref().filter(|comment| **comment != entry.comment))
            .option("-s", self.shell.as_ref().filter(|shell| shell.as_str() != entry.shell))
            .option("-d", home)
            .switch("-m", self.move_home && home.is_some())
            .switch("-L", lock == Some(true))
            .switch("-U", lock == Some(false));
        let password = self.stored_password().filter(|_| is_new_password).map(Step::SetPassword);
        [usermod.if_needed().map(Step::Run), password, self.ageing(Some(shadow))]
            .into_iter()
            .flatten()
            .collect()
    }
}

fn listed(names: &BTreeSet<String>) -> String {
    names.iter().map(String::as_str).collect::<Vec<_>>().join(",")
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::parameters;

    fn commands(arguments: &str) -> String {
        let settings: Settings =
            parameters("user", &serde_json::from_str(arguments).unwrap()).unwrap();
        let account = Account {
            entry: accounts::User::parse("ann:x:1000:1000:Ann:/home/ann:/bin/sh").unwrap(),
            shadow: Shadow::parse("ann:!$6$a$b:19000:0:99999:7::20000:"),
            memberships: ["adm".to_owned(), "sudo".to_owned()].into(),
        };
        let groups =
            Groups { primary: None, others: settings.groups.clone().map(BTreeSet::from_iter) };
        let steps = settings.change(&account, &groups).into_iter().map(|step| match step {
            Step::Run(tool) => format!("{} {}", tool.program, tool.options.join(" ")),
            other => format!("{other:?}"),
        });
        steps.collect::<Vec<_>>().join("; ")
    }

    #[test]
    fn only_what_differs_is_changed() {
        for (arguments, expected) in [
            (r#"{"uid": 1000, "comment": "Ann", "shell": "/bin/sh", "expires": 1728000050}"#, ""),
            (r#"{"groups": "adm", "append": true}"#, ""),
            (r#"{"groups": "adm"}"#, "usermod -G adm"),
            (r#"{"groups": []}"#, "usermod -G "),
            (r#"{"groups": "dip", "append": true}"#, "usermod -a -G dip"),
            (r#"{"home": "/srv/ann", "move_home": true}"#, "usermod -d /srv/ann -m"),
            (r#"{"password": "$6$a$b"}"#, ""),
            (r#"{"password": "$6$a$b", "password_lock": false}"#, "usermod -U"),
            (r#"{"password": "$6$c$d", "password_lock": true}"#, r#"SetPassword("!$6$c$d")"#),
            (r#"{"password": "$6$c$d", "update_password": "on_create"}"#, ""),
            (
                r#"{"expires": -1, "password_expire_warn": 7, "password_expire_max": 90}"#,
                "chage -M 90 -E -1",
            ),
        ] {
            assert_eq!(commands(arguments), expected, "{arguments}");
        }
    }
}
