//! containerd's files for registry mirrors, authorities and logins, and for a proxy.

use std::collections::BTreeMap;
use std::path::Path;

use serde::Deserialize;
use toml_edit::{Array, DocumentMut, Item, Table, value};

use crate::http::Url;
use crate::module::{Failure, Result};
use crate::steps::runtime_files::RuntimeFile;

const HOSTS_FOLDER: &str = "/etc/containerd/certs.d";
const PROXY_VARIABLES: &str = "/etc/containerd/muster-proxy.env";
const PROXY_DROP_IN: &str = "/etc/systemd/system/containerd.service.d/muster-proxy.conf";
const HEADER: &str = "# Written by muster, from kube_registries.\n";

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Registry {
    mirrors: Vec<String>,
    /// PEM text.
    ca: Option<String>,
    insecure: bool,
    plain_http: bool,
    username: Option<String>,
    password: Option<String>,
}

/// By `HOST` or `HOST:PORT`. None takes away what muster wrote for it.
pub struct Registries<'a>(pub &'a BTreeMap<String, Option<Registry>>);

impl Registries<'_> {
    /// `config` is the text of containerd's own file, which is at `path`.
    pub fn files(&self, path: &Path, config: &str) -> Result<Vec<RuntimeFile>> {
        if self.0.is_empty() {
            return Ok(Vec::new());
        }
        self.check()?;
        // Its error would quote a line, which may hold a password.
        let mut document: DocumentMut = config
            .parse()
            .map_err(|error: toml_edit::TomlError| Failure::at("read", path, error.message()))?;
        let before = document.to_string();
        let registry = registry_table(&mut document)
            .ok_or_else(|| Failure::at("use", path, "its `registry` is not a table"))?;
        let mut files = Vec::new();
        if self.0.values().any(|it| it.as_ref().is_none_or(Registry::needs_hosts_file)) {
            let folder = hosts_folder(registry).map_err(|cause| Failure::at("use", path, cause))?;
            for (name, settings) in self.0 {
                files.extend(self.host_files(
                    &Path::new(&folder).join(name),
                    name,
                    settings.as_ref(),
                ));
            }
        }
        for (name, settings) in self.0 {
            set_login(registry, name, settings.as_ref())
                .ok_or_else(|| Failure::at("use", path, "its `configs` is not a table"))?;
        }
        if document.to_string() != before {
            files.push(RuntimeFile {
                path: path.into(),
                text: Some(document.to_string()),
                needs_restart: true,
            });
        }
        Ok(files)
    }

    fn check(&self) -> Result<()> {
        for (name, settings) in self.0 {
            let wrong =
                |cause: &str| Err(Failure::new(format!("in kube_registries, {name:?} {cause}")));
            let is_allowed =
                |letter: char| letter.is_ascii_alphanumeric() || ".-_:[]".contains(letter);
            if name.is_empty() || name.starts_with('.') || !name.chars().all(is_allowed) {
                return wrong("is no HOST or HOST:PORT");
            }
            let Some(settings) = settings else { continue };
            if settings.username.is_some() != settings.password.is_some() {
                return wrong("needs both a username and a password");
            } else if settings
                .ca
                .as_ref()
                .is_some_and(|ca| !ca.contains("-----BEGIN CERTIFICATE-----"))
            {
                return wrong(
                    "has a `ca` that is not a certificate's PEM text; read its file with lookup('file', ...)",
                );
            } else if settings
                .mirrors
                .iter()
                .any(|url| !url.contains("://") || url.contains('@') || Url::parse(url).is_err())
            {
                return wrong(
                    "has a mirror that is not a URL such as https://mirror.example, with no login in it",
                );
            }
        }
        Ok(())
    }

    /// A mirror's authority is copied here too, so that this folder stands by itself.
    fn host_files(
        &self,
        folder: &Path,
        name: &str,
        settings: Option<&Registry>,
    ) -> Vec<RuntimeFile> {
        let file =
            |name: &str, text| RuntimeFile { path: folder.join(name), text, needs_restart: false };
        let Some(settings) = settings else { return vec![file("hosts.toml", None)] };
        if !settings.needs_hosts_file() {
            return Vec::new();
        }
        let (mut files, mut hosts) = (Vec::new(), DocumentMut::new());
        let mut trust = |table: &mut Table, host: &str| {
            let Some(Some(own)) = self.0.get(host) else { return };
            if let Some(ca) = &own.ca {
                files.push(file(&format!("{host}.pem"), Some(format!("{}\n", ca.trim()))));
                table["ca"] = value(folder.join(format!("{host}.pem")).to_string_lossy().as_ref());
            }
            if own.insecure {
                table["skip_verify"] = value(true);
            }
        };
        if name != "_default" {
            hosts["server"] = value(format!(
                "{}://{}",
                if settings.plain_http { "http" } else { "https" },
                contacted(name)
            ));
        }
        trust(hosts.as_table_mut(), name);
        // containerd 1.7 ignores a file that lacks this table.
        hosts["host"] = Table::new().into();
        for mirror in &settings.mirrors {
            let rest = mirror.split_once("://").unwrap_or_default().1;
            let (host, path) = rest.split_once('/').unwrap_or((rest, ""));
            let mut table = Table::new();
            table["capabilities"] = value(Array::from_iter(["pull", "resolve"]));
            // Otherwise containerd adds /v2 at the end.
            if path.split('/').any(|part| part == "v2") {
                table["override_path"] = value(true);
            }
            trust(&mut table, host);
            hosts["host"][mirror] = table.into();
        }
        files.push(file("hosts.toml", Some(format!("{HEADER}{hosts}"))));
        files
    }
}

