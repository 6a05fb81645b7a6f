//! What an action is given: its arguments, its variables and its host.

use std::sync::Arc;

use futures_util::future::BoxFuture;
use serde::de::DeserializeOwned;

use super::Catalog;
use crate::bundle::Bundle;
use crate::config::Config;
use crate::diagnostic::Diagnostic;
use crate::event::Operator;
use crate::loader::Loader;
use crate::module;
use crate::sys::Failure;
use crate::template::{self, Dialect, Renderer};
use crate::transport::{self, Attachments, Payload, RawOutput};
use crate::value::{Map, Position};
use crate::vars::Variables;

/// Keys of an action's result that instruct the engine, which removes them.
pub mod flags {
    pub const ALWAYS_SHOWN: &str = "_ansible_verbose_always";
    pub const BULKY: &str = "_ansible_verbose_override";
    pub const CACHEABLE: &str = "_ansible_facts_cacheable";
    pub const NO_LOG: &str = "_ansible_no_log";
    /// An action plugin has turned on `diff` for its task.
    pub const SHOWS_DIFF: &str = "_ansible_shows_diff";
    /// An action that touches no node runs again on resume, unless its result has this.
    pub const REMEMBERED: &str = "_ansible_remembered";
    /// Whether the operator gave the hidden answer that was asked for; null if none was.
    pub const HIDDEN_ANSWER: &str = "_ansible_hidden_answer";
}

#[derive(Clone)]
pub struct Call<'a> {
    /// The short name that the task used.
    pub name: &'a str,
    /// Rendered, with defaults applied and omitted parameters removed.
    pub args: Map,
    /// The inventory name of the host that the task is for, even when it is delegated.
    pub host: &'a str,
    /// The task's heading.
    pub title: &'a str,
    pub position: &'a Position,
    pub check_mode: bool,
    pub diff: bool,
    pub verbosity: u8,
    pub dialect: Dialect,
    pub renderer: &'a Renderer,
    pub loader: &'a Loader,
    pub config: &'a Config,
    pub variables: &'a Arc<Variables>,
    pub catalog: &'static Catalog,
    /// From `--bundle`, verified.
    pub bundle: Option<&'a Arc<Bundle>>,
    pub operator: &'a Operator,
    pub remote: &'a dyn Remote,
}

/// The host that the task runs on. The task's become, environment, check mode, `timeout` and
/// `async` apply to all that runs through it.
pub trait Remote: Send + Sync {
    fn target(&self) -> Result<transport::Target>;
    fn run<'a>(
        &'a self,
        module: &'a str,
        args: Map,
        attachments: Attachments,
    ) -> BoxFuture<'a, Result<Map>>;
    /// Runs a module somewhere else, or as someone else, than the task says.
    fn run_on<'a>(
        &'a self,
        target: transport::Target,
        module: &'a str,
        args: Map,
    ) -> BoxFuture<'a, Result<Map>>;
    /// For an action plugin, which chooses for each job what the task otherwise says.
    fn set_mode(&self, mode: JobMode);
    /// The task's `module_defaults` for another native module than its own.
    fn defaults_for(&self, module: &str) -> Result<Map>;
    /// The name of the host that the task is delegated to.
    fn delegate(&self) -> Option<&str>;
    fn raw<'a>(&'a self, command: &'a str) -> BoxFuture<'a, Result<RawOutput>>;
    /// Closes the connection, so that its next use logs in again.
    fn reset(&self) -> BoxFuture<'_, Result<()>>;
    /// Shows how far a download or another long transfer has come.
    fn show_transfer(&self, done: u64, total: u64);
}

/// How the next jobs run.
#[derive(Clone, Default)]
pub struct JobMode {
    pub check_mode: bool,
    pub diff: bool,
    pub environment: Vec<(String, String)>,
    /// Whether the task's `async` applies.
    pub is_async: bool,
    /// Without the task's `become`.
    pub as_login_user: bool,
}

impl Call<'_> {
    pub fn parameters<P: DeserializeOwned>(&self) -> Result<P> {
        Ok(module::parameters(self.name, &self.args)?)
    }

    /// Whether the argument is there and not empty.
    pub fn has(&self, name: &str) -> bool {
        self.args.get(name).is_some_and(|value| !value.is_null() && value.as_str() != Some(""))
    }

    /// Runs a module on the host. A module that fails still gives `Ok`, with `failed` in its result.
    pub async fn run_module(&self, module: &str, args: Map) -> Result<Map> {
        self.run_with(module, args, Vec::new()).await
    }

    /// As [`Call::run_module`], offering the module this content.
    pub async fn run_with(&self, module: &str, args: Map, payloads: Vec<Payload>) -> Result<Map> {
        self.remote.run(module, args, Attachments { payloads, ..Attachments::default() }).await
    }
}

#[derive(Debug)]
pub enum Error {
    Failed(Failure),
    /// Something that the user wrote is wrong, such as a template.
    Invalid(Diagnostic),
    Transport(transport::Error),
}

pub type Result<T> = std::result::Result<T, Error>;

impl From<Failure> for Error {
    fn from(failure: Failure) -> Self {
        Self::Failed(failure)
    }
}

impl From<Diagnostic> for Error {
    fn from(diagnostic: Diagnostic) -> Self {
        Self::Invalid(diagnostic)
    }
}

impl From<template::Error> for Error {
    fn from(error: template::Error) -> Self {
        Self::Invalid(error.into())
    }
}

impl From<transport::Error> for Error {
    fn from(error: transport::Error) -> Self {
        Self::Transport(error)
    }
}
