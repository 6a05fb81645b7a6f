//! SELinux's mode, booleans and port labels.

mod boolean;
mod mode;
mod policy;
mod port;

use std::path::{Path, PathBuf};

pub use boolean::Seboolean;
pub use mode::Selinux;
pub use port::Seport;

use crate::facts::field;
use crate::{Edit, Failure, Result};

const CONFIG: &str = "/etc/selinux/config";

/// The name of the policy that the node is set to use, such as `targeted`.
fn policy_name() -> Result<String> {
    let config = Edit::open(CONFIG)?;
    Ok(field(config.text(), "SELINUXTYPE", '=').unwrap_or("targeted").to_owned())
}

fn policy_folder() -> Result<PathBuf> {
    Ok(Path::new("/etc/selinux").join(policy_name()?))
}

fn require_enabled(ignore_selinux_state: bool) -> Result<()> {
    if ignore_selinux_state || crate::selinux::is_enabled() {
        return Ok(());
    }
    Err(Failure::new("SELinux is disabled on this host."))
}
