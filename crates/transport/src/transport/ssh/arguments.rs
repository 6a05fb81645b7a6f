//! The command line that Ansible would give to `ssh`, and reading one.

use std::path::PathBuf;
use std::time::Duration;

use super::options::{Options, Setting};
use super::tokens::expand_home;
use crate::sys::split_words;
use crate::transport::{AttemptError, SshSettings};

/// Flags that take a value, with the setting that each stands for.
const WITH_VALUE: [(char, &str); 16] = [
    ('B', "BindInterface"),
    ('b', "BindAddress"),
    ('c', "Ciphers"),
    ('D', "DynamicForward"),
    ('E', "LogVerbose"),
    ('e', "EscapeChar"),
    ('I', "PKCS11Provider"),
    ('i', "IdentityFile"),
    ('J', "ProxyJump"),
    ('L', "LocalForward"),
    ('l', "User"),
    ('m', "MACs"),
    ('P', "Tag"),
    ('p', "Port"),
    ('R', "RemoteForward"),
    ('S', "ControlPath"),
];
const WITHOUT_VALUE: [(char, &str, &str); 7] = [
    ('4', "AddressFamily", "inet"),
    ('6', "AddressFamily", "inet6"),
    ('A', "ForwardAgent", "yes"),
    ('a', "ForwardAgent", "no"),
    ('K', "GSSAPIDelegateCredentials", "yes"),
    ('X', "ForwardX11", "yes"),
    ('Y', "ForwardX11", "yes"),
];
const HARMLESS_FLAGS: &str = "2CkMqTtvxy";
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(10);

/// The options for `ssh`, without the host. Where two give one setting, the first wins: `ssh_args`,
/// then the host's variables, then the common and the extra arguments.
pub fn command_line(settings: &SshSettings) -> Result<Vec<String>, AttemptError> {
    // Both may come from a node, through `add_host`, and both may reach a ProxyCommand's shell.
    check_name("host", &settings.host, "")?;
    settings.user.as_deref().map_or(Ok(()), |user| check_name("user", user, "\\ $"))?;
    let mut texts = settings.arguments.iter().map(|text| {
        split_words(text)
            .map_err(|fault| AttemptError::refused(format!("the SSH arguments: {}", fault.message)))
    });
    let mut line = texts.next().transpose()?.unwrap_or_default();
    let mut add = |flag: &str, value: String| line.extend([flag.to_owned(), value]);
    if !settings.host_key_checking {
        add("-o", "StrictHostKeyChecking=no".into());
    }
    settings.port.inspect(|port| add("-p", port.to_string()));
    settings.user.as_ref().inspect(|user| add("-l", (*user).clone()));
    if let Some(file) = &settings.private_key_file {
        let file = file.to_string_lossy().replace('\\', "\\\\").replace('"', "\\\"");
        add("-o", format!("IdentityFile=\"{file}\""));
    }
    let timeout = vec!["-o".to_owned(), format!("ConnectTimeout={}", settings.timeout.as_secs())];
    let later = texts.collect::<Result<Vec<_>, _>>()?.concat();
    // A time-out that nobody chose must not cut short one that the user wrote.
    let rest =
        if settings.timeout == DEFAULT_TIMEOUT { [later, timeout] } else { [timeout, later] };
    line.extend(rest.concat());
    Ok(line)
}

fn check_name(what: &str, name: &str, also_allowed: &str) -> Result<(), AttemptError> {
    let is_plain =
        |it: char| it.is_alphanumeric() || "._-:%@+=/~[]".contains(it) || also_allowed.contains(it);
    if name.is_empty() || name.starts_with('-') || !name.chars().all(is_plain) {
        return Err(AttemptError::refused(format!("{name:?} cannot be the name of an SSH {what}")));
    }
    Ok(())
}

#[derive(Default)]
pub struct Arguments {
    pub options: Options,
    /// `-F`, which replaces the user's and the system's configuration.
    pub config_file: Option<PathBuf>,
    /// What `-i` names and is not there. As for ssh, such a file does not displace the usual keys.
    pub missing_identities: Vec<String>,
}

impl Arguments {
    pub fn parse(words: &[String]) -> Result<Self, String> {
        let mut parsed = Self::default();
        let mut words = words.iter();
        while let Some(word) = words.next() {
            let flags = word.strip_prefix('-');
            let flags =
                flags.ok_or_else(|| format!("`{word}` in the SSH arguments is not an option"))?;
            for (at, flag) in flags.char_indices() {
                if let Some((_, name, value)) = WITHOUT_VALUE.iter().find(|it| it.0 == flag) {
                    parsed.options.0.push(Setting::new(name, vec![(*value).to_owned()]));
                } else if !HARMLESS_FLAGS.contains(flag) {
                    let attached = Some(&flags[at + flag.len_utf8()..]).filter(|it| !it.is_empty());
                    parsed.take(flag, attached.or_else(|| words.next().map(String::as_str)))?;
                    break;
                }
            }
        }
        Ok(parsed)
    }

    fn take(&mut self, flag: char, value: Option<&str>) -> Result<(), String> {
        let value = value.ok_or_else(|| format!("the SSH flag -{flag} needs a value"));
        match (flag, WITH_VALUE.iter().find(|it| it.0 == flag)) {
            ('F', _) => self.config_file = Some(value?.into()),
            ('i', _) if value.as_ref().is_ok_and(|file| !expand_home(file).exists()) => {
                self.missing_identities.push(value?.to_owned());
            }
            ('o', _) => {
                let setting =
                    Setting::parse(value?).map_err(|it| format!("the SSH option {it}"))?;
                self.options.0.extend(setting);
            }
            (_, Some((_, name))) => {
                self.options.0.push(Setting::new(name, vec![value?.to_owned()]))
            }
            (_, None) => return Err(format!("the SSH flag -{flag} is not supported")),
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(line: &str) -> Result<Options, String> {
        Arguments::parse(&shlex::split(line).unwrap()).map(|arguments| arguments.options)
    }

    #[test]
    fn flags_cluster_and_take_values_either_way() {
        let line = "-C4qp2200 -oPort=1 -o 'User = a' -i / -o ProxyCommand='ssh -W %h:%p \"b c\"' -i. -i/missing";
        let options = parse(line).unwrap();
        let found =
            ["addressfamily", "port", "user", "proxycommand"].map(|it| options.first(it).unwrap());
        assert_eq!(found, ["inet", "2200", "a", "ssh -W %h:%p \"b c\""]);
        assert_eq!(options.all("identityfile"), ["/", "."]);
    }

    #[test]
    fn faults_are_named() {
        for (line, fault) in [
            ("-N", "the SSH flag -N is not supported"),
            ("-é", "the SSH flag -é is not supported"),
            ("-p", "the SSH flag -p needs a value"),
            ("-o Port", "the SSH option Port has no value"),
            ("-C stray", "`stray` in the SSH arguments is not an option"),
        ] {
            assert_eq!(parse(line).err().as_deref(), Some(fault));
        }
    }

    #[test]
    fn names_that_a_shell_or_ssh_would_act_on_are_refused() {
        for host in ["-oProxyCommand=x", "a b", "a;b", "$(a)", "`a`", "a\nb", ""] {
            assert!(check_name("host", host, "").is_err(), "{host}");
        }
        assert!(check_name("host", "fe80::1%eth0", "").is_ok());
    }
}