impl Registry {
    fn needs_hosts_file(&self) -> bool {
        !self.mirrors.is_empty() || self.ca.is_some() || self.insecure || self.plain_http
    }
}

fn contacted(name: &str) -> &str {
    if name == "docker.io" { "registry-1.docker.io" } else { name }
}

/// A table that is made for this has no heading of its own until it has a value.
fn child<'a>(table: &'a mut Table, key: &str) -> Option<&'a mut Table> {
    let item = table.entry(key).or_insert_with(|| {
        let mut new = Table::new();
        new.set_implicit(true);
        new.into()
    });
    if let Some(inline) = item.as_inline_table() {
        *item = inline.clone().into_table().into();
    }
    item.as_table_mut()
}

/// Each version of the file's format has it under another plugin.
fn registry_table(document: &mut DocumentMut) -> Option<&mut Table> {
    if document.is_empty() {
        document["version"] = value(2);
    }
    let plugin = match document.get("version").and_then(Item::as_integer) {
        None | Some(..2) => "cri",
        Some(2) => "io.containerd.grpc.v1.cri",
        Some(_) => "io.containerd.cri.v1.images",
    };
    ["plugins", plugin, "registry"].into_iter().try_fold(document.as_table_mut(), child)
}

/// One folder, since containerd 2 takes a list of them for one name.
fn hosts_folder(registry: &mut Table) -> std::result::Result<String, &'static str> {
    let has_mirrors =
        registry.get("mirrors").and_then(Item::as_table_like).is_some_and(|it| !it.is_empty());
    let configs = registry.get("configs").and_then(Item::as_table_like);
    if has_mirrors || configs.is_some_and(|all| all.iter().any(|(_, it)| it.get("tls").is_some())) {
        return Err(
            "containerd refuses `registry.mirrors` or `tls` beside a folder of hosts; move those to kube_registries",
        );
    }
    let present = registry.get("config_path").and_then(Item::as_str).unwrap_or_default().to_owned();
    let folder =
        present.split(':').next().filter(|first| !first.is_empty()).unwrap_or(HOSTS_FOLDER);
    if folder != present {
        registry["config_path"] = value(folder);
    }
    Ok(folder.to_owned())
}

/// Unlike a header in hosts.toml, this also serves a registry that hands out tokens.
fn set_login(registry: &mut Table, name: &str, settings: Option<&Registry>) -> Option<()> {
    let Some(settings) = settings else {
        registry
            .get_mut("configs")
            .and_then(Item::as_table_like_mut)
            .map(|all| all.remove(contacted(name)));
        return Some(());
    };
    for (key, wanted) in [("username", &settings.username), ("password", &settings.password)] {
        let Some(wanted) = wanted else { continue };
        let login =
            ["configs", contacted(name), "auth"].into_iter().try_fold(&mut *registry, child)?;
        if login.get(key).and_then(Item::as_str) != Some(wanted) {
            login[key] = value(wanted);
        }
    }
    Some(())
}

