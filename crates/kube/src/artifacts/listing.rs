//! Which images a release or an add-on runs. kubeadm and helm know, so the controller asks them;
//! a bundle keeps the answers, so that the far side need ask only if its settings differ.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, Permissions};
use std::io::{self, Seek, Write};
use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use parking_lot::Mutex;
use serde_json::{Value as Json, json};
use tempfile::NamedTempFile;

use super::{Addon, Source};
use crate::bundle::{File, Reference, Sha256, Supply, WantedImage};
use crate::diagnostic::{self, Diagnostic};
use crate::steps::images;
use crate::sys::{Failure, Result, finish_writing};
use crate::value::Value;
use crate::yaml;

/// A program for the controller's own architecture, and the Kubernetes that it is asked about.
#[derive(Clone, PartialEq)]
pub struct Tool {
    pub file: File,
    pub release: Option<String>,
}

#[derive(Clone, PartialEq)]
pub struct Release {
    pub kubeadm: Tool,
    /// What [`naming_settings`] keeps.
    pub settings: Json,
    /// The repository to take the images from, if it is not the one that they are named for.
    pub source: Option<String>,
    pub control_plane: bool,
    pub unused_addons: Vec<String>,
}

/// The fields of a `ClusterConfiguration` that bear on the images' names.
pub fn naming_settings(configuration: &Json) -> Json {
    let mut settings = json!({"kind": "ClusterConfiguration"});
    for path in [
        "/imageRepository",
        "/dns/imageRepository",
        "/dns/imageTag",
        "/etcd/local/imageRepository",
        "/etcd/local/imageTag",
    ] {
        let text = configuration.pointer(path).and_then(Json::as_str);
        if let Some(text) = text.filter(|text| !text.is_empty()) {
            *path.split('/').skip(1).fold(&mut settings, |within, key| &mut within[key]) =
                text.into();
        }
    }
    if configuration.pointer("/etcd/external").is_some_and(Json::is_object) {
        settings["etcd"] = json!({"external": {"endpoints": ["http://192.0.2.1:2379"]}});
    }
    settings
}

impl Release {
    pub fn images(&self, supply: &dyn Supply) -> Result<Vec<WantedImage>> {
        let names = self.list(&self.settings, supply)?;
        let mut at_source = self.settings.clone();
        self.source.iter().for_each(|source| at_source["imageRepository"] = source.as_str().into());
        let pairs = names.into_iter().zip(self.list(&at_source, supply)?);
        let pairs = pairs.filter(|(name, _)| {
            images::is_needed(name.short_name(), self.control_plane, &self.unused_addons)
        });
        let wanted = |(image, source)| WantedImage { image, source: Some(source), archive: None };
        Ok(pairs.map(wanted).collect())
    }

    fn list(&self, settings: &Json, supply: &dyn Supply) -> Result<Vec<Reference>> {
        let version = self.kubeadm.release.as_deref().unwrap_or_default();
        let question = Sha256::of(format!("kubeadm {version} {settings}"));
        let ask = || {
            let config = images::listing_config(settings.clone(), version)?;
            let program = supply.file(&self.kubeadm.file)?;
            let arguments = ["config", "images", "list", "--config=/dev/stdin"];
            let listed = run("kubeadm", &program, &arguments, config.as_bytes(), supply)?;
            listed
                .split_whitespace()
                .map(|name| Reference::parse(name).map_err(Failure::new))
                .collect()
        };
        supply.listing(question.clone(), &|| once(&question, &ask)).map_err(|failure| {
            Failure::because(format!("the images of Kubernetes {version}"), failure.message)
        })
    }
}

pub fn of_addon(
    addon: &Addon,
    source: &Source,
    helm: Option<&Tool>,
    supply: &dyn Supply,
) -> Result<Vec<Reference>> {
    let content = source.content(supply)?;
    let Some(helm) = helm else {
        return images_in(&addon.name, &String::from_utf8_lossy(&content));
    };
    let chart = supply.cache().keep(&content)?.digest;
    let values = serde_json::to_string(&addon.values).unwrap_or_default();
    let namespace = addon.namespace.as_deref().unwrap_or("default");
    let version = helm.release.as_deref().unwrap_or_default();
    let question =
        Sha256::of(format!("helm {} {namespace} {chart} {version} {values}", addon.name));
    let ask = || {
        let program = unpacked_helm(&helm.file, supply)?;
        let chart = supply.cache().path(&chart).to_string_lossy().into_owned();
        let mut arguments = vec!["template", &addon.name, &chart, "--namespace", namespace];
        arguments.extend(["--skip-tests", "--values", "-"]);
        arguments.extend(helm.release.iter().flat_map(|version| ["--kube-version", version]));
        images_in(&addon.name, &run("helm", &program, &arguments, values.as_bytes(), supply)?)
    };
    supply.listing(question.clone(), &|| once(&question, &ask))
}

/// However many hosts have the same question, it is asked once.
fn once(question: &Sha256, ask: &dyn Fn() -> Result<Vec<Reference>>) -> Result<Vec<Reference>> {
    static ANSWERS: Mutex<BTreeMap<Sha256, Vec<Reference>>> = Mutex::new(BTreeMap::new());
    let mut answers = ANSWERS.lock();
    if !answers.contains_key(question) {
        answers.insert(question.clone(), ask()?);
    }
    Ok(answers[question].clone())
}

