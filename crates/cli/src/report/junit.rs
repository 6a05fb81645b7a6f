//! A run as JUnit XML: a suite for each play, and a case for each task on each host.

use super::history::{History, HostRun, Remark, RemarkKind, Task, Verdict};
use super::markup::escaped;

/// The counts of a suite, or of them all.
#[derive(Default)]
struct Tally {
    tests: usize,
    failures: usize,
    errors: usize,
    skipped: usize,
    time: f64,
}

impl Tally {
    fn count(&mut self, verdict: Verdict, time: f64) {
        self.tests += 1;
        self.time += time;
        match verdict {
            Verdict::Failed => self.failures += 1,
            Verdict::Unreachable | Verdict::Unfinished => self.errors += 1,
            Verdict::Skipped => self.skipped += 1,
            _ => {}
        }
    }

    fn attributes(&self, name: &str) -> String {
        let Self { tests, failures, errors, skipped, time } = self;
        format!(
            "name=\"{}\" tests=\"{tests}\" failures=\"{failures}\" errors=\"{errors}\" \
             skipped=\"{skipped}\" time=\"{time:.3}\"",
            escaped(name)
        )
    }

    fn suite(&self, name: &str, cases: &str) -> String {
        format!("  <testsuite {}>\n{cases}  </testsuite>\n", self.attributes(name))
    }
}

pub fn render(history: &History) -> String {
    let (mut suites, mut total) = (String::new(), Tally::default());
    let tasks: Vec<_> = history.tasks.values().collect();
    for tasks in tasks.chunk_by(|left, right| left.play == right.play) {
        let (mut cases, mut tally) = (String::new(), Tally::default());
        for task in tasks {
            for (&host, host_run) in &task.host_runs {
                cases += &case(history, task, &history.hosts[host], host_run);
                tally.count(host_run.verdict, host_run.duration);
                total.count(host_run.verdict, 0.0);
            }
        }
        suites += &tally.suite(history.play_name(tasks[0]), &cases);
    }
    // Without this, a run that stopped early would look like one that passed.
    if let Some(reason) = history.abrupt_end() {
        let mut tally = Tally::default();
        tally.count(Verdict::Unfinished, 0.0);
        total.count(Verdict::Unfinished, 0.0);
        let error = element("error", &reason, &reason);
        let opening = "<testcase name=\"The run reaches its end\" classname=\"muster\">";
        suites += &tally.suite("muster", &format!("    {opening}{error}</testcase>\n"));
    }
    let attributes = Tally { time: history.duration, ..total }.attributes(&history.title());
    format!(
        "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites {attributes}>\n{suites}</testsuites>\n"
    )
}

fn case(history: &History, task: &Task, host: &str, host_run: &HostRun) -> String {
    let said = host_run.remarks.iter().map(text_of).collect::<Vec<_>>().join("\n");
    let problem = |name| {
        let first = host_run.remarks.iter().find(|remark| remark.kind == RemarkKind::Failure);
        let message = first.map_or(host_run.verdict.word(), |remark| &remark.text);
        element(name, message, &format!("{said}\n{}", task.whereabouts(ToString::to_string)))
    };
    let content = match host_run.verdict {
        Verdict::Failed => problem("failure"),
        Verdict::Unreachable | Verdict::Unfinished => problem("error"),
        Verdict::Skipped => "<skipped/>".into(),
        _ if said.is_empty() => String::new(),
        verdict => format!("<system-out>{}\n{}</system-out>", verdict.word(), escaped(&said)),
    };
    format!(
        "    <testcase name=\"{}\" classname=\"{}\" file=\"{}\" line=\"{}\" time=\"{:.3}\">{content}</testcase>\n",
        escaped(&format!("[{host}] {}", task.about.name)),
        escaped(history.play_name(task)),
        escaped(&task.about.source.file),
        task.about.source.line,
        host_run.duration,
    )
}

fn element(name: &str, message: &str, text: &str) -> String {
    let message = escaped(message.lines().next().unwrap_or_default());
    format!("<{name} message=\"{message}\">{}</{name}>", escaped(text))
}

fn text_of(remark: &Remark) -> String {
    match &remark.item {
        Some(item) => format!("(item={item})\n{}", remark.text),
        None => remark.text.clone(),
    }
}
