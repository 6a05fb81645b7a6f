//! Playbooks, roles and task files, read into validated models that keep their positions.

mod action_groups;
mod arguments;
mod collection;
mod context;
pub mod copies;
pub mod embedded;
mod fields;
mod foreign;
mod import;
mod keywords;
mod paths;
mod play;
mod play_spec;
mod repeated;
mod resolve;
mod role;
mod select;
mod steps;
mod task;
#[cfg(test)]
mod tests;

use std::sync::Arc;

pub use arguments::takes_command;
pub use context::Context;
pub use fields::Located;
pub use import::load;
pub use keywords::Setting;
pub use play::{Play, Prompt};
pub use repeated::Repeated;
pub use resolve::{Implementation, Resolved};
pub use role::{Role, RoleNames, RoleOptions};
pub use select::{TagFilter, starting_at};
pub use steps::{Block, Handler, Reader, RolesAndHandlers, Step};
pub use task::{Kind, Loop, Meta, Task, is_absent_module, unknown_module};

use parking_lot::Mutex;

use crate::action::Catalog;
use crate::bridge::Bridge;
use crate::diagnostic::{Diagnostic, Result};
use crate::template::Dialect;
use crate::vars::Variables;

/// How deep imports and role dependencies may nest. Real projects stay under 20.
const MAX_IMPORT_DEPTH: usize = 100;
/// In one play or one include. Files that each import the next twice pass any limit on depth.
const MAX_IMPORTED_TASKS: usize = 100_000;
const MAX_IMPORTED_PLAYS: usize = 10_000;

/// What everything that is loaded during one run shares.
pub struct Project {
    pub catalog: &'static Catalog,
    pub variables: Arc<Variables>,
    /// While it is only inspected, reading goes on past errors.
    inspection: Option<Mutex<Inspection>>,
    defers_repeats: bool,
}

#[derive(Default)]
struct Inspection {
    errors: Vec<Diagnostic>,
    has_unread_files: bool,
}

impl Project {
    pub fn new(catalog: &'static Catalog, variables: Arc<Variables>) -> Self {
        Self { catalog, variables, inspection: None, defers_repeats: false }
    }

    /// For a run that starts at the top: there may then be a [`Step::Repeated`] among the steps.
    pub fn defer_repeats(&mut self) {
        self.defers_repeats = true;
    }

    /// For looking without running: errors are collected, and no lookup has an effect.
    #[must_use]
    pub fn for_inspection(self) -> Self {
        self.variables.templar.forbid_effects();
        Self { inspection: Some(Mutex::default()), ..self }
    }

    fn is_inspected(&self) -> bool {
        self.inspection.is_some()
    }

    /// During an inspection, notes the error and gives an empty value in its place.
    pub fn tolerate<T: Default>(&self, result: Result<T>) -> Result<T> {
        let Some(inspection) = &self.inspection else { return result };
        Ok(result.map_err(|error| inspection.lock().errors.push(error)).unwrap_or_default())
    }

    /// As [`Project::tolerate`], where the error leaves a whole file or role unread.
    pub fn tolerate_file<T: Default>(&self, result: Result<T>) -> Result<T> {
        if let Some(inspection) = &self.inspection
            && result.is_err()
        {
            inspection.lock().has_unread_files = true;
        }
        self.tolerate(result)
    }

    /// Gives the errors that `read` met to the caller, instead of collecting them.
    pub fn with_own_errors<T>(&self, read: impl FnOnce() -> T) -> (T, Vec<Diagnostic>) {
        let Some(inspection) = &self.inspection else { return (read(), Vec::new()) };
        let earlier = inspection.lock().errors.len();
        let result = read();
        (result, inspection.lock().errors.split_off(earlier))
    }

    pub fn collected_errors(&self) -> Vec<Diagnostic> {
        self.inspection.as_ref().map(|it| it.lock().errors.clone()).unwrap_or_default()
    }

    pub fn has_unread_files(&self) -> bool {
        self.inspection.as_ref().is_some_and(|it| it.lock().has_unread_files)
    }

    pub fn dialect(&self) -> Dialect {
        self.variables.templar.dialect()
    }

    pub fn bridge(&self) -> &Arc<Bridge> {
        self.variables.templar.bridge()
    }
}
