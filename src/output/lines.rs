//! Events as the lines that Ansible prints.

use super::style::{Palette, Tone};
use super::{Layout, diff, explain};
use crate::event::{Counts, Detail, Event, Report, Stats, Status, TaskInfo};
use crate::value::{JsonStyle, Map, Text, Value};

#[derive(Clone, Copy)]
pub struct Options {
    pub layout: Layout,
    pub verbosity: u8,
    pub show_skipped: bool,
    pub show_ok: bool,
    pub show_custom_stats: bool,
    pub diff_context: usize,
}

pub struct Lines {
    options: Options,
    palette: Palette,
    /// The terminal's width. On one, failures are explained rather than dumped.
    terminal: Option<usize>,
    /// The task whose heading was printed last.
    heading: String,
}

impl Lines {
    pub fn new(options: Options, palette: Palette, terminal: Option<usize>) -> Self {
        Self { options, palette, terminal, heading: String::new() }
    }

    pub fn render(&mut self, event: &Event, out: &mut String) {
        if self.options.layout != Layout::Playbook {
            return self.ad_hoc(event, out);
        }
        match event {
            Event::RunStarted { forks, hosts, .. }
                if self.terminal.is_some() || self.options.verbosity > 0 =>
            {
                self.line(
                    out,
                    Tone::Faint,
                    &format!("Hosts in the inventory: {hosts}. Forks: {forks}."),
                );
            }
            Event::PlayStarted { name } => {
                self.banner(
                    out,
                    &if name.is_empty() {
                        "PLAY".into()
                    } else {
                        format!("PLAY [{}]", name.trim())
                    },
                );
            }
            Event::NoHostsMatched => self.line(out, Tone::Skipped, "skipping: no hosts matched"),
            Event::NoHostsLeft => self.banner(out, "NO MORE HOSTS LEFT"),
            Event::TaskStarted { task, .. }
                if self.options.show_skipped && self.options.show_ok =>
            {
                self.heading(out, task)
            }
            Event::Retrying { report, retries_left, .. } => {
                self.heading(out, report.task);
                let (host, title) = (host_label(report), &report.task.title);
                let mut text =
                    format!("FAILED - RETRYING: [{host}]: {title} ({retries_left} retries left).");
                text.extend(
                    (self.options.verbosity > 2)
                        .then(|| format!("Result was: {}", self.dump(report))),
                );
                self.line(out, Tone::Faint, &text);
            }
            Event::ItemFinished { report, label } => self.outcome(out, report, Some(label)),
            Event::HostFinished(report) => self.outcome(out, report, None),
            Event::Included { task, what, hosts, label } => {
                self.heading(out, task);
                let hosts: Vec<_> = hosts.iter().map(Text::as_str).collect();
                let item = label.map(|label| format!(" => (item={label})")).unwrap_or_default();
                self.line(
                    out,
                    Tone::Skipped,
                    &format!("included: {what} for {}{item}", hosts.join(", ")),
                );
            }
            Event::Note(text) => self.line(out, Tone::Plain, text),
            Event::Aside(text) if self.options.verbosity >= 2 => self.line(out, Tone::Faint, text),
            Event::Recap(stats) => self.recap(out, stats),
            _ => {}
        }
    }

    fn line(&self, out: &mut String, tone: Tone, text: &str) {
        out.push_str(&self.palette.paint(tone, text));
        out.push('\n');
    }

    fn banner(&self, out: &mut String, title: &str) {
        let width = self.terminal.map_or(79, |columns| columns.saturating_sub(1));
        let stars = width.saturating_sub(::console::measure_text_width(title)).max(3);
        self.line(out, Tone::Plain, &format!("\n{title} {}", "*".repeat(stars)));
    }

    fn heading(&mut self, out: &mut String, task: &TaskInfo) {
        if self.heading != task.id {
            self.heading.clone_from(&task.id);
            let kind = if task.is_handler { "RUNNING HANDLER" } else { "TASK" };
            self.banner(out, &format!("{kind} [{}]", task.title));
            if self.options.verbosity >= 2 {
                self.task_path(out, task);
            }
        }
    }