fn unpacked_helm(release: &File, supply: &dyn Supply) -> Result<Sha256> {
    let path = supply.path(release)?;
    let unpack = || {
        let mut archive = tar::Archive::new(flate2::read::GzDecoder::new(fs::File::open(&path)?));
        for entry in archive.entries()? {
            let entry = entry?;
            if entry.path()?.ends_with("helm") {
                return Ok(supply.cache().store(entry)?.digest);
            }
        }
        Err(io::Error::other("it holds no helm"))
    };
    unpack().map_err(|error| Failure::because("cannot unpack helm's archive", error))
}

/// With a home of its own and no cluster, so that the answer depends on the question alone.
fn run(
    name: &str,
    program: &Sha256,
    arguments: &[&str],
    input: &[u8],
    supply: &dyn Supply,
) -> Result<String> {
    let (program, home) = (supply.cache().path(program), supply.cache().work_folder()?);
    let start = || {
        // A copy, since other downloads may still hold the cached file open, or replace it.
        let mut copy = NamedTempFile::new_in(&home)?;
        io::copy(&mut fs::File::open(&program)?, copy.as_file_mut())?;
        copy.as_file().set_permissions(Permissions::from_mode(0o700))?;
        let program = finish_writing(copy);
        let mut file = tempfile::tempfile_in(&home)?;
        file.write_all(input).and_then(|()| file.rewind())?;
        Command::new(program.path())
            .args(arguments)
            .env_clear()
            .env("HOME", home.path())
            .stdin(file)
            .output()
    };
    let output = start().map_err(|error| {
        Failure::because(format!("only {name} can name them, and it does not run here"), error)
    })?;
    if !output.status.success() {
        return Err(Failure::because(name, String::from_utf8_lossy(&output.stderr).trim()));
    }
    Ok(String::from_utf8_lossy(&output.stdout).into_owned())
}

fn images_in(addon: &str, objects: &str) -> Result<Vec<Reference>> {
    let objects = yaml::parse_data(objects.trim_start_matches('\u{feff}'));
    let objects = objects.map_err(|error| Failure::because("its objects are not YAML", error))?;
    let (mut found, mut always_pulled) = (BTreeSet::new(), BTreeSet::new());
    let mut pending = Vec::from_iter(objects.iter().map(|object| (object, false)));
    while let Some((value, is_container)) = pending.pop() {
        pending.extend(value.as_list().into_iter().flatten().map(|item| (item, is_container)));
        let text = |key| value.get(key).and_then(Value::as_str);
        let Some(fields) = value.as_map() else { continue };
        if matches!(text("kind"), Some("CustomResourceDefinition" | "ConfigMap" | "Secret")) {
            continue;
        }
        let lists_containers = |key: &str| matches!(key, "containers" | "initContainers");
        pending.extend(fields.named().map(|(key, value)| (value, lists_containers(key))));
        // A custom resource's `image` counts only if it could be nothing else.
        let is_whole =
            |name: &str| name.split_once('/').is_some_and(|(_, rest)| rest.contains(':'));
        let image = text("image").filter(|name| is_container || is_whole(name));
        if let Some(image) = image.and_then(|name| Reference::parse(name).ok()) {
            let is_latest = image.digest.is_none() && image.tag.as_deref() == Some("latest");
            if text("imagePullPolicy").map_or(is_latest, |policy| policy == "Always") {
                always_pulled.insert(image.clone());
            }
            found.insert(image);
        }
    }
    for image in always_pulled {
        let message =
            format!("the add-on {addon} pulls {image} at every start, which needs a registry");
        diagnostic::warn(Diagnostic::new(message).hint("set its imagePullPolicy to IfNotPresent"));
    }
    Ok(found.into_iter().collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn images_are_found_in_workloads_and_custom_resources() {
        let objects = "\
kind: CronJob
spec: {jobTemplate: {spec: {containers: [{image: 'busybox:1'}], initContainers: [{image: 'r.test/init:2'}]}}}
---
---
kind: Prometheus
spec: {image: 'r.test/prometheus:3', logo: {image: logo.png}}
---
kind: ConfigMap
data: {image: 'r.test/example:4'}
";
        let names = Vec::from_iter(images_in("a", objects).unwrap().into_iter().map(String::from));
        assert_eq!(names, ["docker.io/library/busybox:1", "r.test/init:2", "r.test/prometheus:3"]);
    }

    #[test]
    fn a_live_cluster_asks_what_its_inventory_asked() {
        let planned = json!({"imageRepository": "r.test", "dns": {"imageTag": "v1"}});
        let live = json!({
            "dns": {"imageTag": "v1", "imageRepository": ""}, "imageRepository": "r.test",
            "etcd": {"local": {"dataDir": "/var/lib/etcd"}}, "kubernetesVersion": "v1.33.4",
        });
        assert_eq!(naming_settings(&live).to_string(), naming_settings(&planned).to_string());
        assert_eq!(naming_settings(&live)["dns"], json!({"imageTag": "v1"}));
    }
}
