use std::path::{Path, PathBuf};

use serde::Deserialize;

use super::home;
use super::key_lines::{self, Key};
use crate::package::download;
use crate::sys::{accounts, create_parents, path};
use crate::system::{Presence, single_line};
use crate::{Edit, Failure, Module, Node, NodePath, Plan, Report, Result, yes};

/// Let SSH keys log in as a user, or stop them.
///
/// ```yaml
/// - ansible.posix.authorized_key:
///     user: deploy
///     key: "{{ lookup('file', 'keys/ann.pub') }}"
/// ```
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct AuthorizedKey {
    /// The user to log in as.
    user: String,
    /// Public keys, one a line, or an `http`, `https` or `file` URL that gives them.
    key: String,
    /// Whether the keys should be in the file.
    #[serde(default)]
    state: Presence,
    /// Remove every other line.
    #[serde(default)]
    exclusive: bool,
    /// Options to put before each key, in place of its own.
    key_options: Option<String>,
    /// A comment to put after each key, in place of its own.
    comment: Option<String>,
    /// The file; `~/.ssh/authorized_keys` by default.
    path: Option<NodePath>,
    /// Make the file's folder the user's, with mode 0700, when the file changes; true by default.
    #[serde(default = "yes")]
    manage_dir: bool,
    /// Write through a link at the file's path rather than replace it.
    #[serde(default)]
    follow: bool,
    /// Check the certificate of an `https` URL; true by default.
    #[serde(default = "yes")]
    validate_certs: bool,
}

impl Module for AuthorizedKey {
    type Step = Edit;

    fn edited_files(&self, node: &Node) -> Vec<PathBuf> {
        Vec::from_iter(self.file(node))
    }

    fn plan(&self, node: &Node) -> Result<Plan<Edit>> {
        let keys = self.keys(node)?;
        let file = self.file(node)?;
        home::refuse_foreign_links(&file)?;
        let mut report = Report::new()
            .with("user", &self.user)
            .with("key", &self.key)
            .with("state", self.state.name())
            .with("exclusive", self.exclusive)
            .with("key_options", self.key_options.as_ref())
            .with("comment", self.comment.as_ref())
            .with("path", self.path.as_ref())
            .with("manage_dir", self.manage_dir)
            .with("follow", self.follow)
            .with("validate_certs", self.validate_certs)
            .with("keyfile", &file);
        let edit = Edit::open(if self.follow { path::resolve(&file) } else { file })?;
        let text = key_lines::edited(edit.text(), &keys, self.state.is_present(), self.exclusive);
        let step = text.and_then(|text| edit.to(text).planned(&mut report));
        Ok(Plan::new(Vec::from_iter(step), report))
    }

    fn apply(&self, edit: Edit, node: &Node, _report: &mut Report) -> Result<()> {
        let user = self.account()?;
        if self.manage_dir {
            home::ensure_private_folder(node, path::folder_of(&self.file(node)?), &user)?;
        }
        create_parents(&edit.path)?;
        edit.replace(node, &edit.path, &home::owned_by(&user, 0o600))
    }
}

impl AuthorizedKey {
    fn account(&self) -> Result<accounts::User> {
        accounts::user(&self.user).ok_or_else(|| {
            Failure::new(format!("Failed to lookup user {}: no such user", self.user))
        })
    }

    fn file(&self, node: &Node) -> Result<PathBuf> {
        match (&self.path, self.account(), node.job().check_mode) {
            (Some(path), Ok(_), _) | (Some(path), _, true) => Ok(path.to_path_buf()),
            (None, Ok(user), _) => Ok(Path::new(&user.home).join(".ssh/authorized_keys")),
            (None, Err(_), true) => Err(Failure::new(
                "Either user must exist or you must provide full path to key file in check mode",
            )),
            (_, Err(unknown), false) => Err(unknown),
        }
    }

    fn keys(&self, node: &Node) -> Result<Vec<Key>> {
        let mut text = self.key.clone();
        if ["http://", "https://", "file://"].iter().any(|scheme| text.starts_with(scheme)) {
            let fetched = download::bytes(node, text.trim(), self.validate_certs);
            let fetched = fetched
                .map_err(|cause| Failure::because("Error getting key from", cause.message))?;
            text = String::from_utf8_lossy(&fetched).into_owned();
        }
        let (options, comment) =
            (self.key_options.as_deref().map(str::trim), self.comment.as_deref().map(str::trim));
        single_line("key_options", options.unwrap_or_default())?;
        single_line("comment", comment.unwrap_or_default())?;
        if text.contains("PRIVATE KEY-----") {
            return Err(Failure::new("invalid key specified: it is a private key"));
        }
        let lines = text.trim_start_matches('\u{feff}').lines().map(str::trim);
        let keys = lines.filter(|line| !line.is_empty() && !line.starts_with('#')).map(|line| {
            let mut key =
                Key::parse(line).ok_or_else(|| Failure::because("invalid key specified", line))?;
            key.options = options.map_or(key.options, key_lines::parse_options);
            key.comment = comment.map_or(key.comment, |comment| {
                comment.split_whitespace().collect::<Vec<_>>().join(" ")
            });
            Ok(key)
        });
        keys.collect()
    }
}
