//! `muster doc`: the reference for a module or a finding, or the list of modules.

use crate::diagnostic::{Diagnostic, Result};
use crate::reference::{FAMILIES, Family, SETTINGS, findings};

/// Show a module's parameters, explain a finding, or list the modules
#[derive(clap::Parser)]
#[command(after_help = "Examples:\n  muster doc lineinfile\n  muster doc etcd-loopback")]
pub struct Args {
    /// The module, with or without its collection; a finding; or `settings`, for the cluster playbooks'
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
        let columns = console::Term::stdout().size_checked().map_or(100, |(_, columns)| columns);
        let width = usize::from(columns.min(100));
        let text = if let Some(section) = sections().find(|section| section.name == name) {
            section.plain_text(width)
        } else if let Some(text) = findings::plain_text(name, width) {
            text
        } else {
            let known = sections().map(|section| section.name).chain(findings::names());
            return Err(Diagnostic::new(format!("no built-in module is named '{written}'"))
                .hint("`muster doc` lists them")
                .suggest(name, known));
        };
        super::print(&text)?;
        Ok(0)
    }
}

fn listing(family: &Family) -> String {
    let lines =
        family.sections().map(|section| format!("  {:23} {}\n", section.name, section.summary()));
    format!("{}\n{}", family.title, lines.collect::<String>())
}
