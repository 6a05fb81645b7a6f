//! The agents that the binary carries, and the script that launches one of them.

use std::fmt::Write as _;
use std::io::{self, Read};
use std::sync::OnceLock;

use flate2::read::GzDecoder;
use tokio::sync::OnceCell;
use tokio::task::spawn_blocking;

use crate::protocol::launch::SCRIPT;
use crate::sys::Algorithm;

pub const OWN_PROGRAM: &str = "/proc/self/exe";

pub struct Image {
    pub architecture: &'static str,
    pub sha256: &'static str,
    pub blake2b: &'static str,
    pub gzipped: &'static [u8],
}

static IMAGES: OnceLock<&[Image]> = OnceLock::new();

/// Called once, at the start. They are handed in so that a new agent does not recompile this crate.
pub fn provide_agents(images: &'static [Image]) {
    IMAGES.get_or_init(|| images);
}

fn images() -> &'static [Image] {
    IMAGES.get().copied().unwrap_or_default()
}

impl Image {
    /// The agent for a node whose `uname -sm` prints this.
    pub fn for_machine(machine: &str) -> Option<&'static Self> {
        images().iter().find(|image| machine.strip_prefix("Linux ") == Some(image.architecture))
    }

    pub fn unpacked(&self) -> io::Result<Vec<u8>> {
        let mut agent = Vec::new();
        GzDecoder::new(self.gzipped).read_to_end(&mut agent).map(|_| agent)
    }
}

pub fn explain_missing(machine: &str) -> String {
    let known: Vec<_> = images().iter().map(|image| image.architecture).collect();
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
pub fn script(remote_tmp: Option<&str>, removes_agent: bool) -> String {
    let mut cases = String::new();
    for Image { architecture, sha256, blake2b, .. } in images() {
        let _ = writeln!(cases, "'Linux {architecture}') sha256={sha256} blake2b={blake2b};;");
    }
    complete_script(&format!("case $1 in\n{cases}*) false;;\nesac"), remote_tmp, removes_agent)
}

/// Launches a copy of this very program, for become on a local connection.
pub async fn script_for_own_program() -> io::Result<String> {
    static SHA256: OnceCell<String> = OnceCell::const_new();
    let hash = async || spawn_blocking(|| Algorithm::Sha256.of_file(OWN_PROGRAM)).await?;
    let sha256 = SHA256.get_or_try_init(hash).await?;
    Ok(complete_script(&format!("sha256={sha256} blake2b="), None, false))
}

/// The call comes last, so the shell has read the whole script before anything else is sent.
fn complete_script(choice: &str, remote_tmp: Option<&str>, removes_agent: bool) -> String {
    let code = SCRIPT.lines().map(str::trim).filter(|line| !line.starts_with('#'));
    let code = code.collect::<Vec<_>>().join("\n");
    let remote_tmp = expandable(remote_tmp.unwrap_or_default());
    let settings = format!("remote_tmp={remote_tmp} removes_agent={removes_agent}");
    format!("{code}\nchoose_agent() {{\n{choice}\n}}\n{settings}\nlaunch\n")
}

/// A path as one shell word in which, as in Ansible, `~` and variables are the node's.
fn expandable(path: &str) -> String {
    let escaped = path.replace('\\', "\\\\").replace('"', "\\\"").replace('`', "\\`");
    match escaped.replace("$(", "\\$(") {
        path if path == "~" || path.starts_with("~/") => format!("\"$HOME{}\"", &path[1..]),
        path => format!("\"{path}\""),
    }
}
