//! A host's result, as Ansible prints it.

use crate::event::Report;
use crate::value::{JsonStyle, Map, Value};

pub fn host_label(report: &Report) -> String {
    match report.delegate.filter(|delegate| *delegate != report.host) {
        Some(delegate) => format!("{} -> {delegate}", report.host),
        None => report.host.to_string(),
    }
}

pub fn json(result: Map, spread: bool) -> String {
    let style = JsonStyle::pretty();
    Value::from(result)
        .to_json(&JsonStyle { indent: style.indent.clone().filter(|_| spread), ..style })
}

/// A result without what its line already says.
pub fn shown_part(report: &Report) -> Map {
    let mut result = report.result.clone();
    let only_message = report.task.is_message && result.contains("msg");
    result.retain(|key, _| match key.as_str() {
        Some("msg") => true,
        _ if only_message => false,
        Some("changed") => !report.task.is_message,
        Some("failed" | "skipped" | "diff" | "warnings") => false,
        _ => true,
    });
    result
}
