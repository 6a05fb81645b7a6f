//! Everything that decides how one host is reached, with defaults filled in and tokens expanded.

use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::time::Duration;

use super::algorithms::Algorithms;
use super::arguments::Arguments;
use super::options::{Options, parse_flag};
use super::{config_file, pattern};
use crate::module::{accounts, shell_quote};

const DEFAULT_IDENTITIES: [&str; 3] = ["~/.ssh/id_rsa", "~/.ssh/id_ecdsa", "~/.ssh/id_ed25519"];
const USER_KNOWN_HOSTS: [&str; 2] = ["~/.ssh/known_hosts", "~/.ssh/known_hosts2"];
const SYSTEM_KNOWN_HOSTS: [&str; 2] = ["/etc/ssh/ssh_known_hosts", "/etc/ssh/ssh_known_hosts2"];
pub const DEFAULT_PORT: u16 = 22;
/// What a time-out of zero stands for.
const NO_TIMEOUT: Duration = Duration::from_secs(60 * 60);

static LOCAL_USER: LazyLock<String> =
    LazyLock::new(|| accounts::current_user().map(|user| user.name).unwrap_or_default());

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

/// `StrictHostKeyChecking`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Checking {
    Strict,
    Ask,
    AcceptNew,
    Off,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Method {
    PublicKey,
    KeyboardInteractive,
    Password,
}

#[derive(Debug, PartialEq)]
pub struct Profile {
    pub hostname: String,
    pub port: u16,
    pub user: String,
    pub route: Route,
    /// `Some(true)` for IPv6 only, `Some(false)` for IPv4 only.
    pub ipv6: Option<bool>,
    pub timeout: Duration,
    pub connection_attempts: u32,
    pub algorithms: Algorithms,
    pub may_prompt: bool,

    pub checking: Checking,
    pub host_key_alias: Option<String>,
    pub user_known_hosts: Vec<PathBuf>,
    pub system_known_hosts: Vec<PathBuf>,
    pub hash_known_hosts: bool,

    pub methods: Vec<Method>,
    pub identity_files: Vec<PathBuf>,
    /// Whether `identity_files` are the usual ones, which need not exist.
    pub default_identities: bool,
    pub certificate_files: Vec<PathBuf>,
    pub identities_only: bool,
    pub agent_socket: Option<PathBuf>,
    pub forwarded_agent: Option<PathBuf>,
    pub environment: Vec<(String, String)>,
}

impl Profile {
    pub async fn resolve(
        destination: &Destination,
        default_timeout: Duration,
    ) -> Result<Self, String> {
        let arguments = Arguments::parse(&destination.arguments)?;
        let config_file = arguments.config_file.clone();
        let (named_user, host) = split_user(&destination.host);
        let bare = Destination { host: unbracket(host).to_owned(), ..destination.clone() };
        let options = config_file::options_for(&bare, arguments).await?;
        options.check_support()?;

        let hostname = options.first("hostname").unwrap_or("%h");
        let hostname = expand_tokens(hostname, &|token| (token == 'h').then(|| bare.host.clone()))?;
        let tokens = Tokens {
            alias: &bare.host,
            hostname: &fold_case(&hostname),
            port: options
                .read("port", |it| it.parse().ok().filter(|port| *port > 0))?
                .unwrap_or(DEFAULT_PORT),
            user: named_user.or(options.first("user")).unwrap_or(&LOCAL_USER),
            key_alias: options.first("hostkeyalias"),
        };
        let route = route(&options, &tokens, &destination.executable, config_file.as_deref())?;
        Self::read(&options, &tokens, route, default_timeout)
    }

