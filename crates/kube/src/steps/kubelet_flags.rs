use serde::Deserialize;

use super::one_step;
use crate::backup;
use crate::module::{Module, Node, Plan, Replacement, Report, Result};
use crate::observe::launch::{self, FLAGS_FILE};
use crate::observe::{Host, Machine, text};
use crate::rules::kubelet;
use crate::version::Version;

/// Make kubeadm's flags for the kubelet fit for its next start, saving the file first.
///
/// Flags that kubeadm wrote, that do nothing, and that the new version lacks are taken out. If the
/// host has been renamed since it joined, `--hostname-override` keeps the node's name.
///
/// ```yaml
/// - kube_kubelet_flags:
///     version: 1.35.1
/// ```
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct KubeletFlags {
    /// The version of the kubelet that will start. Without it, no flag is taken out.
    version: Option<Version>,
}

impl Module for KubeletFlags {
    const ISOLATED: bool = true;
    type Step = String;

    fn plan(&self, node: &Node) -> Result<Plan<String>> {
        let mut host = Host::observe(node)?;
        host.machine = Machine::observe(node, &host, "")?;
        let present = launch::stored_flags(&text::read(FLAGS_FILE));
        let mut flags = present.clone();
        flags.retain(|word| {
            let flag = launch::flag_name(word).filter(|_| word.contains('='));
            !flag
                .zip(self.version)
                .is_some_and(|(flag, version)| kubelet::is_dropped(flag, FLAGS_FILE, version))
        });
        if kubelet::needs_name_pinned(&host) {
            flags.push(format!("--hostname-override={}", host.node_name));
        }
        if flags == present {
            return Ok(Plan::unchanged(Report::new()));
        }
        let flags = flags.join(" ");
        Ok(one_step(
            format!("KUBELET_KUBEADM_ARGS=\"{flags}\"\n"),
            format!("the flags are now: {flags}"),
        ))
    }

    fn apply(&self, content: String, node: &Node, _report: &mut Report) -> Result<()> {
        backup::write_private(
            node,
            &backup::place_for_replaced("kubeadm-flags.env"),
            text::read(FLAGS_FILE).as_bytes(),
        )?;
        Replacement::new(FLAGS_FILE).write(node, content).map(drop)
    }
}
