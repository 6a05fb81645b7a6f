//! A pseudo-terminal of 24 rows and 80 columns, with the real binary on it.

use std::fs::File;
use std::io::{Read, Write};
use std::process::{Child, Command};
use std::sync::mpsc::{Receiver, channel};
use std::time::Duration;

use nix::fcntl::{FcntlArg, FdFlag, fcntl};
use nix::pty::{Winsize, openpty};

const ROWS: u16 = 24;
const COLUMNS: u16 = 80;
const PATIENCE: Duration = Duration::from_secs(120);

pub struct Terminal {
    pub child: Child,
    pub keyboard: File,
    chunks: Receiver<Vec<u8>>,
    shown: Vec<u8>,
}

impl Terminal {
    pub fn start(mut command: Command, environment: &[(&str, &str)]) -> Self {
        let size = Winsize { ws_row: ROWS, ws_col: COLUMNS, ws_xpixel: 0, ws_ypixel: 0 };
        let pty = openpty(&size, None).unwrap();
        for end in [&pty.master, &pty.slave] {
            fcntl(end, FcntlArg::F_SETFD(FdFlag::FD_CLOEXEC)).unwrap();
        }
        let end = || pty.slave.try_clone().unwrap();
        command.env_remove("NO_COLOR").env("TERM", "xterm").envs(environment.iter().copied());
        let child = command.stdin(end()).stdout(end()).stderr(end()).spawn().unwrap();
        let (keyboard, (sender, chunks)) = (File::from(pty.master), channel());
        let mut screen = keyboard.try_clone().unwrap();
        std::thread::spawn(move || {
            let mut chunk = [0; 4096];
            while let Ok(length @ 1..) = screen.read(&mut chunk) {
                drop(sender.send(chunk[..length].to_vec()));
            }
        });
        Self { child, keyboard, chunks, shown: Vec::new() }
    }

    /// Gives all that was written so far, with its escape sequences.
    #[track_caller]
    pub fn wait_for(&mut self, text: &str) -> String {
        loop {
            let shown = String::from_utf8_lossy(&self.shown).into_owned();
            if shown.contains(text) {
                return shown;
            }
            let chunk = self.chunks.recv_timeout(PATIENCE);
            self.shown.extend(chunk.unwrap_or_else(|_| panic!("no {text:?} in: {shown}")));
        }
    }

    /// Waits for a question, and gives the screen as the operator sees it then.
    #[track_caller]
    pub fn answer(&mut self, question: &str, answer: &str) -> String {
        self.wait_for(question);
        writeln!(self.keyboard, "{answer}").unwrap();
        self.last_rows(ROWS)
    }

    /// The exit code, and what is left on the screen and above it.
    pub fn finish(mut self) -> (i32, String) {
        while let Ok(chunk) = self.chunks.recv_timeout(PATIENCE) {
            self.shown.extend(chunk);
        }
        let transcript = self.last_rows(2000);
        let status = self.child.wait().unwrap().code().unwrap();
        (status, transcript)
    }

    fn last_rows(&self, rows: u16) -> String {
        let [rows, columns] = [rows, COLUMNS].map(|count| count.try_into().unwrap());
        let mut emulator = vt100::Parser::new(rows, columns, 0);
        emulator.process(&self.shown);
        let text = emulator.screen().contents();
        text.trim_end().lines().flat_map(|line| [line.trim_end(), "\n"]).collect()
    }
}
