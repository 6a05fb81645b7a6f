//! `muster check`.

use std::io::{self, IsTerminal};
use std::path::PathBuf;

use super::flags::{RunFlags, TagFlags};
use super::launch::{Launch, stops_a_run};
use crate::check::{self, Baseline};
use crate::diagnostic::{self, Class, Reason, Result};
use crate::kube::misspellings;
use crate::output::{Format, Palette, counted, print_warning};
use crate::playbook;

/// The other flags of `muster run` are accepted, so that one word turns a run into its check.
const FLAGS_THAT_COUNT: [&str; 17] = [
    "baseline",
    "write_baseline",
    "errors_only",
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

    /// Leave out the findings that this file lists, so that only new ones count
    #[arg(long, value_name = "FILE")]
    baseline: Option<PathBuf>,

    /// List every present finding in this file, for --baseline
    #[arg(long, value_name = "FILE", conflicts_with = "baseline")]
    write_baseline: Option<PathBuf>,

    /// Show no warnings and no notes
    #[arg(long)]
    errors_only: bool,

    #[command(flatten)]
    tags: TagFlags,

    #[command(flatten)]
    flags: RunFlags,
}

impl Args {
    pub fn run(self) -> Result<u8> {
        // The findings have them, with their source lines.
        diagnostic::route_warnings(drop);
        let baseline = self.baseline.as_deref().map(Baseline::read).transpose()?;
        let mut config = self.flags.config()?;
        self.tags.add_to(&mut config);
        let launch = Launch::prepare(&self.flags, config).inspect_err(|_| {
            diagnostic::warnings().iter().for_each(print_warning);
        })?;
        let (tags, project) = (launch.options.tag_filter(), launch.project.for_inspection());
        let config = &project.variables.config;
        let mut plays = Vec::new();
        for name in &self.playbooks {
            let file = super::run::find(name, &project, true)?;
            let of_file = project.tolerate_file(playbook::load(&project, &file))?;
            misspellings::warn(&of_file, &project.variables)?;
            plays.extend(of_file);
        }
        let mut findings = check::check(&project, &plays, &tags);
        for warning in diagnostic::warnings() {
            let is_error =
                stops_a_run(&warning, config) || warning.reason == Some(Reason::ShapesCluster);
            findings.add(warning, is_error);
        }
        if let Some(file) = &self.write_baseline {
            let count = Baseline::write(&findings, file)?;
            super::note(&format!("{} lists {}", file.display(), counted(count, "finding")));
            return Ok(0);
        }
        if let Some(baseline) = baseline {
            baseline.excuse(&mut findings);
        }
        findings.shows_errors_only = self.errors_only;
        let code = if findings.has_errors() { Class::Syntax.exit_code() } else { 0 };
        if self.flags.output == Format::Json {
            return super::print(&findings.json()).map(|()| code);
        }
        super::print(
            &findings.text(Palette::for_stream(io::stdout().is_terminal(), Some(config))),
        )?;
        Ok(code)
    }
}
