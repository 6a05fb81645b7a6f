//! The page's list of tasks, and its account of each failure.

use std::collections::BTreeMap;

use indexmap::IndexMap;

use super::duration;
use crate::output::record::Source;
use crate::output::short_path;
use crate::output::some_of;
use crate::report::history::{History, Remark, RemarkKind, Task, Verdict};
use crate::report::markup::escaped;

const HOSTS_NAMED: usize = 30;
/// For one task. A thousand hosts may each have something of their own to say.
const REMARKS_SHOWN: usize = 200;

const FILTER: &str = r#"<form id="filter" hidden>
<input type="search" name="text" placeholder="Name, module, file or output" aria-label="Text">
<select name="host" aria-label="Host"><option value="">Every host</option></select>
<select name="kind" aria-label="Outcome">
<option value="ran">Tasks that ran</option>
<option value="changed">Changed</option>
<option value="diff">With a diff</option>
<option value="failed">Failed, even if ignored</option>
<option value="all">Skipped ones too</option>
</select>
<output name="count"></output>
</form>
"#;

pub fn list(history: &History) -> String {
    let tasks: Vec<_> = history.tasks.values().collect();
    let plays = tasks.chunk_by(|left, right| left.play == right.play).map(|tasks| {
        let rows: String = tasks.iter().map(|task| row(history, task)).collect();
        format!(
            "<div class=\"play\"><h3>{}</h3>\n{rows}</div>\n",
            escaped(history.play_name(tasks[0]))
        )
    });
    if tasks.is_empty() { String::new() } else { FILTER.to_owned() + &plays.collect::<String>() }
}

pub fn link(task: &Task) -> String {
    format!("<a href=\"#t{}\">{}</a>", task.about.task, escaped(&task.about.name))
}

pub fn failure(history: &History, task: &Task) -> String {
    let said = remarks(history, task, |remark| remark.kind == RemarkKind::Failure);
    format!("<h3>{}</h3>\n{}{said}", link(task), place(task))
}

fn row(history: &History, task: &Task) -> String {
    let mut by_verdict: BTreeMap<Verdict, Vec<String>> = BTreeMap::new();
    for (&host, host_run) in &task.host_runs {
        let retries = (host_run.retries > 0).then(|| format!(" (retried {}×)", host_run.retries));
        let name = history.hosts[host].clone() + &retries.unwrap_or_default();
        by_verdict.entry(host_run.verdict).or_default().push(name);
    }
    let (mut counts, mut hosts) = (String::new(), String::new());
    for (verdict, names) in by_verdict.iter().rev() {
        let word = verdict.word();
        counts += &format!("<i class=\"{word}\">{} {word}</i>", names.len());
        let names = escaped(&some_of(names, HOSTS_NAMED));
        hosts += &format!("<p><i class=\"{word}\">{word}</i> {names}</p>");
    }
    let ran = task.verdict() > Some(Verdict::Skipped);
    format!(
        "<details id=\"t{}\"><summary><b>{}{}</b>{counts}<time>{}</time></summary>{}{hosts}{}</details>\n",
        task.about.task,
        if task.about.handler { "Handler: " } else { "" },
        escaped(&task.about.name),
        if ran { duration(task.duration()) } else { String::new() },
        place(task),
        remarks(history, task, |_| true),
    )
}

fn place(task: &Task) -> String {
    let named = |source: &Source| format!("{}:{}", short_path(&source.file), source.line);
    let text = format!("{} at {}", task.about.module, task.whereabouts(named));
    format!("<p class=\"place\">{}</p>", escaped(&text))
}

/// Each once, with the hosts that made it.
fn remarks(history: &History, task: &Task, is_wanted: fn(&Remark) -> bool) -> String {
    let mut alike: IndexMap<&Remark, Vec<&String>> = IndexMap::new();
    for (&host, host_run) in &task.host_runs {
        for remark in host_run.remarks.iter().filter(|remark| is_wanted(remark)) {
            alike.entry(remark).or_default().push(&history.hosts[host]);
        }
    }
    alike.sort_by_key(|remark, _| remark.kind != RemarkKind::Failure);
    let mut html = String::new();
    for (Remark { kind, item, text }, hosts) in alike.iter().take(REMARKS_SHOWN) {
        let item = item.as_ref().map(|item| format!(" (item={item})")).unwrap_or_default();
        let (class, body) = match kind {
            RemarkKind::Message => ("message", escaped(text)),
            RemarkKind::Failure => ("failure", escaped(text)),
            RemarkKind::Diff => ("diff", text.lines().map(diff_line).collect()),
        };
        let heading = escaped(&(some_of(hosts, HOSTS_NAMED) + &item));
        html += &format!("<h4>{heading}</h4><pre class=\"{class}\">{body}</pre>\n");
    }
    let more = alike.len().saturating_sub(REMARKS_SHOWN);
    if more > 0 {
        html += &format!("<p>And {more} more, which the run's events hold.</p>");
    }
    html
}

fn diff_line(line: &str) -> String {
    match (line.as_bytes().first(), escaped(line)) {
        (Some(b'+'), text) => format!("<ins>{text}</ins>\n"),
        (Some(b'-'), text) => format!("<del>{text}</del>\n"),
        (_, text) => text + "\n",
    }
}
