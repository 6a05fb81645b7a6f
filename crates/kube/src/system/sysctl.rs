use std::collections::BTreeMap;
use std::fmt::Write as _;
use std::fs::{self, OpenOptions};
use std::io;
use std::path::{Path, PathBuf};

use serde::Deserialize;

use super::{differs, store};
use crate::module::{Failure, Module, Node, Plan, Report, Result};
use crate::observe::text::paths_in;
use crate::sys::error_text;

/// Named to be read after the numbered files of the system and the site.
const FILE: &str = "/etc/sysctl.d/zz-muster-kubernetes.conf";
/// `sysctl --system` reads this one last of all.
const LAST_FILE: &str = "/etc/sysctl.conf";
const IPV6_FORWARDING: &str = "net.ipv6.conf.all.forwarding";

/// Set kernel parameters, now and at boot, in a file of muster's own.
///
/// It writes each to `/proc/sys` itself, so that no other file's fault can stop it. Lines of the
/// site's own files that cannot be read, or that would undo a setting, are warnings. Where
/// it turns IPv6 forwarding on, a default route that a router has advertised is kept.
///
/// ```yaml
/// - kube_sysctl:
///     required: {net.ipv4.ip_forward: 1}
///     optional: {fs.inotify.max_user_instances: 8192}
/// ```
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Sysctl {
    /// Settings without which the task fails.
    #[serde(default)]
    required: BTreeMap<String, String>,
    /// Settings that are only a warning where the kernel lacks them or holds them read-only.
    #[serde(default)]
    optional: BTreeMap<String, String>,
}

pub enum Step {
    Set(String, String),
    Store(String),
}

impl Module for Sysctl {
    type Step = Step;

    fn plan(&self, node: &Node) -> Result<Plan<Step>> {
        let (mut steps, mut report) = (Vec::new(), Report::new());
        let mut content = "# Written by muster.\n".to_owned();
        let settings: BTreeMap<_, _> = self.optional.iter().chain(&self.required).collect();
        let forwards = settings.iter().any(|(key, value)| *key == IPV6_FORWARDING && *value == "1");
        let mut advertised = if forwards { keeping_advertised_routes() } else { BTreeMap::new() };
        advertised.retain(|key, _| !settings.contains_key(key));
        for (key, value) in advertised.iter().chain(settings.clone()) {
            if value.contains('\n') || assignment(&format!("{key}=1")) != Some((key, "1")) {
                return Err(Failure::new(format!("{key:?} = {value:?} is no kernel setting")));
            }
            match needs_setting(key, value) {
                Ok(true) => steps.push(Step::Set(key.clone(), value.clone())),
                Ok(false) => {}
                // The kernel module that brings it was only pretended to be loaded.
                Err(error) if node.job().check_mode && error.kind() == io::ErrorKind::NotFound => {
                    report.warn(format!("this kernel does not have {key} at present"));
                }
                Err(error) => self.cannot_set(key, &error, &mut report)?,
            }
            // With a dash, a failure at boot is ignored.
            let dash = if self.required.contains_key(key) { "" } else { "-" };
            let _ = writeln!(content, "{dash}{key} = {value}");
        }
        for path in site_files() {
            let text = String::from_utf8_lossy(&fs::read(&path).unwrap_or_default()).into_owned();
            let overrides = fs::canonicalize(&path).ok() == fs::canonicalize(LAST_FILE).ok();
            for fault in faults(&text, |key| {
                settings.get(&key.to_owned()).filter(|_| overrides).map(|value| value.as_str())
            }) {
                report.warn(format!("{}:{fault}", path.display()));
            }
        }
        if differs(FILE, &content, &mut report)? {
            steps.push(Step::Store(content));
        }
        Ok(Plan::new(steps, report))
    }

    fn apply(&self, step: Step, node: &Node, report: &mut Report) -> Result<()> {
        match step {
            Step::Set(key, value) => fs::write(proc_path(&key), value)
                .or_else(|error| self.cannot_set(&key, &error, report)),
            Step::Store(content) => store(node, FILE, &content),
        }
    }
}

impl Sysctl {
    fn cannot_set(&self, key: &str, error: &io::Error, report: &mut Report) -> Result<()> {
        let cause = match error.kind() {
            io::ErrorKind::NotFound => "this kernel lacks it".into(),
            io::ErrorKind::ReadOnlyFilesystem | io::ErrorKind::PermissionDenied => {
                "it is read-only here".into()
            }
            _ => error_text(error),
        };
        if self.required.contains_key(key) {
            return Err(Failure::new(format!(
                "Kubernetes needs {key}, which cannot be set: {cause}"
            )));
        }
        report.warn(format!("{key} was not set: {cause}"));
        Ok(())
    }
}

/// A kernel that forwards drops the routes that routers have advertised, unless `accept_ra` is 2.
/// Where that is 0, a network service looks after them.
fn keeping_advertised_routes() -> BTreeMap<String, String> {
    let routes = fs::read_to_string("/proc/net/ipv6_route").unwrap_or_default();
    let keys = advertised_interfaces(&routes)
        .map(|name| format!("net.ipv6.conf.{}.accept_ra", name.replace('.', "/")));
    let keys = keys.filter(|key| needs_setting(key, "0").unwrap_or(false));
    keys.map(|key| (key, "2".to_owned())).collect()
}