    fn task_path(&self, out: &mut String, task: &TaskInfo) {
        self.line(
            out,
            Tone::Faint,
            &format!("task path: {}", task.position.at(task.position.line, 0)),
        );
    }

    fn outcome(&mut self, out: &mut String, report: &Report, label: Option<&str>) {
        let (word, tone) = match report.status {
            Status::Failed { ignored } | Status::Unreachable { ignored } => {
                return self.failure(out, report, label, ignored);
            }
            Status::Skipped if self.options.show_skipped => ("skipping", Tone::Skipped),
            _ if report.detail == Detail::Redundant => return,
            Status::Ok if self.options.show_ok => ("ok", Tone::Ok),
            Status::Changed => ("changed", Tone::Changed),
            Status::Ok | Status::Skipped => return,
        };
        self.heading(out, report.task);
        self.diff(out, report);
        let mut text = format!("{word}: [{}]", host_label(report));
        if let Some(label) = label {
            text += &format!(
                " => (item={label}){}",
                if report.status == Status::Skipped { " " } else { "" }
            );
        }
        if report.detail == Detail::Always
            || (self.options.verbosity > 0 && report.detail != Detail::Bulky)
        {
            text += &format!(" => {}", self.dump(report));
        }
        self.line(out, tone, &text);
    }

    fn diff(&self, out: &mut String, report: &Report) {
        if let Some(diffs) = report.diff.filter(|_| report.status == Status::Changed) {
            out.push_str(&diff::render(diffs, self.options.diff_context, self.palette));
        }
    }

    fn failure(&mut self, out: &mut String, report: &Report, label: Option<&str>, ignored: bool) {
        self.heading(out, report.task);
        let host = host_label(report);
        let headline = match (label, report.status) {
            (Some(label), _) => format!("failed: [{host}] (item={label})"),
            (_, Status::Unreachable { .. }) => format!("fatal: [{host}]: UNREACHABLE!"),
            _ => format!("fatal: [{host}]: FAILED!"),
        };
        if report.detail == Detail::Redundant {
            // Its items have said why.
        } else if self.terminal.is_some() && self.options.verbosity == 0 {
            self.line(out, Tone::Failed, &headline);
            out.push_str(&self.palette.paint(Tone::Plain, &explain::failure(report)));
        } else {
            if self.options.verbosity < 2 && !ignored {
                self.task_path(out, report.task);
            }
            self.line(out, Tone::Failed, &format!("{headline} => {}", self.dump(report)));
        }
        if ignored && label.is_none() {
            self.line(out, Tone::Skipped, "...ignoring");
        }
    }

    fn dump(&self, report: &Report) -> String {
        let spread = report.detail == Detail::Always
            || self.options.verbosity > 2
            || self.options.layout == Layout::AdHoc;
        json(shown_part(report), spread)
    }

