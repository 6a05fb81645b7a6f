//! Facts that are one configuration file, read.

use super::field;
use super::probe::Probe;
use crate::value::{Map, Value};

pub fn kernel_command_line(probe: &Probe) -> Map {
    probe.tree.text("/proc/cmdline").map(|line| parse_command_line(&line)).unwrap_or_default()
}

/// `cmdline` keeps the last value of a repeated option, and `proc_cmdline` lists them all.
fn parse_command_line(line: &str) -> Map {
    let (mut last, mut all) = (Map::new(), Map::new());
    for word in line.split_whitespace() {
        let (name, value) = word
            .split_once('=')
            .map_or((word, true.into()), |(name, value)| (name, Value::from(value)));
        let listed = match all.get(name).filter(|_| word.contains('=')) {
            Some(Value::List(earlier)) => earlier.iter().chain([&value]).collect(),
            Some(earlier) => vec![earlier, &value].into(),
            None => value.clone(),
        };
        all.insert(name, listed);
        last.insert(name, value);
    }
    Map::new().with("cmdline", last).with("proc_cmdline", all)
}

pub fn resolver(probe: &Probe) -> Map {
    Map::new().with("dns", parse_resolver(&probe.tree.text_or_empty("/etc/resolv.conf")))
}

fn parse_resolver(text: &str) -> Map {
    let (mut facts, mut servers) = (Map::new(), Vec::new());
    for line in text.lines() {
        let words: Vec<&str> = line.split_whitespace().collect();
        match words.as_slice() {
            ["nameserver", addresses @ ..] => {
                servers.extend_from_slice(addresses);
                facts.insert("nameservers", servers.clone())
            }
            ["domain", domain, ..] => facts.insert("domain", *domain),
            [key @ ("search" | "sortlist"), values @ ..] => facts.insert(*key, values.to_vec()),
            ["options", options @ ..] => {
                let options = options.iter().map(|&option| match option.split_once(':') {
                    Some((name, value)) if !value.is_empty() => (name, Value::from(value)),
                    _ => (option.trim_end_matches(':'), true.into()),
                });
                facts.insert("options", options.collect::<Map>())
            }
            _ => None,
        };
    }
    facts
}

pub fn iscsi(probe: &Probe) -> Map {
    let text = probe.tree.text_or_empty("/etc/iscsi/initiatorname.iscsi");
    Map::new().with("iscsi_iqn", field(&text, "InitiatorName", '=').unwrap_or_default())
}

pub fn nvme(probe: &Probe) -> Map {
    let text = probe.tree.text_or_empty("/etc/nvme/hostnqn");
    Map::new()
        .with("hostnqn", text.lines().find(|line| line.starts_with("nqn.")).unwrap_or_default())
}

pub fn fibre_channel(probe: &Probe) -> Map {
    let ports = probe.tree.names("/sys/class/fc_host").into_iter().filter_map(|host| {
        let name = probe.tree.text(&format!("/sys/class/fc_host/{host}/port_name"))?;
        Some(name.trim_start_matches("0x").to_owned())
    });
    Map::new().with("fibre_channel_wwn", ports.collect::<Value>())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::super::json;
    use super::*;

    #[test]
    fn repeated_kernel_options_are_listed() {
        assert_eq!(
            json(parse_command_line("root=UUID=1 ro console=a console=b console=c")),
            json!({"cmdline": {"root": "UUID=1", "ro": true, "console": "c"},
                "proc_cmdline": {"root": "UUID=1", "ro": true, "console": ["a", "b", "c"]}})
        );
    }

    #[test]
    fn resolver_settings() {
        let text = "# nameserver 0\nnameserver 1\nnameserver 2\nsearch x\nsearch a b\noptions ndots:5 edns0";
        assert_eq!(
            json(parse_resolver(text)),
            json!({"nameservers": ["1", "2"], "search": ["a", "b"], "options": {"ndots": "5", "edns0": true}})
        );
    }
}
