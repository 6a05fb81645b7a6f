mod client;
mod setting;

use serde::Deserialize;

use self::client::{Client, Layer};
use self::setting::Setting;
use crate::value::Map;
use crate::{Failure, Module, Node, Plan, Report, Result, choice_name, mutually_exclusive};

/// Change one thing in a firewalld zone, or add or remove the zone.
///
/// ```yaml
/// - ansible.posix.firewalld:
///     port: 6443/tcp
///     permanent: true
///     immediate: true
///     state: enabled
/// ```
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Firewalld {
    /// `enabled` or `disabled`; for a zone itself, `present` or `absent`.
    state: State,
    /// The zone; the default zone unless given.
    zone: Option<String>,
    /// Change the stored configuration, which applies from the next reload. It works while firewalld is stopped.
    #[serde(default)]
    permanent: bool,
    /// Change the running firewall. Without `permanent`, this is always so.
    #[serde(default)]
    immediate: bool,
    /// Leave `immediate` out, instead of failing, while firewalld is stopped.
    #[serde(default)]
    offline: bool,
    /// The seconds after which firewalld undoes an immediate change.
    #[serde(default)]
    timeout: u32,
    /// A service, from `firewall-cmd --get-services`.
    service: Option<String>,
    /// A port or a range, with its protocol: `6443/tcp`, `30000-32767/udp`.
    port: Option<String>,
    /// A list of one mapping, with `port`, `proto`, `toport` and perhaps `toaddr`.
    port_forward: Option<Vec<Map>>,
    /// A protocol, such as `vrrp`.
    protocol: Option<String>,
    /// A rule in firewalld's rich language.
    rich_rule: Option<String>,
    /// An address or network whose traffic the zone governs.
    source: Option<String>,
    /// An interface whose traffic the zone governs. It needs `zone`.
    interface: Option<String>,
    /// An ICMP type to block.
    icmp_block: Option<String>,
    /// Block all ICMP types but those listed.
    icmp_block_inversion: Option<bool>,
    /// Forward between the zone's interfaces and sources.
    forward: Option<bool>,
    /// Masquerade what leaves through the zone.
    masquerade: Option<bool>,
    /// What becomes of packets that nothing else matches. It needs `zone`.
    target: Option<Target>,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
enum State {
    Absent,
    Disabled,
    Enabled,
    Present,
}

#[derive(Clone, Copy, Deserialize)]
enum Target {
    #[serde(rename = "default")]
    Default,
    #[serde(rename = "ACCEPT")]
    Accept,
    #[serde(rename = "DROP")]
    Drop,
    #[serde(rename = "%%REJECT%%")]
    Reject,
}

impl Target {
    fn name(self) -> &'static str {
        match self {
            Self::Default => "default",
            Self::Accept => "ACCEPT",
            Self::Drop => "DROP",
            Self::Reject => "%%REJECT%%",
        }
    }
}

pub struct Command {
    layer: Layer,
    arguments: Vec<String>,
    is_offline: bool,
}

impl Module for Firewalld {
    const ISOLATED: bool = true;

    type Step = Command;

    fn plan(&self, node: &Node) -> Result<Plan<Command>> {
        let wish = self.wish()?;
        let client = Client::connect(node)?;
        let (layers, is_offline) = (self.layers(client.is_offline)?, client.is_offline);
        let (mut steps, mut remarks) = (Vec::new(), Vec::new());
        if let Some((setting, is_wanted)) = wish {
            if setting.is_only_permanent() && layers.contains(&Layer::Runtime) {
                return Err(Failure::new(
                    "Zone operations must be permanent: set permanent, and leave out immediate",
                ));
            }
            let zone = match self.zone.clone().filter(|zone| !zone.is_empty()) {
                Some(zone) => zone,
                None => client.run(Layer::Runtime, &["--get-default-zone".into()])?,
            };
            for &layer in layers {
                if setting.is_on(&client, layer, &zone)? == is_wanted {
                    continue;
                }
                let mut arguments = setting.change(is_wanted, &zone, is_offline);
                if self.timeout > 0 && is_wanted && layer == Layer::Runtime && setting.can_expire()
                {
                    arguments.push(format!("--timeout={}", self.timeout));
                }
                steps.push(Command { layer, arguments, is_offline });
            }
            remarks.push(String::from(match layers {
                [Layer::Permanent] => "Permanent operation",
                [Layer::Runtime] => "Non-permanent operation",
                _ => "Permanent and Non-Permanent(immediate) operation",
            }));
            if !steps.is_empty() {
                remarks.push(setting.describe(is_wanted, &zone, &choice_name(self.state)));
            }
        }
        if is_offline {
            remarks.push("(offline operation: only on-disk configs were altered)".into());
        }
        Ok(Plan::new(steps, Report::new().with("msg", remarks.join(", "))))
    }

