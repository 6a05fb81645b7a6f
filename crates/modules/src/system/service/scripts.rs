//! Services that are init scripts: OpenRC's and System V's.

use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::Deserialize;

use super::{State, not_found};
use crate::sys::split_words;
use crate::system::{not_an_option, switches};
use crate::{Failure, Node, Output, Plan, Program, Report, Result};

/// What only init scripts take.
#[derive(Deserialize)]
pub struct ScriptOptions {
    /// For init scripts: more arguments for the script.
    #[serde(alias = "args")]
    arguments: Option<String>,
    /// For init scripts without `status`: text in the command line of the running service.
    pattern: Option<String>,
    /// For OpenRC: the runlevel that `enabled` is about; `default` by default.
    runlevel: Option<String>,
    /// For System V scripts: seconds between the stop and the start of a restart.
    sleep: Option<u64>,
}

impl ScriptOptions {
    pub fn given(&self) -> Vec<&'static str> {
        switches(&[
            (self.pattern.is_some(), "pattern"),
            (self.runlevel.is_some(), "runlevel"),
            (self.sleep.is_some(), "sleep"),
            (self.arguments.is_some(), "arguments"),
        ])
    }
}

pub enum Step {
    Run(Vec<String>),
    /// A command whose failure does not matter, and the seconds to wait after it.
    Try(Vec<String>, u64),
}

impl Step {
    pub fn apply(self, node: &Node) -> Result<()> {
        match self {
            Self::Run(command) => run(node, &command)?.require_success(),
            Self::Try(command, seconds) => {
                run(node, &command).map(|_| std::thread::sleep(Duration::from_secs(seconds)))
            }
        }
    }
}

/// In a process group of its own, so that a daemon outlives the job.
fn run(node: &Node, words: &[String]) -> Result<Output> {
    let mut command =
        node.command(node.find_program(&words[0]).unwrap_or(PathBuf::from(&words[0])));
    command.args(&words[1..]).current_dir("/").process_group(0);
    Program::new(node, command).env("LC_ALL", "C").output()
}

pub fn script_of(name: &str) -> PathBuf {
    Path::new("/etc/init.d").join(name)
}

/// Whether a runlevel has a link that starts (`S`) or kills (`K`) the service.
pub fn has_links(name: &str, kind: char) -> bool {
    let pattern = format!("/etc/rc?.d/{kind}??{}", glob::Pattern::escape(name));
    glob::glob(&pattern).is_ok_and(|mut links| links.next().is_some())
}

fn words(words: &[&str]) -> Vec<String> {
    words.iter().copied().map(str::to_owned).collect()
}

pub fn plan(
    node: &Node,
    name: &str,
    state: Option<State>,
    enabled: Option<bool>,
    options: &ScriptOptions,
) -> Result<Plan<Step>> {
    not_an_option("name", name)?;
    let is_openrc = node.find_program("rc-service").is_some();
    if !script_of(name).is_file() {
        return Err(not_found(name));
    }
    let mut report = Report::new().with("name", name);
    let mut steps = Vec::new();
    if let Some(enabled) = enabled {
        report.set("enabled", enabled);
        let runlevel = is_openrc.then(|| options.runlevel.as_deref().unwrap_or("default"));
        steps.extend(enablement(node, name, enabled, runlevel)?.into_iter().map(Step::Run));
    }
    let Some(state) = state else { return Ok(Plan::new(steps, report)) };
    report.set("state", state.outcome());

    let arguments = split_words(options.arguments.as_deref().unwrap_or_default())?;
    let front = match ["rc-service", "service"]
        .into_iter()
        .find(|front| node.find_program(front).is_some())
    {
        Some(front) if is_openrc || !is_unknown_to_systemd(node, name)? => words(&[front, name]),
        _ => words(&[&script_of(name).to_string_lossy()]),
    };
    let command = |verb: &str| [front.as_slice(), &[verb.to_owned()], &arguments].concat();
    let status = run(node, &command("status"))?;
    let is_running = match &options.pattern {
        Some(pattern) => is_any_process(pattern),
        None if is_openrc => status.stdout.contains("started"),
        None => reads_as_running(&status, name).ok_or(Failure::new(
            "failed determining service state, possible typo of service name?",
        ))?,
    };
    if state == State::Restarted && !is_openrc {
        steps.push(Step::Try(command("stop"), options.sleep.unwrap_or(0)));
        steps.push(Step::Run(command("start")));
    } else if let Some(verb) = state.verb(is_running) {
        if is_openrc && verb == "start" && status.complaint().contains("crashed") {
            steps.push(Step::Try(command("zap"), 0));
        }
        steps.push(Step::Run(command(verb)));
    }
    Ok(Plan::new(steps, report))
}

