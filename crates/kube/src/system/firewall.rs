use std::fmt::Write as _;
use std::net::IpAddr;
use std::path::Path;

use serde::Deserialize;

use super::{differs, store};
use crate::module::{Failure, Module, Node, Plan, Report, Result};
use crate::program;

/// firewalld's zone for the pods' addresses.
const POD_ZONE: &str = "muster-pods";
const FIREWALLD_FILES: [&str; 3] = [
    "/etc/firewalld/zones/muster-pods.xml",
    "/etc/firewalld/policies/muster-to-pods.xml",
    "/etc/firewalld/policies/muster-to-node.xml",
];
/// keepalived's protocol, which has no ports.
const VRRP: &str = "vrrp";
/// ufw's rules are known as ours by this comment.
const COMMENT: &str = "muster-kubernetes";

#[derive(Clone, Copy, Default, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
enum State {
    #[default]
    Present,
    Absent,
}

/// Let a cluster's traffic through firewalld or ufw, now and at boot, where one of them is running.
///
/// firewalld gets a zone and two policies of muster's own, and is reloaded. ufw gets rules with a
/// comment. The site's own rules stay as they are.
///
/// ```yaml
/// - kube_firewall:
///     ports: [6443/tcp, 2379-2380/tcp]
///     pod_subnets: [10.244.0.0/16]
///     address: 192.0.2.11
/// ```
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Firewall {
    /// To open, each as `PORT/PROTOCOL` or `FIRST-LAST/PROTOCOL`; or `vrrp`.
    #[serde(default)]
    ports: Vec<String>,
    /// Traffic from these is let in, and forwarded both ways.
    #[serde(default)]
    pod_subnets: Vec<String>,
    /// The node's. firewalld opens the zone of its interface, and those that list sources.
    address: Option<IpAddr>,
    /// `absent` takes away all that was added.
    #[serde(default)]
    state: State,
}

