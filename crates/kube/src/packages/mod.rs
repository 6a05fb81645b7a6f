//! kubeadm, the kubelet and kubectl as deb or rpm packages. They are downloaded from the node's own
//! repositories while everything still runs, and installed later with no need of a network.

mod sources;
pub mod updates;

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::process::Stdio;

use self::sources::Sources;
pub use self::sources::expired_keyrings;
use super::observe::{PROGRAMS, text};
use super::version::Version;
use super::{backup, program};
use crate::module::package::rpm;
use crate::module::{Attributes, Failure, Node, Program, Replacement, Result};

/// The status of `dpkg-query` when it looked and found nothing.
const NO_PACKAGE: i32 = 1;

#[derive(Clone, Copy, PartialEq)]
pub enum Format {
    Deb,
    Rpm,
}

pub struct Package {
    format: Format,
    pub name: String,
    /// As the package database has it.
    version: Option<Version>,
}

/// A database that cannot be read is a failure: the file might be a package's.
pub fn owner(node: &Node, file: &Path) -> Result<Option<Package>> {
    // With /usr merged, the database knows only one of a file's two paths.
    let Ok(file) = file.canonicalize() else { return Ok(None) };
    let package = |format, name: &str, version| Package {
        format,
        name: name.into(),
        version: Version::find_in(version),
    };
    if let Some(query) = program::find(node, "dpkg-query") {
        let found = program::command(node, &query).arg("--search").arg(&file).output()?;
        if found.rc != NO_PACKAGE {
            found.require_success()?;
        }
        // A file may be diverted and have no owner.
        let mut owners = found.stdout.lines().filter(|line| !line.contains("diversion "));
        if let Some((name, _)) = owners.next_back().and_then(|line| line.split_once([':', ','])) {
            let show = ["--show", "--showformat=${Version}", name];
            let version = program::command(node, &query).args(show).stdout()?;
            return Ok(Some(package(Format::Deb, name, &version)));
        }
    }
    let Some(query) = program::find(node, "rpm") else { return Ok(None) };
    let format = [
        "--query",
        "--nodigest",
        "--nosignature",
        "--queryformat=owner %{VERSION} %{NAME}\\n",
        "--file",
    ];
    let found = rpm::ask(program::command(node, query).args(format).arg(&file))?;
    let owner = found.lines().find_map(|line| line.strip_prefix("owner ")?.split_once(' '));
    Ok(owner.map(|(version, name)| package(Format::Rpm, name, version)))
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
            let advice = if is_about_expired_key(&failure.message) {
                "Fetch the repository's signing key again, or set kube_programs_from to `files`"
            } else {
                "Set kube_programs_from to `files` to do without the node's repositories"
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
            program::command(node, "apt-get")
                .args([
                    "-qq",
                    "-oDir::Etc::sourcelist=/dev/null",
                    "-oDebug::NoLocking=1",
                    "-oAPT::Sandbox::User=root",
                ])
                .arg(format!("-oDir::Etc::sourceparts={work}/sources"))
                .arg(format!("-oDir::State::lists={work}/lists"))
                .arg(format!("-oDir::Cache={work}"))
                .arg(format!("-oDir::Cache::archives={folder}"))
                .args(arguments)
                .stdout()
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
        program::command(node, "dnf")
            .args(["--assumeyes", "--quiet"])
            .args(["--setopt=disable_excludes=all,*", "--setopt=install_weak_deps=0"])
            .arg(format!("--setopt=reposdir={work}/sources"))
            .arg(format!("--setopt=cachedir={work}/lists"))
            .arg(format!("--setopt=destdir={folder}"))
            .arg(if self.version == Some(version) { "reinstall" } else { "install" })
            .arg("--downloadonly")
            .arg(format!("{}-{}", self.name, &version.to_string()[1..]))
            .stdout()
    }

    /// dnf5 checks them only when it installs, and these are installed with rpm.
    fn check_signatures(&self, node: &Node, sources: &Sources, folder: &Path) -> Result<String> {
        let files = match sources.signed() {
            sources::Signed::Nothing => return Ok(String::new()),
            sources::Signed::Kubernetes => Vec::from_iter(self.file_of(&self.name, folder)),
            sources::Signed::All => self.downloaded(folder),
        };
        let said =
            program::command(node, "rpmkeys").arg("--checksig").args(&files).bounded_output();
        let said = said.map_err(|error| Failure::because("cannot run rpmkeys", error))?.stdout;
        if said.matches("signatures OK").count() != files.len() {
            return Err(Failure::because("not signed by a key that rpm trusts", said.trim()));
        }
        Ok(said)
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
            let mut child = program::command(node, tool)
                .args(arguments)
                .command_mut()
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
            let flags = ["--upgrade", "--replacepkgs", "--oldpackage"];
            when_unlocked(&|| program::command(node, "rpm").args(flags).args(&files))?;
        } else {
            let apt_mark = || program::command(node, "apt-mark");
            let held = apt_mark().arg("showhold").stdout()?;
            let installed = when_unlocked(&|| {
                let dpkg = program::command(node, "dpkg").env("DEBIAN_FRONTEND", "noninteractive");
                dpkg.args(["--force-confold", "--install"]).args(&files)
            });
            if !held.is_empty() {
                when_unlocked(&|| apt_mark().arg("hold").args(held.lines()))?;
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
fn when_unlocked<'a>(program: &dyn Fn() -> Program<'a>) -> Result<()> {
    let mut outcome = Ok(());
    program::wait_until("the package database", 300, || {
        outcome = program().stdout().map(drop);
        Ok(match &outcome {
            Err(failure) if is_about_lock(&failure.message) => vec![failure.message.clone()],
            _ => Vec::new(),
        })
    })?;
    outcome
}

// The package managers have one exit status for every failure, so only their words tell these apart.

fn is_about_lock(complaint: &str) -> bool {
    complaint.contains(" lock")
}

fn is_about_expired_key(complaint: &str) -> bool {
    complaint.contains("EXPKEYSIG") || complaint.contains("xpired")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_complaint_tells_a_held_lock_from_an_expired_key() {
        for (complaint, is_lock, is_key) in [
            (
                "dpkg: error: dpkg frontend lock was locked by another process with pid 7",
                true,
                false,
            ),
            ("error: can't create transaction lock on /var/lib/rpm/.rpm.lock", true, false),
            ("W: The following signatures were invalid: EXPKEYSIG 234654DA9A296436", false, true),
            ("The primary key is not live because: Expired on 2024-11-02", false, true),
            ("E: Version '1.34.3-*' for 'kubelet' was not found", false, false),
        ] {
            assert_eq!(is_about_lock(complaint), is_lock, "{complaint}");
            assert_eq!(is_about_expired_key(complaint), is_key, "{complaint}");
        }
    }
}
