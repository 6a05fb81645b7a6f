//! The node's half of `bundle_rpms`: dnf, with the bundle's repositories as its only ones.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use serde::Deserialize;

use super::explain;
use super::table::Changes;
use crate::package::{lock, rpm};
use crate::sys::Algorithm;
use crate::system::not_an_option;
use crate::{Failure, Module, Node, Output, Plan, Report, Result, work_folder};

const LOCK_SECONDS: u64 = 300;
const REPOSITORY_PREFIX: &str = "muster-bundle-";

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct BundledRpms {
    names: Vec<String>,
    repositories: Vec<Repository>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Repository {
    /// The offer of its `primary.xml`.
    index: usize,
    /// Each package's offer and its file's name in that index, by the name that rpm gives it.
    packages: BTreeMap<String, (usize, String)>,
    gpgcheck: bool,
    key: Option<String>,
}

pub struct Install {
    folder: tempfile::TempDir,
    names: Vec<String>,
    /// The offers that dnf wants, and where it looks for them.
    files: Vec<(usize, PathBuf)>,
}

impl Module for BundledRpms {
    const ISOLATED: bool = true;
    type Step = Install;

    fn plan(&self, node: &Node) -> Result<Plan<Install>> {
        let mut names = Vec::new();
        for name in &self.names {
            not_an_option("name", name)?;
            if rpm::query(node, None, &["--whatprovides", name])?.is_empty() {
                names.push(name.clone());
            }
        }
        if names.is_empty() {
            return Ok(Plan::unchanged(Report::new()));
        }
        let unstored = |error| Failure::because("cannot store the index", error);
        let folder = work_folder(node).map_err(unstored)?;
        let places =
            (0..).map(|place: u32| folder.path().join(format!("{REPOSITORY_PREFIX}{place}")));
        for (repository, place) in self.repositories.iter().zip(places.clone()) {
            repository.lay_out(node, &place).map_err(unstored)?;
        }
        let rehearsal = install(node, folder.path(), &names, "--assumeno")?;
        let added = Changes::foreseen(&rehearsal.stdout, &[]).added;
        if added.is_empty() || !rehearsal.stderr.contains("Operation aborted") {
            return Err(explain(&rehearsal));
        }
        let added = Vec::from_iter(added.iter().map(ToString::to_string));
        let files = self.repositories.iter().zip(places).flat_map(|(repository, place)| {
            let held = added.iter().filter_map(|package| repository.packages.get(package));
            held.map(move |(offer, name)| (*offer, place.join(name)))
        });
        let files = files.collect();
        let results = Vec::from_iter(added.iter().map(|package| format!("Installed: {package}")));
        Ok(Plan::new(
            vec![Install { folder, names, files }],
            Report::new().with("results", results),
        ))
    }

    fn apply(&self, step: Install, node: &Node, report: &mut Report) -> Result<()> {
        for (offer, path) in &step.files {
            File::create(path)
                .and_then(|mut file| node.channel().receive(*offer, &mut file))
                .map_err(|error| Failure::at("write", path, error))?;
        }
        let output = install(node, step.folder.path(), &step.names, "--assumeyes")?;
        if !output.succeeded() {
            return Err(explain(&output));
        }
        report.set("stdout", output.stdout);
        Ok(())
    }
}

impl Repository {
    /// Makes `place` a repository without its packages, with a `.repo` file beside it.
    fn lay_out(&self, node: &Node, place: &Path) -> io::Result<()> {
        let primary = place.join("repodata/primary.xml");
        fs::create_dir_all(place.join("repodata"))?;
        node.channel().receive(self.index, &mut File::create(&primary)?)?;
        let digest = Algorithm::Sha256.of_file(&primary)?;
        let repomd = format!(
            r#"<repomd xmlns="http://linux.duke.edu/metadata/repo"><data type="primary"><checksum type="sha256">{digest}</checksum><location href="repodata/primary.xml"/></data></repomd>"#
        );
        fs::write(place.join("repodata/repomd.xml"), repomd)?;
        let (id, url) = (place.file_name().unwrap_or_default().display(), place.display());
        let mut settings = format!(
            "[{id}]\nname={id}\nbaseurl=file://{url}\ngpgcheck={}\nrepo_gpgcheck=0\nskip_if_unavailable=0\n",
            u8::from(self.gpgcheck)
        );
        if let Some(key) = &self.key {
            fs::write(place.join("key.asc"), key)?;
            settings += &format!("gpgkey=file://{url}/key.asc\n");
        }
        fs::write(place.with_extension("repo"), settings)
    }
}

/// The node's own repositories and their cache are neither read nor changed.
fn install(node: &Node, folder: &Path, names: &[String], answer: &str) -> Result<Output> {
    let program = if node.find_program("dnf5").is_some() { "dnf5" } else { "dnf" };
    let folder = folder.display();
    let mut settings = vec![
        format!("reposdir={folder}"),
        format!("cachedir={folder}/cache"),
        "install_weak_deps=0".into(),
        "best=0".into(),
    ];
    settings.extend((program == "dnf5").then(|| format!("system_cachedir={folder}/cache")));
    lock::run_when_free(LOCK_SECONDS, &|| {
        Ok(node
            .program(program)?
            .args(settings.iter().map(|setting| format!("--setopt={setting}")))
            .arg(format!("--repo={REPOSITORY_PREFIX}*"))
            // It would wait for Red Hat's servers.
            .arg("--disableplugin=subscription-manager")
            .args([answer, "install"])
            .args(names))
    })
}
