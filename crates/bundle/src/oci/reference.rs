//! The names of images.

use std::fmt;
use std::sync::LazyLock;

use regex::Regex;
use serde::{Deserialize, Serialize};

use crate::Sha256;

pub const DOCKER_HUB: &str = "docker.io";

/// A name as the kubelet's runtime completes it: with a registry, and a tag or a digest.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Reference {
    pub registry: String,
    pub repository: String,
    pub tag: Option<String>,
    /// Beside a tag, it is this that counts.
    pub digest: Option<Sha256>,
}

static SHAPE: LazyLock<Regex> = LazyLock::new(|| {
    let part = "[a-z0-9]+(?:(?:[._]|__|-+)[a-z0-9]+)*";
    let tag = "[A-Za-z0-9_][A-Za-z0-9_.-]{0,127}";
    Regex::new(&format!("^({part}(?:/{part})*)(?::({tag}))?(?:@(sha256:[0-9a-f]{{64}}))?$"))
        .expect("the pattern is fixed")
});

impl Reference {
    pub fn parse(text: &str) -> Result<Self, String> {
        let is_host = |first: &str| {
            (first.contains(['.', ':']) || first == "localhost")
                && first.chars().all(|c| c.is_ascii_alphanumeric() || ".-:[]".contains(c))
                && !first.starts_with(['.', '-'])
        };
        let (registry, rest) = match text.split_once('/').filter(|(first, _)| is_host(first)) {
            Some(("index.docker.io", rest)) => (DOCKER_HUB, rest),
            Some(parts) => parts,
            None => (DOCKER_HUB, text),
        };
        let parts = SHAPE.captures(rest).ok_or_else(|| {
            format!("{text:?} is no image's name; write REGISTRY/NAME:TAG, with NAME in lower case")
        })?;
        let part = |number| parts.get(number).map(|part| part.as_str().to_owned());
        let is_official = registry == DOCKER_HUB && !parts[1].contains('/');
        Ok(Self {
            registry: registry.into(),
            repository: format!("{}{}", if is_official { "library/" } else { "" }, &parts[1]),
            tag: part(2).or_else(|| part(3).is_none().then(|| "latest".into())),
            digest: part(3).map(Sha256::try_from).transpose()?,
        })
    }

    /// What a registry is asked for.
    pub fn selector(&self) -> String {
        self.digest.as_ref().map(Sha256::to_string).or(self.tag.clone()).unwrap_or_default()
    }

    /// The name under which containerd looks for it.
    pub fn in_runtime(&self) -> Self {
        Self { tag: if self.digest.is_some() { None } else { self.tag.clone() }, ..self.clone() }
    }

    pub fn short_name(&self) -> &str {
        self.repository.rsplit('/').next().unwrap_or_default()
    }

    /// The same repository and tag, below `place`: a registry, perhaps with a path.
    pub fn below(&self, place: &str) -> Result<Self, String> {
        let place = place.trim_end_matches('/');
        let moved = Self::parse(&format!("{place}/{}", self.repository))?;
        if !place.starts_with(&moved.registry) {
            return Err(format!("{place:?} names no registry; write HOST[:PORT][/PATH]"));
        }
        Ok(Self { registry: moved.registry, repository: moved.repository, ..self.clone() })
    }
}

impl TryFrom<String> for Reference {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        Self::parse(&text)
    }
}

impl fmt::Display for Reference {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}/{}", self.registry, self.repository)?;
        self.tag.iter().try_for_each(|tag| write!(out, ":{tag}"))?;
        self.digest.iter().try_for_each(|digest| write!(out, "@{digest}"))
    }
}

impl From<Reference> for String {
    fn from(reference: Reference) -> Self {
        reference.to_string()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_are_completed_as_the_runtime_does() {
        let digest = Sha256::of("");
        for (written, expected) in [
            ("nginx", "docker.io/library/nginx:latest"),
            ("index.docker.io/nginx:1.27", "docker.io/library/nginx:1.27"),
            ("calico/node:v3", "docker.io/calico/node:v3"),
            ("localhost/a__b/c--d", "localhost/a__b/c--d:latest"),
            ("[::1]:5000/a:V_1", "[::1]:5000/a:V_1"),
            (&format!("r.test/a:v1@{digest}"), &format!("r.test/a@{digest}")),
        ] {
            assert_eq!(Reference::parse(written).unwrap().in_runtime().to_string(), expected);
        }
        for text in ["", "Nginx", "a:", "r.test/../a", "../a", "a b", "a@sha256:1", "https://r/a"] {
            assert!(Reference::parse(text).is_err(), "{text}");
        }
    }

    #[test]
    fn an_image_moves_only_to_a_registry() {
        let image = Reference::parse("nginx:1").unwrap();
        assert_eq!(image.below("r.test/hub/").unwrap().to_string(), "r.test/hub/library/nginx:1");
        assert!(image.below("myregistry").is_err());
    }
}
