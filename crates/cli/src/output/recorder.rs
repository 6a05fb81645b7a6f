//! From the engine's events to records: numbers for tasks, times, and how much of a result to keep.

use std::collections::HashMap;
use std::time::{Duration, Instant, UNIX_EPOCH};

use super::diff;
use super::record::{self, Entry, Opening, Outcome, Record, VERSION};
use crate::diagnostic::redaction::{self, MASK};
use crate::event::{Detail, Event, Report, Status, SummaryEntry, TaskInfo};
use crate::value::{Map, Position, Text, Value};

const DIFF_CONTEXT: usize = 3;
/// In bytes. A stored text keeps its end, where a command says what went wrong.
const LONGEST_STORED_TEXT: usize = 64 << 10;
const LONGEST_STORED_LABEL: usize = 300;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Audience {
    /// A program that asked for the stream: it gets every result.
    Program,
    /// A file that outlives the run. Any result may hold a secret that no `no_log` marks, so it
    /// gets only those that the console shows without `-v`, and nothing from a vault.
    Archive,
}

pub struct Recorder {
    audience: Audience,
    /// Times count on from here, so that a clock that is set meanwhile cannot turn them back.
    start: (Duration, Instant),
    /// By id. Hosts that do not move in step may reach different tasks under one id.
    tasks: HashMap<String, Vec<(Position, String, usize)>>,
    task_count: usize,
    running_since: HashMap<Text, Instant>,
}

impl Recorder {
    pub fn new(audience: Audience) -> Self {
        Self {
            audience,
            start: (UNIX_EPOCH.elapsed().unwrap_or_default(), Instant::now()),
            tasks: HashMap::new(),
            task_count: 0,
            running_since: HashMap::new(),
        }
    }

    /// `None` for an event that matters only to someone who is watching.
    pub fn entry(&mut self, event: &Event) -> Option<Entry> {
        let record = self.record(event)?;
        Some(Entry { time: seconds(self.start.0 + self.start.1.elapsed()), record })
    }

    fn record(&mut self, event: &Event) -> Option<Record> {
        Some(match event {
            Event::RunStarted { playbooks, check_mode, forks, hosts } => {
                Record::RunStarted(Opening {
                    version: VERSION,
                    muster: env!("CARGO_PKG_VERSION").into(),
                    playbooks: playbooks.to_vec(),
                    check_mode: *check_mode,
                    hosts: *hosts,
                    forks: *forks,
                })
            }
            Event::PlayStarted { name, .. } => Record::PlayStarted { name: self.text(name) },
            Event::NoHostsMatched => Record::NoHostsMatched,
            Event::NoHostsLeft => Record::NoHostsLeft,
            Event::TaskStarted { task, .. } => Record::TaskStarted(self.introduce(task)?),
            Event::HostStarted { host, .. } => {
                self.running_since.insert((*host).clone(), Instant::now());
                return None;
            }
            Event::Retrying { report, retries_left, .. } => Record::Retrying {
                task: self.number(report.task)?,
                host: report.host.to_string(),
                retries_left: *retries_left,
            },
            Event::ItemFinished { report, label } => Record::ItemFinished(Outcome {
                item: Some(self.label(label)),
                ..self.outcome(report)?
            }),
            Event::HostFinished(report) => {
                let since = self.running_since.remove(report.host);
                let duration = Some(since.map_or(0.0, |since| seconds(since.elapsed())));
                Record::HostFinished(Outcome { duration, ..self.outcome(report)? })
            }
            Event::Included { task, what, hosts, .. } => Record::Included {
                task: self.number(task)?,
                what: self.text(what),
                hosts: hosts.iter().map(Text::to_string).collect(),
            },
            Event::Plan(lines) => Record::Plan { lines: self.lines(lines) },
            Event::Summary(entries) => {
                let entry = |SummaryEntry { label, lines }: &SummaryEntry| SummaryEntry {
                    label: self.text(label),
                    lines: self.lines(lines),
                };
                Record::Summary { entries: entries.iter().map(entry).collect() }
            }
            Event::Note(text) => Record::Note { text: self.text(text.trim()) },
            Event::Warning(warning) => Record::Warning((*warning).into()),
            Event::Recap(stats) => Record::Recap {
                hosts: stats.hosts.clone(),
                custom: (stats.custom.iter())
                    .filter(|_| self.audience == Audience::Program)
                    .map(|(host, data)| (host.clone().unwrap_or("_run".into()), self.map(data)))
                    .collect(),
            },
            Event::RunFinished { exit_code, error } => {
                Record::RunFinished { exit_code: *exit_code, error: error.map(Into::into) }
            }
            Event::Output { .. }
            | Event::Transfer { .. }
            | Event::TimeLimit { .. }
            | Event::Aside(_)
            | Event::Poll(_)
            | Event::Prompting(_)
            | Event::Notified { .. } => return None,
        })
    }

