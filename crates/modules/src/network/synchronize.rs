use serde::{Deserialize, Serialize};

use crate::sys::{path, shell_quote, split_words};
use crate::value::{Map, Value};
use crate::{Failure, Module, Node, NodePath, Plan, Program, Report, Result, Traits, yes};

/// Copy files with rsync, between the controller, or the host that the task is delegated to, and the node.
///
/// Both ends need `rsync`. It makes its own connection with the system's `ssh`, and with `become`
/// it needs sudo without a password.
///
/// ```yaml
/// - synchronize: { src: site/, dest: /srv/site, delete: true }
/// ```
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Synchronize {
    /// What to copy. A folder with a final `/` gives only its contents.
    src: NodePath,
    /// Where to copy it to.
    dest: NodePath,
    /// `push` copies to the node, `pull` from it.
    #[serde(default)]
    pub mode: Direction,
    /// Keep all that the next six parameters name, unless they say otherwise.
    #[serde(default = "yes")]
    archive: bool,
    /// Copy the folders within folders.
    recursive: Option<bool>,
    /// Copy links as links.
    links: Option<bool>,
    /// Keep permissions.
    perms: Option<bool>,
    /// Keep modification times.
    times: Option<bool>,
    /// Keep owners.
    owner: Option<bool>,
    /// Keep groups.
    group: Option<bool>,
    /// Copy folders without their contents.
    #[serde(default)]
    dirs: bool,
    /// Copy what links point to.
    #[serde(default)]
    copy_links: bool,
    /// Delete what the source does not have.
    #[serde(default)]
    delete: bool,
    /// Update files but create none.
    #[serde(default)]
    existing_only: bool,
    /// Compare by checksum, not by size and time.
    #[serde(default)]
    checksum: bool,
    /// Compress what is sent.
    #[serde(default = "yes")]
    compress: bool,
    /// Keep partly sent files.
    #[serde(default)]
    partial: bool,
    /// Put all the files in place at the end, and honour `.rsync-filter` files.
    #[serde(default = "yes")]
    delay_updates: bool,
    /// Folders whose unchanged files are hard-linked instead of copied.
    #[serde(default)]
    link_dest: Vec<NodePath>,
    /// More arguments for rsync.
    #[serde(default)]
    rsync_opts: Vec<String>,
    /// The command that starts rsync at the far end.
    rsync_path: Option<String>,
    /// Seconds of silence after which rsync gives up.
    #[serde(default)]
    rsync_timeout: u64,
    /// The SSH port; by default the host's.
    dest_port: Option<u16>,
    /// The SSH key; by default the host's.
    private_key: Option<NodePath>,
    /// Log in as the host's `ansible_user`.
    #[serde(default = "yes")]
    pub set_remote_user: bool,
    /// Pass the host's SSH arguments to `ssh`.
    #[serde(default)]
    use_ssh_args: bool,
    /// Let `ssh` share a connection.
    #[serde(default)]
    ssh_connection_multiplexing: bool,
    /// Check the host's SSH key. As under Ansible, it is not checked by default.
    #[serde(default)]
    verify_host: bool,
    #[serde(default, rename = "_login")]
    login: Login,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Direction {
    Pull,
    #[default]
    Push,
}

/// What the inventory says about reaching the far end.
#[derive(Default, Serialize, Deserialize)]
pub struct Login {
    pub port: Option<u16>,
    pub key: Option<String>,
    pub password: Option<String>,
    pub ssh_arguments: Option<String>,
    /// The rsync command at the far end, under `become`.
    pub far_rsync: Option<String>,
    pub near_rsync: Option<String>,
}

/// Starts each line that reports a change.
const MARK: &str = "<<CHANGED>>";

impl Module for Synchronize {
    const TRAITS: Traits = Traits { reaches_controller: true, needs_ssh: true, ..Traits::NONE };

    const ISOLATED: bool = true;

    type Step = ();

    /// Only rsync can say what differs, so check mode has it pretend.
    fn plan(&self, node: &Node) -> Result<Plan<()>> {
        if self.src.as_str().starts_with("rsync://") && self.dest.as_str().starts_with("rsync://") {
            return Err(Failure::new("either src or dest must be a localhost").with("rc", 1));
        }
        let mut report = Report::new();
        if self.rsync_opts.iter().any(String::is_empty) {
            report.warn("an empty item in rsync_opts makes rsync copy its working folder");
        }
        if node.job().check_mode {
            self.run(self.rsync(node)?.arg("--dry-run"), node, &mut report)?;
        }
        Ok(Plan::new(vec![()], report))
    }

    fn apply(&self, (): (), node: &Node, report: &mut Report) -> Result<()> {
        self.run(self.rsync(node)?, node, report)
    }
}

impl Synchronize {
    fn run(&self, rsync: Program<'_>, node: &Node, report: &mut Report) -> Result<()> {
        let rsync = rsync.arg(format!("--out-format={MARK}%i %n%L")).args([&self.src, &self.dest]);
        let line = rsync.command_line();
        let output = rsync.output()?;
        if !output.succeeded() {
            return Err(Failure::new(output.stderr).with("rc", output.rc).with("cmd", line));
        }
        let changed = match self.link_dest.is_empty() {
            true => output.stdout.contains(MARK),
            false => !output.stdout.contains(&format!("{MARK}.")),
        };
        let text = output.stdout.replace(MARK, "");
        report.set("changed", changed);
        report.set("rc", 0);
        report.set("cmd", line);
        report.set("stdout_lines", text.lines().filter(|line| !line.is_empty()).collect::<Value>());
        if node.job().diff {
            report.set("diff", Map::new().with("prepared", &text));
        }
        report.set("msg", text);
        Ok(())
    }

    fn rsync<'a>(&self, node: &'a Node) -> Result<Program<'a>> {
        let program = node.program(self.login.near_rsync.as_deref().unwrap_or("rsync"))?;
        let mut rsync = match self.login.password.as_ref().filter(|password| !password.is_empty()) {
            Some(password) => node
                .program("sshpass")?
                .arg("-d0")
                .arg(program.path())
                .input(format!("{password}\n")),
            // Names outside ASCII are listed as they are.
            None => program.env("LC_ALL", "C.UTF-8"),
        };
        let switches = [
            ("--delay-updates", self.delay_updates),
            ("-F", self.delay_updates),
            ("--compress", self.compress),
            ("--delete-after", self.delete),
            ("--existing", self.existing_only),
            ("--checksum", self.checksum),
            ("--copy-links", self.copy_links),
            ("--archive", self.archive),
            ("--dirs", self.dirs),
            ("--partial", self.partial),
            ("-Hvv", !self.link_dest.is_empty()),
        ];
        rsync = rsync.args(switches.iter().filter(|(_, is_on)| *is_on).map(|(switch, _)| switch));
        let kept = [
            ("recursive", self.recursive),
            ("links", self.links),
            ("perms", self.perms),
            ("times", self.times),
            ("owner", self.owner),
            ("group", self.group),
        ];
        let exceptions = kept.iter().filter(|(_, wanted)| *wanted == Some(!self.archive));
        rsync = rsync.args(
            exceptions
                .map(|(name, _)| format!("--{}{name}", if self.archive { "no-" } else { "" })),
        );
        if self.rsync_timeout > 0 {
            rsync = rsync.arg(format!("--timeout={}", self.rsync_timeout));
        }
        rsync = rsync.args(self.remote_shell(node)?.map(|shell| format!("--rsh={shell}")));
        rsync = rsync.args(
            self.rsync_path
                .as_ref()
                .or(self.login.far_rsync.as_ref())
                .map(|path| format!("--rsync-path={path}")),
        );
        // Ansible joins its arguments and splits them again, so one item may hold several.
        rsync = rsync
            .args(split_words(&self.rsync_opts.join(" "))?.iter().map(|word| node.expand(word)));
        Ok(rsync.args(
            self.link_dest
                .iter()
                .map(|folder| format!("--link-dest={}", path::resolve(folder).display())),
        ))
    }

    fn remote_shell(&self, node: &Node) -> Result<Option<String>> {
        let ends = [self.src.as_str(), self.dest.as_str()];
        let uses_ssh = ends.iter().any(|end| end.contains(':'))
            && !ends.iter().any(|end| end.starts_with("rsync://"));
        if !uses_ssh || self.rsync_opts.iter().any(|option| option.contains("--rsh")) {
            return Ok(None);
        }
        let key = self.private_key.as_ref().map(NodePath::as_str).or(self.login.key.as_deref());
        let mut words = vec![shell_quote(&node.program("ssh")?.path().to_string_lossy())];
        if !self.ssh_connection_multiplexing {
            words.push("-S none".into());
        }
        if let Some(key) = key {
            words.push(format!("-i {}", shell_quote(key)));
        }
        if let Some(port) = self.dest_port.or(self.login.port) {
            words.push(format!("-o Port={port}"));
        }
        if !self.verify_host {
            words.push("-o StrictHostKeyChecking=no -o UserKnownHostsFile=/dev/null".into());
        }
        if self.use_ssh_args {
            words.extend(self.login.ssh_arguments.clone());
        }
        Ok(Some(words.join(" ")))
    }
}
