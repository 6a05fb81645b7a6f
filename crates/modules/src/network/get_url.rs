use std::io::{self, Read, Seek, Write};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use serde::de::IntoDeserializer;
use serde::{Deserialize, de};

use crate::http::{self, Client, Request, Response, Url};
use crate::sys::{Algorithm, Staged, path, without_passwords};
use crate::value::{Map, Value};
use crate::{
    Attributes, Failure, Module, Node, NodePath, OUTPUT_LIMIT, Plan, Replacement, Report, Result,
    Traits, from_bundle, offer_of,
};

/// Download a file over HTTP or HTTPS.
///
/// A file that has the right `checksum` is not downloaded again; without one, the server is asked
/// whether it has a newer one. `ftp:` URLs are refused.
///
/// ```yaml
/// - get_url:
///     url: https://downloads.example/tool-1.2.tar.gz
///     dest: /tmp/tool.tar.gz
///     checksum: sha256:https://downloads.example/SHA256SUMS
/// ```
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct GetUrl {
    /// An `http:`, `https:` or `file:` URL.
    url: String,
    /// The file to write. In a folder, the server or the URL names it.
    dest: NodePath,
    /// `ALGORITHM:DIGEST`, or `ALGORITHM:URL` for a file of checksums.
    #[serde(default)]
    checksum: String,
    /// Download even if the file exists, and replace it if it differs.
    #[serde(default)]
    force: bool,
    /// Keep a copy of the old file beside it, with the time in its name.
    #[serde(default)]
    backup: bool,
    /// Seconds that the server may stay silent; by default 10.
    timeout: Option<u64>,
    /// The folder that holds the download until it is verified; by default that of `dest`.
    tmp_dest: Option<NodePath>,
    #[serde(rename = "*client")]
    client: Client,
    #[serde(rename = "*attributes")]
    attributes: Attributes,
}

pub enum Step {
    /// Check mode has downloaded nothing.
    Install(PathBuf, Option<Staged>),
    Settle(PathBuf),
}

struct Checksum {
    algorithm: Algorithm,
    digest: String,
}

impl Module for GetUrl {
    const TRAITS: Traits =
        Traits { downloads: &["url", "checksum"], always_downloads: true, ..Traits::NONE };

    const ISOLATED: bool = true;

    type Step = Step;

    fn plan(&self, node: &Node) -> Result<Plan<Step>> {
        let started = Instant::now();
        let annotate = |failure: Failure| {
            let url = without_passwords(&self.url);
            let failure =
                if failure.field("src").is_some() { failure.with("src", &url) } else { failure };
            let failure =
                if failure.field("url").is_some() { failure } else { failure.with("url", url) };
            failure.with("dest", &self.dest).with("elapsed", started.elapsed().as_secs())
        };
        let mut plan = self.examine(node).map_err(annotate)?;
        plan.report.set("url", &self.url);
        plan.report.set("elapsed", started.elapsed().as_secs());
        Ok(plan)
    }

    fn apply(&self, step: Step, node: &Node, report: &mut Report) -> Result<()> {
        match step {
            Step::Install(path, Some(staged)) => {
                report.set_if_some(
                    "backup_file",
                    self.replacement(&path).commit(node, staged)?.backup,
                );
                Ok(())
            }
            Step::Install(path, None) | Step::Settle(path) => {
                self.attributes.enforce(node, &path).map(drop)
            }
        }
    }
}