/// `service` passes everything to a running systemd, whose latest releases know no init scripts.
fn is_unknown_to_systemd(node: &Node, name: &str) -> Result<bool> {
    let generator = "lib/systemd/system-generators/systemd-sysv-generator";
    let takes_scripts = ["/", "/usr"].iter().any(|root| Path::new(root).join(generator).exists());
    if takes_scripts || !super::systemctl::is_systemd_running() {
        return Ok(false);
    }
    let show = node.program("systemctl")?.args(["show", "--property=LoadState", "--", name]);
    Ok(show.run()?.stdout.trim() == "LoadState=not-found")
}

/// The commands that make the service start at boot, or not. Only OpenRC has a `runlevel`.
fn enablement(
    node: &Node,
    name: &str,
    enabled: bool,
    runlevel: Option<&str>,
) -> Result<Vec<Vec<String>>> {
    let is_enabled = match runlevel {
        Some(runlevel) => Path::new("/etc/runlevels").join(runlevel).join(name).is_symlink(),
        None => has_links(name, 'S'),
    };
    let verb = |on, off| if enabled { on } else { off };
    Ok(match runlevel {
        _ if is_enabled == enabled => Vec::new(),
        Some(runlevel) => vec![words(&["rc-update", verb("add", "delete"), name, runlevel])],
        None if node.find_program("update-rc.d").is_some() => {
            let mut commands = Vec::new();
            if enabled && !has_links(name, 'K') {
                commands.push(words(&["update-rc.d", name, "defaults"]));
            }
            commands.push(words(&["update-rc.d", name, verb("enable", "disable")]));
            commands
        }
        None if node.find_program("chkconfig").is_some() => {
            vec![
                words(&["chkconfig", "--add", name]),
                words(&["chkconfig", name, verb("on", "off")]),
            ]
        }
        None => {
            return Err(Failure::new(format!(
                "cannot enable or disable {name} without update-rc.d or chkconfig"
            )));
        }
    })
}

pub fn is_running(node: &Node, name: &str) -> bool {
    run(node, &words(&["service", name, "status"])).is_ok_and(|status| status.succeeded())
}

fn is_any_process(pattern: &str) -> bool {
    let mut processes = std::fs::read_dir("/proc").into_iter().flatten().flatten();
    processes.any(|process| {
        let line = std::fs::read(process.path().join("cmdline")).unwrap_or_default();
        String::from_utf8_lossy(&line).replace('\0', " ").contains(pattern)
    })
}

/// Many scripts exit with 0 whatever they find, so their words count too.
fn reads_as_running(status: &Output, name: &str) -> Option<bool> {
    let words = status.stdout.to_lowercase().replace(&name.to_lowercase(), "");
    let says = |word: &str| words.matches('\n').count() <= 1 && words.contains(word);
    match status.rc {
        1..=4 | 69 => Some(false),
        _ if says("stop") => Some(false),
        _ if says("run") => Some(!says("not ")),
        _ if says("start") && !says("not ") => Some(true),
        _ if says("dead") || says("could not access pid file") => Some(false),
        0 => Some(true),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_status_is_read_from_its_code_and_its_words() {
        for (rc, stdout, expected) in [
            (0, "", Some(true)),
            (3, "stopwatch is running\n", Some(false)),
            (0, "stopwatch is running\n", Some(true)),
            (0, "stopwatch is not running\n", Some(false)),
            (0, "stopwatch dead but pid file exists\n", Some(false)),
            (127, "", None),
        ] {
            let status = Output { rc, stdout: stdout.into(), ..Output::default() };
            assert_eq!(reads_as_running(&status, "stopwatch"), expected, "{stdout}");
        }
    }
}
