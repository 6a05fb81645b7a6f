//! Writing the lines to standard output and the log, with live progress below them on a terminal.

use std::fs::{File, OpenOptions};
use std::io::{self, IsTerminal, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::sync::{Arc, Weak};
use std::time::Duration;

use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};
use parking_lot::Mutex;

use super::lines::{Lines, Options};
use super::progress::Progress;
use super::style::{Palette, Tone};
use super::{Format, Layout};
use crate::config::Config;
use crate::diagnostic::{self, Diagnostic};
use crate::event::{Event, Sink};
use crate::loader;

const REDRAW_EVERY: Duration = Duration::from_millis(80);
const BAR: &str = "\n{spinner} {bar:12} {pos}/{len} {msg}";
/// What `BAR` puts before the title, with up to four digits for each count.
const BAR_WIDTH: usize = 25;

pub struct Console(Mutex<Screen>);

struct Screen {
    /// `None` when standard output carries something else.
    lines: Option<Lines>,
    warnings: Palette,
    /// On a terminal, lines wait here for the next redraw.
    pending: String,
    live: Option<Live>,
    log: Option<(File, Lines)>,
}

#[derive(Default)]
struct Live {
    progress: Progress,
    bar: Option<ProgressBar>,
    prompting: bool,
}

impl Console {
    pub fn open(format: Format, layout: Layout, config: &Config) -> Arc<Self> {
        let options = Options {
            layout,
            verbosity: config.verbosity,
            show_skipped: config.display_skipped_hosts,
            show_ok: config.display_ok_hosts,
            show_custom_stats: config.show_custom_stats,
            diff_context: config.settings.count("DIFF_CONTEXT") as usize,
        };
        let is_terminal = io::stdout().is_terminal();
        let can_redraw =
            is_terminal && format != Format::Json && !ProgressDrawTarget::stdout().is_hidden();
        let log = config.log_path.as_deref().and_then(|path| {
            let file = OpenOptions::new().create(true).append(true).mode(0o600).open(path);
            file.map_err(|error| diagnostic::warn(loader::cannot("write the log", path, &error)))
                .ok()
        });
        let console = Arc::new(Self(Mutex::new(Screen {
            lines: (format != Format::Json).then(|| {
                Lines::new(
                    options,
                    Palette::for_stream(is_terminal, Some(config)),
                    (format == Format::Text || format == Format::Auto && is_terminal).then(width),
                )
            }),
            warnings: Palette::for_stream(io::stderr().is_terminal(), Some(config)),
            pending: String::new(),
            live: can_redraw.then(Live::default),
            log: log.map(|file| (file, Lines::new(options, Palette::default(), None))),
        })));
        if can_redraw {
            let console = Arc::downgrade(&console);
            std::thread::spawn(move || keep_redrawing(&console));
        }
        console
    }

    pub fn log(&self, event: &Event) {
        self.0.lock().write_log(event);
    }

    /// Prints what is waiting, and takes the live lines away for good.
    pub fn close(&self) {
        let mut screen = self.0.lock();
        screen.clear();
        screen.live = None;
    }
}

fn width() -> usize {
    ::console::Term::stdout().size().1.into()
}

fn keep_redrawing(console: &Weak<Console>) {
    while let Some(console) = console.upgrade() {
        console.0.lock().redraw();
        std::thread::sleep(REDRAW_EVERY);
    }
}

impl Sink for Console {
    fn event(&self, event: &Event) {
        let screen = &mut *self.0.lock();
        screen.write_log(event);
        if let Some(lines) = &mut screen.lines {
            lines.render(event, &mut screen.pending);
        }
        match (event, &mut screen.live) {
            (Event::Warning(warning), _) => screen.warn(warning),
            (Event::Prompting(prompting), Some(live)) => {
                live.prompting = *prompting;
                screen.clear();
            }
            (_, Some(live)) => live.progress.observe(event),
            (_, None) => screen.flush(),
        }
    }
}

impl Screen {
    /// A reader that has gone away, as `head` does, must not stop work on the nodes half-way.
    fn flush(&mut self) {
        if !self.pending.is_empty() {
            drop(io::stdout().write_all(self.pending.as_bytes()));
            self.pending.clear();
        }
    }

    fn clear(&mut self) {
        if let Some(bar) = self.live.as_mut().and_then(|live| live.bar.take()) {
            bar.finish_and_clear();
        }
        self.flush();
    }

    fn warn(&mut self, warning: &Diagnostic) {
        self.clear();
        drop(writeln!(
            io::stderr(),
            "{}",
            self.warnings.paint(Tone::Warning, &format!("[WARNING]: {warning}"))
        ));
    }

    fn redraw(&mut self) {
        let Some(live) = self.live.as_ref().filter(|live| !live.prompting) else {
            return;
        };
        if live.progress.is_idle() || !self.pending.is_empty() {
            self.clear();
        }
        let Some(Live { progress, bar, .. }) =
            self.live.as_mut().filter(|live| !live.progress.is_idle())
        else {
            return;
        };
        let bar = bar.get_or_insert_with(|| {
            let style =
                ProgressStyle::with_template(BAR).unwrap_or_else(|_| ProgressStyle::default_bar());
            ProgressBar::with_draw_target(None, ProgressDrawTarget::stdout()).with_style(style)
        });
        let width = width().saturating_sub(1);
        bar.update(|state| {
            state.set_len(progress.hosts);
            state.set_pos(progress.done);
        });
        bar.set_message(progress.describe(width.saturating_sub(BAR_WIDTH), width));
    }

    fn write_log(&mut self, event: &Event) {
        let Some((file, lines)) = &mut self.log else {
            return;
        };
        let mut text = String::new();
        match event {
            Event::Warning(warning) => {
                text = Palette::default().paint(Tone::Plain, &format!("[WARNING]: {warning}"))
            }
            _ => lines.render(event, &mut text),
        }
        if !text.is_empty() {
            let now = jiff::ZonedDateTime::now().strftime("%Y-%m-%d %H:%M:%S%.3f").to_string();
            let line = format!("{now} p={} | {}\n", std::process::id(), text.trim());
            drop(file.write_all(line.as_bytes()));
        }
    }
}
