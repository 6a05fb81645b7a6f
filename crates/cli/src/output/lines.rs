//! Events as lines: Ansible's own, or the text for people that builds on them.

use super::explain::{self, Explanation};
use super::folding::{Cause, Folded};
use super::gather::{CROWD, Gathered, StatusLine};
use super::result::{host_label, json, shown_part};
use super::style::{Palette, Tone};
use super::{Layout, ad_hoc, diff, recap};
use crate::event::{Detail, Event, Report, Status, TaskInfo};
use crate::value::Text;

const ANSIBLE_WIDTH: usize = 80;

#[derive(Clone, Copy)]
pub struct Options {
    pub layout: Layout,
    pub verbosity: u8,
    pub show_skipped: bool,
    pub show_ok: bool,
    pub show_custom_stats: bool,
    pub diff_context: usize,
    pub palette: Palette,
    pub width: Option<usize>,
    /// Failures are explained rather than dumped, and hosts that agree share a line.
    pub for_people: bool,
    /// Live lines show the retries.
    pub is_live: bool,
    /// Tasks that every host skips, or that a resume replays, are only counted.
    pub folds: bool,
}

pub struct Lines {
    options: Options,
    /// The task whose heading was printed last.
    heading: String,
    /// What stood above that task's last failure.
    last_place: String,
    /// The task has too many hosts for a line each.
    crowded: bool,
    gathered: Gathered,
    folded: Folded,
    /// When folding, a task's heading waits for something to stand under it.
    started: Option<Heading>,
}

struct Heading {
    id: String,
    text: String,
}

impl Heading {
    fn of(task: &TaskInfo) -> Self {
        let kind = if task.is_handler { "RUNNING HANDLER" } else { "TASK" };
        Self { id: task.id.clone(), text: format!("{kind} [{}]", task.title) }
    }
}

impl Lines {
    pub fn new(options: Options) -> Self {
        Self {
            options,
            heading: String::new(),
            last_place: String::new(),
            crowded: false,
            gathered: Gathered::default(),
            folded: Folded::default(),
            started: None,
        }
    }

    pub fn render(&mut self, event: &Event, out: &mut String) {
        let options = self.options;
        if options.layout != Layout::Playbook {
            return ad_hoc::render(event, &options, out);
        }
        match event {
            Event::Retrying { report, retries_left, .. } => self.retry(out, report, *retries_left),
            Event::ItemFinished { report, label } => self.outcome(out, report, Some(label)),
            Event::HostFinished(report) => self.outcome(out, report, None),
            Event::Poll(text) if !options.is_live => options.line(out, Tone::Faint, text),
            Event::Warning(_) | Event::Prompting(true) | Event::Note(_)
                if self.started.is_some() =>
            {
                self.head_started_task(out);
                self.render(event, out);
            }
            Event::HostStarted { .. }
            | Event::Plan(_)
            | Event::Summary(_)
            | Event::Notified { .. }
            | Event::Poll(_)
            | Event::Output { .. }
            | Event::Transfer { .. }
            | Event::TimeLimit { .. }
            | Event::Warning(_) => {}
            _ => {
                self.gathered.release(options.palette, out);
                self.announce(event, out);
            }
        }
    }

    /// A slow host must not keep the others' failures from the operator.
    pub fn release_overdue(&mut self, out: &mut String) {
        self.gathered.release_overdue(self.options.palette, out);
    }

    /// Writes what still waits, because something else takes over the screen.
    pub fn conclude(&mut self, out: &mut String) {
        self.gathered.release(self.options.palette, out);
        self.started = None;
        self.count_folded(out);
    }

