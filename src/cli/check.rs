//! `muster check`.

use std::io::{self, IsTerminal};

use super::flags::RunFlags;
use super::launch::Launch;
use crate::diagnostic::{self, Class, Result};
use crate::output::Palette;
use crate::{check, playbook};

/// Say whether playbooks will run, without touching a node
///
/// Lists every error at once, follows includes as far as they can be known, and names the tasks that
/// need the Python bridge. It takes the connection flags of 'muster run', and connects to nothing.
#[derive(clap::Parser)]
#[command(after_help = "Example:\n  muster check site.yml -i inventory")]
pub struct Args {
    /// As for 'muster run'
    #[arg(required = true, value_name = "PLAYBOOK")]
    playbooks: Vec<String>,

    #[command(flatten)]
    flags: RunFlags,
}

impl Args {
    pub fn run(self) -> Result<u8> {
        let launch = Launch::prepare(&self.flags, self.flags.config()?)?;
        let (tags, project) = (launch.options.tag_filter(), launch.project.for_inspection());
        // The findings have them, with their source lines.
        let said_already = diagnostic::warnings().len();
        diagnostic::route_warnings(drop);
        let mut plays = Vec::new();
        for name in &self.playbooks {
            let file = super::run::find(name, &project, true)?;
            plays.extend(project.tolerate_file(playbook::load(&project, &file))?);
        }
        let mut findings = check::check(&project, &plays, &tags);
        findings.add_warnings(diagnostic::warnings().split_off(said_already));
        let config = &project.variables.config;
        super::print(
            &findings.text(Palette::for_stream(io::stdout().is_terminal(), Some(config))),
        )?;
        Ok(if findings.has_errors() { Class::Syntax.exit_code() } else { 0 })
    }
}
