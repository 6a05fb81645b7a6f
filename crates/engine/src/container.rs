//! The variables of the `docker`, `podman`, `kubectl` and `chroot` connections.

use super::connection::Settings;
use crate::diagnostic::{Diagnostic, Result};
use crate::playbook::Located;
use crate::sys::split_words;
use crate::template::Renderer;
use crate::transport::{Container, DockerSettings, Kubeconfig, KubectlSettings, Secret, Tool};
use crate::value::{JsonStyle, Value};

/// kubectl's flag, the variables that give it, and the setting that does otherwise.
const KUBECTL_FLAGS: [(&str, &[&str], &str); 6] = [
    ("--namespace", &["ansible_kubectl_namespace"], "kubectl_namespace"),
    ("--context", &["ansible_kubectl_context"], "kubectl_context"),
    ("--server", &["ansible_kubectl_server", "ansible_kubectl_host"], "kubectl_host"),
    (
        "--client-certificate",
        &["ansible_kubectl_client_cert", "ansible_kubectl_cert_file"],
        "kubectl_client_cert",
    ),
    (
        "--client-key",
        &["ansible_kubectl_client_key", "ansible_kubectl_key_file"],
        "kubectl_client_key",
    ),
    (
        "--certificate-authority",
        &["ansible_kubectl_ca_cert", "ansible_kubectl_ssl_ca_cert"],
        "kubectl_ca_cert",
    ),
];

