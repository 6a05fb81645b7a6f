use serde::Deserialize;

use super::{read_only, to_value};
use crate::diagnosis;
use crate::module::{Node, Report, Result};

/// Return as `lines` the latest errors of this node's kubelet, and of static pods that have ended.
///
/// ```yaml
/// - kube_diagnose:
///   register: diagnosis
/// ```
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Diagnose {}

read_only!(Diagnose);

impl Diagnose {
    fn look(&self, node: &Node) -> Result<Report> {
        Ok(Report::new().with("lines", to_value(&diagnosis::of_node(node))?))
    }
}
