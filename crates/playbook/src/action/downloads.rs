//! What a task would download, and how it travels with the task in a run under `--bundle`.

use super::{Call, Result};
use crate::diagnostic;
use crate::module::{BUNDLED, Traits};
use crate::sys::Failure;
use crate::template::Renderer;
use crate::transport::Payload;
use crate::value::{Map, Value};

/// Runs the task's own module. Under a bundle, what it would download travels with it instead.
pub async fn run_module(call: &Call<'_>) -> Result<Map> {
    let (mut args, mut payloads) = (call.args.clone(), Vec::new());
    args.remove(BUNDLED);
    if let Some(bundle) = call.bundle {
        let urls = urls_of(call.catalog.traits(call.name), &args, call.renderer)?;
        for url in &urls {
            let digest = bundle.at(url).map_err(|failure| {
                let advice =
                    "Add it to bundle_artifacts; or to bundle_site_urls, if the site serves it";
                Failure::new(format!("{}. {advice}", failure.message))
            })?;
            payloads.push(Payload::Part(bundle.part(digest)?));
        }
        if !urls.is_empty() {
            args.insert(BUNDLED, urls);
        }
    }
    call.run_with(call.name, args, payloads).await
}

/// The URLs that a task would download, but for those that the site serves itself.
pub fn urls_of(
    traits: &Traits,
    args: &Map,
    renderer: &Renderer,
) -> diagnostic::Result<Vec<String>> {
    let values =
        traits.downloads.iter().filter_map(|name| args.get(name)).flat_map(Value::one_or_many);
    let url = |text: &str| {
        let start = ["http://", "https://"].iter().filter_map(|scheme| text.find(scheme)).min()?;
        // After nothing, or after a checksum's `ALGORITHM:`.
        let is_whole =
            text[..start].trim().trim_end_matches(':').chars().all(char::is_alphanumeric);
        if is_whole { Some(text[start..].trim().to_owned()) } else { None }
    };
    let mut urls =
        Vec::from_iter(values.filter_map(Value::as_str).flat_map(str::lines).filter_map(url));
    if !urls.is_empty() {
        let own = renderer.variable("bundle_site_urls")?.unwrap_or_default();
        let own = Vec::from_iter(own.one_or_many().iter().filter_map(Value::as_str));
        urls.retain(|url| !own.iter().any(|start| url.starts_with(start)));
    }
    Ok(urls)
}
