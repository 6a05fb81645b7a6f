use std::fs;

use serde::Deserialize;
use serde_json::{Value as Json, json};

use super::init::if_empty;
use super::one_step;
use super::revive_etcd::restore_alone;
use crate::backup::files::Archive;
use crate::backup::objects::Objects;
use crate::backup::{OBJECTS, Record, SNAPSHOT};
use crate::etcd::tools;
use crate::kubeadm::{self, KubeadmLock, Run, Verb};
use crate::module::{Failure, Module, Node, NodePath, Plan, Report, Result};
use crate::observe::address::bracketed;
use crate::observe::{Configuration, ETCD, Host, Manifest, Membership, document};
use crate::sys::create_parents;
use crate::version::short_name;
use crate::{patches, program};

/// Found a cluster again on this empty machine, with a backup's authorities, keys and etcd data.
///
/// It runs `kubeadm init` on that data, and leaves the add-ons as the data has them.
///
/// ```yaml
/// - kube_rebuild:
///     path: /var/lib/muster/rebuild
///     init: {localAPIEndpoint: {advertiseAddress: 192.0.2.11}}
///     configuration: "{{ kube_recovery.configuration }}"
///     images: "{{ kube_release_images.images }}"
/// ```
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Rebuild {
    /// The folder of the backup's files, on the node.
    path: NodePath,
    /// Fields of the `InitConfiguration`, with the node's address.
    init: Json,
    /// The `ClusterConfiguration`.
    configuration: Configuration,
    /// The release's images, as `kube_images` lists them. etcd's has the tool that restores.
    images: Vec<String>,
}

impl Module for Rebuild {
    const ISOLATED: bool = true;
    type Step = (KubeadmLock, Host);

    fn plan(&self, node: &Node) -> Result<Plan<Self::Step>> {
        Ok(match if_empty(node)? {
            Some(step) => {
                one_step(step, format!("kubeadm init, on the data in {}", self.path.display()))
            }
            None => Plan::unchanged(Report::new()),
        })
    }

    fn apply(&self, (lock, host): Self::Step, node: &Node, report: &mut Report) -> Result<()> {
        let (record, snapshot) = (Record::read_in(&self.path)?, self.path.join(SNAPSHOT));
        let (archive, etcd) = (Archive::open_in(&self.path, &record)?, self.member(&host)?);
        let run = self.init(&host, &etcd, report)?;
        tools::check_digest(&snapshot)?;
        program::systemctl(node, &["stop", "kubelet"])?;
        restore_alone(node, &host, &etcd, &snapshot, false)?;
        for file in archive.shared_files() {
            create_parents(&file.path)?;
            file.put_back(node)?;
        }
        tools::exchange(&etcd, &self.path)?;
        let outcome = lock.run(node, &run, report);
        // No reset would take away the data of a member that has no manifest, and it would stop the next run.
        if outcome.is_err()
            && (Host::observe(node)?.membership == Membership::Empty
                || Manifest::read(ETCD).is_none())
        {
            let _ = fs::remove_dir_all(etcd.data_folder().join("member"));
        }
        outcome
    }
}

impl Rebuild {
    /// As much of the manifest that kubeadm will write as a restore reads.
    fn member(&self, host: &Host) -> Result<Manifest> {
        let image = self.images.iter().find(|image| short_name(image) == ETCD);
        let image = image.ok_or_else(|| Failure::new("the release's images have none of etcd"))?;
        let address = document::string(&self.init["localAPIEndpoint"]["advertiseAddress"]);
        let address =
            address.ok_or_else(|| Failure::new("init has no localAPIEndpoint.advertiseAddress"))?;
        let name =
            document::string(&self.init["nodeRegistration"]["name"]).unwrap_or(&host.node_name);
        let command = [
            format!("--name={name}"),
            format!(
                "--data-dir={}",
                self.configuration.text("/etcd/local/dataDir").unwrap_or("/var/lib/etcd")
            ),
            format!("--initial-advertise-peer-urls=https://{}:2380", bracketed(address)),
        ];
        Ok(Manifest::parse(
            json!({"spec": {"containers": [{"image": image, "command": command}]}}).to_string(),
        ))
    }

    fn init(&self, host: &Host, etcd: &Manifest, report: &mut Report) -> Result<Run> {
        let version = self
            .configuration
            .version()
            .ok_or_else(|| Failure::new("the configuration names no version"))?;
        let mut init = self.init.clone();
        patches::drop_missing_folder(&mut init, report);
        init["kind"] = "InitConfiguration".into();
        let mut ignored = document::strings(&init["nodeRegistration"]["ignorePreflightErrors"]);
        ignored.push(format!("DirAvailable-{}", etcd.data_folder().display()).replace('/', "-"));
        init["nodeRegistration"]["ignorePreflightErrors"] = json!(ignored);
        init["skipPhases"] = json!(["addon"]);
        let kubelet =
            Objects::read(&self.path.join(OBJECTS))?.document("kubelet-config", "kubelet");
        let mut documents = vec![init, self.configuration.clone().for_release(version).0, kubelet];
        documents.retain(Json::is_object);
        Ok(Run {
            program: kubeadm::installed(host, version)?.to_owned(),
            verb: Verb::Init,
            arguments: vec!["--skip-token-print".into(), "--skip-certificate-key-print".into()],
            config: Some(kubeadm::config_text(&documents, version)),
            secrets: Vec::new(),
            passes_proxy: true,
        })
    }
}
