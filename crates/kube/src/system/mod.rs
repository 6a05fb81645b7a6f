//! What Kubernetes needs of the system. Unlike Ansible's `modprobe`, `sysctl` and `mount`, these
//! modules go by what the kernel can do, and mind only what matters to Kubernetes.

pub mod firewall;
pub mod kernel_modules;
pub mod platform;
pub mod swap;
pub mod sysctl;

use crate::module::{Attributes, Node, Replacement, Report, Result};
use crate::sys::{create_parents, read_text_if_present};

/// Whether a file of ours must be written, which `--diff` then shows.
fn differs(path: &str, content: &str, report: &mut Report) -> Result<bool> {
    let present = read_text_if_present(path)?;
    let differs = present.as_deref() != Some(content);
    if differs {
        report.diff(path, present.unwrap_or_default(), content);
    }
    Ok(differs)
}

fn store(node: &Node, path: &str, content: &str) -> Result<()> {
    create_parents(path.as_ref())?;
    Replacement::new(path).attributes(&Attributes::with_mode(0o644)).write(node, content).map(drop)
}
