//! `ssh_config` settings in the order they were found, and which of them are supported.

use crate::diagnostic::{self, Diagnostic};

/// Settings that `Profile` reads.
const SUPPORTED: &str = "addressfamily batchmode casignaturealgorithms certificatefile ciphers \
    connectionattempts connecttimeout forwardagent globalknownhostsfile hashknownhosts \
    hostkeyalgorithms hostkeyalias hostname identitiesonly identityagent identityfile \
    kbdinteractiveauthentication kexalgorithms knownhostscommand macs passwordauthentication port \
    preferredauthentications proxycommand proxyjump pubkeyacceptedalgorithms pubkeyauthentication \
    requiredrsasize sendenv setenv stricthostkeychecking user userknownhostsfile";

/// Settings that `ssh -G` has applied, or that change neither who is reached nor what runs there.
const HARMLESS: &str = "addkeystoagent canonicaldomains canonicalizefallbacklocal \
    canonicalizehostname canonicalizemaxdots canonicalizepermittedcnames clearallforwardings \
    compression controlmaster controlpath controlpersist enableescapecommandline escapechar \
    exitonforwardfailure fingerprinthash forwardx11timeout forwardx11trusted gssapiauthentication \
    gssapikexalgorithms hostbasedacceptedalgorithms ignoreunknown ipqos loglevel logverbose \
    numberofpasswordprompts obscurekeystroketiming protocol rekeylimit \
    requesttty serveralivecountmax serveraliveinterval syslogfacility tag tcpkeepalive \
    updatehostkeys usekeychain useroaming visualhostkey warnweakcrypto xauthlocation";

/// Ignoring these would trust a key that the user does not, or take another way to the host.
const REFUSED: &str = "proxyusefdpass revokedhostkeys";

const RENAMED: [(&str, &str); 4] = [
    ("hostbasedkeytypes", "hostbasedacceptedalgorithms"),
    ("rsaminsize", "requiredrsasize"),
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
            split(rest, Comments::EndTheLine)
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

#[derive(Clone, Copy, PartialEq)]
pub enum Comments {
    EndTheLine,
    AreWords,
}

/// Words as OpenSSH finds them. Unlike a shell's, a backslash stays unless it escapes something, as
/// in `CORP\admin`. `None` if a quote is not closed.
pub fn split(text: &str, comments: Comments) -> Option<Vec<String>> {
    let (mut words, mut word, mut quote) = (Vec::new(), None::<String>, None);
    let mut characters = text.chars().peekable();
    while let Some(character) = characters.next() {
        match (character, quote) {
            (' ' | '\t', None) => words.extend(word.take()),
            ('#', None) if word.is_none() && comments == Comments::EndTheLine => break,
            ('\\', _) => {
                let is_special =
                    |next: &char| "'\"\\".contains(*next) || (*next == ' ' && quote.is_none());
                word.get_or_insert_default().push(characters.next_if(is_special).unwrap_or('\\'));
            }
            ('"' | '\'', None) => {
                word.get_or_insert_default();
                quote = Some(character);
            }
            (_, Some(opening)) if character == opening => quote = None,
            _ => word.get_or_insert_default().push(character),
        }
    }
    words.extend(word);
    quote.is_none().then_some(words)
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

    /// Whichever of `ProxyCommand` and `ProxyJump` counts. `ProxyJump none` keeps off only other jumps.
    pub fn proxy(&self) -> Option<&Setting> {
        let is_used = |setting: &&Setting| !setting.words[0].eq_ignore_ascii_case("none");
        let first = self.find(&["proxycommand", "proxyjump"]).filter(is_used);
        first.or_else(|| self.find(&["proxycommand"]).filter(is_used))
    }

    /// `ProxyJump`, unless a `ProxyCommand` came first.
    pub fn jumps(&self) -> Option<&str> {
        let route = self.proxy()?;
        route.words.first().filter(|_| route.keyword == "proxyjump").map(String::as_str)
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
