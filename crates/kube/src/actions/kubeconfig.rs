use std::fs::{self, DirBuilder};
use std::io::Write;
use std::os::unix::fs::{DirBuilderExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use rustls::ClientConnection;
use rustls::pki_types::ServerName;
use serde::Deserialize;

use crate::action::{Call, Result};
use crate::api::ADMIN_CONFIG;
use crate::backup;
use crate::http::tls::{self, Trust};
use crate::http::{self, Url};
use crate::module::{self, Failure};
use crate::observe::{Kubeconfig, address, text};
use crate::value::Map;

const TIMEOUT: Duration = Duration::from_secs(5);
/// Every API server's certificate has this name.
const USUAL_NAME: &str = "kubernetes";

/// Write a control plane's `admin.conf` to a file on the controller, for its owner alone.
///
/// Its `server` is the first that answers the controller with the cluster's certificate: the cluster's
/// endpoint, or else one of `fallbacks`. A file there that is not this cluster's alone is moved aside.
///
/// ```yaml
/// - kube_kubeconfig:
///     dest: /home/me/.kube/production.conf
///     fallbacks: ["cp1.example:6443"]
/// ```
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct WriteKubeconfig {
    /// The file, on the controller.
    dest: PathBuf,
    /// `HOST:PORT` to write whether it answers or not, such as that of a tunnel.
    server: Option<String>,
    /// Each `HOST:PORT` to try after the endpoint.
    #[serde(default)]
    fallbacks: Vec<String>,
    /// If none answers, warn and write the endpoint, instead of failing.
    #[serde(default)]
    best_effort: bool,
}

pub async fn run(call: &Call<'_>) -> Result<Map> {
    let task: WriteKubeconfig = call.parameters()?;
    let mut read = call.run_module("slurp", Map::new().with("src", ADMIN_CONFIG)).await?;
    let Some(content) = read.remove("content") else { return Ok(read) };
    let content = STANDARD
        .decode(content.to_string())
        .map_err(|error| Failure::at("read", ADMIN_CONFIG, error))?;
    let check_mode = call.check_mode;
    super::watched(call, move |_| {
        task.write(&Kubeconfig::parse(&String::from_utf8_lossy(&content)), check_mode)
    })
    .await
}

impl WriteKubeconfig {
    fn write(&self, admin: &Kubeconfig, check_mode: bool) -> module::Result<Map> {
        let mut warnings = Vec::new();
        let (server, certified_name) = self.choose_server(admin, &mut warnings)?;
        let (content, present) =
            (admin.with_server(&server, certified_name)?, text::read(&self.dest));
        let is_private =
            self.dest.metadata().is_ok_and(|file| file.permissions().mode() & 0o077 == 0);
        let is_due = content != present || !is_private;
        if is_due && !check_mode {
            let earlier = Kubeconfig::parse(&present);
            if !present.is_empty()
                && (earlier.authority() != admin.authority() || earlier.cluster_count() > 1)
            {
                let aside = PathBuf::from(format!("{}.{}", self.dest.display(), backup::stamp()));
                fs::copy(&self.dest, &aside)
                    .map_err(|error| Failure::at("write", &aside, error))?;
                warnings.push(format!(
                    "{} was for another cluster too; that is now {}",
                    self.dest.display(),
                    aside.display()
                ));
            }
            write_private(&self.dest, &content)
                .map_err(|error| Failure::at("write", &self.dest, error))?;
        }
        let result = Map::new().with("changed", is_due).with("server", server);
        Ok(result.with("dest", self.dest.display().to_string()).with("warnings", warnings))
    }

    /// With the name to ask its certificate for, if that lacks the server's own.
    fn choose_server(
        &self,
        admin: &Kubeconfig,
        warnings: &mut Vec<String>,
    ) -> module::Result<(String, Option<&'static str>)> {
        let authority = admin
            .authority_certificate()
            .ok_or_else(|| Failure::at("use", ADMIN_CONFIG, "it holds no CA certificate"))?;
        let endpoint = admin.server().unwrap_or_default().to_owned();
        let given =
            self.server.as_deref().map(|it| address::api_url(it.trim_start_matches("https://")));
        // On the controller, a node's loopback address is another machine.
        let own = Some(endpoint.clone()).filter(|url| !address::is_loopback(url));
        let usual = own.into_iter().chain(self.fallbacks.iter().map(|it| address::api_url(it)));
        let candidates: indexmap::IndexSet<_> =
            if given.is_some() { given.iter().cloned().collect() } else { usual.collect() };
        let mut troubles = Vec::new();
        for url in &candidates {
            match certified_name(url, &authority) {
                Ok(name) => return Ok((url.clone(), name)),
                Err(trouble) => troubles.push(format!("{url} ({trouble})")),
            }
        }
        let trouble = format!("no API server answers the controller: {}", troubles.join(", "));
        if given.is_none() && !self.best_effort {
            return Err(Failure::new(format!(
                "{trouble}. Set kube_kubeconfig_server to where you reach it"
            )));
        }
        warnings.push(trouble);
        Ok(given.map_or((endpoint, None), |url| (url, Some(USUAL_NAME))))
    }
}

/// Shakes hands as kubectl would. None if the certificate has the URL's own host.
fn certified_name(
    url: &str,
    authority: &str,
) -> std::result::Result<Option<&'static str>, Box<dyn std::error::Error>> {
    let mut file = tempfile::NamedTempFile::new()?;
    file.write_all(authority.as_bytes())?;
    let (config, url) =
        (Arc::new(tls::config(Trust::File(file.path()), None, &[])?), Url::parse(url)?);
    let connect = || -> std::result::Result<_, Box<dyn std::error::Error>> {
        let socket = http::connect(url.host(), url.port()?, TIMEOUT)?;
        socket.set_read_timeout(Some(TIMEOUT))?;
        Ok(socket)
    };
    let session = |name: &str| -> std::result::Result<_, Box<dyn std::error::Error>> {
        Ok(ClientConnection::new(config.clone(), ServerName::try_from(name.to_owned())?)?)
    };
    if session(url.host())?.complete_io(&mut connect()?).is_ok() {
        return Ok(None);
    }
    session(USUAL_NAME)?.complete_io(&mut connect()?)?;
    Ok(Some(USUAL_NAME))
}

/// A temporary file is its owner's alone from the start.
fn write_private(path: &Path, content: &str) -> std::io::Result<()> {
    let folder = path.parent().unwrap_or(path);
    DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
    let mut file = tempfile::NamedTempFile::new_in(folder)?;
    file.write_all(content.as_bytes())?;
    file.persist(path).map(drop).map_err(|refusal| refusal.error)
}
