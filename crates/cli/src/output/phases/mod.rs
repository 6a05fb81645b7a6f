//! A playbook that has phases, as a terminal shows it: a heading for each phase or turn, a line for
//! each step, the plan above the question, and a summary at the end.
//!
//! A step's line has its time, so it is written when the next begins. A heading waits for its first
//! line, so a phase with nothing to do leaves no trace.

mod ending;
mod step;
mod stopwatch;

use std::time::{Duration, Instant};

use indexmap::IndexMap;

use self::ending::Ending;
use self::step::{NODES_NAMED, Step};
use self::stopwatch::Stopwatch;
use super::explain::{self, Explanation};
use super::gather::{Gathered, StatusLine, some_of};
use super::lines::{Lines, Options};
use super::result::{json, shown_part};
use super::style::{Tone, clock};
use crate::event::{Detail, Event, INTERRUPTED, Outline, Report, Status, Turn};
use crate::value::Map;

/// With more nodes than this, a turn is one line, and its steps show only while they run.
const FEW_NODES: usize = 10;

pub struct Phases {
    options: Options,
    stopwatch: Stopwatch,
    /// Of the latest task. While this is `None`, events go to the ordinary lines.
    outline: Option<Outline>,
    has_begun: bool,
    has_other_tasks: bool,
    /// The run's first line and a play's banner wait until a task shows whether it has phases.
    opening: String,
    play: Option<String>,
    written_heading: String,
    step: Option<Step>,
    /// What the present task has said, and for which hosts.
    messages: IndexMap<String, Vec<String>>,
    failures: Gathered,
    /// The present task's name and when it first failed, which hosts that fail alike then share.
    failed_task: Option<String>,
    /// A task that failed in this phase or turn. What follows must not pass for the same step's success.
    failed: Option<Outline>,
    plan: Vec<String>,
    ending: Ending,
}

impl Phases {
    pub fn new(options: Options) -> Self {
        Self {
            options,
            stopwatch: Stopwatch::default(),
            outline: None,
            has_begun: false,
            has_other_tasks: false,
            opening: String::new(),
            play: None,
            written_heading: String::new(),
            step: None,
            messages: IndexMap::new(),
            failures: Gathered::default(),
            failed_task: None,
            failed: None,
            plan: Vec::new(),
            ending: Ending::default(),
        }
    }

    /// What belongs to no phase is passed on to `lines`.
    pub fn render(&mut self, event: &Event, now: Instant, lines: &mut Lines, out: &mut String) {
        self.observe(event, now, lines, out);
        let is_ours = match event {
            Event::RunStarted { .. } | Event::PlayStarted { .. } => true,
            Event::Recap(_) if self.has_other_tasks => false,
            Event::Note(_) => false,
            _ => self.outline.is_some(),
        };
        if !is_ours {
            self.announce_play(lines, out);
            lines.render(event, out);
        }
        if let (Event::RunFinished { exit_code, .. }, true) = (event, self.has_begun) {
            // A plan and a recap end with an empty line.
            if !self.written_heading.is_empty() {
                out.push('\n');
            }
            self.ending.render(*exit_code, self.stopwatch.read(now), &self.options, out);
        }
    }

    /// A slow host must not keep the others' failures from the operator.
    pub fn release_overdue(&mut self, out: &mut String) {
        self.failures.release_overdue(self.options.palette, out);
    }

    fn observe(&mut self, event: &Event, now: Instant, lines: &mut Lines, out: &mut String) {
        let time = self.stopwatch.read(now);
        match event {
            Event::RunStarted { check_mode, .. } => {
                self.ending.is_check = *check_mode;
                self.stopwatch.start(now);
                lines.render(event, &mut self.opening);
            }
            Event::PlayStarted { name, .. } => {
                self.announce_play(lines, out);
                self.play = Some((*name).into());
            }
            Event::TaskStarted { task, .. } => {
                if task.outline.is_some() && self.outline.is_none() && self.has_other_tasks {
                    lines.conclude(out);
                    out.push('\n');
                }
                self.start_task(task.outline.as_ref(), time, out);
            }
            Event::ItemFinished { report, .. } | Event::HostFinished(report) => {
                self.add_result(report, time, out);
            }
            // A task that adds to the plan or the summary has said its piece there.
            Event::Plan(lines) => {
                self.messages.clear();
                self.plan.extend_from_slice(lines);
            }
            Event::Summary(entries) => {
                self.messages.clear();
                self.ending.summary.add(entries);
            }
            Event::Prompting(true) => {
                self.stopwatch.stop(now);
                self.end_task(time, out);
                self.write_plan(time, out);
            }
            Event::Prompting(false) => self.stopwatch.start(now),
            Event::Recap(stats) => {
                self.ending.stats = (*stats).clone();
                if self.has_other_tasks {
                    self.end_phase(time, out);
                }
            }
            Event::RunFinished { exit_code, error } => {
                if *exit_code == INTERRUPTED || error.is_some() {
                    self.step.iter_mut().for_each(Step::cut_short);
                }
                self.end_phase(time, out);
            }
            _ => {}
        }
    }

    fn announce_play(&mut self, lines: &mut Lines, out: &mut String) {
        if let Some(name) = self.play.take().filter(|_| self.outline.is_none()) {
            out.push_str(&std::mem::take(&mut self.opening));
            lines.render(&Event::PlayStarted { name: &name, describe: &Map::new }, out);
        }
    }

