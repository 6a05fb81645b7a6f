//! The person who runs muster: what they are told, what they answer, and whether they said stop.

use std::io::{self, BufRead, IsTerminal, Write};
use std::sync::Arc;

use tokio::sync::{Mutex, watch};

use crate::event::{Event, Sink};

pub struct Operator {
    sink: Arc<dyn Sink>,
    interrupted: watch::Sender<bool>,
    /// One question at a time.
    terminal: Mutex<()>,
}

impl Operator {
    pub fn new(sink: Arc<dyn Sink>) -> Self {
        Self { sink, interrupted: watch::Sender::new(false), terminal: Mutex::new(()) }
    }

    pub fn tell(&self, event: &Event) {
        self.sink.event(event);
    }

    pub fn is_present(&self) -> bool {
        io::stdin().is_terminal()
    }

    /// `None` if nobody is there to answer, the input ends, or the run was interrupted meanwhile.
    pub async fn ask(&self, prompt: &str, hidden: bool) -> Option<String> {
        if !self.is_present() {
            return None;
        }
        self.read(prompt, hidden).await
    }

    /// As [`Operator::ask`], but a script may give the answer on standard input.
    pub async fn ask_even_a_pipe(&self, prompt: &str) -> Option<String> {
        self.read(prompt, false).await
    }

    async fn read(&self, prompt: &str, hidden: bool) -> Option<String> {
        let prompt = crate::sys::printable(prompt).into_owned();
        let answer =
            async { tokio::task::spawn_blocking(move || read_answer(&prompt, hidden)).await };
        self.converse(answer).await?.ok()?.ok()
    }

    /// Lets `dialogue` have the terminal to itself. `None` if the run was interrupted meanwhile.
    pub async fn converse<T>(&self, dialogue: impl Future<Output = T>) -> Option<T> {
        let _one_question_at_a_time = self.terminal.lock().await;
        self.tell(&Event::Prompting(true));
        let outcome = self.unless_interrupted(dialogue).await;
        self.tell(&Event::Prompting(false));
        outcome
    }

    pub fn interrupt(&self) {
        self.interrupted.send_replace(true);
    }

    pub fn has_interrupted(&self) -> bool {
        *self.interrupted.borrow()
    }

    /// For waits that may be cut short without harm.
    pub async fn unless_interrupted<T>(&self, wait: impl Future<Output = T>) -> Option<T> {
        let mut interrupted = self.interrupted.subscribe();
        tokio::select! {
            biased;
            _ = interrupted.wait_for(|&stop| stop) => None,
            done = wait => Some(done),
        }
    }
}

fn read_answer(prompt: &str, hidden: bool) -> io::Result<String> {
    if hidden {
        return rpassword::prompt_password(prompt);
    }
    // Standard output may be a file, or a stream of JSON.
    write!(io::stderr(), "{prompt}")?;
    io::stdin().lock().lines().next().unwrap_or_else(|| Err(io::ErrorKind::UnexpectedEof.into()))
}
