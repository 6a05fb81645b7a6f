//! `muster report`, and the file of `muster run --junit`.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::print::write_output;
use crate::diagnostic::Result;
use crate::event::Sink;
use crate::report::{self, Listener, html, junit};

/// Write a run's report: one HTML page that works offline, or JUnit XML
#[derive(clap::Parser)]
#[command(
    after_help = "Examples:\n  muster report -o upgrade.html\n  muster report --events events.jsonl --format junit -o junit.xml"
)]
pub struct Args {
    /// A run that 'muster runs' lists [default: the latest]
    run: Option<String>,

    /// Read the run from a file that '--output json' wrote
    #[arg(long, value_name = "FILE", conflicts_with = "run")]
    events: Option<PathBuf>,

    /// Write to this file; '-' is standard output
    #[arg(short, long, value_name = "FILE")]
    output: PathBuf,

    /// What to write
    #[arg(long, default_value = "html")]
    format: Format,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Html,
    Junit,
}

impl Args {
    pub fn run(self) -> Result<u8> {
        let events = match self.events {
            Some(file) => file,
            None => crate::journal::find(self.run.as_deref())?.events_path(),
        };
        let history = report::read(&events)?;
        let document = match self.format {
            Format::Html => html::render(&history),
            Format::Junit => junit::render(&history),
        };
        let file = Some(self.output.as_path()).filter(|path| *path != Path::new("-"));
        write_output(file, document.as_bytes()).map(|()| 0)
    }
}

/// Runs `run` with the sinks that it must add, and writes `file` however it ends.
pub fn with_junit(
    file: Option<&Path>,
    run: impl FnOnce(Vec<Arc<dyn Sink>>) -> Result<u8>,
) -> Result<u8> {
    let Some(file) = file else { return run(Vec::new()) };
    let listener = Arc::new(Listener::default());
    // Proves that it can be written, and leaves no earlier run's result there if this one is killed.
    write_output(Some(file), junit::render(&listener.take()).as_bytes())?;
    let ending = run(vec![listener.clone()]);
    let mut history = listener.take();
    match &ending {
        Ok(code) => history.exit_code = Some(*code),
        Err(error) => history.error = Some(error.into()),
    }
    match write_output(Some(file), junit::render(&history).as_bytes()) {
        Err(error) if ending == Ok(0) => Err(error),
        Err(error) => {
            crate::diagnostic::warn(error);
            ending
        }
        Ok(()) => ending,
    }
}