    fn announce(&mut self, event: &Event, out: &mut String) {
        let options = self.options;
        if matches!(
            event,
            Event::PlayStarted { .. }
                | Event::NoHostsLeft
                | Event::Recap(_)
                | Event::RunFinished { .. }
        ) {
            self.conclude(out);
        }
        match event {
            Event::RunStarted { forks, hosts, .. }
                if options.for_people || options.verbosity > 0 =>
            {
                let text = format!("Hosts in the inventory: {hosts}. Forks: {forks}.");
                options.line(out, Tone::Faint, &text);
            }
            Event::PlayStarted { name: "", .. } => options.banner(out, "PLAY"),
            Event::PlayStarted { name, .. } => {
                options.banner(out, &format!("PLAY [{}]", name.trim()))
            }
            Event::NoHostsMatched => options.line(out, Tone::Skipped, "skipping: no hosts matched"),
            Event::NoHostsLeft => options.banner(out, "NO MORE HOSTS LEFT"),
            Event::TaskStarted { task, hosts } => {
                self.crowded = options.for_people && *hosts > CROWD;
                if options.folds {
                    self.started = Some(Heading::of(task));
                } else if options.show_skipped && options.show_ok {
                    self.heading(out, task);
                }
            }
            Event::Included { task, .. } if self.folded.is_replayed(&task.id) => {}
            Event::Included { task, what, hosts, label } => {
                self.heading(out, task);
                let hosts = match self.crowded {
                    true => super::gather::some_of(hosts, 3),
                    false => hosts.iter().map(Text::as_str).collect::<Vec<_>>().join(", "),
                };
                let what =
                    if options.for_people { explain::short_path(what) } else { (*what).into() };
                let item = label.map(|label| format!(" => (item={label})")).unwrap_or_default();
                options.line(out, Tone::Skipped, &format!("included: {what} for {hosts}{item}"));
            }
            Event::Note(text) => options.line(out, Tone::Plain, text),
            Event::Aside(text) if options.verbosity >= 2 => options.line(out, Tone::Faint, text),
            Event::Recap(stats) => recap::render(stats, &options, out),
            _ => {}
        }
    }

    fn heading(&mut self, out: &mut String, task: &TaskInfo) {
        if self.heading == task.id {
            return;
        }
        self.write_heading(out, Heading::of(task));
        if self.options.verbosity >= 2 {
            self.task_path(out, task);
        }
    }

    /// A warning or a question needs its task above it.
    fn head_started_task(&mut self, out: &mut String) {
        if let Some(heading) = self.started.take().filter(|it| it.id != self.heading) {
            self.write_heading(out, heading);
        }
    }

    fn write_heading(&mut self, out: &mut String, Heading { id, text }: Heading) {
        std::mem::take(&mut self.gathered).release(self.options.palette, out);
        let withheld = self.folded.unfold(&id);
        self.count_folded(out);
        self.heading = id;
        self.last_place.clear();
        self.options.banner(out, &text);
        for (status_line, host) in withheld {
            self.say(out, host, status_line);
        }
    }

    fn count_folded(&mut self, out: &mut String) {
        if let Some(line) = self.folded.take_line() {
            out.push('\n');
            self.options.line(out, Tone::Faint, &line);
        }
    }

    /// Why the result can stay out of sight, if it can.
    fn cause_to_fold(&self, report: &Report) -> Option<Cause> {
        Cause::of(report).filter(|_| self.options.folds && self.heading != report.task.id)
    }

    fn task_path(&self, out: &mut String, task: &TaskInfo) {
        let text = format!("task path: {}", task.position.at(task.position.line, 0));
        self.options.line(out, Tone::Faint, &text);
    }

    /// The task's place, and where its error lies. The same is not said twice under one heading.
    fn place_of_failure(&mut self, out: &mut String, report: &Report) {
        let mut place = String::new();
        if self.options.verbosity < 2 {
            self.task_path(&mut place, report.task);
        }
        if let Some(cause) = report.cause {
            let origin = cause.position.iter().map(|position| format!("origin: {position}"));
            for line in origin.chain(cause.hint.iter().map(|hint| format!("hint: {hint}"))) {
                self.options.line(&mut place, Tone::Faint, &line);
            }
        }
        if place != self.last_place {
            out.push_str(&place);
            self.last_place = place;
        }
    }

    fn say(&mut self, out: &mut String, host: String, status_line: StatusLine) {
        match self.crowded {
            true => self.gathered.add(status_line, host, None),
            false => status_line.write(&host, self.options.palette, out),
        }
    }

    fn retry(&mut self, out: &mut String, report: &Report, retries_left: u64) {
        let Options { is_live, for_people, verbosity, .. } = self.options;
        if is_live && for_people && verbosity == 0 {
            return;
        }
        self.heading(out, report.task);
        let mut rest = format!(": {} ({retries_left} retries left).", report.task.title);
        if verbosity > 2 {
            rest += &format!("Result was: {}", self.dump(report));
        }
        self.say(out, host_label(report), StatusLine::new(Tone::Faint, "FAILED - RETRYING", rest));
    }

