//! Variables and groups whose names are nearly those that the cluster playbooks read. Nothing else
//! would notice one: the playbooks would go on with the default.

mod groups;
mod settings;

use std::collections::BTreeSet;

use crate::diagnostic::{self, Diagnostic, Reason, Result};
use crate::playbook::{Play, embedded};
use crate::value::closest_within;
use crate::vars::Variables;

/// The setting that lists the names which the site means as they are.
const OWN_NAMES: &str = "kube_own_names";
/// From this length on, a name may have two slips.
const LONG_NAME: usize = 16;

struct Misspelling {
    written: String,
    /// Its message and its place.
    problem: Diagnostic,
    meant: String,
    /// A cluster that is founded without it cannot be put right afterwards.
    is_permanent: bool,
}

/// Warns of each misspelt name, if the plays use muster's roles. A warning has the reason
/// [`Reason::ShapesCluster`] if they must not run with it.
pub fn warn(plays: &[Play], variables: &Variables) -> Result<()> {
    let ours = embedded::role_names();
    let roles_of = |play: &Play| {
        let names = play.found.roles.iter().map(|(role, _)| role.name.as_str());
        BTreeSet::from_iter(names.filter_map(|name| ours.get(name).copied()))
    };
    let plays = Vec::from_iter(plays.iter().filter(|play| !roles_of(play).is_empty()));
    let Some(first) = plays.first() else { return Ok(()) };
    let roles = BTreeSet::from_iter(plays.iter().flat_map(|play| roles_of(play)));
    // A recovery ends with `install.yml`, but its cluster takes its shape from the old one.
    let installs = roles.contains("muster_install_plan") && !roles.contains("muster_recover");

    variables.enter_playbook_folder(&first.folder);
    let layers = settings::site_layers(&plays, variables);
    let own_names = settings::own_names(&layers);
    let warning = |misspelling: Misspelling| {
        let Misspelling { written, problem, meant, is_permanent } = misspelling;
        (!own_names.contains(&written)).then(|| Diagnostic {
            reason: (installs && is_permanent).then_some(Reason::ShapesCluster),
            ..problem.hint(format!(
                "did you mean '{meant}'? If the name is your own, set {OWN_NAMES}: [{written}]"
            ))
        })
    };
    groups::warn(variables, warning);
    let misspelt = settings::misspelt(&layers, &variables.loader)?;
    misspelt.into_iter().filter_map(warning).for_each(diagnostic::warn);
    Ok(())
}

/// Fails if [`warn`] has found a name with which no cluster may be installed.
pub fn refuse_installation() -> Result<()> {
    let warnings = diagnostic::warnings();
    let Some(first) = warnings.iter().find(|it| it.reason == Some(Reason::ShapesCluster)) else {
        return Ok(());
    };
    let message = format!(
        "nothing was installed, because a new cluster would keep this mistake for good: {}",
        first.message
    );
    Err(Diagnostic { message, ..first.clone() })
}

/// The known name of which `written` looks like a misspelling.
fn meant(written: &str, known: &[&str]) -> Option<String> {
    if known.contains(&written) {
        return None;
    }
    let letters = |name: &str| name.to_lowercase().replace(['_', '-'], "");
    let own_letters = letters(written);
    if let Some(name) = known.iter().copied().find(|name| letters(name) == own_letters) {
        return Some(name.to_owned());
    }
    // One slip in `cni`, `runc` or `helm` gives the name of another program.
    let is_about_the_same = |name: &&str| match name.split_once('_') {
        Some((program, _)) if !program.starts_with("kube") => written.starts_with(program),
        _ => true,
    };
    let slips = if written.len() < LONG_NAME { 1 } else { 2 };
    closest_within(slips, written, known.iter().copied().filter(is_about_the_same))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_slip_is_told_from_another_name() {
        let known = ["kube_hooks", "kube_upgrade_batch", "kube_upgrade_path", "cni_version"];
        for (written, expected) in [
            ("kube_hook", Some("kube_hooks")),
            ("kbue_hooks", Some("kube_hooks")),
            ("Kube-Hooks", Some("kube_hooks")),
            ("kube_upgrade_bach", Some("kube_upgrade_batch")),
            ("kube_upgrade_batches", Some("kube_upgrade_batch")),
            ("cni_verison", Some("cni_version")),
            ("kube_upgrade_path", None),
            ("kube_hosts", None),
            ("cri_version", None),
            ("é", None),
        ] {
            assert_eq!(meant(written, &known).as_deref(), expected, "{written}");
        }
    }
}
