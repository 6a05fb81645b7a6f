use std::path::{Path, PathBuf};

use serde::Deserialize;

use super::one_step;
use crate::module::{Failure, Module, Node, NodePath, Plan, Report, Result};
use crate::packages::{self, Package};
use crate::version::Version;
use crate::{backup, program};

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
enum State {
    Staged,
    Installed,
}

/// Stage or install another version of the deb or rpm package that owns kubeadm, the kubelet or kubectl.
///
/// Staging downloads it from the node's own repositories, with the minor version in a pkgs.k8s.io
/// address moved on, and changes nothing else. Installing needs no network, keeps a hold, moves that
/// address for good, and saves the old program in its own version's folder.
///
/// ```yaml
/// - kube_package:
///     path: /usr/bin/kubelet
///     version: 1.34.3
///     folders: /opt/muster/kubernetes
///     state: staged
/// ```
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct KubePackage {
    /// The program in use.
    path: NodePath,
    /// The version to reach.
    version: Version,
    /// Holds a folder for each version. The package and a copy of its program go there.
    folders: NodePath,
    /// How far to go.
    state: State,
}

impl KubePackage {
    fn name(&self) -> String {
        self.path.file_name().unwrap_or_default().to_string_lossy().into_owned()
    }

    fn program_of(&self, version: Version) -> PathBuf {
        self.folders.join(version.to_string()).join(self.name())
    }

    fn downloads(&self) -> PathBuf {
        self.program_of(self.version).with_extension("packages")
    }

    fn version_at(&self, node: &Node, path: &Path) -> Option<Version> {
        program::version(node, &self.name(), path).ok()
    }
}

impl Module for KubePackage {
    const ISOLATED: bool = true;
    type Step = Package;

    fn plan(&self, node: &Node) -> Result<Plan<Package>> {
        let package = packages::owner(node, &self.path)?;
        let package = package
            .ok_or_else(|| Failure::new(format!("no package owns {}", self.path.display())))?;
        let is_staged = || {
            !package.downloaded(&self.downloads()).is_empty()
                && self.version_at(node, &self.program_of(self.version)) == Some(self.version)
        };
        let (name, version) = (self.name(), self.version);
        match self.state {
            State::Staged if is_staged() => Ok(Plan::unchanged(Report::new())),
            State::Staged => {
                Ok(one_step(package, format!("download the package of {name} {version}")))
            }
            State::Installed if self.version_at(node, &self.path) == Some(version) => {
                Ok(Plan::unchanged(Report::new()))
            }
            State::Installed if is_staged() || node.job().check_mode => {
                Ok(one_step(package, format!("install the package of {name} {version}")))
            }
            State::Installed => {
                Err(Failure::new(format!("the package of {name} {version} is not staged")))
            }
        }
    }

    fn apply(&self, package: Package, node: &Node, _report: &mut Report) -> Result<()> {
        if self.state == State::Staged {
            let staged = self.program_of(self.version);
            // The program comes last, and so says that the download is whole.
            backup::remove_if_present(&staged)?;
            package.download(node, self.version, &self.downloads())?;
            return package.extract(node, &self.downloads(), &staged);
        }
        if let Some(present) = self.version_at(node, &self.path) {
            program::copy(node, &self.path, &self.program_of(present))?;
        }
        package.install(node, self.version, &self.downloads())
    }
}
