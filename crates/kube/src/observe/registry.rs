//! Whether a node could pull a release, asked without pulling. A runtime has no such call, so the
//! registry is asked directly, and only where that is what the runtime would do.

use std::path::Path;
use std::time::{Duration, Instant};

use super::{API_SERVER, kubelet, text};
use crate::http::{self, Client, Request, Url};
use crate::module::{Node, patience};
use crate::program;
use crate::runtime::{Runtime, containerd_version};
use crate::version::Version;

const CONTAINERD_SETTINGS: &str = "/etc/containerd/config.toml";
const HOST_FOLDERS: &str = "/etc/containerd/certs.d:/etc/docker/certs.d";
const TIMEOUT: Duration = Duration::from_secs(3);
/// A registry answers 404 for a manifest of a type that was not asked for.
const MANIFEST_TYPES: &str = "application/vnd.oci.image.index.v1+json, \
    application/vnd.oci.image.manifest.v1+json, \
    application/vnd.docker.distribution.manifest.list.v2+json, \
    application/vnd.docker.distribution.manifest.v2+json";

#[derive(Clone, Debug, PartialEq)]
pub enum Obstacle {
    Absent,
    NoConnection,
}

/// The API server's image stands for each release, since only that release's kubeadm can name the rest.
pub fn unavailable(node: &Node, repository: &str, route: &[Version]) -> Vec<(String, Obstacle)> {
    let socket = kubelet::Service::observe(node).settings().runtime_socket();
    let Some(runtime) = socket.as_deref().map(Runtime::at) else { return Vec::new() };
    let images = route.iter().map(|version| format!("{repository}/{API_SERVER}:{version}"));
    let lacking: Vec<_> =
        images.filter(|image| matches!(runtime.has_image(image), Ok(false))).collect();
    let registry = repository.split('/').next().unwrap_or_default();
    if lacking.is_empty() || !pulls_directly(node, &runtime, registry) {
        return Vec::new();
    }
    // A name lookup without a route out can take half a minute.
    let deadline = Instant::now() + 2 * TIMEOUT;
    let ask_aside = |image: String| (image.clone(), patience::start(move || ask("https", &image)));
    let questions: Vec<_> = lacking.into_iter().map(ask_aside).collect();
    let answers = questions.into_iter().filter_map(|(image, answer)| {
        let answer = answer.recv_timeout(deadline.saturating_duration_since(Instant::now()));
        Some((image, answer.unwrap_or(Some(Obstacle::NoConnection))?))
    });
    answers.collect()
}

fn pulls_directly(node: &Node, runtime: &Runtime, registry: &str) -> bool {
    let show = ["show", "--value", "-p", "MainPID", "containerd"];
    let process = program::command(node, "systemctl").args(show).stdout();
    let environment = text::read(format!("/proc/{}/environ", process.unwrap_or_default().trim()));
    let settings = text::read(CONTAINERD_SETTINGS);
    runtime.version().is_ok_and(|name| containerd_version(&name).is_some())
        && !environment.is_empty()
        && !is_diverted(registry, &settings, &environment, &|file| file.exists())
}

/// Whether containerd may go elsewhere for this registry's images: to a mirror, or by a proxy.
fn is_diverted(
    registry: &str,
    settings: &str,
    environment: &str,
    exists: &dyn Fn(&Path) -> bool,
) -> bool {
    let lines = settings.lines().map(str::trim).filter(|line| !line.starts_with('#'));
    let value = |key: &str| {
        let pairs = lines.clone().filter_map(|line| line.split_once('='));
        let values = pairs.filter(|(name, _)| name.trim() == key);
        Vec::from_iter(values.map(|(_, value)| text::unquote(value.trim())))
    };
    let folders = value("config_path").into_iter().chain([HOST_FOLDERS]);
    let with_port = registry.split_once(':').map(|(host, port)| format!("{host}_{port}_"));
    let names = [registry, with_port.as_deref().unwrap_or(registry), "_default"];
    let has_hosts = folders.flat_map(|list| list.split(':')).any(|folder| {
        names.iter().any(|name| exists(&Path::new(folder).join(name).join("hosts.toml")))
    });
    let is_docker_hub = registry == "docker.io" || !registry.contains(['.', ':']);
    has_hosts
        || is_docker_hub
        || !value("endpoint").iter().all(|list| ["", "[]"].contains(list))
        || value("imports").iter().any(|list| *list != "[]")
        || environment.to_lowercase().contains("https_proxy=")
}

