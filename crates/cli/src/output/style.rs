//! Colour, and keeping other people's text from steering the terminal.

use std::time::Duration;

use crate::config::Config;
use crate::sys::printable;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Tone {
    Plain,
    Ok,
    Changed,
    Skipped,
    Failed,
    Warning,
    Faint,
    Heading,
}

#[derive(Clone, Copy, Default)]
pub struct Palette {
    pub coloured: bool,
}

impl Palette {
    pub fn for_stream(is_terminal: bool, config: Option<&Config>) -> Self {
        let is_set = |name| std::env::var_os(name).is_some_and(|value| !value.is_empty());
        let is_dumb = std::env::var_os("TERM").is_some_and(|terminal| terminal == "dumb");
        let refused = is_set("NO_COLOR") || is_dumb || config.is_some_and(|config| config.no_color);
        Self {
            coloured: config.is_some_and(|config| config.force_color) || (is_terminal && !refused),
        }
    }

    /// All text reaches the terminal through here, and so through [`printable`].
    pub fn paint(self, tone: Tone, text: &str) -> String {
        let code = match tone {
            Tone::Ok => "0;32",
            Tone::Changed => "0;33",
            Tone::Skipped => "0;36",
            Tone::Failed => "0;31",
            Tone::Warning => "1;35",
            Tone::Faint => "2",
            Tone::Heading => "1",
            Tone::Plain => "",
        };
        let text = printable(text);
        if !self.coloured || code.is_empty() {
            return text.into_owned();
        }
        text.split('\n')
            .map(|line| format!("\x1b[{code}m{line}\x1b[0m"))
            .collect::<Vec<_>>()
            .join("\n")
    }
}

/// As `{text:width$}`, which panics at a width beyond 65,535.
pub fn padded(text: &str, width: usize) -> String {
    format!("{text}{}", " ".repeat(width.saturating_sub(text.chars().count())))
}

/// Minutes and seconds, as `2:05`.
pub fn clock(duration: Duration) -> String {
    format!("{}:{:02}", duration.as_secs() / 60, duration.as_secs() % 60)
}

/// With its units, as `2 min 05 s`.
pub fn duration(seconds: f64) -> String {
    let whole = seconds.round() as u64;
    match seconds {
        ..0.9995 => format!("{:.0} ms", seconds * 1000.0),
        ..59.95 => format!("{seconds:.1} s"),
        ..3599.5 => format!("{} min {:02} s", whole / 60, whole % 60),
        _ => format!("{} h {:02} min", whole / 3600, whole / 60 % 60),
    }
}
