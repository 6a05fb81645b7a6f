//! Where a task connects and as whom: variables beat keywords, which beat the configuration.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use super::iteration::Iteration;
use crate::config::{Config, short_name};
use crate::diagnostic::{Diagnostic, Result};
use crate::playbook::{Located, Setting, Task};
use crate::template::Renderer;
use crate::transport::{Endpoint, Escalation, Secret, SshSettings, Target};
use crate::value::{Text, Value};
use crate::vars::Stack;

// In each list, the first that is defined wins.
const HOST: &[&str] = &["ansible_ssh_host", "ansible_host"];
const PORT: &[&str] = &["ansible_ssh_port", "ansible_port"];
const USER: &[&str] = &["ansible_ssh_user", "ansible_user"];
const CONNECTION: &[&str] = &["ansible_connection"];
const KEY: &[&str] = &["ansible_ssh_private_key_file", "ansible_private_key_file"];
const KEY_TEXT: &[&str] = &["ansible_ssh_private_key", "ansible_private_key"];
const KEY_PASSPHRASE: &[&str] =
    &["ansible_ssh_private_key_passphrase", "ansible_private_key_passphrase"];
const PASSWORD: &[&str] = &["ansible_ssh_password", "ansible_ssh_pass", "ansible_password"];
const TIMEOUT: &[&str] = &["ansible_ssh_timeout", "ansible_timeout"];
const CHECKING: &[&str] = &["ansible_ssh_host_key_checking", "ansible_host_key_checking"];

/// Reads settings from the variables of the host that is connected to, and the task's keywords.
pub struct Settings<'a> {
    host: Text,
    pub task: &'a Task,
    config: &'a Config,
    stack: Stack,
    /// Renders with the variables of the host that is connected to, which may be a delegate.
    pub theirs: Renderer,
    /// Renders with the variables of the host that the task is for.
    ours: &'a Renderer,
}

pub enum ConnectionKind {
    Local,
    Ssh,
    OpenSsh,
    Docker,
    Podman,
    Kubectl,
    Chroot,
}

impl ConnectionKind {
    pub fn named(name: &str) -> Result<Self> {
        match short_name(name) {
            "local" => Ok(Self::Local),
            "ssh" | "smart" | "paramiko" | "paramiko_ssh" => Ok(Self::Ssh),
            "openssh" => Ok(Self::OpenSsh),
            "docker" | "community.docker.docker" | "community.general.docker" => Ok(Self::Docker),
            "podman" | "containers.podman.podman" => Ok(Self::Podman),
            "kubectl" | "kubernetes.core.kubectl" | "community.kubernetes.kubectl" => {
                Ok(Self::Kubectl)
            }
            "chroot" | "community.general.chroot" => Ok(Self::Chroot),
            other => {
                Err(Diagnostic::new(format!("the connection plugin '{other}' is not supported"))
                    .hint(
                        "muster connects by ssh, openssh, local, docker, podman, kubectl or chroot",
                    ))
            }
        }
    }
}

pub fn target(iteration: &Iteration) -> Result<Target> {
    let execution = iteration.execution;
    let settings = iteration.delegation.settings(&iteration.renderer)?;
    let options = &execution.batch.run.options;
    let kind = ConnectionKind::named(&settings.connection()?);
    let local = |folder| Endpoint::Local { folder };
    let inside = |container| (local(PathBuf::new()), Some(Arc::new(container)));
    let (endpoint, container) = match kind.map_err(|error| error.at(&iteration.task().position))? {
        ConnectionKind::Local => (local(execution.batch.play.folder.clone()), None),
        ConnectionKind::Ssh => (Endpoint::Ssh(settings.ssh(&options.password)?), None),
        ConnectionKind::OpenSsh => (Endpoint::OpenSsh(settings.ssh(&options.password)?), None),
        ConnectionKind::Docker => inside(settings.docker()?),
        ConnectionKind::Podman => inside(settings.podman()?),
        ConnectionKind::Kubectl => inside(settings.kubectl()?),
        ConnectionKind::Chroot => inside(settings.chroot()?),
    };
    Ok(Target { endpoint, container, escalation: settings.escalation(&options.become_password)? })
}

