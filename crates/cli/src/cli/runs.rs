//! `muster runs`.

use std::fmt::Write;

use jiff::Timestamp;

use crate::diagnostic::Result;
use crate::journal::{self, StoredRun};
use crate::sys::printable;
use crate::value::zone;

/// List the runs on record, the latest last
#[derive(clap::Args)]
#[command(after_help = "Example:\n  muster runs")]
pub struct Args {}

impl Args {
    pub fn run(self) -> Result<u8> {
        let mut table = format!("{:22}{:11}{:18}PLAYBOOKS\n", "RUN", "STATE", "STARTED");
        for run in journal::all() {
            let _ = writeln!(table, "{:22}{}", run.id, printable(&describe(&run)));
        }
        super::print(&table).map(|()| 0)
    }
}

fn describe(run: &StoredRun) -> String {
    let heading = match run.heading() {
        Ok(heading) => heading,
        Err(error) => return format!("unreadable {error}"),
    };
    let started = Timestamp::from_second(heading.started).unwrap_or_default();
    format!(
        "{:11}{:18}{} in {}",
        format!("{:?}", run.state()).to_lowercase(),
        zone::local().to_datetime(started).strftime("%Y-%m-%d %H:%M").to_string(),
        heading.playbooks.join(" "),
        heading.folder
    )
}
