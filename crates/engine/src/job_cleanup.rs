//! Having nodes forget the jobs whose results the run no longer needs of them.

use super::iteration::Iteration;
use super::{Run, connection};
use crate::journal::identity::Key;
use crate::transport::{Receipt, Target};

/// Names the place where a target's jobs are recorded, in a way that outlasts the process.
pub fn spool_of(target: &Target) -> Key {
    Key::default().then(target.address()).then(target.user().unwrap_or_default())
}

impl Iteration<'_> {
    /// Once the journal has the jobs' results on the disk.
    pub(super) fn release(&self, receipts: Vec<Receipt>) {
        if receipts.is_empty() {
            return;
        }
        let waiting = self.receipts.clone();
        let index = waiting.lock().len();
        waiting.lock().push(receipts);
        let release = move || waiting.lock()[index].drain(..).for_each(Receipt::release);
        self.execution.batch.run.journal.once_durable(release);
    }

    pub(super) fn release_at_once(&self) {
        self.receipts.lock().iter_mut().flat_map(std::mem::take).for_each(Receipt::release);
    }

    /// An earlier invocation may have ended before it could tell the node to forget these.
    pub(super) fn release_earlier_jobs(&self) {
        let (run, jobs) = (&self.execution.batch.run, self.step.take_earlier_jobs());
        if !jobs.is_empty()
            && let Ok(target) = connection::target(self)
        {
            for job in &jobs {
                run.journal.note_release(job, spool_of(&target));
            }
            self.release(jobs.into_iter().map(|it| run.connections.receipt(&target, it)).collect());
        }
    }
}

impl Run {
    /// For a run that has done all its tasks: leaves none of its results on any node.
    pub async fn clean_up_nodes(&self) {
        self.journal.prepare_for_cleanup();
        let mut jobs = self.background_jobs.lock().take_spent();
        // Those of steps that this invocation did not come to, such as a rescue that it did not
        // need.
        let leftovers = self.journal.take_leftover_jobs();
        for target in self.connections.targets() {
            let theirs = leftovers.get(&spool_of(&target)).into_iter().flatten();
            jobs.extend(theirs.map(|job| (job.clone(), target.clone())));
        }
        for (job, target) in jobs {
            self.connections.receipt(&target, job).release();
        }
        self.connections.clean_up().await;
    }
}
