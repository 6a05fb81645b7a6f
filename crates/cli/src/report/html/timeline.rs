//! The figures from which the page's script draws the timeline and filters by host.

use serde_json::json;

use crate::report::history::{History, Verdict};

pub fn render(history: &History) -> String {
    if history.hosts.is_empty() {
        return String::new();
    }
    let milliseconds = |seconds: f64| (seconds * 1000.0).round() as u64;
    // For each host, four numbers for each task that it did not skip.
    let mut lanes: Vec<Vec<u64>> = vec![Vec::new(); history.hosts.len()];
    for task in history.tasks.values() {
        for (&host, host_run) in
            task.host_runs.iter().filter(|(_, it)| it.verdict != Verdict::Skipped)
        {
            let (start, duration) = (milliseconds(host_run.start), milliseconds(host_run.duration));
            lanes[host].extend([task.about.task as u64, host_run.verdict as u64, start, duration]);
        }
    }
    let figures = json!({
        "duration": milliseconds(history.duration),
        "verdicts": Verdict::ALL.map(Verdict::word),
        "hosts": history.hosts.iter().collect::<Vec<_>>(),
        "lanes": lanes,
    });
    // Without a `<`, nothing in the element can end it.
    let figures = figures.to_string().replace('<', "\\u003c");
    format!(
        "<div id=\"timeline\"><canvas role=\"img\" aria-label=\"Each host's tasks over time\"></canvas></div>\n\
         <p id=\"pointed\"><noscript>The timeline and the filter need JavaScript.</noscript></p>\n\
         <script type=\"application/json\" id=\"figures\">{figures}</script>\n"
    )
}
