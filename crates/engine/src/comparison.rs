//! Whether the recorded result of a step is still valid.
//!
//! It is if the step would now do the same. Otherwise a file is written again, a handler fires
//! again, or the operator is asked. Whatever runs again is named first.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use super::attempts::Prepared;
use super::iteration::Iteration;
use super::remote::RemoteHost;
use crate::action;
use crate::event::Event;
use crate::journal::identity::{Fingerprint, Key};
use crate::journal::{Change, EarlierRun, Effect, Inputs, InvocationNumber, Phase, named};
use crate::transport::Error;

#[derive(PartialEq)]
pub enum Verdict {
    /// The recorded result is replayed.
    Keep,
    /// The step runs again, with the same answers from its lookups.
    Reapply,
    /// The step runs again as if it had never run.
    Restart,
}

/// The changes that resumes made to nodes, up to the present point of the playbook. A step after
/// this point that is older than they are has not seen them.
#[derive(Default)]
pub struct ResumeChanges {
    /// The change from the latest invocation, with its task and its host in words.
    pub latest: Option<(InvocationNumber, String)>,
    /// The files that were written, by the address of their node.
    written_files: HashMap<String, Vec<(InvocationNumber, PathBuf)>>,
}

/// One finished step, then and now.
struct Comparison<'a> {
    iteration: &'a Iteration<'a>,
    task: String,
    earlier: EarlierRun,
    arguments: Fingerprint,
    /// `None` if they were not recorded, or cannot be worked out.
    inputs: Option<Inputs>,
    /// A digest of all that the step would now be given. The operator's consent is tied to it.
    state: Key,
}

impl Iteration<'_> {
    /// Compares the step with what it did before, and has the journal forget that if it must.
    pub(super) async fn compare(&self, prepared: &Prepared) -> action::Result<Verdict> {
        let Some(earlier) = self.step.take_earlier(|| self.task_description()) else {
            return Ok(Verdict::Keep);
        };
        let inputs = match &earlier.begun.inputs {
            Some(then) => RemoteHost::dry_run(self, prepared, then).await,
            None => None,
        };
        let (description, arguments) = (self.task_description(), Fingerprint::of(&prepared.args));
        let state =
            serde_json::to_vec(&(&description.written, &arguments, &inputs)).unwrap_or_default();
        let state = self.step.key.then(state);
        let comparison = Comparison {
            iteration: self,
            task: description.cited(),
            earlier,
            arguments,
            inputs,
            state,
        };
        if comparison.is_to_run_on_a_new_machine().await? {
            self.step.start_again();
            return Ok(Verdict::Restart);
        }
        let verdict = comparison.verdict().await?;
        if verdict != Verdict::Keep {
            self.collect_earlier_job(prepared).await?;
        }
        match verdict {
            Verdict::Keep => {}
            Verdict::Reapply => self.step.reapply(),
            Verdict::Restart => self.step.start_again(),
        }
        Ok(verdict)
    }

    /// A step must not run again while its first run goes on.
    async fn collect_earlier_job(&self, prepared: &Prepared) -> action::Result<()> {
        let Some(attempt) = self.step.attempt_to_collect() else { return Ok(()) };
        self.step.begin_dry_run();
        self.step.enter_phase(Phase::Attempt(attempt));
        let ending = self.dispatch(prepared, &RemoteHost::new(self, prepared, attempt)).await;
        self.step.enter_phase(Phase::Preparation);
        self.step.end_dry_run();
        match ending {
            Err(error @ action::Error::Transport(Error::Unreachable(_))) => Err(error),
            Err(error) if self.execution.batch.run.operator.has_interrupted() => Err(error),
            _ => Ok(()),
        }
    }

    /// A step that ran has had its effect, whatever its conditions now say.
    pub(super) async fn confirm_skipping(&self) -> action::Result<()> {
        let run = &self.execution.batch.run;
        if run.journal.may_diverge() || self.step.take_earlier(|| self.task_description()).is_none()
        {
            return Ok(());
        }
        let sentence = format!(
            "{} already ran, and its conditions now skip it; the run will go on without it",
            self.task_description().cited()
        );
        run.confirm(vec![self.change(sentence, self.step.unreached_key())]).await
    }

    /// For an iteration that reports a change. Gives the resume that made it, if one did.
    pub(super) fn note_resume_change(&self) -> Option<InvocationNumber> {
        let (invocation_number, inputs) = self.step.ended_in_a_resume()?;
        if let Effect::Writes(path) = inputs.effect {
            let changes = &mut self.execution.batch.run.resume_changes.lock();
            changes
                .written_files
                .entry(inputs.address)
                .or_default()
                .push((invocation_number, path));
        }
        Some(invocation_number)
    }

    fn change(&self, sentence: String, key: Key) -> Change {
        Change { sentence, host: self.execution.owner().map(ToString::to_string), keys: vec![key] }
    }
}

