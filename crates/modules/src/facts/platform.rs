//! The kernel, the machine's names, and the Python that it may have.

use std::ffi::{CStr, c_char, c_int, c_void};
use std::net::IpAddr;

use super::probe::Probe;
use crate::patience::within;
use crate::sys::hosts;
use crate::value::{Map, Value};

pub fn facts(probe: &Probe) -> Map {
    let Ok(uname) = nix::sys::utsname::uname() else { return Map::new() };
    let [system, kernel, kernel_version, machine, nodename] =
        [uname.sysname(), uname.release(), uname.version(), uname.machine(), uname.nodename()]
            .map(|field| field.to_string_lossy().into_owned());
    let is_i386 = matches!(machine.as_str(), "i386" | "i486" | "i586" | "i686");
    let bits = userspace_bits(probe);
    let mut facts = Map::new()
        .with("system", system)
        .with("kernel", kernel)
        .with("kernel_version", kernel_version)
        .with("architecture", if is_i386 { "i386" } else { &machine })
        .with("machine", &machine)
        .with("userspace_bits", bits);
    if is_i386 || machine == "x86_64" {
        facts.insert("userspace_architecture", if bits == "64" { "x86_64" } else { "i386" });
    }
    facts.extend(names(probe, &nodename));
    let machine_id = ["/var/lib/dbus/machine-id", "/etc/machine-id"]
        .iter()
        .find_map(|path| Some(probe.tree.text(path)?.lines().next()?.to_owned()));
    facts.extend(machine_id.map(|id| ("machine_id", id)));
    facts.extend(probe.python().map(|python| ("python_version", &python.version)));
    facts
}

/// From the shell's ELF header, since the agent's own width says nothing about the system.
fn userspace_bits(probe: &Probe) -> &'static str {
    use std::io::Read;
    let mut header = [0; 5];
    let read = std::fs::File::open(probe.tree.path("/bin/sh"))
        .and_then(|mut shell| shell.read_exact(&mut header));
    if read.is_ok() && &header == b"\x7fELF\x01" { "32" } else { "64" }
}

/// The facts `nodename`, `hostname`, `fqdn` and `domain`.
pub fn names(probe: &Probe, nodename: &str) -> Map {
    let name = nodename.to_owned();
    let fqdn = within(probe.patience, move || qualified(&name)).unwrap_or_else(|| {
        probe.warn(format!("Looking up {nodename} timed out, so it stands in for the fqdn fact"));
        None
    });
    let fqdn = fqdn.unwrap_or_else(|| nodename.to_owned());
    Map::new()
        .with("nodename", nodename)
        .with("hostname", nodename.split('.').next())
        .with("domain", fqdn.split_once('.').map_or("", |(_, domain)| domain))
        .with("fqdn", fqdn)
}

/// The first dotted name of the address that `name` resolves to, else that address's main name.
fn qualified(name: &str) -> Option<String> {
    let address = *hosts::addresses(name).ok()?.first()?;
    let mut names = names_of(address);
    if names.is_empty() {
        names = hosts::names_from_other_services(address);
    }
    names.iter().find(|name| name.contains('.')).or(names.first()).cloned()
}

unsafe extern "C" {
    // `getnameinfo` would leave out the aliases in /etc/hosts.
    fn gethostbyaddr_r(
        address: *const c_void,
        length: libc::socklen_t,
        family: c_int,
        entry: *mut libc::hostent,
        buffer: *mut c_char,
        buffer_length: usize,
        found: *mut *mut libc::hostent,
        error: *mut c_int,
    ) -> c_int;
}

fn names_of(address: IpAddr) -> Vec<String> {
    let (family, octets) = match address {
        IpAddr::V4(address) => (libc::AF_INET, address.octets().to_vec()),
        IpAddr::V6(address) => (libc::AF_INET6, address.octets().to_vec()),
    };
    let mut buffer = vec![0_u64; 2048];
    let mut entry = std::mem::MaybeUninit::<libc::hostent>::zeroed();
    let (mut found, mut error, mut names) = (std::ptr::null_mut(), 0, Vec::new());
    // SAFETY: each pointer is valid for the length given. When `found` is set, it points to `entry`,
    // whose strings and null-terminated alias list lie in `buffer`, which outlives their use.
    unsafe {
        gethostbyaddr_r(
            octets.as_ptr().cast(),
            octets.len() as libc::socklen_t,
            family,
            entry.as_mut_ptr(),
            buffer.as_mut_ptr().cast(),
            size_of_val(buffer.as_slice()),
            &raw mut found,
            &raw mut error,
        );
        let Some(found) = found.as_ref() else { return names };
        let aliases = (0..).map(|index| *found.h_aliases.add(index));
        for name in [found.h_name].into_iter().chain(aliases).take_while(|name| !name.is_null()) {
            names.push(CStr::from_ptr(name).to_string_lossy().into_owned());
        }
    }
    names
}

pub struct Python {
    executable: std::path::PathBuf,
    version: String,
}

/// The interpreter that Ansible would choose. `-V` answers before Python starts up.
pub fn find_python(probe: &Probe) -> Option<Python> {
    let versioned = (8..=15).rev().map(|minor| format!("python3.{minor}"));
    let mut candidates = versioned.chain(["/usr/bin/python3".to_owned(), "python3".to_owned()]);
    let executable = candidates.find_map(|name| probe.node.find_program(&name))?;
    let version = probe.output_of(&executable, &["-V"])?.trim().strip_prefix("Python ")?.to_owned();
    Some(Python { executable, version })
}

pub fn python(probe: &Probe) -> Map {
    let facts = probe.python().and_then(python_facts);
    facts.map(|facts| ("python", facts)).into_iter().collect()
}

fn python_facts(python: &Python) -> Option<Map> {
    let version = python.version.trim_end_matches('+');
    let (level, (numbers, serial)) = [("rc", "candidate"), ("b", "beta"), ("a", "alpha")]
        .into_iter()
        .find_map(|(mark, level)| Some((level, version.split_once(mark)?)))
        .unwrap_or(("final", (version, "0")));
    let number = |text: &str| text.parse::<i64>().ok().map(Value::from);
    let mut parts: Vec<Value> = numbers.split('.').map(number).collect::<Option<_>>()?;
    parts.extend([level.into(), number(serial)?]);
    let named: Map =
        ["major", "minor", "micro", "releaselevel", "serial"].into_iter().zip(&parts).collect();
    let facts = Map::new().with("executable", &python.executable).with("version", named);
    Some(facts.with("version_info", parts).with("type", "cpython").with("has_sslcontext", true))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn python_versions_are_split_as_python_does() {
        for (version, expected) in
            [("3.11.7", "[3, 11, 7, 'final', 0]"), ("3.14.0rc2", "[3, 14, 0, 'candidate', 2]")]
        {
            let python = Python { executable: "python3".into(), version: version.into() };
            let facts = python_facts(&python).unwrap();
            assert_eq!(facts.get("version_info").unwrap().to_string(), expected);
        }
    }
}
