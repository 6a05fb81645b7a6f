//! The terminal during a `pause`, when Ctrl-C is a key to read and no signal.

use std::io::{self, IsTerminal};
use std::os::fd::AsFd;
use std::time::Duration;

use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use nix::sys::termios::SpecialCharacterIndices::{VEOL, VINTR, VMIN, VTIME};
use nix::sys::termios::{_POSIX_VDISABLE, LocalFlags, SetArg, Termios, tcgetattr, tcsetattr};
use nix::unistd::{getpgrp, read, tcgetpgrp};
use tokio::sync::{Mutex, MutexGuard};

/// Looking now and then needs no thread, which would take the next line after the pause has ended.
const LOOK_EVERY: Duration = Duration::from_millis(20);
/// A terminal holds no longer line.
const LINE_BYTES: usize = 4096;

/// Puts the terminal back as it was when it is dropped.
pub struct Keyboard {
    original: Termios,
    _turn: MutexGuard<'static, ()>,
}

/// Under the strategy `free` several hosts pause at once, and only one may change the terminal.
static TURN: Mutex<()> = Mutex::const_new(());

pub enum Typed {
    Line(String),
    Interrupt,
    /// Ctrl-D, or the terminal is gone.
    End,
}

impl Keyboard {
    /// `None` without a terminal, and in a shell's background job, which touching it would stop.
    pub async fn take(echo: bool) -> Option<Self> {
        Self::in_turn(TURN.lock().await, echo)
    }

    /// Also `None` while another pause has it.
    pub fn take_if_free() -> Option<Self> {
        Self::in_turn(TURN.try_lock().ok()?, false)
    }

    fn in_turn(turn: MutexGuard<'static, ()>, echo: bool) -> Option<Self> {
        let input = io::stdin();
        if !input.is_terminal() || tcgetpgrp(&input).is_ok_and(|group| group != getpgrp()) {
            return None;
        }
        let keyboard = Self { original: tcgetattr(&input).ok()?, _turn: turn };
        let mut mode = keyboard.without_interrupt();
        // The key ends a line instead, so the terminal still does the editing.
        mode.control_chars[VEOL as usize] = keyboard.interrupt_key();
        mode.local_flags.set(LocalFlags::ECHO, echo);
        tcsetattr(&input, SetArg::TCSANOW, &mode).ok()?;
        Some(keyboard)
    }

    pub async fn line(&mut self) -> Typed {
        match next_input().await.as_slice() {
            [] => Typed::End,
            [.., last] if *last == self.interrupt_key() => Typed::Interrupt,
            line => Typed::Line(String::from_utf8_lossy(line).trim_end_matches('\n').into()),
        }
    }

    /// Waits for C, which gives true, or for A or another Ctrl-C.
    pub async fn chooses_to_continue(&mut self) -> bool {
        let mut mode = self.without_interrupt();
        mode.local_flags.remove(LocalFlags::ICANON | LocalFlags::ECHO);
        (mode.control_chars[VMIN as usize], mode.control_chars[VTIME as usize]) = (1, 0);
        if tcsetattr(io::stdin(), SetArg::TCSANOW, &mode).is_err() {
            return false;
        }
        loop {
            let keys = next_input().await.to_ascii_lowercase();
            match keys.iter().find(|key| [b'c', b'a', self.interrupt_key()].contains(key)) {
                Some(key) => return *key == b'c',
                None if keys.is_empty() => return false,
                None => {}
            }
        }
    }

    fn interrupt_key(&self) -> u8 {
        self.original.control_chars[VINTR as usize]
    }

    fn without_interrupt(&self) -> Termios {
        let mut mode = self.original.clone();
        mode.control_chars[VINTR as usize] = _POSIX_VDISABLE;
        mode
    }
}

impl Drop for Keyboard {
    /// What was typed unseen, and is unread, must not answer the next prompt.
    fn drop(&mut self) {
        let _ = tcsetattr(io::stdin(), SetArg::TCSAFLUSH, &self.original);
    }
}

/// Empty when the input has ended.
async fn next_input() -> Vec<u8> {
    let input = io::stdin();
    let is_ready =
        || poll(&mut [PollFd::new(input.as_fd(), PollFlags::POLLIN)], PollTimeout::ZERO) == Ok(1);
    while !is_ready() {
        tokio::time::sleep(LOOK_EVERY).await;
    }
    let mut typed = vec![0; LINE_BYTES];
    let length = read(&input, &mut typed).unwrap_or(0);
    typed.truncate(length);
    typed
}
