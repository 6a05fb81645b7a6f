//! What `command` and `shell` share: when to run, and what to report.

use std::path::Path;
use std::time::{Duration, Instant};

use jiff::ZonedDateTime;
use serde::Deserialize;

use crate::sys::{error_text, wildcard};
use crate::value::{Value, zone};
use crate::{Failure, Node, NodePath, Output, Plan, Program, Report, Result, yes};

#[derive(Deserialize)]
pub struct Execution {
    /// The command line.
    #[serde(rename = "_raw_params")]
    free_form: Option<String>,
    /// The command line, where it is not given as the free-form argument.
    cmd: Option<String>,
    /// The program and its arguments as a list, instead of a command line.
    #[serde(default)]
    argv: Vec<String>,
    /// The folder to run in.
    chdir: Option<NodePath>,
    /// Do not run if this path exists. It may hold wildcards.
    creates: Option<NodePath>,
    /// Run only if this path exists. It may hold wildcards.
    removes: Option<NodePath>,
    /// Text for the command's standard input.
    stdin: Option<String>,
    /// End `stdin` with a newline.
    #[serde(default = "yes")]
    stdin_add_newline: bool,
    /// Remove line ends from the end of `stdout` and `stderr`.
    #[serde(default = "yes")]
    strip_empty_ends: bool,
}

pub enum Request<'a> {
    Line(&'a str),
    Words(&'a [String]),
}

/// A program and its arguments, ready to run.
pub struct Run {
    pub words: Vec<String>,
    /// What the result shows as `cmd`.
    pub shown: Value,
}

impl Execution {
    pub fn request(&self) -> Result<Request<'_>> {
        let refuse = |message| Err(blank_report(Value::Null).with("rc", 256).into_failure(message));
        let lines = [&self.free_form, &self.cmd].into_iter().flatten();
        let lines: Vec<_> = lines.filter(|line| !line.trim().is_empty()).collect();
        match (&lines[..], &self.argv[..]) {
            ([], []) => refuse("no command given"),
            ([], words) => Ok(Request::Words(words)),
            ([line], []) => Ok(Request::Line(line)),
            ([_], _) => refuse("only command or argv can be given, not both"),
            _ => refuse("the command is given twice: as the free-form argument and as 'cmd'"),
        }
    }

    pub fn plan(&self, node: &Node, run: Run) -> Result<Plan<Run>> {
        let mut report = blank_report(run.shown.clone());
        if let Some(folder) = self.folder()
            && let Err(error) = folder.join(".").metadata()
        {
            let cause = bytes_error(&error, &folder.to_string_lossy());
            return Err(report
                .into_failure(format!("Unable to change directory before execution: {cause}")));
        }
        report.set("rc", 0);
        if let Some((path, reason)) = self.reason_to_skip() {
            let verb = if node.job().check_mode { "Would" } else { "Did" };
            report.set("msg", format!("{verb} not run command since '{path}' {reason}"));
            report.set("stdout", format!("skipped, since {path} {reason}"));
            return Ok(Plan::unchanged(report));
        }
        if node.job().check_mode {
            report.set("msg", "Command would have run if not in check mode");
            if self.creates.is_none() && self.removes.is_none() {
                return Ok(Plan::unchanged(report.with("skipped", true)));
            }
        }
        Ok(Plan::new(vec![run], report))
    }

    pub fn apply(&self, run: Run, node: &Node, report: &mut Report) -> Result<()> {
        let name = run.words.first().map_or("", String::as_str);
        let mut program =
            Program::new(node, node.command(name)).args(run.words.iter().skip(1)).live();
        if let Some(folder) = self.folder() {
            program = program.in_folder(folder);
        }
        if let Some(text) = self.stdin.as_ref().filter(|text| !text.is_empty()) {
            program = program.input(text.clone() + if self.stdin_add_newline { "\n" } else { "" });
        }
        let line = program.command_line();
        let (start, stopwatch) = (zone::now(), Instant::now());
        let output = program.bounded_output().map_err(|error| {
            let failure = Failure::new(bytes_error(&error, name)).with("cmd", line);
            failure
                .with("rc", error.raw_os_error().unwrap_or(257))
                .with("stdout", "")
                .with("stderr", "")
        })?;
        report.set("start", clock_time(&start));
        report.set("end", clock_time(&zone::now()));
        report.set("delta", elapsed_time(stopwatch.elapsed()));
        record(output, self.strip_empty_ends, report)
    }

    fn folder(&self) -> Option<&Path> {
        self.chdir.as_deref().filter(|folder| !folder.as_os_str().is_empty())
    }

    fn reason_to_skip(&self) -> Option<(&NodePath, &'static str)> {
        let exists = |pattern: &NodePath| match (self.folder(), pattern.is_relative()) {
            (Some(folder), true) => {
                let folder = glob::Pattern::escape(&folder.to_string_lossy());
                !wildcard::expand(&Path::new(&folder).join(pattern)).is_empty()
            }
            _ => !wildcard::expand(pattern).is_empty(),
        };
        let given = |path: &&NodePath| !path.as_str().is_empty();
        let made = self.creates.as_ref().filter(given).filter(|path| exists(path));
        let gone = || self.removes.as_ref().filter(given).filter(|path| !exists(path));
        made.map(|path| (path, "exists")).or_else(|| Some((gone()?, "does not exist")))
    }
}

/// Puts a command's outcome in the report, and fails if its status is not 0.
pub fn record(mut output: Output, strip_ends: bool, report: &mut Report) -> Result<()> {
    if strip_ends {
        for text in [&mut output.stdout, &mut output.stderr] {
            text.truncate(text.trim_end_matches(['\r', '\n']).len());
        }
    }
    report.set("rc", output.rc);
    report.set("stdout", output.stdout);
    report.set("stderr", output.stderr);
    if output.dropped > 0 {
        report.set("truncated", true);
        report.warn(format!(
            "the command printed more than a result can hold; {} bytes from the middle are left out",
            output.dropped
        ));
    }
    match output.rc {
        0 => Ok(()),
        _ => Err(std::mem::take(report).with("changed", true).into_failure("non-zero return code")),
    }
}

fn blank_report(command: Value) -> Report {
    let report = Report::new().with("stdout", "").with("stderr", "").with("rc", Value::Null);
    let times = ["start", "end", "delta"].into_iter();
    times
        .fold(report.with("cmd", command), |report, name| report.with(name, Value::Null))
        .with("msg", "")
}

/// As Python words an error about a name that it holds as bytes.
fn bytes_error(error: &std::io::Error, name: &str) -> String {
    format!("[Errno {}] {}: b'{name}'", error.raw_os_error().unwrap_or_default(), error_text(error))
}

fn clock_time(time: &ZonedDateTime) -> String {
    format!("{}.{:06}", time.strftime("%Y-%m-%d %H:%M:%S"), time.subsec_nanosecond() / 1000)
}

fn elapsed_time(elapsed: Duration) -> String {
    let (seconds, micros) = (elapsed.as_secs(), elapsed.subsec_micros());
    format!("{}:{:02}:{:02}.{micros:06}", seconds / 3600, seconds / 60 % 60, seconds % 60)
}
