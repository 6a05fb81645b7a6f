//! `muster inventory`: shows hosts, groups and variables, as `ansible-inventory` does.

use std::path::PathBuf;

use super::print::write_output;
use super::sources::SourceArgs;
use crate::config::{Config, paths};
use crate::diagnostic::{Diagnostic, Result};
use crate::inventory::Listing;
use crate::value::{JsonStyle, Map};
use crate::yaml;

/// Show an inventory's hosts, groups and variables
#[derive(clap::Parser)]
#[command(after_help = "Example:\n  muster inventory -i inventory --graph")]
#[command(group = clap::ArgGroup::new("action").required(true))]
pub struct Args {
    /// The group at the top of --graph
    #[arg(default_value = "all")]
    group: String,

    /// Show everything, as an inventory script would
    #[arg(long, group = "action")]
    list: bool,

    /// Show one host's variables
    #[arg(long, group = "action")]
    host: Option<String>,

    /// Draw the groups and their hosts
    #[arg(long, group = "action")]
    graph: bool,

    /// Print YAML instead of JSON
    #[arg(short, long)]
    yaml: bool,

    /// Add variables to --graph
    #[arg(long)]
    vars: bool,

    /// Leave each variable with its group, instead of resolving it for every host
    #[arg(long)]
    export: bool,

    /// Write to this file
    #[arg(long, value_name = "FILE")]
    output: Option<PathBuf>,

    /// Also read the group_vars and host_vars of this folder
    #[arg(long, value_name = "FOLDER")]
    playbook_dir: Option<String>,

    #[arg(short, long, action = clap::ArgAction::Count, hide = true)]
    verbose: u8,

    #[command(flatten)]
    sources: SourceArgs,
}

impl Args {
    pub fn run(mut self) -> Result<u8> {
        if !self.list {
            self.sources.limit = None;
        }
        let mut sources = self.sources.open(Config::load()?)?;
        let settings = &sources.config.settings;
        if let Some(folder) = self.playbook_dir.as_deref().or(settings.text("PLAYBOOK_DIR")) {
            sources.inventory.set_playbook_folder(&paths::resolve(folder, None));
        }
        let listing =
            Listing::new(&sources.inventory, self.export || settings.flag("INVENTORY_EXPORT"))?;
        let text = if let Some(pattern) = &self.host {
            let [host] = &sources.inventory.select(pattern)?[..] else {
                return Err(Diagnostic::options(
                    "You must pass a single valid host to --host parameter",
                ));
            };
            self.serialise(listing.host(host)?)?
        } else if self.graph {
            listing.drawing(&self.group, self.vars)?.join("\n") + "\n"
        } else {
            self.serialise(if self.yaml { listing.tree()? } else { listing.flat()? })?
        };
        write_output(self.output.as_deref(), text.as_bytes())?;
        Ok(0)
    }

    fn serialise(&self, map: Map) -> Result<String> {
        if self.yaml {
            let style = yaml::YamlStyle { tag_unsafe: true, ..Default::default() };
            return yaml::emit(&map.into(), &style);
        }
        Ok(yaml::with_json_wrappers(&map.into()).to_json(&JsonStyle::pretty()) + "\n")
    }
}
