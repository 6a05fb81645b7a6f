use std::collections::{BTreeMap, BTreeSet};

use serde::Deserialize;

use crate::action::{Call, Result};
use crate::bundle::{File, Sha256, parallel};
use crate::value::Map;

/// Download files to the controller's cache, in parallel, and verify them.
///
/// The result's `paths` gives each URL's file, for `copy` to push. It changes no host, so it runs
/// in check mode too. The cache is `$XDG_CACHE_HOME/muster`. Under `--bundle` the files come from
/// the bundle.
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
    /// Each with its `url`, and a `checksum` as `get_url` takes it or the `checksum_url` of a file
    /// that lists its SHA-256. One that is listed twice is fetched once.
    files: Vec<Listed>,
    /// SHA-256 digests by URL, which take the place of the published ones.
    #[serde(default)]
    checksums: BTreeMap<String, Sha256>,
}

#[derive(Deserialize)]
struct Listed {
    url: String,
    checksum: Option<String>,
    checksum_url: Option<String>,
}

pub async fn run(call: &Call<'_>) -> Result<Map> {
    let CachedDownload { files, checksums } = call.parameters()?;
    let files =
        BTreeSet::from_iter(files.into_iter().map(|Listed { url, checksum, checksum_url }| File {
            checksum: checksums.get(&url).map(Sha256::to_string).or(checksum),
            url,
            checksum_url,
        }));
    let paths = super::supplied(call, |supply| {
        parallel(files, |file| Ok((supply.path(&file)?.to_string_lossy().into_owned(), file.url)))
    });
    let paths = Map::from_iter(paths.await?.into_iter().map(|(path, url)| (url, path)));
    Ok(Map::new().with("changed", false).with("paths", paths))
}
