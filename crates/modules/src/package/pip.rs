use std::path::{Path, PathBuf};

use serde::Deserialize;

use crate::sys::split_words;
use crate::{
    Failure, Module, Node, NodePath, Output, Plan, Program, Report, Result, Traits, choice_name,
    mutually_exclusive, parse_umask,
};

/// Install or remove Python packages with the node's pip.
///
/// ```yaml
/// - pip:
///     name: ["requests>=2.31"]
///     virtualenv: /opt/tool
///     virtualenv_command: python3 -m venv
/// ```
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Pip {
    /// The packages, as pip takes them.
    name: Option<Vec<String>>,
    /// The version of a single package.
    version: Option<String>,
    /// A requirements file on the node, in place of `name`.
    requirements: Option<String>,
    /// What should become of the packages.
    #[serde(default)]
    state: State,
    /// The virtual environment to use. It is made if it is missing.
    virtualenv: Option<NodePath>,
    /// What makes it; `virtualenv` by default.
    virtualenv_command: Option<NodePath>,
    /// The Python for `virtualenv` to build it from; by default `ansible_python_interpreter`.
    virtualenv_python: Option<String>,
    /// Let a new environment see the system's packages.
    #[serde(default)]
    virtualenv_site_packages: bool,
    /// The pip to run; by default that of `ansible_python_interpreter`, or else of the node's `python3`.
    executable: Option<NodePath>,
    /// More arguments for pip.
    extra_args: Option<String>,
    /// Install in editable mode.
    #[serde(default)]
    editable: bool,
    /// Allow changes to a Python that the system's package manager owns.
    #[serde(default)]
    break_system_packages: bool,
    /// The folder to run pip in.
    chdir: Option<NodePath>,
    /// The umask to run pip with, in octal.
    umask: Option<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
enum State {
    #[default]
    Present,
    Absent,
    Latest,
    ForceReinstall,
}

pub enum Step {
    CreateEnvironment(PathBuf),
    /// Only pip can tell whether this changes anything, unless the environment is new.
    Run {
        arguments: Vec<String>,
        is_new: bool,
    },
}

impl Module for Pip {
    const ISOLATED: bool = true;
    const TRAITS: Traits = Traits { uses_python: true, ..Traits::NONE };

    type Step = Step;

    fn plan(&self, node: &Node) -> Result<Plan<Step>> {
        mutually_exclusive(&[
            ("name", self.name.is_some()),
            ("requirements", self.requirements.is_some()),
        ])?;
        mutually_exclusive(&[
            ("executable", self.executable.is_some()),
            ("virtualenv", self.virtualenv.is_some()),
        ])?;
        let packages = self.packages()?;
        let missing = self.environment().filter(|folder| !folder.join("bin/activate").exists());
        let mut steps = Vec::from_iter(missing.map(Step::CreateEnvironment));
        let mut report = Report::new();
        if packages.is_empty() && self.requirements.is_none() {
            report.warn("No valid name or requirements file found.");
        } else if node.job().check_mode && steps.is_empty() {
            report.set("changed", self.would_change(node, &packages)?);
        } else {
            steps.push(Step::Run {
                arguments: self.arguments(packages)?,
                is_new: !steps.is_empty(),
            });
        }
        Ok(Plan::new(steps, report))
    }

    fn apply(&self, step: Step, node: &Node, report: &mut Report) -> Result<()> {
        let (arguments, is_new) = match step {
            Step::CreateEnvironment(folder) => return self.create(node, &folder),
            Step::Run { arguments, is_new } => (arguments, is_new),
        };
        // pip builds a checkout again each time, so only the listing shows whether it changed.
        let is_rebuilt = self.requirements.is_some()
            || arguments.iter().any(|word| {
                ["git+", "hg+", "svn+", "bzr+"].iter().any(|kind| word.starts_with(kind))
            });
        let before = if is_rebuilt { Some(self.installed(node)?) } else { None };
        let command = [self.pip(node)?, arguments].concat();
        let output = self.run(node, &command)?;
        let changed = match before {
            Some(before) => before != self.installed(node)?,
            None => output.stdout.contains(if self.state == State::Absent {
                "Successfully uninstalled"
            } else {
                "Successfully installed"
            }),
        };
        *report = Report::new()
            .with("changed", changed || is_new)
            .with("cmd", command)
            .with("name", self.name.clone())
            .with("version", self.version.as_ref())
            .with("state", choice_name(self.state))
            .with("requirements", self.requirements.as_ref())
            .with("virtualenv", self.environment())
            .with("stdout", output.stdout)
            .with("stderr", output.stderr);
        Ok(())
    }
}

impl Pip {
    fn environment(&self) -> Option<PathBuf> {
        Some(self.chdir.as_deref().unwrap_or(Path::new("")).join(self.virtualenv.as_ref()?))
    }

    fn packages(&self) -> Result<Vec<String>> {
        let mut packages = regrouped(self.name.as_deref().unwrap_or_default());
        let refusal = match (self.version.as_deref().map(str::trim), packages.as_mut_slice()) {
            _ if self.name.is_none() && self.requirements.is_none() => {
                "one of the following is required: name, requirements"
            }
            (Some(_), _) if self.state == State::Latest => {
                "version is incompatible with state=latest"
            }
            (None | Some(""), _) | (_, []) => return Ok(packages),
            (Some(version), [package]) if !package.contains(['=', '<', '>']) => {
                package.extend([
                    if version.starts_with(char::is_numeric) { "==" } else { "" },
                    version,
                ]);
                return Ok(packages);
            }
            _ => "'version' needs a single package that names no version of its own",
        };
        Err(Failure::new(refusal))
    }

    fn arguments(&self, packages: Vec<String>) -> Result<Vec<String>> {
        let mut arguments = split_words(match self.state {
            State::Present => "install",
            State::Absent => "uninstall -y",
            State::Latest => "install -U",
            State::ForceReinstall => "install -U --force-reinstall",
        })?;
        arguments.extend(split_words(self.extra_args.as_deref().unwrap_or_default())?);
        let needs_flag = self.editable && !arguments.iter().any(|word| word == "-e");
        for package in packages {
            if needs_flag {
                arguments.push("-e".to_owned());
            }
            arguments.push(package);
        }
        arguments.extend(self.requirements.iter().flat_map(|file| ["-r".to_owned(), file.clone()]));
        Ok(arguments)
    }

    /// The words that start pip.
    fn pip(&self, node: &Node) -> Result<Vec<String>> {
        let candidates = match (self.environment(), &self.executable) {
            (Some(folder), _) => {
                ["bin/pip3", "bin/pip"].map(|pip| folder.join(pip).display().to_string()).into()
            }
            (None, Some(executable)) => vec![executable.to_string()],
            (None, None) => match self.own_pip(node)? {
                Some(words) => return Ok(words),
                None => vec!["pip3".to_owned()],
            },
        };
        Ok(vec![first_program(node, &candidates)?])
    }

    /// `None` if the Python that the user named has no pip.
    fn own_pip(&self, node: &Node) -> Result<Option<Vec<String>>> {
        let named = node.job().python.as_deref();
        let mut python = split_words(named.unwrap_or("python3"))?;
        if let Some(program) = python.first_mut() {
            *program = first_program(node, &[node.expand(program).to_string()])?;
        }
        let with = |words: [&str; 2]| [python.clone(), words.map(String::from).into()].concat();
        let has_pip =
            named.is_none() || self.attempt(node, &with(["-c", "import pip"]))?.succeeded();
        Ok(has_pip.then(|| with(["-m", "pip"])))
    }

    fn attempt(&self, node: &Node, words: &[String]) -> Result<Output> {
        let (program, arguments) =
            words.split_first().ok_or(Failure::new("virtualenv_command is empty"))?;
        let mut command = node.command(program);
        // Not the agent's folder, where a file could shadow a package of the same name.
        command
            .args(arguments)
            .current_dir(self.chdir.as_deref().map_or_else(std::env::temp_dir, Path::to_owned));
        if self.break_system_packages {
            command.env("PIP_BREAK_SYSTEM_PACKAGES", "1");
        }
        if let Some(folder) = self.environment() {
            command.env(
                "PATH",
                format!("{}/bin:{}", folder.display(), node.variable("PATH").unwrap_or_default()),
            );
        }
        let mut program = Program::new(node, command).live();
        if let Some(digits) = &self.umask {
            program = program.umask(parse_umask(digits)?);
        }
        program.output()
    }

    fn run(&self, node: &Node, words: &[String]) -> Result<Output> {
        let output = self.attempt(node, words)?;
        if output.succeeded() {
            return Ok(output);
        }
        let streams = [("stdout: ", output.stdout), ("\n:stderr: ", output.stderr)];
        let said = streams.into_iter().filter(|(_, text)| !text.is_empty());
        let message: String = said.map(|(label, text)| format!("{label}{text}")).collect();
        Err(Failure::new(message).with("cmd", words.to_vec()))
    }

    fn create(&self, node: &Node, folder: &Path) -> Result<()> {
        let mut words =
            split_words(self.virtualenv_command.as_ref().map_or("virtualenv", NodePath::as_str))?;
        let is_venv =
            words.iter().any(|word| matches!(word.as_str(), "venv" | "-mvenv" | "pyvenv"));
        if self.virtualenv_python.is_some() && is_venv {
            return Err(Failure::new(
                "virtualenv_python should not be used when using the venv module or pyvenv as virtualenv_command",
            ));
        }
        if self.virtualenv_site_packages {
            words.push("--system-site-packages".to_owned());
        }
        // The last word, since it may be `/usr/bin/env python3`.
        let named = node.job().python.as_deref().and_then(|it| it.split_whitespace().last());
        let python = self.virtualenv_python.as_deref().or(named).filter(|_| !is_venv);
        words.extend(python.map(|python| format!("-p{python}")));
        words.push(std::path::absolute(folder).unwrap_or_default().display().to_string());
        self.run(node, &words).map(drop)
    }

    fn installed(&self, node: &Node) -> Result<String> {
        Ok(self
            .run(node, &[self.pip(node)?, split_words("list --format=freeze")?].concat())?
            .stdout)
    }

    /// A change is assumed where only the package index could say.
    fn would_change(&self, node: &Node, packages: &[String]) -> Result<bool> {
        if self.extra_args.is_some()
            || self.editable
            || self.requirements.is_some()
            || !matches!(self.state, State::Present | State::Absent)
        {
            return Ok(true);
        }
        let listing = self.installed(node)?;
        let is_installed =
            |package: &String| listing.lines().any(|line| project(line) == project(package));
        if self.state == State::Absent {
            return Ok(packages.iter().any(is_installed));
        }
        if !packages.iter().all(is_installed) {
            return Ok(true);
        }
        // pip itself judges version ranges: with no index, it succeeds only if they are met.
        let unsettled = packages.iter().filter(|package| {
            package.contains(['=', '<', '>']) && !listing.lines().any(|line| line == *package)
        });
        let unsettled: Vec<String> = unsettled.cloned().collect();
        let question = [
            self.pip(node)?,
            split_words("install --dry-run --no-index --no-deps")?,
            unsettled.clone(),
        ]
        .concat();
        Ok(!unsettled.is_empty()
            && !self
                .attempt(node, &question)
                .is_ok_and(|answer| answer.succeeded() && !answer.stdout.contains("Would install")))
    }
}

fn first_program(node: &Node, candidates: &[String]) -> Result<String> {
    let found =
        candidates.iter().find_map(|name| std::path::absolute(node.find_program(name)?).ok());
    found.map(|path| path.display().to_string()).ok_or_else(|| {
        Failure::new(format!(
            "Unable to find any of {} to use.  pip needs to be installed.",
            candidates.join(", ")
        ))
    })
}

/// A requirement's project, in the spelling that pip compares.
fn project(requirement: &str) -> String {
    let name = requirement
        .split(|letter: char| !letter.is_alphanumeric() && !"-_.".contains(letter))
        .next();
    name.unwrap_or_default().to_lowercase().replace(['_', '.'], "-")
}

/// Undoes the splitting of a list at the commas inside `a>1,<2` and `a[x,y]`.
fn regrouped(names: &[String]) -> Vec<String> {
    let mut packages: Vec<String> = Vec::new();
    for part in
        names.iter().flat_map(|name| name.split(',')).map(str::trim).filter(|part| !part.is_empty())
    {
        match packages.last_mut() {
            Some(last)
                if part.starts_with(['<', '>', '=', '!', '~'])
                    || last.rfind('[') > last.rfind(']') =>
            {
                last.extend([",", part])
            }
            _ => packages.push(part.to_owned()),
        }
    }
    packages
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn commas_separate_packages_but_not_their_parts() {
        let packages = regrouped(&["Py_YAML>5, <7,celery[a".into(), "b]==5".into(), "six".into()]);
        assert_eq!(packages, ["Py_YAML>5,<7", "celery[a,b]==5", "six"]);
        assert_eq!(project(&packages[0]), "py-yaml");
    }
}
