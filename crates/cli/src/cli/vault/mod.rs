//! `muster vault`: encrypts and decrypts files and values, as `ansible-vault` does.

mod files;
pub mod passwords;

use std::io::{self, IsTerminal, Read, Write};
use std::path::{Path, PathBuf};
use std::process::Stdio;

use self::files::Access;
use self::passwords::{Request, ask};
use super::print::{note, write_output};
use super::sources::VaultArgs;
use crate::config::Config;
use crate::diagnostic::{Diagnostic, Result};
use crate::loader;
use crate::value::Position;
use crate::vault::{self, Secret, Secrets};

/// In place of a file's name: standard input or output.
const STREAM: &str = "-";

/// Encrypt, decrypt and edit Ansible Vault files and values
#[derive(clap::Parser)]
#[command(after_help = "Example:\n  muster vault encrypt group_vars/all/secrets.yml")]
pub struct Args {
    #[command(subcommand)]
    action: Action,

    #[arg(short, long, action = clap::ArgAction::Count, global = true, hide = true)]
    verbose: u8,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Write a new encrypted file in your editor
    #[command(after_help = "Example:\n  muster vault create group_vars/all/secrets.yml")]
    Create {
        file: PathBuf,
        /// Start the editor even without a terminal
        #[arg(long)]
        skip_tty_check: bool,
        #[command(flatten)]
        keys: Keys,
    },
    /// Encrypt files in place, or standard input
    #[command(
        after_help = "Example:\n  muster vault encrypt secrets.yml --vault-password-file ~/.vault-password"
    )]
    Encrypt {
        #[command(flatten)]
        files: Conversion,
        #[command(flatten)]
        keys: Keys,
    },
    /// Decrypt files in place, or standard input
    #[command(after_help = "Example:\n  muster vault decrypt secrets.yml --output -")]
    Decrypt {
        #[command(flatten)]
        files: Conversion,
        #[command(flatten)]
        passwords: VaultArgs,
    },
    /// Show encrypted files
    #[command(after_help = "Example:\n  muster vault view secrets.yml --vault-id prod@prompt")]
    View {
        #[arg(required = true)]
        files: Vec<PathBuf>,
        #[command(flatten)]
        passwords: VaultArgs,
    },
    /// Change encrypted files in your editor
    #[command(after_help = "Example:\n  muster vault edit secrets.yml")]
    Edit {
        #[arg(required = true)]
        files: Vec<PathBuf>,
        #[command(flatten)]
        keys: Keys,
    },
    /// Encrypt values, to paste into a YAML file
    #[command(name = "encrypt_string", alias = "encrypt-string")]
    #[command(
        after_help = "Example:\n  muster vault encrypt_string --stdin-name registry_password <password.txt"
    )]
    EncryptString(Strings),
    /// Give encrypted files a new password
    #[command(after_help = "Example:\n  muster vault rekey secrets.yml --new-vault-id prod@prompt")]
    Rekey(Rekey),
}

#[derive(clap::Args)]
struct Keys {
    /// Which of several passwords encrypts
    #[arg(long, value_name = "LABEL")]
    encrypt_vault_id: Option<String>,
    #[command(flatten)]
    passwords: VaultArgs,
}

#[derive(clap::Args)]
struct Conversion {
    #[arg(default_value = STREAM)]
    files: Vec<PathBuf>,
    /// Write here instead; '-' is standard output
    #[arg(long, value_name = "FILE")]
    output: Option<PathBuf>,
}

#[derive(clap::Args)]
struct Strings {
    /// Without any, standard input is read, which keeps the value out of the shell's history
    values: Vec<String>,
    /// The variable's name; may be repeated, one for each value
    #[arg(short, long)]
    name: Vec<String>,
    /// The name of the value on standard input
    #[arg(long, value_name = "NAME")]
    stdin_name: Option<String>,
    /// Ask for the name and the value
    #[arg(short, long, conflicts_with = "stdin_name")]
    prompt: bool,
    /// Show the value as it is typed
    #[arg(long)]
    show_input: bool,
    /// Write to this file
    #[arg(long, value_name = "FILE", default_value = STREAM)]
    output: PathBuf,
    #[command(flatten)]
    keys: Keys,
}

#[derive(clap::Args)]
struct Rekey {
    #[arg(required = true)]
    files: Vec<PathBuf>,
    /// A file that holds the new password, or a script that prints it
    #[arg(long, value_name = "FILE", conflicts_with = "new_vault_id")]
    new_vault_password_file: Option<String>,
    /// The new password as [LABEL@]SOURCE
    #[arg(long, value_name = "ID")]
    new_vault_id: Option<String>,
    #[command(flatten)]
    keys: Keys,
}

