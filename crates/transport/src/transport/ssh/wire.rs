//! The stream of bytes to an SSH server: TCP, a tunnel through a jump host, or a ProxyCommand.

use std::io;
use std::net::SocketAddr;
use std::pin::Pin;
use std::process::Stdio;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::Duration;

use parking_lot::Mutex;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, ReadBuf, join};
use tokio::net::TcpStream;
use tokio::net::tcp::OwnedReadHalf;
use tokio::process::Command;
use tokio::task::JoinHandle;
use tokio::task::spawn_blocking;
use tokio::time::{sleep, timeout};

use super::client::Client;
use super::profile::Profile;
use super::route::Route;
use crate::protocol::launch::Transcript;
use crate::sys::{error_text, hosts};
use crate::transport::AttemptError;

/// More reads than a login takes.
const LOGIN_READS: u8 = 32;
/// How long a ProxyCommand that has closed its output has to finish its complaint.
const LAST_WORDS: Duration = Duration::from_secs(1);

pub trait Duplex: AsyncRead + AsyncWrite + Send + Unpin {}

impl<T: AsyncRead + AsyncWrite + Send + Unpin> Duplex for T {}

pub struct Wire {
    pub stream: Box<dyn Duplex>,
    pub proxy: Option<Proxy>,
}

/// A running ProxyCommand, which is killed when this is dropped.
pub struct Proxy {
    said: Arc<Mutex<Transcript>>,
    owner: JoinHandle<()>,
}

impl Proxy {
    pub async fn complaint(&mut self) -> String {
        let _ = timeout(LAST_WORDS, &mut self.owner).await;
        self.said.lock().noise()
    }
}

impl Drop for Proxy {
    fn drop(&mut self) {
        self.owner.abort();
    }
}

pub async fn open(profile: &Profile, jump_host: Option<&Client>) -> Result<Wire, AttemptError> {
    let stream: Box<dyn Duplex> = match (&profile.route, jump_host) {
        (Route::Command(command), _) => {
            return run_proxy(command).map_err(|error| {
                AttemptError::refused(format!(
                    "cannot run the ProxyCommand: {}",
                    error_text(&error)
                ))
            });
        }
        (_, Some(jump_host)) => Box::new(jump_host.tunnel(profile).await?),
        (_, None) => {
            let (reader, writer) =
                connect(profile).await.map_err(AttemptError::Transient)?.into_split();
            Box::new(join(PromptlyAcknowledged { reader, reads_left: LOGIN_READS }, writer))
        }
    };
    Ok(Wire { stream, proxy: None })
}

async fn resolve(host: String, port: u16) -> std::io::Result<Vec<SocketAddr>> {
    match host.parse() {
        // A thousand addresses need no thousand threads.
        Ok(address) => Ok(vec![SocketAddr::new(address, port)]),
        Err(_) => spawn_blocking(move || hosts::socket_addresses(&host, port)).await?,
    }
}

async fn connect(profile: &Profile) -> Result<TcpStream, String> {
    let lookup = timeout(profile.timeout, resolve(profile.hostname.clone(), profile.port)).await;
    let found = lookup.unwrap_or_else(|elapsed| Err(elapsed.into()));
    let found =
        found.map_err(|error| format!("cannot resolve the name: {}", error_text(&error)))?;
    let addresses: Vec<SocketAddr> =
        found.into_iter().filter(|it| profile.ipv6.is_none_or(|v6| it.is_ipv6() == v6)).collect();
    let mut problem = "the name has no address in the family that was asked for".to_owned();
    for attempt in 0..profile.connection_attempts.max(1) {
        if attempt > 0 {
            sleep(Duration::from_secs(1)).await;
        }
        for address in &addresses {
            problem = match timeout(profile.timeout, TcpStream::connect(address)).await {
                Ok(Ok(stream)) => {
                    let _ = stream.set_nodelay(true);
                    return Ok(stream);
                }
                Ok(Err(error)) => format!("cannot connect: {}", error_text(&error)),
                Err(_) => {
                    format!("cannot connect: timed out after {} s", profile.timeout.as_secs())
                }
            };
        }
    }
    Err(problem)
}

/// Until a session starts, sshd holds back a small packet while another is unacknowledged. With
/// the usual delayed acknowledgements, that would add 40 ms to several steps of every login.
struct PromptlyAcknowledged {
    reader: OwnedReadHalf,
    reads_left: u8,
}

impl AsyncRead for PromptlyAcknowledged {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        let poll = Pin::new(&mut self.reader).poll_read(context, buffer);
        if poll.is_pending() && self.reads_left > 0 {
            self.reads_left -= 1;
            let _ = self.reader.as_ref().set_quickack(true);
        }
        poll
    }
}

fn run_proxy(command: &str) -> io::Result<Wire> {
    let mut shell = Command::new("/bin/sh");
    shell.arg("-c").arg(format!("exec {command}")).kill_on_drop(true);
    let mut child =
        shell.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn()?;
    let pipes = (child.stdout.take(), child.stdin.take(), child.stderr.take());
    let (Some(reader), Some(writer), Some(mut stderr)) = pipes else {
        return Err(io::ErrorKind::BrokenPipe.into());
    };
    let said = Arc::new(Mutex::new(Transcript::default()));
    let transcript = said.clone();
    let owner = tokio::spawn(async move {
        let mut buffer = [0; 1024];
        while let Ok(count @ 1..) = stderr.read(&mut buffer).await {
            transcript.lock().keep_as_noise(&buffer[..count]);
        }
        let _ = child.wait().await;
    });
    Ok(Wire { stream: Box::new(join(reader, writer)), proxy: Some(Proxy { said, owner }) })
}
