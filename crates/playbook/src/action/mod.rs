//! The controller's half of a task. A task whose name is not here goes straight to its module.

mod backend;
mod call;
mod catalog;
mod connection;
mod control;
mod downloads;
mod files;
pub mod foreign;
mod invocation;
mod plugin;
mod shell;
pub mod wording;

use futures_util::future::BoxFuture;

pub use call::{Call, Error, JobMode, Remote, Result, flags};
pub use catalog::Catalog;
pub use downloads::{run_module, urls_of};
pub use invocation::invocation;
pub use plugin::PluginCall;

use connection::wait_for_connection::{self, WaitForConnection};

use self::control::validate_argument_spec;
use crate::diagnostic::Diagnostic;
pub use crate::module::Signature;
use crate::module::Traits;
use crate::template::Renderer;
use crate::value::Map;
use crate::vars::Variables;

const BUILTIN: &str = "ansible.builtin";

pub struct Action {
    /// The collection whose name may qualify the action's.
    pub collection: &'static str,
    pub name: &'static str,
    /// The struct that names and documents its parameters, unless its module's does.
    pub signature: Option<Signature>,
    /// `None` if they are its module's.
    pub traits: Option<&'static Traits>,
    pub scheduling: Scheduling,
    pub result_kind: ResultKind,
    /// Parameters that reach the action as they were written.
    pub unrendered: &'static [&'static str],
    /// False for an action that has work left when its module ends, or files to send to it.
    pub allows_async: bool,
    /// Its first job takes the controller's files, and it does nothing before that but read them.
    pub sends_files: bool,
    /// The part of its work that needs no node and has no effect, for `muster check`. It takes the
    /// rendered arguments, and fails if the action would.
    pub rehearse: Option<Rehearsal>,
    /// For an action that only judges variables: its checks, each of which stands alone. With them
    /// `muster check` judges what it can, and a failed run names the place of the wrong value.
    pub audits: Option<Audits>,
    pub run: for<'a> fn(&'a Call<'a>) -> BoxFuture<'a, Result<Map>>,
}

type Rehearsal = fn(&Map, &Renderer) -> Result<()>;
type Audits = fn(&Map, &Variables) -> Vec<Audit>;
/// Gives all that is wrong with one variable.
pub type Audit = Box<dyn Fn(&Renderer) -> Vec<Diagnostic>>;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Scheduling {
    Parallel,
    /// For what keeps the order in which hosts come, as a group does.
    InHostOrder,
    /// On the first host alone.
    Once,
}

/// What the engine takes from the result's `ansible_facts`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum ResultKind {
    Facts,
    SetVariables,
    IncludedVariables,
    /// Nothing; but `add_host` in the result names a host that joins the play's lists.
    Host,
    /// Nothing; but the host has joined a group.
    Groups,
    /// Just data: the result's keys are the user's to choose.
    PlainData,
}

impl Action {
    pub const fn with(self, traits: &'static Traits) -> Self {
        Self { traits: Some(traits), ..self }
    }

    pub const fn scheduled(self, scheduling: Scheduling) -> Self {
        Self { scheduling, ..self }
    }

    pub const fn rehearsed_by(self, rehearse: Rehearsal) -> Self {
        Self { rehearse: Some(rehearse), ..self }
    }

    pub const fn audited_by(self, audits: Audits) -> Self {
        Self { audits: Some(audits), ..self }
    }

    pub const fn refusing_async(self) -> Self {
        Self { allows_async: false, ..self }
    }

    pub const fn sending_files(self) -> Self {
        Self { sends_files: true, ..self }
    }

    pub const fn returning(self, result_kind: ResultKind) -> Self {
        Self { result_kind, ..self }
    }

    pub const fn leaving_unrendered(self, unrendered: &'static [&'static str]) -> Self {
        Self { unrendered, ..self }
    }
}

