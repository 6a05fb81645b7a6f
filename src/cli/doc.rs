//! `muster doc`: the reference for a module, or the list of them all.

use crate::diagnostic::{Diagnostic, Result};
use crate::reference::{FAMILIES, Family, SETTINGS};

/// Show a module's parameters, or list the modules
#[derive(clap::Parser)]
#[command(after_help = "Example:\n  muster doc lineinfile")]
pub struct Args {
    /// The module, with or without its collection; or `settings`, for the cluster playbooks'
    name: Option<String>,
}

impl Args {
    pub fn run(self) -> Result<u8> {
        let sections = || FAMILIES.iter().flat_map(Family::sections).chain([SETTINGS]);
        let Some(written) = &self.name else {
            super::print(&FAMILIES.iter().map(listing).collect::<Vec<_>>().join("\n"))?;
            return Ok(0);
        };
        let name = written.rsplit('.').next().unwrap_or(written);
        let section = sections().find(|section| section.name == name).ok_or_else(|| {
            Diagnostic::new(format!("no built-in module is named '{written}'"))
                .hint("`muster doc` lists them")
                .suggest(name, sections().map(|section| section.name))
        })?;
        let columns = console::Term::stdout().size_checked().map_or(100, |(_, columns)| columns);
        super::print(&section.plain_text(columns.min(100).into()))?;
        Ok(0)
    }
}

fn listing(family: &Family) -> String {
    let lines =
        family.sections().map(|section| format!("  {:24}{}\n", section.name, section.summary()));
    format!("{}\n{}", family.title, lines.collect::<String>())
}
