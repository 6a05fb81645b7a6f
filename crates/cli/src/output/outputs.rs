//! Everything that hears one run, as one sink.

use std::io;
use std::sync::Arc;

use super::callbacks::{CallbackPlugins, RunDescription};
use super::console::Console;
use super::json::JsonLines;
use super::recorder::Audience;
use crate::bridge::Bridge;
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
    callbacks: Option<Arc<CallbackPlugins>>,
    others: Vec<Arc<dyn Sink>>,
}

impl Outputs {
    pub fn open(
        format: Format,
        layout: Layout,
        config: &Config,
        others: impl IntoIterator<Item = Arc<dyn Sink>>,
        bridge: &Bridge,
        run: RunDescription,
    ) -> Arc<Self> {
        let json =
            (format == Format::Json).then(|| JsonLines::sink(io::stdout(), Audience::Program));
        let console = Console::open(format, layout, config);
        let callbacks = CallbackPlugins::start(bridge, config, (format, layout), &console, run);
        let as_sink = callbacks.clone().map(|it| it as Arc<dyn Sink>);
        let others = others.into_iter().chain(json).chain(as_sink).collect();
        Arc::new(Self { console, callbacks, others })
    }

    pub fn has_callbacks(&self) -> bool {
        self.callbacks.is_some()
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
        self.callbacks.iter().for_each(|callbacks| callbacks.finish());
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
