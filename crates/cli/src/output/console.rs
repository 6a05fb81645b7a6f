//! Writing the lines to standard output and the log, with live progress below them on a terminal.

use std::fs::{File, OpenOptions};
use std::io::{self, IsTerminal, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};
use parking_lot::Mutex;

use super::lines::{Lines, Options};
use super::phases::Phases;
use super::progress::Progress;
use super::style::Palette;
use super::{Format, Layout, diff, explain};
use crate::config::Config;
use crate::diagnostic::redaction;
use crate::event::{Event, Sink};
use crate::sys::printable;
use crate::value::zone;
use crate::{diagnostic, loader};

const REDRAW_EVERY: Duration = Duration::from_millis(80);
const BAR: &str = "\n{spinner} {bar:12} {pos}/{len} {msg}";
/// What `BAR` puts before the title, with up to four digits for each count.
const BAR_WIDTH: usize = 25;
/// From here on muster's own log shares the terminal, and would tear the live lines.
const TRACING_VERBOSITY: u8 = 3;

pub struct Console(Mutex<Screen>);

struct Screen {
    /// `None` when standard output carries something else.
    lines: Option<Lines>,
    /// On a terminal, this sees the events before `lines` does.
    phases: Option<Phases>,
    /// A callback plugin writes standard output.
    is_silent: bool,
    warnings: Palette,
    /// On a terminal, lines wait here for the next redraw.
    pending: String,
    live: Option<Live>,
    log: Option<Log>,
}

#[derive(Default)]
struct Live {
    progress: Progress,
    bar: Option<ProgressBar>,
    prompting: bool,
}

/// The file of `log_path`.
struct Log {
    file: File,
    lines: Lines,
}

impl Console {
    pub fn open(format: Format, layout: Layout, config: &Config) -> Arc<Self> {
        let is_terminal = io::stdout().is_terminal();
        let is_live = format != Format::Json
            && config.verbosity < TRACING_VERBOSITY
            && !ProgressDrawTarget::stdout().is_hidden();
        let plain = Options {
            layout,
            verbosity: config.verbosity,
            show_skipped: config.display_skipped_hosts,
            show_ok: config.display_ok_hosts,
            show_custom_stats: config.show_custom_stats,
            diff_context: config.settings.count("DIFF_CONTEXT") as usize,
            palette: Palette::default(),
            width: None,
            for_people: false,
            is_live: false,
            folds: false,
        };
        let for_people = format == Format::Text || format == Format::Auto && is_terminal;
        let is_brief =
            for_people && is_terminal && config.verbosity == 0 && layout == Layout::Playbook;
        let shown = Options {
            palette: Palette::for_stream(is_terminal, Some(config)),
            width: is_terminal.then(|| size().1),
            for_people,
            is_live,
            folds: is_brief,
            ..plain
        };
        let console = Arc::new(Self(Mutex::new(Screen {
            lines: (format != Format::Json).then(|| Lines::new(shown)),
            // A diff belongs under its task.
            phases: (is_brief && !config.diff_always).then(|| Phases::new(shown)),
            is_silent: false,
            warnings: Palette::for_stream(io::stderr().is_terminal(), Some(config)),
            pending: String::new(),
            live: is_live.then(Live::default),
            log: config.log_path.as_deref().and_then(|path| Log::open(path, plain)),
        })));
        if is_live {
            let console = Arc::downgrade(&console);
            std::thread::spawn(move || keep_redrawing(&console));
        }
        console
    }

    pub fn leave_lines_to_plugin(&self, is_left: bool) {
        let mut screen = self.0.lock();
        screen.is_silent = is_left;
        if is_left {
            screen.live = None;
        }
    }

    /// For what the terminal has shown already.
    pub fn log(&self, event: &Event) {
        self.0.lock().log.iter_mut().for_each(|log| log.write(event));
    }

    /// Prints what is waiting, and takes the live lines away for good.
    pub fn close(&self) {
        let mut screen = self.0.lock();
        screen.clear();
        screen.live = None;
    }
}

/// Rows and columns.
fn size() -> (usize, usize) {
    let (rows, columns) = ::console::Term::stdout().size();
    (rows.into(), columns.into())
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
        screen.log.iter_mut().for_each(|log| log.write(event));
        if let Some(lines) = screen.lines.as_mut().filter(|_| !screen.is_silent) {
            match &mut screen.phases {
                Some(phases) => phases.render(event, Instant::now(), lines, &mut screen.pending),
                None => lines.render(event, &mut screen.pending),
            }
        }
        match (event, &mut screen.live) {
            (Event::Warning(warning), _) => {
                screen.clear();
                explain::write_warning(warning, screen.warnings);
            }
            (Event::Prompting(prompting), Some(live)) => {
                live.prompting = *prompting;
                screen.clear();
            }
            (_, Some(live)) => live.progress.observe(event, Instant::now()),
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

    fn redraw(&mut self) {
        let Some(live) = self.live.as_ref().filter(|live| !live.prompting) else {
            return;
        };
        let now = Instant::now();
        let is_shown = live.progress.is_worth_showing(now);
        self.lines.iter_mut().for_each(|lines| lines.release_overdue(&mut self.pending));
        self.phases.iter_mut().for_each(|phases| phases.release_overdue(&mut self.pending));
        if !is_shown || !self.pending.is_empty() {
            self.clear();
        }
        if is_shown && let Some(live) = &mut self.live {
            live.draw(now);
        }
    }
}

impl Live {
    fn draw(&mut self, now: Instant) {
        let (rows, columns) = size();
        let (width, height) = (columns.saturating_sub(1), rows.saturating_sub(2));
        let text = self.progress.describe(now, width.saturating_sub(BAR_WIDTH), width, height);
        let Progress { hosts, done, .. } = self.progress;
        let bar = self.bar.get_or_insert_with(|| {
            let style =
                ProgressStyle::with_template(BAR).unwrap_or_else(|_| ProgressStyle::default_bar());
            let bar = ProgressBar::with_draw_target(Some(hosts), ProgressDrawTarget::stdout());
            bar.with_style(style).with_position(done)
        });
        bar.set_message(text);
        bar.update(|state| {
            state.set_len(hosts);
            state.set_pos(done);
        });
    }
}

impl Log {
    fn open(path: &Path, options: Options) -> Option<Self> {
        let file = OpenOptions::new().create(true).append(true).mode(0o600).open(path);
        let warn = |error| diagnostic::warn(loader::cannot("write the log", path, &error));
        Some(Self { file: file.map_err(warn).ok()?, lines: Lines::new(options) })
    }

    fn write(&mut self, event: &Event) {
        let mut text = String::new();
        match event {
            Event::Warning(warning) => text = format!("[WARNING]: {warning}"),
            Event::RunFinished { error: Some(error), .. } => {
                text = format!("ERROR! {}", error.redacted())
            }
            Event::ItemFinished { report, label } => {
                diff::without_vault_content(report, |report| {
                    self.lines.render(&Event::ItemFinished { report, label }, &mut text);
                })
            }
            Event::HostFinished(report) => diff::without_vault_content(report, |report| {
                self.lines.render(&Event::HostFinished(report), &mut text);
            }),
            _ => self.lines.render(event, &mut text),
        }
        if !text.is_empty() {
            let now = zone::now().strftime("%Y-%m-%d %H:%M:%S%.3f").to_string();
            let line = format!(
                "{now} p={} | {}\n",
                std::process::id(),
                printable(&redaction::masked(text.trim()))
            );
            drop(self.file.write_all(line.as_bytes()));
        }
    }
}
