//! The way to a host: direct, through jump hosts, or through a command.

use std::path::Path;

use super::options::Options;
use super::tokens::Tokens;
use crate::sys::shell_quote;

/// A host as a command line for `ssh` would name it.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Destination {
    pub host: String,
    pub arguments: Vec<String>,
    pub executable: String,
}

#[derive(Debug, PartialEq)]
pub enum Route {
    Direct,
    /// The last of the jump hosts, whose arguments name the others.
    Jump(Destination),
    Command(String),
}

/// The last jump host of a `ProxyJump`.
pub struct Hop<'a> {
    /// Those before it, still as one text.
    earlier: &'a str,
    user: Option<&'a str>,
    pub host: &'a str,
    port: Option<&'a str>,
}

impl<'a> Hop<'a> {
    pub fn last_of(hops: &'a str) -> Self {
        let (earlier, last) = hops.rsplit_once(',').unwrap_or(("", hops));
        let (user, address) = split_user(last.trim_start_matches("ssh://"));
        let (host, port) = match address.rsplit_once(':') {
            Some((host, port)) if host.ends_with(']') || !host.contains(':') => (host, Some(port)),
            _ => (address, None),
        };
        Self { earlier, user, host, port }
    }
}

pub fn split_user(text: &str) -> (Option<&str>, &str) {
    text.rsplit_once('@').map_or((None, text), |(user, host)| (Some(user), host))
}

pub fn unbracket(host: &str) -> &str {
    host.strip_prefix('[').and_then(|rest| rest.strip_suffix(']')).unwrap_or(host)
}

pub fn route(
    options: &Options,
    tokens: &Tokens<'_>,
    executable: &str,
    config_file: Option<&Path>,
) -> Result<Route, String> {
    let Some(setting) = options.proxy() else {
        return Ok(Route::Direct);
    };
    let value = setting.words.join(" ");
    if setting.keyword == "proxycommand" {
        let user = shell_quote(tokens.user);
        return Tokens { user: &user, ..*tokens }.expand(&value).map(Route::Command);
    }
    let hops = tokens.expand(&value)?;
    let Hop { earlier, user, host, port } = Hop::last_of(&hops);
    let config_file = config_file.map(Path::to_string_lossy);
    let flags = [("-l", user), ("-p", port), ("-J", Some(earlier)), ("-F", config_file.as_deref())];
    let given = flags
        .into_iter()
        .filter_map(|(flag, value)| Some([flag, value.filter(|it| !it.is_empty())?]));
    let arguments = given.flatten().map(String::from).collect();
    Ok(Route::Jump(Destination {
        host: host.to_owned(),
        arguments,
        executable: executable.to_owned(),
    }))
}
