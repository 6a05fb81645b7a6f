use std::io::{BufWriter, Write};
use std::path::Path;

use serde::Deserialize;

use crate::api::Kubectl;
use crate::backup::objects::Objects;
use crate::backup::{
    self, FILES, FORMAT, Label, OBJECTS, RECORD, Record, SNAPSHOT, Snapshot, files,
};
use crate::etcd::tools::{self, Contents};
use crate::etcd::{Client, Release};
use crate::module::{Failure, Module, Node, Plan, Report, Result};
use crate::observe::{ETCD, Host, Manifest};
use crate::sys::Algorithm;
use crate::{program, static_pods};

use super::to_value;

/// Save a node's Kubernetes files, and the versions of its programs, for a rollback.
///
/// A control plane also saves the API objects that kubeadm rewrites. It all goes in a folder under
/// `/var/lib/muster/backups` that only root can read; `files` lists what is there.
///
/// ```yaml
/// - kube_backup:
///     label: "{{ kube_plan.backup }}"
///     snapshot: true
/// ```
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Backup {
    /// The backup's name and versions, as `kube_upgrade_plan` gives them.
    label: Label,
    /// Also take a snapshot of etcd, stacked or external. Its SHA-256 is checked, and a stacked
    /// member's own tool reads it through, if its image has one.
    #[serde(default)]
    snapshot: bool,
    /// Which of `coredns` and `kube-proxy` kubeadm does not deploy in this cluster.
    #[serde(default)]
    unused_addons: Vec<String>,
}

impl Module for Backup {
    const ISOLATED: bool = true;
    type Step = Host;

    fn plan(&self, node: &Node) -> Result<Plan<Host>> {
        let (folder, host) = (backup::folder(&self.label.name)?, Host::observe(node)?);
        let mut files = vec![folder.join(FILES)];
        if host.control_plane {
            files.push(folder.join(OBJECTS));
        }
        if self.snapshot {
            files.push(folder.join(SNAPSHOT));
        }
        files.push(folder.join(RECORD));
        let report = Report::new().with("files", to_value(&files)?);
        if folder.join(RECORD).exists() {
            return Ok(Plan::unchanged(report));
        }
        Ok(Plan::new(vec![host], report))
    }

    fn apply(&self, host: Host, node: &Node, report: &mut Report) -> Result<()> {
        let folder = backup::folder(&self.label.name)?;
        if host.control_plane {
            Objects::of_cluster(&Kubectl::find(node)?, &self.unused_addons)?
                .write(node, &folder.join(OBJECTS))?;
        }
        save(node, &host, &folder, self.label.clone(), self.snapshot, report)
    }
}

/// Writes the archive, the snapshot, and then the record that makes the backup whole.
pub(super) fn save(
    node: &Node,
    host: &Host,
    folder: &Path,
    label: Label,
    with_snapshot: bool,
    report: &mut Report,
) -> Result<()> {
    backup::make_private_folder(folder)?;
    let archive = folder.join(FILES);
    files::archive(&archive)?;
    let versions =
        host.programs.iter().filter_map(|(name, program)| Some((name.clone(), program.version?)));
    let record = Record {
        format: FORMAT,
        label,
        programs: versions.collect(),
        etcd: Manifest::read(ETCD).and_then(|etcd| Release::of_image(&etcd.image)),
        files_sha256: sha256(&archive)?,
        snapshot: if with_snapshot { Some(take_snapshot(host, folder, report)?) } else { None },
    };
    program::make_durable(folder)?;
    let text = serde_json::to_vec_pretty(&record)
        .map_err(|error| Failure::because("cannot write the record", error))?;
    backup::write_private(node, &folder.join(RECORD), &text)
}

pub fn sha256(path: &Path) -> Result<String> {
    Algorithm::Sha256.of_file(path).map_err(|error| Failure::at("read", path, error))
}

fn take_snapshot(host: &Host, folder: &Path, report: &mut Report) -> Result<Snapshot> {
    let (client, path) = (Client::local()?, folder.join(SNAPSHOT));
    let unwritable = |error| Failure::at("write", &path, error);
    let taken = jiff::Timestamp::now().strftime("%Y-%m-%dT%H:%M:%SZ").to_string();
    let partial = tempfile::NamedTempFile::new_in(folder).map_err(unwritable)?;
    let mut writer = BufWriter::new(partial.as_file());
    let mut release = client.snapshot(&mut writer)?.release;
    writer.flush().and_then(|()| partial.as_file().sync_all()).map_err(unwritable)?;
    drop(writer);
    tools::check_digest(partial.path())?;
    if let Some(etcd) = Manifest::read(ETCD) {
        match tools::inspect(&static_pods::runtime(host)?, &etcd, partial.path())? {
            Some(Contents { total_key, revision }) => report
                .set("msg", format!("the snapshot holds {total_key} keys, at revision {revision}")),
            None => report.warn(format!(
                "{} has no etcdutl, so the snapshot is checked by its SHA-256 alone",
                etcd.image
            )),
        }
        release = Release::of_image(&etcd.image).or(release);
    }
    partial.persist(&path).map_err(|refusal| unwritable(refusal.error))?;
    Ok(Snapshot { sha256: sha256(&path)?, taken, release, members: client.members()? })
}
