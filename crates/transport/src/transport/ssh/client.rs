//! One SSH connection: its key exchange, and the channels opened on it.

use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use futures_util::stream::{self, StreamExt};
use russh::client::{self, ChannelOpenHandle, Config, DisconnectReason, Msg};
use russh::keys::PublicKeyOrCertificate;
use russh::{
    Channel, ChannelId, ChannelMsg, ChannelReadHalf, ChannelStream, ChannelWriteHalf, Disconnect,
    SshId,
};
use tokio::net::UnixStream;
use tokio::sync::{oneshot, watch};
use tokio::time::timeout;

use super::admission::AdmissionError;
use super::backlog::{Backlog, Window};
use super::host_key::{Records, Trust};
use super::profile::{Profile, TIMEOUTS_PER_STEP};
use super::wire::{Proxy, Wire};
use crate::transport::AttemptError;
use crate::transport::process::{Event, Process};

pub type Handle = client::Handle<Handler>;

const KEEPALIVES: u32 = 3;
/// The status of a command that a signal ended, as `ssh` gives it.
const KILLED: i32 = 255;
/// What versions of `ssh` say, as a ProxyCommand, when their own server hangs up unread.
const HUNG_UP: [&str; 4] =
    ["_exchange_identification", "banner exchange", "Connection closed by", "Connection reset by"];

pub struct Handler {
    host_key: Option<oneshot::Sender<PublicKeyOrCertificate>>,
    forwarded_agent: Arc<OnceLock<PathBuf>>,
    window: watch::Sender<Window>,
    farewell: Arc<OnceLock<String>>,
}

impl client::Handler for Handler {
    type Error = russh::Error;

    /// The key is judged by the caller of [`shake_hands`], before anything is sent: judging may mean
    /// asking the operator, which the time-out on the key exchange must not cut short.
    async fn check_server_key(
        &mut self,
        key: &PublicKeyOrCertificate,
    ) -> Result<bool, Self::Error> {
        let key = key.certificate().map_or_else(|| key.public_key().into(), |it| it.clone().into());
        Ok(self.host_key.take().is_some_and(|judge| judge.send(key).is_ok()))
    }

    async fn disconnected(
        &mut self,
        reason: DisconnectReason<Self::Error>,
    ) -> Result<(), Self::Error> {
        match reason {
            DisconnectReason::ReceivedDisconnect(said) => {
                self.farewell.get_or_init(|| said.message);
                Ok(())
            }
            DisconnectReason::Error(error) => Err(error),
        }
    }

    async fn window_adjusted(
        &mut self,
        channel: ChannelId,
        size: u32,
        _: &mut client::Session,
    ) -> Result<(), Self::Error> {
        self.window.send_modify(|window| window.adjust(channel, size));
        Ok(())
    }

    async fn server_channel_open_agent_forward(
        &mut self,
        channel: Channel<Msg>,
        reply: ChannelOpenHandle,
        _: &mut client::Session,
    ) -> Result<(), Self::Error> {
        // Dropping the reply refuses the channel.
        let Some(socket) = self.forwarded_agent.get() else { return Ok(()) };
        if let Ok(mut agent) = UnixStream::connect(socket).await {
            reply.accept().await;
            tokio::spawn(async move {
                tokio::io::copy_bidirectional(&mut channel.into_stream(), &mut agent).await
            });
        }
        Ok(())
    }
}

/// A server that has proved that it holds `host_key`. Whether that is the right key is still open.
pub struct Handshake {
    pub handle: Handle,
    pub host_key: PublicKeyOrCertificate,
    /// The server's reason, if it hangs up.
    pub farewell: Arc<OnceLock<String>>,
    forwarded_agent: Arc<OnceLock<PathBuf>>,
    window: watch::Receiver<Window>,
    proxy: Option<Proxy>,
}

pub async fn shake_hands(
    Wire { stream, mut proxy }: Wire,
    profile: &Profile,
    records: &Records,
    heartbeat_timeout: Duration,
) -> Result<Handshake, AdmissionError> {
    let config = Config {
        client_id: SshId::Standard(concat!("SSH-2.0-muster_", env!("CARGO_PKG_VERSION")).into()),
        preferred: profile.algorithms.preferred(&records.algorithms(), records.has_authority()),
        keepalive_interval: Some(heartbeat_timeout / KEEPALIVES),
        keepalive_max: KEEPALIVES as usize,
        ..Config::default()
    };
    let (judge, presented) = oneshot::channel();
    let (forwarded_agent, farewell) = (Arc::default(), Arc::default());
    let (adjustments, window) = watch::channel(Window::default());
    let handler = Handler {
        host_key: Some(judge),
        forwarded_agent: Arc::clone(&forwarded_agent),
        window: adjustments,
        farewell: Arc::clone(&farewell),
    };
    let exchange = async {
        let handle = client::connect_stream(Arc::new(config), stream, handler).await?;
        Ok((handle, presented.await.map_err(|_| russh::Error::UnknownKey)?))
    };
    let error = match timeout(profile.timeout, exchange).await {
        Ok(Ok((handle, host_key))) => {
            return Ok(Handshake { handle, host_key, farewell, forwarded_agent, window, proxy });
        }
        Ok(Err(error)) => Some(error),
        Err(_) => None,
    };
    let said = match &mut proxy {
        Some(proxy) => Some(proxy.complaint().await).filter(|said| !said.is_empty()),
        None => None,
    };
    let aside =
        said.as_ref().map(|said| format!("; the ProxyCommand said: {said}")).unwrap_or_default();
    let transient =
        |problem: String| AdmissionError::Other(AttemptError::Transient(problem + &aside));
    Err(match error {
        None => {
            transient(format!("the server did not greet us within {} s", profile.timeout.as_secs()))
        }
        Some(russh::Error::NoCommonAlgo { kind, theirs, .. }) => {
            AdmissionError::Other(AttemptError::refused(format!(
                "no {kind:?} algorithm in common; the server offers {}",
                theirs.join(",").escape_debug()
            )))
        }
        Some(russh::Error::Disconnect | russh::Error::IO(_)) => {
            let problem = "the server closed the connection before the key exchange";
            if said.is_none_or(|said| HUNG_UP.iter().any(|words| said.contains(words))) {
                AdmissionError::Busy(format!("{problem}{aside}"))
            } else {
                transient(problem.to_owned())
            }
        }
        Some(error) => transient(format!("the key exchange failed: {error}")),
    })
}

