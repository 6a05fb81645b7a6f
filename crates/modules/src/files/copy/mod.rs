mod local;
mod placement;
mod sent;
mod source;

use serde::Deserialize;

pub use self::placement::{Placement, Step};
pub use self::sent::{Sent, Shape};
pub use self::source::{Content, Item, Kind, store};
use crate::value::Value;
use crate::{Failure, FileEffect, Module, Node, NodePath, Plan, Report, Result, Traits, yes};

/// Put a file, a folder or some text on the node.
///
/// Content is sent only if its checksum differs. `mode: preserve` takes the source's permissions.
/// Returns `dest`, `checksum` and, with `backup`, `backup_file`. As under Ansible, a source that
/// holds exactly one file among folders reports a change only when a folder or a link needs one.
///
/// ```yaml
/// - copy: { src: audit-policy.yaml, dest: /etc/kubernetes/, mode: "0600" }
/// - copy: { content: "br_netfilter\n", dest: /etc/modules-load.d/kubernetes.conf }
/// ```
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Copy {
    /// The file or folder, looked for under `files/`. A folder with a final `/` gives only its contents.
    pub src: Option<NodePath>,
    /// The text to write, instead of `src`. A list or a mapping is written as JSON.
    pub content: Option<Value>,
    /// `src` is on the node.
    #[serde(default)]
    pub remote_src: bool,
    /// Copy what the links in a folder point to. By default true, unless `remote_src` is.
    pub local_follow: Option<bool>,
    /// Decrypt a source that is a vault.
    #[serde(default = "yes")]
    pub decrypt: bool,
    #[serde(rename = "*placement")]
    pub placement: Placement,
    #[serde(rename = "_sent")]
    sent: Option<Sent>,
}

impl Module for Copy {
    const TRAITS: Traits = Traits {
        exact_check_mode: true,
        file_effect: |args| FileEffect::of_sending(args, false),
        source_file: super::sent_source,
        ..Traits::NONE
    };

    type Step = Step;

    fn plan(&self, node: &Node) -> Result<Plan<Step>> {
        match (&self.sent, &self.src) {
            (Some(sent), _) => sent::plan(node, &self.placement, sent),
            (None, Some(src)) => {
                local::plan(node, &self.placement, src, self.local_follow == Some(true))
            }
            (None, None) => Err(Failure::new("src (or content) is required")),
        }
    }

    fn apply(&self, step: Step, node: &Node, report: &mut Report) -> Result<()> {
        self.placement.apply(step, node, report)
    }
}
