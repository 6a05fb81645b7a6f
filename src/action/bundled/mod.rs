//! Actions that take artifacts from the run's bundle or, without one, from the network.

pub mod addon;
pub mod cached_download;
pub mod debs;
pub mod images;
pub mod missing;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;

use super::{Call, Result};
use crate::bundle::{self, Access, Bundle, Downloads, Supply, Watch};
use crate::module::{self, BUNDLED, Failure};
use crate::transport::Payload;
use crate::value::Map;

/// Runs the task's own module. Under a bundle, what it would download travels with it instead.
pub async fn run_module(call: &Call<'_>) -> Result<Map> {
    let (mut args, mut payloads) = (call.args.clone(), Vec::new());
    args.remove(BUNDLED);
    if let Some(bundle) = &call.config.bundle {
        let urls = bundle::urls_of(call.name, &args, call.renderer)?;
        for url in &urls {
            let digest = bundle.at(url).map_err(|failure| {
                let advice =
                    "Add it to bundle_artifacts; or to bundle_site_urls, if the site serves it";
                Failure::new(format!("{}. {advice}", failure.message))
            })?;
            payloads.push(Payload::Part(bundle.part(digest)?));
        }
        args.extend((!urls.is_empty()).then_some((BUNDLED, urls)));
    }
    call.run_with(call.name, args, payloads).await
}

fn required<'a>(call: &'a Call<'_>) -> Result<&'a Arc<Bundle>> {
    let absent = || Failure::new(format!("{} needs a run with --bundle", call.name)).into();
    call.config.bundle.as_ref().ok_or_else(absent)
}

/// Does blocking work on another thread, and shows how far its transfers are.
async fn watched<T: Send + 'static>(
    call: &Call<'_>,
    work: impl FnOnce(Watch) -> module::Result<T> + Send + 'static,
) -> Result<T> {
    let transfers = Arc::new(Mutex::new(BTreeMap::new()));
    let shared = transfers.clone();
    let watch: Watch = Arc::new(move |what, done, total| {
        shared.lock().insert(what.to_owned(), (done, total));
    });
    let mut work = tokio::task::spawn_blocking(move || work(watch));
    loop {
        if let Ok(outcome) = tokio::time::timeout(Duration::from_millis(100), &mut work).await {
            return Ok(outcome.map_err(|error| Failure::because("a download crashed", error))??);
        }
        let (done, total) =
            transfers.lock().values().fold((0, 0), |sum, one| (sum.0 + one.0, sum.1 + one.1));
        call.remote.show_transfer(done, total);
    }
}

async fn supplied<T: Send + 'static>(
    call: &Call<'_>,
    work: impl FnOnce(&dyn Supply) -> module::Result<T> + Send + 'static,
) -> Result<T> {
    let bundle = call.config.bundle.clone();
    watched(call, move |watch| match bundle {
        Some(bundle) => work(&bundle.supply(watch)?),
        None => work(&Downloads::new(Access::default(), watch)?),
    })
    .await
}
