//! Running kubeadm: one at a time, with a mark on the node until it has succeeded.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus};
use std::thread;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::{Value as Json, json};

use super::api::is_transient;
use super::observe::{Configuration, Host};
use super::program;
use super::version::{Version, or_unknown};
use crate::module::{Failure, Node, Report, Result};
use crate::protocol::Stream;

/// `kubeadm reset` empties this folder, and so removes the marks.
const MARKS: &str = "/var/lib/kubelet";
const LOCK: &str = "/run/muster-kubeadm.lock";
const ATTEMPTS: u64 = 6;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Verb {
    Init,
    Join,
    UpgradeApply,
    UpgradeNode,
}

impl Verb {
    const ALL: [Self; 4] = [Self::Init, Self::Join, Self::UpgradeApply, Self::UpgradeNode];

    pub fn words(self) -> &'static str {
        match self {
            Self::Init => "init",
            Self::Join => "join",
            Self::UpgradeApply => "upgrade apply",
            Self::UpgradeNode => "upgrade node",
        }
    }

    pub fn mark(self) -> PathBuf {
        Path::new(MARKS).join(format!("muster-unfinished-{}", self.words().replace(' ', "-")))
    }
}

/// What we started here and never saw succeed. kubeadm's last phases leave no other sign.
pub fn unfinished() -> Option<Verb> {
    Verb::ALL.into_iter().find(|verb| verb.mark().exists())
}

/// Documents as the text of a `--config` file. kubeadm's own kinds get the API version that
/// `version` prefers, unless they name one.
pub fn config_text(documents: &[Json], version: Version) -> String {
    let preferred = if version.minor >= 31 { "v1beta4" } else { "v1beta3" };
    let texts = documents.iter().cloned().map(|mut document| {
        if let Some(fields) = document.as_object_mut() {
            fields.entry("apiVersion").or_insert(format!("kubeadm.k8s.io/{preferred}").into());
        }
        format!("---\n{document}\n")
    });
    texts.collect()
}

/// An `InitConfiguration` for commands that need none. Without one, kubeadm would look for a
/// default route and a single runtime, and fail on a node that has no such thing.
pub fn placeholder_init(cluster: &Configuration) -> Json {
    let mut init = json!({
        "kind": "InitConfiguration",
        "localAPIEndpoint": {"advertiseAddress": "192.0.2.1"},
        "nodeRegistration": {"name": "unused", "criSocket": "unix:///unused.sock"},
    });
    if let Some(api_version) = cluster.text("/apiVersion") {
        init["apiVersion"] = api_version.into();
    }
    init
}

/// Gives kubeadm a configuration that has no name on disk.
pub fn with_config<'a>(command: &'a mut Command, text: &str) -> Result<&'a mut Command> {
    program::feed(command.arg("--config=/dev/stdin"), text)
}

pub fn refuse_blanket_waiver(checks: &[String]) -> Result<()> {
    let mut names = checks.iter().flat_map(|check| check.split(','));
    if names.any(|name| name.trim().eq_ignore_ascii_case("all")) {
        return Err(Failure::new(
            "kubeadm_ignore_preflight_errors must name each check, not `all`",
        ));
    }
    Ok(())
}

/// The installed kubeadm, which must be of the version that it is to bring about.
pub fn installed(host: &Host, version: Version) -> Result<&Path> {
    match host.programs.get("kubeadm") {
        Some(kubeadm) if kubeadm.version == Some(version) => Ok(&kubeadm.path),
        Some(kubeadm) => Err(Failure::new(format!(
            "{} is at {}, not {version}",
            kubeadm.path.display(),
            or_unknown(kubeadm.version)
        ))),
        None => Err(Failure::new("kubeadm is not installed")),
    }
}

/// Held from before a step looks at the node until its kubeadm has ended.
pub struct Turn(Option<File>);

impl Turn {
    /// Waits for any other kubeadm on this node, ours or the operator's.
    pub fn wait(node: &Node) -> Result<Self> {
        if node.job().check_mode {
            return Ok(Self(None));
        }
        let lock = File::create(LOCK).and_then(|file| file.lock().map(|()| file));
        let lock = lock.map_err(|error| Failure::because(format!("cannot lock {LOCK}"), error))?;
        program::wait_until("another kubeadm to end", 1800, || Ok(other_kubeadms()))?;
        Ok(Self(Some(lock)))
    }

    pub fn run(self, node: &Node, run: &Run, report: &mut Report) -> Result<()> {
        let name = format!("kubeadm {}", run.verb.words());
        let mark = run.verb.mark();
        let cannot_mark =
            |error| Failure::because(format!("cannot write {}", mark.display()), error);
        fs::create_dir_all(MARKS)
            .and_then(|()| File::create(&mark)?.sync_all())
            .map_err(cannot_mark)?;

        let mut attempt = 1;
        let output = loop {
            let (status, output) = run.once(node)?;
            if status.success() {
                break output;
            }
            if attempt == ATTEMPTS || !failed_to_reach_the_api(&output) {
                let failure =
                    Failure::new(format!("{name} failed ({status}):\n{}", cause(&output)));
                return Err(failure.with("stdout", output));
            }
            thread::sleep(Duration::from_secs(2 * attempt));
            attempt += 1;
        };
        for verb in Verb::ALL {
            match fs::remove_file(verb.mark()) {
                Err(error) if error.kind() != io::ErrorKind::NotFound => {
                    return Err(cannot_mark(error));
                }
                _ => {}
            }
        }
        report.set("stdout", output);
        drop(self.0);
        Ok(())
    }
}

