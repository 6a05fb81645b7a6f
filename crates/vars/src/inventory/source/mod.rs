//! Finds out what each source is, and reads it into the graph.

mod constructed;
pub(super) mod ini;
mod script;
mod toml;
mod tree;

use std::path::Path;
use std::sync::Arc;

use super::Context;
use super::vars_folder::{self, VarsFolder};
use crate::config::{paths, short_name};
use crate::diagnostic::{self, Diagnostic, Result};
use crate::hosts::address;
use crate::hosts::graph::{self, Graph, GroupId, Naming, UNGROUPED};
use crate::loader::Layer;
use crate::value::pattern::Pattern;
use crate::value::{Position, Text, Value};
use crate::yaml::Node;

/// It is no fault for this one to be missing.
const SYSTEM_INVENTORY: &str = "/etc/ansible/hosts";
const FAIL_ON_ANY: &str = "INVENTORY_ANY_UNPARSED_IS_FAILED";
const NOT_SOURCES: [&str; 3] = ["group_vars", "host_vars", "vars_plugins"];

#[derive(Clone, Copy, PartialEq, Eq)]
enum Format {
    Script,
    Plugin,
    Yaml,
    Toml,
    Ini,
}

struct Reader<'a> {
    context: &'a Context,
    graph: Graph,
    folders: Vec<Arc<VarsFolder>>,
    parsed_any: bool,
}

pub(super) fn read_all(context: &Context) -> Result<(Graph, Vec<Arc<VarsFolder>>)> {
    let settings = &context.config.settings;
    let policy = settings.text("TRANSFORM_INVALID_GROUP_CHARS");
    let naming = Naming {
        replace: matches!(policy, Some("always" | "silently")),
        warn: matches!(policy, Some("always" | "never")),
    };
    let graph = Graph::new(naming, context.config.merge_mappings);
    let mut reader = Reader { context, graph, folders: Vec::new(), parsed_any: false };
    for source in context.sources.iter().filter(|source| !source.is_empty()) {
        reader.source(source)?;
    }
    let Reader { mut graph, folders, parsed_any, .. } = reader;
    let nothing = "No inventory was parsed, only implicit localhost is available";
    if !parsed_any && settings.flag("INVENTORY_UNPARSED_IS_FAILED") {
        return Err(Diagnostic::new(nothing).hint("unparsed_is_failed is set"));
    } else if !parsed_any && settings.flag("INVENTORY_UNPARSED_WARNING") {
        diagnostic::warn(Diagnostic::new(nothing));
    }
    graph.settle(&graph.hosts.keys().cloned().collect::<Vec<_>>());
    for name in graph.groups.keys().filter(|name| graph.is_listed(name)) {
        diagnostic::warn(Diagnostic::new(format!(
            "Found both group and host with same name: {name}"
        )));
    }
    Ok((graph, folders))
}

