use serde::Deserialize;
use toml::{Table, Value as Toml};

use crate::action::{Call, Result};
use crate::module;
use crate::sys::Failure;
use crate::value::Map;
use crate::version::major_minor;

const CRI: &str = "io.containerd.grpc.v1.cri";
const RUNTIME: &str = "io.containerd.cri.v1.runtime";
const IMAGES: &str = "io.containerd.cri.v1.images";

/// containerd 2 splits the CRI plugin in three. These keys stay, and the runtime's has all that
/// the images' does not take.
const SERVER_KEYS: [&str; 6] = [
    "disable_tcp_service",
    "enable_tls_streaming",
    "stream_idle_timeout",
    "stream_server_address",
    "stream_server_port",
    "x509_key_pair_streaming",
];
const IMAGE_KEYS: [&str; 10] = [
    "concurrent_layer_fetch_buffer",
    "image_decryption",
    "image_pull_progress_timeout",
    "image_pull_with_sync_fs",
    "max_concurrent_downloads",
    "pinned_images",
    "registry",
    "runtime_platforms",
    "stats_collect_period",
    "use_local_image_pull",
];
/// Of the images' plugin too, but containerd 1 has them in the table `containerd`.
const SNAPSHOT_KEYS: [&str; 3] =
    ["disable_snapshot_annotations", "discard_unpacked_layers", "snapshotter"];

/// Give the `content` of a `config.toml` for Kubernetes, in the format of that containerd.
///
/// That is version 2 for containerd 1, and version 3 since. It changes nothing.
///
/// ```yaml
/// - kube_containerd_config:
///     version: 2.3.4
///     sandbox_image: registry.k8s.io/pause:3.10.1
///     systemd_cgroup: true
///     settings: {containerd: {snapshotter: native}}
///   register: config
/// ```
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ContainerdConfig {
    /// containerd's version, or what `containerd --version` prints.
    version: String,
    /// The pause image.
    sandbox_image: String,
    /// Whether runc leaves cgroups to systemd.
    systemd_cgroup: bool,
    /// More keys and tables, laid out as in containerd 1's CRI plugin. A key may be dotted.
    #[serde(default)]
    settings: Map,
}

pub async fn run(call: &Call<'_>) -> Result<Map> {
    let config: ContainerdConfig = call.parameters()?;
    Ok(Map::new().with("changed", false).with("content", config.content()?))
}

impl ContainerdConfig {
    fn content(&self) -> module::Result<String> {
        let release = major_minor(&self.version)
            .ok_or_else(|| Failure::new(format!("{:?} names no version", self.version)))?;
        let cri = self.cri_settings()?;
        let (format, plugins) = match release {
            (..2, _) => (2, Table::from_iter([(CRI.to_owned(), cri.into())])),
            _ => (3, split(cri, release)),
        };
        Ok(toml::toml! { version = format  plugins = plugins }.to_string())
    }

    fn cri_settings(&self) -> module::Result<Table> {
        let (image, systemd) = (self.sandbox_image.as_str(), self.systemd_cgroup);
        let mut cri = toml::toml! {
            sandbox_image = image
            [cni]
            bin_dir = "/opt/cni/bin"
            conf_dir = "/etc/cni/net.d"
            [containerd.runtimes.runc]
            runtime_type = "io.containerd.runc.v2"
            options = { SystemdCgroup = systemd }
        };
        for (key, value) in self.settings.named() {
            let wrong = |cause: &str| Failure::because(format!("the setting {key:?}"), cause);
            // By way of JSON, since TOML's serializer refuses the type of our wide integers.
            let value = serde_json::to_value(value).map_err(|error| wrong(&error.to_string()))?;
            let value = Toml::try_from(value).map_err(|_| wrong("TOML cannot hold its value"))?;
            let setting = format!("{key} = {value}").parse::<Table>();
            merge(&mut cri, setting.map_err(|error| wrong(error.message()))?);
        }
        // containerd refuses a folder of hosts beside the older settings that it replaces.
        let registry = table(&mut cri, "registry");
        let configs = registry.get("configs").and_then(Toml::as_table);
        let has_tls = configs.is_some_and(|all| all.values().any(|it| it.get("tls").is_some()));
        let is_older = has_tls || registry.contains_key("mirrors");
        let folder = if is_older { "" } else { "/etc/containerd/certs.d" };
        registry.entry("config_path").or_insert(folder.into());
        Ok(cri)
    }
}

