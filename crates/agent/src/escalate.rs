//! Starts an agent as another user, and then only passes bytes between it and the controller.
//! Doing this on the node keeps the prompts and the second copy of the agent off the network.

use std::fs::File;
use std::io::{self, Read, Write};
use std::os::fd::{AsFd, AsRawFd, OwnedFd};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};
use std::thread;
use std::time::{Duration, Instant};

use nix::fcntl::{FcntlArg, FdFlag, fcntl};
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use nix::pty::{OpenptyResult, openpty};
use nix::sys::termios::{SetArg, cfmakeraw, tcgetattr, tcsetattr};
use nix::unistd::setsid;

use super::process::OWN_PROGRAM;
use crate::protocol::escalation::{Dialog, DialogStep, Escalator, Method, TIME_LIMIT};
use crate::protocol::launch::{Signal, Transcript, upload_header};
use crate::sys::error_text;

/// How long the launch script may be silent.
const SILENCE_LIMIT: Duration = Duration::from_secs(30);

pub fn run(escalator: &Escalator, script: &[u8], input: File, mut output: File) -> io::Result<()> {
    // Without a terminal of our making, a local sudo can use the ticket of the user's own.
    // A chroot may have no terminals to give.
    let with_terminal = escalator.asks_on_terminal() && openpty(None, None).is_ok();
    let started = match start(escalator, script, with_terminal) {
        Err(StartError::NeedsTerminal(_)) if escalator.method == Method::Sudo => {
            start(escalator, script, true)
        }
        started => started,
    };
    match started {
        Ok((program, ready)) => {
            output.write_all(ready.line().as_bytes())?;
            program.relay(input, output)
        }
        Err(refusal) => output.write_all(Signal::Failed(refusal.to_string()).line().as_bytes()),
    }
}

#[derive(Debug, thiserror::Error)]
enum StartError {
    #[error("{0}")]
    NeedsTerminal(String),
    #[error(transparent)]
    Other(#[from] io::Error),
}

fn start(
    escalator: &Escalator,
    script: &[u8],
    terminal: bool,
) -> Result<(Program, Signal), StartError> {
    let mut program = Program::spawn(escalator, terminal).map_err(|error| {
        let (name, cause) = (escalator.command.first(), error_text(&error));
        io::Error::other(format!("cannot run {} on the node: {cause}", name.map_or("", |it| it)))
    })?;
    match program.enter(escalator).and_then(|()| Ok(program.launch(script, &escalator.user)?)) {
        Ok(ready) => Ok((program, ready)),
        Err(error) => {
            let _ = program.child.kill();
            Err(error)
        }
    }
}

struct Program {
    child: Child,
    input: File,
    stdout: File,
    /// Standard error, and the terminal if there is one.
    others: Vec<File>,
    /// Held open, because reading a terminal fails while nobody has its other end.
    _terminal: Option<OwnedFd>,
}

impl Program {
    fn spawn(escalator: &Escalator, with_terminal: bool) -> io::Result<Self> {
        let (name, arguments) = escalator.command.split_first().ok_or(io::ErrorKind::NotFound)?;
        let mut command = Command::new(name);
        command.args(arguments).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let terminal = if with_terminal { Some(give_terminal(&mut command)?) } else { None };
        if let Some(terminal) = terminal.as_ref().filter(|_| escalator.asks_on_terminal()) {
            command.stdin(terminal.slave.try_clone()?);
        }
        let mut child = command.spawn()?;
        let (master, slave) = terminal.map(|ends| (ends.master, ends.slave)).unzip();
        let input = child.stdin.take().map(OwnedFd::from);
        let input = input.or_else(|| master.as_ref()?.try_clone().ok());
        let stdout = child.stdout.take().map(OwnedFd::from);
        let (input, stdout) = input.zip(stdout).ok_or(io::ErrorKind::BrokenPipe)?;
        let others = child.stderr.take().map(OwnedFd::from).into_iter().chain(master);
        let others = others.map(File::from).collect();
        Ok(Self { child, input: input.into(), stdout: stdout.into(), others, _terminal: slave })
    }

