//! Talking to sudo, su and doas. The agent does it to start another agent, and the controller where
//! there is no first agent.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::Secret;
use super::launch::Transcript;

/// The command under sudo, su or doas prints this line first.
pub const ENTERED: &str = "muster-became";
pub const SUDO_PROMPT: &str = "[muster] sudo password:";
/// How long the program has to start the command, whatever it says or asks meanwhile.
pub const TIME_LIMIT: Duration = Duration::from_secs(30);

/// What sudo, sudo-rs and two versions of doas say when they may not ask for a password.
const MISSING_PASSWORD: [&str; 4] = [
    "a password is required",
    "interactive authentication is required",
    "Authentication required",
    "Authorization required",
];

/// sudo's message about `requiretty` has one of these in nearly every language.
const TERMINAL_WORDS: [&str; 5] = ["tty", "terminal", "терминал", "端末", "终端"];
/// Parts of the word "password" in the languages that su is translated into.
const PASSWORD_WORDS: [&str; 24] = [
    "passw",
    "passe",
    "passord",
    "contrase",
    "senha",
    "wachtwoord",
    "adgangskode",
    "lösenord",
    "salasana",
    "hasło",
    "heslo",
    "jelszó",
    "parol",
    "lozinka",
    "sandi",
    "mật khẩu",
    "пароль",
    "парола",
    "συνθηματικό",
    "ססמה",
    "密码",
    "密碼",
    "パスワード",
    "암호",
];

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Method {
    Sudo,
    Su,
    Doas,
}

impl Method {
    pub fn name(self) -> &'static str {
        match self {
            Self::Sudo => "sudo",
            Self::Su => "su",
            Self::Doas => "doas",
        }
    }
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub struct Escalator {
    pub method: Method,
    pub user: String,
    /// The program and its arguments.
    pub command: Vec<String>,
    pub password: Option<Secret>,
}

impl Escalator {
    /// Whether the program may refuse to read the password from anything but a terminal.
    pub fn asks_on_terminal(&self) -> bool {
        match self.method {
            Method::Sudo => false,
            Method::Su => true,
            Method::Doas => self.password.is_some(),
        }
    }
}

/// What to do after more output from the program.
#[derive(Debug, PartialEq)]
pub enum DialogStep {
    Wait,
    Type(Secret),
    /// The command runs, and has printed these bytes.
    Entered(Vec<u8>),
    Refused(String),
}

/// What the program said before it ended.
enum Complaint {
    MissingPassword,
    IncorrectPassword,
    Other(String),
}

pub struct Dialog<'a> {
    escalator: &'a Escalator,
    transcript: Transcript,
    /// The unfinished last line of the other streams, and of standard output.
    lines: [Vec<u8>; 2],
    answered: bool,
}

impl<'a> Dialog<'a> {
    pub fn new(escalator: &'a Escalator) -> Self {
        Self {
            escalator,
            transcript: Transcript::default(),
            lines: Default::default(),
            answered: false,
        }
    }

    pub fn feed(&mut self, bytes: &[u8], is_stdout: bool) -> DialogStep {
        const MAX_LINE_BYTES: usize = 1024;
        self.transcript.keep_as_noise(bytes);
        let line = &mut self.lines[usize::from(is_stdout)];
        for (at, byte) in bytes.iter().enumerate() {
            if *byte != b'\n' {
                line.push(*byte);
            } else if std::mem::take(line).trim_ascii_end().ends_with(ENTERED.as_bytes()) {
                return DialogStep::Entered(bytes[at + 1..].to_vec());
            }
        }
        line.drain(..line.len().saturating_sub(MAX_LINE_BYTES));
        if !is_prompt(self.escalator.method, &String::from_utf8_lossy(line)) {
            return DialogStep::Wait;
        }
        line.clear();
        match &self.escalator.password {
            None => DialogStep::Refused(self.about_password("Missing")),
            Some(_) if self.answered => DialogStep::Refused(self.about_password("Incorrect")),
            Some(password) => {
                self.answered = true;
                DialogStep::Type(Secret(format!("{}\n", password.0)))
            }
        }
    }

    /// What to report when [`TIME_LIMIT`] has passed.
    pub fn timeout(&self) -> String {
        format!("{} (gave up after {} s)", self.failure(), TIME_LIMIT.as_secs())
    }

