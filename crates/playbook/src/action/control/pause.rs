use std::time::{Duration, Instant};

use serde::Deserialize;

use crate::action::{Call, Result, flags};
use crate::diagnostic::{self, Diagnostic};
use crate::event::Event;
use crate::module::Traits;
use crate::module::mutually_exclusive;
use crate::sys::{Failure, yes};
use crate::value::{Map, zone};

pub const TRAITS: Traits = Traits { only_waits: true, ..Traits::NONE };

/// Wait for a time, or for the operator.
///
/// The task runs once, not for each host. Without a terminal, a prompt does not wait.
///
/// ```yaml
/// - pause: {prompt: Type yes to go on}
///   register: answer
/// ```
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Pause {
    /// How long to wait, in whole minutes.
    minutes: Option<f64>,
    /// How long to wait, in whole seconds; at least one.
    seconds: Option<f64>,
    /// What to ask. The answer is returned as `user_input`.
    prompt: Option<String>,
    /// Show what is typed; true by default.
    #[serde(default = "yes")]
    echo: bool,
}

pub async fn run(call: &Call<'_>) -> Result<Map> {
    let pause: Pause = call.parameters()?;
    mutually_exclusive(&[
        ("minutes", pause.minutes.is_some()),
        ("seconds", pause.seconds.is_some()),
    ])?;
    let (start, started) = (now(), Instant::now());
    let mut answer = None;
    match pause.minutes.map(|minutes| minutes.trunc() * 60.0).or(pause.seconds) {
        Some(seconds) => {
            let seconds = (seconds as u32).max(1);
            call.operator.tell(&Event::Note(&format!("Pausing for {seconds} seconds")));
            if let Some(prompt) = &pause.prompt {
                call.operator.tell(&Event::Note(prompt));
            }
            call.operator
                .unless_interrupted(tokio::time::sleep(Duration::from_secs(seconds.into())))
                .await;
        }
        None => {
            let prompt =
                pause.prompt.as_deref().unwrap_or("Press enter to continue, Ctrl+C to interrupt");
            let hidden = if pause.echo { "" } else { " (output is hidden)" };
            match call
                .operator
                .ask(&format!("[{}]\n{prompt}{hidden}:\n", call.title), !pause.echo)
                .await
            {
                Some(typed) => answer = Some(typed),
                None if call.operator.has_interrupted() => {}
                None => diagnostic::warn(Diagnostic::new(
                    "Not waiting for response to prompt as stdin is not interactive",
                )),
            }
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

fn now() -> String {
    zone::now().strftime("%Y-%m-%d %H:%M:%S%.6f").to_string()
}
