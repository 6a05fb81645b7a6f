//! A program started for us, on this machine or through SSH.

use std::io;
use std::os::unix::process::ExitStatusExt;
use std::pin::Pin;
use std::process::Stdio;

use futures_util::stream::{self, BoxStream, StreamExt};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::process::Command;

use super::ssh::Backlog;

const READ_BYTES: usize = 64 << 10;

pub enum Event {
    Stdout(Vec<u8>),
    Stderr(Vec<u8>),
    Exit(i32),
}

pub struct Process {
    pub input: Pin<Box<dyn AsyncWrite + Send>>,
    /// Ends without an `Exit` if the connection is lost.
    pub events: BoxStream<'static, Event>,
    pub backlog: Option<Backlog>,
}

impl Process {
    pub fn spawn(command: &mut Command) -> io::Result<Self> {
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut child = command.spawn()?;
        let pipes = (child.stdin.take(), child.stdout.take(), child.stderr.take());
        let (Some(input), Some(stdout), Some(stderr)) = pipes else {
            return Err(io::Error::other("the program has no pipes"));
        };
        let output =
            stream::select(chunks(stdout).map(Event::Stdout), chunks(stderr).map(Event::Stderr));
        let exit =
            stream::once(async move { child.wait().await.ok() }).filter_map(async |status| {
                let status = status?;
                status.code().or(status.signal().map(|signal| -signal)).map(Event::Exit)
            });
        Ok(Self { input: Box::pin(input), events: output.chain(exit).boxed(), backlog: None })
    }

    /// A failure is not reported: the events that follow say more about it.
    pub async fn write(&mut self, bytes: &[u8]) {
        let _ = self.input.write_all(bytes).await;
    }
}

fn chunks(source: impl AsyncRead + Send + Unpin + 'static) -> BoxStream<'static, Vec<u8>> {
    let next = async |(mut source, mut buffer): (_, Vec<u8>)| {
        let count = AsyncReadExt::read(&mut source, &mut buffer).await.ok().filter(|n| *n > 0)?;
        Some((buffer[..count].to_vec(), (source, buffer)))
    };
    stream::unfold((source, vec![0; READ_BYTES]), next).boxed()
}
