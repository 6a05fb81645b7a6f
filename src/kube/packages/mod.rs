//! kubeadm, the kubelet and kubectl as deb or rpm packages. They are downloaded from the node's own
//! repositories while everything still runs, and installed later with no need of a network.

mod sources;

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use self::sources::Sources;
pub use self::sources::expired_keyrings;
use super::observe::{PROGRAMS, text};
use super::version::Version;
use super::{backup, program};
use crate::module::{Attributes, Failure, Node, Replacement, Result};

#[derive(Clone, Copy, PartialEq)]
pub enum Format {
    Deb,
    Rpm,
}

pub struct Package {
    format: Format,
    name: String,
    /// As the package database has it.
    version: Option<Version>,
}

pub fn owner(node: &Node, file: &Path) -> Option<Package> {
    let ask = |tool: &str, arguments: &[&str], last: &str| {
        program::output(
            program::command(node, program::find(node, tool)?).args(arguments).arg(last),
        )
        .ok()
    };
    // With /usr merged, the database knows only one of a file's two paths.
    let real = file.canonicalize().ok()?;
    let file = real.to_str()?;
    let deb = || {
        let found = ask("dpkg-query", &["--search"], file)?;
        let name = found.lines().last()?.split(':').next()?.to_owned();
        Some((Format::Deb, ask("dpkg-query", &["--show", "--showformat=${Version}"], &name)?, name))
    };
    let rpm = || {
        let found = ask("rpm", &["--query", "--queryformat=%{VERSION} %{NAME}", "--file"], file)?;
        found
            .split_once(' ')
            .map(|(version, name)| (Format::Rpm, version.to_owned(), name.to_owned()))
    };
    let (format, version, name) = deb().or_else(rpm)?;
    Some(Package { format, name, version: Version::find_in(&version) })
}

impl Package {
    /// The package files in a folder that [`Self::download`] filled.
    pub fn downloaded(&self, folder: &Path) -> Vec<PathBuf> {
        let extension = if self.format == Format::Deb { "deb" } else { "rpm" };
        let mut files = text::paths_in(folder);
        files.retain(|file| file.extension().is_some_and(|found| found == extension));
        files
    }

    /// The package and what it newly depends on, checked by the package manager as usual. The
    /// node's own lists of repositories and packages stay as they are.
    pub fn download(&self, node: &Node, version: Version, folder: &Path) -> Result<()> {
        let sources = Sources::read(self.format);
        let prepare = || -> io::Result<tempfile::TempDir> {
            let _ = fs::remove_dir_all(folder);
            fs::create_dir_all(folder.join("partial"))?;
            let work = tempfile::tempdir_in(folder)?;
            ["sources", "lists/partial"]
                .iter()
                .try_for_each(|name| fs::create_dir_all(work.path().join(name)))?;
            for (source, _, content) in sources.moved_to(version) {
                let name = source
                    .file_name()
                    .unwrap_or_default()
                    .to_string_lossy()
                    .replace("sources.list", "sources-main.list");
                fs::write(work.path().join("sources").join(name), content)?;
            }
            Ok(work)
        };
        let work = prepare().map_err(|error| Failure::at("write", folder, error))?;
        let release = &version.to_string()[1..];
        let fetched = match self.format {
            Format::Deb => self.download_deb(node, release, work.path(), folder),
            Format::Rpm => self
                .download_rpm(node, version, work.path(), folder)
                .and_then(|_| self.check_signatures(node, &sources, folder)),
        };
        fetched.map_err(|failure| {
            let is_about_key =
                ["EXPKEYSIG", "xpired"].iter().any(|sign| failure.message.contains(sign));
            let advice = match is_about_key {
                true => {
                    "Fetch the repository's signing key again, or set kube_programs_from to `files`"
                }
                false => "Set kube_programs_from to `files` to do without the node's repositories",
            };
            Failure::new(format!(
                "cannot download the package {} {release}: {}\n{advice}.",
                self.name, failure.message
            ))
        })?;
        let others = PROGRAMS.into_iter().filter(|other| *other != self.name);
        match others.into_iter().find(|other| self.file_of(other, folder).is_some()) {
            Some(other) => Err(Failure::new(format!(
                "the package {} would upgrade {other} out of turn",
                self.name
            ))),
            None => Ok(()),
        }
    }

    fn download_deb(
        &self,
        node: &Node,
        release: &str,
        work: &Path,
        folder: &Path,
    ) -> Result<String> {
        let (work, folder) = (work.display(), folder.display());
        let apt = |arguments: &[&str]| {
            let mut apt = program::command(node, "apt-get");
            apt.args([
                "-qq",
                "-oDir::Etc::sourcelist=/dev/null",
                "-oDebug::NoLocking=1",
                "-oAPT::Sandbox::User=root",
            ]);
            apt.args([
                format!("-oDir::Etc::sourceparts={work}/sources"),
                format!("-oDir::State::lists={work}/lists"),
            ]);
            apt.args([format!("-oDir::Cache={work}"), format!("-oDir::Cache::archives={folder}")]);
            program::output(apt.args(arguments))
        };
        // Another repository's failure matters only if the package then cannot be found.
        let updated = apt(&["update"]);
        let wanted = format!("{}={release}-*", self.name);
        let flags = "install --download-only --reinstall --no-install-recommends --no-remove --allow-downgrades --allow-change-held-packages";
        apt(&flags.split(' ').chain([wanted.as_str()]).collect::<Vec<_>>()).map_err(|failure| {
            match updated {
                Ok(_) => failure,
                Err(earlier) => Failure::new(format!("{}\n{}", earlier.message, failure.message)),
            }
        })
    }

