//! The lines of `muster exec`, which are those of `ansible`.

use super::lines::Options;
use super::result::{json, shown_part};
use super::style::Tone;
use super::{Layout, diff};
use crate::event::{Event, Report, Status};
use crate::value::Value;

pub fn render(event: &Event, options: &Options, out: &mut String) {
    let report = match event {
        Event::HostFinished(report) => report,
        Event::Note(text) => return options.line(out, Tone::Plain, text),
        _ => return,
    };
    let (word, tone) = match report.status {
        Status::Ok => ("SUCCESS", Tone::Ok),
        Status::Changed => ("CHANGED", Tone::Changed),
        Status::Skipped => {
            return options.line(out, Tone::Skipped, &format!("{} | SKIPPED", report.host));
        }
        Status::Failed { .. } => ("FAILED!", Tone::Failed),
        Status::Unreachable { .. } => ("UNREACHABLE!", Tone::Failed),
    };
    out.push_str(&diff::of_report(report, options.diff_context, options.palette));
    let verdict = verdict(report, word, options.layout);
    options.line(out, tone, &format!("{} | {verdict}", report.host));
}

fn verdict(report: &Report, word: &str, layout: Layout) -> String {
    let result = report.result;
    let field = |key| result.get(key).map(Value::to_string).unwrap_or_default();
    let is_command =
        report.task.runs_a_command && result.contains("rc") && !result.contains("ansible_job_id");
    let (plain_word, status) = (word.trim_end_matches('!'), field("rc"));
    match (layout, is_command) {
        (Layout::AdHoc, true) => {
            let said = [field("stdout"), field("stderr"), field("msg")].concat();
            format!("{plain_word} | rc={status} >>\n{}", said.strip_suffix('\n').unwrap_or(&said))
        }
        (_, true) => {
            let flat = |key| field(key).replace('\n', "\\n").replace('\r', "\\r");
            let errors = result.flag("stderr").then(|| format!(" (stderr) {}", flat("stderr")));
            let errors = errors.unwrap_or_default();
            format!("{plain_word} | rc={status} | (stdout) {}{errors}", flat("stdout"))
        }
        (Layout::AdHocOneLine, _) if result.flag("unreachable") => {
            format!("{word}: {}", field("msg"))
        }
        _ => format!("{word} => {}", json(shown_part(report), layout == Layout::AdHoc)),
    }
}
