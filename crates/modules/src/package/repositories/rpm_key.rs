use serde::Deserialize;

use crate::package::download::{self, LocalFile};
use crate::package::openpgp::{Key, keys_in, normal_id};
use crate::package::{lock, rpm};
use crate::system::Presence;
use crate::{Failure, Module, Node, Plan, Report, Result, Traits, yes};

/// Have RPM trust a signing key, or stop trusting it.
///
/// ```yaml
/// - rpm_key:
///     key: /etc/pki/rpm-gpg/RPM-GPG-KEY-site
///     fingerprint: 0123 4567 89AB CDEF 0123  4567 89AB CDEF 0123 4567
/// ```
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct RpmKey {
    /// The key's path or URL; or, for one that is imported, its id.
    key: String,
    /// Whether it should be trusted.
    #[serde(default)]
    state: Presence,
    /// Fingerprints that the file must hold for it to be imported.
    #[serde(default)]
    fingerprint: Vec<String>,
    /// Check the certificate of an `https` URL; true by default.
    #[serde(default = "yes")]
    validate_certs: bool,
}

pub enum Step {
    Import(Vec<u8>),
    Erase(Vec<Trusted>),
}

pub struct Trusted {
    key: Key,
    /// Its entry in the database, as which RPM before 6 erases it.
    package: Option<String>,
}

impl Module for RpmKey {
    const TRAITS: Traits = Traits { downloads: &["key"], ..Traits::NONE };

    const ISOLATED: bool = true;

    type Step = Step;

    fn plan(&self, node: &Node) -> Result<Plan<Step>> {
        let invalid = || Failure::new(format!("Not a valid key {}", self.key));
        let (id, data) = match normal_id(&self.key) {
            Some(id) => (id, Vec::new()),
            None => {
                let data = match self.key.contains("://") {
                    true => download::bytes(node, &self.key, self.validate_certs)?,
                    false => std::fs::read(&self.key).map_err(|_| invalid())?,
                };
                (keys_in(&data)?.first().ok_or_else(invalid)?.fingerprint().to_owned(), data)
            }
        };
        let mut found = trusted(node)?;
        found.retain(|trusted| trusted.key.answers_to(&id));
        let step = match (found.first(), self.state) {
            (Some(_), Presence::Absent) => Some(Step::Erase(found)),
            (None, Presence::Present) if data.is_empty() => {
                return Err(Failure::new("When importing a key, a valid file must be given"));
            }
            (None, Presence::Present) => {
                self.verify(&keys_in(&data)?)?;
                Some(Step::Import(data))
            }
            _ => None,
        };
        Ok(Plan::new(Vec::from_iter(step), Report::new()))
    }

    fn apply(&self, step: Step, node: &Node, _report: &mut Report) -> Result<()> {
        let run = |program: &str, arguments: &[&str]| {
            let output = lock::run_when_free(60, &|| Ok(node.program(program)?.args(arguments)))?;
            if output.succeeded() { Ok(()) } else { Err(Failure::new(output.stderr)) }
        };
        match step {
            // The very bytes that were verified, whatever the file or the server has by now.
            Step::Import(data) => run(
                "rpm",
                &[
                    "--import",
                    &LocalFile::holding(node, "key.asc", &mut data.as_slice())?
                        .path()
                        .to_string_lossy(),
                ],
            ),
            Step::Erase(keys) => {
                keys.iter().try_for_each(|Trusted { key, package }| match package {
                    Some(package) => run("rpm", &["--erase", "--allmatches", package]),
                    None => run("rpmkeys", &["--delete", &key.fingerprint().to_lowercase()]),
                })
            }
        }
    }
}

fn trusted(node: &Node) -> Result<Vec<Trusted>> {
    const ENTRY: &str = "muster-entry ";
    let version = node.program("rpm")?.arg("--version").run()?.stdout;
    let major = version.split([' ', '.']).find_map(|word| word.parse::<u32>().ok());
    // RPM 6 may keep its keys outside the database.
    if major >= Some(6) {
        let keys = keys_in(rpm::ask(node.program("rpmkeys")?.arg("--export"))?.as_bytes())?;
        return Ok(keys.into_iter().map(|key| Trusted { key, package: None }).collect());
    }
    let format = format!("\n{ENTRY}%{{name}}-%{{version}}-%{{release}}\n%{{description}}");
    let listing = rpm::ask(node.program("rpm")?.args(["-q", "gpg-pubkey", "--qf", &format]))?;
    let mut trusted = Vec::new();
    for entry in listing.split(&format!("\n{ENTRY}")).skip(1) {
        let (package, armour) = entry.split_once('\n').unwrap_or((entry, ""));
        let keys = keys_in(armour.as_bytes()).map_err(|failure| {
            Failure::because(format!("cannot read {package}"), failure.message)
        })?;
        trusted.extend(keys.into_iter().map(|key| Trusted { key, package: Some(package.into()) }));
    }
    Ok(trusted)
}

impl RpmKey {
    fn verify(&self, keys: &[Key]) -> Result<()> {
        let held: Vec<&str> =
            keys.iter().flat_map(|key| &key.fingerprints).map(String::as_str).collect();
        let is_held = |wanted: &&String| {
            normal_id(wanted).is_some_and(|wanted| held.contains(&wanted.as_str()))
        };
        match self
            .fingerprint
            .iter()
            .filter(|wanted| !wanted.is_empty())
            .find(|wanted| !is_held(wanted))
        {
            Some(wanted) => Err(Failure::new(format!(
                "The specified fingerprint, '{wanted}', does not match any key fingerprints in '{}'",
                held.join(", ")
            ))),
            None => Ok(()),
        }
    }
}