    fn read(
        options: &Options,
        tokens: &Tokens<'_>,
        route: Route,
        default_timeout: Duration,
    ) -> Result<Self, String> {
        let listed = |keyword, default: &[&str]| match options.find(&[keyword]) {
            Some(setting) => tokens.paths(&setting.words),
            None => tokens.paths(default),
        };
        let identity_files = options.all("identityfile");
        let default_identities = identity_files.is_empty();
        let agent_socket =
            tokens.socket(options.first("identityagent").unwrap_or("SSH_AUTH_SOCK"))?;
        let forwarding = options.first("forwardagent").unwrap_or("no");
        let timeout = options.read("connecttimeout", parse_seconds)?.unwrap_or(default_timeout);
        Ok(Self {
            hostname: tokens.hostname.to_owned(),
            port: tokens.port,
            user: tokens.user.to_owned(),
            route,
            ipv6: options.read("addressfamily", parse_family)?.flatten(),
            timeout: if timeout.is_zero() { NO_TIMEOUT } else { timeout.min(NO_TIMEOUT) },
            connection_attempts: options
                .read("connectionattempts", |it| it.parse().ok())?
                .unwrap_or(1),
            algorithms: Algorithms::read(options)?,
            may_prompt: !options.flag("batchmode", false)?,
            checking: options
                .read("stricthostkeychecking", parse_checking)?
                .unwrap_or(Checking::Ask),
            host_key_alias: tokens.key_alias.map(str::to_lowercase),
            user_known_hosts: listed("userknownhostsfile", &USER_KNOWN_HOSTS)?,
            system_known_hosts: listed("globalknownhostsfile", &SYSTEM_KNOWN_HOSTS)?,
            hash_known_hosts: options.flag("hashknownhosts", false)?,
            methods: methods(options)?,
            identity_files: tokens.paths(if default_identities {
                &DEFAULT_IDENTITIES
            } else {
                &identity_files[..]
            })?,
            default_identities,
            certificate_files: tokens.paths(&options.all("certificatefile"))?,
            identities_only: options.flag("identitiesonly", false)?,
            forwarded_agent: match parse_flag(&forwarding.to_lowercase()) {
                Some(wanted) => agent_socket.clone().filter(|_| wanted),
                None => tokens.socket(forwarding)?,
            },
            agent_socket,
            environment: environment(options),
        })
    }

    /// Names the server that sees a new connection when this host is reached.
    pub fn first_server(&self) -> String {
        match &self.route {
            // An ssh to a bastion. The words that differ between hosts are left out.
            Route::Command(command) if command.split([' ', '/']).any(|word| word == "ssh") => {
                command
                    .replace(&format!("{}:{}", self.hostname, self.port), "")
                    .replace(&self.hostname, "")
            }
            _ => format!("{} {}", self.hostname, self.port),
        }
    }
}

impl fmt::Display for Profile {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}@{} port {}", self.user, self.hostname, self.port)
    }
}

pub fn home() -> PathBuf {
    std::env::home_dir().unwrap_or_default()
}

pub fn expand_home(path: &str) -> PathBuf {
    let Some(rest) = path.strip_prefix('~') else { return path.into() };
    match rest.split_once('/').unwrap_or((rest, "")) {
        ("", below) => home().join(below),
        (user, below) => {
            accounts::user(user).map_or(path.into(), |it| Path::new(&it.home).join(below))
        }
    }
}

/// An IPv6 address may name an interface, whose case matters.
fn fold_case(hostname: &str) -> String {
    if hostname.contains('%') { hostname.to_owned() } else { hostname.to_lowercase() }
}

fn split_user(text: &str) -> (Option<&str>, &str) {
    text.rsplit_once('@').map_or((None, text), |(user, host)| (Some(user), host))
}

fn unbracket(host: &str) -> &str {
    host.strip_prefix('[').and_then(|rest| rest.strip_suffix(']')).unwrap_or(host)
}

fn parse_seconds(value: &str) -> Option<Duration> {
    let (digits, unit) =
        value.split_at(value.find(|it: char| !it.is_ascii_digit()).unwrap_or(value.len()));
    let scale = match unit {
        "none" if digits.is_empty() => return Some(Duration::ZERO),
        "" | "s" => 1,
        "m" => 60,
        "h" => 60 * 60,
        _ => return None,
    };
    Some(Duration::from_secs(u64::from(digits.parse::<u32>().ok()?) * scale))
}

fn parse_family(value: &str) -> Option<Option<bool>> {
    match value {
        "any" => Some(None),
        "inet" | "inet6" => Some(Some(value == "inet6")),
        _ => None,
    }
}

fn parse_checking(value: &str) -> Option<Checking> {
    match value {
        "ask" => Some(Checking::Ask),
        "accept-new" => Some(Checking::AcceptNew),
        "off" => Some(Checking::Off),
        flag => {
            parse_flag(flag).map(|strict| if strict { Checking::Strict } else { Checking::Off })
        }
    }
}

fn methods(options: &Options) -> Result<Vec<Method>, String> {
    let order = options.first("preferredauthentications");
    let mut methods = Vec::new();
    for name in order.unwrap_or("publickey,keyboard-interactive,password").split(',') {
        let (method, switch) = match name {
            "publickey" => (Method::PublicKey, "pubkeyauthentication"),
            "keyboard-interactive" => (Method::KeyboardInteractive, "kbdinteractiveauthentication"),
            "password" => (Method::Password, "passwordauthentication"),
            _ => continue,
        };
        let is_on = |value: &str| parse_flag(value).or(value.ends_with("bound").then_some(true));
        if options.read(switch, is_on)? != Some(false) {
            methods.push(method);
        }
    }
    Ok(methods)
}

