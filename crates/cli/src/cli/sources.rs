//! The flags that say what to read: inventories, extra variables and vault passwords.

use std::collections::HashSet;
use std::collections::btree_map::Entry;
use std::os::unix::fs::FileTypeExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use clap::builder::{PossibleValuesParser, TypedValueParser};

use super::vault::passwords::Request;
use crate::config::{Config, paths};
use crate::diagnostic::{Diagnostic, Result};
use crate::inventory::Inventory;
use crate::journal::PipedVariables;
use crate::loader::{self, Loader, key_value};
use crate::sys::shell_quote;
use crate::template::{Dialect, Templar};
use crate::value::{Position, Text};
use crate::vars::magic::Invocation;
use crate::vars::{Layer, Variables};
use crate::yaml;
use crate::yaml::DuplicateKeys;

pub const COMMAND_LINE: &str = "<command line>";

#[derive(clap::Args, Clone, Default)]
pub struct SourceArgs {
    /// An inventory file, folder or script, or host names with commas; may be repeated
    #[arg(short, long, alias = "inventory-file", value_name = "SOURCE")]
    pub inventory: Vec<String>,

    /// Only the hosts that also match this pattern, or that are listed in @FILE
    #[arg(short, long, value_name = "PATTERN", overrides_with = "limit")]
    pub limit: Option<String>,

    /// Variables that beat all others: NAME=VALUE, YAML, JSON or @FILE; may be repeated
    #[arg(short, long, value_name = "VARIABLES")]
    pub extra_vars: Vec<String>,

    /// The version of ansible-core whose rules apply where they differ [default: 2.18, or 'dialect'
    /// under [muster] in ansible.cfg]
    #[arg(long, env = "MUSTER_DIALECT", value_parser = dialects())]
    dialect: Option<Dialect>,

    #[command(flatten)]
    pub vault: VaultArgs,

    /// For a resume: what the run read from pipes, which give nothing a second time.
    #[arg(skip)]
    pub earlier_pipes: Option<PipedVariables>,
}

fn dialects() -> impl TypedValueParser<Value = Dialect> {
    PossibleValuesParser::new(Dialect::ALL.map(Dialect::name))
        .map(|name| Dialect::named(&name).unwrap_or_default())
}

#[derive(clap::Args, Clone, Default)]
pub struct VaultArgs {
    /// A vault password as [LABEL@]SOURCE, from a file, a script or 'prompt'; may be repeated
    #[arg(long, value_name = "ID")]
    vault_id: Vec<String>,

    /// A file that holds the vault password, or a script that prints it
    #[arg(long, alias = "vault-pass-file", value_name = "FILE")]
    vault_password_file: Vec<String>,

    /// Ask for the vault password
    #[arg(short = 'J', long, alias = "ask-vault-pass", conflicts_with = "vault_password_file")]
    ask_vault_password: bool,
}

impl VaultArgs {
    pub fn request(&self, config: &Config) -> Request {
        let request = Request {
            ids: self.vault_id.clone(),
            files: self.vault_password_file.clone(),
            ask: self.ask_vault_password,
            ..Default::default()
        };
        request.with_configured(config)
    }
}

pub struct Sources {
    pub config: Arc<Config>,
    pub loader: Arc<Loader>,
    pub templar: Arc<Templar>,
    /// With the limit applied.
    pub inventory: Inventory,
    pub extra_vars: Arc<Layer>,
    pub inventory_sources: Vec<String>,
    pub limit: Option<String>,
    pub piped_variables: PipedVariables,
}

impl Sources {
    /// For a command that looks at variables and runs nothing.
    pub fn into_variables(self) -> Result<Arc<Variables>> {
        let Self {
            config, loader, templar, inventory, extra_vars, inventory_sources, limit, ..
        } = self;
        let invocation = Invocation { limit, inventory_sources, ..Invocation::default() };
        Variables::new(config, loader, templar, inventory, extra_vars, &invocation)
    }
}

/// The flag before each of its values, as a shell takes them. Each word starts with a space.
pub fn retyped<'a>(flag: &str, values: impl IntoIterator<Item = &'a String>) -> String {
    String::from_iter(values.into_iter().flat_map(|it| [format!(" {flag} "), shell_quote(it)]))
}

impl SourceArgs {
    /// For another command that is to read the same files. Values given with `-e` are left out,
    /// because one may be a secret.
    pub fn retyped(&self) -> String {
        let is_file = |it: &&String| file_named_by(it).is_some_and(|file| file.is_file());
        retyped("-i", &self.inventory)
            + &retyped("-e", self.extra_vars.iter().filter(is_file))
            + &retyped("--vault-id", &self.vault.vault_id)
            + &retyped("--vault-password-file", &self.vault.vault_password_file)
            + if self.vault.ask_vault_password { " -J" } else { "" }
    }

