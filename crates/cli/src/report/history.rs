//! What happened in a run, put together from its records.

use std::collections::BTreeMap;

use indexmap::{IndexMap, IndexSet};

use crate::event::{Counts, INTERRUPTED};
use crate::output::record::{self, Entry, Opening, Outcome, Problem, Record, Status};
use crate::output::{Summary, prose, what_happened};
use crate::value::{JsonStyle, Value};

#[derive(Default)]
pub struct History {
    pub opening: Option<Opening>,
    /// The directory in which the run began. A file of events does not say.
    pub project: Option<String>,
    /// Seconds since 1970. All other times count from here.
    pub started: f64,
    pub duration: f64,
    pub hosts: IndexSet<String>,
    /// One for each batch.
    pub plays: Vec<String>,
    /// By their numbers.
    pub tasks: IndexMap<usize, Task>,
    pub warnings: Vec<Problem>,
    /// The lines of every `muster_plan`.
    pub plan: Vec<String>,
    pub summary: Summary,
    pub recap: BTreeMap<String, Counts>,
    /// `None` if the run is still going, or was killed.
    pub exit_code: Option<u8>,
    pub error: Option<Problem>,
}

pub struct Task {
    pub about: record::Task,
    pub play: usize,
    pub start: f64,
    /// By the host's place in [`History::hosts`].
    pub host_runs: IndexMap<usize, HostRun>,
}

/// One host's part in a task.
#[derive(Default)]
pub struct HostRun {
    pub verdict: Verdict,
    pub start: f64,
    pub duration: f64,
    pub retries: u64,
    pub remarks: Vec<Remark>,
}

/// From the least to the most alarming.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Verdict {
    Skipped,
    Ok,
    Changed,
    Ignored,
    Rescued,
    #[default]
    Unfinished,
    Failed,
    Unreachable,
}

#[derive(PartialEq, Eq, Hash)]
pub struct Remark {
    pub kind: RemarkKind,
    pub item: Option<String>,
    pub text: String,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum RemarkKind {
    Message,
    Diff,
    Failure,
}

impl History {
    pub fn add(&mut self, Entry { time, record }: Entry) {
        if self.opening.is_none() {
            self.started = time;
        }
        let now = (time - self.started).max(0.0);
        self.duration = self.duration.max(now);
        match record {
            Record::RunStarted(opening) => self.opening = Some(opening),
            Record::PlayStarted { name } => self.plays.push(name),
            Record::TaskStarted(about) => {
                let play = self.plays.len().saturating_sub(1);
                let host_runs = IndexMap::new();
                self.tasks.insert(about.task, Task { about, play, start: now, host_runs });
            }
            Record::Retrying { task, host, .. } => {
                self.host_run(task, &host, now)
                    .into_iter()
                    .for_each(|host_run| host_run.retries += 1);
            }
            Record::ItemFinished(outcome) | Record::HostFinished(outcome) => {
                let Some(host_run) = self.host_run(outcome.task, &outcome.host, now) else {
                    return;
                };
                if let Some(duration) = outcome.duration {
                    (host_run.start, host_run.duration) = ((now - duration).max(0.0), duration);
                    host_run.verdict = Verdict::of(&outcome);
                }
                host_run.remarks.extend(remarks(outcome));
            }
            Record::Plan { lines } => self.plan.extend(lines),
            Record::Summary { entries } => self.summary.add(&entries),
            Record::Warning(warning) => self.warnings.push(warning),
            Record::Recap { hosts, .. } => self.recap = hosts,
            Record::RunFinished { exit_code, error } => {
                (self.exit_code, self.error) = (Some(exit_code), error);
            }
            _ => {}
        }
    }

    fn host_run(&mut self, task: usize, host: &str, now: f64) -> Option<&mut HostRun> {
        let task = self.tasks.get_mut(&task)?;
        let known = self.hosts.get_index_of(host);
        let host = known.unwrap_or_else(|| self.hosts.insert_full(host.into()).0);
        let host_run = task
            .host_runs
            .entry(host)
            .or_insert(HostRun { start: task.start, ..HostRun::default() });
        host_run.duration = now - host_run.start;
        Some(host_run)
    }

