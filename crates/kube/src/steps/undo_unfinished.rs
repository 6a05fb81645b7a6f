use serde::Deserialize;

use super::one_step;
use crate::lock;
use crate::module::{Module, Node, Plan, Report, Result};
use crate::transaction::Transaction;

/// Put back the files of a change to this node that was cut off, as by a power failure.
///
/// It first waits for a change that is still going on.
///
/// ```yaml
/// - kube_undo_unfinished:
/// ```
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct UndoUnfinished {}

impl Module for UndoUnfinished {
    const ISOLATED: bool = true;
    type Step = ();

    fn plan(&self, _node: &Node) -> Result<Plan<()>> {
        Ok(match Transaction::unfinished()? {
            Some(change) => {
                one_step((), format!("undo the unfinished change to {}", change.subject))
            }
            None => Plan::unchanged(Report::new()),
        })
    }

    fn apply(&self, (): (), node: &Node, _report: &mut Report) -> Result<()> {
        let _lock = lock::exclusive()?;
        Transaction::unfinished()?.map_or(Ok(()), |change| change.undo(node))
    }
}
