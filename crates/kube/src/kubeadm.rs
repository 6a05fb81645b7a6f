//! Running kubeadm: one at a time, with a mark on the node until it has succeeded.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus};
use std::thread;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::{Value as Json, json};

use super::observe::{Configuration, Host};
use super::releases::FIRST_MINOR_WITH_V1BETA4;
use super::site_edits::addons;
use super::version::{Version, or_unknown};
use super::{api, backup, diagnosis, lock, program};
use crate::module::{Failure, Node, Program, Report, Result};
use crate::protocol::Stream;
use crate::transaction;

/// `kubeadm reset` empties this folder, and so removes the marks.
const MARKS: &str = "/var/lib/kubelet";
const LOG: &str = "/var/lib/muster/kubeadm.log";
/// Present while a reset is under way. It holds the folder of the stacked etcd's data, if any.
pub const RESET_MARK: &str = "/var/lib/muster/unfinished-reset";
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

pub fn clear_marks() -> Result<()> {
    transaction::abandon_unfinished()?;
    backup::remove_if_present(addons::SAVED.as_ref())?;
    Verb::ALL.into_iter().try_for_each(|verb| backup::remove_if_present(&verb.mark()))
}

/// Documents as the text of a `--config` file. kubeadm's own kinds get the API version that
/// `version` prefers, unless they name one.
pub fn config_text(documents: &[Json], version: Version) -> String {
    let preferred = if version.minor >= FIRST_MINOR_WITH_V1BETA4 { "v1beta4" } else { "v1beta3" };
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
pub fn with_config<'a>(kubeadm: Program<'a>, text: &str) -> Result<Program<'a>> {
    program::feed(kubeadm.arg("--config=/dev/stdin"), text)
}

/// kubeadm copies any proxy of its own environment into the pods that it writes.
pub fn without_proxy(command: &mut Command) {
    let of_task: Vec<_> = command.get_envs().map(|(name, _)| name.to_owned()).collect();
    for name in std::env::vars_os().map(|(name, _)| name).chain(of_task) {
        if name.to_string_lossy().to_lowercase().ends_with("_proxy") {
            command.env_remove(name);
        }
    }
}

