use serde::Deserialize;

use super::{not_an_option, service, with_assignment};
use crate::facts::{self, field};
use crate::value::Map;
use crate::{Edit, Failure, Module, Node, Plan, Report, Result};

/// Set the machine's name. `/etc/hosts` is left alone.
///
/// ```yaml
/// - hostname:
///     name: cp-1
/// ```
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Hostname {
    /// The name.
    name: String,
    /// How the name is stored; detected by default. `systemd`, `debian` and `alpine` also change
    /// the running name; the others take effect at the next boot.
    #[serde(rename = "use")]
    store: Option<Store>,
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Store {
    Alpine,
    Debian,
    /// `/etc/hostname` alone.
    Generic,
    Openrc,
    Redhat,
    Sles,
    Systemd,
}

pub enum Step {
    Hostnamectl(&'static [&'static str]),
    Store(Edit),
    SetLive,
}

fn live_name() -> String {
    nix::unistd::gethostname().unwrap_or_default().to_string_lossy().into_owned()
}

impl Module for Hostname {
    type Step = Step;

    fn plan(&self, node: &Node) -> Result<Plan<Step>> {
        let name = self.name.as_str();
        not_an_option("name", name)?;
        if name.len() > 64 || name.is_empty() || name.contains(['\n', '"']) {
            return Err(Failure::new(
                "name must be one line of 1 to 64 characters, without quotes",
            ));
        }
        let store = self.store.unwrap_or_else(|| detect(node));
        let (path, key, quote) = match store {
            Store::Openrc => ("/etc/conf.d/hostname", Some("hostname"), "\""),
            Store::Redhat => ("/etc/sysconfig/network", Some("HOSTNAME"), ""),
            Store::Sles => ("/etc/HOSTNAME", None, ""),
            _ => ("/etc/hostname", None, ""),
        };
        let file = Edit::open(path)?;
        let stored = match key {
            Some(key) => field(file.text(), key, '='),
            None => file
                .text()
                .lines()
                .map(str::trim)
                .find(|line| !line.is_empty() && !line.starts_with('#')),
        };
        let stored = stored.unwrap_or_default().trim_matches('"').to_owned();
        let uses_systemd = matches!(store, Store::Systemd | Store::Debian);
        let live =
            if uses_systemd || store == Store::Alpine { live_name() } else { stored.clone() };

        let mut steps = Vec::new();
        if uses_systemd {
            if stored != name {
                steps.push(Step::Hostnamectl(&["--pretty", "--static"]));
            }
            if live != name {
                steps.push(Step::Hostnamectl(&["--transient"]));
            }
        } else {
            let text = key.map_or(format!("{name}\n"), |key| {
                with_assignment(file.text(), key, &format!("{quote}{name}{quote}"))
            });
            if stored != name {
                steps.push(Step::Store(file.to(text)));
            }
            if store == Store::Alpine && live != name {
                steps.push(Step::SetLive);
            }
        }
        let mut report = Report::new().with("name", name);
        if let Some(before) = [live, stored].iter().find(|before| *before != name) {
            report.diff(path, format!("hostname = {before}\n"), format!("hostname = {name}\n"));
        }
        Ok(Plan::new(steps, report))
    }

    fn apply(&self, step: Step, node: &Node, _report: &mut Report) -> Result<()> {
        match step {
            Step::Hostnamectl(which) => node
                .program("hostnamectl")?
                .args(which)
                .args(["set-hostname", &self.name])
                .run()
                .map(drop),
            Step::Store(edit) => edit.apply(node),
            Step::SetLive => nix::unistd::sethostname(&self.name)
                .map_err(|error| Failure::because("cannot set the host name", error)),
        }
    }

    fn finish(&self, node: &Node, report: &mut Report) -> Result<()> {
        let names = facts::names(node, &live_name())
            .with("nodename", &self.name)
            .with("hostname", self.name.split('.').next());
        report.set(
            "ansible_facts",
            names
                .into_iter()
                .map(|(name, fact)| (format!("ansible_{name}"), fact))
                .collect::<Map>(),
        );
        Ok(())
    }
}

fn detect(node: &Node) -> Store {
    if service::is_systemd_running() {
        return Store::Systemd;
    }
    match facts::distribution(node).family() {
        "Alpine" => Store::Alpine,
        "Gentoo" => Store::Openrc,
        "RedHat" => Store::Redhat,
        _ => Store::Generic,
    }
}
