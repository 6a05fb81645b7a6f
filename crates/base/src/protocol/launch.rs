//! What is said before the first frame: a shell script one way, and lines of text the other.

/// The script's functions. Whoever sends it appends the settings and the call.
pub const SCRIPT: &str = include_str!("launch.sh");

const PREFIX: &str = "muster-launch-1 ";
/// How much of a shell's chatter is kept, from its end.
const TRANSCRIPT_BYTES: usize = 4096;

/// A line from the script or the agent. Anything else is noise, such as a login shell's.
#[derive(Debug, PartialEq)]
pub enum Signal {
    /// Asks for the agent, as [`upload_header`] and then its bytes. `machine` is `uname -sm`.
    Need {
        gzip: bool,
        machine: String,
    },
    /// No agent was offered for this machine.
    Foreign {
        machine: String,
    },
    Failed(String),
    /// The agent runs, and waits for a frame.
    Ready(AgentIdentity),
}

/// Which agent answers, and where. A part that the node cannot tell is empty.
#[derive(Debug, PartialEq)]
pub struct AgentIdentity {
    pub boot_id: String,
    /// Its process, as no other in this boot is known.
    pub agent: String,
    /// From `/etc/machine-id`.
    pub machine_id: String,
}

impl Signal {
    pub fn line(&self) -> String {
        let words = match self {
            Self::Need { gzip, machine } => format!("need {} {machine}", packing(*gzip)),
            Self::Foreign { machine } => format!("foreign {machine}"),
            Self::Failed(cause) => format!("failed {cause}"),
            Self::Ready(it) => format!("ready {} {} {}", it.boot_id, it.agent, it.machine_id),
        };
        format!("\n{PREFIX}{}\n", words.replace('\n', " "))
    }

    fn parse(line: &str) -> Option<Self> {
        let (word, rest) = line.strip_prefix(PREFIX)?.split_once(' ')?;
        match word {
            "need" => rest
                .split_once(' ')
                .map(|(how, machine)| Self::Need { gzip: how == "gzip", machine: machine.into() }),
            "foreign" => Some(Self::Foreign { machine: rest.into() }),
            "failed" => Some(Self::Failed(rest.into())),
            "ready" => {
                let mut words = rest.splitn(3, ' ').map(String::from);
                let (boot_id, agent, machine_id) = (words.next()?, words.next()?, words.next()?);
                Some(Self::Ready(AgentIdentity { boot_id, agent, machine_id }))
            }
            _ => None,
        }
    }
}

fn packing(gzip: bool) -> &'static str {
    if gzip { "gzip" } else { "plain" }
}

pub fn upload_header(gzip: bool, size: u64) -> String {
    format!("{} {size}\n", packing(gzip))
}

/// Picks signals out of a program's output, and keeps the end of the rest for error messages.
#[derive(Default)]
pub struct Transcript {
    line: Vec<u8>,
    noise: Vec<u8>,
}

impl Transcript {
    /// Takes standard output. Each signal waits for an answer, so at most one is in `bytes`.
    pub fn feed(&mut self, bytes: &[u8]) -> Option<Signal> {
        let mut signal = None;
        for piece in bytes.split_inclusive(|byte| *byte == b'\n') {
            keep_end(&mut self.line, piece);
            if let Some(line) = self.line.strip_suffix(b"\n") {
                match Signal::parse(&String::from_utf8_lossy(line)) {
                    Some(found) => signal = Some(found),
                    None => keep_end(&mut self.noise, &self.line),
                }
                self.line.clear();
            }
        }
        signal
    }

    /// Takes standard error.
    pub fn keep_as_noise(&mut self, bytes: &[u8]) {
        keep_end(&mut self.noise, bytes);
    }

    /// All that was not a signal, on one line and without control characters.
    pub fn noise(&self) -> String {
        let text = String::from_utf8_lossy(&[&self.noise[..], &self.line].concat()).into_owned();
        let words = text.split(|it: char| it.is_whitespace() || it.is_control());
        words.filter(|word| !word.is_empty()).collect::<Vec<_>>().join(" ")
    }
}

fn keep_end(kept: &mut Vec<u8>, bytes: &[u8]) {
    kept.extend(bytes);
    kept.drain(..kept.len().saturating_sub(TRANSCRIPT_BYTES));
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_signal_is_found_in_noise_however_it_is_split() {
        let need = || Signal::Need { gzip: true, machine: "Linux x86_64".into() };
        let output = format!("{}\x1b[1mWelcome{}", "x\n".repeat(5000), need().line());
        for size in [1, 7, output.len()] {
            let mut transcript = Transcript::default();
            let heard = output.as_bytes().chunks(size).filter_map(|piece| transcript.feed(piece));
            assert_eq!(heard.collect::<Vec<_>>(), [need()]);
            assert!(transcript.noise().ends_with("x [1mWelcome"));
            assert!(transcript.noise().len() <= TRANSCRIPT_BYTES);
        }
    }
}
