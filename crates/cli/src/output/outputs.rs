//! Everything that hears one run, as one sink.

use std::io;
use std::sync::Arc;

use super::console::Console;
use super::json::JsonLines;
use super::recorder::Audience;
use crate::config::Config;
use crate::diagnostic::{self, Result};
use crate::event::{Event, Sink};

/// What goes to standard output.
#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum Format {
    /// 'text' on a terminal, else 'ansible'
    Auto,
    /// For people: failures explained, and hosts that agree on one line
    Text,
    /// The lines that Ansible prints
    Ansible,
    /// One JSON event a line
    Json,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Layout {
    Playbook,
    /// For `muster exec`: no headings, and every result.
    AdHoc,
    AdHocOneLine,
}

pub struct Outputs {
    console: Arc<Console>,
    others: Vec<Arc<dyn Sink>>,
}

impl Outputs {
    pub fn open(
        format: Format,
        layout: Layout,
        config: &Config,
        others: impl IntoIterator<Item = Arc<dyn Sink>>,
    ) -> Arc<Self> {
        let json =
            (format == Format::Json).then(|| JsonLines::sink(io::stdout(), Audience::Program));
        let others = others.into_iter().chain(json).collect();
        Arc::new(Self { console: Console::open(format, layout, config), others })
    }

    /// Tells the first event. From here on warnings are events, with those raised so far.
    pub fn begin(self: &Arc<Self>, opening: &Event) {
        self.event(opening);
        for warning in diagnostic::warnings() {
            self.console.log(&Event::Warning(&warning));
            self.others.iter().for_each(|sink| sink.event(&Event::Warning(&warning)));
        }
        let outputs = self.clone();
        diagnostic::route_warnings(move |warning| outputs.event(&Event::Warning(&warning)));
    }

    /// Tells the last event, and gives the terminal back.
    pub fn end(&self, ending: &Result<u8>) {
        let exit_code = ending.as_ref().map_or_else(|error| error.class.exit_code(), |code| *code);
        self.event(&Event::RunFinished { exit_code, error: ending.as_ref().err() });
        self.console.close();
    }
}

impl Sink for Outputs {
    fn event(&self, event: &Event) {
        self.console.event(event);
        self.others.iter().for_each(|sink| sink.event(event));
    }
}