    pub fn title(&self) -> String {
        let playbooks = self.opening.as_ref().map(|opening| opening.playbooks.join(", "));
        playbooks.filter(|names| !names.is_empty()).unwrap_or_else(|| "muster".into())
    }

    pub fn play_name(&self, task: &Task) -> &str {
        self.plays.get(task.play).map_or("", String::as_str)
    }

    pub fn outcome(&self) -> &'static str {
        match self.exit_code {
            None => "Unfinished",
            Some(0) => "Succeeded",
            Some(INTERRUPTED) => "Interrupted",
            Some(_) => "Failed",
        }
    }

    /// Why the run did not reach its end, if no task's failure says so.
    pub fn abrupt_end(&self) -> Option<String> {
        let last = self.tasks.last().map(|(_, task)| task.about.name.as_str());
        let last = last.map(|name| format!(" The last task to start was: {name}"));
        let last = last.unwrap_or_default();
        match (&self.error, self.exit_code) {
            (Some(error), _) => Some(error.to_string()),
            (_, None) => Some(format!("The run is still going, or muster was killed.{last}")),
            (_, Some(INTERRUPTED)) => Some(format!("The run was interrupted.{last}")),
            _ => None,
        }
    }
}

impl Task {
    /// That of its slowest host.
    pub fn duration(&self) -> f64 {
        self.host_runs.values().map(|host_run| host_run.duration).fold(0.0, f64::max)
    }

    /// The most alarming of its hosts'. A `meta` task has none.
    pub fn verdict(&self) -> Option<Verdict> {
        self.host_runs.values().map(|host_run| host_run.verdict).max()
    }

    /// Its own place, then the includes that led to it, innermost first.
    pub fn whereabouts(&self, named: fn(&record::Source) -> String) -> String {
        let places = [&self.about.source].into_iter().chain(self.about.included_from.iter().rev());
        Vec::from_iter(places.map(named)).join("\nfrom ")
    }
}

impl Verdict {
    pub const ALL: [Self; 8] = [
        Self::Skipped,
        Self::Ok,
        Self::Changed,
        Self::Ignored,
        Self::Rescued,
        Self::Unfinished,
        Self::Failed,
        Self::Unreachable,
    ];

    fn of(outcome: &Outcome) -> Self {
        match outcome.status {
            _ if outcome.ignored => Self::Ignored,
            _ if outcome.rescued => Self::Rescued,
            Status::Ok => Self::Ok,
            Status::Changed => Self::Changed,
            Status::Skipped => Self::Skipped,
            Status::Failed => Self::Failed,
            Status::Unreachable => Self::Unreachable,
        }
    }

    pub fn word(self) -> &'static str {
        match self {
            Self::Skipped => "skipped",
            Self::Ok => "ok",
            Self::Changed => "changed",
            Self::Ignored => "ignored",
            Self::Rescued => "rescued",
            Self::Unfinished => "unfinished",
            Self::Failed => "failed",
            Self::Unreachable => "unreachable",
        }
    }
}

fn remarks(outcome: Outcome) -> impl Iterator<Item = Remark> {
    let Outcome { status, item, result, diff, cause, shown, .. } = outcome;
    let said = result.and_then(|result| match status {
        Status::Failed | Status::Unreachable => {
            let cause = cause.map(|cause| cause.to_string());
            Some((RemarkKind::Failure, what_happened(&result, cause.as_deref())))
        }
        _ if shown => {
            let as_json = || Value::from(result.clone()).to_json(&JsonStyle::pretty());
            Some((RemarkKind::Message, prose(&result).unwrap_or_else(as_json)))
        }
        _ => None,
    });
    let all = diff.map(|diff| (RemarkKind::Diff, diff)).into_iter().chain(said);
    all.map(move |(kind, text)| Remark { kind, item: item.clone(), text: text.trim_end().into() })
}