pub enum Step {
    /// Each file with its content, or to be removed.
    Firewalld(Vec<(&'static str, Option<String>)>),
    Ufw(Vec<String>),
}

impl Module for Firewall {
    const ISOLATED: bool = true;
    type Step = Step;

    fn plan(&self, node: &Node) -> Result<Plan<Step>> {
        let (mut steps, mut report) = (Vec::new(), Report::new());
        let ports = self.ports.iter().map(|port| Port::parse(port)).collect::<Result<Vec<_>>>()?;
        if let Some(subnet) = self.pod_subnets.iter().find(|subnet| !is_subnet(subnet)) {
            return Err(Failure::new(format!("{subnet:?} is no subnet")));
        }
        if self.state == State::Absent {
            let files = FIREWALLD_FILES.into_iter().filter(|path| Path::new(path).exists());
            let files: Vec<_> = files.map(|path| (path, None)).collect();
            if !files.is_empty() {
                steps.push(Step::Firewalld(files));
            }
            let added = ask_ufw(node, &["show", "added"])?;
            steps.extend(ufw_deletions(&added).into_iter().map(Step::Ufw));
            return Ok(Plan::new(steps, report));
        }
        if firewalld_runs(node)? {
            let files = FIREWALLD_FILES.into_iter().zip(self.firewalld_files(node, &ports)?);
            let files: Vec<_> = files.map(|(path, content)| (path, Some(content))).collect();
            // An earlier run may have written the files and stopped.
            let mut is_due = ask(node, "firewall-cmd", &["--info-zone", POD_ZONE]).is_err();
            for (path, content) in &files {
                is_due |= differs(path, content.as_deref().unwrap_or_default(), &mut report)?;
            }
            if is_due {
                steps.push(Step::Firewalld(files));
            }
        }
        if ask_ufw(node, &["status"])?.starts_with("Status: active") {
            let added = ask(node, "ufw", &["show", "added"])?;
            steps.extend(ufw_additions(&ports, &self.pod_subnets, &added).map(Step::Ufw));
        }
        Ok(Plan::new(steps, report))
    }

    fn apply(&self, step: Step, node: &Node, _report: &mut Report) -> Result<()> {
        let files = match step {
            Step::Ufw(words) => return node.program("ufw")?.args(words).run().map(drop),
            Step::Firewalld(files) => files,
        };
        let remove =
            |path: &str| std::fs::remove_file(path).map_err(|it| Failure::at("remove", path, it));
        for (path, content) in &files {
            content.as_ref().map_or_else(|| remove(path), |content| store(node, path, content))?;
        }
        if !firewalld_runs(node)? {
            return Ok(());
        }
        // A reload that fails leaves firewalld without the site's rules.
        if let Err(failure) = ask(node, "firewall-cmd", &["--check-config"]) {
            files.iter().filter(|file| file.1.is_some()).try_for_each(|(path, _)| remove(path))?;
            return Err(Failure::because("firewalld refuses its configuration", failure.message));
        }
        ask(node, "firewall-cmd", &["--reload"]).map(drop)
    }
}

fn ask(node: &Node, name: &str, arguments: &[&str]) -> Result<String> {
    program::command(node, name).args(arguments).stdout()
}

/// A ufw that is absent or switched off may fail, and has nothing to say.
fn ask_ufw(node: &Node, arguments: &[&str]) -> Result<String> {
    let is_on = || {
        let settings = std::fs::read_to_string("/etc/ufw/ufw.conf").unwrap_or_default();
        program::find(node, "ufw").is_some() && settings.lines().any(|line| line == "ENABLED=yes")
    };
    ask(node, "ufw", arguments)
        .or_else(|failure| if is_on() { Err(failure) } else { Ok(String::new()) })
}

/// `firewall-cmd` fails both where firewalld is stopped and where it cannot be asked.
fn firewalld_runs(node: &Node) -> Result<bool> {
    let is_active = || {
        program::find(node, "firewall-cmd").is_some()
            && program::systemctl(node, &["is-active", "firewalld.service"]).is_ok()
    };
    match ask(node, "firewall-cmd", &["--state"]) {
        Err(failure) if is_active() => {
            Err(Failure::because("cannot ask firewalld", failure.message))
        }
        state => Ok(state.is_ok()),
    }
}

fn is_subnet(text: &str) -> bool {
    text.split_once('/').is_some_and(|(address, prefix)| {
        address.parse::<IpAddr>().is_ok() && prefix.parse::<u8>().is_ok()
    })
}

struct Port<'a> {
    range: &'a str,
    protocol: &'a str,
}

impl<'a> Port<'a> {
    fn parse(text: &'a str) -> Result<Self> {
        match text.split_once('/') {
            Some((range, protocol @ ("tcp" | "udp")))
                if range.splitn(2, '-').all(|number| number.parse::<u16>().is_ok()) =>
            {
                Ok(Self { range, protocol })
            }
            None if text == VRRP => Ok(Self { range: "", protocol: VRRP }),
            _ => Err(Failure::new(format!("{text:?} is no port, like 179/tcp or 8472-8473/udp"))),
        }
    }
}

impl Firewall {
    /// In the order of [`FIREWALLD_FILES`].
    fn firewalld_files(&self, node: &Node, ports: &[Port]) -> Result<[String; 3]> {
        let mut sources = String::new();
        for subnet in &self.pod_subnets {
            // A source can be in one zone only, and the site's choice stands.
            let zone = ask(node, "firewall-cmd", &["--permanent", "--get-zone-of-source", subnet]);
            if !zone.is_ok_and(|zone| zone.trim() != POD_ZONE) {
                let _ = writeln!(sources, "  <source address=\"{subnet}\"/>");
            }
        }
        let active = ask(node, "firewall-cmd", &["--get-active-zones"])?;
        let interface = self.address.and_then(interface_with);
        let mut ingress = String::new();
        for zone in ingress_zones(&active, interface.as_deref()) {
            let _ = writeln!(ingress, "  <ingress-zone name=\"{zone}\"/>");
        }
        let mut open = String::new();
        for Port { range, protocol } in ports {
            let _ = match *protocol {
                VRRP => writeln!(open, "  <protocol value=\"{VRRP}\"/>"),
                _ => writeln!(open, "  <port port=\"{range}\" protocol=\"{protocol}\"/>"),
            };
        }
        let file = |kind: &str, target: &str, body: String| {
            format!("<!-- Written by muster. -->\n<{kind} target=\"{target}\">\n{body}</{kind}>\n")
        };
        Ok([
            file("zone", "ACCEPT", sources),
            file("policy", "ACCEPT", format!("{ingress}  <egress-zone name=\"{POD_ZONE}\"/>\n")),
            file("policy", "CONTINUE", format!("{ingress}  <egress-zone name=\"HOST\"/>\n{open}")),
        ])
    }
}

fn interface_with(address: IpAddr) -> Option<String> {
    let mut interfaces = nix::ifaddrs::getifaddrs().ok()?;
    let found = interfaces.find(|interface| {
        let own = interface.address.as_ref();
        let v4 = own.and_then(|own| own.as_sockaddr_in()).map(|own| own.ip().into());
        v4.or(own.and_then(|own| own.as_sockaddr_in6()).map(|own| own.ip().into())) == Some(address)
    });
    found.map(|interface| interface.interface_name)
}

/// Of the zones that `--get-active-zones` lists, those in which other nodes' packets may arrive.
/// An interface that is in none falls to the default zone, which older policies cannot name.
fn ingress_zones<'a>(active: &'a str, interface: Option<&str>) -> Vec<&'a str> {
    let (mut zones, mut zone, mut is_bound) = (Vec::new(), "", false);
    for line in active.lines() {
        let mut words = line.split_whitespace();
        match words.next() {
            Some("interfaces:") if words.any(|name| Some(name) == interface) => {
                is_bound = true;
                zones.push(zone);
            }
            Some("sources:") if zone != POD_ZONE && !["drop", "block"].contains(&zone) => {
                zones.push(zone);
            }
            Some(name) if !line.starts_with(' ') => zone = name,
            _ => {}
        }
    }
    zones.dedup();
    if is_bound { zones } else { vec!["ANY"] }
}

