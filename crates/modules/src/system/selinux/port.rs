use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};

use serde::Deserialize;

use super::policy::{Policy, PortLabel};
use super::{policy_name, require_enabled};
use crate::system::Presence;
use crate::{Edit, Failure, Module, Node, Plan, Report, Result, choice_name, selinux, yes};

/// Where policies keep their sources and local changes. Red Hat 7 has the second.
const STORES: [&str; 2] = ["/var/lib/selinux", "/etc/selinux"];

/// Give ports an SELinux type, so that a confined service may use them.
///
/// It runs `semanage`. A node without that gets the change in the policy's `ports.local`, and
/// `semodule` builds the policy again.
///
/// ```yaml
/// - community.general.seport:
///     ports: [2222, 8000-8010]
///     proto: tcp
///     setype: ssh_port_t
/// ```
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Seport {
    /// Ports, and ranges such as `8000-8010`.
    ports: Vec<String>,
    /// Their protocol.
    proto: Protocol,
    /// The type.
    setype: String,
    /// Whether they should have it. Only a local label can be removed.
    #[serde(default)]
    state: Presence,
    /// Load the changed policy into the kernel.
    #[serde(default = "yes")]
    reload: bool,
    /// Look at the local labels alone, and not at the policy's own.
    #[serde(default)]
    local: bool,
    /// Go on where SELinux is off, as in an image that is being built.
    #[serde(default)]
    ignore_selinux_state: bool,
}

/// With the numbers that IP gives them.
#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Protocol {
    Tcp = 6,
    Udp = 17,
    Dccp = 33,
    Sctp = 132,
}

type Ports = RangeInclusive<u32>;

pub struct Relabelling {
    /// For `semanage`: each verb, with its ports.
    commands: Vec<(&'static str, Ports)>,
    /// The same change, for a node without it.
    local_labels: Edit,
}

impl Module for Seport {
    const ISOLATED: bool = true;

    type Step = Relabelling;

    fn edited_files(&self, _node: &Node) -> Vec<PathBuf> {
        local_labels_file().into_iter().collect()
    }

    fn plan(&self, _node: &Node) -> Result<Plan<Relabelling>> {
        require_enabled(self.ignore_selinux_state)?;
        let (policy, file) = (Policy::installed()?, Edit::open(local_labels_file()?)?);
        let setype = policy.types.get(&self.setype);
        let local: Vec<_> = file.text().lines().filter_map(|line| self.label_in(line)).collect();
        let all: Vec<_> =
            policy.ports.iter().filter(|it| it.protocol == self.proto as u32).collect();
        let considered = if self.local { local.iter().collect() } else { all.clone() };
        let typed = considered
            .into_iter()
            .filter(|it| Some(&it.setype) == setype || it.setype == self.setype);
        let typed: Vec<_> = typed.map(|label| &label.ports).collect();

        let mut commands = Vec::new();
        for text in &self.ports {
            let ports = parse_ports(text).ok_or_else(|| {
                Failure::new(format!("'{text}' is no port, and no range of ports"))
            })?;
            let covers = |it: &&Ports| it.contains(ports.start()) && it.contains(ports.end());
            let verb = match self.state {
                _ if commands.iter().any(|(_, earlier)| *earlier == ports) => continue,
                Presence::Present if typed.iter().any(covers) => continue,
                Presence::Present if setype.is_none() => {
                    let problem = format!("Type {} is invalid, must be a port type", self.setype);
                    return Err(Failure::new(problem));
                }
                Presence::Present if all.iter().any(|it| it.ports == ports) => "--modify",
                Presence::Present => "--add",
                Presence::Absent if !typed.contains(&&ports) => continue,
                Presence::Absent if local.iter().any(|it| it.ports == ports) => "--delete",
                Presence::Absent => {
                    return Err(Failure::new(format!(
                        "Port {}/{text} is defined in policy, cannot be deleted",
                        choice_name(self.proto)
                    )));
                }
            };
            commands.push((verb, ports));
        }
        let report = Report::new().with("ports", self.ports.clone()).with("setype", &self.setype);
        let report = report.with("proto", choice_name(self.proto)).with("state", self.state.name());
        if commands.is_empty() {
            return Ok(Plan::unchanged(report));
        }
        let text = self.relabelled(file.text(), &commands, policy.has_levels);
        Ok(Plan::new(vec![Relabelling { commands, local_labels: file.to(text) }], report))
    }

    fn apply(&self, change: Relabelling, node: &Node, _report: &mut Report) -> Result<()> {
        let no_reload = (!self.reload || !selinux::is_enabled()).then_some("--noreload");
        if node.find_program("semanage").is_some() {
            let line = |(verb, ports): &(&str, Ports)| {
                let setype = if self.state.is_present() {
                    format!("-t {}", self.setype)
                } else {
                    String::new()
                };
                format!("port {verb} -p {} {setype} {}\n", choice_name(self.proto), spelt(ports))
            };
            // One transaction, since each builds the whole policy.
            let lines: String = change.commands.iter().map(line).collect();
            return node
                .program("semanage")?
                .arg("import")
                .args(no_reload)
                .input(lines)
                .run()
                .map(drop);
        }
        let build = node.program("semodule")?.arg("--build").args(no_reload);
        change.local_labels.apply(node)?;
        build.run().map(drop).or_else(|failure| {
            change.local_labels.reversed().apply(node)?;
            Err(failure)
        })
    }
}

impl Seport {
    /// Reads `portcon tcp 8000-8010 system_u:object_r:http_port_t:s0`, if it is for our protocol.
    fn label_in(&self, line: &str) -> Option<PortLabel> {
        let rest = line.strip_prefix(&format!("portcon {} ", choice_name(self.proto)))?;
        let (ports, context) = rest.trim().rsplit_once(' ')?;
        let setype = context.split(':').nth(2)?.to_owned();
        Some(PortLabel { protocol: self.proto as u32, ports: parse_ports(ports)?, setype })
    }

    fn relabelled(&self, text: &str, commands: &[(&str, Ports)], has_levels: bool) -> String {
        let is_replaced =
            |label: PortLabel| commands.iter().any(|(_, ports)| *ports == label.ports);
        let kept = text.lines().filter(|line| !self.label_in(line).is_some_and(is_replaced));
        let (protocol, level) = (choice_name(self.proto), if has_levels { ":s0" } else { "" });
        let added = commands.iter().filter(|_| self.state.is_present()).map(|(_, ports)| {
            format!(
                "portcon {protocol} {} system_u:object_r:{}{level}\n",
                spelt(ports),
                self.setype
            )
        });
        kept.map(|line| format!("{line}\n")).chain(added).collect()
    }
}

fn local_labels_file() -> Result<PathBuf> {
    let name = policy_name()?;
    let folders = STORES.map(|root| Path::new(root).join(&name).join("active"));
    let missing = || Failure::at("find", &folders[0], "the policy is not installed");
    Ok(folders.iter().find(|folder| folder.is_dir()).ok_or_else(missing)?.join("ports.local"))
}

fn parse_ports(text: &str) -> Option<Ports> {
    let (low, high) = text.split_once('-').unwrap_or((text, text));
    let [low, high] = [low, high].map(|port| port.trim().parse::<u16>().ok().map(u32::from));
    Some(low?..=high?).filter(|ports| !ports.is_empty())
}

fn spelt(ports: &Ports) -> String {
    let (low, high) = (ports.start(), ports.end());
    if low == high { low.to_string() } else { format!("{low}-{high}") }
}
