//! The system's updates from apt or dnf, with what Kubernetes runs on held where it is.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use super::when_unlocked;
use crate::module::{Failure, Node, Program, Result};
use crate::observe::text;
use crate::program;

/// Only an upgrade of the cluster moves these.
const HELD: [&str; 6] = ["cri-o", "cri-tools", "kubeadm", "kubectl", "kubelet", "kubernetes-cni"];
/// Under apt these get the fixes of their minor version. dnf cannot be told that, so it holds them.
const HELD_AT_MINOR: [&str; 4] = ["containerd", "containerd.io", "etcd", "etcd-server"];

pub struct Updater<'a> {
    node: &'a Node<'a>,
    is_apt: bool,
    held: Vec<String>,
    /// For apt's pins, and in check mode its lists.
    work: tempfile::TempDir,
}

impl<'a> Updater<'a> {
    /// `also_held` are the packages that own Kubernetes' programs here, whatever they are called.
    pub fn find(node: &'a Node<'a>, also_held: Vec<String>) -> Result<Self> {
        let is_apt = program::find(node, "apt-get").is_some();
        if !is_apt && program::find(node, "dnf").is_none() {
            return Err(Failure::new("muster patches with apt or dnf, and this node has neither"));
        }
        let work = tempfile::tempdir_in("/var/cache")
            .map_err(|error| Failure::at("write", "/var/cache", error))?;
        let updater = Self {
            node,
            is_apt,
            held: HELD.map(String::from).into_iter().chain(also_held).collect(),
            work,
        };
        if is_apt {
            updater.write_pins()?;
        }
        Ok(updater)
    }

    /// Unlike holds, pins in a file of this run's own leave nothing behind.
    fn write_pins(&self) -> Result<()> {
        let format = "--showformat=${Package} ${db:Status-Status} ${Version}\\n";
        let installed =
            program::command(self.node, "dpkg-query").args(["--show", format]).stdout()?;
        let pins = pins(&installed, &self.held) + &text::read("/etc/apt/preferences");
        let written = fs::write(self.work.path().join("preferences"), pins);
        let written =
            written.and_then(|()| fs::create_dir_all(self.work.path().join("lists/partial")));
        written.map_err(|error| Failure::at("write", self.work.path(), error))
    }

    fn apt(&self, arguments: &[&str]) -> Program<'a> {
        let work = self.work.path().display();
        let mut apt = program::command(self.node, "apt-get")
            .env("DEBIAN_FRONTEND", "noninteractive")
            .args([
                "--quiet",
                "--yes",
                "-oDPkg::Options::=--force-confdef",
                "-oDPkg::Options::=--force-confold",
            ])
            .arg(format!("-oDir::Etc::Preferences={work}/preferences"));
        if self.node.job().check_mode {
            apt = apt.args([
                format!("-oDir::State::lists={work}/lists"),
                format!("-oDir::Cache={work}"),
            ]);
            apt = apt.arg("-oAPT::Sandbox::User=root");
        }
        apt.args(arguments)
    }

    fn dnf(&self, arguments: &[&str]) -> Program<'a> {
        let held: Vec<_> = self.held.iter().map(String::as_str).chain(HELD_AT_MINOR).collect();
        program::command(self.node, "dnf")
            .args(["--assumeyes", "--setopt=*.skip_if_unavailable=False"])
            .arg(format!("--exclude={}", held.join(",")))
            .args(arguments)
    }

    /// A repository that does not answer is a failure, or it would look like one with no updates.
    pub fn refresh(&self) -> Result<()> {
        when_unlocked(&|| match self.is_apt {
            true => self.apt(&["update", "-oAPT::Update::Error-Mode=any"]),
            false => self.dnf(&["makecache", "--refresh"]),
        })
    }

    pub fn pending(&self) -> Result<Vec<String>> {
        if self.is_apt {
            return Ok(simulated(
                &self.apt(&["upgrade", "--with-new-pkgs", "--simulate"]).stdout()?,
            ));
        }
        let listed = self
            .dnf(&["repoquery", "--upgrades", "--latest-limit=1", "--queryformat=%{name}\n"])
            .stdout()?;
        Ok(listed.split_whitespace().map(str::to_owned).collect())
    }

    pub fn download(&self) -> Result<()> {
        when_unlocked(&|| match self.is_apt {
            true => self.apt(&["upgrade", "--with-new-pkgs", "--download-only"]),
            false => self.dnf(&["upgrade", "--downloadonly"]),
        })
    }

    /// It may install new packages, such as a kernel, and removes none.
    pub fn install(&self) -> Result<()> {
        if !self.is_apt {
            return when_unlocked(&|| self.dnf(&["upgrade"]));
        }
        // An earlier run may have been cut off.
        when_unlocked(&|| {
            let dpkg = program::command(self.node, "dpkg").env("DEBIAN_FRONTEND", "noninteractive");
            dpkg.args(["--force-confdef", "--force-confold", "--configure", "--pending"])
        })?;
        when_unlocked(&|| self.apt(&["upgrade", "--with-new-pkgs"]))
    }
}