/// An entry for an `async fn(&Call) -> Result<Map>`, and for its parameter struct if it has its own.
#[macro_export]
macro_rules! action_entry {
    ($collection:expr, $name:literal, $run:path) => {
        Action {
            collection: $collection,
            name: $name,
            signature: None,
            traits: None,
            scheduling: $crate::action::Scheduling::Parallel,
            result_kind: $crate::action::ResultKind::Facts,
            unrendered: &[],
            allows_async: true,
            sends_files: false,
            rehearse: None,
            audits: None,
            run: |call| Box::pin($run(call)),
        }
    };
    ($collection:expr, $name:literal, $run:path, $parameters:ty) => {
        Action {
            signature: Some($crate::action::Signature::of::<$parameters>()),
            ..$crate::action_entry!($collection, $name, $run)
        }
    };
}
pub use action_entry as action;

/// The actions of Ansible's collections, in alphabetical order within its collection.
#[rustfmt::skip]
pub static ACTIONS: &[Action] = &[
    action!(BUILTIN, "add_host", control::groups::add_host, control::groups::AddHost).with(&control::groups::TRAITS).scheduled(Scheduling::Once).returning(ResultKind::Host),
    action!(BUILTIN, "assemble", files::assemble::run).sending_files().refusing_async(),
    action!(BUILTIN, "assert", control::assert::run, control::assert::Assert).with(&control::assert::TRAITS).leaving_unrendered(&["that"]).rehearsed_by(control::assert::rehearse),
    action!(BUILTIN, "async_status", connection::async_status::run),
    action!(BUILTIN, "copy", files::copy::run).sending_files().refusing_async(),
    action!(BUILTIN, "debug", control::debug::run, control::debug::Debug).with(&control::debug::TRAITS).returning(ResultKind::PlainData),
    action!(BUILTIN, "fail", control::fail::run, control::fail::Fail).rehearsed_by(control::fail::rehearse),
    action!(BUILTIN, "fetch", files::fetch::run).refusing_async(),
    action!(BUILTIN, "gather_facts", control::gather_facts::run, control::gather_facts::GatherFacts).with(&control::gather_facts::TRAITS),
    action!(BUILTIN, "group_by", control::groups::group_by, control::groups::GroupBy).with(&control::groups::TRAITS).scheduled(Scheduling::InHostOrder).returning(ResultKind::Groups),
    action!(BUILTIN, "include_vars", control::include_vars::run, control::include_vars::IncludeVars).with(&control::include_vars::TRAITS).returning(ResultKind::IncludedVariables),
    action!(BUILTIN, "package", backend::package),
    action!(BUILTIN, "pause", control::pause::run, control::pause::Pause).with(&control::pause::TRAITS).scheduled(Scheduling::Once),
    action!(BUILTIN, "raw", connection::raw::run, connection::raw::Raw).with(&connection::raw::TRAITS),
    action!(BUILTIN, "reboot", connection::reboot::run, connection::reboot::Reboot),
    action!(BUILTIN, "script", files::script::run).sending_files().refusing_async(),
    action!(BUILTIN, "service", backend::service),
    action!(BUILTIN, "set_fact", control::set_fact::run, control::set_fact::SetFact).with(&control::set_fact::TRAITS).returning(ResultKind::SetVariables),
    action!(BUILTIN, "set_stats", control::set_stats::run, control::set_stats::SetStats),
    action!(BUILTIN, "setup", control::gather_facts::run),
    action!(BUILTIN, "shell", shell::run),
    action!(BUILTIN, "template", files::template::run, files::template::Template).with(&files::template::TRAITS).rehearsed_by(files::template::rehearse).sending_files().refusing_async(),
    action!(BUILTIN, "unarchive", files::unarchive::run).sending_files().refusing_async(),
    action!(BUILTIN, "uri", files::uri::run).sending_files(),
    action!(BUILTIN, "validate_argument_spec", validate_argument_spec::run, validate_argument_spec::ValidateArgumentSpec).with(&validate_argument_spec::TRAITS).audited_by(validate_argument_spec::audits),
    action!(BUILTIN, "wait_for_connection", wait_for_connection::run, WaitForConnection),
    action!("ansible.posix", "synchronize", files::synchronize::run),
];
