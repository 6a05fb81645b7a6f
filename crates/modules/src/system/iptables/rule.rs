//! One rule, as iptables' arguments.

use serde::Deserialize;

use crate::{Failure, Result, mutually_exclusive};

/// A leading `!` negates a value.
#[derive(Deserialize)]
pub struct Rule {
    /// The protocol, such as `tcp`. Here and in the other matches, a leading `!` negates.
    protocol: Option<String>,
    /// The source address or network.
    source: Option<String>,
    /// The destination address or network.
    destination: Option<String>,
    /// A range of source addresses, as `first-last`.
    src_range: Option<String>,
    /// A range of destination addresses.
    dst_range: Option<String>,
    /// The source port, or a range as `first:last`.
    source_port: Option<String>,
    /// The destination port, or a range.
    destination_port: Option<String>,
    /// Several destination ports or ranges.
    #[serde(default)]
    destination_ports: Vec<String>,
    /// The interface that the packet came in on.
    in_interface: Option<String>,
    /// The interface that it leaves by.
    out_interface: Option<String>,
    /// Match extensions to load. Those that other parameters need are loaded anyway.
    #[serde(default, rename = "match")]
    extensions: Vec<String>,
    /// Connection states, such as `ESTABLISHED`.
    #[serde(default)]
    ctstate: Vec<String>,
    /// TCP flags: of those in `flags`, exactly those in `flags_set` must be set.
    tcp_flags: Option<TcpFlags>,
    /// Match, or do not match, the packets that open a connection.
    #[serde(default)]
    syn: Syn,
    /// The ICMP type.
    icmp_type: Option<String>,
    /// Match later fragments of a packet; `!` matches the others.
    fragment: Option<String>,
    /// An ipset.
    match_set: Option<String>,
    /// Which addresses to look for in it, such as `src` or `src,dst`.
    match_set_flags: Option<String>,
    /// The highest average rate, such as `5/minute`.
    limit: Option<String>,
    /// How many packets may pass before that limit applies.
    limit_burst: Option<String>,
    /// The user whose process sent the packet.
    uid_owner: Option<String>,
    /// The group whose process sent the packet.
    gid_owner: Option<String>,
    /// The target or chain to jump to.
    jump: Option<String>,
    /// The chain to go on in, without return.
    goto: Option<String>,
    /// For the `TEE` target: where the copy goes.
    gateway: Option<String>,
    /// Log the packet with this prefix.
    log_prefix: Option<String>,
    /// Log the packet at this level, by name or number.
    log_level: Option<String>,
    /// Reject the packet with this answer.
    reject_with: Option<String>,
    /// For `SNAT`: the new source.
    to_source: Option<String>,
    /// For `DNAT`: the new destination.
    to_destination: Option<String>,
    /// For `REDIRECT` and `MASQUERADE`: the new ports.
    to_ports: Option<String>,
    /// For `DSCP`: the value.
    set_dscp_mark: Option<String>,
    /// For `DSCP`: the class.
    set_dscp_mark_class: Option<String>,
    /// The counters that the rule starts with, as `packets,bytes`.
    set_counters: Option<String>,
    /// A comment, which is part of the rule's identity.
    comment: Option<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct TcpFlags {
    /// The flags to look at.
    flags: Vec<String>,
    /// Those of them that must be set.
    flags_set: Vec<String>,
}

#[derive(Clone, Copy, Default, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Syn {
    #[default]
    Ignore,
    Match,
    Negate,
}

#[derive(Default)]
struct Words(Vec<String>);

impl Words {
    fn add(&mut self, words: &[&str]) {
        self.0.extend(words.iter().copied().map(str::to_owned));
    }

    /// The options that have a value, after the match extension that they belong to, if any.
    fn options(&mut self, extension: Option<&str>, options: &[(&str, &Option<String>)]) {
        let given = options.iter().filter_map(|(option, value)| {
            Some((*option, value.as_deref().filter(|value| !value.is_empty())?))
        });
        for (index, (option, value)) in given.enumerate() {
            if let (0, Some(extension)) = (index, extension) {
                self.add(&["-m", extension]);
            }
            match value
                .strip_prefix('!')
                .filter(|_| !matches!(option, "--comment" | "--log-prefix"))
            {
                Some(value) => self.add(&["!", option, value.trim_start()]),
                None => self.add(&[option, value]),
            }
        }
    }
}

impl Rule {
    fn target(&self) -> Result<Option<String>> {
        mutually_exclusive(&[
            ("set_dscp_mark", self.set_dscp_mark.is_some()),
            ("set_dscp_mark_class", self.set_dscp_mark_class.is_some()),
        ])?;
        let logs = self.log_prefix.is_some() || self.log_level.is_some();
        let refusal = match self.jump.as_deref() {
            None if logs => return Ok(Some("LOG".into())),
            Some(jump) if logs && jump != "LOG" => {
                "Logging options can only be used with the LOG jump target."
            }
            Some("TEE") if self.gateway.is_none() => {
                "jump is TEE but all of the following are missing: gateway"
            }
            _ => return Ok(self.jump.clone()),
        };
        Err(Failure::new(refusal))
    }

