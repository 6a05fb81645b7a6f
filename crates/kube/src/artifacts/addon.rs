//! Add-ons: manifests and Helm charts, and where their content is.

use std::path::{Path, PathBuf};
use std::{fs, io};

use serde::Deserialize;

use crate::bundle::{Chart, File, Reference, Supply};
use crate::diagnostic::{Diagnostic, Result};
use crate::loader::Loader;
use crate::module;
use crate::sys::Failure;
use crate::template::{FileOptions, Renderer};
use crate::value::Map;

#[derive(Clone, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Addon {
    pub name: String,
    manifest: Option<String>,
    chart: Option<String>,
    repo: Option<String>,
    version: Option<String>,
    checksum: Option<String>,
    pub namespace: Option<String>,
    #[serde(default)]
    pub values: Map,
    /// Those that its objects do not name, such as the ones that an operator starts.
    #[serde(default)]
    pub images: Vec<Reference>,
    /// Of the nodes that run it; all, if empty.
    #[serde(default)]
    pub architectures: Vec<String>,
    /// Whether nodes are Ready only once it runs.
    #[serde(default)]
    pub pod_network: bool,
    /// Of a network from `kube_network_plan`, to go in its manifest.
    subnets: Option<crate::network::addon::Subnets>,
}

#[derive(Clone, PartialEq)]
pub enum Source {
    File(File),
    Chart(Chart),
    /// One of the site's own files.
    Local(Vec<u8>),
}

/// Where an add-on's content is.
enum Location {
    Remote(Source),
    /// As the entry spells it.
    Local(String),
}

impl Addon {
    pub fn is_chart(&self) -> bool {
        self.chart.is_some()
    }

    pub fn filled_in(&self, content: Vec<u8>) -> module::Result<Vec<u8>> {
        match &self.subnets {
            Some(subnets) => subnets.fill_in(&content),
            None => Ok(content),
        }
    }

    fn wrong(&self, cause: &str) -> Diagnostic {
        Diagnostic::new(format!("the add-on {:?} {cause}", self.name))
    }

    /// Checks the entry, and gives the site's own file or folder that it names, if any.
    pub fn local_path(&self) -> Result<Option<String>> {
        Ok(match self.location()? {
            Location::Local(place) => Some(place),
            Location::Remote(_) => None,
        })
    }

    fn location(&self) -> Result<Location> {
        let wrong = |cause: &str| self.wrong(cause);
        if !is_label(&self.name) || !self.namespace.as_deref().is_none_or(is_label) {
            return Err(wrong(
                "needs a name and namespace of lower-case letters, digits and dashes",
            ));
        }
        let has_chart_keys =
            self.repo.is_some() || self.version.is_some() || !self.values.is_empty();
        let place = match (&self.manifest, &self.chart) {
            (Some(_), None) if has_chart_keys => {
                return Err(wrong("is a manifest, which has no repo, version or values"));
            }
            (Some(place), None) | (None, Some(place)) => place.clone(),
            _ => return Err(wrong("needs either `manifest` or `chart`")),
        };
        let is_named = self.is_chart() && (self.repo.is_some() || place.starts_with("oci://"));
        if self.checksum.is_some() && (is_named || !place.contains("://")) {
            return Err(wrong("has a checksum, which only a file's URL can have"));
        }
        match &self.version {
            Some(version) if is_named => {
                let (repo, version) = (self.repo.clone(), version.clone());
                Ok(Location::Remote(Source::Chart(Chart { repo, name: place, version })))
            }
            None if is_named => Err(wrong("needs the exact `version` of its chart")),
            Some(_) => Err(wrong("has a version, but no `repo` to find it in")),
            None if place.contains("://") => {
                let checksum = self.checksum.clone();
                Ok(Location::Remote(Source::File(File {
                    url: place,
                    checksum,
                    checksum_url: None,
                })))
            }
            None => Ok(Location::Local(place)),
        }
    }

    /// Checks the entry, and reads what it names among the site's files.
    pub fn source(&self, renderer: &Renderer, loader: &Loader) -> Result<Source> {
        let place = match self.location()? {
            Location::Remote(source) => return Ok(source),
            Location::Local(place) => place,
        };
        let cannot_read = |error: io::Error| self.wrong(&format!("cannot read {place}: {error}"));
        let path = std::path::absolute(&place).map_err(cannot_read)?;
        Ok(Source::Local(match path.metadata().map_err(cannot_read)?.is_dir() {
            true if self.is_chart() => packed(&path).map_err(cannot_read)?,
            _ if self.is_chart() => loader.bytes(&path)?,
            _ if place.ends_with(".j2") => {
                renderer.render_file(&path, &FileOptions::default())?.into()
            }
            _ => loader.text(&path)?.into(),
        }))
    }
}

impl Source {
    pub fn content(&self, supply: &dyn Supply) -> module::Result<Vec<u8>> {
        let path = supply.cache().path(&match self {
            Self::Local(bytes) => return Ok(bytes.clone()),
            Self::File(file) => supply.file(file)?,
            Self::Chart(chart) => supply.chart(chart)?,
        });
        fs::read(&path).map_err(|error| Failure::at("read", &path, error))
    }
}

fn is_label(name: &str) -> bool {
    let is_allowed = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '-';
    (1..=53).contains(&name.len()) && name.chars().all(is_allowed) && name.trim_matches('-') == name
}

/// A chart's folder as an archive whose bytes depend on the files' names and content alone.
fn packed(folder: &Path) -> io::Result<Vec<u8>> {
    const DEEPEST: usize = 32;
    fs::metadata(folder.join("Chart.yaml"))
        .map_err(|_| io::Error::other("it has no Chart.yaml"))?;
    let gzip = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    let (mut archive, mut pending) = (tar::Builder::new(gzip), vec![PathBuf::new()]);
    while let Some(name) = pending.pop() {
        let path = folder.join(&name);
        if name.components().count() > DEEPEST {
            return Err(io::Error::other("its folders link in a circle"));
        } else if path.is_dir() {
            let entries = fs::read_dir(&path)?.map(|entry| Ok(entry?.file_name()));
            let mut entries = entries.collect::<io::Result<Vec<_>>>()?;
            entries.retain(|entry| !entry.as_encoded_bytes().starts_with(b"."));
            entries.sort();
            pending.extend(entries.iter().map(|entry| name.join(entry)));
        } else {
            let (content, mut header) = (fs::read(&path)?, tar::Header::new_gnu());
            header.set_size(content.len() as u64);
            header.set_mode(0o644);
            archive.append_data(&mut header, Path::new("chart").join(name), &content[..])?;
        }
    }
    archive.into_inner()?.finish()
}