    fn ad_hoc(&self, event: &Event, out: &mut String) {
        let report = match event {
            Event::HostFinished(report) => report,
            Event::Note(text) => return self.line(out, Tone::Plain, text),
            _ => return,
        };
        let (word, tone) = match report.status {
            Status::Ok => ("SUCCESS", Tone::Ok),
            Status::Changed => ("CHANGED", Tone::Changed),
            Status::Skipped => {
                return self.line(out, Tone::Skipped, &format!("{} | SKIPPED", report.host));
            }
            Status::Failed { .. } => ("FAILED!", Tone::Failed),
            Status::Unreachable { .. } => ("UNREACHABLE!", Tone::Failed),
        };
        self.diff(out, report);
        let (host, result) = (report.host, report.result);
        let field = |key| result.get(key).map(Value::to_string).unwrap_or_default();
        let is_command = report.task.runs_a_command
            && result.contains("rc")
            && !result.contains("ansible_job_id");
        let (plain_word, status) = (word.trim_end_matches('!'), field("rc"));
        let text = match (self.options.layout, is_command) {
            (Layout::AdHoc, true) => {
                let said = [field("stdout"), field("stderr"), field("msg")].concat();
                format!(
                    "{host} | {plain_word} | rc={status} >>\n{}",
                    said.strip_suffix('\n').unwrap_or(&said)
                )
            }
            (_, true) => {
                let flat = |key| field(key).replace('\n', "\\n").replace('\r', "\\r");
                let errors = if result.flag("stderr") {
                    format!(" (stderr) {}", flat("stderr"))
                } else {
                    String::new()
                };
                format!("{host} | {plain_word} | rc={status} | (stdout) {}{errors}", flat("stdout"))
            }
            (Layout::AdHocOneLine, _) if result.flag("unreachable") => {
                format!("{host} | {word}: {}", field("msg"))
            }
            (layout, _) => {
                format!("{host} | {word} => {}", json(shown_part(report), layout == Layout::AdHoc))
            }
        };
        self.line(out, tone, &text);
    }

    fn recap(&self, out: &mut String, stats: &Stats) {
        self.banner(out, "PLAY RECAP");
        for (host, counts) in &stats.hosts {
            out.push_str(&self.recap_row(host, counts));
        }
        out.push('\n');
        if self.options.show_custom_stats && !stats.custom.is_empty() {
            self.banner(out, "CUSTOM STATS: ");
            let (for_hosts, for_run): (Vec<_>, Vec<_>) =
                stats.custom.iter().partition(|(host, _)| host.is_some());
            for (host, figures) in for_hosts.into_iter().chain(for_run) {
                let style = JsonStyle { indent: Some(" ".into()), ..JsonStyle::pretty() };
                let figures = Value::from(figures.clone()).to_json(&style).replace('\n', "");
                self.line(
                    out,
                    Tone::Plain,
                    &format!("\t{}: {figures}", host.as_deref().unwrap_or("RUN")),
                );
            }
            out.push('\n');
        }
    }

    fn recap_row(&self, host: &str, counts: &Counts) -> String {
        let tone = match counts {
            Counts { failed: 1.., .. } | Counts { unreachable: 1.., .. } => Tone::Failed,
            Counts { changed: 1.., .. } => Tone::Changed,
            _ => Tone::Ok,
        };
        let cells = [
            ("ok", counts.ok, Tone::Ok),
            ("changed", counts.changed, Tone::Changed),
            ("unreachable", counts.unreachable, Tone::Failed),
            ("failed", counts.failed, Tone::Failed),
            ("skipped", counts.skipped, Tone::Skipped),
            ("rescued", counts.rescued, Tone::Ok),
            ("ignored", counts.ignored, Tone::Warning),
        ]
        .map(|(name, count, tone)| {
            self.palette
                .paint(if count > 0 { tone } else { Tone::Plain }, &format!("{name}={count:<4}"))
        });
        format!("{} : {}\n", self.palette.paint(tone, &format!("{host:<26}")), cells.join(" "))
    }
}

fn host_label(report: &Report) -> String {
    match report.delegate.filter(|delegate| *delegate != report.host) {
        Some(delegate) => format!("{} -> {delegate}", report.host),
        None => report.host.to_string(),
    }
}

fn json(result: Map, spread: bool) -> String {
    let style = JsonStyle::pretty();
    Value::from(result)
        .to_json(&JsonStyle { indent: style.indent.clone().filter(|_| spread), ..style })
}

/// A result without what its line already says.
fn shown_part(report: &Report) -> Map {
    let mut result = report.result.clone();
    let only_message = report.task.is_debug() && result.contains("msg");
    result.retain(|key, _| match key.as_str() {
        Some("msg") => true,
        _ if only_message => false,
        Some("changed") => !report.task.is_debug(),
        Some("failed" | "skipped" | "diff" | "warnings") => false,
        _ => true,
    });
    result
}