    fn number(&self, task: &TaskInfo) -> Option<usize> {
        let mut alike = self.tasks.get(&task.id)?.iter();
        let found = alike.find(|(place, title, _)| *title == task.title && *place == task.position);
        found.map(|(_, _, number)| *number)
    }

    /// `None` if another host has reached the task before.
    fn introduce(&mut self, task: &TaskInfo) -> Option<record::Task> {
        if self.number(task).is_some() {
            return None;
        }
        let number = self.task_count;
        self.task_count += 1;
        let known = (task.position.clone(), task.title.clone(), number);
        self.tasks.entry(task.id.clone()).or_default().push(known);
        Some(record::Task {
            task: number,
            name: self.text(&task.title),
            module: task.module.clone(),
            source: (&task.position).into(),
            included_from: task.included_from.iter().map(Into::into).collect(),
            handler: task.is_handler,
        })
    }

    fn outcome(&self, report: &Report) -> Option<Outcome> {
        let (status, ignored) = match report.status {
            Status::Ok => (record::Status::Ok, false),
            Status::Changed => (record::Status::Changed, false),
            Status::Skipped => (record::Status::Skipped, false),
            Status::Failed { ignored } => (record::Status::Failed, ignored),
            Status::Unreachable { ignored } => (record::Status::Unreachable, ignored),
        };
        let has_result = match report.detail {
            Detail::Redundant => false,
            _ if report.status.is_failure() => true,
            Detail::Always => true,
            Detail::Ordinary => self.audience == Audience::Program,
            Detail::Bulky => false,
        };
        Some(Outcome {
            task: self.number(report.task)?,
            host: report.host.to_string(),
            status,
            delegate: report.delegate.filter(|other| *other != report.host).map(Text::to_string),
            item: None,
            ignored,
            rescued: report.task.has_rescue && report.status == Status::Failed { ignored: false },
            shown: report.detail == Detail::Always,
            duration: None,
            result: has_result.then(|| self.result(report)),
            diff: Some(self.diff(report)).filter(|text| !text.is_empty()),
            cause: report.cause.map(Into::into),
        })
    }

    fn diff(&self, report: &Report) -> String {
        let text = |report: &Report| self.text(&diff::text(report, DIFF_CONTEXT));
        match self.audience {
            Audience::Program => text(report),
            Audience::Archive => diff::without_vault_content(report, text),
        }
    }

    fn result(&self, report: &Report) -> Map {
        let is_repeated =
            |key: &Value| matches!(key.as_str(), Some("stdout_lines" | "stderr_lines" | "diff"));
        let kept = report.result.iter().filter(|(key, _)| match report.task.is_message {
            // In a loop the result also holds the whole item, which the console leaves out.
            true if report.result.contains("msg") => key.as_str() == Some("msg"),
            true => true,
            false => !is_repeated(key),
        });
        self.map(kept)
    }

    /// With keys that JSON can hold.
    fn map<'a>(&self, entries: impl IntoIterator<Item = (&'a Value, &'a Value)>) -> Map {
        let key = |key: &Value| key.as_text().cloned().unwrap_or_else(|| key.to_string().into());
        entries.into_iter().map(|(name, value)| (key(name), self.value(value))).collect()
    }

    fn value(&self, value: &Value) -> Value {
        match value {
            Value::Map(map) => {
                // Unlike a result's own fields, these keys are the user's data.
                let entries = self.map(&**map).into_iter();
                entries
                    .map(|(key, item)| (self.text(&key.to_string()), item))
                    .collect::<Map>()
                    .into()
            }
            Value::List(items) => items.iter().map(|item| self.value(item)).collect(),
            _ if self.audience == Audience::Program => value.clone(),
            Value::Str(text) => {
                // Masked first, so that the cut leaves no part of a secret.
                let text = self.text(text);
                match text.len() > LONGEST_STORED_TEXT {
                    true => format!("…{}", last_bytes(&text, LONGEST_STORED_TEXT)).into(),
                    false => text.into(),
                }
            }
            Value::Null | Value::Bool(_) => value.clone(),
            other if redaction::is_in(&other.to_string()) => MASK.into(),
            other => other.clone(),
        }
    }

    fn text(&self, text: &str) -> String {
        match self.audience {
            Audience::Program => text.into(),
            Audience::Archive => redaction::masked(text),
        }
    }

    fn lines(&self, lines: &[String]) -> Vec<String> {
        lines.iter().map(|line| self.text(line)).collect()
    }

    fn label(&self, label: &str) -> String {
        let label = self.text(label);
        match self.audience == Audience::Archive && label.len() > LONGEST_STORED_LABEL {
            true => format!("{}…", &label[..label.floor_char_boundary(LONGEST_STORED_LABEL)]),
            false => label,
        }
    }
}

fn last_bytes(text: &str, most: usize) -> &str {
    &text[text.ceil_char_boundary(text.len().saturating_sub(most))..]
}

fn seconds(duration: Duration) -> f64 {
    duration.as_millis() as f64 / 1000.0
}