impl GetUrl {
    fn examine(&self, node: &Node) -> Result<Plan<Step>> {
        let unknown =
            Map::new().with("checksum_dest", Value::Null).with("checksum_src", Value::Null);
        let expected =
            self.expected_checksum(node).map_err(|failure| failure.with_fields(unknown))?;
        let mut report = Report::new()
            .with("dest", &self.dest)
            .with("checksum_dest", Value::Null)
            .with("checksum_src", Value::Null);
        let is_verified = |checksum: &Checksum| {
            checksum.algorithm.of_file(&self.dest).is_ok_and(|digest| digest == checksum.digest)
        };
        let is_bundled = || {
            let offer = offer_of(node, &self.url);
            offer.is_some_and(|(_, offer)| {
                Algorithm::Sha1.of_file(&self.dest).is_ok_and(|it| it == offer.sha1)
            })
        };
        if !self.force && expected.as_ref().map_or_else(is_bundled, is_verified) {
            let steps = self.settling(node, &self.dest)?;
            let addition = if steps.is_empty() { "" } else { " but file attributes changed" };
            return Ok(Plan::new(
                steps,
                report.with("msg", format!("file already exists{addition}")),
            ));
        }
        let force = self.force || expected.is_some() && self.dest.is_file();
        let mut request = self.request(node, &self.url).newer_than(&self.dest, force);
        if node.job().check_mode {
            request.method = "HEAD";
        }
        let mut response = self.send(node, request)?;
        if response.status == Some(304) {
            return Ok(Plan::unchanged(
                Report::new()
                    .with("dest", &self.dest)
                    .with("msg", response.message())
                    .with("status_code", 304),
            ));
        }
        require_content(&response)?;
        let mut dest = self.dest.to_path_buf();
        if dest.is_dir() {
            dest.push(response.suggested_name().as_deref().unwrap_or(response.url.file_name()));
        }
        let folder = path::folder_of(&dest);
        if !folder.exists() || self.dest.as_str().ends_with('/') && !self.dest.exists() {
            let missing =
                if folder.exists() { &dest.components().collect::<PathBuf>() } else { folder };
            return Err(
                report.into_failure(format!("Destination {} does not exist", missing.display()))
            );
        }
        let present = Algorithm::Sha1.of_file(&dest).ok();
        report = report
            .with("dest", &dest)
            .with("src", &self.url)
            .with("msg", response.message())
            .with("checksum_dest", present.as_ref());
        if node.job().check_mode {
            // As in Ansible, this is the checksum of the answer to `HEAD`.
            report.set("checksum_src", Algorithm::Sha1.of_bytes(&[]));
            return Ok(Plan::new(vec![Step::Install(dest, None)], report));
        }
        let mut staged = self.replacement(&dest).stage()?;
        let ([sha1, md5], mismatch) =
            self.download(&mut response, staged.file(), expected.as_ref())?;
        if let Some(mismatch) = mismatch {
            return Err(report.with("checksum_src", sha1).into_failure(mismatch));
        }
        let steps = match present.as_ref() == Some(&sha1) {
            true => self.settling(node, &dest)?,
            false => vec![Step::Install(dest, Some(staged))],
        };
        Ok(Plan::new(
            steps,
            report
                .with("checksum_src", sha1)
                .with("md5sum", md5)
                .with("status_code", response.status),
        ))
    }

    fn send(&self, node: &Node, request: Request<'_>) -> Result<Response> {
        let bundled = from_bundle(node, request.method, request.url)?;
        let failure = |error| match error {
            http::Error::Invalid(_) => Failure::from(error).with("status", -1),
            other => other.into(),
        };
        bundled.map_or_else(|| self.client.send(request).map_err(failure), Ok)
    }

    fn request<'a>(&self, node: &'a Node, url: &'a str) -> Request<'a> {
        Request {
            timeout: Duration::from_secs(self.timeout.unwrap_or(10)),
            ..Request::get(url, &node.job().environment)
        }
    }

    fn replacement<'a>(&'a self, path: &'a Path) -> Replacement<'a> {
        Replacement::new(path).attributes(&self.attributes).backup(self.backup)
    }

    fn settling(&self, node: &Node, path: &Path) -> Result<Vec<Step>> {
        if self.attributes.differences(node, path)?.is_empty() {
            return Ok(Vec::new());
        }
        Ok(vec![Step::Settle(path.to_owned())])
    }

