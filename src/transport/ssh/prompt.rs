//! Questions for the operator, one at a time.

use std::env;
use std::fs::File;
use std::io::{self, BufRead, BufReader, IsTerminal, Write};
use std::process::{Command, Stdio};

use tokio::sync::Mutex;
use tokio::task::spawn_blocking;

use crate::transport::Secret;

/// `false` if there is nobody to ask.
pub async fn confirm(question: String) -> bool {
    let answer = ask(format!("{question} (yes/no) "), |question| {
        let mut terminal = File::options().read(true).write(true).open("/dev/tty")?;
        terminal.write_all(question.as_bytes())?;
        BufReader::new(terminal).lines().next().unwrap_or(Ok(String::new()))
    });
    answer.await.is_some_and(|answer| answer.trim().eq_ignore_ascii_case("yes"))
}

/// `None` if there is nobody to ask.
pub async fn passphrase(question: String) -> Option<Secret> {
    ask(question, |question| rpassword::prompt_password(question)).await.map(Secret)
}

/// Uses the terminal, or `SSH_ASKPASS` where OpenSSH would.
async fn ask(question: String, on_terminal: fn(&str) -> io::Result<String>) -> Option<String> {
    static TURN: Mutex<()> = Mutex::const_new(());
    let has_terminal = io::stdin().is_terminal() || io::stderr().is_terminal();
    let has_display = env::var_os("DISPLAY").is_some();
    let wants_program = match env::var("SSH_ASKPASS_REQUIRE").as_deref() {
        Ok("force") => true,
        Ok("prefer") => has_display,
        Ok("never") => false,
        _ => has_display && !has_terminal,
    };
    let program = env::var_os("SSH_ASKPASS").filter(|_| wants_program);
    let _turn = TURN.lock().await;
    let asking = spawn_blocking(move || match program {
        Some(program) => {
            let output = Command::new(program).arg(question).stdin(Stdio::null()).output().ok()?;
            let answer =
                String::from_utf8(output.stdout).ok().filter(|_| output.status.success())?;
            answer.lines().next().map(String::from)
        }
        None if has_terminal => on_terminal(&question).ok(),
        None => None,
    });
    asking.await.ok().flatten()
}
