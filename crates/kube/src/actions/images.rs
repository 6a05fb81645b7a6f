use std::collections::BTreeSet;

use serde::Deserialize;

use crate::action::{Call, Result};
use crate::bundle::{Reference, Sha256};
use crate::steps::load_images::Loadable;
use crate::sys::Failure;
use crate::transport::Payload;
use crate::value::{Map, Value};

/// Stream images from the bundle into the node's containerd, and pin them.
///
/// Only the layers that the node lacks are sent, and none is stored on the way. The kubelet's
/// garbage collection leaves a pinned image alone. An image that the bundle cannot give must be
/// on the node already.
///
/// ```yaml
/// - bundle_images:
///     images: [registry.example/team/app:1.2]
///     architecture: amd64
/// ```
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct BundleImages {
    /// Their names.
    images: Vec<String>,
    /// The node's, as in `amd64` or `arm64`.
    architecture: String,
}

pub async fn run(call: &Call<'_>) -> Result<Map> {
    let (BundleImages { images, architecture }, bundle) =
        (call.parameters()?, super::required(call)?);
    let names =
        images.iter().map(|name| Ok(Reference::parse(name).map_err(Failure::new)?.in_runtime()));
    let (mut images, mut blobs) = (Vec::new(), BTreeSet::new());
    for name in names.collect::<Result<BTreeSet<_>>>()? {
        let mut loadable = unheld(&name);
        if let Ok((image, build)) = bundle.image(&name, &architecture) {
            blobs.extend(&build.blobs);
            loadable.id = Some(build.id.to_string());
            loadable.root = serde_json::json!(image.root);
            loadable.blobs = build.blobs.iter().map(Sha256::to_string).collect();
        }
        images.push(loadable);
    }
    let payloads = blobs.iter().map(|digest| Ok(Payload::Part(bundle.part(digest)?)));
    let payloads = payloads.collect::<Result<_>>()?;
    let blobs = Value::from_iter(blobs.into_iter().map(Sha256::to_string));
    call.run_with(call.name, arguments(&images)?.with("blobs", blobs), payloads).await
}

/// Those of the images that the node does not have.
pub(super) async fn lacking(call: &Call<'_>, names: Vec<&Reference>) -> Result<Vec<Reference>> {
    let question = arguments(&Vec::from_iter(names.iter().copied().map(unheld)))?;
    let answer = call.run_module("bundle_images", question.with("ask", true)).await?;
    let lacks = |name: &&Reference| match answer.get("lacking") {
        Some(lacking) => lacking.one_or_many().contains(&name.in_runtime().to_string().into()),
        None => true,
    };
    Ok(names.into_iter().filter(lacks).cloned().collect())
}

fn unheld(name: &Reference) -> Loadable {
    Loadable {
        name: name.in_runtime().to_string(),
        id: None,
        root: Default::default(),
        blobs: Vec::new(),
    }
}

fn arguments(images: &[Loadable]) -> Result<Map> {
    let images = Value::from_serialize(&images).map_err(|error| Failure::because("JSON", error))?;
    Ok(Map::new().with("images", images))
}
