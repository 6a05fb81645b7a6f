//! The built-in SSH client.

mod algorithms;
mod arguments;
mod backlog;
mod client;
mod config_file;
mod host_key;
mod identity;
mod known_hosts;
mod login;
mod options;
mod pattern;
mod profile;
mod prompt;
mod route;
mod tokens;
mod wire;

use std::collections::HashMap;
use std::sync::{Arc, Once};
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use nix::sys::resource::{Resource, getrlimit, setrlimit};
use parking_lot::Mutex;
use tokio::sync::Semaphore;
use tokio::time::{sleep, timeout};

pub use arguments::command_line;
pub use backlog::Backlog;
pub use client::Client;
use identity::Keyring;
use profile::Profile;
use prompt::Prompter;
use route::{Destination, Route};

use super::slot::Slot;
use super::{AttemptError, SshSettings};
use crate::event::Operator;

/// Logins in progress at once. More would only make each slower, until they time out.
const LOGINS: usize = 128;
/// Logins in progress at one server, which by default drops some when it has ten (`MaxStartups`).
const LOGINS_PER_SERVER: usize = 8;
/// A login that takes longer gives up its place, so that silent hosts hold up no others.
const LOGIN_SLOT_TIME: Duration = Duration::from_secs(2);
/// A busy server closes connections unread; this many more are tried.
const BUSY_RETRIES: u32 = 3;
const MAX_JUMPS: usize = 16;
const MAX_OPEN_FILES: u64 = 65536;

/// What a run's SSH connections share.
pub struct Dialer {
    prompter: Prompter,
    keyring: Keyring,
    jump_hosts: Mutex<HashMap<Destination, Arc<Slot<Client>>>>,
    logins: Semaphore,
    servers: Mutex<HashMap<String, Arc<Semaphore>>>,
}

/// What holds for every hop on the way to a host.
#[derive(Clone, Copy)]
struct Timeouts {
    timeout: Duration,
    heartbeat_timeout: Duration,
}

impl Dialer {
    pub fn new(operator: Arc<Operator>) -> Self {
        let (keyring, jump_hosts, servers) = Default::default();
        Self {
            prompter: Prompter::new(operator),
            keyring,
            jump_hosts,
            logins: Semaphore::new(LOGINS),
            servers,
        }
    }

    pub async fn connect(
        &self,
        settings: &SshSettings,
        heartbeat_timeout: Duration,
    ) -> Result<Client, AttemptError> {
        raise_open_file_limit();
        let destination = Destination {
            host: settings.host.clone(),
            arguments: command_line(settings)?,
            executable: settings.executable.clone(),
        };
        let timeouts = Timeouts { timeout: settings.timeout, heartbeat_timeout };
        self.reach(&destination, Some(settings), timeouts).await
    }

    /// `own` has the host's password and key, which a jump host does not get.
    fn reach<'a>(
        &'a self,
        destination: &'a Destination,
        own: Option<&'a SshSettings>,
        timeouts: Timeouts,
    ) -> BoxFuture<'a, Result<Client, AttemptError>> {
        async move {
            let profile = Profile::resolve(destination, timeouts.timeout)
                .await
                .map_err(AttemptError::refused)?;
            let jump_host = match &profile.route {
                Route::Jump(hop) => Some(self.jump_host(hop, timeouts).await?),
                Route::Direct | Route::Command(_) => None,
            };
            let login = self.log_in(&profile, jump_host, own, timeouts.heartbeat_timeout);
            let client = self.with_login_slot(&profile, login).await;
            client.map_err(|error| error.during(format_args!("ssh to {profile}")))
        }
        .boxed()
    }

    /// All hosts behind a jump host share one connection to it.
    async fn jump_host(
        &self,
        hop: &Destination,
        timeouts: Timeouts,
    ) -> Result<Arc<Client>, AttemptError> {
        let slot = self.jump_hosts.lock().entry(hop.clone()).or_default().clone();
        let open = || async {
            check_for_circle(hop, timeouts).await.map_err(AttemptError::refused)?;
            self.reach(hop, None, timeouts).await
        };
        let client = slot.get(|client| !client.is_closed(), open).await;
        client.map_err(|error| error.during("the jump host failed"))
    }

    async fn with_login_slot<T>(&self, profile: &Profile, login: impl Future<Output = T>) -> T {
        let new_gate = || Arc::new(Semaphore::new(LOGINS_PER_SERVER));
        let gate =
            self.servers.lock().entry(profile.first_server()).or_insert_with(new_gate).clone();
        let slots = (gate.acquire().await, self.logins.acquire().await);
        let mut login = Box::pin(login);
        if let Ok(done) = timeout(LOGIN_SLOT_TIME, &mut login).await {
            return done;
        }
        drop(slots);
        login.await
    }

    async fn log_in(
        &self,
        profile: &Profile,
        jump_host: Option<Arc<Client>>,
        own: Option<&SshSettings>,
        heartbeat_timeout: Duration,
    ) -> Result<Client, AttemptError> {
        let records = host_key::Records::of(profile);
        let mut tries = 0;
        let mut handshake = loop {
            let wire = wire::open(profile, jump_host.as_deref()).await?;
            match client::shake_hands(wire, profile, &records, heartbeat_timeout).await {
                Err(client::HandshakeError::Busy(_)) if tries < BUSY_RETRIES => tries += 1,
                Err(client::HandshakeError::Busy(cause)) => {
                    return Err(AttemptError::Transient(cause));
                }
                Err(client::HandshakeError::Other(error)) => return Err(error),
                Ok(handshake) => break handshake,
            }
            sleep(Duration::from_millis(fastrand::u64(50..150) << tries)).await;
        };
        let prompter = if profile.may_prompt { Some(&self.prompter) } else { None };
        let trust = host_key::verify(profile, &records, &handshake.host_key, prompter)
            .await
            .map_err(AttemptError::refused)?;
        let credentials = login::Credentials { keyring: &self.keyring, own, prompter };
        login::authenticate(&mut handshake.handle, profile, credentials, trust).await?;
        Ok(Client::new(handshake, profile, trust, jump_host))
    }

    pub async fn close(&self) {
        let slots = std::mem::take(&mut *self.jump_hosts.lock());
        for client in slots.values().filter_map(|slot| slot.take()).collect::<Vec<_>>() {
            let _ = timeout(LOGIN_SLOT_TIME, client.close()).await;
        }
    }
}

/// In a circle, each jump host would wait for ever for the next.
async fn check_for_circle(first: &Destination, timeouts: Timeouts) -> Result<(), String> {
    let mut hop = first.clone();
    for _ in 0..MAX_JUMPS {
        let Route::Jump(next) = Profile::resolve(&hop, timeouts.timeout).await?.route else {
            return Ok(());
        };
        hop = next;
    }
    Err(format!("ProxyJump leads in a circle through {}", hop.host))
}

/// The usual soft limit, 1,024, is less than a large fleet needs.
fn raise_open_file_limit() {
    static RAISED: Once = Once::new();
    RAISED.call_once(|| {
        if let Ok((soft, hard)) = getrlimit(Resource::RLIMIT_NOFILE) {
            let _ = setrlimit(Resource::RLIMIT_NOFILE, hard.min(MAX_OPEN_FILES).max(soft), hard);
        }
    });
}
