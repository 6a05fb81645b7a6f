//! `muster resume`.

use std::collections::HashMap;
use std::ffi::OsString;
use std::io::{self, IsTerminal};
use std::path::Path;

use super::print::ask_aloud;
use super::runs;
use crate::config::paths;
use crate::diagnostic::{Diagnostic, Result};
use crate::engine::{OnUnknown, ResumeOptions};
use crate::journal::identity::Fingerprint;
use crate::journal::{self, Invocation, Reopened, StoredRun};
use crate::loader::cannot;
use crate::value::Map;

/// Continue a run that failed, was cancelled or was killed
#[derive(clap::Args)]
#[command(after_help = "Example:\n  muster resume 20261225-083015-4f2a -e retries=10")]
pub struct Args {
    /// An id from 'muster runs', or its start or end [default: the latest]
    run: Option<String>,

    /// Variables that beat the run's own; may be repeated
    #[arg(short, long, value_name = "VARIABLES")]
    extra_vars: Vec<OsString>,

    /// Go on without asking where the resume differs from what already ran
    #[arg(long)]
    accept_changes: bool,

    /// What to do with a task whose outcome is unknown
    #[arg(long, value_name = "CHOICE")]
    unknown: Option<OnUnknown>,

    /// Run the finished tasks of this name again; may be repeated
    #[arg(long, value_name = "TASK")]
    rerun: Vec<String>,

    /// Let the finished tasks of this name stand, whatever differs; may be repeated
    #[arg(long, value_name = "TASK")]
    keep: Vec<String>,

    /// This host is the machine that it was, though its address or id is not; may be repeated
    #[arg(long, value_name = "HOST")]
    same_machine: Vec<String>,

    /// Where the project is now, if it has moved [default: where the run began]
    #[arg(long, value_name = "FOLDER")]
    folder: Option<String>,

    /// Show results; repeat for more
    #[arg(short, long, action = clap::ArgAction::Count)]
    verbose: u8,

    /// More flags for 'muster run'
    #[arg(last = true, value_name = "FLAGS")]
    flags: Vec<OsString>,
}

/// A run that was taken over, and how to go on with it.
pub struct Resumption {
    pub reopened: Reopened,
    /// How the run was called, with the arguments of this resume that later ones inherit.
    pub invocation: Invocation,
    pub options: ResumeOptions,
}

impl Args {
    /// Puts this process where the run was, and gives the command line to carry out.
    pub fn take_over(self) -> Result<(Vec<OsString>, Resumption)> {
        let run = journal::find(self.run.as_deref())?;
        let subject = runs::described(&run, true);
        if self.run.is_none() && self.folder.is_none() {
            confirm_other_project(&run)?;
        }
        let reopened = Reopened::new(run)?;
        let (id, history) = (&reopened.run.id, &reopened.history);
        let Some(mut invocation) = history.invocation.clone() else {
            return Err(Diagnostic::new(format!("run {id} ended before it began; start it again")));
        };
        let on_unknown = match (self.unknown, history.unknown_outcomes()) {
            (None, unknown_outcomes) if !unknown_outcomes.is_empty() => {
                Some(ask_about(&unknown_outcomes)?)
            }
            (given, _) => given,
        };
        for variables in self.extra_vars {
            add_flags(&mut invocation.arguments, ["--extra-vars".into(), from_here(variables)]);
        }
        add_flags(&mut invocation.arguments, self.flags);
        if let Some(folder) = &self.folder {
            invocation.folder = paths::resolve(folder, None).into();
        }
        enter(&invocation, &history.environment)?;

        super::note(&format!("Resuming run {id}: finished steps are replayed, not run."));
        subject.iter().for_each(|subject| super::note(&format!("It is a run of {subject}.")));
        for announcement in &history.announcements() {
            super::note(announcement);
        }
        let mut arguments = invocation.arguments.clone();
        add_flags(&mut arguments, (0..self.verbose).map(|_| "-v".into()));
        let Self { accept_changes, rerun, keep, same_machine, .. } = self;
        let options = ResumeOptions { accept_changes, on_unknown, rerun, keep, same_machine };
        Ok((arguments, Resumption { reopened, invocation, options }))
    }
}