    fn download_rpm(
        &self,
        node: &Node,
        version: Version,
        work: &Path,
        folder: &Path,
    ) -> Result<String> {
        let (work, folder) = (work.display(), folder.display());
        let mut dnf = program::command(node, "dnf");
        dnf.args([
            "--assumeyes",
            "--quiet",
            "--setopt=disable_excludes=all,*",
            "--setopt=install_weak_deps=0",
        ]);
        dnf.args([
            format!("--setopt=reposdir={work}/sources"),
            format!("--setopt=cachedir={work}/lists"),
        ]);
        dnf.arg(format!("--setopt=destdir={folder}"));
        dnf.arg(if self.version == Some(version) { "reinstall" } else { "install" });
        program::output(dnf.arg("--downloadonly").arg(format!(
            "{}-{}",
            self.name,
            &version.to_string()[1..]
        )))
    }

    /// dnf5 checks them only when it installs, and these are installed with rpm.
    fn check_signatures(&self, node: &Node, sources: &Sources, folder: &Path) -> Result<String> {
        let files = match sources.signed() {
            sources::Signed::Nothing => return Ok(String::new()),
            sources::Signed::Kubernetes => Vec::from_iter(self.file_of(&self.name, folder)),
            sources::Signed::All => self.downloaded(folder),
        };
        let mut check = program::command(node, "rpmkeys");
        let said = check.arg("--checksig").args(&files).output();
        let said = said.map_err(|error| Failure::because("cannot run rpmkeys", error))?.stdout;
        let said = String::from_utf8_lossy(&said).into_owned();
        match said.matches("signatures OK").count() == files.len() {
            true => Ok(said),
            false => Err(Failure::because("not signed by a key that rpm trusts", said.trim())),
        }
    }

    fn file_of(&self, package: &str, folder: &Path) -> Option<PathBuf> {
        self.downloaded(folder).into_iter().find(|file| {
            let rest = file.file_name().and_then(|name| name.to_str()?.strip_prefix(package));
            rest.is_some_and(|rest| {
                rest.starts_with(['_', '-'])
                    && rest[1..].starts_with(|digit: char| digit.is_ascii_digit())
            })
        })
    }

    /// Copies the program out of the downloaded package, so that it can be tried before it is in use.
    pub fn extract(&self, node: &Node, folder: &Path, to: &Path) -> Result<()> {
        let file = self.file_of(&self.name, folder);
        let file = file.ok_or_else(|| {
            Failure::new(format!("{} holds no package {}", folder.display(), self.name))
        })?;
        let (tool, arguments) = match self.format {
            Format::Deb => ("dpkg-deb", ["--fsys-tarfile", "/dev/stdin"].as_slice()),
            Format::Rpm => ("rpm2archive", ["-"].as_slice()),
        };
        let mut copy = |out: &mut File| {
            let mut unpack = program::command(node, tool);
            let mut child = unpack
                .args(arguments)
                .stdin(File::open(&file)?)
                .stdout(Stdio::piped())
                .stderr(Stdio::null())
                .spawn()?;
            let stream = child.stdout.take().ok_or(io::ErrorKind::BrokenPipe)?;
            let copied = match self.format {
                Format::Deb => copy_program(stream, to, out),
                Format::Rpm => copy_program(flate2::read::GzDecoder::new(stream), to, out),
            };
            child.wait().and(copied)
        };
        Replacement::new(to)
            .attributes(&Attributes::with_mode(0o755))
            .write_with(node, &mut copy)
            .map(drop)
    }

    /// A hold stays a hold, and the site's edits to configuration files stay too.
    pub fn install(&self, node: &Node, version: Version, folder: &Path) -> Result<()> {
        let files = self.downloaded(folder);
        if self.format == Format::Rpm {
            let mut rpm = program::command(node, "rpm");
            when_unlocked(rpm.args(["--upgrade", "--replacepkgs", "--oldpackage"]).args(files))?;
        } else {
            let held = program::output(program::command(node, "apt-mark").arg("showhold"))?;
            let mut dpkg = program::command(node, "dpkg");
            dpkg.env("DEBIAN_FRONTEND", "noninteractive").args(["--force-confold", "--install"]);
            let installed = when_unlocked(dpkg.args(files));
            if !held.is_empty() {
                when_unlocked(program::command(node, "apt-mark").arg("hold").args(held.lines()))?;
            }
            installed?;
        }
        self.point_sources_at(node, version)
    }

    /// So that the node's own package manager finds this minor version's patches.
    fn point_sources_at(&self, node: &Node, version: Version) -> Result<()> {
        for (source, present, moved) in Sources::read(self.format).moved_to(version) {
            if moved != present {
                let name = source.file_name().unwrap_or_default().to_string_lossy();
                backup::write_private(
                    node,
                    &backup::place_for_replaced(&name),
                    present.as_bytes(),
                )?;
                Replacement::new(source).write(node, moved)?;
            }
        }
        Ok(())
    }
}

fn copy_program(tar: impl Read, like: &Path, out: &mut File) -> io::Result<()> {
    let wanted = Path::new("bin").join(like.file_name().unwrap_or_default());
    for entry in tar::Archive::new(tar).entries()? {
        let mut entry = entry?;
        if entry.header().entry_type().is_file() && entry.path()?.ends_with(&wanted) {
            return io::copy(&mut entry, out).map(drop);
        }
    }
    Err(io::Error::other(format!("the package has no {}", wanted.display())))
}

/// Unattended upgrades may hold the package database.
fn when_unlocked(command: &mut Command) -> Result<()> {
    let mut outcome = Ok(());
    program::wait_until("the package database", 300, || {
        outcome = program::output(command).map(drop);
        let locked = outcome.as_ref().err().filter(|failure| failure.message.contains(" lock"));
        Ok(Vec::from_iter(locked.map(|failure| failure.message.clone())))
    })?;
    outcome
}