/// Nothing if the image is there, or if the registry will not tell a stranger.
fn ask(scheme: &str, image: &str) -> Option<Obstacle> {
    let (registry, rest) = image.split_once('/')?;
    let (name, tag) = rest.rsplit_once(':')?;
    let address = format!("{scheme}://{registry}/v2/{name}/manifests/{tag}");
    let url = Url::parse(&address).ok()?;
    if http::connect(url.host(), url.port().ok()?, TIMEOUT).is_err() {
        return Some(Obstacle::NoConnection);
    }
    let client = Client { use_proxy: false, use_netrc: false, ..Client::default() };
    let headers = vec![("accept".into(), MANIFEST_TYPES.into())];
    let request =
        Request { method: "HEAD", headers, timeout: TIMEOUT, ..Request::get(&address, &[]) };
    match client.send(request).ok()?.status {
        Some(404) => Some(Obstacle::Absent),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use std::io::{BufRead, BufReader, Write};
    use std::net::TcpListener;
    use std::thread;

    use super::*;

    #[test]
    fn a_mirror_or_a_proxy_hides_where_images_come_from() {
        let mirror = "[plugins.cri.registry.mirrors.\"r.test\"]\r\n  endpoint = [\"https://m\"]";
        for (registry, settings, environment, file, expected) in [
            (
                "r.test",
                "imports = []\n# endpoint = [\"a\"]\nendpoint = \"\"",
                "PATH=/bin",
                "",
                false,
            ),
            ("r.test", "", "", "/etc/containerd/certs.d/other.test/hosts.toml", false),
            ("r.test", "", "", "/etc/containerd/certs.d/r.test/hosts.toml", true),
            ("r.test:5000", "", "", "/etc/containerd/certs.d/r.test_5000_/hosts.toml", true),
            ("r.test", "config_path = '/a:/b'", "", "/b/_default/hosts.toml", true),
            ("r.test", mirror, "", "", true),
            ("r.test", "imports = [\"/etc/more.toml\"]", "", "", true),
            ("r.test", "", "A=1\0HTTPS_PROXY=http://p\0", "", true),
            ("someone", "", "", "", true),
        ] {
            let found = is_diverted(registry, settings, environment, &|path| path == file);
            assert_eq!(found, expected, "{registry} {settings} {environment} {file}");
        }
    }

    #[test]
    fn only_a_plain_no_counts_against_an_image() {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let registry = listener.local_addr().unwrap();
        thread::spawn(move || {
            for mut link in listener.incoming().map(Result::unwrap) {
                let lines = BufReader::new(&link).lines().map_while(Result::ok);
                let head = Vec::from_iter(lines.take_while(|line| !line.is_empty()));
                let path = head.first().and_then(|line| line.split(' ').nth(1));
                let status = path.and_then(|path| path.strip_prefix("/v2/a/b/manifests/"));
                let status = status.unwrap_or("500");
                let _ = write!(link, "HTTP/1.1 {status} Some\r\nContent-Length: 0\r\n\r\n");
            }
        });
        for (status, expected) in [(200, None), (401, None), (404, Some(Obstacle::Absent))] {
            assert_eq!(ask("http", &format!("{registry}/a/b:{status}")), expected, "{status}");
        }
        assert_eq!(ask("http", "127.0.0.1:0/a/b:200"), Some(Obstacle::NoConnection));
    }
}