    /// Gives the content's SHA-1 and MD5, and a message if it is not what was expected.
    fn download(
        &self,
        response: &mut Response,
        into: &mut std::fs::File,
        expected: Option<&Checksum>,
    ) -> Result<([String; 2], Option<String>)> {
        let failed = |error| Failure::because("failed to create temporary content file", error);
        let mut holder = match self.tmp_dest.as_ref().filter(|folder| !folder.as_str().is_empty()) {
            Some(folder) if folder.is_dir() => Some(tempfile::tempfile_in(folder).map_err(failed)?),
            Some(folder) if folder.exists() => {
                return Err(Failure::new(format!("{folder} is a file but should be a directory.")));
            }
            Some(folder) => {
                return Err(Failure::new(format!("{folder} directory does not exist.")));
            }
            None => None,
        };
        let mut md5 = Algorithm::Md5.over(holder.as_mut().unwrap_or(into));
        let mut sha1 = Algorithm::Sha1.over(&mut md5);
        let mut content = io::BufReader::with_capacity(64 << 10, &mut response.body);
        let mut mismatch = None;
        match expected {
            Some(Checksum { algorithm, digest }) => {
                let mut hashing = algorithm.over(&mut sha1 as &mut dyn Write);
                io::copy(&mut content, &mut hashing).map_err(failed)?;
                let (found, url) = (hashing.finish(), &response.url);
                if found != *digest {
                    mismatch = Some(format!(
                        "The checksum for {url} did not match {digest}; it was {found}."
                    ));
                }
            }
            None => _ = io::copy(&mut content, &mut sha1).map_err(failed)?,
        }
        let digests = [sha1.finish(), md5.finish()];
        if let Some(mut file) = holder {
            file.rewind().and_then(|()| io::copy(&mut file, into)).map_err(failed)?;
        }
        Ok((digests, mismatch))
    }

    fn expected_checksum(&self, node: &Node) -> Result<Option<Checksum>> {
        if self.checksum.is_empty() {
            return Ok(None);
        }
        let malformed =
            Failure::new("The checksum parameter has to be in format <algorithm>:<checksum>");
        let (name, mut digest) = self.checksum.split_once(':').ok_or(malformed)?;
        let algorithm = Algorithm::deserialize(name.into_deserializer()).map_err(
            |_: de::value::Error| {
 Failure::new(format!("Could not hash file '{}' with algorithm '{name}'. Available algorithms: md5, sha1, sha224, sha256, sha384, sha512", self.dest))
 },
 )?;
        let mut listing = String::new();
        if let Some(url) = Url::parse(digest)
            .ok()
            .filter(|url| matches!(&*url.scheme, "http" | "https" | "ftp" | "file"))
        {
            let about_listing = |failure: Failure| failure.with("url", without_passwords(digest));
            let response = self.send(node, self.request(node, digest)).map_err(about_listing)?;
            require_content(&response).map_err(about_listing)?;
            response
                .body
                .take(OUTPUT_LIMIT as u64)
                .read_to_string(&mut listing)
                .map_err(|error| http::Error::Broken(error.to_string()))?;
            let file = Url::parse(&self.url)?;
            let missing = || {
                Failure::new(format!(
                    "Unable to find a checksum for file '{}' in '{url}'",
                    file.file_name()
                ))
            };
            digest = listed_digest(&listing, file.file_name()).ok_or_else(missing)?;
        }
        let digest = digest.replace(|c: char| !c.is_alphanumeric() && c != '_', "").to_lowercase();
        if digest.is_empty() || !digest.chars().all(|c| c.is_ascii_hexdigit()) {
            return Err(Failure::new("The checksum format is invalid"));
        }
        Ok(Some(Checksum { algorithm, digest }))
    }
}

fn require_content(response: &Response) -> Result<()> {
    match response.status {
        None | Some(200) => Ok(()),
        Some(status) => Err(Failure::new("Request failed")
            .with("status_code", status)
            .with("response", response.message())),
    }
}

/// The digest for a file in the output of `sha256sum` and its kin, or a digest that stands alone.
pub fn listed_digest<'a>(listing: &'a str, name: &str) -> Option<&'a str> {
    if let [digest] = listing.split_whitespace().collect::<Vec<_>>()[..] {
        return Some(digest);
    }
    listing.lines().find_map(|line| match line.split_once(") = ") {
        Some((tag, digest)) => (tag.split_once(" (")?.1 == name).then_some(digest),
        None => {
            let (digest, file) = line.split_once(' ')?;
            (file.trim_start_matches([' ', '*', '.', '/']) == name).then_some(digest)
        }
    })
}