    fn apply(&self, command: Command, node: &Node, _report: &mut Report) -> Result<()> {
        Client::again(node, command.is_offline).run(command.layer, &command.arguments).map(drop)
    }
}

impl Firewalld {
    fn layers(&self, is_offline: bool) -> Result<&'static [Layer]> {
        if self.offline && !self.permanent {
            return Err(Failure::new(
                "offline cannot be enabled unless permanent changes are allowed",
            ));
        }
        let is_immediate = !self.permanent || self.immediate && !(self.offline && is_offline);
        if is_immediate && is_offline {
            return Err(Failure::new(
                "firewall is not currently running, so only a permanent change can be made",
            ));
        }
        Ok(match (self.permanent, is_immediate) {
            (true, true) => &[Layer::Permanent, Layer::Runtime],
            (true, false) => &[Layer::Permanent],
            (false, _) => &[Layer::Runtime],
        })
    }

    /// What the task governs, and whether that should be on.
    fn wish(&self) -> Result<Option<(Setting, bool)>> {
        let listed =
            |kind, name: &Option<String>| name.clone().map(|name| Setting::Listed { kind, name });
        let queried =
            |kind, value: Option<String>| value.map(|value| Setting::Queried { kind, value });
        let switch = |kind, given: Option<bool>| given.map(|_| Setting::Switch(kind));
        let settings = [
            ("icmp_block", listed("icmp-block", &self.icmp_block)),
            ("icmp_block_inversion", switch("icmp-block-inversion", self.icmp_block_inversion)),
            ("service", listed("service", &self.service)),
            ("protocol", listed("protocol", &self.protocol)),
            ("port", queried("port", self.port()?)),
            ("port_forward", queried("forward-port", self.forwarding()?)),
            ("rich_rule", queried("rich-rule", self.rich_rule.clone())),
            ("interface", listed("interface", &self.interface)),
            ("forward", switch("forward", self.forward)),
            ("masquerade", switch("masquerade", self.masquerade)),
            ("source", listed("source", &self.source)),
            ("target", self.target.map(|target| Setting::Target(target.name()))),
        ];
        mutually_exclusive(&settings.each_ref().map(|(name, setting)| (*name, setting.is_some())))?;
        let is_for_zone = matches!(self.state, State::Present | State::Absent);
        let is_affirmed = matches!(self.state, State::Present | State::Enabled);
        let Some((name, setting)) = settings.into_iter().find_map(|(name, it)| Some((name, it?)))
        else {
            return Ok(is_for_zone.then_some((Setting::Zone, is_affirmed)));
        };
        if self.zone.is_none() && matches!(name, "interface" | "target") {
            return Err(Failure::new(format!("missing parameter(s) required by '{name}': zone")));
        }
        if is_for_zone && self.target.is_none() {
            return Err(Failure::new(
                "absent and present state can only be used in zone level operations",
            ));
        }
        let switched = self.icmp_block_inversion.or(self.forward).or(self.masquerade);
        Ok(Some((setting, is_affirmed == switched.unwrap_or(true))))
    }

    fn port(&self) -> Result<Option<String>> {
        let Some(port) = self.port.as_deref().map(str::trim) else { return Ok(None) };
        if port.split_once('/').is_none_or(|(_, protocol)| protocol.is_empty()) {
            return Err(Failure::new("improper port format (missing protocol?)"));
        }
        Ok(Some(port.to_owned()))
    }

    fn forwarding(&self) -> Result<Option<String>> {
        let forward = match self.port_forward.as_deref() {
            None => return Ok(None),
            Some([forward]) => forward,
            Some(_) => return Err(Failure::new("Only one port forward supported at a time")),
        };
        let mut parts = Vec::new();
        for key in ["port", "proto", "toport", "toaddr"] {
            match forward.get(key).map(ToString::to_string) {
                Some(value) if value.is_empty() => {}
                Some(value) => parts.push(format!("{key}={value}")),
                None if key == "toaddr" => {}
                None => {
                    return Err(Failure::new(format!("{key} must be specified for port forward")));
                }
            }
        }
        Ok(Some(parts.join(":")))
    }
}