    /// More output, and whether it is standard output. `None` at its end, or at the deadline.
    fn listen(&mut self, deadline: Instant) -> io::Result<Option<(Vec<u8>, bool)>> {
        let mut buffer = [0; 4096];
        loop {
            // Standard output comes last, so that its end hides no complaint.
            let streams: Vec<_> = self.others.iter().chain([&self.stdout]).collect();
            let watch = streams.iter().map(|it| PollFd::new(it.as_fd(), PollFlags::POLLIN));
            let mut watched: Vec<_> = watch.collect();
            let Some(left) = deadline.checked_duration_since(Instant::now()) else {
                return Ok(None);
            };
            poll(&mut watched, PollTimeout::try_from(left).unwrap_or(PollTimeout::MAX))?;
            let Some(ready) = watched.iter().position(|it| it.any() != Some(false)) else {
                continue;
            };
            let (mut stream, is_stdout) = (streams[ready], ready == self.others.len());
            match stream.read(&mut buffer).unwrap_or(0) {
                0 if is_stdout => return Ok(None),
                0 => drop(self.others.remove(ready)),
                count => return Ok(Some((buffer[..count].to_vec(), is_stdout))),
            }
        }
    }

    fn enter(&mut self, escalator: &Escalator) -> Result<(), StartError> {
        let mut dialog = Dialog::new(escalator);
        let deadline = Instant::now() + TIME_LIMIT;
        while let Some((bytes, is_stdout)) = self.listen(deadline)? {
            match dialog.feed(&bytes, is_stdout) {
                DialogStep::Wait => {}
                DialogStep::Type(password) => self.input.write_all(password.0.as_bytes())?,
                DialogStep::Entered(_) => return Ok(()),
                DialogStep::Refused(refusal) => return Err(io::Error::other(refusal).into()),
            }
        }
        if Instant::now() >= deadline {
            return Err(io::Error::other(dialog.timeout()).into());
        }
        if dialog.needs_terminal() {
            return Err(StartError::NeedsTerminal(dialog.failure()));
        }
        Err(io::Error::other(dialog.failure()).into())
    }

    fn launch(&mut self, script: &[u8], user: &str) -> io::Result<Signal> {
        let failure = |cause| io::Error::other(format!("as {user}, {cause}"));
        self.input.write_all(script)?;
        let mut transcript = Transcript::default();
        while let Some((bytes, is_stdout)) = self.listen(Instant::now() + SILENCE_LIMIT)? {
            if !is_stdout {
                transcript.keep_as_noise(&bytes);
                continue;
            }
            match transcript.feed(&bytes) {
                Some(Signal::Need { .. }) => {
                    let mut agent = File::open(OWN_PROGRAM)?;
                    let header = upload_header(false, agent.metadata()?.len());
                    self.input.write_all(header.as_bytes())?;
                    io::copy(&mut agent, &mut self.input)?;
                }
                Some(ready @ Signal::Ready(_)) => return Ok(ready),
                Some(Signal::Failed(cause)) => return Err(failure(cause)),
                Some(Signal::Foreign { .. }) | None => {}
            }
        }
        Err(failure(format!("the agent did not start: {}", transcript.noise())))
    }

    /// Returns when the other agent has left. If the controller leaves first, this process ends.
    fn relay(mut self, input: File, output: File) -> io::Result<()> {
        for mut chatter in self.others {
            thread::Builder::new().spawn(move || io::copy(&mut chatter, &mut io::sink()))?;
        }
        thread::Builder::new().spawn(move || {
            let _ = pass_on(input, self.input);
            std::process::exit(0);
        })?;
        pass_on(self.stdout, output)?;
        self.child.wait().map(drop)
    }
}

/// Not `io::copy`: its `splice` holds a pipe's lock while it waits for a socket.
fn pass_on(mut from: File, mut to: File) -> io::Result<()> {
    let mut buffer = vec![0; 64 << 10];
    loop {
        match from.read(&mut buffer)? {
            0 => return Ok(()),
            count => to.write_all(&buffer[..count])?,
        }
    }
}

/// Makes a terminal that passes all bytes unchanged the command's controlling one.
fn give_terminal(command: &mut Command) -> io::Result<OpenptyResult> {
    let terminal = openpty(None, None)?;
    let mut modes = tcgetattr(&terminal.slave)?;
    cfmakeraw(&mut modes);
    tcsetattr(&terminal.slave, SetArg::TCSANOW, &modes)?;
    for end in [&terminal.master, &terminal.slave] {
        fcntl(end, FcntlArg::F_SETFD(FdFlag::FD_CLOEXEC))?;
    }
    let slave = terminal.slave.as_raw_fd();
    // SAFETY: between fork and exec this makes two system calls, on a descriptor that stays open.
    unsafe {
        command.pre_exec(move || {
            setsid()?;
            nix::errno::Errno::result(libc::ioctl(slave, libc::TIOCSCTTY, 0))?;
            Ok(())
        });
    }
    Ok(terminal)
}