/// `installed` has a line for each package: its name, state and version.
fn pins(installed: &str, held: &[String]) -> String {
    let mut pins = String::new();
    for line in installed.lines() {
        let [name, state, version] = line.split(' ').collect::<Vec<_>>()[..] else { continue };
        let allowed = match version.match_indices('.').nth(1) {
            _ if state == "config-files" || state == "not-installed" => continue,
            _ if held.iter().any(|it| it == name) => version.to_owned(),
            Some((dot, _)) if HELD_AT_MINOR.contains(&name) => format!("{}.*", &version[..dot]),
            _ => continue,
        };
        pins += &format!("Package: {name}\nPin: version {allowed}\nPin-Priority: 999\n\n");
    }
    pins
}

/// The packages that apt would unpack or configure.
fn simulated(output: &str) -> Vec<String> {
    let steps =
        output.lines().filter_map(|line| line.strip_prefix("Inst ").or(line.strip_prefix("Conf ")));
    let names: indexmap::IndexSet<_> = steps.filter_map(|step| step.split(' ').next()).collect();
    names.into_iter().map(str::to_owned).collect()
}

/// Why the node needs a reboot, if it does. Debian sets no mark of its own for a kernel.
pub fn reboot_reason() -> Option<String> {
    if Path::new("/run/reboot-required").exists() {
        return Some("a package asks for it".into());
    }
    let stat = text::read("/proc/stat");
    let booted: i64 = stat.lines().find_map(|line| line.strip_prefix("btime ")?.parse().ok())?;
    let is_new_kernel = |name: &String| {
        name.starts_with("vmlinuz-")
            && Path::new("/boot").join(name).metadata().is_ok_and(|file| file.ctime() > booted)
    };
    if let Some(kernel) = text::names_in("/boot").into_iter().rfind(is_new_kernel) {
        return Some(format!("{kernel} was installed since it booted"));
    }
    let maps = text::read("/proc/1/maps");
    let replaced =
        maps.lines().filter_map(|line| line.strip_suffix(" (deleted)")?.rsplit(' ').next());
    let library =
        replaced.into_iter().find(|file| file.starts_with("/usr/") || file.starts_with("/lib"));
    library.map(|file| format!("systemd still uses the old {file}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn kubernetes_is_pinned_where_it_is_and_the_runtime_at_its_minor_version() {
        let installed = "bash installed 5.2\nkubelet installed 1.33.4-1.1\nkubectl config-files 1.30.0\n\
                         containerd.io installed 1:1.7.27-1\n";
        let expected = "Package: kubelet\nPin: version 1.33.4-1.1\nPin-Priority: 999\n\n\
                        Package: containerd.io\nPin: version 1:1.7.*\nPin-Priority: 999\n\n";
        assert_eq!(pins(installed, &HELD.map(String::from)), expected);
    }

    #[test]
    fn a_package_that_was_left_unconfigured_is_pending() {
        let output = "Reading...\nInst a [1] (2 x)\nConf a (2 x)\nConf b (1 x)\n";
        assert_eq!(simulated(output), ["a", "b"]);
    }
}