/// An empty `url` takes the proxy away. The variables are in a file of root's, since `systemctl show`
/// tells a unit's own to every user.
pub fn proxy_files(url: &str, exceptions: &[String]) -> Result<Vec<RuntimeFile>> {
    let exceptions = exceptions.join(",");
    if !url.is_empty()
        && (!url.contains("://") || format!("{url}{exceptions}").contains(['\n', '\r', '\'']))
    {
        return Err(Failure::new(
            "kube_http_proxy must be a URL such as http://proxy.example:3128",
        ));
    }
    let variables = format!("HTTP_PROXY='{url}'\nHTTPS_PROXY='{url}'\nNO_PROXY='{exceptions}'\n");
    let drop_in = format!("# Written by muster.\n[Service]\nEnvironmentFile={PROXY_VARIABLES}\n");
    let file = |(path, text): (&str, String)| RuntimeFile {
        path: path.into(),
        text: Some(text).filter(|_| !url.is_empty()),
        needs_restart: true,
    };
    Ok([(PROXY_VARIABLES, variables), (PROXY_DROP_IN, drop_in)].map(file).into())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::rules::fixtures::object;

    const CA: &str = "-----BEGIN CERTIFICATE-----\nx";

    fn files(
        config: &str,
        registries: serde_json::Value,
    ) -> Result<BTreeMap<String, Option<String>>> {
        let files = Registries(&object(registries)).files("/c.toml".as_ref(), config)?;
        Ok(files.into_iter().map(|file| (file.path.display().to_string(), file.text)).collect())
    }

    fn parsed(text: &Option<String>) -> serde_json::Value {
        json!(text.as_ref().unwrap().parse::<toml::Table>().unwrap())
    }

    #[test]
    fn a_mirror_gets_its_authority_and_its_login_in_each_format() {
        let wanted = json!({
            "docker.io": {"mirrors": ["https://m.test:5000/v2/hub"]},
            "m.test:5000": {"ca": CA, "username": "u", "password": "p\"\\'"}});
        for (config, plugin) in [
            ("", "io.containerd.grpc.v1.cri"),
            ("# ours\nroot = '/r'\n", "cri"),
            (
                "# ours\r\nversion = 2\r\n[plugins.'io.containerd.grpc.v1.cri']\r\ncni.bin_dir = '/b'\r\nregistry = { config_path = '' }",
                "io.containerd.grpc.v1.cri",
            ),
            (
                "# ours\nversion = 3\n[plugins.'io.containerd.cri.v1.images'.registry]\nconfig_path = '/etc/containerd/certs.d:/x'\n",
                "io.containerd.cri.v1.images",
            ),
        ] {
            let written = files(config, wanted.clone()).unwrap();
            let login = json!({"m.test:5000": {"auth": {"username": "u", "password": "p\"\\'"}}});
            assert_eq!(
                parsed(&written["/c.toml"])["plugins"][plugin]["registry"],
                json!({"config_path": HOSTS_FOLDER, "configs": login})
            );
            let new = written["/c.toml"].as_ref().unwrap();
            assert_eq!(new.contains("# ours"), !config.is_empty());
            assert!(!files(new, wanted.clone()).unwrap().contains_key("/c.toml"), "a second time");

            let ca = format!("{HOSTS_FOLDER}/docker.io/m.test:5000.pem");
            let mirror =
                json!({"capabilities": ["pull", "resolve"], "override_path": true, "ca": ca});
            let expected = json!({"server": "https://registry-1.docker.io", "host": {"https://m.test:5000/v2/hub": mirror}});
            assert_eq!(parsed(&written[&format!("{HOSTS_FOLDER}/docker.io/hosts.toml")]), expected);
            assert!(written.contains_key(&ca));
            let own = parsed(&written[&format!("{HOSTS_FOLDER}/m.test:5000/hosts.toml")]);
            assert_eq!(own["host"], json!({}));
        }
    }

    #[test]
    fn what_containerd_would_refuse_or_ignore_is_refused() {
        let older = "version = 2\n[plugins.'io.containerd.grpc.v1.cri'.registry.mirrors.'docker.io']\nendpoint = ['https://m']";
        for (config, registries, phrase) in [
            (older, json!({"r": {"insecure": true}}), "move those to kube_registries"),
            ("", json!({"../r": {}}), "is no HOST"),
            ("", json!({"r": {"ca": "files/ca.pem"}}), "PEM text"),
            ("", json!({"r": {"username": "u"}}), "both"),
            ("", json!({"r": {"mirrors": ["mirror.test"]}}), "not a URL"),
            ("password = hunter2", json!({"r": {}}), "cannot read /c.toml"),
        ] {
            let message = files(config, registries).unwrap_err().message;
            assert!(message.contains(phrase) && !message.contains("hunter2"), "{message}");
        }
    }
}