/// Runs a command of the installed kubeadm with these cluster settings, so that it asks neither the
/// API server nor the release site.
pub fn run_offline(
    node: &Node,
    host: &Host,
    arguments: &[&str],
    address: Option<&str>,
    settings: &Json,
) -> Result<()> {
    let (path, version) = require(host)?;
    let cluster = Configuration(settings.clone())
        .with("kind", Some("ClusterConfiguration"))
        .with("kubernetesVersion", Some(&version.to_string()));
    let mut init = placeholder_init(&cluster);
    init["nodeRegistration"]["name"] = host.node_name.as_str().into();
    if let Some(address) = address {
        init["localAPIEndpoint"]["advertiseAddress"] = address.into();
    }
    let kubeadm = program::command(node, path).args(arguments);
    let outcome = with_config(kubeadm, &config_text(&[init, cluster.0], version))?.stdout();
    outcome.map(drop).map_err(|failure| {
        Failure::because(format!("kubeadm {}", arguments.join(" ")), cause(&failure.message))
    })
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

pub fn skips_system_check(ignored: &[String]) -> bool {
    ignored.iter().any(|name| name.eq_ignore_ascii_case("SystemVerification"))
}

/// The installed kubeadm, of any version.
pub fn require(host: &Host) -> Result<(&Path, Version)> {
    host.kubeadm().ok_or_else(|| Failure::new("kubeadm is not installed"))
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
pub struct KubeadmLock(Option<File>);

impl KubeadmLock {
    /// Waits for any other kubeadm on this node, ours or the operator's.
    pub fn acquire(node: &Node) -> Result<Self> {
        if node.job().check_mode {
            return Ok(Self(None));
        }
        Ok(Self(Some(lock::exclusive()?)))
    }

    pub fn run(self, node: &Node, run: &Run, report: &mut Report) -> Result<()> {
        self.run_and(node, run, report, || Ok(()))
    }

    /// The node counts as unfinished until `finish` has succeeded too.
    pub fn run_and(
        self,
        node: &Node,
        run: &Run,
        report: &mut Report,
        finish: impl FnOnce() -> Result<()>,
    ) -> Result<()> {
        transaction::abandon_unfinished()?;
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
            if attempt == ATTEMPTS || !is_worth_retrying(run.verb, &output) {
                let kept = backup::write_private(node, LOG.as_ref(), output.as_bytes());
                let kept =
                    kept.map(|()| format!("; all its output is in {LOG}")).unwrap_or_default();
                let failure =
                    Failure::new(format!("{name} failed ({status}{kept}):\n{}", cause(&output)));
                return Err(diagnosis::explain(node, failure));
            }
            thread::sleep(Duration::from_secs(2 * attempt));
            attempt += 1;
        };
        finish()?;
        clear_marks()?;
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
    /// Whether the pods that it writes may get the proxy variables of the task and the node.
    pub passes_proxy: bool,
}

impl Run {
    fn once(&self, node: &Node) -> Result<(ExitStatus, String)> {
        let mut kubeadm = program::command(node, &self.program)
            .args(self.verb.words().split(' '))
            .args(&self.arguments);
        kubeadm.command_mut().env_remove("KUBECONFIG");
        if !self.passes_proxy {
            without_proxy(kubeadm.command_mut());
        }
        if let Some(config) = &self.config {
            kubeadm = with_config(kubeadm, config)?;
        }
        self.follow(node, kubeadm).map_err(|error| Failure::because("cannot run kubeadm", error))
    }

    /// Shows both streams as one, a line at a time, so that secrets can be struck from each.
    fn follow(&self, node: &Node, mut kubeadm: Program) -> io::Result<(ExitStatus, String)> {
        let (reader, writer) = io::pipe()?;
        let mut child = kubeadm.command_mut().stdout(writer.try_clone()?).stderr(writer).spawn()?;
        // It holds the pipe's writing end, which must be closed for the output to end.
        drop(kubeadm);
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

/// From kubeadm's first error on, each line once.
pub fn cause(output: &str) -> String {
    let lines: Vec<_> = output.lines().collect();
    let is_error =
        |line: &&str| line.starts_with("error") || line.contains("Some fatal errors occurred");
    let start = lines.iter().position(is_error).unwrap_or(lines.len().saturating_sub(5));
    let told = lines[start..]
        .iter()
        .filter(|line| is_error(line) || line.contains("[ERROR ") || !diagnosis::is_harmless(line));
    told.copied().collect::<indexmap::IndexSet<_>>().into_iter().collect::<Vec<_>>().join("\n")
}

/// Whether kubeadm met a transient error, at a point where it can start again.
fn is_worth_retrying(verb: Verb, output: &str) -> bool {
    const READING: [&str; 4] = [
        "unable to fetch the kubeadm-config",
        "[upgrade/config] FATAL",
        "[upgrade] FATAL",
        "Unable to fetch cluster version",
    ];
    /// An upgrade's checks change nothing, nor does looking for etcd, and what follows its static
    /// pods can be done twice.
    const REPEATABLE: [&str; 7] = [
        "could not retrieve the list of etcd endpoints",
        "Some fatal errors occurred",
        "phase preflight",
        "phase upload-config",
        "phase kubelet-config",
        "phase bootstrap-token",
        "phase addon",
    ];
    let cause = cause(output);
    let has_any = |signs: &[&str]| signs.iter().any(|sign| cause.contains(sign));
    let is_transient = api::Error::parse(&cause).is_transient();
    if !matches!(verb, Verb::UpgradeApply | Verb::UpgradeNode) {
        return has_any(&READING) && is_transient;
    }
    // Its test Job gets 15 s, which a busy node can miss. etcd renames a file while it is copied.
    let is_slow_job = cause.matches("[ERROR ").count() == 1 && has_any(&["[ERROR CreateJob]"]);
    let is_copy_race = has_any(&["failed to back up etcd data"]) && has_any(&["o such file"]);
    is_slow_job || is_copy_race || ((has_any(&READING) || has_any(&REPEATABLE)) && is_transient)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_transient_error_is_retried() {
        let fetch = "error: unable to fetch the kubeadm-config ConfigMap: failed to get config map";
        let job =
            "[preflight] Some fatal errors occurred:\n\t[ERROR CreateJob]: did not complete in 15s";
        for (output, on_upgrade, on_join) in [
            (format!("[upgrade] Reading\n{fetch}: connect: connection refused"), true, true),
            (
                format!("{fetch}: configmaps \"kubeadm-config\" is forbidden: User \"n\""),
                true,
                true,
            ),
            (format!("{fetch}: x509: certificate has expired"), false, false),
            ("error: Unable to fetch cluster version: Get: unexpected EOF".into(), true, true),
            ("error execution phase control-plane: context deadline exceeded".into(), false, false),
            (
                "error execution phase addon/kube-proxy: etcdserver: leader changed".into(),
                true,
                false,
            ),
            (
                "error execution phase addon/coredns: provided IP is already allocated".into(),
                false,
                false,
            ),
            (
                "error: could not retrieve the list of etcd endpoints: pods is forbidden: User"
                    .into(),
                true,
                false,
            ),
            (job.into(), true, false),
            (format!("{job}\n\t[ERROR SystemVerification]: old"), false, false),
            (
                "error: failed to back up etcd data: 0.tmp: no such file or directory".into(),
                true,
                false,
            ),
            ("error: failed to back up etcd data: no space left on device".into(), false, false),
        ] {
            assert_eq!(is_worth_retrying(Verb::UpgradeApply, &output), on_upgrade, "{output}");
            assert_eq!(is_worth_retrying(Verb::Join, &output), on_join, "{output}");
        }
    }

    #[test]
    fn the_cause_starts_at_the_first_error() {
        let output = "[preflight] Running\n\t[WARNING X]: y\n[preflight] Some fatal errors occurred:\n\
                      \t[ERROR Port]: in use\nTo see the stack trace of this error execute with --v=5\n\
                      W0101 utils.go:69] The recommended value for \"clusterDNS\" is: [10.96.0.10]\n\
                      \t[ERROR Port]: in use\n";
        assert_eq!(
            cause(output),
            "[preflight] Some fatal errors occurred:\n\t[ERROR Port]: in use"
        );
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
