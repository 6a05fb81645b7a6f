//! The live lines at the bottom of a terminal: what is running, where, and for how long.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use indicatif::HumanBytes;

use super::phases;
use super::style::{clock, padded};
use crate::event::{Event, Status};
use crate::sys::printable;
use crate::value::Text;

const HOSTS_SHOWN: usize = 6;
/// The hosts that are shown share this many lines of their commands' output.
const OUTPUT_LINES: usize = 6;
const OUTPUT_KEPT: usize = 2048;
/// What follows this in a task's output replaces what came before, as a list of obstacles does.
const FORM_FEED: char = '\x0c';
/// Lines for a task that is over sooner would only flicker.
const NOTICEABLE: Duration = Duration::from_millis(150);

#[derive(Default)]
pub struct Progress {
    play: String,
    /// The present task's phase and turn, which say more than its play.
    phase: Option<String>,
    title: String,
    pub hosts: u64,
    pub done: u64,
    failed: u64,
    running: HashMap<Text, Activity>,
}

struct Activity {
    since: Instant,
    /// The end of the present command's output.
    output: Vec<u8>,
    transfer: Option<(u64, u64)>,
    /// How many are left, and when the next begins.
    retries: Option<(u64, Instant)>,
    deadline: Option<Instant>,
}

impl Progress {
    pub fn observe(&mut self, event: &Event, now: Instant) {
        match event {
            Event::PlayStarted { name, .. } => self.play = name.trim().into(),
            Event::TaskStarted { task, hosts } => {
                self.phase = task.outline.as_ref().map(phases::heading);
                self.title.clone_from(task.outline.as_ref().map_or(&task.title, |it| &it.name));
                (self.hosts, self.done, self.failed) = ((self.running.len() + hosts) as u64, 0, 0);
            }
            Event::HostStarted { host, .. } => {
                let (output, transfer, retries, deadline) = Default::default();
                let activity = Activity { since: now, output, transfer, retries, deadline };
                self.running.insert((*host).clone(), activity);
            }
            Event::HostFinished(report) if self.running.remove(report.host).is_some() => {
                self.done += 1;
                self.failed += u64::from(matches!(
                    report.status,
                    Status::Failed { ignored: false } | Status::Unreachable { ignored: false }
                ));
            }
            Event::ItemFinished { report, .. } => self.update(report.host, |activity| {
                (activity.output, activity.transfer, activity.retries) = Default::default();
            }),
            Event::Output { host, bytes } => self.update(host, |Activity { output, .. }| {
                output.extend(&bytes[bytes.len().saturating_sub(OUTPUT_KEPT)..]);
                output.drain(..output.len().saturating_sub(OUTPUT_KEPT));
            }),
            Event::Transfer { host, done, total } => self.update(host, |activity| {
                activity.transfer = (done != total).then_some((*done, *total));
            }),
            Event::TimeLimit { host, limit } => {
                self.update(host, |activity| activity.deadline = now.checked_add(*limit));
            }
            Event::Retrying { report, retries_left, delay } => self.update(report.host, |it| {
                it.retries = Some((*retries_left, now.checked_add(*delay).unwrap_or(now)));
                it.deadline = None;
                let said = ["stderr", "stdout", "msg"].map(|key| report.result.get(key)?.as_str());
                let said = said.into_iter().flatten().find(|text| !text.is_empty());
                let last = said.and_then(|text| text.trim_end().lines().last()).unwrap_or_default();
                it.output = format!("{}\n", &last[..last.floor_char_boundary(OUTPUT_KEPT)]).into();
            }),
            _ => {}
        }
    }

    fn update(&mut self, host: &Text, change: impl FnOnce(&mut Activity)) {
        self.running.get_mut(host).map(change);
    }

    pub fn is_worth_showing(&self, now: Instant) -> bool {
        self.done > 0 && !self.running.is_empty()
            || self.running.values().any(|activity| now - activity.since > NOTICEABLE)
    }

    /// The task, the play, then the slowest hosts. No line wraps, and there are at most `height`.
    pub fn describe(
        &self,
        now: Instant,
        first_width: usize,
        width: usize,
        height: usize,
    ) -> String {
        let mut running: Vec<_> = self.running.iter().collect();
        running.sort_unstable_by_key(|(host, activity)| (activity.since, host.as_str()));
        let waiting = self.hosts.saturating_sub(self.done + running.len() as u64);
        let mut counts = format!("  {} running", running.len());
        for (count, state) in [(waiting, "waiting"), (self.failed, "failed")] {
            if count > 0 {
                counts += &format!(", {count} {state}");
            }
        }
        let slowest = if running.len() > HOSTS_SHOWN { "; the slowest:" } else { "" };
        let within = self.phase.as_ref().unwrap_or(&self.play);
        let mut lines = vec![format!("{counts} in [{within}]{slowest}")];

        running.truncate(HOSTS_SHOWN);
        let name_width = running.iter().map(|(host, _)| host.len()).max().unwrap_or(0);
        for (host, activity) in &running {
            lines.push(format!("  {}  {}", padded(host.as_str(), name_width), activity.state(now)));
            let output = activity.shown_output(OUTPUT_LINES / running.len());
            lines.extend(output.iter().map(|line| format!("    │ {line}")));
        }
        let rest = lines.iter().take(height.saturating_sub(1)).map(|line| fitted(line, width));
        [fitted(&self.title, first_width)].into_iter().chain(rest).collect::<Vec<_>>().join("\n")
    }
}

