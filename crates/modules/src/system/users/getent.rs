use std::convert::Infallible;

use indexmap::IndexMap;
use serde::Deserialize;

use crate::value::{Map, Value};
use crate::{Failure, Module, Node, Plan, Report, Result, yes};

/// Look entries up in a system database, into the fact `getent_DATABASE`.
///
/// ```yaml
/// - getent:
///     database: passwd
///     key: root
/// ```
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Getent {
    /// The database, such as `passwd`, `group` or `hosts`.
    database: String,
    /// The entry; all of them by default.
    key: Option<String>,
    /// The one source to ask, such as `files` or `sss`.
    service: Option<String>,
    /// What separates an entry's fields: by default a colon for accounts, and otherwise space.
    split: Option<String>,
    /// Fail when there is no such key; true by default. Otherwise its value is null.
    #[serde(default = "yes")]
    fail_key: bool,
}

impl Module for Getent {
    type Step = Infallible;

    fn plan(&self, node: &Node) -> Result<Plan<Infallible>> {
        const NO_KEY: &str = "One or more supplied key could not be found in the database.";
        super::not_an_option("database", &self.database)?;
        self.key.iter().try_for_each(|key| super::not_an_option("key", key))?;
        let getent =
            node.program("getent")?.args(self.service.iter().flat_map(|service| ["-s", service]));
        let output = getent.arg(&self.database).args(&self.key).output()?;
        let has_colons =
            matches!(self.database.as_str(), "passwd" | "shadow" | "group" | "gshadow");
        let separator =
            self.split.as_deref().filter(|split| !split.is_empty()).or(has_colons.then_some(":"));
        let (entries, report) = match output.rc {
            0 => (entries(&output.stdout, separator), Report::new()),
            2 if !self.fail_key => {
                (Map::new().with(self.key.as_ref(), Value::Null), Report::new().with("msg", NO_KEY))
            }
            1 => return Err(Failure::new("Missing arguments, or database unknown.")),
            2 => return Err(Failure::new(NO_KEY)),
            3 => return Err(Failure::new("Enumeration not supported on this database.")),
            _ => return Err(Failure::because("getent failed", output.stderr)),
        };
        let facts = Map::new().with(format!("getent_{}", self.database), entries);
        Ok(Plan::unchanged(report.with("ansible_facts", facts)))
    }

    fn apply(&self, step: Infallible, _node: &Node, _report: &mut Report) -> Result<()> {
        match step {}
    }
}

/// Each key's other fields, or a list of those for a key that has several lines.
fn entries(output: &str, separator: Option<&str>) -> Map {
    let mut records: IndexMap<&str, Vec<Value>> = IndexMap::new();
    for line in output.lines() {
        let fields: Vec<&str> = match separator {
            Some(separator) => line.split(separator).collect(),
            None => line.split_whitespace().collect(),
        };
        if let Some((key, rest)) = fields.split_first() {
            records.entry(key).or_default().push(rest.to_vec().into());
        }
    }
    let single =
        |mut lines: Vec<Value>| if lines.len() == 1 { lines.remove(0) } else { lines.into() };
    records.into_iter().map(|(key, lines)| (key, single(lines))).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_repeated_key_has_a_list_of_records() {
        let found = Value::from(entries("echo 7/tcp\necho 7/udp\nssh  22/tcp\n", None));
        assert_eq!(found.to_string(), "{'echo': [['7/tcp'], ['7/udp']], 'ssh': ['22/tcp']}");
    }
}
