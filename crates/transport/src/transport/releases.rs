//! Letting a node forget the jobs whose results are safe with the controller.

use std::sync::Arc;

use parking_lot::Mutex;

use crate::protocol::{Request, frame};

/// `Release` frames that wait to be sent to one agent, or to the next that takes its place.
#[derive(Default)]
pub struct Releases(Mutex<Waiting>);

#[derive(Default)]
struct Waiting {
    with_next_job: Vec<u8>,
    at_close: Vec<u8>,
}

pub struct Receipt {
    releases: Arc<Releases>,
    id: String,
    was_resent: bool,
}

impl Receipt {
    /// A job that was sent twice is kept to the end, in case its first copy is still on its way.
    pub fn release(self) {
        let release = frame::encode(&Request::Release { id: self.id }, &[]).unwrap_or_default();
        let Waiting { with_next_job, at_close } = &mut *self.releases.0.lock();
        if self.was_resent { at_close } else { with_next_job }.extend(release);
    }
}

/// Frames on their way. Unless they are known to have arrived, they go back to wait.
pub struct ReleasesInFlight<'a> {
    releases: &'a Releases,
    pub frames: Vec<u8>,
}

impl ReleasesInFlight<'_> {
    pub fn has_arrived(mut self) {
        self.frames.clear();
    }
}

impl Drop for ReleasesInFlight<'_> {
    fn drop(&mut self) {
        self.releases.0.lock().at_close.append(&mut self.frames);
    }
}

impl Releases {
    pub fn receipt(self: &Arc<Self>, id: String, was_resent: bool) -> Receipt {
        Receipt { releases: self.clone(), id, was_resent }
    }

    pub fn for_a_job(&self) -> ReleasesInFlight<'_> {
        ReleasesInFlight {
            releases: self,
            frames: std::mem::take(&mut self.0.lock().with_next_job),
        }
    }

    pub fn all(&self) -> ReleasesInFlight<'_> {
        let Waiting { with_next_job, at_close } = std::mem::take(&mut *self.0.lock());
        ReleasesInFlight { releases: self, frames: [with_next_job, at_close].concat() }
    }

    pub fn is_empty(&self) -> bool {
        let waiting = self.0.lock();
        waiting.with_next_job.is_empty() && waiting.at_close.is_empty()
    }
}
