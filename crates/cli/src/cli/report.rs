//! `muster report`, and the file of `muster run --junit`.

use std::fs::{File, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::{OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::{print, runs};
use crate::diagnostic::Result;
use crate::event::Sink;
use crate::loader;
use crate::report::{self, History, Listener, html, junit};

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
        let history = match &self.events {
            Some(file) => report::read(file)?,
            None => self.stored_history()?,
        };
        let document = match self.format {
            Format::Html => html::render(&history),
            Format::Junit => junit::render(&history),
        };
        if self.output == Path::new("-") {
            return print(&document).map(|()| 0);
        }
        write_private(&self.output, &document).map(|()| 0)
    }

    fn stored_history(&self) -> Result<History> {
        let run = crate::journal::find(self.run.as_deref())?;
        let mut history = report::read(&run.events_path())?;
        history.project = run.heading().ok().map(|heading| heading.folder);
        if self.run.is_none() {
            super::note(&format!("The latest run is {}: {}", run.id, runs::described(&run, true)?));
            if let Some(own) = runs::own_instead_of(&run) {
                let output = shlex::try_quote(&self.output.to_string_lossy()).map(String::from);
                let command = format!("muster report {} -o {}", own.id, output.unwrap_or_default());
                super::note(&format!("For this directory's latest: {command}"));
            }
        }
        Ok(history)
    }
}

/// A report may hold a secret that nothing marks as one, so only its owner may read it.
fn write_private(path: &Path, document: &str) -> Result<()> {
    let write = || -> io::Result<()> {
        let mut file =
            File::options().write(true).create(true).truncate(true).mode(0o600).open(path)?;
        let found = file.metadata()?;
        if found.is_file() && found.permissions().mode() & 0o077 != 0 {
            // Someone else's file, or one on a file system without modes, stays as it was made.
            if let Err(error) = file.set_permissions(Permissions::from_mode(0o600)) {
                crate::diagnostic::warn(loader::cannot("keep others from reading", path, &error));
            }
        }
        file.write_all(document.as_bytes())
    };
    write().map_err(|error| loader::cannot("write to", path, &error))
}

/// Runs `run` with the sinks that it must add, and writes `file` however it ends.
pub fn with_junit(
    file: Option<&Path>,
    run: impl FnOnce(Vec<Arc<dyn Sink>>) -> Result<u8>,
) -> Result<u8> {
    let Some(file) = file else { return run(Vec::new()) };
    let listener = Arc::new(Listener::default());
    // Proves that it can be written, and leaves no earlier run's result there if this one is killed.
    write_private(file, &junit::render(&listener.take()))?;
    let ending = run(vec![listener.clone()]);
    let mut history = listener.take();
    match &ending {
        Ok(code) => history.exit_code = Some(*code),
        Err(error) => history.error = Some(error.into()),
    }
    match write_private(file, &junit::render(&history)) {
        Err(error) if ending == Ok(0) => Err(error),
        Err(error) => {
            crate::diagnostic::warn(error);
            ending
        }
        Ok(()) => ending,
    }
}
