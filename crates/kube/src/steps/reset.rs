use std::fs;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use serde::Deserialize;

use crate::etcd::tools;
use crate::kubeadm::{self, RESET_MARK, Verb};
use crate::module::{Failure, Module, Node, Plan, Report, Result};
use crate::observe::layout::PKI;
use crate::observe::manifest::MANIFESTS;
use crate::observe::text::files_below;
use crate::observe::{
    API_SERVER, Configuration, ETCD, Host, Manifest, Membership, certificates, host_etcd, text,
};
use crate::rules::some_of;
use crate::runtime::CONTAINERD_SOCKET;
use crate::{backup, lock, program, static_pods};

const KUBELET: &str = "/var/lib/kubelet";
/// What `kubeadm reset` empties, whoever put something there.
const EMPTIED: [&str; 3] = [MANIFESTS, PKI, KUBELET];
const ASIDE: &str = "/etc/kubernetes/kept-by-reset";

/// Undo `kubeadm init` or `join` on this machine, and delete nothing that kubeadm did not make.
///
/// etcd's data goes only if the member is the cluster's own, stacked one; `stacked` says whether it
/// is. The task fails, changing nothing, where a reset would stop an external etcd. The site's own
/// static pods and its files among the certificates are moved to `/etc/kubernetes/kept-by-reset`.
///
/// ```yaml
/// - kubeadm_reset:
/// ```
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Reset {
    /// What an earlier check of this task returned, while the API still answered.
    stacked: Option<bool>,
}

pub struct Step {
    host: Host,
    /// Of the stacked member.
    etcd_data: Option<PathBuf>,
}

impl Module for Reset {
    const ISOLATED: bool = true;
    type Step = Step;

    fn plan(&self, node: &Node) -> Result<Plan<Step>> {
        let host = Host::observe(node)?;
        if host.membership == Membership::Empty {
            return Ok(Plan::unchanged(Report::new()));
        }
        refuse_to_strip(&host_etcd::paths(), &EMPTIED.map(PathBuf::from))?;
        let member = Manifest::read(ETCD);
        if member.is_some() && !self.is_stacked(node, &host) {
            return Err(Failure::new(format!(
                "{MANIFESTS}/etcd.yaml is a member of an external etcd, which a reset would stop and \
                 strip of its certificates. Take that member out of etcd and remove the manifest first; \
                 its data stays"
            )));
        }
        let report = Report::new().with("stacked", member.is_some());
        let data = member
            .map(|member| member.on_node(&member.data_folder()).unwrap_or(member.data_folder()));
        let marked = text::read(RESET_MARK);
        let of_earlier_attempt = if marked.is_empty() { None } else { Some(marked.into()) };
        let etcd_data = data.or(of_earlier_attempt);
        Ok(Plan::new(vec![Step { host, etcd_data }], report))
    }

    fn apply(
        &self,
        Step { host, etcd_data }: Step,
        node: &Node,
        report: &mut Report,
    ) -> Result<()> {
        let kubeadm =
            host.programs.get("kubeadm").ok_or_else(|| Failure::new("kubeadm is not installed"))?;
        let (_lock, certificates) = (lock::exclusive()?, certificates::folder());
        let noted = etcd_data.as_ref().map_or(&[][..], |folder| folder.as_os_str().as_bytes());
        backup::write_private(node, RESET_MARK.as_ref(), noted)?;
        if host.has_kubelet_unit {
            program::systemctl(node, &["stop", "kubelet"])?;
        }
        unmount_volumes(node)?;
        move_aside(report)?;

        let socket = host.runtime_socket.as_deref().unwrap_or(CONTAINERD_SOCKET.as_ref());
        // That phase empties /var/lib/etcd even where no manifest says that it is kubeadm's. With no
        // kubeconfig, kubeadm does not wait for an etcd that may have lost its quorum.
        let reset = program::command(node, &kubeadm.path).args([
            "reset",
            "--force",
            "--skip-phases=remove-etcd-member",
            "--kubeconfig=/nonexistent",
        ]);
        let said = reset.arg(format!("--cri-socket=unix://{}", socket.display())).stdout();
        report.set(
            "stdout",
            said.map_err(|failure| {
                Failure::because("kubeadm reset", kubeadm::cause(&failure.message))
            })?,
        );

        if let Some(folder) = etcd_data {
            remove_member_data(&folder).map_err(|error| Failure::at("empty", &folder, error))?;
        }
        if certificates.join("ca.crt").exists() {
            report.warn(format!(
                "{} still holds the cluster's keys; delete them",
                certificates.display()
            ));
        }
        backup::remove_if_present(RESET_MARK.as_ref())
    }
}

impl Reset {
    fn is_stacked(&self, node: &Node, host: &Host) -> bool {
        // An earlier attempt has noted its data.
        if !text::read(RESET_MARK).is_empty() {
            return true;
        }
        let Some(server) = Manifest::read(API_SERVER) else {
            return matches!(host.unfinished, Some(Verb::Init | Verb::Join));
        };
        let configured =
            || Configuration::if_served(node).ok().map(|cluster| cluster.has_stacked_etcd());
        // kubeadm gives a stacked member's API server that one member alone.
        self.stacked.or_else(configured).unwrap_or_else(|| server.list("etcd-servers").len() <= 1)
    }
}

