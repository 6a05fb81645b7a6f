use std::fs;
use std::path::Path;

use serde::Deserialize;

use super::backup::save;
use super::{one_step, to_value};
use crate::api::Kubectl;
use crate::backup::objects::Objects;
use crate::backup::{self, Label, OBJECTS, ROUTINE, ROUTINE_SUFFIX, Record};
use crate::lock;
use crate::module::{Failure, Module, Node, Plan, Report, Result};
use crate::observe::{API_SERVER, Host, text};

/// Save a verified snapshot of etcd, with this control plane's certificates and the cluster's settings.
///
/// They go in a new folder under `/var/lib/muster/backups/routine`. It returns the backup's `name` and its
/// `files`. Older backups in that folder are deleted only once the new one is whole.
///
/// ```yaml
/// - kube_routine_backup:
///     keep: 7
/// ```
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct RoutineBackup {
    /// How many to keep on the node, the new one included; 0 keeps all.
    #[serde(default)]
    keep: usize,
}

impl Module for RoutineBackup {
    const ISOLATED: bool = true;
    type Step = (Host, Label);

    fn plan(&self, node: &Node) -> Result<Plan<Self::Step>> {
        let host = Host::observe(node)?;
        let version = host.manifests.get(API_SERVER).copied().flatten();
        let version = version.ok_or_else(|| Failure::new("this machine runs no control plane"))?;
        let name = format!("{}-{version}{ROUTINE_SUFFIX}", backup::stamp());
        let message = format!("save {ROUTINE}/{name}");
        Ok(one_step(
            (host, Label { name, from: version, to: version, restore_point: false }),
            message,
        ))
    }

    fn apply(&self, (host, label): Self::Step, node: &Node, report: &mut Report) -> Result<()> {
        let (_lock, folder) = (lock::exclusive()?, Path::new(ROUTINE).join(&label.name));
        report.set("name", label.name.as_str());
        // The snapshot is worth most when the API is in trouble.
        let kubectl = Kubectl::find(node)?.at_own_server().without_retries();
        match Objects::of_cluster(&kubectl, &[]) {
            Ok(objects) => objects.write(node, &folder.join(OBJECTS))?,
            Err(failure) => report.warn(format!(
                "the backup lacks {OBJECTS}, which recover.yml needs: {}",
                failure.message
            )),
        }
        if let Err(failure) = save(node, &host, &folder, label, true, report) {
            let _ = fs::remove_dir_all(&folder);
            return Err(failure);
        }
        let mut files = text::paths_in(&folder);
        // The record goes last wherever they are copied, as it did here.
        files.sort_by_key(|file| file.ends_with(backup::RECORD));
        report.set("files", to_value(&files)?);

        let (whole, cut_off): (Vec<_>, Vec<_>) =
            text::paths_in(ROUTINE).into_iter().partition(|it| it.join(backup::RECORD).exists());
        let readable = whole.into_iter().rev().filter(|it| Record::read_in(it).is_ok());
        let surplus = readable.skip(if self.keep == 0 { usize::MAX } else { self.keep });
        for old in surplus.chain(cut_off).filter(|old| *old != folder) {
            fs::remove_dir_all(&old).map_err(|error| Failure::at("remove", &old, error))?;
        }
        Ok(())
    }
}
