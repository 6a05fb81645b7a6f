//! `muster exec`.

use std::fs;
use std::path::PathBuf;
use std::sync::Arc;

use super::flags::RunFlags;
use super::launch::Launch;
use super::sources::COMMAND_LINE;
use crate::config::paths;
use crate::diagnostic::{self, Diagnostic, Result};
use crate::event::{Event, Sink};
use crate::output::Layout;
use crate::playbook::{Play, takes_command};
use crate::value::{JsonStyle, Map, Position, Text, Value};
use crate::{loader, yaml};

#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  muster exec kube_node -i inventory -b -a 'systemctl is-active kubelet'"
)]
pub struct Args {
    /// The hosts, as a play's 'hosts' names them
    pattern: String,

    /// The module to run [default: command]
    #[arg(short, long, value_name = "MODULE")]
    module_name: Option<String>,

    /// Its arguments, as NAME=VALUE words or JSON
    #[arg(short, long, allow_hyphen_values = true)]
    args: Option<String>,

    /// Run it as an async job that may take this long
    #[arg(short = 'B', long, value_name = "SECONDS")]
    background: Option<u64>,

    /// With -B, 0 does not wait for the job
    #[arg(short = 'P', long, value_name = "SECONDS")]
    poll: Option<u64>,

    /// End the task after this long
    #[arg(long, value_name = "SECONDS")]
    task_timeout: Option<u64>,

    /// One line for each host
    #[arg(short, long)]
    one_line: bool,

    /// Also write each host's result, as JSON, into this folder
    #[arg(short, long, value_name = "FOLDER")]
    tree: Option<PathBuf>,

    /// Look for roles, group_vars and files as if a playbook were in this folder
    #[arg(long, value_name = "FOLDER")]
    playbook_dir: Option<String>,

    #[command(flatten)]
    flags: RunFlags,
}

impl Args {
    pub fn run(self) -> Result<u8> {
        let config = self.flags.config()?;
        let setting = |name| config.settings.text(name).unwrap_or_default().to_owned();
        let module = self.module_name.clone().unwrap_or_else(|| setting("DEFAULT_MODULE_NAME"));
        let arguments = self.args.clone().unwrap_or_else(|| setting("DEFAULT_MODULE_ARGS"));
        let folder = self.playbook_dir.as_deref().map(|folder| paths::resolve(folder, None));
        let folder =
            folder.or_else(|| config.settings.path("PLAYBOOK_DIR")).unwrap_or_else(|| ".".into());
        let mut launch = Launch::prepare(&self.flags, config)?;
        launch.options.is_ad_hoc = true;

        let hosts = launch.project.variables.inventory().select(&self.pattern)?;
        if hosts.is_empty() {
            diagnostic::warn(Diagnostic::new("No hosts matched, nothing to do"));
        }
        if self.flags.list_hosts {
            let names: String = hosts.iter().flat_map(|host| ["    ", host, "\n"]).collect();
            super::print(&format!("  hosts ({}):\n{names}", hosts.len()))?;
            return Ok(0);
        }
        if arguments.is_empty() && takes_command(&module) {
            let error = Diagnostic::options(format!("No argument passed to {module} module"));
            let is_playbook = self.pattern.ends_with(".yml") || self.pattern.ends_with(".yaml");
            return Err(error.hint(if is_playbook {
                "a playbook is run by 'muster run'"
            } else {
                "give the command with -a"
            }));
        }

        let play = Map::new()
            .with("name", "Ansible Ad-Hoc")
            .with("hosts", Text::trusted(self.pattern.as_str()))
            .with("gather_facts", false)
            .with("tasks", vec![self.task(&module, &arguments)]);
        let play = Play::from_map(&launch.project, &play, &folder)?;
        let layout = if self.one_line { Layout::AdHocOneLine } else { Layout::AdHoc };
        let tree = self.tree.map(|folder| Arc::new(Tree(folder)) as Arc<dyn Sink>);
        launch.run(vec![vec![play]], layout, Vec::from_iter(tree))
    }

    fn task(&self, module: &str, arguments: &str) -> Map {
        let position = Position::of_file(COMMAND_LINE);
        let is_json = serde_json::from_str::<Map>(arguments).is_ok();
        let arguments = match yaml::parse(arguments, &position.file) {
            Ok(node) if is_json => node.to_value(),
            _ => Value::authored(arguments, &position),
        };
        let keywords =
            [("async", self.background), ("poll", self.poll), ("timeout", self.task_timeout)];
        let mut task = Map::new().with(Text::trusted(module), arguments);
        task.extend(keywords.into_iter().filter(|(_, value)| value.is_some()));
        task
    }
}

/// `--tree`: a file for each host.
struct Tree(PathBuf);

impl Sink for Tree {
    fn event(&self, event: &Event) {
        let Event::HostFinished(report) = event else {
            return;
        };
        let path = self.0.join(report.host.replace('/', "_"));
        let json = Value::from(report.result.clone())
            .to_json(&JsonStyle { indent: None, ..JsonStyle::pretty() });
        if let Err(error) = fs::create_dir_all(&self.0).and_then(|()| fs::write(&path, json)) {
            diagnostic::warn(loader::cannot("write", &path, &error));
        }
    }
}
