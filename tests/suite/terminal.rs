//! The real binary on a pseudo-terminal.

use std::fs::File;
use std::io::{Read, Write};
use std::process::Child;
use std::sync::mpsc::{Receiver, channel};
use std::time::Duration;

use nix::fcntl::{FcntlArg, FdFlag, fcntl};
use nix::pty::{Winsize, openpty};
use nix::sys::termios::{LocalFlags, SpecialCharacterIndices, tcgetattr};

use crate::site::Site;

struct Terminal {
    child: Child,
    keyboard: File,
    chunks: Receiver<Vec<u8>>,
    shown: Vec<u8>,
}

impl Terminal {
    fn run(site: &Site, environment: &[(&str, &str)]) -> Self {
        let size = Winsize { ws_row: 24, ws_col: 80, ws_xpixel: 0, ws_ypixel: 0 };
        let pty = openpty(&size, None).unwrap();
        for end in [&pty.master, &pty.slave] {
            fcntl(end, FcntlArg::F_SETFD(FdFlag::FD_CLOEXEC)).unwrap();
        }
        let end = || pty.slave.try_clone().unwrap();
        let mut command = site.command("run play.yml -i a,b -c local");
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

    #[track_caller]
    fn wait_for(&mut self, text: &str) -> String {
        loop {
            let shown = String::from_utf8_lossy(&self.shown).into_owned();
            if shown.contains(text) {
                return shown;
            }
            let chunk = self.chunks.recv_timeout(Duration::from_secs(60));
            self.shown.extend(chunk.unwrap_or_else(|_| panic!("no {text:?} in: {shown}")));
        }
    }
}

fn site(tasks: &str) -> Site {
    Site::with(&[("play.yml", &format!("- hosts: all\n  gather_facts: false\n  tasks:{tasks}"))])
}

#[test]
fn a_slow_host_shows_its_output_and_holds_back_no_failure() {
    let site = site(
        r#"
    - name: Wait
      shell: |
        [ {{ inventory_hostname }} = a ] || exit 3
        printf 'pulling\a %0200d\n' 1
        until [ -e go ]; do sleep 0.05; done
      timeout: 50"#,
    );
    let mut terminal = Terminal::run(&site, &[]);
    terminal.wait_for("1 running, 1 failed in [all]");
    terminal.wait_for(&format!("    │ pulling\\u0007 {}…", "0".repeat(58)));
    let shown = terminal.wait_for("fatal: [b]: FAILED!");
    site.write("go", "");
    assert!(shown.contains("times out in 0:") && !shown.contains('\x07'), "{shown}");
    assert!(terminal.wait_for("PLAY RECAP").contains("\x1b[0;33mchanged: [a]"));
    assert_eq!(terminal.child.wait().unwrap().code(), Some(2));
}

#[test]
fn a_prompt_has_the_terminal_to_itself_and_no_color_holds() {
    let site = site(
        "
    - {pause: {prompt: Which one}, register: typed, run_once: true}
    - debug: {msg: 'You chose {{ typed.user_input }}'}",
    );
    let mut terminal = Terminal::run(&site, &[("NO_COLOR", "1")]);
    terminal.wait_for("Which one:\r\n");
    // Long enough for the live lines to have come, were they not held back.
    std::thread::sleep(Duration::from_millis(400));
    terminal.keyboard.write_all(b"this\n").unwrap();
    let shown = terminal.wait_for("PLAY RECAP");
    assert!(shown.contains("Which one:\r\nthis\r\n"), "{shown:?}");
    assert!(
        shown.contains("ok: [a] => You chose this") && !shown.contains("\x1b[0;3"),
        "{shown:?}"
    );
    assert!(terminal.child.wait().unwrap().success());
}

#[test]
fn ctrl_c_in_a_pause_asks_whether_to_go_on() {
    for (pause, sign) in [("{minutes: 9}", "'A' = abort)"), ("{prompt: Ready}", "Ready:")] {
        let site = site(&format!(" [pause: {pause}, debug: {{msg: onward}}]"));
        for (key, status) in [(b"c", 0), (b"A", 99), (b"\x03", 99)] {
            let mut terminal = Terminal::run(&site, &[("NO_COLOR", "1")]);
            terminal.wait_for(sign);
            terminal.keyboard.write_all(b"\x03").unwrap();
            terminal.wait_for("Press 'C' to continue the play or 'A' to abort");
            terminal.keyboard.write_all(&[b'x', key[0]]).unwrap();
            assert_eq!(terminal.wait_for("PLAY RECAP").contains("=> onward"), status == 0);
            assert_eq!(terminal.child.wait().unwrap().code(), Some(status));
            let mode = tcgetattr(&terminal.keyboard).unwrap();
            assert_eq!(mode.control_chars[SpecialCharacterIndices::VINTR as usize], 3);
            assert!(mode.local_flags.contains(LocalFlags::ECHO | LocalFlags::ICANON));
        }
    }
}

#[test]
fn on_a_terminal_nothing_but_yes_confirms() {
    let site = site(" [kube_confirm: {question: Reset, unattended: true}]");
    // The second is Ctrl-D, and the third is not UTF-8.
    for (typed, confirms) in
        [(&b"no\n"[..], false), (b"\x04", false), (b"\xe9\n", false), (b"yes\n", true)]
    {
        let mut terminal = Terminal::run(&site, &[]);
        terminal.wait_for("Type yes to go on: ");
        terminal.keyboard.write_all(typed).unwrap();
        terminal.wait_for(if confirms { "PLAY RECAP" } else { "the operator did not confirm" });
        assert_eq!(terminal.child.wait().unwrap().success(), confirms, "{typed:?}");
    }
    site.run("run play.yml -i a, -c local").succeeded();
}