impl Args {
    pub fn run(self) -> Result<u8> {
        let config = &Config::load()?;
        match self.action {
            Action::Create { file, skip_tty_check, keys } => {
                create(&file, skip_tty_check, &keys, config)
            }
            Action::Encrypt { files, keys } => {
                let secret = keys.for_encrypting(config)?;
                files.convert("Encryption", |content| {
                    if vault::is_encrypted(content) {
                        return Err(Diagnostic::new("input is already encrypted"));
                    }
                    seal(&secret, content, config)
                })
            }
            Action::Decrypt { files, passwords } => {
                let secrets = for_decrypting(&passwords, config)?;
                files.convert("Decryption", |content| secrets.decrypt(content))
            }
            Action::View { files, passwords } => {
                let secrets = for_decrypting(&passwords, config)?;
                files.iter().try_for_each(|file| page(&open(file, &secrets)?.0, config))
            }
            Action::Edit { files, keys } => {
                let secrets = for_decrypting(&keys.passwords, config)?;
                files.iter().try_for_each(|file| edit(file, &keys, &secrets, config))
            }
            Action::EncryptString(strings) => strings.encrypt(config),
            Action::Rekey(rekey) => rekey.run(config),
        }?;
        Ok(0)
    }
}

impl Keys {
    fn label<'a>(&'a self, config: &'a Config) -> Option<&'a str> {
        self.encrypt_vault_id.as_deref().or(config.settings.text("DEFAULT_VAULT_ENCRYPT_IDENTITY"))
    }

    fn for_encrypting(&self, config: &Config) -> Result<Secret> {
        let request = Request { required: true, new: true, ..self.passwords.request(config) };
        request.gather(config)?.choose(self.label(config))
    }
}

fn for_decrypting(passwords: &VaultArgs, config: &Config) -> Result<Secrets> {
    Request { required: true, ..passwords.request(config) }.gather(config)
}

impl Conversion {
    /// Writes nothing until every file has been converted.
    fn convert(&self, name: &str, convert: impl Fn(&[u8]) -> Result<Vec<u8>>) -> Result<()> {
        if self.output.is_some() && self.files.len() > 1 {
            return Err(Diagnostic::options(
                "At most one input file may be used with the --output option",
            ));
        }
        let converted =
            |file: &PathBuf| convert(&read(file)?).map_err(|it| it.at(&Position::of_file(file)));
        let contents: Vec<_> = self.files.iter().map(converted).collect::<Result<_>>()?;
        for (file, content) in self.files.iter().zip(contents) {
            write(self.output.as_ref().unwrap_or(file), &content)?;
        }
        if io::stdout().is_terminal() {
            note(&format!("{name} successful"));
        }
        Ok(())
    }
}

impl Strings {
    fn encrypt(&self, config: &Config) -> Result<()> {
        let secret = self.keys.for_encrypting(config)?;
        let mut yaml = String::new();
        for (name, value) in self.named_values()? {
            if value.is_empty() {
                return Err(Diagnostic::options("the value to encrypt is empty"));
            }
            yaml.extend(name.filter(|name| !name.is_empty()).map(|name| name + ": "));
            yaml.push_str("!vault |\n");
            let envelope = seal(&secret, &value, config)?;
            yaml.extend(
                String::from_utf8_lossy(&envelope).lines().map(|line| format!("{:10}{line}\n", "")),
            );
        }
        write(&self.output, yaml.as_bytes())
    }

    fn named_values(&self) -> Result<Vec<(Option<String>, Vec<u8>)>> {
        let given: Vec<_> = self.values.iter().filter(|&value| value != STREAM).collect();
        let mut values = Vec::new();
        if self.prompt {
            let name = ask_aloud("Variable name (enter for no name): ")?;
            let value = if self.show_input {
                ask_aloud("String to encrypt: ")?
            } else {
                ask("String to encrypt (hidden): ")?
            };
            values.push((Some(name), value.into()));
        } else if self.stdin_name.is_some() || given.is_empty() || given.len() < self.values.len() {
            let name = self.stdin_name.as_ref().or(self.name.first().filter(|_| given.is_empty()));
            values.push((name.cloned(), read(Path::new(STREAM))?));
        }
        let mut names = self.name.iter().cloned();
        values.extend(given.into_iter().map(|value| (names.next(), value.clone().into())));
        Ok(values)
    }
}

