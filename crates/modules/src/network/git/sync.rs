//! The changes that bring a working copy to the wanted version.

use std::fs::{self, DirBuilder};
use std::os::unix::fs::DirBuilderExt;
use std::path::Path;

use super::repository::{Reference, Repository, checked};
use crate::sys::{Algorithm, create_parents, path, shell_quote};
use crate::{Failure, Node, Output, Replacement, Report, Result, work_folder};

fn failed_to(what: String) -> impl FnOnce(&Output) -> String {
    move |output| format!("Failed to {what}: {} {}", output.stdout, output.stderr)
}

impl Repository<'_> {
    fn depth_option(&self) -> Option<String> {
        self.task.depth.filter(|depth| *depth > 0).map(|depth| format!("--depth={depth}"))
    }

    pub fn clone_remote(&self, kind: Reference, report: &mut Report) -> Result<()> {
        let (task, parent) = (self.task, path::folder_of(&self.folder));
        let mode = 0o777 & !self.umask.unwrap_or_default();
        DirBuilder::new()
            .recursive(true)
            .mode(mode)
            .create(parent)
            .map_err(|error| Failure::at("create", parent, error))?;
        let is_head_or_refspec = task.version() == "HEAD" || task.refspec.is_some();
        let depth = self.depth_option().filter(|_| is_head_or_refspec || kind != Reference::Other);
        if depth != self.depth_option() {
            report.warn("Ignoring depth argument. Shallow clones are only available for HEAD, branches, tags or in combination with refspec.");
        }
        let names_branch = kind != Reference::Other
            && (task.single_branch || depth.is_some() && !is_head_or_refspec);
        let mut options =
            vec![if task.bare { "--bare".into() } else { format!("--origin={}", task.remote()) }];
        options.extend(depth);
        if names_branch {
            options.push(format!("--branch={}", task.version()));
        }
        if task.single_branch {
            options.push("--single-branch".into());
        }
        if let Some(other) = &task.reference {
            options.push(format!("--reference={other}"));
        }
        if let Some(folder) = &task.separate_git_dir {
            options.push(format!("--separate-git-dir={}", path::resolve(folder).display()));
        }
        let clone = self.git(&["clone"])?.args(&options).args(["--", &self.url]).arg(&self.folder);
        checked(clone.in_folder(parent), |output| output.stderr.trim_end().to_owned())?;
        if task.bare && task.remote() != "origin" {
            self.ask(&["remote", "add", task.remote(), &self.url])?;
        }
        task.refspec.iter().try_for_each(|refspec| {
            self.fetch_refs(self.depth_option(), std::slice::from_ref(refspec))
        })
    }

    pub fn fetch(&self, kind: Reference) -> Result<()> {
        let (task, version) = (self.task, self.task.version());
        let shallow = match (&task.refspec, kind) {
            _ if self.depth_option().is_none() => Vec::new(),
            (Some(refspec), _) => vec![refspec.clone()],
            _ if version == "HEAD" => vec![self.current_branch()?],
            (_, Reference::Branch) => {
                self.branch_refspecs(self.current_branch().is_ok_and(|branch| branch == version))
            }
            (_, Reference::Tag) => vec![format!("+refs/tags/{version}:refs/tags/{version}")],
            (_, Reference::Other) => Vec::new(),
        };
        if !shallow.is_empty() {
            return self.fetch_refs(self.depth_option(), &shallow);
        }
        let mut refspecs = Vec::from_iter(task.refspec.clone());
        if !task.bare {
            return self.fetch_refs(Some("--tags".into()), &refspecs);
        }
        refspecs.splice(..0, ["heads", "tags"].map(|kind| format!("+refs/{kind}/*:refs/{kind}/*")));
        self.fetch_refs(None, &refspecs)
    }

    /// Git refuses to fetch into the branch that is checked out.
    fn branch_refspecs(&self, is_checked_out: bool) -> Vec<String> {
        let version = self.task.version();
        let refspec = |place: &str| format!("+refs/heads/{version}:refs/{place}/{version}");
        let tracking = refspec(&format!("remotes/{}", self.task.remote()));
        if is_checked_out { vec![tracking] } else { vec![refspec("heads"), tracking] }
    }

    fn fetch_refs(&self, option: Option<String>, refspecs: &[String]) -> Result<()> {
        let fetch = self.git(&["fetch"])?.args(option).args(self.task.force.then_some("--force"));
        checked(
            fetch.arg(self.task.remote()).args(refspecs),
            failed_to("download remote objects and refs".into()),
        )
        .map(drop)
    }

    pub fn switch(&self, kind: Reference) -> Result<()> {
        let (remote, version) = (self.task.remote(), self.task.version());
        let run = |arguments: &[&str]| {
            checked(self.git(arguments)?, |_| format!("Failed to checkout {version}")).map(drop)
        };
        let branch = match kind {
            _ if version == "HEAD" => self.current_branch()?,
            Reference::Branch => version.to_owned(),
            _ => return run(&["checkout", "--force", version, "--"]),
        };
        if kind == Reference::Branch
            && self.depth_option().is_some()
            && !self.has_branch(&branch)?
        {
            self.fetch_refs(self.depth_option(), &self.branch_refspecs(false))?;
        }
        let upstream = format!("{remote}/{branch}");
        if kind == Reference::Branch && !self.has_branch(&branch)? {
            return run(&["checkout", "--track", "-b", &branch, &upstream]);
        }
        run(&["checkout", "--force", &branch, "--"])?;
        run(&["reset", "--hard", &upstream, "--"])
    }

    pub fn verify_signature(&self) -> Result<()> {
        let (version, allowed) = (self.task.version(), &self.task.gpg_allowlist);
        let is_annotated =
            self.git(&["cat-file", "-t", &format!("refs/tags/{version}")])?.output()?.stdout
                == "tag\n";
        let output = self
            .git(&[if is_annotated { "verify-tag" } else { "verify-commit" }, "--raw", version])?
            .output()?;
        if !output.succeeded() {
            return Err(output
                .failure(format!("Failed to verify GPG signature of commit/tag \"{version}\"")));
        }
        let signer = output
            .stderr
            .lines()
            .find_map(|line| line.strip_prefix("[GNUPG:] VALIDSIG ")?.split(' ').next())
            .unwrap_or_default();
        if !allowed.is_empty() && !allowed.iter().any(|key| key == signer) {
            return Err(output.failure(format!(
                "The gpg_allowlist does not include the public key \"{signer}\" for this commit"
            )));
        }
        Ok(())
    }

    /// Whether any submodule had to change.
    pub fn update_submodules(&self) -> Result<bool> {
        if !self.folder.join(".gitmodules").exists() {
            return Ok(false);
        }
        let each = |command: &str| self.ask(&["submodule", "--quiet", "foreach", command]);
        let status = self.ask(&["submodule", "status"])?;
        let mut is_stale = status.lines().any(|line| line.starts_with('-'));
        if !is_stale {
            each("git fetch")?;
            let remote = shell_quote(self.task.remote());
            let tracked =
                format!("git rev-parse -q --verify {remote}/master || git rev-parse {remote}/HEAD");
            is_stale = match self.task.track_submodules {
                true => each("git rev-parse HEAD")? != each(&tracked)?,
                false => status.lines().any(|line| !line.starts_with(' ')),
            };
        }
        if is_stale {
            self.ask(&["submodule", "sync"])?;
            let update = self.git(&["submodule", "update", "--init", "--recursive"])?;
            let update = update
                .args(self.task.track_submodules.then_some("--remote"))
                .args(self.task.force.then_some("--force"));
            checked(update, failed_to("init/update submodules".into()))?;
        }
        Ok(is_stale)
    }

    pub fn move_history(&self, to: &Path, node: &Node, report: &mut Report) -> Result<()> {
        let from = self.git_folder()?;
        if to.exists() {
            return Err(Failure::new(format!(
                "Separate-git-dir path {} already exists.",
                to.display()
            )));
        }
        create_parents(to)?;
        // `mv` can cross file systems.
        node.program("mv")?.arg("--").args([&from, to]).run()?;
        Replacement::new(&self.folder.join(".git"))
            .write(node, format!("gitdir: {}", to.display()))?;
        report.set("git_dir_before", from);
        report.set("git_dir_now", to);
        Ok(())
    }

    /// Whether the archive had to change.
    pub fn write_archive(&self, archive: &Path, node: &Node) -> Result<bool> {
        let format = match archive.extension().and_then(|extension| extension.to_str()) {
            Some("gz") => "tar.gz",
            Some(format @ ("zip" | "tar" | "tgz")) => format,
            _ => {
                return Err(Failure::new(format!(
                    "Unable to get file extension from archive file name : {}",
                    archive.display()
                )));
            }
        };
        let archive = self.folder.join(archive);
        let folder = work_folder(node).map_err(|error| Failure::at("write", &archive, error))?;
        let fresh = folder.path().join("archive");
        let prefix = self.task.archive_prefix.as_ref().map(|prefix| format!("--prefix={prefix}"));
        let git = self
            .git(&["archive", "--format", format, "--output"])?
            .arg(&fresh)
            .args(prefix)
            .arg(self.task.version());
        checked(git, failed_to("perform archive operation".into()))?;
        let differs =
            Algorithm::Sha256.of_file(&fresh).ok() != Algorithm::Sha256.of_file(&archive).ok();
        if differs {
            Replacement::new(&archive).write_with(node, &mut |file| {
                std::io::copy(&mut fs::File::open(&fresh)?, file).map(drop)
            })?;
        }
        Ok(differs)
    }
}
