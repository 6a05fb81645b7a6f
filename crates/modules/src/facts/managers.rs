//! What installs packages and what runs services.

use super::probe::Probe;
use super::tree::Tree;
use crate::value::Map;

pub fn package_manager_fact(probe: &Probe) -> Map {
    Map::new().with("pkg_mgr", package_manager(&probe.tree, probe.distribution().family()))
}

pub fn package_manager(tree: &Tree, family: &str) -> &'static str {
    // Of several that are installed, the first.
    const PROGRAMS: &[(&str, &str)] = &[
        ("/usr/sbin/sorcery", "sorcery"),
        ("/usr/bin/swupd", "swupd"),
        ("/usr/bin/xbps-install", "xbps"),
        ("/usr/bin/emerge", "portage"),
        ("/sbin/apk", "apk"),
        ("/usr/local/bin/brew", "homebrew"),
        ("/bin/opkg", "opkg"),
        ("/usr/bin/pacman", "pacman"),
        ("/usr/sbin/urpmi", "urpmi"),
        ("/usr/bin/zypper", "zypper"),
        ("/usr/bin/apt-get", "apt"),
        ("/usr/bin/dnf5", "dnf5"),
        ("/usr/bin/dnf-3", "dnf"),
        ("/usr/bin/yum", "dnf"),
        ("/usr/bin/rpm-ostree", "atomic_container"),
    ];
    let installed = PROGRAMS.iter().find(|(path, _)| tree.exists(path)).map(|(_, name)| *name);
    let dnf = ["/usr/bin/dnf", "/usr/bin/microdnf"].into_iter().find(|path| tree.exists(path));
    match (family, dnf, installed) {
        ("Debian", ..) => "apt",
        ("RedHat", ..) if tree.exists("/run/ostree-booted") => "atomic_container",
        ("RedHat", Some(dnf), _) if tree.link_name(dnf).is_some_and(|name| name == "dnf5") => {
            "dnf5"
        }
        ("RedHat", Some(_), _) => "dnf",
        ("Altlinux", _, Some("apt")) => "apt_rpm",
        ("RedHat", None, _) | (_, _, None) => "unknown",
        (_, _, Some(name)) => name,
    }
}

pub fn service_manager_fact(probe: &Probe) -> Map {
    Map::new().with("service_mgr", super::service_manager(probe.node))
}

pub fn service_manager(tree: &Tree, has_program: &dyn Fn(&str) -> bool) -> String {
    let init = tree.text("/proc/1/comm").or_else(|| tree.link_name("/sbin/init"));
    let init = init.filter(|name| name != "init" && !name.ends_with("sh"));
    let name = match init.as_deref() {
        Some("procd") => "openwrt_init",
        Some("runit-init") => "runit",
        Some("svscan") => "svc",
        Some("openrc-init") => "openrc",
        Some(name) => name,
        None if has_program("systemctl") && tree.exists("/run/systemd/system") => "systemd",
        None if has_program("initctl") && tree.exists("/etc/init") => "upstart",
        None if tree.exists("/sbin/openrc") => "openrc",
        None if has_program("systemctl")
            && tree.link_name("/sbin/init").is_some_and(|name| name == "systemd") =>
        {
            "systemd"
        }
        None if tree.exists("/etc/init.d") => "sysvinit",
        None if tree.exists("/etc/dinit.d") => "dinit",
        None => "service",
    };
    name.to_owned()
}

pub fn systemd(probe: &Probe) -> Map {
    if !probe.tree.exists("/run/systemd/system") {
        return Map::new();
    }
    let describe = || {
        let output = probe.output("systemctl", &["--version"])?;
        let version: i64 = output.split_whitespace().nth(1)?.parse().ok()?;
        let facts = Map::new().with("version", version).with("features", output.lines().nth(1));
        Some(("systemd", facts))
    };
    describe().into_iter().collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_family_decides_between_package_managers() {
        let (dnf, apt) = (("/usr/bin/dnf", ""), ("/usr/bin/apt-get", ""));
        for (family, files, expected) in [
            ("Debian", vec![dnf, apt], "apt"),
            ("RedHat", vec![dnf, apt], "dnf"),
            ("RedHat", vec![("/usr/bin/dnf", "-> dnf5"), ("/usr/bin/dnf5", "")], "dnf5"),
            ("RedHat", vec![dnf, ("/run/ostree-booted", "")], "atomic_container"),
            ("Suse", vec![("/usr/bin/zypper", ""), apt], "zypper"),
            ("Alpine", vec![("/sbin/apk", "")], "apk"),
            ("Flatcar", vec![], "unknown"),
        ] {
            let (tree, _folder) = Tree::with_files(&files);
            assert_eq!(package_manager(&tree, family), expected);
        }
    }

    #[test]
    fn the_first_process_names_the_service_manager() {
        for (init, other, expected) in [
            ("systemd", "/etc/init.d/x", "systemd"),
            ("init", "/sbin/openrc", "openrc"),
            ("bash", "/etc/init.d/x", "sysvinit"),
            ("sh", "/etc/motd", "service"),
        ] {
            let (tree, _folder) = Tree::with_files(&[("/proc/1/comm", init), (other, "")]);
            assert_eq!(service_manager(&tree, &|_| false), expected);
        }
    }
}
