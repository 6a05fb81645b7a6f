//! The flags that `run`, `exec` and `check` share.

use std::path::PathBuf;
use std::process::Command;
use std::time::Duration;

use super::sources::{SourceArgs, retyped};
use crate::config::{Config, paths};
use crate::diagnostic::{Diagnostic, Result};
use crate::loader;
use crate::output::Format;
use crate::transport::Secret;

#[derive(clap::Args)]
pub struct RunFlags {
    #[command(flatten)]
    pub sources: SourceArgs,

    /// Change nothing; say what would change
    #[arg(short = 'C', long)]
    pub check: bool,

    /// Show how files change
    #[arg(short = 'D', long)]
    diff: bool,

    /// How many hosts work at once [default: 500]
    #[arg(short, long, value_name = "COUNT", allow_negative_numbers = true)]
    forks: Option<i64>,

    /// List the hosts that match, and run nothing
    #[arg(long)]
    pub list_hosts: bool,

    /// Forget the cached facts of every host first
    #[arg(long)]
    pub flush_cache: bool,

    /// More folders of modules, separated by colons
    #[arg(short = 'M', long, value_name = "PATH")]
    module_path: Vec<String>,

    /// What goes to standard output
    #[arg(long, value_name = "FORMAT", default_value = "auto", env = "MUSTER_OUTPUT")]
    pub output: Format,

    /// Show results; repeat for task paths, then for muster's own log
    #[arg(short, long, action = clap::ArgAction::Count)]
    verbose: u8,

    #[command(flatten, next_help_heading = "Air gap")]
    pub bundle: super::bundle::BundleFlags,

    #[command(flatten, next_help_heading = "Connection")]
    connection: ConnectionFlags,

    #[command(flatten, next_help_heading = "Privilege escalation")]
    escalation: BecomeFlags,
}

#[derive(clap::Args)]
pub struct TagFlags {
    /// Only the tasks with one of these tags
    #[arg(short, long, value_delimiter = ',')]
    tags: Vec<String>,

    /// Not the tasks with one of these tags
    #[arg(long, value_delimiter = ',', value_name = "TAGS")]
    skip_tags: Vec<String>,
}

impl TagFlags {
    pub fn add_to(&self, config: &mut Config) {
        for (configured, given) in
            [(&mut config.tags_run, &self.tags), (&mut config.tags_skip, &self.skip_tags)]
        {
            configured.extend(given.iter().map(|tag| tag.trim().to_owned()));
        }
    }
}

#[derive(clap::Args)]
struct ConnectionFlags {
    /// ssh, openssh or local
    #[arg(short, long, value_name = "KIND")]
    connection: Option<String>,

    /// Log in as this user
    #[arg(short, long)]
    user: Option<String>,

    /// Log in with this key
    #[arg(long, alias = "key-file", value_name = "FILE")]
    private_key: Option<String>,

    /// Seconds to wait for a connection
    #[arg(short = 'T', long, value_name = "SECONDS")]
    timeout: Option<u64>,

    /// Options as for OpenSSH's ssh
    #[arg(long, value_name = "OPTIONS", allow_hyphen_values = true)]
    ssh_common_args: Option<String>,

    /// More options as for OpenSSH's ssh
    #[arg(long, value_name = "OPTIONS", allow_hyphen_values = true)]
    ssh_extra_args: Option<String>,

    /// Accepted and unused: files travel through the agent
    #[arg(long, alias = "scp-extra-args", hide = true, allow_hyphen_values = true)]
    sftp_extra_args: Option<String>,

    /// Ask for the login password
    #[arg(short = 'k', long)]
    ask_pass: bool,

    /// A file that holds the login password, or a script that prints it
    #[arg(long, alias = "conn-pass-file", value_name = "FILE", conflicts_with = "ask_pass")]
    connection_password_file: Option<String>,
}

#[derive(clap::Args)]
struct BecomeFlags {
    /// Run tasks as another user
    #[arg(short = 'b', long = "become")]
    escalate: bool,

    /// sudo, su or doas [default: sudo]
    #[arg(long, value_name = "METHOD")]
    become_method: Option<String>,

    /// The user to become [default: root]
    #[arg(long, value_name = "USER")]
    become_user: Option<String>,

    /// Ask for the password of sudo, su or doas
    #[arg(short = 'K', long)]
    ask_become_pass: bool,