impl Settings<'_> {
    pub fn docker(&self) -> Result<Container> {
        let docker = DockerSettings {
            environment: self.environment("ansible_docker_extra_env")?,
            working_dir: self
                .text_or_setting(&["ansible_docker_working_dir"], "docker_working_dir")?,
            privileged: self
                .flag_or_setting(&["ansible_docker_privileged"], "docker_privileged")?
                .unwrap_or(false),
        };
        let usual = self.container(Tool::Docker(docker), "docker")?;
        Ok(Container {
            arguments: self.words("ansible_docker_extra_args", "docker_extra_args")?,
            name: self.filled("ansible_docker_host")?.unwrap_or(usual.name),
            user: self.filled("ansible_docker_user")?.or(usual.user),
            ..usual
        })
    }

    pub fn podman(&self) -> Result<Container> {
        let executable =
            self.text_or_setting(&["ansible_podman_executable"], "podman_executable")?;
        let usual = self.container(Tool::Podman, executable.as_deref().unwrap_or("podman"))?;
        Ok(Container {
            arguments: self.words("ansible_podman_extra_args", "podman_extra_args")?,
            name: self.filled("ansible_podman_host")?.unwrap_or(usual.name),
            ..usual
        })
    }

    pub fn chroot(&self) -> Result<Container> {
        let executable = self.text_or_setting(&["ansible_chroot_exe"], "chroot_exe")?;
        let usual = self.container(Tool::Chroot, executable.as_deref().unwrap_or("chroot"))?;
        Ok(Container {
            user: Some("root".into()),
            shell: self.filled("ansible_executable")?.unwrap_or(usual.shell),
            ..usual
        })
    }

    pub fn kubectl(&self) -> Result<Container> {
        let kubectl = KubectlSettings {
            container: self.text_or_setting(&["ansible_kubectl_container"], "kubectl_container")?,
            kubeconfig: self.kubeconfig()?,
            token: self.secret_or_setting(
                &["ansible_kubectl_api_key", "ansible_kubectl_token"],
                "kubectl_token",
            )?,
            username: self.text_or_setting(
                &["ansible_kubectl_user", "ansible_kubectl_username"],
                "kubectl_username",
            )?,
            password: self.secret_or_setting(&["ansible_kubectl_password"], "kubectl_password")?,
            environment: self.environment("ansible_kubectl_local_env_vars")?,
        };
        let usual = self.container(Tool::Kubectl(kubectl), "kubectl")?;
        let pod = self.text_or_setting(&["ansible_kubectl_pod"], "kubectl_pod")?;
        Ok(Container { arguments: self.kubectl_flags()?, name: pod.unwrap_or(usual.name), ..usual })
    }

    /// With what the variables that all connections share say.
    fn container(&self, tool: Tool, executable: &str) -> Result<Container> {
        let shell = self.text_or_setting(&["ansible_shell_executable"], "DEFAULT_EXECUTABLE")?;
        Ok(Container {
            tool,
            executable: executable.to_owned(),
            arguments: Vec::new(),
            name: self.address()?,
            user: self.user()?,
            shell: shell.unwrap_or_else(|| "/bin/sh".into()),
            remote_tmp: self.remote_tmp()?,
        })
    }

    fn kubectl_flags(&self) -> Result<Vec<String>> {
        let mut flags = Vec::new();
        for (flag, names, setting) in KUBECTL_FLAGS {
            flags.extend(self.text_or_setting(names, setting)?.map(|it| format!("{flag}={it}")));
        }
        let names = ["ansible_kubectl_validate_certs", "ansible_kubectl_verify_ssl"];
        let validates = self.flag_or_setting(&names, "kubectl_validate_certs")?;
        flags.extend(validates.map(|it| format!("--insecure-skip-tls-verify={}", !it)));
        let extra = self.words("ansible_kubectl_extra_args", "kubectl_extra_args")?;
        for secret in ["token", "password"] {
            let flag = format!("--{secret}");
            if extra.iter().any(|word| word.split('=').next() == Some(&flag)) {
                let problem = format!("{flag} would show in the list of processes");
                let hint = format!("put it in ansible_kubectl_{secret}");
                return Err(self.fault("ansible_kubectl_extra_args", &problem).hint(hint));
            }
        }
        Ok([flags, extra].concat())
    }

    fn kubeconfig(&self) -> Result<Option<Kubeconfig>> {
        let names = ["ansible_kubectl_config", "ansible_kubectl_kubeconfig"];
        if let Some(mapping @ Value::Map(_)) = self.read(&names, rendered)? {
            return Ok(Some(Kubeconfig::Text(Secret(mapping.to_json(&JsonStyle::default())))));
        }
        let file = self.text_or_setting(&names, "kubectl_kubeconfig")?;
        Ok(file.map(|file| Kubeconfig::File(file.into())))
    }

    fn filled(&self, name: &str) -> Result<Option<String>> {
        Ok(self.text(&[name])?.filter(|text| !text.is_empty()))
    }

    fn flag_or_setting(&self, names: &[&str], setting: &str) -> Result<Option<bool>> {
        let read = |text: String| {
            let fault = || self.fault(names[0], &format!("'{text}' is not a valid boolean"));
            Value::from(text.as_str()).to_bool().ok_or_else(fault)
        };
        self.text_or_setting(names, setting)?.map(read).transpose()
    }

    fn words(&self, name: &str, setting: &str) -> Result<Vec<String>> {
        let line = self.text_or_setting(&[name], setting)?.unwrap_or_default();
        split_words(&line).map_err(|failure| self.fault(name, &failure.message))
    }

    fn environment(&self, name: &str) -> Result<Vec<(String, Secret)>> {
        let variables = match self.read(&[name], rendered)? {
            None => return Ok(Vec::new()),
            Some(Value::Map(variables)) => variables,
            Some(other) => {
                return Err(self.fault(name, &format!("must be a mapping, not {}", other.kind())));
            }
        };
        let variable = |(key, value): (&Value, &Value)| match (key.as_str(), value.as_str()) {
            (Some(key), Some(value)) => Ok((key.to_owned(), Secret(value.to_owned()))),
            _ => Err(self.fault(name, &format!("'{key}' and its value must be text; quote them"))),
        };
        variables.iter().map(variable).collect()
    }

    fn fault(&self, variable: &str, problem: &str) -> Diagnostic {
        Diagnostic::new(format!("{variable}: {problem}")).at(&self.task.position)
    }
}

fn rendered(variable: &Located, renderer: &Renderer) -> Result<Option<Value>> {
    Ok(Some(variable.render(renderer)?).filter(|value| !value.is_null() && !value.is_omit()))
}
