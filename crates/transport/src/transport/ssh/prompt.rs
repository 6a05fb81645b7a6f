//! Questions for the operator, on the terminal or through `SSH_ASKPASS`.

use std::env;
use std::io::{self, IsTerminal};
use std::process::Stdio;
use std::sync::Arc;

use tokio::process::Command;
use tokio::sync::Mutex;

use crate::event::Operator;
use crate::transport::Secret;

pub struct Prompter {
    operator: Arc<Operator>,
    asking: Mutex<()>,
}

impl Prompter {
    pub fn new(operator: Arc<Operator>) -> Self {
        Self { operator, asking: Mutex::default() }
    }

    /// `false` if there is nobody to ask.
    pub async fn confirm(&self, question: &str) -> bool {
        let answer = self.ask(&format!("{question} (yes/no) "), false).await;
        answer.is_some_and(|answer| answer.trim().eq_ignore_ascii_case("yes"))
    }

    /// `None` if there is nobody to ask.
    pub async fn passphrase(&self, question: &str) -> Option<Secret> {
        self.ask(question, true).await.map(Secret)
    }

    async fn ask(&self, question: &str, hidden: bool) -> Option<String> {
        let _one_question_at_a_time = self.asking.lock().await;
        let Some(program) = env::var_os("SSH_ASKPASS").filter(|_| wants_program()) else {
            return self.operator.ask(question, hidden).await;
        };
        let output =
            Command::new(program).arg(question).stdin(Stdio::null()).output().await.ok()?;
        if !output.status.success() {
            return None;
        }
        let answer = String::from_utf8(output.stdout).ok()?;
        answer.lines().next().map(String::from)
    }
}

/// OpenSSH's rule for `SSH_ASKPASS`.
fn wants_program() -> bool {
    let has_display = env::var_os("DISPLAY").is_some();
    match env::var("SSH_ASKPASS_REQUIRE").as_deref() {
        Ok("force") => true,
        Ok("prefer") => has_display,
        Ok("never") => false,
        _ => has_display && !io::stdin().is_terminal(),
    }
}
