//! Logins to registries, from where `docker login` and `podman login` keep them.

use std::collections::BTreeMap;
use std::env;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::Deserialize;

use super::reference::DOCKER_HUB;
use crate::loader;

/// The name under which Docker files Docker Hub's login.
const HUB_KEY: &str = "https://index.docker.io/v1/";

#[derive(PartialEq)]
pub enum Login {
    Password {
        user: String,
        password: String,
    },
    /// Is exchanged for access tokens.
    IdentityToken(String),
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Settings {
    auths: BTreeMap<String, Entry>,
    cred_helpers: BTreeMap<String, String>,
    creds_store: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Entry {
    auth: String,
    #[serde(alias = "Username")]
    username: String,
    #[serde(alias = "Secret")]
    password: String,
    identitytoken: String,
}

/// `REGISTRY_AUTH_FILE`, or else Docker's own file.
pub fn file() -> Option<PathBuf> {
    let named = |variable: &str| env::var_os(variable).map(PathBuf::from);
    named("REGISTRY_AUTH_FILE").or_else(|| {
        let docker = named("DOCKER_CONFIG").or_else(|| Some(env::home_dir()?.join(".docker")));
        Some(docker?.join("config.json"))
    })
}

pub fn find(file: &Path, registry: &str) -> Result<Option<Login>, String> {
    if !file.exists() {
        return Ok(None);
    }
    let text = loader::read_text(file);
    let text = text.map_err(|error| error.to_string())?;
    // serde's own message may quote the value.
    let settings: Settings = match text.trim() {
        "" => Settings::default(),
        _ => serde_json::from_str(&text).map_err(|error| {
            format!("{}:{}: this is not Docker's file of logins", file.display(), error.line())
        })?,
    };
    let helper = settings.cred_helpers.iter().find(|(key, _)| host_of(key) == registry);
    let helper = helper.map_or(&settings.creds_store, |(_, helper)| helper);
    if !helper.is_empty()
        && let Some(login) = ask_helper(helper, registry)?
    {
        return Ok(Some(login));
    }
    let entries = settings.auths.into_iter().filter(|(key, _)| host_of(key) == registry);
    Ok(entries.filter_map(|(_, entry)| entry.login()).next())
}

fn host_of(key: &str) -> &str {
    match key.rsplit("://").next().and_then(|rest| rest.split('/').next()).unwrap_or(key) {
        "index.docker.io" | "registry-1.docker.io" => DOCKER_HUB,
        host => host,
    }
}

fn ask_helper(helper: &str, registry: &str) -> Result<Option<Login>, String> {
    let program = format!("docker-credential-{helper}");
    let ask = || {
        let mut command = Command::new(&program);
        command.arg("get").stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null());
        let mut child = command.spawn()?;
        let key = if registry == DOCKER_HUB { HUB_KEY } else { registry };
        let _ = child.stdin.take().map(|mut input| input.write_all(key.as_bytes()));
        child.wait_with_output()
    };
    let output = ask().map_err(|error| format!("cannot run {program}: {error}"))?;
    // A helper fails when it has no login.
    if !output.status.success() {
        return Ok(None);
    }
    Ok(serde_json::from_slice::<Entry>(&output.stdout).ok().and_then(Entry::login))
}

impl Entry {
    fn login(self) -> Option<Login> {
        let packed = BASE64_STANDARD.decode(self.auth.trim()).ok();
        let packed = packed.and_then(|bytes| String::from_utf8(bytes).ok()).unwrap_or_default();
        match packed.split_once(':').unwrap_or((&self.username, &self.password)) {
            _ if !self.identitytoken.is_empty() => Some(Login::IdentityToken(self.identitytoken)),
            ("<token>", token) => Some(Login::IdentityToken(token.into())),
            ("", _) => None,
            (user, password) => {
                Some(Login::Password { user: user.into(), password: password.into() })
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_login_is_found_however_its_key_is_spelt() {
        let file = tempfile::NamedTempFile::new().unwrap();
        let text = r#"{"auths": {
            "https://index.docker.io/v1/": {"auth": "bWU6cDpx"},
            "r.test:5000": {"username": "me", "password": "p:q"},
            "token.test": {"auth": "bWU6", "identitytoken": "t"},
            "empty.test": {}}}"#;
        std::fs::write(&file, format!("\u{feff}{}", text.replace('\n', "\r\n"))).unwrap();
        let password = || Some(Login::Password { user: "me".into(), password: "p:q".into() });
        for (registry, expected) in [
            ("docker.io", password()),
            ("r.test:5000", password()),
            ("r.test", None),
            ("token.test", Some(Login::IdentityToken("t".into()))),
            ("empty.test", None),
        ] {
            assert!(find(file.path(), registry).unwrap() == expected, "{registry}");
        }
        std::fs::write(&file, "{\n\"auths\": \"secret\"}").unwrap();
        let message = find(file.path(), "r.test").err().unwrap();
        assert!(message.contains(":2: ") && !message.contains("secret"), "{message}");
    }
}
