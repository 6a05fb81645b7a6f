//! Finding a job's module, and what follows from it for the job.

use super::{BUILTIN, Entry, foreign};
use crate::protocol::Job;
use crate::value::Map;

/// A list of modules for each part of muster that has any. It points at their statics: a crate that
/// copied one's value would compile every module in it again.
#[derive(Clone, Copy)]
pub struct Registry(pub &'static [&'static &'static [Entry]]);

impl Registry {
    pub fn all(self) -> impl Iterator<Item = &'static Entry> {
        self.0.iter().flat_map(|list| **list)
    }

    /// Finds a module by its short name.
    pub fn find(self, name: &str) -> Option<&'static Entry> {
        self.all().find(|entry| entry.name == name)
    }

    /// As [`Registry::find`], with the module that only the bridge sends.
    pub fn for_job(self, job: &Job) -> Option<&'static Entry> {
        static BRIDGE: Entry = Entry::of::<foreign::Foreign>(BUILTIN, foreign::FOREIGN);
        if job.module == BRIDGE.name { Some(&BRIDGE) } else { self.find(&job.module) }
    }

    /// False for a job that may be run any number of times, and so needs no record.
    pub fn needs_record(self, job: &Job) -> bool {
        !job.check_mode || self.needs_own_process(job)
    }

    pub fn needs_own_process(self, job: &Job) -> bool {
        job.background
            || job.timeout.is_some()
            || self.for_job(job).is_some_and(|entry| entry.isolated)
    }

    /// Only a change is kept: any other result of a quick module can be had by running it again.
    pub fn is_worth_keeping(self, job: &Job, result: &Map) -> bool {
        // As in Ansible, `async_status` reports no change when it removes a job.
        let collects_jobs = || self.for_job(job).is_some_and(|entry| entry.traits.collects_jobs);
        result.flag("changed") || (result.contains("erased") && collects_jobs())
    }
}
