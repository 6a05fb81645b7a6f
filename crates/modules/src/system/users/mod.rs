//! Users, groups and their keys. Accounts are changed with shadow-utils' programs.

mod authorized_key;
mod getent;
mod group;
mod home;
mod key_lines;
mod settings;
mod ssh_key;
mod user;

pub use authorized_key::AuthorizedKey;
pub use getent::Getent;
pub use group::Group;
pub use user::User;

use super::{not_an_option, single_line};
use crate::{Failure, Node, Report, Result};

/// Locked for every account file. The tools have locks of their own, but give up when many wait.
const ACCOUNTS: &str = "/etc/passwd";

/// One run of `useradd` or its kin, without the account's name, which comes last.
#[derive(Debug, PartialEq)]
pub struct Tool {
    program: &'static str,
    options: Vec<String>,
}

impl Tool {
    fn new(program: &'static str) -> Self {
        Self { program, options: Vec::new() }
    }

    fn switch(mut self, option: &str, is_on: bool) -> Self {
        if is_on {
            self.options.push(option.to_owned());
        }
        self
    }

    fn option(mut self, option: &str, value: Option<impl ToString>) -> Self {
        self.options
            .extend(value.into_iter().flat_map(|value| [option.to_owned(), value.to_string()]));
        self
    }

    /// Overrides a setting of `login.defs`.
    fn login_setting(self, name: &str, value: Option<impl ToString>) -> Self {
        self.option("-K", value.map(|value| format!("{name}={}", value.to_string())))
    }

    fn if_needed(self) -> Option<Self> {
        if self.options.is_empty() { None } else { Some(self) }
    }

    fn run(&self, node: &Node, name: &str, report: &mut Report) -> Result<()> {
        let output = node.program(self.program)?.args(&self.options).arg(name).output()?;
        if !output.succeeded() {
            return Err(Failure::new(output.stderr).with("name", name).with("rc", output.rc));
        }
        for (field, text) in [("stdout", output.stdout), ("stderr", output.stderr)] {
            if !text.is_empty() {
                report.set(field, text);
            }
        }
        Ok(())
    }
}

fn check_account(name: &str, is_local: bool) -> Result<()> {
    if is_local {
        return Err(Failure::new("local: true, which runs libuser's programs, is not supported"));
    }
    if name.is_empty() || name.contains(':') {
        return Err(Failure::new(format!("'{name}' is not a valid name")));
    }
    not_an_option("name", name).and(single_line("name", name))
}