    pub fn open(&self, mut config: Config) -> Result<Sources> {
        config.dialect = self.dialect.unwrap_or(config.dialect);
        let config = Arc::new(config);
        let duplicate_keys = match config.settings.text("DUPLICATE_YAML_DICT_KEY") {
            Some("error") => DuplicateKeys::Error,
            Some("ignore") => DuplicateKeys::Ignore,
            _ => DuplicateKeys::Warn,
        };
        let secrets = self.vault.request(&config).gather(&config)?;
        let loader = Arc::new(Loader::new(secrets).with_duplicate_keys(duplicate_keys));
        let templar = Templar::new(config.dialect, config.clone(), loader.clone());

        let mut extra_vars = Layer::default();
        let piped_variables = self.read_pipes()?;
        for (index, argument) in self.extra_vars.iter().enumerate() {
            let layer = match (piped_variables.get(&index), file_named_by(argument)) {
                (Some(bytes), Some(pipe)) => {
                    Layer::from_node(&loader.yaml_from(bytes.clone(), &pipe)?)?
                }
                _ => read_extra_vars(argument, &loader)?,
            };
            extra_vars.supersede(&layer, config.merge_mappings);
        }
        let extra_vars = Arc::new(extra_vars);

        let given = if self.inventory.is_empty() { &config.inventory } else { &self.inventory };
        let inventory_sources: Vec<_> = given.iter().map(|source| absolute(source)).collect();
        let mut inventory =
            Inventory::load(&inventory_sources, &config, &loader, &templar, &extra_vars)?;
        if let Some(pipe) = inventory_sources.iter().map(Path::new).find(|path| is_pipe(path))
            && self.earlier_pipes.is_some()
            && inventory.host_names().is_empty()
        {
            return Err(empty_pipe("its inventory", pipe));
        }
        let limit = self.limit.clone().filter(|limit| !limit.is_empty());
        if let Some(limit) = &limit {
            inventory.set_limit(limit)?;
        }
        Ok(Sources {
            config,
            loader,
            templar,
            inventory,
            extra_vars,
            inventory_sources,
            limit,
            piped_variables,
        })
    }

    fn read_pipes(&self) -> Result<PipedVariables> {
        let mut piped = self.earlier_pipes.clone().unwrap_or_default();
        let mut drained = HashSet::new();
        for (index, argument) in self.extra_vars.iter().enumerate() {
            if let Some(pipe) = file_named_by(argument).filter(|path| is_pipe(path))
                && let Entry::Vacant(entry) = piped.entry(index)
            {
                // A journal of version 1 does not have them.
                let is_empty = entry.insert(loader::read(&pipe)?).is_empty();
                if drained.insert(pipe.clone()) && is_empty && self.earlier_pipes.is_some() {
                    return Err(empty_pipe("variables", &pipe));
                }
            }
        }
        Ok(piped)
    }
}

fn file_named_by(argument: &str) -> Option<PathBuf> {
    argument.strip_prefix('@').map(|file| paths::resolve(file, None))
}

/// Or a file that only this process has under that name, as one redirected to standard input is.
fn is_pipe(path: &Path) -> bool {
    ["/dev/stdin", "/dev/fd", "/proc/self/fd"].iter().any(|own| path.starts_with(own))
        || path.metadata().is_ok_and(|file| file.file_type().is_fifo())
}

fn empty_pipe(what: &str, pipe: &Path) -> Diagnostic {
    Diagnostic::new(format!("the run takes {what} from {}, which is empty", pipe.display()))
        .hint("give 'muster resume' the same input")
}

fn absolute(source: &str) -> String {
    let path = paths::resolve(source, None);
    let is_host_list = source.is_empty() || source.contains(',') && !path.exists();
    if is_host_list { source.to_owned() } else { path.to_string_lossy().into_owned() }
}

fn read_extra_vars(argument: &str, loader: &Loader) -> Result<Layer> {
    match argument.chars().next() {
        Some('@') => Layer::from_node(&loader.yaml(&paths::resolve(&argument[1..], None))?),
        Some('{' | '[') => Layer::from_node(&yaml::parse(argument, Path::new(COMMAND_LINE))?),
        Some('/' | '.') => Err(Diagnostic::options(format!(
            "Please prepend extra_vars filename '{argument}' with '@'"
        ))),
        _ => {
            let position = Position::of_file(COMMAND_LINE);
            let variables = key_value::parse(&Text::trusted(argument), &position, false)?;
            Ok(Layer::from_map(&variables, Some(&position)))
        }
    }
}
