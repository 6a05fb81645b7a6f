//! Putting a run together, and seeing it through signals to its exit code.

use std::sync::Arc;

use tokio::signal::unix::{SignalKind, signal};
use tracing_subscriber::EnvFilter;

use super::flags::RunFlags;
use crate::config::Config;
use crate::diagnostic::{self, Diagnostic, Result};
use crate::engine::{self, DEFAULT_FORKS, Ending, Run};
use crate::event::{Event, Sink};
use crate::operator::Operator;
use crate::output::{Layout, Outputs};
use crate::playbook::{Play, Project};
use crate::vars::Variables;
use crate::vars::magic::Invocation;

/// Variables that refer to each other are rendered recursively, on any worker thread.
const WORKER_STACK_SIZE: usize = 64 << 20;
const INTERRUPTED: u8 = 99;

pub struct Launch<'a> {
    flags: &'a RunFlags,
    pub project: Project,
    pub options: engine::Options,
    /// As the operator gave them.
    pub playbook_names: Vec<String>,
}

impl<'a> Launch<'a> {
    /// Reads the inventory and the variables; touches no host.
    pub fn prepare(flags: &'a RunFlags, config: Config) -> Result<Self> {
        start_tracing(config.verbosity);
        let sources = flags.sources.open(config, flags.dialect)?;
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
            hosts.iter().for_each(|host| variables.clear_facts(host));
        }
        Ok(Self {
            flags,
            project: Project::new(variables),
            playbook_names: Vec::new(),
            options: engine::Options { invocation, ..Default::default() },
        })
    }

    /// Runs the playbooks in turn, until one fails. `also` hear every event, beside the console.
    pub fn run(
        mut self,
        playbooks: Vec<Vec<Play>>,
        layout: Layout,
        also: Vec<Arc<dyn Sink>>,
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

        let outputs = Outputs::open(self.flags.output, layout, config, also);
        let hosts = variables.inventory().host_names().len();
        outputs.begin(&Event::RunStarted {
            playbooks: &self.playbook_names,
            check_mode: self.flags.check,
            forks: self.options.invocation.forks,
            hosts,
        });
        let operator = Operator::new(vec![outputs.clone()]);

        let run = Run::new(self.project, self.options, operator);
        let status = runtime.block_on(async {
            let status = tokio::select! {
                biased;
                status = stopped_by_signals(&run) => status,
                status = run_in_turn(&run, playbooks) => status,
            };
            run.connections.close().await;
            status
        });
        outputs.end(&status);
        // A prompt may still be waiting for input that nobody will give.
        runtime.shutdown_background();
        status
    }
}

/// A broken `host_vars` file should stop the run now, not when a late play first needs it.
fn read_host_variables(play: &Play, variables: &Variables) -> Result<()> {
    variables.enter_playbook_folder(&play.folder)?;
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
    Ok(0)
}

/// The first Ctrl-C lets running tasks finish, and the second ends them. A request to terminate
/// leaves them running on their nodes, which is safer than killing a command half-way.
async fn stopped_by_signals(run: &Run) -> Result<u8> {
    let listen = |kind| {
        signal(kind).map_err(|error| Diagnostic::new(format!("cannot listen for signals: {error}")))
    };
    let (mut interrupt, mut terminate) =
        (listen(SignalKind::interrupt())?, listen(SignalKind::terminate())?);
    let say = |text| run.operator.tell(&Event::Note(text));
    let interrupted_twice = async {
        interrupt.recv().await;
        run.operator.interrupt();
        say(
            "\nInterrupted: starting nothing new, and waiting for running tasks. Press Ctrl-C again to end them.",
        );
        interrupt.recv().await;
        run.connections.cancel_jobs().await;
    };
    tokio::select! {
        () = interrupted_twice => say("\nEnded the running tasks."),
        _ = terminate.recv() => say("\nTerminated: commands that have started go on running on their hosts."),
    }
    run.recap();
    Ok(INTERRUPTED)
}

/// muster's own log goes to standard error: from `-vvv`, or as `MUSTER_LOG` says.
fn start_tracing(verbosity: u8) {
    let by_flags = match verbosity {
        0..=2 => "off",
        3 => "muster=debug",
        _ => "muster=trace",
    };
    let filter = EnvFilter::try_from_env("MUSTER_LOG").unwrap_or_else(|_| by_flags.into());
    tracing_subscriber::fmt().with_env_filter(filter).with_writer(std::io::stderr).init();
}