    /// Why the program has not run the command.
    pub fn failure(&self) -> String {
        let Escalator { method, user, .. } = self.escalator;
        let method = method.name();
        match self.complaint() {
            Complaint::MissingPassword => self.about_password("Missing"),
            Complaint::IncorrectPassword => self.about_password("Incorrect"),
            Complaint::Other(said) if said.is_empty() => {
                format!("{method} did not let us become {user}, and gave no reason")
            }
            Complaint::Other(said) => format!("{method} did not let us become {user}: {said}"),
        }
    }

    /// Whether the program ended for lack of a terminal, as sudo does under `requiretty`.
    pub fn needs_terminal(&self) -> bool {
        let Complaint::Other(said) = self.complaint() else { return false };
        let said = said.to_lowercase();
        TERMINAL_WORDS.iter().any(|word| said.contains(word))
    }

    fn complaint(&self) -> Complaint {
        let password = &self.escalator.password;
        let mut said = self.transcript.noise().replace(SUDO_PROMPT, "");
        if let Some(Secret(password)) = password.as_ref().filter(|it| !it.0.is_empty()) {
            said = said.replace(password, "********");
        }
        if MISSING_PASSWORD.iter().any(|words| said.contains(words)) {
            Complaint::MissingPassword
        } else if self.answered && said.contains("Authentication fail") {
            Complaint::IncorrectPassword
        } else {
            Complaint::Other(said.trim().to_owned())
        }
    }

    /// Ansible's words, which playbooks match on.
    fn about_password(&self, fault: &str) -> String {
        format!("{fault} {} password", self.escalator.method.name())
    }
}

fn is_prompt(method: Method, line: &str) -> bool {
    let line = line.trim_end().to_lowercase();
    match method {
        // sudo-rs puts it in brackets, before PAM's own prompt.
        Method::Sudo => line.contains(SUDO_PROMPT) && line.ends_with(':'),
        Method::Su | Method::Doas => {
            line.ends_with([':', '：']) && PASSWORD_WORDS.iter().any(|word| line.contains(word))
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn escalator(method: Method) -> Escalator {
        let password = Some(Secret("hunter2".into()));
        Escalator { method, user: "root".into(), command: Vec::new(), password }
    }

    #[test]
    fn only_a_prompt_is_answered_and_only_once() {
        let escalator = escalator(Method::Su);
        let mut dialog = Dialog::new(&escalator);
        assert_eq!(dialog.feed(b"Password policy:\nLast login: ", true), DialogStep::Wait);
        assert_eq!(
            dialog.feed("Mot de passe\u{a0}: ".as_bytes(), false),
            DialogStep::Type(Secret("hunter2\n".into()))
        );
        assert_eq!(
            dialog.feed(b"Password: ", false),
            DialogStep::Refused("Incorrect su password".into())
        );
    }

    #[test]
    fn a_refusal_that_quotes_the_command_is_no_entry_and_hides_the_password() {
        let escalator = escalator(Method::Sudo);
        let mut dialog = Dialog::new(&escalator);
        assert_eq!(
            dialog.feed(b"hunter2 may not run 'echo muster-became; id'\n", false),
            DialogStep::Wait
        );
        assert!(dialog.failure().starts_with("sudo did not let us become root: ******** may not"));
        assert_eq!(
            dialog.feed(b"muster-became\r\nuid=0", true),
            DialogStep::Entered("uid=0".into())
        );
    }

    #[test]
    fn only_sudos_own_words_ask_for_a_terminal() {
        let escalator = Escalator { user: "betty".into(), ..escalator(Method::Sudo) };
        let table = [
            ("sudo: sorry, you must have a tty to run sudo\n", true),
            ("sudo: a terminal is required to read it\nsudo: a password is required\n", false),
            ("app is not in the sudoers file.\n", false),
        ];
        for (said, expected) in table {
            let mut dialog = Dialog::new(&escalator);
            dialog.feed(said.as_bytes(), false);
            assert_eq!(dialog.needs_terminal(), expected, "{said}");
        }
    }

    #[test]
    fn either_sudo_is_answered() {
        for prompt in [SUDO_PROMPT.to_owned(), format!("[sudo: {SUDO_PROMPT}] Password: ")] {
            let step = Dialog::new(&escalator(Method::Sudo)).feed(prompt.as_bytes(), false);
            assert_eq!(step, DialogStep::Type(Secret("hunter2\n".into())), "{prompt}");
        }
    }
}
