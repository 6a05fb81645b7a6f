//! Services, accounts, and the kernel's and the system's settings.

mod alternatives;
mod config_files;
mod cron;
mod crontab;
mod firewalld;
mod fstab;
mod hostname;
mod iptables;
mod locale_gen;
mod modprobe;
mod mount;
mod selinux;
mod service;
mod sysctl;
mod timezone;
mod ufw;
mod users;

use serde::Deserialize;

pub use alternatives::Alternatives;
use config_files::with_assignment;
pub use config_files::{files_in, folder_and_files};
pub use cron::Cron;
pub use firewalld::Firewalld;
pub use fstab::is_mount_point;
pub use hostname::Hostname;
pub use iptables::Iptables;
pub use locale_gen::LocaleGen;
pub use modprobe::Modprobe;
pub use mount::Mount;
pub use selinux::{Seboolean, Selinux, Seport};
pub use service::{Service, ServiceFacts, SystemdService};
pub use sysctl::Sysctl;
pub use timezone::Timezone;
pub use ufw::Ufw;
pub use users::{AuthorizedKey, Getent, Group, User};

use super::{Failure, Result};

/// Whether a thing should be there.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Presence {
    #[default]
    Present,
    Absent,
}

impl Presence {
    pub fn is_present(self) -> bool {
        self == Self::Present
    }

    pub fn name(self) -> &'static str {
        if self.is_present() { "present" } else { "absent" }
    }
}

/// Refuses text that would spill into further lines of the file that it is written to.
pub fn single_line(parameter: &str, text: &str) -> Result<()> {
    if text.contains(['\n', '\r']) {
        return Err(Failure::new(format!("{parameter} must be a single line")));
    }
    Ok(())
}

/// Refuses a name that a program would take for one of its options.
pub fn not_an_option(parameter: &str, name: &str) -> Result<()> {
    if name.starts_with('-') {
        return Err(Failure::new(format!("{parameter} must not start with '-': {name}")));
    }
    Ok(())
}

/// The options whose condition holds.
pub fn switches<'a>(options: &[(bool, &'a str)]) -> Vec<&'a str> {
    options.iter().filter(|(is_on, _)| *is_on).map(|(_, option)| *option).collect()
}