impl Rekey {
    fn run(self, config: &Config) -> Result<()> {
        let secrets = for_decrypting(&self.keys.passwords, config)?;
        let opened: Vec<_> =
            self.files.iter().map(|file| open(file, &secrets)).collect::<Result<_>>()?;
        let request = Request {
            ids: self.new_vault_id.into_iter().collect(),
            files: self.new_vault_password_file.into_iter().collect(),
            ask: false,
            required: true,
            new: true,
        };
        let secret = match self.keys.label(config) {
            Some(label) if request.ids.is_empty() && request.files.is_empty() => {
                secrets.choose(Some(label))?
            }
            _ => request.gather(config)?.choose(None)?,
        };
        for (file, (plaintext, _)) in self.files.iter().zip(opened) {
            files::replace(file, &seal(&secret, &plaintext, config)?, Access::Unchanged)?;
        }
        note("Rekey successful");
        Ok(())
    }
}

fn create(file: &Path, skip_tty_check: bool, keys: &Keys, config: &Config) -> Result<()> {
    if file.exists() {
        return Err(Diagnostic::new(format!(
            "{} exists, please use 'edit' instead",
            file.display()
        )));
    } else if !skip_tty_check && !io::stdout().is_terminal() {
        return Err(Diagnostic::options("not a tty, editor cannot be opened"));
    }
    let secret = keys.for_encrypting(config)?;
    let folder = file.parent().unwrap_or(file);
    std::fs::create_dir_all(folder).map_err(|error| loader::cannot("create", folder, &error))?;
    save_edit(file, &seal(&secret, &files::edit(editor(config), file, b"")?, config)?)
}

fn edit(file: &Path, keys: &Keys, secrets: &Secrets, config: &Config) -> Result<()> {
    let (before, own) = open(file, secrets)?;
    let chosen = keys.encrypt_vault_id.as_deref().map(|it| secrets.choose(Some(it))).transpose()?;
    let after = files::edit(editor(config), file, &before)?;
    if after == before && chosen.is_none() {
        return Ok(());
    }
    save_edit(file, &seal(&chosen.unwrap_or(own), &after, config)?)
}

/// If the file cannot be written, what the user typed is kept elsewhere, encrypted.
fn save_edit(file: &Path, envelope: &[u8]) -> Result<()> {
    files::replace(file, envelope, Access::Unchanged).map_err(|error| {
        let spare = tempfile::NamedTempFile::with_prefix("muster-vault-").and_then(|mut spare| {
            spare.write_all(envelope)?;
            Ok(spare.keep()?.1)
        });
        match spare {
            Ok(spare) => error.hint(format!("your changes are in {}, encrypted", spare.display())),
            Err(_) => error,
        }
    })
}

fn editor(config: &Config) -> &str {
    config.settings.text("EDITOR").unwrap_or("vi")
}

fn open(file: &Path, secrets: &Secrets) -> Result<(Vec<u8>, Secret)> {
    secrets.open(&read(file)?).map_err(|error| error.at(&Position::of_file(file)))
}

fn seal(secret: &Secret, plaintext: &[u8], config: &Config) -> Result<Vec<u8>> {
    secret.encrypt(plaintext, config.settings.text("VAULT_ENCRYPT_SALT")).map(String::into_bytes)
}

/// On a terminal, a pager keeps the secrets out of the scrollback.
fn page(text: &[u8], config: &Config) -> Result<()> {
    let line = if io::stdout().is_terminal() { config.settings.text("PAGER") } else { None };
    let pager = line.and_then(|line| files::command(line).ok()?.stdin(Stdio::piped()).spawn().ok());
    let Some(mut pager) = pager else {
        let line_end: &[u8] = if text.ends_with(b"\n") { b"" } else { b"\n" };
        return write_output(None, &[text, line_end].concat());
    };
    // The user may quit before the end.
    let _ = pager.stdin.take().map(|mut input| input.write_all(text));
    pager.wait().map(drop).map_err(|error| Diagnostic::new(format!("the pager failed: {error}")))
}

fn ask_aloud(prompt: &str) -> Result<String> {
    super::print::ask_aloud(prompt).map_err(|error| Diagnostic::new(error.to_string()))
}

fn read(file: &Path) -> Result<Vec<u8>> {
    if file != STREAM {
        return loader::read(file);
    }
    if io::stdin().is_terminal() {
        note("Reading from standard input; end it with Ctrl-D.");
    }
    let mut content = Vec::new();
    io::stdin().read_to_end(&mut content).map_err(|it| loader::cannot("read", file, &it))?;
    Ok(content)
}

fn write(file: &Path, content: &[u8]) -> Result<()> {
    if file == STREAM {
        write_output(None, content)
    } else {
        files::replace(file, content, Access::OwnerOnly)
    }
}
