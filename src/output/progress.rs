//! The live lines at the bottom of a terminal: what is running, where, and for how long.

use std::time::Instant;

use indexmap::IndexMap;

use super::style::printable;
use crate::event::Event;
use crate::value::Text;

const HOSTS_SHOWN: usize = 6;
const LONGEST_NEWS: usize = 400;

#[derive(Default)]
pub struct Progress {
    title: String,
    pub hosts: u64,
    pub done: u64,
    /// The longest running first.
    running: IndexMap<Text, Activity>,
}

struct Activity {
    since: Instant,
    /// The last line of output, how far a transfer is, or the retries left.
    news: String,
}

impl Progress {
    pub fn observe(&mut self, event: &Event) {
        match event {
            Event::TaskStarted { task, hosts } => {
                self.title.clone_from(&task.title);
                (self.hosts, self.done) = ((self.running.len() + hosts) as u64, 0);
            }
            Event::HostStarted { host } => {
                self.running.insert(
                    (*host).clone(),
                    Activity { since: Instant::now(), news: String::new() },
                );
            }
            Event::HostFinished(report) => {
                self.done += u64::from(self.running.shift_remove(report.host).is_some())
            }
            Event::Output { host, bytes, .. } => {
                let text =
                    String::from_utf8_lossy(&bytes[bytes.len().saturating_sub(LONGEST_NEWS)..]);
                if let Some(line) = text.rsplit(['\n', '\r']).find(|line| !line.trim().is_empty()) {
                    self.update(host, line.trim().to_owned());
                }
            }
            Event::Transfer { host, done, total } => {
                self.update(
                    host,
                    format!(
                        "{} of {}",
                        indicatif::HumanBytes(*done),
                        indicatif::HumanBytes(*total)
                    ),
                );
            }
            Event::Retrying { report, retries_left, .. } => {
                self.update(report.host, format!("{retries_left} retries left"))
            }
            _ => {}
        }
    }

    fn update(&mut self, host: &Text, news: String) {
        if let Some(activity) = self.running.get_mut(host) {
            activity.news = news;
        }
    }

    pub fn is_idle(&self) -> bool {
        self.running.is_empty()
    }

    /// The task's title, then a line for each of the slowest hosts. No line wraps.
    pub fn describe(&self, first_width: usize, width: usize) -> String {
        let fitted = |line: &str, width| {
            ::console::truncate_str(&printable(line).replace(['\n', '\t'], " "), width, "…")
                .into_owned()
        };
        let mut lines = vec![fitted(&self.title, first_width)];
        for (host, Activity { since, news }) in self.running.iter().take(HOSTS_SHOWN) {
            let seconds = since.elapsed().as_secs();
            lines.push(fitted(
                &format!("  {host}  {}:{:02}  {news}", seconds / 60, seconds % 60),
                width,
            ));
        }
        let more = self.running.len().saturating_sub(HOSTS_SHOWN);
        lines.extend((more > 0).then(|| format!("  and {more} more")));
        lines.join("\n")
    }
}
