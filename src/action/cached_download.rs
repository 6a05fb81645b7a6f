use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;
use parking_lot::Mutex;
use serde::Deserialize;

use super::{Call, Result};
use crate::bundle::{Cache, Sha256};
use crate::module::{self, Failure};
use crate::value::Map;

/// Download files to the controller's cache, in parallel, and verify them.
///
/// The result's `paths` gives each URL's file, for `copy` to push. It changes no host, so it runs
/// in check mode too. The cache is `$XDG_CACHE_HOME/muster`.
///
/// ```yaml
/// - cached_download:
///     files:
///       - url: https://mirror.example/tool
///         checksum_url: https://mirror.example/tool.sha256
///   run_once: true
///   register: downloads
/// ```
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct CachedDownload {
    /// Each with its `url` and the `checksum_url` of a file that lists its SHA-256. One that is
    /// listed twice is fetched once.
    files: Vec<File>,
    /// SHA-256 digests by URL, which take the place of the published ones.
    #[serde(default)]
    checksums: BTreeMap<String, Sha256>,
}

#[derive(Deserialize)]
struct File {
    url: String,
    checksum_url: String,
}

pub async fn run(call: &Call<'_>) -> Result<Map> {
    let CachedDownload { files, mut checksums } = call.parameters()?;
    let files: BTreeMap<_, _> =
        files.into_iter().map(|file| (file.url, file.checksum_url)).collect();
    let progress = Arc::new(Mutex::new(vec![(0, 0); files.len()]));
    let downloads = files.clone().into_iter().enumerate().map(|(index, (url, checksum_url))| {
        let (pinned, progress) = (checksums.remove(&url), progress.clone());
        tokio::task::spawn_blocking(move || -> module::Result<PathBuf> {
            let digest = pinned.map_or_else(|| Cache::published_digest(&url, &checksum_url), Ok)?;
            Cache::of_user()?
                .fetch(&url, &digest, &|done, total| progress.lock()[index] = (done, total))
        })
    });
    let mut downloads = std::pin::pin!(join_all(downloads));
    let outcomes = loop {
        if let Ok(outcomes) = tokio::time::timeout(Duration::from_millis(100), &mut downloads).await
        {
            break outcomes;
        }
        let (done, total) =
            progress.lock().iter().fold((0, 0), |sum, one| (sum.0 + one.0, sum.1 + one.1));
        call.remote.show_transfer(done, total);
    };

    let (mut paths, mut failures) = (Map::new(), Vec::new());
    for (url, outcome) in files.into_keys().zip(outcomes) {
        match outcome.unwrap_or_else(|error| Err(Failure::because("a download crashed", error))) {
            Ok(path) => drop(paths.insert(url, path.to_string_lossy().into_owned())),
            Err(failure) => failures.push(failure.message),
        }
    }
    if !failures.is_empty() {
        return Err(Failure::new(failures.join("\n")).into());
    }
    Ok(Map::new().with("changed", false).with("paths", paths))
}
