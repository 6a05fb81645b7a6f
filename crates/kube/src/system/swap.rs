use serde::Deserialize;

use crate::module::{Module, Node, Plan, Replacement, Report, Result};
use crate::sys::read_text_if_present;

const FSTAB: &str = "/etc/fstab";
const SWAP_TARGET: &str = "/etc/systemd/system/swap.target";

/// Turn swap off, now and at boot.
///
/// Its lines in `/etc/fstab` become comments. Where systemd finds swap by itself (a partition's
/// type, zram), `swap.target` is masked.
///
/// ```yaml
/// - kube_swap_off:
/// ```
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SwapOff {}

pub enum Step {
    Store(String),
    Mask,
    TurnOff,
}

impl Module for SwapOff {
    const ISOLATED: bool = true;
    type Step = Step;

    fn plan(&self, _node: &Node) -> Result<Plan<Step>> {
        let (mut steps, mut report) = (Vec::new(), Report::new());
        let fstab = read_text_if_present(FSTAB)?.unwrap_or_default();
        let edited = without_swap(&fstab);
        if edited != fstab {
            report.diff(FSTAB, fstab, edited.as_str());
            steps.push(Step::Store(edited));
        }
        if read_text_if_present("/proc/swaps")?.unwrap_or_default().lines().count() > 1 {
            if std::fs::symlink_metadata(SWAP_TARGET).is_err() {
                steps.push(Step::Mask);
            }
            steps.push(Step::TurnOff);
        }
        Ok(Plan::new(steps, report))
    }

    fn apply(&self, step: Step, node: &Node, _report: &mut Report) -> Result<()> {
        match step {
            Step::Store(content) => {
                let path = crate::sys::path::resolve(FSTAB.as_ref());
                Replacement::new(&path).backup(true).write(node, content).map(drop)
            }
            Step::Mask => node.program("systemctl")?.args(["mask", "swap.target"]).run().map(drop),
            Step::TurnOff => node.program("swapoff")?.arg("-a").run().map(drop),
        }
    }
}

fn without_swap(fstab: &str) -> String {
    let lines = fstab.split_inclusive('\n').map(|line| {
        let is_swap =
            !line.trim_start().starts_with('#') && line.split_whitespace().nth(2) == Some("swap");
        if is_swap { format!("# Turned off by muster: {line}") } else { line.to_owned() }
    });
    lines.collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_swap_lines_change_and_only_once() {
        let kept = "/dev/swap /swap ext4 defaults 0 0\r\n# /old none swap sw\n\n";
        let edited = without_swap(&format!("{kept}/swap.img\tnone\tswap\tsw"));
        assert_eq!(edited, format!("{kept}# Turned off by muster: /swap.img\tnone\tswap\tsw"));
        assert_eq!(without_swap(&edited), edited);
    }
}
