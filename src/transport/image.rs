//! The agents that `build.rs` embedded, and the script that launches one of them.

use std::fmt::Write as _;
use std::io::{self, Read};

use flate2::read::GzDecoder;
use tokio::sync::OnceCell;
use tokio::task::spawn_blocking;

use crate::protocol::launch::SCRIPT;
use crate::sys::Algorithm;

pub const OWN_PROGRAM: &str = "/proc/self/exe";

pub struct Image {
    architecture: &'static str,
    sha256: &'static str,
    blake2b: &'static str,
    pub gzipped: &'static [u8],
}

const IMAGES: &[Image] = include!(concat!(env!("OUT_DIR"), "/agents.rs"));

impl Image {
    /// The agent for a node whose `uname -sm` prints this.
    pub fn for_machine(machine: &str) -> Option<&'static Self> {
        IMAGES.iter().find(|image| machine.strip_prefix("Linux ") == Some(image.architecture))
    }

    pub fn unpacked(&self) -> io::Result<Vec<u8>> {
        let mut agent = Vec::new();
        GzDecoder::new(self.gzipped).read_to_end(&mut agent).map(|_| agent)
    }
}

pub fn explain_missing(machine: &str) -> String {
    let known: Vec<_> = IMAGES.iter().map(|image| image.architecture).collect();
    let known = if known.is_empty() { "none".to_owned() } else { known.join(", ") };
    let next = match machine.strip_prefix("Linux ") {
        Some(architecture @ ("x86_64" | "aarch64")) => format!(
            "Use the muster that `scripts/release` builds, which has both, or build with \
             MUSTER_AGENT_{} naming an agent for it; docs/installing.md has the commands",
            architecture.to_uppercase()
        ),
        Some(_) => "To add one, see \"Other architectures\" in docs/installing.md".into(),
        None => "The agent runs on Linux only; `raw` needs none".into(),
    };
    format!("this muster has no agent for the node, which is {machine} (it has: {known}). {next}")
}

/// Launches the embedded agent that suits the node.
pub fn script(remote_tmp: Option<&str>) -> String {
    let mut cases = String::new();
    for Image { architecture, sha256, blake2b, .. } in IMAGES {
        let _ = writeln!(cases, "'Linux {architecture}') sha256={sha256} blake2b={blake2b};;");
    }
    complete_script(&format!("case $1 in\n{cases}*) false;;\nesac"), remote_tmp)
}

/// Launches a copy of this very program, for become on a local connection.
pub async fn script_for_own_program() -> io::Result<String> {
    static SHA256: OnceCell<String> = OnceCell::const_new();
    let hash = async || spawn_blocking(|| Algorithm::Sha256.of_file(OWN_PROGRAM)).await?;
    let sha256 = SHA256.get_or_try_init(hash).await?;
    Ok(complete_script(&format!("sha256={sha256} blake2b="), None))
}

/// The call comes last, so the shell has read the whole script before anything else is sent.
fn complete_script(choice: &str, remote_tmp: Option<&str>) -> String {
    let code = SCRIPT.lines().map(str::trim).filter(|line| !line.starts_with('#'));
    let code = code.collect::<Vec<_>>().join("\n");
    let remote_tmp = expandable(remote_tmp.unwrap_or_default());
    format!("{code}\nchoose_agent() {{\n{choice}\n}}\nremote_tmp={remote_tmp}\nlaunch\n")
}

/// A path as one shell word in which, as in Ansible, `~` and variables are the node's.
fn expandable(path: &str) -> String {
    let escaped = path.replace('\\', "\\\\").replace('"', "\\\"").replace('`', "\\`");
    match escaped.replace("$(", "\\$(") {
        path if path == "~" || path.starts_with("~/") => format!("\"$HOME{}\"", &path[1..]),
        path => format!("\"{path}\""),
    }
}

#[cfg(all(test, target_arch = "x86_64"))]
mod tests {
    use super::*;

    /// The kernel chooses a random address only for a position-independent program.
    #[test]
    fn the_agent_is_position_independent() {
        let agent = Image::for_machine("Linux x86_64").unwrap().unpacked().unwrap();
        assert_eq!(agent[16..18], libc::ET_DYN.to_le_bytes());
    }
}
