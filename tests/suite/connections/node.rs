//! A throw-away host with a real sshd, and the users root, alice and bob.

use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};

use crate::site::{Ran, Site};

pub struct Node {
    pub site: Site,
    namespaces: Child,
}

/// A play for all hosts, without facts. `tasks` is YAML that starts at the left margin.
pub fn play(tasks: &str) -> String {
    let tasks: String = tasks.lines().map(|line| format!("  {line}\n")).collect();
    format!("- hosts: all\n  gather_facts: false\n  tasks:\n{tasks}")
}

/// Tasks that pass if a command prints this.
pub fn prints(command: &str, expected: &str) -> String {
    format!(
        "- {{ shell: {command:?}, register: ran, failed_when: {:?} }}\n",
        format!("ran.stdout != {expected:?}")
    )
}

impl Node {
    pub fn start() -> Self {
        let site = Site::with(&[]);
        let mut namespaces = Command::new("unshare")
            .args(["--mount", "--net", "--pid", "--fork", "--mount-proc", "--kill-child"])
            .args(["sh", "-c", include_str!("node.sh"), "node.sh"])
            .arg(site.path(""))
            .env_clear()
            .env("PATH", PATH)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        let said = BufReader::new(namespaces.stdout.take().unwrap()).lines().next();
        let node = Self { site, namespaces };
        assert_eq!(said.map(Result::unwrap).as_deref(), Some("ready"));
        node.hosts("ansible_user=alice ansible_ssh_private_key_file=id");
        node
    }

    fn enter(&self, kinds: &[(&str, &str)]) -> Command {
        let id = self.namespaces.id();
        let mut command = Command::new("nsenter");
        command.args(kinds.iter().map(|(flag, file)| format!("--{flag}=/proc/{id}/ns/{file}")));
        command.env_clear().env("PATH", PATH).stdin(Stdio::null());
        command
    }

    /// A script to run on the node as root, in the test's folder.
    pub fn script(&self, script: &str) -> Command {
        let mut command =
            self.enter(&[("mount", "mnt"), ("net", "net"), ("pid", "pid_for_children")]);
        command.args(["sh", "-ec", &format!("cd /mnt\n{script}")]).env("HOME", "/root");
        command
    }

    #[track_caller]
    pub fn sh(&self, script: &str) -> String {
        Ran::of(&mut self.script(script)).succeeded().trim().to_owned()
    }

    /// Waits until a script succeeds on the node.
    #[track_caller]
    pub fn wait_for(&self, condition: &str) {
        self.sh(&format!(
            "for _ in $(seq 1200); do {{ {condition}; }} && exit; sleep 0.1; done; ps -ef; exit 1"
        ));
    }

    /// Makes the inventory one host, with these variables.
    pub fn hosts(&self, variables: &str) {
        self.site.write(
            "hosts",
            format!("node ansible_host=127.0.0.1 ansible_ssh_timeout=60 {variables}\n"),
        );
    }

    /// `muster run` on the node's network, which leads nowhere else.
    pub fn command(&self, tasks: &str) -> Command {
        self.site.write("play.yml", play(tasks));
        self.muster(&["run", "play.yml", "-i", "hosts"])
    }

    pub fn muster(&self, arguments: &[&str]) -> Command {
        let mut command = self.enter(&[("net", "net")]);
        command.arg(env!("CARGO_BIN_EXE_muster")).args(arguments);
        command.current_dir(self.site.path("")).env("HOME", self.site.path("home"));
        command
    }

    pub fn run(&self, tasks: &str) -> Ran {
        Ran::of(&mut self.command(tasks))
    }

    /// Runs one task that needs no agent, as the inventory's host with these variables.
    pub fn log_in(&self, variables: &str) -> Ran {
        self.hosts(variables);
        self.run("- raw: 'true'")
    }

    /// How many logins sshd has accepted.
    pub fn logins(&self) -> usize {
        self.sh("cat /run/sshd.log").matches("Accepted ").count()
    }

    /// Checks that no process or file of muster's is left, but for cached agents.
    #[track_caller]
    pub fn assert_clean(&self) {
        self.wait_for("! ps -eo args | grep -q '[_]_agent'");
        let files = "find /home /root /tmp /var/tmp /dev/shm -path '*muster*' ! -path '*/.local/state/*' -type f ! -name 'agent-*[0-9a-f]'";
        assert_eq!(self.sh(files), "");
    }
}

const PATH: &str = "/run/bin:/usr/sbin:/usr/bin:/sbin:/bin";

impl Drop for Node {
    fn drop(&mut self) {
        drop(self.namespaces.stdin.take());
        self.namespaces.wait().unwrap();
    }
}
