use serde::Deserialize;

use crate::{Failure, Result, choice_name, mutually_exclusive};

/// Turn ufw on or off, set its policies and its logging, or add or delete a rule.
///
/// ```yaml
/// - community.general.ufw: {rule: limit, port: 22, proto: tcp}
/// - community.general.ufw: {state: enabled, default: deny}
/// ```
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Ufw {
    /// `enabled` also starts it at boot. `reset` disables it and removes every rule.
    pub(super) state: Option<State>,
    /// The policy for what no rule matches, in `direction`, which is `incoming` unless given.
    #[serde(alias = "policy")]
    pub(super) default: Option<Policy>,
    /// How much to log.
    pub(super) logging: Option<Logging>,
    /// What the rule does.
    pub(super) rule: Option<Verdict>,
    /// `in` or `out` for a rule; one of the others for a policy.
    pub(super) direction: Option<Direction>,
    /// Delete the rule.
    #[serde(default)]
    pub(super) delete: bool,
    /// The rule is for forwarded packets.
    #[serde(default)]
    route: bool,
    /// The rule's number. Without it, or past the end when it is relative, the rule is appended.
    pub(super) insert: Option<i64>,
    /// The rule from which `insert` counts.
    #[serde(default)]
    pub(super) insert_relative_to: Anchor,
    /// The interface, in `direction`.
    #[serde(alias = "if")]
    interface: Option<String>,
    /// The interface that packets come in on.
    #[serde(alias = "if_in")]
    interface_in: Option<String>,
    /// The interface that they leave on.
    #[serde(alias = "if_out")]
    interface_out: Option<String>,
    /// Log the new connections that match.
    #[serde(default)]
    log: bool,
    /// The source address; `any` unless given.
    #[serde(alias = "from", alias = "src")]
    from_ip: Option<String>,
    /// The source port.
    from_port: Option<String>,
    /// The destination address; `any` unless given.
    #[serde(alias = "dest", alias = "to")]
    to_ip: Option<String>,
    /// The destination port, or a range such as `60000:61000`.
    #[serde(alias = "port")]
    to_port: Option<String>,
    /// The protocol.
    #[serde(alias = "protocol")]
    proto: Option<Protocol>,
    /// A profile in `/etc/ufw/applications.d`, in place of ports and a protocol.
    #[serde(alias = "app")]
    name: Option<String>,
    /// A comment to keep with the rule.
    comment: Option<String>,
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum State {
    Enabled,
    Disabled,
    Reloaded,
    Reset,
}

#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Policy {
    Allow,
    Deny,
    Reject,
}

#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Logging {
    Full,
    High,
    Low,
    Medium,
    Off,
    On,
}

#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Verdict {
    Allow,
    Deny,
    Limit,
    Reject,
}

#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Direction {
    In,
    Incoming,
    Out,
    Outgoing,
    Routed,
}

#[derive(Clone, Copy, Default, PartialEq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(super) enum Anchor {
    #[default]
    Zero,
    FirstIpv4,
    LastIpv4,
    FirstIpv6,
    LastIpv6,
}

#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Protocol {
    Ah,
    Any,
    Esp,
    Ipv6,
    Tcp,
    Udp,
    Gre,
    Igmp,
    Vrrp,
}

impl Ufw {
    pub(super) fn validate(&self) -> Result<()> {
        let (comes_in, goes_out) = (self.interface_in.is_some(), self.interface_out.is_some());
        mutually_exclusive(&[
            ("name", self.name.is_some()),
            ("proto", self.proto.is_some()),
            ("logging", self.logging.is_some()),
        ])?;
        mutually_exclusive(&[("direction", self.direction.is_some()), ("interface_in", comes_in)])?;
        mutually_exclusive(&[
            ("direction", self.direction.is_some()),
            ("interface_out", goes_out),
        ])?;
        let suits_rule = self.direction.map(|it| matches!(it, Direction::In | Direction::Out));
        let has_work = self.state.is_some() || self.default.is_some() || self.logging.is_some();
        let problem = if !has_work && self.rule.is_none() {
            "one of the following is required: state, default, rule, logging"
        } else if self.interface.is_some() && self.direction.is_none() {
            "missing parameter(s) required by 'interface': direction"
        } else if self.default.is_some() && suits_rule == Some(true) {
            "the direction of a default policy is incoming, outgoing or routed"
        } else if self.rule.is_some() && suits_rule == Some(false) {
            "the direction of a rule is in or out"
        } else if self.rule.is_some()
            && !self.route
            && [&self.interface_in, &self.interface_out].into_iter().all(|it| given(it).is_some())
        {
            "Only route rules can combine interface_in and interface_out"
        } else {
            return Ok(());
        };
        Err(Failure::new(problem))
    }

    /// The rule in ufw's long form.
    pub(super) fn rule_words(&self, verdict: Verdict, position: Option<i64>) -> Vec<String> {
        let flag = |is_set: bool, word: &str| is_set.then(|| word.to_owned());
        let address =
            |it: &Option<String>| if it.is_none() { Some("any".into()) } else { given(it) };
        let clauses = [
            ("", flag(self.route, "route")),
            ("", flag(self.delete, "delete")),
            ("insert", position.map(|number| number.to_string())),
            ("", Some(choice_name(verdict))),
            ("", self.direction.map(choice_name)),
            ("on", given(&self.interface)),
            ("in on", given(&self.interface_in)),
            ("out on", given(&self.interface_out)),
            ("", flag(self.log, "log")),
            ("from", address(&self.from_ip)),
            ("port", given(&self.from_port)),
            ("to", address(&self.to_ip)),
            ("port", given(&self.to_port)),
            ("proto", self.proto.map(choice_name)),
            ("app", given(&self.name)),
            ("comment", given(&self.comment)),
        ];
        let present = clauses.into_iter().filter_map(|(keywords, value)| Some((keywords, value?)));
        present
            .flat_map(|(keywords, value)| {
                keywords.split_whitespace().map(String::from).chain([value])
            })
            .collect()
    }
}

/// Roles pass an empty text for what they leave out.
fn given(parameter: &Option<String>) -> Option<String> {
    parameter.as_deref().map(str::trim).filter(|text| !text.is_empty()).map(str::to_owned)
}
