//! Questions to git about a working copy and its remote.

use std::path::{Path, PathBuf};

use super::Git;
use crate::sys::{path, shell_quote};
use crate::{Failure, Node, Output, Program, Result, parse_umask};

pub struct Repository<'a> {
    pub task: &'a Git,
    node: &'a Node<'a>,
    /// Empty when the task only asks about the remote.
    pub folder: PathBuf,
    pub url: String,
    pub umask: Option<u32>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Reference {
    Branch,
    Tag,
    Other,
}

impl<'a> Repository<'a> {
    pub fn new(task: &'a Git, node: &'a Node<'a>) -> Result<Self> {
        let local = path::expand_home(&task.repo, &node.job().environment);
        // Git ignores `--depth` for a plain path.
        let url =
            if local.starts_with('/') { format!("file://{local}") } else { task.repo.clone() };
        let folder =
            task.dest.as_ref().and_then(|dest| std::path::absolute(dest).ok()).unwrap_or_default();
        let umask = task.umask.as_ref().map(|umask| {
            let unquoted = || Failure::new("umask must be defined as a quoted octal integer");
            parse_umask(umask.as_str().ok_or_else(unquoted)?)
        });
        Ok(Self {
            task,
            node,
            folder: folder.components().collect(),
            url,
            umask: umask.transpose()?,
        })
    }

