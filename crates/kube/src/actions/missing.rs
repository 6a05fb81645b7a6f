use serde::Deserialize;

use crate::action::{Call, Result};
use crate::artifacts::{HostChanges, Site};
use crate::module::Traits;
use crate::value::{Map, Value};

pub const TRAITS: Traits = Traits { checks_bundle: true, ..Traits::NONE };

/// Name all that a host needs in this run and the bundle lacks.
///
/// It counts the release's programs and images, `kube_addons`, and what the site declares. The
/// result lists what is `missing`, and the `images` of the add-ons and the site's roles. An image
/// that the node has is not missing. It changes nothing and does not fail for what it finds.
///
/// ```yaml
/// - bundle_missing:
///     architecture: amd64
///     version: v1.34.3
///     steps: [v1.34.3]
///     programs: [kubeadm, kubelet]
///     configuration: {imageRepository: registry.k8s.io}
/// ```
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct BundleMissing {
    #[serde(rename = "*machine")]
    changes: HostChanges,
    /// The site's own registry has the images, so the bundle need not.
    #[serde(default)]
    images_are_served: bool,
}

pub async fn run(call: &Call<'_>) -> Result<Map> {
    let (task, bundle): (BundleMissing, _) = (call.parameters()?, super::required(call)?.clone());
    let site = Site::with_its_roles(call.catalog, call.variables, &[call.host])?;
    let needs = site.needs_of(call.host, &task.changes)?;
    let mut gaps = super::watched(call, move |watch| bundle.gaps(&needs, watch)).await?;
    if !task.images_are_served && !gaps.missing_images.is_empty() {
        let lacking = super::images::lacking(call, gaps.missing_images.keys().collect()).await?;
        gaps.missing.extend(lacking.iter().filter_map(|name| gaps.missing_images.remove(name)));
    }
    Ok(Map::new()
        .with("changed", false)
        .with("missing", Value::from_iter(gaps.missing))
        .with("images", Value::from_iter(gaps.site_images.into_iter().map(String::from))))
}