impl<'a> Settings<'a> {
    pub fn new(
        host: Text,
        task: &'a Task,
        config: &'a Config,
        stack: Stack,
        ours: &'a Renderer,
    ) -> Self {
        Self { host, task, config, theirs: stack.renderer(), stack, ours }
    }

    pub fn read<T>(
        &self,
        names: &[&str],
        read: fn(&Located, &Renderer) -> Result<Option<T>>,
    ) -> Result<Option<T>> {
        let defined = names.iter().filter_map(|name| Some((name, self.stack.raw(name)?)));
        for (name, value) in defined {
            let named = |error: Diagnostic| Diagnostic {
                message: format!("{name}: {}", error.message),
                ..error
            };
            let variable = Located { value, position: self.task.position.clone() };
            if let Some(setting) = read(&variable, &self.theirs).map_err(named)? {
                return Ok(Some(setting));
            }
        }
        Ok(None)
    }

    pub fn text(&self, names: &[&str]) -> Result<Option<String>> {
        self.read(names, Located::text)
    }

    fn text_or_keyword(&self, names: &[&str], keyword: Setting) -> Result<Option<String>> {
        let given = match self.text(names)? {
            None => self.task.context.keywords.text(keyword, self.ours)?,
            variable => variable,
        };
        Ok(given.filter(|text| !text.is_empty()))
    }

    fn connection(&self) -> Result<String> {
        let chosen = self.text_or_keyword(CONNECTION, Setting::Connection)?;
        Ok(chosen.unwrap_or_else(|| self.config.transport.clone()))
    }

    pub fn address(&self) -> Result<String> {
        Ok(self
            .text(HOST)?
            .filter(|host| !host.is_empty())
            .unwrap_or_else(|| self.host.to_string()))
    }

    pub fn user(&self) -> Result<Option<String>> {
        Ok(self
            .text_or_keyword(USER, Setting::RemoteUser)?
            .or_else(|| self.config.remote_user.clone()))
    }

    fn port(&self) -> Result<Option<u16>> {
        let Some(text) = self.text_or_keyword(PORT, Setting::Port)? else {
            return Ok(self.config.remote_port);
        };
        let invalid =
            |_| Diagnostic::new(format!("'{text}' is not a port number")).at(&self.task.position);
        text.trim().parse().map(Some).map_err(invalid)
    }

    pub fn has_default(name: &str) -> bool {
        [HOST, PORT, USER, CONNECTION, TIMEOUT, KEY].iter().any(|names| names.contains(&name))
    }

    /// The value in effect for a connection variable.
    pub fn in_effect(&self, name: &str) -> Result<Option<Value>> {
        Ok(match name {
            _ if HOST.contains(&name) => Some(self.address()?.into()),
            _ if PORT.contains(&name) => self.port()?.map(Value::from),
            _ if USER.contains(&name) => self.user()?.map(Value::from),
            _ if CONNECTION.contains(&name) => Some(self.connection()?.into()),
            _ if TIMEOUT.contains(&name) => Some(self.config.timeout.as_secs().into()),
            _ if KEY.contains(&name) => self.text(KEY)?.map(Value::from).or(self
                .config
                .private_key_file
                .as_ref()
                .map(Value::from)),
            _ => None,
        })
    }

