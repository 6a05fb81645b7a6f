//! Everything that decides how one host is reached, with defaults filled in and tokens expanded.

use std::fmt;
use std::path::PathBuf;
use std::time::Duration;

use super::algorithms::Algorithms;
use super::arguments::Arguments;
use super::key_policy::KeyPolicy;
use super::known_hosts_command::KnownHostsCommand;
use super::options::{Options, parse_flag};
use super::route::{Destination, Route, route, split_user, unbracket};
use super::tokens::{LOCAL_USER, Tokens};
use super::{config_file, pattern};

const DEFAULT_IDENTITIES: [&str; 5] = [
    "~/.ssh/id_rsa",
    "~/.ssh/id_ecdsa",
    "~/.ssh/id_ecdsa_sk",
    "~/.ssh/id_ed25519",
    "~/.ssh/id_ed25519_sk",
];
const USER_KNOWN_HOSTS: [&str; 2] = ["~/.ssh/known_hosts", "~/.ssh/known_hosts2"];
const SYSTEM_KNOWN_HOSTS: [&str; 2] = ["/etc/ssh/ssh_known_hosts", "/etc/ssh/ssh_known_hosts2"];
pub const DEFAULT_PORT: u16 = 22;
/// Logging in or opening a session may wait for PAM, or for a finger on a key, so each step has
/// longer than a connection.
pub const TIMEOUTS_PER_STEP: u32 = 3;
/// What a time-out of zero stands for.
const NO_TIMEOUT: Duration = Duration::from_secs(60 * 60);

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
    pub key_policy: KeyPolicy,
    pub may_prompt: bool,

    pub checking: Checking,
    pub host_key_alias: Option<String>,
    pub user_known_hosts: Vec<PathBuf>,
    pub system_known_hosts: Vec<PathBuf>,
    pub known_hosts_command: Option<KnownHostsCommand>,
    pub hash_known_hosts: bool,

    pub methods: Vec<Method>,
    pub identity_files: Vec<PathBuf>,
    /// Whether `identity_files` are the usual ones, which need not exist.
    pub default_identities: bool,
    /// What `-i` names and is not there.
    pub missing_identities: Vec<String>,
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
        let (named_user, host) = split_user(&destination.host);
        let mut bare = Destination { host: unbracket(host).to_owned(), ..destination.clone() };
        // As for ssh, the user in `user@host` beats the files' and yields to the arguments'.
        bare.arguments.extend(named_user.iter().flat_map(|user| ["-l", user]).map(String::from));
        let Arguments { options, config_file, missing_identities } =
            Arguments::parse(&bare.arguments)?;
        let options = config_file::options_for(&bare, options, config_file.as_deref()).await?;
        options.check_support()?;

        let tokens = Tokens {
            alias: &bare.host,
            hostname: options.first("hostname").unwrap_or(&bare.host),
            port: options
                .read("port", |it| it.parse().ok().filter(|port| *port > 0))?
                .unwrap_or(DEFAULT_PORT),
            user: options.first("user").unwrap_or(&LOCAL_USER),
            key_alias: options.first("hostkeyalias"),
            jumps: options.jumps(),
        };
        let route = route(&options, &tokens, &destination.executable, config_file.as_deref())?;
        Ok(Self { missing_identities, ..Self::read(&options, &tokens, route, default_timeout)? })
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
            key_policy: KeyPolicy::read(options)?,
            may_prompt: !options.flag("batchmode", false)?,
            checking: options
                .read("stricthostkeychecking", parse_checking)?
                .unwrap_or(Checking::Ask),
            host_key_alias: tokens.key_alias.map(str::to_lowercase),
            user_known_hosts: listed("userknownhostsfile", &USER_KNOWN_HOSTS)?,
            system_known_hosts: listed("globalknownhostsfile", &SYSTEM_KNOWN_HOSTS)?,
            known_hosts_command: KnownHostsCommand::read(options, tokens)?,
            hash_known_hosts: options.flag("hashknownhosts", false)?,
            methods: methods(options)?,
            identity_files: tokens.paths(if default_identities {
                &DEFAULT_IDENTITIES
            } else {
                &identity_files[..]
            })?,
            default_identities,
            missing_identities: Vec::new(),
            certificate_files: tokens.paths(&options.all("certificatefile"))?,
            identities_only: options.flag("identitiesonly", false)?,
            forwarded_agent: match parse_flag(&forwarding.to_lowercase()) {
                Some(wanted) => agent_socket.clone().filter(|_| wanted),
                None => tokens.socket(forwarding)?,
            },
            agent_socket,
            environment: environment(options, tokens),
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

/// An IPv6 address may name an interface, whose case matters.
pub fn fold_case(hostname: &str) -> String {
    if hostname.contains('%') { hostname.to_owned() } else { hostname.to_lowercase() }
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

fn environment(options: &Options, tokens: &Tokens<'_>) -> Vec<(String, String)> {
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
    let set = options.find(&["setenv"]).into_iter().flat_map(|setting| setting.words.iter().rev());
    // Before OpenSSH 10 these had no tokens, so a value that does not expand is as written.
    let expand = |value: &str| tokens.expand_all(value).unwrap_or_else(|_| value.to_owned());
    let set = set.filter_map(|word| word.split_once('='));
    sent.chain(set.map(|(name, value)| (name.to_owned(), expand(value)))).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_user_among_the_arguments_beats_the_one_in_the_hosts_name() {
        for (line, user) in [("-F none", "named"), ("-F none -l flag", "flag")] {
            let destination = Destination {
                host: "named@node.test".into(),
                arguments: line.split(' ').map(String::from).collect(),
                executable: "ssh".into(),
            };
            assert_eq!(Profile::resolve(&destination, NO_TIMEOUT).await.unwrap().user, user);
        }
    }
}
