//! `ssh_config` settings in the order they were found, and which of them are supported.

use crate::diagnostic::{self, Diagnostic};

/// Settings that `Profile` reads.
const SUPPORTED: &str = "addressfamily batchmode certificatefile ciphers connectionattempts \
    connecttimeout forwardagent globalknownhostsfile hashknownhosts hostkeyalgorithms hostkeyalias \
    hostname identitiesonly identityagent identityfile kbdinteractiveauthentication kexalgorithms \
    macs passwordauthentication port preferredauthentications proxycommand proxyjump \
    pubkeyauthentication sendenv setenv stricthostkeychecking user userknownhostsfile";

/// Settings that `ssh -G` has applied, or that change neither who is reached nor what runs there.
const HARMLESS: &str = "addkeystoagent canonicaldomains canonicalizefallbacklocal \
    canonicalizehostname canonicalizemaxdots canonicalizepermittedcnames clearallforwardings \
    compression controlmaster controlpath controlpersist enableescapecommandline escapechar \
    exitonforwardfailure fingerprinthash forwardx11timeout forwardx11trusted gssapiauthentication \
    gssapikexalgorithms hostbasedacceptedalgorithms ignoreunknown ipqos loglevel logverbose \
    numberofpasswordprompts obscurekeystroketiming protocol pubkeyacceptedalgorithms rekeylimit \
    requesttty serveralivecountmax serveraliveinterval syslogfacility tag tcpkeepalive \
    updatehostkeys usekeychain useroaming visualhostkey warnweakcrypto xauthlocation";

/// Ignoring these would trust a key that the user does not, or take another way to the host.
const REFUSED: &str = "knownhostscommand proxyusefdpass revokedhostkeys";

const RENAMED: [(&str, &str); 2] = [
    ("challengeresponseauthentication", "kbdinteractiveauthentication"),
    ("pubkeyacceptedkeytypes", "pubkeyacceptedalgorithms"),
];

#[derive(Clone, Debug, PartialEq)]
pub struct Setting {
    /// As the user spelt it.
    pub name: String,
    pub keyword: String,
    /// Never empty. A command is one word, however many it has.
    pub words: Vec<String>,
}

impl Setting {
    pub fn new(name: &str, words: Vec<String>) -> Self {
        let keyword = name.to_lowercase();
        let renamed = RENAMED.iter().find(|(old, _)| *old == keyword).map(|(_, new)| *new);
        Self { name: name.to_owned(), keyword: renamed.map_or(keyword, String::from), words }
    }

    /// A line of a configuration file, or the value of `-o`. `None` for a blank or a comment.
    pub fn parse(line: &str) -> Result<Option<Self>, String> {
        let line = line.trim();
        if line.is_empty() || line.starts_with('#') {
            return Ok(None);
        }
        let (name, rest) = line.split_at(line.find([' ', '\t', '=']).unwrap_or(line.len()));
        let rest = rest.trim_start().strip_prefix('=').unwrap_or(rest).trim_start();
        let words = if name.to_lowercase().ends_with("command") {
            Some(vec![rest.to_owned()])
        } else {
            shlex::split(rest)
        };
        match words {
            None => Err(format!("{name} has a quote that is not closed")),
            Some(words) if words.is_empty() || rest.is_empty() => {
                Err(format!("{name} has no value"))
            }
            Some(words) => Ok(Some(Self::new(name, words))),
        }
    }
}

#[derive(Default)]
pub struct Options(pub Vec<Setting>);

impl Options {
    /// The first value wins, as in OpenSSH.
    pub fn find(&self, keywords: &[&str]) -> Option<&Setting> {
        self.0.iter().find(|setting| keywords.contains(&setting.keyword.as_str()))
    }

    pub fn first(&self, keyword: &str) -> Option<&str> {
        self.find(&[keyword])?.words.first().map(String::as_str)
    }

    /// The words of a setting that adds up.
    pub fn all(&self, keyword: &str) -> Vec<&str> {
        let settings = self.0.iter().filter(|setting| setting.keyword == keyword);
        settings.flat_map(|setting| &setting.words).map(String::as_str).collect()
    }

    /// The setting's value, read by `parse` from lower case.
    pub fn read<T>(
        &self,
        keyword: &str,
        parse: impl Fn(&str) -> Option<T>,
    ) -> Result<Option<T>, String> {
        let Some(Setting { name, words, .. }) = self.find(&[keyword]) else { return Ok(None) };
        let value = words.join(" ");
        let parsed = parse(&value.to_lowercase());
        parsed.map(Some).ok_or_else(|| format!("the SSH option {name} cannot be `{value}`"))
    }

    pub fn flag(&self, keyword: &str, default: bool) -> Result<bool, String> {
        Ok(self.read(keyword, parse_flag)?.unwrap_or(default))
    }

    /// Warns of each setting that would have done something and will not, or refuses it.
    pub fn check_support(&self) -> Result<(), String> {
        const ADVICE: &str =
            "`ansible_connection: openssh` uses the system's ssh, which has them all";
        for Setting { name, keyword, .. } in &self.0 {
            let is_in = |list: &str| list.split(' ').any(|listed| listed == keyword);
            let is_off = |value: &str| value == "none" || parse_flag(value) == Some(false);
            if is_in(SUPPORTED) || is_in(HARMLESS) || self.first(keyword).is_some_and(is_off) {
                continue;
            }
            let problem = format!("the SSH option {name} is not supported");
            if is_in(REFUSED) {
                return Err(format!("{problem}; {ADVICE}"));
            }
            diagnostic::warn(Diagnostic::new(format!("{problem}, and is ignored")).hint(ADVICE));
        }
        Ok(())
    }
}

pub fn parse_flag(value: &str) -> Option<bool> {
    match value {
        "yes" | "true" => Some(true),
        "no" | "false" => Some(false),
        _ => None,
    }
}
