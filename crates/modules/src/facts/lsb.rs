//! The distribution as the Linux Standard Base names it.

use super::probe::Probe;
use super::{field, unquoted};
use crate::value::Map;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Lsb {
    pub id: Option<String>,
    pub description: Option<String>,
    pub release: Option<String>,
    pub codename: Option<String>,
}

impl Lsb {
    fn parse(text: &str, separator: char, keys: [&str; 4]) -> Self {
        let [id, description, release, codename] =
            keys.map(|key| field(text, key, separator).map(|value| unquoted(value).to_owned()));
        Self { id, description, release, codename }
    }

    /// What Debian's and Ubuntu's `lsb_release` shell script prints for this os-release.
    fn from_os_release(text: &str) -> Self {
        let lsb = Self::parse(text, '=', ["ID", "PRETTY_NAME", "VERSION_ID", "VERSION_CODENAME"]);
        let name = field(text, "NAME", '=').map(unquoted).unwrap_or_default();
        let id = lsb.id.map(|id| match id.eq_ignore_ascii_case(name) {
            true => name.to_owned(),
            false => super::distribution::capitalized(&id),
        });
        let [id, description, release, codename] = [id, lsb.description, lsb.release, lsb.codename]
            .map(|value| value.filter(|value| !value.is_empty()).or(Some("n/a".to_owned())));
        Self { id, description, release, codename }
    }
}

pub fn from_program(probe: &Probe) -> Option<Lsb> {
    let program = probe.node.find_program("lsb_release")?;
    // That script starts about ten programs, which would be most of the cost of gathering facts.
    let script = probe.tree.text_or_empty(&program.to_string_lossy());
    if script.starts_with("#!/bin/sh") && script.contains("LSB_OS_RELEASE") {
        let os_release = super::distribution::os_release(&probe.tree);
        return Some(Lsb::from_os_release(&os_release));
    }
    let output = probe.output_of(&program, &["-a"])?;
    Some(Lsb::parse(&output, ':', ["Distributor ID", "Description", "Release", "Codename"]))
}

pub fn facts(probe: &Probe) -> Map {
    let lsb = probe.lsb_release().cloned().unwrap_or_else(|| {
        let keys = ["DISTRIB_ID", "DISTRIB_DESCRIPTION", "DISTRIB_RELEASE", "DISTRIB_CODENAME"];
        Lsb::parse(&probe.tree.text_or_empty("/etc/lsb-release"), '=', keys)
    });
    let major = lsb.release.as_deref().and_then(|release| release.split('.').next());
    let fields = [
        ("major_release", major.map(str::to_owned)),
        ("id", lsb.id),
        ("description", lsb.description),
        ("release", lsb.release),
        ("codename", lsb.codename),
    ];
    let lsb: Map = fields.into_iter().filter_map(|(key, value)| Some((key, value?))).collect();
    Map::new().with("lsb", lsb)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn os_release_gives_what_the_script_prints() {
        let sid =
            Lsb::from_os_release("NAME=\"Debian GNU/Linux\"\nID=debian\nVERSION_CODENAME=sid");
        assert_eq!(sid.id.as_deref(), Some("Debian"));
        assert_eq!(sid.release.as_deref(), Some("n/a"));
        assert_eq!(sid.codename.as_deref(), Some("sid"));
        assert_eq!(Lsb::from_os_release("NAME=NixOS\nID=nixos").id.as_deref(), Some("NixOS"));
    }
}
