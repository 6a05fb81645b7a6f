use serde::Deserialize;

use crate::system::switches;
use crate::yes;

/// Install, upgrade or remove RPM packages, with dnf 4 or 5.
///
/// ```yaml
/// - dnf:
///     name: [conntrack-tools, "containerd.io >= 1.7"]
///     enablerepo: extras
/// ```
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Dnf {
    /// The packages: names with or without a version, comparisons such as `name >= 1.0`, shell
    /// patterns, files that they own, `@groups` and modules, or the paths or URLs of `.rpm` files.
    /// `*` with `state: latest` upgrades everything.
    #[serde(default, alias = "pkg")]
    pub name: Vec<String>,
    /// `present` by default, or `absent` with `autoremove`. `installed` and `removed` mean the same.
    pub state: Option<State>,
    /// Change nothing, and return a list: `installed`, `available`, `updates`, `repos`, or the
    /// packages that match a name.
    pub list: Option<String>,
    /// Check the repositories for new metadata first.
    #[serde(default, alias = "expire-cache")]
    pub update_cache: bool,
    /// Upgrade the named packages that are installed, and install none.
    #[serde(default)]
    pub update_only: bool,
    /// Allow a package to go back to the older version that is named.
    #[serde(default)]
    pub allow_downgrade: bool,
    /// Remove packages that were installed as dependencies and are no longer needed.
    #[serde(default)]
    pub autoremove: bool,
    /// Remove installed packages that conflict with the requested ones.
    #[serde(default)]
    pub allowerasing: bool,
    /// Upgrade only for security advisories.
    #[serde(default)]
    pub security: bool,
    /// Upgrade only for bug-fix advisories.
    #[serde(default)]
    pub bugfix: bool,
    /// Leave out packages that are unavailable or cannot be installed.
    #[serde(default)]
    pub skip_broken: bool,
    /// Download the packages and install nothing.
    #[serde(default)]
    pub download_only: bool,
    /// Where `download_only` puts them.
    pub download_dir: Option<String>,
    /// Whether only the newest version will do. By default dnf's own setting decides.
    pub best: Option<bool>,
    /// The opposite of `best`.
    pub nobest: Option<bool>,
    /// Work from the cached metadata alone.
    #[serde(default)]
    cacheonly: bool,
    /// Install recommended packages too; true by default.
    #[serde(default = "yes")]
    install_weak_deps: bool,
    /// Repositories to turn off for this task.
    #[serde(default)]
    disablerepo: Vec<String>,
    /// Repositories to turn on for this task.
    #[serde(default)]
    enablerepo: Vec<String>,
    /// Packages to leave out.
    #[serde(default)]
    exclude: Vec<String>,
    /// Whose configured exclusions to lift: `all`, `main` or a repository.
    disable_excludes: Option<String>,
    /// Plug-ins to turn off for this task.
    #[serde(default)]
    disable_plugin: Vec<String>,
    /// Plug-ins to turn on for this task.
    #[serde(default)]
    enable_plugin: Vec<String>,
    /// Do not check the packages' signatures.
    #[serde(default)]
    disable_gpg_check: bool,
    /// Check the certificates of repositories; true by default.
    #[serde(default = "yes")]
    sslverify: bool,
    /// Check the certificate of an `.rpm` file's URL; true by default.
    #[serde(default = "yes")]
    pub validate_certs: bool,
    /// dnf's configuration file.
    conf_file: Option<String>,
    /// Another root to install into.
    pub installroot: Option<String>,
    /// The release to install from.
    releasever: Option<String>,
    /// Seconds to go on trying when dnf gives up on a held lock; 30 by default. dnf 4 itself waits.
    pub lock_timeout: Option<u64>,
    /// Which dnf to run. `auto`, `dnf` and `yum` take the node's `dnf`.
    #[serde(default, alias = "use")]
    pub use_backend: Backend,
    /// Has no effect, in Ansible either.
    #[serde(rename = "install_repoquery")]
    _install_repoquery: Option<bool>,
    /// Whether Ansible may install its Python library. None is needed here, so none is installed.
    #[serde(rename = "auto_install_module_deps")]
    _auto_install_module_deps: Option<bool>,
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum State {
    Absent,
    Installed,
    Latest,
    Present,
    Removed,
}

#[derive(Clone, Copy, Default, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Backend {
    #[default]
    Auto,
    Dnf,
    Yum,
    Yum4,
    Dnf4,
    Dnf5,
}

/// A list whose items may themselves be lists with commas.
pub fn items(list: &[String]) -> Vec<&str> {
    list.iter()
        .flat_map(|item| item.split(','))
        .map(str::trim)
        .filter(|item| !item.is_empty())
        .collect()
}

impl Dnf {
    /// The options that every dnf command takes.
    pub fn global_options(&self, is_fifth: bool) -> Vec<String> {
        let flag = |name: &str, is_on: bool| format!("--setopt={name}={}", u8::from(is_on));
        let mut options = vec![
            flag("gpgcheck", !self.disable_gpg_check),
            flag("localpkg_gpgcheck", !self.disable_gpg_check),
            flag("sslverify", self.sslverify),
            flag("install_weak_deps", self.install_weak_deps),
            flag("clean_requirements_on_remove", self.autoremove),
        ];
        options
            .extend(self.nobest.map(|nobest| !nobest).or(self.best).map(|best| flag("best", best)));
        let plain =
            switches(&[(self.disable_gpg_check, "--nogpgcheck"), (self.cacheonly, "--cacheonly")]);
        options.extend(plain.into_iter().map(str::to_owned));
        let root = self.installroot.as_deref().filter(|&root| root != "/");
        let lifted = self.disable_excludes.as_deref();
        let lifted = lifted.map(|whose| if is_fifth && whose == "all" { "*" } else { whose });
        for (option, values) in [
            ("--config", Vec::from_iter(self.conf_file.as_deref())),
            ("--installroot", Vec::from_iter(root)),
            ("--releasever", Vec::from_iter(self.releasever.as_deref())),
            ("--setopt=disable_excludes", Vec::from_iter(lifted)),
            ("--disablerepo", items(&self.disablerepo)),
            ("--enablerepo", items(&self.enablerepo)),
            ("--disableplugin", items(&self.disable_plugin)),
            ("--enableplugin", items(&self.enable_plugin)),
            ("--exclude", items(&self.exclude)),
        ] {
            options.extend(values.into_iter().map(|value| format!("{option}={value}")));
        }
        options
    }
}