fn refuse_to_strip(of_etcd: &[PathBuf], emptied: &[PathBuf]) -> Result<()> {
    let emptied: Vec<_> = emptied.iter().filter_map(|folder| folder.canonicalize().ok()).collect();
    let lost = of_etcd.iter().filter(|path| emptied.iter().any(|folder| path.starts_with(folder)));
    match some_of(lost.map(|path| path.display().to_string()).collect::<indexmap::IndexSet<_>>()) {
        None => Ok(()),
        Some(files) => Err(Failure::new(format!(
            "the etcd service on this machine uses {files}, which a reset would delete; move that \
             elsewhere first"
        ))),
    }
}

/// Some releases of kubeadm only warn if they cannot, and then delete what is in the volume.
fn unmount_volumes(node: &Node) -> Result<()> {
    let Ok(folder) = Path::new(KUBELET).canonicalize() else { return Ok(()) };
    let mounted = || mounts_below(&text::read("/proc/self/mounts"), &folder);
    for mount in mounted() {
        // One that was mounted on another of them has gone with it; the rest is looked at below.
        let _ = program::command(node, "umount").arg("--lazy").arg(mount).stdout();
    }
    match some_of(mounted()) {
        None => Ok(()),
        Some(mounts) => Err(Failure::new(format!(
            "cannot unmount {mounts}; a reset would delete what is there"
        ))),
    }
}

/// The last one first.
fn mounts_below(table: &str, folder: &Path) -> Vec<String> {
    let points = table.lines().rev().filter_map(|line| line.split(' ').nth(1));
    let points = points.map(|point| point.replace("\\040", " "));
    points
        .filter(|point| Path::new(point).starts_with(folder) && Path::new(point) != folder)
        .collect()
}

/// Those in the two folders that kubeadm did not make.
fn site_files(manifests: &Path, pki: &Path) -> Vec<PathBuf> {
    let mut files = files_below(manifests);
    files.retain(|file| {
        static_pods::all().all(|name| *file != manifests.join(format!("{name}.yaml")))
    });
    let is_sites = |file: &PathBuf| !file.strip_prefix(pki).is_ok_and(certificates::is_kubeadms);
    files.extend(files_below(pki).into_iter().filter(is_sites));
    files
}

/// Among them may be the key with which an external etcd's Secrets are encrypted.
fn move_aside(report: &mut Report) -> Result<()> {
    let (files, aside) =
        (site_files(MANIFESTS.as_ref(), PKI.as_ref()), Path::new(ASIDE).join(backup::stamp()));
    for file in &files {
        let kept = aside.join(file.strip_prefix("/etc/kubernetes").unwrap_or(file));
        backup::make_private_folder(kept.parent().unwrap_or(&aside))?;
        let moved = fs::rename(file, &kept).or_else(|_| fs::copy(file, &kept).map(drop));
        moved.map_err(|error| Failure::at("move", file, error))?;
    }
    if let Some(names) = some_of(files.iter().map(|file| file.display())) {
        report.warn(format!("kubeadm did not make {names}; see {} for them", aside.display()));
    }
    Ok(())
}

/// The folder may be a file system of its own, with other things in it.
fn remove_member_data(folder: &Path) -> io::Result<()> {
    let is_of_member = |path: &PathBuf| {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        name == "member" || name == tools::RESTORED || name.starts_with(tools::REPLACED)
    };
    text::paths_in(folder).into_iter().filter(is_of_member).try_for_each(fs::remove_dir_all)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn folder_with(files: &str) -> tempfile::TempDir {
        let folder = tempfile::tempdir().unwrap();
        for file in files.split_whitespace().map(|name| folder.path().join(name)) {
            fs::create_dir_all(file.parent().unwrap()).unwrap();
            fs::write(file, "").unwrap();
        }
        folder
    }

    fn names(files: &[PathBuf], folder: &Path) -> String {
        let names = files.iter().map(|file| file.strip_prefix(folder).unwrap().to_str().unwrap());
        names.collect::<Vec<_>>().join(" ")
    }

    #[test]
    fn the_sites_files_are_told_from_kubeadms() {
        let folder = folder_with(
            "m/etcd.yaml m/kube-vip.yaml p/ca.key p/sa.pub p/etcd/peer.crt p/etcd/own.crt p/secrets.yaml",
        );
        let found = site_files(&folder.path().join("m"), &folder.path().join("p"));
        assert_eq!(names(&found, folder.path()), "m/kube-vip.yaml p/etcd/own.crt p/secrets.yaml");
    }

    #[test]
    fn only_the_members_data_goes_from_its_folder() {
        let folder = folder_with("member/snap/db muster-restored/db etcd-replaced-1/db backups/db");
        remove_member_data(folder.path()).unwrap();
        assert_eq!(names(&files_below(folder.path()), folder.path()), "backups/db");
    }

    #[test]
    fn a_host_etcd_keeps_its_certificates_behind_a_link() {
        let folder = folder_with("ssl/etcd/peer.crt own/peer.crt");
        let at = |name: &str| folder.path().canonicalize().unwrap().join(name);
        std::os::unix::fs::symlink(at("ssl"), at("pki")).unwrap();
        assert!(refuse_to_strip(&[at("own/peer.crt")], &[at("pki")]).is_ok());
        let refusal = refuse_to_strip(&[at("ssl/etcd/peer.crt")], &[at("pki")]).unwrap_err();
        assert!(refusal.message.contains("ssl/etcd/peer.crt"), "{}", refusal.message);
    }

    #[test]
    fn the_kubelets_own_file_system_stays_mounted() {
        let table = "a /k ext4\nb /k/pods/a\\040b nfs\nc /k2/x nfs\nd /k/pods/c tmpfs\n";
        assert_eq!(mounts_below(table, "/k".as_ref()), ["/k/pods/c", "/k/pods/a b"]);
    }
}
