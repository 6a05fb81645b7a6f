//! `~`, `%h` and `${NAME}` in SSH settings.

use std::path::PathBuf;
use std::sync::LazyLock;

use sha1::{Digest, Sha1};

use super::route::{Hop, unbracket};
use crate::sys::{accounts, path};

pub static LOCAL_USER: LazyLock<String> =
    LazyLock::new(|| accounts::current_user().map(|user| user.name).unwrap_or_default());

pub fn home() -> PathBuf {
    std::env::home_dir().unwrap_or_default()
}

pub fn expand_home(text: &str) -> PathBuf {
    path::expand_home(text, &[]).into()
}

#[derive(Clone, Copy)]
pub struct Tokens<'a> {
    pub alias: &'a str,
    pub hostname: &'a str,
    pub port: u16,
    pub user: &'a str,
    pub key_alias: Option<&'a str>,
    /// `ProxyJump`, as it is written.
    pub jumps: Option<&'a str>,
}

impl Tokens<'_> {
    pub fn expand(&self, text: &str) -> Result<String, String> {
        expand_tokens(text, &|token| self.meaning(token))
    }

    /// As [`Tokens::expand`], and `${NAME}` too.
    pub fn expand_all(&self, text: &str) -> Result<String, String> {
        expand_with_variables(text, &|token| self.meaning(token))
    }

    pub fn meaning(&self, token: char) -> Option<String> {
        let local_host =
            || nix::unistd::gethostname().unwrap_or_default().to_string_lossy().into_owned();
        match token {
            'C' => Some(hex::encode(Sha1::digest(self.expand("%l%h%p%r%j").ok()?))),
            'd' => Some(home().to_string_lossy().into_owned()),
            'h' => Some(self.hostname.to_owned()),
            'i' => Some(nix::unistd::getuid().to_string()),
            'j' => Some(self.jumps.map_or("", |it| unbracket(Hop::last_of(it).host)).to_owned()),
            'k' => Some(self.key_alias.unwrap_or(self.alias).to_owned()),
            'L' => local_host().split('.').next().map(String::from),
            'l' => Some(local_host()),
            'n' => Some(self.alias.to_owned()),
            'p' => Some(self.port.to_string()),
            'r' => Some(self.user.to_owned()),
            'u' => Some(LOCAL_USER.clone()),
            _ => None,
        }
    }

    pub fn paths(&self, words: &[impl AsRef<str>]) -> Result<Vec<PathBuf>, String> {
        let words = words.iter().map(AsRef::as_ref).filter(|word| *word != "none");
        words.map(|word| Ok(expand_home(&self.expand_all(word)?))).collect()
    }

    /// An agent's socket: a path, or the name of a variable that holds one.
    pub fn socket(&self, word: &str) -> Result<Option<PathBuf>, String> {
        match word.strip_prefix('$').unwrap_or(word) {
            name if word == "SSH_AUTH_SOCK" || (name != word && !name.starts_with('{')) => {
                Ok(std::env::var_os(name).filter(|path| !path.is_empty()).map(PathBuf::from))
            }
            _ => Ok(self.paths(&[word])?.pop()),
        }
    }
}

pub fn expand_tokens(
    text: &str,
    meaning: &dyn Fn(char) -> Option<String>,
) -> Result<String, String> {
    let mut expanded = String::new();
    let mut characters = text.chars();
    while let Some(character) = characters.next() {
        match (character == '%').then(|| characters.next().unwrap_or(' ')) {
            None => expanded.push(character),
            Some('%') => expanded += meaning('%').as_deref().unwrap_or("%"),
            Some(token) => {
                let unknown =
                    || format!("the token %{token} in the SSH setting `{text}` is not supported");
                expanded += &meaning(token).ok_or_else(unknown)?;
            }
        }
    }
    Ok(expanded)
}

pub fn expand_with_variables(
    text: &str,
    meaning: &dyn Fn(char) -> Option<String>,
) -> Result<String, String> {
    let parts =
        text.split_once("${").and_then(|(before, rest)| Some((before, rest.split_once('}')?)));
    let Some((before, (name, after))) = parts else { return expand_tokens(text, meaning) };
    let value = std::env::var(name).map_err(|_| format!("`{text}` needs the variable {name}"))?;
    Ok(expand_tokens(before, meaning)? + &value + &expand_with_variables(after, meaning)?)
}
