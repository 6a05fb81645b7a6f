//! Putting a run together, and seeing it through signals to its exit code.

use std::sync::Arc;

use tracing_subscriber::EnvFilter;

use super::flags::RunFlags;
use super::resume::{Resumption, this_invocation};
use super::signals;
use crate::config::Config;
use crate::diagnostic::{self, Diagnostic, Result};
use crate::engine::{self, DEFAULT_FORKS, Ending, Run};
use crate::event::{Event, INTERRUPTED, Operator, Sink};
use crate::journal::{self, Journal, PipedVariables};
use crate::output::{Audience, JsonLines, Layout, Outputs};
use crate::playbook::{Play, Project};
use crate::reference::catalog;
use crate::vars::Variables;
use crate::vars::magic::Invocation;

/// Variables that refer to each other are rendered recursively, on any worker thread.
const WORKER_STACK_SIZE: usize = 64 << 20;

pub struct Launch<'a> {
    flags: &'a RunFlags,
    pub project: Project,
    pub options: engine::Options,
    /// As the operator gave them.
    pub playbook_names: Vec<String>,
    pub recording: Recording,
    piped_variables: PipedVariables,
}

pub enum Recording {
    /// For `muster exec`: a command typed to look into a failure must not become the latest run.
    None,
    New,
    Resumed(Box<Resumption>),
}

impl<'a> Launch<'a> {
    /// Reads the inventory and the variables; touches no host.
    pub fn prepare(flags: &'a RunFlags, config: Config) -> Result<Self> {
        let bundle = flags.bundle.open()?;
        start_tracing(config.verbosity);
        let sources = flags.sources.open(config)?;
        let (config, inventory) = (sources.config, sources.inventory);
        let hosts = inventory.host_names();
        if hosts.is_empty() && config.settings.flag("LOCALHOST_WARNING") {
            diagnostic::warn(Diagnostic::new(
                "provided hosts list is empty, only localhost is available. Note that the implicit localhost does not match 'all'",
            ));
        }
        if !hosts.is_empty()
            && sources.limit.is_some()
            && inventory.select("all,localhost")?.is_empty()
        {
            return Err(Diagnostic::new(
                "Specified inventory, host pattern and/or --limit leaves us with no hosts to target.",
            ));
        }
        let invocation = Invocation {
            check_mode: flags.check,
            diff: config.diff_always,
            verbosity: config.verbosity,
            forks: config.forks.unwrap_or(DEFAULT_FORKS),
            tags: if config.tags_run.is_empty() {
                vec!["all".into()]
            } else {
                config.tags_run.clone()
            },
            skip_tags: config.tags_skip.clone(),
            limit: sources.limit,
            inventory_sources: sources.inventory_sources,
            bundle_variables: bundle.iter().flat_map(|bundle| bundle.variables()).collect(),
        };
        let variables = Variables::new(
            config,
            sources.loader,
            sources.templar,
            inventory,
            sources.extra_vars,
            &invocation,
        )?;
        if flags.flush_cache {
            for host in &hosts {
                variables.clear_facts(host);
            }
        }
        Ok(Self {
            flags,
            project: Project::new(&catalog::TASKS, variables),
            playbook_names: Vec::new(),
            recording: Recording::None,
            piped_variables: sources.piped_variables,
            options: engine::Options { invocation, bundle, ..Default::default() },
        })
    }

