//! Where passwords come from: files, scripts and the terminal.

use std::io::{self, IsTerminal, Write};
use std::path::Path;
use std::process::{Command, Stdio};

use crate::config::{Config, paths};
use crate::diagnostic::{self, Diagnostic, Result};
use crate::loader;
use crate::vault::{DEFAULT_LABEL, Secret, Secrets, is_encrypted};

/// `--vault-id LABEL@prompt`.
const PROMPT: &str = "prompt";
/// `--ask-vault-password`.
const PLAIN_PROMPT: &str = "prompt_ask_vault_pass";
/// What a password client exits with when it does not know the vault id.
const UNKNOWN_ID_STATUS: i32 = 2;

/// The passwords that a command asks for.
#[derive(Default)]
pub struct Request {
    /// Each `LABEL@SOURCE` or `SOURCE`.
    pub ids: Vec<String>,
    pub files: Vec<String>,
    pub ask: bool,
    /// Ask when nothing else gives a password.
    pub required: bool,
    /// The password is a new one, so a prompt asks twice.
    pub new: bool,
}

impl Request {
    /// Adds the passwords that the configuration names.
    #[must_use]
    pub fn with_configured(mut self, config: &Config) -> Self {
        let settings = &config.settings;
        self.ids.splice(..0, settings.list("DEFAULT_VAULT_IDENTITY_LIST").map(str::to_owned));
        self.files.extend(settings.text("DEFAULT_VAULT_PASSWORD_FILE").map(str::to_owned));
        self.ask |= settings.flag("DEFAULT_ASK_VAULT_PASS");
        self
    }

    /// A source that fails is only a warning while another gives a password.
    pub fn gather(&self, config: &Config) -> Result<Secrets> {
        let identity = config.settings.text("DEFAULT_VAULT_IDENTITY").unwrap_or(DEFAULT_LABEL);
        let ids = self.ids.iter().map(|id| match id.split_once('@') {
            Some((label, source)) => (if label.is_empty() { identity } else { label }, source),
            None => (identity, id.as_str()),
        });
        let mut sources: Vec<_> =
            ids.chain(self.files.iter().map(|it| (identity, &**it))).collect();
        if self.ask || (self.required && sources.is_empty()) {
            sources.push((identity, PLAIN_PROMPT));
        }
        let mut secrets = Secrets::new(Vec::new(), config.settings.flag("DEFAULT_VAULT_ID_MATCH"));
        let mut failures = Vec::new();
        for (label, source) in sources {
            if label.contains([';', '\n']) {
                return Err(Diagnostic::options(format!("a vault id cannot hold ';': {label}")));
            }
            let password = match source {
                PROMPT => Ok(self.prompt(&format!(" ({label})"))?),
                PLAIN_PROMPT => Ok(self.prompt("")?),
                file => from_file(&paths::resolve(file, None), label, &secrets),
            };
            match password {
                Ok(password) => secrets.add(Secret::new(label, &password)),
                Err(failure) => failures.push(failure),
            }
        }
        let fatal = if secrets.is_empty() { failures.pop() } else { None };
        failures.into_iter().for_each(diagnostic::warn);
        fatal.map_or(Ok(secrets), Err)
    }

    fn prompt(&self, suffix: &str) -> Result<Vec<u8>> {
        let name = if self.new { "New vault password" } else { "Vault password" };
        let password = ask(&format!("{name}{suffix}: "))?;
        if self.new && password != ask(&format!("Confirm new vault password{suffix}: "))? {
            return Err(Diagnostic::new("Passwords do not match"));
        }
        not_empty(password.trim().as_bytes(), "the prompt")
    }
}

/// Asks on the terminal without echo or, when there is none, reads a line of standard input.
pub fn ask(prompt: &str) -> Result<String> {
    let from_input = |error| {
        if io::stdin().is_terminal() {
            return Err(error);
        }
        let _ = writeln!(io::stderr(), "{prompt}");
        io::stdin().lines().next().unwrap_or_else(|| Err(io::ErrorKind::UnexpectedEof.into()))
    };
    rpassword::prompt_password(prompt).or_else(from_input).map_err(|error| {
        Diagnostic::new(format!("cannot ask for a password: {error}"))
            .hint("give --vault-password-file")
    })
}

fn from_file(path: &Path, label: &str, earlier: &Secrets) -> Result<Vec<u8>> {
    let source = path.display().to_string();
    if paths::is_program(path) {
        return not_empty(trim_line_ends(&from_script(path, label)?), &source);
    }
    let stored = loader::read(path).map_err(|error| error.hint("it is the vault password file"))?;
    if stored.starts_with(b"#!/") {
        let message = format!("{source} is not executable, so its text is the vault password");
        diagnostic::warn(Diagnostic::new(message).hint("if it is a script, chmod +x it"));
    }
    if is_encrypted(&stored) {
        return not_empty(trim_line_ends(&earlier.decrypt(&stored)?), &source);
    }
    if stored.starts_with("\u{feff}".as_bytes()) {
        // Dropping the mark would lock the user out of what Ansible encrypted with this file.
        let message =
            format!("{source} starts with a byte order mark, which is part of the password");
        diagnostic::warn(Diagnostic::new(message).hint("save it as UTF-8 without one"));
    }
    not_empty(stored.trim_ascii(), &source)
}

/// A script whose name ends in `-client` is told which vault id is wanted.
fn from_script(path: &Path, label: &str) -> Result<Vec<u8>> {
    let is_client =
        path.file_stem().is_some_and(|stem| stem.to_string_lossy().ends_with("-client"));
    let mut command = Command::new(path);
    if is_client {
        command.args(["--vault-id", label]);
    }
    let output = command
        .stdin(Stdio::inherit())
        .stderr(Stdio::inherit())
        .output()
        .map_err(|error| loader::cannot("run the vault password script", path, &error))?;
    let outcome = match output.status.code() {
        Some(0) => return Ok(output.stdout),
        Some(UNKNOWN_ID_STATUS) if is_client => format!("has no password for vault id '{label}'"),
        _ => format!("failed with {}", output.status),
    };
    Err(Diagnostic::new(format!("the vault password script {} {outcome}", path.display())))
}

fn trim_line_ends(mut bytes: &[u8]) -> &[u8] {
    while let [b'\r' | b'\n', rest @ ..] | [rest @ .., b'\r' | b'\n'] = bytes {
        bytes = rest;
    }
    bytes
}

fn not_empty(password: &[u8], source: &str) -> Result<Vec<u8>> {
    if password.is_empty() {
        return Err(Diagnostic::new(format!("the vault password from {source} is empty")));
    }
    Ok(password.to_vec())
}