pub struct Client {
    handle: Handle,
    user: String,
    timeout: Duration,
    environment: Vec<(String, String)>,
    forwards_agent: bool,
    unresponsive: AtomicBool,
    window: watch::Receiver<Window>,
    _proxy: Option<Proxy>,
    _jump_host: Option<Arc<Client>>,
}

impl Client {
    pub fn new(
        handshake: Handshake,
        profile: &Profile,
        trust: Trust,
        jump_host: Option<Arc<Self>>,
    ) -> Self {
        let agent = if trust == Trust::Full { profile.forwarded_agent.clone() } else { None };
        Self {
            handle: handshake.handle,
            user: profile.user.clone(),
            timeout: profile.timeout,
            environment: profile.environment.clone(),
            forwards_agent: agent
                .is_some_and(|socket| handshake.forwarded_agent.set(socket).is_ok()),
            unresponsive: AtomicBool::new(false),
            window: handshake.window,
            _proxy: handshake.proxy,
            _jump_host: jump_host,
        }
    }

    pub fn user(&self) -> &str {
        &self.user
    }

    pub fn is_closed(&self) -> bool {
        self.handle.is_closed() || self.unresponsive.load(Ordering::Relaxed)
    }

    /// The requests go out together, so this takes the one round trip that opens the channel.
    pub async fn execute(&self, command: &str, terminal: bool) -> Result<Process, AttemptError> {
        let start = async {
            let (reader, writer) = self.handle.channel_open_session().await?.split();
            if self.forwards_agent {
                writer.agent_forward(false).await?;
            }
            for (name, value) in &self.environment {
                writer.set_env(false, name, value).await?;
            }
            if terminal {
                writer.request_pty(false, "dumb", 0, 0, 0, 0, &[]).await?;
            }
            writer.exec(true, command).await?;
            Ok::<_, russh::Error>(Remote { reader, writer: Arc::new(writer), status: None })
        };
        let started = timeout(self.timeout * TIMEOUTS_PER_STEP, start)
            .await
            .unwrap_or_else(|it| Err(it.into()));
        let remote = started
            .map_err(|it| AttemptError::Transient(format!("cannot open an SSH session: {it}")))?;
        Ok(remote.into_process(self.window.clone()))
    }

    /// A stream to another host, opened by this one.
    pub async fn tunnel(&self, to: &Profile) -> Result<ChannelStream<Msg>, AttemptError> {
        let opening =
            self.handle.channel_open_direct_tcpip(&to.hostname, to.port.into(), "127.0.0.1", 0);
        let cause = match timeout(to.timeout, opening).await {
            Ok(Ok(channel)) => return Ok(channel.into_stream()),
            Ok(Err(error)) => error.to_string(),
            Err(_) => {
                // Either host may be the silent one.
                let silent = timeout(self.timeout, self.handle.send_ping()).await.is_err();
                self.unresponsive.fetch_or(silent, Ordering::Relaxed);
                format!("timed out after {} s", to.timeout.as_secs())
            }
        };
        Err(AttemptError::Transient(format!("the jump host cannot connect to it: {cause}")))
    }

    pub async fn close(&self) {
        let _ = self.handle.disconnect(Disconnect::ByApplication, "", "").await;
    }
}

/// A command's channel, which is closed when this is dropped.
struct Remote {
    reader: ChannelReadHalf,
    writer: Arc<ChannelWriteHalf<Msg>>,
    status: Option<i32>,
}

impl Remote {
    fn into_process(self, window: watch::Receiver<Window>) -> Process {
        let backlog = Some(Backlog { channel: self.writer.id(), window });
        let input = Box::pin(self.writer.make_writer());
        let next = async |mut remote: Self| remote.next().await.map(|event| (event, remote));
        Process { input, events: stream::unfold(self, next).fuse().boxed(), backlog }
    }

    /// The exit status may overtake output, so it is held back until the channel closes.
    async fn next(&mut self) -> Option<Event> {
        loop {
            match self.reader.wait().await {
                Some(ChannelMsg::Data { data }) => return Some(Event::Stdout(data.into())),
                Some(ChannelMsg::ExtendedData { data, .. }) => {
                    return Some(Event::Stderr(data.into()));
                }
                Some(ChannelMsg::ExitStatus { exit_status }) => {
                    self.status = Some(exit_status as i32)
                }
                Some(ChannelMsg::ExitSignal { .. }) => self.status = Some(KILLED),
                Some(ChannelMsg::Failure) => return Some(Event::Exit(KILLED)),
                Some(ChannelMsg::Close) | None => return self.status.take().map(Event::Exit),
                Some(_) => {}
            }
        }
    }
}

impl Drop for Remote {
    fn drop(&mut self) {
        if let Ok(runtime) = tokio::runtime::Handle::try_current() {
            let writer = self.writer.clone();
            runtime.spawn(async move { writer.close().await });
        }
    }
}
