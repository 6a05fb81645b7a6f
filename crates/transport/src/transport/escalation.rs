//! Ansible's become settings as a command for sudo, su or doas.

use super::{AttemptError, Escalation};
use crate::protocol::escalation::{ENTERED, Escalator, Method, SUDO_PROMPT};
use crate::sys::{shell_quote, split_words};

const DEFAULT_SUDO_FLAGS: &str = "-H -S -n";

pub fn become_method(name: &str) -> Result<Method, String> {
    match name.trim_start_matches("ansible.builtin.") {
        "sudo" => Ok(Method::Sudo),
        "su" => Ok(Method::Su),
        "doas" | "community.general.doas" => Ok(Method::Doas),
        _ => Err(format!("become_method `{name}` is not supported; use sudo, su or doas")),
    }
}

/// The command that runs `script` in `/bin/sh` as the other user.
pub fn escalator(escalation: &Escalation, script: &str) -> Result<Escalator, AttemptError> {
    let Escalation { method, user, password, executable, flags, folder, .. } = escalation;
    let method = become_method(method).map_err(AttemptError::failed)?;
    if user.is_empty() || user.starts_with('-') {
        return Err(AttemptError::failed(format!("become_user `{user}` is not a user's name")));
    }
    let words = |setting: &str, text: &str| {
        split_words(text)
            .map_err(|fault| AttemptError::failed(format!("{setting}: {}", fault.message)))
    };
    let executable = executable.as_deref().filter(|it| !it.trim().is_empty());
    let mut command = words("become_exe", executable.unwrap_or(method.name()))?;
    // If the program was given up, nobody is there to read this, and the script must not start.
    let script = format!("echo {ENTERED} || exit; {script}");
    let shell = ["/bin/sh".to_owned(), "-c".to_owned(), script];
    match method {
        Method::Sudo => {
            let flags = words("become_flags", flags.as_deref().unwrap_or(DEFAULT_SUDO_FLAGS))?;
            match password {
                Some(_) => command.extend(flags.into_iter().filter_map(allowing_prompts)),
                None => command.extend(flags),
            }
            command.extend(["-S", "-p", SUDO_PROMPT, "-u", user].map(String::from));
            command.extend(shell);
        }
        Method::Su => {
            command.extend(words("become_flags", flags.as_deref().unwrap_or_default())?);
            command.extend([user.clone(), "-c".to_owned(), command_line(&shell)]);
        }
        Method::Doas => {
            command.extend(words("become_flags", flags.as_deref().unwrap_or_default())?);
            command.extend(password.is_none().then(|| "-n".to_owned()));
            command.extend(["-u".to_owned(), user.clone()]);
            command.extend(shell);
        }
    }
    if let Some(folder) = folder {
        command.splice(
            0..0,
            ["/bin/sh", "-c", r#"cd -- "$0" && exec "$@""#, folder].map(String::from),
        );
    }
    Ok(Escalator { method, user: user.clone(), command, password: password.clone() })
}

pub fn command_line(words: &[String]) -> String {
    words.iter().map(|word| shell_quote(word)).collect::<Vec<_>>().join(" ")
}

/// A sudo flag without `-n`, which may stand alone or among other letters.
fn allowing_prompts(flag: String) -> Option<String> {
    let is_cluster = |letters: &str| letters.chars().all(|it| "AbEHiknPSs".contains(it));
    match flag.strip_prefix('-') {
        Some("n" | "-non-interactive") => None,
        Some(letters) if is_cluster(letters) => Some(flag.replace('n', "")),
        _ => Some(flag),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::protocol::Secret;

    fn line(method: &str, executable: Option<&str>, flags: Option<&str>, password: bool) -> String {
        let escalation = Escalation {
            method: method.into(),
            user: "app".into(),
            password: password.then(|| Secret("hunter2".into())),
            executable: executable.map(String::from),
            flags: flags.map(String::from),
            folder: None,
            allows_same_user: false,
        };
        command_line(&escalator(&escalation, "id").unwrap().command)
    }

    #[test]
    fn sudo_may_prompt_only_when_there_is_a_password() {
        let rest =
            "-S -p '[muster] sudo password:' -u app /bin/sh -c 'echo muster-became || exit; id'";
        assert_eq!(line("sudo", None, None, false), format!("sudo -H -S -n {rest}"));
        assert_eq!(line("sudo", None, None, true), format!("sudo -H -S {rest}"));
        assert_eq!(
            line("sudo", None, Some("-Hn -gadmin"), true),
            format!("sudo -H -gadmin {rest}")
        );
    }

    #[test]
    fn become_exe_may_have_arguments() {
        assert!(
            line("su", Some("sudo su -"), None, false).starts_with("sudo su - app -c '/bin/sh")
        );
    }
}
