//! Which of the requested packages apt must be told about.

use std::fmt;

use super::database::{Installed, Offer};
use crate::package::{is_pattern, matches};
use crate::system::not_an_option;
use crate::{Failure, Result};

/// Whether the first version is the second or newer.
type AtLeast<'a> = &'a dyn Fn(&str, &str) -> bool;

pub struct Request {
    pub name: String,
    version: Version,
}

enum Version {
    Any,
    Matching(String),
    AtLeast(String),
}

impl Request {
    pub fn parse(text: &str) -> Result<Self> {
        let text = text.trim();
        not_an_option("name", text)?;
        let (name, version) = match text.split_once('=') {
            None => (text, Version::Any),
            Some((_, version)) if version.contains('=') => {
                return Err(Failure::new(format!("invalid package spec: {text}")));
            }
            Some((name, version)) => match name.strip_suffix('>') {
                Some(name) => (name, Version::AtLeast(version.into())),
                None => (name, Version::Matching(version.into())),
            },
        };
        Ok(Self { name: name.to_owned(), version })
    }

    pub fn any_version(name: String) -> Self {
        Self { name, version: Version::Any }
    }

    fn accepts(&self, version: &str, at_least: AtLeast) -> bool {
        match &self.version {
            Version::Any => true,
            Version::Matching(pattern) => matches(pattern, version),
            Version::AtLeast(least) => at_least(version, least),
        }
    }
}

/// As apt-get takes it.
impl fmt::Display for Request {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.version {
            Version::Matching(version) => write!(out, "{}={version}", self.name),
            _ => out.write_str(&self.name),
        }
    }
}

pub struct Rules {
    pub latest: bool,
    pub only_upgrade: bool,
}

impl Rules {
    /// Whether the request is met whatever the repositories hold.
    pub fn is_settled(&self, request: &Request, installed: &Installed, at_least: AtLeast) -> bool {
        let is_open_ended = match &request.version {
            Version::Matching(version) => is_pattern(version),
            _ => self.latest,
        };
        !is_open_ended
            && installed
                .version(&request.name)
                .is_some_and(|version| request.accepts(version, at_least))
    }

    /// The operand for `apt-get install`, for a request that is not settled.
    pub fn to_install(
        &self,
        request: &Request,
        offer: Option<&Offer>,
        installed: &Installed,
        at_least: AtLeast,
    ) -> Result<Option<String>> {
        let name = &request.name;
        let offer = offer.filter(|offer| !offer.versions.is_empty() || !offer.providers.is_empty());
        let offer = offer
            .ok_or_else(|| Failure::new(format!("No package matching '{name}' is available")))?;
        if offer.versions.is_empty() {
            let is_provided =
                matches!(&offer.providers[..], [only] if installed.version(only).is_some());
            let is_due = if is_provided { self.latest } else { !self.only_upgrade };
            return Ok(is_due.then(|| request.to_string()));
        }
        let best = match &request.version {
            Version::Matching(pattern) => {
                offer.versions.iter().find(|version| matches(pattern, version))
            }
            _ => offer.candidate.as_ref(),
        };
        let present = installed.version(name);
        match (present, best) {
            (None, _) if self.only_upgrade => Ok(None),
            (None, Some(best)) => Ok(Some(format!("{name}={best}"))),
            (Some(present), Some(best)) if present != best && request.accepts(best, at_least) => {
                Ok(Some(format!("{name}={best}")))
            }
            (Some(present), _) if request.accepts(present, at_least) => Ok(None),
            _ => Err(Failure::new(match &request.version {
                Version::AtLeast(least) => {
                    format!("no available installation candidate for {name}>={least}")
                }
                _ => format!("no available installation candidate for {request}"),
            })),
        }
    }
}

/// Ansible installs the candidate even when it is older than a `>=` asks for; the user is told.
pub fn shortfall(request: &Request, offer: Option<&Offer>, at_least: AtLeast) -> Option<String> {
    let (Version::AtLeast(least), Some(candidate)) = (&request.version, &offer?.candidate) else {
        return None;
    };
    if at_least(candidate, least) {
        return None;
    }
    Some(format!("apt offers {} {candidate}, which is older than {least}", request.name))
}

pub fn to_remove(
    requests: &[Request],
    installed: &Installed,
    purge: bool,
    at_least: AtLeast,
) -> Vec<String> {
    let is_there = |request: &&Request| {
        installed.version(&request.name).is_some_and(|version| request.accepts(version, at_least))
            || purge && installed.has_files(&request.name)
    };
    requests.iter().filter(is_there).map(|request| request.name.clone()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    const INSTALLED: &str = "old all installed 1.0\ngone all config-files 1.0\n";

    fn decide(request: &str, rules: &Rules) -> String {
        let (request, installed) = (Request::parse(request).unwrap(), Installed::parse(INSTALLED));
        let at_least = |version: &str, least: &str| version >= least;
        let real = Offer {
            candidate: Some("2.0".into()),
            versions: ["2.0", "1.1", "1.0"].map(String::from).into(),
            providers: vec![],
        };
        let alias = Offer { providers: vec!["old".into()], ..Offer::default() };
        let offer = match request.name.as_str() {
            "unknown" => None,
            "alias" => Some(&alias),
            _ => Some(&real),
        };
        if rules.is_settled(&request, &installed, &at_least) {
            return String::new();
        }
        rules
            .to_install(&request, offer, &installed, &at_least)
            .map_or_else(|failure| failure.message, Option::unwrap_or_default)
    }

    #[test]
    fn what_is_installed_depends_on_the_request_and_the_state() {
        let missing = "No package matching 'unknown' is available";
        let too_new = "no available installation candidate for old>=3";
        for (request, present, latest, only_upgrade) in [
            ("new", "new=2.0", "new=2.0", ""),
            ("gone", "gone=2.0", "gone=2.0", ""),
            ("old", "", "old=2.0", "old=2.0"),
            ("old=1.0", "", "", ""),
            ("old=1.*", "old=1.1", "old=1.1", "old=1.1"),
            ("old>=1.0", "", "old=2.0", "old=2.0"),
            ("old>=1.1", "old=2.0", "old=2.0", "old=2.0"),
            ("old>=3", too_new, too_new, too_new),
            ("alias", "", "alias", "alias"),
            ("unknown", missing, missing, missing),
        ] {
            let decided = [(false, false), (true, false), (true, true)]
                .map(|(latest, only_upgrade)| decide(request, &Rules { latest, only_upgrade }));
            assert_eq!(decided, [present, latest, only_upgrade], "{request}");
        }
    }

    #[test]
    fn leftover_configuration_is_removed_only_by_a_purge() {
        let requests =
            ["old", "old=2", "gone", "unknown"].map(|text| Request::parse(text).unwrap());
        let removed =
            |purge| to_remove(&requests, &Installed::parse(INSTALLED), purge, &|_, _| true);
        assert_eq!(removed(false), ["old"]);
        assert_eq!(removed(true), ["old", "old", "gone"]);
    }
}
