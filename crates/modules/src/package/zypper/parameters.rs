use serde::Deserialize;

use crate::system::switches;
use crate::{Result, mutually_exclusive, yes};

/// Install, upgrade or remove packages on SUSE.
///
/// Where the root is read-only, it works through `transactional-update`, and `reboot_required` in the
/// result says that the change waits for a reboot.
///
/// ```yaml
/// - community.general.zypper:
///     name: [conntrack-tools, "socat>=1.7"]
///     update_cache: true
/// ```
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Zypper {
    /// Names, with or without a version such as `=1.2`; files and URLs; or `*` for all. `-NAME` removes one.
    #[serde(alias = "pkg")]
    pub(super) name: Vec<String>,
    /// `latest` also upgrades. `dist-upgrade` is for `*`.
    #[serde(default)]
    pub(super) state: State,
    /// What the names are of.
    #[serde(default, rename = "type")]
    pub(super) kind: Kind,
    /// Refresh the repositories first. Check mode does not.
    #[serde(default, alias = "refresh")]
    pub(super) update_cache: bool,
    /// Take packages whose signature cannot be checked.
    #[serde(default)]
    disable_gpg_check: bool,
    /// Trust a repository's new key without asking.
    #[serde(default)]
    auto_import_keys: bool,
    /// Leave out recommended packages; true unless given. With false, zypper's own setting decides.
    disable_recommends: Option<bool>,
    /// Take or leave recommended packages, whatever zypper's own setting is.
    install_recommends: Option<bool>,
    /// Reinstall, downgrade, or change the vendor or the architecture, where that is needed.
    #[serde(default)]
    force: bool,
    /// Let the solver remove packages to find a solution.
    #[serde(default)]
    force_resolution: bool,
    /// Allow a downgrade. A name with a version does so too.
    #[serde(default)]
    oldpackage: bool,
    /// Allow a package from another vendor to replace the installed one.
    #[serde(default)]
    allow_vendor_change: bool,
    /// Overwrite files that belong to other packages.
    #[serde(default)]
    replacefiles: bool,
    /// Also remove what only the removed packages needed.
    #[serde(default)]
    clean_deps: bool,
    /// More of zypper's global options.
    extra_args_precommand: Option<String>,
    /// More options for its command.
    extra_args: Option<String>,
    /// Return zypper's messages as `stdout`, and not its XML.
    #[serde(default)]
    pub(super) simple_errors: bool,
    /// Pass `--quiet`.
    #[serde(default = "yes")]
    quiet: bool,
    /// Go on when a package's script fails after it was installed.
    #[serde(default)]
    pub(super) skip_post_errors: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(super) enum State {
    Absent,
    Installed,
    Latest,
    #[default]
    Present,
    Removed,
    DistUpgrade,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Kind {
    #[default]
    Package,
    Patch,
    Pattern,
    Product,
    Srcpackage,
    Application,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Verb {
    Search,
    Refresh,
    Install { names_versions: bool },
    Update,
    Patch,
    DistUpgrade,
    Remove,
}

impl Verb {
    fn word(self) -> &'static str {
        match self {
            Self::Search => "search",
            Self::Refresh => "refresh",
            Self::Install { .. } => "install",
            Self::Update => "update",
            Self::Patch => "patch",
            Self::DistUpgrade => "dist-upgrade",
            Self::Remove => "remove",
        }
    }
}

impl Zypper {
    pub(super) fn validate(&self) -> Result<()> {
        mutually_exclusive(&[
            ("disable_recommends", self.disable_recommends.is_some()),
            ("install_recommends", self.install_recommends.is_some()),
        ])
    }

    /// zypper's arguments, up to the operands.
    pub(super) fn arguments(&self, verb: Verb, is_trial: bool) -> Vec<String> {
        let installs = !matches!(verb, Verb::Search | Verb::Refresh | Verb::Remove);
        let is_typed = !matches!(verb, Verb::Refresh | Verb::Patch | Verb::DistUpgrade);
        let recommends =
            self.install_recommends.or(self.disable_recommends.unwrap_or(true).then_some(false));
        let kind = crate::choice_name(self.kind);

        let mut words =
            switches(&[(true, "--non-interactive"), (true, "--xmlout"), (self.quiet, "--quiet")]);
        words.extend(self.extra_args_precommand.iter().flat_map(|more| more.split_whitespace()));
        words.extend(switches(&[
            (self.disable_gpg_check && (installs || verb == Verb::Refresh), "--no-gpg-checks"),
            (
                self.auto_import_keys && (installs || verb == Verb::Refresh),
                "--gpg-auto-import-keys",
            ),
            (verb == Verb::Search, "--disable-repositories"),
            (true, verb.word()),
            (is_typed, "--type"),
            (is_typed, &kind),
            (is_trial, "--dry-run"),
            (verb == Verb::Remove && self.clean_deps, "--clean-deps"),
        ]));
        if installs {
            words.extend(switches(&[
                (true, "--auto-agree-with-licenses"),
                (recommends == Some(true), "--recommends"),
                (recommends == Some(false), "--no-recommends"),
                (self.force, "--force"),
                (self.force_resolution, "--force-resolution"),
                (self.oldpackage || verb == Verb::Install { names_versions: true }, "--oldpackage"),
                (self.replacefiles, "--replacefiles"),
                (self.allow_vendor_change, "--allow-vendor-change"),
            ]));
        }
        if verb != Verb::Search {
            words.extend(self.extra_args.iter().flat_map(|more| more.split_whitespace()));
        }
        words.into_iter().map(str::to_owned).collect()
    }
}
