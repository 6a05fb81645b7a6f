//! `muster config dump`: each setting, its value and where it came from.

use std::path::PathBuf;

use crate::config::{Config, Definition, definitions, paths};
use crate::diagnostic::Result;
use crate::engine::DEFAULT_FORKS;
use crate::sys::printable;
use crate::value::{JsonStyle, Map, Value};
use crate::yaml;

const HIDDEN: &str = "********";

/// Show the settings from ansible.cfg and the environment
#[derive(clap::Parser)]
#[command(after_help = "Example:\n  muster config dump --only-changed")]
pub struct Args {
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    Dump(Dump),
}

/// Show each setting, its value and where it came from
#[derive(clap::Parser)]
#[command(
    after_help = "Examples:\n  muster config dump\n  muster config dump --only-changed -f json"
)]
struct Dump {
    /// Show only what a file or a variable sets
    #[arg(long, alias = "changed-only")]
    only_changed: bool,

    /// Read this file instead of the first that is found
    #[arg(short, long, value_name = "FILE")]
    config: Option<String>,

    /// How to print them
    #[arg(short, long, default_value = "display")]
    format: Format,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Display,
    Json,
    Yaml,
}

struct Row {
    name: &'static str,
    origin: String,
    value: Value,
    note: Option<&'static str>,
}

impl Args {
    pub fn run(self) -> Result<u8> {
        let Action::Dump(dump) = self.action;
        let config = match dump.config {
            Some(file) => Config::load_from(Some(paths::resolve(&file, None)))?,
            None => Config::load()?,
        };
        let is_wanted = |it: &Definition| !dump.only_changed || config.settings.is_set(it.name);
        let mut rows: Vec<_> =
            definitions().filter(is_wanted).map(|it| Row::of(&it, &config)).collect();
        rows.push(Row::of_file(config.file));
        rows.sort_by_key(|row| row.name);
        let list = || rows.iter().map(Row::fields).collect::<Value>();
        super::print(&match dump.format {
            Format::Display => rows.iter().map(Row::line).collect(),
            Format::Json => list().to_json(&JsonStyle::pretty()) + "\n",
            Format::Yaml => yaml::emit(&list(), &yaml::YamlStyle::default())?,
        })?;
        Ok(0)
    }
}

impl Row {
    fn of(definition: &Definition, config: &Config) -> Self {
        let (name, settings) = (definition.name, &config.settings);
        let place = settings.place(name);
        let value = match (name, &place) {
            // The table has Ansible's defaults, which lookups report but muster does not use.
            ("DEFAULT_FORKS", None) => (DEFAULT_FORKS as u64).into(),
            ("remote_tmp", None) => Value::Null,
            (_, Some(_)) if is_secret(definition, config) => HIDDEN.into(),
            _ => settings.get(name).cloned().unwrap_or_default(),
        };
        let note = match definition.support {
            "accepted" => Some("has no effect in muster"),
            "unsupported" | "refused" => Some("muster supports only the default"),
            _ => None,
        };
        Self { name, origin: place.unwrap_or_else(|| "default".into()), value, note }
    }

    fn of_file(file: Option<PathBuf>) -> Self {
        let value = file.map(Value::from).unwrap_or_default();
        Self { name: "CONFIG_FILE", origin: String::new(), value, note: None }
    }

    fn line(&self) -> String {
        let value = if self.value.is_null() { "None".into() } else { self.value.to_string() };
        let note = self.note.map(|note| format!("  # {note}")).unwrap_or_default();
        let line = format!("{}({}) = {value}{note}", self.name, self.origin);
        format!("{}\n", printable(&line.replace('\n', "\\n")))
    }

    fn fields(&self) -> Value {
        let mut fields = Map::new().with("name", self.name).with("origin", self.origin.as_str());
        fields.insert("value", self.value.clone());
        fields.extend(self.note.map(|note| ("note", note)));
        fields.into()
    }
}

/// The address of a cache such as Redis holds its password.
fn is_secret(definition: &Definition, config: &Config) -> bool {
    let cache = config.settings.text("CACHE_PLUGIN").map(crate::config::short_name);
    definition.is_secret()
        || definition.name == "CACHE_PLUGIN_CONNECTION" && cache != Some("jsonfile")
}
