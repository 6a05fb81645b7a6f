//! The sink that writes records as lines of JSON.

use std::io::{self, BufWriter, Write};
use std::sync::Arc;

use parking_lot::Mutex;

use super::record::{Entry, Record};
use super::recorder::{Audience, Recorder};
use crate::diagnostic::{self, Diagnostic};
use crate::event::{Event, Sink};
use crate::sys::printable;
use crate::value::bytes;

pub struct JsonLines<W: Write> {
    audience: Audience,
    state: Mutex<State<W>>,
}

struct State<W: Write> {
    recorder: Recorder,
    /// `None` once a write has failed: a stream with a gap would mislead.
    out: Option<BufWriter<W>>,
}

impl<W: Write + Send + 'static> JsonLines<W> {
    /// It buffers `out` itself.
    pub fn sink(out: W, audience: Audience) -> Arc<dyn Sink> {
        let out = Some(BufWriter::with_capacity(64 << 10, out));
        let state = Mutex::new(State { recorder: Recorder::new(audience), out });
        Arc::new(Self { audience, state })
    }

    fn write(&self, entry: &Entry, out: &mut BufWriter<W>) -> io::Result<()> {
        // serde_json leaves DEL and the C1 controls raw; spelt out, they are JSON's own escapes.
        writeln!(out, "{}", printable(&bytes::replaced(&serde_json::to_string(entry)?)))?;
        let is_frequent = matches!(entry.record, Record::HostFinished(_) | Record::ItemFinished(_));
        if is_frequent && self.audience == Audience::Archive { Ok(()) } else { out.flush() }
    }
}

impl<W: Write + Send + 'static> Sink for JsonLines<W> {
    fn event(&self, event: &Event) {
        let mut state = self.state.lock();
        let State { recorder, out: Some(out) } = &mut *state else { return };
        let Some(Err(error)) = recorder.entry(event).map(|entry| self.write(&entry, out)) else {
            return;
        };
        state.out = None;
        // The warning is an event too.
        drop(state);
        if error.kind() != io::ErrorKind::BrokenPipe {
            let message = format!("cannot write the run's events: {error}; the run goes on");
            diagnostic::warn(Diagnostic::new(message));
        }
    }
}
