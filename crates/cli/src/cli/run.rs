//! `muster run`.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::flags::{RunFlags, TagFlags};
use super::launch::{Launch, Recording};
use super::listing::Listing;
use super::resume::Resumption;
use crate::diagnostic::{self, Class, Diagnostic, Result};
use crate::event::Sink;
use crate::output::Layout;
use crate::playbook::{self, Project, embedded};

#[derive(clap::Args)]
#[command(after_help = "Example:\n  muster run upgrade.yml -i inventory -e kube_version=1.34.3")]
pub struct Args {
    /// A file; else a playbook in ./playbooks, in a collection, or embedded in muster
    #[arg(required = true, value_name = "PLAYBOOK")]
    playbooks: Vec<String>,

    #[command(flatten)]
    tags: TagFlags,

    /// List the tasks, and run nothing
    #[arg(long)]
    list_tasks: bool,

    /// List the tags, and run nothing
    #[arg(long)]
    list_tags: bool,

    /// Read the playbooks, and run nothing
    #[arg(long)]
    syntax_check: bool,

    /// Skip all tasks before the first of this name
    #[arg(long, value_name = "NAME")]
    start_at_task: Option<String>,

    /// Ask before each task
    #[arg(long)]
    step: bool,

    /// Run notified handlers even on hosts that failed
    #[arg(long)]
    force_handlers: bool,

    /// Also write the results to this file, as JUnit XML
    #[arg(long, value_name = "FILE")]
    junit: Option<PathBuf>,

    #[command(flatten)]
    flags: RunFlags,
}

impl Args {
    /// Without `may_search`, a playbook is a file or a collection's, as under Ansible.
    pub fn run(self, may_search: bool, resumption: Option<Resumption>) -> Result<u8> {
        super::report::with_junit(self.junit.clone().as_deref(), |also| {
            self.run_for(also, may_search, resumption)
        })
    }

    fn run_for(
        mut self,
        also: Vec<Arc<dyn Sink>>,
        may_search: bool,
        resumption: Option<Resumption>,
    ) -> Result<u8> {
        let mut config = self.flags.config()?;
        config.force_handlers |= self.force_handlers;
        self.tags.add_to(&mut config);
        self.flags.sources.earlier_pipes =
            resumption.as_ref().map(|it| it.invocation.piped_variables.clone());
        let mut launch = Launch::prepare(&self.flags, config)?;
        let listing =
            Listing { hosts: self.flags.list_hosts, tasks: self.list_tasks, tags: self.list_tags };
        let is_plain_run =
            !self.syntax_check && !listing.is_wanted() && launch.options.bundle.is_none();
        if is_plain_run && self.start_at_task.is_none() {
            launch.project.defer_repeats();
        }
        let mut playbooks = Vec::new();
        for name in &self.playbooks {
            let file = find(name, &launch.project, may_search)?;
            let is_read_again = is_plain_run && !playbooks.is_empty() && file.is_file();
            playbooks.push(match playbook::load(&launch.project, &file) {
                Err(error) if is_read_again && error.class != Class::Syntax => {
                    diagnostic::warn(
                        error.hint("the run stops there, unless an earlier playbook provides it"),
                    );
                    Vec::new()
                }
                plays => plays?,
            });
            launch.playbook_files.push(file);
        }
        if self.syntax_check || listing.is_wanted() {
            for (name, plays) in self.playbooks.iter().zip(&playbooks) {
                let shown = if self.syntax_check { &[] } else { &plays[..] };
                super::print(&listing.of(name, shown, &launch)?)?;
            }
            return Ok(0);
        }
        if let Some(bundle) = &launch.options.bundle {
            super::bundle::check(bundle, &launch.project.variables, &playbooks)?;
        }
        launch.options.start_at_task = self.start_at_task;
        launch.options.step = self.step;
        launch.playbook_names = self.playbooks;
        launch.recording = resumption.map_or(Recording::New, |it| Recording::Resumed(Box::new(it)));
        launch.run(playbooks, Layout::Playbook, also)
    }
}

pub fn find(name: &str, project: &Project, may_search: bool) -> Result<PathBuf> {
    let given = Path::new(name);
    if given.is_dir() {
        return Err(Diagnostic::new(format!("the playbook: {name} does not appear to be a file")));
    }
    let in_site = Path::new("playbooks").join(name);
    if given.exists() {
        return Ok(given.to_owned());
    }
    if may_search && in_site.is_file() {
        return Ok(in_site);
    }
    if let Some(path) = project.collection_playbook(name) {
        return Ok(path);
    }
    let embedded_names = if may_search { embedded::playbook_names().collect() } else { Vec::new() };
    if !embedded_names.contains(&name) {
        return Err(Diagnostic::new(format!("the playbook: {name} could not be found"))
            .suggest(name, embedded_names));
    }
    super::note(&format!("Using the embedded playbook {name}"));
    Ok(embedded::folder()?.join("playbooks").join(name))
}
