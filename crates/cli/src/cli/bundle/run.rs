//! `--bundle`: opening it, and holding it against a run before that starts.

use std::path::PathBuf;
use std::sync::Arc;

use super::bars::Bars;
use crate::bundle::Bundle;
use crate::diagnostic::{Diagnostic, Result};
use crate::kube::artifacts::{Need, Site};
use crate::playbook::{Kind, Play};
use crate::reference::catalog;
use crate::value::Value;
use crate::vars::{TaskLayers, Variables};

#[derive(clap::Args)]
pub struct BundleFlags {
    /// Take every download from this bundle, never from the network; repeat it to name its bases
    #[arg(long, value_name = "FILE")]
    bundle: Vec<PathBuf>,

    /// Public keys, one a line, of which one must have signed the bundle
    #[arg(long, value_name = "FILE", env = "MUSTER_BUNDLE_SIGNER")]
    bundle_signer: Option<PathBuf>,
}

impl BundleFlags {
    pub fn open(&self) -> Result<Option<Arc<Bundle>>> {
        let Some((path, bases)) = self.bundle.split_first() else { return Ok(None) };
        Ok(Some(Arc::new(super::verified(path, bases, self.bundle_signer.as_deref())?)))
    }
}

/// Fails with all that the plays will need and the bundle lacks. Plays that look at the nodes and
/// then ask `bundle_missing` know better, and are left to do so.
pub fn check(bundle: &Bundle, variables: &Arc<Variables>, playbooks: &[Vec<Play>]) -> Result<()> {
    let mut needs = Vec::new();
    for plays in playbooks {
        let mut tasks = plays.iter().flat_map(Play::tasks);
        if !tasks.any(|task| matches!(&task.kind, Kind::Run(it) if it.traits.checks_bundle)) {
            plays.iter().try_for_each(|play| add_needs(variables, play, false, &mut needs))?;
        }
    }
    let gaps = bundle.gaps(&needs, Bars::quiet().watch())?;
    let missing = gaps.missing.into_iter().chain(gaps.missing_images.into_values());
    match String::from_iter(missing.map(|line| format!("\n- {line}"))) {
        list if list.is_empty() => Ok(()),
        list => Err(Diagnostic::new(format!(
            "{} lacks what this run needs:{list}",
            bundle.path.display()
        ))
        .hint("make it again, with --playbook")),
    }
}

/// What the play's roles declare, and what its tasks can be seen to download.
pub(super) fn add_needs(
    variables: &Arc<Variables>,
    play: &Play,
    generous: bool,
    needs: &mut Vec<Need>,
) -> Result<()> {
    variables.enter_playbook_folder(&play.folder);
    let mut site = Site::new(&catalog::TASKS, variables)?;
    for (role, _) in &play.found.roles {
        site.add_role(role);
    }
    let renderer = variables.stack(&play.layers, &TaskLayers::default(), None)?.into_renderer();
    // Which hosts a play has may depend on what earlier ones learn.
    let Ok(patterns) = renderer.render(&play.hosts.value) else { return Ok(()) };
    let pattern = Vec::from_iter(patterns.one_or_many().iter().map(Value::to_string)).join(",");
    let hosts = variables.inventory().select(&pattern)?;
    for host in &hosts {
        for architecture in site.architectures(host)? {
            site.needs_outside(host, &architecture, needs)?;
            site.needs_in_play(play, host, &architecture, generous, needs)?;
        }
    }
    Ok(())
}