pub struct Run {
    pub program: PathBuf,
    pub verb: Verb,
    pub arguments: Vec<String>,
    pub config: Option<String>,
    /// Struck from the output.
    pub secrets: Vec<String>,
}

impl Run {
    fn once(&self, node: &Node) -> Result<(ExitStatus, String)> {
        let mut command = program::command(node, &self.program);
        command.args(self.verb.words().split(' ')).args(&self.arguments).env_remove("KUBECONFIG");
        if let Some(config) = &self.config {
            with_config(&mut command, config)?;
        }
        self.follow(node, command).map_err(|error| Failure::because("cannot run kubeadm", error))
    }

    fn follow(&self, node: &Node, mut command: Command) -> io::Result<(ExitStatus, String)> {
        let (reader, writer) = io::pipe()?;
        let mut child = command.stdout(writer.try_clone()?).stderr(writer).spawn()?;
        drop(command);
        let mut output = String::new();
        for line in BufReader::new(reader).split(b'\n').map_while(io::Result::ok) {
            let line = String::from_utf8_lossy(&line).into_owned() + "\n";
            let line =
                self.secrets.iter().fold(line, |line, secret| line.replace(secret, "********"));
            node.channel().output(Stream::Stdout, line.as_bytes());
            output += &line;
        }
        Ok((child.wait()?, output))
    }
}

fn other_kubeadms() -> Vec<String> {
    let processes = fs::read_dir("/proc").into_iter().flatten().flatten();
    let found = processes.filter_map(|process| {
        let line = String::from_utf8(fs::read(process.path().join("cmdline")).ok()?).ok()?;
        // Its arguments may hold a token, so they are not shown.
        changes_the_node(&line).then(|| format!("process {}", process.file_name().display()))
    });
    found.collect()
}

fn changes_the_node(command_line: &str) -> bool {
    let mut words = command_line.split('\0');
    words.next().is_some_and(|program| Path::new(program).ends_with("kubeadm"))
        && words.any(|word| ["init", "join", "upgrade", "reset"].contains(&word))
}

/// From kubeadm's first error to its advice about stack traces.
fn cause(output: &str) -> String {
    let lines: Vec<_> =
        output.lines().filter(|line| !line.contains("To see the stack trace")).collect();
    let is_error =
        |line: &&str| line.starts_with("error") || line.contains("Some fatal errors occurred");
    let start = lines.iter().position(is_error).unwrap_or(lines.len().saturating_sub(5));
    lines[start..].join("\n")
}

/// Whether kubeadm stopped while reading the cluster's configuration, before any change.
fn failed_to_reach_the_api(output: &str) -> bool {
    const READING: [&str; 3] =
        ["unable to fetch the kubeadm-config", "[upgrade/config] FATAL", "[upgrade] FATAL"];
    let cause = cause(output);
    READING.iter().any(|sign| cause.contains(sign)) && is_transient(&cause)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_failure_before_any_change_is_retried() {
        let fetch = "error: unable to fetch the kubeadm-config ConfigMap: failed to get config map";
        for (output, retried) in [
            (format!("[upgrade] Reading\n{fetch}: connect: connection refused"), true),
            (format!("{fetch}: configmaps \"kubeadm-config\" is forbidden: User \"n\""), true),
            (format!("{fetch}: x509: certificate has expired"), false),
            ("error execution phase control-plane: context deadline exceeded".into(), false),
        ] {
            assert_eq!(failed_to_reach_the_api(&output), retried, "{output}");
        }
    }

    #[test]
    fn the_cause_starts_at_the_first_error() {
        let output = "[preflight] Running\n\t[WARNING X]: y\n[preflight] Some fatal errors occurred:\n\
                      \t[ERROR Port]: in use\nTo see the stack trace of this error execute with --v=5\n";
        assert_eq!(
            cause(output),
            "[preflight] Some fatal errors occurred:\n\t[ERROR Port]: in use"
        );
    }

    #[test]
    fn only_a_kubeadm_that_changes_things_is_waited_for() {
        assert!(changes_the_node("/usr/bin/kubeadm\0-v=2\0upgrade\0apply\0"));
        assert!(!changes_the_node("kubeadm\0config\0images\0list\0"));
        assert!(!changes_the_node("man\0kubeadm\0upgrade\0"));
    }

    #[test]
    fn documents_get_the_api_version_of_their_kubeadm() {
        let documents = [json!({"kind": "InitConfiguration"}), json!({"apiVersion": "x/v1"})];
        for (minor, api) in [(30, "v1beta3"), (31, "v1beta4")] {
            let expected = format!(
                "---\n{{\"kind\":\"InitConfiguration\",\"apiVersion\":\"kubeadm.k8s.io/{api}\"}}\n\
                 ---\n{{\"apiVersion\":\"x/v1\"}}\n"
            );
            assert_eq!(config_text(&documents, Version { minor, patch: 0 }), expected);
        }
    }

    #[test]
    fn all_is_no_name_of_a_check() {
        assert!(refuse_blanket_waiver(&["Swap".into(), "NumCPU".into()]).is_ok());
        assert!(refuse_blanket_waiver(&["Swap,All".into()]).is_err());
    }
}
