//! The process in which callback plugins run. It is sent events, and sends nothing back.

use std::path::Path;
use std::process::{Command, Stdio};

use serde_json::json;

use super::process::Process;
use super::{Bridge, wire};
use crate::diagnostic::Result;
use crate::value::{Map, Value};

pub struct Callbacks(Process);

pub struct CallbackOptions<'a> {
    /// The plugin that writes the run's output, if muster is not to.
    pub stdout_plugin: Option<&'a str>,
    pub enabled: Vec<&'a str>,
    /// Where what the plugins print goes.
    pub stdout: Stdio,
    /// That of the first playbook.
    pub folder: &'a Path,
    pub extra_vars: Map,
    /// The variable `groups`.
    pub groups: Value,
    /// The command line, under the names that Ansible gives its options.
    pub command_line: Map,
}

impl Bridge {
    /// The files of the site's own callback plugins.
    pub fn site_callbacks(&self) -> Vec<String> {
        self.site.read().callbacks().cloned().collect()
    }

    /// `None` if no plugin turns out to listen.
    pub fn start_callbacks(&self, options: CallbackOptions) -> Result<Option<Callbacks>> {
        let redirect = |command: &mut Command| {
            command.stdout(options.stdout).stderr(Stdio::inherit());
            match std::env::var_os("ANSIBLE_FORCE_COLOR") {
                Some(setting) => command.env("ANSIBLE_FORCE_COLOR", setting),
                None => command.env_remove("ANSIBLE_FORCE_COLOR"),
            };
        };
        let process = Process::start(&self.setup, redirect)
            .map_err(|cause| super::lacks_ansible("a callback plugin", &cause))?;
        process.learn_folders(&self.folders())?;
        let request = json!({
            "operation": "listen",
            "stdout": options.stdout_plugin,
            "enabled": options.enabled,
            "folder": options.folder.to_string_lossy(),
            "extra_vars": wire::encode(&options.extra_vars.into()),
            "groups": wire::encode(&options.groups),
            "options": wire::encode(&options.command_line.into()),
        });
        let is_heard = process.request(&request, None)?.is_truthy();
        Ok(if is_heard { Some(Callbacks(process)) } else { None })
    }
}

impl Callbacks {
    /// Blocks while the plugins are behind. Fails if their process has gone.
    pub fn tell(&self, event: &Value) -> Result<()> {
        if self.0.channel.send(&wire::encode(event)) { Ok(()) } else { Err(self.0.ending()) }
    }

    /// Waits until the plugins have had every event.
    pub fn finish(self) -> Result<()> {
        if self.0.finish() { Ok(()) } else { Err(self.0.ending()) }
    }
}
