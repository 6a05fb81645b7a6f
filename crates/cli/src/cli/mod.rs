//! Flags to configuration, and wiring.

mod bundle;
mod check;
mod config;
mod diff_role;
mod doc;
mod exec;
mod explain;
mod flags;
mod init;
mod inventory;
mod launch;
mod listing;
mod manual;
mod print;
mod report;
mod resume;
mod run;
mod runs;
mod signals;
mod sources;
mod vault;

use std::ffi::OsString;
use std::path::Path;
use std::process::ExitCode;

use clap::Parser;

use self::print::{note, print};
use crate::config::Config;
use crate::diagnostic::{self, Result};
use crate::output;
use crate::playbook::embedded;
use crate::transport::{self, Image};

/// Through a link of one of these names, the binary acts as that command of Ansible's.
const LINKS: [(&str, &str); 4] = [
    ("ansible-playbook", "run"),
    ("ansible", "exec"),
    ("ansible-inventory", "inventory"),
    ("ansible-vault", "vault"),
];

/// Nested includes, blocks and variables all recurse. Untouched pages cost nothing.
const STACK_SIZE: usize = 256 << 20;
/// Ansible's exit code for a fault of its own.
const CRASHED: u8 = 250;

/// Runs Ansible playbooks, and installs and upgrades kubeadm clusters
#[derive(Parser)]
#[command(name = "muster", version, infer_long_args = true, args_override_self = true)]
#[command(
    after_help = "Examples:\n  muster run site.yml -i inventory\n  muster run upgrade.yml -i inventory -e kube_version=1.34.3"
)]
enum Command {
    /// Run playbooks, as ansible-playbook does
    Run(run::Args),
    /// Run one module on hosts, as ansible does
    Exec(exec::Args),
    Resume(resume::Args),
    Runs(runs::Args),
    Check(check::Args),
    Explain(explain::Args),
    Report(report::Args),
    Inventory(inventory::Args),
    Config(config::Args),
    Vault(vault::Args),
    Bundle(bundle::Args),
    Init(init::Args),
    DiffRole(diff_role::Args),
    Doc(doc::Args),
    Completions(manual::Completions),
    Man(manual::Man),
}

pub fn main(agents: &'static [Image], files: embedded::Files) -> ExitCode {
    let arguments: Vec<_> = std::env::args_os().collect();
    if arguments.get(1).is_some_and(|first| first == crate::protocol::AGENT_ARGUMENT) {
        return crate::agent::main(arguments[2..].to_vec());
    }
    crate::agent::pin_name_services();
    transport::provide_agents(agents);
    embedded::provide(files);
    diagnostic::print_warnings_with(output::print_warning);
    let worker =
        std::thread::Builder::new().stack_size(STACK_SIZE).spawn(|| dispatch(arguments, None));
    let status = match worker.map(std::thread::JoinHandle::join) {
        Ok(Ok(Ok(status))) => status,
        Ok(Ok(Err(error))) => {
            output::print_error(&error);
            error.class.exit_code()
        }
        _ => CRASHED,
    };
    ExitCode::from(status)
}

fn dispatch(mut arguments: Vec<OsString>, resumption: Option<resume::Resumption>) -> Result<u8> {
    let program =
        arguments.first().and_then(|path| Path::new(path).file_name()).unwrap_or_default();
    let link = LINKS.into_iter().find(|(name, _)| program == *name);
    if let Some((name, command)) = link {
        if arguments.iter().any(|argument| argument == "--version") {
            let dialect = Config::load().map(|config| config.dialect).unwrap_or_default();
            let [major, minor, revision] = dialect.release();
            print(&format!(
                "{name} [core {major}.{minor}.{revision}]\n  muster {}\n",
                env!("CARGO_PKG_VERSION")
            ))?;
            return Ok(0);
        }
        arguments.insert(1, command.into());
    }
    match Command::parse_from(arguments) {
        Command::Run(args) => args.run(link.is_none(), resumption),
        Command::Resume(args) => {
            let (arguments, resumption) = args.take_over()?;
            dispatch(arguments, Some(resumption))
        }
        Command::Runs(args) => args.run(),
        Command::Exec(args) => args.run(),
        Command::Check(args) => args.run(),
        Command::Explain(args) => args.run(),
        Command::Report(args) => args.run(),
        Command::Inventory(args) => args.run(),
        Command::Config(args) => args.run(),
        Command::Vault(args) => args.run(),
        Command::Bundle(args) => args.run(),
        Command::Init(args) => args.run(),
        Command::DiffRole(args) => args.run(),
        Command::Doc(args) => args.run(),
        Command::Completions(args) => args.run(),
        Command::Man(args) => args.run(),
    }
}
