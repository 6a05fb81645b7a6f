//! Kubernetes release numbers.

use std::fmt;
use std::ops::Range;

use serde::{Deserialize, Serialize};

/// A release of Kubernetes 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Version {
    pub minor: u32,
    pub patch: u32,
}

impl Version {
    pub const OLDEST_SUPPORTED: Self = Self { minor: 24, patch: 0 };

    /// The first release number in a program's output, without any vendor's suffix.
    pub fn find_in(text: &str) -> Option<Self> {
        text.split(|letter: char| !letter.is_ascii_digit() && letter != '.').find_map(Self::exact)
    }

    /// The release that an image's tag names.
    pub fn of_image(image: &str) -> Option<Self> {
        Self::find_in(tag_of(image)?)
    }

    /// The minor versions that a step from this release to `next` would skip. kubeadm allows none.
    pub fn minors_skipped_to(self, next: Self) -> Range<u32> {
        self.minor.saturating_add(1)..next.minor
    }

    fn exact(text: &str) -> Option<Self> {
        let number = |part: &str| part.parse().ok().filter(|_| !part.starts_with('+'));
        let (minor, patch) = text.strip_prefix("1.")?.split_once('.')?;
        Some(Self { minor: number(minor)?, patch: number(patch)? })
    }
}

impl TryFrom<String> for Version {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        Self::exact(text.strip_prefix('v').unwrap_or(&text)).ok_or_else(|| {
            format!("{text:?} is not a Kubernetes release; write all three numbers, as in 1.34.3")
        })
    }
}

impl fmt::Display for Version {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "v1.{}.{}", self.minor, self.patch)
    }
}

impl From<Version> for String {
    fn from(version: Version) -> Self {
        version.to_string()
    }
}

/// The first version in `text` of some other program, such as containerd or Linux. A missing minor
/// number is 0.
pub fn major_minor(text: &str) -> Option<(u32, u32)> {
    text.split_whitespace().find_map(|word| {
        let word = word.trim_start_matches('v');
        let (major, rest) = word.split_once('.').unwrap_or((word, "0"));
        let minor = rest.split(|letter: char| !letter.is_ascii_digit()).next()?;
        Some((major.parse().ok()?, minor.parse().ok()?))
    })
}

/// The first version in `text` that has three numbers, as in `runc version 1.1.15+ds1`.
pub fn numbers(text: &str) -> Option<[u32; 3]> {
    text.split(|letter: char| !letter.is_ascii_digit() && letter != '.').find_map(|word| {
        let mut parts = word.split('.').map(|part| part.parse().ok());
        Some([parts.next()??, parts.next()??, parts.next()??])
    })
}

pub fn tag_of(image: &str) -> Option<&str> {
    Some(image.split('@').next()?.rsplit('/').next()?.split_once(':')?.1)
}

/// For messages about a version that could not be read.
pub fn or_unknown(version: Option<Version>) -> String {
    version.map_or_else(|| "an unknown version".into(), String::from)
}

/// An image's name without its repository, tag or digest.
pub fn short_name(image: &str) -> &str {
    let last = image.rsplit('/').next().unwrap_or(image);
    last.split([':', '@']).next().unwrap_or(last)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_target_is_a_whole_release_number() {
        for text in ["1.34.3", "v1.34.3"] {
            assert_eq!(Version::try_from(text.to_owned()), Ok(Version { minor: 34, patch: 3 }));
        }
        for text in
            ["1.34", "latest", "", "v1.35.0-rc.1", "2.0.0", "1.34.3.1", "1.+4.3", "1.34.3/.."]
        {
            assert!(Version::try_from(text.to_owned()).is_err(), "{text}");
        }
    }

    #[test]
    fn observed_versions_lose_their_suffix() {
        let expected = Some(Version { minor: 33, patch: 4 });
        for output in ["Kubernetes v1.33.4\n", "v1.33.4+vmware.1", "{\"gitVersion\": \"v1.33.4\"}"]
        {
            assert_eq!(Version::find_in(output), expected, "{output}");
        }
        for image in [
            "registry.k8s.io/kube-apiserver:v1.33.4",
            "1.2.3.example:5000/k8s/kube-proxy:v1.33.4_vmware.1",
            "kube-scheduler:v1.33.4@sha256:1234",
        ] {
            assert_eq!(Version::of_image(image), expected, "{image}");
        }
        assert_eq!(Version::of_image("example:5000/kube-apiserver@sha256:1234"), None);
    }

    #[test]
    fn other_programs_are_known_by_two_numbers() {
        for (text, expected) in [
            ("containerd github.com/containerd/containerd/v2 v2.3.4 1a2b", Some((2, 3))),
            ("1.7.24~ds1", Some((1, 7))),
            ("4.18.0-553.el8", Some((4, 18))),
            ("6.12-amd64", Some((6, 12))),
            ("2", Some((2, 0))),
            ("2.x", None),
            ("", None),
        ] {
            assert_eq!(major_minor(text), expected, "{text}");
        }
    }

    #[test]
    fn releases_order_by_number() {
        assert!(Version::find_in("1.9.10") < Version::find_in("1.10.2"));
        assert!(Version::find_in("1.33.9") < Version::find_in("1.33.10"));
    }
}