/// The commands for the rules that `ufw show added` lacks.
fn ufw_additions(
    ports: &[Port],
    subnets: &[String],
    added: &str,
) -> impl Iterator<Item = Vec<String>> {
    let ports = ports.iter().map(|it| match it.protocol {
        VRRP => format!("allow to any proto {VRRP}"),
        protocol => format!("allow {}/{protocol}", it.range.replace('-', ":")),
    });
    let subnets = subnets.iter().flat_map(|subnet| {
        ["allow from", "route allow from", "route allow to"].map(|rule| format!("{rule} {subnet}"))
    });
    let present: Vec<_> = ufw_rules(added).map(|(rule, _)| rule).collect();
    let missing = ports.chain(subnets).filter(move |rule| !present.contains(&rule.as_str()));
    missing.map(|rule| words(&format!("{rule} comment {COMMENT}")))
}

fn ufw_deletions(added: &str) -> Vec<Vec<String>> {
    let ours = ufw_rules(added).filter(|(_, comment)| *comment == COMMENT);
    ours.map(|(rule, _)| words(&rule.replacen("allow", "delete allow", 1))).collect()
}

/// Each with its comment.
fn ufw_rules(added: &str) -> impl Iterator<Item = (&str, &str)> {
    added.lines().filter_map(|line| line.strip_prefix("ufw ")).map(|rule| {
        let (rule, comment) = rule.split_once(" comment ").unwrap_or((rule, ""));
        (rule, comment.trim_matches('\''))
    })
}

fn words(text: &str) -> Vec<String> {
    text.split(' ').map(str::to_owned).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_zones_that_face_other_nodes_are_opened() {
        let active = "drop\n  sources: 192.0.2.66\nexternal\n  interfaces: eth0\n\
                      internal (default)\n  interfaces: eth1 eth2\n  sources: 10.1.0.0/16\n\
                      muster-pods\n  sources: 10.244.0.0/16\nwork\n  sources: 10.2.0.0/16\n";
        assert_eq!(ingress_zones(active, Some("eth2")), ["internal", "work"]);
        assert_eq!(ingress_zones(active, Some("eth3")), ["ANY"]);
    }

    #[test]
    fn the_sites_own_ufw_rules_are_neither_taken_over_nor_deleted() {
        let added = "Added user rules (see 'ufw status' for running firewall):\n\
                     ufw allow 6443/tcp comment 'ours'\nufw allow from 10.244.0.0/16\n\
                     ufw route allow to 10.244.0.0/16 comment 'muster-kubernetes'\n";
        let ports = ["6443/tcp", "2379-2380/tcp"].map(|port| Port::parse(port).unwrap());
        let subnets = ["10.244.0.0/16".to_owned()];
        let expected = [
            "allow 2379:2380/tcp comment muster-kubernetes",
            "route allow from 10.244.0.0/16 comment muster-kubernetes",
        ];
        assert_eq!(Vec::from_iter(ufw_additions(&ports, &subnets, added)), expected.map(words));
        assert_eq!(ufw_deletions(added), [words("route delete allow to 10.244.0.0/16")]);
    }

    #[test]
    fn a_port_is_nothing_but_numbers_and_a_protocol() {
        for text in ["6443", "http/tcp", "1-2-3/udp", "70000/tcp", "1/tcp\"/>"] {
            assert!(Port::parse(text).is_err(), "{text}");
        }
    }
}