    /// Git, in the working copy if there is one.
    pub fn git(&self, arguments: &[&str]) -> Result<Program<'a>> {
        let name = self.task.executable.as_ref().map_or("git", |path| path.as_str());
        let mut git =
            self.node.program(name)?.args(arguments).env("GIT_SSH_COMMAND", self.ssh_command());
        // Otherwise `git status` rewrites the index, even in check mode.
        git = git.env("GIT_OPTIONAL_LOCKS", "0");
        if let Some(mask) = self.umask {
            git = git.umask(mask);
        }
        Ok(if self.folder.is_dir() { git.in_folder(&self.folder) } else { git })
    }

    /// Git's output; its complaint is the failure's message.
    pub fn ask(&self, arguments: &[&str]) -> Result<String> {
        checked(self.git(arguments)?, |output| output.stderr.trim_end().to_owned())
    }

    fn ssh_command(&self) -> String {
        let task = self.task;
        let program =
            self.node.variable("GIT_SSH").or_else(|| self.node.variable("GIT_SSH_COMMAND"));
        let mut words = vec![program.unwrap_or("ssh".into())];
        words.extend(self.node.variable("GIT_SSH_OPTS").into_iter().chain(task.ssh_opts.clone()));
        if task.accept_hostkey {
            words.push("-o StrictHostKeyChecking=no".into());
        }
        if task.accept_newhostkey {
            words.push("-o StrictHostKeyChecking=accept-new".into());
        }
        words.push("-o BatchMode=yes".into());
        words.extend(
            task.key_file
                .as_ref()
                .map(|key| format!("-i {} -o IdentitiesOnly=yes", shell_quote(key.as_str()))),
        );
        words.join(" ")
    }

    /// Where the history is kept.
    pub fn git_folder(&self) -> Result<PathBuf> {
        let usual = if self.task.bare { self.folder.clone() } else { self.folder.join(".git") };
        if !usual.is_file() {
            return Ok(usual);
        }
        let text = std::fs::read_to_string(&usual).unwrap_or_default();
        let named = text.trim_end().strip_prefix("gitdir: ").map(|named| self.folder.join(named));
        named.filter(|named| named.is_dir()).ok_or_else(|| {
            Failure::new("Current repo does not have a valid reference to a separate Git dir or it refers to the invalid path")
        })
    }

    pub fn exists(&self) -> Result<bool> {
        Ok(self.task.dest.is_some() && self.git_folder()?.join("config").exists())
    }

    pub fn head(&self) -> Result<String> {
        let output = self.git(&["rev-parse", "HEAD"])?.output()?;
        // Before the first commit git fails too, but answers `HEAD`.
        if output.stdout.is_empty() {
            output.require_success()?;
        }
        Ok(output.stdout.trim_end().to_owned())
    }

    pub fn has_local_changes(&self) -> Result<bool> {
        Ok(!self.task.bare
            && !self.ask(&["status", "--porcelain", "--untracked-files=no"])?.is_empty())
    }

    pub fn has_branch(&self, name: &str) -> Result<bool> {
        let reference = format!("refs/heads/{name}");
        let output = self.git(&["show-ref", "--verify", "--quiet", &reference])?.output()?;
        if output.rc == 1 { Ok(false) } else { output.require_success().map(|()| true) }
    }

    /// The branch that is checked out, or else the remote's default one.
    pub fn current_branch(&self) -> Result<String> {
        let remote = format!("refs/remotes/{}/", self.task.remote());
        for (name, prefix) in [("HEAD", "refs/heads/"), (&format!("{remote}HEAD"), &remote)] {
            if let Some(branch) =
                self.git(&["symbolic-ref", name])?.output()?.stdout.trim_end().strip_prefix(prefix)
            {
                return Ok(branch.to_owned());
            }
        }
        Err(Failure::new(format!(
            "{} is on no branch, and its remote has no default one",
            self.folder.display()
        )))
    }

    pub fn has_other_url(&self) -> Result<bool> {
        let current = self.ask(&["ls-remote", "--get-url", self.task.remote()])?;
        let normal = |url: &str| path::resolve(Path::new(&self.node.expand(url)));
        Ok(normal(current.trim_end()) != normal(&self.url))
    }

    /// What `version` is on a remote, and its commit. Anything but a branch or a tag stands for itself.
    pub fn look_up(&self, remote: &str, version: &str) -> Result<(Reference, String)> {
        let names = [
            format!("refs/heads/{version}"),
            format!("refs/tags/{version}^{{}}"),
            format!("refs/tags/{version}"),
        ];
        let listing =
            self.ask(&["ls-remote", "--", remote, &names[0], &names[1], &names[2], "HEAD"])?;
        let commit = |wanted: &str| {
            listing.lines().find_map(|line| {
                Some(line.split_once('\t').filter(|(_, name)| *name == wanted)?.0.to_owned())
            })
        };
        let kinds = [Reference::Branch, Reference::Tag, Reference::Tag];
        match kinds.into_iter().zip(&names).find_map(|(kind, name)| Some((kind, commit(name)?))) {
            Some(found) => Ok(found),
            None if version == "HEAD" => {
                Ok((Reference::Other, commit("HEAD").unwrap_or(version.into())))
            }
            None => Ok((Reference::Other, version.to_owned())),
        }
    }

    /// What `--diff` shows.
    pub fn changes(&self, before: Option<&str>, after: &str) -> Result<Option<String>> {
        let Some(before) = before else { return Ok(Some(format!(">> Newly checked out {after}"))) };
        if before == after {
            return Ok(None);
        }
        let output = self.git(&["diff", before, after, "--"])?.output()?;
        Ok(Some(match output.succeeded() {
            true if output.stdout.is_empty() => {
                format!(">> No visual differences between {before} and {after}")
            }
            true => output.stdout,
            false => format!(
                ">> Failed to get proper diff between {before} and {after}:\n>> {}",
                output.stderr
            ),
        }))
    }
}

pub fn checked(git: Program<'_>, message: impl FnOnce(&Output) -> String) -> Result<String> {
    let line = git.command_line();
    let output = git.output()?;
    if output.succeeded() {
        return Ok(output.stdout);
    }
    Err(output.failure(message(&output)).with("cmd", without_passwords(&line)))
}

fn without_passwords(line: &str) -> String {
    let words = line.split(' ').map(|word| {
        let (scheme, rest) = word.split_once("://")?;
        let (login, place) = rest.rsplit_once('@')?;
        Some(format!("{scheme}://{}:********@{place}", login.split_once(':')?.0))
    });
    words
        .zip(line.split(' '))
        .map(|(masked, word)| masked.unwrap_or(word.into()))
        .collect::<Vec<_>>()
        .join(" ")
}