impl Reader<'_> {
    fn source(&mut self, source: &str) -> Result<()> {
        let path = Path::new(source);
        if !path.exists() && source.contains(',') {
            return self.host_list(source);
        }
        let folder = if path.is_dir() { path } else { path.parent().unwrap_or(path) };
        self.folders.push(VarsFolder::open(folder, self.context));
        if path.exists() || source != SYSTEM_INVENTORY { self.path(path, 0) } else { Ok(()) }
    }

    fn host_list(&mut self, list: &str) -> Result<()> {
        let position = Position::of_file(list);
        let expands_ranges = self.is_enabled("advanced_host_list");
        for entry in list.split(',').map(str::trim).filter(|entry| !entry.is_empty()) {
            let (names, port) = match address::parse(entry) {
                Some((host, _)) if expands_ranges || !host.contains('[') => address::expand(entry)?,
                _ => (vec![entry.to_owned()], None),
            };
            add_hosts(&mut self.graph, &names, port, UNGROUPED, &Layer::default(), &position)?;
        }
        self.parsed_any = true;
        Ok(())
    }

    fn path(&mut self, path: &Path, depth: usize) -> Result<()> {
        if !path.exists() {
            let message = format!("Unable to parse {} as an inventory source", path.display());
            return self
                .skip(Diagnostic::new(message).hint("there is no such file or folder"), false);
        }
        if !path.is_dir() {
            return self.file(path, depth);
        }
        for (name, entry) in vars_folder::entries(path, depth)? {
            if !self.is_ignored(&name)? {
                self.path(&entry, depth + 1)?;
            }
        }
        Ok(())
    }

    fn is_ignored(&self, name: &str) -> Result<bool> {
        let settings = &self.context.config.settings;
        // ansible-core 2.19 took `.ini` off the default list.
        let reads_ini = self.context.templar.dialect() >= crate::template::Dialect::V219
            && !settings.is_set("INVENTORY_IGNORE_EXTS");
        let mut endings =
            settings.list("INVENTORY_IGNORE_EXTS").filter(|&it| !reads_ini || it != ".ini");
        if name.starts_with('.')
            || NOT_SOURCES.contains(&name)
            || endings.any(|it| name.ends_with(it))
        {
            return Ok(true);
        }
        for expression in settings.list("INVENTORY_IGNORE_PATTERNS") {
            let found = Pattern::new(expression).and_then(|pattern| pattern.is_found(name));
            if found.map_err(|error| Diagnostic::options(format!("ignore_patterns: {error}")))? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Takes the first format that reads the whole file. A file that none reads stops the run,
    /// unless it was only found in a folder and shows no sign of being an inventory.
    fn file(&mut self, path: &Path, depth: usize) -> Result<()> {
        let formats = self.formats(path);
        let likeliest = self.likeliest(path, &formats);
        let mut failure = Diagnostic::new("no enabled inventory plugin reads this file");
        let mut is_inventory = depth == 0;
        for format in formats {
            let mut graph = self.graph.clone();
            match self.read(format, path, &mut graph) {
                Ok(()) => {
                    (self.graph, self.parsed_any) = (graph, true);
                    return Ok(());
                }
                Err(error) if Some(format) == likeliest => {
                    is_inventory |= match format {
                        Format::Script | Format::Plugin => true,
                        Format::Ini => graph.groups.len() > self.graph.groups.len(),
                        Format::Yaml | Format::Toml => self.names_members(path),
                    };
                    failure = error;
                    if matches!(format, Format::Script | Format::Plugin) {
                        break;
                    }
                }
                Err(_) => {}
            }
        }
        if paths::head(path).starts_with(b"#!") && !paths::is_executable(path) {
            failure = failure.hint("if this is an inventory script, chmod +x it");
        }
        self.skip(failure.at(&Position::of_file(path)), is_inventory)
    }

    /// Whether a file that does not read as an inventory still has the look of one. A playbook has
    /// `hosts` too, but is a list.
    fn names_members(&self, path: &Path) -> bool {
        let Ok(text) = self.context.loader.commented_text(path) else { return true };
        let mut lines = text
            .lines()
            .map(str::trim)
            .filter(|line| !line.is_empty() && !line.starts_with('#') && *line != "---");
        let is_list = lines.clone().next().is_some_and(|line| line.starts_with('-'));
        let is_section = |word| matches!(word, "hosts" | "children");
        !is_list
            && lines.any(|line| {
                line.split(|it: char| !it.is_alphanumeric() && it != '_').any(is_section)
            })
    }

    fn skip(&self, failure: Diagnostic, is_fatal: bool) -> Result<()> {
        let settings = &self.context.config.settings;
        if if settings.is_set(FAIL_ON_ANY) { settings.flag(FAIL_ON_ANY) } else { is_fatal } {
            return Err(failure);
        }
        diagnostic::warn(failure);
        Ok(())
    }

    fn is_enabled(&self, plugin: &str) -> bool {
        let mut enabled = self.context.config.settings.list("INVENTORY_ENABLED");
        enabled.any(|name| short_name(name) == short_name(plugin))
    }

    /// The formats to try, in order.
    fn formats(&self, path: &Path) -> Vec<Format> {
        let extension = path.extension().map(|it| format!(".{}", it.to_string_lossy()));
        let mut yaml_extensions = self.context.config.settings.list("YAML_FILENAME_EXTENSIONS");
        let may_be_yaml = extension.as_ref().is_none_or(|own| yaml_extensions.any(|it| it == own));
        let is_automatic =
            matches!(extension.as_deref(), Some(".yml" | ".yaml")) && self.is_enabled("auto");
        let is_toml = extension.as_deref() == Some(".toml");
        let may_name_plugin = may_be_yaml || extension.as_deref() == Some(".config");
        let document = if may_name_plugin { self.context.loader.yaml(path).ok() } else { None };
        let plugin = document.as_ref().and_then(plugin_name);
        let candidates = [
            (Format::Script, self.is_enabled("script") && paths::is_program(path)),
            (Format::Plugin, plugin.is_some_and(|it| is_automatic || self.is_enabled(it))),
            (Format::Yaml, self.is_enabled("yaml") && may_be_yaml),
            (Format::Toml, self.is_enabled("toml") && is_toml),
            (Format::Ini, self.is_enabled("ini") && !is_toml),
        ];
        candidates.into_iter().filter(|(_, applies)| *applies).map(|(format, _)| format).collect()
    }

    /// The format whose error is worth showing.
    fn likeliest(&self, path: &Path, formats: &[Format]) -> Option<Format> {
        let looks_like_yaml = || {
            let text = self.context.loader.commented_text(path).unwrap_or_default();
            let mut lines = text.lines().map(str::trim);
            let first = lines.find(|line| !line.is_empty() && !line.starts_with('#'));
            first.is_some_and(|line| line.ends_with(':') || line.starts_with(['-', '{']))
        };
        match formats {
            [Format::Yaml, Format::Ini] if path.extension().is_none() && !looks_like_yaml() => {
                Some(Format::Ini)
            }
            _ => formats.first().copied(),
        }
    }

    fn read(&self, format: Format, path: &Path, graph: &mut Graph) -> Result<()> {
        let loader = &self.context.loader;
        match format {
            Format::Script => script::read(path, graph),
            Format::Ini => ini::read(&loader.commented_text(path)?, path, graph),
            Format::Toml => tree::read(&toml::parse(&loader.text(path)?, path)?, graph),
            Format::Yaml => tree::read(&loader.yaml(path)?, graph),
            Format::Plugin => {
                let document = loader.yaml(path)?;
                let plugin = plugin_name(&document).unwrap_or_default();
                match short_name(plugin) {
                    "constructed" => {
                        constructed::read(&document, self.context, &self.folders, graph)
                    }
                    _ => {
                        let mut command =
                            self.context.templar.bridge().inventory_command(plugin, path)?;
                        script::read_listing(&script::ask(&mut command, path)?, graph).map(drop)
                    }
                }
            }
        }
    }
}

fn plugin_name(document: &Node) -> Option<&str> {
    document.get("plugin")?.scalar().and_then(Value::as_str)
}

fn add_hosts(
    graph: &mut Graph,
    names: &[String],
    port: Option<u64>,
    group: GroupId,
    variables: &Layer,
    position: &Position,
) -> Result<()> {
    for name in names {
        let name = Text::trusted(name.as_str());
        graph
            .add_host(&name, || graph::host_defaults(Some(position), port))
            .map_err(|error| error.at(position))?;
        graph.join(&name, group);
        graph.set_host_variables(&name, variables);
    }
    Ok(())
}