impl Activity {
    fn state(&self, now: Instant) -> String {
        let mut parts = vec![clock(now - self.since)];
        parts.extend(self.retries.map(|(left, next)| match next > now {
            true => format!("retry in {}, {left} left", clock_until(next, now)),
            false => format!("retrying, {} more left", left.saturating_sub(1)),
        }));
        parts.extend(self.deadline.map(|end| format!("times out in {}", clock_until(end, now))));
        parts.extend(self.transfer.map(|(done, total)| match total {
            0 => HumanBytes(done).to_string(),
            _ => format!("{} of {}", HumanBytes(done), HumanBytes(total)),
        }));
        parts.join("  ")
    }

    fn shown_output(&self, count: usize) -> Vec<String> {
        let text = String::from_utf8_lossy(&self.output);
        let text = ::console::strip_ansi_codes(&text);
        if let Some((_, page)) = text.rsplit_once(FORM_FEED) {
            return page.lines().take(count).map(String::from).collect();
        }
        // A meter that redraws its line shows only its last state.
        let lines =
            text.lines().filter_map(|line| line.rsplit('\r').find(|it| !it.trim().is_empty()));
        let mut last: Vec<_> = lines.rev().take(count).map(String::from).collect();
        last.reverse();
        last
    }
}

fn fitted(line: &str, width: usize) -> String {
    ::console::truncate_str(&printable(line).replace(['\n', '\t'], " "), width, "…").into_owned()
}

fn clock_until(then: Instant, now: Instant) -> String {
    clock((then - now).saturating_add(Duration::from_millis(999)))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::event::{Detail, Report, TaskInfo};
    use crate::value::{Map, Position};

    #[test]
    fn a_thousand_hosts_fit_a_small_terminal() {
        let task = TaskInfo {
            id: "t".into(),
            title: "Upgrade the control plane, with a title that is far too long".into(),
            module: "command".into(),
            position: Position::of_file("play.yml"),
            included_from: Vec::new(),
            is_handler: false,
            has_rescue: false,
            runs_a_command: true,
            is_message: false,
            outline: None,
            describe: Box::new(Map::new),
        };
        let hosts: Vec<Text> = (0..500).map(|number| format!("n{number}").into()).collect();
        let result = Map::new().with("stderr", "first\nconnection refused\n");
        let report = |host| Report {
            task: &task,
            host: &hosts[host],
            delegate: None,
            status: Status::Failed { ignored: false },
            result: &result,
            is_censored: false,
            is_replayed: false,
            detail: Detail::Ordinary,
            diff: None,
            invocation: None,
            cause: None,
        };
        let (mut progress, start) = (Progress::default(), Instant::now());
        let at = |seconds| start + Duration::from_secs(seconds);
        progress.observe(&Event::PlayStarted { name: "Nodes", describe: &Map::new }, start);
        progress.observe(&Event::TaskStarted { task: &task, hosts: 1000 }, start);
        for (number, host) in hosts.iter().enumerate() {
            progress.observe(&Event::HostStarted { task: &task, host }, at(number.min(9) as u64));
        }
        let long = "x".repeat(5000);
        for event in [
            Event::HostFinished(&report(0)),
            Event::Output { host: &hosts[1], bytes: b"old\n10%\r\x1b[1m90" },
            Event::Output { host: &hosts[1], bytes: b"%\x07\r" },
            Event::TimeLimit { host: &hosts[1], limit: Duration::from_secs(300) },
            Event::Retrying { report: &report(2), retries_left: 7, delay: Duration::from_secs(65) },
            Event::Transfer { host: &hosts[3], done: 1 << 20, total: 4 << 20 },
            Event::Output {
                host: &hosts[3],
                bytes: b"\x0cwaiting for a\n\x0cwaiting for b\nand c\n",
            },
            Event::Output { host: &hosts[4], bytes: long.as_bytes() },
        ] {
            progress.observe(&event, at(10));
        }
        let expected = format!(
            "Upgrade the control plane, with a title…
  499 running, 500 waiting, 1 failed in [Nodes]; the slowest:
  n1  1:09  times out in 4:00
    │ 90%\\u0007
  n2  1:08  retry in 0:05, 7 left
    │ connection refused
  n3  1:07  1.00 MiB of 4.00 MiB
    │ waiting for b
  n4  1:06
    │ {}…
  n5  1:05",
            &long[..72]
        );
        assert_eq!(progress.describe(at(70), 40, 79, 11), expected);
    }
}