impl Comparison<'_> {
    fn then_and_now(&self) -> Option<(&Inputs, &Inputs)> {
        self.earlier.begun.inputs.as_deref().zip(self.inputs.as_ref())
    }

    fn announce(&self, what: &str) {
        let (task, execution) = (&self.task, self.iteration.execution);
        let text = format!("{task} {what}, for {}.", execution.host);
        execution.batch.run.operator.tell(&Event::Note(&text));
    }

    async fn is_to_run_on_a_new_machine(&self) -> action::Result<bool> {
        let (run, task) = (&self.iteration.execution.batch.run, &self.task);
        let Some((then, now)) = self.then_and_now().filter(|(then, now)| then.node == now.node)
        else {
            return Ok(false);
        };
        let replaced_in = run.journal.replaced_in(&then.machine());
        let replaced_in = replaced_in
            .filter(|invocation_number| *invocation_number >= self.earlier.begun.invocation_number);
        let (node, address) = (&now.node, &now.address);
        let difference = if then.address != *address {
            format!("{node} was at {} and is now at {address}", then.address)
        } else if replaced_in.is_some() {
            format!("{node}, at {address}, is no longer the machine that it was")
        } else {
            return Ok(false);
        };
        let key = Key::default().then(&difference).then_number(replaced_in.unwrap_or(0).into());
        if run.options.resume.same_machine.contains(node) {
            run.journal.accept_key(key.then("same machine"));
        }
        if run.journal.has_accepted(key.then("same machine")) || self.is_kept() {
            return Ok(false);
        }
        let what = if self.iteration.execution.for_all {
            format!("{task}, which ran once for all hosts,")
        } else {
            "the tasks that already ran on it".into()
        };
        let sentence = format!(
            "{difference}; {what} will run again there, unless you give --same-machine {node}"
        );
        let keys = vec![key.then(what)];
        run.confirm(vec![Change { sentence, host: None, keys }]).await?;
        Ok(true)
    }

    /// Whether the operator has said that the step stands, in this invocation or an earlier one.
    fn is_kept(&self) -> bool {
        let run = &self.iteration.execution.batch.run;
        let key = self.state.then("kept");
        if self.iteration.execution.is_among(&run.options.resume.keep) {
            run.journal.accept_key(key);
        }
        run.journal.has_accepted(key)
    }

    async fn verdict(&self) -> action::Result<Verdict> {
        let (iteration, task) = (self.iteration, &self.task);
        if self.is_kept() {
            return Ok(Verdict::Keep);
        }
        if self.is_notified_anew() {
            self.announce("runs again, because it was notified anew");
            return Ok(Verdict::Restart);
        }
        let kept_despite = |difference: &String| {
            let sentence = format!("{task} already ran, and {difference}; it will not run again");
            iteration.change(sentence, self.state)
        };
        let keywords = self.earlier.edited_keywords.as_ref();
        let mut changes =
            Vec::from_iter(keywords.map(|it| kept_despite(&format!("its {it} changed"))));
        let (differences, mut verdict) = (self.differences(), Verdict::Keep);
        match self.earlier.begun.inputs.as_deref().map(|then| &then.effect) {
            Some(Effect::Writes(path)) if !differences.is_empty() => {
                changes.extend(self.obstacle_to_writing(path, &differences.join(", and ")));
                verdict = Verdict::Reapply;
            }
            _ => changes.extend(differences.iter().map(kept_despite).chain(self.unseen_change())),
        }
        iteration.execution.batch.run.confirm(changes).await?;
        if verdict == Verdict::Reapply {
            self.announce(&format!("is applied again, because {}", differences.join(", and ")));
        } else if self.was_overwritten() {
            self.announce("is applied again, because its file was written anew");
            verdict = Verdict::Reapply;
        }
        Ok(verdict)
    }

    fn is_notified_anew(&self) -> bool {
        let triggers = self.iteration.execution.triggers();
        self.earlier.begun.inputs.as_ref().is_some_and(|then| {
            let known: HashSet<_> = then.triggers.iter().collect();
            triggers.iter().any(|trigger| !known.contains(trigger))
        })
    }

    /// How the step now differs, as clauses for a message.
    fn differences(&self) -> Vec<String> {
        let (earlier, mut found) = (&self.earlier, Vec::new());
        let arguments = earlier.begun.arguments.differences(&self.arguments);
        let has_same_arguments = arguments.is_empty();
        if !has_same_arguments {
            found.push(format!("its variables now give another {}", named(arguments)));
        }
        let edits = earlier.edited_sources.iter().map(|it| format!("{} was edited", it.display()));
        match earlier.begun.inputs.as_ref().and_then(|then| then.content) {
            None => found.extend(edits),
            Some(then) => match self.inputs.as_ref().and_then(|now| now.content) {
                Some(now) if now == then => {}
                // A later task may have removed a file that the run made for this one.
                None if earlier.lacks_a_source => {}
                _ if !earlier.edited_sources.is_empty() => found.extend(edits),
                _ if !has_same_arguments => {}
                Some(_) => found.push("what it sends is now different".into()),
                None => found.push("what it sent can no longer be made".into()),
            },
        }
        found.extend(self.other_circumstances());
        found
    }

    fn other_circumstances(&self) -> Vec<String> {
        let Some((then, now)) = self.then_and_now() else { return Vec::new() };
        let mut found = Vec::new();
        if then.node != now.node && then.address != now.address {
            found.push(format!("it would now run on {} instead of {}", now.node, then.node));
        }
        if then.user != now.user {
            found.push("it would now run as another user".into());
        }
        if then.environment != now.environment {
            found.push("its environment is now different".into());
        }
        if then.check_mode != now.check_mode {
            found.push("check mode was turned on or off".into());
        }
        found
    }

    /// `None` if writing the file again gives what a run with the new content would have left.
    fn obstacle_to_writing(&self, path: &Path, differences: &str) -> Option<Change> {
        let (begun, run) = (&self.earlier.begun, &self.iteration.execution.batch.run);
        let listing = |inputs: &Inputs| inputs.content.map(|content| content.listing);
        let only_content_differs = self.other_circumstances().is_empty()
            && begun.arguments.differences(&self.arguments).iter().all(|name| *name == "content")
            && self.then_and_now().is_some_and(|(then, now)| listing(then) == listing(now));
        let caveat = match run.journal.later_dependent(begun, path) {
            Some(later) => format!(", though {later} ran after it and will not run again"),
            None if only_content_differs => return None,
            None => String::new(),
        };
        let sentence = format!(
            "{} already ran, and {differences}; unless you name it with --keep, it will be \
             applied again{caveat}",
            self.task
        );
        Some(self.iteration.change(sentence, self.state.then("again")))
    }

    fn was_overwritten(&self) -> bool {
        let begun = &self.earlier.begun;
        let Some(then) = &begun.inputs else { return false };
        let changes = self.iteration.execution.batch.run.resume_changes.lock();
        let mut written = changes.written_files.get(&then.address).into_iter().flatten();
        written.any(|(invocation_number, path)| {
            *invocation_number > begun.invocation_number && then.effect.is_undone_by(path)
        })
    }

    /// What runs once for all hosts may depend on any of them, in ways that no input shows.
    fn unseen_change(&self) -> Option<Change> {
        let (execution, begun) = (self.iteration.execution, &self.earlier.begun);
        let is_exposed = match &begun.inputs {
            Some(then) => then.effect == Effect::Unknown && then.triggers.is_empty(),
            // It touches no node, or the journal is of version 1.
            None => !execution.batch.run.project.catalog.traits(&execution.info.module).only_waits,
        };
        if !execution.for_all || !is_exposed {
            return None;
        }
        let latest = execution.batch.run.resume_changes.lock().latest.clone();
        let (invocation_number, change) =
            latest.filter(|(invocation_number, _)| *invocation_number > begun.invocation_number)?;
        let sentence = format!(
            "{} already ran once for all hosts, without the change that {change} has made since; \
             it will not run again, unless you name it with --rerun",
            self.task
        );
        Some(
            self.iteration
                .change(sentence, self.iteration.step.key.then_number(invocation_number.into())),
        )
    }
}
