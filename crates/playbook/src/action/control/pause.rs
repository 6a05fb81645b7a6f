use std::future::pending;
use std::io::{self, Write};
use std::time::{Duration, Instant};

use serde::Deserialize;
use tokio::time::timeout;

use super::keyboard::{Keyboard, Typed};
use crate::action::{Call, Result, flags};
use crate::diagnostic::{self, Diagnostic};
use crate::event::{Event, Operator};
use crate::module::{self, Traits, mutually_exclusive};
use crate::sys::{Failure, printable, yes};
use crate::value::{Map, Value, zone};

pub const TRAITS: Traits = Traits { only_waits: true, ..Traits::NONE };

/// Wait for a time, or for the operator.
///
/// The task runs once, not for each host. Without a terminal, a prompt does not wait. On one,
/// Ctrl-C and then C goes on at once, and Ctrl-C and then A stops the run.
///
/// ```yaml
/// - pause: {prompt: Type yes to go on}
///   register: answer
/// ```
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Pause {
    /// How long to wait, in whole minutes.
    minutes: Option<i64>,
    /// How long to wait, in whole seconds; at least one.
    seconds: Option<i64>,
    /// What to ask. The answer is returned as `user_input`.
    prompt: Option<String>,
    /// Show what is typed; true by default.
    #[serde(default = "yes")]
    echo: bool,
}

pub async fn run(call: &Call<'_>) -> Result<Map> {
    let mut args = call.args.clone();
    for name in ["minutes", "seconds"] {
        if let Some(number) = args.get(name).and_then(Value::to_number) {
            args.insert(name, number as i64);
        }
    }
    let pause: Pause = module::parameters(call.name, &args)?;
    mutually_exclusive(&[
        ("minutes", pause.minutes.is_some()),
        ("seconds", pause.seconds.is_some()),
    ])?;
    let (start, started) = (now(), Instant::now());
    let mut answer = None;
    match pause.minutes.map(|minutes| minutes.saturating_mul(60)).or(pause.seconds) {
        Some(seconds) => pause.wait(seconds.clamp(1, u32::MAX.into()) as u64, call).await,
        None => {
            let keyboard = Keyboard::take(pause.echo).await;
            answer = call.operator.converse(pause.ask(keyboard, call)).await.flatten();
        }
    }
    if call.operator.has_interrupted() {
        return Err(Failure::new("user requested abort!").into());
    }
    let waited = started.elapsed();
    let (unit, length) = if pause.seconds.is_some() { ("seconds", 1.0) } else { ("minutes", 60.0) };
    Ok(Map::new()
        .with("changed", false)
        .with("rc", 0)
        .with("stderr", "")
        .with(
            "stdout",
            format!(
                "Paused for {:?} {unit}",
                (waited.as_secs_f64() / length * 100.0).round() / 100.0
            ),
        )
        .with("start", start)
        .with("stop", now())
        .with("delta", waited.as_secs())
        .with("echo", pause.echo)
        .with(flags::HIDDEN_ANSWER, if pause.echo { None } else { Some(answer.is_some()) })
        .with("user_input", answer.unwrap_or_default())
        // A hidden answer is a password, which a resumed run asks for again.
        .with(flags::REMEMBERED, pause.echo))
}

impl Pause {
    async fn wait(&self, seconds: u64, call: &Call<'_>) {
        let (operator, note) = (call.operator, |text: &str| call.operator.tell(&Event::Note(text)));
        let keyboard = Keyboard::take_if_free();
        note(&format!("Pausing for {seconds} seconds"));
        if keyboard.is_some() {
            note("(ctrl+C then 'C' = continue early, ctrl+C then 'A' = abort)");
        }
        if self.prompt.is_some() {
            note(&self.question(call));
        }
        let waiting = timeout(Duration::from_secs(seconds), until_interrupt_key(keyboard));
        if let Some(Ok(keyboard)) = operator.unless_interrupted(waiting).await {
            operator.converse(continue_or_abort(keyboard, operator)).await;
        }
    }

    async fn ask(&self, keyboard: Option<Keyboard>, call: &Call<'_>) -> Option<String> {
        if let Some(mut keyboard) = keyboard {
            say(&self.question(call));
            match keyboard.line().await {
                Typed::Line(answer) => return Some(answer),
                Typed::Interrupt => {
                    continue_or_abort(keyboard, call.operator).await;
                    return None;
                }
                Typed::End => {}
            }
        }
        let message = "Not waiting for response to prompt as stdin is not interactive";
        diagnostic::warn(Diagnostic::new(message));
        None
    }

    fn question(&self, call: &Call<'_>) -> String {
        let prompt =
            self.prompt.as_deref().unwrap_or("Press enter to continue, Ctrl+C to interrupt");
        let hidden = if self.echo { "" } else { " (output is hidden)" };
        format!("[{}]\n{prompt}{hidden}:", call.title)
    }
}

async fn until_interrupt_key(keyboard: Option<Keyboard>) -> Keyboard {
    let Some(mut keyboard) = keyboard else { return pending().await };
    loop {
        match keyboard.line().await {
            Typed::Interrupt => return keyboard,
            Typed::Line(_) => {}
            Typed::End => break,
        }
    }
    // Ctrl-C is a signal again for the rest of the wait.
    drop(keyboard);
    pending().await
}

async fn continue_or_abort(mut keyboard: Keyboard, operator: &Operator) {
    say("\nPress 'C' to continue the play or 'A' to abort");
    if !keyboard.chooses_to_continue().await {
        operator.interrupt();
    }
}

/// Standard output may be a file, or a stream of JSON.
fn say(text: &str) {
    drop(writeln!(io::stderr(), "{}", printable(text)));
}

fn now() -> String {
    zone::now().strftime("%Y-%m-%d %H:%M:%S%.6f").to_string()
}
