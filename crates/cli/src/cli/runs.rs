//! `muster runs`, and how other commands name a run.

use std::fmt::Write;
use std::io::{self, IsTerminal};
use std::path::Path;

use jiff::Timestamp;

use crate::diagnostic::Result;
use crate::journal::{self, StoredRun};
use crate::report;
use crate::sys::printable;
use crate::value::zone;

/// List the runs on record, the latest last
#[derive(clap::Args)]
#[command(after_help = "Example:\n  muster runs")]
pub struct Args {}

impl Args {
    pub fn run(self) -> Result<u8> {
        let is_for_people = io::stdout().is_terminal();
        let mut table = format!("{:22}{:11}{:18}PLAYBOOKS\n", "RUN", "STATE", "STARTED");
        for run in journal::all() {
            let row =
                row(&run, is_for_people).unwrap_or_else(|error| format!("unreadable {error}"));
            let _ = writeln!(table, "{:22}{}", run.id, printable(&row));
        }
        super::print(&table).map(|()| 0)
    }
}

fn row(run: &StoredRun, is_for_people: bool) -> Result<String> {
    let started = Timestamp::from_second(run.heading()?.started).unwrap_or_default();
    Ok(format!(
        "{:11}{:18}{}",
        format!("{:?}", run.state()).to_lowercase(),
        zone::local().to_datetime(started).strftime("%Y-%m-%d %H:%M").to_string(),
        described(run, is_for_people)?,
    ))
}

/// `site.yml --check in /srv/site`. For people, a playbook's path starts at its project.
pub fn described(run: &StoredRun, is_for_people: bool) -> Result<String> {
    let heading = run.heading()?;
    let shown = |playbook: &String| match Path::new(playbook).strip_prefix(&heading.folder) {
        Ok(inside) if is_for_people => inside.display().to_string(),
        _ => playbook.clone(),
    };
    let mut words = Vec::from_iter(heading.playbooks.iter().map(shown));
    if report::was_check(&run.events_path()) {
        words.push("--check".into());
    }
    let project = if is_for_people && began_here(run) { "this directory" } else { &heading.folder };
    Ok(format!("{} in {project}", words.join(" ")))
}

fn began_here(run: &StoredRun) -> bool {
    let here = std::env::current_dir().unwrap_or_default();
    run.heading().is_ok_and(|heading| here == Path::new(&heading.folder))
}

/// This directory's latest run, if `run` is another project's.
pub fn own_instead_of(run: &StoredRun) -> Option<StoredRun> {
    if began_here(run) {
        return None;
    }
    journal::all().into_iter().rfind(began_here)
}