    /// Runs the playbooks in turn, until one fails. `also` hear every event, beside the console.
    pub fn run(
        mut self,
        playbooks: Vec<Vec<Play>>,
        layout: Layout,
        mut also: Vec<Arc<dyn Sink>>,
    ) -> Result<u8> {
        let variables = self.project.variables.clone();
        let config = &variables.config;
        playbooks.iter().flatten().try_for_each(|play| read_host_variables(play, &variables))?;
        self.project.bridge().warn_if_unusable();
        (self.options.password, self.options.become_password) = self.flags.passwords(config)?;
        let runtime = tokio::runtime::Builder::new_multi_thread()
            .thread_stack_size(WORKER_STACK_SIZE)
            .enable_all()
            .build();
        let runtime = runtime
            .map_err(|error| Diagnostic::new(format!("cannot start worker threads: {error}")))?;

        let journal = self.open_journal();
        let events = journal.stored().and_then(|stored| stored.start_events().ok());
        also.extend(events.map(|file| JsonLines::sink(file, Audience::Archive)));
        let outputs = Outputs::open(self.flags.output, layout, config, also);
        let hosts = variables.inventory().host_names().len();
        outputs.begin(&Event::RunStarted {
            playbooks: &self.playbook_names,
            check_mode: self.flags.check,
            forks: self.options.invocation.forks,
            hosts,
        });
        let operator = Operator::new(outputs.clone());

        let run = Run::new(self.project, self.options, operator, journal);
        let work = {
            let (run, runtime) = (run.clone(), runtime.handle().clone());
            move |abandoned| {
                runtime.block_on(signals::until(abandoned, run_in_turn(&run, playbooks)))
            }
        };
        let status = signals::supervise(&run, work);
        outputs.end(&status);
        // A prompt may still be waiting for input that nobody will give.
        runtime.shutdown_background();
        if status == Ok(0) {
            return status;
        }
        let Some(stored) = run.journal.stored() else { return status };
        let code = status.unwrap_or_else(|error| {
            crate::output::print_error(&error);
            error.class.exit_code()
        });
        super::note(&format!("To go on from here: muster resume {}", stored.id));
        Ok(code)
    }

    fn open_journal(&mut self) -> Journal {
        let piped_variables = std::mem::take(&mut self.piped_variables);
        match std::mem::replace(&mut self.recording, Recording::None) {
            Recording::None => Journal::unrecorded(),
            Recording::New => {
                let invocation = journal::Invocation { piped_variables, ..this_invocation() };
                Journal::create(&self.playbook_names, invocation).unwrap_or_else(|error| {
                    let hint = "this run cannot be resumed; set XDG_STATE_HOME to a folder that \
                                you can write";
                    diagnostic::warn(error.hint(hint));
                    Journal::unrecorded()
                })
            }
            Recording::Resumed(resumption) => {
                let Resumption { reopened, invocation, options } = *resumption;
                self.options.resume = options;
                Journal::resume(reopened, journal::Invocation { piped_variables, ..invocation })
            }
        }
    }
}

/// A broken `host_vars` file should stop the run now, not when a late play first needs it.
fn read_host_variables(play: &Play, variables: &Variables) -> Result<()> {
    variables.enter_playbook_folder(&play.folder);
    let inventory = variables.inventory();
    inventory.select("all")?.iter().try_for_each(|host| inventory.host_layers(host).map(drop))
}

async fn run_in_turn(run: &Arc<Run>, playbooks: Vec<Vec<Play>>) -> Result<u8> {
    for plays in playbooks {
        match run.playbook(plays).await? {
            Ending::Succeeded => {}
            Ending::HostsFailed => return Ok(2),
            Ending::HostsUnreachable => return Ok(4),
            Ending::Interrupted => return Ok(INTERRUPTED),
        }
    }
    if let Some(name) = run.unmatched_start() {
        let message = format!("No matching task \"{name}\" found");
        diagnostic::warn(
            Diagnostic::new(message).hint("--start-at-task does not see into includes"),
        );
    }
    run.confirm_completion().await?;
    run.clean_up_nodes().await;
    Ok(0)
}

/// muster's own log goes to standard error: from `-vvv`, or as `MUSTER_LOG` says.
fn start_tracing(verbosity: u8) {
    let by_flags = match verbosity {
        0..=2 => "off",
        3 => "muster=debug",
        _ => "muster=trace",
    };
    let filter = EnvFilter::try_from_env("MUSTER_LOG").unwrap_or_else(|_| by_flags.into());
    // Its report of a failed write would go to the same closed pipe, and panic there.
    let log = tracing_subscriber::fmt().log_internal_errors(false);
    log.with_env_filter(filter).with_writer(std::io::stderr).init();
}
