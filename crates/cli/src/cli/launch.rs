//! Putting a run together, and seeing it through signals to its exit code.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use tracing_subscriber::EnvFilter;

use super::bundle::FailedDownloads;
use super::flags::RunFlags;
use super::resume::{Resumption, this_invocation};
use super::signals;
use crate::config::Config;
use crate::diagnostic::{self, Diagnostic, Reason, Result};
use crate::engine::{self, DEFAULT_FORKS, Ending, Run};
use crate::event::{Event, INTERRUPTED, Operator, Sink};
use crate::inventory::Mismatch;
use crate::journal::{self, Journal, PipedVariables};
use crate::kube::misspellings;
use crate::loader;
use crate::output::{self, Audience, CommandWords, JsonLines, Layout, Outputs, RunDescription};
use crate::playbook::{self, Play, Project};
use crate::reference::catalog;
use crate::value::{Map, Value};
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
    pub playbook_files: Vec<PathBuf>,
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
            playbook_files: Vec::new(),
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
        refuse_other_results(config)?;
        playbooks.iter().try_for_each(|plays| misspellings::warn(plays, &variables))?;
        misspellings::refuse_installation()?;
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
        let offline = Arc::new(FailedDownloads::default());
        if self.options.bundle.is_none() {
            also.push(offline.clone());
        }
        let sources = self.flags.sources.retyped();
        output::set_command_words(CommandWords {
            login: self.flags.retyped_login(),
            playbooks: self.playbook_names.clone(),
            sources: sources.clone(),
        });
        let described = RunDescription {
            playbooks: &self.playbook_files,
            extra_vars: variables.extra().to_map(),
            groups: &|| variables.inventory().groups(),
            command_line: self.command_line(),
        };
        let outputs = Outputs::open(
            self.flags.output,
            layout,
            config,
            also,
            self.project.bridge(),
            described,
        );
        self.options.reports_invocation = outputs.has_callbacks();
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
            let (run, runtime, files) =
                (run.clone(), runtime.handle().clone(), self.playbook_files);
            move |abandoned| {
                runtime.block_on(signals::until(abandoned, run_in_turn(&run, playbooks, &files)))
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
            output::print_error(&error);
            error.class.exit_code()
        });
        if let Some(advice) = offline.advice(&stored.id, &sources) {
            super::note(&advice);
        }
        super::note(&format!("To go on from here: muster resume {}", stored.id));
        Ok(code)
    }

    /// For callback plugins, under the names that Ansible gives its options.
    fn command_line(&self) -> Map {
        let invocation = &self.options.invocation;
        Map::new()
            .with("args", self.playbook_names.clone())
            .with("check", invocation.check_mode)
            .with("diff", invocation.diff)
            .with("forks", invocation.forks)
            .with("inventory", invocation.inventory_sources.clone())
            .with("skip_tags", invocation.skip_tags.clone())
            .with("subset", invocation.limit.clone())
            .with("tags", invocation.tags.clone())
            .with("verbosity", invocation.verbosity)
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
    let patterns = play.hosts.value.one_or_many().iter().filter_map(|it| match it {
        Value::Str(pattern) => Some(pattern.as_str()),
        _ => None,
    });
    let hosts = inventory.select_with(patterns, Mismatch::Ignore).unwrap_or_default();
    hosts.iter().try_for_each(|host| inventory.host_layers(host).map(drop))
}

/// A run that leaves out a setting could succeed with the wrong values.
fn refuse_other_results(config: &Config) -> Result<()> {
    let mut warnings = diagnostic::warnings().into_iter();
    let Some(obstacle) = warnings.find(|warning| stops_a_run(warning, config)) else {
        return Ok(());
    };
    let message = format!("the results could differ from Ansible's: {}", obstacle.message);
    let hint = "remove it; or, to run without it, set ignore_unsupported = true under [muster] in ansible.cfg";
    Err(Diagnostic { position: obstacle.position, ..Diagnostic::options(message).hint(hint) })
}

pub fn stops_a_run(warning: &Diagnostic, config: &Config) -> bool {
    warning.reason == Some(Reason::ChangesResults)
        && !config.settings.flag("MUSTER_IGNORE_UNSUPPORTED")
}

/// For `--limit @site.retry`.
fn write_retry_file(run: &Run, playbook: &Path) {
    let settings = &run.project().variables.config.settings;
    if !settings.flag("RETRY_FILES_ENABLED") {
        return;
    }
    let beside = playbook.with_extension("retry");
    let file = match (settings.path("RETRY_FILES_SAVE_PATH"), beside.file_name()) {
        (Some(folder), Some(name)) => folder.join(name),
        _ => beside,
    };
    let hosts: String = run.lost_hosts().into_iter().map(|host| host + "\n").collect();
    let folder = file.parent().unwrap_or(&file);
    match std::fs::create_dir_all(folder).and_then(|()| std::fs::write(&file, hosts)) {
        Ok(()) => super::note(&format!("to retry, use: --limit @{}", file.display())),
        Err(error) => diagnostic::warn(loader::cannot("write", &file, &error)),
    }
}

/// `files` are those of the playbooks, if they came from files.
async fn run_in_turn(run: &Arc<Run>, playbooks: Vec<Vec<Play>>, files: &[PathBuf]) -> Result<u8> {
    for (index, mut plays) in playbooks.into_iter().enumerate() {
        let file = files.get(index);
        // An earlier playbook may have written its roles or its variables.
        if let Some(file) = file.filter(|file| index > 0 && file.is_file()) {
            plays = playbook::load(run.project(), file)?;
            refuse_other_results(&run.project().variables.config)?;
        }
        let ending = run.playbook(plays).await?;
        if let (Ending::HostsFailed | Ending::HostsUnreachable, Some(file)) = (ending, file) {
            write_retry_file(run, file);
        }
        match ending {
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
