//! Where a history comes from: a file of events, or the run itself.

use std::fs::File;
use std::io::{BufRead, BufReader};
use std::path::Path;

use parking_lot::Mutex;

use super::History;
use crate::diagnostic::{Diagnostic, Result};
use crate::event::{Event, Sink};
use crate::loader;
use crate::output::record::{Entry, Record, VERSION};
use crate::output::{Audience, Recorder};
use crate::value::Position;

const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();
const EXPECTED: &str = "the file must hold what `muster run --output json` writes, as UTF-8";

/// Whether the events are of a run in check mode. It reads only the first.
pub fn was_check(path: &Path) -> bool {
    let first = File::open(path).ok().and_then(|file| BufReader::new(file).lines().next()?.ok());
    let entry = first.and_then(|line| serde_json::from_str(&line).ok());
    matches!(entry, Some(Entry { record: Record::RunStarted(opening), .. }) if opening.check_mode)
}

/// A last line that was cut short is what a killed run leaves, and is passed over.
pub fn read(path: &Path) -> Result<History> {
    let unreadable = |error| loader::cannot("read", path, &error);
    let mut file = BufReader::new(File::open(path).map_err(unreadable)?);
    let (mut history, mut line) = (History::default(), Vec::new());
    for number in 1.. {
        line.clear();
        if file.read_until(b'\n', &mut line).map_err(unreadable)? == 0 {
            break;
        }
        let text = line.strip_prefix(BYTE_ORDER_MARK).unwrap_or(&line).trim_ascii();
        if text.is_empty() {
            continue;
        }
        let refuse = |message: String| {
            Diagnostic::new(format!("{}: {message}", Position::of_file(path).at(number, 0)))
        };
        let is_first = history.opening.is_none();
        if is_first && let Some(version) = version(text).filter(|it| *it != u64::from(VERSION)) {
            let message =
                format!("these are events of version {version}; this muster reads {VERSION}");
            return Err(refuse(message).hint("use the muster that made the run"));
        }
        match serde_json::from_slice::<Entry>(text) {
            Ok(entry) if is_first == matches!(entry.record, Record::RunStarted(_)) => {
                history.add(entry);
            }
            Ok(_) if is_first => return Err(refuse("no run starts here".into()).hint(EXPECTED)),
            Ok(_) => return Err(refuse("a second run starts here".into()).hint("give each a file")),
            Err(error) if error.is_eof() && !line.ends_with(b"\n") => break,
            Err(error) => {
                let cause = error.to_string().replace(" at line 1 ", " at ");
                return Err(refuse(format!("this is no event: {cause}")).hint(EXPECTED));
            }
        }
    }
    match history.opening {
        Some(_) => Ok(history),
        None => Err(Diagnostic::new(format!("{} holds no events", path.display())).hint(EXPECTED)),
    }
}

fn version(line: &[u8]) -> Option<u64> {
    serde_json::from_slice::<serde_json::Value>(line).ok()?.get("version")?.as_u64()
}

/// Keeps the history of the run that it hears.
pub struct Listener(Mutex<(Recorder, History)>);

impl Default for Listener {
    fn default() -> Self {
        Self(Mutex::new((Recorder::new(Audience::Archive), History::default())))
    }
}

impl Listener {
    pub fn take(&self) -> History {
        std::mem::take(&mut self.0.lock().1)
    }
}

impl Sink for Listener {
    fn event(&self, event: &Event) {
        let (recorder, history) = &mut *self.0.lock();
        recorder.entry(event).into_iter().for_each(|entry| history.add(entry));
    }
}
