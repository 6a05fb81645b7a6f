//! Facts kept between runs, one JSON file for each host, as Ansible's `jsonfile` cache keeps them.

use std::fs::{self, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use crate::config::{Config, short_name};
use crate::diagnostic::{self, Diagnostic, Result};
use crate::loader;
use crate::value::{JsonStyle, Map, Value, bytes};

/// ansible-core 2.19 puts this before a host's name, and the facts inside `PAYLOAD` as JSON text.
const SCHEMA_PREFIX: &str = "s1_";
const PAYLOAD: &str = "__payload__";

pub struct FactCache {
    folder: PathBuf,
    prefix: String,
    /// `None` keeps facts for ever.
    lifetime: Option<Duration>,
}

impl FactCache {
    /// `None` if facts are kept only for the run.
    pub fn open(config: &Config) -> Result<Option<Self>> {
        let settings = &config.settings;
        let plugin = settings.text("CACHE_PLUGIN").unwrap_or("memory");
        match short_name(plugin) {
            "memory" => return Ok(None),
            "jsonfile" => {}
            _ => {
                let message = format!("the fact cache '{plugin}' is not supported");
                let warning = Diagnostic::new(message).hint("use jsonfile, or memory");
                diagnostic::warn(warning.because(diagnostic::Reason::ChangesResults));
                return Ok(None);
            }
        }
        let folder = settings.path("CACHE_PLUGIN_CONNECTION").ok_or_else(|| {
            Diagnostic::options("the jsonfile fact cache needs a folder")
                .hint("set fact_caching_connection")
        })?;
        fs::create_dir_all(&folder)
            .map_err(|error| loader::cannot("create the fact cache", &folder, &error))?;
        let seconds = settings.count("CACHE_PLUGIN_TIMEOUT");
        Ok(Some(Self {
            folder,
            prefix: settings.text("CACHE_PLUGIN_PREFIX").unwrap_or_default().to_owned(),
            lifetime: (seconds > 0).then(|| Duration::from_secs(seconds.into())),
        }))
    }

    /// The host's facts, unless they are missing, expired or damaged. None of their text is trusted.
    pub fn load(&self, host: &str) -> Option<Map> {
        let dated = |file: PathBuf| Some((fs::metadata(&file).ok()?.modified().ok()?, file));
        let (modified, file) = self.files(host).into_iter().filter_map(dated).max()?;
        if self.lifetime.is_some_and(|lifetime| modified.elapsed().is_ok_and(|age| age > lifetime))
        {
            return None;
        }
        let facts = loader::read(&file).ok().and_then(|bytes| parse(&bytes));
        if facts.is_none() {
            let message = format!("ignoring {}: it is not a cache of facts", file.display());
            diagnostic::warn(Diagnostic::new(message));
        }
        facts
    }

    /// Writes the file that ansible-core 2.18 reads, and keeps 2.19's up to date if there is one.
    pub fn store(&self, host: &str, facts: &Map) {
        let [older, newer] = self.files(host);
        let json = bytes::to_json_escapes(Value::from(facts.clone()).to_json(&JsonStyle::pretty()));
        self.write(&older, &json);
        if newer.exists() {
            let wrapped = Value::from(Map::new().with(PAYLOAD, json));
            self.write(&newer, &wrapped.to_json(&JsonStyle::default()));
        }
    }

    /// A cache that cannot be written is a warning, not the end of the run.
    fn write(&self, file: &Path, json: &str) {
        let write = || -> io::Result<()> {
            let mut draft = tempfile::NamedTempFile::new_in(&self.folder)?;
            draft.write_all(json.as_bytes())?;
            draft.as_file().set_permissions(Permissions::from_mode(0o644))?;
            draft.persist(file)?;
            Ok(())
        };
        if let Err(error) = write() {
            diagnostic::warn(loader::cannot("write the fact cache", file, &error));
        }
    }

    pub fn remove(&self, host: &str) {
        for file in self.files(host) {
            if let Err(error) = fs::remove_file(&file)
                && error.kind() != io::ErrorKind::NotFound
            {
                diagnostic::warn(loader::cannot("remove", &file, &error));
            }
        }
    }

    /// The host's file as ansible-core 2.18 names it, and as 2.19 does.
    fn files(&self, host: &str) -> [PathBuf; 2] {
        // `add_host` can take a name from a node, which must not choose a file elsewhere.
        let name = host.replace('/', "%2F");
        ["", SCHEMA_PREFIX].map(|schema| self.folder.join(format!("{}{schema}{name}", self.prefix)))
    }
}

fn parse(bytes: &[u8]) -> Option<Map> {
    let mut stored: Value = Value::from_json(str::from_utf8(bytes).ok()?).ok()?;
    if let Some(payload) = stored.get(PAYLOAD).and_then(Value::as_str) {
        stored = Value::from_json(payload).ok()?;
    }
    unwrapped(&stored).as_map().cloned()
}

/// Without the wrappers in which Ansible records where a value came from.
fn unwrapped(value: &Value) -> Value {
    let tagged = value.get("__ansible_type").and(value.get("value"));
    match tagged.or_else(|| value.get("__ansible_unsafe")) {
        Some(inner) => unwrapped(inner),
        None => value.map_members(unwrapped),
    }
}

#[cfg(test)]
mod tests {
    use std::time::SystemTime;

    use super::*;

    fn cache(folder: impl Into<PathBuf>, lifetime: Option<Duration>) -> FactCache {
        FactCache { folder: folder.into(), prefix: "p_".into(), lifetime }
    }

    fn facts() -> Map {
        Map::new().with("ports", vec![Value::from(80), "é".into()]).with("role", "db")
    }

    #[test]
    fn reads_what_both_versions_of_ansible_wrote() {
        for version in ["2.18", "2.19"] {
            let folder =
                format!("{}/../../tests/samples/facts-{version}", env!("CARGO_MANIFEST_DIR"));
            let loaded = cache(folder, None).load("web").unwrap();
            assert_eq!(loaded, facts());
            assert!(!loaded.get("role").unwrap().as_text().unwrap().is_trusted());
        }
    }

    #[test]
    fn a_stray_byte_is_stored_as_python_stores_it() {
        let folder = tempfile::tempdir().unwrap();
        let (cache, facts) =
            (cache(folder.path(), None), Map::new().with("key", Value::binary([254])));
        cache.store("web", &facts);
        assert!(fs::read_to_string(folder.path().join("p_web")).unwrap().contains(r#""\udcfe""#));
        assert_eq!(cache.load("web"), Some(facts));
    }

    #[test]
    fn facts_last_until_they_expire_or_are_removed() {
        let folder = tempfile::tempdir().unwrap();
        let cache = cache(folder.path(), Some(Duration::from_secs(86_400)));
        for host in ["old", "gone", "../kept"] {
            cache.store(host, &facts());
        }
        let old = fs::File::open(folder.path().join("p_old")).unwrap();
        old.set_modified(SystemTime::UNIX_EPOCH).unwrap();
        cache.remove("gone");
        fs::write(folder.path().join("p_damaged"), "{").unwrap();
        let loaded = ["old", "gone", "damaged", "../kept"].map(|host| cache.load(host));
        assert_eq!(loaded, [None, None, None, Some(facts())]);
    }
}
