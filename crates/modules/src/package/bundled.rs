//! The node's half of `bundle_debs`: apt, with the bundle as its only repository.

use std::fs::{self, File};
use std::io;
use std::path::Path;

use serde::Deserialize;

use super::lock;
use crate::{Failure, Module, Node, Plan, Program, Report, Result, work_folder};

const LOCK_SECONDS: u64 = 300;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct BundledDebs {
    names: Vec<String>,
    /// The digest of each offer after the first, which is the index.
    files: Vec<String>,
}

pub struct Install {
    repository: tempfile::TempDir,
    /// Indexes into `files`.
    wanted: Vec<usize>,
}

impl Module for BundledDebs {
    const ISOLATED: bool = true;
    type Step = Install;

    fn plan(&self, node: &Node) -> Result<Plan<Install>> {
        let prepare = || -> io::Result<_> {
            let repository = work_folder(node)?;
            let folder = repository.path();
            fs::create_dir_all(folder.join("lists/partial"))?;
            node.channel().receive(0, &mut File::create(folder.join("Packages"))?)?;
            let line = format!("deb [trusted=yes] \"copy:{}\" ./\n", folder.display());
            fs::write(folder.join("sources.list"), line).map(|()| repository)
        };
        let repository =
            prepare().map_err(|error| Failure::because("cannot store the index", error))?;
        apt(node, repository.path())?.arg("update").run()?;
        let listed = self.install(node, repository.path())?.arg("--print-uris").run()?.stdout;
        let wanted =
            Vec::from_iter((0..self.files.len()).filter(|at| listed.contains(&self.files[*at])));
        let step = (!wanted.is_empty()).then_some(Install { repository, wanted });
        Ok(Plan::new(Vec::from_iter(step), Report::new()))
    }

    fn apply(&self, step: Install, node: &Node, report: &mut Report) -> Result<()> {
        let folder = step.repository.path();
        for index in step.wanted {
            let path = folder.join(format!("{}.deb", self.files[index]));
            File::create(&path)
                .and_then(|mut file| node.channel().receive(index + 1, &mut file))
                .map_err(|error| Failure::at("write", &path, error))?;
        }
        let output = lock::run_when_free(LOCK_SECONDS, &|| self.install(node, folder))?;
        output.require_success()?;
        report.set("stdout", output.stdout);
        Ok(())
    }
}

impl BundledDebs {
    fn install<'a>(&self, node: &'a Node, folder: &Path) -> Result<Program<'a>> {
        if let Some(name) = self.names.iter().find(|name| name.starts_with('-')) {
            return Err(Failure::new(format!("{name} is no package's name")));
        }
        let flags = ["install", "--yes", "--no-install-recommends", "--no-remove", "--no-upgrade"];
        Ok(apt(node, folder)?.args(flags).args(&self.names))
    }
}

/// The node's own sources and lists are neither read nor changed.
fn apt<'a>(node: &'a Node, folder: &Path) -> Result<Program<'a>> {
    let folder = folder.display();
    let settings = [
        format!("Dir::Etc::SourceList={folder}/sources.list"),
        "Dir::Etc::SourceParts=-".into(),
        format!("Dir::State::Lists={folder}/lists"),
        "Dir::Cache::pkgcache=".into(),
        "Dir::Cache::srcpkgcache=".into(),
        format!("Dir::Cache::Archives={folder}/lists"),
        "APT::Sandbox::User=root".into(),
        "Dpkg::Options::=--force-confold".into(),
    ];
    let apt = node.program("apt-get")?.env("DEBIAN_FRONTEND", "noninteractive");
    Ok(apt.args(settings.iter().flat_map(|setting| ["-o", setting])))
}