/// Someone in a project with runs of its own hardly means another project's, though that is the latest.
fn confirm_other_project(latest: &StoredRun) -> Result<()> {
    let Some(own) = runs::own_instead_of(latest).filter(|_| io::stdin().is_terminal()) else {
        return Ok(());
    };
    let subject = runs::described(latest, true)?;
    let answer = ask_aloud(&format!("The latest run is {subject}. Type yes to resume that: "));
    if answer.is_ok_and(|answer| answer.trim().eq_ignore_ascii_case("yes")) {
        return Ok(());
    }
    let hint = format!("for this directory's latest run: muster resume {}", own.id);
    Err(Diagnostic::new("nothing was resumed").hint(hint))
}

/// Adds the flags before any `--`, after which they would be taken for playbooks.
fn add_flags(arguments: &mut Vec<OsString>, flags: impl IntoIterator<Item = OsString>) {
    let end = arguments.iter().position(|word| word == "--").unwrap_or(arguments.len());
    arguments.splice(end..end, flags);
}

/// `@FILE` means a file where the operator is, which need not be where the run was.
fn from_here(variables: OsString) -> OsString {
    match variables.to_str().and_then(|text| text.strip_prefix('@')) {
        Some(file) => format!("@{}", paths::resolve(file, None).display()).into(),
        None => variables,
    }
}

fn ask_about(unknown_outcomes: &[String]) -> Result<OnUnknown> {
    let problem = format!("the outcome of {} is unknown", unknown_outcomes.join(", and of "));
    if io::stdin().is_terminal() {
        let question = format!("Look at the node: {problem}.\nrerun, skip or stop? ");
        let answer = ask_aloud(&question).unwrap_or_default();
        if let Ok(choice) = clap::ValueEnum::from_str(answer.trim(), true) {
            return Ok(choice);
        }
    }
    let hint = "look at the node, and then resume with '--unknown rerun' or '--unknown skip'";
    Err(Diagnostic::new(problem).hint(hint))
}

/// How this process was called. Passwords are left out, to be given again.
pub fn this_invocation() -> Invocation {
    let is_setting = |name: &str| {
        let is_for_this_terminal = ["MUSTER_LOG", "MUSTER_OUTPUT"].contains(&name);
        name.starts_with("ANSIBLE_") || (name.starts_with("MUSTER_") && !is_for_this_terminal)
    };
    let is_password = |name: &str| {
        (name.ends_with("_PASS") || name.ends_with("_PASSWORD")) && !name.contains("ASK")
    };
    let variables = std::env::vars_os()
        .filter_map(|(name, value)| Some((name.into_string().ok()?, value.into_string().ok()?)));
    let whole: Map = std::env::vars_os()
        .map(|(name, value)| (name.display().to_string(), value.display().to_string()))
        .collect();
    Invocation {
        whole_environment: Some(Fingerprint::of(&whole)),
        piped_variables: Default::default(),
        arguments: std::env::args_os().collect(),
        folder: std::env::current_dir().unwrap_or_default().into(),
        environment: variables.filter(|(name, _)| is_setting(name) && !is_password(name)).collect(),
    }
}

/// `read` has the variables that templates read.
fn enter(
    Invocation { folder, environment, .. }: &Invocation,
    read: &HashMap<String, Option<String>>,
) -> Result<()> {
    std::env::set_current_dir(folder).map_err(|error| {
        cannot("enter", Path::new(folder), &error).hint("if the project has moved, give --folder")
    })?;
    let read = read.iter().filter_map(|(name, value)| Some((name, value.as_ref()?)));
    let known = environment.iter().map(|(name, value)| (name, value)).chain(read);
    let unset = known.filter(|(name, _)| std::env::var_os(name).is_none());
    for (name, value) in
        unset.map(|(name, value)| (name.as_str(), value.as_ref())).chain([("PWD", &**folder)])
    {
        // SAFETY: the only other threads wait for this one or sync the journal, and neither reads
        // the environment.
        unsafe { std::env::set_var(name, value) };
    }
    Ok(())
}
