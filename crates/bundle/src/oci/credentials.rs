//! Logins to registries, from where `docker login` and `podman login` keep them.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::env;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::Deserialize;

use super::reference::DOCKER_HUB;
use crate::diagnostic::{self, Diagnostic};
use crate::loader;
use crate::sys::accounts;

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

/// `REGISTRY_AUTH_FILE` alone, or else Docker's file and then podman's.
pub fn files() -> Vec<PathBuf> {
    let named =
        |variable: &str| env::var_os(variable).filter(|it| !it.is_empty()).map(PathBuf::from);
    if let Some(file) = named("REGISTRY_AUTH_FILE") {
        return vec![file];
    }
    let at_home = |folder: &str| Some(env::home_dir()?.join(folder));
    let docker = named("DOCKER_CONFIG").or_else(|| at_home(".docker"));
    let session = match named("XDG_RUNTIME_DIR") {
        Some(folder) => Some(folder.join("containers")),
        None => accounts::current_user().map(|user| format!("/run/containers/{}", user.uid).into()),
    };
    let lasting = named("XDG_CONFIG_HOME").or_else(|| at_home(".config"));
    let podman = session.into_iter().chain(lasting.map(|folder| folder.join("containers")));
    let docker = docker.map(|folder| folder.join("config.json"));
    docker.into_iter().chain(podman.map(|folder| folder.join("auth.json"))).collect()
}

pub fn find(file: &Path, registry: &str, repository: &str) -> Result<Option<Login>, String> {
    let host = host_of(registry);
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
    let helper = settings.cred_helpers.iter().find(|(key, _)| host_of(key) == host);
    let helper = helper.map_or(&settings.creds_store, |(_, helper)| helper);
    if !helper.is_empty()
        && let Some(login) =
            ask_helper(helper, if host == DOCKER_HUB { HUB_KEY } else { registry })?
    {
        return Ok(Some(login));
    }
    let entries = settings.auths.into_iter().filter(|(key, _)| host_of(key) == host);
    let logins = entries.filter_map(|(key, entry)| Some((fit(&key, repository), entry.login()?)));
    Ok(logins.min_by_key(|(fit, _)| Reverse(*fit)).map(|(_, login)| login))
}

/// podman files logins by namespace, and the longest that holds the repository wins. Docker takes
/// any of the host's, so one for another namespace comes last.
fn fit(key: &str, repository: &str) -> Option<usize> {
    match key.trim_end_matches('/').split_once('/').filter(|_| !key.contains("://")) {
        None => Some(0),
        Some((_, path)) => Path::new(repository).starts_with(path).then_some(path.len()),
    }
}

fn host_of(key: &str) -> &str {
    match key.rsplit("://").next().and_then(|rest| rest.split('/').next()).unwrap_or(key) {
        "index.docker.io" | "registry-1.docker.io" => DOCKER_HUB,
        host => host.strip_suffix(":443").unwrap_or(host),
    }
}

fn ask_helper(helper: &str, key: &str) -> Result<Option<Login>, String> {
    let program = format!("docker-credential-{helper}");
    let ask = || {
        let mut command = Command::new(&program);
        command.arg("get").stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null());
        let mut child = command.spawn()?;
        let _ = child.stdin.take().map(|mut input| input.write_all(key.as_bytes()));
        child.wait_with_output()
    };
    let output = ask().map_err(|error| format!("cannot run {program}: {error}"))?;
    if !output.status.success() {
        // A helper also fails when it has no login. A public image needs none, so the pull goes on.
        let said = String::from_utf8_lossy(&output.stdout);
        if !said.contains("credentials not found") {
            let cause = said.lines().next().map_or(output.status.to_string(), str::to_owned);
            diagnostic::warn(Diagnostic::new(format!("{program} failed for {key}: {cause}")));
        }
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
    fn the_longest_namespace_wins() {
        let file = tempfile::NamedTempFile::new().unwrap();
        let keys = ["r.test", "r.test/a", "r.test/a/b", "r.test/c"];
        let auths =
            BTreeMap::from(keys.map(|key| (key, serde_json::json!({"identitytoken": key}))));
        std::fs::write(&file, serde_json::json!({"auths": auths}).to_string()).unwrap();
        for (repository, key) in ["cc/app", "a/app", "a/b", "c/app"].into_iter().zip(keys) {
            let login = find(file.path(), "r.test", repository).unwrap();
            assert!(login == Some(Login::IdentityToken(key.into())), "{repository}");
        }
    }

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
            ("token.test:443", Some(Login::IdentityToken("t".into()))),
            ("token.test", Some(Login::IdentityToken("t".into()))),
            ("empty.test", None),
        ] {
            assert!(find(file.path(), registry, "app").unwrap() == expected, "{registry}");
        }
        std::fs::write(&file, "{\n\"auths\": \"secret\"}").unwrap();
        let message = find(file.path(), "r.test", "app").err().unwrap();
        assert!(message.contains(":2: ") && !message.contains("secret"), "{message}");
    }
}