    /// In Ansible's order, which decides how the rule is listed and therefore found again.
    pub fn arguments(&self, is_ipv6: bool) -> Result<Vec<String>> {
        let listed = |items: &[String]| Some(items.join(","));
        let is_loaded = |extension: &str| self.extensions.iter().any(|each| each == extension);
        let unless_loaded = |extension: &'static str| (!is_loaded(extension)).then_some(extension);
        let mut words = Words::default();
        words.options(
            None,
            &[("-p", &self.protocol), ("-s", &self.source), ("-d", &self.destination)],
        );
        self.extensions
            .iter()
            .filter(|each| !each.is_empty())
            .for_each(|extension| words.add(&["-m", extension]));
        if let Some(tcp) = &self.tcp_flags {
            words.add(&["--tcp-flags", &tcp.flags.join(","), &tcp.flags_set.join(",")]);
        }
        words.options(None, &[("-j", &self.target()?), ("--gateway", &self.gateway)]);
        words
            .options(None, &[("--log-prefix", &self.log_prefix), ("--log-level", &self.log_level)]);
        words.options(None, &[("--to-destination", &self.to_destination)]);
        words.options(Some("multiport"), &[("--dports", &listed(&self.destination_ports))]);
        words.options(None, &[("--to-source", &self.to_source), ("-g", &self.goto)]);
        words.options(None, &[("-i", &self.in_interface), ("-o", &self.out_interface)]);
        self.fragment.iter().for_each(|fragment| {
            words.add(if fragment.starts_with('!') { &["!", "-f"] } else { &["-f"] })
        });
        words.options(None, &[("-c", &self.set_counters), ("--source-port", &self.source_port)]);
        words.options(
            None,
            &[("--destination-port", &self.destination_port), ("--to-ports", &self.to_ports)],
        );
        words.options(
            None,
            &[("--set-dscp", &self.set_dscp_mark), ("--set-dscp-class", &self.set_dscp_mark_class)],
        );
        match self.syn {
            Syn::Ignore => {}
            Syn::Match => words.add(&["--syn"]),
            Syn::Negate => words.add(&["!", "--syn"]),
        }
        match is_loaded("state") && !is_loaded("conntrack") {
            true => words.options(None, &[("--state", &listed(&self.ctstate))]),
            false => {
                words.options(unless_loaded("conntrack"), &[("--ctstate", &listed(&self.ctstate))])
            }
        }
        words.options(
            unless_loaded("iprange"),
            &[("--src-range", &self.src_range), ("--dst-range", &self.dst_range)],
        );
        words.options(unless_loaded("set"), &[("--match-set", &self.match_set)]);
        words.0.extend(self.match_set_flags.clone());
        words.options(
            Some("limit"),
            &[("--limit", &self.limit), ("--limit-burst", &self.limit_burst)],
        );
        words.options(Some("owner"), &[("--uid-owner", &self.uid_owner)]);
        words.options(Some("owner"), &[("--gid-owner", &self.gid_owner)]);
        if self.jump.is_none() && self.reject_with.is_some() {
            words.add(&["-j", "REJECT"]);
        }
        words.options(None, &[("--reject-with", &self.reject_with)]);
        words.options(
            None,
            &[(if is_ipv6 { "--icmpv6-type" } else { "--icmp-type" }, &self.icmp_type)],
        );
        words.options(Some("comment"), &[("--comment", &self.comment)]);
        Ok(words.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::parameters;

    #[test]
    fn parameters_become_arguments() {
        for (arguments, expected) in [
            ("{}", ""),
            (
                r#"{"source": "!192.0.2.0/24", "jump": "DROP", "comment": "!x"}"#,
                "! -s 192.0.2.0/24 -j DROP -m comment --comment !x",
            ),
            (r#"{"ctstate": "NEW,RELATED"}"#, "-m conntrack --ctstate NEW,RELATED"),
            (r#"{"ctstate": "NEW", "match": "state"}"#, "-m state --state NEW"),
            (r#"{"match_set": "bad", "match_set_flags": "src"}"#, "-m set --match-set bad src"),
            (
                r#"{"log_level": 4, "limit_burst": 2}"#,
                "-j LOG --log-level 4 -m limit --limit-burst 2",
            ),
            (
                r#"{"reject_with": "tcp-reset", "syn": "negate"}"#,
                "! --syn -j REJECT --reject-with tcp-reset",
            ),
        ] {
            let rule: Rule =
                parameters("iptables", &serde_json::from_str(arguments).unwrap()).unwrap();
            assert_eq!(rule.arguments(false).unwrap().join(" "), expected);
        }
    }
}