    fn ssh(&self, asked_password: &Option<Secret>) -> Result<SshSettings> {
        let config = self.config;
        let or_config = |name, configured: &String| {
            Ok(self.text(&[name])?.unwrap_or_else(|| configured.clone()))
        };
        let timeout = self
            .read(TIMEOUT, Located::number)?
            .and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
        let key = self.text(KEY)?.filter(|path| !path.is_empty());
        Ok(SshSettings {
            host: self.address()?,
            port: self.port()?,
            user: self.user()?,
            password: self.text(PASSWORD)?.map(Secret).or_else(|| asked_password.clone()),
            private_key_file: key.map(Into::into).or_else(|| config.private_key_file.clone()),
            host_key_checking: self
                .read(CHECKING, Located::flag)?
                .unwrap_or(config.host_key_checking),
            timeout: timeout.unwrap_or(config.timeout),
            retries: self
                .read(&["ansible_ssh_retries"], Located::number)?
                .map_or(config.ssh_retries, |count| count as u32),
            executable: or_config("ansible_ssh_executable", &config.ssh_executable)?,
            arguments: [
                ("ansible_ssh_args", &config.ssh_args),
                ("ansible_ssh_common_args", &config.ssh_common_args),
                ("ansible_ssh_extra_args", &config.ssh_extra_args),
            ]
            .into_iter()
            .map(|(name, configured)| or_config(name, configured))
            .collect::<Result<_>>()?,
            remote_tmp: self.remote_tmp()?,
            private_key: self.secret_or_setting(KEY_TEXT, "private_key")?,
            private_key_passphrase: self
                .secret_or_setting(KEY_PASSPHRASE, "private_key_passphrase")?,
        })
    }

    pub fn secret_or_setting(&self, names: &[&str], setting: &str) -> Result<Option<Secret>> {
        Ok(self.text_or_setting(names, setting)?.map(Secret))
    }

    /// A setting's default does not count.
    pub fn text_or_setting(&self, names: &[&str], setting: &str) -> Result<Option<String>> {
        let settings = &self.config.settings;
        let configured =
            || settings.text(setting).filter(|_| settings.is_set(setting)).map(String::from);
        Ok(self.text(names)?.or_else(configured).filter(|text| !text.is_empty()))
    }

    pub fn remote_tmp(&self) -> Result<Option<String>> {
        self.text_or_setting(&["ansible_remote_tmp"], "remote_tmp")
    }

    /// `None` where Ansible would search for one.
    pub fn python(&self) -> Result<Option<String>> {
        let named = self.text_or_setting(&["ansible_python_interpreter"], "INTERPRETER_PYTHON")?;
        Ok(named.filter(|name| name != "auto" && !name.starts_with("auto_")))
    }

    fn escalation(&self, asked_password: &Option<Secret>) -> Result<Option<Escalation>> {
        let config = self.config;
        let wanted = match self.read(&["ansible_become"], Located::flag)? {
            None => self.task.context.keywords.flag(Setting::Become, self.ours)?,
            variable => variable,
        };
        if !wanted.unwrap_or(config.r#become) {
            return Ok(None);
        }
        let method = self.text_or_keyword(&["ansible_become_method"], Setting::BecomeMethod)?;
        let method = short_name(method.as_ref().unwrap_or(&config.become_method));
        let method = method.strip_prefix("community.general.").unwrap_or(method);
        let setting = |name: &str, keyword| {
            self.text_or_keyword(
                &[&format!("ansible_{method}_{name}"), &format!("ansible_become_{name}")],
                keyword,
            )
        };
        let password = self.text(&[
            &format!("ansible_{method}_pass"),
            "ansible_become_pass",
            "ansible_become_password",
        ])?;
        let configured = [&format!("{method}_pass"), "become_pass"].map(|name| {
            config.settings.get(name).and_then(Value::as_str).filter(|text| !text.is_empty())
        });
        let configured =
            configured.into_iter().flatten().next().map(|text| Secret(text.to_owned()));
        Ok(Some(Escalation {
            method: method.to_owned(),
            user: setting("user", Setting::BecomeUser)?
                .unwrap_or_else(|| config.become_user.clone()),
            folder: self
                .text_or_setting(&["ansible_sudo_chdir"], "sudo_chdir")?
                .filter(|_| method == "sudo"),
            allows_same_user: config.settings.flag("BECOME_ALLOW_SAME_USER"),
            password: password.map(Secret).or_else(|| asked_password.clone()).or(configured),
            executable: setting("exe", Setting::BecomeExe)?.or_else(|| config.become_exe.clone()),
            flags: setting("flags", Setting::BecomeFlags)?.or_else(|| config.become_flags.clone()),
        }))
    }
}
