//! A run as one page that needs no network. Only the timeline and the filter need its script.

mod tasks;
mod timeline;

use base64::prelude::{BASE64_STANDARD, Engine};
use sha2::{Digest, Sha256};

use super::history::{History, Verdict};
use super::markup::escaped;
use crate::event::Counts;
use crate::output::{counted, duration};
use crate::value::zone;

const STYLE: &str = include_str!("page.css");
const SCRIPT: &str = include_str!("page.js");
const SLOWEST_SHOWN: usize = 10;

pub fn render(history: &History) -> String {
    let (title, outcome) = (escaped(&history.title()), history.outcome());
    // Should any text ever escape its escaping, the browser still runs and loads nothing else.
    let script_hash = BASE64_STANDARD.encode(Sha256::digest(SCRIPT));
    let policy =
        format!("default-src 'none'; style-src 'unsafe-inline'; script-src 'sha256-{script_hash}'");
    let sections = [
        section("Summary", &preformatted(&history.summary.lines())),
        section("Plan and findings", &preformatted(&history.plan)),
        section("Failures", &failures(history)),
        section("Hosts", &hosts(history)),
        section("Timeline", &timeline::render(history)),
        section("Slowest tasks", &slowest(history)),
        section("Warnings", &warnings(history)),
        section("Tasks", &tasks::list(history)),
    ];
    format!(
        r#"<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="{policy}">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>{outcome}: {title}</title>
<style>{STYLE}</style>
<header>
<h1><span class="outcome {outcome}">{outcome}</span> {title}</h1>
<p>{}</p>
</header>
<main>
{}</main>
<script>{SCRIPT}</script>
</html>
"#,
        escaped(&facts(history)),
        sections.concat(),
    )
}

fn section(title: &str, content: &str) -> String {
    match content {
        "" => String::new(),
        _ => format!("<section>\n<h2>{title}</h2>\n{content}</section>\n"),
    }
}

fn preformatted(lines: &[String]) -> String {
    match lines {
        [] => String::new(),
        _ => format!("<pre>{}</pre>\n", escaped(&lines.join("\n"))),
    }
}

fn facts(history: &History) -> String {
    let started = jiff::Timestamp::from_second(history.started as i64).ok().map(|time| {
        let local = time.to_zoned_datetime(zone::local());
        local.strftime("%Y-%m-%d %H:%M:%S %Z").to_string()
    });
    let mut facts = Vec::from_iter(history.project.iter().cloned().chain(started));
    facts.push(duration(history.duration));
    facts.extend([counted(history.hosts.len(), "host"), counted(history.tasks.len(), "task")]);
    facts.extend(history.exit_code.map(|code| format!("exit code {code}")));
    if let Some(opening) = &history.opening {
        if opening.check_mode {
            facts.push("check mode".into());
        }
        facts.push(format!("muster {}", opening.muster));
    }
    facts.join(" · ")
}

fn failures(history: &History) -> String {
    let end =
        history.abrupt_end().map(|it| format!("<pre class=\"failure\">{}</pre>\n", escaped(&it)));
    let failed = history.tasks.values().filter(|task| task.verdict() >= Some(Verdict::Failed));
    end.into_iter().chain(failed.map(|task| tasks::failure(history, task))).collect()
}

fn hosts(history: &History) -> String {
    if history.recap.is_empty() {
        return String::new();
    }
    let heads = Counts::default().named().map(|(name, _)| format!("<th>{name}</th>")).concat();
    let mut rows: Vec<_> = history.recap.iter().collect();
    rows.sort_by_key(|(_, counts)| !counts.has_failure());
    let mut table = format!("<div class=\"scroll\"><table>\n<tr><th>host</th>{heads}</tr>\n");
    for (host, counts) in rows {
        let cells = counts.named().map(|(name, count)| {
            format!("<td class=\"{}\">{count}</td>", if count > 0 { name } else { "none" })
        });
        table += &format!("<tr><td>{}</td>{}</tr>\n", escaped(host), cells.concat());
    }
    table + "</table></div>\n"
}

fn slowest(history: &History) -> String {
    let mut tasks: Vec<_> = history.tasks.values().map(|task| (task.duration(), task)).collect();
    tasks.retain(|(seconds, _)| *seconds > 0.0);
    tasks.sort_by(|(left, _), (right, _)| right.total_cmp(left));
    let Some(&(longest, _)) = tasks.first() else { return String::new() };
    let mut table = String::from("<table class=\"slowest\">\n");
    for (seconds, task) in tasks.into_iter().take(SLOWEST_SHOWN) {
        let host = task.host_runs.iter().find(|(_, host_run)| host_run.duration == seconds);
        table += &format!(
            "<tr><td>{}</td><td>{}</td><td>{}</td><td><div style=\"width:{:.0}%\"></div></td></tr>\n",
            tasks::link(task),
            host.map(|(&host, _)| escaped(&history.hosts[host])).unwrap_or_default(),
            duration(seconds),
            seconds / longest * 100.0,
        );
    }
    table + "</table>\n"
}

fn warnings(history: &History) -> String {
    let line = |text: String| format!("<li>{}</li>\n", escaped(&text));
    let items: String = history.warnings.iter().map(|it| line(it.to_string())).collect();
    if items.is_empty() { items } else { format!("<ul class=\"scroll\">\n{items}</ul>\n") }
}