fn advertised_interfaces(routes: &str) -> impl Iterator<Item = &str> {
    const RTF_ADDRCONF: u32 = 0x4_0000;
    routes.lines().filter_map(|line| match line.split_whitespace().collect::<Vec<_>>()[..] {
        [_, "00", .., flags, interface] => {
            let is_advertised = u32::from_str_radix(flags, 16).ok()? & RTF_ADDRCONF != 0;
            if is_advertised { Some(interface) } else { None }
        }
        _ => None,
    })
}

/// Where the first separator is a dot, dots and slashes swap places, as in `conf.eth0/100.rp_filter`.
fn proc_path(key: &str) -> PathBuf {
    let swap = key.chars().find(|letter| "./".contains(*letter)) == Some('.');
    let letters = key.chars().map(|letter| match letter {
        '.' if swap => '/',
        '/' if swap => '.',
        _ => letter,
    });
    Path::new("/proc/sys").join(letters.collect::<String>())
}

fn same_value(left: &str, right: &str) -> bool {
    left.split_whitespace().eq(right.split_whitespace())
}

fn needs_setting(key: &str, value: &str) -> io::Result<bool> {
    let path = proc_path(key);
    if same_value(&fs::read_to_string(&path)?, value) {
        return Ok(false);
    }
    OpenOptions::new().write(true).open(path).map(|_| true)
}

/// Each file once, under its real name.
fn site_files() -> Vec<PathBuf> {
    let entries = paths_in("/etc/sysctl.d").into_iter();
    let named =
        entries.filter(|path| path.extension().is_some_and(|end| end == "conf") && path != FILE);
    let mut files: Vec<_> =
        named.chain([LAST_FILE.into()]).filter_map(|path| path.canonicalize().ok()).collect();
    files.sort();
    files.dedup();
    files
}

fn assignment(line: &str) -> Option<(&str, &str)> {
    let (key, value) = line.split_once('=')?;
    let key = key.trim().trim_start_matches('-');
    let is_key = key.starts_with(|letter: char| letter.is_ascii_alphabetic())
        && !key.contains(char::is_whitespace)
        && !["..", "//"].iter().any(|parent| key.contains(parent));
    if is_key { Some((key, value.trim())) } else { None }
}

/// Each as `LINE: fault`. `ours` gives our value of a key that this file would override.
fn faults<'a>(text: &str, ours: impl Fn(&str) -> Option<&'a str>) -> Vec<String> {
    let lines = text.trim_start_matches('\u{feff}').lines().map(str::trim).zip(1..);
    let faults = lines.filter_map(|(line, number)| match assignment(line) {
        _ if line.is_empty() || line.starts_with(['#', ';']) => None,
        Some((key, value)) => ours(key).filter(|ours| !same_value(ours, value)).map(|ours| {
            format!(
                "{number}: `sysctl --system` would set {key} back to {value}; muster sets {ours}"
            )
        }),
        // A lone `-key` excludes that key from patterns.
        None if line.starts_with('-') && !line.contains(char::is_whitespace) => None,
        None => Some(format!("{number}: {line:?} is not `key = value`; muster left it as it is")),
    });
    faults.collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_an_advertised_default_route_needs_keeping() {
        let route = |prefix: &str, flags: &str, interface: &str| {
            let any = "0".repeat(32);
            format!(
                "{any} {prefix} {any} 00 {any} 00000400 00000001 00000000 {flags} {interface:>8}\n"
            )
        };
        let routes = route("00", "00450003", "eth0")
            + &route("00", "00000003", "eth1")
            + &route("40", "004c0001", "eth2");
        assert_eq!(Vec::from_iter(advertised_interfaces(&routes)), ["eth0"]);
    }

    #[test]
    fn broken_and_contrary_lines_are_found_by_number() {
        let text = "\u{feff}# note\r\n; note\n\nvm.a = 1\nnet.ipv4.ip_forward=0\r\nnet.b 1\n-net.c\n= 4\n\
                    vm.a=1net.d = 2\nnet.e =  1\t2";
        let ours = |key: &str| match key {
            "net.ipv4.ip_forward" => Some("1"),
            "net.e" => Some("1 2"),
            _ => None,
        };
        let numbers: Vec<_> =
            faults(text, ours).iter().map(|fault| fault[..2].to_owned()).collect();
        assert_eq!(numbers, ["5:", "6:", "8:"]);
    }

    #[test]
    fn keys_stay_inside_proc_sys() {
        assert_eq!(proc_path("net.conf.eth0/100.rp"), Path::new("/proc/sys/net/conf/eth0.100/rp"));
        assert_eq!(proc_path("net/conf/eth0.100/rp"), Path::new("/proc/sys/net/conf/eth0.100/rp"));
        for key in ["/etc/passwd", "net/../../../etc/passwd", "net.//.//.//.etc", ".etc"] {
            assert_eq!(assignment(&format!("{key}=1")), None, "{key}");
        }
    }
}