    /// A file that holds that password, or a script that prints it
    #[arg(
        long,
        alias = "become-pass-file",
        value_name = "FILE",
        conflicts_with = "ask_become_pass"
    )]
    become_password_file: Option<String>,
}

impl RunFlags {
    /// For another command that is to log in to the hosts in the same way.
    pub fn retyped_login(&self) -> String {
        let flags = &self.connection;
        retyped("-c", &flags.connection)
            + &retyped("-u", &flags.user)
            + &retyped("--private-key", &flags.private_key)
            + &retyped("--ssh-common-args", &flags.ssh_common_args)
            + &retyped("--ssh-extra-args", &flags.ssh_extra_args)
            + &retyped("--connection-password-file", &flags.connection_password_file)
            + if flags.ask_pass { " -k" } else { "" }
    }

    /// The user's configuration, with the flags on top.
    pub fn config(&self) -> Result<Config> {
        let mut config = Config::load()?;
        let (connection, escalation) = (&self.connection, &self.escalation);
        config.forks = self.forks.map(|forks| usize::try_from(forks).unwrap_or(0)).or(config.forks);
        if config.forks == Some(0) {
            return Err(Diagnostic::options("the number of forks must be at least 1"));
        }
        config.diff_always |= self.diff;
        config.verbosity = config.verbosity.saturating_add(self.verbose);
        let folders = self.module_path.iter().flat_map(|list| list.split(':'));
        config.library.splice(0..0, folders.map(|folder| paths::resolve(folder, None)));

        config.remote_user = connection.user.clone().or(config.remote_user);
        config.private_key_file = resolved(&connection.private_key).or(config.private_key_file);
        config.timeout = connection.timeout.map_or(config.timeout, Duration::from_secs);
        config.ask_pass |= connection.ask_pass;
        config.r#become |= escalation.escalate;
        config.become_ask_pass |= escalation.ask_become_pass;
        for (setting, flag) in [
            (&mut config.transport, &connection.connection),
            (&mut config.ssh_common_args, &connection.ssh_common_args),
            (&mut config.ssh_extra_args, &connection.ssh_extra_args),
            (&mut config.become_method, &escalation.become_method),
            (&mut config.become_user, &escalation.become_user),
        ] {
            if let Some(given) = flag {
                setting.clone_from(given);
            }
        }
        Ok(config)
    }

    /// The passwords for logging in and for become.
    pub fn passwords(&self, config: &Config) -> Result<(Option<Secret>, Option<Secret>)> {
        let file = |flag, setting| resolved(flag).or_else(|| config.settings.path(setting));
        let login = if config.ask_pass {
            Some(ask("SSH password: ")?)
        } else {
            file(&self.connection.connection_password_file, "CONNECTION_PASSWORD_FILE")
                .map(read_password)
                .transpose()?
        };
        let escalation = match (config.become_ask_pass, config.ask_pass) {
            (true, true) => Some(ask("BECOME password[defaults to SSH password]: ")?)
                .filter(|typed| !typed.0.is_empty())
                .or(login.clone()),
            (true, false) => Some(ask("BECOME password: ")?),
            _ => file(&self.escalation.become_password_file, "BECOME_PASSWORD_FILE")
                .map(read_password)
                .transpose()?,
        };
        Ok((login, escalation))
    }
}

fn resolved(path: &Option<String>) -> Option<PathBuf> {
    path.as_deref()
        .map(|path| if path == "-" { "/dev/stdin".into() } else { paths::resolve(path, None) })
}

fn ask(prompt: &str) -> Result<Secret> {
    crate::cli::vault::passwords::ask(prompt).map(Secret)
}

fn read_password(path: PathBuf) -> Result<Secret> {
    let bytes = if paths::is_program(&path) {
        let output = Command::new(&path).stderr(std::process::Stdio::inherit()).output();
        let output = output.map_err(|error| loader::cannot("run", &path, &error))?;
        if !output.status.success() {
            return Err(Diagnostic::new(format!(
                "the password script {} failed: {}",
                path.display(),
                output.status
            )));
        }
        output.stdout
    } else {
        loader::read(&path)?
    };
    match loader::decode(&bytes, &path)?.trim_matches(['\r', '\n']) {
        "" => Err(Diagnostic::new(format!("{} gave an empty password", path.display()))),
        password => Ok(Secret(password.to_owned())),
    }
}