fn split(mut runtime: Table, release: (u32, u32)) -> Table {
    let take = |from: &mut Table, keys: &[&str]| -> Table {
        keys.iter().filter_map(|key| from.remove_entry(*key)).collect()
    };
    let server = take(&mut runtime, &SERVER_KEYS);
    let mut images = take(&mut runtime, &IMAGE_KEYS);
    images.extend(take(table(&mut runtime, "containerd"), &SNAPSHOT_KEYS));
    images.extend(take(&mut runtime, &SNAPSHOT_KEYS));
    if let Some(image) = runtime.remove("sandbox_image") {
        table(&mut images, "pinned_images").entry("sandbox").or_insert(image);
    }
    let handlers = table(table(&mut runtime, "containerd"), "runtimes");
    for handler in handlers.iter_mut().filter_map(|(_, handler)| handler.as_table_mut()) {
        if let Some(mode) = handler.remove("sandbox_mode") {
            handler.entry("sandboxer").or_insert(mode);
        }
    }
    let cni = table(&mut runtime, "cni");
    if release >= (2, 1)
        && let Some(folder) = cni.remove("bin_dir")
    {
        cni.entry("bin_dirs").or_insert(vec![folder].into());
    }
    let plugins = [(IMAGES, images), (RUNTIME, runtime), (CRI, server)].into_iter();
    let plugins = plugins.filter(|(_, settings)| !settings.is_empty());
    plugins.map(|(name, settings)| (name.to_owned(), settings.into())).collect()
}

/// The table under `key`, which takes the place of anything else there.
fn table<'a>(within: &'a mut Table, key: &str) -> &'a mut Table {
    let entry = within.entry(key).or_insert(Table::new().into());
    if !entry.is_table() {
        *entry = Table::new().into();
    }
    entry.as_table_mut().expect("it was just made a table")
}

fn merge(base: &mut Table, more: Table) {
    for (key, value) in more {
        match value {
            Toml::Table(inner) => merge(table(base, &key), inner),
            plain => drop(base.insert(key, plain)),
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value as Json, json};

    use super::*;

    fn config(version: &str, settings: Json) -> module::Result<Json> {
        let task = json!({"version": version, "sandbox_image": "pause:1", "systemd_cgroup": true, "settings": settings});
        let content = serde_json::from_value::<ContainerdConfig>(task).unwrap().content()?;
        Ok(toml::from_str(&content).unwrap())
    }

    #[test]
    fn each_release_gets_its_own_format() {
        let old = config("containerd github.com/containerd/containerd 1.7.24~ds1 1", json!({}));
        let old = old.unwrap();
        assert_eq!(old["version"], 2);
        assert_eq!(old["plugins"][CRI]["sandbox_image"], "pause:1");
        for (version, key, folder) in [
            ("2.0.7", "bin_dir", json!("/opt/cni/bin")),
            (
                "containerd github.com/containerd/containerd/v2 v2.3.4 1",
                "bin_dirs",
                json!(["/opt/cni/bin"]),
            ),
        ] {
            let runc = json!({"runtime_type": "io.containerd.runc.v2", "options": {"SystemdCgroup": true}});
            let expected = json!({"version": 3, "plugins": {
                IMAGES: {
                    "pinned_images": {"sandbox": "pause:1"},
                    "registry": {"config_path": "/etc/containerd/certs.d"},
                },
                RUNTIME: {
                    "cni": {key: folder, "conf_dir": "/etc/cni/net.d"},
                    "containerd": {"runtimes": {"runc": runc}},
                },
            }});
            assert_eq!(config(version, json!({})).unwrap(), expected);
        }
    }

    #[test]
    fn flat_dotted_and_nested_settings_reach_their_plugins() {
        let mirrors = json!({"docker.io": {"endpoint": ["https://mirror.test/\"\n"]}});
        let settings = json!({
            "disable_apparmor": true,
            "max_concurrent_downloads": 9,
            "stream_server_port": "10010",
            "containerd.snapshotter": "native",
            "containerd": {"runtimes": {"runc": {"options": {"BinaryName": "crun"}}}},
            "registry": {"mirrors": mirrors},
        });
        let (old, new) = (config("1.7.31", settings.clone()), config("2.3.4", settings));
        let (old, new) = (&old.unwrap()["plugins"][CRI], &new.unwrap()["plugins"]);
        let options = json!({"SystemdCgroup": true, "BinaryName": "crun"});
        for (before, plugin, after, value) in [
            ("/disable_apparmor", RUNTIME, None, json!(true)),
            ("/max_concurrent_downloads", IMAGES, None, json!(9)),
            ("/stream_server_port", CRI, None, json!("10010")),
            ("/containerd/snapshotter", IMAGES, Some("/snapshotter"), json!("native")),
            ("/containerd/runtimes/runc/options", RUNTIME, None, options),
            ("/registry", IMAGES, None, json!({"mirrors": mirrors, "config_path": ""})),
        ] {
            assert_eq!(old.pointer(before), Some(&value), "{before}");
            assert_eq!(new[plugin].pointer(after.unwrap_or(before)), Some(&value), "{before}");
        }
    }

    #[test]
    fn what_toml_cannot_hold_is_refused_by_name() {
        for settings in [json!({"two words": 1}), json!({"cni": {"conf_dir": null}})] {
            let name = settings.as_object().unwrap().keys().next().unwrap().clone();
            assert!(config("2.3.4", settings).unwrap_err().message.contains(&name));
        }
    }
}