fn environment(options: &Options) -> Vec<(String, String)> {
    let mut wanted: Vec<&str> = Vec::new();
    for word in options.all("sendenv") {
        match word.strip_prefix('-') {
            Some(unwanted) => wanted.retain(|earlier| !pattern::matches(unwanted, earlier)),
            None => wanted.push(word),
        }
    }
    let own = std::env::vars_os()
        .filter_map(|(name, value)| name.into_string().ok().zip(value.into_string().ok()));
    let sent = own.filter(|(name, _)| wanted.iter().any(|it| pattern::matches(it, name)));
    // The server keeps the last value of a name, and the first should win.
    let set = options.all("setenv").into_iter().rev().filter_map(|word| word.split_once('='));
    sent.chain(set.map(|(name, value)| (name.to_owned(), value.to_owned()))).collect()
}

fn route(
    options: &Options,
    tokens: &Tokens<'_>,
    executable: &str,
    config_file: Option<&Path>,
) -> Result<Route, String> {
    let Some(setting) = options.find(&["proxycommand", "proxyjump"]) else {
        return Ok(Route::Direct);
    };
    let value = setting.words.join(" ");
    if value.eq_ignore_ascii_case("none") {
        return Ok(Route::Direct);
    }
    if setting.keyword == "proxycommand" {
        let user = shell_quote(tokens.user);
        return Tokens { user: &user, ..*tokens }.expand(&value).map(Route::Command);
    }
    let hops = tokens.expand(&value)?;
    let (earlier, last) = hops.rsplit_once(',').unwrap_or(("", &hops));
    let (user, address) = split_user(last.trim_start_matches("ssh://"));
    let (host, port) = match address.rsplit_once(':') {
        Some((host, port)) if host.ends_with(']') || !host.contains(':') => (host, Some(port)),
        _ => (address, None),
    };
    if unbracket(host) == tokens.alias && earlier.is_empty() && port.is_none() {
        return Err(format!("ProxyJump leads in a circle through {host}"));
    }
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

#[derive(Clone, Copy)]
struct Tokens<'a> {
    alias: &'a str,
    hostname: &'a str,
    port: u16,
    user: &'a str,
    key_alias: Option<&'a str>,
}

impl Tokens<'_> {
    fn expand(&self, text: &str) -> Result<String, String> {
        let local_host =
            || nix::unistd::gethostname().unwrap_or_default().to_string_lossy().into_owned();
        expand_tokens(text, &|token| match token {
            'd' => Some(home().to_string_lossy().into_owned()),
            'h' => Some(self.hostname.to_owned()),
            'i' => Some(nix::unistd::getuid().to_string()),
            'k' => Some(self.key_alias.unwrap_or(self.alias).to_owned()),
            'L' => local_host().split('.').next().map(String::from),
            'l' => Some(local_host()),
            'n' => Some(self.alias.to_owned()),
            'p' => Some(self.port.to_string()),
            'r' => Some(self.user.to_owned()),
            'u' => Some(LOCAL_USER.clone()),
            _ => None,
        })
    }

    fn paths(&self, words: &[impl AsRef<str>]) -> Result<Vec<PathBuf>, String> {
        let words = words.iter().map(AsRef::as_ref).filter(|word| *word != "none");
        words.map(|word| Ok(expand_home(&expand_variables(&self.expand(word)?)?))).collect()
    }

    /// An agent's socket: a path, or the name of a variable that holds one.
    fn socket(&self, word: &str) -> Result<Option<PathBuf>, String> {
        match word.strip_prefix('$').unwrap_or(word) {
            name if word == "SSH_AUTH_SOCK" || (name != word && !name.starts_with('{')) => {
                Ok(std::env::var_os(name).filter(|path| !path.is_empty()).map(PathBuf::from))
            }
            _ => Ok(self.paths(&[word])?.pop()),
        }
    }
}

fn expand_tokens(text: &str, meaning: &dyn Fn(char) -> Option<String>) -> Result<String, String> {
    let mut expanded = String::new();
    let mut characters = text.chars();
    while let Some(character) = characters.next() {
        match (character == '%').then(|| characters.next().unwrap_or(' ')) {
            None | Some('%') => expanded.push(character),
            Some(token) => {
                let unknown =
                    || format!("the token %{token} in the SSH setting `{text}` is not supported");
                expanded += &meaning(token).ok_or_else(unknown)?;
            }
        }
    }
    Ok(expanded)
}

fn expand_variables(text: &str) -> Result<String, String> {
    let Some((before, rest)) = text.split_once("${") else { return Ok(text.to_owned()) };
    let Some((name, after)) = rest.split_once('}') else { return Ok(text.to_owned()) };
    let value = std::env::var(name).map_err(|_| format!("`{text}` needs the variable {name}"))?;
    Ok(format!("{before}{value}{}", expand_variables(after)?))
}
