//! Finding a Helm chart by its name and version.

use super::checksum::{Blob, Sha256};
use super::{Downloads, Reference, artifact, oci, web};
use crate::http::Url;
use crate::sys::{Failure, Result};
use crate::value::Value;
use crate::yaml;

const LARGEST_INDEX: u64 = 64 << 20;

/// A chart in a repository or a registry.
#[derive(Clone, PartialEq)]
pub struct Chart {
    /// `None` if the name is an `oci://` one.
    pub repo: Option<String>,
    pub name: String,
    pub version: String,
}

impl Chart {
    /// What a bundle files it under.
    pub fn key(&self) -> String {
        format!("{} {}", artifact::address(&self.whole_name()), self.version)
    }

    fn whole_name(&self) -> String {
        let repo = self.repo.as_deref().map(|repo| format!("{}/", repo.trim_end_matches('/')));
        repo.unwrap_or_default() + &self.name
    }

    pub fn download(&self, downloads: &Downloads) -> Result<Blob> {
        let in_registry = |name: &str| {
            let name = Reference::parse(name).map_err(Failure::new)?;
            oci::chart(&downloads.registries, &downloads.cache, &name)
        };
        if let Some(name) = self.whole_name().strip_prefix("oci://") {
            // A tag cannot hold the plus sign that a chart's version can.
            return in_registry(&format!("{name}:{}", self.version.replace('+', "_")));
        }
        let repo = self.repo.as_deref().unwrap_or_default().trim_end_matches('/');
        let index_url = format!("{repo}/index.yaml");
        let index = downloads.document(&index_url, LARGEST_INDEX)?;
        let within = |cause: String| Failure::because(web::shown(&index_url), cause);
        let (place, digest) = self.listed_in(&String::from_utf8_lossy(&index)).map_err(within)?;
        if let Some(name) = place.strip_prefix("oci://") {
            return in_registry(name);
        }
        let home = Url::parse(&index_url)?;
        let target = home.join(&place)?;
        if target.scheme != "https" && target.scheme != home.scheme {
            return Err(within(format!("it sends us to {}", web::shown(&target.to_string()))));
        }
        // The repository's login is for its own server alone.
        let is_home = (&target.scheme, &target.authority) == (&home.scheme, &home.authority);
        let url = match index_url.strip_suffix(&home.target) {
            Some(origin) if is_home => format!("{origin}{}", target.target),
            _ => target.to_string(),
        };
        downloads.blob(&url, digest.as_ref())
    }

    /// Its URL and digest in a repository's index.
    fn listed_in(&self, index: &str) -> std::result::Result<(String, Option<Sha256>), String> {
        let Self { name, version, .. } = self;
        let index = index.trim_start_matches('\u{feff}');
        let own = own_entries(index, name).and_then(|text| yaml::parse_data(&text).ok());
        let index =
            own.map_or_else(|| yaml::parse_data(index), Ok).map_err(|error| error.message)?;
        let releases = index.first().and_then(|index| index.get("entries")?.get(name)?.as_list());
        let releases = releases.ok_or_else(|| format!("it has no chart {name}"))?;
        let text =
            |release: &Value, key| release.get(key).map(Value::to_string).unwrap_or_default();
        let found = releases.iter().find_map(|release| {
            let place = release.get("urls")?.one_or_many().first()?.to_string();
            (text(release, "version").trim_start_matches('v') == version.trim_start_matches('v'))
                .then(|| (place, text(release, "digest").try_into().ok()))
        });
        found.ok_or_else(|| {
            let known = Vec::from_iter(releases.iter().take(5).map(|it| text(it, "version")));
            format!("it has no {name} {version}, but {}", known.join(", "))
        })
    }
}

/// An index of this chart alone, if the whole is laid out as helm does it. Parsed whole, a large
/// repository's index would take many times its size in memory.
fn own_entries(index: &str, name: &str) -> Option<String> {
    let heading = format!("  {name}:");
    let mut lines = index.lines().skip_while(|line| *line != "entries:");
    lines.find(|line| *line == heading)?;
    let is_inside =
        |line: &&str| line.is_empty() || line.starts_with("   ") || line.starts_with("  -");
    Some(format!(
        "entries:\n{heading}\n{}\n",
        Vec::from_iter(lines.take_while(is_inside)).join("\n")
    ))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_release_is_found_in_any_layout_of_the_index() {
        let digest = Sha256::of("");
        let by_helm = format!(
            "apiVersion: v1\nentries:\n  a:\n  - urls: [no]\n    version: 1.0.0\n  b:\n  \
             - urls: [new]\n    version: 2.0.0\n  - description: |\n      x\n\n      y\n    \
             digest: {}\n    urls:\n    - old\n    version: v1.0.0\n  c: [\ngenerated: x\n",
            digest.as_str()
        );
        let as_json = r#"{"entries": {"b": [{"version": "1.0.0", "urls": ["old"]}]}}"#;
        let chart = |version: &str| Chart { repo: None, name: "b".into(), version: version.into() };
        for text in [by_helm.clone(), by_helm.replace('\n', "\r\n")] {
            assert_eq!(chart("1.0.0").listed_in(&text), Ok(("old".into(), Some(digest.clone()))));
        }
        assert_eq!(chart("1.0.0").listed_in(as_json), Ok(("old".into(), None)));
        assert_eq!(chart("3").listed_in(&by_helm), Err("it has no b 3, but 2.0.0, v1.0.0".into()));
    }
}
