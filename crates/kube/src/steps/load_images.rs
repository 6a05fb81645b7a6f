//! The node's half of `bundle_images`.

use std::collections::BTreeSet;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use serde_json::{Value as Json, json};

use super::to_value;
use crate::module::{Failure, Module, Node, Plan, Report, Result};
use crate::observe::kubelet;
use crate::program;
use crate::runtime::{Containerd, Runtime};

const BLOCK: u64 = 512;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct LoadImages {
    images: Vec<Loadable>,
    /// The digest of each offer.
    #[serde(default)]
    blobs: Vec<String>,
    /// Only say which images are `lacking`.
    #[serde(default)]
    ask: bool,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Loadable {
    /// As the runtime spells it.
    pub name: String,
    /// `None` for one that the bundle cannot give, so that the node must have it.
    pub id: Option<String>,
    /// The descriptor of its index or manifest.
    #[serde(default)]
    pub root: Json,
    #[serde(default)]
    pub blobs: Vec<String>,
}

pub enum Step {
    Import(PathBuf, Vec<Loadable>),
    Pin(PathBuf, String),
}

impl Module for LoadImages {
    const ISOLATED: bool = true;
    type Step = Step;

    fn plan(&self, node: &Node) -> Result<Plan<Step>> {
        let socket = kubelet::Service::observe(node).settings().runtime_socket();
        let may_lack_runtime = self.ask || node.job().check_mode;
        let mut lacking = self.images.clone();
        let looked = program::wait_until(
            "the container runtime",
            if may_lack_runtime { 0 } else { 60 },
            || {
                let socket = socket.as_ref().ok_or_else(|| Failure::new("none is listening"))?;
                lacking = self.lacking(socket)?;
                Ok(Vec::new())
            },
        );
        let names = Vec::from_iter(lacking.iter().map(|image| &image.name));
        let report = Report::new().with("lacking", to_value(&names)?);
        let socket = socket.unwrap_or_default();
        match looked {
            _ if self.ask => return Ok(Plan::unchanged(report)),
            Err(_) if may_lack_runtime => {
                return Ok(Plan::new(vec![Step::Import(socket, lacking)], report));
            }
            other => other?,
        }
        if let Some(image) = lacking.iter().find(|image| image.id.is_none()) {
            return Err(Failure::new(format!(
                "neither the node nor the bundle has {}",
                image.name
            )));
        }
        let runtime =
            Runtime::at(&socket).version().map_err(|error| Failure::at("ask", &socket, error))?;
        if !runtime.starts_with("containerd") {
            return Err(Failure::new(format!(
                "images are loaded only into containerd, not {runtime}; use `muster bundle push`, \
                 and add `images` to kube_site_serves"
            )));
        }
        let pinned = Containerd { node, socket: &socket }.pinned()?;
        let unpinned = self.images.iter().map(|image| &image.name);
        let unpinned = unpinned.filter(|name| !pinned.contains(*name) || names.contains(name));
        let pins = Vec::from_iter(unpinned.map(|name| Step::Pin(socket.clone(), name.clone())));
        let mut steps = Vec::new();
        if !lacking.is_empty() {
            steps.push(Step::Import(socket, lacking));
        }
        steps.extend(pins);
        Ok(Plan::new(steps, report))
    }

    fn apply(&self, step: Step, node: &Node, _report: &mut Report) -> Result<()> {
        match step {
            Step::Pin(socket, name) => Containerd { node, socket: &socket }.pin(&name),
            Step::Import(socket, images) => {
                let containerd = Containerd { node, socket: &socket };
                let present = containerd.content()?;
                containerd.import(|out| self.write_archive(node, &images, &present, out))?;
                program::wait_until("the runtime to offer the images", 60, || {
                    Ok(self.lacking(&socket)?.into_iter().map(|image| image.name).collect())
                })
            }
        }
    }
}

impl LoadImages {
    /// Those that the kubelet would not find, or would find with other content.
    fn lacking(&self, socket: &Path) -> Result<Vec<Loadable>> {
        let mut lacking = Vec::new();
        for image in &self.images {
            let found = Runtime::at(socket).image_id(&image.name);
            let found = found.map_err(|error| Failure::at("ask", socket, error))?;
            if found.is_none() || image.id.is_some() && found != image.id {
                lacking.push(image.clone());
            }
        }
        Ok(lacking)
    }

    fn write_archive(
        &self,
        node: &Node,
        images: &[Loadable],
        present: &BTreeSet<String>,
        out: &mut dyn Write,
    ) -> io::Result<()> {
        let roots = Vec::from_iter(images.iter().map(|image| {
            let mut root = image.root.as_object().cloned().unwrap_or_default();
            root.insert("annotations".into(), json!({"io.containerd.image.name": image.name}));
            root
        }));
        for (name, document) in [
            ("oci-layout", json!({"imageLayoutVersion": "1.0.0"})),
            ("index.json", json!({"schemaVersion": 2, "manifests": roots})),
        ] {
            let text = document.to_string();
            entry(out, name, text.len() as u64, |out| out.write_all(text.as_bytes()))?;
        }
        for (index, (digest, offer)) in self.blobs.iter().zip(&node.job().offers).enumerate() {
            if !present.contains(digest) && images.iter().any(|image| image.blobs.contains(digest))
            {
                let name = format!("blobs/{}", digest.replace(':', "/"));
                entry(out, &name, offer.size, |out| node.channel().receive(index, out))?;
            }
        }
        out.write_all(&[0; 2 * BLOCK as usize])
    }
}

fn entry(
    out: &mut dyn Write,
    name: &str,
    size: u64,
    content: impl FnOnce(&mut dyn Write) -> io::Result<()>,
) -> io::Result<()> {
    out.write_all(crate::sys::tar_header(name, size)?.as_bytes())?;
    content(out)?;
    out.write_all(&vec![0; (size.next_multiple_of(BLOCK) - size) as usize])
}