    fn outcome(&mut self, out: &mut String, report: &Report, label: Option<&str>) {
        let options = self.options;
        let cause_to_fold = self.cause_to_fold(report);
        if let Some(cause) =
            cause_to_fold.filter(|it| options.show_skipped || *it != Cause::Skipped)
        {
            self.folded.add(&report.task.id, cause);
        }
        let (word, tone) = match report.status {
            _ if report.status.is_failure() && cause_to_fold.is_some() => return,
            Status::Failed { ignored } | Status::Unreachable { ignored } => {
                return self.failure(out, report, label, ignored);
            }
            Status::Skipped if options.show_skipped => ("skipping", Tone::Skipped),
            _ if report.detail == Detail::Redundant => return,
            Status::Ok if options.show_ok => ("ok", Tone::Ok),
            Status::Changed => ("changed", Tone::Changed),
            Status::Ok | Status::Skipped => return,
        };
        let padding = if report.status == Status::Skipped { " " } else { "" };
        let mut rest =
            label.map(|label| format!(" => (item={label}){padding}")).unwrap_or_default();
        let is_shown = report.detail == Detail::Always;
        let prose =
            if is_shown && options.for_people { explain::prose(&shown_part(report)) } else { None };
        match prose {
            Some(text) if text.contains('\n') => {
                rest += &format!("\n{}", explain::indented(&text, "  ").trim_end());
            }
            Some(text) => rest += &format!(" => {text}"),
            None if is_shown || (options.verbosity > 0 && report.detail != Detail::Bulky) => {
                rest += &format!(" => {}", self.dump(report));
            }
            None => {}
        }
        let diff = diff::of_report(report, options.diff_context, options.palette);
        let status_line = StatusLine { above: diff, ..StatusLine::new(tone, word, rest) };
        if cause_to_fold.is_some() {
            return self.folded.withhold(status_line, host_label(report));
        }
        self.heading(out, report.task);
        self.say(out, host_label(report), status_line);
    }

    fn failure(&mut self, out: &mut String, report: &Report, label: Option<&str>, ignored: bool) {
        self.heading(out, report.task);
        let options = self.options;
        let (word, mut rest) = match (label, report.status) {
            (Some(label), _) => ("failed", format!(" (item={label})")),
            (_, Status::Unreachable { .. }) => ("fatal", ": UNREACHABLE!".into()),
            _ => ("fatal", ": FAILED!".into()),
        };
        // Otherwise its items have said why.
        let has_news = report.detail != Detail::Redundant;
        if options.for_people {
            if has_news {
                if ignored {
                    rest += " ...ignoring";
                }
                let mut below =
                    explain::what_happened(report.result, report.cause.map(|it| &*it.message));
                if options.verbosity > 0 {
                    below += &format!("result: {}\n", self.dump(report));
                }
                let status_line = StatusLine { below, ..StatusLine::new(Tone::Failed, word, rest) };
                let explanation = (!ignored).then(|| Explanation::of(report, options.verbosity));
                self.gathered.add(status_line, host_label(report), explanation);
            }
            return;
        }
        if has_news {
            if !ignored {
                self.place_of_failure(out, report);
            }
            rest += &format!(" => {}", self.dump(report));
            self.say(out, host_label(report), StatusLine::new(Tone::Failed, word, rest));
        }
        if ignored && label.is_none() {
            options.line(out, Tone::Skipped, "...ignoring");
        }
    }

    fn dump(&self, report: &Report) -> String {
        json(shown_part(report), report.detail == Detail::Always || self.options.verbosity > 2)
    }
}

impl Options {
    pub fn line(&self, out: &mut String, tone: Tone, text: &str) {
        out.push_str(&self.palette.paint(tone, text));
        out.push('\n');
    }

    pub fn banner(&self, out: &mut String, title: &str) {
        let room = self.width.unwrap_or(ANSIBLE_WIDTH).saturating_sub(1);
        let stars = room.saturating_sub(::console::measure_text_width(title));
        // Stars that spill onto a second line only get in the way.
        let stars = if self.for_people { stars } else { stars.max(3) };
        self.line(out, Tone::Plain, format!("\n{title} {}", "*".repeat(stars)).trim_end());
    }
}
