//! Giving kubectl its configuration and credentials, with no secret on its command line.

use std::env;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use serde_json::json;
use tempfile::NamedTempFile;

use super::exec::private_file;
use super::{Kubeconfig, KubectlSettings};
use crate::sys::error_text;
use crate::transport::{AttemptError, Secret};

/// The entry in `users` that holds the credentials from the host's variables.
const USER: &str = "muster-connection";

#[derive(Default)]
pub struct Access {
    pub arguments: Vec<OsString>,
    pub environment: Vec<(OsString, OsString)>,
    pub files: Vec<NamedTempFile>,
}

/// Credentials go into a kubeconfig of their own, which kubectl merges with the user's.
pub fn access(settings: &KubectlSettings, arguments: &[String]) -> Result<Access, AttemptError> {
    let KubectlSettings { token, username, password, .. } = settings;
    let environment = settings.environment.iter();
    let environment = environment.map(|(name, value)| (name.into(), (&value.0).into())).collect();
    let mut access = Access { environment, ..Access::default() };
    let chosen = match &settings.kubeconfig {
        None => None,
        Some(Kubeconfig::File(file)) => Some(existing(file)?),
        Some(Kubeconfig::Text(text)) => Some(access.keep(&text.0)?),
    };
    if token.is_none() && username.is_none() && password.is_none() {
        let flag = chosen.into_iter().flat_map(|file| ["--kubeconfig".into(), file.into()]);
        access.arguments.extend(flag);
        return Ok(access);
    }

    let mut files = chosen.map_or_else(|| access.default_files(), |file| vec![file]);
    let has_server = arguments.iter().any(|it| it.starts_with("--server") || it.starts_with("-s"));
    if !has_server && !files.iter().any(|file| file.exists()) {
        // In a pod, kubectl would go on as that pod's service account.
        let problem = "a token or a password needs ansible_kubectl_host or a kubeconfig";
        return Err(AttemptError::failed(problem));
    }
    let text = |secret: &Option<Secret>| secret.as_ref().map(|it| it.0.clone());
    let user = json!({"token": text(token), "username": username, "password": text(password)});
    let credentials =
        json!({"apiVersion": "v1", "kind": "Config", "users": [{"name": USER, "user": user}]});
    files.insert(0, access.keep(&credentials.to_string())?);
    let list = env::join_paths(files).map_err(|_| {
        AttemptError::failed("with a token or a password, a kubeconfig's path cannot hold `:`")
    })?;
    access.environment.push(("KUBECONFIG".into(), list));
    access.arguments.push(format!("--user={USER}").into());
    Ok(access)
}

/// kubectl passes over a missing file in `KUBECONFIG`.
fn existing(file: &Path) -> Result<PathBuf, AttemptError> {
    file.metadata().map(|_| file.to_owned()).map_err(|error| {
        let (file, cause) = (file.display(), error_text(&error));
        AttemptError::refused(format!("cannot read the kubeconfig {file}: {cause}"))
    })
}

impl Access {
    fn keep(&mut self, content: &str) -> Result<PathBuf, AttemptError> {
        let file = private_file(content)?;
        let path = file.path().to_owned();
        self.files.push(file);
        Ok(path)
    }

    /// What kubectl reads when it is told of no file.
    fn default_files(&self) -> Vec<PathBuf> {
        let variable = |name: &str| {
            let given = self.environment.iter().find(|(given, _)| given == name);
            given.map(|(_, value)| value.clone()).or_else(|| env::var_os(name))
        };
        match variable("KUBECONFIG").filter(|list| !list.is_empty()) {
            Some(list) => env::split_paths(&list).collect(),
            None => variable("HOME").iter().map(|it| Path::new(it).join(".kube/config")).collect(),
        }
    }
}