    fn start_task(&mut self, outline: Option<&Outline>, time: Duration, out: &mut String) {
        self.end_task(time, out);
        if outline.map(place) != self.outline.as_ref().map(place) {
            self.end_phase(time, out);
        }
        let Some(outline) = outline else {
            self.outline = None;
            self.has_other_tasks = true;
            return self.written_heading.clear();
        };
        (self.outline, self.has_begun) = (Some(outline.clone()), true);
        let has_failed = self.failed.as_ref().is_some_and(|failed| failed.step == outline.step);
        let step = outline.step.clone().filter(|_| !has_failed);
        let declared = self.turn_in_one_line().map(described).or(step);
        let goes_on = |step: &Step| step.is_declared && Some(&step.name) == declared.as_ref();
        if !self.step.as_ref().is_some_and(goes_on) {
            self.end_step(time, out);
            let is_declared = declared.is_some();
            let name = declared.unwrap_or_else(|| outline.name.clone());
            self.step = Some(Step::new(name, is_declared, time));
        }
    }

    fn add_result(&mut self, report: &Report, time: Duration, out: &mut String) {
        let Some(outline) = &report.task.outline else { return };
        match report.status {
            // Its items, or the tasks that it includes, speak for it.
            _ if report.detail == Detail::Redundant => return,
            Status::Failed { ignored: false } | Status::Unreachable { ignored: false } => {
                return self.add_failure(report, outline, time, out);
            }
            Status::Ok | Status::Changed if report.detail == Detail::Always => {
                let shown = shown_part(report);
                let text = explain::prose(&shown).unwrap_or_else(|| json(shown, true));
                let host = (!outline.is_for_all).then(|| report.host.to_string());
                self.messages.entry(text).or_default().extend(host);
            }
            _ => {}
        }
        self.step.iter_mut().for_each(|step| step.add(report, outline.is_for_all));
    }

    fn add_failure(
        &mut self,
        report: &Report,
        outline: &Outline,
        time: Duration,
        out: &mut String,
    ) {
        if self.failed_task.is_none() {
            // The failure stands in place of the step's line.
            let started = self.step.take().map_or(time, |step| step.started);
            let mut rest = format!(" {}", outline.name);
            if time - started >= Duration::from_secs(1) {
                rest += &format!(", after {}", clock(time - started));
            }
            (self.failed_task, self.failed) = (Some(rest), Some(outline.clone()));
            match self.plan.is_empty() {
                true => self.write_heading(heading(outline), out),
                false => self.write_plan(time, out),
            }
        }
        let word =
            if matches!(report.status, Status::Failed { .. }) { "FAILED" } else { "UNREACHABLE" };
        let rest = self.failed_task.clone().unwrap_or_default();
        let below = explain::what_happened(report.result, report.cause.map(|it| &*it.message));
        let status_line = StatusLine { below, ..StatusLine::new(Tone::Failed, word, rest) };
        self.failures.add(status_line, report.host.to_string(), Some(Explanation::of(report, 0)));
    }

    fn end_task(&mut self, time: Duration, out: &mut String) {
        for (text, hosts) in std::mem::take(&mut self.messages) {
            if self.turn_in_one_line().is_none() {
                self.end_step(time, out);
            }
            self.write_own_heading(out);
            let text = match some_of(&hosts, NODES_NAMED) {
                hosts if hosts.is_empty() => text,
                hosts if text.contains('\n') => {
                    format!("{hosts}:\n{}", explain::indented(&text, "  "))
                }
                hosts => format!("{hosts}: {text}"),
            };
            self.options.line(out, Tone::Plain, explain::indented(&text, "  ").trim_end());
        }
        std::mem::take(&mut self.failures).release(self.options.palette, out);
        self.failed_task = None;
    }

    fn end_step(&mut self, time: Duration, out: &mut String) {
        let turn = self.outline.as_ref().and_then(|outline| outline.turn.as_ref());
        let known_nodes = turn.map_or(0, |turn| turn.nodes.len());
        if let Some((tone, line)) = self.step.take().and_then(|it| it.line(time, known_nodes)) {
            self.write_own_heading(out);
            self.options.line(out, tone, &line);
        }
    }

    fn end_phase(&mut self, time: Duration, out: &mut String) {
        self.end_task(time, out);
        self.end_step(time, out);
        self.write_plan(time, out);
        self.failed = None;
    }

    fn turn_in_one_line(&self) -> Option<&Turn> {
        let turn = self.outline.as_ref()?.turn.as_ref()?;
        (turn.total > FEW_NODES && self.failed.is_none()).then_some(turn)
    }

    fn write_plan(&mut self, time: Duration, out: &mut String) {
        if !self.plan.is_empty() {
            self.end_step(time, out);
            let plan = std::mem::take(&mut self.plan).join("\n");
            self.options.line(out, Tone::Plain, &format!("\n{plan}\n"));
            self.written_heading.clear();
        }
    }

    fn write_own_heading(&mut self, out: &mut String) {
        let Some(outline) = &self.outline else { return };
        let text = if self.turn_in_one_line().is_some() {
            outline.phase.clone()
        } else {
            heading(outline)
        };
        self.write_heading(text, out);
    }

    fn write_heading(&mut self, text: String, out: &mut String) {
        if text != self.written_heading {
            self.options.line(out, Tone::Heading, &text);
            self.written_heading = text;
        }
    }
}

fn place(outline: &Outline) -> (&String, &Option<Turn>) {
    (&outline.phase, &outline.turn)
}

/// `Upgrade the workers: w1 (node 2 of 5)`.
pub fn heading(outline: &Outline) -> String {
    match &outline.turn {
        Some(turn) => format!("{}: {}", outline.phase, described(turn)),
        None => outline.phase.clone(),
    }
}

fn described(Turn { nodes, first, last, total }: &Turn) -> String {
    let places =
        if first == last { format!("node {first}") } else { format!("nodes {first}-{last}") };
    format!("{} ({places} of {total})", some_of(nodes, NODES_NAMED))
}
