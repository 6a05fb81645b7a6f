//! A user's own SSH key pair.

use std::fs;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};

use serde::Deserialize;

use super::home;
use crate::sys::accounts::User;
use crate::sys::path;
use crate::system::single_line;
use crate::{Failure, Node, NodePath, Program, Replacement, Report, Result};

#[derive(Deserialize)]
pub struct KeyPair {
    /// Give the user an SSH key pair unless there is one.
    #[serde(default)]
    generate_ssh_key: bool,
    /// The key's type; `rsa` by default.
    ssh_key_type: Option<String>,
    /// The key's size; ssh-keygen's choice by default.
    ssh_key_bits: Option<u32>,
    /// The private key's path, from the home folder; `.ssh/id_TYPE` by default.
    ssh_key_file: Option<NodePath>,
    /// The key's comment; `ansible-generated on HOSTNAME` by default.
    ssh_key_comment: Option<String>,
    /// The key's passphrase; none by default.
    ssh_key_passphrase: Option<String>,
}

impl KeyPair {
    fn kind(&self) -> &str {
        self.ssh_key_type.as_deref().unwrap_or("rsa")
    }

    /// The private and the public key.
    fn files(&self, home: &Path) -> [PathBuf; 2] {
        let named = self
            .ssh_key_file
            .as_ref()
            .map_or(format!(".ssh/id_{}", self.kind()), NodePath::to_string);
        [home.join(&named), home.join(named + ".pub")]
    }

    pub fn is_wanted(&self) -> bool {
        self.generate_ssh_key
    }

    pub fn is_due(&self, home: &Path, force: bool) -> bool {
        self.is_wanted() && (force || !self.files(home).iter().any(|file| file.exists()))
    }

    pub fn generate(&self, node: &Node, user: &User) -> Result<()> {
        let files = self.files(Path::new(&user.home));
        let passphrase = self.ssh_key_passphrase.as_deref().unwrap_or_default();
        single_line("ssh_key_passphrase", passphrase)?;
        let folder = path::folder_of(&files[0]);
        home::refuse_foreign_links(folder)?;
        if !folder.exists() {
            if !Path::new(&user.home).exists() && folder.starts_with(&user.home) {
                return Err(Failure::new(format!(
                    "User {} home directory does not exist",
                    user.name
                )));
            }
            home::ensure_private_folder(node, folder, user)?;
        }

        let scratch = crate::scratch_folder(node)
            .map_err(|error| Failure::because("cannot make a folder for the key", error))?;
        let made = [scratch.path().join("key"), scratch.path().join("key.pub")];
        let host = nix::unistd::gethostname().unwrap_or_default();
        let comment = self
            .ssh_key_comment
            .clone()
            .unwrap_or(format!("ansible-generated on {}", host.display()));
        let mut keygen =
            node.command(node.find_program("ssh-keygen").unwrap_or("ssh-keygen".into()));
        keygen.args(["-q", "-t", self.kind(), "-C", &comment, "-f"]).arg(&made[0]);
        keygen.args(self.ssh_key_bits.filter(|&bits| bits > 0).map(|bits| format!("-b{bits}")));
        keygen
            .env_remove("DISPLAY")
            .env_remove("WAYLAND_DISPLAY")
            .env("SSH_ASKPASS_REQUIRE", "never");
        // Without a terminal, ssh-keygen takes the passphrase from standard input.
        // SAFETY: `setsid` is async-signal-safe.
        unsafe { keygen.pre_exec(|| Ok(nix::unistd::setsid().map(drop)?)) };
        Program::new(node, keygen).input(format!("{passphrase}\n{passphrase}\n")).run()?;

        for ((made, file), mode) in made.iter().zip(&files).zip([0o600, 0o644]) {
            let key = fs::read(made).map_err(|error| Failure::at("read", made, error))?;
            Replacement::new(file).attributes(&home::owned_by(user, mode)).write(node, key)?;
        }
        Ok(())
    }

    pub fn describe(&self, node: &Node, home: &Path, report: &mut Report) {
        if !self.is_wanted() {
            return;
        }
        let [private, public] = self.files(home);
        let listed =
            node.program("ssh-keygen").and_then(|keygen| keygen.arg("-lf").arg(&private).run());
        let key =
            home::refuse_foreign_links(&public).ok().and_then(|()| fs::read_to_string(public).ok());
        report.set("ssh_fingerprint", listed.unwrap_or_default().stdout.trim());
        report.set("ssh_public_key", key.as_deref().map(str::trim));
        report.set("ssh_key_file", private);
    }
}
