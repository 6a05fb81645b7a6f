use serde::Deserialize;

use super::cache::Retries;
use crate::NodePath;

/// Install, upgrade or remove Debian packages.
///
/// ```yaml
/// - apt:
///     name: [conntrack, "containerd=1.7.*"]
///     update_cache: true
///     cache_valid_time: 3600
/// ```
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Apt {
    /// The packages: `name`, `name=version` or `name>=version`. Names and exact versions may hold
    /// shell patterns. `*` with `state: latest` upgrades everything.
    #[serde(alias = "name", alias = "pkg")]
    pub package: Option<Vec<String>>,
    /// `build-dep` installs what is needed to build them, and `fixed` mends broken dependencies.
    #[serde(default)]
    pub state: State,
    /// The path or URL of a `.deb` file to install, with what it depends on.
    pub deb: Option<NodePath>,
    /// Upgrade every package: `yes` and `safe` never remove one, `full` and `dist` may.
    #[serde(default)]
    pub upgrade: Upgrade,
    /// Update the package lists first.
    #[serde(alias = "update-cache")]
    pub update_cache: Option<bool>,
    /// Update the package lists first if they are older than this many seconds.
    #[serde(default)]
    pub cache_valid_time: u64,
    #[serde(rename = "*updates")]
    pub updates: Retries,
    /// Prefer versions from this release, as `apt-get -t` does.
    #[serde(alias = "default-release")]
    pub default_release: Option<String>,
    /// Whether recommended packages come too. By default apt's own setting decides.
    #[serde(alias = "install-recommends")]
    pub install_recommends: Option<bool>,
    /// Upgrade the named packages that are installed, and install none.
    #[serde(default)]
    pub only_upgrade: bool,
    /// Remove configuration files along with packages.
    #[serde(default)]
    pub purge: bool,
    /// Remove packages that were installed as dependencies and are no longer needed.
    #[serde(default)]
    pub autoremove: bool,
    /// Fail rather than remove any package.
    #[serde(default)]
    pub fail_on_autoremove: bool,
    /// Delete downloaded packages that the repositories no longer offer.
    #[serde(default)]
    pub autoclean: bool,
    /// Delete all downloaded packages first.
    #[serde(default)]
    pub clean: bool,
    /// Allow a package to go back to an older version.
    #[serde(
        default,
        alias = "allow-downgrade",
        alias = "allow_downgrades",
        alias = "allow-downgrades"
    )]
    pub allow_downgrade: bool,
    /// Allow packages that no trusted key vouches for.
    #[serde(default, alias = "allow-unauthenticated")]
    pub allow_unauthenticated: bool,
    /// Allow changes to packages that are on hold.
    #[serde(default)]
    pub allow_change_held_packages: bool,
    /// Turn off apt's and dpkg's safety checks, signatures included.
    #[serde(default)]
    pub force: bool,
    /// Upgrade with apt-get even where aptitude is installed.
    #[serde(default)]
    pub force_apt_get: bool,
    /// dpkg's options, without dashes and separated by commas; `force-confdef,force-confold` by default.
    pub dpkg_options: Option<String>,
    /// What `policy-rc.d` answers during the task; 101 keeps packages from starting their services.
    pub policy_rc_d: Option<u8>,
    /// Seconds to wait while another program holds apt's or dpkg's lock; 60 by default.
    lock_timeout: Option<u64>,
    /// Whether Ansible may install its Python library. None is needed here, so none is installed.
    #[serde(rename = "auto_install_module_deps")]
    _auto_install_module_deps: Option<bool>,
}

#[derive(Clone, Copy, Default, PartialEq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum State {
    Absent,
    BuildDep,
    Fixed,
    Latest,
    #[default]
    Present,
}

#[derive(Clone, Copy, Default, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Upgrade {
    Dist,
    Full,
    #[default]
    No,
    Safe,
    Yes,
}

impl Apt {
    pub fn lock_timeout(&self) -> u64 {
        self.lock_timeout.unwrap_or(super::cache::LOCK_TIMEOUT)
    }

    pub fn dpkg_options(&self) -> impl Iterator<Item = String> {
        let options = self.dpkg_options.as_deref().unwrap_or("force-confdef,force-confold");
        options.split(',').filter(|option| !option.is_empty()).map(|option| format!("--{option}"))
    }
}
