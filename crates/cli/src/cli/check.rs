//! `muster check`.

use std::io::{self, IsTerminal};

use super::flags::{RunFlags, TagFlags};
use super::launch::Launch;
use crate::diagnostic::{self, Class, Result};
use crate::output::{Format, Palette};
use crate::{check, playbook};

/// The other flags of `muster run` are accepted, so that one word turns a run into its check.
const FLAGS_THAT_COUNT: [&str; 14] = [
    "playbooks",
    "tags",
    "skip_tags",
    "inventory",
    "limit",
    "extra_vars",
    "vault_id",
    "vault_password_file",
    "ask_vault_password",
    "module_path",
    "dialect",
    "output",
    "connection",
    "become_method",
];

/// Say whether playbooks will run, without touching a node
///
/// Lists every error at once, follows includes as far as they can be known, and names the tasks that
/// need the Python bridge.
#[derive(clap::Parser)]
#[command(after_help = "Example:\n  muster check site.yml -i inventory")]
#[command(mut_args = |flag| { let counts = FLAGS_THAT_COUNT.contains(&flag.get_id().as_str()); flag.hide(!counts) })]
pub struct Args {
    /// As for 'muster run'
    #[arg(required = true, value_name = "PLAYBOOK")]
    playbooks: Vec<String>,

    #[command(flatten)]
    tags: TagFlags,

    #[command(flatten)]
    flags: RunFlags,
}

impl Args {
    pub fn run(self) -> Result<u8> {
        let mut config = self.flags.config()?;
        self.tags.add_to(&mut config);
        let launch = Launch::prepare(&self.flags, config)?;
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
        let code = if findings.has_errors() { Class::Syntax.exit_code() } else { 0 };
        if self.flags.output == Format::Json {
            return super::print(&findings.json()).map(|()| code);
        }
        let config = &project.variables.config;
        super::print(
            &findings.text(Palette::for_stream(io::stdout().is_terminal(), Some(config))),
        )?;
        Ok(code)
    }
}
